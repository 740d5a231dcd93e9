"""Our `rank` records beside the rows that the ranking paper's authors publish."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from ..papers.published import PAPER_MARKETS, PAPER_SEEDS, PaperMarket, RankingFigures, ranking_agrees
from ..ranking.record import RankRecord
from .ranking_studies import is_papers_experiment
from .studies import Study
from .table import Cell, ReportTable, columns, fixed, mark_verdict, percent

_PAPERS_SETTINGS = {"exposure": "inverse", "min_relevance": 0.0}


@dataclass(frozen=True)
class PublishedRow:
    """One method on one of the paper's markets, with our record of it for each seed."""

    market: PaperMarket
    method: str
    records: list[RankRecord]

    @property
    def ours(self) -> RankingFigures:
        """The means over our seeds."""
        means = (fmean(getattr(record, key) for record in self.records) for key in RankingFigures._fields)
        return RankingFigures(*means)

    @property
    def published(self) -> RankingFigures:
        """The means over the authors' seeds."""
        return self.market.rows[self.method]

    @property
    def verdict(self) -> str:
        """`agrees` or `disagrees`."""
        return "agrees" if ranking_agrees(self.ours, self.published) else "disagrees"


def published_rows(studies: Sequence[Study[RankRecord]]) -> list[PublishedRow]:
    """Return the rows for which there are records at the paper's size and settings, in the paper's order."""
    found = defaultdict(list)
    for study in filter(_can_be_compared, studies):
        for label, record in zip(study.labels, study.records, strict=True):
            found[record.task, label].append(record)  # a label is a method's bare name only at its default settings
    return [
        PublishedRow(market, method, records)
        for task, market in PAPER_MARKETS.items()
        for method in market.rows
        if (records := found[task, method])
    ]


def _can_be_compared(study: Study[RankRecord]) -> bool:
    record = study.first
    if not is_papers_experiment(record):
        return False
    market = PAPER_MARKETS[record.task]
    has_size = all(getattr(record, side) == size for side, size in market.size.items())
    return has_size and record.data == market.data and _PAPERS_SETTINGS.items() <= record.params.items()


def by_market(rows: Sequence[PublishedRow]) -> dict[str, list[PublishedRow]]:
    """Gather the rows under their market's title."""
    gathered = defaultdict(list)
    for row in rows:
        gathered[row.market.title].append(row)
    return gathered


def published_tables(rows: Sequence[PublishedRow]) -> list[ReportTable]:
    """Return a table for each market, with each of our rows above the published one."""
    headings = columns("policy", "seeds", "utility", "max envy", "better off", "worse off", "verdict")
    note = (
        "Means over seeds. To agree, utility is within 2%, envy within 0.01, and the shares within 3 points. "
        "block-ascent is set beside the authors' exact solution."
    )
    tables = []
    for title, own in by_market(rows).items():
        lines: list[list[Cell]] = []
        for row in own:
            lines.append([row.method, str(len(row.records)), *_cells(row.ours, 3), mark_verdict(row.verdict)])
            lines.append(["  published", str(PAPER_SEEDS), *_cells(row.published, 2), ""])
        tables.append(ReportTable(f"The ranking paper's experiment, on {title}", headings, lines, [note]))
    return tables


def _cells(figures: RankingFigures, decimals: int) -> list[str]:
    utility, envy, better_off, worse_off = figures
    return [fixed(utility, decimals), fixed(envy, decimals), percent(better_off), percent(worse_off)]


def disagreements(rows: Sequence[PublishedRow]) -> list[str]:
    """Describe each row that disagrees with the paper."""
    found = []
    for row in rows:
        if row.verdict == "disagrees":
            names = "utility", "envy", "better off", "worse off"
            figures = zip(names, _cells(row.ours, 3), _cells(row.published, 2), strict=True)
            compared = ", ".join(f"{name} {ours} against {published}" for name, ours, published in figures)
            found.append(f"{row.method} on {row.market.title} disagrees with the paper: {compared}.")
            if (seeds := len(row.records)) < PAPER_SEEDS:
                found[-1] += f" That may be chance, as we have {seeds} of its {PAPER_SEEDS} seeds."
    return found
