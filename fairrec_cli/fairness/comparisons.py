"""Compare groups: how far apart each pair lies, and a p-value that allows for all that is tested with it.

That takes two steps. Each set of groups is first permuted on its own, which gives every figure but the p-values.
Those follow once the whole family of tests is known.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ..data import groups
from ..runtime.arrays import Categorical, Floats, Ints, tally
from ..runtime.pool import Pool
from .distances import Distances, distances, errors
from .findings import Finding, GroupStatistics, PairGap, ScoreComparison
from .ownership import PermutedFeature, cross_by_unit, ids_per_group
from .permutation import Seeds, permuted_ks
from .significance import PERMUTATIONS, SIGNIFICANCE, SMALL_GROUP, Tests, judge_pairs, pairs_of, together
from .transforms import by_group
from .wording import comparison_verdict

_SURELY_NOT_ROUNDING = 0.8
"""The permutations take KS at a grid of cut-offs, which loses a few percent of it by chance. A gap can also lie
wholly between two cut-offs, so the observed KS counts as at least this part of its exact value."""
_WIDE_BOUND = 0.1
"""If a KS above this could have been missed, the finding is `not enough data` rather than `no evidence`."""


@dataclass(frozen=True)
class ComparedRows:
    """All that is compared, with a value for each row."""

    scores: Floats
    ratings: Floats | None
    features: list[PermutedFeature]

    def take(self, rows: Ints) -> "ComparedRows":
        ratings = None if self.ratings is None else self.ratings[rows]
        return ComparedRows(self.scores[rows], ratings, [feature.take(rows) for feature in self.features])


@dataclass(frozen=True, kw_only=True)
class _Permuted:
    """One set of groups after the first step. Its pairs have no p-values yet."""

    sensitive: str
    unit: str | None
    groups: list[GroupStatistics]
    combinations: dict[str, tuple[str, ...]]
    """Each group's value of each feature."""
    pairs: list[PairGap]
    ks_chance: float | None
    tested: Ints
    """The places of the pairs that have a test, in the order of `tests`."""
    tests: Tests | None


def compare_groups(family: Iterable[tuple[ComparedRows, Seeds]], pool: Pool) -> list[ScoreComparison]:
    """Compare the groups in each of some sets of rows, so that chance raises an alarm in any only 5% of the time."""
    permuted = [_permute_crossed_and_alone(rows, seeds, pool) for rows, seeds in family]
    tests = [[one.tests for one in own if one.tests] for own in permuted]
    joined = [together(own) for own in tests if own]
    p_values = iter(together(joined).p_values.tolist() if joined else [])
    comparisons = []
    for own in permuted:
        crossed, *alone = [_with_p_values(one, p_values) for one in own]
        comparisons.append(_conclude(crossed, [_conclude(feature, []) for feature in alone]))
    return comparisons


def _permute_crossed_and_alone(rows: ComparedRows, seeds: Seeds, pool: Pool) -> list[_Permuted]:
    """Permute the crossed groups, and then each feature alone if there are several."""
    alone = [replace(rows, features=[feature]) for feature in rows.features] if len(rows.features) > 1 else []
    return [_permute(one, (*seeds, place), pool) for place, one in enumerate([rows, *alone])]


def _permute(rows: ComparedRows, seeds: Seeds, pool: Pool) -> _Permuted:
    codes, parts = groups.cross_parts([feature.group for feature in rows.features])
    group = Categorical(codes, groups.combination_names(parts))
    features = cross_by_unit(rows.features)
    samples = by_group(rows.scores, codes, len(parts))
    apart = distances(samples)
    units = np.min([ids_per_group(feature.ids, group) for feature in features], axis=0)

    tested, draws = _ks_draws(rows.scores, group, samples, features, seeds, pool)
    first, second = (side[tested] for side in pairs_of(len(parts)))
    draws[0] = np.maximum(draws[0], _SURELY_NOT_ROUNDING * apart.ks[first, second])
    chance = np.full_like(apart.ks, np.nan)
    chance[first, second] = chance[second, first] = _by_chance(draws[1:])
    small = np.minimum(units[first], units[second]) <= SMALL_GROUP
    return _Permuted(
        sensitive=groups.crossed_name([feature.name for feature in rows.features]),
        unit=groups.crossed_name([feature.unit for feature in features if feature.unit is not None]) or None,
        groups=_group_statistics(rows, group, samples, units),
        combinations=dict(zip(group.names, parts, strict=True)),
        pairs=_pair_gaps(group.names, samples, apart, chance, _margins(chance, units)),
        ks_chance=float(_by_chance(draws[1:].max(axis=1))) if len(tested) else None,
        tested=tested,
        tests=judge_pairs(draws, small) if len(tested) else None,
    )


