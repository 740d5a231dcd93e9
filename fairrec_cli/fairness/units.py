"""What a group belongs to, and so what must be permuted whole: users, items, or single rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..data import groups
from ..data.features import Feature
from ..data.grouping import Owner
from ..runtime.arrays import Floats, Ints, tally
from ..runtime.errors import FairrecError
from ..runtime.spelling import setting
from ..tables.table import Categorical, Table
from .scores import MEMBERS, Scores


@dataclass(frozen=True)
class Unit:
    """A column of ids, each of which keeps to one group."""

    name: str
    ids: Categorical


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
    return groups.compact(Categorical(column.codes[rows], column.names))


def keeps_to_one_group(ids: Categorical, group: Categorical) -> bool:
    """Return whether all the rows of each id are in one group."""
    return groups.group_of_each(ids.codes, len(ids.names), group.codes) is not None


def usable_ids(scores: Scores, owner: Owner) -> Categorical | None:
    """Return each row's user or item, or None if they cannot be read. It is for remarks, which must not stop a job."""
    try:
        return scores.ids_of(owner)
    except FairrecError:
        return None


def members_per_group(scores: Scores, owner: Owner, group: Categorical) -> Ints | None:
    """Return how many users, or items, each group has. None if they are unknown, or if one is in several groups."""
    ids = usable_ids(scores, owner)
    group_of_member = None if ids is None else groups.group_of_each(ids.codes, len(ids.names), group.codes)
    return None if group_of_member is None else tally(group_of_member, len(group.names))


def unit_column(table: Table, unit: str) -> int:
    """Return the column that the setting `unit` names. `user` and `item` also stand for their usual names."""
    return table.need(unit) if unit in MEMBERS and table.lookup(unit) is None else table.column(unit)


def with_units(scores: Scores, unit: str | None) -> list[Factor]:
    """Give each feature its unit: the named column, or else the user or item, whichever keeps to one group."""
    table = scores.table
    own_columns = {table.column(feature.name) for feature in scores.features if feature.owner is None}
    if unit is None:
        columns = {owner: found for owner in MEMBERS if (found := table.find(owner)) is not None}
        return [_with_usual_unit(scores, feature, columns, own_columns) for feature in scores.features]
    column = unit_column(table, unit)
    named = Unit(table.columns[column], scores.ids(column))
    if not all(keeps_to_one_group(named.ids, feature.group) for feature in scores.features):
        raise FairrecError(
            f"Some values of {unit!r} are in more than one group, so groups cannot be permuted over them. "
            f"Name the {setting('unit')} that the group belongs to, or leave it out."
        )
    return [Factor(feature.name, feature.group, named) for feature in scores.features]


def _with_usual_unit(scores: Scores, feature: Feature, columns: dict[Owner, int], sensitive: set[int]) -> Factor:
    owner = feature.owner
    if owner is None:
        members = {member: scores.ids(column) for member, column in columns.items() if column not in sensitive}
        owner = groups.find_owner(members, feature.group.codes)
    if owner == "event":
        return Factor(feature.name, feature.group, None)
    return Factor(feature.name, feature.group, Unit(scores.table.columns[columns[owner]], scores.ids_of(owner)))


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
