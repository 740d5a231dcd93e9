"""The sensitive features of a table's rows, wherever each is kept: in the table, or in a table of attributes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..runtime import progress
from ..runtime.arrays import Categorical, Mask
from ..runtime.errors import FairrecError
from ..tables.table import Table
from . import groups
from .attributes import Attributes, holder_of
from .grouping import Owner


@dataclass(frozen=True)
class Feature:
    """One sensitive column, as a group for each row."""

    name: str
    group: Categorical
    owner: Owner | None
    """Whose attributes it came from. None for a column of the table itself."""
    threshold: float | None = None
    """Where its numbers were split, if they were."""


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
    cuts = threshold if isinstance(threshold, list) else groups.thresholds_for(columns, threshold)
    features = []
    for name, holder, (source, column), cut in zip(names, holders, columns, cuts, strict=True):
        group = groups.read_groups(source, column, cut)
        if holder is not None:
            group = holder.look_up(holder.per_id(group), ids_of(holder.owner))
        features.append(Feature(name, group, holder.owner if holder else None, cut))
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
        unlisted[named] = (attributes.places(ids.names) < 0)[ids.codes]
    return unlisted


def _locate(name: str, table: Table, holder: Attributes | None, attributes: Sequence[Attributes]) -> tuple[Table, int]:
    """Return the table and the column that a name stands for."""
    if holder is not None:
        if not name.isdecimal() and table.lookup(name) is not None:
            progress.note(f"Taking {name!r} from {holder.table.name}, though {table.name} has such a column too.")
        return holder.table, holder.table.column(name)
    if attributes and table.lookup(name) is None:
        tables = [table, *(one.table for one in attributes)]
        listing = " ".join(f"{one.name} has: {', '.join(one.columns[:30])}." for one in tables)
        raise FairrecError(f"There is no column {name!r}. {listing} Name one of those.")
    return table, table.column(name)
