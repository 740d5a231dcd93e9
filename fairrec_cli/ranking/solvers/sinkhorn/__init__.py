"""Nash welfare by gradient ascent through Sinkhorn scaling: Algorithm 1 of Uehara and colleagues."""

import numpy as np

from ....runtime import progress
from ....runtime.arrays import Floats
from ....runtime.pool import Pool
from ...market import Market
from ...policy import Placements
from ...solution import Solution, SolverSettings
from .. import nash_bound
from .plans import Plans
from .rounding import round_plans
from .step import ascend

MAX_STEPS = 500

_RATE = 0.5
_PATIENCE = 10
_LEAST_GAIN = 4e-4
_TRACE = 1e-6
"""The share of its uniform impact that an item keeps while it rests with every user."""
_SHARDS = 8


def sinkhorn(market: Market, settings: SolverSettings, pool: Pool) -> Solution:
    """Maximise Nash welfare over the users' transport costs (problem 6 of Uehara and colleagues), with Adam.

        maximise  over costs C, users × items × (positions + 1):  the mean over items i of log Σ_u r[u, i]·E[u, i]
        where     E[u, i] = Σ_k e[k]·x[u, i, k], and x[u] is the Sinkhorn scaling of exp(-C[u]/eps) in which every
                  item and every position sums to 1, but for a dummy position that takes the items not shown

    Args:
        market: The relevance r, users × items, and the exposure curve e, with a value per position.
        settings: `eps`, the entropy's weight, and `max_iter`, the most steps.
        pool: Where the shards run. The result does not depend on it.

    Returns:
        A feasible policy, and the objective's gradient there as prices. It has `converged` if ten steps together
        moved the objective by less than 4e-4, which proves nothing about its distance from the optimum.
    """
    on_shards = pool.place([_Shard(market.take(run)) for run in market.runs(min(_SHARDS, market.users // 64))])
    impact = np.sum(on_shards(_Shard.start), axis=0)
    wanted, trace = nash_bound.wanted_items(impact), _TRACE * impact
    history: list[float] = []
    converged = False
    while not converged and len(history) < (settings.max_iter or MAX_STEPS):
        price, step = nash_bound.prices(impact, wanted), len(history) + 1
        impact = np.sum(on_shards(_Shard.climb, price, step, _RATE / settings.eps), axis=0) + trace
        history.append(nash_bound.objective(impact, wanted))
        converged = step > _PATIENCE and bool(np.ptp(history[-_PATIENCE - 1 :]) < _LEAST_GAIN)
        progress.advance(f"objective {history[-1]:.5f}", steps=1)
    policies, impacts = zip(*on_shards(_Shard.policy), strict=True)
    impact = np.sum(impacts, axis=0)
    prices = nash_bound.solution_prices(market, nash_bound.prices(impact + trace, wanted), 0.0, impact, wanted)
    return Solution(Placements.join(policies), converged, len(history), history=tuple(history), prices=prices)


def memory_needed(market: Market) -> float:
    """Return the bytes of a plan and Adam's two moments in float32, and of the policy."""
    return 44 * market.relevance.pairs * (min(market.positions, market.items) + 1)


class _Shard:
    """Some users' plans. They stay on one worker, and only vectors over items come and go."""

    def __init__(self, market: Market) -> None:
        self.market = market

    def start(self) -> Floats:
        """Make the plans of equal costs, and return their impact, which is the uniform policy's."""
        self.plans = Plans.of(self.market)
        return self.climb(np.ones(self.market.items), 0, 0.0)

    def climb(self, price: Floats, step: int, rate: float) -> Floats:
        return ascend(self.plans, self.market.exposure, price, step, rate)

    def policy(self) -> tuple[Placements, Floats]:
        return round_plans(self.plans, self.market.exposure, self.market.items)
