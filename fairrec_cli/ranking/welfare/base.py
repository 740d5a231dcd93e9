"""What the solver, the records and the per-request ranker need to know of a welfare."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

from ...runtime.arrays import Floats


@dataclass(frozen=True)
class Welfare(ABC):
    """A concave measure W of how fairly the units' totals x are spread. More is fairer.

    Totals, prices and stiffness are arrays of groups × units, with one row unless the welfare is `by_group`.
    `weights` has one value per unit, from `unit_weights`. Lists are always filled, so each row of exposure has
    the same sum under every policy, and a welfare may treat that sum as a constant.
    """

    counts_impact: bool = False
    """Whether a unit's total is its impact, which is relevance × exposure, rather than its exposure."""
    by_group: bool = False
    """Whether each group of users has totals of its own."""
    weighted: bool = False
    """Whether it reads `weights`, and so honours `merit`. Such a welfare needs every weighted total above 0."""
    tol: float = 1e-3
    """The gap to solve to, unless another is asked for."""
    ceiling: float = math.inf
    """The value of perfect fairness, if there is one."""

    @abstractmethod
    def value(self, totals: Floats, weights: Floats) -> float:
        """Return W(x), which is the `objective` of a policy with these totals."""

    @abstractmethod
    def proximal_step(self, totals: Floats, prices: Floats, stiffness: Floats, weights: Floats) -> Floats:
        """Return new prices: W's gradient at the z that maximises `W(z) - y·z - Σ rho·(z - x)² / 2`.

        They equal `y - rho·(x - z)`, so a unit that has less than its target z gets a higher price.
        The old prices y may be any numbers. The stiffness rho is positive.
        """

    def conjugate(self, prices: Floats, weights: Floats) -> float:
        """Return the most that `W(x) - y·x` can be, for prices from `proximal_step` or a mean of such prices.

        It is 0 for a welfare that is the least of `y·x` over a set of prices.
        """
        return 0.0
