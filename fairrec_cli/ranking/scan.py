"""One pass over relevance: each user's best items at given prices, or each item's relevance to all users."""

import numpy as np

from ..runtime.arrays import Floats, Ints, Mask, offsets_of
from ..runtime.compiled import bare_kernel, helper
from ..runtime.pool import Pool, map_in_order
from ..runtime.simd import LANES, LEADERS, lowest_bit, no_leaders, products_reaching, store_leaders, with_entry
from .best_list import BATCH, Top
from .relevance import Block, Candidates, Piece, Relevance, pieces_of, row_of

_BITS = 64


@helper
def best_entries(
    items: Ints, row: Floats, dense: bool, price: Floats, floor: float, places: Ints, gains: Floats
) -> int:
    """Fill `gains` with one user's largest `relevance·price`, best first, and `places` with where they are in `row`.

    Return how many there are. Gains under `floor` are passed over, and so is an item whose price is NaN. Prices are
    positive and the floor is not negative, which leaves out forbidden pairs. Ties go to the earlier item.

    Few gains reach the floor. So 64 at a time are compared with it without a branch, each giving one bit, and only
    those with a set bit are inserted in the list. Once the list is full, its last gain is the floor.
    """
    count, size = 0, len(gains)
    for start in range(0, len(row), _BITS):
        reaching, place, stop = 0, start, min(start + _BITS, len(row))
        while dense and place + LANES <= stop:
            reaching |= products_reaching(row, price, place, floor) << (place - start)
            place += LANES
        while place < stop:
            reaching |= (row[np.uint64(place)] * price[np.uint32(items[np.uint64(place)])] >= floor) << (place - start)
            place += 1
        while reaching:
            place = start + lowest_bit(reaching)
            reaching &= reaching - 1
            gain = row[place] * price[np.uint32(items[place])]
            if count < size or gain > floor:
                count = min(count + 1, size)
                slot = count - 1
                while slot > 0 and gains[slot - 1] < gain:
                    places[slot], gains[slot] = places[slot - 1], gains[slot - 1]
                    slot -= 1
                places[slot], gains[slot] = place, gain
                if count == size:
                    floor = gains[size - 1]
    return count


@bare_kernel
def _fill_best_lists(block: Block, price: Floats, floors: Floats, top: Top, lists: Ints, gains: Floats) -> None:
    for user in range(len(lists)):
        items, row = row_of(block, user)
        places = lists[user]
        if len(places) <= LEADERS and len(row) <= BATCH:
            leaders = no_leaders(-np.inf)
            for place in range(len(row)):
                leaders = with_entry(leaders, np.int32(items[place]), row[place] * price[np.uint32(items[place])])
            store_leaders(leaders, top.places, top.keys)
            for position in range(len(places)):
                if top.keys[position] >= floors[user]:
                    places[position], gains[user, position] = top.places[position], top.keys[position]
        else:
            for position in range(best_entries(items, row, block.dense, price, floors[user], places, gains[user])):
                places[position] = items[places[position]]


def best_lists(block: Block, price: Floats, positions: int, floors: Floats | None = None) -> tuple[Ints, Floats]:
    """Return each user's best items by `relevance·price` and those gains, as users × positions, padded with -1 and 0.

    `floors` may speed the scan with a gain that each user's last position is known to reach.
    """
    lists, gains = np.full((block.users, positions), -1, np.int32), np.zeros((block.users, positions))
    floors = np.zeros(block.users) if floors is None else floors
    _fill_best_lists(block, price, floors, Top.with_room(LEADERS), lists, gains)
    return lists, gains


def best_value(block: Block, price: Floats, curve: Floats, floors: Floats | None = None) -> float:
    """Return the most that `Σ price·impact` can be for these users, which they reach by sorting their items by gain."""
    gains = best_lists(block, price, len(curve), floors)[1]
    return float(np.einsum("uk,k->", gains, curve))


@bare_kernel
def add_relevance(block: Block, weight: Floats, sums: Floats, largest: Floats) -> None:
    """Add to each item's sum its weighted relevance to the users who may be shown it, and raise `largest` to each.

    Users without weight are passed over.
    """
    for user in range(len(block.offsets) - 1):
        items, row = row_of(block, user)
        for place in range(len(row) if weight[user] else 0):
            item = np.uint32(items[place])
            sums[item] += weight[user] * max(row[place], 0.0)
            largest[item] = max(largest[item], row[place])


@bare_kernel
def mark_items_reaching(block: Block, least: Floats, marks: Mask) -> None:
    """Mark the items whose value for some user is at least that user's `least`."""
    for user in range(len(least)):
        items, row = row_of(block, user)
        for place in range(len(row)):
            marks[np.uint32(items[place])] |= row[place] >= least[user]


def best_candidates(relevance: Relevance, count: int, pool: Pool) -> Candidates:
    """Keep so many of each user's best items, and let no other be shown."""
    count, items = min(count, relevance.shape[1]), relevance.shape[1]
    sizes, kept, values = zip(*map_in_order(pool, _best_of_piece, count, pieces_of(relevance)), strict=True)
    return Candidates(offsets_of(np.concatenate(sizes)), np.concatenate(kept), np.concatenate(values), items)


def _best_of_piece(count: int, piece: Piece) -> tuple[Ints, Ints, Floats]:
    lists, gains = best_lists(piece.read(), np.ones(piece.relevance.shape[1]), count)
    order = np.argsort(lists, axis=1)
    lists, gains = np.take_along_axis(lists, order, 1), np.take_along_axis(gains, order, 1)
    return (lists >= 0).sum(axis=1), lists[lists >= 0], gains[lists >= 0]
