"""A problem's welfare on one market: what each unit weighs in it, and what keeps it finite on whole lists."""

from dataclasses import dataclass
from functools import reduce
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Floats
from .problem import Problem
from .relevance import FORBIDDEN
from .shard import Shards
from .welfare import Welfare, unit_weights

_OFFSET = 0.1
"""As a share of the attention that the last position gets."""


class UnitRelevance(NamedTuple):
    """Each unit's relevance to the users who may be shown it, and whose lists will be seen."""

    total: Floats
    """The sum, by the users' weights."""
    largest: Floats
    """It is negative for a unit that is no one's candidate."""


def relevance_of_units(shards: Shards) -> UnitRelevance:
    sums, largest = zip(*shards(attrgetter("item_relevance")), strict=True)
    units, of_unit = shards.market.units, np.full(shards.market.units.count, FORBIDDEN)
    np.maximum.at(of_unit, units.of_item, reduce(np.maximum, largest))
    return UnitRelevance(units.sum(reduce(np.add, sums)), of_unit)


@dataclass(frozen=True)
class Objective:
    """What the solver maximises, and what every record of the same problem is judged by."""

    welfare: Welfare
    weights: Floats
    """Each unit's."""
    offset: float | None
    """The exposure that each unit with weight is counted as having besides its own, if any.

    Whole lists cannot always show every unit, as one user may be the only chance of several. Without an offset, a
    logarithmic welfare would then be minus infinity for all lists alike.
    """
    offsets: Floats
    """What that adds to each unit's total. For impact, it is exposure to the user who likes the unit most."""

    @staticmethod
    def of(shards: Shards, problem: Problem) -> "Objective":
        welfare, relevance = problem.welfare_function, relevance_of_units(shards)
        weights = unit_weights(relevance.total, problem.merit)
        if not (problem.whole_lists and welfare.logarithmic):
            return Objective(welfare, weights, None, np.zeros_like(weights))
        offset = _OFFSET * float(shards.curve[-1]) * shards.market.usual_weight
        offsets = offset * (relevance.largest if welfare.counts_impact else 1.0)
        return Objective(welfare, weights, offset, np.where(weights > 0, offsets, 0.0))

    def value(self, totals: Floats) -> float:
        """Return the welfare of totals, which are groups × units."""
        return self.welfare.value(totals + self.offsets, self.weights)
