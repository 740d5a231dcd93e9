"""The constraint behind `keep_utility`: total impact of at least what is required, met by putting a price on it."""

from dataclasses import dataclass

import numpy as np

from ...runtime.arrays import Floats

_FIRST_GAIN, _LEAST_GAIN, _DAMPING = 0.5, 0.025, 0.8
_ALL_BUT = 1e-9
"""Keeping all utility would starve items and need an infinite price, so this much may always go."""


@dataclass
class UtilityFloor:
    """The floor, and the controller that searches for its price during the ascent."""

    best_impact: Floats
    """Each item's impact under `max-relevance`."""
    share: float
    """How much of that to keep."""
    items: int
    """How many items the objective is a mean over."""
    tol: float
    price: float = 0.0
    """The price of utility, which is added to every item's price of `1 / impact`."""
    gain: float = _FIRST_GAIN
    """How strongly the controller responds."""
    overspent: float = 1.0
    """The utility last given up, over what may be."""

    @property
    def required(self) -> float:
        """The least total impact that meets the floor."""
        return min(self.share, 1 - _ALL_BUT) * float(self.best_impact.sum())

    def worth(self, impact: Floats) -> float:
        """Return what this much impact is worth at the present price, in the objective's units."""
        return self.price * float(impact.sum()) / self.items

    def steer(self, impact: Floats) -> None:
        """Raise the price while utility is short, and lower it while there is some to spare.

        This is a proportional-integral controller on its logarithm, which calms down each time that it overshoots.
        It aims a little above the floor, by what a quarter of the tolerance buys, to end on the right side of it.
        """
        most = float(self.best_impact.sum())
        usual_price, allowed = self.items / most, most - self.required
        allowed -= min(allowed / 2, self.tol * self.items / (4 * (self.price + usual_price)))
        overspent = float(np.clip((most - impact.sum()) / allowed, 0.25, 4))
        if (overspent - 1) * (self.overspent - 1) < 0:
            self.gain = max(self.gain * _DAMPING, _LEAST_GAIN)
        steered = (self.price + usual_price) * (overspent**2 / self.overspent) ** self.gain - usual_price
        # By duality the best price is at most items / allowed. Far beyond it, the users' steps would freeze.
        self.price, self.overspent = float(np.clip(steered, 0, self.items / allowed)), overspent

    def repair(self, impact: Floats) -> float:
        """Return how often to follow `max-relevance` instead, for utility to reach the floor whatever the rounding."""
        short = self.required * (1 + 1e-11) - float(impact.sum())
        return short / float(self.best_impact.sum() - impact.sum()) if short > 0 else 0.0
