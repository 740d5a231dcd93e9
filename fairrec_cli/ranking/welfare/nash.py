"""Nash welfare of impact: Saito and Joachims, 2022."""

import math
from dataclasses import dataclass

import numpy as np

from ...runtime.arrays import Floats, Mask
from ._base import Welfare


@dataclass(frozen=True)
class Nash(Welfare):
    """`Σ m·log x` over the units whose weight m is above 0. It is -inf if one of them gets nothing."""

    logarithmic: bool = True
    tol: float = 1e-4

    def value(self, totals: Floats, weights: Floats) -> float:
        counted = weights > 0
        held = totals[0][counted]
        return float((weights[counted] * np.log(held)).sum()) if held.min() > 0 else -math.inf

    def gradient(self, totals: Floats, weights: Floats) -> Floats:
        """`m/x`, for totals above 0. Any of the units may be passed alone."""
        return weights / totals

    def proximal_step(self, totals: Floats, prices: Floats, rho: Floats, weights: Floats) -> Floats:
        """The new price p is `m/z` and `y - rho·(x - z)`, so it is the positive root of `p² - b·p - rho·m`."""
        b = prices - rho * totals
        larger_root = (np.abs(b) + np.hypot(b, 2 * np.sqrt(rho * weights))) / 2
        # The roots multiply to -rho·m, which gives the smaller one without cancellation.
        positive_root = np.divide(rho * weights, larger_root, out=larger_root.copy(), where=b < 0)
        return np.where(weights > 0, positive_root, 0.0)

    def conjugate(self, prices: Floats, totals: Floats, weights: Floats) -> float:
        """`Σ m·(log(m/y) - 1)`."""
        counted = weights > 0
        return float((weights[counted] * (np.log(weights[counted] / prices[0][counted]) - 1)).sum())

    def ceiling(self, totals: Floats, weights: Floats, reachable: Mask) -> float:
        """No spread of exposure is fairer than one in proportion to the weights. Impact has no fixed sum."""
        if self.counts_impact:
            return math.inf
        due = np.where(reachable, weights, 0.0)
        return self.value(totals.sum(axis=1, keepdims=True) * (due / due.sum()), weights)


WELFARE = Nash(counts_impact=True)
