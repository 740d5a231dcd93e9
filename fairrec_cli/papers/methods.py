"""Every ranking method by its name: our own, and those that the ranking paper proposes or compares itself with."""

import numpy as np

from ..measure.impressions import Impressions
from ..ranking.market import Market
from ..ranking.problem import Problem
from ..ranking.relevance import Block, pieces_of, row_of
from ..ranking.shard import Shards
from ..ranking.solve import GENERAL_METHOD, SOLVERS, Solver
from ..ranking.solve.solution import Solution, SolverSettings
from ..runtime.arrays import Floats, Ints
from ..runtime.compiled import bare_kernel
from . import exposure_fair, sinkhorn

SINKHORN_LIMIT = 20_000_000
"""Up to this many users × items × positions, `auto` may mean `sinkhorn`."""
_GREEDY_START = 1e-9
"""Every item's impact before any is shown, over the largest relevance."""


def greedy(shards: Shards, problem: Problem, settings: SolverSettings) -> Solution:
    """Fill position 1 for every user, then position 2, each time with the item that adds most welfare."""
    market, pieces = shards.market, pieces_of(shards.market.relevance)
    impact = np.full(market.items, _GREEDY_START * max(piece.read().values.max(initial=0) for piece in pieces))
    lists = np.full((market.users, len(shards.curve)), -1, np.int32)
    for position, exposure in enumerate(shards.curve):
        for piece in pieces:
            _fill_position(piece.read(), lists[piece.users[0] :], position, exposure, impact)
    return Solution(shards.adopt(Impressions.from_lists(lists)), iterations=len(shards.curve))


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


RANKING_METHODS = {
    "sinkhorn": Solver(sinkhorn.sinkhorn, ("eps", "max_iter", "tol"), sinkhorn.memory_needed),
    GENERAL_METHOD: SOLVERS[GENERAL_METHOD],
    "greedy": Solver(greedy),
    "exposure-fair": Solver(
        exposure_fair.exposure_fair,
        ("max_iter",),
        exposure_fair.memory_needed,
        exposure_fair.MAX_PAIRS,
        extra_library="highspy",
    ),
} | SOLVERS


def suits_sinkhorn(market: Market, problem: Problem) -> bool:
    """Whether the paper's algorithm solves this very problem, on a market that is small enough for it."""
    cells = market.users * market.items * market.fillable(problem)
    return cells <= SINKHORN_LIMIT and problem.is_the_papers
