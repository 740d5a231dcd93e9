"""The rounds for whole lists: when they stop, and which of their lists are the answer.

The numbers here come from trials on real and invented markets. The floors and the bound hold whatever they are.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from ...runtime import progress
from ...runtime.arrays import Floats
from ..problem import ROUNDING, Problem
from .rounds import Rounds
from .solution import Solution, SolverSettings, Status
from .user_side import UserSide

SPELL = 12
"""After so many rounds the bound is proven, and the search asks whether to go on."""
_LEAST_PROGRESS = 0.05
"""As a share of the gap."""
_MOST_MARGIN = 0.02
"""As a share of the utility that may be given up."""
_FREEZING_ROUNDS, _FIRST_FREEZING_RHO, _FREEZING_GROWTH = 24, 0.7, 30
_EXACT_ROUNDS, _EXACT_ROUNDS_PER_SCAN = 12, 3
_EXACT_STEP = 3.0
"""In an exact round, overspending by a hundredth raises the price of utility by so many hundredths."""


class _Standing(NamedTuple):
    """Where the search stood after a spell."""

    gap: float
    rho_scale: float


class ListRounds(Rounds):
    """Users take whole lists, which always keep their own floors. The best that keep the total too are remembered.

    Those are at first the most useful lists, so there is an answer whenever the rounds stop. The bound holds for
    mixtures of lists as well, so the gap may never close, and the rounds also stop when it no longer narrows.
    """

    _AVOIDABLE = 0.15
    """Whole lists cannot hit the units' targets, so most of what that costs is no reason to raise rho."""

    def __init__(self, user_side: UserSide, problem: Problem, settings: SolverSettings) -> None:
        super().__init__(user_side, problem, settings)
        self.kept_utility, self.kept_value, self.kept_cells = self.utility, self._objective, self.totals
        self.margin = 0.0
        """The utility wavers about its aim. Aiming as far above the floor puts most rounds on the right side of it."""
        self.slow_mean: Floats
        """Whole lists make prices jitter more than a policy does, so it takes a slower mean to prove a low bound."""

    def solve(self, problem: Problem) -> Solution:
        self._begin(problem)
        self.slow_mean = self.multipliers.mean.copy()
        ran_out = False
        for _ in self._search():
            if ran_out := len(self.history) == self.most_rounds:
                self._certify(self.slow_mean, slow=True)
                break
            gap = self.best_bound - self.kept_value
            progress.advance(f"gap {gap:.1e}" if gap < math.inf else "gap not yet proven", steps=1)
        status: Status = "optimal" if self._is_optimal else "cut-short" if ran_out else "finished"
        lists, history = self.user_side.remembered_lists(), tuple(self.history)
        prices = self.user_side.in_market_terms(self.slow_mean, self.kept_cells)
        return Solution(
            lists, status, len(history), self.best_bound, history, barred_units=self.barred_units, prices=prices
        )

    @property
    def _is_optimal(self) -> bool:
        return self.best_bound - self.kept_value <= self.tol

    def _search(self) -> Iterator[None]:
        """Take rounds, and yield before each.

        Prices that prove a low bound suit mixtures of lists, so they keep small units swinging between one position
        and none. Once they are found, the last rounds bring the lists to rest.
        """
        for stage in self._climb, self._come_to_rest:
            if not self._is_optimal:
                yield from stage()

    def _come_to_rest(self) -> Iterator[None]:
        return self._polish() if self.welfare.logarithmic else self._freeze()

    def _climb(self) -> Iterator[None]:
        """Take rounds until the gap closes or stops narrowing."""
        course: list[_Standing] = []
        lowest, seems_optimal = math.inf, False
        self._warm_up()
        for round_ in count(1):
            yield
            self._round(self.margin, stale=seems_optimal)
            self.slow_mean = self.multipliers.mixed_with(self.slow_mean, min(4 / round_, 1.0))
            self._take_stock()
            seems_optimal = False
            if not self.welfare.is_utility:  # which has no rho to balance
                if is_fresh := round_ <= SPELL or round_ % 3 == 0:  # an estimate costs half as much as a round
                    estimate = self._estimate()
                self.multipliers.balance(self._AVOIDABLE * estimate.units_gap, estimate.users_gap)
                gap = min(estimate.value, self.best_bound) - self.kept_value
                seems_optimal = is_fresh and gap <= self.tol and estimate.users_gap <= self._tolerated_waste
            if seems_optimal:
                self._certify(self.multipliers.mean)
                if self._is_optimal:
                    return
            if round_ % SPELL == 0:
                yield from self._end_spell()
                lowest = min(lowest, self._certify(self.slow_mean, slow=True).value)
                reached = self.kept_value if self.kept_value > -math.inf else self._objective
                course.append(_Standing(lowest - reached, self.multipliers.rho_scale))
                if _has_stalled(course, self.tol) or (self.welfare.is_utility and self._is_optimal):
                    return

    def _end_spell(self) -> Iterator[None]:
        """Take any rounds that are due before the bound is proven."""
        return iter(())

    def _freeze(self) -> Iterator[None]:
        """Take rounds in which rho grows, so that ever fewer users find a change worth making."""
        first = max(self.multipliers.rho_scale, _FIRST_FREEZING_RHO)
        for rho_scale in np.geomspace(first, _FREEZING_GROWTH * first, _FREEZING_ROUNDS):
            if self._is_optimal:
                return
            yield
            self.multipliers.rho_scale = rho_scale
            self._round(self.margin, stale=False)
            self._take_stock()

    def _polish(self) -> Iterator[None]:
        """Take rounds in which users go by the logarithm itself, and not by a parabola."""
        budget, price = self.multipliers.budget, self.multipliers.utility_price
        for round_ in range(_EXACT_ROUNDS):
            yield
            totals = np.where(self.weights > 0, self.totals, 1.0)
            slope, rho = self.welfare.gradient(totals, self.weights), _EXACT_STEP * price / budget
            terms = np.append(slope, self._lowered(price, rho)), np.append(slope / totals, rho)
            self._sweep(*terms, round_ % _EXACT_ROUNDS_PER_SCAN == 0, exact=True)
            price = self._lowered(price, rho)
            self._take_stock()

    def _lowered(self, price: float, rho: float) -> float:
        """Return a price of utility, less rho for each one that the utility is above its aim."""
        excess = 0.0 if self.user_side.only_ties else self.utility - self.required - self.margin
        return max(price - rho * excess, price / 2, self._least_price)

    def _take_stock(self) -> None:
        """End a round: remember its lists if they keep the floor and are the best so far, and adapt the margin.

        Of lists that are about as fair, the more useful are better. The history is of the lists that are remembered.
        """
        value = self._standing_value()
        if value is not None and value + self._least_price * (self.utility - self.kept_utility) > self.kept_value:
            self._remember(value)
        self.history.append(self.kept_value)
        miss = min(abs(self.utility - self.required - self.margin), _MOST_MARGIN * self.multipliers.budget)
        self.margin += 0.3 * (miss - self.margin)

    @property
    def _objective(self) -> float:
        return self.utility / self.most if self.welfare.is_utility else self._value(self.totals)

    @property
    def _keeps_floor(self) -> bool:
        return self.user_side.only_ties or self.utility >= self.required * (1 - ROUNDING)

    def _standing_value(self) -> float | None:
        """Return what the present lists are worth, or None if they may not be the answer."""
        return self._objective if self._keeps_floor else None

    def _remember(self, value: float) -> None:
        self.kept_utility, self.kept_value, self.kept_cells = self.utility, value, self.totals
        self.user_side.remember_lists()


def _has_stalled(course: Sequence[_Standing], tol: float) -> bool:
    """Say whether the last third of the spells have narrowed the gap by too little.

    A large rho holds whole lists where they are. So while it is still falling, they may yet move.
    """
    if len(course) < 2:
        return False
    earlier, now = course[-1 - max(len(course) // 3, 1)], course[-1]
    return earlier.gap - now.gap <= _LEAST_PROGRESS * max(now.gap, tol) and now.rho_scale > earlier.rho_scale / 3
