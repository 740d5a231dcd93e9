"""A table about users or about items, from which their groups and providers are looked up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..runtime import progress
from ..runtime.arrays import Categorical, Ints, compact
from ..runtime.errors import FairrecError, setting
from ..tables.columns import Layout
from ..tables.labels import require_groups
from ..tables.reading import Source, read_table
from ..tables.table import Table
from . import groups
from .grouping import Owner

_CLOSE_MATCH = 0.9
"""The share of two sets of ids that they must have in common to be taken for the same set."""


@dataclass(frozen=True)
class Attributes:
    """What a table says about each user, or about each item. Its methods give one value for each of `ids`."""

    owner: Owner
    table: Table
    id_of_row: Categorical

    @property
    def ids(self) -> list[str]:
        """The distinct ids, sorted."""
        return self.id_of_row.names

    def has(self, column: str) -> bool:
        return self.table.lookup(column) is not None

    def providers(self, column: str) -> Categorical:
        """Return each id's provider. Providers are ids too: any number of them, and told apart by exact spelling."""
        return self.per_id(self.table.providers(self.table.column(column)))

    def groups(self, columns: Sequence[str], threshold: float | None = None) -> Categorical:
        """Return each id's group: its values in the columns, crossed. `threshold` splits the one numeric column."""
        found = [(self.table, self.table.column(name)) for name in columns]
        cuts = groups.thresholds_for(found, threshold)
        features = [groups.read_groups(self.table, column, cut) for (_, column), cut in zip(found, cuts, strict=True)]
        crossed = groups.cross([self.per_id(feature) for feature in features])
        require_groups(crossed.names, f"The feature {groups.crossed_name(columns)!r}", least=1)
        return crossed

    def per_id(self, values: Categorical) -> Categorical:
        """Turn a value for each row of the table into one for each id, refusing an id whose rows disagree."""
        return groups.value_of_each(self.table, self.id_of_row, values, self.owner)

    def complete_in(self, columns: Sequence[str]) -> "Attributes":
        """Leave out the rows that lack a value in any of these columns."""
        missing = np.zeros(len(self.table), bool)
        for name in columns:
            missing |= self.table.missing(self.table.column(name))
        if missing.all():
            raise FairrecError(f"{self.table.name} has no row with a value for {' and '.join(columns)}. Fill them in.")
        kept = np.flatnonzero(~missing)
        ids = compact(Categorical(self.id_of_row.codes[kept], self.ids))
        return Attributes(self.owner, self.table.take(kept), ids)

    def places(self, ids: Sequence[str] | pa.Array) -> Ints:
        """Return the place of each of some other ids among `self.ids`, or -1 where the table lacks it."""
        found = pc.index_in(pa.array(ids, pa.large_string()), pa.array(self.ids, pa.large_string()))
        return np.asarray(found.fill_null(-1))

    def look_up(self, values: Categorical, members: Categorical) -> Categorical:
        """Given a value for each id, return the value for each row of `members`, all of which must be listed."""
        places = self.places(members.names)[members.codes]
        remedy = f"Add them, or use {setting('skip_missing')}." if self.table.can_skip else "Add them."
        groups.require_listed(self.table, members, places, self.owner, remedy)
        return compact(Categorical(values.codes[places], values.names))


def read_attributes(source: Source, owner: Owner, layout: Layout, columns: Sequence[str] = ()) -> Attributes:
    """Read a table that is known to be about users, or about items. `columns` help to recognise its header.

    Its ids are in the owner's column, or in one called `id`, or first if there is no header.
    """
    table = _read(source, [owner], layout, columns)
    key = table.find(owner)
    if key is None:
        key = _unnamed_key(table, owner)
    return Attributes(owner, table, table.ids(key))


def read_both_attributes(
    user_attributes: "Source | None", item_attributes: "Source | None", layout: Layout, columns: Sequence[str] = ()
) -> list[Attributes]:
    """Read whichever of the two tables are given."""
    sources: dict[Owner, Source | None] = {"user": user_attributes, "item": item_attributes}
    return [read_attributes(source, owner, layout, columns) for owner, source in sources.items() if source is not None]


def read_either_attributes(
    source: Source, members: Mapping[Owner, Categorical], layout: Layout, columns: Sequence[str]
) -> Attributes:
    """Read a table about some of the `members`, and refuse it if it could be about either users or items."""
    table = _read(source, list(members), layout, columns)
    wanted = {table.column(name) for name in columns if table.lookup(name) is not None}
    keys = {owner: key for owner in members if (key := table.find(owner)) is not None and key not in wanted}
    if keys:
        candidates = [Attributes(owner, table, table.ids(key)) for owner, key in keys.items()]
        chosen = _listed_once_each(candidates, members)
    else:
        ids = table.ids(_unnamed_key(table, next(iter(members))))
        chosen = _matching_ids([Attributes(owner, table, ids) for owner in members], members)
    if len(chosen) != 1:
        raise FairrecError(
            f"{table.name} could describe users or items. "
            f"Give it as {setting('user_attributes')} or as {setting('item_attributes')}."
        )
    if not keys and len(members) > 1:
        progress.note(f"Going by its ids, {table.name} describes the {chosen[0].owner}s.")
    return chosen[0]


def holder_of(column: str, attributes: Sequence[Attributes]) -> Attributes | None:
    """Return the table of attributes that has a column, if any does."""
    holders = [one for one in attributes if one.has(column)]
    if len(holders) > 1:
        raise FairrecError(
            f"Both {holders[0].table.name} and {holders[1].table.name} have a column {column!r}, "
            "so it could be the users' or the items'. Rename one."
        )
    return holders[0] if holders else None


def _read(source: Source, owners: Sequence[Owner], layout: Layout, columns: Sequence[str]) -> Table:
    return read_table(source, layout.where_present(), ["id", *owners], columns)


def _unnamed_key(table: Table, owner: Owner) -> int:
    """Return the column of ids in a table that has none named for users or items."""
    if not table.has_header:
        return 0
    key = table.find("id")
    return table.need(owner) if key is None else key


def _shared_ids(candidate: Attributes, members: Mapping[Owner, Categorical]) -> tuple[int, int]:
    """Return how many of the owner's members the table lists, and how many there are."""
    ids = members[candidate.owner].names
    return int((candidate.places(ids) >= 0).sum()), len(ids)


def _listed_once_each(candidates: list[Attributes], members: Mapping[Owner, Categorical]) -> list[Attributes]:
    """A table with both a user and an item column is about whichever it lists once each, and most completely."""
    fits = []
    for candidate in candidates:
        shared, wanted = _shared_ids(candidate, members)
        fits.append((len(candidate.ids) == len(candidate.table), shared / wanted))
    return [candidate for candidate, fit in zip(candidates, fits, strict=True) if fit == max(fits)]


def _matching_ids(candidates: list[Attributes], members: Mapping[Owner, Categorical]) -> list[Attributes]:
    """Keep the readings that a table's ids allow.

    Users and items are often both numbered from 1, so that a table of the one lists all of the other. Where its
    ids fit both, a reading is singled out only if it alone is complete, and the table holds little else.
    """
    if len(candidates) == 1:
        return candidates
    listed = len(candidates[0].ids)
    counts = [(candidate, *_shared_ids(candidate, members)) for candidate in candidates]
    plausible = [candidate for candidate, shared, wanted in counts if 2 * shared >= min(listed, wanted)]
    complete = [(candidate, shared) for candidate, shared, wanted in counts if shared == wanted]
    if len(complete) == 1 and complete[0][1] >= _CLOSE_MATCH * listed:
        return [complete[0][0]]
    return plausible
