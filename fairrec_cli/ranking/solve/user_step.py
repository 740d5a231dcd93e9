"""The kernels that visit users, each on a shortlist: the items that it is shown, and a few that come close.

A cell is one unit's total in one group of users. Arrays of cells have one more value at the end, for the utility.
Item j gains `g = t·r + c·y`, where y is its cell's price, t the utility's, and c is r for impact and 1 for exposure.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints, Mask
from ...runtime.compiled import bare_kernel, helper
from ..relevance import Block
from .best_row import RowScratch, best_row

_REWARD_TRIES = 6
_LEAST_CURVATURE = 1e-10
"""As a share of the user's largest gain."""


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
    first_position: Ints
    """The first position that it fills, which is 0 unless it is part of a list."""
    least_utility: Floats
    reward: Floats
    """lambda: what its own floor adds to the price of utility."""


class Constants(NamedTuple):
    """What all users share, and no round changes."""

    curve: Floats
    unit_of_item: Ints
    counts_impact: bool
    scale: float
    """What relevance is multiplied by as it is read, to be near 1."""


class Search(NamedTuple):
    """Room for a scan of one user's candidates."""

    held: Mask
    """For each item, whether it is on the shortlist."""
    same_cell: Ints
    """For each unit, how many of its items are."""
    places: Ints
    gains: Floats


@helper
def _gain(relevance: float, utility_price: float, price: float, counts_impact: bool) -> float:
    return relevance * (utility_price + price) if counts_impact else relevance * utility_price + price


@helper
def _insert(search: Search, count: int, size: int, place: int, gain: float) -> int:
    """Put an entry into a list of at most `size` that falls by gain. Return the list's new length."""
    slot = min(count, size - 1)
    while slot > 0 and search.gains[slot - 1] < gain:
        search.places[slot], search.gains[slot] = search.places[slot - 1], search.gains[slot - 1]
        slot -= 1
    search.places[slot], search.gains[slot] = place, gain
    return min(count + 1, size)


@helper
def _scan(
    block: Block,
    user: int,
    constants: Constants,
    prices: Floats,
    t: float,
    floor: float,
    count: int,
    size: int,
    search: Search,
) -> int:
    """Add to the search's `count` best the user's items that are not held and gain over `floor`, and count again.

    `prices` are those of the user's group. An item's place is its place in the user's row.
    """
    row = block.values[block.offsets[user] : block.offsets[user + 1]]
    items = block.items[0 if block.dense else block.offsets[user] :]
    for place in range(len(row)):
        item = np.uint32(items[place])
        gain = _gain(
            row[place] * constants.scale, t, prices[np.uint32(constants.unit_of_item[item])], constants.counts_impact
        )
        if gain > floor and row[place] >= 0 and not search.held[item]:
            count = _insert(search, count, size, place, gain)
            if count == size:
                floor = search.gains[size - 1]
    return count


@helper
def _renew(
    old: Shortlists,
    new: Shortlists,
    user: int,
    block: Block,
    users: PerUser,
    constants: Constants,
    prices: Floats,
    wanted: int,
    search: Search,
) -> None:
    """Copy a user's shown entries to `new.start[user]`, and add its `wanted` best other items."""
    t, first_cell = prices[-1] + users.reward[user], users.first_cell[user]
    start = end = new.start[user]
    floor = np.inf
    for place in range(old.length[user]):
        entry = old.start[user] + old.order[old.start[user] + place]
        floor = min(floor, _gain(old.relevance[entry], t, prices[old.cell[entry]], constants.counts_impact))
        if place < len(constants.curve) or old.exposure[entry] > 0:
            new.item[end], new.relevance[end] = old.item[entry], old.relevance[entry]
            new.exposure[end], search.held[old.item[entry]] = old.exposure[entry], True
            end += 1
    # A shortlist that has idle entries shows how low a newcomer's gain may be, which speeds the scan.
    floor = floor - abs(floor) * 1e-15 if end - start < old.length[user] else -np.inf
    first_value = block.offsets[user]
    for found in range(_scan(block, user, constants, prices[first_cell:], t, floor, 0, wanted, search)):
        place = search.places[found]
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
def _step(
    lists: Shortlists,
    user: int,
    users: PerUser,
    constants: Constants,
    prices: Floats,
    root_rho: Floats,
    totals: Floats,
    scratch: RowScratch,
) -> None:
    """Give one user its best row, lower each price by its rho times what its total gained, and add to `totals`.

    The penalty costs `rho·(Σ c·d)²/2` for each cell. That is at most `Σ rho·n·c²·d²/2` over the cell's n entries,
    which gives each a curvature of its own. Rho comes as its square root, which cannot overflow where c is tiny.
    """
    start, count = lists.start[user], lists.length[user]
    cell, same_cell = lists.cell[start : start + count], lists.same_cell[start : start + count]
    relevance, exposure = lists.relevance[start : start + count], lists.exposure[start : start + count]
    order, curve = lists.order[start : start + count], constants.curve[users.first_position[user] :]
    largest, to_beat, settled = 1e-100, np.inf, users.reward[user] == 0
    for place in range(count):
        at = np.uint32(order[place])  # an unsigned index spares the check for a negative one
        gain = scratch.gain[at] = _gain(relevance[at], prices[-1], prices[np.uint32(cell[at])], constants.counts_impact)
        settled &= (gain <= to_beat) & (exposure[at] == (curve[place] if place < len(curve) else 0.0))
        largest, to_beat = max(largest, abs(gain)), gain if place < len(curve) else to_beat
    if not settled:  # most users have one list, in the order of their gains, and so nothing to change
        for j in range(count):
            root = root_rho[np.uint32(cell[j])] * (relevance[j] if constants.counts_impact else 1.0)
            scratch.curvature[j] = same_cell[j] * root * root + _LEAST_CURVATURE * largest
        least, reward, rho = (
            users.least_utility[user],
            users.reward[user],
            root_rho[-1] * root_rho[-1],
        )
        users.reward[user] = best_row(order, exposure, relevance, curve, rho, least, reward, scratch)
        gained = 0.0
        for j in range(count):
            c, shown = relevance[j] if constants.counts_impact else 1.0, max(scratch.row[j], 0.0)
            root = root_rho[np.uint32(cell[j])]
            prices[np.uint32(cell[j])] -= root * (root * c * (shown - exposure[j]))
            gained += relevance[j] * (shown - exposure[j])
            exposure[j] = shown
        prices[-1] -= rho * gained
    utility = 0.0
    for j in range(count):
        totals[np.uint32(cell[j])] += relevance[j] * exposure[j] if constants.counts_impact else exposure[j]
        utility += relevance[j] * exposure[j]
    totals[-1] += utility


