"""The KS that chance alone gives: the groups are permuted, over whole users or items, or over rows.

Each draw's KS is divided by the spread that its two groups' sizes and ties give it (it is *studentised*). If the
groups are interchangeable, that changes nothing about the level. It also keeps the level, approximately, where they
are not: where one group's users have many more rows than another's, or where a third group is unlike both.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime import progress
from ..runtime.arrays import Floats, Ints, offsets_of, tally
from ..runtime.compiled import bare_kernel
from ..runtime.pool import Pool
from .significance import PERMUTATIONS

Seeds = tuple[int, ...]
"""The seed, and then whatever sets one test's random numbers apart from another's."""

_BINS = 256
_FINE_CELLS = 4096
"""Groups × bins, where finer bins cost little: for independent rows, and for few rows."""
_SHUFFLED_ROWS = 8192
"""Up to here, independent rows are shuffled. Beyond, it is faster to draw each group's counts."""
_DRAWS_PER_JOB = 21
_SMALL_JOB = 1024
"""With no more units or counts than this, all the draws are one job."""
_ROWS_PER_JOB = 1 << 17
_MANY_UNITS = 10_000
_MOST_CELLS = 256
"""A cell's number must fit in a byte."""


@dataclass(frozen=True)
class _BinnedRows:
    """The units that are permuted. Each has a group, and its rows' bins at `bins[offsets[unit]:offsets[unit + 1]]`."""

    group: Ints
    offsets: Ints
    bins: Ints
    correlation: float
    """Between two rows of one unit, as far as it bears on KS."""


