"""Tables for a terminal, which fit 80 columns by wrapping names and never cut a figure."""

from collections.abc import Sequence
from typing import IO

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from .table import Alarm, Best, Cell, ReportTable, printable

_LEAST_NAME_WIDTH = 13
_LONGEST_WORD = 12
_STYLES: dict[type, str] = {Best: "bold", Alarm: "bold red"}


def print_tables(tables: Sequence[ReportTable], file: IO[str] | None = None, width: int | None = None) -> None:
    """Print the tables, by default to standard output and at the terminal's width."""
    console = Console(file=file, width=width, highlight=False)
    for index, table in enumerate(tables):
        if index:
            console.print()
        console.print(Text(printable(table.title), "bold"))
        console.print(_grid(table, console.width), crop=False)
        for note in table.notes:
            console.print(Text(printable(note)))


def print_paragraphs(paragraphs: Sequence[str], file: IO[str] | None = None) -> None:
    """Print plain text, broken between words to the terminal's width."""
    console = Console(file=file, highlight=False)
    for paragraph in paragraphs:
        console.print(Text(printable(paragraph), _STYLES.get(type(paragraph), "")))


def print_closing(sentences: Sequence[str], warnings: Sequence[str] = (), file: IO[str] | None = None) -> None:
    """End on a few plain sentences, and then on what must not be missed."""
    if sentences or warnings:
        print_paragraphs(["", Best("In short"), *sentences, *map(Alarm, warnings)], file)


def _grid(table: ReportTable, room: int) -> Grid:
    """Lay a table out in so many columns of the terminal."""
    headings, body, widths = [], [], []
    for index, column in enumerate(table.columns):
        subheadings, *cells = _aligned([column.subheadings, *(row[index] for row in table.rows)], column.span)
        heading = Text(printable(column.heading))
        word = max(map(cell_len, heading.plain.split()), default=0)
        least = max(cell.cell_len for cell in (subheadings, *cells))
        headings.append(Text("\n").join([heading, subheadings]) if column.subheadings else heading)
        body.append(cells)
        widths.append([max(least, wish) for wish in (min(word, _LONGEST_WORD), word, heading.cell_len)])
    # Give up, in turn: headings on one line, the second space between columns, long words, and whole names.
    for choice, gap in (2, 2), (1, 2), (1, 1), (0, 1):
        chosen = [width[choice] for width in widths]
        if (excess := sum(chosen) + gap * (len(chosen) - 1) - room) <= 0:
            break
    chosen[0] = max(chosen[0] - max(excess, 0), min(chosen[0], _LEAST_NAME_WIDTH))
    total = sum(chosen) + gap * (len(chosen) - 1)
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, gap - 1), width=total)
    for index, (heading, width) in enumerate(zip(headings, chosen, strict=True)):
        grid.add_column(heading, justify="right" if index else "left", width=width, overflow="fold")
    for row in zip(*body, strict=True):
        grid.add_row(*row, style="dim" if row[0].plain.startswith(" ") else None)
    return grid


def _aligned(cells: list[Cell], span: int) -> list[Text]:
    """Join each cell's parts, padded so that they line up down the column."""
    parted = [cell for cell in cells if isinstance(cell, tuple) and cell]
    widths = [max((len(cell[part]) for cell in parted), default=0) for part in range(span)]

    def text(part: str, width: int = 0) -> Text:
        return Text(printable(part).rjust(width), _STYLES.get(type(part), ""))

    return [text(cell) if isinstance(cell, str) else Text(" ").join(map(text, cell, widths)) for cell in cells]
