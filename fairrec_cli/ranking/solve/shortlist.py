"""A user's shortlist: the items that it is shown, and a few that come close. These kernels renew and price it.

A cell is one unit's total in one group of users. Arrays of cells have one more value at the end, for the utility.
Item j gains `g = t·r + c·y`, where y is its cell's price, t the utility's, and c is r for impact and 1 for exposure.
The rules that hold over all lists add their prices to that. Without any rules, `rules` and `quotas` are None, and
their code is not even compiled.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints, Mask
from ...runtime.compiled import bare_kernel, helper
from ...runtime.simd import LEADERS, prefetch
from ..best_list import BATCH, Choice, Top, best_list, best_of_each_kind, insert, sort_leaders
from ..list_rules import ListRules, best_obedient, count_in
from ..relevance import Block
from .quota_step import QuotaTerms, quota_price

_PER_LINE = 8
"""How many floats a line of the cache holds."""


class Shortlists(NamedTuple):
    """User u has `length[u]` entries from `start[u]` on. The other arrays have a value for each entry."""

    start: Ints
    length: Ints
    item: Ints
    cell: Ints
    same_cell: Ints
    """How many of the user's entries share this one's cell."""
    order: Ints
    """The user's entries, counted from 0, from the most exposed to the least."""
    relevance: Floats
    exposure: Floats


class PerUser(NamedTuple):
    """A value for each user."""

    first_cell: Ints
    """Where the cells of its group start."""
    curve_start: Ints
    curve_stop: Ints
    """Its part of the `curves`: the attention of the positions that it fills, which a pin or a tie may make fewer."""
    weight: Floats
    """How often its list is seen, as a multiple of the usual weight. With none, it keeps its most useful list."""
    least_utility: Floats
    relevance_for_floor: Floats
    """What an item needs to be in any list that keeps that floor, before any scaling. It is 0 or more."""
    reward: Floats
    """What its own floor adds to the price of utility."""
    need: Ints
    """Users × minimums: how many of such items its list must hold."""
    pinned: Ints
    """Users × pins: items, and then -1."""


class Constants(NamedTuple):
    """What all users share, and no round changes."""

    curves: Floats
    positions: int
    unit_of_item: Ints
    counts_impact: bool
    scale: float
    """What relevance is multiplied by as it is read, to be near 1."""


class Search(NamedTuple):
    """Room for a search of one user's candidates."""

    held: Mask
    """For each item, whether it is on the shortlist, or pinned."""
    same_cell: Ints
    """For each unit, how many of its items are."""
    gain: Floats
    """For each entry of the shortlist."""
    chosen: Ints
    top: Top


@helper
def gain_of(relevance: float, utility_price: float, price: float, constants: Constants) -> float:
    return relevance * (utility_price + price) if constants.counts_impact else relevance * utility_price + price


@helper
def turn_to(user: int, times: int, users: PerUser, rules: ListRules | None, search: Search) -> None:
    """Set a user's needs and count in its pins, before any work on it. With -1, count them out again afterwards."""
    if rules is not None:
        for minimum in range(len(rules.minimums)):
            rules.least[rules.minimums[minimum]] = users.need[user, minimum]
        for item in users.pinned[user]:
            if item >= 0:
                count_in(rules, item, times)
                search.held[item] = times > 0


