"""What lists deliver, in figures and in plain sentences for someone who is no statistician.

A sentence that does not apply is empty.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from ..data.records import Record
from ..measure.gate import Check
from ..measure.intervals import stands_out
from ..measure.item_groups import ItemGroup
from ..measure.metrics import GroupAccuracy, ListMetrics
from ..measure.verdicts import GroupVerdict
from ..runtime.words import listing, series
from .charts import Canvas, Chart, draw_estimates, draw_lorenz
from .list_tables import Labelled, activity_measure, is_unpaired
from .table import change, share

_MOST_GROUPS, _GROUPS_NAMED = 24, 4
_SMALL_GROUP = 0.01
"""As a share of the catalogue."""


def findings(label: str, lists: ListMetrics) -> list[str]:
    """Say who gets the exposure of some lists, how good they are, and whether groups of users fare alike."""
    sentences = [
        *exposure_findings(label, lists),
        _popularity(lists),
        _quality(lists),
        *_groups_left_out(lists),
        _dependence(lists.dependence_verdict),
        _gap(lists),
        _too_small(lists),
    ]
    return [sentence for sentence in sentences if sentence]


def exposure_findings(label: str, lists: ListMetrics) -> list[str]:
    """Say who gets the exposure."""
    return [sentence for sentence in (_items(label, lists), _providers(lists), *_item_groups(lists)) if sentence]


def exposure_comparison(label: str, lists: ListMetrics, reference: str, before: ListMetrics | None) -> str:
    """Say how the exposure of a log differs from its reference's, whose figures are `before` if they are at hand."""
    sentences = " ".join(filter(None, [_gini_change(lists), _moved_shares(before, lists)])) if before else ""
    return f"{label}, against {reference}: {sentences}" if sentences else ""


def comparison(label: str, lists: ListMetrics, reference: str, before: ListMetrics | None) -> str:
    """Say what some lists gain and cost against a reference, whose own figures are `before` if they are at hand."""
    sentences = [
        _spread(before, lists) if before else "",
        *(group_change_sentences(before, lists) if before else ()),
        _popularity(lists),
        accuracy_change(lists),
        *_groups_left_out(lists),
        f"By group, {by_group}" if (by_group := who_loses_quality(lists.user_groups)) else "",
        f"By {activity_measure(lists)}, {by_use}" if (by_use := who_loses_quality(lists.activity_groups)) else "",
        _brief_verdict(lists.dependence_verdict, "Between {!r} and {!r}, {:.1%} of exposure differs"),
        _brief_verdict(lists.ndcg_gap_verdict, "{!r} is behind {!r} by {:.3f} in NDCG"),
    ]
    return f"{label}, against {reference}: {' '.join(filter(None, sentences))}" if any(sentences) else ""


def accuracy_change(lists: ListMetrics) -> str:
    """Say how far NDCG moves from the reference's, and how sure that is."""
    return stated_change(f"Quality (NDCG){', among other users,' * is_unpaired(lists)} changes by", lists, "ndcg")


def stated_change(start: str, figures: object, key: str) -> str:
    """Finish a sentence with the change in some figure, and with how sure that is."""
    if (value := getattr(figures, f"{key}_change")) is None:
        return ""
    moved, interval = f"{start} {change(value)}", getattr(figures, f"{key}_change_interval")
    if interval is None:
        return f"{moved}, but too few users differ to say how sure that is."
    span = f"likely between {change(interval[0])} and {change(interval[1])}"
    return f"{moved}, which may be chance: it is {span}." if interval[0] <= 0 <= interval[1] else f"{moved}, {span}."


def who_loses_quality(groups: Sequence[GroupAccuracy]) -> str:
    """Say, as a clause, how the change in NDCG differs among the groups that have enough users and hits to tell."""
    return change_by_group(groups, "ndcg", "quality")


