"""Who and what there is: the users, the catalogue, their groups and providers, and the held-out rows."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..data.pairs import Pairs
from ..runtime.arrays import Categorical, Floats, Ints, Mask, tally
from ..runtime.hashing import fingerprint
from .activity import Activity, Ranges, coarse, in_thirds, within
from .gini_change import parcel_of


@dataclass(frozen=True, kw_only=True)
class Unmatched:
    """Counts of the ids that one input has and another lacks."""

    items_outside_catalogue: int = 0
    """Listed items that the item attributes lack. Their exposure counts against the lists."""
    users_without_group: int = 0
    """Users whom the user attributes lack, or give no group. They count in all figures but those of groups."""
    users_only_in_attributes: int = 0
    """Users of the user attributes who are in no other input, and count in no figure."""
    users_without_held_out: int = 0
    """Users who count toward exposure, but not toward NDCG or recall."""
    held_out_users_left_out: int = 0
    """Users with held-out rows who are owed no list: they are not in the market, in any arm, or in a log."""
    held_out_items_outside_catalogue: int = 0
    """Held-out items that are in no list and not in the item attributes. Their rows count as misses."""


@dataclass(frozen=True)
class Popularity:
    """A value for each of some items, and a last for any id past those, which counts as the most popular."""

    users: Floats
    """How many users have seen it."""
    in_long_tail: Floats
    """1 or 0. Items that tie across the end of the short head are all in the tail."""


@dataclass(frozen=True)
class Users:
    """Some of a population's users, with all that it takes to add up their lists."""

    number: Ints
    """Each one's place in the population."""
    group: Ints
    """The row of the totals that each one counts toward."""
    totals_shape: tuple[int, int]
    """The totals' rows and columns: one for each group and a last for users without any, by the catalogue's items."""
    held_out: Pairs | None
    weight: Floats
    """How often each one's list will be seen."""
    is_weighted: bool = False
    """Whether weights were given. Each user then has one list. Otherwise every list is seen once."""

    def __len__(self) -> int:
        return len(self.number)

    def take(self, users: Ints) -> "Users":
        """Return these of the users, in this order."""
        held_out = self.held_out and self.held_out.take(users)
        number, group, weight = self.number[users], self.group[users], self.weight[users]
        return Users(number, group, self.totals_shape, held_out, weight, self.is_weighted)


class Headcount(NamedTuple):
    """Sums over a population's users."""

    users: int
    users_with_weight: int
    weight: float
    squared_weight: float
    users_by_group: Ints
    """For each row of the totals, as is the next."""
    weight_by_group: Floats


@dataclass(frozen=True)
class Population:
    """What all the lists that are compared have in common. In a `Categorical`, the code -1 means none is known."""

    user_ids: list[str]
    item_ids: list[str]
    """The catalogue: the items that were given, in their order, and then the rest of the item attributes'."""
    catalogue_given: bool = False
    provider: Categorical | None = None
    """For each item of the catalogue."""
    item_group: Categorical | None = None
    user_group: Categorical | None = None
    held_out: Pairs | None = None
    """Held-out items that are outside the catalogue have numbers past its end."""
    unmatched: Unmatched = Unmatched()
    weight: Floats | None = None
    """How often each user's list will be seen. Without it, each is seen once."""
    seen: Ints | None = None
    """How many items each user has seen already, if that is known."""
    weight_column: str | None = None
    """The column of the user attributes that gave the weights."""
    lacks_weight: Mask | None = None
    """Which users have a weight of 0 only because none is known. They have held-out rows, but no list."""
    outside_ids: list[str] = field(default_factory=list)
    """Listed items that the catalogue lacks. They are numbered on from its end."""
    grade_column: str | None = None
    """The column that gave the held-out rows their grades, unless they all count alike."""
    popularity: Popularity | None = None
    """Of the catalogue's items, if it is known what the recommender was trained on."""
    counted: Headcount | None = None
    """Where the users are in buckets, that of them all. This population then has none of them itself."""
    activity_ranges: Ranges | None = None
    """Where the users are in buckets, the ranges of all the buckets' light and heavy users."""

    @cached_property
    def headcount(self) -> Headcount:
        if self.counted:
            return self.counted
        users = self.users
        weight, rows = users.weight, users.totals_shape[0]
        by_group = tally(users.group, rows), tally(users.group, rows, weight)
        return Headcount(
            len(users), int(np.count_nonzero(weight)), float(weight.sum()), float((weight**2).sum()), *by_group
        )

    @property
    def total_weight(self) -> float:
        """The sum of the weights, which without any is the number of users."""
        return self.headcount.weight

    @property
    def amounts_of_activity(self) -> Floats | Ints | None:
        """Each user's weight, or else how much they have seen."""
        return self.seen if self.weight is None else self.weight

    @cached_property
    def activity(self) -> Activity | None:
        """Light and heavy users."""
        if (amounts := self.amounts_of_activity) is None:
            return None
        is_known = np.ones(len(amounts), bool) if self.lacks_weight is None else ~self.lacks_weight
        if self.activity_ranges is None:
            return in_thirds(amounts, is_known)
        return within(self.activity_ranges, coarse(amounts), is_known)

    @cached_property
    def parcel(self) -> Ints:
        """Each user's, for the interval of a change in Gini."""
        return parcel_of(self.user_ids)

    @property
    def users(self) -> Users:
        """All of them."""
        count = len(self.user_ids)
        codes, names = self.user_group or Categorical(np.full(count, -1, np.int32), [])
        rows = len(names) + 1
        weight = np.ones(count) if self.weight is None else self.weight
        shape = rows, len(self.item_ids)
        return Users(np.arange(count), codes % rows, shape, self.held_out, weight, self.weight is not None)

    @property
    def fingerprint(self) -> str:
        """A digest of the users, the catalogue, their groups and providers, the held-out rows and any weights."""
        columns = (self.provider, self.item_group, self.user_group)
        return fingerprint(
            "\0".join(self.user_ids),
            "\0".join(self.item_ids),
            *(fingerprint("\0".join(one.names), one.codes.astype(np.int32)) if one else "" for one in columns),
            self.held_out.keys if self.held_out else "",
            *(one for one in (self.weight, self.held_out.grades if self.held_out else None) if one is not None),
        )