@helper
def _scan(
    block: Block,
    user: int,
    users: PerUser,
    constants: Constants,
    prices: Floats,
    reward: float,
    floor: float,
    size: int,
    search: Search,
    rules: ListRules | None,
    quotas: QuotaTerms | None,
) -> int:
    """Put in `search.top` the user's best `size` items that are not held and gain over `floor`, and count them.

    An item's place is its place in the user's row. Under rules, they are the best of each kind, in `rules.found`.
    To spare a branch, each item is written down, and the count moves on only past those that qualify.
    """
    row = block.values[block.offsets[user] : block.offsets[user + 1]]
    items = block.items[0 if block.dense else block.offsets[user] :]
    t, of_group = prices[-1] + reward, prices[users.first_cell[user] :]
    least, scale, unit_of_item, count = users.relevance_for_floor[user], constants.scale, constants.unit_of_item, 0
    if rules is None:
        top, first = search.top, min(len(row), BATCH) if size <= LEADERS else 0
        for place in range(first):
            item = np.uint32(items[place])
            gain = gain_of(row[place] * scale, t, of_group[np.uint32(unit_of_item[item])], constants)
            top.places[np.uint64(count)], top.keys[np.uint64(count)] = place, gain
            count += (gain > floor) & (row[place] >= least) & (not search.held[item])
        sort_leaders(top, count)
        count = min(count, size)
        floor = top.keys[size - 1] if count == size else floor
        for place in range(first, len(row)):  # few of these pass the floor, so a branch is well foreseen
            item = np.uint32(items[place])
            gain = gain_of(row[place] * scale, t, of_group[np.uint32(unit_of_item[item])], constants)
            if gain > floor and row[place] >= least and not search.held[item]:
                count = insert(top, count, size, np.int32(place), gain)
                if count == size:
                    floor = top.keys[size - 1]
        return count
    # Rules may need items of a kind that gains far less than the others.
    has_one_kind, near = len(rules.kinds.floor) == 1, rules.found
    floor = floor - abs(floor) * 1e-14 if has_one_kind else -np.inf  # rounding must not drop the item that set it
    for place in range(len(row)):
        at = np.uint32(place)
        price = of_group[np.uint32(unit_of_item[np.uint32(items[at])])]
        gain = gain_of(row[at] * scale, t, price, constants) + quota_price(quotas, items[at])
        near.place[np.uint32(count)], near.key[np.uint32(count)] = place, gain
        count += (gain >= floor) & (row[at] >= least)
    return best_of_each_kind(rules, items, search.held, search.top, count, size)


@helper
def _prefetch_entry(lists: Shortlists, entry: int) -> None:
    prefetch(lists.item, entry)
    prefetch(lists.cell, entry)
    prefetch(lists.same_cell, entry)
    prefetch(lists.order, entry)
    prefetch(lists.relevance, entry)
    prefetch(lists.exposure, entry)


@helper
def prefetch_user(old: Shortlists, new: Shortlists, user: int, block: Block) -> None:
    """Ask for a user's shortlists and the start of its row before its turn, as turns come in a random order."""
    source, target, offset = old.start[user], new.start[user], 0
    while offset < old.length[user] + _PER_LINE:
        _prefetch_entry(old, source + offset)
        _prefetch_entry(new, target + offset)
        offset += _PER_LINE
    if len(block.offsets) > 1:
        value = block.offsets[user]
        stop = min(block.offsets[user + 1], value + BATCH)
        while value < stop:
            prefetch(block.values, value)
            prefetch(block.items, 0 if block.dense else value)
            value += _PER_LINE


@helper
def renew(
    old: Shortlists,
    new: Shortlists,
    user: int,
    block: Block,
    users: PerUser,
    constants: Constants,
    prices: Floats,
    wanted: int,
    search: Search,
    rules: ListRules | None,
    quotas: QuotaTerms | None,
) -> None:
    """Copy a user's shown entries to `new.start[user]`, and add its `wanted` best other items, of each kind."""
    t, first_cell = prices[-1] + users.reward[user], users.first_cell[user]
    start = end = new.start[user]
    floor = np.inf
    for place in range(old.length[user]):
        entry = old.start[user] + old.order[old.start[user] + place]
        gain = gain_of(old.relevance[entry], t, prices[old.cell[entry]], constants)
        floor = min(floor, gain + quota_price(quotas, old.item[entry]))
        if place < constants.positions or old.exposure[entry] > 0:
            new.item[end], new.relevance[end] = old.item[entry], old.relevance[entry]
            new.exposure[end], search.held[old.item[entry]] = old.exposure[entry], True
            end += 1
    # A shortlist that has idle entries shows how low a newcomer's gain may be, which speeds the scan.
    floor = floor - abs(floor) * 1e-15 if end - start < old.length[user] else -np.inf
    first_value = block.offsets[user]
    count = _scan(block, user, users, constants, prices, users.reward[user], floor, wanted, search, rules, quotas)
    for found in range(min(count, (new.start[user + 1] if user + 1 < len(new.start) else len(new.item)) - end)):
        place = search.top.places[found] if rules is None else rules.found.place[found]
        new.item[end] = block.items[place if block.dense else first_value + place]
        new.relevance[end] = block.values[first_value + place] * constants.scale
        end += 1
    new.length[user] = end - start
    for entry in range(start, end):
        unit = constants.unit_of_item[new.item[entry]]
        search.same_cell[unit] += 1
        new.cell[entry], new.order[entry], search.held[new.item[entry]] = first_cell + unit, entry - start, False
    for entry in range(start, end):
        new.same_cell[entry] = search.same_cell[new.cell[entry] - first_cell]
    for entry in range(start, end):
        search.same_cell[new.cell[entry] - first_cell] = 0