def change_by_group(groups: Sequence[GroupAccuracy], key: str, what: str) -> str:
    """Say, as a clause, how the change in some figure differs among the groups that have an interval for it."""
    known = sorted(
        (getattr(group, f"{key}_change"), interval, group.group)
        for group in groups
        if (interval := getattr(group, f"{key}_change_interval"))
    )
    if len(known) < 2 or known[0][0] == known[-1][0]:
        return ""
    (least, (_, worst_at_best), worst), (most, (best_at_worst, _), best) = known[0], known[-1]
    clause = f"the change in {what} runs from {change(least)} for the group {worst!r} to {change(most)} for {best!r}."
    is_real = stands_out(most - least, (worst_at_best - least, most - best_at_worst), len(known))
    return clause if is_real else f"{clause} That difference may be chance."


def missed_limits(label: str, checks: Sequence[Check]) -> list[str]:
    """Say which limits some lists miss, and which could not be checked."""
    missed = [check.requirement for check in checks if not check.met and check.value is not None]
    sentences = [f"{label} does not meet {' or '.join(missed)}."] if missed else []
    for check in checks:
        if check.value is None:
            sentences.append(f"{label} cannot be checked against {check.requirement}, as {check.caveat}.")
        elif check.met and check.caveat:  # a stored record may hold a limit that was met in doubt
            sentences.append(f"{label} meets {check.requirement}, but {check.caveat}.")
    return sentences


def _unit(lists: ListMetrics) -> str:
    return "provider" if lists.catalogue_providers else "item"


def _gini_change(lists: ListMetrics) -> str:
    unit = _unit(lists)
    start = f"The Gini of exposure over {unit}s, where lower is more even, changes by"
    return stated_change(start, lists, f"{unit}_gini")


def _spread(before: ListMetrics, after: ListMetrics) -> str:
    """Without the catalogue, coverage and the Gini are only of the items that some file lists, so neither is quoted.

    They depend on the number of users too, so for arms only the change at one size is.
    """
    if is_unpaired(after):
        return _gini_change(after)
    unit = _unit(after)
    if not after.catalogue_given:
        return f"It shows {_items_shown(after):,} different items, against {_items_shown(before):,}."
    old, new = (getattr(one, f"{unit}_gini") for one in (before, after))
    if old is None or new is None:
        return ""
    shown, enough = (
        " to ".join(share(getattr(one, f"{unit}_{key}")) for one in (before, after))
        for key in ("coverage", "meaningful_share")
    )
    how = "about as evenly" if abs(new - old) < 0.001 else "more evenly" if new < old else "less evenly"
    figures = f"Gini {old:.3f} to {new:.3f}, coverage {shown}, and with a meaningful amount {enough}"
    return f"It spreads exposure {how} over {unit}s ({figures})."


def _items_shown(lists: ListMetrics) -> int:
    return round((lists.item_coverage or 0) * (lists.catalogue_items or 0))


def _groups_left_out(lists: ListMetrics) -> list[str]:
    """Name the groups that have no lists, and those that the figures of quality do not cover."""
    sentences = []
    if unserved := [group.group for group in lists.user_groups if group.users_without_list == group.users]:
        sentences.append(f"No user in {listing(unserved)} has a list.")
    if unjudged := [group.group for group in lists.user_groups if group.held_out_users == 0]:
        sentences.append(f"No user in {listing(unjudged)} has held-out rows, so their quality is unknown.")
    return sentences


def _top_tenth(lorenz: list[float], units: int | None) -> str:
    """Say what the most shown tenth get, if there are enough units to have one."""
    if not lorenz or not units or units < 10:
        return ""
    return f" The most shown tenth get {share(1 - lorenz[round(0.9 * (len(lorenz) - 1))])} of all exposure."


def _items(label: str, lists: ListMetrics) -> str:
    items, top = lists.catalogue_items, _top_tenth(lists.item_lorenz, lists.catalogue_items)
    if items is None or lists.item_coverage is None:
        return ""
    if not lists.catalogue_given:
        return f"{label} shows {_items_shown(lists):,} different items.{top}"
    return (
        f"{label} shows {share(lists.item_coverage)} of the catalogue's {items:,} items, and "
        f"{share(lists.item_meaningful_share)} get a meaningful amount of exposure.{top}"
    )


