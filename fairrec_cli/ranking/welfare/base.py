"""What the solver, the records and the per-request ranker need to know of a welfare."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ...runtime.arrays import Floats, Mask


@dataclass(frozen=True)
class Welfare(ABC):
    """A concave measure W of how fairly the units' totals x are spread. More is fairer.

    Totals, prices and stiffness are arrays of groups × units, with one row unless the welfare is `by_group`.
    `weights` has one value per unit, from `unit_weights`. Lists are always filled, so each row of exposure has
    the same sum under every policy, and a welfare may treat that sum as a constant. A welfare that is neither
    `weighted` nor `by_group` is a `RankedWelfare`.
    """

    counts_impact: bool = False
    """Whether a unit's total is its impact, which is relevance × exposure, rather than its exposure."""
    by_group: bool = False
    """Whether each group of users has totals of its own."""
    weighted: bool = False
    """Whether it reads `weights`, and so honours `merit`. Such a welfare needs every weighted total above 0."""
    tol: float = 1e-3
    """The gap to solve to, unless another is asked for."""

    @abstractmethod
    def value(self, totals: Floats, weights: Floats) -> float:
        """Return W(x), which is the `objective` of a policy with these totals."""

    @abstractmethod
    def gradient(self, totals: Floats, weights: Floats) -> Floats:
        """Return what one more of each total adds to W. Where totals tie, it is one of the supergradients."""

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

    def ceiling(self, totals: Floats, weights: Floats, reachable: Mask) -> float:
        """Return a value that no policy exceeds, given any policy's totals and the units that can get anything.

        No spread of exposure is fairer than an even one, or than one in proportion to the weights.
        """
        if self.counts_impact:
            return math.inf
        due = np.where(reachable, weights if self.weighted else 1.0, 0.0)
        return self.value(totals.sum(axis=1, keepdims=True) * (due / due.sum()), weights)
