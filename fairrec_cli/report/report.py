"""One report: the records that a workspace holds, in sections, in any format."""

import io
import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import NoneType, UnionType
from typing import get_args, get_type_hints

from ..data.records import AnyRecord, Record, read_record
from ..data.workspace import Workspace
from ..measure.metrics import METRICS
from ..measure.record import EvaluateRecord
from ..papers.published import RatingComparison
from ..ranking.record import RankRecord
from ..rating.record import RunRecord, with_differences
from ..runtime import notices
from ..runtime.arrays import Json
from ..runtime.errors import FairrecError
from ..runtime.results import to_json
from ..tables.files import atomic_write
from . import rankings, ratings
from .latest import latest_first
from .page import Section, html_page
from .papers import print_beside_papers
from .recommendation import USUAL_MARGIN
from .render import latex, markdown, print_tables, spreadsheet
from .table import ReportTable
from .topics import Topic, sections_on

KINDS: dict[str, type[Record]] = {"run": RunRecord, "rank": RankRecord, "evaluate": EvaluateRecord}


def read_records(workspace: Workspace, newest_first: bool = False) -> list[Record]:
    """Return the stored records, by default in the order of their files' names. Warn of each that cannot be read."""
    records, paths = [], workspace.record_paths()
    for path in sorted(paths, key=lambda path: -path.lstat().st_mtime_ns) if newest_first else paths:
        try:
            records.append(read_record(path, KINDS))
        except FairrecError as error:
            notices.warn("unreadable-record", str(error))
    return records


def with_mae_differences(records: Sequence[Record]) -> list[Record]:
    """Return the records in their order, with each `run` record set beside its baseline."""
    paired = iter(with_differences(_of_kind(RunRecord, records)))
    return [next(paired) if isinstance(record, RunRecord) else record for record in records]


def _of_kind(kind: type[AnyRecord], records: Sequence[Record]) -> list[AnyRecord]:
    return [record for record in records if isinstance(record, kind)]


def sections(records: Sequence[Record], intervals: bool = True) -> list[Section]:
    """Return the sections that have results. `intervals` adds those of Table 2."""
    return [section for topic in Topic for section in sections_on(topic, records, intervals)]


def tables(records: Sequence[Record], intervals: bool = True) -> list[ReportTable]:
    """Return all the report's tables, in order. A section's name, warnings and notes stand under its first."""
    found = []
    for section in sections(records, intervals):
        said = [*(f"Warning: {text}" for text in section.warnings), *(f"Note: {text}" for text in section.notes)]
        if not any(section.title in table.title for table in section.tables):
            said.insert(0, f"{section.title}.")
        found += [replace(first, notes=[*first.notes, *said]) for first in section.tables[:1]] + section.tables[1:]
    return found


def print_reproduction(records: Sequence[Record]) -> None:
    """Print the records that `reproduce` made, beside the published figures."""
    runs = ratings.in_report_order(_of_kind(RunRecord, records))
    ranks = rankings.in_report_order(_of_kind(RankRecord, records))
    print_beside_papers(ratings.by_task(runs), rankings.by_market(ranks), ranks)


def write_figures(records: Sequence[Record], folder: Path) -> Iterator[Path]:
    """Write every figure as PDF and PNG, and yield the paths. A name that comes again gets a number."""
    uses: Counter[str] = Counter()
    for section in sections(records):
        for chart in section.charts:
            name = f"{section.stem}-{chart.name}"
            uses[name] += 1
            for kind in ("pdf", "png"):
                path = folder / (f"{name}.{kind}" if uses[name] == 1 else f"{name}-{uses[name]}.{kind}")
                with atomic_write(path) as file:
                    file.write(chart.render(kind))
                yield path


# The formats

_FIRST_COLUMNS = """
    kind task data method external params seed fingerprint seconds folds mae mae_low mae_high rmse ks ks_low ks_high
    ks_floor cdf_area mae_difference mae_difference_low mae_difference_high published_mae published_ks verdict
    users items positions objective upper_bound gap converged iterations user_utility utility_kept mean_max_envy
    better_off worse_off least_kept item_gini item_coverage provider_gini provider_coverage worst_off_share ndcg recall
    ndcg_change recall_change dependence dependence_chance notices status
"""
"""Programs read these by their places, so their order stays. Every other metric that is a single value follows."""
_LAST_COLUMNS = ("utility_of_sort", "rules", "reference")
_WITH_INTERVALS = ["mae", "ks", "mae_difference", *(key for key in METRICS if f"{key}_interval" in METRICS)]


def _spreadsheet(records: Sequence[Record]) -> str:
    """Return a CSV with a row for each record."""
    types = get_type_hints(RankRecord) | get_type_hints(EvaluateRecord)
    keys = [key for key in METRICS if _is_scalar(types[key])]
    ends = [f"{key}_{end}" for key in _WITH_INTERVALS for end in ("low", "high")]
    names = dict.fromkeys([*_FIRST_COLUMNS.split(), *keys, *_LAST_COLUMNS, *ends])
    return spreadsheet(list(names), map(_row, records))


def _is_scalar(kind: object) -> bool:
    return set(get_args(kind) if isinstance(kind, UnionType) else [kind]) <= {bool, int, float, str, NoneType}


def _row(record: Record) -> Json:
    row: Json = to_json(record)
    row |= {"params": json.dumps(record.params), "notices": " ".join(notice.text for notice in record.notices)}
    row["rules"] = json.dumps(row["rules"]) if row.get("rules") else None
    for name in _WITH_INTERVALS:
        row |= zip((f"{name}_low", f"{name}_high"), row.get(f"{name}_interval") or (), strict=False)
    if isinstance(record, RunRecord) and (published := RatingComparison.of(record)):
        row |= {"published_mae": published.mae, "published_ks": published.ks, "verdict": published.verdict}
    return row


def _plain_text(records: Sequence[Record]) -> str:
    text = io.StringIO()
    print_tables(tables(records, intervals=False), text, width=80)
    return text.getvalue()


def render_page(
    records: Sequence[Record], log: Mapping[str, Sequence[str]] | None = None, margin: float = USUAL_MARGIN
) -> str:
    """Return the page, which alone goes by the log of runs, and alone recommends lists."""
    return html_page(latest_first(records, log or {}, margin))


@dataclass(frozen=True)
class ReportFormat:
    """A way to write a report, and the extension that chooses it."""

    suffix: str
    render: Callable[[Sequence[Record]], str]


FORMATS = {
    "table": ReportFormat(".txt", _plain_text),
    "markdown": ReportFormat(".md", lambda records: markdown(tables(records))),
    "latex": ReportFormat(".tex", lambda records: latex(tables(records))),
    "csv": ReportFormat(".csv", _spreadsheet),
    "json": ReportFormat(".json", lambda records: json.dumps(to_json(records)) + "\n"),
    "html": ReportFormat(".html", render_page),
}
