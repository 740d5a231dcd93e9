"""A rising map from a recommender's scores to the chance of a hit, so that utility means expected hits.

The map is fitted on the order of the scores alone, so no rising transform of them changes what it gives.
"""

from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Floats, Ints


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
