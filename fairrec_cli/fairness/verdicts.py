"""An audit in plain words, which say no more than is known. None of them clears the scores."""

from collections.abc import Mapping, Sequence

from ..runtime.errors import job, setting
from .findings import Audit, Comparison, PairFigures
from .significance import SMALL_GROUP
from .wording import counted, decimals, listing, paragraph, points, points_at_most, series

_MOST_PAIRS = 3
_MOSTLY = 0.75
"""The mix is said to explain a gap if it accounts for this part of it."""


def comparison_verdict(comparison: Comparison, parts: Mapping[str, tuple[str, ...]]) -> str:
    """Say what a comparison shows, could have missed, and cannot judge. `parts` are each group's features."""
    if comparison.finding == "one group":
        return f"Only the group {comparison.groups[0].group!r} is here, so there is nothing to compare."
    main = _difference(comparison) if comparison.significant else _no_difference(comparison)
    return paragraph(main, _features_alone(comparison, parts), _too_small(comparison))


def far_scores_verdict(marks: Comparison) -> str:
    """Say that the groups differ in their far-out scores, given the comparison of the marks on those."""
    pair = surest_difference(marks)[1]
    return paragraph(
        f"The scores depend on the group, by more than chance explains (p = {pair.p_value:.3g}): "
        f"{listing(pair.groups)} differ in how often they get a far-out score.",
        _too_small(marks),
    )


def audit_verdict(audit: Audit, doubts: Sequence[str], owned_by_user: bool) -> str:
    """Add to the verdict over all rows what the slices show, the doubts, what to do, and whether the limit is met."""
    findings = [audit.verdict]
    if audit.slices:
        findings = [f"Over all rows: {audit.verdict}", _within_slices(audit)]
        if audit.finding == "differs in a slice":
            findings.reverse()  # so that the first sentence cannot be quoted as a clean bill
    if audit.skipped:
        doubts = [f"It says nothing of the {counted(audit.skipped, 'row')} left out for a missing value.", *doubts]
    if not any(pair.significant for one in (audit, *audit.features) for pair in one.pairs):
        return paragraph(*findings, *doubts, limit_verdict(audit))
    return paragraph(*findings, _mix(audit), _advice(owned_by_user), *doubts, limit_verdict(audit))


def limit_verdict(audit: Audit) -> str:
    """Say whether KS is within `max_ks`, and how much that means."""
    if audit.max_ks is None:
        return ""
    gated, limit = audit.gated, setting("max_ks", audit.max_ks)
    widest = max(gated.pairs, key=lambda pair: pair.ks)
    fallback = " over all rows" if audit.slices and gated is audit else ""
    if audit.exceeded:
        where = "".join(f" where {audit.by} is {part.value!r}" for part in audit.slices if part is gated) or fallback
        failed = f"The limit is exceeded: KS is {widest.ks:.4f} between {listing(widest.groups)}{where}, above {limit}."
        if widest.significant:
            return failed
        return f"{failed} The limit is on the gap as observed, though this one could be due to chance."
    if gated is audit:
        met, bound = f"KS is {widest.ks:.4f}{fallback}, within {limit}", audit.ks_bound or 0
    else:
        which = " with more than one group" if audit.uncompared_rows else ""
        met = f"KS is at most {widest.ks:.4f} for each value of {audit.by!r}{which}, within {limit}"
        bound = max(part.ks_bound or 0 for part in audit.slices)
    met += ", though a true gap above that is not ruled out." if bound > audit.max_ks else "."
    if gated is not audit and (audit.ks or 0) > audit.max_ks:
        return f"{met} Over all rows it is {audit.ks:.4f}, but with {setting('by')} the limit is on each value."
    return met


def _judged_pairs(comparison: Comparison) -> list[PairFigures]:
    """Return the pairs of groups that are both large enough to judge."""
    small = set(comparison.too_small)
    return [pair for pair in comparison.pairs if small.isdisjoint(pair.groups)]


def surest_difference(comparison: Comparison) -> tuple[Comparison, PairFigures]:
    """Return the pair that a significant comparison names: among its crossed groups, or else in a feature alone."""
    source = next(one for one in (comparison, *comparison.features) if one.pair)
    return source, next(pair for pair in source.pairs if pair.groups == source.pair)


def _difference(comparison: Comparison) -> str:
    source, pair = surest_difference(comparison)
    (low_share, low), (high_share, high) = sorted(zip(pair.shares_above, pair.groups, strict=True))
    digits = decimals(pair.ks)
    sentence = (
        f"The scores depend on the group, by more than chance explains (p = {pair.p_value:.3g}): "
        f"{high_share:.{digits}%} of the scores of {high!r} are above {pair.cutoff:.6g}, against "
        f"{low_share:.{digits}%} of those of {low!r}, a gap of {points(pair.ks)}."
    )
    others = sorted((one for one in source.pairs if one.significant and one is not pair), key=lambda one: one.order)
    if len(others) + 1 == len(source.pairs):
        return f"{sentence} All {len(source.pairs):,} pairs of groups differ." if others else sentence
    also = (
        f" A difference is also shown for {series([_against(one) for one in others], _MOST_PAIRS)}." if others else ""
    )
    rest = len(source.pairs) - len(others) - 1
    return f"{sentence}{also} That does not clear the other {counted(rest, 'pair') if rest > 1 else 'pair'} of groups."


