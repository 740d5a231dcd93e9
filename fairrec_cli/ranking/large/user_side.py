"""The users' side of the rounds, for users in buckets. The first few buckets can stand in for all."""

from operator import attrgetter

import numpy as np

from ...runtime.arrays import Floats
from ..problem import Problem
from ..shard import Handle
from ..solve.shard_users import ShardUsers, Terms
from ..solve.user_side import UserSide
from .shards import BucketShards


class BucketUserSide(UserSide):
    """While only a sample of the buckets is at work, their totals are scaled up to all the users."""

    _shards: BucketShards

    def __init__(self, shards: BucketShards, problem: Problem) -> None:
        super().__init__(shards, problem)
        self._most_utility = np.cumsum(shards(attrgetter("most_utility"), on=self._users))
        self._at_work = len(shards)
        self._sum: Floats | None = None
        """Of all the buckets' totals, if they have all taken a step."""
        self._remembered: Handle | None = None

    def sample(self, buckets: int) -> None:
        """Have only so many of the buckets work from now on."""
        self._at_work = buckets

    def _scaled_up(self, amount: Floats) -> Floats:
        return amount * (self._most_utility[-1] / self._most_utility[self._at_work - 1])

    def take_in(self, buckets: int, prices: Floats) -> tuple[Floats, float]:
        """Widen the sample. Those who join it take their best lists at these prices. Return the totals and utility."""
        terms = prices / self._cell_scale, np.zeros_like(prices), self._newcomers
        self._shards.fold(np.add, ShardUsers.sweep, *terms, on=self._users, among=range(self._at_work, buckets))
        self._at_work = buckets
        return self.present_totals()[:2]

    def present_totals(self) -> tuple[Floats, float, Floats]:
        self._sum = self._shards.fold(np.add, attrgetter("totals"), on=self._users, among=range(self._at_work))
        return self._split(self._scaled_up(self._sum))

    def _step(self, arguments: tuple[Floats, Floats, int, bool, Terms | None], alone: int | None) -> Floats:
        among = range(self._at_work) if alone is None else range(alone, alone + 1)
        if alone is None:
            self._sum = self._shards.fold(np.add, ShardUsers.sweep, *arguments, on=self._users, among=among)
        else:
            assert self._sum is not None
            self._sum = self._sum + self._shards.fold(np.add, _change, *arguments, on=self._users, among=among)
        return self._scaled_up(self._sum)

    def _earned_by_users(self, *arguments: object) -> float:
        earned = self._shards.fold(
            np.add, ShardUsers.most_earned, *arguments, on=self._users, among=range(self._at_work)
        )
        return float(self._scaled_up(earned))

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


def _change(users: ShardUsers, *arguments: object) -> Floats:
    before = users.totals
    return users.sweep(*arguments) - before


def _present_lists(users: ShardUsers) -> object:
    users.remember_lists()
    return users.remembered_lists()
