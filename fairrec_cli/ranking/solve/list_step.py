"""The users' step toward whole lists: each changes its list only for one that is worth more at present prices.

A cell's price falls by rho for each one that its total gains, so a change d in its total is worth `y·d - rho·d²/2`.
That is the change in the augmented Lagrangian, and the utility is treated alike. A user tries `best_list`, and then
exchanges single items, which finds the lists that lie between two of those that sorting can give.

A parabola is far from a logarithm where one position is most of a unit's total. So the last rounds of a logarithmic
welfare are `exact`: y and rho are the slope and the curvature of `m·log x`, and d is worth `m·log(1 + d/x)`.
"""

import math
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.compiled import bare_kernel, helper
from ..best_list import best_list
from ..relevance import Block
from .shortlist import Constants, PerUser, Search, Shortlists, add_to_totals, gain_of, renew

_ROUNDING = 1e-12
_UTILITY = np.int32(-1)
"""The cell that stands for the utility."""
_PRICELESS = 1e100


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
    exact: bool


@helper
def _gain(user: _User, entry: int) -> float:
    return gain_of(user.relevance[entry], user.prices[-1], user.prices[np.uint32(user.cell[entry])], user.constants)


@helper
def _amount(user: _User, entry: int, exposure: float) -> float:
    """Return what so much exposure of an entry adds to its cell's total, for a user of weight 1."""
    return exposure * float(user.relevance[entry]) if user.constants.counts_impact else exposure


@helper
def _fall(user: _User, cell: np.int32, amount: float) -> float:
    """Return `rho·d`: how far a price falls, or starts to, as the user adds an amount to its total."""
    root: float = user.root_rho[cell]
    return root * (root * amount * user.weight)


@helper
def _worth(user: _User, cell: np.int32, amount: float) -> float:
    """Return what adding an amount to a total is worth, for each of the user's weight."""
    price, fall = float(user.prices[cell]), _fall(user, cell, amount)
    if not (user.exact and cell != _UTILITY and fall):
        return amount * (price - fall / 2)
    growth = fall / price
    return amount * price * math.log1p(growth) / growth if growth > -1 else -math.inf


@helper
def _show(user: _User, entry: int, exposure: float) -> float:
    """Give an entry this exposure, move the prices, and return what the change is worth."""
    cell, change = user.cell[entry], exposure - user.exposure[entry]
    amount, utility = _amount(user, entry, change), change * user.relevance[entry]
    worth, fall = _worth(user, cell, amount) + _worth(user, _UTILITY, utility), _fall(user, cell, amount)
    if user.exact and fall:
        factor = 1 + fall / user.prices[cell]
        user.prices[cell] /= factor
        user.root_rho[cell] /= factor
    else:
        user.prices[cell] -= fall
    user.prices[-1] -= _fall(user, _UTILITY, utility)
    user.exposure[entry] = exposure
    return worth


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

    An entry is priced over the change that is likeliest: leaving the last position, or taking it. An exact round
    seeks only the reward, as the way to another list may lead through a total of 0.
    """
    last = user.curve[size - 1]
    for entry in range(len(user.order)):
        change = -last if user.exposure[entry] else last
        of_cell = _worth(user, user.cell[entry], _amount(user, entry, change)) / change
        search.gain[entry] = user.prices[-1] * user.relevance[entry] + min(of_cell, _PRICELESS)
    reward, _ = best_list(search.gain, user.relevance, user.order, user.curve, user.least, search.chosen, search.top)
    if user.exact:
        return reward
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
                cost = moved * (user.relevance[upper] - user.relevance[lower])
                if cost <= spare and moved * (gain[place] - gain[position]) > best_worth:  # it is worth no more
                    worth = _worth_to_cells(user, upper, lower, moved) + _worth(user, _UTILITY, -cost)
                    if worth > best_worth:
                        best_place, best_worth, best_cost = place, worth, cost
        prices_moved = best_place != position
        if prices_moved:
            lower, spare = user.order[best_place], spare - best_cost
            left = user.exposure[lower]
            _show(user, lower, user.curve[position])
            _show(user, upper, left)
            user.order[position], user.order[best_place] = lower, upper


@helper
def _worth_to_cells(user: _User, giver: int, taker: int, moved: float) -> float:
    """Return what moving exposure from one entry to another is worth, apart from the utility."""
    given, taken = _amount(user, giver, moved), _amount(user, taker, moved)
    if user.cell[giver] == user.cell[taker]:
        return _worth(user, user.cell[taker], taken - given)
    return _worth(user, user.cell[giver], -given) + _worth(user, user.cell[taker], taken)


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
    exact: bool,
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
                exact,
            )
            size = min(stop - start, len(user.curve))
            users.reward[number] = _try_best_list(user, size, search)
            _exchange_items(user, size, search.gain)
            add_to_totals(new, number, weight, constants, totals)
