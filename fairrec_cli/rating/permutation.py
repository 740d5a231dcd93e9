"""The KS that chance alone gives: groups are dealt out again, over whole users or items."""

import numpy as np

from ..core import progress
from ..core.arrays import Floats, Ints
from ..core.compiled import kernel
from ..core.pool import Pool
from .metrics import BINS, binned_ks, quantile_bins

PERMUTATIONS = 399
_PER_JOB = 21


def permuted_ks(
    scores: Floats, samples: list[Floats], group: Ints, unit: Ints | None, seed: int, pool: Pool
) -> tuple[float, Floats]:
    """Return the observed KS and one for each permutation, all taken at the edges of the same bins.

    `unit` numbers the users or items from 0, each being in one group. Without it, each row is its own.
    """
    bins, groups = quantile_bins(scores, samples), len(samples)
    counts = np.bincount(group.astype(np.int32) * BINS + bins, minlength=groups * BINS).reshape(groups, BINS)
    if unit is None:
        random = np.random.default_rng(seed)
        return float(binned_ks(counts)), binned_ks(np.array([_deal(counts, random) for _ in range(PERMUTATIONS)]))
    label = np.empty(unit.max() + 1, np.uint8)
    label[unit] = group
    jobs = [(seed, job) for job in range(PERMUTATIONS // _PER_JOB)]
    done = {}
    for job, draws in pool.map(_permute, (label, unit, bins, groups), jobs):
        done[job] = draws
        progress.beat(steps=_PER_JOB)
    return float(binned_ks(counts)), np.concatenate([done[job] for job in jobs])


def _deal(counts: Ints, random: np.random.Generator) -> Ints:
    """Permute rows without touching them: each group draws its size from the bins that are left."""
    left, dealt = counts.sum(axis=0), np.empty_like(counts)
    for group, size in enumerate(counts.sum(axis=1)):
        dealt[group] = random.multivariate_hypergeometric(left, size)
        left -= dealt[group]
    return dealt


def _permute(data: tuple[Ints, Ints, Ints, int], seed: tuple[int, int]) -> Floats:
    label, unit, bins, groups = data
    random, counts = np.random.default_rng(seed), np.zeros((_PER_JOB, groups, BINS), np.int64)
    for table in counts:
        _count(random.permutation(label), unit, bins, table)
        progress.beat()
    return binned_ks(counts)


@kernel
def _count(label: Ints, unit: Ints, bins: Ints, counts: Ints) -> None:
    for event in range(len(unit)):
        counts[label[np.uint32(unit[event])], bins[event]] += 1
