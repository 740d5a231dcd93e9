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
from ..best_list import Choice, best_list
from ..list_rules import ListRules, count_in, may_replace
from ..relevance import Block
from .quota_step import QuotaTerms, add_to_quotas, move_quota_prices, quota_price, quota_worth
from .shortlist import Constants, PerUser, Search, Shortlists, add_to_totals, gain_of, prefetch_user, renew, turn_to

_ROUNDING = 1e-12
_UTILITY = np.int32(-1)
"""The cell that stands for the utility."""
_NO_ITEM = np.int32(-1)
_PRICELESS = 1e100


class _User(NamedTuple):
    """One user's part of the shortlists, with all that prices it. The first of `order` are its list."""

    item: Ints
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
def _gain(user: _User, quotas: QuotaTerms | None, entry: int) -> float:
    gain = gain_of(user.relevance[entry], user.prices[-1], user.prices[np.uint32(user.cell[entry])], user.constants)
    return gain + quota_price(quotas, user.item[entry])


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
def _show(user: _User, quotas: QuotaTerms | None, entry: int, exposure: float) -> float:
    """Give an entry this exposure, move the prices, and return what the change is worth."""
    cell, change = user.cell[entry], exposure - user.exposure[entry]
    if not change:
        return 0.0
    amount, utility = _amount(user, entry, change), change * user.relevance[entry]
    worth, fall = _worth(user, cell, amount) + _worth(user, _UTILITY, utility), _fall(user, cell, amount)
    if user.exact and fall:
        factor = 1 + fall / user.prices[cell]
        user.prices[cell] /= factor
        user.root_rho[cell] /= factor
    else:
        user.prices[cell] -= fall
    user.prices[-1] -= _fall(user, _UTILITY, utility)
    worth += quota_worth(quotas, _NO_ITEM, user.item[entry], change, user.weight)
    move_quota_prices(quotas, user.item[entry], change * user.weight)
    user.exposure[entry] = exposure
    return worth


@helper
def _change_list(user: _User, quotas: QuotaTerms | None, size: int, old: Ints, new: Ints) -> float:
    """Show the first entries of `new` in place of those of `old`, and return what that is worth."""
    worth = 0.0
    for position in range(size):
        worth += _show(user, quotas, new[position], user.curve[position])
    for position in range(size):
        is_kept = False
        for other in range(size):
            is_kept |= new[other] == old[position]
        if not is_kept:
            worth += _show(user, quotas, old[position], 0.0)
    return worth


@helper
def _utility(user: _User, entries: Ints, size: int) -> float:
    utility = 0.0
    for position in range(size):
        utility += user.curve[position] * user.relevance[np.uint32(entries[position])]
    return utility


@helper
def _try_best_list(user: _User, rules: ListRules | None, quotas: QuotaTerms | None, size: int, search: Search) -> float:
    """Take `best_list` if it is worth more than the present list. Return the reward that the user's floor takes.

    An entry is priced over the change that is likeliest: leaving the last position, or taking it. An exact round
    seeks only the reward, as the way to another list may lead through a total of 0.
    """
    last = user.curve[size - 1]
    for entry in range(len(user.order)):
        change = -last if user.exposure[entry] else last
        of_cell = _worth(user, user.cell[entry], _amount(user, entry, change)) / change
        of_rules = quota_worth(quotas, _NO_ITEM, user.item[entry], change, user.weight) / change
        search.gain[entry] = user.prices[-1] * user.relevance[entry] + min(of_cell, _PRICELESS) + of_rules
    choice = Choice(user.item, search.gain, user.relevance, user.order)
    reward, _ = best_list(choice, user.curve, user.least, rules, search.chosen, search.top)
    is_new = False
    for position in range(size):
        is_new |= user.exposure[np.uint32(search.chosen[position])] != user.curve[position]
    if user.exact or not is_new or _utility(user, search.chosen, size) < user.least:
        return reward
    worth = _change_list(user, quotas, size, user.order, search.chosen)
    if worth <= _ROUNDING * abs(search.gain[user.order[0]]):
        _change_list(user, quotas, size, search.chosen, user.order)
        return reward
    for position in range(size):
        place = position
        while user.order[place] != search.chosen[position]:
            place += 1
        user.order[place], user.order[position] = user.order[position], user.order[place]
    return reward


