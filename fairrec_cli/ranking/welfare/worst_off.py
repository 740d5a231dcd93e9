"""The exposure of the poorest units: Do and Usunier, 2022, after the max-min fairness of Xu and colleagues."""

from dataclasses import dataclass

import numpy as np

from ...runtime.arrays import Floats, Mask
from ...runtime.errors import FairrecError, setting
from ._base import RankedWelfare, clip_to_sum

_PARTS = 5


@dataclass(frozen=True)
class WorstOff(RankedWelfare):
    """Five times the poorest fifth's share of exposure. A unit on the edge of that fifth counts in part."""

    higher_is_fairer: bool = True

    def rank_prices(self, units: int, exposure: float) -> Floats:
        return np.asarray(np.clip(units / _PARTS - np.arange(units), 0, 1) * (_PARTS / exposure))

    def proximal_step(self, totals: Floats, prices: Floats, rho: Floats, weights: Floats) -> Floats:
        """Project `y - rho·x` on the prices that are from 0 to `5/Σx`, and whose mean is a fifth of that."""
        top = _PARTS / float(totals.sum())
        return clip_to_sum((prices - rho * totals).T, rho.T, 0.0, top, top * totals.shape[1] / _PARTS).T

    def headline(self, by_provider: bool) -> str:
        return "worst_off_share"

    def require_something_to_gain(self, reachable: Mask) -> None:
        if _PARTS * (unreachable := int((~reachable).sum())) >= len(reachable):
            raise FairrecError(
                f"{unreachable:,} of the {len(reachable):,} items or providers may be shown to no user, so the poorest "
                "fifth gets nothing whatever the lists. "
                f"Give users more candidates, exclude less, or use {setting('welfare', 'gini')}."
            )


WELFARE = WorstOff()
