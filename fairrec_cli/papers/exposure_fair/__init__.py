"""The most useful policy whose exposure follows relevance, item by item: a linear programme.

Its dual has one price per item, and at the right prices every user ranks by relevance less price. So `auction` first
finds nearly right prices quickly. Near those, most of each user's ranking is settled, and `ties` states the small
programme that remains. Where its prices want to leave that neighbourhood, the search moves there and goes on: this is
Marsten, Hogan and Blankenship's boxstep method (1975).
"""

import numpy as np

from ...ranking.market import Market
from ...ranking.policy import from_exposures
from ...ranking.problem import Problem
from ...ranking.shard import Shards
from ...ranking.solve.solution import Solution, SolverSettings
from ...runtime import progress
from .auction import Programme, rough_prices
from .ties import TOLERANCE, solve_in_box

MAX_PAIRS = 2_000_000
MAX_ROUNDS = 1000

_LEAST_REACH = 1e-4
"""How far a price may always move in a round, where the largest relevance is 1."""
_GROWTH = 3


def exposure_fair(shards: Shards, problem: Problem, settings: SolverSettings) -> Solution:
    """Maximise utility, with each item's exposure in proportion to its relevance (Singh and Joachims, 2018).

        maximise    Σ r[u, i]·E[u, i]
        subject to  each E[u, ·] is a mixture of rankings of the user's allowed items
                    Σ_u E[u, i] = due[i], which is all exposure times item i's share of all relevance

    Where no policy does that, it first minimises the exposure that items get beyond their due.

    Args:
        shards: The relevance r, users × items, and the exposure curve. The programme is solved here, in one piece.
        problem: Not read.
        settings: `max_iter`, the most boxes to solve in.

    Returns:
        A policy with its `excess_exposure`. If it has `finished`, it is optimal to the simplex method's accuracy.
    """
    market = shards.market
    programme = Programme.of(market.relevance, shards.curve)
    # Exposure moves from item to item one for one, at a cost of at most 1 a hop. So prices differ by less than the
    # number of items, and a fine above that, on excess and shortfall, puts them before utility.
    fine = market.items + 1.0
    price, reach = rough_prices(programme).clip(-fine, fine), np.full(market.items, _LEAST_REACH)
    converged, rounds = False, 0
    while not converged and rounds < (settings.max_iter or MAX_ROUNDS):
        low, high = np.maximum(price - reach, -fine), np.minimum(price + reach, fine)
        exposures, excess, moved_price = solve_in_box(programme, low, high)
        held_back = np.where(excess > 0, high < fine, low > -fine) & (np.abs(excess) > TOLERANCE)
        reach = np.maximum(_GROWTH * np.abs(moved_price - price), reach / 2).clip(min=_LEAST_REACH)
        price = moved_price
        converged, rounds = not held_back.any(), rounds + 1
        progress.advance(f"{held_back.sum():,} prices still moving", steps=1)
    share = float(excess.clip(min=0).sum() / programme.due.sum())
    policy = shards.adopt(from_exposures(exposures, shards.curve))
    return Solution(policy, "finished" if converged else "cut-short", rounds, excess_exposure=share)


def memory_needed(market: Market, problem: Problem) -> float:
    """Return the bytes of the vectors over all pairs."""
    return 64 * market.relevance.pairs
