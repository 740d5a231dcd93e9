"""Deal the rows of tables into buckets by their users, so that a bucket has all that any table says of its users.

A user's id alone decides the bucket. So it does not matter how a table was partitioned or ordered, and each bucket is
a random sample of the users, whatever taste each partition has.
"""

import math
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..runtime import progress
from ..runtime.arrays import Categorical, Ints, offsets_of, tally
from ..runtime.errors import FairrecError
from ..runtime.hashing import scramble
from ..runtime.pool import Pool, add_each, fold_in_order
from ..runtime.postponed import Postponed, postponing
from ..tables.columns import TableSpec
from ..tables.partitions import ParquetChunk
from ..tables.reading import Source
from ..tables.spelling import as_meant, first_twins, twins_problem
from ..tables.table import Table
from ..tables.values import sort_ids
from .pairs import take_runs
from .scratch import Scratch, require_seen_by_workers

MOST_ROWS_IN_MEMORY = 8_000_000
"""A table in Parquet that has more is worked on in buckets."""
_LEAST_ROWS, _MOST_ROWS = 2_000_000, 10_000_000
_USUAL_BUCKETS = 256
"""Each chunk of a table has a slice for each bucket. Past so many, larger ones cost less than more slices."""
EVEN_SHARES = 4
"""The number of buckets is a multiple of this, so that a few cores finish together."""

_NO_NAMES = pa.array([], pa.large_string())

Reader = Callable[["Source | Table"], "UserRows"]
"""Checks a table, or a chunk of one, and returns what is to be kept of it."""


class UserRows(NamedTuple):
    """Rows that each belong to a user."""

    table: str
    user: Categorical
    columns: Mapping[str, Any]
    """Arrays of NumPy or of Arrow."""
    names: Sequence[str] = ()
    """Some that the whole job must know, such as those of the items. They are joined over the chunks."""
    about: object = None
    """Anything else that the job must know of each chunk."""


class _Slices(NamedTuple):
    """A file with one chunk's rows, bucket after bucket."""

    file: str
    offsets: Ints


@dataclass(frozen=True)
class Dealt:
    """A table that has been dealt."""

    name: str
    files: list[_Slices]
    names: pa.Array
    about: tuple[Any, ...] = ()

    def __add__(self, other: "Dealt") -> "Dealt":
        names = pc.unique(pa.concat_arrays([self.names, other.names])) if len(self.names) else other.names
        return Dealt(self.name or other.name, self.files + other.files, names, self.about + other.about)

    @cached_property
    def sorted_names(self) -> list[str]:
        """The `names` of all its chunks, each once."""
        return sort_ids(self.names).names if len(self.names) else []

    def require_no_twin_items(self) -> None:
        """Refuse items that two chunks spell in two ways."""
        _require_no_twins(self.name, "items", self.sorted_names)

    @property
    def has_rows(self) -> bool:
        return any(one.offsets[-1] for one in self.files)

    def of_bucket(self, bucket: int) -> "Dealt":
        """Return all that it takes to collect one bucket's rows."""
        return Dealt(self.name, [_Slices(one.file, one.offsets[bucket : bucket + 2]) for one in self.files], _NO_NAMES)

    def collect(self, scratch: Scratch, shuffled: bool = False) -> UserRows | None:
        """Return the rows of the bucket that this is of, if it has any. Its users are sorted, or else shuffled."""
        slices = [scratch.read(file, int(start), int(stop)) for file, (start, stop) in self.files if stop > start]
        if not slices:
            return None
        table = pa.concat_tables([pa.ipc.open_stream(one).read_all() for one in slices], promote_options="permissive")
        codes, names = sort_ids(table["user"].combine_chunks())
        _require_no_twins(self.name, "users", names)
        if shuffled:
            order = np.random.default_rng(0).permutation(len(names))
            codes, names = np.argsort(order).astype(np.int32)[codes], [names[one] for one in order.tolist()]
        sizes = pc.list_value_length(table[1]).to_numpy()
        columns = {name: pc.list_flatten(table[name]) for name in table.column_names[1:]}
        return UserRows(self.name, Categorical(np.repeat(codes, sizes), names), columns)

    def delete(self, scratch: Scratch) -> None:
        scratch.delete(one.file for one in self.files)


