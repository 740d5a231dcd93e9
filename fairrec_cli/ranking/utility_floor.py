"""The constraint behind `--keep-utility`: total impact of at least V, priced by a multiplier t."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import Floats

_STEERING = 0.5
_ALL_BUT = 1e-9
"""Keeping all utility would starve items and need an infinite t, so this much may always go."""


@dataclass
class UtilityFloor:
    best_impact: Floats
    """Each item's impact under `max-relevance`."""
    share: float
    items: int
    tol: float
    bonus: float = 0.0
    """t, which is added to every item's price."""

    @property
    def required(self) -> float:
        """V."""
        return min(self.share, 1 - _ALL_BUT) * float(self.best_impact.sum())

    def steer(self, impact: Floats) -> None:
        """Raise t while utility is short, and lower it while there is some to spare.

        The utility given up falls about as 1/t. The aim is a little above V, by what a quarter of the
        tolerance buys, so that the policy ends on the right side of it.
        """
        most = float(self.best_impact.sum())
        usual_price, allowed = self.items / most, most - self.required
        margin = min(allowed / 2, self.tol * self.items / (4 * (self.bonus + usual_price)))
        overshoot = float(np.clip((most - impact.sum()) / (allowed - margin), 0.25, 4))
        steered = (self.bonus + usual_price) * overshoot**_STEERING - usual_price
        self.bonus = float(np.clip(steered, 0, usual_price / _ALL_BUT))

    def repair(self, impact: Floats) -> float:
        """Return how often to follow `max-relevance` instead, for utility to reach V."""
        short = self.required - float(impact.sum())
        return short / float(self.best_impact.sum() - impact.sum()) if short > 0 else 0.0
