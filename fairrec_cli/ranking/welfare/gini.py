"""The Gini index of exposure, as a weighted sum of the sorted totals: Do and Usunier, 2022."""

from dataclasses import dataclass

import numpy as np

from ...runtime.arrays import Floats
from ._base import RankedWelfare


@dataclass(frozen=True)
class Gini(RankedWelfare):
    """`-Gini(x)`, which is `Σ w[j]·sorted(x)[j]` with `w[j] = (n + 1 - 2j) / (n·Σx)` for j from 1 to n."""

    def rank_prices(self, units: int, exposure: float) -> Floats:
        return np.asarray(np.arange(units - 1.0, -units, -2.0) / (units * exposure))


WELFARE = Gini()
