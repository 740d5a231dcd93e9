"""Tables as GitHub-flavoured Markdown."""

import html
import re
from collections.abc import Iterable, Sequence

from .table import Alarm, Best, ReportTable, printable


def render(tables: Sequence[ReportTable]) -> str:
    """Return the tables, each under its title and above its notes."""
    return "\n".join(map(_table, tables))


def _escape(text: str) -> str:
    """Keep text from becoming markup, a link or a formula."""
    escaped = html.escape(re.sub(r"([\\`*_\[\]|$~#]|:(?=//)|(?<=www)\.|@)", r"\\\1", printable(text)), quote=False)
    return f"**{escaped}**" if isinstance(text, Best | Alarm) else re.sub(r"^ +", "&emsp;", escaped)


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _table(table: ReportTable) -> str:
    headings = [f"{column.heading} {part}".strip() for column in table.columns for part in column.subheadings or [""]]
    lines = [f"### {_escape(table.title)}", "", _line(map(_escape, headings))]
    lines.append(_line([":--", *["--:"] * (len(headings) - 1)]))
    for row in table.rows:
        parts = [
            (*[""] * (column.span - 1), cell) if isinstance(cell, str) else cell
            for column, cell in zip(table.columns, row, strict=True)
        ]
        lines.append(_line(_escape(part) for cell in parts for part in cell))
    for note in table.notes:
        lines += ["", _escape(note)]
    return "\n".join(lines) + "\n"
