"""One reader for every table, whatever its format: in a file, a folder or a stream, or in memory."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

import pyarrow as pa

from ..runtime.errors import FairrecError
from ..runtime.limits import require_unpackable
from .columns import VALUE_ROLES, Layout, TableSpec
from .excel import read_excel
from .files import is_standard_input
from .locations import Location, is_uri
from .nested import unnested
from .partitions import ParquetChunk, files_of, with_constant_columns
from .shapes import require_one_item_a_cell
from .table import Table
from .text import read_blocks, read_text
from .typed import FRAME_NAME, as_tables, read_feather, read_frame, read_json, read_parquet
from .unpack import InputFile, open_input

if TYPE_CHECKING:
    import pandas as pd


class ArrowStream(Protocol):
    """A table that speaks Arrow's interface, as those of Polars, DuckDB and Arrow itself do."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Source: TypeAlias = "str | PathLike[str] | pd.DataFrame | Mapping[str, Any] | ArrowStream | Table"


class FileFormat(NamedTuple):
    """A format is known by how a file starts, or else by how its name ends."""

    start: bytes
    """A regular expression."""
    suffixes: tuple[str, ...]
    read: Callable[[InputFile, TableSpec], Iterator[Table]]
    """Yields the whole table if that is wanted, and else its batches. It imports its library only then."""


FILE_FORMATS = (
    FileFormat(rb"PAR1\x15", (".parquet", ".pq"), read_parquet),
    FileFormat(rb"ARROW1\0|\xff{4}", (".feather", ".arrow"), read_feather),
    FileFormat(rb"PK\x03\x04|\xd0\xcf\x11\xe0", (".xlsx", ".xlsm"), read_excel),
    FileFormat(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"', (".jsonl", ".ndjson", ".json"), read_json),
)
"""What is in none of these is delimited text."""
_ROWS_AT_A_TIME = 1 << 20
_PART_NAME = re.compile(r"part[-_.]|data_|(\d+(_\d+|_part_\d+)?|.*\d{12})(\.|$)")
"""As Spark, DuckDB, Dask, Hive, Redshift and BigQuery name the parts of a table."""


def read_table(
    source: Source, layout: Layout, roles: Sequence[str], names: Iterable[str | None] = (), may_be_empty: bool = False
) -> Table:
    """Read a table that should have columns with these roles, such as `user`, and these names.

    Without a header, a file's first columns are its user, item and value.
    """
    spec = TableSpec(layout, tuple(roles), tuple(filter(None, names)), may_be_empty=may_be_empty)
    may_skip = isinstance(source, str | PathLike) and any(role in VALUE_ROLES for role in roles)
    (table,) = _read(source, replace(spec, skips_long_texts=may_skip))
    return table


def read_batches(
    source: Source, layout: Layout, roles: Sequence[str], names: Iterable[str | None] = (), only_known: bool = False
) -> Iterator[Table]:
    """As `read_table`, but yield the rows in order, a batch at a time, in memory that does not grow with the file.

    With `only_known`, the other columns of Parquet or of a DataFrame are not read, and come back empty.
    """
    return _read(
        source, TableSpec(layout, tuple(roles), tuple(filter(None, names)), whole=False, only_known=only_known)
    )


def parse_table(raw: bytes, name: str, layout: Layout, roles: Sequence[str]) -> Table:
    """As `read_table`, for delimited text that is in memory."""
    spec = TableSpec(layout, tuple(roles))
    (table,) = _introduced(read_blocks(iter([raw]), name, "", spec), name, spec)
    return table


def _read(source: Source, spec: TableSpec) -> Iterator[Table]:
    if isinstance(source, Table):
        return _introduced(iter([source]), source.name, spec)
    if is_uri(source) and (whole := ParquetChunk.of(source)):
        require_unpackable(8 * whole.rows * spec.whole, whole.name)
        chunks = [whole] if spec.whole else whole.split(_ROWS_AT_A_TIME)
        return _introduced((table for chunk in chunks for table in chunk.read(spec)), whole.name, spec)
    if not isinstance(source, str | PathLike):
        return _introduced(read_frame(source, spec), FRAME_NAME, spec)
    path = Path(source)
    return _introduced(_read_path(path, spec), "standard input" if is_standard_input(path) else str(path), spec)


def _read_path(path: Path, spec: TableSpec) -> Iterator[Table]:
    """A table in which texts may have been skipped gets the means to read them after all."""

    def in_full() -> pa.Table:
        (table,) = _read_path(path, replace(spec, skips_long_texts=False))
        return table.data

    with ExitStack() as stack:
        is_folder = path.is_dir() and not is_standard_input(path)
        file = None if is_folder else stack.enter_context(open_input(path))
        for table in _read_file(file, spec) if file else _read_folder(path, spec):
            has_skipped = spec.skips_long_texts and pa.null() in table.data.schema.types
            yield replace(table, as_given=in_full) if has_skipped and (not file or file.plain_path) else table


def _introduced(batches: Iterator[Table], name: str, spec: TableSpec) -> Iterator[Table]:
    """Yield the batches that have rows. The first says what is to be said of the columns."""
    batches = (unnested(replace(batch, reserved=spec.names), spec) for batch in batches)
    batches = (batch for batch in batches if len(batch) or spec.may_be_empty)
    if (first := next(batches, None)) is None:
        raise FairrecError(f"{name} has no rows. Check that it is the right one.")
    first.introduce(spec.roles)
    if spec.of_pairs:
        require_one_item_a_cell(first)
    yield first
    for batch in batches:
        yield replace(batch, told=first.told)


def _read_file(file: InputFile, spec: TableSpec) -> Iterator[Table]:
    readers = [known.read for known in FILE_FORMATS if file.starts_with(known.start)]
    readers += [known.read for known in FILE_FORMATS if file.suffix in known.suffixes]
    return (readers[0] if readers else read_text)(file, spec)


def _read_folder(folder: Path, spec: TableSpec) -> Iterator[Table]:
    """Read a table as Spark, Hive and pandas write it: in Parquet files, or in `part-` files of any format."""
    headers: set[bool] = set()

    def parts() -> Iterator[pa.Table]:
        for name, partition in files_of(Location.of(folder)):
            with open_input(folder / (path := Path(name))) as file:
                if file.starts_with(rb"(\xef\xbb\xbf)?\r?\n?\Z"):  # an empty part, which may be packed
                    continue
                if not (file.starts_with(b"PAR1") or _PART_NAME.match(path.name)):
                    raise FairrecError(
                        f"{folder} is a folder, and its {path} is not Parquet, nor named as a part, such as "
                        "part-00000.csv. Rename it so if it is a part of the table, and otherwise move it out."
                    )
                for table in _read_file(file, spec):
                    headers.add(table.has_header)
                    yield with_constant_columns(table.data, partition)

    for table in as_tables(str(folder), parts(), spec):
        if len(headers) > 1:
            raise FairrecError(f"Only some of the files in {folder} have a header. Give all of them one, or none.")
        yield replace(table, has_header=True in headers)
