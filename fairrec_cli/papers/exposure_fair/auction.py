"""Nearly right prices for the exposure-fair programme, by the method of multipliers.

Users take turns to maximise `Σ (r - price)·E - rho/2·Σ (total - due)²`, in which an item's price of the moment is
`price + rho·(total - due)`. After each sweep that becomes its price. As in an auction, rho is the size
of the bids: large at first, so that prices travel far, and small at last, so that they are accurate.
"""

from typing import NamedTuple

import numpy as np

from ...ranking.relevance import Relevance, entries
from ...ranking.scan import best_entries
from ...ranking.solve.nash_bound import wanted_items
from ...ranking.solve.working_set import project
from ...runtime import progress
from ...runtime.arrays import Floats, Ints, offsets_of
from ...runtime.compiled import bare_kernel, helper

_SWEEPS = 400
_OPENING_FALL, _LAST_RHO = 0.05, 2e-3
_HASTE = 1.2
_NEWCOMERS = 4


class Programme(NamedTuple):
    """The pairs that may be shown. User u has the entries `offsets[u]` to `offsets[u + 1]`."""

    offsets: Ints
    user: Ints
    item: Ints
    relevance: Floats
    """Scaled so that the largest is 1."""
    curve: Floats
    due: Floats
    """The exposure that each item should get."""

    @staticmethod
    def of(source: Relevance, curve: Floats) -> "Programme":
        """Read the whole market."""
        user, item, relevance = entries(source.read())
        merit = np.bincount(item, relevance, source.shape[1]).astype(float)
        wanted_items(merit)
        allowed = np.bincount(user, minlength=source.shape[0])
        all_exposure = sum(attention * (allowed > k).sum() for k, attention in enumerate(curve))
        due = merit / merit.sum() * all_exposure
        return Programme(offsets_of(allowed), user, item, relevance / relevance.max(), curve, due)


def rough_prices(programme: Programme) -> Floats:
    """Return a price for each item, the median of which is 0."""
    items, users, random = len(programme.due), len(programme.offsets) - 1, np.random.default_rng(0)
    exposure, price, excess = np.zeros(len(programme.item)), np.zeros(items), -programme.due
    spare, spare_ints, ones = np.empty((4, items)), np.empty((2, items), np.int32), np.ones(items)
    # The price of an item that nobody shows falls only by rho times its due. So the least due sets the
    # opening rho, and such a price falls faster for each sweep that it has been falling.
    haste = np.ones(items)
    opening_rho = np.clip(_OPENING_FALL / programme.due[programme.due > 0].min(), 0.05, 30)
    for rho in np.geomspace(opening_rho, _LAST_RHO, _SWEEPS):
        bid_in_turn(programme, random.permutation(users), price, rho, exposure, excess, ones, spare, spare_ints)
        haste = np.where((excess < -0.999 * programme.due) & (programme.due > 0), _HASTE * haste, 1.0)
        price += rho * excess * haste
        progress.advance()
    return np.asarray(price - np.median(price))


@bare_kernel
def bid_in_turn(
    programme: Programme,
    order: Ints,
    price: Floats,
    rho: float,
    exposure: Floats,
    excess: Floats,
    ones: Floats,
    spare: Floats,
    spare_ints: Ints,
) -> None:
    """Give each user in `order` its best exposures, keeping `excess`, each item's total less its due, up to date.

    With an item's level at `(price - r)/rho` plus the others' excess, the user minimises `Σ (level + E)²`.
    Only the lowest levels take part: about twice as many as the user now shows.
    """
    for turn in range(len(order)):
        own = slice(programme.offsets[order[turn]], programme.offsets[order[turn] + 1])
        item, shown = programme.item[own], exposure[own]
        depths, levels, places = spare[0, : len(item)], spare[1], spare_ints[0]
        floor, held = _withdraw(item, programme.relevance[own], shown, price, rho, excess, depths)
        size = max(2 * held, len(programme.curve)) + _NEWCOMERS
        count = best_entries(item, depths, True, ones, floor, places, levels[:size])
        for rank in range(count):
            levels[rank] = -levels[rank]
        given = spare[2, :count]
        project(levels, programme.curve, given, spare[3], spare_ints[1])
        for rank in range(count):
            shown[places[rank]] = given[rank]
            excess[item[places[rank]]] += given[rank]


@helper
def _withdraw(
    item: Ints, relevance: Floats, shown: Floats, price: Floats, rho: float, excess: Floats, depths: Floats
) -> tuple[float, int]:
    """Take back one user's exposures, and write minus each item's level into `depths`.

    Return the least depth that could be worth showing, and how many items were shown.
    """
    floor, held, softness = np.inf, 0, 1 / rho
    for j in range(len(item)):
        i = np.uint32(item[j])
        depths[j] = (relevance[j] - price[i]) * softness - excess[i]
        if shown[j] > 0:
            floor, held = min(floor, depths[j]), held + 1
            depths[j] += shown[j]
            excess[i] -= shown[j]
            shown[j] = 0.0
    return floor if held else -np.inf, held
