"""The price of utility, steered so that the stream keeps just its floor."""

import math
from dataclasses import dataclass

LEAST_WORTH = 0.01
"""Even where the floor is slack, all of the utility is worth this much of the objective, so none goes for nothing."""
_MOST_WORTH = 1e6
_QUICK, _SLOW = 0.02, 1e-4
_RESERVE, _MOST_SAVED = 10.0, 50.0
_LARGEST_STEP = 10.0
_SMOOTHING = 0.005


@dataclass
class Steering:
    """Holds `Σ utility ≥ floor · Σ best` after every request, and gives up nearly all that this allows.

    A list may fall short of the floor only by what earlier lists saved, which is the guarantee. To make that limit
    bind rarely, the price of utility follows each list's shortfall, and more slowly keeps some savings in reserve.
    Both are measured in *allowances*: the `1 - floor` of an average best list that a request may give up. Savings
    and price are bounded, so a long spell in which the floor is slack, or tight, leaves nothing to work off.
    """

    worth: float
    """The price of an average best list's utility, in the objective."""
    mean_best: float
    """The utility of a best list lately. Dividing by it keeps the price right if the scores change scale."""
    saved: float = 0.0
    """The utility delivered beyond the floor."""

    @property
    def price(self) -> float:
        """t: what one more of the utility per request is worth."""
        return self.worth / self.mean_best

    def needed(self, floor: float, best: float) -> float:
        """Return the least utility that the next list must have, if the most that it can have is `best`."""
        return floor * best - self.saved

    def record(self, floor: float, best: float, wanted: float, delivered: float) -> None:
        """Count a list. `wanted` is the utility that it would have had if `needed` had not applied."""
        self.mean_best += _SMOOTHING * (min(best, _LARGEST_STEP * self.mean_best) - self.mean_best)
        allowance = (1 - floor) * self.mean_best
        if not floor or not allowance:
            return
        self.saved = min(max(self.saved + delivered - floor * best, 0.0), _MOST_SAVED * allowance)
        shortfall = min(max((floor * best - wanted) / allowance, -_LARGEST_STEP), _LARGEST_STEP)
        step = _QUICK * shortfall + _SLOW * (_RESERVE - self.saved / allowance)
        self.worth = min(max(self.worth * math.exp(step), LEAST_WORTH), _MOST_WORTH)

    def mix(self, other: "Steering", share: float) -> None:
        """Move a share of the way to another's price. Savings stay apart, or both would spend them."""
        self.worth *= (other.worth / self.worth) ** share
        self.mean_best += share * (other.mean_best - self.mean_best)
