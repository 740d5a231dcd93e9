"""Hold the rules over all lists as rates, by prices that rise as a unit's lead over its limit shrinks.

A unit's *line* is its limit for the requests so far. On the line, its price gets it into any list that can afford it,
or keeps it out. The price falls with the square of the lead, so the lead settles wherever the price is what the rule
needs, and that is on the right side of the line. It grows as the root of the line, as the luck of the traffic does.
"""

import math

import numpy as np

from ...measure.rules import Quota
from ...runtime.arrays import Floats, Ints
from ...runtime.compiled import bare_kernel, bound, helper
from .books import EXPOSURE, FIRST_RULE, REACH, exposure_in, requests_in
from .catalogue import Catalogue
from .fit import Fit
from .request import ANY_ARRAYS, NOTHING, Request, RequestArrays
from .state import State

_PRICE_AT_A_ROOT = 0.05
"""The price of a lead that is the root of the line, as a multiple of the price of a listed item's relevance."""
_SOFT_PRICE_ON_THE_LINE, _PRICE_ON_THE_LINE = 30.0, 1e5


class Pacer:
    """The overall rules, from the last merge on.

    Until the next one, each replica takes the others to do as it does, in the proportion of their requests before the
    last. Otherwise each would spend the same lead, or make up the same shortfall.
    """

    def __init__(self, fit: Fit, state: State, catalogue: Catalogue) -> None:
        self._state, self._period = state, fit.period
        self._full_list = float(fit.curve.sum())
        self.quotas: list[Quota] = []
        self._had: list[Floats] = []
        """What each unit of each rule is taken to have had from all replicas."""
        self._held: list[Floats] = []
        """What the lists that wait to be counted would add to that."""
        self._held_lists = self._held_exposure = 0.0
        self._pricings, self._countings = [], []
        for (quota, since), sums in zip(catalogue.overall(), state.books.sums[FIRST_RULE:], strict=True):
            codes, (had, held), offers = quota.unit.codes, np.zeros((2, len(since))), np.zeros(len(since), np.int32)
            limits = quota.least, quota.least_is_share, quota.most, quota.most_is_share
            on_the_line = _SOFT_PRICE_ON_THE_LINE if quota.soft else _PRICE_ON_THE_LINE
            like = codes, 0, had, 0.0, 0.0, 0.0, 0.0, 0.0
            self._pricings.append(bound(_add_prices, codes, *limits, since, had, held, on_the_line, like=like))
            self._countings.append(bound(_count, fit.curve, codes, sums, had, offers, like=(ANY_ARRAYS, 0, 0, 0.0)))
            self.quotas.append(quota)
            self._had.append(had)
            self._held.append(held)
        self.start_over()

    def start_over(self) -> None:
        """Go on from the books as they are now."""
        state, self._counted = self._state, 0
        self._begin(1 + state.others_requests / state.own_requests if state.own_requests else 1.0)

    def _begin(self, replicas: float) -> None:
        sums, self._replicas = self._state.books.sums, replicas
        self._requests, self._exposure = float(requests_in(sums)), exposure_in(sums) if self.quotas else 0.0
        for had, of_rule in zip(self._had, sums[FIRST_RULE:], strict=True):
            had[:] = of_rule[EXPOSURE]

    def add_prices(self, items: Ints, count: int, prices: Floats) -> None:
        """Add the rules' prices to those of the first `count` items, of which any below 0 are passed over."""
        requests = self._requests + self._replicas * self._held_lists + 1
        exposure = self._exposure + self._replicas * self._held_exposure + self._full_list
        periods, scale = requests / self._period, self._state.budget.list_price / self._full_list
        for add_prices in self._pricings:
            add_prices(items, count, prices, requests, periods, exposure, scale, self._replicas)

    def hold(self, items: Ints, exposure: Floats, times: int) -> None:
        """Price as if a list of known items had been shown or, with -1, stop doing so."""
        self._held_lists += times
        self._held_exposure += times * float(exposure.sum())
        for quota, held in zip(self.quotas, self._held, strict=True):
            units = quota.unit.codes[items]
            np.add.at(held, units[units >= 0], times * exposure[units >= 0])

    def count(self, request: Request) -> None:
        """Count a request's list, and its candidates."""
        for count in self._countings:
            exposure = count(request.arrays, request.candidates, request.length, self._replicas)
        self._requests += self._replicas
        self._exposure += self._replicas * exposure
        self._counted += 1
        if self._replicas > 1 and self._counted > 4 * self._state.own_requests:  # no more merges seem to be coming
            self._begin(1.0)


@helper
def _urgency(lead: float, line: float, on_the_line: float) -> float:
    """Past the line it goes on rising, slowly, so that of two units the one that is further out comes first."""
    if lead <= 0:
        return on_the_line * (1 + math.log1p(-lead))
    return min(_PRICE_AT_A_ROOT * (1 + line) / lead**2, on_the_line)


@bare_kernel
def _add_prices(
    unit_of_item: Ints,
    least: Floats,
    least_is_share: bool,
    most: Floats,
    most_is_share: bool,
    since: Ints,
    had: Floats,
    held: Floats,
    on_the_line: float,
    items: Ints,
    count: int,
    prices: Floats,
    requests: float,
    periods: float,
    exposure: float,
    scale: float,
    replicas: float,
) -> None:
    least_so_far, most_so_far = exposure if least_is_share else periods, exposure if most_is_share else periods
    last_unit, price = -1, 0.0
    for place, item in enumerate(items[:count]):
        unit = unit_of_item[np.uint32(item)] if item >= 0 else -1
        if unit < 0:
            continue
        if unit != last_unit:
            last_unit, price, covered = unit, 0.0, 1 - since[unit] / requests
            has = had[unit] + replicas * held[unit]
            if least[unit]:
                line = least[unit] * least_so_far * covered
                price += _urgency(has - line, line, on_the_line)
            if most[unit] < np.inf:
                line = most[unit] * most_so_far * covered
                price -= _urgency(line - has - 1, line, on_the_line)  # a showing must fit below the line too
        prices[place] += scale * price


@bare_kernel
def _count(
    curve: Floats,
    unit_of_item: Ints,
    sums: Floats,
    had: Floats,
    offers: Ints,
    request: RequestArrays,
    count: int,
    length: int,
    replicas: float,
) -> float:
    """Return the exposure of the whole list. `offers` is room to count each unit's candidates."""
    candidates, units, shown = request.found.item[:count], request.unit, request.listed[:length]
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
        exposure += curve[position] if item != NOTHING else 0.0
        unit = unit_of_item[item] if item >= 0 else -1
        if unit >= 0:
            sums[EXPOSURE, unit] += curve[position]
            had[unit] += replicas * curve[position]
    return exposure
