"""One pass over relevance: each user's best items at given prices, and the upper bound that they give."""

import numpy as np

from ..runtime.arrays import Floats, Ints, Mask
from ..runtime.compiled import helper, kernel
from ..runtime.simd import LANES, lowest_bit, products_reaching
from .relevance import Block, row_of


@helper
def _insert(places: Ints, gains: Floats, count: int, place: int, gain: float) -> int:
    """Put an entry into a list that falls by gain, behind its equals. Return the list's new length."""
    slot = min(count, len(gains) - 1)
    while slot > 0 and gains[slot - 1] < gain:
        places[slot], gains[slot] = places[slot - 1], gains[slot - 1]
        slot -= 1
    places[slot], gains[slot] = place, gain
    return min(count + 1, len(gains))


@helper
def best_entries(block: Block, user: int, price: Floats, floor: float, skip: Mask, places: Ints, gains: Floats) -> int:
    """Fill `places` and `gains` with the user's largest `price·relevance`, best first, and count them.

    Items marked in `skip` and gains under `floor` are passed over. Prices are positive and the floor is
    not negative, which leaves out forbidden pairs. Ties go to the earlier item.
    """
    items, row = row_of(block, user)
    count, size = 0, len(gains)
    vectorised = len(row) - len(row) % LANES if block.dense else 0
    for start in range(0, vectorised, LANES):
        bits = products_reaching(row, price, start, floor)
        while bits:
            j = start + lowest_bit(bits)
            bits &= bits - 1
            gain = row[j] * price[j]
            if not skip[j] and (count < size or gain > floor):
                count = _insert(places, gains, count, j, gain)
                floor = gains[size - 1] if count == size else floor
    for j in range(vectorised, len(row)):
        gain = row[j] * price[items[j]]
        if gain >= floor and not skip[items[j]] and (count < size or gain > floor):
            count = _insert(places, gains, count, j, gain)
            floor = gains[size - 1] if count == size else floor
    return count


@kernel
def best_lists(block: Block, price: Floats, positions: int, floors: Floats) -> tuple[Ints, Floats]:
    """Return each user's best items and their gains, as users × positions, padded with -1 and 0.

    `floors` may speed the scan with a gain that each user's last position is known to reach.
    """
    users = len(block.offsets) - 1
    lists, gains = np.full((users, positions), -1, np.int32), np.zeros((users, positions))
    skip, places = np.zeros(len(price), np.bool_), np.empty(positions, np.int64)
    for user in range(users):
        items = row_of(block, user)[0]
        for k in range(best_entries(block, user, price, floors[user], skip, places, gains[user])):
            lists[user, k] = items[places[k]]
    return lists, gains


def best_value(block: Block, price: Floats, exposure: Floats, floors: Floats | None = None) -> float:
    """Return T: the most that `Σ price·impact` can be for these users."""
    gains = best_lists(block, price, len(exposure), np.zeros(block.users) if floors is None else floors)[1]
    return float((gains.sum(axis=0) * exposure).sum())


@kernel
def add_uniform_impact(block: Block, exposure: Floats, impact: Floats) -> None:
    """Add these users' part of each item's impact under the uniform policy."""
    for user in range(len(block.offsets) - 1):
        items, row = row_of(block, user)
        allowed = 0
        for j in range(len(row)):
            allowed += row[j] >= 0
        each = exposure[:allowed].sum() / max(allowed, 1)
        if block.dense:
            for j in range(len(row)):
                impact[j] += max(row[j], 0.0) * each
        else:
            for j in range(len(row)):
                impact[items[j]] += max(row[j], 0.0) * each
