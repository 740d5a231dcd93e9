"""What fairer lists cost, and who pays, in tables, sentences and figures. It is all about one market's policies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from ..measure.metrics import ActivityGroup, GroupUtility, ListMetrics
from ..ranking.problem import Problem
from ..ranking.record import RULES_ONLY, RankRecord
from ..ranking.solve import GENERAL_METHOD
from ..ranking.welfare import WELFARES, Welfare
from ..runtime.words import listing
from .charts import (
    COLOURS,
    GREY,
    Canvas,
    Chart,
    Estimate,
    add_legend,
    draw_estimates,
    named_rows,
    percent_axis,
    point_style,
)
from .list_findings import accuracy_change, who_loses_quality
from .list_tables import activity_measure, activity_notes, activity_range, figure_of, label_of
from .records import RecordGroup, place_in, written_param
from .table import Cell, Column, ReportTable, change, columns, figure, panels, share

NO_WELFARE = "none"
"""The welfare that asks only for the most useful lists that obey the rules."""
_REFERENCES = ("max-relevance", RULES_ONLY)
_POLICIES_PER_PANEL = 5
_MOST_DESCRIBED = 3
_ALL_BUT_WHOLE = 0.999
_MOST_POLICIES = 8
"""How many rows a figure of who pays has."""
_LABEL_SIZE = (0.22, 0.05)
"""As shares of the axes' width and height."""


