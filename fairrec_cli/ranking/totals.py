"""Each item's relevance over all users, from which the units get their weights."""

from functools import reduce

import numpy as np

from ..runtime.arrays import Floats, tally
from ..runtime.compiled import bare_kernel
from ..runtime.pool import Pool
from .market import Market
from .relevance import Block, row_of
from .welfare import unit_weights


def market_weights(market: Market, merit: float, pool: Pool) -> Floats:
    """Return m: each unit's weight in Nash welfare."""
    relevance = reduce(np.add, pool.place(market.shards())(_item_relevance))
    return unit_weights(tally(market.units.of_item, market.units.count, relevance), merit)


@bare_kernel
def add_relevance(block: Block, sums: Floats, largest: Floats) -> None:
    """Add to each item's sum its relevance to the users who may be shown it, and raise `largest` to each of those."""
    for user in range(len(block.offsets) - 1):
        items, row = row_of(block, user)
        for place in range(len(row)):
            item = np.uint32(items[place])
            sums[item] += max(row[place], 0.0)
            largest[item] = max(largest[item], row[place])


def _item_relevance(market: Market) -> Floats:
    sums, largest = np.zeros((2, market.items))
    for block in market.blocks():
        add_relevance(block, sums, largest)
    return sums
