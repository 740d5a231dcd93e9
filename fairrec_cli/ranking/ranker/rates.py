"""Each unit's exposure or impact per request: a mean in which old requests fade."""

import math
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints, Mask
from ...runtime.compiled import helper

_HEAVIEST = 1e100
TINY = 1e-30
"""The least rate, as a share of a whole list's, so that a price which divides by it stays finite."""
_OFFSET = 0.01
"""The share of one list that a unit counts as having had at least. A price without a limit would drown the rules'."""


class DecayedRates(NamedTuple):
    """Each array has a row for each group of users, or one for all.

    Old requests fade because each new one weighs more than the last, so a request touches its candidates alone.
    """

    totals: Floats
    """The weighted sum of what each unit got."""
    least: Floats
    """The lowest rate at which each unit can next be priced, however long it is absent until then."""
    requests: Floats
    """The weighted number of requests. It starts from the users of the fit."""
    weight: Floats
    """The weight of the latest request."""

    def spans(self) -> Floats:
        """Return how many requests like the latest weigh as much as all of them."""
        return self.requests / self.weight

    def of(self, units: Ints) -> Floats:
        """Return the rates at which these units would be priced now."""
        return np.maximum(self.totals[:, units] / self.requests[:, None], self.least[:, units])

    def is_present(self, units: Ints) -> Mask:
        """Tell which units were offered so lately that their rates have not fallen to their least."""
        return np.asarray((self.totals[:, units] / self.requests[:, None] > self.least[:, units]).any(axis=0))

    def mix(self, other: "DecayedRates", units: Ints, share: float) -> None:
        """Move a share of the way to another's rates. Its units are these of ours."""
        spans, rates = (1 - share) * self.spans() + share * other.spans(), self.totals / self.requests[:, None]
        rates[:, units] += share * (other.totals / other.requests[:, None] - rates[:, units])
        self.least[:, units] += share * (other.least - self.least[:, units])
        self.totals[:], self.requests[:], self.weight[:] = rates * spans[:, None], spans, 1.0


@helper
def rate_of(rates: DecayedRates, group: int, unit: np.int32) -> float:
    """As `DecayedRates.of`, for one unit."""
    cell = np.uint32(group), np.uint32(unit)
    return float(max(rates.totals[cell] / rates.requests[cell[0]], rates.least[cell]))


class HeldLists(NamedTuple):
    """What the lists that wait to be counted would add, for each group of users."""

    totals: Floats
    lists: Floats

    @staticmethod
    def none_beside(rates: DecayedRates) -> "HeldLists":
        return HeldLists(np.zeros(rates.totals.shape), np.zeros(len(rates.requests)))


@helper
def priced_rate(rates: DecayedRates, held: HeldLists, group: int, unit: np.int32) -> float:
    """Return a unit's rate as if the held lists had been shown."""
    rate, lists = rate_of(rates, group, unit), held.lists[group]
    if not lists:
        return rate
    span = rates.requests[group] / rates.weight[group]
    return float((rate * span + max(held.totals[group, np.uint32(unit)], 0.0)) / (span + lists))


@helper
def record_request(
    rates: DecayedRates, group: int, half_life: float, list_total: float, offered: Ints, shown: Ints, gains: Floats
) -> None:
    """Count a request in which some units were offered, and those shown had these gains. Negative units are none.

    Time away earns a unit little. Until it is next offered, its rate can fall by what one list adds, and by half at
    most. So a provider that comes back after months is not owed those months. One that has had nothing yet is not
    credited with its rate until it is first shown, so each offer raises its price, as far as the `_OFFSET` allows.
    """
    fading = -math.expm1(-math.log(2) / half_life)
    weight = max(rates.weight[group], rates.requests[group] * fading) / (1 - fading)
    if weight > _HEAVIEST:
        for unit in range(rates.totals.shape[1]):
            rates.totals[group, unit] /= weight
        rates.requests[group], weight = rates.requests[group] / weight, 1.0
    requests = rates.requests[group]
    one_list = list_total * weight / (requests + weight)
    for unit in shown:
        if unit >= 0:
            rates.totals[group, unit] = rate_of(rates, group, unit) * requests
    for unit in offered:
        if unit >= 0:
            rate, cell = rate_of(rates, group, unit), (np.uint32(group), np.uint32(unit))
            rates.least[cell] = max(rate - one_list, rate * 0.5 + TINY * list_total)
            if rates.totals[cell]:
                rates.totals[cell] = rate * requests
            else:
                rates.least[cell] = max(rates.least[cell], min(rate, _OFFSET * one_list))
    for position, unit in enumerate(shown):
        if unit >= 0:
            rates.totals[group, unit] += gains[position] * weight
    rates.requests[group], rates.weight[group] = requests + weight, weight
