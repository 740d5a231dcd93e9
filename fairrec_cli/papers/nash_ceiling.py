"""A bound on the welfare of any policy at all, for the records of the policies that prove none themselves."""

import math

import numpy as np

from ..ranking.market import Market
from ..ranking.solution import SolverSettings
from ..ranking.solvers import SOLVERS, nash_bound
from ..runtime import progress
from ..runtime.arrays import Floats
from ..runtime.pool import Pool

_FREE_PAIRS = 50_000
"""Up to so many pairs, solving the market once more takes no time to speak of."""
_EFFORT = ((2_000_000, SolverSettings(tol=1e-5, max_iter=1000)), (50_000_000, SolverSettings(tol=1e-4, max_iter=200)))
"""Up to so many pairs, how hard to solve for the bound alone."""


class NashCeiling:
    """The least bound found so far on the paper's problem, without any floor.

    `uniform_impact` is each item's impact under the uniform policy.
    """

    def __init__(self, market: Market, uniform_impact: Floats) -> None:
        self._market, self._uniform_impact = market, uniform_impact
        self._bound, self._is_tight = math.inf, False

    def accept(self, bound: float) -> None:
        """Take note of a bound that a solver proved on its way."""
        self._bound = min(self._bound, bound)

    def tight(self, impact: Floats, pool: Pool) -> float:
        """Return a bound so near the optimum that a gap is a real distance, unless the market is too large for that."""
        settings = next((settings for pairs, settings in _EFFORT if self._market.relevance.pairs <= pairs), None)
        if settings and not self._is_tight:
            with progress.stage("Tightening the bound"):
                self.accept(SOLVERS["block-ascent"].solve(self._market, settings, pool).upper_bound)
            self._is_tight = True
        return self._known_or_scanned(impact, pool)

    def quick(self, impact: Floats, pool: Pool) -> float:
        """Return a bound that costs at most one scan, and may be loose. `impact` is that of any policy."""
        if self._market.relevance.pairs <= _FREE_PAIRS:
            return self.tight(impact, pool)
        return self._known_or_scanned(impact, pool)

    def _known_or_scanned(self, impact: Floats, pool: Pool) -> float:
        if self._bound == math.inf:
            wanted = self._uniform_impact > 0
            price = nash_bound.prices(np.where(impact > 0, impact, self._uniform_impact), wanted)
            value = sum(pool.place(self._market.shards())(nash_bound.market_value, price))
            self.accept(nash_bound.upper_bound(value, price, wanted))
        return self._bound
