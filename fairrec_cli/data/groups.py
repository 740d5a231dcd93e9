"""Where a sensitive group comes from: a column, a threshold on one, a table of attributes, or popularity."""

from dataclasses import replace

import numpy as np

from ..runtime.arrays import Ints, tally
from ..runtime.errors import FairrecError
from ..tables.columns import Layout
from ..tables.reading import Source, read_table
from ..tables.table import Categorical, Table
from .task import Owner

_POPULAR_SHARE = 0.01


def read_groups(table: Table, column: int, threshold: float | None) -> Categorical:
    """Read a column of groups. A threshold splits numbers into those up to and including it, and the rest."""
    if threshold is None:
        return table.labels(column)
    above = table.numbers(column) > threshold
    return Categorical(above.astype(np.int32), [f"up to {threshold:.12g}", f"over {threshold:.12g}"])


def compact(column: Categorical) -> Categorical:
    """Drop the names that no row has."""
    used = tally(column.codes, len(column.names)) > 0
    if used.all():
        return column
    codes = (np.cumsum(used, dtype=np.int32) - 1)[column.codes]
    return Categorical(codes, [name for name, kept in zip(column.names, used, strict=True) if kept])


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


def from_attributes(
    source: Source, layout: Layout, sensitive: str, threshold: float | None, members: dict[Owner, Categorical]
) -> tuple[Owner, Categorical]:
    """Return whose attributes a table holds, and the group of each row of those members."""
    table = read_table(source, layout, ["id", *members], [sensitive])
    # Flags that name the main table's columns need not fit this one.
    absent = {f"{role}_column": None for role in members if table.lookup(layout.named(role) or "\0") is None}
    table = replace(table, layout=replace(layout, **absent))
    column = table.column(sensitive)
    keys = {owner: key for owner in members if (key := table.find(owner)) not in (None, column)}
    if not keys:
        headless = table.text and not table.text.has_header
        key = 0 if headless else table.find("id")
        keys = dict.fromkeys(members, table.need(next(iter(members))) if key is None else key)
    ids = {owner: table.ids(key) for owner, key in keys.items() if key is not None}
    # The table is about whichever it lists once each, and most completely.
    fit = {
        owner: (
            len(own.names) == len(table),
            len(set(members[owner].names) & set(own.names)) / len(members[owner].names),
        )
        for owner, own in ids.items()
    }
    owner, *others = sorted(fit, key=fit.__getitem__, reverse=True)
    if others and fit[owner] == fit[others[0]]:
        raise FairrecError(
            f"{table.name} could describe users or items. Keep one id column, and call it 'user' or 'item'."
        )
    return owner, join_groups(table, ids[owner], read_groups(table, column, threshold), members[owner], owner)


def join_groups(table: Table, own: Categorical, group: Categorical, member: Categorical, owner: str) -> Categorical:
    """Look up each member's group in a table that has `own` ids and their `group`."""
    by_id = np.empty(len(own.names), np.int32)
    by_id[own.codes[::-1]] = group.codes[::-1]
    if (clash := by_id[own.codes] != group.codes).any():
        row = int(clash.argmax())
        raise FairrecError(f"{table.where(row)}: {owner} {own.at(row)!r} is already in another group. Keep one.")
    place = member.index_in(own.names)
    if place.min() < 0:
        missing = np.unique(member.codes[place < 0])
        raise FairrecError(
            f"{table.name} lacks {len(missing):,} of the {owner}s, such as {member.names[missing[0]]!r}. Add them."
        )
    return compact(Categorical(by_id.take(place), group.names))
