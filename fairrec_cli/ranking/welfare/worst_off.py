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

    def value(self, totals: Floats, weights: Floats) -> float:
        return float((_rank_prices(totals) * np.sort(totals[0])).sum())

    def gradient(self, totals: Floats, weights: Floats) -> Floats:
        prices = np.empty_like(totals)
        prices[0, np.argsort(totals[0], kind="stable")] = _rank_prices(totals)
        return prices

    def proximal_step(self, totals: Floats, prices: Floats, stiffness: Floats, weights: Floats) -> Floats:
        """Project `y - rho·x` on the prices that are from 0 to `5/Σx`, and whose mean is a fifth of that."""
        top = _PARTS / float(totals.sum())
        return clip_to_sum((prices - stiffness * totals).T, stiffness.T, 0.0, top, top * totals.shape[1] / _PARTS).T


def _rank_prices(totals: Floats) -> Floats:
    """Return each total's weight in the welfare, from the poorest unit to the richest."""
    units = totals.shape[1]
    return np.asarray(np.clip(units / _PARTS - np.arange(units), 0, 1) * (_PARTS / float(totals.sum())))
