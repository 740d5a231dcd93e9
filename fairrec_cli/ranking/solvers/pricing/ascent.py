"""Maximise any welfare under floors on utility, to a certified gap, by the alternating direction method of multipliers.

The problem is to choose each user's exposures E, among those that lists can give, so as to

    maximise W(x)   where   Σ r·E ≥ V over all users,   and   Σ r·E ≥ X·best for each user.

Each total in x has a price y and a target z, and the utility has a price t. In a round, every user in turn answers the
prices of the moment, and then the welfare's proximal step sets new prices. At any such prices, no policy exceeds

    T + conjugate(y) - t·V,

where T is the most that users could earn. The gap to that bound has three parts, none negative: what users could gain
by answering the prices better, what the units' totals lack to suit them, and the worth of the utility above V.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ....runtime import progress
from ....runtime.arrays import Floats
from ....runtime.errors import setting
from ....runtime.pool import Pool
from ...market import Market
from ...solution import Prices, Solution, SolverSettings
from ...welfare import WELFARES
from ..block_ascent import MAX_ROUNDS
from .crowd import Crowd
from .steering import Steering

ALL_UTILITY = 1 - 1e-8
"""A floor above this is met by keeping all the utility."""

_ROUNDS_PER_SCAN, _EARLY_ROUNDS = 4, 16
_ROUNDING = 1e-13
_OUTWEIGHING = 1e9
"""Keeping all the utility has no finite price. Its stand-in is so many times a usual one."""
_WASTE = 1e-3
"""The share of all utility that a policy with the same totals may still gain."""


def solve_each(
    market: Market, settings: SolverSettings, shares: Sequence[float], pool: Pool
) -> Iterator[tuple[float, Solution]]:
    """Yield each share of utility to keep with its solution, the highest first, starting each from the last."""
    ascent = None
    for share in sorted(shares, reverse=True):
        most_useful = max(share, settings.keep_each or 0.0) > ALL_UTILITY
        if ascent is None or ascent.most_useful != most_useful:
            ascent = _Ascent(market, settings, most_useful, pool)
        yield share, ascent.solve(share)


@dataclass(frozen=True)
class _Bound:
    """An upper bound, with two parts of the gap that it leaves."""

    value: float
    users_gap: float
    units_gap: float


class _Ascent:
    """The rounds on one market, which go on from where they stopped when the floor on utility is lowered."""

    def __init__(self, market: Market, settings: SolverSettings, most_useful: bool, pool: Pool) -> None:
        self.settings, self.welfare, self.most_useful = settings, WELFARES[settings.welfare], most_useful
        self.crowd = Crowd(market, settings, most_useful, pool)
        self.weights, self.most = self.crowd.weights, self.crowd.most_utility
        self.totals, self.utility = self.crowd.first_totals, self.most
        self.ceiling = self.welfare.ceiling(self.totals, self.weights, self.crowd.reachable) + _ROUNDING
        self.steering: Steering | None = None
        # These belong to the floor that is being solved for: V, the best proven bound with its prices, and each W.
        self.required, self.best_bound = self.most, self.ceiling
        self.best_prices: Floats = np.empty(0)
        self.history: list[float] = []
        if settings.welfare == "worst-off" and self.ceiling <= _ROUNDING and not most_useful:
            progress.warn(
                f"{(~self.crowd.reachable).sum():,} of the {market.units.count:,} items or providers are no one's "
                "candidate, so the poorest fifth gets nothing under any policy, and the lists stay as they were. "
                f"Give users more candidates, or use {setting('welfare', 'gini')}."
            )

    def solve(self, share: float) -> Solution:
        """Take rounds until the gap under this floor on utility is proven to be within the tolerance."""
        self.required = self.most if self.most_useful else share * self.most
        allowance = self.most - self.required or self.most
        if self.steering is None:
            self.steering = Steering(self.welfare, self.weights, self.totals, self.most, allowance)
            opening_scans = 2
        else:
            self.steering.move_on(allowance)
            opening_scans = 1
        self.best_bound, self.best_prices = self.ceiling, self.steering.mean.copy()
        self.history = []
        if self.most_useful:
            self._certify(self._gradient())
        if self.best_bound - self._value(self.totals) > self.settings.tol:
            self._climb(self.steering, opening_scans)
        return self._solution()

    def _gradient(self) -> Floats:
        """Return the prices that prove the present totals the fairest, if there is no choice."""
        totals = np.where(self.totals > 0, self.totals, self.totals.mean()) if self.welfare.weighted else self.totals
        return np.append(self.welfare.gradient(totals, self.weights), self.best_prices[-1])

    def _climb(self, steering: Steering, opening_scans: int) -> None:
        """Take rounds. Shortlists give a cheap estimate of the gap, and a scan proves it once that is small enough."""
        tol, unsettled, stale, last_round = self.settings.tol, 0.0, False, math.inf
        for round_ in range(1, 1 + (self.settings.max_iter or MAX_ROUNDS)):
            period = _ROUNDS_PER_SCAN * (2 if self.crowd.scans_are_dear and round_ > _EARLY_ROUNDS else 1)
            self._round(steering, stale or round_ <= opening_scans or round_ % period == 0, unsettled)
            bound, stale = self._bound(steering.mean, scan=False), False
            unsettled = bound.users_gap + bound.units_gap
            steering.balance(bound.units_gap, bound.users_gap)
            gap = min(bound.value, self.best_bound) - self.history[-1]
            progress.advance(f"gap {max(gap, 0):.1e}", steps=1)
            if gap > tol or self._repair():
                continue
            # The welfare is good enough. A few more rounds may go to utility that is being spent for nothing.
            last_round = min(last_round, 1.25 * round_ + 15)
            waste = math.inf if self.most_useful or round_ >= last_round else _WASTE * steering.mean[-1] * self.most
            if bound.users_gap <= waste:
                bound, stale = self._certify(steering.mean), True
                if self.best_bound - self.history[-1] <= tol and bound.users_gap <= 2 * waste:
                    return
        self._certify(steering.mean)

    def _round(self, steering: Steering, scan: bool, unsettled: float) -> None:
        """Step the users and then the prices. `unsettled` is the part of the last gap that is not due to the floor."""
        prices, stiffness = steering.terms(settled=0 < unsettled < self.settings.tol)
        self.totals, self.utility = self.crowd.sweep(prices, stiffness, scan)
        self.history.append(self._value(self.totals))
        if self.most_useful:  # every choice has the same utility, so its price does not matter
            steering.step(self.totals, 1.0, 0.0)
            return
        allowance, price, slack = steering.allowance, steering.utility_price, self.settings.tol / 4
        # Aiming a little above the floor ends on the right side of it.
        overspent = (self.most - self.utility) / (allowance - min(allowance / 2, 2 * slack / price))
        # Under a slack floor t falls, but only as fast as the rest settles, and never to 0: utility is never free.
        steering.step(self.totals, overspent, max(slack / allowance, min(price, unsettled / 4 / allowance)))

    def _certify(self, prices: Floats) -> _Bound:
        """Prove the bound at these prices by a scan, and keep it if it is the best."""
        bound = self._bound(prices, scan=True)
        if bound.value < self.best_bound or self.best_bound == self.ceiling:
            self.best_bound, self.best_prices = min(bound.value, self.best_bound), prices.copy()
        return bound

    def _value(self, totals: Floats) -> float:
        return self.welfare.value(totals * self.crowd.lot, self.weights)

    def _repair(self) -> float:
        """Return how often to follow `max-relevance` instead, for the utility to reach V whatever the rounding."""
        short = self.required * (1 + 1e-11) - self.utility
        return short / (self.most - self.utility) if short > 0 and not self.most_useful else 0.0

    def _bound(self, prices: Floats, scan: bool) -> _Bound:
        """Return the bound at these prices. Without a `scan` it is only an estimate."""
        of_cells, of_utility = prices[:-1].reshape(self.totals.shape), float(prices[-1])
        earned = self.crowd.best_value(prices, scan)
        conjugate = self.welfare.conjugate(of_cells / self.crowd.lot, self.weights)
        paid = float((of_cells * self.totals).sum())
        totals = self.totals
        if self.welfare.weighted:  # a starved unit counts as far below its target, but not as infinitely so
            totals = np.maximum(totals, 0.01 * self.weights / np.where(of_cells > 0, of_cells, 1.0))
        return _Bound(
            earned + conjugate - of_utility * self.required + _ROUNDING * (1 + abs(earned)),
            earned - paid - of_utility * self.utility,
            conjugate + paid - self._value(totals),
        )

    def _solution(self) -> Solution:
        repair = self._repair()
        totals = (1 - repair) * self.totals + repair * self.crowd.first_totals
        policy = self.crowd.policy(repair)
        prices = Prices(
            of_unit=self.best_prices[:-1].reshape(totals.shape) / self.crowd.lot,
            of_utility=float(self.best_prices[-1]) * self.crowd.scale * (_OUTWEIGHING if self.most_useful else 1),
            totals=totals * self.crowd.lot,
            weights=self.weights,
        )
        gap, rounds = self.best_bound - self._value(totals), len(self.history)
        if self.crowd.starves:
            return Solution(policy, gap <= self.settings.tol, rounds, -math.inf, prices=prices, gap=gap)
        return Solution(policy, gap <= self.settings.tol, rounds, self.best_bound, tuple(self.history), prices=prices)