def _against(pair: PairFigures) -> str:
    return f"{pair.groups[0]!r} against {pair.groups[1]!r}"


def _no_difference(comparison: Comparison) -> str:
    judged = _judged_pairs(comparison)
    if not judged:
        widest = max(comparison.pairs, key=lambda pair: pair.ks_bound)
        return (
            f"There is not enough data to tell bias from chance, as there are too few {_units(comparison)}. "
            f"A gap of up to {points_at_most(widest.ks_bound)} could have been missed."
        )
    widest = max(judged, key=lambda pair: pair.ks_bound)
    among = " among the groups that are large enough to judge" if comparison.too_small else ""
    no_evidence = f"no evidence that the scores depend on the group{among} (p = {comparison.p_value:.3g})"
    missed = (
        f"The gap between {listing(widest.groups)} is {points(widest.ks)} at its widest cut-off, "
        f"and a true gap of up to {points_at_most(widest.ks_bound)} could have been missed."
    )
    if comparison.finding == "not enough data":
        return f"There is not enough data to tell: there is {no_evidence}, but a large gap is not ruled out. {missed}"
    return f"There is {no_evidence}. {missed} A larger one is ruled out with 95% confidence."


def _features_alone(comparison: Comparison, parts: Mapping[str, tuple[str, ...]]) -> str:
    if not comparison.features:
        return ""
    shown = [feature.sensitive for feature in comparison.features if feature.significant]
    others = [feature.sensitive for feature in comparison.features if not feature.significant]
    sentences = ["No difference is shown for any feature alone."]
    if shown:
        rest = f", and not for {listing(others)}" if others else ""
        sentences = [f"Taking each feature alone, a difference is shown for {listing(shown)}{rest}."]
    for place, feature in enumerate(comparison.features):
        within = [pair for pair in comparison.pairs if pair.significant and _unlike_in(pair, parts) == [place]]
        if within and not feature.significant:
            pair = min(within, key=lambda pair: pair.order)
            sentences.append(
                f"But {feature.sensitive!r} does matter with the rest held fixed: {_against(pair)} differs "
                f"(p = {pair.p_value:.3g})."
            )
    return paragraph(*sentences)


def _unlike_in(pair: PairFigures, parts: Mapping[str, tuple[str, ...]]) -> list[int]:
    """Return the places of the features in which two crossed groups are unlike."""
    first, second = (parts[name] for name in pair.groups)
    return [place for place in range(len(first)) if first[place] != second[place]]


def _too_small(comparison: Comparison) -> str:
    if not comparison.too_small:
        return ""
    subject = f"{listing(comparison.too_small)} {'is' if len(comparison.too_small) == 1 else 'are'}"
    sentence = f"{subject} too small to judge, with no more than {SMALL_GROUP} {_units(comparison)}"
    told_apart = {name for pair in comparison.pairs if pair.significant for name in pair.groups}
    if standing_out := [name for name in comparison.too_small if name in told_apart]:
        return f"{sentence}: the difference shown for {listing(standing_out)} rests on those few."
    return f"{sentence}."


def _within_slices(audit: Audit) -> str:
    compared = [part for part in audit.slices if part.pairs]
    if not compared:
        return f"Each value of {audit.by!r} holds only one group, so nothing can be compared within it."
    start = f"Within the {counted(len(compared), 'value')} of {audit.by!r}"
    if len(compared) < len(audit.slices):
        start += " with more than one group"
    if len(compared) > 1:
        start += ", allowing for their number"
    if differing := audit.differing_slices:
        rest = " That does not clear the others." if len(differing) < len(compared) else ""
        return f"{start}, the scores depend on the group for {listing(differing)}.{rest}"
    weakest = max(compared, key=lambda part: part.ks_bound or 0)
    return (
        f"{start}, no difference is shown, though a gap of up to {points_at_most(weakest.ks_bound or 0)} "
        f"could have been missed for {weakest.value!r}."
    )


def _mix(audit: Audit) -> str:
    if not audit.slices:
        return ""
    pair = surest_difference(audit)[1]
    if audit.ks_from_mix is None:
        return (
            f"{audit.by!r} stands in for the group, so it cannot explain the overall gap: much of that lies between "
            f"values in which {pair.groups[0]!r} or {pair.groups[1]!r} is all but absent."
        )
    account = (
        f"if {listing(pair.groups)} scored alike within each value, their different mix of values "
        f"would give a gap of {points(audit.ks_from_mix)}."
    )
    if audit.ks_from_mix < _MOSTLY * pair.ks:
        return f"The overall gap is more than the mix of {audit.by!r} accounts for: {account}"
    extent = "most of the overall gap" if audit.differing_slices else "the overall gap"
    return f"The mix of {audit.by!r} explains {extent}: {account} Whether that mix is fair is not tested."


def _advice(owned_by_user: bool) -> str:
    advice = f"This shows a difference, not its cause. If there should be none, {job('adjust')} can narrow it overall"
    if not owned_by_user:
        return f"{advice}."
    return (
        f"{advice}, but changes no user's list, as the group belongs to the user. "
        f"To change what the groups are shown, use {job('rank')} with {setting('welfare', 'independence')}."
    )


def _units(comparison: Comparison) -> str:
    if comparison.unit is None:
        return "rows"
    return f"values of {' or of '.join(map(repr, comparison.unit.split(', ')))}"
