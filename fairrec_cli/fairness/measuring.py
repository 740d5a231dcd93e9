"""Measure how far apart the groups lie on some rows, and how far chance alone would put them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..data import groups
from ..runtime.arrays import Categorical, Floats, Ints, tally
from ..runtime.pool import Pool
from .distances import Distances, distances, errors
from .findings import GroupFigures
from .permutation import Stream, permuted_ks
from .significance import PERMUTATIONS, SMALL_GROUP, Tests, judge_pairs, pairs_of
from .transforms import by_group
from .units import Factor, Rows, by_unit, take_rows

_SURELY_NOT_ROUNDING = 0.8
"""The permutations measure KS at a grid of cut-offs, which loses a few percent of it by chance. A gap can also lie
wholly between two cut-offs, so the observed KS counts as at least this part of its exact value."""


@dataclass(frozen=True)
class Measured:
    """A comparison that is yet to be judged, as its p-values depend on what else is tested."""

    sensitive: str
    unit: str | None
    groups: list[GroupFigures]
    parts: dict[str, tuple[str, ...]]
    """Each group's value of each feature."""
    samples: list[Floats]
    """Each group's sorted scores."""
    apart: Distances
    tested: Ints
    """The pairs that have a test, by their place in `pairs_of`."""
    chance: Floats
    """Permutations × tested pairs: the KS in each."""
    tests: Tests | None


def measure(rows: Rows, stream: Stream, pool: Pool) -> list[Measured]:
    """Measure the crossed groups, and then each feature alone if there are several."""
    alone = [[feature] for feature in rows.features] if len(rows.features) > 1 else []
    return [_measure(rows, features, (*stream, place), pool) for place, features in enumerate([rows.features, *alone])]


def _measure(rows: Rows, features: list[Factor], stream: Stream, pool: Pool) -> Measured:
    crossed, combinations = groups.cross_parts([feature.group for feature in features])
    group = Categorical(crossed, groups.combination_names(combinations))
    count = len(group.names)
    factors = by_unit(features)
    samples = by_group(rows.scores, group.codes, count)
    apart = distances(samples)
    units = np.min([_count_units(factor, group, len(factors) == 1) for factor in factors], axis=0)

    first, second = pairs_of(count)
    pair_number = np.zeros((count, count), np.int64)
    pair_number[first, second] = np.arange(len(first))
    numbers: list[Ints] = [np.empty(0, np.int64)]
    draws: list[Floats] = [np.empty((1 + PERMUTATIONS, 0))]
    for place, (present, scores, codes, unit) in enumerate(_strata(rows.scores, group, factors)):
        own = [samples[index] for index in present]
        draws.append(permuted_ks(scores, own, codes, unit, (*stream, place), pool))
        numbers.append(pair_number[np.ix_(present, present)][pairs_of(len(present))])
    tested, figures = np.concatenate(numbers), np.concatenate(draws, axis=1)
    figures[0] = np.maximum(figures[0], _SURELY_NOT_ROUNDING * apart.ks[first, second][tested])
    small = np.minimum(units[first], units[second]) <= SMALL_GROUP

    return Measured(
        sensitive=groups.crossed_name([feature.name for feature in features]),
        unit=groups.crossed_name([factor.unit.name for factor in factors if factor.unit]) or None,
        groups=_describe(rows, group, samples, units),
        parts=dict(zip(group.names, combinations, strict=True)),
        samples=samples,
        apart=apart,
        tested=tested,
        chance=figures[1:],
        tests=judge_pairs(figures, small[tested]) if len(tested) else None,
    )


def _strata(
    scores: Floats, group: Categorical, factors: list[Factor]
) -> Iterator[tuple[Ints, Floats, Ints, Ints | None]]:
    """Yield the sets of groups that can be permuted among themselves, each with its rows' scores, groups and units.

    Groups that cross a user's feature with an item's belong to neither. But among the rows of one genre they belong
    to the user, and among the rows of one gender to the item. So each factor is tested with the others held fixed.
    """
    if len(factors) == 1:
        if len(group.names) > 1:
            only = factors[0].unit
            yield np.arange(len(group.names)), scores, group.codes, only.ids.codes if only else None
        return
    for factor in factors:
        fixed = groups.cross([other.group for other in factors if other is not factor])
        for value in range(len(fixed.names)):
            rows = np.flatnonzero(fixed.codes == value)
            present = np.flatnonzero(tally(group.codes[rows], len(group.names)))
            if len(present) > 1:
                unit = take_rows(factor.unit.ids, rows).codes if factor.unit else None
                yield present, scores[rows], take_rows(group, rows).codes, unit


def _count_units(factor: Factor, group: Categorical, in_one_group: bool) -> Ints:
    """Return how many of a factor's units each group has rows of."""
    count = len(group.names)
    if factor.unit is None:
        return tally(group.codes, count)
    ids = factor.unit.ids
    if in_one_group:
        group_of_unit = np.empty(len(ids.names), np.uint8)
        group_of_unit[ids.codes] = group.codes
        return tally(group_of_unit, count)
    return tally(np.unique_values(ids.codes.astype(np.int64) * count + group.codes) % count, count)


def _describe(rows: Rows, group: Categorical, samples: list[Floats], units: Ints) -> list[GroupFigures]:
    residuals: list[Floats] = [np.empty(0)] * len(samples)
    if rows.ratings is not None:  # sorted, the errors have the same sums in any order of rows
        residuals = by_group(rows.scores - rows.ratings, group.codes, len(samples))
    described = []
    for name, sample, count, residual in zip(group.names, samples, units.tolist(), residuals, strict=True):
        rated = residual[~np.isnan(residual)]
        error = errors(rated) if len(rated) else {}
        described.append(
            GroupFigures(
                group=name,
                size=len(sample),
                units=count,
                mean=float(sample.mean()),
                std=float(sample.std()),
                mae=error.get("mae"),
                rmse=error.get("rmse"),
                mean_error=float(rated.mean()) if len(rated) else None,
            )
        )
    return described
