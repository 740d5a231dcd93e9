"""Nash welfare by exact ascent on one user at a time, to a certified gap, without the dense state."""

import math
from collections.abc import Callable

import numpy as np

from ...runtime import progress
from ...runtime.arrays import Floats, Ints
from ...runtime.pool import Pool, Shards
from ..blending import to_placements
from ..market import Market
from ..policy import Placements
from ..relevance import Block
from ..scan import best_value
from ..solution import Solution, SolverSettings
from . import nash_bound, working_set
from .simple import most_relevant, most_relevant_impact
from .utility_floor import UtilityFloor

MAX_ROUNDS = 10_000

_OPENING_SCANS, _ROUNDS_PER_SCAN = 2, 4
_MAX_MOMENTUM = 0.97
_PRICE_SMOOTHING = 0.3


def block_ascent(market: Market, options: SolverSettings, pool: Pool) -> Solution:
    """Maximise the mean over items of `log Σ_u r[u, i]·E[u, i]`, until the gap is under `options.tol`.

    In each round, shards of users sweep side by side, each against an equal part of the items' totals.
    As the objective is concave, their gains add up. Rounds carry Nesterov momentum, which restarts when
    one loses ground.
    """
    # Users in a meaningful order would make the shards unlike each other, and the rounds many times more.
    shuffled = np.random.default_rng(0).permutation(market.users)
    members = np.array_split(shuffled, market.shard_count)
    each = pool.place([_Shard(market.take(users)) for users in members])
    ascent = _Ascent(each, len(members), options)
    gap, next_check, scan = math.inf, 1, True
    for round_ in range(1, 1 + (options.max_iter or MAX_ROUNDS)):
        ascent.climb(scan or round_ <= _OPENING_SCANS or round_ % _ROUNDS_PER_SCAN == 0)
        scan = False
        if round_ >= next_check:
            # The working sets give a cheap estimate, never too high. Only a full scan certifies.
            gap = ascent.bound(_Shard.local_value) - ascent.objective()
            if gap <= options.tol:
                gap, scan = ascent.certify(), True
                if gap <= options.tol:
                    break
            next_check = round_ + int(min(max(1, 1.5 * math.log2(gap / options.tol)), 8))
        progress.advance(f"gap {gap:.1e}", steps=1)
    else:
        gap = ascent.certify()
    policy = Placements.interleave(each(_Shard.finish, ascent.repair()), members, pool.workers)
    return Solution(policy, gap <= options.tol, len(ascent.history), ascent.best_bound, tuple(ascent.history))


def memory_needed(market: Market) -> float:
    return 64 * (market.users * (min(market.positions, market.items) + 8) + 4 * market.items)


class _Shard:
    """Some users with their working sets. It stays on one worker, and only item totals come and go."""

    def __init__(self, market: Market) -> None:
        self.market = market
        self.random = np.random.default_rng(0)
        self.pieces: list[Market] = []
        self.sets: list[working_set.WorkingSet] = []
        self.only_block: Block | None = None

    def start(self) -> Floats:
        self.pieces = [piece for _, piece in self.market.pieces()]
        self.sets = [working_set.empty_set(piece.users) for piece in self.pieces]
        if len(self.pieces) == 1:  # small enough to keep, rather than to read at every scan
            self.only_block = self.market.relevance.read()
        return nash_bound.uniform_impact(self.market)

    def best_impact(self) -> Floats:
        return most_relevant_impact(self.market)

    def climb(self, total: Floats, bonus: float, momentum: float, scan: bool) -> Floats:
        """Step every user against `total`, and return the shard's impact."""
        impact = np.zeros(len(total))
        state = self.market.exposure, total.copy(), bonus, momentum, impact
        for index in self.random.permutation(len(self.sets)):
            work, piece = self.sets[index], self.pieces[index]
            if scan:
                self.sets[index] = working_set.refresh(work, self.only_block or piece.relevance.read(), *state)
            else:
                order: Ints = self.random.permutation(piece.users)
                working_set.sweep(work, order, *state)
            progress.advance()
        return impact

    def local_value(self, price: Floats) -> float:
        return sum(working_set.local_value(work, self.market.exposure, price)[0] for work in self.sets)

    def value(self, price: Floats) -> float:
        curve, value = self.market.exposure, 0.0
        for work, piece in zip(self.sets, self.pieces, strict=True):
            floors = working_set.local_value(work, curve, price)[1]
            value += best_value(self.only_block or piece.relevance.read(), price, curve, floors)
            progress.advance()
        return value

    def finish(self, repair: float) -> Placements:
        policy = Placements.join([Placements(*to_placements(work, self.market.exposure)) for work in self.sets])
        self.sets = []
        return policy.mix(most_relevant(self.market), repair) if repair else policy