@dataclass(frozen=True)
class Policies(RecordGroup[RankRecord]):
    """The policies of a market that someone might serve, from the most useful down, under short labels."""

    chosen: RankRecord | None = None
    """The point that a page is about: the fairest within the margin, or else the nearest to it."""
    margin: float | None = None
    """The share of held-out quality that may be lost, if a point is to be recommended."""

    @staticmethod
    def of(market: RecordGroup[RankRecord]) -> "Policies":
        """Leave out the random policy. Call those that differ in nothing but their floor on utility by that floor."""
        records = [record for record in market.records if record.method != "uniform"] or list(market.records)
        records.sort(key=_from_most_useful)
        is_one_curve = len(_along_one_curve(records)) == sum(one.problem.keep_utility is not None for one in records)
        labels = [(is_one_curve and _floor_label(record)) or market.label(record) for record in records]
        return Policies(market.name, market.conditions, records, labels)

    @property
    def sorted_by_score(self) -> RankRecord | None:
        """The most useful lists, against which costs are measured."""
        return self.first if self.first.method == "max-relevance" else None

    @property
    def rules_only(self) -> RankRecord | None:
        """The most useful lists under the rules for each list and the pins."""
        return next((record for record in self.records if record.method == RULES_ONLY), None)

    @property
    def has_rules(self) -> bool:
        """If so, the utility that is kept is a share of `rules_only`'s, and not of the plain sort's."""
        return bool(self.first.params.get("rules"))

    @property
    def alternatives(self) -> list[RankRecord]:
        """All the other policies."""
        return [record for record in self.records if record.method not in _REFERENCES]

    @property
    def recommended(self) -> RankRecord | None:
        """The chosen point, if it is within the margin."""
        return self.chosen if self.chosen and self.is_within_margin(self.chosen) else None

    def is_within_margin(self, point: RankRecord) -> bool:
        return self.margin is not None and point.ndcg_change is not None and point.ndcg_change >= -self.margin

    @property
    def in_focus(self) -> RankRecord | None:
        """The one to say most about: the last that is described."""
        return next(reversed(_policies_to_describe(self)), None)

    @property
    def unit(self) -> str:
        """What is treated fairly: `item` or `provider`."""
        return "provider" if self.first.problem.provider else "item"

    @cached_property
    def headline(self) -> str:
        """The key of the metric that shows best what their welfare achieves. A stored welfare may be unknown today."""
        welfare = WELFARES.get(self.first.problem.welfare)
        return welfare.headline(self.unit == "provider") if welfare else f"{self.unit}_gini"

    @property
    def higher_is_fairer(self) -> bool:
        return WELFARES.get(self.first.problem.welfare, Welfare).higher_is_fairer

    def poorer_half(self, lists: ListMetrics) -> float | None:
        """Return the share of all exposure that goes to the less shown half of the units."""
        lorenz: list[float] = getattr(lists, f"{self.unit}_lorenz")
        return lorenz[len(lorenz) // 2] if lorenz else None


def _from_most_useful(record: RankRecord) -> tuple[int, float, float]:
    """Floors that are slack keep about the same utility, and then go by the floor."""
    return place_in(_REFERENCES, record.method), -round(record.utility_kept, 2), -(record.problem.keep_utility or 1.0)


def _along_one_curve(records: Sequence[RankRecord]) -> list[RankRecord]:
    """Return the first record that has a floor on the total, and those that differ from it in their floors alone.

    The floor on each list must be the same for all of them, or the usual one for all.
    """
    floored = [record for record in records if record.problem.keep_utility is not None]
    no_floors = {"keep_utility": None, "keep_each": None}
    alike = [record for record in floored if record.params | no_floors == floored[0].params | no_floors]
    with_same = [record for record in alike if record.problem.keep_each == alike[0].problem.keep_each]
    with_usual = [record for record in alike if record.problem == record.problem.with_usual_floor_for_each()]
    return max(with_same, with_usual, key=len)


def floors_of(problem: Problem) -> dict[str, Any]:
    """Return the floors that were set, but not one for each user that follows from the one on the total."""
    problem = replace(problem, rules=())
    if problem == problem.with_usual_floor_for_each():
        problem = replace(problem, keep_each=None)
    return {name: value for name, value in problem.changed.items() if name not in problem.unconstrained().changed}


def _floor_label(record: RankRecord) -> str | None:
    """Name a record by its floor on the total, if it has one, and by its other constraints."""
    if (floor := record.problem.keep_utility) is None:
        return None
    words = [written_param(name, value) for name, value in floors_of(record.problem).items() if name != "keep_utility"]
    return " ".join([f"keep {100 * floor:g}%", *words])


# What it costs


def cost_table(policies: Policies, notes: Sequence[str]) -> ReportTable:
    """Set each policy's fairness beside the utility that it keeps, and beside its quality on held-out rows."""
    has_quality = any(record.ndcg_change is not None for record in policies.records)
    headings = columns("lists", label_of(policies.headline), "poorer half", "utility kept", "worst user")
    key = (
        f"{_averages(policies)}max-relevance sorts by score. Poorer half: the share of exposure of the less "
        f"shown half of the {policies.unit}s. Worst user: the least that anyone keeps of their own best utility."
    )
    if policies.has_rules:
        headings.insert(3, Column("of the sort"))
        key += (
            f" {RULES_ONLY} has the most useful lists under the each_list rules and pins. Utility kept and worst user "
            "are shares of those. Of the sort: the share of max-relevance's utility, so it counts the rules' cost too."
        )
    if has_quality:
        headings.append(Column("NDCG change", ("value", "95% interval")))
        key += f" NDCG is on {policies.first.held_out_users:,} users' held-out rows, against max-relevance."
    rows = []
    for label, record in policies.labelled:
        of_sort = [record.utility_of_sort] * policies.has_rules
        shares = policies.poorer_half(record), *of_sort, record.utility_kept, record.least_kept
        row: list[Cell] = [label, figure_of(record, policies.headline, 3), *map(share, shares)]
        if has_quality:
            row.append((change(record.ndcg_change), " to ".join(map(change, record.ndcg_change_interval or ()))))
        rows.append(row)
    return ReportTable(f"What fairness costs: {policies.title}", headings, rows, [key, *notes, *drawn_lists(policies)])


def _averages(policies: Policies) -> str:
    """Say which rows are of a policy, and so of no lists that anyone is shown."""
    averaged = [label for label, one in policies.labelled if one.is_an_average]
    return f"For {listing(averaged)}, these are a policy's averages over draws. " if averaged else ""


def drawn_lists(policies: Policies) -> list[str]:
    """Say what the lists that were written deliver, as one draw is less even than the average."""
    notes = []
    for label, record in policies.labelled:
        if (lists := record.lists) and record.is_an_average:
            shown = lists.provider_coverage if policies.unit == "provider" else lists.items_shown
            note = (
                f"The lists drawn from '{label}' have a utility of {figure(lists.user_utility, 3)}, "
                f"and show {share(shown)} of the {policies.unit}s."
            )
            if getattr(lists, policies.headline, None):
                drawn = figure_of(lists, policies.headline, 3)
                note += f" Their {label_of(policies.headline)} is {drawn}: one draw is noisier than the average."
            notes.append(note)
    return notes


def cost_sentences(policies: Policies) -> list[str]:
    """Say what the policies buy, and at what price."""
    sentences = []
    for record in filter(None, [*_policies_to_describe(policies), policies.rules_only]):
        parts = [_gain(policies, record), accuracy_change(record)]
        if record.params.get("calibrated") and record.ndcg_change_interval:
            hits = "Held-out hits that are discounted by position (DCG), with all users alike,"
            parts.append(f"{hits} change by {change(record.dcg_change)}.")
        sentences.append(" ".join(filter(None, parts)))
    return sentences


def _policies_to_describe(policies: Policies) -> list[RankRecord]:
    """Return the chosen point, or else all, or of many the first and last. They are the general solver's, if it ran."""
    if policies.chosen:
        return [policies.chosen]
    others = [record for record in policies.alternatives if record.method == GENERAL_METHOD] or policies.alternatives
    return others if len(others) <= _MOST_DESCRIBED else [others[0], others[-1]]


def _gain(policies: Policies, record: RankRecord) -> str:
    label, gain = policies.label(record), fairness_gained(policies, record)
    utility = "expected hits" if record.params.get("calibrated") else "utility"
    kept = f"{share(record.utility_kept)} of the {utility}"
    if policies.has_rules:
        kept = f"{share(record.utility_of_sort)} of the plain sort's {utility}"
        if record.method == RULES_ONLY:
            label = f"Obeying only the rules for each list and any pins ({label})"
        else:
            label, kept = f"'{label}'", f"{kept}, which is {share(record.utility_kept)} of {RULES_ONLY}'s"
    if not gain:
        return f"{label} keeps {kept}."
    if policies.has_rules:
        return f"{label} keeps {kept}. Against the plain sort, it {gain}."
    return f"{label} keeps {kept}. It {gain}." if record.problem.keep_utility is None else f"Keeping {kept} {gain}."


def fairness_gained(policies: Policies, record: RankRecord) -> str:
    """Say, as a clause without its subject, how far some lists move the headline figure from the plain sort's."""
    key, before = policies.headline, policies.sorted_by_score
    if before is None or getattr(before, key) is None or getattr(record, key) is None:
        return ""
    gain = f"takes the {label_of(key)} from {figure_of(before, key, 3)} to {figure_of(record, key, 3)}"
    seen_before, seen = share(policies.poorer_half(before)), share(policies.poorer_half(record))
    if seen != seen_before:
        gain += f", and the less shown half's share of exposure from {seen_before} to {seen}"
    return gain


def item_group_tables(policies: Policies) -> list[ReportTable]:
    """Show each group of items' share of exposure, with a column for each policy."""
    tables = []
    for records in panels(policies.records, _POLICIES_PER_PANEL) if policies.first.item_groups else ():
        exposures = [{group.group: group.exposure_share for group in record.item_groups} for record in records]
        rows = [
            [group.group, share(group.catalogue_share), *(share(shares.get(group.group)) for shares in exposures)]
            for group in policies.first.item_groups
        ]
        headings = columns("group", "of catalogue", *map(policies.label, records))
        tables.append(ReportTable("Each group of items' share of exposure", headings, rows))
    return tables


# Who pays


@dataclass(frozen=True)
class _Payer:
    """What one group of users pays under one policy."""

    users: int
    utility_kept: float | None = None
    quality: Estimate = (None, None)
    """The change in NDCG."""


def _paying_groups(record: RankRecord) -> dict[str, _Payer]:
    """Return the light and heavy users and then the groups that were asked for, by their labels."""
    payers = {
        f"{one.group}: {activity_range(one)}": _Payer(
            one.users, one.utility_kept, (one.ndcg_change, one.ndcg_change_interval)
        )
        for one in record.activity_groups
    }
    quality = {one.group: (one.ndcg_change, one.ndcg_change_interval) for one in record.user_groups}
    return payers | {
        one.group: _Payer(one.users, one.utility_kept, quality.get(one.group, (None, None)))
        for one in record.user_group_utility
    }


def has_paying_groups(record: RankRecord) -> bool:
    """Whether there are groups of users to set side by side, by their activity or by their attributes."""
    return len(_paying_groups(record)) > 1


def _paying(policies: Policies) -> list[RankRecord]:
    """Return the alternatives of which it is known what each user keeps."""
    return [record for record in policies.alternatives if record.least_kept is not None]


def _beyond_rules(policies: Policies) -> list[str]:
    """Say that what users keep leaves out the rules' own cost, and what that is."""
    if not policies.has_rules:
        return []
    cost = f", which keeps {share(alone.utility_of_sort)} of the plain sort's" if (alone := policies.rules_only) else ""
    quality = " Changes in quality are against the plain sort." * (policies.first.ndcg is not None)
    return [f"Users' utility is measured against that of {RULES_ONLY}{cost}.{quality}"]


def who_pays_tables(policies: Policies) -> list[ReportTable]:
    """Show what the worst-served users and each group of users keep, with a column for each policy."""
    return [
        ReportTable(
            "Who pays, continued" if index else "Who pays",
            columns("utility kept by", *map(policies.label, records)),
            _payers(records),
            () if index else [*activity_notes(records[0]), *_beyond_rules(policies)],
        )
        for index, records in enumerate(panels(_paying(policies), _POLICIES_PER_PANEL))
    ]


def _payers(records: Sequence[RankRecord]) -> list[list[str]]:
    rows = [
        ["the worst 5%, at most", *(share(record.fifth_percentile_kept) for record in records)],
        ["the worst user", *(share(record.least_kept) for record in records)],
    ]
    by_policy = [_paying_groups(record) for record in records]
    for name, first in _all_groups(by_policy).items():
        payers = [groups.get(name, _Payer(first.users)) for groups in by_policy]
        rows.append([f"{name} ({first.users:,} users)", *(share(payer.utility_kept) for payer in payers)])
        if any(payer.quality[0] is not None for payer in payers):
            rows.append([" NDCG change", *(change(payer.quality[0]) for payer in payers)])
    return rows


def _all_groups(by_policy: Sequence[dict[str, _Payer]]) -> dict[str, _Payer]:
    """Return the groups that any of the policies has, as a stored record may lack some."""
    return {name: payer for groups in by_policy for name, payer in groups.items()}


def who_pays_sentences(policies: Policies) -> list[str]:
    """Say what the worst-served users give up, and under the costliest policy that is described each group."""
    if not (records := [record for record in _policies_to_describe(policies) if record.least_kept is not None]):
        return []
    costliest, sentences = records[-1], [_worst_served(policies, records)]
    under = f"Under '{policies.label(costliest)}'"
    if by_activity := who_loses_quality(costliest.activity_groups) or _who_loses_utility(costliest.activity_groups):
        sentences.append(f"{under}, with users grouped by {activity_measure(costliest)}, {by_activity}")
    if by_group := who_loses_quality(costliest.user_groups) or _who_loses_utility(costliest.user_group_utility):
        sentences.append(f"{under}, {by_group}")
    return [*sentences, *_beyond_rules(policies)]


def _worst_served(policies: Policies, records: Sequence[RankRecord]) -> str:
    losses = [
        (policies.label(record), share(record.fifth_percentile_kept))
        for record in records
        if (record.fifth_percentile_kept or 0) < _ALL_BUT_WHOLE
    ]
    if not losses:
        return f"Under '{policies.label(records[-1])}', nineteen users in twenty keep all but a trace of their utility."
    (label, kept), *costlier = losses
    others = "".join(f", and under '{name}' {less}" for name, less in costlier)
    sentence = (
        f"Under '{label}', at least one user in twenty keeps no more than {kept} of their own best utility{others}."
    )
    if (median := records[-1].median_kept) is not None and median < _ALL_BUT_WHOLE:
        sentence += f" Under '{policies.label(records[-1])}', half of all users keep no more than {share(median)}."
    return sentence


def _who_loses_utility(groups: Sequence[ActivityGroup | GroupUtility]) -> str:
    if len(kept := sorted((one.utility_kept, one.group) for one in groups if one.utility_kept is not None)) < 2:
        return ""
    (least, worst), (most, best) = kept[0], kept[-1]
    if share(least) == share(most):
        return f"every group keeps {share(least)} of its utility."
    return f"the utility kept runs from {share(least)} for the group {worst!r} to {share(most)} for {best!r}."


# Figures


def cost_charts(policies: Policies) -> list[Chart]:
    """Return the trade-off, and then who pays: by group if there are groups, and among all users."""
    if not (others := spread_out(_paying(policies))) and not policies.rules_only:
        return []
    charts = []
    if len(records := [record for record in policies.records if getattr(record, policies.headline) is not None]) > 1:
        if policies.first.ndcg is None:
            caption = "How fair the lists are, against the utility that the scores promise."
        else:
            caption = "How fair the lists are, against their change in quality on held-out rows, with 95% intervals."
        caption += " Changes are against the plain sort, so they count the rules' cost too." * policies.has_rules
        charts.append(Chart("trade-off", caption, records, partial(_fairness_against_cost, policies, records)))
    if not others:
        return charts
    if has_paying_groups(others[0]):
        charts.append(_groups_chart(policies, others))
    caption = " ".join(["How much of their own best utility users keep.", *_beyond_rules(policies)])
    return [*charts, Chart("users-pay", caption, others, partial(_users_pay, policies, others))]


def _groups_chart(policies: Policies, records: list[RankRecord]) -> Chart:
    """Show the light and heavy users, and as many of the largest other groups as there are colours for."""
    first = records[0]
    groups, by_activity = _paying_groups(first), len(first.activity_groups)
    names = list(groups)
    shown = [*names[:by_activity], *sorted(names[by_activity:], key=lambda name: -groups[name].users)][: len(COLOURS)]
    which = "each group of users" if len(shown) == len(names) else f"{len(shown)} of the {len(names)} groups of users"
    if first.ndcg_change is None:
        caption = f"The change in utility for {which}."
    else:
        caption = f"The change in quality on held-out rows for {which}, with 95% intervals."
    caption = " ".join([caption, *activity_notes(first), *_beyond_rules(policies)])
    return Chart("groups-pay", caption, records, partial(_groups_pay, policies, records, shown))


def spread_out(records: Sequence[RankRecord], most: int = _MOST_POLICIES) -> list[RankRecord]:
    """Return as many records as a figure has room for, at even steps from the first to the last."""
    if len(records) <= most:
        return list(records)
    return [records[round(step * (len(records) - 1) / (most - 1))] for step in range(most)]


def _fairness_against_cost(policies: Policies, records: list[RankRecord], figure: Canvas) -> None:
    axes, has_quality = figure.subplots(), policies.first.ndcg is not None

    def place(record: RankRecord) -> tuple[float, float]:
        kept = record.utility_kept if record.utility_of_sort is None else record.utility_of_sort
        return getattr(record, policies.headline), (record.ndcg_change or 0) if has_quality else kept - 1

    on_curve = set(map(id, [policies.sorted_by_score, policies.rules_only, *_along_one_curve(records)]))
    on_line = [record for record in records if id(record) in on_curve]
    apart = [record for record in records if id(record) not in on_curve]
    for record in records:
        if record.ndcg_change_interval:
            axes.plot([place(record)[0]] * 2, record.ndcg_change_interval, color=GREY, linewidth=0.6, zorder=1)
    axes.plot(*zip(*map(place, on_line), strict=True), marker="o", color=COLOURS[0])
    legend = {
        policies.label(record): axes.plot(*place(record), linestyle="none", **point_style(index))[0]
        for index, record in enumerate(apart, 1)
    }
    if policies.chosen and policies.margin is not None:
        legend["margin"] = axes.axhline(-policies.margin, color=GREY, linewidth=0.8, linestyle="--")
    if policies.recommended:
        (legend["recommended"],) = axes.plot(
            *place(policies.recommended), "o", markersize=10, fillstyle="none", color=COLOURS[1]
        )
    axes.margins(0.12)
    left, right = axes.get_xlim()
    if not policies.higher_is_fairer:
        left, right = right, left  # so that fairer is always to the right
    axes.set_xlim(left + 0.05 * (right - left), right + 0.12 * (right - left))
    axes.set_xlabel(f"{label_of(policies.headline)} (fairer →)")
    axes.set_ylabel(f"change in {'quality (NDCG)' if has_quality else 'utility'}")
    percent_axis(axes.yaxis)
    _label_points(axes, [(_point_label(record), place(record)) for record in on_line])
    if legend:
        add_legend(figure, legend)


def _point_label(record: RankRecord) -> str | None:
    return RULES_ONLY if record.method == RULES_ONLY else _floor_label(record)


def _label_points(axes: Any, points: list[tuple[str | None, tuple[float, float]]]) -> None:
    """Write each point's floor on utility beside it, unless that would cover the last label."""
    last = None
    for floor, point in points:
        spot = axes.transLimits.transform(point)
        if floor is None:
            axes.annotate("by score", point, (-4, 5), textcoords="offset points", color=COLOURS[0])
        elif last is None or (abs(spot - last) > _LABEL_SIZE).any():
            axes.annotate(floor, point, (7, 2), textcoords="offset points", color=COLOURS[0])
            last = spot


def _groups_pay(policies: Policies, records: list[RankRecord], names: list[str], figure: Canvas) -> None:
    has_quality = records[0].ndcg_change is not None

    def changes(record: RankRecord) -> dict[str, Estimate]:
        payers = _paying_groups(record).items()
        if has_quality:
            return {name: payer.quality for name, payer in payers}
        return {name: (payer.utility_kept - 1, None) for name, payer in payers if payer.utility_kept is not None}

    estimates = {name: [changes(record).get(name, (None, None)) for record in records] for name in names}
    axes = draw_estimates(figure, list(map(policies.label, records)), estimates)
    axes.axvline(0, color=GREY, linewidth=0.6)
    axes.set_xlabel(f"change in {'quality (NDCG)' if has_quality else 'utility'}")
    percent_axis(axes.xaxis)


def _users_pay(policies: Policies, records: list[RankRecord], figure: Canvas) -> None:
    axes, rows = named_rows(figure, list(map(policies.label, records)), 0.3), range(len(records))
    kept = {
        "all users together": [record.utility_kept for record in records],
        "the worst 5%, at most": [record.fifth_percentile_kept for record in records],
        "the worst-served user": [record.least_kept for record in records],
    }
    axes.hlines(rows, kept["the worst-served user"], kept["all users together"], color=GREY, linewidth=0.6, zorder=1)
    legend = {
        name: axes.plot(shares, rows, linestyle="none", clip_on=False, **point_style(index))[0]
        for index, (name, shares) in enumerate(kept.items())
    }
    axes.set(xlabel="utility kept", xlim=(0, max(1, *(record.utility_kept for record in records))))
    percent_axis(axes.xaxis)
    add_legend(figure, legend)
