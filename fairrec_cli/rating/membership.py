"""Which of a model's groups predicts for a user and an item, and what stands in where none does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..data.groups import GroupFeature, Owner, cross, example_rows, read_groups
from ..data.task import RatingTask
from ..runtime.arrays import Categorical, Floats, Ints
from ..runtime.errors import FairrecError
from ..tables.table import Table
from ..tables.values import group_key

UNKNOWN = -1


@dataclass(frozen=True)
class Membership:
    """What a model remembers of who is in which group."""

    features: list[GroupFeature]
    member_values: list[Ints]
    """For each feature, the value of each user or each item, whichever is its owner. An event's feature has none."""
    group_share: Floats
    """Each group's share of the ratings."""

    @staticmethod
    def of_task(task: RatingTask) -> "Membership":
        return Membership(task.features, list(map(task.member_values, task.features)), task.group_sizes / len(task))

    def groups_of(self, owner: Owner) -> Categorical | None:
        """Return each user's group by the users' features alone, or each item's. None if the owner has no feature."""
        own = [
            Categorical(values, feature.values)
            for feature, values in zip(self.features, self.member_values, strict=True)
            if feature.owner == owner
        ]
        return cross(own) if own else None

    def mixture(self, values: Sequence[int]) -> dict[int, float]:
        """Return the groups that predict for one value of each feature, with their weights.

        That is the one group with these values. If some are UNKNOWN, or no rating had them together, it is the groups
        that have the most of them, each weighted by its share of the ratings.
        """
        held = np.array([feature.value_of_group for feature in self.features])
        agreement = (held == np.reshape(values, (-1, 1))).sum(axis=0)
        closest = np.flatnonzero(agreement == agreement.max())
        shares = self.group_share[closest]
        if len(closest) < len(agreement):
            shares = shares / shares.sum()
        return dict(zip(closest.tolist(), shares.tolist(), strict=True))

    def is_new(self, values: Sequence[int]) -> bool:
        """Say whether these values are all known, though no rating had them together."""
        combinations = zip(*(feature.value_of_group for feature in self.features), strict=True)
        return UNKNOWN not in values and tuple(values) not in combinations

    def combinations_in(self, pairs: Table, members: Mapping[Owner, Ints]) -> tuple[Ints, list[list[int]]]:
        """Return each row's place among the distinct combinations of the features' values, and those combinations.

        `members` gives each row's user and item, with -1 for a stranger.
        """
        columns = [
            _event_values(pairs, feature)
            if feature.owner == "event"
            else _member_values(pairs, feature, stored, members[feature.owner])
            for feature, stored in zip(self.features, self.member_values, strict=True)
        ]
        crossed = cross(
            [
                Categorical(column - UNKNOWN, ["", *feature.values])
                for feature, column in zip(self.features, columns, strict=True)
            ]
        )
        examples = example_rows(crossed)
        return crossed.codes, np.column_stack([column[examples] for column in columns]).tolist()


def _event_values(pairs: Table, feature: GroupFeature) -> Ints:
    """Return the value that each row gives to a feature of the event, which must be one that the model knows."""
    column = pairs.lookup(feature.name)
    if column is None:
        raise FairrecError(
            f"This model's groups belong to the event, so {pairs.name} needs the column {feature.name!r}."
        )
    given = read_groups(pairs, column, feature.threshold)
    values = given.index_in(feature.values, group_key)
    if values.min() == UNKNOWN:
        row = int(values.argmin())
        raise pairs.fault(row, column, f"{given.at(row)!r} is none of: {', '.join(feature.values)}.")
    return values


def _member_values(pairs: Table, feature: GroupFeature, stored: Ints, member: Ints) -> Ints:
    """Return each row's value: the stored one, or for a stranger the one that the row gives, or else UNKNOWN."""
    values = np.where(member >= 0, stored[member], UNKNOWN)
    column = pairs.lookup(feature.name)
    if column is not None and len(rows := pairs.filled(column, np.flatnonzero(member < 0))):
        given = read_groups(pairs.take(rows), column, feature.threshold)
        values[rows] = given.index_in(feature.values, group_key)
    return values
