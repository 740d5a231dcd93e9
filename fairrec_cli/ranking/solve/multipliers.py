"""The units' side of `admm`'s rounds: from the totals that users have made to new prices, and to each one's rho.

Rho is the penalty parameter: how far a price falls for each one that its total is past its target. The bound holds at
any prices, so the rules here decide only how many rounds a solution takes. Their numbers come from trials on real and
invented markets. The rules that hasten the first rounds fade, which leaves the plain method of multipliers.
"""

import math
from dataclasses import dataclass

import numpy as np

from ...runtime.arrays import Floats
from ..welfare import Welfare

_FIRST_RHO_SCALE, _LEAST_RHO_SCALE, _MOST_RHO_SCALE = 0.5, 0.02, 1e9
_BALANCING = 0.22
_USUAL_STEP, _LEAST_STEP, _MOST_STEP = 0.8, 0.1, 2.7
_COUPLED_ROUNDS, _FADING = 15, 0.85
_SMOOTHING = 0.5
_MOST_WORTH = 1000.0
"""No budget is worth so much of a welfare. A whole list that is stuck below the floor would raise t for ever."""
_LANDING_STEP, _LANDING_ERROR, _LAST_LANDING = 6.0, 0.02, 40


@dataclass(frozen=True)
class _Point:
    """Where the multipliers stood when a floor on utility had been solved for."""

    budget: float
    utility_price: float
    prices: Floats
    totals: Floats


def multipliers_for(welfare: Welfare, weights: Floats, totals: Floats, most: float, budget: float) -> "Multipliers":
    """Return the multipliers to start from.

    Args:
        welfare: What to maximise.
        weights: The units' weights.
        totals: Those of `max-relevance`, from which the users start.
        most: The utility of `max-relevance`.
        budget: How much of that utility may be given up.
    """
    kind = UtilityMultipliers if welfare.is_utility else LogMultipliers if welfare.logarithmic else Multipliers
    return kind(welfare, weights, totals, most, budget)


