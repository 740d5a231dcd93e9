"""The users' step toward whole lists: each changes its list only for one that is worth more at present prices.

A cell's price falls by rho for each one that its total gains, so a change d in its total is worth `y·d - rho·d²/2`.
That is the change in the augmented Lagrangian, and the utility is treated alike. A user tries `best_list`, and then
exchanges single items, which finds the lists that lie between two of those that sorting can give.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.compiled import bare_kernel, helper
from ..best_list import best_list
from ..relevance import Block
from .shortlist import Constants, PerUser, Search, Shortlists, add_to_totals, gain_of, renew

_ROUNDING = 1e-12


class _User(NamedTuple):
    """One user's part of the shortlists, with all that prices it. The first of `order` are its list."""

    cell: Ints
    relevance: Floats
    exposure: Floats
    order: Ints
    curve: Floats
    weight: float
    least: float
    constants: Constants
    prices: Floats
    root_rho: Floats


@helper
def _gain(user: _User, entry: int) -> float:
    return gain_of(user.relevance[entry], user.prices[-1], user.prices[np.uint32(user.cell[entry])], user.constants)


@helper
def _root(user: _User, entry: int) -> float:
    """Return the root of how fast an entry's gain falls with its exposure, for a user of weight 1."""
    root: float = user.root_rho[np.uint32(user.cell[entry])]
    return root * float(user.relevance[entry]) if user.constants.counts_impact else root


@helper
def _show(user: _User, entry: int, exposure: float) -> float:
    """Give an entry this exposure, move the prices, and return what the change is worth."""
    change, before = exposure - float(user.exposure[entry]), _gain(user, entry)
    cell, amount = np.uint32(user.cell[entry]), user.weight * change
    user.prices[cell] -= user.root_rho[cell] * (_root(user, entry) * amount)
    user.prices[-1] -= user.root_rho[-1] * (user.root_rho[-1] * user.relevance[entry] * amount)
    user.exposure[entry] = exposure
    return change * (before + _gain(user, entry)) / 2


@helper
def _change_list(user: _User, size: int, old: Ints, new: Ints) -> float:
    """Show the first entries of `new` in place of those of `old`, and return what that is worth."""
    worth = 0.0
    for position in range(size):
        if old[position] != new[position]:
            worth += _show(user, old[position], 0.0)
    for position in range(size):
        if old[position] != new[position]:
            worth += _show(user, new[position], user.curve[position])
    return worth


@helper
def _try_best_list(user: _User, size: int, search: Search) -> float:
    """Take `best_list` if it is worth more than the present list. Return the reward that the user's floor takes.

    An entry is priced at the middle of the change that is likeliest: leaving the last position, or taking it.
    """
    last = user.curve[size - 1]
    for entry in range(len(user.order)):
        change = -last if user.exposure[entry] else last
        search.gain[entry] = _gain(user, entry) - user.weight * _root(user, entry) ** 2 * change / 2
    reward, _ = best_list(search.gain, user.relevance, user.order, user.curve, user.least, search.chosen, search.top)
    worth = _change_list(user, size, user.order, search.chosen)
    if worth <= _ROUNDING * abs(search.gain[user.order[0]]):
        _change_list(user, size, search.chosen, user.order)
        return reward
    for position in range(size):
        place = position
        while user.order[place] != search.chosen[position]:
            place += 1
        user.order[place], user.order[position] = user.order[position], user.order[place]
    return reward


@helper
def _exchange_items(user: _User, size: int, gain: Floats) -> None:
    """Exchange the item at each position for the one below it, or off the list, that adds most and keeps the floor."""
    spare, prices_moved = -user.least, True
    for position in range(size):
        spare += user.curve[position] * user.relevance[user.order[position]]
    for position in range(size - 1, -1, -1):
        for place in range(len(user.order) if prices_moved else 0):
            gain[place] = _gain(user, user.order[place])
        upper, best_place, best_worth, best_cost = user.order[position], position, _ROUNDING * abs(gain[position]), 0.0
        for place in range(position + 1, len(user.order)):
            if gain[place] > gain[position]:
                lower = user.order[place]
                moved = user.exposure[upper] - user.exposure[lower]
                worth = moved * (gain[place] - gain[position] - moved * _curvature(user, upper, lower) / 2)
                cost = moved * (user.relevance[upper] - user.relevance[lower])
                if worth > best_worth and cost <= spare:
                    best_place, best_worth, best_cost = place, worth, cost
        prices_moved = best_place != position
        if prices_moved:
            lower, spare = user.order[best_place], spare - best_cost
            _show(user, upper, user.exposure[lower])
            _show(user, lower, user.curve[position])
            user.order[position], user.order[best_place] = lower, upper


@helper
def _curvature(user: _User, one: int, other: int) -> float:
    """Return how fast the gain of moving exposure from one entry to another falls, as it moves."""
    down, up = _root(user, one), _root(user, other)
    of_cells = (down - up) ** 2 if user.cell[one] == user.cell[other] else down * down + up * up
    of_utility = float(user.root_rho[-1] * (user.relevance[one] - user.relevance[other])) ** 2
    return user.weight * (of_cells + of_utility)


@bare_kernel
def sweep_lists(
    old: Shortlists,
    new: Shortlists,
    turns: Ints,
    block: Block,
    newcomers: Ints,
    users: PerUser,
    constants: Constants,
    prices: Floats,
    root_rho: Floats,
    totals: Floats,
    search: Search,
) -> None:
    """As `sweep_policy`, but every user keeps a whole list."""
    for number in turns:
        if len(newcomers):
            renew(old, new, number, block, users, constants, prices, newcomers[number], search)
        start, stop, weight = new.start[number], new.start[number] + new.length[number], users.weight[number]
        if weight and start < stop:
            user = _User(
                new.cell[start:stop],
                new.relevance[start:stop],
                new.exposure[start:stop],
                new.order[start:stop],
                constants.curve[users.first_position[number] :],
                weight,
                users.least_utility[number],
                constants,
                prices,
                root_rho,
            )
            size = min(stop - start, len(user.curve))
            users.reward[number] = _try_best_list(user, size, search)
            _exchange_items(user, size, search.gain)
            add_to_totals(new, number, weight, constants, totals)
