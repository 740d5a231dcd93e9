"""What each unit has had lately: a mean over past requests, in which the old ones fade."""

import math
from dataclasses import dataclass

import numpy as np

from ...runtime.arrays import Floats, Ints, Mask

_HEAVIEST = 1e100
_TINY = 1e-30
"""The least rate, as a share of a whole list's, so that a price which divides by it stays finite."""


@dataclass
class Memory:
    """Each unit's rate, which is its exposure or impact per request, for one group of users or for all.

    Old requests fade because each new one weighs more than the last, so a request touches its candidates alone.
    The arrays may have room for more units than there are.
    """

    totals: Floats
    """The weighted sum of what each unit got."""
    least: Floats
    """The lowest rate at which each unit can next be priced, however long it is absent until then."""
    requests: float
    """The weighted number of requests. It starts from the users of the fit."""
    weight: float = 1.0
    """The weight of the latest request."""

    @property
    def span(self) -> float:
        """How many requests like the latest the memory is worth."""
        return self.requests / self.weight

    def rates(self, units: Ints) -> Floats:
        """Return the rates at which these units would be priced now."""
        return np.asarray(np.maximum(self.totals.take(units) / self.requests, self.least.take(units)))

    def is_present(self, units: Ints) -> Mask:
        """Tell which units were offered so lately that their rates have not fallen to their least."""
        return self.totals[units] / self.requests > self.least[units]

    def advance(self, half_life: float) -> None:
        """Begin a request, against which all the earlier ones fade a little."""
        fading = -math.expm1(-math.log(2) / half_life)
        self.weight = max(self.weight, self.requests * fading) / (1 - fading)
        if self.weight > _HEAVIEST:
            self.totals /= self.weight
            self.requests, self.weight = self.span, 1.0

    def record(self, offered: Ints, rates: Floats, shown: Ints, gains: Floats, list_total: float) -> None:
        """Count a request, in which units were offered at these rates, and those shown had these gains.

        Time away earns a unit little. Until it is next offered, its rate can fall by what one list is worth, and by
        half at most. So a provider that comes back after months is not owed those months.
        """
        self.totals[offered] = rates * self.requests
        np.add.at(self.totals, shown, gains * self.weight)
        self.requests += self.weight
        self.least[offered] = np.maximum(rates - list_total / self.span, rates * 0.5 + _TINY * list_total)

    def mix(self, other: "Memory", units: Ints, share: float) -> None:
        """Move a share of the way to another memory, whose first units are these of ours."""
        span = (1 - share) * self.span + share * other.span
        rates, theirs = self.totals / self.requests, slice(len(units))
        rates[units] += share * (other.totals[theirs] / other.requests - rates[units])
        self.least[units] += share * (other.least[theirs] - self.least[units])
        self.totals, self.requests, self.weight = rates * span, span, 1.0
