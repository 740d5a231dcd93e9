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
from functools import reduce
from itertools import groupby
from operator import attrgetter

import numpy as np

from ...runtime import progress
from ...runtime.arrays import Floats
from ..market import Market
from ..policy import share_to_repair
from ..problem import Problem
from ..relevance import FORBIDDEN
from ..shard import Handle, Shards, shard_count
from ..welfare import unit_weights
from .multipliers import Multipliers, multipliers_for
from .shortlists import ShardShortlists
from .solution import MAX_ROUNDS, Prices, Solution, SolverSettings

_ROUNDS_PER_SCAN, _EARLY_ROUNDS = 4, 16
_ROUNDING = 1e-13
_OUTWEIGHING = 1e9
"""Keeping all the utility has no finite price. Its stand-in is so many times a usual one."""
_WASTE = 1e-3
"""The share of all utility that a policy with the same totals may still gain."""
_DEAR_SCAN = 1000
"""Candidates for each user."""


def solve_each(shards: Shards, problems: Sequence[Problem], settings: SolverSettings) -> Iterator[Solution]:
    """Solve problems that differ only in a `keep_utility` which falls from each to the next, starting from the last."""
    for only_ties, alike in groupby(problems, attrgetter("keeps_all_utility")):
        floors = [problem.keep_utility or 0.0 for problem in alike]
        rounds = _Rounds(_UserSide(shards, problems[0], only_ties), problems[0], settings)
        for floor in floors:
            solution = rounds.solve(floor)
            if floor == floors[-1]:
                rounds.user_side.release()
            yield solution


def memory_needed(market: Market, problem: Problem) -> float:
    """Return the bytes of the shortlists, and of the arrays over cells that are in use at once."""
    positions, group = market.fillable(problem), market.population.user_group
    cells = market.units.count * (len(group.names) if group else 1)
    return 64 * market.users * (positions + 8) + 8 * cells * (24 + shard_count(market, problem))


