"""Maximise any welfare under floors on utility, to a certified gap, by the alternating direction method of multipliers.

The problem is to choose each user's exposures E, among those that lists can give, so as to

    maximise W(x)   where   Σ r·E ≥ V over all users,   and   Σ r·E ≥ X·best for each user.

Each total in x has a price y and a target z, and the utility has a price t. In a round, every user in turn answers the
prices of the moment, and then the welfare's proximal step sets new prices. At any such prices, no policy exceeds

    T + conjugate(y) - t·V,

where T is the most that users could earn. The gap to that bound has three parts, none negative: what users could gain
by answering the prices better, what the units' totals lack to suit them, and the worth of the utility above V.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from ....runtime import progress
from ....runtime.arrays import Floats, tally
from ....runtime.pool import Pool
from ...market import Market
from ...policy import Placements
from ...solution import Prices, Solution, SolverSettings
from ...welfare import WELFARES, unit_weights
from ..block_ascent import MAX_ROUNDS, shard_count
from .shard import Shard
from .steering import P, Steering

ALL_UTILITY = 1 - 1e-8
"""A floor above this is met by keeping all the utility."""

_ROUNDING = 1e-13
_WASTE = 1e-3
"""The share of all utility that a policy with the same totals may still gain."""


def solve_each(
    market: Market, settings: SolverSettings, shares: Sequence[float], pool: Pool
) -> Iterator[tuple[float, Solution]]:
    """Yield each share of utility to keep with its solution, the highest first, starting each from the last."""
    ascent = None
    for share in sorted(shares, reverse=True):
        most_useful = max(share, settings.keep_each or 0.0) > ALL_UTILITY
        if ascent is None or ascent.most_useful != most_useful:
            ascent = _Ascent(market, settings, most_useful, pool)
        yield share, ascent.solve(share)


def memory_needed(market: Market) -> float:
    """Return the bytes of the shortlists, and of the arrays over cells that are in use at once."""
    cells = market.units.count * (market.user_groups.count if market.user_groups else 1)
    return 80 * market.users * (min(market.positions, market.items) + 8) + 8 * cells * (24 + shard_count(market))


@dataclass(frozen=True)
class _Bound:
    """An upper bound, with two parts of the gap that it leaves."""

    value: float
    users_gap: float
    units_gap: float


class _Ascent:
    """The rounds. Inside, relevance is multiplied by `scale`, and so is impact."""

    def __init__(self, market: Market, settings: SolverSettings, most_useful: bool, pool: Pool) -> None:
        self.market, self.settings, self.most_useful = market, settings, most_useful
        self.welfare, units = WELFARES[settings.welfare], market.units
        # Users in a meaningful order would make the shards unlike each other, and the rounds many times more.
        self.members = np.array_split(np.random.default_rng(0).permutation(market.users), shard_count(market))
        self.on_shards = pool.place([Shard(market.take(users), self.welfare, most_useful) for users in self.members])
        totals, relevance, largest = zip(*self.on_shards(Shard.start), strict=True)
        totals, relevance, largest = reduce(np.add, totals), reduce(np.add, relevance), reduce(np.maximum, largest)
        self.all_weights = unit_weights(tally(units.of_item, units.count, relevance), settings.merit)
        reachable = tally(units.of_item[largest > 0 if self.welfare.counts_impact else largest >= 0], units.count) > 0
        self.weights = np.where(reachable, self.all_weights, 0.0)
        self.weights /= self.weights.sum()
        typical = totals[-1] / (market.users * market.exposure.sum())
        self.scale = 2.0 ** min(-math.frexp(typical)[1], 1000)
        self.unit_scale = self.scale if self.welfare.counts_impact else 1.0
        self.on_shards(Shard.set_terms, self.scale, 0.0 if most_useful else settings.keep_each or 0.0)
        self.most = self.utility = float(totals[-1]) * self.scale
        self.most_relevant_totals = self.totals = totals[:-1].reshape(-1, units.count) * self.unit_scale
        self.ceiling = self.welfare.ceiling(self.totals, self.weights, reachable) + _ROUNDING
        self.steering: Steering | None = None

    def solve(self, share: float) -> Solution:
        tol = self.settings.tol
        required = self.most if self.most_useful else share * self.most
        allowed = self.most - required or self.most
        if self.steering is None:
            self.steering = Steering(self.welfare, self.weights, self.totals, self.most, P["t0"] / allowed)
            opening = P["opening"]
        else:
            self.steering.rescale((self.allowed / allowed) ** P["warm"])
            opening = 1
        self.allowed = allowed
        steering, history = self.steering, []
        best_bound, best_prices = self.ceiling, steering.mean
        stale, lag, last_check, deadline = False, 0.0, 0, math.inf
        self.scans = 0
        done = self.utility == self.most and best_bound - self._value(self.totals) <= tol
        while not done and len(history) < (self.settings.max_iter or MAX_ROUNDS):
            round_ = len(history) + 1
            scan = stale or round_ <= opening or round_ % P["period"] == 0
            self.scans += scan
            stale = False
            prices, stiffness = steering.terms(allowed)
            if self.most_useful:
                stiffness[-1] = 0
            totals = reduce(
                np.add, self.on_shards(Shard.sweep, prices, stiffness * len(self.members), P["new"] if scan else 0)
            )
            self.totals, self.utility = totals[:-1].reshape(self.totals.shape), float(totals[-1])
            aim = allowed - min(allowed / 2, tol / 4 / steering.utility_price)
            least = max(tol / 4 / allowed, min(steering.utility_price, P["gate"] * lag / allowed))
            steering.step(
                self.totals,
                1.0 if self.most_useful else (self.most - self.utility) / aim,
                0 if self.most_useful else least,
            )
            history.append(self._value(self.totals))
            if round_ % P["check"]:
                continue
            bound = self._bound(steering.mean, required, scan=False)
            lag = bound.users_gap + bound.units_gap
            steering.balance(bound.units_gap, bound.users_gap, round_ - last_check)
            last_check = round_
            gap = min(bound.value, best_bound) - history[-1]
            if P["verbose"] and round_ % P["verbose"] == 0:
                print(
                    f"{round_:4} W {history[-1]:.6f} gap {gap:.1e} R {bound.users_gap:.1e} F {bound.units_gap:.1e} over {(self.most - self.utility) / allowed:.5f} t*most {steering.utility_price * self.most:.3g} beta {steering.firmness:.2g} boost {np.exp(np.log(steering.boost).mean()):.2f} k {steering.kappa:.2g}"
                )
            progress.advance(f"gap {max(gap, 0):.1e}", steps=1)
            if gap <= tol and not self._repair(required):
                deadline = min(deadline, 2 * round_ + 50)
                waste = _WASTE * steering.mean[-1] * self.most
                if self.most_useful or bound.users_gap <= waste or round_ >= deadline:
                    bound, stale = self._bound(steering.mean, required, scan=True), True
                    self.scans += 1
                    if bound.value < best_bound or best_bound == self.ceiling:
                        best_bound, best_prices = min(bound.value, best_bound), steering.mean.copy()
                    done = best_bound - history[-1] <= tol and (
                        self.most_useful or bound.users_gap <= 2 * waste or round_ >= deadline
                    )
        if not done and (bound := self._bound(steering.mean, required, scan=True)).value < best_bound:
            best_bound, best_prices = bound.value, steering.mean.copy()
        P["scans"] = self.scans
        return self._solution(required, best_bound, best_prices, history)

    def _value(self, totals: Floats) -> float:
        return self.welfare.value(totals / self.unit_scale, self.weights)

    def _repair(self, required: float) -> float:
        """Return how often to follow `max-relevance` instead, for the utility to reach V whatever the rounding."""
        short = required * (1 + 1e-11) - self.utility
        return short / (self.most - self.utility) if short > 0 and not self.most_useful else 0.0

    def _bound(self, prices: Floats, required: float, scan: bool) -> _Bound:
        """Return the bound at these prices. Without a `scan` it is an estimate, which is never too high."""
        of_cells, of_utility = prices[:-1].reshape(self.totals.shape), float(prices[-1])
        earned = sum(self.on_shards(Shard.best_value, prices, scan))
        conjugate = self.welfare.conjugate(of_cells * self.unit_scale, self.weights)
        paid = float((of_cells * self.totals).sum())
        totals = self.totals
        if self.welfare.weighted:  # a starved unit counts as far below its target, but not as infinitely so
            totals = np.maximum(totals, 0.01 * self.weights / np.where(of_cells > 0, of_cells, 1.0))
        return _Bound(
            earned + conjugate - of_utility * required + _ROUNDING * (1 + abs(earned)),
            earned - paid - of_utility * self.utility,
            conjugate + paid - self._value(totals),
        )

    def _solution(self, required: float, bound: float, prices: Floats, history: list[float]) -> Solution:
        repair = self._repair(required)
        totals = (1 - repair) * self.totals + repair * self.most_relevant_totals
        gap = bound - self._value(totals)
        policy = Placements.interleave(self.on_shards(Shard.policy, repair), self.members)
        of_utility = float(prices[-1]) * self.scale * (1e9 if self.most_useful else 1)
        found = Prices(
            prices[:-1].reshape(totals.shape) * self.unit_scale, of_utility, totals / self.unit_scale, self.weights
        )
        if self.welfare.weighted and (self.all_weights[self.weights == 0] > 0).any():
            return Solution(policy, gap <= self.settings.tol, len(history), -math.inf, prices=found, gap=gap)
        return Solution(policy, gap <= self.settings.tol, len(history), bound, tuple(history), prices=found)
