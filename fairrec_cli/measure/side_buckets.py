"""Deal the tables about users into buckets, and take one bucket's rows out of them again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..data.attributes import Attributes, read_attributes
from ..data.buckets import Buckets, Dealt, UserRows, bucket_of
from ..data.dealt_tables import DealtTable, table_rows
from ..data.scratch import Scratch
from ..runtime.arrays import NO_IDS, Categorical, Mask
from ..runtime.errors import FairrecError
from ..runtime.pool import Pool, add_each, fold_in_order
from ..runtime.postponed import Postponed, postponing
from ..tables.columns import Layout, TableSpec
from ..tables.partitions import ParquetChunk
from ..tables.reading import Source, read_table
from ..tables.table import Table
from ..tables.values import encode_ids, first_spellings, group_key, require_groups
from ..tables.writing import id_column
from .interactions import NO_GRADE, Interactions, read_hits, read_pairs
from .joining import SideTables, user_columns
from .joining_users import UserColumns
from .rule_pins import StatedPin
from .rules import Pin

_ROWS_THAT_TELL = 1000
_ROLES_OF_HITS = "user", "item", "grade"


class _ChunkHeader(NamedTuple):
    """What one chunk says of its table."""

    columns: list[str]
    grade_column: str | None
    grades: set[float]
    """The least and the most."""


@dataclass(frozen=True)
class DealtPairs:
    """A table of `user, item`, in buckets."""

    dealt: Dealt
    columns: list[str]
    grade_column: str | None = None
    """None if all its rows count alike."""

    @staticmethod
    def of(dealt: Dealt) -> "DealtPairs":
        chunks: tuple[_ChunkHeader, ...] = dealt.about
        is_graded = len(set().union(*(chunk.grades for chunk in chunks))) > 1
        graded_by = next((chunk.grade_column for chunk in chunks if chunk.grade_column and is_graded), None)
        return DealtPairs(dealt, chunks[0].columns, graded_by)

    @property
    def without_users(self) -> Interactions:
        """The table without any row, for the checks of its columns and its items."""
        return Interactions(self.dealt.name, NO_IDS, NO_IDS._replace(names=self.dealt.sorted_names), self.columns)

    def of_bucket(self, bucket: int) -> "DealtPairs":
        return replace(self, dealt=self.dealt.of_bucket(bucket))

    def collect(self, scratch: Scratch) -> Interactions:
        """Return the rows of the bucket that this is of."""
        rows = self.dealt.collect(scratch)
        if rows is None or not len(rows.user.codes):
            return Interactions(self.dealt.name, NO_IDS, NO_IDS, self.columns, grade_column=self.grade_column)
        pairs = Interactions(rows.table, rows.user, encode_ids(rows.columns["item"]), self.columns)
        grades = rows.columns["grade"].to_numpy()
        if self.grade_column:
            pairs = replace(pairs, grades=grades.astype(float), grade_column=self.grade_column)
        return pairs if grades.all() else replace(pairs.take(grades > 0), passed_over=pairs.take(grades == 0))


def pair_rows(pairs: Interactions) -> UserRows:
    """Return a table of pairs for dealing. A row that was passed over gets the grade 0."""
    grades = np.ones(len(pairs.user.codes)) if pairs.grades is None else pairs.grades
    about = _ChunkHeader(
        list(pairs.columns), pairs.grade_column, {grades.min(), grades.max()} if len(grades) else set()
    )
    rows = Interactions.join([pairs, pairs.passed_over]) if pairs.passed_over else pairs
    grades = np.append(grades, np.zeros(len(rows.user.codes) - len(grades)))
    columns = {"item": id_column(rows.item.names, rows.item.codes), "grade": grades}
    return UserRows(pairs.name, rows.user, columns, pairs.item.names, about)


def deal_hits(label: str, source: Source, layout: Layout, buckets: Buckets, pool: Pool) -> DealtPairs:
    """Deal what users chose, as `read_interactions` reads it.

    Which rows are hits cannot be told from one of several chunks, such as `event=view`. So those are dealt first.
    """
    if layout.named("grade") == NO_GRADE:
        return deal_pairs(label, source, replace(layout, grade_column=None), buckets, pool)
    spec, whole = TableSpec(layout, _ROLES_OF_HITS), ParquetChunk.of(source)
    if whole is None or whole.rows <= buckets.rows_at_a_time:
        return DealtPairs.of(buckets.deal(label, source, spec, partial(_read_hits, layout), pool))
    table = DealtTable.of(buckets.deal(f"{label}-table", whole, spec, partial(_all_columns, layout), pool))
    read = partial(_hits_of_bucket, label, buckets)
    dealt, postponed = fold_in_order(pool, add_each, read, table, range(buckets.count))
    table.dealt.delete(buckets.scratch)
    postponed.say()
    return DealtPairs.of(dealt)


def _all_columns(layout: Layout, source: Source) -> UserRows:
    return table_rows(read_table(source, layout, _ROLES_OF_HITS))


def _hits_of_bucket(label: str, buckets: Buckets, table: DealtTable, bucket: int) -> tuple[Dealt, Postponed]:
    rows = table.collect(buckets.scratch, bucket)
    with postponing() as postponed:
        parts = [] if rows is None else [_read_hits(rows.layout, rows)]
        return buckets.deal_parts(f"{label}-{bucket}", parts), postponed


def _read_hits(layout: Layout, source: Source) -> UserRows:
    return pair_rows(read_hits(source, layout)[0])


def deal_pairs(label: str, source: Source, layout: Layout, buckets: Buckets, pool: Pool) -> DealtPairs:
    """Deal a table in which every row counts, as `read_pairs` reads it."""
    spec = TableSpec(layout, ("user", "item"))
    return DealtPairs.of(buckets.deal(label, source, spec, partial(_read_pairs, layout), pool))


def _read_pairs(layout: Layout, source: Source) -> UserRows:
    return pair_rows(read_pairs(source, layout))


@dataclass(frozen=True)
class DealtUsers:
    """What is used of the users' attributes, in buckets."""

    dealt: Dealt
    groups: list[str] | None
    """The names of all the table's groups, if it gives any."""
    has_weights: bool

    def of_bucket(self, bucket: int) -> "DealtUsers":
        return replace(self, dealt=self.dealt.of_bucket(bucket))

    def collect(self, scratch: Scratch) -> UserColumns:
        """Return the users of the bucket that this is of."""
        rows = self.dealt.collect(scratch)
        user, weight, group = NO_IDS, np.empty(0), NO_IDS.codes
        if rows:
            user, weight = rows.user, rows.columns["weight"].to_numpy()
            group = encode_ids(rows.columns["group"]).index_in(self.groups or [], group_key)
        first = np.unique(user.codes, return_index=True)[1]
        if (differs := (weight != weight[first][user.codes]) | (group != group[first][user.codes])).any():
            name = user.at(int(differs.argmax()))
            raise FairrecError(f"{self.dealt.name} has rows for the user {name!r} that disagree. Keep one.")
        of_groups = Categorical(group[first], self.groups) if self.groups else None
        return UserColumns(self.dealt.name, user.names, weight[first] if self.has_weights else None, of_groups)


