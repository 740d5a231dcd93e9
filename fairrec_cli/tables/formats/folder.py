"""A table in a folder of parts, as Spark, Hive and pandas write it: Parquet files, or `part-` files of any format."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from ...runtime.errors import FairrecError
from ..columns import Wanted, natural_order
from ..table import Table
from ..unpack import open_input
from . import read_any
from .batches import as_tables

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read(folder: Path, wanted: Wanted) -> Iterator[Table]:
    """Read a folder's files in the order of their names. A subfolder such as `gender=F` adds a column of text."""
    headers = []

    def parts() -> Iterator[pa.Table]:
        for path in _files(folder):
            with open_input(folder / path) as file:
                if not (file.starts_with(b"PAR1") or path.name.startswith(("part-", "data_"))):
                    raise FairrecError(
                        f"{folder} is a folder, and its {path} is not Parquet, nor named as a part, such as "
                        "part-00000.csv. Rename it so if it is a part of the table, and otherwise move it out."
                    )
                for table in read_any(file, wanted):
                    headers.append(table.has_header)
                    yield _with_partition(table.data, path)

    for table in as_tables(str(folder), parts(), wanted):
        if len(set(headers)) > 1:
            raise FairrecError(f"Only some of the files in {folder} have a header. Give all of them one, or none.")
        yield replace(table, has_header=headers[0])


def _files(folder: Path) -> list[Path]:
    """Return the files that hold rows, from the folder down. Spark leaves an empty one for a part that has none."""
    if (folder / "_delta_log").exists():
        raise FairrecError(f"{folder} is a Delta table, whose files may hold deleted rows. Export it as Parquet.")
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    files = [path for path in found if not any(step.startswith(("_", ".")) and "=" not in step for step in path.parts)]
    files = [path for path in files if (folder / path).stat().st_size or path.suffix == ".parquet"]
    if not files:
        raise FairrecError(f"{folder} is a folder with no table in it. Name a file, or a folder of its parts.")
    return [Path(name) for name in natural_order(path.as_posix() for path in files)]


def _with_partition(part: pa.Table, path: Path) -> pa.Table:
    """Arrow's own reader of folders would turn the id `007` into 7, and drop columns that the first file lacks."""
    for key, equals, value in (step.partition("=") for step in path.parent.parts):
        if equals and unquote(key) not in part.column_names:
            text = pa.scalar(None if value == _NULL_PARTITION else unquote(value), pa.string())
            part = part.append_column(unquote(key), pa.repeat(text, len(part)))
    return part
