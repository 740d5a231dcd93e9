"""The prices of the rules that hold over all lists: a multiplier for each unit's minimum, and one for its maximum.

They stand outside the welfare. With p for their difference, the bound gains `Σ p·x - p·limit`, where the limit is the
minimum if p is above 0, and else the maximum.
"""

from collections.abc import Sequence

import numpy as np

from ...measure.rules import Quota
from ...runtime.arrays import Floats, Mask

_RHO = 0.1
"""Like the welfare's own, as a share of the spread of gains over the exposure that a unit has."""
_FIRST_HASTE = 3.0
"""Prices start at 0, so the first rounds add this multiple of rho, which soon fades."""
_INSISTENCE, _RELENTING, _MOST_INSISTENCE = 1.6, 0.7, 1e6
"""The factors on a unit's rho for a round that brings it little nearer to its limit, and for any other."""
_WALL, _WALL_GROWTH = 30.0, 4.0
"""The factor on rho that holds a unit within its limits, and on that for each pass that still leaves it outside."""
_LEAST_MISS = 0.3
"""A limit that is missed by a hair takes a whole position to meet, so it counts as missed by so much exposure."""
_ROUNDING = 1e-11
_INSET = 1e-3
"""As a share of a limit."""


class QuotaPrices:
    """Each array has a value for each unit of each rule, as `number_units` has them, in a usual user's exposure."""

    def __init__(self, quotas: Sequence[Quota], totals: Floats, all_exposure: float, usual_weight: float) -> None:
        limits = [quota.limits(all_exposure * usual_weight) for quota in quotas]
        least, self.most = np.concatenate([[[0], [np.inf]], *limits], axis=1) / usual_weight
        self.least = np.where(least > 0, least, -np.inf)
        self.rule = np.repeat(np.arange(-1, len(quotas)), [1, *(len(one.most) for one in quotas)])
        self.is_soft: Mask = np.array([*(one.soft for one in quotas), False])[self.rule]
        self.totals, self.all_exposure = totals, all_exposure
        self.raising, self.lowering, self.mean, self.slow_mean, self._rho = np.zeros((5, len(totals)))
        self._insistence, self._rounds, self._rounds_on_sample = np.ones(len(totals)), 0, 0
        self._inset: Floats | float = 0.0
        self.walls: Floats | None = None
        """While there are walls, the prices stay as they are, and rho is multiplied by these."""
        self.soft_price = 0.0
        """What missing a soft rule costs for each unit of exposure."""
        self.heeds_soft = False
        """Whether the soft rules have prices yet. They wait until some lists meet the others."""

    def set_walls_inside(self) -> None:
        """Have the walls stand a little inside the limits. Shards that step side by side would keep crossing these."""
        size = np.where(np.isfinite(self.most), self.most, np.maximum(self.least, 0.0))
        self._inset = np.minimum(_LEAST_MISS + _INSET * size, (self.most - np.maximum(self.least, 0.0)) / 4)

    def terms(self, spread: float) -> tuple[Floats, Floats, Floats]:
        """Return the push, the brake and rho for a round, given how widely the users' gains are spread."""
        size = np.clip(self.totals, self.least, self.most)
        haste = 1 + _FIRST_HASTE * 0.6**self._rounds
        self._rho = _RHO * haste * spread / (1 + size) * (self._insistence if self.walls is None else self.walls)
        # A larger rho would hold a soft unit in place with more than that unit may pay.
        self._rho = np.minimum(self._rho, self._most_price + _ROUNDING * self.soft_price)
        return *self._prices_at(self.totals), self._rho

    def raise_walls(self) -> None:
        """Put up walls at the limits, or make those higher that some total is still outside of."""
        if self.walls is None:
            self.walls = _WALL * self._insistence
        else:
            self.walls = np.minimum(np.where(self.shortfall > 0, _WALL_GROWTH, 1) * self.walls, _MOST_INSISTENCE**2)

    @property
    def _most_price(self) -> Floats:
        """A soft unit pays no more than missing it costs. But one that is within reach gets walls as firm as any."""
        if not self.heeds_soft:
            return np.where(self.is_soft, 0.0, np.inf)
        is_walled = (self.walls is not None) & (np.maximum(self.raising, self.lowering) < self.soft_price / 2)
        return np.where(self.is_soft & ~is_walled, self.soft_price, np.inf)

    def _prices_at(self, totals: Floats) -> tuple[Floats, Floats]:
        least_miss = np.minimum(_LEAST_MISS, (self.most - self.least) / 2)
        inset = 0.0 if self.walls is None else self._inset
        under, over = (
            np.where(outside > _ROUNDING * totals, np.maximum(outside, least_miss), outside)
            for outside in (self.least + inset - totals, totals - self.most + inset)
        )
        push, brake = self.raising + self._rho * under, self.lowering + self._rho * over
        return np.minimum(push, self._most_price), np.minimum(brake, self._most_price)

    def step(self, totals: Floats, pace: float, is_a_sample: bool) -> None:
        """Set new prices, given the totals of a round.

        Args:
            totals: Each unit's exposure.
            pace: The share of a whole step to take. Prices would overshoot if few users answered each whole one.
            is_a_sample: A sample may be unable to meet limits that all the users can, so its misses raise no rho.
        """
        earlier, self.totals = self.shortfall, totals
        if self.walls is not None:
            return
        before, aims = np.array([self.raising, self.lowering]), np.maximum(self._prices_at(totals), 0.0)
        self.raising, self.lowering = (1 - pace) * before + pace * aims
        prices, self._rounds = self.raising - self.lowering, self._rounds + 1
        self._rounds_on_sample += is_a_sample
        can_pay = np.abs(aims[0] - aims[1]) < self._most_price
        is_stuck = (earlier > 0) & (self.shortfall > 0.8**pace * earlier) & can_pay
        factor = np.where(is_stuck & (not is_a_sample), _INSISTENCE, _RELENTING) ** pace
        self._insistence = np.clip(factor * self._insistence, 1.0, _MOST_INSISTENCE)
        self.mean += 0.5 * (prices - self.mean)
        self.slow_mean += 4 / max(self._rounds - self._rounds_on_sample, 4) * (prices - self.slow_mean)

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
    def can_be_brought_in(self) -> bool:
        """Whether some total that has walls is outside them."""
        return bool(self.shortfall[self._most_price == np.inf].any())

    def penalty(self, least_miss: float = _LEAST_MISS) -> float:
        """Return what missing the soft rules costs, in the welfare's terms."""
        missed = self.shortfall[self.is_soft]
        return self.soft_price * float(missed.sum() + least_miss * np.count_nonzero(missed))

    def owed(self, prices: Floats) -> float:
        """Return the least that any totals within the limits can be worth at these prices."""
        priced = prices != 0
        return float((prices[priced] * np.where(prices > 0, self.least, self.most)[priced]).sum())
