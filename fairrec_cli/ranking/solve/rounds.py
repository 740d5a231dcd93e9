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
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ...runtime import progress
from ...runtime.arrays import Floats
from ..policy import share_to_repair
from ..problem import Problem
from .multipliers import Multipliers, multipliers_for
from .solution import MAX_ROUNDS, Solution, SolverSettings, Status
from .user_side import UserSide

_ROUNDS_PER_SCAN, _EARLY_ROUNDS = 4, 16
_ROUNDING = 1e-13
_WASTE = 1e-3
"""The share of all utility that an answer with the same totals may still gain."""


@dataclass(frozen=True)
class Bound:
    """An upper bound, with two parts of the gap that it leaves."""

    value: float
    users_gap: float
    units_gap: float


class Rounds(ABC):
    """The rounds on one market. For a policy, they go on from where they stopped when the floors are lowered.

    A subclass says when to stop, and what the answer is.
    """

    _AVOIDABLE = 1.0
    """The share of the units' gap that is a reason to raise rho."""

    def __init__(self, user_side: UserSide, problem: Problem, settings: SolverSettings) -> None:
        self.user_side, self.welfare = user_side, problem.welfare_function
        self.tol, self.most_rounds = settings.tolerance(problem), settings.max_iter or MAX_ROUNDS
        self.weights, self.most = user_side.weights, user_side.most_utility
        self.totals, self.utility = user_side.first_totals, self.most
        self.problems_begun = 0
        self.multipliers: Multipliers
        # These belong to the problem that is being solved: V, the best proven bound with its prices, and each W.
        self.required, self.best_bound, self.ceiling = self.most, math.inf, math.inf
        self.barred_units = 0
        """How many units could be shown only by breaking a user's floor."""
        self.best_prices: Floats = np.empty(0)
        self.history: list[float] = []
        self.unsettled = 0.0
        """The part of the last gap that is not due to the floor on the total."""

    @abstractmethod
    def solve(self, problem: Problem) -> Solution:
        """Take rounds under this problem's floors."""

    def _begin(self, problem: Problem) -> None:
        """Turn to a problem's floors."""
        problem = self.user_side.as_held(problem)
        barred, totals = self.user_side.set_floors(problem), self.user_side.first_totals * self.user_side.unit_scale
        # Under a logarithmic welfare, a barred unit still has its offset.
        can_have = self.user_side.reachable & (self.welfare.logarithmic | ~barred)
        self.ceiling = self.welfare.ceiling(totals, self.weights, can_have) + self.welfare.is_utility + _ROUNDING
        self.barred_units = int(barred.sum())
        self.required = self.most if self.user_side.only_ties else (problem.keep_utility or 0.0) * self.most
        budget = self.most - self.required or self.most
        if self.problems_begun:
            self.multipliers.move_on(budget)
        else:
            self.multipliers = multipliers_for(self.welfare, self.weights, self.totals, self.most, budget)
        self.best_bound, self.best_prices = self.ceiling, self.multipliers.mean.copy()
        self.history, self.unsettled, self.problems_begun = [], 0.0, self.problems_begun + 1
        if self.user_side.only_ties:
            self._certify(np.append(self.multipliers.gradient(), self.best_prices[-1]))

    def _warm_up(self) -> None:
        """Take the rounds in which only a sample of the users is at work, if there are any. They just find prices."""
        while self.user_side.is_a_sample:
            self._round(0.0, stale=False)
            if not self.welfare.is_utility:
                estimate = self._estimate()
                self.multipliers.balance(self._AVOIDABLE * estimate.units_gap, estimate.users_gap)
                self.multipliers.expect_newcomers()
        self.multipliers.pace = self.user_side.pace

    def _round(self, margin: float, stale: bool, landing: bool = False) -> None:
        """Step the users and then the prices. The caller adds to the history.

        Args:
            margin: How far above V to aim the utility, so as to end on the right side of it.
            stale: Whether to renew the shortlists, even if that is not due.
            landing: Whether all but the utility has settled.
        """
        multipliers, round_ = self.multipliers, len(self.history) + 1
        period = _ROUNDS_PER_SCAN * (2 if self.user_side.scans_are_dear and round_ > _EARLY_ROUNDS else 1)
        scan = stale or round_ <= (2 if self.problems_begun == 1 else 1) or round_ % period == 0
        self._sweep(*multipliers.terms(landing), scan)
        if self.user_side.only_ties:  # every choice has the same utility, so its price does not matter
            multipliers.step(self.totals, 1.0, 0.0)
        else:
            budget = multipliers.budget
            # Under a slack floor t falls, but only as fast as the rest settles, and never to 0: utility is never free.
            least_price = max(self._least_price, min(multipliers.utility_price, self.unsettled / 4 / budget))
            multipliers.step(self.totals, (self.most - self.utility) / (budget - min(budget / 2, margin)), least_price)

    def _sweep(self, prices: Floats, rho: Floats, scan: bool, exact: bool = False) -> None:
        self.totals, self.utility, _ = self.user_side.sweep(prices, rho, scan, exact)

    def _estimate(self) -> Bound:
        """Return what the bound at the mean prices would be, if users had only their shortlists."""
        bound = self._bound(self.multipliers.mean, scan=False)
        self.unsettled = bound.users_gap + bound.units_gap
        return bound

    @property
    def _least_price(self) -> float:
        """The price of utility at which all that may be given up is worth a quarter of the tolerance."""
        return self.tol / 4 / self.multipliers.budget

    @property
    def _tolerated_waste(self) -> float:
        """The users' gap from which utility counts as being spent for nothing."""
        return math.inf if self.user_side.only_ties else float(_WASTE * self.multipliers.mean[-1] * self.most)

    def _certify(self, prices: Floats, slow: bool = False) -> Bound:
        """Prove the bound at these prices by a scan, and keep it if it is the best. `slow` says which mean they are."""
        bound = self._bound(prices, scan=True, slow=slow)
        if bound.value < self.best_bound or self.best_bound == self.ceiling:
            self.best_bound, self.best_prices = min(bound.value, self.best_bound), prices.copy()
        return bound

    def _value(self, totals: Floats) -> float:
        return self.welfare.value(totals * self.user_side.unit_scale, self.weights)

    def _bound(self, prices: Floats, scan: bool, slow: bool = False) -> Bound:
        """Return the bound at these prices. Without a `scan` it is only an estimate."""
        return self._bound_with(prices, scan, None)

    def _bound_with(self, prices: Floats, scan: bool, of_quotas: Floats | None) -> Bound:
        of_cells, of_utility = prices[:-1].reshape(self.totals.shape), float(prices[-1])
        earned = self.user_side.most_earned(prices, scan, of_quotas)
        owed = (of_utility - self.welfare.is_utility / self.most) * self.required
        conjugate = self.welfare.conjugate(
            of_cells / self.user_side.unit_scale, self.totals * self.user_side.unit_scale, self.weights
        )
        paid = float((of_cells * self.totals).sum())
        return Bound(
            earned + conjugate - owed + _ROUNDING * (1 + abs(earned)),
            earned - paid - of_utility * self.utility,
            conjugate + paid - self._value(self.multipliers.finite(self.totals, of_cells)),
        )


