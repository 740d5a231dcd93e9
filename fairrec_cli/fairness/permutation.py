"""The KS that chance alone gives: groups are dealt out again, over whole users or items."""

import numpy as np

from ..runtime import progress
from ..runtime.arrays import Floats, Ints, offsets_of, tally
from ..runtime.compiled import kernel
from ..runtime.pool import Pool
from .arranging import arrange
from .distances import BINS, bin_counts, binned_ks, quantile_bins

PERMUTATIONS = 399
_PER_JOB = 21
_BUSY = 32


def permuted_ks(
    scores: Floats, samples: list[Floats], group: Ints, unit: Ints | None, seed: int, pool: Pool
) -> tuple[float, Floats]:
    """Return the observed KS and one for each permutation, all taken at the edges of the same bins.

    `unit` numbers the users or items from 0, each being in one group. Without it, each row is its own.
    """
    bins, groups = quantile_bins(scores, samples), len(samples)
    counts = bin_counts(group, bins, groups)
    if unit is None:
        random = np.random.default_rng(seed)
        return float(binned_ks(counts)), binned_ks(np.array([_deal(counts, random) for _ in range(PERMUTATIONS)]))
    label = np.empty(unit.max() + 1, np.uint8)
    label[unit] = group
    offsets = offsets_of(tally(unit, len(label)))
    jobs = [(seed, job) for job in range(PERMUTATIONS // _PER_JOB)]
    done = {}
    for job, draws in pool.map(_permute, (label, offsets, arrange(bins, unit, offsets), groups), jobs):
        done[job] = draws
        progress.advance(steps=_PER_JOB)
    return float(binned_ks(counts)), np.concatenate([done[job] for job in jobs])


def _deal(counts: Ints, random: np.random.Generator) -> Ints:
    """Permute rows without touching them: each group draws its size from the bins that are left."""
    left, dealt = counts.sum(axis=0), np.empty_like(counts)
    for group, size in enumerate(counts.sum(axis=1)):
        dealt[group] = random.multivariate_hypergeometric(left, size)
        left -= dealt[group]
    return dealt


def _permute(data: tuple[Ints, Ints, Ints, int], seed: tuple[int, int]) -> Floats:
    label, offsets, bins, groups = data
    random, counts = np.random.default_rng(seed), np.zeros((_PER_JOB, groups, BINS), np.int32)
    _count(np.array([random.permutation(label) for _ in range(_PER_JOB)]), offsets, bins, counts)
    return binned_ks(counts)


@kernel
def _count(labels: Ints, offsets: Ints, bins: Ints, counts: Ints) -> None:
    """In each permutation, add every unit's rows to the group that it is dealt. A busy unit's go as one vector."""
    own = np.zeros(BINS, np.int32)
    for unit in range(len(offsets) - 1):
        rows = bins[offsets[unit] : offsets[unit + 1]]
        if len(rows) < _BUSY:
            for turn in range(len(labels)):
                for place in rows:
                    counts[turn, labels[turn, unit], place] += 1
            continue
        own[:] = 0
        for place in rows:
            own[place] += 1
        for turn in range(len(labels)):
            group = labels[turn, unit]
            for place in range(BINS):
                counts[turn, group, place] += own[place]
