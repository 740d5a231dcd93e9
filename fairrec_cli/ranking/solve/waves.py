"""The users' side of the rounds for users in buckets, where every pass over them is dear.

Each bucket is a random sample of the users. So the first rounds find the prices on a few buckets, with their totals
scaled up. The others then join wave by wave, at those prices. From then on a round steps one wave alone, so that the
prices are corrected many times in each pass.
"""

from collections.abc import Iterator, Sequence
from itertools import count
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ...data.buckets import EVEN_SHARES
from ...measure.impressions import Impressions
from ...runtime.arrays import Floats
from ..large.shards import BucketShards
from ..problem import Problem
from ..shard import Handle, Shards, only_reads
from .shard_users import ShardUsers, Terms
from .user_side import UserSide

_WAVES = 12
"""About so many rounds step every bucket once."""
_BUCKETS_IN_SAMPLE, _ROUNDS_ON_SAMPLE, _ROUNDS_PER_SCAN = 2, 12, 4
_STEPS_IN_A_PASS = 2
"""While every bucket steps once, the prices move as far as they would in so many rounds of all the users."""
_BUCKETS_FOR_AN_ESTIMATE = 2


class _Turn(NamedTuple):
    """Which buckets step in a round."""

    buckets: range
    scan: bool


class WaveUserSide(UserSide):
    """It keeps its own course: which buckets step in each round, and when they renew their shortlists."""

    _shards: BucketShards
    can_step_alone = False

    def __init__(self, shards: Shards, problem: Problem) -> None:
        super().__init__(shards, problem)
        buckets, size = range(len(shards)), EVEN_SHARES * max(round(len(shards) / _WAVES / EVEN_SHARES), 1)
        self._waves = [buckets[start : start + size] for start in buckets[::size]]
        self._most_utility = np.array(shards(attrgetter("most_utility"), on=self._users))
        # A few users with no weight, or with nothing to gain, cannot stand for the rest.
        enough = int(self._most_utility.cumsum().searchsorted(self._most_utility.mean() / 2)) + 1
        self._sample, self._joined, self.is_a_sample = buckets[: max(_BUCKETS_IN_SAMPLE, enough)], 0, True
        self._turns = self._course()
        self._next = next(self._turns)
        self._remembered: Handle | None = None

    def _course(self) -> Iterator[_Turn]:
        for round_ in range(_ROUNDS_ON_SAMPLE):
            yield _Turn(self._sample, round_ < 2 or round_ % _ROUNDS_PER_SCAN == 0)
        self.pace = min(_STEPS_IN_A_PASS / len(self._waves), 1.0)
        for wave in self._waves:
            if joining := wave[max(len(self._sample) - wave.start, 0) :]:
                yield _Turn(joining, True)
        self.is_a_sample = False
        for pass_ in count():
            yield from (_Turn(wave, pass_ % 2 == 1) for wave in self._waves)

    @property
    def shard_count(self) -> int:
        return len(self._waves)

    def sweep(
        self,
        prices: Floats,
        rho: Floats,
        scan: bool,
        exact: bool = False,
        of_quotas: Terms | None = None,
        alone: int | None = None,
    ) -> tuple[Floats, float, Floats]:
        """Step the buckets whose turn it is. Those that join take their best lists, and move no price."""
        buckets, scan = self._next
        are_new, side_by_side = buckets.start >= self._joined, len(buckets)
        if self.is_a_sample:
            side_by_side = len(self._shards) if buckets == self._sample else 0
        step = self._step(prices, rho, scan, exact, of_quotas, side_by_side)
        added = self._shards.fold(
            np.add, ShardUsers.sweep if are_new else _change, *step, on=self._users, among=buckets
        )
        self._sum = added + self._sum if self._joined else added
        self._joined, self._next = max(self._joined, buckets.stop), next(self._turns)
        return self._split(self._sum * self._scale_of(range(self._joined)))

    def _scale_of(self, buckets: Sequence[int]) -> float:
        """Return the factor by which these buckets stand for all."""
        theirs = self._most_utility[list(buckets)].sum()
        return float(self._most_utility.sum() / theirs) if theirs else 1.0

    def _earned_by_users(self, prices: Floats, scan: bool, of_quotas: Floats | None) -> float:
        """An estimate goes by what a few buckets could gain, spread over those that stepped lately and long ago."""
        if scan:
            return super()._earned_by_users(prices, scan, of_quotas)
        of_all = np.append(np.zeros(self._quota_units) if of_quotas is None else of_quotas, prices)
        asked = [0] if self.is_a_sample else _evenly_spread(self._next.buckets.start, self._joined)
        gain = self._shards.fold(np.add, _possible_gain, of_all, self._quota_units, on=self._users, among=asked)
        earned = float(of_all @ self._sum) * self._scale_of(range(self._joined))
        return earned + gain * self._scale_of(asked)

    def search_fully(self, problem: Problem, prices: Floats, with_soft: bool) -> None:
        """The market is not small."""

    def remember_lists(self) -> None:
        """The buckets' files are never changed, so it is enough to keep the present ones."""
        self._forget()
        self._remembered = self._shards.copy(self._users)

    def remembered_lists(self) -> Handle:
        if self._remembered is None:
            return super().remembered_lists()
        return self._shards.store(_present_lists, on=self._remembered)

    def _forget(self) -> None:
        if self._remembered is not None:
            self._shards.release(self._remembered)

    def release(self) -> None:
        self._forget()
        super().release()


def _evenly_spread(first: int, buckets: int) -> list[int]:
    """Cut the ring of buckets into equal arcs, from the `first` on, and return the middle of each."""
    arcs = _BUCKETS_FOR_AN_ESTIMATE
    return [(first + buckets * arc // arcs + buckets // arcs // 2) % buckets for arc in range(arcs)]


def _change(
    users: ShardUsers, prices: Floats, root_rho: Floats, newcomers: int, exact: bool, of_quotas: Terms | None
) -> Floats:
    before = users.totals
    return users.sweep(prices, root_rho, newcomers, exact, of_quotas) - before


@only_reads
def _possible_gain(users: ShardUsers, prices: Floats, quota_units: int) -> float:
    return users.most_earned(prices[quota_units:], False, prices[:quota_units]) - float(prices @ users.totals)


def _present_lists(users: ShardUsers) -> Impressions:
    users.remember_lists()
    return users.remembered_lists()
