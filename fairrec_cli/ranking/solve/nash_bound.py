"""The paper's objective, its prices and its bound: Nash welfare over items, all of the same weight.

Items that nobody wants are left out. Prices are kept at about `1 / impact`, the gradient of the sum of logarithms, so
that a user's step does not depend on how many items there are.
"""

import math

import numpy as np

from ...runtime.arrays import Floats, Mask
from ..market import Units
from ..welfare import unit_weights
from ..welfare.nash import WELFARE as NASH
from .solution import Prices

_ROUNDING = 1e-12


def wanted_items(impact: Floats) -> Mask:
    """Return the items that count, given their impact under a policy that shows every allowed pair."""
    return unit_weights(impact) > 0


def objective(impact: Floats, wanted: Mask) -> float:
    """Return the mean of `log impact` (F of problem 4, per item). It is -inf if an item is starved."""
    return NASH.value(impact[None], _weights(wanted))


def prices(impact: Floats, wanted: Mask) -> Floats:
    """Return `1 / impact`. An unwanted item gains nothing at any price, so it gets 1."""
    return NASH.gradient(np.where(wanted, impact, 1.0), np.ones(1))


def upper_bound(value: float, price: Floats, wanted: Mask) -> float:
    """Return `log(value / items) - mean(log price)`, which no policy exceeds if `Σ price·impact` cannot pass `value`.

    That is the welfare's bound at the best multiple of these prices, which is the one that makes the value 1.
    """
    if value <= 0:
        return math.inf
    return math.log(value / np.count_nonzero(wanted)) - float(np.log(price[wanted]).mean()) + _ROUNDING


def solution_prices(units: Units, price: Floats, utility_price: float, impact: Floats, wanted: Mask) -> Prices:
    """Restate the items' prices as a solution carries them: by unit, and for the mean of the logarithms."""
    of_unit, totals, weights = np.zeros((3, units.count))
    unit = units.of_item[: len(price)]
    totals[unit], weights[unit] = impact, _weights(wanted)
    of_unit[unit] = price * weights[unit]
    return Prices(of_unit[None], utility_price * weights.max(), totals[None], weights)


def _weights(wanted: Mask) -> Floats:
    return wanted / np.count_nonzero(wanted)
