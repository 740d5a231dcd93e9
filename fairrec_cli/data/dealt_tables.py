"""Deal a table into buckets with all its columns, so that a reader sees each bucket's rows as it would a small table.

A chunk is a poor sample, as a partition's key is the same throughout it. A bucket has all of its users' rows.
"""

import zlib
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ..runtime.errors import FairrecError
from ..tables.table import Table
from ..tables.writing import id_column
from .buckets import Dealt, UserRows
from .scratch import Scratch

_SOURCE_ROW = "source row"
"""It is dealt beside the entries of arrays, to tell one array from two. The table's own columns go by number."""


class _BucketTable(Table):
    """Its rows have left their places in the source, so a message names the user."""

    def where(self, row: int) -> str:
        return f"{self.name}, a row of user {self.data[self.need('user')][row].as_py()!r}"


def table_rows(table: Table, about: object = None) -> UserRows:
    """Return a table of `user, item` for dealing. Only its ids are checked. Its `about` is its header and that one."""
    user_column, columns, empty = table.need("user"), {}, []
    user, item = table.ids(user_column), table.ids(table.need("item"))
    for column, values in enumerate(table.data.columns):
        # A dictionary would be stored again with each bucket's slice.
        kind = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
        empty.append(pa.array([], pa.large_string() if column == user_column else kind))
        if column != user_column:
            columns[str(column)] = values.cast(kind).combine_chunks()
    if table.short_names and table.rows is not None:
        columns[_SOURCE_ROW] = ((table.rows + zlib.crc32(repr(table.chunk).encode())) % 2**31).astype(np.int32)
    header = replace(table, data=pa.table(empty, table.columns), rows=None, as_given=None)
    return UserRows(table.name, user, columns, item.names, (header, about))


@dataclass(frozen=True)
class DealtTable:
    """A table whose `table_rows` have been dealt."""

    dealt: Dealt
    header: Table
    """The table without its rows."""

    @staticmethod
    def of(dealt: Dealt) -> "DealtTable":
        """Refuse a table whose chunks cannot be joined."""
        headers = [header for header, _ in dealt.about]
        if not _are_alike(headers):
            raise FairrecError(f"The parts of {dealt.name} differ in their columns or types. Write them all alike.")
        dealt.require_no_twin_items()
        return DealtTable(dealt, headers[0])

    def collect(self, scratch: Scratch, bucket: int) -> Table | None:
        """Return one bucket's rows, if it has any."""
        if not (rows := self.dealt.of_bucket(bucket).collect(scratch)):
            return None
        user, names = id_column(rows.user.names, rows.user.codes), self.header.columns
        data = pa.table([rows.columns.get(str(column), user) for column in range(len(names))], names)
        numbers = rows.columns[_SOURCE_ROW].to_numpy() if _SOURCE_ROW in rows.columns else None
        return _BucketTable(**vars(replace(self.header, data=data, rows=numbers)))


def _are_alike(headers: list[Table]) -> bool:
    with suppress(pa.ArrowInvalid, pa.ArrowTypeError):
        pa.concat_tables([header.data for header in headers], promote_options="permissive")
        return all(header.columns == headers[0].columns for header in headers)
    return False
