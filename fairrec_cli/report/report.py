"""One report, in any format."""

import io
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..data.records import Record
from ..measure.record import EvaluateRecord
from ..ranking.record import RankRecord
from ..rating.record import RunRecord
from ..runtime.results import to_json
from ..tables.files import atomic_write
from . import delivery_sections, latex, markdown, page, ranking_sections, rating_sections, spreadsheet, terminal
from .section import Answer, Question, Section
from .table import ReportTable


def sections(records: Sequence[Record], intervals: bool = True) -> list[Section]:
    """Return the parts of the report that have results. `intervals` adds those of Table 2."""
    evaluated = delivery_sections.sections([record for record in records if isinstance(record, EvaluateRecord)])
    rated = rating_sections.sections([record for record in records if isinstance(record, RunRecord)], intervals)
    parts = [
        *(_answering(Question.TODAY, part) for part in evaluated),
        *(_answering(Question.RATINGS, part) for part in rated),
        *ranking_sections.sections([record for record in records if isinstance(record, RankRecord)]),
    ]
    return [part for part in parts if part.tables or part.findings]


def _answering(question: Question, section: Section) -> Section:
    return replace(section, answers=[Answer(question, section.findings)])


def tables(records: Sequence[Record], intervals: bool = True) -> list[ReportTable]:
    """Return all the report's tables, in order."""
    return [table for section in sections(records, intervals) for table in section.tables]


def _plain_text(records: Sequence[Record]) -> str:
    text = io.StringIO()
    terminal.print_tables(tables(records, intervals=False), text, width=80)
    return text.getvalue()


@dataclass(frozen=True)
class Format:
    """A way to write a report, and the extension that chooses it."""

    suffix: str
    render: Callable[[Sequence[Record]], str]


FORMATS = {
    "table": Format(".txt", _plain_text),
    "markdown": Format(".md", lambda records: markdown.render(tables(records))),
    "latex": Format(".tex", lambda records: latex.render(tables(records))),
    "csv": Format(".csv", spreadsheet.render),
    "json": Format(".json", lambda records: json.dumps(to_json(records)) + "\n"),
    "html": Format(".html", lambda records: page.render(sections(records))),
}


def write_figures(records: Sequence[Record], folder: Path) -> Iterator[Path]:
    """Write every figure as PDF and PNG, and yield the paths. A name that comes again gets a number."""
    uses: Counter[str] = Counter()
    for section in sections(records):
        for chart in section.charts():
            name = f"{section.stem}-{chart.name}"
            uses[name] += 1
            for kind in ("pdf", "png"):
                path = folder / (f"{name}.{kind}" if uses[name] == 1 else f"{name}-{uses[name]}.{kind}")
                with atomic_write(path) as file:
                    file.write(chart.render(kind))
                yield path
