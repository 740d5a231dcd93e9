"""Welfares that weigh each total by its rank, and the poorer more: Do and Usunier's generalised Gini welfares."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from ...runtime.arrays import Floats
from .base import Welfare


@dataclass(frozen=True)
class RankedWelfare(Welfare):
    """`Σ w[j]·sorted(x)[j]`, for weights w that never rise. Its prices are the hull of the permutations of w."""

    @abstractmethod
    def rank_prices(self, units: int, exposure: float) -> Floats:
        """Return w, from the poorest unit to the richest, given the sum of all totals."""

    def value(self, totals: Floats, weights: Floats) -> float:
        return float((self.rank_prices(totals.shape[1], float(totals.sum())) * np.sort(totals[0])).sum())

    def gradient(self, totals: Floats, weights: Floats) -> Floats:
        prices = np.empty_like(totals)
        prices[0, np.argsort(totals[0], kind="stable")] = self.rank_prices(totals.shape[1], float(totals.sum()))
        return prices
