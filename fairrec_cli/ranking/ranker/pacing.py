"""Hold the rules over all lists as rates, by prices that rise as a unit's lead over its limit shrinks.

A unit that is just on its line has a price that gets it into any list that can afford it, or keeps it out. The price
falls by a factor of e for each *width* of lead, so the lead settles wherever the price is what the rule needs, and
that is ahead of the line. A width grows as the root of the line, as the luck of the traffic does.
"""

import math
from typing import NamedTuple

import numpy as np

from ...measure.rules import Quota
from ...runtime.arrays import Floats, Ints
from ...runtime.compiled import bare_kernel, helper
from .books import EXPOSURE, FIRST_RULE, REACH, exposure_in, requests_in
from .catalogue import Catalogue
from .fit import Fit
from .index import UNKNOWN
from .state import State

_WIDTH = 0.3
_PRICE_ON_THE_LINE, _MOST_SOFT_PRICE, _MOST_PRICE = 8.0, 30.0, 1e5
"""As multiples of the price of a listed item's relevance."""
_FAR_AHEAD = 16.0


class _PacedRule(NamedTuple):
    quota: Quota
    since: Ints
    sums: Floats
    exposure: Floats
    """What each unit is taken to have had from all replicas."""
    offers: Ints
    """Room to count one request's candidates of each unit."""


class Pacer:
    """The overall rules, from the last merge on.

    Until the next one, each replica takes the others to do as it does, in the proportion of their requests before the
    last. Otherwise each would spend the same lead, or make up the same shortfall.
    """

    def __init__(self, fit: Fit, state: State, catalogue: Catalogue) -> None:
        self._fit, self._state, first = fit, state, len(fit.rules.each_list)
        self.rules = [
            _PacedRule(quota, catalogue.since(number), sums, sums[EXPOSURE].copy(), np.zeros(sums.shape[1], np.int32))
            for number, (quota, sums) in enumerate(
                zip(catalogue.quotas[first:], state.books.sums[FIRST_RULE:], strict=True), first
            )
        ]
        self._full_list, self._counted = float(fit.curve.sum()), 0
        self._begin(1 + state.others_requests / state.own_requests if state.own_requests else 1.0)

    def _begin(self, replicas: float) -> None:
        sums, self._replicas = self._state.books.sums, replicas
        self._requests, self._exposure = float(requests_in(sums)), exposure_in(sums) if self.rules else 0.0
        for rule in self.rules:
            rule.exposure[:] = rule.sums[EXPOSURE]

    def add_prices(self, items: Ints, gain: Floats) -> None:
        """Add the rules' prices to the gains of some items, of which those below 0 are passed over."""
        requests, exposure = self._requests + 1, self._exposure + self._full_list
        periods, scale = requests / self._fit.period, self._state.budget.list_price / self._full_list
        for quota, since, _, had, _ in self.rules:
            _add_prices(
                *(items, quota.unit.codes, quota.least, quota.most, since, had, requests),
                *(exposure if quota.least_is_share else periods, exposure if quota.most_is_share else periods),
                *(scale, _MOST_SOFT_PRICE if quota.soft else _MOST_PRICE, gain),
            )

    def count(self, candidates: Ints, units: Ints, shown: Ints) -> None:
        """Count a list, and the candidates whose units are not below 0."""
        for quota, _, sums, had, offers in self.rules:
            exposure = _count(
                candidates, units, shown, self._fit.curve, quota.unit.codes, sums, had, offers, self._replicas
            )
        self._requests, self._exposure = self._requests + self._replicas, self._exposure + self._replicas * exposure
        self._counted += 1
        if self._replicas > 1 and self._counted > 4 * self._state.own_requests:  # no more merges seem to be coming
            self._begin(1.0)

    def warm_up(self) -> None:
        """Have the kernel that counts compiled, without counting anything."""
        nothing = np.empty(0, np.int32)
        for quota, _, sums, had, offers in self.rules:
            _count(nothing, nothing, nothing, self._fit.curve, quota.unit.codes, sums, had, offers, 1.0)


@helper
def _urgency(lead: float, line: float, most: float) -> float:
    widths = lead / (_WIDTH * math.sqrt(1 + line))
    return min(_PRICE_ON_THE_LINE * math.exp(-widths), most) if widths < _FAR_AHEAD else 0.0


@bare_kernel
def _add_prices(
    items: Ints,
    unit_of_item: Ints,
    least: Floats,
    most: Floats,
    since: Ints,
    had: Floats,
    requests: float,
    least_so_far: float,
    most_so_far: float,
    scale: float,
    most_price: float,
    gain: Floats,
) -> None:
    last_unit, price = -1, 0.0
    for place, item in enumerate(items):
        unit = unit_of_item[np.uint32(item)] if item >= 0 else -1
        if unit < 0:
            continue
        if unit != last_unit:
            last_unit, price, covered = unit, 0.0, 1 - since[unit] / requests
            if least[unit]:
                line = least[unit] * least_so_far * covered
                price += _urgency(had[unit] - line, line, most_price)
            if most[unit] < np.inf:
                line = most[unit] * most_so_far * covered
                price -= _urgency(line - had[unit] - 1, line, most_price)  # a showing must fit below the line too
        gain[place] += scale * price


@bare_kernel
def _count(
    candidates: Ints,
    units: Ints,
    shown: Ints,
    curve: Floats,
    unit_of_item: Ints,
    sums: Floats,
    had: Floats,
    offers: Ints,
    replicas: float,
) -> float:
    """Return the exposure of the whole list."""
    for place, item in enumerate(candidates):
        unit = unit_of_item[np.uint32(item)] if units[place] >= 0 else -1
        if unit >= 0 and offers[unit] < len(curve):
            sums[REACH, unit] += curve[offers[unit]]
            offers[unit] += 1
    for place, item in enumerate(candidates):
        if units[place] >= 0 and unit_of_item[np.uint32(item)] >= 0:
            offers[unit_of_item[np.uint32(item)]] = 0
    exposure = 0.0
    for position, item in enumerate(shown):
        exposure += curve[position] if item >= UNKNOWN else 0.0
        unit = unit_of_item[item] if item >= 0 else -1
        if unit >= 0:
            sums[EXPOSURE, unit] += curve[position]
            had[unit] += replicas * curve[position]
    return exposure
