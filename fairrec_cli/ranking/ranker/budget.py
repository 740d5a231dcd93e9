"""The price of utility, steered so that the stream keeps just its floor."""

import math
from dataclasses import dataclass

from .fit import Fit

_LEAST_LIST_PRICE = 0.01
"""Even where the floor is slack, all of the utility counts for this much of the objective, so none goes for nothing."""
_MOST_LIST_PRICE = 1e6
_DEFICIT_SHARE = 0.05
"""The share of the allowances so far that the stream may overspend at most."""
_LEAST_REQUESTS = 400
_AIM, _MOST_SURPLUS = 0.1, 1.5
"""Surpluses, in ranges. A range is as many allowances as the root of the number of requests remembered."""
_GENTLE_GAIN = 0.2
"""How much the logarithm of the price rises as a range of surplus is spent."""
_FIRM_GAIN = 0.01
"""How much more it moves for each allowance by which the surplus would pass either of its limits."""
_LARGEST_STEP = 10.0
_SMOOTHING = 0.002


@dataclass
class UtilityBudget:
    """Keeps `Σ utility` just above `floor · Σ best`, and never lets it fall far below.

    A request's *allowance* is the `1 - floor` of its best utility that it may give up. A list may give up more only
    from the surplus of earlier lists, or by running a small deficit. That is the guarantee. A price that wavers wastes
    utility, so it moves gently to keep a little surplus, and firmly only when that reaches a limit. Surplus and price
    are bounded, so a long spell in which the floor is slack, or tight, leaves little to work off.
    """

    list_price: float
    """The price of an average best list's utility, in the objective."""
    mean_best: float
    """The utility of a best list lately. Dividing by it keeps the price right if the scores change scale."""
    surplus: float = 0.0
    """The utility delivered beyond the floor."""
    most_deficit: float = 0.0
    """How far below 0 that may go."""
    requests: int = 0
    objective_scale: float = 1.0
    """The size of the objective, to which the limits of `list_price` are relative."""

    @staticmethod
    def starting_from(fit: Fit) -> "UtilityBudget":
        """Logarithms and shares have a size of about 1. Any other welfare's is what a list costs at its prices."""
        scale = 1.0
        if fit.pricing == "whole gradient":
            scale = float(fit.group_shares @ (abs(fit.unit_prices) * fit.rates).sum(axis=1)) or 1.0
        list_price = max(fit.utility_price * fit.mean_best, _LEAST_LIST_PRICE * scale)
        return UtilityBudget(list_price, fit.mean_best, objective_scale=scale)

    @property
    def price(self) -> float:
        """t: what one more of the utility per request adds to the objective."""
        return self.list_price / self.mean_best

    def needed(self, floor: float, best: float) -> float:
        """Return the least utility that the next list must have, if the most that it can have is `best`."""
        return floor * best - self.surplus - self.most_deficit

    def record(self, floor: float, best: float, unrepaired: float, delivered: float, half_life: float) -> None:
        """Count a list. `unrepaired` is the utility that it would have had if `needed` had not applied."""
        self.mean_best += _SMOOTHING * (min(best, _LARGEST_STEP * self.mean_best) - self.mean_best)
        self.requests += 1
        allowance = (1 - floor) * self.mean_best
        if not floor or not allowance:
            return
        reach = math.sqrt(_LEAST_REQUESTS + min(self.requests, half_life))
        one_range = reach * allowance
        if self.most_deficit < one_range:
            self.most_deficit += _DEFICIT_SHARE * (1 - floor) * best
        before = min(self.surplus, _MOST_SURPLUS * one_range)
        self.surplus = min(before + delivered - floor * best, _MOST_SURPLUS * one_range)
        spent = _clip((before - self.surplus) / allowance, reach)
        beyond = _clip((floor * best - unrepaired) / allowance - spent, _LARGEST_STEP)
        # A proportional-integral controller of the surplus, with the gains that damp it critically.
        gain, error = _GENTLE_GAIN / reach, _clip(_AIM - self.surplus / one_range, _MOST_SURPLUS)
        step = gain * spent + gain * _GENTLE_GAIN / 4 * error + _FIRM_GAIN * beyond
        least, most = _LEAST_LIST_PRICE * self.objective_scale, _MOST_LIST_PRICE * self.objective_scale
        self.list_price = min(max(self.list_price * math.exp(step), least), most)

    def give_up_savings(self) -> None:
        """Leave nothing to spend that earlier lists saved. Replicas that start from one state would each spend it."""
        self.surplus = min(self.surplus, 0.0)
        self.most_deficit = min(self.most_deficit, -self.surplus)

    def mix(self, other: "UtilityBudget", share: float) -> None:
        """Move a share of the way to another's price. Surpluses stay apart, or both would spend them."""
        self.list_price *= (other.list_price / self.list_price) ** share
        self.mean_best += share * (other.mean_best - self.mean_best)


def guaranteed_share(floor: float) -> float:
    """Return the share of the best utility that a stream has kept at every moment."""
    return floor - _DEFICIT_SHARE * (1 - floor)


def _clip(value: float, limit: float) -> float:
    return -limit if value < -limit else limit if value > limit else value
