"""Nash welfare by gradient ascent through Sinkhorn scaling: Algorithm 1 of Uehara and colleagues."""

import math

import numpy as np

from ...measure.impressions import Impressions
from ...ranking.market import Market
from ...ranking.policy import end_to_end
from ...ranking.problem import Problem
from ...ranking.relevance import Relevance, runs
from ...ranking.shard import Shards
from ...ranking.solve import nash_bound
from ...ranking.solve.solution import Solution, SolverSettings, Status
from ...runtime import progress
from ...runtime.arrays import Floats
from .plans import Plans, round_plans
from .step import ascend, squared_gradient

MAX_STEPS = 500

_RATE = 0.5
_PATIENCE = 10
_LEAST_GAIN = 4e-4
_TRACE = 1e-6
"""The share of its uniform impact that an item keeps while it rests with every user."""
_PARTS = 8


def sinkhorn(shards: Shards, problem: Problem, settings: SolverSettings) -> Solution:
    """Maximise Nash welfare over the users' transport costs (problem 6 of Uehara and colleagues), with Adam.

        maximise  over costs C, users × items × (positions + 1):  the mean over items i of log Σ_u r[u, i]·E[u, i]
        where     E[u, i] = Σ_k e[k]·x[u, i, k], and x[u] is the Sinkhorn scaling of exp(-C[u]/eps) in which every
                  item and every position sums to 1, but for a dummy position that takes the items not shown

    Args:
        shards: The relevance r, users × items, and the exposure curve e, with a value per position.
        problem: Not read.
        settings: `eps`, the entropy's weight; `max_iter`, the most steps; and `tol`, the algorithm's threshold t. As in
            the authors' code, that is on the norm of the gradient, for the costs, of the sum of the logarithms.

    Returns:
        A feasible policy, and the objective's gradient there as prices. It has `finished` if the norm is within `tol`,
        or without one if ten steps together moved the objective by less than 4e-4. Neither proves anything about its
        distance from the optimum.
    """
    # A step is dear, and no user's depends on another's. So even a market of one shard is worth cutting in several.
    market = shards.market
    cut = runs(market.users, min(_PARTS, market.users // 64))
    on_parts = shards.pool.place([_Part(market.relevance.take(users), shards.curve) for users in cut])
    impact = np.sum(on_parts(_Part.start), axis=0)
    wanted, trace = nash_bound.wanted_items(impact), _TRACE * impact
    history: list[float] = []

    def is_done(impact: Floats) -> bool:
        if settings.tol is None:
            return len(history) > _PATIENCE and bool(np.ptp(history[-_PATIENCE - 1 :]) < _LEAST_GAIN)
        squares = on_parts(_Part.squared_gradient, nash_bound.prices(impact, wanted))
        return math.sqrt(sum(squares)) / settings.eps <= settings.tol

    while not (converged := is_done(impact)) and len(history) < (settings.max_iter or MAX_STEPS):
        price, step = nash_bound.prices(impact, wanted), len(history) + 1
        impact = np.sum(on_parts(_Part.climb, price, step, _RATE / settings.eps), axis=0) + trace
        history.append(nash_bound.objective(impact, wanted))
        progress.advance(f"objective {history[-1]:.5f}", steps=1)
    policies, impacts = zip(*on_parts(_Part.policy), strict=True)
    impact = np.sum(impacts, axis=0)
    prices = nash_bound.solution_prices(market.units, nash_bound.prices(impact + trace, wanted), 0.0, impact, wanted)
    policy = shards.adopt(end_to_end(list(policies)))
    status: Status = "finished" if converged else "cut-short"
    return Solution(policy, status, len(history), history=tuple(history), prices=prices)


def memory_needed(market: Market, problem: Problem) -> float:
    """Return the bytes of a plan and Adam's two moments in float32, and of the policy."""
    return 44 * market.relevance.pairs * (market.fillable(problem) + 1)


class _Part:
    """Some users' plans. They stay on one worker, and only vectors over items come and go."""

    def __init__(self, relevance: Relevance, curve: Floats) -> None:
        self.relevance, self.curve, self.items = relevance, curve, relevance.shape[1]

    def start(self) -> Floats:
        """Make the plans of equal costs, and return their impact, which is the uniform policy's."""
        self.plans = Plans.of(self.relevance.read(), len(self.curve))
        return self.climb(np.ones(self.items), 0, 0.0)

    def climb(self, price: Floats, step: int, rate: float) -> Floats:
        return ascend(self.plans, self.curve, price, step, rate)

    def squared_gradient(self, price: Floats) -> float:
        return squared_gradient(self.plans, self.curve, price)

    def policy(self) -> tuple[Impressions, Floats]:
        return round_plans(self.plans, self.curve, self.items)
