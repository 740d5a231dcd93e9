"""Tables of what fairness costs, and who pays: the trade-off between the policies of one market."""

from dataclasses import dataclass

from ..evaluation.rank_record import RankRecord
from .delivery_tables import change, share
from .studies import Study
from .table import ReportTable, columns, fixed


@dataclass(frozen=True)
class Unfairness:
    """The figure that shows best how unfair a study's policies are."""

    key: str
    name: str


def unfairness(record: RankRecord) -> Unfairness:
    """Return the figure that a record's welfare aims at, or else the Gini of its units."""
    unit = "provider" if record.catalogue_providers else "item"
    if record.params.get("welfare") == "independence":
        return Unfairness("provider_dependence" if record.catalogue_providers else "dependence", f"{unit} dependence")
    if record.params.get("welfare") == "worst-off":
        return Unfairness("worst_off_share", "poorest fifth's share")
    return Unfairness(f"{unit}_gini", f"{unit} Gini")


def worth_serving(study: Study[RankRecord]) -> list[RankRecord]:
    """Return the records that say what they deliver, without the random lists, and with the most useful lists first."""
    records = [record for record in study.records if record.least_kept is not None and record.method != "uniform"]
    return sorted(records, key=lambda record: record.method != "max-relevance")


def trade_off(study: Study[RankRecord]) -> list[ReportTable]:
    """Set each policy's fairness beside the utility that it keeps, and beside its quality on held-out rows."""
    if not (records := worth_serving(study)):
        return []
    figure, has_quality = unfairness(records[0]), records[0].ndcg is not None
    headings = ["policy", figure.name, "utility kept", "worst 5%", "worst user"]
    notes = [
        "max-relevance sorts by score, as a recommender does today. Worst 5% and worst user: the share of their own "
        "best utility that the worst-served keep."
    ]
    if has_quality:
        headings += ["NDCG", "its change", "95% interval"]
        notes.append("NDCG is measured on held-out rows. Its change is against max-relevance, and paired by user.")
    rows = []
    for record in records:
        kept = record.utility_kept, record.fifth_percentile_kept, record.least_kept
        row = [study.label(record), fixed(getattr(record, figure.key), 3), *map(share, kept)]
        if has_quality:
            interval = " to ".join(map(change, record.ndcg_change_interval or ()))
            row += [fixed(record.ndcg), change(record.ndcg_change) if record.ndcg_change is not None else "", interval]
        rows.append(row)
    title = f"What fairness costs, on average over draws ({records[0].params.get('exposure')} exposure)"
    return [ReportTable(title, columns(*headings), rows, notes)]


def who_pays(study: Study[RankRecord]) -> list[ReportTable]:
    """Show the utility that each group of users keeps under each policy but the most useful one."""
    rows = [
        [
            f"{group.group}: {study.label(record)}",
            f"{group.users:,}",
            share(group.utility_kept),
            share(group.least_kept),
        ]
        for record in worth_serving(study)
        if record.method != "max-relevance"
        for group in record.user_group_utility
    ]
    headings = columns("group", "users", "utility kept", "worst user")
    return [ReportTable("What each group of users pays", headings, rows)] if rows else []