@helper
def _exchange_items(user: _User, rules: ListRules | None, quotas: QuotaTerms | None, size: int, gain: Floats) -> None:
    """Exchange the item at each position for the one below it, or off the list, that adds most and is allowed."""
    spare, prices_moved, highest_below = _utility(user, user.order, size) - user.least, True, -np.inf
    is_counted = False
    for position in range(size - 1, -1, -1):
        for place in range(len(user.order) if prices_moved else 0):
            gain[place] = _gain(user, quotas, user.order[place])
            highest_below = max(highest_below, gain[place]) if place > position else -np.inf
        if gain[position] >= highest_below:
            highest_below, prices_moved = gain[position], False
            continue
        if not is_counted:  # most users never get this far
            _count_list(user, rules, size, 1)
            is_counted = True
        upper, best_place, best_worth, best_cost = user.order[position], position, _ROUNDING * abs(gain[position]), 0.0
        for place in range(position + 1, len(user.order)):
            lower = np.uint32(user.order[np.uint64(place)])
            moved = user.exposure[upper] - user.exposure[lower]
            cost = moved * (user.relevance[upper] - user.relevance[lower])
            # Each test alone is hard to foresee, but few pass both.
            could_be_best = (cost <= spare) & (moved * (gain[np.uint64(place)] - gain[position]) > best_worth)
            if could_be_best and (place < size or _may_replace(user, rules, upper, user.order[place])):
                worth = _worth_to_cells(user, upper, user.order[place], moved) + _worth(user, _UTILITY, -cost)
                worth += quota_worth(quotas, user.item[upper], user.item[lower], moved, user.weight)
                if worth > best_worth:
                    best_place, best_worth, best_cost = place, worth, cost
        prices_moved = best_place != position
        if prices_moved:
            taker, spare = user.order[best_place], spare - best_cost
            left = user.exposure[taker]
            _show(user, quotas, taker, user.curve[position])
            _show(user, quotas, upper, left)
            _count_list(user, rules, size, -1)
            user.order[position], user.order[best_place] = taker, upper
            _count_list(user, rules, size, 1)
    _count_list(user, rules, size if is_counted else 0, -1)


@helper
def _count_list(user: _User, rules: ListRules | None, size: int, times: int) -> None:
    if rules is not None:
        for position in range(size):
            count_in(rules, user.item[user.order[position]], times)


@helper
def _may_replace(user: _User, rules: ListRules | None, old: int, new: int) -> bool:
    if rules is None:
        return True
    return may_replace(rules, user.item[old], user.item[new])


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
    rules: ListRules | None,
    quotas: QuotaTerms | None,
    exact: bool,
) -> None:
    """As `sweep_policy`, but every user keeps a whole list."""
    for turn in range(len(turns)):
        number = turns[turn]
        prefetch_user(old, new, turns[min(turn + 1, len(turns) - 1)], block)
        turn_to(number, 1, users, rules, search)
        if len(newcomers):
            renew(old, new, number, block, users, constants, prices, newcomers[number], search, rules, quotas)
        start, stop, weight = new.start[number], new.start[number] + new.length[number], users.weight[number]
        size = min(stop - start, users.curve_stop[number] - users.curve_start[number])
        if weight and size:
            user = _User(
                new.item[start:stop],
                new.cell[start:stop],
                new.relevance[start:stop],
                new.exposure[start:stop],
                new.order[start:stop],
                constants.curves[users.curve_start[number] : users.curve_stop[number]],
                weight,
                users.least_utility[number],
                constants,
                prices,
                root_rho,
                exact,
            )
            # Where the floor does not bind, exchanges reach the best list by themselves, or nearly so.
            if len(newcomers) or users.reward[number]:
                users.reward[number] = _try_best_list(user, rules, quotas, size, search)
            _exchange_items(user, rules, quotas, size, search.gain)
            add_to_totals(new, number, weight, constants, totals)
            for position in range(size):
                add_to_quotas(quotas, user.item[user.order[position]], weight * user.curve[position])
        turn_to(number, -1, users, rules, search)
