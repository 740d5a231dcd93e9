"""How users answer the prices of the rules that hold over all lists.

A unit with the exposure x has the price `max(0, λ + rho·(least - x)) - max(0, β + rho·(x - most))`, which follows x
from one user to the next. So a unit that is well within its limits has no price, and holds no list where it is.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.compiled import helper


class QuotaTerms(NamedTuple):
    """All but the first have a value for each unit of each rule. Unit 0 stands for the items that a rule leaves out."""

    unit: Ints
    """Items × rules."""
    push: Floats
    """`λ + rho·(least - x)`."""
    brake: Floats
    """`β + rho·(x - most)`."""
    rho: Floats
    price: Floats
    totals: Floats
    """The exposure that a sweep has added up."""


@helper
def quota_price(quotas: QuotaTerms | None, item: np.int32) -> float:
    """Return what the rules add to an item's gain."""
    price = 0.0
    if quotas is not None:
        for rule in range(quotas.unit.shape[1]):
            price += quotas.price[np.uint32(quotas.unit[np.uint32(item), rule])]
    return price


@helper
def _worth(quotas: QuotaTerms, unit: np.int32, exposure: float, weight: float) -> float:
    """Return the area under a unit's price as it gains exposure, for each of the user's weight."""
    slope = float(quotas.rho[unit]) * weight
    push, brake = float(quotas.push[unit]), float(quotas.brake[unit])
    return _area(push, push - slope * exposure, exposure) - _area(brake, brake + slope * exposure, exposure)


@helper
def _area(start: float, end: float, width: float) -> float:
    """Return the area under the part of a straight line that is above 0."""
    low, high = min(start, end), max(start, end)
    if high <= 0:
        return 0.0
    return width * (low + high) / 2 if low >= 0 else width * high * (high / (high - low)) / 2


@helper
def quota_worth(quotas: QuotaTerms | None, giver: np.int32, taker: np.int32, exposure: float, weight: float) -> float:
    """Return what moving exposure from one item to another is worth. A giver of -1 means that it only comes or goes."""
    worth = 0.0
    if quotas is not None:
        for rule in range(quotas.unit.shape[1]):
            down, up = quotas.unit[giver, rule] if giver >= 0 else np.int32(0), quotas.unit[taker, rule]
            if down != up:
                worth += _worth(quotas, down, -exposure, weight) + _worth(quotas, up, exposure, weight)
    return worth


@helper
def move_quota_prices(quotas: QuotaTerms | None, item: np.int32, exposure: float) -> None:
    """Let the prices follow the weighted exposure that an item gains."""
    if quotas is not None:
        for rule in range(quotas.unit.shape[1]):
            unit = quotas.unit[item, rule]
            quotas.push[unit] -= quotas.rho[unit] * exposure
            quotas.brake[unit] += quotas.rho[unit] * exposure
            quotas.price[unit] = max(quotas.push[unit], 0.0) - max(quotas.brake[unit], 0.0)


@helper
def add_to_quotas(quotas: QuotaTerms | None, item: np.int32, exposure: float) -> None:
    if quotas is not None:
        for rule in range(quotas.unit.shape[1]):
            quotas.totals[quotas.unit[item, rule]] += exposure
