"""Whose a feature is, and so what must be permuted whole: users, items, or single rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..data import groups
from ..data.groups import Feature, Owner
from ..runtime.arrays import Categorical, Ints, tally
from ..runtime.errors import FairrecError, setting
from ..tables.table import Table
from .grouped_scores import MEMBERS, GroupedScores

_FIRST_ROWS = 10_000
_FEW_STRAYS = 0.2
"""Ids nearly keep to one group if the rows outside their id's main group are at most this part of the rows outside
the largest group, which is about how many there would be if ids had nothing to do with groups."""


@dataclass(frozen=True)
class PermutedFeature:
    """A feature, or several crossed, with the unit that it is permuted over. Without one, rows are independent."""

    name: str
    group: Categorical
    """Each row's group."""
    unit: str | None = None
    """The name of a column of ids."""
    ids: Categorical | None = None
    """That column, in which each id keeps to one group."""
    strays: Sequence[str] = ()
    """The few ids that have rows in several groups, and so stand in `ids` once for each."""

    def take(self, rows: Ints) -> "PermutedFeature":
        """Keep some rows, and only the groups and ids that they have."""
        ids = None if self.ids is None else self.ids.take(rows)
        return PermutedFeature(self.name, self.group.take(rows), self.unit, ids)


def owner_of(scores: GroupedScores, feature: Feature) -> Owner | None:
    """Return whose a feature is: theirs whose attributes gave it, or else the fewer of those who keep to one group.

    Return None if that cannot be told: without users, or with one row for each, which keeps to any group.
    """
    if feature.owner is not None:
        return feature.owner
    possible = [member for member in MEMBERS if not _first_rows_rule_out(scores, member, feature.group)]
    members = {member: ids for member in possible if (ids := scores.usable_ids(member)) is not None}
    owner = groups.find_owner(members, feature.group.codes)
    if owner == "event":
        return None if "user" in possible and "user" not in members else owner
    return owner if len(members[owner].names) < len(scores.values) else None


def users_keep_to_one_group(scores: GroupedScores) -> bool | None:
    """Return whether all the rows of each user are in one crossed group, or None if the users cannot be read."""
    if _first_rows_rule_out(scores, "user", scores.group):
        return False
    users = scores.usable_ids("user")
    return None if users is None else _keeps_to_one_group(users, scores.group)


def ids_per_group(ids: Categorical | None, group: Categorical) -> Ints:
    """Return how many ids each group has rows of. Without ids, each row counts."""
    count = len(group.names)
    if ids is None:
        return tally(group.codes, count)
    group_of_id = groups.group_of_each(ids.codes, len(ids.names), group.codes)
    return tally(np.unique_values(_cells(ids, group)) % count if group_of_id is None else group_of_id, count)


def unit_column(table: Table, unit: str) -> int:
    """Return the column that the setting `unit` names. `user` and `item` also stand for their usual names."""
    return table.need(unit) if unit in MEMBERS and table.lookup(unit) is None else table.column(unit)


def permuted_features(scores: GroupedScores, unit: str | None) -> list[PermutedFeature]:
    """Give each feature its unit: the named column, or else that of its owner.

    A few strays do not make the rows independent. Such an id's rows in each group are a unit of their own.
    """
    columns = [
        _owners_column(scores, feature) if unit is None else _named_column(scores, feature, unit)
        for feature in scores.features
    ]
    permuted = [PermutedFeature(feature.name, feature.group) for feature in scores.features]
    for column in {column for column in columns if column is not None}:
        places = [place for place, own in enumerate(columns) if own == column]
        ids, strays = _split_strays(scores.ids(column), groups.cross([permuted[place].group for place in places]))
        for place in places:
            permuted[place] = replace(permuted[place], unit=scores.table.columns[column], ids=ids, strays=strays)
    return permuted


