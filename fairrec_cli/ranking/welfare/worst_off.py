"""The exposure of the poorest units: Do and Usunier, 2022, after the max-min fairness of Xu and colleagues."""

from dataclasses import dataclass

import numpy as np

from ...runtime.arrays import Floats
from .clipping import clip_to_sum
from .ranked import RankedWelfare

_PARTS = 5


@dataclass(frozen=True)
class WorstOff(RankedWelfare):
    """Five times the poorest fifth's share of exposure. A unit on the edge of that fifth counts in part."""

    def rank_prices(self, units: int, exposure: float) -> Floats:
        return np.asarray(np.clip(units / _PARTS - np.arange(units), 0, 1) * (_PARTS / exposure))

    def proximal_step(self, totals: Floats, prices: Floats, stiffness: Floats, weights: Floats) -> Floats:
        """Project `y - rho·x` on the prices that are from 0 to `5/Σx`, and whose mean is a fifth of that."""
        top = _PARTS / float(totals.sum())
        return clip_to_sum((prices - stiffness * totals).T, stiffness.T, 0.0, top, top * totals.shape[1] / _PARTS).T
