"""From a recommender's raw scores to relevance: calibrated, and without the pairs that may not be shown.

Raw scores are read through the `Relevance` protocol too, but they may be negative, and `-inf` marks a pair that has
no score. `Filtered` turns them into relevance a block at a time.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..data.pairs import Pairs
from ..runtime.arrays import Floats, Ints, Mask, offsets_of
from ..runtime.compiled import bare_kernel
from .calibration import Calibration
from .relevance import FORBIDDEN, Block, Candidates, Relevance, count_per_user, places_of

_CELLS_PER_POINT = 8


class SteppedCalibration:
    """A calibration that gives each score the rate of the nearest point at or below it.

    Interpolating between points would depend on the scale of the scores, where this depends on their order alone.
    """

    def __init__(self, calibration: Calibration) -> None:
        self.calibration = calibration

    def __call__(self, scores: Floats) -> Floats:
        rates = np.empty(len(scores))
        _look_up_rates(scores, *self._grid, self.calibration.rates, rates)
        return rates

    def __reduce__(self) -> tuple[object, ...]:
        """Send a worker the points alone, as the grid is many times their size."""
        return SteppedCalibration, (self.calibration,)

    @cached_property
    def _grid(self) -> tuple[Floats, float, Ints]:
        """Cut the points' range into equal cells.

        Return the points with an infinite one behind them, the cells per unit of score, and each cell's first point.
        """
        points = self.calibration.scores
        density = _CELLS_PER_POINT * len(points) / float(points[-1] - points[0] or 1.0)
        cells = ((points - points[0]) * density).astype(np.int64)
        return np.append(points, np.inf), density, offsets_of(np.bincount(cells)).astype(np.int32)


@bare_kernel
def _look_up_rates(
    scores: Floats, points: Floats, density: float, cell_starts: Ints, rates: Floats, found: Floats
) -> None:
    """Write `rates[searchsorted(points, scores, "right") - 1]`, searching only the cell that a score falls in.

    Every scan of a dense market looks up every pair, which `np.searchsorted` would make many times slower.
    """
    lowest, highest = points[0], points[len(rates) - 1]
    for place in range(len(scores)):
        score = min(max(scores[place], lowest), highest)
        cell = np.uint32((score - lowest) * density)
        low, high = np.uint32(cell_starts[cell]), np.uint32(cell_starts[cell + 1])
        # Most cells hold two points at most, which these steps pass without a branch.
        low += np.uint32(points[low] <= score)
        low += np.uint32(points[low] <= score)
        while low < high and points[low] <= score:
            middle = (low + high) >> np.uint32(1)
            low, high = (middle + np.uint32(1), high) if points[middle] <= score else (low, middle)
        found[place] = rates[low - np.uint32(1)]


@bare_kernel
def _forbid(scores: Floats, values: Floats, lowest_score: float, least: float, relevance: Floats) -> None:
    """Write `values`, but FORBIDDEN where a pair has no score or a value under `least`."""
    for place in range(len(scores)):
        allowed = (scores[place] > -np.inf) & (scores[place] >= lowest_score) & (values[place] >= least)
        relevance[place] = values[place] if allowed else FORBIDDEN


@dataclass(frozen=True)
class Filtered:
    """Raw scores as relevance: calibrated if there is a calibration, and without the pairs that may not be shown."""

    scores: Relevance
    lowest_score: float
    """A raw value under this stands for a pair without a score."""
    excluded: Pairs | None = None
    calibration: SteppedCalibration | None = None
    least: float = 0.0
    """Pairs with less relevance may not be shown."""
    hidden: Mask | None = None
    """Which items are excluded for everyone."""

    @property
    def excludes(self) -> bool:
        return self.excluded is not None or self.hidden is not None

    @property
    def shape(self) -> tuple[int, int]:
        return self.scores.shape

    @property
    def pairs(self) -> int:
        return self.scores.pairs

    def take(self, users: Ints) -> "Filtered":
        return replace(self, scores=self.scores.take(users), excluded=self.excluded and self.excluded.take(users))

    def read(self) -> Block:
        block = self._relevance_of(self.scores.read())
        self._mark_excluded(block, FORBIDDEN)
        return block

    def _mark_excluded(self, block: Block, mark: float) -> None:
        """Overwrite the values of the excluded pairs, and of the hidden items."""
        if self.excluded:
            block.values[places_of(self.excluded, block)] = mark
        if self.hidden is not None:
            is_hidden = self.hidden[block.items]
            block.values[np.tile(is_hidden, block.users) if block.dense else is_hidden] = mark

    def read_scores(self) -> Block:
        """Return the raw scores, with `-inf` for the pairs that are excluded or have none."""
        block = self.scores.read()
        if self.lowest_score > -np.inf:
            block = block._replace(values=np.where(block.values < self.lowest_score, -np.inf, block.values))
        return self._without_excluded(block)

    def _without_excluded(self, scores: Block) -> Block:
        """Return a copy of these users' raw scores, with `-inf` for the excluded pairs."""
        if not self.excludes:
            return scores
        copy = scores._replace(values=scores.values.copy())
        self._mark_excluded(copy, -np.inf)
        return copy

    def _relevance_of(self, scores: Block) -> Block:
        """Return a new block of the relevance of these raw scores, whether or not their pairs are excluded."""
        values = self.calibration(scores.values) if self.calibration else scores.values
        relevance = np.empty(len(values))
        _forbid(scores.values, values, self.lowest_score, float(self.least), relevance)
        return scores._replace(values=relevance)

    def written_out(self) -> Candidates:
        """Return the pairs that may be shown. Sparse scores are in memory anyway, so they need filtering only once."""
        block = self.read()
        kept = block.values >= 0
        return Candidates(offsets_of(kept)[block.offsets], block.items[kept], block.values[kept], self.shape[1])

    def count_pairs(self) -> Ints:
        """Count each user's scored pairs, those not excluded, the negative ones among those, and the allowed ones."""
        scored = replace(self, excluded=None, hidden=None).read_scores()
        left = self._without_excluded(scored)
        present = left.values > -np.inf
        # Every calibrated score is allowed unless there is a threshold, which spares looking them all up.
        allowed = present if self.calibration and not self.least else self._relevance_of(left).values >= 0
        masks = scored.values > -np.inf, present, present & (left.values < 0), allowed
        return np.array([count_per_user(scored, mask) for mask in masks])
