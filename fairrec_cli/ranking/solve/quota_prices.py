"""The prices of the rules that hold over all lists: a multiplier for each unit's minimum, and one for its maximum.

They stand outside the welfare. With p for their difference, the bound gains `Σ p·x - p·limit`, where the limit is the
minimum if p is above 0, and else the maximum.
"""

import os
from collections.abc import Sequence

import numpy as np

from ...measure.rules import Quota
from ...runtime.arrays import Floats, Mask

_RHO = float(os.environ.get("QR", 0.5))
"""Like the welfare's own, as a share of the spread of gains over the exposure that a unit has."""
_INSISTENCE, _MOST_INSISTENCE = float(os.environ.get("QI", 1.6)), 1e6
_DECAY = float(os.environ.get("QD", 0.9))
"""The factor on a unit's rho for each round in which it misses its limit again."""
_SOFT_PRICE = 30.0
"""The most that a soft rule pays for a unit of exposure, in spreads of the gains."""
_ROUNDING = 1e-11


class QuotaPrices:
    """Each array has a value for each unit of each rule, as `number_units` has them, in a usual user's exposure."""

    def __init__(self, quotas: Sequence[Quota], totals: Floats, all_exposure: float, usual_weight: float) -> None:
        def in_usual_terms(limit: str) -> list[Floats]:
            return [
                getattr(one, limit) * (all_exposure if getattr(one, f"{limit}_is_share") else 1 / usual_weight)
                for one in quotas
            ]

        least, self.most = (
            np.concatenate([[0], *in_usual_terms("least")]),
            np.concatenate([[np.inf], *in_usual_terms("most")]),
        )
        self.least = np.where(least > 0, least, -np.inf)
        self.rule = np.repeat(np.arange(-1, len(quotas)), [1, *(len(one.most) for one in quotas)])
        self.is_soft: Mask = np.array([*(one.soft for one in quotas), False])[self.rule]
        self.totals, self.all_exposure = totals, all_exposure
        self.raising, self.lowering, self.mean, self.slow_mean, self._rho = np.zeros((5, len(totals)))
        self._insistence, self._rounds = np.ones(len(totals)), 0
        self._was_missed = np.zeros(len(totals), bool)
        self._most_price = np.full(len(totals), np.inf)

    def terms(self, spread: float, firmness: float) -> tuple[Floats, Floats, Floats]:
        """Return the push, the brake and rho for a round, given how widely the users' gains are spread."""
        if not self._rounds:
            self._most_price[self.is_soft] = _SOFT_PRICE * spread
        size = np.clip(self.totals, self.least, self.most)
        self._rho = _RHO * firmness * self._insistence * spread / (1 + size)
        return *self._prices_at(self.totals), self._rho

    def _prices_at(self, totals: Floats) -> tuple[Floats, Floats]:
        push, brake = self.raising + self._rho * (self.least - totals), self.lowering + self._rho * (totals - self.most)
        return np.minimum(push, self._most_price), np.minimum(brake, self._most_price)

    def step(self, totals: Floats) -> None:
        """Set new prices, given the totals of a round."""
        self.totals, self._rounds = totals, self._rounds + 1
        self.raising, self.lowering = (np.maximum(price, 0.0) for price in self._prices_at(totals))
        prices = self.raising - self.lowering
        is_missed = (self.shortfall > 0) & (np.abs(prices) < self._most_price)
        factor = np.where(is_missed, np.where(self._was_missed, _INSISTENCE, 1.0), _DECAY)
        self._insistence, self._was_missed = np.clip(factor * self._insistence, 1.0, _MOST_INSISTENCE), is_missed
        self.mean += 0.5 * (prices - self.mean)
        self.slow_mean += min(4 / self._rounds, 1.0) * (prices - self.slow_mean)

    @property
    def shortfall(self) -> Floats:
        """How far each total is outside its limits."""
        outside = np.maximum(self.least - self.totals, self.totals - self.most)
        return np.where(outside > _ROUNDING * self.totals, outside, 0.0)

    @property
    def are_met(self) -> bool:
        """Whether every rule that is not soft is met."""
        return not self.shortfall[~self.is_soft].any()

    @property
    def penalty(self) -> float:
        """What missing the soft rules costs, in the welfare's terms."""
        return float(self.shortfall[self.is_soft] @ self._most_price[self.is_soft]) if self._rounds else 0.0

    def owed(self, prices: Floats) -> float:
        """Return the least that any totals within the limits can be worth at these prices."""
        priced = prices != 0
        return float((prices[priced] * np.where(prices > 0, self.least, self.most)[priced]).sum())
