"""95% intervals by resampling whole users. Methods meet the same resamples, so their differences are paired."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..runtime import progress
from ..runtime.arrays import Floats, Ints, tally
from ..runtime.compiled import bare_kernel
from ..runtime.simd import prefetch
from .events import Events
from .record import Z_95

DRAWS = 200
_BIN_BITS = 8
_BINS = 1 << _BIN_BITS
"""CDFs are compared at the ends of this many bins of about equal size."""
_LOOK_AHEAD = 16
_CACHE_LINE = 64


def resample_users(users: int, seed: int) -> Ints:
    """Return users × DRAWS: how often each resample holds each user."""
    random = np.random.default_rng(seed)
    counts = [np.bincount(random.integers(users, size=users), minlength=users).astype(np.uint8) for _ in range(DRAWS)]
    return np.ascontiguousarray(np.transpose(counts))


def mae_draws(weights: Ints, user: Ints, residual: Floats) -> Floats:
    """Return each resample's MAE."""
    error, count = (tally(user, len(weights), amount) for amount in (np.abs(residual), None))
    return np.asarray(np.einsum("u,ud->d", error, weights) / np.einsum("u,ud->d", count, weights))


class ResampledCdfs(NamedTuple):
    """Each group's CDF of scores at the ends of the bins, and how each resample's differs from it."""

    cdf: Floats
    """Groups × bins."""
    error: Floats
    """Groups × bins × DRAWS."""


def resampled_cdfs(weights: Ints, events: Events, scores: Floats, samples: list[Floats]) -> ResampledCdfs:
    """Count each resample's scores, which follow the events. `samples` holds each group's scores, sorted."""
    ends = _bin_ends(samples)
    counts = weighted_counts(weights, events, scores, ends).cumsum(axis=1)
    cdf = np.array([np.append(sample.searchsorted(ends), len(sample)) / len(sample) for sample in samples])
    # A resample without some group says nothing about that group's error.
    return ResampledCdfs(cdf, np.where(counts[:, -1:] > 0, counts / np.maximum(counts[:, -1:], 1) - cdf[..., None], 0))


def ks_draws(cdfs: ResampledCdfs) -> Floats:
    """Return each resample's KS: the largest distance between any two groups' CDFs."""
    return np.asarray(np.ptp(cdfs.cdf[..., None] + cdfs.error, axis=0).max(axis=0))


def ks_interval(cdfs: ResampledCdfs, ks: float) -> tuple[float, float]:
    """Return an interval for KS that holds near its floor too.

    Noise can only raise a largest distance, so resampled KS values would give an interval that never
    reaches zero. This resamples the error in the difference between two CDFs instead. The truth is at least
    the observed KS less the largest error among the points that might be the peak. It is at most the
    observed KS plus the error at the peak itself.
    """
    cdf, error = cdfs
    pairs = list(combinations(range(len(cdf)), 2))
    widest = np.ptp(cdf, axis=0)
    peak, noise = widest.max(), np.quantile(np.ptp(error, axis=0).max(axis=0), 0.95)
    inflation = np.full(DRAWS, -np.inf)
    for a, b in pairs + [pair[::-1] for pair in pairs]:
        shortfall = np.minimum(cdf[a] - cdf[b] - peak + noise, 0)
        inflation = np.maximum(inflation, (error[a] - error[b] + shortfall[:, None]).max(axis=0))
        progress.advance()
    at = widest.argmax()
    at_peak = error[cdf[:, at].argmax(), at] - error[cdf[:, at].argmin(), at]
    low, high = peak - np.quantile(inflation, 0.975), ks + Z_95 * at_peak.std(ddof=1)
    return float(np.clip(low, 0, ks)), float(min(high, 1))


def _bin_ends(samples: list[Floats]) -> Floats:
    """Return the scores that part the pooled samples into bins of about equal size."""
    stride = max(1, sum(map(len, samples)) // (64 * _BINS))
    pooled = np.sort(np.concatenate([sample[stride // 2 :: stride] for sample in samples]))
    return pooled[np.arange(1, _BINS) * len(pooled) // _BINS]


def weighted_counts(weights: Ints, events: Events, scores: Floats, ends: Floats) -> Ints:
    """Return groups × bins × DRAWS: how many of each resample's events fall in each group and bin."""
    bins, counts = np.empty(len(scores), np.uint8), np.zeros((events.groups, _BINS, DRAWS), np.int32)
    _find_bins(scores, ends, bins)
    _add_events(weights, events.user, events.group, bins, counts)
    return counts


@bare_kernel
def _find_bins(scores: Floats, ends: Floats, bins: Ints) -> None:
    """Fill in `ends.searchsorted(scores, "right")`, bit by bit and without branches.

    NumPy's own search would add about a tenth to the time of five folds on a million ratings.
    """
    for event in range(len(scores)):
        place = 0
        for bit in range(_BIN_BITS - 1, -1, -1):
            place += (ends[np.uint64(place + (1 << bit) - 1)] <= scores[event]) << bit
        bins[event] = place


@bare_kernel
def _add_events(weights: Ints, user: Ints, group: Ints, bins: Ints, counts: Ints) -> None:
    """Add each event's user's weights to the counts of its group and bin."""
    for event in range(len(user)):
        later_user = user[min(event + _LOOK_AHEAD, len(user) - 1)]
        for draw in range(0, DRAWS + _CACHE_LINE, _CACHE_LINE):
            prefetch(weights, later_user * DRAWS + draw)
        own_user, own_group, own_bin = np.uint32(user[event]), group[event], bins[event]
        for draw in range(DRAWS):
            counts[own_group, own_bin, draw] += weights[own_user, draw]
