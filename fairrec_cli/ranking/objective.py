"""A problem's welfare on one market: what each unit weighs in it, and what keeps it finite on whole lists."""

from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Floats
from .problem import Problem
from .shard import Shards
from .welfare import Welfare, unit_weights

_OFFSET = 0.1
"""As a share of the attention that the last position gets."""


@dataclass(frozen=True)
class Objective:
    """What the solver maximises, and what every record of the same problem is judged by."""

    welfare: Welfare
    weights: Floats
    """Each unit's."""
    largest_relevance: Floats
    """Each unit's, to any user whose list will be seen. It is negative for a unit that is no such user's candidate."""
    offset: float | None
    """The exposure that each unit with weight is counted as having besides its own, if any.

    Whole lists cannot always show every unit, as one user may be the only chance of several. Without an offset, a
    logarithmic welfare would then be minus infinity for all lists alike.
    """
    offsets: Floats
    """What that adds to each unit's total. For impact, it is exposure to the user who likes the unit most."""

    @staticmethod
    def of(shards: Shards, problem: Problem) -> "Objective":
        welfare, units = problem.welfare_function, shards.market.units
        sums, largest_of_items = shards.item_relevance
        weights = unit_weights(units.sum(sums), problem.merit)
        largest = units.largest(largest_of_items)
        if not (problem.whole_lists and welfare.logarithmic):
            return Objective(welfare, weights, largest, None, np.zeros_like(weights))
        offset = _OFFSET * float(shards.curve[-1]) * shards.market.usual_weight
        offsets = np.where(weights > 0, offset * (largest if welfare.counts_impact else 1.0), 0.0)
        return Objective(welfare, weights, largest, offset, offsets)

    def value(self, totals: Floats) -> float:
        """Return the welfare of totals, which are groups × units."""
        return self.welfare.value(totals + self.offsets, self.weights)
