"""Tables as text: for a terminal, and as CSV, Markdown and LaTeX. In each, a name from the data stays a name."""

import csv
import html
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import IO

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from .table import Alarm, Best, Cell, ReportTable, printable

# The terminal

_LEAST_NAME_WIDTH = 13
_LONGEST_WORD = len("max-relevance")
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


def print_closing(sentences: Sequence[str], last_lines: Sequence[str] = (), file: IO[str] | None = None) -> None:
    """End on a few plain sentences under a heading, and then on any warnings or notes."""
    console = Console(file=file, highlight=False)
    for paragraph in ["", Best("In short"), *sentences, *last_lines] if sentences or last_lines else []:
        console.print(Text(printable(paragraph), _STYLES.get(type(paragraph), "")))


def _grid(table: ReportTable, room: int) -> Grid:
    """Fit a table into so many columns of the terminal, by wrapping its headings and names and never a figure.

    Left to itself, Rich narrows the widest columns whatever they hold, and at last cuts into all of them.
    """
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


# CSV


def spreadsheet(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    """Return a CSV in which no cell can become a formula."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_inert(row.get(name)) for name in columns] for row in rows)
    return text.getvalue()


def _inert(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    if not isinstance(value, str):
        return value
    return f"'{printable(value)}" if value.lstrip().startswith(("=", "+", "-", "@")) else printable(value)


# Markdown


def markdown(tables: Sequence[ReportTable]) -> str:
    """Return the tables as GitHub-flavoured Markdown, each under its title and above its notes."""
    return "\n".join(map(_markdown_table, tables))


def _markdown_table(table: ReportTable) -> str:
    headings = [f"{column.heading} {part}".strip() for column in table.columns for part in column.subheadings or [""]]
    lines = [f"### {_markdown_text(table.title)}", "", _markdown_row(map(_markdown_text, headings))]
    lines.append(_markdown_row([":--", *["--:"] * (len(headings) - 1)]))
    for row in table.rows:
        parts = [
            (*[""] * (column.span - 1), cell) if isinstance(cell, str) else cell
            for column, cell in zip(table.columns, row, strict=True)
        ]
        lines.append(_markdown_row(_markdown_text(part) for cell in parts for part in cell))
    for note in table.notes:
        lines += ["", _markdown_text(note)]
    return "\n".join(lines) + "\n"


def _markdown_text(text: str) -> str:
    """Keep text from becoming markup, a link or a formula."""
    escaped = html.escape(re.sub(r"([\\`*_\[\]|$~#]|:(?=//)|(?<=www)\.|@)", r"\\\1", printable(text)), quote=False)
    return f"**{escaped}**" if isinstance(text, Best | Alarm) else re.sub(r"^ +", "&emsp;", escaped)


def _markdown_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


# LaTeX

_SPECIAL = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "-": "-{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "–": "--",
}
_JAPANESE = "\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef"
_LATIN = "\x20-\x7e\xa1-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014a-\u0165\u0168-\u017e"
_UNPRINTABLE = re.compile(f"[^{_LATIN}\u2018\u2019\u201c\u201d\u2014\u20ac−–{_JAPANESE}]")


def latex(tables: Sequence[ReportTable]) -> str:
    """Return a document that compiles by itself, and whose booktabs tables can be lifted into a paper."""
    return _from_latex_template("tables.tex", tables=tables)


def latex_float(table: ReportTable, label: str) -> str:
    """Return a table for a paper to input, with its title and notes as the caption."""
    return _from_latex_template("float.tex", table=table, label=label)


def _from_latex_template(name: str, **content: object) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        comment_end_string="#>",
        loader=PackageLoader(__package__),
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    templates.filters["tex"] = _latex_text
    return templates.get_template(name).render(content) + "\n"


def _latex_text(text: str) -> str:
    """Characters that the standard fonts lack are shown by their code point."""
    spelled = _UNPRINTABLE.sub(lambda found: _code_points(found[0]), printable(text))
    escaped = re.sub(r"-\{\}(?!-)", "-", "".join(_SPECIAL.get(character, character) for character in spelled))
    escaped = re.sub(f"[{_JAPANESE}]+", lambda run: rf"\japanese{{{run[0]}}}{{{_code_points(run[0])}}}", escaped)
    return rf"\textbf{{{escaped}}}" if isinstance(text, Best | Alarm) else re.sub(r"^ +", r"\\quad ", escaped)


def _code_points(text: str) -> str:
    return "".join(f"[U+{ord(character):04X}]" for character in text)
