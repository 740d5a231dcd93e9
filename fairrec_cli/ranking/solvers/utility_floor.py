"""The constraint behind `keep_utility`: total impact of at least V, priced by a multiplier t."""

from dataclasses import dataclass

import numpy as np

from ...runtime.arrays import Floats

_FIRST_GAIN, _LEAST_GAIN, _DAMPING = 0.5, 0.025, 0.8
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
    gain: float = _FIRST_GAIN
    overspent: float = 1.0
    """The utility last given up, over what may be."""

    @property
    def required(self) -> float:
        """V."""
        return min(self.share, 1 - _ALL_BUT) * float(self.best_impact.sum())

    def steer(self, impact: Floats) -> None:
        """Raise t while utility is short, and lower it while there is some to spare.

        This is a proportional-integral controller on log t, which calms down each time that it overshoots.
        It aims a little above V, by what a quarter of the tolerance buys, to end on the right side of it.
        """
        most = float(self.best_impact.sum())
        usual_price, allowed = self.items / most, most - self.required
        allowed -= min(allowed / 2, self.tol * self.items / (4 * (self.bonus + usual_price)))
        overspent = float(np.clip((most - impact.sum()) / allowed, 0.25, 4))
        if (overspent - 1) * (self.overspent - 1) < 0:
            self.gain = max(self.gain * _DAMPING, _LEAST_GAIN)
        steered = (self.bonus + usual_price) * (overspent**2 / self.overspent) ** self.gain - usual_price
        # By duality the best t is at most items / allowed. Far beyond it, the users' steps would freeze.
        self.bonus, self.overspent = float(np.clip(steered, 0, self.items / allowed)), overspent

    def repair(self, impact: Floats) -> float:
        """Return how often to follow `max-relevance` instead, for utility to reach V whatever the rounding."""
        short = self.required * (1 + 1e-11) - float(impact.sum())
        return short / float(self.best_impact.sum() - impact.sum()) if short > 0 else 0.0