def _providers(lists: ListMetrics) -> str:
    if not (providers := lists.catalogue_providers):
        return ""
    return (
        f"Of the {providers:,} providers, {share(lists.provider_coverage)} are shown at all and "
        f"{share(lists.provider_meaningful_share)} get a meaningful amount."
        + _top_tenth(lists.provider_lorenz, providers)
    )


def furthest_behind(lists: ListMetrics) -> list[ItemGroup]:
    """Return the group of items that gets the least exposure for its share of the catalogue, if that is too little.

    A small group can be last by chance, so the last of the larger ones then follows it.
    """
    behind = [group for group in lists.item_groups if group.exposure_share < group.catalogue_share * (1 - 1e-9)]
    behind.sort(key=lambda group: (group.exposure_share / group.catalogue_share, -group.items))
    if len(lists.item_groups) < 2 or not behind:
        return []
    if behind[0].catalogue_share >= _SMALL_GROUP:
        return behind[:1]
    return [behind[0], *[group for group in behind if group.catalogue_share >= _SMALL_GROUP][:1]]


def _item_groups(lists: ListMetrics) -> Iterator[str]:
    for place, group in enumerate(furthest_behind(lists)):
        gets = {"exposure": group.exposure_share, "hits": group.hit_share, "clicks": group.click_share}
        start = (
            f"Of those with {_SMALL_GROUP:.0%} or more of the items, it"
            if place
            else "The group furthest below its share"
        )
        yield (
            f"{start} is {group.group!r}. It has {share(group.catalogue_share)} of the catalogue, and gets "
            + " and ".join(f"{share(part)} of the {what}" for what, part in gets.items() if part is not None)
            + "."
        )


def group_change_sentences(before: ListMetrics, after: ListMetrics, label: str | None = None) -> Iterator[str]:
    """Say what becomes of the group that was furthest below its share, and which is so afterwards."""
    now, were_behind = {group.group: group for group in after.item_groups}, furthest_behind(before)
    for old in were_behind:
        new = now[old.group]
        hits = ""
        if old.hit_share is not None and new.hit_share is not None:
            hits = f", and from {share(old.hit_share)} to {share(new.hit_share)} of the hits"
        if hits and old.hits is not None and new.hits is not None:
            hits += f" (from {old.hits:,.0f} to {new.hits:,.0f})"
        start = f"Under '{label}', the" if label else "The"
        yield (
            f"{start} group {old.group!r}, with {share(old.catalogue_share)} of the catalogue, goes from "
            f"{share(old.exposure_share)} to {share(new.exposure_share)} of the exposure{hits}."
        )
    if [group.group for group in furthest_behind(after)] != [group.group for group in were_behind]:
        yield from _item_groups(after)


def _moved_shares(before: ListMetrics, after: ListMetrics) -> str:
    """Name the groups of items whose share of the exposure moves most."""
    groups = sorted(
        zip(before.item_groups, after.item_groups, strict=True),
        key=lambda pair: -abs(pair[1].exposure_share - pair[0].exposure_share),
    )
    moves = [
        f"from {share(old.exposure_share)} to {share(new.exposure_share)} for {new.group!r}" for old, new in groups
    ]
    return f"The share of the exposure goes {series(moves, _GROUPS_NAMED)}." if len(moves) > 1 else ""


def _popularity(lists: ListMetrics) -> str:
    if lists.popularity is None:
        return ""
    return (
        f"An item in these lists had been seen by {lists.popularity:,.1f} users on average, "
        f"and {share(lists.long_tail_share)} are from the long tail."
    )


def _quality(lists: ListMetrics) -> str:
    if lists.ndcg is None:
        return ""
    return (
        f"On average, a list holds {share(lists.recall)} of what its user went on to choose. "
        f"Its quality (NDCG) is {lists.ndcg:.3f}, where 1 is perfect."
    )


