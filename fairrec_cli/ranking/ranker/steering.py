"""The price of utility, steered so that the stream keeps just its floor."""

import math
from dataclasses import dataclass

LEAST_WORTH = 0.01
"""Even where the floor is slack, all of the utility is worth this much of the objective, so none goes for nothing."""
_MOST_WORTH = 1e6
_OVERDRAFT = 0.05
"""The share of the allowances so far that the stream may overspend at most."""
_LEAST_REQUESTS = 400
_AIM, _MOST_SAVED = 0.1, 1.5
"""Savings, in ranges. A range is as many allowances as the root of the number of requests remembered."""
_GENTLE = 0.2
"""How much the logarithm of the price rises as a range of savings is spent."""
_FIRM = 0.01
"""How much more it moves for each allowance by which savings would pass either of their limits."""
_LARGEST_STEP = 10.0
_SMOOTHING = 0.002


@dataclass
class Steering:
    """Keeps `Σ utility` just above `floor · Σ best`, and never lets it fall far below.

    A request's *allowance* is the `1 - floor` of its best utility that it may give up. A list may give up more only
    from what earlier lists saved, or from a small overdraft. That is the guarantee. A price that wavers wastes
    utility, so it moves gently to keep a little saved, and firmly only when savings reach a limit. Savings and price
    are bounded, so a long spell in which the floor is slack, or tight, leaves little to work off.
    """

    worth: float
    """The price of an average best list's utility, in the objective."""
    mean_best: float
    """The utility of a best list lately. Dividing by it keeps the price right if the scores change scale."""
    saved: float = 0.0
    """The utility delivered beyond the floor."""
    overdraft: float = 0.0
    """How far below 0 that may go."""
    requests: int = 0

    @property
    def price(self) -> float:
        """t: what one more of the utility per request is worth."""
        return self.worth / self.mean_best

    def needed(self, floor: float, best: float) -> float:
        """Return the least utility that the next list must have, if the most that it can have is `best`."""
        return floor * best - self.saved - self.overdraft

    def record(self, floor: float, best: float, wanted: float, delivered: float, half_life: float) -> None:
        """Count a list. `wanted` is the utility that it would have had if `needed` had not applied."""
        self.mean_best += _SMOOTHING * (min(best, _LARGEST_STEP * self.mean_best) - self.mean_best)
        self.requests += 1
        allowance = (1 - floor) * self.mean_best
        if not floor or not allowance:
            return
        reach = math.sqrt(_LEAST_REQUESTS + min(self.requests, half_life))
        one_range = reach * allowance
        if self.overdraft < one_range:
            self.overdraft += _OVERDRAFT * (1 - floor) * best
        before = min(self.saved, _MOST_SAVED * one_range)
        self.saved = min(before + delivered - floor * best, _MOST_SAVED * one_range)
        spent = _clip((before - self.saved) / allowance, reach)
        beyond = _clip((floor * best - wanted) / allowance - spent, _LARGEST_STEP)
        # A proportional-integral controller of the savings, with the gains that damp it critically.
        gain = _GENTLE / reach
        step = gain * spent + gain * _GENTLE / 4 * _clip(_AIM - self.saved / one_range, _MOST_SAVED) + _FIRM * beyond
        self.worth = min(max(self.worth * math.exp(step), LEAST_WORTH), _MOST_WORTH)

    def mix(self, other: "Steering", share: float) -> None:
        """Move a share of the way to another's price. Savings stay apart, or both would spend them."""
        self.worth *= (other.worth / self.worth) ** share
        self.mean_best += share * (other.mean_best - self.mean_best)


def _clip(value: float, limit: float) -> float:
    return -limit if value < -limit else limit if value > limit else value
