"""The Gini index of exposure, as a weighted sum of the sorted totals: Do and Usunier, 2022."""

from dataclasses import dataclass

import numpy as np

from ...runtime.arrays import Floats
from .ranked import RankedWelfare

_MOST_SORTS = 200


@dataclass(frozen=True)
class Gini(RankedWelfare):
    """`-Gini(x)`, which is `Σ w[j]·sorted(x)[j]` with `w[j] = (n + 1 - 2j) / (n·Σx)` for j from 1 to n."""

    def rank_prices(self, units: int, exposure: float) -> Floats:
        return np.asarray(np.arange(units - 1.0, -units, -2.0) / (units * exposure))

    def proximal_step(self, totals: Floats, prices: Floats, stiffness: Floats, weights: Floats) -> Floats:
        """Project `y - rho·x` on the hull of the permutations of w, in the metric `1/rho`.

        Given the order of the targets z, that is one isotonic regression. The order is right once the prices
        fall within each run of equal targets, so those runs are sorted by price until they do. If all units
        have the same stiffness, the first order is already right.
        """
        from scipy.optimize import isotonic_regression  # slow to import, and most users of a welfare only measure

        by_rank, rho = self.rank_prices(totals.shape[1], float(totals.sum())), stiffness[0]
        start = prices[0] - rho * totals[0]
        order = np.argsort(totals[0] - prices[0] / rho.min())
        for _ in range(_MOST_SORTS):
            ordered, slope = start[order], rho[order]
            fit = isotonic_regression((by_rank - ordered) / slope, weights=slope)
            stepped = ordered + slope * fit.x
            run = np.repeat(np.arange(len(fit.blocks) - 1), np.diff(fit.blocks))
            key = run - stepped / (3 * np.abs(stepped).max() or 1)
            if (key[1:] >= key[:-1] - 1e-11).all() or rho.min() == rho.max():
                break
            order = order[np.argsort(key)]
        else:  # rounding kept the order from settling, and a step with one stiffness gives valid prices too
            return self.proximal_step(totals, prices, np.full_like(stiffness, rho.min()), weights)
        result = np.empty_like(prices)
        result[0, order] = stepped
        return result
