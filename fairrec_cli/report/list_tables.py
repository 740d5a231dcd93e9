"""Tables of what lists deliver, for `evaluate`, `rank` and `rerank` alike.

They follow the table of metrics. A labelled metric that has no place of its own here is shown by `further_metrics`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from ..measure.engine import Metric, metrics_of
from ..measure.gini_change import PARCELS
from ..measure.metrics import METRICS, Accuracy, ActivityGroup, ListMetrics
from ..measure.paired import WITHIN_CHANCE
from ..measure.record import EvaluateRecord
from ..measure.verdicts import GroupVerdict
from ..runtime.words import counted, series
from .table import MISSING, ReportTable, change, columns, fixed, in_sentence, panels, share, written

Labelled: TypeAlias = Sequence[tuple[str, ListMetrics]]
"""Some lists or policies on one population, each after its label."""

NO_CATALOGUE = "No catalogue was given, so items that appear nowhere are not counted."

_DIFFERENCES = ("dependence", "provider_dependence", "ndcg_gap")
_PLACED = {
    *("item_gini", "item_coverage", "provider_gini", "provider_coverage", "worst_off_share"),
    *("ndcg", "recall", "dcg", "utility_kept", "least_kept", *_DIFFERENCES),
}
"""The labelled metrics that the tables of exposure, quality, differences and costs were laid out for."""
_ROWS_UNDER = {"_interval": " 95% interval", "_change": " change", "_change_interval": " 95% interval"}
"""The endings of the keys that go with a metric, and what their rows under it are called."""
_OF_ITEM_GROUPS = {
    "catalogue_share": "of catalogue",
    "exposure_share": "of exposure",
    "click_share": "of clicks",
    "hit_share": "of hits",
    "recall": "recall",
    "coverage": "coverage",
}
_HEADINGS = {
    "mae": "MAE",
    "ks": "KS",
    "ks_floor": "KS floor",
    "user_utility": "user utility",
    "mean_max_envy": "max envy",
    "better_off": "better off",
    "worse_off": "worse off",
    "frontier_gini": "frontier",
    "least_kept": "worst list",
}
"""For the figures that have no label among the metrics, or too long a one for a column."""
_METRICS_PER_PANEL = 3


def list_tables(
    measured: Labelled, curve: str, positions: int, reference: str | None, brief: bool = False
) -> list[ReportTable]:
    """Return the tables that apply, which if `brief` leave out the minor metrics.

    `curve` names the exposure curve, and `reference` what changes are relative to.
    """
    under, changes = conditions_of(measured[0][1], curve, positions), change_notes(measured, reference)
    accuracy = _shown_keys(metrics_of(Accuracy), brief)
    # DCG grows with the number of a user's held-out rows, so it does not compare one group with another.
    of_groups = _Quality([key for key in accuracy if key != "dcg"], positions, changes)
    tables = [
        *exposure_tables(measured, under),
        *_quality(measured, _Quality(accuracy, positions, changes)),
        *_user_groups(measured, of_groups),
        *_activity_groups(measured, of_groups),
        _differences(measured, under),
        *further_metrics(measured, reference, without=list(metrics_of(Accuracy)), brief=brief),
    ]
    return [table for table in tables if table.rows]


def conditions_of(lists: ListMetrics, curve: str, positions: int) -> str:
    """Return, in brackets, how exposure was counted."""
    weighting = f", weighted by {lists.weighted_by}" if lists.weighted_by else ""
    return f"({curve} exposure, {counted(positions, 'position')}{weighting})"


def exposure_tables(measured: Labelled, under: str) -> list[ReportTable]:
    """Return who gets the exposure, and what any groups of items get. `under` ends their titles."""
    return [table for table in (_exposure(measured, under), _item_groups(measured, under)) if table.rows]


def is_unpaired(lists: ListMetrics) -> bool:
    """Whether some lists are for other users than their reference is."""
    return isinstance(lists, EvaluateRecord) and lists.paired is False


def change_notes(measured: Labelled, reference: str | None) -> list[str]:
    """Say what changes are relative to, and how their intervals treat the users."""
    if reference is None:
        return []
    if not any(is_unpaired(lists) for _, lists in measured):
        return [f"Changes are relative to {reference}, and paired by user."]
    shared = [f"{label} has {n:,}" for label, lists in measured if (n := getattr(lists, "shared_users", 0))]
    but = f", but for those that it shares with them: {series(shared, 3)}" if shared else ""
    return [f"Changes are relative to {reference}. Each is measured on its own users, as an independent sample{but}."]


class _Quality(NamedTuple):
    """What the tables of quality show: some metrics, at a cut-off, with notes on any changes."""

    keys: Sequence[str]
    positions: int
    changes: Sequence[str]


def label_of(key: str) -> str:
    """Return what a heading or a sentence calls a figure."""
    return _HEADINGS.get(key) or in_sentence(METRICS[key].label or key)


def figure_of(lists: object, key: str, decimals: int = 4) -> str:
    """Write one metric of some lists, in its form."""
    return written(METRICS[key], getattr(lists, key, None), decimals)


def further_metrics(
    measured: Labelled, reference: str | None, without: Sequence[str] = (), brief: bool = False
) -> list[ReportTable]:
    """Show the labelled metrics that no table was laid out for, apart from those that the caller shows already."""
    keys = [key for key in _shown_keys(METRICS, brief) if key not in _PLACED and key not in without]
    keys = [key for key in keys if any(getattr(lists, key, None) not in (None, []) for _, lists in measured)]
    subjects = [([label], lists) for label, lists in measured]
    return _metric_tables("Further metrics", ["lists"], subjects, keys, change_notes(measured, reference))


def _shown_keys(metrics: Mapping[str, Metric], brief: bool) -> list[str]:
    return [key for key, metric in metrics.items() if metric.label and not (brief and metric.is_minor)]


def _metric_tables(
    title: str,
    headings: Sequence[str],
    subjects: Sequence[tuple[Sequence[str], object]],
    keys: Sequence[str],
    changes: Sequence[str],
    notes: Sequence[str] = (),
) -> list[ReportTable]:
    """Return a column for each metric, in panels that fit a page. Each subject comes after its first cells."""
    if any(getattr(subject, f"{key}_change", None) is not None for _, subject in subjects for key in keys):
        notes = [*notes, *changes]
    return [
        ReportTable(
            f"{title}, continued" if index else title,
            columns(*headings, *map(label_of, part)),
            [row for cells, subject in subjects for row in metric_rows(cells, subject, part)],
            () if index else notes,
        )
        for index, part in enumerate(panels(keys, _METRICS_PER_PANEL))
    ]


def metric_rows(
    cells: Sequence[str], subject: object, keys: Sequence[str], write: Callable[[object, str], str] = figure_of
) -> Iterator[list[str]]:
    """Yield the figures, and under them whichever intervals and changes go with them."""
    yield [*cells, *(write(subject, key) for key in keys)]
    for ending, name in _ROWS_UNDER.items():
        figures = [write(subject, key + ending) if key + ending in METRICS else "" for key in keys]
        if set(figures) - {"", MISSING}:
            yield [name, *[""] * (len(cells) - 1), *figures]


def _exposure(measured: Labelled, under: str) -> ReportTable:
    rows = [
        row for unit in ("item", "provider") for label, lists in measured for row in _exposure_rows(label, lists, unit)
    ]
    notes = [
        "Gini: 0 if all get the same, near 1 if a few get everything. Coverage: those with any exposure. "
        "Meaningful: those with at least a tenth of an equal share. Poorest fifth: its part of all exposure."
    ]
    if any(is_unpaired(lists) for _, lists in measured):
        notes.append(
            "With fewer users, any lists look less even and cover less. Only the Gini's change allows for that: it is "
            f"at the smaller arm's size, and there is none if that is under 1/{PARCELS} of the other's, or if the "
            "arms share users and show them unlike amounts."
        )
    notes += without_catalogue(*(lists for _, lists in measured)) + weighting_notes(measured[0][1])
    notes += [
        f"In {label}, {share(lists.outside_catalogue_share)} of the exposure goes to ids that the catalogue lacks. "
        "It counts as that of the most shown item or provider."
        for label, lists in measured
        if lists.outside_catalogue_share
    ]
    headings = columns("lists", "among", "Gini", "coverage", "meaningful", "poorest fifth")
    return ReportTable(f"Who gets the exposure {under}", headings, rows, notes)


def _exposure_rows(label: str, lists: ListMetrics, unit: str) -> Iterator[list[str]]:
    if count := getattr(lists, f"catalogue_{unit}s"):
        keys = "gini", "coverage", "meaningful_share", "worst_off_share"
        yield [label, f"{count:,} {unit}s", *(figure_of(lists, f"{unit}_{key}") for key in keys)]
    if (moved := getattr(lists, f"{unit}_gini_change")) is not None:
        yield [" change", "", change(moved), "", "", ""]
    if getattr(lists, key := f"{unit}_gini_change_interval"):
        yield [" 95% interval", "", figure_of(lists, key), "", "", ""]


def _row_name(name: str, label: str, measured: Labelled) -> str:
    return f"{name}: {label}" if len(measured) > 1 else name


def by_group(measured: Labelled, key: str) -> list[tuple[str, Any]]:
    """Return the groups under a key, each after its row's name, with those of one name together."""
    rows: dict[str, list[tuple[str, Any]]] = {}
    for label, lists in measured:
        for group in getattr(lists, key):
            rows.setdefault(group.group, []).append((_row_name(group.group, label, measured), group))
    return [row for of_group in rows.values() for row in of_group]


