"""One reader for every table: a text file, a Parquet file or a DataFrame."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa

from ..runtime import progress
from ..runtime.errors import FairrecError
from ..runtime.limits import require_unpackable
from . import delimited
from .columns import USUAL_NAMES, Layout, plain
from .numbers import NUMBER
from .table import Table
from .unpack import format_suffix, read_file

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "str | PathLike[str] | pd.DataFrame | Mapping[str, Any]"


def read_table(source: Source, layout: Layout, roles: Sequence[str], names: Iterable[str | None] = ()) -> Table:
    """Read a table that should have columns with these roles and names.

    Without a header, a file's first columns take the roles in order, and a note says so.
    """
    if not isinstance(source, str | PathLike):
        table = Table("The DataFrame", _from_frame(source), layout)
    elif format_suffix(path := Path(source)) in (".parquet", ".pq"):
        table = Table(str(path), _from_parquet(path), layout)
    else:
        table = parse_table(read_file(path), str(path), layout, roles, names)
    if not len(table):
        raise FairrecError(f"{table.name} has no rows. Check that it is the right one.")
    return table


def parse_table(raw: bytes, name: str, layout: Layout, roles: Sequence[str], names: Iterable[str | None] = ()) -> Table:
    given = {plain(label) for label in (*names, *map(layout.named, roles)) if label and not label.isdecimal()}
    known = given.union(*(tier for role in roles for tier in USUAL_NAMES[role]))
    data, text = delimited.parse(raw, name, layout, known)
    table = Table(name, data, layout, text)
    if text.has_header or not len(table) or list(roles[:2]) != ["user", "item"] or len(roles) > data.num_columns:
        return table
    # An unknown header would be a row of words, where a row of data has a number last.
    last = data[len(roles) - 1][0].as_py().strip().replace(",", ".")
    if not re.fullmatch(NUMBER, last) or any(map(layout.named, roles)):
        return table
    progress.note(f"{name} has no header, so its first columns are taken as {', '.join(roles)}.")
    return replace(table, data=data.rename_columns([*roles, *table.columns[len(roles) :]]))


def _from_parquet(path: Path) -> pa.Table:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(read_file(path)))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        require_unpackable(max(sum(group.total_byte_size for group in groups), file.metadata.num_rows), str(path))
        return file.read().replace_schema_metadata()
    except (pa.ArrowException, OSError) as error:
        raise FairrecError(f"Cannot read {path} as Parquet: {error} Get a whole copy.") from error


def _from_frame(source: "pd.DataFrame | Mapping[str, Any]") -> pa.Table:
    import pandas as pd

    try:
        frame = pd.DataFrame(source)
    except (TypeError, ValueError) as error:
        raise FairrecError(f"That is not a table ({error}). Give a DataFrame, or columns of one length.") from error
    columns = [column.astype("string") if column.dtype == object else column for _, column in frame.items()]
    return pa.table([pa.array(column, from_pandas=True) for column in columns], list(map(str, frame.columns)))
