"""Sensitive groups: read from a column, split at a threshold, crossed with others, or made from popularity."""

from collections.abc import Sequence

import numpy as np

from ..runtime.arrays import Categorical, Ints, compact, tally
from ..runtime.errors import FairrecError, UsageError, require, setting
from ..tables.table import Table
from .grouping import Owner

_POPULAR_SHARE = 0.01


def column_names(sensitive: str | Sequence[str] | None) -> tuple[str, ...]:
    """Return the columns that a `sensitive` setting names, each once, in their order."""
    if sensitive is None:
        return ()
    return (sensitive,) if isinstance(sensitive, str) else tuple(dict.fromkeys(sensitive))


def crossed_name(parts: Sequence[str]) -> str:
    """Name crossed columns, or one of their groups, as in `gender, age` and `F, over 30`."""
    return ", ".join(parts)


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


def combination_names(combinations: Sequence[Sequence[str]]) -> list[str]:
    """Name crossed groups. Where commas inside the parts would give two of them one name, the parts are quoted."""
    names = [crossed_name(parts) for parts in combinations]
    if len(set(names)) == len(names):
        return names
    return [crossed_name([repr(part) for part in parts]) for parts in combinations]


def popularity(item: Categorical) -> Categorical:
    """The 1% most rated items, and the rest. Ties go to the earlier id."""
    ranked = np.argsort(-tally(item.codes, len(item.names)), kind="stable")
    group = np.ones(len(ranked), np.int32)
    group[ranked[: max(1, int(_POPULAR_SHARE * len(ranked)))]] = 0
    return Categorical(group[item.codes], ["top 1%", "rest"])


def group_of_each(member: Ints, members: int, group: Ints) -> Ints | None:
    """Return each member's group (-1 without a row), or None if some member is in two."""
    result = np.full(members, -1, np.int16)
    for rows in (slice(10_000), slice(None)):  # the first rows mostly settle a no
        result[member[rows]] = group[rows]
        if not np.array_equal(result[member[rows]], group[rows]):
            return None
    return result


def find_owner(members: dict[Owner, Categorical], group: Ints) -> Owner:
    """Return what the group belongs to. If users and items both fit, it is the fewer."""
    for owner, member in sorted(members.items(), key=lambda entry: len(entry[1].names)):
        if group_of_each(member.codes, len(member.names), group) is not None:
            return owner
    return "event"


def value_of_each(table: Table, ids: Categorical, values: Categorical, owner: str) -> Categorical:
    """Return one value for each of a table's distinct ids. An id may repeat if its rows agree."""
    by_id = np.empty(len(ids.names), np.int32)
    by_id[ids.codes[::-1]] = values.codes[::-1]
    if (clash := by_id[ids.codes] != values.codes).any():
        row = int(clash.argmax())
        raise FairrecError(f"{table.where(row)}: {owner} {ids.at(row)!r} is already in another group. Keep one.")
    return Categorical(by_id, values.names)


def require_listed(table: Table, members: Categorical, places: Ints, owner: str, remedy: str = "Add them.") -> None:
    """Refuse a table that lacks some members: those of the rows whose place in it is -1."""
    if places.min() < 0:
        absent = np.unique(members.codes[places < 0])
        raise FairrecError(
            f"{table.name} lacks {len(absent):,} of the {owner}s, such as {members.names[absent[0]]!r}. {remedy}"
        )


def join_groups(table: Table, own: Categorical, group: Categorical, member: Categorical, owner: str) -> Categorical:
    """Look up each member's group in a table that has `own` ids and their `group`."""
    by_id = value_of_each(table, own, group, owner)
    places = member.index_in(own.names)
    require_listed(table, member, places, owner)
    return compact(Categorical(by_id.codes.take(places), group.names))
