"""An audit in plain words, and how names, counts and shares are written.

A verdict says what the test found, and no more than is known. None clears the scores. What is amiss with the table
itself is for `diagnostics` to say.
"""

import math
from collections.abc import Mapping

from ..runtime.errors import job, setting
from ..runtime.words import counted, is_or_are, listing, series
from .findings import Audit, PairGap, ScoreComparison, Slice
from .significance import SMALL_GROUP

_MOST_PAIRS = 3
_MOSTLY = 0.75
"""The mix is said to explain a gap if it accounts for this part of it."""


def comparison_verdict(comparison: ScoreComparison, parts: Mapping[str, tuple[str, ...]]) -> str:
    """Say what a comparison shows, could have missed, and cannot judge. `parts` are each group's values."""
    if comparison.finding == "one group":
        return f"Only the group {comparison.groups[0].group!r} is here, so there is nothing to compare."
    main = _difference(comparison) if comparison.significant else _no_difference(comparison)
    return _paragraph(main, _features_alone(comparison, parts), _too_small(comparison))


def far_scores_verdict(marks: ScoreComparison) -> str:
    """Say that the groups differ in their far-out scores, given the comparison of the marks on those."""
    pair = marks.surest_difference()[1]
    return _paragraph(
        f"The scores depend on the group, by more than chance explains (p = {pair.p_value:.3g}): "
        f"{listing(pair.groups)} differ in how often they get a far-out score.",
        _too_small(marks),
    )


def audit_verdict(audit: Audit, owned_by_user: bool) -> str:
    """Add to the verdict over all rows what the slices show, what to do, and whether the limit is met."""
    findings = [audit.verdict]
    if audit.slices:
        findings = [f"Over all rows: {audit.verdict}", _within_slices(audit)]
        if audit.finding == "differs in a slice":
            findings.reverse()  # so that the first sentence cannot be quoted as a clean bill
    if audit.shows_a_gap:
        findings += [_mix(audit), _advice(owned_by_user)]
    if audit.skipped:
        findings.append(f"Nothing is known of the {counted(audit.skipped, 'row')} left out for a missing value.")
    return _paragraph(*findings, limit_verdict(audit))


def limit_verdict(audit: Audit) -> str:
    """Say whether KS is within `max_ks`, and how much that means."""
    if audit.max_ks is None:
        return ""
    gated, limit = audit.gated, setting("max_ks", audit.max_ks)
    widest = max(gated.pairs, key=lambda pair: pair.ks)
    if audit.exceeded:
        where = _rows_of(gated, audit)
        failed = f"The limit is exceeded: KS is {widest.ks:.4f} between {listing(widest.groups)}{where}, above {limit}."
        if widest.significant:
            return failed
        return f"{failed} The limit is on the gap as observed, though this one could be due to chance."
    if any(part.pairs for part in audit.slices):
        met = f"KS is at most {widest.ks:.4f} for each value of {audit.by!r}"
        if audit.uncompared_rows:
            met += f" with more than one group, and{_rows_of(audit.held_to_limit[-1], audit)}"
    else:
        met = f"KS is {widest.ks:.4f}{_rows_of(audit, audit)}"
    met += f", within {limit}"
    bound = max(part.ks_bound or 0 for part in audit.held_to_limit)
    met += ", though a true gap above that is not ruled out." if bound > audit.max_ks else "."
    if (audit.ks or 0) > audit.max_ks:
        return f"{met} Over all rows it is {audit.ks:.4f}, but with {setting('by')} the limit is on each value."
    return met


def _rows_of(part: ScoreComparison, audit: Audit) -> str:
    """Say which rows one of an audit's comparisons is of, after a space. Without slices, that needs no saying."""
    if isinstance(part, Slice):
        return f" where {audit.by} is {part.value!r}"
    if part is audit.uncompared:
        return f" over the {part.rows:,} rows whose value of {audit.by!r} has only one group"
    return " over all rows" if audit.slices else ""


def lists_stay_the_same() -> str:
    """Say what adjusting cannot do where the group belongs to the user, and what can."""
    return (
        "Adjusting changes no user's list: the group belongs to the user, so each user's scores keep their order. "
        "It matters only where scores are compared between users, or with a fixed cut-off. "
        f"To change what the groups are shown, use {job('rank')} with {setting('welfare', 'independence')}."
    )