class Multipliers:
    """The prices y of the cells and t of the utility, with how far each total x is past its target z."""

    _TYPICAL_FALL = 0.4
    """The power of the budget by which t usually falls as the budget grows."""

    def __init__(self, welfare: Welfare, weights: Floats, totals: Floats, most: float, budget: float) -> None:
        self.welfare, self.weights, self.most = welfare, weights, most
        self.totals, self.excess = totals, np.zeros_like(totals)
        self.rho_scale = _FIRST_RHO_SCALE
        """A factor on the rho of all cells."""
        self.pace = 1.0
        """A factor on the prices' steps. They would swing at their full pace, if few users answer them in a round."""
        self.earlier: _Point | None = None
        self._set_first_prices(budget)
        self._begin(budget, utility_excess=0.0)

    def _set_first_prices(self, budget: float) -> None:
        """The cheap gains run out, so t falls only with the root of the budget."""
        self.utility_price = 0.4 / math.sqrt(budget * self.most)
        self.prices = self.welfare.proximal_step(self.totals, self.excess, self._suitable_rho(), self.weights)

    def _begin(self, budget: float, utility_excess: float) -> None:
        self.budget, self.utility_excess, self.rounds = budget, utility_excess, 0
        self.coupling = 1.0
        """How much of each change in t the cells' prices follow."""
        self.step_size, self.error = _USUAL_STEP, 0.0
        """Each round adds their product to log t. The error is the log of what is spent over what should be."""
        self.rho = self._suitable_rho()
        self.mean = np.append(self.prices, self.utility_price)
        """A running mean of y and t. Prices jitter from round to round, and their mean gives the tighter bound."""

    def move_on(self, budget: float) -> None:
        """Turn to a larger budget, by carrying on the trend from the last two, or else a usual one."""
        now, earlier = _Point(self.budget, self.utility_price, self.prices, self.totals), self.earlier
        distance = math.log(budget / now.budget)
        if earlier and earlier.budget < now.budget:
            ahead = min(distance / math.log(now.budget / earlier.budget), 2.0)
            factor = min(now.utility_price / earlier.utility_price, 1.0) ** ahead
        else:
            earlier, ahead, factor = now, 0.0, math.exp(-distance * self._TYPICAL_FALL)
        self.rho_scale = min(max(self.rho_scale, _FIRST_RHO_SCALE), 2 * _FIRST_RHO_SCALE)
        self.earlier, self.utility_price = now, factor * now.utility_price
        self._extrapolate(earlier, now, ahead, factor)
        self._begin(budget, utility_excess=budget - now.budget)

    def _extrapolate(self, earlier: _Point, now: _Point, ahead: float, factor: float) -> None:
        """Set the prices to expect so many times as far `ahead` as the last move went. `factor` is the one on t."""
        trend = now.prices - earlier.prices * (now.utility_price / earlier.utility_price)
        self._step_cells(factor * (now.prices + ahead * trend), factor * self.rho)
        if ahead:
            self.excess = ahead * (earlier.totals - now.totals)

    def terms(self, settled: bool) -> tuple[Floats, Floats]:
        """Return the prices of the moment, `y - rho·(x - z)`, and rho, each ending with the utility's.

        Once all else has `settled`, a large rho lands the utility on its target.
        """
        if settled and abs(self.error) < _LANDING_ERROR and self.rounds < _LAST_LANDING:
            step_size, self.step_size = _LANDING_STEP, _LANDING_STEP / 2
            self.utility_excess = -self.error * self.budget
        else:  # while the cells' prices follow t, they share the work of holding the utility to its target
            self.step_size = min(self.step_size, _MOST_STEP)
            step_size = (1 - 0.8 * self.coupling) * self.step_size
        rho = np.append(self.rho, step_size * self.utility_price / self.budget)
        excess = np.append(self.excess, self.utility_excess)
        return np.append(self.prices, self.utility_price) - rho * excess, rho

    def step(self, totals: Floats, overspent: float, least_price: float) -> None:
        """Set new prices, given the utility given up as a multiple of what should be, and how low t may go."""
        self.totals, self.rounds = totals, self.rounds + 1
        if self.rounds > _COUPLED_ROUNDS:
            self.coupling *= _FADING
        # A list depends on y/t alone. So when t moves, prices that move with it leave the totals where they were.
        factor = self._step_utility(overspent, least_price) ** self.coupling
        self._step_from(factor * self.prices, factor)
        self.mean += _SMOOTHING * (np.append(self.prices, self.utility_price) - self.mean)

    def _step_from(self, prices: Floats, factor: float) -> None:
        """Take the cells' step from prices that have followed t by `factor`, and adapt rho."""
        rho = factor * self.rho
        self._step_cells(prices, rho)
        # Later on rho changes ever more slowly, as one that never rests can keep the prices swinging.
        self.rho = rho * (self._suitable_rho() / rho) ** min(1, 20 / self.rounds)

    def _step_utility(self, overspent: float, least_price: float) -> float:
        """Raise t if too much is spent, and else lower it. Return the factor. The step shrinks at each overshoot."""
        error = math.log(min(max(overspent, 0.25), 4))
        if error * self.error < 0:
            self.step_size = min(max(0.8 * self.step_size, _LEAST_STEP), _USUAL_STEP)
        elif abs(error) > 0.8 * abs(self.error):
            self.step_size = min(1.2 * self.step_size, _MOST_STEP)
        step = self.pace * self.step_size
        factor = max(min(max(math.exp(step * error), 0.5), 2), least_price / self.utility_price)
        factor = min(factor, _MOST_WORTH / self.budget / self.utility_price)
        self.error, self.utility_price = error, factor * self.utility_price
        self.utility_excess = (1 - factor) / step * self.budget
        return factor

    def _step_cells(self, prices: Floats, rho: Floats) -> None:
        stepped = self.welfare.proximal_step(self.totals, prices, rho, self.weights)
        pace = 1.0 if self.welfare.logarithmic else self.pace  # a logarithm's curvature damps the swings itself
        self.prices, self.excess = (1 - pace) * self.prices + pace * stepped, (prices - stepped) / rho

    def mixed_with(self, earlier: Floats, share: float) -> Floats:
        """Return some earlier prices, moved a share of the way to the present y and t."""
        return np.asarray(earlier + share * (np.append(self.prices, self.utility_price) - earlier))

    def balance(self, units_gap: float, users_gap: float) -> None:
        """Raise rho if totals are further from their targets than users are from their best, and else lower it."""
        ratio = (max(units_gap, 0) + 1e-15) / (max(users_gap, 0) + 1e-15)
        change = min(max(ratio, 0.25), 4) ** (_BALANCING / (1 + self.rounds / 30))
        self.rho_scale = min(max(self.rho_scale * change, _LEAST_RHO_SCALE), _MOST_RHO_SCALE)

    def expect_newcomers(self) -> None:
        """Keep rho low. Users who join answer the prices in full, so a high one would have the totals overshoot."""
        self.rho_scale = min(self.rho_scale, _FIRST_RHO_SCALE)

    def _suitable_rho(self) -> Floats:
        """Rho should be about as large as its total is slow to answer its price.

        A total x draws on about x users, whose gains are spread about as widely as `t·r`, which suggests `t·r/x`.
        """
        return np.asarray(self.rho_scale * self._spread / (1 + np.maximum(self.totals, self.totals - self.excess)))

    @property
    def _spread(self) -> float:
        return self.utility_price * self.most / float(self.totals.sum())

    def gradient(self) -> Floats:
        """Return the prices that prove the present totals the fairest, if users have no choice."""
        return self.welfare.gradient(self.totals, self.weights)

    def finite(self, totals: Floats, prices: Floats) -> Floats:
        """Return totals near these at which the welfare is finite, to tell how far they are from their targets."""
        return totals