@dataclass(frozen=True)
class Buckets:
    """How many buckets a job has, and where they are kept."""

    scratch: Scratch
    count: int
    rows_each: int
    """About how many rows of its largest table each has."""

    @property
    def rows_at_a_time(self) -> int:
        """Reading takes less memory for a row than a bucket does."""
        return 2 * self.rows_each

    @staticmethod
    def for_rows(scratch: Scratch, rows: int, least_rows: int = 0) -> "Buckets":
        """The size alone decides, so that no result depends on the workers."""
        rows_each = max(min(rows // _USUAL_BUCKETS, _MOST_ROWS), _LEAST_ROWS, least_rows)
        return Buckets(scratch, EVEN_SHARES * math.ceil(rows / rows_each / EVEN_SHARES), rows_each)

    def deal(self, label: str, source: "Source | ParquetChunk", spec: TableSpec, read: Reader, pool: Pool) -> Dealt:
        """Deal a table, whose `label` no other has. Workers read their own chunks of Parquet; all else is read here."""
        if (whole := ParquetChunk.of(source)) is None or not whole.groups:
            assert not isinstance(source, ParquetChunk)
            return self.deal_parts(label, [read(source)])
        whole.require_like_parts()
        require_seen_by_workers(whole.groups[0].file, pool)
        chunks = list(enumerate(whole.split(self.rows_at_a_time)))
        with progress.stage(f"Reading {whole.name}"):
            dealt, postponed = fold_in_order(pool, add_each, partial(self._deal_chunk, label, spec), read, chunks)
        postponed.say()
        return replace(dealt, name=whole.name)

    def deal_parts(self, label: str, parts: Iterable[UserRows]) -> Dealt:
        """Deal rows that have been read already."""
        dealt = Dealt("", [], _NO_NAMES)
        for number, rows in enumerate(parts):
            names = pa.array(rows.names, pa.large_string())
            dealt += Dealt(rows.table, [self._write(f"{label}-{number}", rows)], names, (rows.about,))
        return dealt

    def _deal_chunk(
        self, label: str, spec: TableSpec, read: Reader, job: tuple[int, ParquetChunk]
    ) -> tuple[Dealt, Postponed]:
        with postponing() as postponed:
            return self.deal_parts(f"{label}-{job[0]}", map(read, job[1].read(spec, self.rows_at_a_time))), postponed

    def _write(self, file: str, rows: UserRows) -> _Slices:
        """Store a row for each user, with an array for each column."""
        names = pa.array(rows.user.names, pa.large_string())
        bucket = bucket_of(names, self.count)
        users = np.argsort(bucket, kind="stable")
        table, ends = pa.table({"user": names.take(users)} | _arrays_of(users, rows)), [0]
        with self.scratch.writing(file) as sink:
            for start, stop in pairwise(offsets_of(tally(bucket, self.count)).tolist()):
                if stop > start:
                    with pa.ipc.new_stream(sink, table.schema) as writer:
                        writer.write_table(table[start:stop])
                ends.append(sink.tell())
        return _Slices(file, np.array(ends))


def bucket_of(ids: pa.Array, buckets: int) -> Ints:
    """Spellings that might be one id, such as `7`, `7.0` and `007`, share a bucket, where they can be told of."""
    alike = pc.utf8_ltrim(pc.utf8_lower(as_meant(ids)), "0").cast(pa.large_binary())
    keys = np.fromiter(map(zlib.crc32, alike.to_pylist()), np.uint64, len(ids))
    return (scramble(keys) % np.uint64(buckets)).astype(np.int32)


def _arrays_of(users: Ints, rows: UserRows) -> dict[str, pa.Array]:
    """Return each column with one array for each of these users.

    It sorts and copies the runs of rows that have one user, and in most tables each user has a single run.
    """
    codes = rows.user.codes
    bounds = np.append(np.flatnonzero(np.append(True, codes[1:] != codes[:-1])[: len(codes)]), len(codes))
    place = np.argsort(users).take(codes.take(bounds[:-1]))
    runs, every_row = np.argsort(place, kind="stable"), np.arange(len(codes), dtype=np.int32)
    offsets = offsets_of(np.bincount(place, np.diff(bounds), len(users)).astype(np.int64))
    numbers = {name: one for name, one in rows.columns.items() if isinstance(one, np.ndarray)}
    _, order, *copied = take_runs(bounds, runs, every_row, *numbers.values())
    moved = dict(zip(numbers, copied, strict=True))
    return {
        name: pa.LargeListArray.from_arrays(offsets, moved[name] if name in moved else one.take(order))
        for name, one in rows.columns.items()
    }


def _require_no_twins(table: str, kind: str, names: list[str]) -> None:
    if twins := first_twins(names):
        raise FairrecError(f"In {table}, the {kind} {twins_problem(twins)}")
