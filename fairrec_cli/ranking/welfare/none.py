"""No aim at fairness beyond the rules: the most useful lists that obey them."""

from dataclasses import dataclass

import numpy as np

from ...runtime.arrays import Floats
from ._base import RankedWelfare


@dataclass(frozen=True)
class NoWelfare(RankedWelfare):
    """The units' totals are worth nothing, and the objective is the users' utility. `tol` is a share of the best."""

    is_utility: bool = True
    tol: float = 1e-4

    def rank_prices(self, units: int, exposure: float) -> Floats:
        return np.zeros(units)


WELFARE = NoWelfare()
