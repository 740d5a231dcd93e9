"""Held-out interactions: what users went on to choose, against which the quality of lists is measured."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..data.pairs import pair_keys
from ..runtime import progress
from ..runtime.arrays import Categorical, Ints, Mask, compact, tally
from ..runtime.errors import FairrecError
from ..tables.columns import Layout
from ..tables.reading import Source, read_table
from .grades import NO_GRADE, above_zero, grade_column


@dataclass(frozen=True)
class Interactions:
    """The rows of a table of `user, item` that count. A pair may repeat."""

    name: str
    user: Categorical
    item: Categorical
    columns: Sequence[str] = ()
    """All that the table has."""


def read_interactions(source: Source, layout: Layout) -> Interactions:
    """Read a table of `user, item`, or TREC qrels. Where rows have a grade, only those above 0 count."""
    all_count = layout.named("grade") == NO_GRADE
    table = read_table(source, replace(layout, grade_column=None) if all_count else layout, ("user", "item", "grade"))
    user, item = table.ids(table.need("user")), table.ids(table.need("item"))
    if all_count or (column := grade_column(table)) is None:
        return Interactions(table.name, user, item, table.columns)
    counts = above_zero(table, column)
    if counts.all():
        return Interactions(table.name, user, item, table.columns)
    grade = repr(table.columns[column])
    if not counts.any():
        raise FairrecError(f"No row of {table.name} has a {grade} above 0, so none counts. Check the file.")
    progress.note(f"{(~counts).sum():,} rows of {table.name} do not count, as their {grade} is not above 0.")
    user, item = (compact(Categorical(ids.codes[counts], ids.names)) for ids in (user, item))
    return Interactions(table.name, user, item, table.columns)


@dataclass(frozen=True)
class HeldOut:
    """The distinct held-out pairs of a population's users."""

    pairs: Ints
    """Sorted keys, each `user·2³² + item`. Items outside the catalogue have numbers past its end."""
    rows: Ints
    """How many pairs each user has."""

    @staticmethod
    def of_pairs(user: Ints, item: Ints, users: int) -> "HeldOut":
        """Build from at least one pair, in any order. A pair counts once, however often it is there."""
        keys = pair_keys(user, item)
        keys.sort()
        distinct = keys[np.append(True, keys[1:] != keys[:-1])]
        return HeldOut(distinct, tally(distinct >> 32, users))

    def holds(self, user: Ints, item: Ints) -> Mask:
        """Return which of some pairs are held out. It is quickest for a narrow range of users."""
        asked = pair_keys(user, item)
        start, stop = self.pairs.searchsorted([asked.min(), asked.max()])
        near = self.pairs[min(start, len(self.pairs) - 1) : stop + 1]
        return np.asarray(near.take(near.searchsorted(asked), mode="clip") == asked)