def _ks_draws(
    scores: Floats, group: Categorical, samples: list[Floats], features: list[PermutedFeature], seeds: Seeds, pool: Pool
) -> tuple[Ints, Floats]:
    """Return the pairs that can be tested, by their place in `pairs_of`, and their KS as draws × those pairs."""
    first, second = pairs_of(len(samples))
    place_of_pair = np.zeros((len(samples), len(samples)), np.int64)
    place_of_pair[first, second] = np.arange(len(first))
    tested: list[Ints] = [np.empty(0, np.int64)]
    draws: list[Floats] = [np.empty((1 + PERMUTATIONS, 0))]
    for stratum, (present, own_scores, codes, ids) in enumerate(_strata(scores, group, features)):
        own_samples, unit = [samples[index] for index in present], None if ids is None else ids.codes
        draws.append(permuted_ks(own_scores, own_samples, codes, unit, (*seeds, stratum), pool))
        tested.append(place_of_pair[np.ix_(present, present)][pairs_of(len(present))])
    return np.concatenate(tested), np.concatenate(draws, axis=1)


def _strata(
    scores: Floats, group: Categorical, features: list[PermutedFeature]
) -> Iterator[tuple[Ints, Floats, Ints, Categorical | None]]:
    """Yield the sets of groups that can be permuted among themselves, each with its rows' scores, groups and ids.

    Groups that cross a user's feature with an item's belong to neither. But among the rows of one genre they belong
    to the user, and among the rows of one gender to the item. So each feature is tested with the others held fixed.
    """
    if len(features) == 1:
        if len(group.names) > 1:
            yield np.arange(len(group.names)), scores, group.codes, features[0].ids
        return
    for feature in features:
        fixed = groups.cross([other.group for other in features if other is not feature])
        for value in range(len(fixed.names)):
            rows = np.flatnonzero(fixed.codes == value)
            present = np.flatnonzero(tally(group.codes[rows], len(group.names)))
            if len(present) > 1:
                ids = None if feature.ids is None else feature.ids.take(rows)
                yield present, scores[rows], group.take(rows).codes, ids


def _by_chance(permuted: Floats) -> Floats:
    """Return the KS that 95% of the permutations stay within."""
    return np.asarray(np.quantile(permuted, 1 - SIGNIFICANCE, axis=0).clip(max=1))


def _margins(chance: Floats, units: Ints) -> Floats:
    """Return groups × groups: by how much the true KS may exceed the observed one, with 95% confidence.

    The error in the gap between two CDFs stays within the KS that `chance` gives. But permutations know only the
    scores that were seen: a share s of a group can go unseen in all n of its units, if (1 - s)ⁿ is 5% or more.
    A pair without a test is joined by a chain of pairs that have one, along which the errors add up.
    """
    untested = np.isnan(chance)
    unseen = 1 - SIGNIFICANCE ** (1 / np.minimum.outer(units, units))
    chained = direct = np.where(untested, np.inf, np.maximum(chance, unseen))
    for middle in range(len(units)):
        chained = np.minimum(chained, chained[:, middle, None] + chained[middle])
    return np.where(untested, chained, direct)


