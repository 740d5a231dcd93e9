"""Accuracy, and how far apart the groups' scores lie."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..runtime.arrays import Floats
from ..runtime.compiled import bare_kernel

MEAN_KS = 0.87
"""The mean of Kolmogorov's distribution."""


@dataclass(frozen=True)
class Distances:
    """How far apart each pair of groups lies. Each table is groups × groups, with NaN where either has no scores."""

    ks: Floats
    """The largest gap, at any cut-off, between the two groups' shares of scores above it."""
    ks_floor: Floats
    """The KS that two independent samples of these sizes, from one distribution, have on average."""
    cdf_area: Floats
    """The area between the two CDFs, which is how far a score must move on average to make them equal."""
    cutoff: Floats
    """The score at which the gap is largest."""

    def largest(self, group: int | slice = slice(None)) -> dict[str, float]:
        """Return the largest of each distance over all pairs, or over those with one group."""
        tables = {"ks": self.ks, "ks_floor": self.ks_floor, "cdf_area": self.cdf_area}
        return {name: float(np.fmax.reduce(table[group], axis=None)) for name, table in tables.items()}


def distances(samples: list[Floats]) -> Distances:
    """Compare each pair of groups, given their sorted scores."""
    ks, floor, area, cutoff = np.full((4, len(samples), len(samples)), np.nan)
    for a, b in combinations([group for group, sample in enumerate(samples) if len(sample)], 2):
        pair = [a, b], [b, a]
        ks[pair], area[pair], cutoff[pair] = _between_cdfs(samples[a], samples[b])
        floor[pair] = MEAN_KS * np.sqrt(1 / len(samples[a]) + 1 / len(samples[b]))
    return Distances(ks, floor, area, cutoff)


@bare_kernel
def _between_cdfs(a: Floats, b: Floats) -> tuple[float, float, float]:
    """Return the largest vertical distance between two empirical CDFs, the area between them, and where the first is.

    It walks through both sorted samples in step. With i scores of `a` and j of `b` behind it, the CDFs are i/len(a)
    and j/len(b) from the previous score up to the next one.
    """
    i = j = 0
    largest = area = 0.0
    share_a, share_b = 1 / len(a), 1 / len(b)
    previous = cutoff = min(a[0], b[0])
    for _ in range(len(a) + len(b)):
        x, y = a[i] if i < len(a) else np.inf, b[j] if j < len(b) else np.inf
        here, distance = min(x, y), abs(i * share_a - j * share_b)
        if distance > largest and here > previous:  # within a run of ties, the CDFs have not stepped yet
            largest, cutoff = distance, previous
        area += distance * (here - previous)
        previous = here
        i, j = i + (x <= y), j + (x > y)
    return largest, area, cutoff


def errors(residual: Floats) -> dict[str, float]:
    """Return the mean absolute error and the root mean square error, or NaN without residuals."""
    if not len(residual):
        return {"mae": np.nan, "rmse": np.nan}
    size = np.abs(residual)
    return {"mae": float(size.mean()), "rmse": float(np.square(size, out=size).mean() ** 0.5)}


def histogram(sample: Floats, edges: Floats) -> Floats:
    """Return the share of a sorted sample in each bin."""
    return np.diff(sample.searchsorted(edges)) / len(sample)
