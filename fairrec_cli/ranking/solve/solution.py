"""How hard a solver is to try, and what it returns."""

import math
from dataclasses import dataclass

from ...runtime.arrays import Floats
from ...runtime.errors import require, setting
from ..problem import Problem
from ..record import Status as Status
from ..shard import Handle

MAX_ROUNDS = 10_000


@dataclass(frozen=True)
class SolverSettings:
    """What tunes a solver, and is no part of the problem. Each `Solver` says which of these it reads."""

    tol: float | None = None
    """The gap at which to stop, by default the welfare's own. For `sinkhorn` it is the gradient's norm, if given."""
    max_iter: int | None = None
    eps: float = 1.0
    """The weight of entropy in `sinkhorn`."""

    def __post_init__(self) -> None:
        require(self.tol is None or 0 < self.tol < math.inf, f"{setting('tol')} must be a finite number above 0.")
        require(self.max_iter is None or self.max_iter >= 1, f"{setting('max_iter')} must be at least 1.")
        require(0 < self.eps < math.inf, f"{setting('eps')} must be a finite number above 0.")

    def tolerance(self, problem: Problem) -> float:
        """Return the gap at which to stop on this problem."""
        return self.tol or problem.welfare_function.tol


@dataclass(frozen=True)
class Prices:
    """The dual side of a solution. At the optimum, each user's list is the top K by `t·r + c·y[unit]`.

    Here r is the item's relevance to the user, and c is r if the welfare counts impact and 1 if it counts exposure.
    """

    of_unit: Floats
    """y, as groups × units: what one more of a unit's total adds to the objective. Most welfares have one row."""
    of_utility: float
    """t: what one more of the utility, summed over users, is worth in the objective."""
    totals: Floats
    """x, as groups × units: each unit's impact or exposure under the policy, summed over users."""
    weights: Floats
    """m: each unit's weight in Nash welfare, which is 0 for a unit that cannot gain anything. They sum to 1."""


@dataclass(frozen=True)
class RulePrice:
    """What it would cost to tighten an overall rule, if that is known. `RuleOutcome` has the same fields."""

    price: float | None = None
    tightening_cost: float | None = None


@dataclass(frozen=True)
class Solution:
    """A policy or whole lists, with what the solver found out on its way."""

    policy: Handle
    """It stays on the shards. Whole lists are a policy that shows each of its rows for certain."""
    status: Status = "finished"
    iterations: int = 0
    upper_bound: float = math.inf
    """A bound on the optimum that the solver proved on its way."""
    history: tuple[float, ...] = ()
    """The objective after each iteration."""
    excess_exposure: float | None = None
    """For `exposure-fair`, the share of all exposure that goes to items beyond their due."""
    barred_units: int = 0
    """How many units whole lists could show only by breaking a user's floor."""
    rule_prices: tuple[RulePrice, ...] = ()
    """One for each overall rule."""
    prices: Prices | None = None
    gap: float | None = None
    """The proven gap, where it is not `upper_bound` less the objective.

    That is when a floor of 1 leaves a unit no way to gain anything, so that Nash welfare and its bound are both
    -inf. The policy is then the fairest to the other units, and this gap is of their welfare.
    """

    @property
    def converged(self) -> bool:
        return self.status != "cut-short"
