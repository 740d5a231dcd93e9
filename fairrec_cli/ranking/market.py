"""A ranking problem: who may be shown what, and whom the lists are to be fair to."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..runtime import progress
from ..runtime.arrays import Floats, Ints
from .relevance import Block, Relevance

_VALUES_PER_BLOCK = 1 << 18


@dataclass(frozen=True)
class Units:
    """Whom a market is fair to: its items, or their providers."""

    of_item: Ints
    """The unit of each of the market's items, as int32."""
    count: int
    """All the catalogue's units, including those without an item in the market, which can get nothing."""

    @staticmethod
    def items(count: int) -> "Units":
        """Make each item a unit of its own."""
        return Units(np.arange(count, dtype=np.int32), count)

    @property
    def are_items(self) -> bool:
        """Whether item i is unit i. The catalogue's other items may follow them."""
        return np.array_equal(self.of_item, np.arange(len(self.of_item)))


@dataclass(frozen=True)
class UserGroups:
    """The groups of users that `independence` shows the same things to."""

    of_user: Ints
    count: int


@dataclass(frozen=True)
class Market:
    """Users, items, how relevant each is to each, and how much attention each position of a list gets."""

    relevance: Relevance
    exposure: Floats
    """`e[k]`, for each position."""
    units: Units
    truth: Relevance | None = None
    """The relevance that outcomes are measured on, where solvers see only a noisy copy."""
    user_groups: UserGroups | None = None

    @property
    def users(self) -> int:
        return self.relevance.shape[0]

    @property
    def items(self) -> int:
        return self.relevance.shape[1]

    @property
    def positions(self) -> int:
        return len(self.exposure)

    def take(self, users: Ints) -> "Market":
        """Return the market of these users, in this order."""
        groups = self.user_groups and replace(self.user_groups, of_user=self.user_groups.of_user[users])
        truth = self.truth and self.truth.take(users)
        return replace(self, relevance=self.relevance.take(users), truth=truth, user_groups=groups)

    def pieces(self) -> Iterator[tuple[Ints, "Market"]]:
        """Yield runs of users small enough to read at once, each with its part of the market."""
        for users in self.runs(self.relevance.pairs // _VALUES_PER_BLOCK):
            progress.advance()
            yield users, self.take(users)

    def blocks(self) -> Iterator[Block]:
        return (piece.relevance.read() for _, piece in self.pieces())

    def runs(self, count: int) -> list[Ints]:
        """Cut the users into `count` runs of nearly equal length, or one each if there are fewer."""
        return np.array_split(np.arange(self.users), max(1, min(count, self.users)))

    @property
    def shard_count(self) -> int:
        """How many parts run side by side. The size alone decides, so that no result depends on cores.

        A shard needs many users for its share of each item's impact to be typical, or rounds multiply.
        Past 32 shards, each call's overhead counts too, so they grow before there are more.
        """
        most = max(min(32, self.users // 2000), self.users // 50_000, 1)
        return 1 << (most.bit_length() - 1)

    def shards(self) -> list["Market"]:
        return [self.take(users) for users in self.runs(self.shard_count)]
