"""Nash welfare by exact ascent on one user at a time, to a certified gap, without the dense state."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from ...runtime import progress
from ...runtime.arrays import Floats, Ints
from ...runtime.pool import Pool, Shards
from ..blending import to_placements
from ..market import Market
from ..policy import Placements
from ..relevance import Block
from ..scan import add_uniform_impact, best_lists, best_value
from ..solution import Solution, SolverSettings
from . import nash_bound
from .simple import most_relevant, most_relevant_impact
from .utility_floor import UtilityFloor
from .working_set import Round, WorkingSet, renew_and_sweep, sweep

MAX_ROUNDS = 10_000

_MAX_MOMENTUM, _MOMENTUM_LAG = 0.97, 4
_USERS_IN_CACHE = 1024
_LEAST_PLACES_PER_ITEM = 4
"""How many places in its users' lists a shard needs for each item, to hold a typical part of that item's impact."""


def block_ascent(market: Market, settings: SolverSettings, pool: Pool) -> Solution:
    """Maximise Nash welfare over items (problem 4 of Uehara and colleagues), with a floor on utility if one is set.

        maximise    the mean over items i of log Σ_u r[u, i]·E[u, i]
        subject to  each E[u, ·] is a mixture of rankings of the user's allowed items
                    Σ r·E ≥ keep_utility · (the most that Σ r·E can be)

    In each round, shards of users take their exact steps (see `working_set`) side by side, each against an equal part
    of the items' totals. As the objective is concave, their gains add up. Rounds carry Nesterov momentum, which
    restarts when one loses ground (O'Donoghue and Candès, 2015).

    Args:
        market: The relevance r, users × items, and the exposure curve, with a value per position.
        settings: `tol`, the gap at which to stop; `max_iter`, the most rounds; and `keep_utility`.
        pool: Where the shards run. The result does not depend on it.

    Returns:
        A feasible policy that meets the floor, a proven upper bound on the optimum, and the prices that prove it.
        It has `converged` if its objective is within `tol` of that bound.
    """
    # Users in a meaningful order would make the shards unlike each other, and the rounds many times more.
    members = np.array_split(np.random.default_rng(0).permutation(market.users), shard_count(market))
    on_shards = pool.place([_Shard(market.take(users)) for users in members])
    ascent = _Ascent(on_shards, len(members), settings)
    gap = ascent.run(settings.tol, settings.max_iter or MAX_ROUNDS)
    policy = Placements.interleave(on_shards(_Shard.policy, ascent.repair()), members)
    prices = nash_bound.solution_prices(market, *ascent.best_prices, ascent.repaired_impact(), ascent.wanted)
    history = tuple(ascent.history)
    return Solution(policy, gap <= settings.tol, len(history), ascent.best_bound, history, prices=prices)


def shard_count(market: Market) -> int:
    """Return how many shards step side by side: the market's number, but fewer where items have few users each.

    A shard steps as if every other moved the same items in the same way. On a long tail none does, so with many shards
    the steps would be far too short. Two shards cost few rounds on any market.
    """
    typical = market.users * market.positions // (_LEAST_PLACES_PER_ITEM * market.items)
    return min(market.shard_count, 1 << (max(typical, 2).bit_length() - 1))


def memory_needed(market: Market) -> float:
    """Return the bytes of the working sets and the items' totals."""
    return 64 * (market.users * (min(market.positions, market.items) + 8) + 4 * market.items)


def _scan_is_due(round_: int) -> bool:
    """Say whether to renew the working sets. A scan is the dearest part of a round, and finds less as prices settle."""
    period = 4 if round_ < 16 else 8 if round_ < 64 else 16
    return round_ <= 2 or round_ % period == 0


def _rounds_to_wait(round_: int, gap_over_tol: float) -> int:
    """Return how long the gap is not worth checking: a few rounds for each halving to come, and more later on."""
    hopeful = max(2, round_ / 5) * math.log2(gap_over_tol)
    return int(min(max(hopeful, 1), max(8, round_ / 6)))


class _Shard:
    """Some users with their working sets. It stays on one worker, and only vectors over items come and go."""

    def __init__(self, market: Market) -> None:
        self.market = market
        self.random = np.random.default_rng(0)
        self.pieces: list[tuple[Ints, Market]] = []
        self.work = WorkingSet.empty(market.users)
        self.only_block: Block | None = None

    def start(self) -> Floats:
        """Cut the users into pieces to read, and return their impact under the uniform policy."""
        self.pieces = list(self.market.pieces())
        if len(self.pieces) == 1:  # small enough to keep, rather than to read at every scan
            self.only_block = self.market.relevance.read()
        impact = np.zeros(self.market.items)
        for _, piece in self.pieces:
            add_uniform_impact(self._read(piece), self.market.exposure, impact)
        return impact

    def _read(self, piece: Market) -> Block:
        progress.advance()
        return self.only_block or piece.relevance.read()

    def most_relevant_impact(self) -> Floats:
        return most_relevant_impact(self.market)

    def climb(self, total: Floats, utility_price: float, momentum: float, scan: bool) -> Floats:
        """Step every user against `total`, and return the shard's impact. A scan also renews the working sets."""
        round_ = Round(self.market.exposure, utility_price, momentum, total.copy(), np.zeros(len(total)))
        if scan:
            self._renew_and_sweep(round_)
        else:
            self._sweep(round_)
        return round_.impact

    def _renew_and_sweep(self, round_: Round) -> None:
        price, renewed = 1 / round_.total + round_.utility_price, {}
        for index in self.random.permutation(len(self.pieces)):
            users, piece = self.pieces[index]
            renewed[index] = renew_and_sweep(self.work.of_run(users), self._read(piece), price, round_)
        del self.work  # so that three copies never exist at once
        self.work = WorkingSet.join([renewed[index] for index in sorted(renewed)])

    def _sweep(self, round_: Round) -> None:
        """Take the users in a new random order, which speeds convergence, but a run of neighbours at a time."""
        for start in _USERS_IN_CACHE * self.random.permutation(math.ceil(self.market.users / _USERS_IN_CACHE)):
            sweep(self.work, start + self.random.permutation(min(_USERS_IN_CACHE, self.market.users - start)), round_)
            progress.advance()

    def value_of_sets(self, price: Floats) -> float:
        """Return the most that `Σ price·impact` could be if users had only the items in their working sets."""
        return best_value(self.work.block(self.work.relevance), price, self.market.exposure)

    def value(self, price: Floats) -> float:
        """Return the most that `Σ price·impact` can be."""
        floors = best_lists(self.work.block(self.work.relevance), price, self.market.positions)[1][:, -1]
        return sum(best_value(self._read(piece), price, piece.exposure, floors[users]) for users, piece in self.pieces)

    def policy(self, repair: float) -> Placements:
        """Return the users' policy, which follows `max-relevance` with probability `repair`, and let go of the sets."""
        policy = to_placements(self.work.block(self.work.exposure), self.market.exposure)
        self.work = WorkingSet.empty(0)
        return policy.mix(most_relevant(self.market), repair) if repair else policy


class _Ascent:
    """The items' side of the ascent: totals, prices and the bound."""

    def __init__(self, on_shards: Shards, shards: int, settings: SolverSettings) -> None:
        self.on_shards, self.shards = on_shards, shards
        uniform = self._sum(_Shard.start)
        self.wanted = nash_bound.wanted_items(uniform)
        # Items start with their impact under the uniform policy, halved each round, so that no total is ever zero.
        self.head_start = np.where(self.wanted, uniform, 1.0)
        self.least_head_start = np.where(self.wanted, 1e-30 * uniform, 1.0)
        self.impact: Floats = np.zeros(len(uniform))
        self.previous_impact: Floats = self.impact
        self.log_price = -np.log(self.head_start)
        self.rounds_gaining, self.best_bound, self.best_prices = 0, math.inf, (1 / self.head_start, 0.0)
        self.history: list[float] = []
        self.floor = None
        if settings.keep_utility:
            best_impact = self._sum(_Shard.most_relevant_impact)
            self.floor = UtilityFloor(best_impact, settings.keep_utility, int(self.wanted.sum()), settings.tol)

    def _sum(self, method: Callable[..., Floats], *arguments: object) -> Floats:
        return reduce(np.add, self.on_shards(method, *arguments))

    @property
    def utility_price(self) -> float:
        return self.floor.price if self.floor else 0.0

    def run(self, tol: float, most_rounds: int) -> float:
        """Climb until the gap is proven to be within `tol`, or the rounds run out. Return the proven gap."""
        gap, next_check, sets_are_stale = math.inf, 1, False
        for round_ in range(1, most_rounds + 1):
            self.climb(scan=sets_are_stale or _scan_is_due(round_))
            sets_are_stale = False
            if round_ >= next_check:
                # The working sets give a cheap estimate, never too high. Only a full scan certifies.
                gap = self.bound(_Shard.value_of_sets) - self.objective()
                if gap <= tol:
                    if (gap := self.certify()) <= tol:
                        return gap
                    sets_are_stale = True
                next_check = round_ + _rounds_to_wait(round_, gap / tol)
            progress.advance(f"gap {gap:.1e}", steps=1)
        return self.certify()

    def climb(self, scan: bool) -> None:
        """Take one round."""
        if self.floor and self.history:
            self.floor.steer(self.impact)
        momentum = self._momentum()
        ahead = np.maximum(self.impact + momentum * (self.impact - self.previous_impact), 0.3 * self.impact)
        part = (ahead + self.head_start) / self.shards
        impact = self._sum(_Shard.climb, part, self.utility_price * self.shards, momentum, scan)
        self.previous_impact, self.impact = self.impact, impact
        self.head_start = np.maximum(self.head_start / 2, self.least_head_start)
        self.history.append(nash_bound.objective(impact, self.wanted))
        self.rounds_gaining = 0 if self._lost_ground() else self.rounds_gaining + 1
        # Prices jitter from round to round. Their geometric mean over about the last sixth gives the tighter bound.
        weight = min(max(6 / len(self.history), 0.1), 0.6)
        self.log_price -= weight * (np.log(impact + self.head_start) + self.log_price)

    def _momentum(self) -> float:
        """Return Nesterov's weight, which grows with the rounds since one last lost ground."""
        if len(self.history) < 2:
            return 0.0
        return min(_MAX_MOMENTUM, self.rounds_gaining / (self.rounds_gaining + _MOMENTUM_LAG))

    def _lost_ground(self) -> bool:
        """Say whether the last round lowered the welfare plus what the utility is worth."""
        earned = self.floor.worth(self.impact - self.previous_impact) if self.floor else 0.0
        return len(self.history) > 1 and self.history[-1] + earned < self.history[-2]

    def repair(self) -> float:
        """Return how often the policy must follow `max-relevance` to meet the floor."""
        return self.floor.repair(self.impact) if self.floor else 0.0

    def repaired_impact(self) -> Floats:
        """Return the impact of the policy that would be returned now."""
        share = self.repair()
        return (1 - share) * self.impact + share * self.floor.best_impact if self.floor else self.impact

    def objective(self) -> float:
        """Return the objective of the policy that would be returned now."""
        return nash_bound.objective(self.repaired_impact(), self.wanted) if self.repair() else self.history[-1]

    def bound(self, value: Callable[[_Shard, Floats], float]) -> float:
        """Return the upper bound at the present prices, with the shards' `value` for the most that they can earn.

        Under a floor V with the price t, a policy that earns T at prices `b + t` earns at most `T - t·V` at prices b.
        """
        price, owed = np.exp(self.log_price), self.floor.price * self.floor.required if self.floor else 0.0
        earned = sum(self.on_shards(value, price + self.utility_price))
        return nash_bound.upper_bound(earned - owed, price, self.wanted)

    def certify(self) -> float:
        """Return the proven gap."""
        if (bound := self.bound(_Shard.value)) < self.best_bound:
            self.best_bound, self.best_prices = bound, (np.exp(self.log_price), self.utility_price)
        return self.best_bound - self.objective()
