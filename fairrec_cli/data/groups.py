"""Sensitive features, and the groups that they make.

A feature is read from a column, split at a threshold, or counted from popularity. Several are crossed: each
combination of their values that occurs is a group, such as `F, over 30`. One feature's groups are its own values.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from ..runtime.arrays import Categorical, Ints, Json, compact, tally
from ..runtime.errors import FairrecError, UsageError, require, setting
from ..runtime.results import from_json
from ..tables.table import Table
from ..tables.values import require_groups

Owner: TypeAlias = Literal["user", "item", "event"]
"""What a feature belongs to."""
GroupOwner: TypeAlias = Literal["user", "item", "pair", "event"]
"""What a group belongs to. It is the `pair` where a user's feature is crossed with an item's."""

_POPULAR_SHARE = 0.01
_FIRST_ROWS = 10_000
"""So many rows mostly settle a question about a column, which spares a pass over all of it."""


@dataclass(frozen=True)
class Feature:
    """One sensitive column, as a group for each row."""

    name: str
    group: Categorical
    owner: Owner | None
    """Whose it is known to be. None for a column of the table itself, which could be anyone's."""
    threshold: float | None = None
    """Where its numbers were split, if they were."""


@dataclass(frozen=True, kw_only=True)
class GroupFeature:
    """What a task or a model remembers of a feature: its values, and which of them each group has."""

    name: str
    owner: Owner
    threshold: float | None
    values: list[str]
    """Such as `F` and `M`."""
    value_of_group: list[int]
    """For each group, the place in `values` of the value that it has."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Grouping:
    """The groups of a task or a model, and the features that make them."""

    group_names: list[str]
    features: list[GroupFeature]

    @property
    def sensitive(self) -> str:
        """The features' names, as in `gender, age`."""
        return crossed_name([feature.name for feature in self.features])

    @property
    def owner(self) -> GroupOwner:
        """What a group belongs to."""
        owners = {feature.owner for feature in self.features}
        if "event" in owners:
            return "event"
        return owners.pop() if len(owners) == 1 else "pair"


def grouping_header(grouping: Grouping) -> Json:
    """Return the entries by which a file's header describes its groups."""
    return {
        "sensitive": grouping.sensitive,
        "owner": grouping.owner,
        "group_names": grouping.group_names,
        "crossed": grouping.features,
    }


def read_grouping(header: Json) -> Grouping:
    """Read what `grouping_header` wrote. Raise ValueError unless the features make exactly these groups."""
    grouping = from_json(Grouping, {"group_names": header["group_names"], "features": header["crossed"]})
    features, names = grouping.features, grouping.group_names
    if any(set(feature.value_of_group) != set(range(len(feature.values))) for feature in features):
        raise ValueError("a feature's values do not fit the groups")
    combinations = list(zip(*(feature.value_of_group for feature in features), strict=True))
    if not 2 <= len(names) == len(set(names)) == len(combinations) == len(set(combinations)):
        raise ValueError("the groups are not distinct")
    if (grouping.sensitive, grouping.owner) != (header["sensitive"], header["owner"]):
        raise ValueError("the features are not those that the header names")
    return grouping


def make_groups(features: Sequence[Feature], members: Mapping[Owner, Categorical]) -> tuple[Grouping, Ints]:
    """Cross the features, and return the groups that occur and each row's. `members` has each row's user and item."""
    columns = [compact(feature.group) for feature in features]
    for feature, column in zip(features, columns, strict=True):
        require_groups(column.names, f"The feature {feature.name!r}")
    group = cross(columns)
    require_groups(group.names, f"The feature {crossed_name([feature.name for feature in features])!r}")
    examples = example_rows(group)
    described = [
        GroupFeature(
            name=feature.name,
            owner=feature.owner or find_owner(members, column.codes),
            threshold=feature.threshold,
            values=column.names,
            value_of_group=column.codes[examples].tolist(),
        )
        for feature, column in zip(features, columns, strict=True)
    ]
    return Grouping(group_names=group.names, features=described), group.codes


def column_names(sensitive: str | Sequence[str] | None) -> tuple[str, ...]:
    """Return the columns that a `sensitive` setting names, each once, in their order."""
    if sensitive is None:
        return ()
    return (sensitive,) if isinstance(sensitive, str) else tuple(dict.fromkeys(sensitive))


