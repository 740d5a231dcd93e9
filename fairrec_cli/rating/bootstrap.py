"""95% intervals by resampling whole users. Methods meet the same resamples, so their differences are paired."""

from itertools import combinations

import numpy as np

from ..fairness.distances import BINS, bin_counts, quantile_bins
from ..runtime import progress
from ..runtime.arrays import Floats, Ints, tally
from ..runtime.compiled import vector_kernel
from ..runtime.simd import prefetch
from .events import Events

DRAWS = 200
_Z = 1.96


def resample_users(users: int, seed: int) -> Ints:
    """Return users × DRAWS: how often each resample holds each user."""
    random = np.random.default_rng(seed)
    counts = [np.bincount(random.integers(users, size=users), minlength=users).astype(np.uint8) for _ in range(DRAWS)]
    return np.ascontiguousarray(np.transpose(counts))


def mae_draws(weights: Ints, user: Ints, residual: Floats) -> Floats:
    """Return each resample's MAE."""
    error, count = (tally(user, len(weights), amount) for amount in (np.abs(residual), None))
    return np.asarray(np.einsum("u,ud->d", error, weights) / np.einsum("u,ud->d", count, weights))


def normal_interval(estimate: float, draws: Floats) -> tuple[float, float]:
    """Return the estimate less and plus 1.96 standard deviations of its resampled values."""
    margin = _Z * float(draws.std(ddof=1))
    return estimate - margin, estimate + margin


def ks_interval(weights: Ints, events: Events, scores: Floats, samples: list[Floats], ks: float) -> tuple[float, float]:
    """Return an interval for KS that holds near its floor too.

    Noise can only raise a largest distance, so resampled KS values would give an interval that never
    reaches zero. This resamples the error in the difference between two CDFs instead. The truth is at least
    the observed KS less the largest error among the points that might be the peak. It is at most the
    observed KS plus the error at the peak itself.
    """
    bins = quantile_bins(scores, samples)
    counts = _weighted_counts(weights, events.user, events.group, bins, events.groups).cumsum(axis=1)
    seen = bin_counts(events.group, bins, events.groups)
    cdf = seen.cumsum(axis=1) / seen.sum(axis=1, keepdims=True)
    # A resample without some group says nothing about that group's error.
    error = np.where(counts[:, -1:] > 0, counts / np.maximum(counts[:, -1:], 1) - cdf[..., None], 0)
    pairs = list(combinations(range(events.groups), 2))
    widest = np.ptp(cdf, axis=0)
    peak, noise = widest.max(), np.quantile(np.ptp(error, axis=0).max(axis=0), 0.95)
    inflation = np.full(DRAWS, -np.inf)
    for a, b in pairs + [pair[::-1] for pair in pairs]:
        shortfall = np.minimum(cdf[a] - cdf[b] - peak + noise, 0)
        inflation = np.maximum(inflation, (error[a] - error[b] + shortfall[:, None]).max(axis=0))
        progress.advance()
    at = widest.argmax()
    at_peak = error[cdf[:, at].argmax(), at] - error[cdf[:, at].argmin(), at]
    low, high = peak - np.quantile(inflation, 0.975), ks + _Z * at_peak.std(ddof=1)
    return float(np.clip(low, 0, ks)), float(min(high, 1))


@vector_kernel
def _weighted_counts(weights: Ints, user: Ints, group: Ints, bins: Ints, groups: int) -> Ints:
    """Return groups × BINS × DRAWS: how many of each resample's events fall in each group and bin."""
    counts = np.zeros((groups, BINS, DRAWS), np.int32)
    for event in range(len(user)):
        for draw in range(0, DRAWS + 64, 64):
            prefetch(weights, user[min(event + 16, len(user) - 1)] * DRAWS + draw)
        own_user, own_group, own_bin = np.uint32(user[event]), group[event], bins[event]
        for draw in range(DRAWS):
            counts[own_group, own_bin, draw] += weights[own_user, draw]
    return counts
