"""The paper's problem by exact ascent on one user at a time, to a proven gap, without the dense state."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...measure.impressions import Impressions
from ...runtime import progress
from ...runtime.arrays import Floats, tally
from ..policy import from_exposures, mix, share_to_repair
from ..problem import Problem
from ..scan import best_lists, best_value
from ..shard import Shard, Shards, only_reads
from . import nash_bound
from .solution import MAX_ROUNDS, Solution, SolverSettings, Status
from .working_set import Round, WorkingSet, renew_and_sweep, sweep_sets

_MAX_MOMENTUM, _MOMENTUM_LAG = 0.97, 4
_USERS_IN_CACHE = 1024
_FIRST_GAIN, _LEAST_GAIN, _DAMPING = 0.5, 0.025, 0.8
_ALL_BUT = 1e-9
"""Keeping all utility would starve items and need an infinite price, so this much may always go."""


def solve(shards: Shards, problem: Problem, settings: SolverSettings) -> Solution:
    """Maximise Nash welfare over items (problem 4 of Uehara and colleagues), with a floor on utility if one is set.

        maximise    the mean over items i of log Σ_u r[u, i]·E[u, i]
        subject to  each E[u, ·] is a mixture of rankings of the user's allowed items
                    Σ r·E ≥ keep_utility · (the most that Σ r·E can be)

    In each round, shards of users take their exact steps (see `working_set`) side by side, each against an equal part
    of the items' totals. As the objective is concave, their gains add up. Rounds carry Nesterov momentum, which
    restarts when one loses ground (O'Donoghue and Candès, 2015).

    Args:
        shards: The relevance r, users × items, and the exposure curve, with a value per position.
        problem: Of it, only `keep_utility` is read.
        settings: `tol`, the gap at which to stop, and `max_iter`, the most rounds.

    Returns:
        A feasible policy that meets the floor, a proven upper bound on the optimum, and the prices that prove it.
        It is `optimal` if its objective is within `tol` of that bound.
    """
    ascent = _Ascent(shards, problem.keep_utility or 0.0, settings.tolerance(problem))
    status: Status = "optimal" if ascent.run(settings.max_iter or MAX_ROUNDS) <= ascent.tol else "cut-short"
    policy = shards.store(_ShardSets.policy, ascent.repair(), on=ascent.sets)
    shards.release(ascent.sets)
    units, history = shards.market.units, tuple(ascent.history)
    prices = nash_bound.solution_prices(units, *ascent.best_prices, ascent.repaired_impact(), ascent.wanted)
    return Solution(policy, status, len(history), ascent.best_bound, history, prices=prices)


def prove_bound(shards: Shards, tol: float, most_rounds: int) -> float:
    """Return a bound on the welfare of any policy, with no floor, that is within `tol` unless the rounds run out."""
    ascent = _Ascent(shards, 0.0, tol)
    ascent.run(most_rounds)
    shards.release(ascent.sets)
    return ascent.best_bound


def _scan_is_due(round_: int) -> bool:
    """Say whether to renew the working sets. A scan is the dearest part of a round, and finds less as prices settle."""
    period = 4 if round_ < 16 else 8 if round_ < 64 else 16
    return round_ <= 2 or round_ % period == 0


def _rounds_to_wait(round_: int, gap_over_tol: float) -> int:
    """Return how long the gap is not worth checking: a few rounds for each halving to come, and more later on."""
    hopeful = max(2, round_ / 5) * math.log2(gap_over_tol)
    return int(min(max(hopeful, 1), max(8, round_ / 6)))


class _ShardSets:
    """The working sets of one shard's users. Only vectors over items come and go."""

    def __init__(self, shard: Shard) -> None:
        self.shard, self.random = shard, np.random.default_rng(0)
        self.work = WorkingSet.empty(len(shard.users))

    def climb(self, total: Floats, utility_price: float, momentum: float, scan: bool) -> Floats:
        """Step every user against `total`, and return the shard's impact. A scan also renews the working sets."""
        round_ = Round(self.shard.curve, utility_price, momentum, total.copy(), np.zeros(len(total)))
        if scan:
            self._renew_and_sweep(round_)
        else:
            self._sweep(round_)
        return round_.impact

    def _renew_and_sweep(self, round_: Round) -> None:
        price, renewed = 1 / round_.total + round_.utility_price, {}
        for index in self.random.permutation(len(self.shard.pieces)):
            piece = self.shard.pieces[index]
            renewed[index] = renew_and_sweep(self.work.of_run(piece.users), piece.read(), price, round_)
        del self.work  # so that three copies never exist at once
        self.work = WorkingSet.join([renewed[index] for index in sorted(renewed)])

    def _sweep(self, round_: Round) -> None:
        """Take the users in a new random order, which speeds convergence, but a run of neighbours at a time."""
        users = len(self.shard.users)
        for start in _USERS_IN_CACHE * self.random.permutation(math.ceil(users / _USERS_IN_CACHE)):
            sweep_sets(self.work, start + self.random.permutation(min(_USERS_IN_CACHE, users - start)), round_)
            progress.advance()

    @only_reads
    def value_of_sets(self, price: Floats) -> float:
        """Return the most that `Σ price·impact` could be if users had only the items in their working sets."""
        return best_value(self.work.block(self.work.relevance), price, self.shard.curve)

    @only_reads
    def value(self, price: Floats) -> float:
        """Return the most that `Σ price·impact` can be."""
        curve = self.shard.curve
        floors = best_lists(self.work.block(self.work.relevance), price, len(curve))[1][:, -1]
        return sum(best_value(piece.read(), price, curve, floors[piece.users]) for piece in self.shard.pieces)

    def policy(self, repair: float) -> Impressions:
        """Return the users' policy, which follows `max-relevance` with probability `repair`, and let go of the sets."""
        policy = from_exposures(self.work.block(self.work.exposure), self.shard.curve)
        self.work = WorkingSet.empty(0)
        return mix(policy, self.shard.most_useful, repair)


def _uniform_impact(shard: Shard) -> Floats:
    return np.asarray(shard.uniform_totals.impact.sum(axis=0)[: shard.items])


def _most_useful_impact(shard: Shard) -> Floats:
    best = shard.most_useful
    assert best.relevance is not None
    return tally(best.item, shard.items, best.relevance * best.weigh(shard.curve))


class _Ascent:
    """The items' side of the ascent: totals, prices and the bound."""

    def __init__(self, shards: Shards, keep_utility: float, tol: float) -> None:
        self.shards, self.sets, self.tol = shards, shards.store(_ShardSets), tol
        uniform = shards.sum(_uniform_impact)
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
        if keep_utility:
            self.floor = _UtilityFloor(shards.sum(_most_useful_impact), keep_utility, int(self.wanted.sum()), tol)

    @property
    def utility_price(self) -> float:
        return self.floor.price if self.floor else 0.0

    def run(self, most_rounds: int) -> float:
        """Climb until the gap is proven to be within `tol`, or the rounds run out. Return the proven gap."""
        gap, next_check, sets_are_stale = math.inf, 1, False
        for round_ in range(1, most_rounds + 1):
            self.climb(scan=sets_are_stale or _scan_is_due(round_))
            sets_are_stale = False
            if round_ >= next_check:
                # The working sets give a cheap estimate, never too high. Only a full scan certifies.
                gap = self.bound(_ShardSets.value_of_sets) - self.objective()
                if gap <= self.tol:
                    if (gap := self.certify()) <= self.tol:
                        return gap
                    sets_are_stale = True
                next_check = round_ + _rounds_to_wait(round_, gap / self.tol)
            progress.advance(f"gap {gap:.1e}", steps=1)
        return self.certify()

    def climb(self, scan: bool) -> None:
        """Take one round."""
        if self.floor and self.history:
            self.floor.steer(self.impact)
        momentum = self._momentum()
        ahead = np.maximum(self.impact + momentum * (self.impact - self.previous_impact), 0.3 * self.impact)
        part = (ahead + self.head_start) / len(self.shards)
        impact = self.shards.sum(
            _ShardSets.climb, part, self.utility_price * len(self.shards), momentum, scan, on=self.sets
        )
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
        if not self.floor:
            return 0.0
        return share_to_repair(float(self.impact.sum()), self.floor.required, float(self.floor.best_impact.sum()))

    def repaired_impact(self) -> Floats:
        """Return the impact of the policy that would be returned now."""
        share = self.repair()
        return (1 - share) * self.impact + share * self.floor.best_impact if self.floor else self.impact

    def objective(self) -> float:
        """Return the objective of the policy that would be returned now."""
        return nash_bound.objective(self.repaired_impact(), self.wanted) if self.repair() else self.history[-1]

    def bound(self, value: Callable[[_ShardSets, Floats], float]) -> float:
        """Return the upper bound at the present prices, with the shards' `value` for the most that they can earn.

        Under a floor V with the price t, a policy that earns T at prices `b + t` earns at most `T - t·V` at prices b.
        """
        price, owed = np.exp(self.log_price), self.floor.price * self.floor.required if self.floor else 0.0
        earned = sum(self.shards(value, price + self.utility_price, on=self.sets))
        return nash_bound.upper_bound(earned - owed, price, self.wanted)

    def certify(self) -> float:
        """Return the proven gap."""
        if (bound := self.bound(_ShardSets.value)) < self.best_bound:
            self.best_bound, self.best_prices = bound, (np.exp(self.log_price), self.utility_price)
        return self.best_bound - self.objective()


@dataclass
class _UtilityFloor:
    """The floor, and the controller that searches for its price during the ascent."""

    best_impact: Floats
    """Each item's impact under `max-relevance`."""
    share: float
    """How much of that to keep."""
    items: int
    """How many items the objective is a mean over."""
    tol: float
    price: float = 0.0
    """The price of utility, which is added to every item's price of `1 / impact`."""
    gain: float = _FIRST_GAIN
    """How strongly the controller responds."""
    overspent: float = 1.0
    """The utility last given up, over what may be."""

    @property
    def required(self) -> float:
        """The least total impact that meets the floor."""
        return min(self.share, 1 - _ALL_BUT) * float(self.best_impact.sum())

    def worth(self, impact: Floats) -> float:
        """Return what this much impact is worth at the present price, in the objective's units."""
        return self.price * float(impact.sum()) / self.items

    def steer(self, impact: Floats) -> None:
        """Raise the price while utility is short, and lower it while there is some to spare.

        This is a proportional-integral controller on its logarithm, which calms down each time that it overshoots.
        It aims a little above the floor, by what a quarter of the tolerance buys, to end on the right side of it.
        """
        most = float(self.best_impact.sum())
        usual_price, allowed = self.items / most, most - self.required
        allowed -= min(allowed / 2, self.tol * self.items / (4 * (self.price + usual_price)))
        overspent = float(np.clip((most - impact.sum()) / allowed, 0.25, 4))
        if (overspent - 1) * (self.overspent - 1) < 0:
            self.gain = max(self.gain * _DAMPING, _LEAST_GAIN)
        steered = (self.price + usual_price) * (overspent**2 / self.overspent) ** self.gain - usual_price
        # By duality the best price is at most items / allowed. Far beyond it, the users' steps would freeze.
        self.price, self.overspent = float(np.clip(steered, 0, self.items / allowed)), overspent