class _UserSide:
    """All the shards' shortlists together, in units of measure that keep every number near 1.

    Prices and rho come as one array: the cells of groups × units, and then the utility. Utility is counted in
    relevance times `scale`, and a unit's total in its `unit_scale`. Users start with their most relevant lists.
    """

    def __init__(self, shards: Shards, problem: Problem, only_ties: bool) -> None:
        market, welfare, units = shards.market, problem.welfare_function, shards.market.units
        self.only_ties, self._shards, self._lists = only_ties, shards, shards.store(ShardShortlists, problem, only_ties)
        shard_totals, relevance, largest = zip(*shards(ShardShortlists.start, on=self._lists), strict=True)
        totals = reduce(np.add, shard_totals)
        weights = unit_weights(units.sum(reduce(np.add, relevance)), problem.merit)
        best_of_unit = np.full(units.count, FORBIDDEN)
        np.maximum.at(best_of_unit, units.of_item, reduce(np.maximum, largest))

        self.reachable = best_of_unit > 0 if welfare.counts_impact else best_of_unit >= 0
        """The units whose total some policy can raise above 0."""
        self.starves = welfare.logarithmic and bool(weights[~self.reachable].any())
        """Whether a unit that counts must get nothing. The weights then leave it out."""
        self.weights: Floats = np.where(self.reachable, weights, 0.0) / weights[self.reachable].sum()

        typical = totals[-1] / (market.users * shards.curve.sum())
        self.scale = 2.0 ** min(-math.frexp(typical)[1], 1000)
        self.unit_scale, self._cell_scale = np.ones(units.count), np.ones(len(totals))
        """What a unit can gain from one user's first position, at most."""
        if welfare.counts_impact:
            self.unit_scale = np.where(self.reachable, np.maximum(best_of_unit, 1e-280 / self.scale), typical)
            self._cell_scale[:-1] = self.unit_scale * self.scale
        self.first_totals: Floats = totals[:-1].reshape(-1, units.count) / self.unit_scale
        self.most_utility = float(totals[-1]) * self.scale
        shards(ShardShortlists.rescale, self.scale, on=self._lists)

        candidates = market.relevance.pairs // market.users
        self.scans_are_dear = candidates > _DEAR_SCAN
        # A dear scan should bring more. So should any scan where each of a few users must serve many units.
        for_cost = min(max(math.isqrt(candidates) // 3, 4), 24)
        self._newcomers = max(for_cost, min(2 * int(self.reachable.sum()) // market.users, 500))

    def sweep(self, prices: Floats, rho: Floats, scan: bool) -> tuple[Floats, float]:
        """Step every user, after renewing its shortlist if `scan`. Return the totals and the utility."""
        # Each shard steps as if all the others moved the totals as it does.
        root_rho = np.sqrt(rho * len(self._shards)) / self._cell_scale
        newcomers = self._newcomers if scan else 0
        totals = self._shards.sum(ShardShortlists.sweep, prices / self._cell_scale, root_rho, newcomers, on=self._lists)
        totals = totals / self._cell_scale
        return totals[:-1].reshape(self.first_totals.shape), float(totals[-1])

    def most_earned(self, prices: Floats, scan: bool) -> float:
        """Return T, the most that users could earn at these prices. Without a `scan`, it is an estimate."""
        return sum(self._shards(ShardShortlists.most_earned, prices / self._cell_scale, scan, on=self._lists))

    def policy(self, repair: float) -> Handle:
        """Return the users' present policy, which follows `max-relevance` with probability `repair`."""
        return self._shards.store(ShardShortlists.policy, repair, on=self._lists)

    def release(self) -> None:
        self._shards.release(self._lists)


@dataclass(frozen=True)
class _Bound:
    """An upper bound, with two parts of the gap that it leaves."""

    value: float
    users_gap: float
    units_gap: float


class _Rounds:
    """The rounds on one market, which go on from where they stopped when the floor on utility is lowered."""

    def __init__(self, user_side: _UserSide, problem: Problem, settings: SolverSettings) -> None:
        self.user_side, self.welfare = user_side, problem.welfare_function
        self.tol, self.most_rounds = settings.tolerance(problem), settings.max_iter or MAX_ROUNDS
        self.weights, self.most = self.user_side.weights, self.user_side.most_utility
        self.totals, self.utility = self.user_side.first_totals, self.most
        self.ceiling = self.welfare.ceiling(self.totals, self.weights, self.user_side.reachable) + _ROUNDING
        self.has_solved = False
        self.multipliers: Multipliers
        # These belong to the floor that is being solved for: V, the best proven bound with its prices, and each W.
        self.required, self.best_bound = self.most, self.ceiling
        self.best_prices: Floats = np.empty(0)
        self.history: list[float] = []

    def solve(self, share: float) -> Solution:
        """Take rounds until the gap under this floor on utility is proven to be within the tolerance."""
        self.required = self.most if self.user_side.only_ties else share * self.most
        budget = self.most - self.required or self.most
        is_first = not self.has_solved
        if is_first:
            self.multipliers = multipliers_for(self.welfare, self.weights, self.totals, self.most, budget)
        else:
            self.multipliers.move_on(budget)
        self.best_bound, self.best_prices = self.ceiling, self.multipliers.mean.copy()
        self.history, self.has_solved = [], True
        if self.user_side.only_ties:
            self._certify(np.append(self.multipliers.gradient(), self.best_prices[-1]))
        if self.best_bound - self._value(self.totals) > self.tol:
            self._climb(opening_scans=2 if is_first else 1)
        return self._solution()

    def _climb(self, opening_scans: int) -> None:
        """Take rounds. Shortlists give a cheap estimate of the gap, and a scan proves it once that is small enough."""
        tol, unsettled, stale, last_round = self.tol, 0.0, False, math.inf
        for round_ in range(1, 1 + self.most_rounds):
            period = _ROUNDS_PER_SCAN * (2 if self.user_side.scans_are_dear and round_ > _EARLY_ROUNDS else 1)
            self._round(stale or round_ <= opening_scans or round_ % period == 0, unsettled)
            bound, stale = self._bound(self.multipliers.mean, scan=False), False
            unsettled = bound.users_gap + bound.units_gap
            self.multipliers.balance(bound.units_gap, bound.users_gap)
            gap = min(bound.value, self.best_bound) - self.history[-1]
            progress.advance(f"gap {max(gap, 0):.1e}", steps=1)
            if gap > tol or self._repair():
                continue
            # The welfare is good enough. A few more rounds may go to utility that is being spent for nothing.
            last_round = min(last_round, 1.25 * round_ + 15)
            waste = (
                math.inf
                if self.user_side.only_ties or round_ >= last_round
                else _WASTE * self.multipliers.mean[-1] * self.most
            )
            if bound.users_gap <= waste:
                bound, stale = self._certify(self.multipliers.mean), True
                if self.best_bound - self.history[-1] <= tol and bound.users_gap <= 2 * waste:
                    return
        self._certify(self.multipliers.mean)

    def _round(self, scan: bool, unsettled: float) -> None:
        """Step the users and then the prices. `unsettled` is the part of the last gap that is not due to the floor."""
        prices, rho = self.multipliers.terms(settled=0 < unsettled < self.tol)
        self.totals, self.utility = self.user_side.sweep(prices, rho, scan)
        self.history.append(self._value(self.totals))
        if self.user_side.only_ties:  # every choice has the same utility, so its price does not matter
            self.multipliers.step(self.totals, 1.0, 0.0)
            return
        budget, price, slack = self.multipliers.budget, self.multipliers.utility_price, self.tol / 4
        # Aiming a little above the floor ends on the right side of it.
        overspent = (self.most - self.utility) / (budget - min(budget / 2, 2 * slack / price))
        # Under a slack floor t falls, but only as fast as the rest settles, and never to 0: utility is never free.
        self.multipliers.step(self.totals, overspent, max(slack / budget, min(price, unsettled / 4 / budget)))

    def _certify(self, prices: Floats) -> _Bound:
        """Prove the bound at these prices by a scan, and keep it if it is the best."""
        bound = self._bound(prices, scan=True)
        if bound.value < self.best_bound or self.best_bound == self.ceiling:
            self.best_bound, self.best_prices = min(bound.value, self.best_bound), prices.copy()
        return bound

    def _value(self, totals: Floats) -> float:
        return self.welfare.value(totals * self.user_side.unit_scale, self.weights)

    def _repair(self) -> float:
        """Return how often to follow `max-relevance` instead, for the utility to reach V."""
        return 0.0 if self.user_side.only_ties else share_to_repair(self.utility, self.required, self.most)

    def _bound(self, prices: Floats, scan: bool) -> _Bound:
        """Return the bound at these prices. Without a `scan` it is only an estimate."""
        of_cells, of_utility = prices[:-1].reshape(self.totals.shape), float(prices[-1])
        earned = self.user_side.most_earned(prices, scan)
        conjugate = self.welfare.conjugate(
            of_cells / self.user_side.unit_scale, self.totals * self.user_side.unit_scale, self.weights
        )
        paid = float((of_cells * self.totals).sum())
        return _Bound(
            earned + conjugate - of_utility * self.required + _ROUNDING * (1 + abs(earned)),
            earned - paid - of_utility * self.utility,
            conjugate + paid - self._value(self.multipliers.finite(self.totals, of_cells)),
        )

    def _solution(self) -> Solution:
        repair = self._repair()
        totals = (1 - repair) * self.totals + repair * self.user_side.first_totals
        policy = self.user_side.policy(repair)
        prices = Prices(
            of_unit=self.best_prices[:-1].reshape(totals.shape) / self.user_side.unit_scale,
            of_utility=float(self.best_prices[-1])
            * self.user_side.scale
            * (_OUTWEIGHING if self.user_side.only_ties else 1),
            totals=totals * self.user_side.unit_scale,
            weights=self.weights,
        )
        gap, rounds = self.best_bound - self._value(totals), len(self.history)
        if self.user_side.starves:
            return Solution(policy, gap <= self.tol, rounds, -math.inf, prices=prices, gap=gap)
        return Solution(policy, gap <= self.tol, rounds, self.best_bound, tuple(self.history), prices=prices)