def permuted_ks(
    scores: Floats, samples: list[Floats], group: Ints, unit: Ints | None, seeds: Seeds, pool: Pool
) -> Floats:
    """Return draws × pairs of groups: the KS as observed, and then in each permutation, brought to the same spread.

    `samples` are the groups' sorted scores. `unit` numbers the users or items from 0, each being in one group.
    Without it, each row is its own. Every draw takes KS at the same `cutoffs`.
    """
    independent = unit is None or int(unit.max()) + 1 == len(scores)
    fine = max(_BINS, _FINE_CELLS // len(samples))
    cuts = cutoffs(samples, fine if independent or len(scores) <= fine else _BINS)
    seen = np.array([np.diff(one.searchsorted(cuts, "right"), prepend=0, append=len(one)) for one in samples])
    units: _BinnedRows | None
    if unit is not None and not independent:
        units = _whole_units(_bins(scores, cuts, pool), group, unit, seen)
    else:
        units = _single_rows(seen) if len(scores) <= _SHUFFLED_ROWS else None

    size = seen.size if units is None else max(seen.size, len(units.group))
    draws = PERMUTATIONS if size <= _SMALL_JOB else _DRAWS_PER_JOB
    jobs = [(*seeds, job) for job in range(PERMUTATIONS // draws)]
    done = {}
    for job, figures in pool.map(_permutation_job, (seen, units, draws), jobs):
        done[job] = figures
        progress.advance(steps=draws)

    squares = seen.sum(axis=1) if units is None else np.bincount(units.group, np.diff(units.offsets) ** 2)
    ks, spread = ks_and_error(seen[None], squares[None], units.correlation if units else 0.0)
    return np.concatenate([ks, *(done[job] * spread for job in jobs)])


def cutoffs(samples: list[Floats], bins: int) -> Floats:
    """Choose the scores at which to compare CDFs, without regard to the groups. They make at most `bins` bins.

    With few distinct scores, each has its own bin. Otherwise half of the cut-offs are spread evenly over the rows,
    and half over the distinct scores, so that a heap of ties cannot take them all from the rare values.
    """
    pooled = np.sort(np.concatenate(samples), kind="stable")  # which merges the sorted runs
    distinct: Floats = pooled[np.append(True, pooled[1:] > pooled[:-1])]
    if len(distinct) <= bins:
        return distinct[:-1]
    half = bins // 2
    by_rows = distinct.searchsorted(pooled[np.arange(1, half) * len(pooled) // half])
    by_rows[1:] -= by_rows[1:] == by_rows[:-1]  # a score that is met twice is a heap, and is cut off below too
    by_values = (2 * np.arange(half) + 1) * len(distinct) // bins
    return distinct.take(np.union1d(by_rows.clip(0), by_values))


def ks_and_error(counts: Ints, squares: Floats | Ints, correlation: float) -> tuple[Floats, Floats]:
    """Return each pair's KS and its standard error, as draws × pairs, from counts of draws × groups × bins.

    A group has N rows, and `squares` is the sum over its units of their rows squared. Its share of scores below a
    cut-off, whose true value is F, has the variance F·(1 - F)·(correlation·squares + (1 - correlation)·N) / N².
    F is taken from the pair's rows together, at the cut-off where F·(1 - F) is largest.
    """
    below = counts.cumsum(axis=2, dtype=np.float64)
    rows = below[..., -1:]
    cdf = below / rows
    noise = (correlation * squares + (1 - correlation) * rows[..., 0]) / rows[..., 0] ** 2
    ks, variance = [], []
    for group in range(counts.shape[1] - 1):
        own, later = slice(group, group + 1), slice(group + 1, None)
        ks.append(np.abs(cdf[:, own] - cdf[:, later]).max(axis=2))
        shared = (below[:, own] + below[:, later]) / (rows[:, own] + rows[:, later])
        variance.append((shared * (1 - shared)).max(axis=2) * (noise[:, own] + noise[:, later]))
    return np.concatenate(ks, axis=1), np.sqrt(np.concatenate(variance, axis=1))


def _bins(scores: Floats, cuts: Floats, pool: Pool) -> Ints:
    """Return how many cut-offs lie below each score."""
    bins = np.empty(len(scores), np.uint16)
    for start, found in pool.map(_bins_from, (scores, cuts), range(0, len(scores), _ROWS_PER_JOB)):
        bins[start : start + len(found)] = found
    return bins


def _bins_from(data: tuple[Floats, Floats], start: int) -> Ints:
    scores, cuts = data
    return cuts.searchsorted(scores[start : start + _ROWS_PER_JOB])


def _single_rows(seen: Ints) -> _BinnedRows:
    """Make each row a unit, in an order that does not depend on the table's."""
    group, bins = np.divmod(np.repeat(np.arange(seen.size), seen.ravel()), seen.shape[1])
    return _BinnedRows(group.astype(np.uint8), np.arange(len(group) + 1), bins.astype(np.uint16), 0.0)


def _whole_units(bins: Ints, group: Ints, unit: Ints, seen: Ints) -> _BinnedRows:
    sizes = tally(unit, int(unit.max()) + 1)
    offsets = offsets_of(sizes)
    group_of_unit = np.empty(len(sizes), np.uint8)
    group_of_unit[unit] = group
    # One sort of numbers that hold the unit above the bin is ten times as fast as an argsort by the unit.
    keys = unit.astype(np.int64)
    keys <<= 16
    keys |= bins
    keys.sort()
    by_unit = keys.astype(np.uint16)
    middle = np.abs(seen.sum(axis=0).cumsum() / len(bins) - 0.5).argmin()
    low_rows = np.add.reduceat(by_unit <= int(middle), offsets[:-1], dtype=np.int32)
    return _BinnedRows(
        group_of_unit, offsets, by_unit, _discounted_for_ks(_correlation(low_rows, sizes), seen.shape[1])
    )


def _correlation(low_rows: Ints, sizes: Ints) -> float:
    """Estimate how alike two rows of one unit are, given how many of each unit's rows score below the middle.

    With a share F of low rows, (low_rows - F·size)² has the mean F·(1 - F)·(size + correlation·size·(size - 1)).
    """
    share = low_rows.sum() / sizes.sum()
    if share == 1:
        return 0.0
    excess = np.square(low_rows - share * sizes).sum() / (share * (1 - share)) - sizes.sum()
    return float(np.clip(excess / (sizes * (sizes - 1.0)).sum(), 0, 1))


def _discounted_for_ks(correlation: float, bins: int) -> float:
    """Discount a correlation for KS being the largest error over many cut-offs.

    What a unit's rows share shifts the CDF smoothly, so its largest error stays within about 2 standard errors 95%
    of the time. The rows' own noise is ragged, and reaches 2.7. So the shared variance counts for (2/2.7)², or
    about half, if there are many cut-offs, and in full if there is one.
    """
    shared = correlation * (0.5 + 0.5 / max(bins - 1, 1))
    return shared / (shared + 1 - correlation)


def _permutation_job(data: tuple[Ints, _BinnedRows | None, int], seeds: Seeds) -> Floats:
    """Return draws × pairs: the studentised KS in some permutations."""
    seen, units, draws = data
    random = np.random.default_rng(seeds)
    if units is None:
        counts = np.array([_draw_counts(seen, random) for _ in range(draws)])
        ks, spread = ks_and_error(counts, counts.sum(axis=2), 0.0)
    else:
        labels = random.permuted(np.tile(units.group, (draws, 1)), axis=1)
        counts, squares = count_permuted(labels, units.offsets, units.bins, seen.shape)
        ks, spread = ks_and_error(counts, squares, units.correlation)
    return np.asarray(np.divide(ks, spread, out=np.zeros_like(ks), where=spread > 0))


def _draw_counts(seen: Ints, random: np.random.Generator) -> Ints:
    """Permute rows without touching them: each group draws its size from the bins that are left."""
    left, counts = seen.sum(axis=0), np.empty_like(seen)
    for group, size in enumerate(seen.sum(axis=1)[:-1]):
        counts[group] = random.multivariate_hypergeometric(left, size)
        left -= counts[group]
    counts[-1] = left
    return counts


def count_permuted(labels: Ints, offsets: Ints, bins: Ints, shape: tuple[int, ...]) -> tuple[Ints, Floats]:
    """Return the rows in draws × groups × bins, and the sum of the units' rows squared in draws × groups.

    `labels` is draws × units, and holds the permuted groups as bytes. `offsets` and `bins` are as in `_BinnedRows`.
    `shape` is the number of groups and of bins.

    With many units and few groups, several draws are counted in one pass. A unit's groups in those draws are the
    digits of one *cell*, to which its rows are added once. A draw's counts are then sums over the other digits.
    """
    (draws, units), (groups, width) = labels.shape, shape
    fitting = [digits for digits in range(1, 9) if draws % digits == 0 and groups**digits <= _MOST_CELLS]
    digits = max(fitting) if units >= _MANY_UNITS else 1
    cell = labels[::digits].copy()
    for digit in range(1, digits):
        cell *= groups
        cell += labels[digit::digits]
    counts = np.zeros((len(cell), groups**digits, width), np.int32)
    squares = np.zeros((len(cell), groups**digits, 1))
    _add_units(cell, offsets, bins, np.zeros(width, np.int32), counts, squares.reshape(len(cell), -1))
    return _by_draw(counts, groups, digits), _by_draw(squares, groups, digits)[..., 0]


def _by_draw(by_cell: NDArray[Any], groups: int, digits: int) -> NDArray[Any]:
    """Turn passes × cells × columns into draws × groups × columns."""
    if digits == 1:
        return by_cell
    passes, _, columns = by_cell.shape
    sums = [by_cell.reshape(passes, groups**digit, groups, -1, columns).sum(axis=(1, 3)) for digit in range(digits)]
    return np.stack(sums, axis=1).reshape(-1, groups, columns)


@bare_kernel
def _add_units(labels: Ints, offsets: Ints, bins: Ints, histogram: Ints, counts: Ints, squares: Floats) -> None:
    """In each draw, add every unit's rows to the `counts` of its label, and their number squared to `squares`.

    A unit with few rows adds them one by one. A busy one adds its whole `histogram`, which vectorises.
    """
    for unit in range(len(offsets) - 1):
        own = bins[offsets[unit] : offsets[unit + 1]]
        for draw in range(len(labels)):
            squares[draw, labels[draw, unit]] += len(own) ** 2
        if 8 * len(own) < len(histogram):
            for draw in range(len(labels)):
                group = labels[draw, unit]
                for place in own:
                    counts[draw, group, place] += 1
            continue
        for place in own:
            histogram[place] += 1
        for draw in range(len(labels)):
            group = labels[draw, unit]
            for place in range(len(histogram)):
                counts[draw, group, place] += histogram[place]
        for place in own:
            histogram[place] = 0
