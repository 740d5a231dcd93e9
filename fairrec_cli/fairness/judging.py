"""Turn measurements into comparisons, with p-values that allow for every pair, feature and slice tested together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from ..runtime.arrays import Floats
from .findings import Comparison, Finding, PairFigures
from .measuring import Measured
from .significance import SIGNIFICANCE, SMALL_GROUP, pairs_of, together
from .verdicts import comparison_verdict

_WIDE_BOUND = 0.1
"""If a KS above this could have been missed, the finding is `not enough data` rather than `no evidence`."""


def judge(parts: Sequence[list[Measured]]) -> list[Comparison]:
    """Judge parts of the rows as one family, so that chance raises an alarm in any of them only 5% of the time.

    Each part is as `measure` returns it: the crossed groups, and then each feature alone.
    """
    tests = [[measured.tests for measured in part if measured.tests] for part in parts]
    families = [together(own) for own in tests if own]
    p_values = iter(together(families).p_values.tolist() if families else [])
    comparisons = []
    for part in parts:
        crossed, *alone = (_pairs(measured, p_values) for measured in part)
        features = [_comparison(measured, pairs, []) for measured, pairs in zip(part[1:], alone, strict=True)]
        comparisons.append(_comparison(part[0], crossed, features))
    return comparisons


def _pairs(measured: Measured, p_values: Iterator[float]) -> list[PairFigures]:
    """Return every pair's figures, taking a p-value for each that was tested."""
    tested = measured.tested.tolist()
    p_of = dict(zip(tested, islice(p_values, len(tested)), strict=True))
    chance = np.quantile(measured.chance, 1 - SIGNIFICANCE, axis=0).clip(max=1)
    chance_of = dict(zip(tested, chance.tolist(), strict=True))
    margins, apart = _margins(measured, chance), measured.apart
    pairs = []
    for number, (a, b) in enumerate(zip(*pairs_of(len(measured.groups)), strict=True)):
        cutoff = float(apart.cutoff[a, b])
        pairs.append(
            PairFigures(
                groups=(measured.groups[a].group, measured.groups[b].group),
                ks=float(apart.ks[a, b]),
                cutoff=cutoff,
                shares_above=(_share_above(measured.samples[a], cutoff), _share_above(measured.samples[b], cutoff)),
                ks_floor=float(apart.ks_floor[a, b]),
                cdf_area=float(apart.cdf_area[a, b]),
                ks_chance=chance_of.get(number),
                ks_bound=float(min(apart.ks[a, b] + margins[a, b], 1)),
                p_value=p_of.get(number),
                significant=p_of.get(number, 1) <= SIGNIFICANCE,
            )
        )
    return pairs


def _margins(measured: Measured, chance: Floats) -> Floats:
    """Return groups × groups: by how much the true KS may exceed the observed one, with 95% confidence.

    The error in the gap between two CDFs stays within the KS that chance gives. But permutations know only the
    scores that were seen: a share s of a group can go unseen in all n of its units, if (1 - s)ⁿ is 5% or more.
    A pair without a test is joined by a chain of pairs that have one, along which the errors add up.
    """
    units = np.array([group.units for group in measured.groups])
    first, second = (side[measured.tested] for side in pairs_of(len(units)))
    unseen = 1 - SIGNIFICANCE ** (1 / np.minimum(units[first], units[second]))
    direct = np.full((len(units), len(units)), np.inf)
    direct[first, second] = direct[second, first] = np.maximum(chance, unseen)
    chained = direct.copy()
    for middle in range(len(units)):
        chained = np.minimum(chained, chained[:, middle, None] + chained[middle])
    return np.where(np.isfinite(direct), direct, chained)


def _share_above(sample: Floats, cutoff: float) -> float:
    return float(len(sample) - sample.searchsorted(cutoff, "right")) / len(sample)


def _comparison(measured: Measured, pairs: list[PairFigures], features: list[Comparison]) -> Comparison:
    too_small = [group.group for group in measured.groups if group.units <= SMALL_GROUP]
    judged = [pair for pair in pairs if set(pair.groups).isdisjoint(too_small)]
    differing = [pair for pair in pairs if pair.significant]
    among_large = [pair for pair in judged if pair.significant]
    surest = min(among_large or differing, key=lambda pair: pair.order, default=None)
    tested: list[PairFigures | Comparison] = [*pairs, *features]
    p_values = [one.p_value for one in tested if one.p_value is not None]
    chance = np.quantile(measured.chance.max(axis=1), 1 - SIGNIFICANCE) if len(measured.tested) else None
    comparison = Comparison(
        sensitive=measured.sensitive,
        unit=measured.unit,
        rows=sum(group.size for group in measured.groups),
        groups=measured.groups,
        pairs=pairs,
        ks=max((pair.ks for pair in pairs), default=None),
        ks_floor=max((pair.ks_floor for pair in pairs), default=None),
        cdf_area=max((pair.cdf_area for pair in pairs), default=None),
        ks_chance=None if chance is None else min(float(chance), 1.0),
        ks_bound=max((pair.ks_bound for pair in pairs), default=None),
        ks_bound_judged=max((pair.ks_bound for pair in judged), default=None),
        p_value=min(p_values, default=None),
        significant=min(p_values, default=1) <= SIGNIFICANCE,
        finding="one group",
        pair=surest.groups if surest else None,
        too_small=too_small,
        verdict="",
        features=features,
    )
    comparison = replace(comparison, finding=_finding(comparison))
    return replace(comparison, verdict=comparison_verdict(comparison, measured.parts))


def _finding(comparison: Comparison) -> Finding:
    if not comparison.pairs:
        return "one group"
    if comparison.significant:
        return "differs"
    bound = comparison.ks_bound_judged
    return "not enough data" if bound is None or bound > _WIDE_BOUND else "no evidence"