def read_groups(table: Table, column: int, threshold: float | None) -> Categorical:
    """Read a column of groups. A threshold splits numbers into those up to and including it, and the rest."""
    if threshold is None:
        return table.labels(column)
    above = table.numbers(column) > threshold
    return Categorical(above.astype(np.int32), [f"up to {threshold:.12g}", f"over {threshold:.12g}"])


def thresholds_for(columns: Sequence[tuple[Table, int]], threshold: float | None) -> list[float | None]:
    """Return each column's threshold. Among several columns, it goes to the one that holds numbers."""
    if threshold is None:
        return [None] * len(columns)
    require(bool(np.isfinite(threshold)), f"{setting('threshold')} must be a finite number.")
    if len(columns) == 1:
        return [threshold]
    numeric = [_holds_numbers(table, column) for table, column in columns]
    if sum(numeric) != 1:
        found = [repr(table.columns[column]) for (table, column), holds in zip(columns, numeric, strict=True) if holds]
        cause = f"{' and '.join(found)} are all numeric" if found else "none of them holds only numbers"
        raise UsageError(
            f"{setting('threshold')} splits the one numeric column of {setting('sensitive')}, but {cause}. "
            "Put the numbers into bands beforehand, or leave it out."
        )
    return [threshold if holds else None for holds in numeric]


def _holds_numbers(table: Table, column: int) -> bool:
    try:
        return not np.isnan(table.numbers(column, allow_empty=True)).all()
    except FairrecError:
        return False


def popularity(item: Categorical) -> Categorical:
    """Return whether each row's item is among the 1% most rated. Ties go to the earlier id."""
    ranked = np.argsort(-tally(item.codes, len(item.names)), kind="stable")
    group = np.ones(len(ranked), np.int32)
    group[ranked[: max(1, int(_POPULAR_SHARE * len(ranked)))]] = 0
    return Categorical(group[item.codes], ["top 1%", "rest"])


def cross(features: Sequence[Categorical]) -> Categorical:
    """Return a group for each combination of the features' groups that some row has, such as `F, over 30`."""
    if len(features) == 1:
        return compact(features[0])
    codes, combinations = cross_parts(features)
    return Categorical(codes, combination_names(combinations))


def cross_parts(features: Sequence[Categorical]) -> tuple[Ints, list[tuple[str, ...]]]:
    """Return the combinations of groups that occur, in order, and each row's place among them."""
    codes, names = compact(features[0])
    combinations: list[tuple[str, ...]] = [(name,) for name in names]
    for feature in features[1:]:
        width = len(feature.names)
        both = codes.astype(np.int64) * width + feature.codes
        present = np.sort(np.unique_values(both))
        codes = present.searchsorted(both).astype(np.int32)
        combinations = [(*combinations[code // width], feature.names[code % width]) for code in present.tolist()]
    return codes, combinations


def crossed_name(parts: Sequence[str]) -> str:
    """Name crossed columns, or one of their groups, as in `gender, age` and `F, over 30`."""
    return ", ".join(parts)


def combination_names(combinations: Sequence[Sequence[str]]) -> list[str]:
    """Name crossed groups. Where commas inside the parts would give two of them one name, the parts are quoted."""
    names = [crossed_name(parts) for parts in combinations]
    if len(set(names)) == len(names):
        return names
    return [crossed_name([repr(part) for part in parts]) for parts in combinations]


def example_rows(column: Categorical) -> Ints:
    """Return one row for each name of a column in which every name occurs."""
    rows = np.full(len(column.names), -1, np.int64)
    for count in _FIRST_ROWS, len(column.codes):
        codes = column.codes[:count]
        rows[codes] = np.arange(len(codes))
        if (rows >= 0).all():
            break
    return rows


def group_of_each(member: Ints, members: int, group: Ints) -> Ints | None:
    """Return each member's group (-1 without a row), or None if some member is in two."""
    result = np.full(members, -1, np.int16)
    for rows in (slice(_FIRST_ROWS), slice(None)):
        result[member[rows]] = group[rows]
        if not np.array_equal(result[member[rows]], group[rows]):
            return None
    return result


def find_owner(members: Mapping[Owner, Categorical], group: Ints) -> Owner:
    """Return what the group belongs to. If users and items both fit, it is the fewer."""
    for owner, member in sorted(members.items(), key=lambda entry: len(entry[1].names)):
        if group_of_each(member.codes, len(member.names), group) is not None:
            return owner
    return "event"
