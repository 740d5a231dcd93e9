"""Nearly right prices for the exposure-fair programme, by the method of multipliers.

Users take turns to maximise `Σ (r - price)·E - stiffness/2·Σ (total - due)²`, in which an item's price of the moment is
`price + stiffness·(total - due)`. After each sweep that becomes its price. As in an auction, the stiffness is the size
of the bids: large at first, so that prices travel far, and small at last, so that they are accurate.
"""

import numpy as np

from ....runtime import progress
from ....runtime.arrays import Floats, Ints
from ....runtime.compiled import bare_kernel, helper
from ...scan import best_entries
from ..projection import project
from .problem import Problem

_SWEEPS = 400
_OPENING_FALL, _LAST_STIFFNESS = 0.05, 2e-3
_HASTE = 1.2
_NEWCOMERS = 4


def rough_prices(problem: Problem) -> Floats:
    """Return a price for each item, the median of which is 0."""
    items, users, random = len(problem.due), len(problem.offsets) - 1, np.random.default_rng(0)
    exposure, price, excess = np.zeros(len(problem.item)), np.zeros(items), -problem.due
    spare, spare_ints, ones = np.empty((4, items)), np.empty((2, items), np.int32), np.ones(items)
    # The price of an item that nobody shows falls only by the stiffness times its due. So the least due sets the
    # opening stiffness, and such a price falls faster for each sweep that it has been falling.
    haste = np.ones(items)
    opening_stiffness = np.clip(_OPENING_FALL / problem.due[problem.due > 0].min(), 0.05, 30)
    for stiffness in np.geomspace(opening_stiffness, _LAST_STIFFNESS, _SWEEPS):
        bid_in_turn(problem, random.permutation(users), price, stiffness, exposure, excess, ones, spare, spare_ints)
        haste = np.where((excess < -0.999 * problem.due) & (problem.due > 0), _HASTE * haste, 1.0)
        price += stiffness * excess * haste
        progress.advance()
    return np.asarray(price - np.median(price))


@bare_kernel
def bid_in_turn(
    problem: Problem,
    order: Ints,
    price: Floats,
    stiffness: float,
    exposure: Floats,
    excess: Floats,
    ones: Floats,
    spare: Floats,
    spare_ints: Ints,
) -> None:
    """Give each user in `order` its best exposures, keeping `excess`, each item's total less its due, up to date.

    With an item's level at `(price - r)/stiffness` plus the others' excess, the user minimises `Σ (level + E)²`.
    Only the lowest levels take part: about twice as many as the user now shows.
    """
    for turn in range(len(order)):
        own = slice(problem.offsets[order[turn]], problem.offsets[order[turn] + 1])
        item, shown = problem.item[own], exposure[own]
        depths, levels, places = spare[0, : len(item)], spare[1], spare_ints[0]
        floor, held = _withdraw(item, problem.relevance[own], shown, price, stiffness, excess, depths)
        size = max(2 * held, len(problem.curve)) + _NEWCOMERS
        count = best_entries(item, depths, True, ones, floor, places, levels[:size])
        for rank in range(count):
            levels[rank] = -levels[rank]
        given = spare[2, :count]
        project(levels, problem.curve, given, spare[3], spare_ints[1])
        for rank in range(count):
            shown[places[rank]] = given[rank]
            excess[item[places[rank]]] += given[rank]


@helper
def _withdraw(
    item: Ints, relevance: Floats, shown: Floats, price: Floats, stiffness: float, excess: Floats, depths: Floats
) -> tuple[float, int]:
    """Take back one user's exposures, and write minus each item's level into `depths`.

    Return the least depth that could be worth showing, and how many items were shown.
    """
    floor, held, softness = np.inf, 0, 1 / stiffness
    for j in range(len(item)):
        i = np.uint32(item[j])
        depths[j] = (relevance[j] - price[i]) * softness - excess[i]
        if shown[j] > 0:
            floor, held = min(floor, depths[j]), held + 1
            depths[j] += shown[j]
            excess[i] -= shown[j]
            shown[j] = 0.0
    return floor if held else -np.inf, held
