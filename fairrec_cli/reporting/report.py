"""One report, in any format."""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from ..data.workspace import file_stem
from ..runtime.arrays import Json
from ..tables.files import atomic_write
from . import latex, markdown, page, ranking_tables, rating_tables, spreadsheet, terminal
from .section import Section
from .studies import Study, studies
from .table import ReportTable

if TYPE_CHECKING:
    from .charts import Chart


def sections(records: Sequence[Json], intervals: bool = True) -> list[Section]:
    """Return the parts of the report that have results. Figures are drawn, and matplotlib loaded, on request."""

    def charts(module: str, function: str, argument: object) -> list["Chart"]:
        return list(getattr(import_module(module, __package__), function)(argument))

    runs, ranks = studies(records, "run"), studies(records, "rank")
    parts = [Section("Independent ratings", rating_tables.table_2(runs, intervals))]
    for study in runs:
        draw = partial(charts, ".rating_charts", "charts", study)
        parts.append(Section(study.title, rating_tables.study_tables(study), _stem(study), draw))
    parts.append(Section("Fair rankings", ranking_tables.beside_published(ranks)))
    for study in ranks:
        draw = partial(charts, ".ranking_charts", "charts", study)
        parts.append(Section(study.title, ranking_tables.study_tables(study), _stem(study), draw))
    draw = partial(charts, ".ranking_charts", "size_charts", records)
    parts.append(Section("Run time", ranking_tables.run_time_table(records), "size", draw))
    return [part for part in parts if part.tables]


def _stem(study: Study) -> str:
    seed = study.first["seed"]
    return file_stem(study.name) + f"-seed-{seed}" * bool(seed)


def tables(records: Sequence[Json], intervals: bool = True) -> list[ReportTable]:
    return [table for section in sections(records, intervals) for table in section.tables]


def _plain_text(records: Sequence[Json]) -> str:
    text = io.StringIO()
    terminal.print_tables(tables(records, intervals=False), text, width=80)
    return text.getvalue()


FORMATS: dict[str, Callable[[Sequence[Json]], str]] = {
    "table": _plain_text,
    "markdown": lambda records: markdown.render(tables(records)),
    "latex": lambda records: latex.render(tables(records)),
    "csv": spreadsheet.render,
    "json": lambda records: json.dumps(list(records), allow_nan=False) + "\n",
    "html": lambda records: page.render(sections(records)),
}


def write_figures(records: Sequence[Json], folder: Path) -> Iterator[Path]:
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
