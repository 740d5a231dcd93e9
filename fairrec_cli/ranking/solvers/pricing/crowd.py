"""The users' side of a round: all the shards together, and the units of measure that keep every number near 1."""

import math
from functools import reduce

import numpy as np

from ....runtime.arrays import Floats, tally
from ....runtime.pool import Pool
from ...market import Market
from ...policy import Placements
from ...relevance import FORBIDDEN
from ...solution import SolverSettings
from ...welfare import WELFARES, unit_weights
from ..block_ascent import shard_count
from .shard import Shard

_DEAR_SCAN = 1000
"""Candidates for each user."""


class Crowd:
    """All of a market's users, who start with their most relevant lists.

    Prices and stiffness come as one array: the cells of groups × units, and then the utility. Utility is counted in
    relevance times `scale`, and a unit's total in its `lot`. With `most_useful`, users choose only among ties.
    """

    def __init__(self, market: Market, settings: SolverSettings, most_useful: bool, pool: Pool) -> None:
        welfare, units = WELFARES[settings.welfare], market.units
        # Users in a meaningful order would make the shards unlike each other, and the rounds many times more.
        self._members = np.array_split(np.random.default_rng(0).permutation(market.users), shard_count(market))
        self._on_shards = pool.place([Shard(market.take(users), welfare, most_useful) for users in self._members])
        shard_totals, relevance, largest = zip(*self._on_shards(Shard.start), strict=True)
        totals = reduce(np.add, shard_totals)
        weights = unit_weights(tally(units.of_item, units.count, reduce(np.add, relevance)), settings.merit)
        best_of_unit = np.full(units.count, FORBIDDEN)
        np.maximum.at(best_of_unit, units.of_item, reduce(np.maximum, largest))

        self.reachable = best_of_unit > 0 if welfare.counts_impact else best_of_unit >= 0
        """The units whose total some policy can raise above 0."""
        self.starves = welfare.weighted and bool(weights[~self.reachable].any())
        """Whether a unit that counts must get nothing. The weights then leave it out."""
        self.weights: Floats = np.where(self.reachable, weights, 0.0) / weights[self.reachable].sum()

        typical = totals[-1] / (market.users * market.exposure.sum())
        self.scale = 2.0 ** min(-math.frexp(typical)[1], 1000)
        self.lot, self._lot_in_shards = np.ones(units.count), np.ones(len(totals))
        """What a unit can gain from one user's first position, at most."""
        if welfare.counts_impact:
            self.lot = np.where(self.reachable, np.maximum(best_of_unit, 1e-280 / self.scale), typical)
            self._lot_in_shards[:-1] = self.lot * self.scale
        self.first_totals: Floats = totals[:-1].reshape(-1, units.count) / self.lot
        self.most_utility = float(totals[-1]) * self.scale
        self._on_shards(Shard.set_terms, self.scale, 0.0 if most_useful else settings.keep_each or 0.0)

        candidates = market.relevance.pairs // market.users
        self.scans_are_dear = candidates > _DEAR_SCAN
        # A dear scan should bring more. So should any scan where each of a few users must serve many units.
        for_cost = min(max(math.isqrt(candidates) // 3, 4), 24)
        self._newcomers = max(for_cost, min(2 * int(self.reachable.sum()) // market.users, 500))

    def sweep(self, prices: Floats, stiffness: Floats, scan: bool) -> tuple[Floats, float]:
        """Step every user, after renewing its shortlist if `scan`. Return the totals and the utility."""
        # Each shard steps as if all the others moved the totals as it does.
        root_stiffness = np.sqrt(stiffness * len(self._members)) / self._lot_in_shards
        newcomers = self._newcomers if scan else 0
        parts = self._on_shards(Shard.sweep, prices / self._lot_in_shards, root_stiffness, newcomers)
        totals = reduce(np.add, parts) / self._lot_in_shards
        return totals[:-1].reshape(self.first_totals.shape), float(totals[-1])

    def best_value(self, prices: Floats, scan: bool) -> float:
        """Return T, the most that users could earn at these prices. Without a `scan`, it is an estimate."""
        return sum(self._on_shards(Shard.best_value, prices / self._lot_in_shards, scan))

    def policy(self, most_relevant_share: float) -> Placements:
        """Return the users' present policy, mixed with a share of `max-relevance`."""
        return Placements.interleave(self._on_shards(Shard.policy, most_relevant_share), self._members)


def memory_needed(market: Market) -> float:
    """Return the bytes of the shortlists, and of the arrays over cells that are in use at once."""
    cells = market.units.count * (market.user_groups.count if market.user_groups else 1)
    return 64 * market.users * (min(market.positions, market.items) + 8) + 8 * cells * (24 + shard_count(market))