class LogMultipliers(Multipliers):
    """For `Σ m·log x`. Its prices are `m/z`, so they move by factors, and a unit that has nothing needs care."""

    _TYPICAL_FALL = 0.8

    def _set_first_prices(self, budget: float) -> None:
        """A logarithm buys the same gain with each share of the budget."""
        self.utility_price = 0.3 / budget
        # A unit that has nothing starts at about the price that would get it into a list.
        entry_price = (1 + self.utility_price * self.most) / self.totals.sum()
        self.prices = self.welfare.gradient(
            self.totals + self.weights / entry_price + (self.weights == 0), self.weights
        )
        self.starvation = np.zeros_like(self.totals)
        """High for a unit that has lately had nothing, whose rho it raises."""

    def _extrapolate(self, earlier: _Point, now: _Point, ahead: float, factor: float) -> None:
        if ahead:
            trend = np.divide(now.prices, earlier.prices, out=np.ones_like(now.prices), where=self.weights > 0)
            self.prices = now.prices * trend**ahead
            self.excess = self.totals - self._targets()
        else:
            super()._extrapolate(earlier, now, ahead, factor)

    def _step_from(self, prices: Floats, factor: float) -> None:
        totals = self.totals
        self.starvation = np.where(totals > 0, 0.8 * self.starvation, np.clip(2 * self.starvation, 1, 4))
        if factor < 1 and not self.welfare.counts_impact:
            prices += (1 - factor) * (self.prices * totals).sum() / totals.sum()  # a common part changes no list
        super()._step_from(prices, factor)
        self.rho = np.maximum(self.rho, self._curvature(self.starvation))
        self.mean *= factor

    def mixed_with(self, earlier: Floats, share: float) -> Floats:
        """Mix the targets `m/y`. A unit's price leaps whenever it is starved, which would dominate a plain mean."""
        now = np.append(self.prices, self.utility_price)
        divisor = share * earlier + (1 - share) * now
        return np.asarray(earlier * np.divide(now, divisor, out=np.zeros_like(now), where=divisor > 0))

    def _suitable_rho(self) -> Floats:
        spread = self._spread + self.prices if self.welfare.counts_impact else self._spread
        return self.rho_scale * spread / (1 + self._targets()) + self._curvature(min(1, 2 * self.rho_scale))

    def _targets(self) -> Floats:
        """Return z. A unit without weight is content with what it has."""
        return np.asarray(np.divide(self.weights, self.prices, out=self.totals.copy(), where=self.weights > 0))

    def _curvature(self, share: Floats | float) -> Floats:
        """Return a share of the logarithm's own curvature `y/z`, which a total needs if it rests on a single user."""
        target = self._targets()
        return share * np.divide(self.prices, target * (1 + target), out=np.zeros_like(target), where=self.weights > 0)

    def gradient(self) -> Floats:
        return self.welfare.gradient(np.where(self.totals > 0, self.totals, self.totals.mean()), self.weights)

    def finite(self, totals: Floats, prices: Floats) -> Floats:
        """A starved unit counts as far below its target, but not as infinitely so."""
        return np.asarray(np.maximum(totals, 0.01 * self.weights / np.where(prices > 0, prices, 1.0)))


class UtilityMultipliers(Multipliers):
    """For an objective that is the utility itself, as a share of the most. No cell has a price.

    That of the utility rises only where soft rules would take it below its floor.
    """

    def _set_first_prices(self, budget: float) -> None:
        self.utility_price, self.prices = 1 / self.most, np.zeros_like(self.totals)

    def terms(self, settled: bool) -> tuple[Floats, Floats]:
        rho = np.zeros(self.prices.size + 1)
        if self.utility_price > 1 / self.most:
            rho[-1] = self.step_size * self.utility_price / self.budget
        return np.append(self.prices, self.utility_price - rho[-1] * self.utility_excess), rho

    def step(self, totals: Floats, overspent: float, least_price: float) -> None:
        self._step_utility(overspent, 1 / self.most)
        self.utility_price = max(self.utility_price, 1 / self.most)
        self.mean[-1] += _SMOOTHING * (self.utility_price - self.mean[-1])
