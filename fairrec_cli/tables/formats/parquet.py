"""Parquet files, and the folders of them that Spark, Hive and pandas write."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from ...runtime.errors import FairrecError
from ...runtime.limits import require_unpackable
from ..columns import Wanted, natural_order
from ..table import Table
from ..unpack import InputFile, open_input
from ..values import is_text_or_bytes
from .batches import ROWS_PER_BATCH, as_tables, explaining_damage, require_room, seekable

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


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
            keys = dict(map(unquote, step.split("=", 1)) for step in name.split("/")[:-1] if "=" in step)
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
        index = pq.ParquetFile(source)
        schema, about = index.schema_arrow, index.metadata
        groups = [about.row_group(number) for number in range(about.num_row_groups)]
        if wanted.whole:
            cells = sum(group.column(k).num_values for group in groups for k in range(about.num_columns))
            require_unpackable(max(sum(group.total_byte_size for group in groups), 4 * cells), file.name)
        # Text that is stored once and used often is measured before it is spelled out.
        texts = [field.name for field in schema if is_text_or_bytes(field.type)]
        reader = pq.ParquetFile(source, metadata=about, read_dictionary=texts, pre_buffer=False, buffer_size=1 << 20)
        for batch in reader.iter_batches(ROWS_PER_BATCH):
            part = pa.table(batch)
            require_room(part, 0, file.name)
            columns = [column.cast(kind) for column, kind in zip(part.columns, schema.types, strict=True)]
            part = pa.table(columns, schema.names)
            part.validate(full=True)
            yield part