def _group_statistics(
    rows: ComparedRows, group: Categorical, samples: list[Floats], units: Ints
) -> list[GroupStatistics]:
    residuals: list[Floats] = [np.empty(0)] * len(samples)
    if rows.ratings is not None:  # sorted, the errors have the same sums in any order of rows
        residuals = by_group(rows.scores - rows.ratings, group.codes, len(samples))
    described = []
    for name, sample, count, residual in zip(group.names, samples, units.tolist(), residuals, strict=True):
        rated = residual[~np.isnan(residual)]
        error = errors(rated) | {"mean_error": float(rated.mean())} if len(rated) else {}
        mean, std = float(sample.mean()), float(sample.std())
        described.append(GroupStatistics(group=name, size=len(sample), units=count, mean=mean, std=std, **error))
    return described


def _pair_gaps(
    names: list[str], samples: list[Floats], apart: Distances, chance: Floats, margins: Floats
) -> list[PairGap]:
    return [
        PairGap(
            groups=(names[a], names[b]),
            ks=float(apart.ks[a, b]),
            cutoff=float(apart.cutoff[a, b]),
            shares_above=(_share_above(samples[a], apart.cutoff[a, b]), _share_above(samples[b], apart.cutoff[a, b])),
            ks_floor=float(apart.ks_floor[a, b]),
            cdf_area=float(apart.cdf_area[a, b]),
            ks_chance=None if np.isnan(chance[a, b]) else float(chance[a, b]),
            ks_bound=float(min(apart.ks[a, b] + margins[a, b], 1)),
        )
        for a, b in combinations(range(len(names)), 2)
    ]


def _share_above(sample: Floats, cutoff: float) -> float:
    return float(len(sample) - sample.searchsorted(cutoff, "right")) / len(sample)


def _with_p_values(permuted: _Permuted, p_values: Iterator[float]) -> _Permuted:
    """Give each pair that was tested the next of the p-values."""
    pairs = list(permuted.pairs)
    for place in permuted.tested:
        p_value = next(p_values)
        pairs[place] = replace(pairs[place], p_value=p_value, significant=p_value <= SIGNIFICANCE)
    return replace(permuted, pairs=pairs)


def _conclude(permuted: _Permuted, features: list[ScoreComparison]) -> ScoreComparison:
    """Sum up the pairs, and the comparisons of each feature alone, in one finding and its verdict."""
    pairs = permuted.pairs
    too_small = [group.group for group in permuted.groups if group.units <= SMALL_GROUP]
    large = [pair for pair in pairs if set(pair.groups).isdisjoint(too_small)]
    differing = [pair for pair in large if pair.significant] or [pair for pair in pairs if pair.significant]
    tested: list[PairGap | ScoreComparison] = [*pairs, *features]
    p_value = min((one.p_value for one in tested if one.p_value is not None), default=None)
    significant = any(one.significant for one in tested)
    bound_of_large = max((pair.ks_bound for pair in large), default=None)
    comparison = ScoreComparison(
        sensitive=permuted.sensitive,
        unit=permuted.unit,
        rows=sum(group.size for group in permuted.groups),
        groups=permuted.groups,
        pairs=pairs,
        ks=max((pair.ks for pair in pairs), default=None),
        ks_floor=max((pair.ks_floor for pair in pairs), default=None),
        cdf_area=max((pair.cdf_area for pair in pairs), default=None),
        ks_chance=permuted.ks_chance,
        ks_bound=max((pair.ks_bound for pair in pairs), default=None),
        ks_bound_judged=bound_of_large,
        p_value=p_value,
        significant=significant,
        finding=_finding(significant, bound_of_large) if pairs else "one group",
        pair=min(differing, key=lambda pair: pair.order).groups if differing else None,
        too_small=too_small,
        verdict="",
        features=features,
    )
    return replace(comparison, verdict=comparison_verdict(comparison, permuted.combinations))


def _finding(significant: bool, bound: float | None) -> Finding:
    if significant:
        return "differs"
    return "not enough data" if bound is None or bound > _WIDE_BOUND else "no evidence"
