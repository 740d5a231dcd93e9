"""The users' side of `admm`'s rounds: all the shards together, in units of measure that keep every number near 1."""

import math
from dataclasses import replace
from operator import attrgetter

import numpy as np

from ...runtime.arrays import Floats, Mask
from ...runtime.pool import Each
from ..objective import Objective
from ..problem import Problem
from ..shard import Handle, Shard, Shards
from .integer_programme import MOST_CHOICES
from .shard_users import ShardUsers, Terms
from .solution import Prices

_DEAR_SCAN = 1000
"""Candidates for each user."""
_OUTWEIGHING = 1e9
"""Keeping all the utility has no finite price. Its stand-in is so many times a usual one."""


class UserSide:
    """Users start with their most useful lists, and answer prices on shortlists that stay with their shards.

    Prices and rho come as one array: the cells of groups × units, and then the utility. Utility is counted in
    relevance times `scale`, a unit's total in its `unit_scale`, and both for users of the usual weight.
    Totals include the objective's offsets.
    """

    is_a_sample = False
    """Whether only some users are at work as yet, with their totals scaled up to all."""
    pace = 1.0
    """See `Multipliers`."""
    can_step_alone = True
    """Whether `sweep` heeds a shard that is to step `alone`."""

    def __init__(self, shards: Shards, problem: Problem) -> None:
        market, welfare, objective = shards.market, problem.welfare_function, Objective.of(shards, problem)
        self._shards, self.usual_weight, self.rules = shards, market.usual_weight, market.rules
        self.only_ties = problem.keeps_all_utility and not market.rules
        typical = sum(shards(_best_utility)) / (market.population.total_weight * shards.curve.sum())
        self._scale, self._floors = 2.0 ** min(-math.frexp(typical)[1], 1000), self.as_held(problem)
        self._users = shards.store(ShardUsers, self._floors, market.usual_weight, self.only_ties, self._scale)
        self._quota_units = 1 + sum(len(quota.most) for quota in (market.rules.overall if market.rules else ()))
        self._sum = shards.sum(attrgetter("totals"), on=self._users)
        totals = self._sum[self._quota_units :]
        self.all_exposure = sum(shards(ShardUsers.exposure, on=self._users))
        best_of_unit = objective.largest_relevance
        if self.only_ties and not objective.offset:
            of_items = shards.fold(np.maximum, ShardUsers.largest_among_ties, on=self._users)
            best_of_unit = market.units.largest(of_items)

        self.reachable = best_of_unit > 0 if welfare.counts_impact else best_of_unit >= 0
        """The units whose total can be above 0."""
        self._is_shown = totals[:-1].reshape(-1, market.units.count).any(axis=0)
        if market.rules and not welfare.logarithmic:
            allowed = np.all([np.append(one.most, 1)[one.unit.codes] > 0 for one in market.rules.each_list], axis=0)
            allowed = np.broadcast_to(allowed, len(market.units.of_item))
            self.reachable = self.reachable & (market.units.sum(allowed.astype(float)) > 0) | self._is_shown
        self.starves = welfare.logarithmic and bool(objective.weights[~self.reachable].any())
        """Whether a unit that counts must get nothing. The weights then leave it out."""
        self.weights = np.where(self.reachable, objective.weights, 0.0) / objective.weights[self.reachable].sum()

        per_user, self._cell_scale = np.ones(market.units.count), np.ones(len(totals))
        if welfare.counts_impact:
            per_user = np.where(self.reachable, np.maximum(best_of_unit, 1e-280 / self._scale), typical)
            self._cell_scale[:-1] = per_user * self._scale
        self.unit_scale = per_user * market.usual_weight
        """What a unit can gain from a usual user's first position, at most."""
        self._offsets = objective.offsets / self.unit_scale
        self.first_totals, self.most_utility, self.first_quota_totals = self._split(self._sum)

        candidates = market.relevance.pairs // market.users
        self.scans_are_dear = candidates > _DEAR_SCAN
        # A dear scan should bring more. So should any scan where each of a few users must serve many units.
        for_cost = min(max(math.isqrt(candidates) // 3, 10 if problem.whole_lists else 4), 24)
        self._newcomers = max(for_cost, min(2 * int(self.reachable.sum()) // market.users, 500))

    def as_held(self, problem: Problem) -> Problem:
        """Under rules, a floor of 1 on the total is held as one on every list."""
        is_moved = problem.keeps_all_utility and not self.only_ties
        return replace(problem, keep_utility=0.0, keep_each=1.0) if is_moved else problem

    def set_floors(self, problem: Problem) -> Mask:
        """Give each user the floor of this problem, which must be no higher than the last.

        Return which of the reachable units no list can hold under those floors.
        """
        if problem.keep_each != self._floors.keep_each:
            self._shards(ShardUsers.set_floors, problem, on=self._users)
        self._floors = problem
        showable = self._shards.fold(np.logical_or, ShardUsers.showable_items, on=self._users)
        return np.asarray(
            self.reachable & ~self._is_shown & (self._shards.market.units.sum(showable.astype(float)) == 0)
        )

    def sweep(
        self,
        prices: Floats,
        rho: Floats,
        scan: bool,
        exact: bool = False,
        of_quotas: Terms | None = None,
        alone: int | None = None,
    ) -> tuple[Floats, float, Floats]:
        """Step the users, after renewing their shortlists if `scan`. Return the totals, utility and rules' totals.

        `list_step.py` says what an `exact` step is. Each shard steps as if all the others moved the totals as it does,
        unless one of them is to step `alone`.
        """
        step = self._step(prices, rho, scan, exact, of_quotas, self.shard_count if alone is None else 1)
        stays = alone is not None and Each([shard != alone for shard in range(self.shard_count)])
        return self._split(self._shards.sum(ShardUsers.sweep, *step, stays, on=self._users))

    def _step(
        self, prices: Floats, rho: Floats, scan: bool, exact: bool, of_quotas: Terms | None, side_by_side: int
    ) -> tuple[Floats, Floats, int, bool, Terms | None]:
        """Return the arguments of `ShardUsers.sweep`, where so many shards take it at once."""
        terms = prices / self._cell_scale, np.sqrt(rho * side_by_side) / self._cell_scale
        of_quotas = of_quotas and (*of_quotas[:2], of_quotas[2] * side_by_side)
        return *terms, self._newcomers if scan else 0, exact, of_quotas

    def present_totals(self) -> tuple[Floats, float, Floats]:
        """Return what `sweep` does, with no step."""
        return self._split(self._shards.sum(attrgetter("totals"), on=self._users))

    def _split(self, both: Floats) -> tuple[Floats, float, Floats]:
        totals = both[self._quota_units :] / self._cell_scale
        return self._cells(totals) + self._offsets, float(totals[-1]), both[: self._quota_units]

    @property
    def shard_count(self) -> int:
        return len(self._shards)

    def search_fully(self, problem: Problem, prices: Floats, with_soft: bool) -> tuple[bool, float] | None:
        """Have HiGHS find the lists that earn most at these prices, and make them the users', if the market is small.

        Return whether there are such lists, and a bound on what any can earn. Soft rules are held as hard, or left out.
        """
        market = self._shards.market
        if self.shard_count > 1 or market.relevance.pairs * len(np.unique(self._shards.curve)) > MOST_CHOICES:
            return None
        return self._shards(ShardUsers.search_fully, problem, prices / self._cell_scale, with_soft, on=self._users)[0]

    def most_earned(self, prices: Floats, scan: bool, of_quotas: Floats | None = None) -> float:
        """Return T, the most that the totals could earn at these prices. Without a `scan`, it is an estimate."""
        by_users = self._earned_by_users(prices / self._cell_scale, scan, of_quotas)
        return by_users + float((self._cells(prices) * self._offsets).sum())

    def _earned_by_users(self, prices: Floats, scan: bool, of_quotas: Floats | None) -> float:
        return sum(self._shards(ShardUsers.most_earned, prices, scan, of_quotas, on=self._users))

    def in_relevance(self, utility: Floats) -> Floats:
        """Restate a usual user's utility in the market's own relevance."""
        return utility / self._scale

    @property
    def mean_best_utility(self) -> float:
        """`user_utility` of the most useful lists."""
        return self.most_utility / self._scale * self.usual_weight / self._shards.market.population.total_weight

    def in_market_terms(self, prices: Floats, totals: Floats) -> Prices:
        """Restate prices and totals in the market's own relevance and weights."""
        of_utility = float(prices[-1]) * self._scale / self.usual_weight * (_OUTWEIGHING if self.only_ties else 1)
        return Prices(self._cells(prices) / self.unit_scale, of_utility, totals * self.unit_scale, self.weights)

    def _cells(self, values: Floats) -> Floats:
        return values[:-1].reshape(-1, self._shards.market.units.count)

    def policy(self, repair: float) -> Handle:
        """Return the users' present policy, which follows `max-relevance` with probability `repair`."""
        return self._shards.store(ShardUsers.policy, repair, on=self._users)

    def remember_lists(self) -> None:
        """Have the users note their present lists."""
        self._shards(ShardUsers.remember_lists, on=self._users)

    def remembered_lists(self) -> Handle:
        """Return the lists that were last noted, or else the most useful ones."""
        return self._shards.store(ShardUsers.remembered_lists, on=self._users)

    def release(self) -> None:
        self._shards.release(self._users)


def _best_utility(shard: Shard) -> float:
    return float(shard.best_utility @ shard.users.weight)
