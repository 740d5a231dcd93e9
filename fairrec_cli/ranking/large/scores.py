"""Deal a large source of scores into buckets: a table in Parquet, or factors."""

import math
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...data.attributes import Attributes
from ...data.buckets import MOST_ROWS_IN_MEMORY, Buckets, Dealt, UserRows
from ...data.fillers import Fillers, outermost_above_zero
from ...data.ids import places
from ...data.merged_lists import METHODS, OCCASIONS, is_named
from ...data.scratch import Scratch
from ...runtime.arrays import NO_IDS, Categorical, Floats, Ints
from ...runtime.errors import FairrecError
from ...runtime.hashing import id_keys
from ...runtime.pool import Pool
from ...tables.columns import Layout, TableSpec
from ...tables.partitions import ParquetChunk
from ...tables.reading import Source, read_table
from ...tables.table import Table
from ...tables.values import as_id_text, encode_ids
from ..matrices import as_ids
from ..relevance import Candidates, FactorScores, Relevance
from ..scores import Scores
from ..sources import (
    SCORE_ROLES,
    candidates_of,
    checked_factors,
    factor_ids,
    opened_archive,
    read_scored_rows,
    require_no_filler,
    require_one_set_of_scores,
    require_same_factors,
)

_ROWS_FOR_A_USER = 100
"""Factors are cut into buckets, and are large, as a table with so many candidates for each user would be."""
_ROWS_FOR_AN_ITEM = 10
"""Every call on a bucket also does some work for each item, which its users must outweigh."""


@dataclass(frozen=True)
class DealtScores:
    """Scores in buckets."""

    buckets: Buckets
    dealt: Dealt
    without_users: Scores
    numbers: Ints | None = None
    """For a table, the place among those of each item that its rows were numbered by."""


def scores_of_bucket(rows: UserRows, items: Scores, numbers: Ints | None) -> Scores:
    """Return one bucket's scores."""
    user = rows.user
    if numbers is None:
        assert isinstance(items.values, FactorScores)
        if len(user.codes) > len(user.names):
            twice = user.names[int(np.bincount(user.codes).argmax())]
            raise FairrecError(f"{rows.table} has the user {twice!r} more than once. Give each user once.")
        factors = pc.list_flatten(rows.columns["factors"]).to_numpy().reshape(len(user.codes), -1)
        return replace(
            items, values=replace(items.values, user_factors=factors[np.argsort(user.codes)]), user_ids=user.names
        )
    item = Categorical(numbers.take(rows.columns["item"].to_numpy()), items.item_ids)
    if occasions := {name: one for name, one in rows.columns.items() if name not in ("item", "score")}:
        require_one_set_of_scores(Table(rows.table, pa.table(occasions), Layout()), user, item, [])
    candidates, negative = candidates_of(user, item, rows.columns["score"].to_numpy(), lambda _: rows.table)
    return replace(items, values=candidates, user_ids=user.names, is_relevance=not negative, first_negative=negative)


class LargeSource(ABC):
    """Scores that are too many for memory, and can be read in parts."""

    @staticmethod
    def of(source: object) -> "LargeSource | None":
        """Return None for any others."""
        if isinstance(source, str | PathLike) and Path(source).suffix.lower() == ".npz":
            users = _users_in(Path(source))
            return _LargeFactors(Path(source), users) if users * _ROWS_FOR_A_USER > MOST_ROWS_IN_MEMORY else None
        whole = ParquetChunk.of(source)
        return _LargeTable(whole) if whole and whole.rows > MOST_ROWS_IN_MEMORY else None

    @property
    def columns(self) -> tuple[str, ...]:
        """Those of a table."""
        return ()

    @abstractmethod
    def deal(
        self, scratch: Scratch, layout: Layout, fillers: Fillers, catalogue: Attributes | None, pool: Pool
    ) -> DealtScores:
        """Read and check the scores."""


@dataclass(frozen=True)
class _LargeTable(LargeSource):
    whole: ParquetChunk

    @property
    def columns(self) -> tuple[str, ...]:
        return self.whole.groups[0].columns

    def deal(
        self, scratch: Scratch, layout: Layout, fillers: Fillers, catalogue: Attributes | None, pool: Pool
    ) -> DealtScores:
        """Rows name their items by number. Without a catalogue to number them by, a first pass finds the items."""
        spec, title = TableSpec(layout, SCORE_ROLES, skips_long_texts=True), self.whole.name
        buckets = Buckets.for_rows(scratch, self.whole.rows)
        known = (
            catalogue.ids
            if catalogue
            else buckets.deal("items", self.whole, spec, partial(_items, layout), pool).sorted_names
        )
        buckets = Buckets.for_rows(scratch, self.whole.rows, _ROWS_FOR_AN_ITEM * len(known))
        dealt = buckets.deal("scores", self.whole, spec, partial(_scored_rows, layout, fillers, known), pool)
        dealt.require_no_twin_items()
        item_ids = dealt.sorted_names
        if max(ends.max(initial=0) for ends in dealt.about) > 1:  # only a high filler can void a floor on utility
            fillers.require_none_among(title, dealt.about)
        nobodys = Candidates(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0), len(item_ids))
        items = _without_users(PurePosixPath(title).stem, nobodys, item_ids)
        return DealtScores(buckets, dealt, items, places(known, item_ids).astype(np.int32))


