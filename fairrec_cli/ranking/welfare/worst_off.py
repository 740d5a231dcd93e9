"""The exposure of the poorest units: Do and Usunier, 2022, after the max-min fairness of Xu and colleagues."""

from dataclasses import dataclass

import numpy as np

from ...runtime.arrays import Floats
from .base import Welfare
from .clipping import clip_to_sum

_PARTS = 5


@dataclass(frozen=True)
class WorstOff(Welfare):
    """Five times the poorest fifth's share of exposure. A unit on the edge of that fifth counts in part."""

    ceiling: float = 1.0

    def value(self, totals: Floats, weights: Floats) -> float:
        units = totals.shape[1]
        inside = np.clip(units / _PARTS - np.arange(units), 0, 1)
        return float(_PARTS * (inside * np.sort(totals[0])).sum() / totals.sum())

    def proximal_step(self, totals: Floats, prices: Floats, stiffness: Floats, weights: Floats) -> Floats:
        """Project `y - rho·x` on the prices that are from 0 to `5/Σx`, and whose mean is a fifth of that."""
        top = _PARTS / float(totals.sum())
        return clip_to_sum((prices - stiffness * totals).T, stiffness.T, 0.0, top, top * totals.shape[1] / _PARTS).T
