"""An audit in plain words, which say no more than is known. None of them clears the scores."""

import math
from collections.abc import Sequence

from ..runtime.spelling import job, setting
from .findings import Audit, Comparison, PairFigures
from .significance import SMALL_GROUP

_MOST_NAMED = 10
_MOSTLY = 0.75
"""The mix is said to explain a gap if it accounts for this part of it."""


def comparison_verdict(comparison: Comparison) -> str:
    """Say what one comparison shows, what it could have missed, and whom it cannot judge."""
    if comparison.finding == "one group":
        return f"Only the group {comparison.groups[0].group!r} is here, so there is nothing to compare."
    main = _difference(comparison) if comparison.significant else _no_difference(comparison)
    return _join(main, _features_alone(comparison), _too_small(comparison))


def audit_verdict(audit: Audit, independent_rows: bool, owned_by_user: bool) -> str:
    """Add to the verdict over all rows what the slices show, what to do, the caveats, and whether the limit is met."""
    findings = [audit.verdict]
    if audit.slices:
        findings = [f"Over all rows: {audit.verdict}", _within_slices(audit)]
        if not audit.significant and any(part.significant for part in audit.slices):
            findings.reverse()  # so that the first sentence cannot be quoted as a clean bill
    caveats = []
    if independent_rows:
        caveats.append(
            "This takes the rows to be independent. If many share a user or item, it overstates what is known."
        )
    if audit.skipped:
        caveats.append(f"It says nothing of the {counted(audit.skipped, 'row')} left out for a missing value.")
    return _join(*findings, _mix(audit), _advice(audit, owned_by_user), *caveats, limit_verdict(audit))


def limit_verdict(audit: Audit) -> str:
    """Say whether KS is within `max_ks`, and how much that means."""
    if audit.max_ks is None:
        return ""
    gated, limit = audit.gated, setting("max_ks", audit.max_ks)
    widest = max(gated.pairs, key=lambda pair: pair.ks)
    if audit.exceeded:
        where = "".join(f" where {audit.by} is {part.value!r}" for part in audit.slices if part is gated)
        failed = f"The limit is exceeded: KS is {widest.ks:.4f} between {listing(widest.groups)}{where}, above {limit}."
        if widest.significant:
            return failed
        return f"{failed} The limit is on the gap as observed, though this one could be due to chance."
    if gated is audit:
        met, bound = f"KS is {widest.ks:.4f}, within {limit}", audit.ks_bound or 0
    else:
        met = f"KS is at most {widest.ks:.4f} for each value of {audit.by!r}, within {limit}"
        bound = max(part.ks_bound or 0 for part in audit.slices)
    met += ", though a true gap above that is not ruled out." if bound > audit.max_ks else "."
    if gated is not audit and (audit.ks or 0) > audit.max_ks:
        return f"{met} Over all rows it is {audit.ks:.4f}, but with {setting('by')} the limit is on each value."
    return met


def judged_pairs(comparison: Comparison) -> list[PairFigures]:
    """Return the pairs of groups that are both large enough to judge."""
    small = set(comparison.too_small)
    return [pair for pair in comparison.pairs if small.isdisjoint(pair.groups)]


def surest_difference(comparison: Comparison) -> tuple[Comparison, PairFigures]:
    """Return the pair that a significant comparison names: among its crossed groups, or else in a feature alone."""
    source = next(one for one in (comparison, *comparison.features) if one.pair)
    return source, next(pair for pair in source.pairs if pair.groups == source.pair)


def listing(names: Sequence[str]) -> str:
    """Write names as `'a', 'b' and 'c'`, and only the number of those beyond the first few."""
    shown = [repr(name) for name in names[:_MOST_NAMED]]
    if len(names) > _MOST_NAMED:
        shown.append(f"{len(names) - _MOST_NAMED} more")
    return shown[0] if len(shown) == 1 else f"{', '.join(shown[:-1])} and {shown[-1]}"


