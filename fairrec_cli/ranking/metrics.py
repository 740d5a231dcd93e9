"""What a policy delivers, measured a block of users at a time."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from ..runtime.arrays import Floats, Ints, Keys
from ..runtime.compiled import vector_kernel
from ..runtime.pool import Pool
from .market import Market
from .policy import Placements, Policy
from .relevance import Block, row_of

_EXACT_ENVY_WORK = 10**10
_EXACT_ENVY_CELLS = 4 * 10**6
_LEAST_ENVY_SAMPLE = 32


@dataclass(frozen=True)
class Outcome:
    impact: Floats
    """On the relevance that the solver saw."""
    true_impact: Floats
    """On the market's true relevance, where it has one."""
    mean_max_envy: float


def envy_sample(market: Market, seed: int) -> Ints:
    """Return the items whose envy is measured: all of them, unless that is too dear."""
    affordable = min(_EXACT_ENVY_WORK // max(market.relevance.pairs, 1), _EXACT_ENVY_CELLS // market.items)
    size = max(affordable, _LEAST_ENVY_SAMPLE)
    return np.sort(np.random.default_rng(seed).permutation(market.items)[:size])


def measure(market: Market, policy: Policy, envious: Ints, pool: Pool) -> Outcome:
    """Envy is the mean over `envious` items i of `max_j Σ_u r[u, i]·(E[u, j] - E[u, i]) / users`."""
    # Each shard fills an items × envious table, so a wide catalogue gets fewer shards.
    count = min(market.shard_count, 4 * _EXACT_ENVY_CELLS // (market.items * max(len(envious), 1)))
    each = pool.place([(market.take(users), policy.take(users)) for users in market.runs(count)])
    impact, true_impact, swapped = (reduce(np.add, parts) for parts in zip(*each(_measure, envious), strict=True))
    envy = swapped.max(axis=0) - swapped[envious, np.arange(len(envious))]
    return Outcome(impact, true_impact, float(envy.sum()) / max(len(envious), 1) / market.users)


def _measure(shard: tuple[Market, Policy], envious: Ints) -> tuple[Floats, Floats, Floats]:
    market, policy = shard
    impact, true_impact = np.zeros(market.items), np.zeros(market.items)
    swapped = np.zeros((market.items, len(envious)))
    for users, piece in market.pieces():
        observed = piece.relevance.read()
        exposures = policy.take(users).exposures(observed, market.exposure)
        truth = observed
        if piece.truth:
            _add_impact(observed, exposures, impact)
            truth = piece.truth.read()
            truth = truth._replace(values=np.where(observed.values < 0, 0.0, truth.values))
        _accumulate(truth, exposures, envious, true_impact, swapped)
    return impact if market.truth else true_impact, true_impact, swapped


@vector_kernel
def _accumulate(relevance: Block, exposures: Block, envious: Ints, impact: Floats, swapped: Floats) -> None:
    """Add to `impact`, and to `swapped[j, s]`: the impact that item `envious[s]` would have in j's place."""
    scattered, own = np.zeros(len(impact)), np.empty(len(envious))
    for user in range(len(relevance.offsets) - 1):
        items, row = row_of(relevance, user)
        if not relevance.dense:
            for j in range(len(row)):
                scattered[items[j]] = row[j]
        full = row if relevance.dense else scattered
        for s in range(len(envious)):
            own[s] = max(full[envious[s]], 0.0)
        shown, exposure = row_of(exposures, user)
        for j in range(len(shown)):
            i, attention = np.uint32(shown[j]), exposure[j]
            impact[i] += max(full[i], 0.0) * attention
            for s in range(len(own)):
                swapped[i, s] += own[s] * attention
        if not relevance.dense:
            for i in items:
                scattered[i] = 0.0


def draw(market: Market, policy: Policy, keys: Keys, pool: Pool) -> tuple[Ints, float]:
    """Return a list for each user, drawn with that user's key, and the lists' user utility."""
    runs = market.runs(market.shard_count)
    parts = pool.place([(market.take(users), policy.take(users), keys[users]) for users in runs])(_draw)
    return np.concatenate([lists for lists, _ in parts]), sum(utility for _, utility in parts) / market.users


def _draw(shard: tuple[Market, Policy, Keys]) -> tuple[Ints, float]:
    market, policy, keys = shard
    lists, impact = np.empty((market.users, market.positions), np.int32), np.zeros(market.items)
    for users, piece in market.pieces():
        observed = piece.relevance.read()
        lists[users] = policy.take(users).draw(observed, market.positions, keys[users])
        exposures = Placements.from_lists(lists[users]).exposures(observed, market.exposure)
        _add_impact(piece.truth.read() if piece.truth else observed, exposures, impact)
    return lists, float(impact.sum())


def _add_impact(relevance: Block, exposures: Block, impact: Floats) -> None:
    _accumulate(relevance, exposures, np.empty(0, np.int64), impact, np.empty((len(impact), 0)))


def better_and_worse_off(impact: Floats, uniform: Floats) -> tuple[float, float]:
    """The shares of items with over 1.1, and under 0.9, times their impact under the uniform policy."""
    return float((impact > 1.1 * uniform).mean()), float((impact < 0.9 * uniform).mean())


def lorenz(impact: Floats, points: int = 50) -> Floats:
    """The share of all impact held by the poorest 0, 1/points, 2/points, ... of the items."""
    held = np.concatenate(([0], np.sort(impact).cumsum())) / (impact.sum() or 1)
    return np.interp(np.linspace(0, len(impact), points + 1), np.arange(len(held)), held)
