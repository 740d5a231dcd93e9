"""What lists deliver, in plain sentences for someone who is no statistician."""

from collections.abc import Mapping, Sequence

from ..fairness.significance import SMALL_GROUP
from ..measure.gate import Check
from ..measure.metrics import ListMetrics, UserGroup
from ..measure.population import Unmatched
from ..measure.verdicts import GroupVerdict
from .delivery_tables import change, share

_GROUPS_NAMED = 5


def findings(label: str, delivery: ListMetrics) -> list[str]:
    """Say who gets the exposure of some lists, how good they are, and whether groups of users fare alike."""
    sentences = [
        _items(label, delivery),
        _providers(delivery),
        _item_groups(delivery),
        _quality(delivery),
        *_groups_left_out(delivery),
        _dependence(delivery.dependence_verdict),
        _gap(delivery),
        _too_small(delivery),
    ]
    return [sentence for sentence in sentences if sentence]


def comparison(label: str, delivery: ListMetrics, reference: str, before: ListMetrics | None) -> str:
    """Say what some lists gain and cost against a reference, whose own figures are `before` if they are at hand."""
    sentences = _spread(before, delivery) if before else []
    if delivery.ndcg_change is not None:
        sentences.append(_cost(delivery))
    sentences += _groups_left_out(delivery)
    changes = [(group.ndcg_change or 0, group.group) for group in delivery.user_groups if _is_known(group)]
    if len(changes) > 1 and min(changes)[0] != max(changes)[0]:
        (least, worst), (most, best) = min(changes), max(changes)
        sentences.append(f"By group, that runs from {change(least)} for {worst!r} to {change(most)} for {best!r}.")
    sentences += _brief_verdict(delivery.dependence_verdict, "Between {!r} and {!r}, {:.1%} of exposure differs")
    sentences += _brief_verdict(delivery.ndcg_gap_verdict, "{!r} is behind {!r} by {:.3f} in NDCG")
    return f"{label}, against {reference}: {' '.join(sentences)}" if sentences else ""


def _spread(before: ListMetrics, after: ListMetrics) -> list[str]:
    """Without the catalogue, coverage and the Gini are only of the items that some file lists, so neither is quoted."""
    if not after.catalogue_given:
        return [f"It shows {_items_shown(after):,} different items, against {_items_shown(before):,}."]
    unit = "provider" if after.catalogue_providers else "item"
    old, new = (getattr(one, f"{unit}_gini") for one in (before, after))
    if old is None or new is None:
        return []
    shown = " to ".join(share(getattr(one, f"{unit}_coverage")) for one in (before, after))
    how = "about as evenly" if abs(new - old) < 0.001 else "more evenly" if new < old else "less evenly"
    return [f"It spreads exposure {how} over {unit}s (Gini {old:.3f} to {new:.3f}, coverage {shown})."]


def _items_shown(delivery: ListMetrics) -> int:
    return round((delivery.item_coverage or 0) * (delivery.catalogue_items or 0))


def _groups_left_out(delivery: ListMetrics) -> list[str]:
    """Name the groups that have no lists, and those that the figures of quality do not cover."""
    sentences = []
    if unserved := [group.group for group in delivery.user_groups if group.users_without_list == group.users]:
        sentences.append(f"No user in {_named(unserved)} has a list.")
    if unjudged := [group.group for group in delivery.user_groups if group.held_out_users == 0]:
        sentences.append(f"No user in {_named(unjudged)} has held-out rows, so their quality is unknown.")
    return sentences


def _named(groups: Sequence[str]) -> str:
    others = f" and {len(groups) - _GROUPS_NAMED} more" if len(groups) > _GROUPS_NAMED else ""
    return ", ".join(map(repr, groups[:_GROUPS_NAMED])) + others


def _is_known(group: UserGroup) -> bool:
    """Whether a group has enough users and hits for its change in quality to be quoted."""
    return group.ndcg_change_interval is not None and (group.held_out_users or 0) > SMALL_GROUP


def cautions(label: str, delivery: ListMetrics) -> list[str]:
    """Say what in one set of lists makes its figures less than they seem."""
    counts = {
        "users without a list": delivery.users_without_list,
        "short lists": delivery.short_lists,
        "repeated items": delivery.repeated_items,
    }
    return _counted(f"Flaws in {label}", counts)


def gate_cautions(label: str, checks: Sequence[Check]) -> list[str]:
    """Say which limits some lists miss, which could not be checked, and which they meet only with a caveat."""
    missed = [check.requirement for check in checks if not check.met and check.value is not None]
    sentences = [f"{label} does not meet {' or '.join(missed)}."] if missed else []
    for check in checks:
        if check.value is None:
            sentences.append(f"{label} cannot be checked against {check.requirement}, as {check.caveat}.")
        elif check.met and check.caveat:
            sentences.append(f"{label} meets {check.requirement}, but {check.caveat}.")
    return sentences


