"""Tables of what lists deliver, for `evaluate` and `rank` alike."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from ..measure.intervals import Interval
from ..measure.metrics import Accuracy, ListMetrics
from ..measure.verdicts import GroupVerdict
from .table import MISSING, ReportTable, columns, fixed, percent

Labelled: TypeAlias = Sequence[tuple[str, ListMetrics]]

_INTERVAL_ROW = " 95% interval"


def delivery_tables(
    labels: Sequence[str], deliveries: Sequence[ListMetrics], curve: str, positions: int, reference: str | None = None
) -> list[ReportTable]:
    """Return the tables that apply, with rows for each of some lists or policies on one population.

    `curve` names the exposure curve, and `reference` what the changes in quality are relative to.
    """
    measured = [(label, one) for label, one in zip(labels, deliveries, strict=True) if one.catalogue_items is not None]
    if not measured:
        return []
    under = f"({curve} exposure, {positions:,} {'position' if positions == 1 else 'positions'})"
    tables = [
        _exposure(measured, under),
        _item_groups(measured, under),
        _quality(measured, positions, reference),
        _user_groups(measured, positions, reference),
        _differences(measured, under),
    ]
    return [table for table in tables if table.rows]


def share(value: float | None) -> str:
    """Write a share, and never round some to none or most to all."""
    if value is None:
        return MISSING
    if 0 < value < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= value < 1 - 1e-12 else percent(value)


def change(value: float | None) -> str:
    """Write a relative change, with its sign."""
    if value is None:
        return MISSING
    return f"{value:+z.2%}" if 0 < abs(value) < 0.001 else f"{value:+z.1%}"


def _between(interval: Interval | None) -> str:
    return f"{interval[0]:.3f} to {interval[1]:.3f}" if interval else MISSING


def _change_between(interval: Interval | None) -> str:
    return f"{change(interval[0])} to {change(interval[1])}" if interval else MISSING


def _exposure(measured: Labelled, under: str) -> ReportTable:
    items, providers = [], []
    for label, one in measured:
        shares = (one.item_coverage, one.item_meaningful_share, one.item_worst_off_share)
        items.append([label, f"{one.catalogue_items:,} items", fixed(one.item_gini), *map(share, shares)])
        if one.catalogue_providers:
            shares = (one.provider_coverage, one.provider_meaningful_share, one.provider_worst_off_share)
            among = f"{one.catalogue_providers:,} providers"
            providers.append([label, among, fixed(one.provider_gini), *map(share, shares)])
    notes = [
        "Gini: 0 if all get the same, near 1 if a few get everything. Coverage: those with any exposure. "
        "Meaningful: those with at least a tenth of an equal share. Poorest fifth: its part of all exposure."
    ]
    if not all(one.catalogue_given for _, one in measured):
        notes.append("No catalogue was given, so items that appear nowhere are not counted.")
    headings = columns("lists", "among", "Gini", "coverage", "meaningful", "poorest fifth")
    return ReportTable(f"Who gets the exposure {under}", headings, items + providers, notes)


def _row_name(group: str, label: str, measured: Labelled) -> str:
    return f"{group}: {label}" if len(measured) > 1 else group


def _item_groups(measured: Labelled, under: str) -> ReportTable:
    names = dict.fromkeys(group.group for _, one in measured for group in one.item_groups)
    rows = [
        [
            _row_name(name, label, measured),
            f"{group.items:,}",
            *map(share, (group.catalogue_share, group.exposure_share, group.coverage)),
        ]
        for name in names
        for label, one in measured
        for group in one.item_groups
        if group.group == name
    ]
    headings = columns("group", "items", "of catalogue", "of exposure", "coverage")
    return ReportTable(f"Groups of items {under}", headings, rows)


def _quality_rows(name: str, figures: Accuracy) -> Iterator[list[str]]:
    """Yield the figures and their intervals, and under them the same of the changes."""
    yield [name, f"{figures.held_out_users:,}", fixed(figures.ndcg), fixed(figures.recall), fixed(figures.dcg)]
    yield [_INTERVAL_ROW, "", _between(figures.ndcg_interval), _between(figures.recall_interval), ""]
    intervals = (figures.ndcg_change_interval, figures.recall_change_interval, figures.dcg_change_interval)
    if figures.ndcg_change is not None:
        yield [" change", "", *map(change, (figures.ndcg_change, figures.recall_change, figures.dcg_change))]
        yield [_INTERVAL_ROW, "", *map(_change_between, intervals)]


def _quality_notes(rows: Sequence[Sequence[str]], reference: str | None) -> list[str]:
    if any(row[0] == " change" for row in rows):
        return [f"Changes are relative to {reference or 'the first lists'}, and paired by user."]
    return []


def _quality(measured: Labelled, positions: int, reference: str | None) -> ReportTable:
    rows = [row for label, one in measured if one.held_out_users for row in _quality_rows(label, one)]
    notes = ["Means over the users who have held-out rows. NDCG and DCG always use the log curve."]
    headings = columns("lists", "users", "NDCG", "recall", "DCG")
    title = f"Quality on held-out rows, at {positions:,}"
    return ReportTable(title, headings, rows, notes + _quality_notes(rows, reference))


def _user_groups(measured: Labelled, positions: int, reference: str | None) -> ReportTable:
    names = dict.fromkeys(group.group for _, one in measured for group in one.user_groups)
    groups = [
        (_row_name(name, label, measured), group)
        for name in names
        for label, one in measured
        for group in one.user_groups
        if group.group == name
    ]
    if all(group.held_out_users is None for _, group in groups):
        sizes = [[name, f"{group.users:,}", f"{group.users_without_list:,}"] for name, group in groups]
        return ReportTable("Groups of users", columns("group", "users", "without a list"), sizes)
    rows = [
        row[:-1] for name, group in groups if group.held_out_users is not None for row in _quality_rows(name, group)
    ]
    title = f"Quality for each group of users, at {positions:,}"
    return ReportTable(title, columns("group", "users", "NDCG", "recall"), rows, _quality_notes(rows, reference))


def _verdict_cells(verdict: GroupVerdict) -> list[str]:
    if verdict.significant:
        word = "differ"
    elif verdict.could_be is None:
        word = "too few users"
    else:
        word = "within chance"
    return [fixed(verdict.difference), fixed(verdict.chance), fixed(verdict.p_value), word]


def _differences(measured: Labelled, under: str) -> ReportTable:
    """With over two groups, the largest difference is set above that of the pair which stands out most from chance."""
    rows = []
    for name, key in ("dependence", "dependence"), ("NDCG gap", "ndcg_gap"):
        for label, one in measured:
            largest, verdict = getattr(one, key), getattr(one, f"{key}_verdict")
            if verdict and len(one.user_groups) == 2:
                rows.append([_row_name(name, label, measured), *_verdict_cells(verdict)])
            elif largest is not None:
                chance = one.dependence_chance if key == "dependence" else None
                rows.append([_row_name(name, label, measured), fixed(largest), fixed(chance), "", ""])
                if verdict:
                    rows.append([f" {verdict.pair[0]} against {verdict.pair[1]}", *_verdict_cells(verdict)])
    notes = [
        "Dependence: the part of one group's exposure that would have to move for two groups to see the same items. "
        "Chance alone makes it large where groups are small."
    ]
    if any(one.dependence_verdict or one.ndcg_gap_verdict for _, one in measured):
        notes.append("By chance: what 95% of random regroupings of the users stay within.")
    if any(len(one.user_groups) > 2 and one.dependence_verdict for _, one in measured):
        notes.append("Under the largest difference is the pair that stands out most. Its p allows for all the pairs.")
    headings = columns("figure", "found", "by chance", "p", "verdict")
    return ReportTable(f"Differences between groups of users {under}", headings, rows, notes)