def _dependence(verdict: GroupVerdict | None) -> str:
    if verdict is None:
        return ""
    pair = " and ".join(map(repr, verdict.pair))
    if verdict.significant:
        return (
            f"The groups {pair} are shown different things: {share(verdict.difference)} of their exposure differs, "
            f"where chance would give up to {share(verdict.chance)}."
        )
    if verdict.could_be is None:
        return "There are too few users to tell whether groups are shown different things."
    return (
        "No two groups are shown things that differ by more than chance can explain. "
        f"Between {pair}, {share(verdict.difference)} of exposure differs, and chance alone gives up to "
        f"{share(verdict.chance)}, so a smaller real difference could be hidden."
    )


def _gap(lists: ListMetrics) -> str:
    if (verdict := lists.ndcg_gap_verdict) is None:
        no_hits = lists.ndcg == 0 and len(lists.user_groups) > 1
        return "Without a single hit, the quality of groups' lists cannot be compared." if no_hits else ""
    if verdict.significant:
        ndcg, (worse, better) = {group.group: group.ndcg for group in lists.user_groups}, verdict.pair
        return (
            f"The group {worse!r} gets lists of lower quality than {better!r}, by more than chance explains: "
            f"an NDCG of {ndcg[worse]:.3f} against {ndcg[better]:.3f}."
        )
    if verdict.could_be is None:
        return "There are too few users to tell whether groups get lists of equal quality."
    return (
        "No difference in quality between groups stands out from chance, "
        f"though one of up to {verdict.could_be:.3f} in NDCG could have been missed."
    )


def _brief_verdict(verdict: GroupVerdict | None, wording: str) -> str:
    """`wording` has places for the two groups and their difference."""
    if verdict is None or (verdict.could_be is None and not verdict.significant):
        return ""
    judged = "more than chance explains" if verdict.significant else "which chance can explain"
    return f"{wording.format(*verdict.pair, verdict.difference)}, {judged}."


def _too_small(lists: ListMetrics) -> str:
    if lists.user_groups and lists.dependence is None and lists.ndcg_gap_verdict is None:
        return "Only one group of users has lists, so no groups can be compared."
    verdicts = filter(None, (lists.dependence_verdict, lists.ndcg_gap_verdict))
    names = list(dict.fromkeys(name for verdict in verdicts for name in verdict.too_small))
    return f"Groups too small to judge, in which a real difference may go unseen: {listing(names)}." if names else ""


# Figures


def list_charts(measured: Labelled, records: Sequence[Record], curve: str) -> list[Chart]:
    """Return the Lorenz curves of exposure, and each group's quality. `records` say where the lists came from."""
    charts, weight = [], measured[0][1].weighted_by
    kind = f"{curve} curve, weighted by {weight}" if weight else f"{curve} curve"
    for unit in ("provider", "item"):
        if curves := {label: lorenz for label, one in measured if (lorenz := getattr(one, f"{unit}_lorenz"))}:
            caption = f"How exposure ({kind}) is spread over {unit}s. The nearer the diagonal, the more evenly."
            draw = partial(draw_lorenz, curves, f"share of {unit}s, least shown first", "share of exposure")
            charts.append(Chart(f"{unit}-exposure", caption, records, draw))
    if names := largest_groups(measured, "ndcg"):
        which = "each group" if len(names) < _MOST_GROUPS else f"the {_MOST_GROUPS} largest groups"
        caption = f"The quality of lists for {which} of users, on held-out rows, with 95% intervals."
        charts.append(Chart("group-quality", caption, records, partial(_group_quality, measured, names)))
    return charts


def largest_groups(measured: Labelled, key: str) -> list[str]:
    """Return, in their order, as many of the groups of users that have some figure as a chart has room for."""
    groups = (group for _, one in measured for group in one.user_groups)
    sizes = {group.group: group.users for group in groups if getattr(group, key) is not None}
    largest = set(sorted(sizes, key=lambda name: -sizes[name])[:_MOST_GROUPS])
    return [name for name in sizes if name in largest]


def _group_quality(measured: Labelled, names: list[str], figure: Canvas) -> None:
    series = {
        label: {group.group: (group.ndcg, group.ndcg_interval) for group in lists.user_groups}
        for label, lists in measured
    }
    estimates = {label: [own.get(name, (None, None)) for name in names] for label, own in series.items()}
    draw_estimates(figure, names, estimates).set(xlabel="NDCG", xlim=(0, None))