class _Ascent:
    """The items' side of the ascent: totals, prices and the bound."""

    def __init__(self, each: Shards, shards: int, options: SolverSettings) -> None:
        self.each, self.shards = each, shards
        # A cushion of the uniform policy's impact, halved each round, keeps every total above zero.
        self.uniform, self.cushion = np.sum(each(_Shard.start), axis=0), 1.0
        self.wanted = nash_bound.wanted_items(self.uniform)
        self.impact = self.previous = np.zeros(len(self.uniform))
        self.price = nash_bound.prices(self.uniform, self.wanted)
        self.streak, self.best_bound = 0, math.inf
        self.history: list[float] = []
        self.floor = None
        if options.keep_utility:
            best = np.sum(each(_Shard.best_impact), axis=0)
            self.floor = UtilityFloor(best, options.keep_utility, int(self.wanted.sum()), options.tol)

    def climb(self, scan: bool) -> None:
        if self.floor and self.history:
            self.floor.steer(self.impact)
        bonus = self.floor.bonus if self.floor else 0.0
        momentum = min(_MAX_MOMENTUM, self.streak / (self.streak + 4)) if len(self.history) > 1 else 0.0
        ahead = np.maximum(self.impact + momentum * (self.impact - self.previous), 0.3 * self.impact)
        total = np.where(self.wanted, ahead + self.cushion * self.uniform, 1.0)
        impacts = self.each(_Shard.climb, total / self.shards, bonus * self.shards, momentum, scan)
        self.previous, self.impact = self.impact, np.sum(impacts, axis=0)
        self.cushion = max(self.cushion / 2, 1e-30)
        self.history.append(nash_bound.objective(self.impact, self.wanted))
        paid = bonus * (self.impact.sum() - self.previous.sum()) / self.wanted.sum()
        lost_ground = len(self.history) > 1 and self.history[-1] + paid < self.history[-2]
        self.streak = 0 if lost_ground else self.streak + 1
        # Prices jitter from round to round, and their running mean gives the tighter bound.
        latest = nash_bound.prices(self.impact + self.cushion * self.uniform, self.wanted)
        self.price = self.price * (latest / self.price) ** _PRICE_SMOOTHING

    def repair(self) -> float:
        return self.floor.repair(self.impact) if self.floor else 0.0

    def objective(self) -> float:
        """The objective of the policy that would be returned now."""
        if self.floor and (share := self.repair()):
            return nash_bound.objective((1 - share) * self.impact + share * self.floor.best_impact, self.wanted)
        return self.history[-1]

    def bound(self, value: Callable[[_Shard, Floats], float]) -> float:
        """`log((T(b + t) - t·V) / items) - mean(log b)`, where t is 0 without a floor on utility."""
        bonus, required = (self.floor.bonus, self.floor.required) if self.floor else (0.0, 0.0)
        total = sum(self.each(value, self.price + bonus)) - bonus * required
        return nash_bound.upper_bound(total, self.price, self.wanted)

    def certify(self) -> float:
        """Return the proven gap."""
        self.best_bound = min(self.best_bound, self.bound(_Shard.value))
        return self.best_bound - self.objective()
