"""Parquet files, and the folders of them that Spark, Hive and pandas write."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from ...runtime.errors import FairrecError
from ...runtime.limits import require_unpackable
from ..columns import Wanted, natural_order
from ..table import Table
from ..unpack import InputFile, open_input
from ..values import is_text_or_bytes
from .batches import ROWS_PER_BATCH, as_tables, explaining_damage, seekable

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_BYTES_PER_BATCH = 1 << 26


def read(file: InputFile, wanted: Wanted) -> Iterator[Table]:
    return as_tables(file.name, _parts(file, wanted), wanted)


def read_folder(folder: Path, wanted: Wanted) -> Iterator[Table]:
    """Read a folder's files in the order of their names. A subfolder such as `gender=F` adds a column of text."""
    if (folder / "_delta_log").exists():
        raise FairrecError(f"{folder} is a Delta table, whose files may hold deleted rows. Export it as Parquet.")
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    files = [path.as_posix() for path in found if not any(_is_bookkeeping(step) for step in path.parts)]
    if not files:
        raise FairrecError(f"{folder} is a folder with no Parquet files. Name a file, or a folder of Parquet files.")

    def parts() -> Iterator[pa.Table]:
        for name in natural_order(files):
            steps = [step.partition("=") for step in name.split("/")[:-1]]
            keys = {unquote(key): unquote(value) for key, equals, value in steps if equals}
            with open_input(folder / name) as file:
                if not file.starts_with(b"PAR1"):
                    raise FairrecError(f"{folder} is a folder, and its {name} is not Parquet. Name one file.")
                for part in _parts(file, wanted):
                    yield _with_partition(part, keys)

    return as_tables(str(folder), parts(), wanted)


def _is_bookkeeping(name: str) -> bool:
    return name.startswith(("_", ".")) and "=" not in name


def _with_partition(part: pa.Table, keys: dict[str, str]) -> pa.Table:
    """Arrow's own reader of folders would turn the id `007` into 7, and drop columns that the first file lacks."""
    for key, value in keys.items():
        if key not in part.column_names:
            text = pa.scalar(None if value == _NULL_PARTITION else value, pa.string())
            part = part.append_column(key, pa.repeat(text, len(part)))
    return part


def _parts(file: InputFile, wanted: Wanted) -> Iterator[pa.Table]:
    import pyarrow.parquet as pq

    with explaining_damage(file.name, "Parquet"):
        source = seekable(file)
        reader = pq.ParquetFile(source, pre_buffer=False, buffer_size=1 << 20)
        groups = [reader.metadata.row_group(number) for number in range(reader.num_row_groups)]
        if wanted.whole:
            cells = sum(group.column(k).num_values for group in groups for k in range(group.num_columns))
            require_unpackable(max(sum(group.total_byte_size for group in groups), 4 * cells), file.name)
        for number in range(len(groups)):
            rows = _BYTES_PER_BATCH // _longest_shared_text(source, reader, number)
            for batch in reader.iter_batches(min(max(rows, 1), ROWS_PER_BATCH), [number]):
                batch.validate(full=True)
                yield pa.table(batch)


def _longest_shared_text(source: pa.NativeFile, reader: Any, group: int) -> int:
    """Return the most bytes that a row can take from a row group's dictionaries, which store each text only once."""
    import pyarrow.parquet as pq

    about = reader.metadata.row_group(group)
    shared = {
        chunk.path_in_schema for chunk in map(about.column, range(about.num_columns)) if chunk.has_dictionary_page
    }
    texts = [field.name for field in reader.schema_arrow if field.name in shared and is_text_or_bytes(field.type)]
    if not texts or not about.num_rows:
        return 1
    probe = pq.ParquetFile(
        source, metadata=reader.metadata, read_dictionary=texts, pre_buffer=False, buffer_size=1 << 20
    )
    first_row = next(probe.iter_batches(1, [group], texts))
    return 1 + sum(pc.max(pc.binary_length(column.dictionary)).as_py() or 0 for column in first_row.columns)