def _difference(comparison: ScoreComparison) -> str:
    source, pair = comparison.surest_difference()
    (low_share, low), (high_share, high) = pair.lower_and_higher
    digits = _decimals(pair.ks)
    sentence = (
        f"The scores depend on the group, by more than chance explains (p = {pair.p_value:.3g}): "
        f"{high_share:.{digits}%} of the scores of {high!r} are above {pair.cutoff:.6g}, against "
        f"{low_share:.{digits}%} of those of {low!r}, a gap of {_points(pair.ks)}."
    )
    others = sorted((one for one in source.pairs if one.significant and one is not pair), key=lambda one: one.order)
    if len(others) + 1 == len(source.pairs):
        return f"{sentence} All {len(source.pairs):,} pairs of groups differ." if others else sentence
    if others:
        sentence += f" A difference is also shown for {series([_against(one) for one in others], _MOST_PAIRS)}."
    rest = len(source.pairs) - len(others) - 1
    return f"{sentence} That does not clear the other {counted(rest, 'pair') if rest > 1 else 'pair'} of groups."


def _against(pair: PairGap) -> str:
    return f"{pair.groups[0]!r} against {pair.groups[1]!r}"


def _no_difference(comparison: ScoreComparison) -> str:
    large = [pair for pair in comparison.pairs if set(pair.groups).isdisjoint(comparison.too_small)]
    if not large:
        widest = max(comparison.pairs, key=lambda pair: pair.ks_bound)
        return (
            f"There is not enough data to tell bias from chance, as there are too few {_units(comparison)}. "
            f"A gap of up to {_points_at_most(widest.ks_bound)} could have been missed."
        )
    widest = max(large, key=lambda pair: pair.ks_bound)
    among = " among the groups that are large enough to judge" if comparison.too_small else ""
    no_evidence = f"no evidence that the scores depend on the group{among} (p = {comparison.p_value:.3g})"
    missed = (
        f"The gap between {listing(widest.groups)} is {_points(widest.ks)} at its widest cut-off, "
        f"and a true gap of up to {_points_at_most(widest.ks_bound)} could have been missed."
    )
    if comparison.finding == "not enough data":
        return f"There is not enough data to tell: there is {no_evidence}, but a large gap is not ruled out. {missed}"
    return f"There is {no_evidence}. {missed} A larger one is ruled out with 95% confidence."


def _features_alone(comparison: ScoreComparison, parts: Mapping[str, tuple[str, ...]]) -> str:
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
    return _paragraph(*sentences)


def _unlike_in(pair: PairGap, parts: Mapping[str, tuple[str, ...]]) -> list[int]:
    """Return the places of the features in which two crossed groups are unlike."""
    first, second = (parts[name] for name in pair.groups)
    return [place for place in range(len(first)) if first[place] != second[place]]


def _too_small(comparison: ScoreComparison) -> str:
    if not comparison.too_small:
        return ""
    subject = f"{listing(comparison.too_small)} {is_or_are(comparison.too_small)}"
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
        f"{start}, no difference is shown, though a gap of up to {_points_at_most(weakest.ks_bound or 0)} "
        f"could have been missed for {weakest.value!r}."
    )


def _mix(audit: Audit) -> str:
    if not audit.slices:
        return ""
    pair = audit.surest_difference()[1]
    if audit.ks_from_mix is None:
        return (
            f"{audit.by!r} stands in for the group, so it cannot explain the overall gap: much of that lies between "
            f"values in which {pair.groups[0]!r} or {pair.groups[1]!r} is all but absent."
        )
    account = (
        f"if {listing(pair.groups)} scored alike within each value, their different mix of values "
        f"would give a gap of {_points(audit.ks_from_mix)}."
    )
    if audit.ks_from_mix < _MOSTLY * pair.ks:
        return f"The overall gap is more than the mix of {audit.by!r} accounts for: {account}"
    extent = "most of the overall gap" if audit.differing_slices else "the overall gap"
    return f"The mix of {audit.by!r} explains {extent}: {account} Whether that mix is fair is not tested."


def _advice(owned_by_user: bool) -> str:
    advice = f"This shows a difference, not its cause. If there should be none, {job('adjust')} can narrow it overall."
    return f"{advice} {lists_stay_the_same()}" if owned_by_user else advice


def _units(comparison: ScoreComparison) -> str:
    if comparison.unit is None:
        return "rows"
    return f"values of {' or of '.join(map(repr, comparison.unit.split(', ')))}"


def _decimals(share: float) -> int:
    """Return the decimals that show a percentage to two digits at least, so that a rare gap never reads as none."""
    return 1 if share < 1e-9 else max(1, -math.floor(math.log10(share)) - 1)


def share_or_none(share: float) -> str:
    """Write a share as `1.5%`, or as `none`."""
    return f"{share:.{_decimals(share)}%}" if share else "none"


def _points(share: float) -> str:
    """Write a gap between two shares."""
    return f"{100 * share:.{_decimals(share)}f} percentage points"


def _points_at_most(share: float) -> str:
    """Write an upper bound on a gap, which is rounded up."""
    steps = 10 ** (2 + _decimals(share))
    return _points(math.ceil(share * steps - 1e-9) / steps)


def _paragraph(*sentences: str) -> str:
    """Join the sentences that are not empty."""
    return " ".join(filter(None, sentences))
