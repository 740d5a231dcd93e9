"""The units' side of a round: from the totals that users have made to new prices, and how stiff each should be.

The bound holds at any prices, so the rules here decide only how many rounds a solution takes. Their numbers come from
trials on real and invented markets. The bold rules fade as rounds go by, which leaves the plain method of multipliers.
"""

import math
from dataclasses import dataclass

import numpy as np

from ....runtime.arrays import Floats
from ...welfare import Welfare

_FIRST_FIRMNESS, _LEAST_FIRMNESS, _MOST_FIRMNESS = 0.5, 0.02, 1e9
_BALANCING = 0.22
_USUAL_PACE, _LEAST_PACE, _MOST_PACE = 0.8, 0.1, 2.7
_BOLD_ROUNDS, _FADING = 15, 0.85
_SMOOTHING = 0.5
_LANDING_PACE, _LANDING_ERROR, _LAST_LANDING = 6.0, 0.02, 40


@dataclass(frozen=True)
class _Point:
    """Where the steering stood when a floor on utility had been solved for."""

    allowance: float
    utility_price: float
    prices: Floats
    totals: Floats


class Steering:
    """The prices y of the cells and t of the utility, with how far each total is past its target.

    Args:
        welfare: What to maximise.
        weights: The units' weights.
        totals: Those of `max-relevance`, from which the users start.
        most: The utility of `max-relevance`.
        allowance: How much of that utility may be given up.
    """

    def __init__(self, welfare: Welfare, weights: Floats, totals: Floats, most: float, allowance: float) -> None:
        self.welfare, self.weights, self.most = welfare, weights, most
        self.totals, self.excess = totals, np.zeros_like(totals)
        self.firmness = _FIRST_FIRMNESS
        """A factor on the stiffness of all cells."""
        self.alarm = np.zeros_like(totals)
        """High for a unit that has lately had nothing. It stiffens the price of one whose logarithm counts."""
        self.earlier: _Point | None = None
        # A logarithm buys the same gain with each share of what it may spend. The others run out of cheap gains.
        self.utility_price = 0.3 / allowance if welfare.weighted else 0.4 / math.sqrt(allowance * most)
        if welfare.weighted:
            # A unit that has nothing starts at about the price that would get it into a list.
            entry_price = (1 + self.utility_price * most) / totals.sum()
            self.prices = welfare.gradient(totals + weights / entry_price + (weights == 0), weights)
        else:
            self.prices = welfare.proximal_step(totals, self.excess, self._suitable_stiffness(), weights)
        self._begin(allowance, utility_excess=0.0)

    def _begin(self, allowance: float, utility_excess: float) -> None:
        self.allowance, self.utility_excess = allowance, utility_excess
        self.rounds, self.boldness = 0, 1.0
        self.pace, self.error = _USUAL_PACE, 0.0
        """Each round adds `pace·error` to log t, where the error is the log of what is spent over what should be."""
        self.stiffness = self._suitable_stiffness()
        self.mean = np.append(self.prices, self.utility_price)
        """A running mean of y and t. Prices jitter from round to round, and their mean gives the tighter bound."""

    def move_on(self, allowance: float) -> None:
        """Turn to a larger allowance, by carrying on the trend from the last two, or else a usual one."""
        now, earlier = _Point(self.allowance, self.utility_price, self.prices, self.totals), self.earlier
        distance = math.log(allowance / now.allowance)
        if earlier and earlier.allowance < now.allowance:
            ahead = min(distance / math.log(now.allowance / earlier.allowance), 2.0)
            factor = min(now.utility_price / earlier.utility_price, 1.0) ** ahead
        else:
            earlier, ahead = now, 0.0
            factor = math.exp(-distance * (0.8 if self.welfare.weighted else 0.4))
        self.firmness = min(max(self.firmness, _FIRST_FIRMNESS), 2 * _FIRST_FIRMNESS)
        self.earlier, self.utility_price = now, factor * now.utility_price
        if self.welfare.weighted and ahead:
            trend = np.divide(now.prices, earlier.prices, out=np.ones_like(now.prices), where=self.weights > 0)
            self.prices = now.prices * trend**ahead
            self.excess = self.totals - self._nash_targets()
        else:
            trend = now.prices - earlier.prices * (now.utility_price / earlier.utility_price)
            self._step_cells(factor * (now.prices + ahead * trend), factor * self.stiffness)
            if ahead:
                self.excess = ahead * (earlier.totals - now.totals)
        self._begin(allowance, utility_excess=allowance - now.allowance)

    def terms(self, settled: bool) -> tuple[Floats, Floats]:
        """Return the prices of the moment, `y - rho·(x - z)`, and the stiffness rho, each ending with the utility's.

        Once all else has `settled`, a stiff t lands the utility on its target.
        """
        if settled and abs(self.error) < _LANDING_ERROR and self.rounds < _LAST_LANDING:
            pace, self.pace = _LANDING_PACE, _LANDING_PACE / 2
            self.utility_excess = -self.error * self.allowance
        else:  # while the cells' prices follow t, they share the work of holding the utility to its target
            self.pace = min(self.pace, _MOST_PACE)
            pace = (1 - 0.8 * self.boldness) * self.pace
        stiffness = np.append(self.stiffness, pace * self.utility_price / self.allowance)
        excess = np.append(self.excess, self.utility_excess)
        return np.append(self.prices, self.utility_price) - stiffness * excess, stiffness

    def step(self, totals: Floats, overspent: float, least_price: float) -> None:
        """Set new prices, given the utility given up as a multiple of what should be, and how low t may go."""
        self.totals, self.rounds = totals, self.rounds + 1
        if self.welfare.weighted:
            self.alarm = np.where(totals > 0, 0.8 * self.alarm, np.clip(2 * self.alarm, 1, 4))
        if self.rounds > _BOLD_ROUNDS:
            self.boldness *= _FADING
        # A list depends on y/t alone. So when t moves, prices that move with it leave the totals where they were.
        factor = self._step_utility(overspent, least_price) ** self.boldness
        prices, stiffness = factor * self.prices, factor * self.stiffness
        if factor < 1 and self.welfare.weighted and not self.welfare.counts_impact:
            prices += (1 - factor) * (self.prices * totals).sum() / totals.sum()  # a common part changes no list
        self._step_cells(prices, stiffness)
        # Later on the stiffness changes ever more slowly, as one that never rests can keep the prices swinging.
        self.stiffness = stiffness * (self._suitable_stiffness() / stiffness) ** min(1, 20 / self.rounds)
        if self.welfare.weighted:
            self.stiffness = np.maximum(self.stiffness, self._log_stiffness(self.alarm))
        if self.welfare.weighted:
            self.mean *= factor
        self.mean += _SMOOTHING * (np.append(self.prices, self.utility_price) - self.mean)

    def _step_utility(self, overspent: float, least_price: float) -> float:
        """Raise t if too much is spent, and else lower it. Return the factor. The pace falls at each overshoot."""
        error = math.log(min(max(overspent, 0.25), 4))
        if error * self.error < 0:
            self.pace = min(max(0.8 * self.pace, _LEAST_PACE), _USUAL_PACE)
        elif abs(error) > 0.8 * abs(self.error):
            self.pace = min(1.2 * self.pace, _MOST_PACE)
        factor = max(min(max(math.exp(self.pace * error), 0.5), 2), least_price / self.utility_price)
        self.error, self.utility_price = error, factor * self.utility_price
        self.utility_excess = (1 - factor) / self.pace * self.allowance
        return factor

    def _step_cells(self, prices: Floats, stiffness: Floats) -> None:
        self.prices = self.welfare.proximal_step(self.totals, prices, stiffness, self.weights)
        self.excess = (prices - self.prices) / stiffness

    def balance(self, units_gap: float, users_gap: float) -> None:
        """Stiffen the prices if totals are further from their targets than users from their best, or else soften."""
        ratio = (max(units_gap, 0) + 1e-15) / (max(users_gap, 0) + 1e-15)
        change = min(max(ratio, 0.25), 4) ** (_BALANCING / (1 + self.rounds / 30))
        self.firmness = min(max(self.firmness * change, _LEAST_FIRMNESS), _MOST_FIRMNESS)

    def _nash_targets(self) -> Floats:
        """Return z, which is `m/y`. A unit without weight is content with what it has."""
        return np.asarray(np.divide(self.weights, self.prices, out=self.totals.copy(), where=self.weights > 0))

    def _suitable_stiffness(self) -> Floats:
        """A price should be about as stiff as its total is slow to answer it.

        A total x draws on about x users, whose gains are spread about as widely as `t·r`, which suggests `t·r/x`.
        """
        spread: Floats | float = self.utility_price * self.most / float(self.totals.sum())
        if not self.welfare.weighted:
            return np.asarray(self.firmness * spread / (1 + np.maximum(self.totals, self.totals - self.excess)))
        if self.welfare.counts_impact:
            spread = spread + self.prices
        return self.firmness * spread / (1 + self._nash_targets()) + self._log_stiffness(min(1, 2 * self.firmness))

    def _log_stiffness(self, share: Floats | float) -> Floats:
        """Return a share of the logarithm's own curvature `y/z`, which a total needs if it rests on a single user."""
        target = self._nash_targets()
        return share * np.divide(self.prices, target * (1 + target), out=np.zeros_like(target), where=self.weights > 0)