@helper
def add_to_totals(lists: Shortlists, user: int, weight: float, constants: Constants, totals: Floats) -> None:
    """Add what one user is shown to the cells' totals, and to the utility."""
    utility = 0.0
    for entry in range(lists.start[user], lists.start[user] + lists.length[user]):
        impact = lists.relevance[entry] * lists.exposure[entry]
        totals[np.uint32(lists.cell[entry])] += weight * (impact if constants.counts_impact else lists.exposure[entry])
        utility += impact
    totals[-1] += weight * utility


@bare_kernel
def most_earned(
    lists: Shortlists,
    block: Block,
    users: PerUser,
    constants: Constants,
    prices: Floats,
    search: Search,
    rules: ListRules | None,
    quotas: QuotaTerms | None,
) -> float:
    """Return T: the weighted sum of the most that each user can gain while it keeps its floor, or a little more.

    For any reward of 0 or more, that is at most the best `Σ (g + reward·r)·e`, less the reward times the floor. The
    shortlist gives the reward, and a scan of the block then the best list at that reward.
    With a block of no users, each has only its shortlist to choose from, which gives an estimate of T.
    """
    total = 0.0
    for user in range(len(lists.start)):
        turn_to(user, 1, users, rules, search)
        earned = _most_earned_by(user, lists, block, users, constants, prices, search, rules, quotas)
        turn_to(user, -1, users, rules, search)
        total += users.weight[user] * earned
    return total


@helper
def _most_earned_by(
    user: int,
    lists: Shortlists,
    block: Block,
    users: PerUser,
    constants: Constants,
    prices: Floats,
    search: Search,
    rules: ListRules | None,
    quotas: QuotaTerms | None,
) -> float:
    start, count, least = lists.start[user], lists.length[user], users.least_utility[user]
    stop, curve = start + count, constants.curves[users.curve_start[user] : users.curve_stop[user]]
    choice = Choice(lists.item[start:stop], search.gain, lists.relevance[start:stop], lists.order[start:stop])
    for j in range(count):
        gain = gain_of(choice.relevance[j], prices[-1], prices[np.uint32(lists.cell[start + j])], constants)
        search.gain[j] = gain + quota_price(quotas, choice.item[j])
    reward, earned = best_list(choice, curve, least, rules, search.chosen, search.top)
    if len(block.offsets) == 1 or count < len(curve):  # a shorter shortlist holds all the user's candidates
        return earned
    floor, earned, size = np.inf, -reward * least, len(curve)
    for position in range(size):  # the chosen list shows how low a gain may be, and still be among the best
        at = start + search.chosen[position]
        gain = gain_of(lists.relevance[at], prices[-1] + reward, prices[lists.cell[at]], constants)
        floor = min(floor, gain + quota_price(quotas, lists.item[at]))
    wanted = size if rules is None else constants.positions
    found = _scan(block, user, users, constants, prices, reward, floor, wanted, search, rules, quotas)
    if rules is not None:
        return float(earned + best_obedient(rules, found, curve)[1])
    for position in range(size):
        earned += curve[position] * (search.top.keys[position] if position < found else floor)
    return float(earned)
