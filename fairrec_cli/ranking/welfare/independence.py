"""Lists that show each unit alike to every group of users: Usunier, Do and Dohmatob, 2022."""

from dataclasses import dataclass

import numpy as np

from ...runtime.arrays import Floats
from ._base import Welfare, clip_to_sum


@dataclass(frozen=True)
class Independence(Welfare):
    """`-½·Σ_p Σ_g |s[g, p] - median_g s[g, p]|`, where `s[g]` is group g's shares of its own exposure.

    With two groups, that is minus their total variation. A group that is shown nothing is left out.
    """

    by_group: bool = True

    def value(self, totals: Floats, weights: Floats) -> float:
        sums = totals.sum(axis=1, keepdims=True)
        served = sums[:, 0] > 0
        shares = totals[served] / sums[served]
        middle = shares[0] if len(shares) <= 2 else np.median(shares, axis=0)  # either of two is a median
        return 0.0 - float(np.abs(shares - middle).sum()) / 2

    def gradient(self, totals: Floats, weights: Floats) -> Floats:
        """Per share, ½ for the lower half of a unit's groups and -½ for the upper half."""
        sums = totals.sum(axis=1, keepdims=True)
        served = sums[:, 0] > 0
        rank = np.argsort(np.argsort(totals[served] / sums[served], axis=0), axis=0)
        prices = np.zeros_like(totals)
        prices[served] = np.sign(len(rank) - 1 - 2 * rank) / (2 * sums[served])
        return prices

    def proximal_step(self, totals: Floats, prices: Floats, rho: Floats, weights: Floats) -> Floats:
        """Project `y - rho·x` on the prices that, per share, are within ±½ and add up to 0 for each unit."""
        sums = totals.sum(axis=1, keepdims=True)
        served = sums[:, 0] > 0
        start, slope = ((prices - rho * totals) * sums)[served], (rho * sums**2)[served]
        if len(start) == 2:
            first = np.clip((start[0] * slope[1] - start[1] * slope[0]) / (slope[0] + slope[1]), -0.5, 0.5)
            per_share = np.stack((first, -first))
        else:
            per_share = clip_to_sum(start, slope, -0.5, 0.5, 0.0)
        stepped = np.zeros_like(prices)
        stepped[served] = per_share / sums[served]
        return stepped

    def conjugate(self, prices: Floats, totals: Floats, weights: Floats) -> float:
        return 0.0

    def headline(self, by_provider: bool) -> str:
        return "provider_dependence" if by_provider else "dependence"


WELFARE = Independence()
