"""What a group belongs to, and so what must be permuted whole: users, items, or single rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..data import groups
from ..data.groups import Feature, Owner
from ..runtime.arrays import Categorical, Floats, Ints, compact, tally
from ..runtime.errors import FairrecError, setting
from ..tables.table import Table
from .scores import MEMBERS, Scores

_FIRST_ROWS = 10_000
_FEW_STRAYS = 0.2
"""Ids nearly keep to one group if the rows outside their id's main group are at most this part of the rows outside
the largest group, which is about how many there would be if ids had nothing to do with groups."""


@dataclass(frozen=True)
class Unit:
    """A column of ids, each of which keeps to one group."""

    name: str
    ids: Categorical
    strays: Sequence[str] = ()
    """The few ids that have rows in several groups, and so stand in `ids` once for each."""


@dataclass(frozen=True)
class Factor:
    """A feature, or several crossed, with the unit that it is permuted over. Without one, rows are independent."""

    name: str
    group: Categorical
    unit: Unit | None


@dataclass(frozen=True)
class Rows:
    """All that is compared, with a value for each row."""

    scores: Floats
    ratings: Floats | None
    features: list[Factor]

    def take(self, rows: Ints) -> "Rows":
        """Keep some rows, and only the groups and ids that they have."""
        features = []
        for feature in self.features:
            unit = feature.unit and Unit(feature.unit.name, take_rows(feature.unit.ids, rows))
            features.append(Factor(feature.name, take_rows(feature.group, rows), unit))
        return Rows(self.scores[rows], None if self.ratings is None else self.ratings[rows], features)


def take_rows(column: Categorical, rows: Ints) -> Categorical:
    """Keep some rows of a column, and only the names that they have."""
    return compact(Categorical(column.codes[rows], column.names))


def keeps_to_one_group(ids: Categorical, group: Categorical) -> bool:
    """Return whether all the rows of each id are in one group."""
    return groups.group_of_each(ids.codes, len(ids.names), group.codes) is not None


def usable_ids(scores: Scores, owner: Owner) -> Categorical | None:
    """Return each row's user or item, or None if they cannot be read. It is for remarks, which must not stop a job."""
    try:
        return scores.ids_of(owner)
    except FairrecError:
        return None


def members_in_one_group(scores: Scores, owner: Owner, group: Categorical) -> bool | None:
    """Return whether each user, or item, keeps to one group. None if they cannot be read.

    Reading ids is slow, and the first rows mostly settle a no.
    """
    table = scores.table
    try:
        first = replace(table, data=table.data.slice(0, _FIRST_ROWS)).ids(table.need(owner))
        first_keep = keeps_to_one_group(first, Categorical(group.codes[:_FIRST_ROWS], group.names))
        return first_keep and keeps_to_one_group(scores.ids_of(owner), group)
    except FairrecError:
        return None


def members_per_group(scores: Scores, owner: Owner, group: Categorical) -> Ints | None:
    """Return how many users, or items, each group has. None if they are unknown, or if one is in several groups."""
    ids = usable_ids(scores, owner)
    group_of_member = None if ids is None else groups.group_of_each(ids.codes, len(ids.names), group.codes)
    return None if group_of_member is None else tally(group_of_member, len(group.names))


def owner_of(scores: Scores, feature: Feature) -> Owner | None:
    """Return whose a feature is: theirs whose attributes gave it, or else the fewer of those who keep to one group.

    Return None if that cannot be told: without users, or with one row for each, which keeps to any group.
    """
    if feature.owner is not None:
        return feature.owner
    keeping = {member: members_in_one_group(scores, member, feature.group) for member in MEMBERS}
    counts = {member: len(scores.ids_of(member).names) for member in MEMBERS if keeping[member]}
    if not counts:
        return None if keeping["user"] is None else "event"
    owner = min(counts, key=counts.__getitem__)
    return owner if counts[owner] < len(scores.values) else None


def unit_column(table: Table, unit: str) -> int:
    """Return the column that the setting `unit` names. `user` and `item` also stand for their usual names."""
    return table.need(unit) if unit in MEMBERS and table.lookup(unit) is None else table.column(unit)