def _item_groups(measured: Labelled, under: str) -> ReportTable:
    groups = by_group(measured, "item_groups")
    keys = [key for key in _OF_ITEM_GROUPS if any(getattr(group, key) is not None for _, group in groups)]
    rows = [[name, f"{group.items:,}", *(share(getattr(group, key)) for key in keys)] for name, group in groups]
    notes = ["Recall: the share of the held-out rows with the group's items that are found."] * ("recall" in keys)
    return ReportTable(
        f"Groups of items {under}", columns("group", "items", *map(_OF_ITEM_GROUPS.get, keys, keys)), rows, notes
    )


def _quality(measured: Labelled, shown: _Quality) -> list[ReportTable]:
    judged = [([label, f"{lists.held_out_users:,}"], lists) for label, lists in measured if lists.held_out_users]
    title, graded_by = f"Quality on held-out rows, at {shown.positions:,}", measured[0][1].graded_by
    note = "Means over the users who have held-out rows. NDCG always uses the log curve"
    note += f", and its gains are the grades in {graded_by!r}." if graded_by else "."
    return _metric_tables(title, ["lists", "users"], judged, shown.keys, shown.changes, [note]) if judged else []


def _user_groups(measured: Labelled, shown: _Quality) -> list[ReportTable]:
    groups = by_group(measured, "user_groups")
    sizes = [[name, f"{group.users:,}", f"{group.users_without_list:,}"] for name, group in groups]
    return _quality_by_group("each group of users", groups, shown) or [
        ReportTable("Groups of users", columns("group", "users", "without a list"), sizes)
    ]


