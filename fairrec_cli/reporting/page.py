"""The report as one HTML file that needs no network and runs no script."""

import base64
import html
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..runtime import progress
from .section import Section
from .table import Best, Cell, ReportTable, printable

if TYPE_CHECKING:
    from .charts import Chart

_PHONE_CHARACTERS = 28
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<link rel="icon" href="data:,">
<title>fairrec report</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff; max-width: 62rem;
  margin: 0 auto; padding: 1rem 1rem 4rem; }
h2, h3, p, li, summary { overflow-wrap: anywhere; }
h2 { margin-top: 3rem; border-bottom: 2px solid #0072b2; font-size: 1.3rem; }
h3 { font-size: 1rem; margin: 1.5rem 0 .4rem; }
a { color: #0061a0; }
.wide, .narrow { overflow-x: auto; }
.narrow { display: none; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: .9rem;
  border-block: 1.5px solid #1a1a1a; }
th, td { padding: .15rem .6rem; text-align: right; }
td { white-space: nowrap; }
th[colspan], td[colspan] { text-align: center; }
.name { text-align: left; overflow-wrap: anywhere; min-width: 7em; }
tbody .name { font-weight: normal; }
thead { border-bottom: 1px solid #1a1a1a; }
tbody tr:not(.aside) { border-top: 1px solid #e3e3e3; }
.aside { color: #595959; font-size: .82rem; }
.aside .name { padding-left: 1.5rem; }
.note, figcaption, details { color: #444; font-size: .85rem; margin: .3rem 0; }
.figures { display: grid; gap: 1.5rem 2.5rem; grid-template-columns: repeat(auto-fill, minmax(min(22rem, 100%), 1fr));
  margin-top: 1.5rem; align-items: start; }
figure { margin: 0; }
img { width: 100%; }
@media (max-width: 54rem) {
  .wide { display: none; }
  .narrow { display: block; }
  table { width: 100%; max-width: 28rem; margin-bottom: .8rem; font-size: .85rem; }
  th, td { padding: .15rem .35rem; }
  thead th:not(.name) { max-width: 11em; overflow-wrap: break-word; }
}
</style>
<h1>fairrec report</h1>
<p>MAE is a prediction's average error. KS is how much predictions depend on the sensitive group, from 0 (not at
all) to 1. A ranking's objective is the mean logarithm of the items' impact, and its gap is how far that may be from
the best possible.</p>
"""


def render(sections: Sequence[Section]) -> str:
    links = (f'<li><a href="#s{index}">{_escape(section.title)}</a></li>' for index, section in enumerate(sections))
    parts = [
        _HEAD,
        f"<nav><ul>{''.join(links)}</ul></nav>" if sections else "<p>There are no results yet.</p>",
    ]
    with progress.stage("Drawing the page", len(sections)):
        for index, section in enumerate(sections):
            parts.append(f'<section id="s{index}"><h2>{_escape(section.title)}</h2>')
            parts += [_table(table, titled=table.title != section.title) for table in section.tables]
            parts.append(f'<div class="figures">{"".join(map(_figure, section.charts()))}</div></section>')
            progress.advance(steps=1)
    return "\n".join(parts) + "\n</html>\n"


def _escape(text: str) -> str:
    escaped = html.escape(printable(text).strip())
    return f"<b>{escaped}</b>" if isinstance(text, Best) else escaped


def _cell(cell: Cell, span: int, tag: str = "td") -> str:
    if isinstance(cell, tuple):
        return "".join(_cell(part, 1, tag) for part in cell)
    return f"<{tag}{f' colspan={span}' * (span > 1)}>{_escape(cell)}</{tag}>"


def _table(table: ReportTable, titled: bool) -> str:
    """A phone is shown the same table in slices, so that nothing is cut off."""
    slices = "".join(_grid(table, part) for part in _slices(table))
    return (
        f"<h3>{_escape(table.title)}</h3>" * titled
        + f'<div class="wide">{_grid(table, range(1, len(table.columns)))}</div><div class="narrow">{slices}</div>'
        + "".join(f'<p class="note">{_escape(note)}</p>' for note in table.notes)
    )


def _slices(table: ReportTable) -> list[list[int]]:
    slices: list[list[int]] = []
    room = 0
    for index, column in enumerate(table.columns[1:], 1):
        # Capitals, symbols and other scripts are up to twice as wide as figures.
        cells = [*re.sub(r"[^ .0-9a-z-]", "xx", column.heading).split(), *(row[index] for row in table.rows)]
        width = max(len(cell if isinstance(cell, str) else "  ".join(cell)) for cell in cells) + 2
        if width > room:
            slices.append([])
            room = _PHONE_CHARACTERS
        slices[-1].append(index)
        room -= width
    return slices


def _grid(table: ReportTable, shown: Sequence[int]) -> str:
    columns = [table.columns[index] for index in shown]
    head = f'<tr><th class="name">{_escape(table.columns[0].heading)}</th>'
    head += "".join(_cell(column.heading, column.span, "th") for column in columns) + "</tr>"
    if any(column.subheadings for column in columns):
        head += f'<tr class="aside"><th></th>{"".join(_cell(one.subheadings or "", 1, "th") for one in columns)}</tr>'
    rows = [
        ('<tr class="aside">' if str(row[0]).startswith(" ") else "<tr>")
        + f'<th class="name" scope="row">{_escape(str(row[0]))}</th>'
        + "".join(_cell(row[index], table.columns[index].span) for index in shown)
        + "</tr>"
        for row in table.rows
    ]
    return f"<table><thead>{head}</thead><tbody>{''.join(rows)}</tbody></table>"


def _figure(chart: "Chart") -> str:
    origins = dict.fromkeys(
        f"<li><code>{_escape(record.command or 'made with the library')}</code><br>"
        + _escape(f"seed {record.seed}, data {record.fingerprint}, ")
        + _escape(", ".join(f"{name} {version}" for name, version in record.versions.items()))
        + "</li>"
        for record in chart.records
    )
    image = base64.b64encode(chart.render("svg")).decode()
    return (
        f'<figure><img alt="{_escape(chart.name)}" src="data:image/svg+xml;base64,{image}">'
        f"<figcaption>{_escape(chart.caption)}</figcaption>"
        f"<details><summary>Command, seed, data and versions</summary><ul>{''.join(origins)}</ul></details></figure>"
    )
