"""Nash welfare: Saito and Joachims, 2022, on impact; Do, Corbett-Davies, Atif and Usunier, 2021, on exposure."""

import math
from dataclasses import dataclass

import numpy as np

from ...runtime.arrays import Floats
from ...runtime.errors import FairrecError, setting
from .base import Welfare

_LEAST_WEIGHT = 1e-30


@dataclass(frozen=True)
class Nash(Welfare):
    """`Σ m·log x` over the units whose weight m is above 0. It is -inf if one of them gets nothing."""

    weighted: bool = True
    tol: float = 1e-4

    def value(self, totals: Floats, weights: Floats) -> float:
        counted = weights > 0
        held = totals[0][counted]
        return float((weights[counted] * np.log(held)).sum()) if held.min() > 0 else -math.inf

    def gradient(self, totals: Floats, weights: Floats) -> Floats:
        """`m/x`, for totals above 0. Any of the units may be passed alone."""
        return weights / totals

    def proximal_step(self, totals: Floats, prices: Floats, stiffness: Floats, weights: Floats) -> Floats:
        """The new price p is `m/z` and `y - rho·(x - z)`, so it is the positive root of `p² - b·p - rho·m`."""
        b = prices - stiffness * totals
        larger_root = (np.abs(b) + np.hypot(b, 2 * np.sqrt(stiffness * weights))) / 2
        # The roots multiply to -rho·m, which gives the smaller one without cancellation.
        positive_root = np.divide(stiffness * weights, larger_root, out=larger_root.copy(), where=b < 0)
        return np.where(weights > 0, positive_root, 0.0)

    def conjugate(self, prices: Floats, weights: Floats) -> float:
        """`Σ m·(log(m/y) - 1)`."""
        counted = weights > 0
        return float((weights[counted] * (np.log(weights[counted] / prices[0][counted]) - 1)).sum())


def unit_weights(relevance: Floats, merit: float = 0.0) -> Floats:
    """Return m, given each unit's relevance summed over all the pairs that may be shown.

    Weights are in proportion to that sum to the power `merit`, and add up to 1. A unit without relevance has none.
    """
    if not (relevance > 0).any():
        raise FairrecError(
            f"No pair that may be shown has any relevance. Check the input and {setting('min_relevance')}."
        )
    if not np.isfinite(relevance.sum()):
        raise FairrecError("The relevance is too large to add up. Divide it by a constant.")
    weights = np.where(relevance > 0, np.maximum((relevance / relevance.max()) ** merit, _LEAST_WEIGHT), 0.0)
    return np.asarray(weights / weights.sum())
