"""A recommender's scores with their groups, as `audit` and `adjust` read them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from ..data import groups
from ..data.attributes import Attributes, lacking_groups, read_both_attributes, read_features
from ..data.fillers import Fillers
from ..data.groups import Feature, Owner
from ..data.ratings import own_columns
from ..data.score_column import read_scores_of_rows
from ..runtime import notices
from ..runtime.arrays import Categorical, Floats, Ints, Mask, compact, tally
from ..runtime.errors import FairrecError, setting
from ..tables.columns import Layout
from ..tables.reading import Source, read_table
from ..tables.table import Table
from ..tables.values import require_groups
from .transforms import by_group

MEMBERS: tuple[Owner, ...] = ("user", "item")


@dataclass(frozen=True)
class GroupSource:
    """Where the rows of a table of scores get their groups from, and which of them are left out."""

    sensitive: tuple[str, ...]
    """The columns, which are crossed."""
    threshold: float | list[float | None] | None
    """Where to split the numeric one among them, or a threshold for each."""
    attributes: Sequence[Attributes]
    skip_missing: bool
    fillers: Fillers


@dataclass(frozen=True, kw_only=True)
class GroupedScores:
    """The rows of a table that have a score and a group."""

    whole: Table
    """The table as it was given."""
    kept: Ints | slice
    """Which of its rows these are."""
    table: Table
    """These rows alone."""
    column: int
    values: Floats
    features: list[Feature]
    group: Categorical
    """The features, crossed."""
    combinations: list[tuple[str, ...]]
    """Each crossed group's value of each feature."""
    ids: Callable[[int], Categorical]
    """Reads a column of ids, and keeps it for the next call."""

    @property
    def column_name(self) -> str:
        return self.table.columns[self.column]

    @property
    def sensitive(self) -> str:
        """The name of the features, crossed."""
        return groups.crossed_name([feature.name for feature in self.features])

    @property
    def skipped(self) -> int:
        """How many rows of the whole table were left out."""
        return len(self.whole) - len(self.table)

    @cached_property
    def samples(self) -> list[Floats]:
        """Each group's scores, sorted."""
        return by_group(self.values, self.group.codes, len(self.group.names))

    def ids_of(self, member: Owner) -> Categorical:
        """Return each row's user, or item."""
        return self.ids(self.table.need(member))

    def usable_ids(self, member: Owner) -> Categorical | None:
        """Return the same, or None if they cannot be read, for a purpose that must not stop the job."""
        try:
            return self.ids_of(member)
        except FairrecError:
            return None

    def require_groups(self, least: int) -> None:
        """Refuse fewer groups than this, or more than the limit."""
        require_groups(self.group.names, f"The column {self.sensitive!r}", least=least)


def read_score_table(source: Source, layout: Layout, names: Sequence[str], attributes: Sequence[Attributes]) -> Table:
    """Read a table of scores, which may also have the named columns."""
    return replace(read_table(source, layout, (*MEMBERS, "score"), own_columns(names, attributes)), can_skip=True)


def read_attribute_tables(
    user_attributes: "Source | None",
    item_attributes: "Source | None",
    layout: Layout,
    names: Sequence[str],
    skip_missing: bool,
) -> list[Attributes]:
    """Read the tables of attributes, and keep those that hold any of the named columns."""
    used = []
    for attributes in read_both_attributes(user_attributes, item_attributes, layout, names):
        table = attributes.table
        if held := [name for name in names if attributes.has(name)]:
            skippable = replace(attributes, table=replace(table, can_skip=True))
            used.append(skippable.complete_in(held) if skip_missing else skippable)
        else:
            notices.no_effect(
                setting(f"{attributes.owner}_attributes"),
                f"{table.name} has no column {' or '.join(map(repr, names))}, only {', '.join(table.columns[:30])}",
            )
    return used


def group_scores(whole: Table, source: GroupSource, also_missing: Mask | None = None) -> GroupedScores:
    """Read a table's scores and their groups.

    With `skip_missing`, rows that lack either are left out, along with those marked in `also_missing`.
    Rows whose score is one of the named fillers always are.
    """
    column = whole.need("score")
    score = read_scores_of_rows(whole, column)
    kept = _complete_rows(whole, score, source, also_missing)
    table = whole if isinstance(kept, slice) else whole.take(kept)
    values, ids = score[kept], cache(table.ids)
    features = _read_features(table, source, ids)
    codes, combinations = groups.cross_parts([feature.group for feature in features])
    scores = GroupedScores(
        whole=whole,
        kept=kept,
        table=table,
        column=column,
        values=values,
        features=features,
        group=Categorical(codes, groups.combination_names(combinations)),
        combinations=combinations,
        ids=ids,
    )
    source.fillers.require_no_other(table, column, values, scores.samples)
    return scores


def count_skipped(scores: GroupedScores, source: GroupSource) -> dict[str, tuple[int, int]]:
    """Return how many rows each group lost, and how many it had. That includes a group that lost them all."""
    if not scores.skipped:
        return {}
    with_group = np.flatnonzero(~lacking_groups(scores.whole, source.sensitive, source.attributes))
    if len(with_group) == len(scores.values):
        return {}
    table, thresholds = scores.whole.take(with_group), [feature.threshold for feature in scores.features]
    features = _read_features(table, replace(source, threshold=thresholds), table.ids)
    codes, names = groups.cross([feature.group for feature in features])
    skipped = np.ones(len(scores.whole), bool)
    skipped[scores.kept] = False
    lost, had = tally(codes[skipped[with_group]], len(names)), tally(codes, len(names))
    return {name: (int(lost[code]), int(had[code])) for code, name in enumerate(names)}


def _complete_rows(table: Table, score: Floats, source: GroupSource, also_missing: Mask | None) -> Ints | slice:
    missing, is_unscored = source.fillers.among(score), ~(score > -np.inf)
    if source.skip_missing:
        missing |= is_unscored | lacking_groups(table, source.sensitive, source.attributes)
    elif (is_unscored := is_unscored & ~missing).any():
        row, column = int(is_unscored.argmax()), table.need("score")
        problem = f"the score ({table.data[column][row].as_py()!r}) is empty, or the row only fills up a list."
        raise table.bad_number(row, column, problem)
    if also_missing is not None:
        missing |= also_missing
    if missing.all():
        raise FairrecError(
            f"No row of {table.name} has both a score and a group. Check the columns, and that the ids match."
        )
    return np.flatnonzero(~missing) if missing.any() else slice(None)


def _read_features(table: Table, source: GroupSource, ids: Callable[[int], Categorical]) -> list[Feature]:
    features = read_features(
        table, source.sensitive, source.threshold, source.attributes, lambda member: ids(table.need(member))
    )
    return [replace(feature, group=compact(feature.group)) for feature in features]
