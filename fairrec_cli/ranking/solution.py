"""The settings for solving a market, and what a solver returns."""

import math
from dataclasses import dataclass
from typing import cast

from ..runtime.arrays import Floats
from ..runtime.errors import look_up, require, setting
from .policy import Policy
from .welfare import WELFARES

_BY_WELFARE = cast(float, None)


@dataclass(frozen=True)
class SolverSettings:
    """What to aim for, and how hard to try. Each solver's entry in `SOLVERS` says which of these it honours."""

    tol: float = _BY_WELFARE
    """The gap at which to stop. Left out, or None, it becomes the welfare's own."""
    max_iter: int | None = None
    eps: float = 1.0
    keep_utility: float | None = None
    """The share of `max-relevance`'s total utility to keep."""
    keep_each: float | None = None
    """The share of their own best utility that every user keeps."""
    welfare: str = "nash"
    merit: float = 0.0
    """The power of a unit's total relevance that weighs it in Nash welfare."""

    def __post_init__(self) -> None:
        welfare = look_up(WELFARES, self.welfare, "welfare")
        if self.tol is _BY_WELFARE:
            object.__setattr__(self, "tol", welfare.tol)
        require(0 < self.tol < math.inf, f"{setting('tol')} must be a finite number above 0.")
        require(self.max_iter is None or self.max_iter >= 1, f"{setting('max_iter')} must be at least 1.")
        require(0 < self.eps < math.inf, f"{setting('eps')} must be a finite number above 0.")
        require(
            self.keep_utility is None or 0 <= self.keep_utility <= 1, f"{setting('keep_utility')} must be from 0 to 1."
        )
        require(self.keep_each is None or 0 <= self.keep_each <= 1, f"{setting('keep_each')} must be from 0 to 1.")
        require(0 <= self.merit < math.inf, f"{setting('merit')} must be a finite number, 0 or more.")
        weighted = " or ".join(setting("welfare", name) for name, other in WELFARES.items() if other.weighted)
        require(welfare.weighted or not self.merit, f"{setting('merit')} applies only to {weighted}.")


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
class Solution:
    """A policy, with what the solver found out on its way."""

    policy: Policy
    converged: bool = True
    iterations: int = 0
    upper_bound: float = math.inf
    """A bound on the optimum that the solver proved on its way."""
    history: tuple[float, ...] = ()
    """The objective after each iteration."""
    excess_exposure: float | None = None
    """For `exposure-fair`, the share of all exposure that goes to items beyond their due."""
    prices: Prices | None = None
    gap: float | None = None
    """The proven gap, where it is not `upper_bound` less the objective.

    That is when a floor of 1 leaves a unit no way to gain anything, so that Nash welfare and its bound are both
    -inf. The policy is then the fairest to the other units, and this gap is of their welfare.
    """
