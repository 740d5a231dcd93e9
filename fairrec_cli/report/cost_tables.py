"""Tables of what fairness costs, and who pays. Each takes the study that `policies_to_serve` returns."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..measure.metrics import ListMetrics
from ..ranking.record import RankRecord
from .delivery_tables import change, share
from .studies import Study
from .table import Cell, Column, ReportTable, columns, fixed, panels

_POLICIES_PER_PANEL = 5


@dataclass(frozen=True)
class Unfairness:
    """The figure that shows best how unfair a study's policies are."""

    key: str
    name: str
    unit: str
    """What is treated fairly: `item` or `provider`."""

    def of(self, delivery: ListMetrics) -> float | None:
        """Return this figure of some lists."""
        value: float | None = getattr(delivery, self.key)
        return value

    def poorer_half(self, delivery: ListMetrics) -> float | None:
        """Return the share of all exposure that goes to the less shown half of the units."""
        lorenz = delivery.provider_lorenz if self.unit == "provider" else delivery.item_lorenz
        return lorenz[len(lorenz) // 2] if lorenz else None


def unfairness(record: RankRecord) -> Unfairness:
    """Return the figure that a record's welfare aims at, or else the Gini of its units."""
    unit = "provider" if record.catalogue_providers else "item"
    if record.params.get("welfare") == "independence":
        return Unfairness("provider_dependence" if unit == "provider" else "dependence", f"{unit} dependence", unit)
    if record.params.get("welfare") == "worst-off":
        return Unfairness("worst_off_share", "poorest fifth's share", unit)
    return Unfairness(f"{unit}_gini", f"{unit} Gini", unit)


def alternatives(study: Study[RankRecord]) -> list[RankRecord]:
    """Return the policies other than sorting by score."""
    return [record for record in study.records if record.method != "max-relevance"]


def trade_off(study: Study[RankRecord]) -> ReportTable:
    """Set each policy's fairness beside the utility that it keeps, and beside its quality on held-out rows."""
    unfair, has_quality = unfairness(study.first), any(record.ndcg_change is not None for record in study.records)
    headings = columns("policy", unfair.name, "poorer half", "utility kept", "worst user")
    key = (
        f"Averages over draws. max-relevance sorts by score. Poorer half: the share of exposure of the less "
        f"shown half of the {unfair.unit}s. Worst user: the least that anyone keeps of their own best utility."
    )
    if has_quality:
        headings.append(Column("NDCG change", ("value", "95% interval")))
        key += " NDCG is on held-out rows, against max-relevance."
    rows = []
    for label, record in zip(study.labels, study.records, strict=True):
        shares = unfair.poorer_half(record), record.utility_kept, record.least_kept
        row: list[Cell] = [label, fixed(unfair.of(record), 3), *map(share, shares)]
        if has_quality:
            row.append((change(record.ndcg_change), " to ".join(map(change, record.ndcg_change_interval or ()))))
        rows.append(row)
    return ReportTable(f"What fairness costs: {study.title}", headings, rows, [key])


def who_pays(study: Study[RankRecord]) -> list[ReportTable]:
    """Show what the worst-served users and each group of users keep, with a column for each policy."""
    return [
        ReportTable(
            "Who pays, continued" if index else "Who pays",
            columns("utility kept by", *map(study.label, records)),
            _payers(records),
        )
        for index, records in enumerate(panels(alternatives(study), _POLICIES_PER_PANEL))
    ]


def _payers(records: Sequence[RankRecord]) -> list[list[str]]:
    rows = [
        ["the worst 5%, at most", *(share(record.fifth_percentile_kept) for record in records)],
        ["the worst user", *(share(record.least_kept) for record in records)],
    ]
    utilities = [{group.group: group.utility_kept for group in record.user_group_utility} for record in records]
    qualities = [{group.group: group.ndcg_change for group in record.user_groups} for record in records]
    for group in records[0].user_group_utility:
        rows.append([f"{group.group} ({group.users:,} users)", *(share(kept.get(group.group)) for kept in utilities)])
        if any(changes.get(group.group) is not None for changes in qualities):
            rows.append([" NDCG change", *(change(changes.get(group.group)) for changes in qualities)])
    return rows


def item_group_exposure(study: Study[RankRecord]) -> list[ReportTable]:
    """Show each group of items' share of exposure, with a column for each policy."""
    tables = []
    for records in panels(study.records, _POLICIES_PER_PANEL) if study.first.item_groups else ():
        exposures = [{group.group: group.exposure_share for group in record.item_groups} for record in records]
        rows = [
            [group.group, share(group.catalogue_share), *(share(shares.get(group.group)) for shares in exposures)]
            for group in study.first.item_groups
        ]
        headings = columns("group", "of catalogue", *map(study.label, records))
        tables.append(ReportTable("Each group of items' share of exposure", headings, rows))
    return tables
