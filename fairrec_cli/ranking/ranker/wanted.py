"""Which items to score beside the usual candidates. No price can help a seller whom retrieval never returns."""

import numpy as np

from ...runtime.arrays import Floats, Ints, Mask, padded
from .books import UNITS, requests_in
from .catalogue import Catalogue
from .fit import Fit
from .pacing import Pacer
from .prices import unit_prices
from .rates import TINY
from .state import State

_LEAST_SPELL, _ITEMS_PER_REQUEST = 16, 1000
"""The queue looks at the whole catalogue, so it stands for some requests, and for more if there are many items."""
_REST = 16
"""An item that was asked for in vain during a spell is passed over for so many spells."""
_LEAST_RULE_PRICE = 0.01


class WantedItems:
    """A queue of items by what they are owed, with one for each provider, and for each unit of a rule."""

    def __init__(self, fit: Fit, state: State, catalogue: Catalogue, pacer: Pacer) -> None:
        self._fit, self._state, self._catalogue, self._pacer = fit, state, catalogue, pacer
        self._by_appeal = np.argsort(-padded(fit.appeal, len(catalogue.ids)), kind="stable").astype(np.int32)
        self._spell = max(_LEAST_SPELL, len(catalogue.ids) // _ITEMS_PER_REQUEST)
        self._rests_until = np.zeros(len(catalogue.ids), np.int64)
        self._queue: Ints = self._by_appeal[:0]
        self._had: Floats = np.zeros(0)
        """What the unit of each item in the queue had had when that was drawn up."""
        self._asked, self._stands_until = 0, 0

    def first(self, count: int) -> list[str]:
        """Return the head of the queue."""
        if (requests := requests_in(self._state.books.sums)) >= self._stands_until:
            asked = self._queue[: self._asked]
            self._rests_until[asked[self._exposure(asked) <= self._had[: len(asked)]]] = requests + _REST * self._spell
            self._queue = self._in_order(self._rests_until > requests)
            self._had, self._asked, self._stands_until = self._exposure(self._queue), 0, requests + self._spell
        self._asked = max(self._asked, count)
        return [self._catalogue.ids[item] for item in self._queue[:count].tolist()]

    def _exposure(self, items: Ints) -> Floats:
        """Return what the unit of each item has had."""
        by_group = self._state.books.sums[UNITS][:, self._catalogue.unit_of_item[items]]
        return np.asarray(by_group.sum(axis=0))

    def _in_order(self, is_resting: Mask) -> Ints:
        fit, state, catalogue = self._fit, self._state, self._catalogue
        items = self._by_appeal[catalogue.live_unit[self._by_appeal] >= 0]
        # In a list's prices, time away earns a unit little. Here it is just what counts.
        rates = state.rates._replace(least=np.full_like(state.rates.least, TINY * fit.list_total))
        units, of_rules = catalogue.unit_of_item[items], np.zeros(len(items))
        self._pacer.add_prices(items, len(items), of_rules)
        of_rules /= state.budget.list_price / fit.curve.sum()
        of_rules[abs(of_rules) < _LEAST_RULE_PRICE] = 0.0
        prices = unit_prices(fit, state, rates, np.arange(state.units)).max(axis=0)
        order = np.lexsort((rates.totals.sum(axis=0)[units], -prices[units], -of_rules, is_resting[items]))
        items = items[order[of_rules[order] > 0] if fit.welfare.is_utility else order]
        of_minimums = [quota for quota in self._pacer.quotas if quota.per and quota.least.any()]
        for codes in catalogue.unit_of_item, *(quota.unit.codes for quota in of_minimums):
            is_kept = codes[items] < 0
            is_kept[np.unique(codes[items], return_index=True)[1]] = True
            items = items[is_kept]
        return items
