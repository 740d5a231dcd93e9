"""The comparison policies that need no optimisation."""

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.compiled import bare_kernel
from ...runtime.pool import Pool
from ..market import Market
from ..policy import Placements, Uniform
from ..relevance import Block, row_of
from ..scan import best_lists
from ..solution import Solution, SolverSettings

_GREEDY_START = 1e-9
"""Every item's impact before any is shown, over the largest relevance."""


def uniform(market: Market, options: SolverSettings, pool: Pool) -> Solution:
    """Rank at random."""
    return Solution(Uniform())


def max_relevance(market: Market, options: SolverSettings, pool: Pool) -> Solution:
    """Sort each user's items by relevance. Ties go to the earlier item."""
    return Solution(Placements.join(pool.place(market.shards())(most_relevant)))


def most_relevant(market: Market) -> Placements:
    """Return the policy of `max-relevance`."""
    price = np.ones(market.items)
    lists = [best_lists(block, price, market.positions)[0] for block in market.blocks()]
    return Placements.from_lists(np.concatenate(lists))


def most_relevant_impact(market: Market) -> Floats:
    """Return each item's impact under `max-relevance`."""
    price, impact = np.ones(market.items), np.zeros(market.items)
    for block in market.blocks():
        lists, gains = best_lists(block, price, market.positions)
        np.add.at(impact, lists.ravel(), (gains * market.exposure).ravel())
    return impact


def greedy(market: Market, options: SolverSettings, pool: Pool) -> Solution:
    """Fill position 1 for every user, then position 2, each time with the item that adds most welfare."""
    largest = max(block.values.max(initial=0) for block in market.blocks())
    impact = np.full(market.items, _GREEDY_START * largest)
    lists = np.full((market.users, market.positions), -1, np.int32)
    for position, exposure in enumerate(market.exposure):
        for users, piece in market.pieces():
            _fill_position(piece.relevance.read(), lists[users[0] :], position, exposure, impact)
    return Solution(Placements.from_lists(lists), iterations=market.positions)


def memory_needed(market: Market) -> float:
    """Return the bytes that one list per user takes."""
    return 48 * market.users * market.positions


@bare_kernel
def _fill_position(block: Block, lists: Ints, position: int, exposure: float, impact: Floats) -> None:
    """Give each user in turn the unlisted item that adds most, `log(1 + exposure·relevance/impact)`, to the welfare."""
    for user in range(len(block.offsets) - 1):
        items, row = row_of(block, user)
        best, choice = -1.0, -1
        for j in range(len(row)):
            gain = row[j] / impact[items[j]]
            if row[j] >= 0 and gain > best and items[j] not in lists[user, :position]:
                best, choice = gain, j
        if choice >= 0:
            lists[user, position] = items[choice]
            impact[items[choice]] += row[choice] * exposure
