"""What the groups of a task or a model stand for: one sensitive feature, or several crossed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

Owner: TypeAlias = Literal["user", "item", "event"]
"""What a feature belongs to."""
GroupOwner: TypeAlias = Literal["user", "item", "pair", "event"]
"""What a group belongs to. It is the `pair` where a user's feature is crossed with an item's."""

CROSSED_FORMAT = 2
"""The format of a file whose groups cross several features. Format 1 has room for only one."""


@dataclass(frozen=True, kw_only=True)
class GroupFeature:
    """One sensitive feature, and its part in each group."""

    name: str
    owner: Owner
    threshold: float | None
    """Where its numbers were split, if they were."""
    values: list[str]
    """Such as `F` and `M`."""
    value_of_group: list[int]
    """For each group, the place in `values` of the value that it has."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Grouping:
    """The groups, as the headers of tasks and models describe them."""

    sensitive: str
    """The feature's name, or the names of the crossed features, as in `gender, age`."""
    owner: GroupOwner
    group_names: list[str]
    threshold: float | None = None
    """Where a lone feature's numbers were split, if they were."""
    crossed: list[GroupFeature] = field(default_factory=list)
    """The features, if there are several."""

    @property
    def features(self) -> list[GroupFeature]:
        """Every feature. The values of a lone one are the groups themselves."""
        if self.crossed or self.owner == "pair":
            return self.crossed
        itself = list(range(len(self.group_names)))
        return [
            GroupFeature(
                name=self.sensitive,
                owner=self.owner,
                threshold=self.threshold,
                values=self.group_names,
                value_of_group=itself,
            )
        ]

    @property
    def file_format(self) -> int:
        """The oldest format that can describe these groups."""
        return CROSSED_FORMAT if self.crossed else 1

    def require_consistent_groups(self) -> None:
        """Raise ValueError unless the features, as read from a file, make exactly these groups."""
        features, groups = self.features, len(self.group_names)
        if not features or self.owner != joint_owner([feature.owner for feature in features]):
            raise ValueError("the features do not fit the owner")
        if any(set(feature.value_of_group) != set(range(len(feature.values))) for feature in features):
            raise ValueError("a feature's values do not fit the groups")
        combinations = set(zip(*(feature.value_of_group for feature in features), strict=True))
        if not 2 <= groups == len(combinations) == len(features[0].value_of_group) == len(set(self.group_names)):
            raise ValueError("the groups are not distinct")


def joint_owner(owners: Sequence[Owner]) -> GroupOwner:
    """Return what a group belongs to, given what each of its features belongs to."""
    if "event" in owners:
        return "event"
    return owners[0] if len(set(owners)) == 1 else "pair"
