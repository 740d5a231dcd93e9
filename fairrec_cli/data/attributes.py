"""Tables about users or about items, and how a row's features are found: in such a table, or in the row's own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime import notices
from ..runtime.arrays import Categorical, Floats, Mask
from ..runtime.errors import FairrecError, setting
from ..tables.columns import Layout
from ..tables.reading import Source, read_table
from ..tables.table import Table
from ..tables.values import require_groups
from .groups import Feature, Owner, cross, crossed_name, read_groups, thresholds_for
from .ids import places, places_of_rows

_COLUMNS_LISTED = 30
_WEIGHT_RANGE = 1e-50, 1e50
"""Within it, sums and squares of weights neither overflow nor round to 0."""


@dataclass(frozen=True)
class Attributes:
    """What a table says about each user, or about each item. An id may have several rows, if they agree."""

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
        found = [self.table.column(name) for name in columns]
        cuts = thresholds_for([(self.table, column) for column in found], threshold)
        features = [read_groups(self.table, column, cut) for column, cut in zip(found, cuts, strict=True)]
        crossed = cross([self.per_id(feature) for feature in features])
        require_groups(crossed.names, f"The feature {crossed_name(columns)!r}", least=1)
        return crossed

    def weights(self, column: str) -> Floats:
        """Return each id's weight: a finite number, 0 or more."""
        place, (least, most) = self.table.column(column), _WEIGHT_RANGE
        weight = self.table.numbers(place).astype(float) + 0.0  # which turns -0 into 0
        for is_faulty, problem in (
            (weight < 0, "a weight cannot be negative. Correct it, or write 0 for a list that is never seen."),
            (
                (weight > most) | ((weight > 0) & (weight < least)),
                f"a weight must be 0, or from {least:g} to {most:g}. Correct it.",
            ),
        ):
            if is_faulty.any():
                raise self.table.fault(int(is_faulty.argmax()), place, problem)
        return self._agreed(weight, "already has another weight")

    def per_id(self, values: Categorical) -> Categorical:
        """Turn a value for each row of the table into one for each id, refusing an id whose rows disagree."""
        return Categorical(self._agreed(values.codes.astype(np.int32), "is already in another group"), values.names)

    def _agreed(self, values: NDArray[Any], disagreement: str) -> NDArray[Any]:
        ids, by_id = self.id_of_row, np.empty(len(self.ids), values.dtype)
        by_id[ids.codes[::-1]] = values[::-1]  # backwards, so that each id's first row stands
        if (clash := by_id[ids.codes] != values).any():
            row = int(clash.argmax())
            raise FairrecError(f"{self.table.where(row)}: {self.owner} {ids.at(row)!r} {disagreement}. Keep one.")
        return by_id

    def join(self, values: Categorical, members: Categorical) -> Categorical:
        """Given a value for each row of the table, return one for each row of `members`, which must all be listed."""
        by_id = self.per_id(values)
        found = places_of_rows(members, self.ids)
        if found.min() < 0:
            absent = np.unique(members.codes[found < 0])
            remedy = f"Add them, or use {setting('skip_missing')}." if self.table.can_skip else "Add them."
            raise FairrecError(
                f"{self.table.name} lacks {len(absent):,} of the {self.owner}s, "
                f"such as {members.names[absent[0]]!r}. {remedy}"
            )
        return by_id.take(found)

    def where_filled(self, columns: Sequence[str], read: Callable[["Attributes"], Categorical]) -> Categorical:
        """Read a value for each id from the rows with no empty cell in these columns. Other ids get the code -1."""
        filled = self.complete_in(columns, markers=False)
        codes, names = read(filled)
        return Categorical(np.append(codes, np.int32(-1))[places(self.ids, filled.ids)], names)

    def complete_in(self, columns: Sequence[str], markers: bool = True) -> "Attributes":
        """Leave out the rows that lack a value in any of these columns. With `markers`, `NA` and the like are none."""
        missing = np.zeros(len(self.table), bool)
        for name in columns:
            missing |= self.table.missing(self.table.column(name), markers)
        if not missing.any():
            return self
        if missing.all():
            raise FairrecError(f"{self.table.name} has no row with a value for {' and '.join(columns)}. Fill them in.")
        kept = np.flatnonzero(~missing)
        ids = self.id_of_row.take(kept)
        return Attributes(self.owner, self.table.take(kept), ids)