@bare_kernel
def sweep(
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
    scratch: RowScratch,
    search: Search,
) -> None:
    """Step the users in the order of `turns`, each at the prices of the moment.

    If `newcomers` has a number for each user, its shortlist is first renewed from the block, into `new`, whose
    exposures must be 0. If it is empty, `new` is `old`, and the block is not read.
    """
    for user in turns:
        if len(newcomers):
            _renew(old, new, user, block, users, constants, prices, newcomers[user], search)
        _step(new, user, users, constants, prices, root_rho, totals, scratch)


@helper
def _best_list(
    lists: Shortlists,
    user: int,
    block: Block,
    users: PerUser,
    constants: Constants,
    prices: Floats,
    t: float,
    search: Search,
) -> tuple[float, float]:
    """Return what the user's best list gains when utility has the price t, and that list's utility."""
    start, stop = lists.start[user], lists.start[user] + lists.length[user]
    count, size = 0, len(constants.curve) - users.first_position[user]
    for place in range(start, stop):
        entry = start + lists.order[place]
        gain = _gain(lists.relevance[entry], t, prices[lists.cell[entry]], constants.counts_impact)
        if count < size or gain > search.gains[size - 1]:
            count = _insert(search, count, size, ~entry, gain)  # negative, unlike a place in the block
    if len(block.offsets) > 1 and count == size:  # a shorter shortlist holds all the user's candidates
        for entry in range(start, stop):
            search.held[lists.item[entry]] = True
        _scan(block, user, constants, prices[users.first_cell[user] :], t, search.gains[size - 1], count, size, search)
        for entry in range(start, stop):
            search.held[lists.item[entry]] = False
    value = utility = 0.0
    for rank in range(count):
        place, exposure = search.places[rank], constants.curve[users.first_position[user] + rank]
        relevance = (
            lists.relevance[~place] if place < 0 else block.values[block.offsets[user] + place] * constants.scale
        )
        value, utility = value + exposure * search.gains[rank], utility + exposure * relevance
    return value, utility


@bare_kernel
def most_earned(
    lists: Shortlists, block: Block, users: PerUser, constants: Constants, prices: Floats, search: Search
) -> float:
    """Return T: the sum over users of the most that each can gain while it meets its floor, or a little more.

    For any lambda of 0 or more, that is at most the best `Σ (g + lambda·r)·e`, less lambda times the floor. Each list
    is a line in lambda, so the search goes to where the latest lines from below and above the floor cross.
    With a block of no users, each has only its shortlist to choose from, which gives an estimate of T.
    """
    total = 0.0
    for user in range(len(lists.start)):
        reward, least, best = users.reward[user], users.least_utility[user], np.inf
        # The present row is on the floor, or above it, and stands in for either line until it is found.
        own_gain = own_utility = 0.0
        for entry in range(lists.start[user], lists.start[user] + (lists.length[user] if least > 0 else 0)):
            gain = _gain(lists.relevance[entry], prices[-1], prices[lists.cell[entry]], constants.counts_impact)
            own_gain += gain * lists.exposure[entry]
            own_utility += lists.relevance[entry] * lists.exposure[entry]
        low_gain, low_utility, high_gain, high_utility = own_gain, own_utility, own_gain, own_utility
        for _ in range(_REWARD_TRIES):
            value, utility = _best_list(lists, user, block, users, constants, prices, prices[-1] + reward, search)
            best = min(best, value - reward * least)
            if utility < least:
                low_gain, low_utility = value - reward * utility, utility
            else:
                high_gain, high_utility = value - reward * utility, utility
            crossing = (low_gain - high_gain) / (high_utility - low_utility) if high_utility > low_utility else 0.0
            if (utility >= least and reward == 0) or abs(max(crossing, 0.0) - reward) <= 1e-9 * reward:
                break
            reward = max(crossing, 0.0)
        total += best
    return total
