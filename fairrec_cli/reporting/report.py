"""One report, in any format."""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ..evaluation.delivery.record import EvaluateRecord
from ..evaluation.rank_record import RankRecord
from ..evaluation.records import Record
from ..evaluation.run_record import RunRecord
from ..runtime.results import to_json
from ..tables.files import atomic_write
from . import delivery_sections, latex, markdown, page, ranking_sections, rating_sections, spreadsheet, terminal
from .section import Section
from .table import ReportTable


def sections(records: Sequence[Record], intervals: bool = True) -> list[Section]:
    """Return the parts of the report that have results."""
    parts = [
        *delivery_sections.sections([record for record in records if isinstance(record, EvaluateRecord)]),
        *rating_sections.sections([record for record in records if isinstance(record, RunRecord)], intervals),
        *ranking_sections.sections([record for record in records if isinstance(record, RankRecord)]),
    ]
    return [part for part in parts if part.tables]


def tables(records: Sequence[Record], intervals: bool = True) -> list[ReportTable]:
    return [table for section in sections(records, intervals) for table in section.tables]


def _plain_text(records: Sequence[Record]) -> str:
    text = io.StringIO()
    terminal.print_tables(tables(records, intervals=False), text, width=80)
    return text.getvalue()


FORMATS: dict[str, Callable[[Sequence[Record]], str]] = {
    "table": _plain_text,
    "markdown": lambda records: markdown.render(tables(records)),
    "latex": lambda records: latex.render(tables(records)),
    "csv": spreadsheet.render,
    "json": lambda records: json.dumps(to_json(records)) + "\n",
    "html": lambda records: page.render(sections(records)),
}


def write_figures(records: Sequence[Record], folder: Path) -> Iterator[Path]:
    """Write every figure as PDF and PNG, and yield the paths."""
    folder.mkdir(parents=True, exist_ok=True)
    used: list[str] = []
    for section in sections(records):
        for chart in section.charts():
            name = f"{section.stem}-{chart.name}"
            used.append(name)
            for kind in ("pdf", "png"):
                path = folder / f"{name}{f'-{used.count(name)}' * (used.count(name) > 1)}.{kind}"
                with atomic_write(path) as file:
                    file.write(chart.render(kind))
                yield path