def counted(number: int, noun: str) -> str:
    """Write `1 row` or `2,000 rows`."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def _difference(comparison: Comparison) -> str:
    source, pair = surest_difference(comparison)
    (low_share, low), (high_share, high) = sorted(zip(pair.shares_above, pair.groups, strict=True))
    decimals = _decimals(pair.ks)
    sentence = (
        f"The scores depend on the group, by more than chance explains (p = {pair.p_value:.3g}): "
        f"{high_share:.{decimals}%} of the scores of {high!r} are above {pair.cutoff:.6g}, against "
        f"{low_share:.{decimals}%} of those of {low!r}, a gap of {_points(pair.ks)}."
    )
    differing = sum(other.significant for other in source.pairs)
    if differing == len(source.pairs):
        return sentence if differing == 1 else f"{sentence} All {differing:,} pairs of groups differ."
    return (
        f"{sentence} A difference is shown for {differing:,} of the {len(source.pairs):,} pairs of groups, "
        "which does not clear the others."
    )


def _no_difference(comparison: Comparison) -> str:
    judged = judged_pairs(comparison)
    if not judged:
        widest = max(comparison.pairs, key=lambda pair: pair.ks_bound)
        return (
            f"There is not enough data to tell bias from chance, as there are too few {_units(comparison)}. "
            f"A gap of up to {_bound(widest.ks_bound)} could have been missed."
        )
    widest = max(judged, key=lambda pair: pair.ks_bound)
    among = " among the groups that are large enough to judge" if comparison.too_small else ""
    no_evidence = f"no evidence that the scores depend on the group{among} (p = {comparison.p_value:.3g})"
    missed = (
        f"The gap between {listing(widest.groups)} is {_points(widest.ks)} at its widest cut-off, "
        f"and a true gap of up to {_bound(widest.ks_bound)} could have been missed."
    )
    if comparison.finding == "not enough data":
        return f"There is not enough data to tell: there is {no_evidence}, but a large gap is not ruled out. {missed}"
    return f"There is {no_evidence}. {missed} A larger one is ruled out with 95% confidence."


def _features_alone(comparison: Comparison) -> str:
    shown = [feature.sensitive for feature in comparison.features if feature.significant]
    others = [feature.sensitive for feature in comparison.features if not feature.significant]
    if not comparison.features:
        return ""
    if not shown:
        return "No difference is shown for any feature alone."
    rest = f", and not for {listing(others)}" if others else ""
    return f"Taking each feature alone, a difference is shown for {listing(shown)}{rest}."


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
    if differing := [part.value for part in compared if part.significant]:
        rest = " That does not clear the others." if len(differing) < len(compared) else ""
        return f"{start}, the scores depend on the group for {listing(differing)}.{rest}"
    weakest = max(compared, key=lambda part: part.ks_bound or 0)
    return (
        f"{start}, no difference is shown, though a gap of up to {_bound(weakest.ks_bound or 0)} "
        f"could have been missed for {weakest.value!r}."
    )


def _mix(audit: Audit) -> str:
    if audit.ks_from_mix is None:
        return ""
    pair = surest_difference(audit)[1]
    account = (
        f"if {listing(pair.groups)} scored alike within each value, their different mix of values "
        f"would give a gap of {_points(audit.ks_from_mix)}."
    )
    if audit.ks_from_mix < _MOSTLY * pair.ks:
        return f"The overall gap is more than the mix of {audit.by!r} accounts for: {account}"
    extent = "most of the overall gap" if any(part.significant for part in audit.slices) else "the overall gap"
    return f"The mix of {audit.by!r} explains {extent}: {account} Whether that mix is fair is not tested."


def _advice(audit: Audit, owned_by_user: bool) -> str:
    if not audit.significant:
        return ""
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


def _decimals(share: float) -> int:
    """Return the decimals that show a percentage to two digits at least, so that a rare gap never reads as none."""
    return 1 if share < 1e-9 else max(1, -math.floor(math.log10(share)) - 1)


def _points(share: float) -> str:
    return f"{100 * share:.{_decimals(share)}f} percentage points"


def _bound(share: float) -> str:
    """Write an upper bound, which is rounded up."""
    steps = 10 ** (2 + _decimals(share))
    return _points(math.ceil(share * steps - 1e-9) / steps)


def _join(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