def deal_users(
    source: Source, layout: Layout, side_tables: SideTables, buckets: Buckets, pool: Pool
) -> tuple[DealtUsers | None, SideTables]:
    """Deal the users' attributes, if any is used. `side_tables` has the items', and gets a few users' too."""
    names = (*side_tables.sensitive, *filter(None, [side_tables.weight]))
    spec, read = TableSpec(layout, ("id", "user"), names), partial(_read_users, layout, names, side_tables)
    dealt = buckets.deal("users", source, spec, read, pool)
    groups = first_spellings(dealt.names.to_pylist())
    require_groups(groups, f"The users of {dealt.name}", least=0)
    used = DealtUsers(dealt, groups or None, side_tables.weight is not None) if dealt.has_rows else None
    return used, replace(side_tables, attributes=[dealt.about[0], *side_tables.attributes])


def _read_users(layout: Layout, names: tuple[str, ...], side_tables: SideTables, source: Source) -> UserRows:
    users = read_attributes(source, "user", layout, names)
    table, head = users.table, np.arange(min(len(users.table), _ROWS_THAT_TELL))
    few = Attributes("user", Table(table.name, table.data.take(head), table.layout), users.id_of_row.take(head))
    if not (used := user_columns(replace(side_tables, attributes=[users, *side_tables.attributes]))):
        return UserRows(table.name, NO_IDS, {}, about=few)
    count, group = len(used.ids), used.group
    columns = {
        "weight": np.ones(count) if used.weight is None else used.weight,
        "group": id_column([*group.names, ""], group.codes % (len(group.names) + 1)) if group else pa.repeat("", count),
    }
    return UserRows(table.name, Categorical(np.arange(count), used.ids), columns, group.names if group else (), few)


def pins_for_nobody(pins: Sequence[StatedPin]) -> list[Pin]:
    """Return the pins as the whole job holds them, with their texts and no user."""
    return [Pin(text=pin.text, user=NO_IDS.codes, position=NO_IDS.codes, item=NO_IDS.codes) for pin in pins]


def pins_by_bucket(pins: Sequence[StatedPin], buckets: int) -> Iterator[list[StatedPin]]:
    """Yield for each bucket the pins, with only its own users' rows."""
    bucket_of_row = [
        pin.user and bucket_of(pa.array(pin.user.names, pa.large_string()), buckets)[pin.user.codes] for pin in pins
    ]

    def of_bucket(pin: StatedPin, rows: Mask) -> StatedPin:
        assert pin.user
        return replace(pin, user=pin.user.take(rows), position=pin.position[rows], item=pin.item.take(rows))

    for bucket in range(buckets):
        yield [
            pin if own is None else of_bucket(pin, own == bucket) for pin, own in zip(pins, bucket_of_row, strict=True)
        ]
