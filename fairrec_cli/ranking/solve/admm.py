"""Solve any problem, for a policy or for whole lists. `rounds.py` has the method that the two share."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from ...runtime import progress
from ..market import Market
from ..policy import share_to_repair
from ..problem import ROUNDING, Problem
from ..shard import Shards, shard_count
from .rounds import Rounds
from .solution import Solution, SolverSettings, Status
from .user_side import UserSide

_PATIENCE = 12
_PROGRESS = 0.05
"""As a share of the gap."""
_MOST_MARGIN = 0.02
"""As a share of the utility that may be given up."""


def solve_each(shards: Shards, problems: Sequence[Problem], settings: SolverSettings) -> Iterator[Solution]:
    """Solve problems that differ only in floors which never rise from one to the next, starting each from the last."""
    for _, members in groupby(problems, attrgetter("keeps_all_utility", "whole_lists")):
        alike = list(members)
        user_side = UserSide(shards, alike[0])
        rounds = (_ListRounds if alike[0].whole_lists else _PolicyRounds)(user_side, alike[0], settings)
        for problem in alike:
            solution = rounds.solve(problem)
            if problem is alike[-1]:
                user_side.release()
            yield solution


def memory_needed(market: Market, problem: Problem) -> float:
    """Return the bytes of the shortlists, and of the arrays over cells that are in use at once."""
    positions, group = market.fillable(problem), market.population.user_group
    cells = market.units.count * (len(group.names) if group else 1)
    return 64 * market.users * (positions + 8) + 8 * cells * (24 + shard_count(market, problem))


class _PolicyRounds(Rounds):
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
        for round_ in range(1, 1 + self.most_rounds):
            margin = tol / 2 / self.multipliers.utility_price
            bound, stale = self._round(margin, stale, landing=0 < self.unsettled < tol), False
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


class _Progress(NamedTuple):
    """Where the search for whole lists stood after one round."""

    gap: float
    rho_scale: float


def _has_stalled(course: Sequence[_Progress], least_progress: float) -> bool:
    """Say whether the last third of the rounds, and at least a dozen, have narrowed the gap by too little.

    A large rho holds whole lists where they are. So while it is still falling, they may yet move.
    """
    if len(course) <= 2 * _PATIENCE:
        return False
    earlier, now = course[-1 - max(_PATIENCE, len(course) // 3)], course[-1]
    return earlier.gap - now.gap <= least_progress and now.rho_scale > earlier.rho_scale / 3


class _ListRounds(Rounds):
    """Users take whole lists, which always keep their own floors. The best that keep the total too are remembered.

    Those are at first the most useful lists, so there is an answer whenever the rounds stop. The bound holds for
    mixtures of lists as well, so the gap may never close, and the rounds also stop when it no longer narrows.
    """

    def __init__(self, user_side: UserSide, problem: Problem, settings: SolverSettings) -> None:
        super().__init__(user_side, problem, settings)
        self.kept_utility, self.kept_value = self.utility, self._value(self.totals)

    def solve(self, problem: Problem) -> Solution:
        self._begin(problem)
        is_finished = self._is_optimal or self._climb()
        status: Status = "optimal" if self._is_optimal else "finished" if is_finished else "cut-short"
        lists, history = self.user_side.remembered_lists(), tuple(self.history)
        return Solution(lists, status, len(history), self.best_bound, history)

    @property
    def _is_optimal(self) -> bool:
        return self.best_bound - self.kept_value <= self.tol

    def _climb(self) -> bool:
        """Take rounds, and prove the lowest bound that was estimated. Return False if the rounds ran out."""
        lowest, lowest_prices = math.inf, self.multipliers.mean.copy()
        course: list[_Progress] = []
        margin, stale = 0.0, False
        for round_ in range(1, 1 + self.most_rounds):
            bound, stale = self._round(margin, stale), False
            # The utility wavers about its aim. Aiming as far above the floor puts most rounds on the right side.
            miss = min(abs(self.utility - self.required - margin), _MOST_MARGIN * self.multipliers.budget)
            margin += 0.3 * (miss - margin)
            self._remember_if_better()
            if bound.value < lowest:
                lowest, lowest_prices = bound.value, self.multipliers.mean.copy()
            gap = min(lowest, self.best_bound) - self.kept_value
            progress.advance(f"gap {max(gap, 0):.1e}", steps=1)
            course.append(_Progress(lowest - self.kept_value, self.multipliers.rho_scale))
            has_stalled = _has_stalled(course, least_progress=_PROGRESS * max(gap, self.tol))
            if has_stalled or (gap <= self.tol and bound.users_gap <= self._tolerated_waste):
                # If the shortlists hid much of the gap, they lack items that would help.
                estimate, lowest, stale = lowest, self._certify(lowest_prices).value, True
                if self._is_optimal or (has_stalled and lowest - estimate <= max(gap, self.tol)):
                    return True
        self._certify(lowest_prices)
        return False

    def _remember_if_better(self) -> None:
        """Of lists that are about as fair, the more useful are better. The history is of those that are remembered."""
        gain = self.history[-1] - self.kept_value + self._least_price * (self.utility - self.kept_utility)
        if gain > 0 and (self.user_side.only_ties or self.utility >= self.required * (1 - ROUNDING)):
            self.kept_utility, self.kept_value = self.utility, self.history[-1]
            self.user_side.remember_lists()
        self.history[-1] = self.kept_value
