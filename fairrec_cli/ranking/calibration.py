"""A rising map from a recommender's scores to the chance of a hit, so that utility means expected hits.

The map is fitted on the order of the scores alone, so no rising transform of them changes what it gives.
"""

from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Floats, Ints

_BINS = 40
_PRIOR_HITS = 0.01
"""Added to each bin, so that no score is given a rate of exactly zero."""
_TILT = 1e-3
"""How much the rate rises from the lowest score to the highest at least, which keeps the order where it is flat."""


@dataclass(frozen=True)
class Calibration:
    """Some of the scores, in rising order, and the hit rate at each, which rises too."""

    scores: Floats
    rates: Floats

    def __call__(self, scores: Floats) -> Floats:
        """Return the rates of any scores, by interpolation. Beyond either end they stay level."""
        return np.asarray(np.interp(scores, self.scores, self.rates))

    def thinned(self, most: int) -> "Calibration":
        """Return nearly the same map with at most so many points, which lie closest together at the top."""
        kept = top_heavy_places(len(self.scores), most)
        return Calibration(self.scores[kept], self.rates[kept])


def top_heavy_places(count: int, most: int) -> Ints:
    """Pick at most `most` places in a rising sequence: both ends, and ever fewer toward the bottom."""
    if count <= most:
        return np.arange(count)
    return np.unique(count - np.geomspace(1, count, most).round().astype(np.int64))


@dataclass(frozen=True)
class ScoreRanks:
    """A summary of many scores: some of them in rising order, each with how many scores are at least as high."""

    scores: Floats
    ranks: Floats

    @staticmethod
    def merged(scores: Floats, counts: Ints, most: int) -> "ScoreRanks":
        """Summarise scores in any order, each of which stands for `counts` of them, in at most `most` points."""
        distinct, place = np.unique(scores, return_inverse=True)
        ranks = np.bincount(place, counts)[::-1].cumsum()[::-1]
        if len(distinct) <= most:
            return ScoreRanks(distinct, ranks)
        kept = np.union1d(_places_of_ranks(ranks, np.geomspace(1, ranks[0], most - 1)), [0])
        return ScoreRanks(distinct[kept], ranks[kept])

    def bin_starts(self, narrowest: float) -> Floats:
        """Return the lowest score of each bin. Bins narrow toward the top, where lists are drawn from."""
        wanted = np.geomspace(min(narrowest, self.ranks[0] / 2), self.ranks[0], _BINS)
        return self.scores.take(np.union1d(_places_of_ranks(self.ranks, wanted), [0]))


def _places_of_ranks(ranks: Floats, wanted: Floats) -> Ints:
    """Return the highest place whose rank is at least each wanted one. Ranks fall as places rise."""
    return np.asarray(np.searchsorted(-ranks, -wanted, "right").clip(min=1) - 1)


def fit_calibration(summary: ScoreRanks, bin_starts: Floats, pairs: Ints, hits: Ints) -> Calibration:
    """Fit the hit rate by isotonic regression over the bins, and interpolate it by the logarithm of rank.

    Args:
        summary: The scores that the map is to have points at.
        bin_starts: The lowest score of each bin, from `summary.bin_starts`.
        pairs: How many of the pairs whose outcome is known fall in each bin.
        hits: How many of those were hits.
    """
    from scipy.optimize import isotonic_regression

    start_ranks = summary.ranks[summary.scores.searchsorted(bin_starts)]
    seen = pairs > 0
    height_of_bin = -np.log((start_ranks + np.append(start_ranks[1:], 0) + 1) / 2)[seen]
    pairs, hits = pairs[seen], hits[seen]
    fitted = isotonic_regression((hits + _PRIOR_HITS) / pairs, weights=pairs)
    # Bins that the regression pooled become one point at their middle, so that the map has no flat steps.
    pools = fitted.blocks[:-1]
    middles = np.add.reduceat(height_of_bin * pairs, pools) / np.add.reduceat(pairs, pools)
    height = -np.log((summary.ranks + np.append(summary.ranks[1:], 0) + 1) / 2)
    rates = np.exp(np.interp(height, middles, np.log(fitted.x[pools])))
    return Calibration(summary.scores, rates * (1 + _TILT * np.linspace(-1, 0, len(rates))))