def read_attributes(source: Source, owner: Owner, layout: Layout, columns: Sequence[str] = ()) -> Attributes:
    """Read a table about users, or about items. `columns` help to recognise its header."""
    table = read_table(source, layout.where_present(), ["id", owner], columns)
    return Attributes(owner, table, table.ids(_id_column(table, owner)))


def _id_column(table: Table, owner: Owner) -> int:
    """Return the owner's column, or else one called `id`, or the first if there is no header."""
    column = table.find(owner)
    if column is None:
        column = table.find("id") if table.has_header else 0
    return table.need(owner) if column is None else column


def read_both_attributes(
    user_attributes: "Source | None", item_attributes: "Source | None", layout: Layout, columns: Sequence[str] = ()
) -> list[Attributes]:
    """Read whichever of the two tables are given."""
    sources: dict[Owner, Source | None] = {"user": user_attributes, "item": item_attributes}
    return [read_attributes(source, owner, layout, columns) for owner, source in sources.items() if source is not None]


def holder_of(column: str, attributes: Sequence[Attributes]) -> Attributes | None:
    """Return the table of attributes that has a column, if any does."""
    holders = [one for one in attributes if one.has(column)]
    if len(holders) > 1:
        raise FairrecError(
            f"Both {holders[0].table.name} and {holders[1].table.name} have a column {column!r}, "
            "so it could be the users' or the items'. Rename one."
        )
    return holders[0] if holders else None


def read_features(
    table: Table,
    names: Sequence[str],
    threshold: float | list[float | None] | None,
    attributes: Sequence[Attributes],
    ids_of: Callable[[Owner], Categorical],
) -> list[Feature]:
    """Return a feature for each name, with a group for each row of the table.

    A name is sought among the attributes first, and then in the table. `ids_of` gives each row's user or item,
    and is asked only where attributes need it. A list of thresholds has one for each name.
    """
    holders = [holder_of(name, attributes) for name in names]
    columns = [_locate(name, table, holder, attributes) for name, holder in zip(names, holders, strict=True)]
    cuts = threshold if isinstance(threshold, list) else thresholds_for(columns, threshold)
    features = []
    for name, holder, (source, column), cut in zip(names, holders, columns, cuts, strict=True):
        group = read_groups(source, column, cut)
        if holder is None:
            features.append(Feature(name, group, None, cut))
        else:
            features.append(Feature(name, holder.join(group, ids_of(holder.owner)), holder.owner, cut))
    return features


def lacking_groups(table: Table, names: Sequence[str], attributes: Sequence[Attributes]) -> Mask:
    """Return which rows have no value for some feature: an empty cell, a marker such as `NA`, or an unlisted id."""
    lacking = np.zeros(len(table), bool)
    holders = [holder_of(name, attributes) for name in names]
    for name, holder in zip(names, holders, strict=True):
        if holder is None:
            lacking |= table.missing(_locate(name, table, None, attributes)[1])
    for holder in attributes:
        if any(holder is used for used in holders):
            lacking |= _unlisted(table, holder)
    return lacking


def _unlisted(table: Table, attributes: Attributes) -> Mask:
    """Return which rows have no id, or one that the attributes lack."""
    column = table.need(attributes.owner)
    unlisted = table.missing(column, markers=False).copy()
    named = np.flatnonzero(~unlisted)
    if len(named):
        ids = table.take(named).ids(column)
        unlisted[named] = (places(ids.names, attributes.ids) < 0)[ids.codes]
    return unlisted


def _locate(name: str, table: Table, holder: Attributes | None, attributes: Sequence[Attributes]) -> tuple[Table, int]:
    """Return the table and the column that a name stands for."""
    if holder is not None:
        if not name.isdecimal() and table.lookup(name) is not None:
            notices.note(
                "column-from-attributes",
                f"Taking {name!r} from {holder.table.name}, though {table.name} has such a column too.",
            )
        return holder.table, holder.table.column(name)
    if attributes and table.lookup(name) is None:
        tables = [table, *(one.table for one in attributes)]
        listing = " ".join(f"{one.name} has: {', '.join(one.columns[:_COLUMNS_LISTED])}." for one in tables)
        raise FairrecError(f"There is no column {name!r}. {listing} Name one of those.")
    return table, table.column(name)
