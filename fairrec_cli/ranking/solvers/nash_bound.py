"""Nash welfare, and the bound that no policy exceeds. Items that nobody wants are left out of both."""

import math

import numpy as np

from ...runtime.arrays import Floats, Mask
from ...runtime.errors import FairrecError
from ...runtime.spelling import setting
from ..market import Market
from ..scan import add_uniform_impact, best_value
from ..solution import Prices

_ROUNDING = 1e-12


def wanted_items(impact: Floats) -> Mask:
    """Return the items that count, given their impact under a policy that shows every allowed pair."""
    if not (impact > 0).any():
        raise FairrecError(
            f"No pair that may be shown has any relevance. Check the input and {setting('min_relevance')}."
        )
    if not np.isfinite(impact.sum()):
        raise FairrecError("The relevance is too large to add up. Divide it by a constant.")
    return impact > 0


def objective(impact: Floats, wanted: Mask) -> float:
    """The mean of `log impact` (F of problem 4, per item). It is -inf if an item is starved."""
    counted = impact[wanted]
    return float(np.log(counted).mean()) if counted.min() > 0 else -math.inf


def prices(impact: Floats, wanted: Mask) -> Floats:
    """The objective's gradient, `1 / impact`. An unwanted item gains nothing at any price, so it gets 1."""
    return 1 / np.where(wanted, impact, 1.0)


def upper_bound(value: float, price: Floats, wanted: Mask) -> float:
    """`log(T / items) - mean(log price)`, where `value` is T, or anything above `Σ price·impact`.

    It holds for any positive prices, as a geometric mean never exceeds the arithmetic one.
    """
    if value <= 0:
        return math.inf
    return math.log(value / wanted.sum()) - float(np.log(price[wanted]).mean()) + _ROUNDING


def solution_prices(market: Market, price: Floats, utility_price: float, impact: Floats, wanted: Mask) -> Prices:
    """Restate prices of about `1 / impact`, item by item, as a solution carries them: by unit, for a mean of logs."""
    count = int(wanted.sum())
    of_unit, totals, weights = np.zeros((3, market.units.count))
    unit = market.units.of_item
    of_unit[unit], totals[unit], weights[unit] = np.where(wanted, price / count, 0.0), impact, wanted / count
    return Prices(of_unit[None], utility_price / count, totals[None], weights)


def market_value(market: Market, price: Floats) -> float:
    """Return the most that `Σ price·impact` can be under any policy."""
    return sum(best_value(block, price, market.exposure) for block in market.blocks())


def uniform_impact(market: Market) -> Floats:
    """Each item's impact under the uniform policy. It is zero only for items that nobody wants."""
    impact = np.zeros(market.items)
    for block in market.blocks():
        add_uniform_impact(block, market.exposure, impact)
    return impact