def cross_by_unit(features: Sequence[PermutedFeature]) -> list[PermutedFeature]:
    """Cross the features that share a unit. If one unit keeps to one group of them all, all are crossed."""
    sharing: dict[str | None, list[PermutedFeature]] = {}
    for feature in features:
        sharing.setdefault(feature.unit, []).append(feature)
    if len(sharing) > 1:
        for feature in features:
            if feature.ids is not None and all(_keeps_to_one_group(feature.ids, other.group) for other in features):
                return [_crossed(features, over=feature)]
    return [_crossed(shared, over=shared[0]) for shared in sharing.values()]


def _crossed(features: Sequence[PermutedFeature], over: PermutedFeature) -> PermutedFeature:
    name = groups.crossed_name([feature.name for feature in features])
    return replace(over, name=name, group=groups.cross([feature.group for feature in features]))


def _named_column(scores: GroupedScores, feature: Feature, unit: str) -> int:
    column = unit_column(scores.table, unit)
    if not _nearly_keeps_to_one_group(scores.ids(column), feature.group):
        raise FairrecError(
            f"Many values of {unit!r} are in more than one group of {feature.name!r}, so groups cannot be permuted "
            f"over them. Leave {setting('unit')} out, or keep the rows of one group for each value."
        )
    return column


def _owners_column(scores: GroupedScores, feature: Feature) -> int | None:
    """Return the column of a feature's owner, or else of the users or items that would own it but for a few strays."""
    table = scores.table
    if feature.owner is not None:
        return table.need(feature.owner)
    sensitive = {table.column(one.name) for one in scores.features if one.owner is None}
    columns = [column for member in MEMBERS if (column := table.find(member)) is not None and column not in sensitive]
    columns.sort(key=lambda column: len(scores.ids(column).names))
    owner = owner_of(scores, feature)
    # Ids with about one row each keep to any group, so fewer ids that nearly do come before such an owner.
    if owner in MEMBERS and table.need(owner) in columns and 2 * len(scores.ids_of(owner).names) <= len(table):
        return table.need(owner)
    return next((column for column in columns if _nearly_keeps_to_one_group(scores.ids(column), feature.group)), None)


def _first_rows_rule_out(scores: GroupedScores, member: Owner, group: Categorical) -> bool:
    """Return whether a large table's first rows have a user, or item, in two groups. That spares reading all ids."""
    table = scores.table
    if len(table) <= _FIRST_ROWS:
        return False
    try:
        ids = replace(table, data=table.data.slice(0, _FIRST_ROWS)).ids(table.need(member))
    except FairrecError:
        return False
    return not _keeps_to_one_group(ids, Categorical(group.codes[:_FIRST_ROWS], group.names))


def _keeps_to_one_group(ids: Categorical, group: Categorical) -> bool:
    return groups.group_of_each(ids.codes, len(ids.names), group.codes) is not None


def _nearly_keeps_to_one_group(ids: Categorical, group: Categorical) -> bool:
    if _keeps_to_one_group(ids, group):
        return True
    cells, rows = np.unique(_cells(ids, group), return_counts=True)
    in_main_group = np.maximum.reduceat(rows, np.flatnonzero(np.diff(cells // len(group.names), prepend=-1))).sum()
    in_largest_group = tally(group.codes, len(group.names)).max()
    return bool(len(ids.codes) - in_main_group <= _FEW_STRAYS * (len(ids.codes) - in_largest_group))


def _split_strays(ids: Categorical, group: Categorical) -> tuple[Categorical, list[str]]:
    """Return the ids with a code for each group that one has rows in, and the names of those that have several."""
    if _keeps_to_one_group(ids, group):
        return ids, []
    cells, codes = np.unique(_cells(ids, group), return_inverse=True)
    id_of_cell = cells // len(group.names)
    strays = [ids.names[stray] for stray in np.flatnonzero(tally(id_of_cell, len(ids.names)) > 1)]
    return Categorical(codes.astype(np.int32), [ids.names[own] for own in id_of_cell]), strays


def _cells(ids: Categorical, group: Categorical) -> Ints:
    """Give each row a number that stands for its id and its group together."""
    return ids.codes.astype(np.int64) * len(group.names) + group.codes
