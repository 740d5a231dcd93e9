"""A table in many files, as Spark, Hive and pandas write one. Parquet can be read a chunk at a time, on any worker."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from os import PathLike
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from ..runtime.errors import FairrecError
from .columns import TableSpec, natural_order
from .files import is_standard_input
from .locations import Location, is_uri
from .table import Table
from .typed import as_tables, explaining_damage, parquet_parts

_TABLES_WITH_LOGS = {
    "_delta_log": "a Delta table",
    ".hoodie": "a Hudi table",
    "_spark_metadata": "the output of a Spark stream",
}
"""By what they keep in their folders. Only that log says which files are current."""

Constants = dict[str, str | None]


def files_of(folder: Location) -> Iterator[tuple[str, Constants]]:
    """Yield each file of a folder in the order of their names, with the values that its subfolders give all its rows.

    Those, as in `gender=F`, are declared as text, or Arrow would turn the id `007` into 7.
    """
    import pyarrow.dataset as ds

    with explaining_damage(folder.name, "a folder of parts"):
        _require_no_log(folder)
        _require_finished(folder.name, sizes := {name: about.size for name, about in folder.files().items()})
        files = natural_order(name for name in sizes if not _is_hidden(name))
        if not files:
            raise FairrecError(f"{folder.name} is a folder with no table in it. Name a file, or a folder of its parts.")
        keys = (unquote(step.partition("=")[0]) for name in files for step in name.split("/")[:-1] if "=" in step)
        schema = pa.schema(dict.fromkeys(keys, pa.string()))
        dataset = ds.dataset(
            [(folder / name).path for name in files],
            schema,
            filesystem=folder.filesystem,
            partitioning=ds.HivePartitioning(schema),
            partition_base_dir=folder.path,
        )
    for name, fragment in zip(files, dataset.get_fragments(), strict=True):
        values = ds.get_partition_keys(fragment.partition_expression)
        yield name, {key: values[key] for key in schema.names if key in values}


def _is_hidden(name: str) -> bool:
    return any(step.startswith(("_", ".")) and "=" not in step for step in name.split("/"))


def _require_finished(folder: str, sizes: dict[str, int]) -> None:
    """Refuse what a job leaves while it writes, or when it dies. Even a Parquet file without rows has some bytes."""
    for name, size in sizes.items():
        is_draft = name.startswith(("_temporary/", ".spark-staging")) and "_SUCCESS" not in sizes
        if is_draft or (not size and name.lower().endswith(".parquet") and not _is_hidden(name)):
            raise FairrecError(
                f"{folder} seems unfinished, as it holds {'the draft' if is_draft else 'the empty file'} {name}. "
                "Wait for the job that writes it, or run that again. If no rows are missing, delete that file."
            )


def _require_no_log(folder: Location) -> None:
    """Refuse a table that keeps stale files beside its current ones, even if only a subfolder of it is named."""
    kinds = [kind for log, kind in _TABLES_WITH_LOGS.items() if (folder / log).kind() != "NotFound"]
    if (folder / "metadata").kind() == "Directory":
        kinds += ["an Iceberg table" for name in (folder / "metadata").files() if name.endswith(".metadata.json")]
    if kinds:
        raise FairrecError(f"{folder.name} is {kinds[0]}, whose files may hold stale rows. Export it as plain Parquet.")
    if "=" in (name := PurePosixPath(folder.path).name) or name == "data":
        _require_no_log(folder.parent)


def with_constant_columns(part: pa.Table, values: Constants) -> pa.Table:
    for key, value in values.items():
        if key not in part.column_names:
            part = part.append_column(key, _repeated(value, len(part)))
    return part


@lru_cache(8)
def _repeated(value: str | None, times: int) -> pa.Array:
    """Most batches of a file have one length."""
    return pa.repeat(pa.scalar(value, pa.string()), times)


class _RowGroup(NamedTuple):
    file: Location
    constants: Constants
    columns: tuple[str, ...]
    """Those of its file and its constants, without an index that pandas may have added."""
    number: int
    rows_before: int
    """In its file."""
    values: int
    """Its rows, or if they hold arrays, the entries of those."""


@dataclass(frozen=True)
class ParquetChunk:
    """Some row groups of a table in Parquet, or all of them."""

    name: str
    groups: list[_RowGroup]

    @staticmethod
    def of(source: object) -> "ParquetChunk | None":
        """Find the row groups of a file, a folder or a URI. Return None for any source that is not all Parquet."""
        if isinstance(source, ParquetChunk):
            return source
        if not isinstance(source, str | PathLike) or is_standard_input(source):
            return None
        where = Location.of(source)
        with explaining_damage(where.name, "Parquet"):
            kind = where.kind()
        files = [(where / name, values) for name, values in files_of(where)] if kind == "Directory" else [(where, {})]
        try:
            if kind == "File" or kind == "Directory":
                return ParquetChunk(where.name, [group for file in files for group in _row_groups(*file)])
        except (pa.ArrowException, OSError) as error:
            if is_uri(source):
                raise FairrecError(f"Cannot read {where.name} as Parquet, which a URI must be: {error}") from error
        if is_uri(source):
            raise FairrecError(f"There is nothing at {where.name}. Check the URI.")
        return None

    @property
    def rows(self) -> int:
        return sum(group.values for group in self.groups)

    def require_like_parts(self) -> None:
        """Refuse files that differ in their columns, as each chunk would choose among its own."""
        first = self.groups[0]
        if other := next((group for group in self.groups if group.columns != first.columns), None):
            told = " but ".join(f"{one.file.name} has {', '.join(one.columns[:30])}" for one in (first, other))
            raise FairrecError(f"The parts of {self.name} differ in their columns: {told}. Write them all alike.")

    def split(self, rows: int) -> list["ParquetChunk"]:
        """Cut it into chunks of about so many rows."""
        before = np.cumsum([0, *(group.values for group in self.groups)])[:-1]
        starts = np.unique(before // rows, return_index=True)[1].tolist()
        parts = [self.groups[start:stop] for start, stop in zip(starts, [*starts[1:], None], strict=True)]
        return [ParquetChunk(self.name, groups) for groups in parts]

    def read(self, spec: TableSpec, most_rows: float = np.inf) -> Iterator[Table]:
        """Yield it as one table, or as several if it has far more than `most_rows`."""
        files = " to ".join(dict.fromkeys(group.file.name for group in self.groups[:1] + self.groups[-1:]))
        before = sum(group.rows_before for group in self.groups[:1])
        for parts in _gathered(self._parts(spec), 1.5 * most_rows):
            for table in as_tables(self.name, parts, spec):
                yield replace(table, chunk=(files, before))
                before += len(table)

    def _parts(self, spec: TableSpec) -> Iterator[pa.Table]:
        for path in dict.fromkeys(group.file.path for group in self.groups):
            own = [group for group in self.groups if group.file.path == path]
            file = own[0].file
            with explaining_damage(file.name, "Parquet"), file.filesystem.open_input_file(path) as source:
                for part in parquet_parts(source, file.name, spec, True, [group.number for group in own]):
                    yield with_constant_columns(part, own[0].constants)


def _row_groups(file: Location, constants: Constants) -> Iterator[_RowGroup]:
    import pyarrow.parquet as pq

    with file.filesystem.open_input_file(file.path) as source:
        if not source.size():
            return
        reader = pq.ParquetFile(source)
    metadata, before, names = reader.metadata, 0, dict.fromkeys([*reader.schema_arrow.names, *constants])
    columns = tuple(name for name in names if not name.startswith("__index_level_"))
    for number in range(metadata.num_row_groups):
        about = metadata.row_group(number)
        if values := max((about.column(column).num_values for column in range(about.num_columns)), default=0):
            yield _RowGroup(file, constants, columns, number, before, values)
        before += about.num_rows


def _gathered(parts: Iterable[pa.Table], rows: float) -> Iterator[list[pa.Table]]:
    """Yield lists of parts, each as soon as it has so many rows."""
    held, count = [], 0
    for part in parts:
        held.append(part)
        if (count := count + len(part)) >= rows:
            yield held
            held, count = [], 0
    yield held
