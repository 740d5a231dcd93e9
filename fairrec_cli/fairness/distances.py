"""Accuracy, and how far apart the groups' scores lie."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..runtime.arrays import Floats, Ints, tally
from ..runtime.compiled import kernel

BINS = 256


@dataclass(frozen=True)
class Distances:
    """Groups × groups, with NaN where either has no scores. The overall figure is the largest."""

    ks: Floats
    ks_floor: Floats
    cdf_area: Floats

    def largest(self, group: int | slice = slice(None)) -> dict[str, float]:
        """Return the figures over all pairs, or over those with one group."""
        return {name: float(np.fmax.reduce(table[group], axis=None)) for name, table in vars(self).items()}


def distances(samples: list[Floats]) -> Distances:
    """Compare each pair of groups, given their sorted scores.

    The floor is the KS that two independent samples of one distribution have on average.
    """
    ks, floor, area = np.full((3, len(samples), len(samples)), np.nan)
    for a, b in combinations([group for group, sample in enumerate(samples) if len(sample)], 2):
        pair = [a, b], [b, a]
        ks[pair], area[pair] = _between_cdfs(samples[a], samples[b])
        floor[pair] = 0.87 * np.sqrt(1 / len(samples[a]) + 1 / len(samples[b]))
    return Distances(ks, floor, area)


@kernel
def _between_cdfs(a: Floats, b: Floats) -> tuple[float, float]:
    """Return the largest vertical distance between two empirical CDFs, and the area between them."""
    i = j = 0
    largest = area = 0.0
    share_a, share_b, last = 1 / len(a), 1 / len(b), min(a[0], b[0])
    for _ in range(len(a) + len(b)):
        x, y = a[i] if i < len(a) else np.inf, b[j] if j < len(b) else np.inf
        here, distance = min(x, y), abs(i * share_a - j * share_b)
        largest = max(largest, distance * (here > last))  # within a run of ties, the CDFs have not stepped yet
        area += distance * (here - last)
        last = here
        i, j = i + (x <= y), j + (x > y)
    return largest, area


def errors(residual: Floats) -> dict[str, float]:
    if not len(residual):
        return {"mae": np.nan, "rmse": np.nan}
    size = np.abs(residual)
    return {"mae": float(size.mean()), "rmse": float(np.square(size, out=size).mean() ** 0.5)}


def histogram(sample: Floats, edges: Floats) -> Floats:
    """Return the share of a sorted sample in each bin."""
    return np.diff(sample.searchsorted(edges)) / len(sample)


def quantile_bins(scores: Floats, samples: list[Floats]) -> Ints:
    """Put scores into BINS ordered bins of about equal size. Resampling compares CDFs at their edges."""
    stride = max(1, len(scores) // (64 * BINS))
    pooled = np.sort(np.concatenate([sample[stride // 2 :: stride] for sample in samples]))
    return _bin(scores, pooled[np.arange(BINS) * len(pooled) // BINS])


@kernel
def _bin(scores: Floats, starts: Floats) -> Ints:
    """`searchsorted` without branches."""
    bins = np.empty(len(scores), np.uint8)
    for event in range(len(scores)):
        place = 0
        for bit in range(7, -1, -1):
            place += (scores[event] >= starts[place + (1 << bit)]) << bit
        bins[event] = place
    return bins


def bin_counts(group: Ints, bins: Ints, groups: int) -> Ints:
    """Return groups × BINS."""
    return tally(group.astype(np.uint16) * BINS + bins, groups * BINS).reshape(groups, BINS)


def binned_ks(counts: Ints) -> Floats:
    """Return the largest KS over pairs of groups, from counts of shape ... × groups × BINS."""
    cdf = counts.cumsum(axis=-1) / counts.sum(axis=-1, keepdims=True)
    return np.asarray(np.ptp(cdf, axis=-2).max(axis=-1))