def population_cautions(delivery: ListMetrics) -> list[str]:
    """Say what in the catalogue, the attributes and the held-out rows did not match the lists."""
    unmatched = delivery.unmatched or Unmatched()
    counts = {
        "items that the catalogue lacks": unmatched.items_outside_catalogue,
        "users without a group": unmatched.users_without_group,
        "users only in the attributes": unmatched.users_only_in_attributes,
        "users without held-out rows": unmatched.users_without_held_out,
        "held-out users left out": unmatched.held_out_users_left_out,
    }
    if delivery.catalogue_given:
        counts["held-out items outside the catalogue"] = unmatched.held_out_items_outside_catalogue
    return _counted("Ids that found no match", counts)


def _counted(heading: str, counts: Mapping[str, int | None]) -> list[str]:
    found = [f"{what} ({count:,})" for what, count in counts.items() if count]
    return [f"{heading}: {', '.join(found)}."] if found else []


def _top_tenth(lorenz: list[float], units: int | None) -> str:
    """Say what the most shown tenth get, if there are enough units to have one."""
    if not lorenz or not units or units < 10:
        return ""
    return f" The most shown tenth get {share(1 - lorenz[round(0.9 * (len(lorenz) - 1))])} of all exposure."


def _items(label: str, delivery: ListMetrics) -> str:
    items, top = delivery.catalogue_items, _top_tenth(delivery.item_lorenz, delivery.catalogue_items)
    if items is None or delivery.item_coverage is None:
        return ""
    if not delivery.catalogue_given:
        return (
            f"{label} shows {_items_shown(delivery):,} different items.{top} "
            "How many items are never shown cannot be told without the catalogue."
        )
    return (
        f"{label} shows {share(delivery.item_coverage)} of the catalogue's {items:,} items, and "
        f"{share(delivery.item_meaningful_share)} get a meaningful amount of exposure.{top}"
    )


def _providers(delivery: ListMetrics) -> str:
    if not (providers := delivery.catalogue_providers):
        return ""
    return (
        f"Of the {providers:,} providers, {share(delivery.provider_coverage)} are shown at all and "
        f"{share(delivery.provider_meaningful_share)} get a meaningful amount."
        + _top_tenth(delivery.provider_lorenz, providers)
    )


def _item_groups(delivery: ListMetrics) -> str:
    if len(delivery.item_groups) < 2:
        return ""
    furthest = max(delivery.item_groups, key=lambda group: group.catalogue_share - group.exposure_share)
    return (
        f"Items of the group {furthest.group!r} are {share(furthest.catalogue_share)} of the catalogue, "
        f"and get {share(furthest.exposure_share)} of the exposure."
    )


def _quality(delivery: ListMetrics) -> str:
    if delivery.ndcg is None:
        return ""
    return (
        f"On average, a list holds {share(delivery.recall)} of what its user went on to choose. "
        f"Its quality (NDCG) is {delivery.ndcg:.3f}, where 1 is perfect."
    )


def _cost(delivery: ListMetrics) -> str:
    moved, interval = f"Accuracy (NDCG) changes by {change(delivery.ndcg_change)}", delivery.ndcg_change_interval
    if interval is None:
        return f"{moved}, but there are too few hits to say how sure that is."
    if interval[0] == interval[1] == 0:
        return f"Accuracy (NDCG) is the same for each of the {delivery.held_out_users:,} users who have held-out rows."
    span = f"likely between {change(interval[0])} and {change(interval[1])}"
    return f"{moved}, which may be chance: it is {span}." if interval[0] <= 0 <= interval[1] else f"{moved}, {span}."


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


def _gap(delivery: ListMetrics) -> str:
    if (verdict := delivery.ndcg_gap_verdict) is None:
        no_hits = delivery.ndcg == 0 and len(delivery.user_groups) > 1
        return "Without a single hit, the quality of groups' lists cannot be compared." if no_hits else ""
    if verdict.significant:
        ndcg, (worse, better) = {group.group: group.ndcg for group in delivery.user_groups}, verdict.pair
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


def _brief_verdict(verdict: GroupVerdict | None, wording: str) -> list[str]:
    """`wording` has places for the two groups and their difference."""
    if verdict is None or (verdict.could_be is None and not verdict.significant):
        return []
    judged = "more than chance explains" if verdict.significant else "which chance can explain"
    return [f"{wording.format(*verdict.pair, verdict.difference)}, {judged}."]


def _too_small(delivery: ListMetrics) -> str:
    verdicts = [verdict for verdict in (delivery.dependence_verdict, delivery.ndcg_gap_verdict) if verdict]
    if not verdicts:
        return "Only one group of users has lists, so no groups can be compared." if _one_group(delivery) else ""
    if not (names := list(dict.fromkeys(name for verdict in verdicts for name in verdict.too_small))):
        return ""
    return f"Groups too small to judge, in which a real difference may go unseen: {_named(names)}."


def _one_group(delivery: ListMetrics) -> bool:
    return bool(delivery.user_groups) and delivery.dependence is None