def _without_users(name: str, values: Relevance, item_ids: list[str]) -> Scores:
    return Scores(name=name, fingerprint="", values=values, user_ids=[], item_ids=item_ids)


def _items(layout: Layout, source: Source) -> UserRows:
    table = read_table(source, layout, SCORE_ROLES)
    return UserRows(table.name, NO_IDS, {}, table.ids(table.need("item")).names)


def _scored_rows(layout: Layout, fillers: Fillers, known: list[str], source: Source) -> UserRows:
    """Scores stay in single precision where they are that. An item that is not `known` is refused later, by name."""
    table, column, user, item, score = read_scored_rows(source, layout, fillers)
    score = score.astype(np.float32) if table.data[column].type == pa.float32() else score
    number = pa.array(places(item.names, known)).take(item.codes).to_numpy()  # NumPy would first widen the codes
    columns = {"item": number, "score": score} | dict(_occasions(table))
    return UserRows(table.name, user, columns, item.names, outermost_above_zero(score))


def _occasions(table: Table) -> Iterator[tuple[str, Ints]]:
    """Yield as numbers the columns, such as a partition's date, that may tell a user's rows from those elsewhere."""
    for column, name in enumerate(table.columns):
        if is_named(name, f"{OCCASIONS}|{METHODS}") and not pa.types.is_nested((values := table.data[column]).type):
            codes, texts = encode_ids(as_id_text(values))
            yield name, id_keys(texts, 0, "occasion").astype(np.uint16).take(codes)


def _users_in(path: Path) -> int:
    """Return how many users an archive has factors for. Whatever is wrong with it is said when it is read."""
    try:
        with zipfile.ZipFile(path) as archive:
            return _StoredArray.of(archive, "user_factors").shape[0]
    except (LookupError, OSError, ValueError, zipfile.BadZipFile):
        return 0


@dataclass(frozen=True)
class _LargeFactors(LargeSource):
    path: Path
    users: int

    def deal(
        self, scratch: Scratch, layout: Layout, fillers: Fillers, catalogue: Attributes | None, pool: Pool
    ) -> DealtScores:
        """An archive cannot be read from its middle, so it is read here, a few users at a time."""
        require_no_filler(fillers)
        buckets, title = Buckets.for_rows(scratch, self.users * _ROWS_FOR_A_USER), str(self.path)
        with opened_archive(self.path) as archive:
            of_items = {key: archive[key] for key in ("item_factors", "item_ids") if key in archive}
            item_factors = checked_factors(of_items, "item_factors", title)
            parts = self._users(archive.zip, buckets.rows_each // _ROWS_FOR_A_USER, item_factors)
            dealt = buckets.deal_parts("scores", parts)
        nobodys = FactorScores(np.empty((0, item_factors.shape[1])), np.ascontiguousarray(item_factors.T, np.float64))
        item_ids = factor_ids(of_items, "item", len(item_factors), title)
        return DealtScores(buckets, dealt, _without_users(self.path.stem, nobodys, item_ids))

    def _users(self, archive: zipfile.ZipFile, at_a_time: int, item_factors: Floats) -> Iterator[UserRows]:
        title, stored = str(self.path), _StoredArray.of(archive, "user_factors")
        labels = _StoredArray.of(archive, "user_ids") if "user_ids.npy" in archive.namelist() else None
        if labels and labels.shape != (self.users,):
            raise FairrecError(f"{title} has {self.users:,} rows of user_factors, and must have as many user_ids.")
        for start in range(0, self.users, at_a_time):
            count = min(at_a_time, self.users - start)
            factors = checked_factors({"user_factors": stored.next_rows(count)}, "user_factors", title, start)
            require_same_factors(factors, item_factors, title)
            ids = as_ids(labels.next_rows(count) if labels else np.arange(start, start + count), title, "user")
            column = pa.FixedSizeListArray.from_arrays(factors.ravel(), factors.shape[1])
            yield UserRows(title, Categorical(np.arange(count), ids), {"factors": column})


class _StoredArray(NamedTuple):
    """An array in an archive, which is read from its first row on."""

    file: Any
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @staticmethod
    def of(archive: zipfile.ZipFile, key: str) -> "_StoredArray":
        file, npy = archive.open(f"{key}.npy"), np.lib.format
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, is_by_column, dtype = read_header(file)
        if is_by_column or dtype.hasobject:
            raise ValueError(f"{key} holds objects, or is stored column by column")
        return _StoredArray(file, shape, dtype)

    def next_rows(self, count: int) -> Any:
        content = self.file.read(count * math.prod(self.shape[1:]) * self.dtype.itemsize)
        return np.frombuffer(content, self.dtype).reshape(count, *self.shape[1:])
