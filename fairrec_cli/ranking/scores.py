"""From a recommender's raw scores to relevance: products of factors, pairs left out, and calibration.

Raw scores are read through the `Relevance` protocol too, but they may be negative, and `-inf` marks a pair that has
no score. `Screened` turns them into relevance a block at a time.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..runtime.arrays import Floats, Ints, Mask
from ..runtime.compiled import bare_kernel
from .calibration import Calibration
from .relevance import FORBIDDEN, Block, Relevance, dense_block, take_users


@dataclass(frozen=True)
class FactorScores:
    """The products of users' and items' factors, multiplied out only for the users that are read."""

    user_factors: Floats
    """Users × factors."""
    item_factors: Floats
    """Factors × items, as float64."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.user_factors), self.item_factors.shape[1]

    @property
    def pairs(self) -> int:
        return self.shape[0] * self.shape[1]

    def take(self, users: Ints) -> "FactorScores":
        return replace(self, user_factors=self.user_factors[users])

    def read(self) -> Block:
        products = self.user_factors.astype(np.float64) @ self.item_factors
        # A product's last bits depend on the users that it is read with. Rounding gives a pair one score throughout.
        products[:] = products.astype(np.float32)
        return dense_block(products)


@dataclass(frozen=True)
class Pairs:
    """Some of a market's pairs. User u has the items `items[offsets[u] : offsets[u + 1]]`, in rising order."""

    offsets: Ints
    items: Ints

    @property
    def users(self) -> Ints:
        """The user of each pair."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def take(self, users: Ints) -> "Pairs":
        """Return the pairs of these users, in this order."""
        offsets, items, _ = take_users(self.offsets, self.items, self.items, users)
        return Pairs(offsets, items)

    def places_in(self, block: Block) -> Ints:
        """Return where the pairs stand among the values of the same users' block, leaving out any that it lacks."""
        user = self.users
        if block.dense:
            return np.asarray(block.offsets[user] + self.items)
        if not len(block.items):
            return np.empty(0, np.int64)
        held = np.repeat(np.arange(block.users) << 32, np.diff(block.offsets)) + block.items
        asked = (user << 32) + self.items
        places = held.searchsorted(asked).clip(max=len(held) - 1)
        return np.asarray(places[held[places] == asked])


def count_per_user(block: Block, marked: Mask) -> Ints:
    """Return how many of each user's values are marked."""
    if block.dense:
        return np.asarray(np.count_nonzero(marked.reshape(block.users, -1), axis=1))
    return np.diff(np.flatnonzero(marked).searchsorted(block.offsets))


class SteppedCalibration:
    """A calibration that gives each score the rate of the nearest point at or below it.

    Interpolating between points would depend on the scale of the scores, where this depends on their order alone.
    """

    def __init__(self, calibration: Calibration) -> None:
        self.calibration = calibration

    def __call__(self, scores: Floats) -> Floats:
        rates = np.empty(len(scores))
        _look_up_rates(scores, self.calibration.scores, self.calibration.rates, *self._grid, rates)
        return rates

    @cached_property
    def _grid(self) -> tuple[float, Ints]:
        """Cut the range of the points into equal cells. Return the cells per unit, and each cell's first point."""
        points = self.calibration.scores
        density = len(points) / float(points[-1] - points[0] or 1.0)
        cells = ((points - points[0]) * density).astype(np.int64)
        return density, cells.searchsorted(np.arange(cells[-1] + 2)).astype(np.int32)


@bare_kernel
def _look_up_rates(
    scores: Floats, points: Floats, rates: Floats, density: float, cell_starts: Ints, found: Floats
) -> None:
    """Write `rates[searchsorted(points, scores, "right") - 1]`, searching only the cell that a score falls in.

    Every scan of a dense market looks up every pair, which `np.searchsorted` would make many times slower.
    """
    for place in range(len(scores)):
        score = min(max(scores[place], points[0]), points[-1])
        cell = int((score - points[0]) * density)
        low, high = cell_starts[cell], cell_starts[cell + 1]
        while low < high:
            middle = (low + high) >> 1
            if points[middle] <= score:
                low = middle + 1
            else:
                high = middle
        found[place] = rates[low - 1]


@dataclass(frozen=True)
class Screened:
    """Raw scores as relevance: calibrated if there is a calibration, and without the pairs that may not be shown."""

    scores: Relevance
    lowest_score: float
    """A raw value under this stands for a pair without a score."""
    excluded: Pairs | None = None
    calibration: SteppedCalibration | None = None
    least: float = 0.0
    """Pairs with less relevance may not be shown."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.scores.shape

    @property
    def pairs(self) -> int:
        return self.scores.pairs

    def take(self, users: Ints) -> "Screened":
        return replace(self, scores=self.scores.take(users), excluded=self.excluded and self.excluded.take(users))

    def read(self) -> Block:
        return self.screen(self.read_scores())

    def read_scores(self) -> Block:
        """Return the raw scores, with `-inf` for the pairs that are excluded or have none."""
        block = self.scores.read()
        if self.lowest_score > -np.inf:
            block = block._replace(values=np.where(block.values < self.lowest_score, -np.inf, block.values))
        return self.without_excluded(block)

    def without_excluded(self, scores: Block) -> Block:
        """Return a copy of these users' raw scores, with `-inf` for the excluded pairs."""
        if not self.excluded:
            return scores
        values = scores.values.copy()
        values[self.excluded.places_in(scores)] = -np.inf
        return scores._replace(values=values)

    def screen(self, scores: Block) -> Block:
        """Turn what `read_scores` gave into relevance."""
        values = scores.values
        if self.calibration:
            values = np.where(values > -np.inf, self.calibration(values), FORBIDDEN)
        return scores._replace(values=np.where(values >= self.least, values, FORBIDDEN))