class PolicyRounds(Rounds):
    """Users take mixtures of lists, so the gap closes. Mixing in the most useful lists makes up for any shortfall."""

    def solve(self, problem: Problem) -> Solution:
        self._begin(problem)
        if self.best_bound - self._value(self.totals) > self.tol:
            self._climb()
        repair = self._repair()
        totals = (1 - repair) * self.totals + repair * self.user_side.first_totals
        policy, prices = self.user_side.policy(repair), self.user_side.in_market_terms(self.best_prices, totals)
        gap, rounds = self.best_bound - self._value(totals), len(self.history)
        status: Status = "optimal" if gap <= self.tol else "cut-short"
        if self.user_side.starves:
            return Solution(policy, status, rounds, -math.inf, prices=prices, gap=gap)
        return Solution(policy, status, rounds, self.best_bound, tuple(self.history), prices=prices)

    def _climb(self) -> None:
        """Take rounds. Shortlists give a cheap estimate of the gap, and a scan proves it once that is small enough."""
        tol, stale, last_round = self.tol, False, math.inf
        self._warm_up()
        for round_ in range(1, 1 + self.most_rounds):
            margin = tol / 2 / self.multipliers.utility_price
            self._round(margin, stale, landing=0 < self.unsettled < tol)
            bound, stale = self._estimate(), False
            self.history.append(self._value(self.totals))
            self.multipliers.balance(bound.units_gap, bound.users_gap)
            gap = min(bound.value, self.best_bound) - self.history[-1]
            progress.advance(f"gap {max(gap, 0):.1e}", steps=1)
            if gap > tol or self._repair():
                continue
            # The welfare is good enough. A few more rounds may go to utility that is being spent for nothing.
            last_round = min(last_round, 1.25 * round_ + 15)
            waste = math.inf if round_ >= last_round else self._tolerated_waste
            if bound.users_gap <= waste:
                bound, stale = self._certify(self.multipliers.mean), True
                if self.best_bound - self.history[-1] <= tol and bound.users_gap <= 2 * waste:
                    return
        self._certify(self.multipliers.mean)

    def _repair(self) -> float:
        """Return how often to follow `max-relevance` instead, for the utility to reach V."""
        return 0.0 if self.user_side.only_ties else share_to_repair(self.utility, self.required, self.most)