def with_units(scores: Scores, unit: str | None) -> list[Factor]:
    """Give each feature its unit: the named column, or else the user or item, whichever keeps to one group.

    A few strays do not make the rows independent. Such an id's rows in each group are a unit of their own.
    """
    columns = [
        _usual_unit(scores, feature) if unit is None else _named_unit(scores, feature, unit)
        for feature in scores.features
    ]
    units: dict[int | None, Unit] = {}
    for column in {column for column in columns if column is not None}:
        owned = [feature.group for feature, own in zip(scores.features, columns, strict=True) if own == column]
        units[column] = _split_by_group(scores.table.columns[column], scores.ids(column), groups.cross(owned))
    return [Factor(one.name, one.group, units.get(own)) for one, own in zip(scores.features, columns, strict=True)]


def _named_unit(scores: Scores, feature: Feature, unit: str) -> int:
    column = unit_column(scores.table, unit)
    if not _nearly_keeps_to_one_group(scores.ids(column), feature.group):
        raise FairrecError(
            f"Many values of {unit!r} are in more than one group of {feature.name!r}, so groups cannot be permuted "
            f"over them. Leave {setting('unit')} out, or keep the rows of one group for each value."
        )
    return column


def _usual_unit(scores: Scores, feature: Feature) -> int | None:
    """Return the column of the users or of the items, or None if the feature belongs to neither."""
    table = scores.table
    if feature.owner is not None:
        return table.need(feature.owner)
    sensitive = {table.column(one.name) for one in scores.features if one.owner is None}
    columns = [column for owner in MEMBERS if (column := table.find(owner)) is not None and column not in sensitive]
    columns.sort(key=lambda column: len(scores.ids(column).names))
    exact = next((column for column in columns if keeps_to_one_group(scores.ids(column), feature.group)), None)
    if exact is not None and 2 * len(scores.ids(exact).names) <= len(scores.values):
        return exact
    # Ids with about one row each keep to any group, so fewer ids that nearly do come first.
    return next((column for column in columns if _nearly_keeps_to_one_group(scores.ids(column), feature.group)), None)


def _nearly_keeps_to_one_group(ids: Categorical, group: Categorical) -> bool:
    if keeps_to_one_group(ids, group):
        return True
    cells, rows = np.unique(_cells(ids, group), return_counts=True)
    in_main_group = np.maximum.reduceat(rows, np.flatnonzero(np.diff(cells // len(group.names), prepend=-1))).sum()
    in_largest_group = tally(group.codes, len(group.names)).max()
    return bool(len(ids.codes) - in_main_group <= _FEW_STRAYS * (len(ids.codes) - in_largest_group))


def _split_by_group(name: str, ids: Categorical, group: Categorical) -> Unit:
    if keeps_to_one_group(ids, group):
        return Unit(name, ids)
    cells, codes = np.unique(_cells(ids, group), return_inverse=True)
    id_of_cell = cells // len(group.names)
    strays = [ids.names[stray] for stray in np.flatnonzero(tally(id_of_cell, len(ids.names)) > 1)]
    return Unit(name, Categorical(codes.astype(np.int32), [ids.names[own] for own in id_of_cell]), strays)


def _cells(ids: Categorical, group: Categorical) -> Ints:
    """Give each row a number that stands for its id and its group together."""
    return ids.codes.astype(np.int64) * len(group.names) + group.codes


def by_unit(features: Sequence[Factor]) -> list[Factor]:
    """Cross the features that share a unit. If one unit keeps to one group of them all, that leaves one factor."""
    sharing: dict[str | None, list[Factor]] = {}
    for feature in features:
        sharing.setdefault(feature.unit.name if feature.unit else None, []).append(feature)
    if len(sharing) > 1:
        for unit in (feature.unit for feature in features if feature.unit):
            if all(keeps_to_one_group(unit.ids, feature.group) for feature in features):
                return [_crossed(features, unit)]
    return [_crossed(shared, shared[0].unit) for shared in sharing.values()]


def _crossed(features: Sequence[Factor], unit: Unit | None) -> Factor:
    name = groups.crossed_name([feature.name for feature in features])
    return Factor(name, groups.cross([feature.group for feature in features]), unit)
