"""Nash welfare by gradient ascent through Sinkhorn scaling: Algorithm 1 of Uehara and colleagues."""

import numpy as np

from ...runtime import progress
from ...runtime.arrays import Floats, offsets_of
from ...runtime.pool import Pool
from ..market import Market
from ..policy import Placements
from ..relevance import entries
from ..solution import Solution, SolverSettings
from . import nash_bound
from .sinkhorn_step import ascend, round_plans

MAX_STEPS = 500

_RATE = 0.5
_SCALING_TOLERANCE = 5e-3
_PATIENCE = 10
_LEAST_GAIN = 4e-4
_TRACE = 1e-6
"""The share of its uniform impact that an item keeps while it rests with every user."""
_SHARDS = 8


def sinkhorn(market: Market, options: SolverSettings, pool: Pool) -> Solution:
    """Maximise `F(X*(C))` over the users' costs C (problem 6), with Adam.

    It stops once ten steps together have moved the objective by less than 4e-4.
    """
    each = pool.place([_Shard(market.take(run)) for run in market.runs(min(_SHARDS, market.users // 64))])
    impact = np.sum(each(_Shard.start), axis=0)
    wanted, trace = nash_bound.wanted_items(impact), _TRACE * impact
    history: list[float] = []
    converged = False
    while not converged and len(history) < (options.max_iter or MAX_STEPS):
        price, step = nash_bound.prices(impact, wanted), len(history) + 1
        impact = np.sum(each(_Shard.climb, price, step, _RATE / options.eps), axis=0) + trace
        history.append(nash_bound.objective(impact, wanted))
        converged = step > _PATIENCE and bool(np.ptp(history[-_PATIENCE - 1 :]) < _LEAST_GAIN)
        progress.advance(f"objective {history[-1]:.5f}", steps=1)
    return Solution(Placements.join(each(_Shard.finish)), converged, len(history), history=tuple(history))


def memory_needed(market: Market) -> float:
    """A plan and Adam's two moments in float32, and the policy."""
    return 44 * market.relevance.pairs * (min(market.positions, market.items) + 1)


class _Shard:
    """Some users' plans, over their allowed items only."""

    def __init__(self, market: Market) -> None:
        self.market = market

    def start(self) -> Floats:
        user, self.item, self.relevance = entries(self.market.relevance.read())
        allowed = np.bincount(user, minlength=self.market.users)
        self.offsets, self.awake = offsets_of(allowed), allowed
        self.starts = offsets_of(allowed * np.minimum(allowed, self.market.positions + 1))
        self.state = np.zeros(3 * self.starts[-1], np.float32)
        return self.climb(np.ones(self.market.items), 0, 0.0)

    def climb(self, price: Floats, step: int, rate: float) -> Floats:
        users = self.offsets, self.item, self.relevance, self.starts, self.state, self.awake
        return ascend(*users, self.market.exposure, price, step, min(rate, 1e6), _SCALING_TOLERANCE)

    def finish(self) -> Placements:
        plans = self.offsets, self.item, self.starts, self.state, self.awake
        return Placements(*round_plans(*plans, self.market.positions))