def _activity_groups(measured: Labelled, shown: _Quality) -> list[ReportTable]:
    first, groups = measured[0][1], by_group(measured, "activity_groups")
    sizes = [[group.group, f"{group.users:,}", activity_range(group)] for group in first.activity_groups]
    return [
        ReportTable("Light and heavy users", columns("group", "users", "activity"), sizes, activity_notes(first)),
        *_quality_by_group("light and heavy users", groups, shown),
    ]


def _quality_by_group(whom: str, groups: Sequence[tuple[str, Any]], shown: _Quality) -> list[ReportTable]:
    """Without held-out rows, there is no table."""
    judged = [([name, f"{one.held_out_users:,}"], one) for name, one in groups if one.held_out_users is not None]
    title = f"Quality for {whom}, at {shown.positions:,}"
    return _metric_tables(title, ["group", "users"], judged, shown.keys, shown.changes) if judged else []


def activity_measure(lists: ListMetrics) -> str:
    """Name what tells light users from heavy ones."""
    return lists.weighted_by or "items seen"


def activity_range(group: ActivityGroup) -> str:
    """Write the least and the most activity in a group."""
    ends = dict.fromkeys((group.least_activity, group.most_activity))
    return " to ".join(f"{end:,.0f}" if 1000 <= end < 1e12 else f"{end:.4g}" for end in ends)


def activity_notes(lists: ListMetrics) -> list[str]:
    """Say what the groups of light and heavy users go by, if there are any."""
    note = f"Activity goes by {activity_measure(lists)}. Users are split into thirds, but equal ones stay together."
    return [note] if lists.activity_groups else []


def weighting_notes(lists: ListMetrics) -> list[str]:
    """Say which figures are weighted and by what, if any are."""
    note = (
        f"Totals over users, such as exposure, are weighted by {lists.weighted_by}. "
        "Means over users, such as NDCG, and figures of single users are not."
    )
    return [note] if lists.weighted_by else []


def _verdict_cells(verdict: GroupVerdict) -> list[str]:
    if verdict.significant:
        word = "differ"
    elif verdict.could_be is None:
        word = "too few users"
    else:
        word = WITHIN_CHANCE
    return [fixed(verdict.difference), fixed(verdict.chance), fixed(verdict.p_value), word]


def _differences(measured: Labelled, under: str) -> ReportTable:
    """With over two groups, the largest difference is set above that of the pair which stands out most from chance."""
    rows = []
    for key in _DIFFERENCES:
        for label, lists in measured:
            name, verdict = _row_name(label_of(key), label, measured), getattr(lists, f"{key}_verdict", None)
            if verdict and len(lists.user_groups) == 2:
                rows.append([name, *_verdict_cells(verdict)])
            elif getattr(lists, key) is not None:
                rows.append([name, figure_of(lists, key), fixed(getattr(lists, f"{key}_chance", None)), "", ""])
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


def without_catalogue(*measured: ListMetrics) -> list[str]:
    """Say so if figures of exposure count only the items that appear somewhere."""
    return [NO_CATALOGUE] if any(lists.catalogue_given is False for lists in measured) else []
