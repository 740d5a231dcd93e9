"""One reader for every table: a text file, a Parquet file or a DataFrame."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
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
    if isinstance(source, str | PathLike) and (trec := _as_trec(Path(source), layout, roles)):
        return trec
    if not isinstance(source, str | PathLike):
        table = Table("The DataFrame", _from_frame(source), layout)
    elif format_suffix(path := Path(source)) in (".parquet", ".pq"):
        table = Table(str(path), _from_parquet(path), layout)
    else:
        table = parse_table(read_file(path), str(path), layout, roles, names)
    if not len(table):
        raise FairrecError(f"{table.name} has no rows. Check that it is the right one.")
    return table


def read_batches(
    source: Source, layout: Layout, roles: Sequence[str], names: Iterable[str | None] = ()
) -> Iterator[Table]:
    """Yield a table's rows in order, a batch at a time. Errors still give the line in the whole file."""
    table = read_table(source, layout, roles, names)
    for start in range(0, len(table), 1 << 16):
        yield table.take(np.arange(start, min(len(table), start + (1 << 16))))


def _as_trec(path: Path, layout: Layout, roles: Sequence[str]) -> Table | None:
    if format_suffix(path) not in (".trec", ".txt", ".qrels", ".run", "") or not path.is_file():
        return None
    rows = [line.split() for line in read_file(path).decode(errors="replace").splitlines() if line.strip()]
    kind: Any
    if rows and all(len(row) == 6 and row[1] == "Q0" for row in rows):
        kind, fields = "run", {"user": 0, "item": 2, "rank": 3, "score": 4}
    elif rows and "grade" in roles and all(len(row) == 4 and row[1] in ("0", "Q0") for row in rows):
        kind, fields = "qrels", {"user": 0, "item": 2, "grade": 3}
    else:
        return None
    data = pa.table({name: [row[index] for row in rows] for name, index in fields.items()})
    return Table(str(path), data, Layout(), trec=kind)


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
