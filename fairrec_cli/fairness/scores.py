"""A recommender's scores with their groups, as `audit` and `adjust` read them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..data import groups
from ..data.attributes import Attributes, lacking_groups, read_both_attributes, read_features
from ..data.groups import Feature, Owner
from ..runtime import progress
from ..runtime.arrays import Categorical, Floats, Ints, Mask, compact
from ..runtime.errors import FairrecError, setting
from ..tables.columns import Layout
from ..tables.reading import Source, read_table
from ..tables.table import Table

MEMBERS: tuple[Owner, ...] = ("user", "item")


@dataclass(frozen=True)
class Grouping:
    """How the rows of a table of scores get their groups."""

    sensitive: tuple[str, ...]
    """The columns, which are crossed."""
    threshold: float | list[float | None] | None
    """Where to split the numeric one among them, or a threshold for each."""
    attributes: Sequence[Attributes]
    skip_missing: bool


@dataclass(frozen=True)
class Scores:
    """The rows of a table that have a score and a group."""

    table: Table
    column: int
    values: Floats
    features: list[Feature]
    kept: Ints | slice
    """Where these rows are in the whole table."""
    _ids: dict[int, Categorical] = field(default_factory=dict)

    @property
    def column_name(self) -> str:
        return self.table.columns[self.column]

    @property
    def sensitive(self) -> str:
        """The name of the features, crossed."""
        return groups.crossed_name([feature.name for feature in self.features])

    def ids(self, column: int) -> Categorical:
        """Read a column of ids, once."""
        if column not in self._ids:
            self._ids[column] = self.table.ids(column)
        return self._ids[column]

    def ids_of(self, owner: Owner) -> Categorical:
        """Return each row's user, or item."""
        return self.ids(self.table.need(owner))


def read_score_table(source: Source, layout: Layout, names: Sequence[str]) -> Table:
    """Read a table of scores, which may also have the named columns."""
    return replace(read_table(source, layout, (*MEMBERS, "score"), names), can_skip=True)


def read_attribute_tables(
    user_attributes: "Source | None",
    item_attributes: "Source | None",
    layout: Layout,
    names: Sequence[str],
    skip_missing: bool,
) -> list[Attributes]:
    """Read the tables of attributes that hold any of the named columns, and warn of one that holds none."""
    used = []
    for attributes in read_both_attributes(user_attributes, item_attributes, layout, names):
        held = [name for name in names if attributes.has(name)]
        if not held:
            progress.warn(
                f"{setting(f'{attributes.owner}_attributes')} is not used, as {attributes.table.name} has no column "
                f"{' or '.join(map(repr, names))}. It has: {', '.join(attributes.table.columns[:30])}."
            )
            continue
        skippable = replace(attributes, table=replace(attributes.table, can_skip=True))
        used.append(skippable.complete_in(held) if skip_missing else skippable)
    return used


def read_scores(table: Table, grouping: Grouping, also_missing: Mask | None = None) -> Scores:
    """Read the scores and their groups.

    With `skip_missing`, rows that lack either are left out, along with those marked in `also_missing`.
    """
    column = table.need("score")
    kept: Ints | slice = slice(None)
    if grouping.skip_missing:
        missing = table.missing(column) | lacking_groups(table, grouping.sensitive, grouping.attributes)
        if also_missing is not None:
            missing |= also_missing
        if missing.all():
            raise FairrecError(
                f"No row of {table.name} has both a score and a group. Check the columns, and that the ids match."
            )
        if missing.any():
            kept = np.flatnonzero(~missing)
            table = table.take(kept)
    scores = Scores(table, column, table.numbers(column), [], kept)
    features = read_features(table, grouping.sensitive, grouping.threshold, grouping.attributes, scores.ids_of)
    return replace(scores, features=[replace(feature, group=compact(feature.group)) for feature in features])
