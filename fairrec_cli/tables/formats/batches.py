"""What the formats with types share: Arrow's batches become tables, within the limit on unpacked size."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...runtime.errors import FairrecError
from ...runtime.limits import require_unpackable
from ..columns import Wanted
from ..table import Table
from ..unpack import InputFile
from ..values import as_text, is_text_or_bytes

ROWS_PER_BATCH = 1 << 16
_SURELY_FITS = 1 << 26
"""Bytes for which the machine is not asked how much memory it has, as that takes as long as reading a batch."""


def as_tables(name: str, parts: Iterable[pa.Table], wanted: Wanted) -> Iterator[Table]:
    """Yield the parts of a table one by one, or all as one if it is wanted whole."""
    kept, size, rows = [], 0, 0
    for part in parts:
        size = _require_room(part, size if wanted.whole else 0, name)
        part = _without_views(part.replace_schema_metadata())
        if wanted.whole:
            kept.append(part)
        else:
            yield Table(name, part, wanted.layout, rows=np.arange(rows, rows + len(part)))
        rows += len(part)
    if kept:
        yield Table(name, _joined(name, kept), wanted.layout)


def _require_room(part: pa.Table, held: int, name: str) -> int:
    """Return the bytes `held` plus those of a part with its dictionaries spelled out, unless that is past the limit."""
    size = held
    for chunk in (chunk for column in part.columns for chunk in column.chunks):
        if pa.types.is_dictionary(chunk.type) and is_text_or_bytes(chunk.type.value_type):
            size += 4 * len(chunk) + (pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0)
        else:
            size += max(chunk.nbytes, len(chunk))
    if size > _SURELY_FITS:
        require_unpackable(size, name)
    return size


def _without_views(part: pa.Table) -> pa.Table:
    """Polars holds text as views, which few of Arrow's functions take."""

    def usual(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_dictionary(kind) and kind.value_type == pa.string_view():
            return pa.dictionary(pa.int32(), pa.large_string())
        return {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(kind, kind)

    return pa.table([column.cast(usual(column.type)) for column in part.columns], part.column_names)


def _joined(name: str, parts: list[pa.Table]) -> pa.Table:
    """Join parts by their columns' names. A column with text in one part and anything else in another becomes text."""
    runs = [pa.concat_tables(run) for _, run in groupby(parts, lambda part: part.schema)]
    if len(runs) == 1:
        return runs[0]
    texts = {field.name for run in runs for field in run.schema if is_text_or_bytes(field.type)}
    require_unpackable(8 * sum(map(len, runs)) * len({column for run in runs for column in run.column_names}), name)
    runs = [
        pa.table({key: as_text(run[key]) if key in texts else run[key] for key in run.column_names}) for run in runs
    ]
    try:
        return pa.concat_tables(runs, promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise FairrecError(f"A column of {name} changes its type: {error}. Give it one type throughout.") from error


def seekable(file: InputFile) -> pa.NativeFile:
    """Open a file for a format that keeps its index at the end. A stream is held in memory."""
    return pa.PythonFile(file.stream, "r") if file.plain_path else pa.BufferReader(file.read())


@contextmanager
def explaining_damage(name: str, title: str) -> Iterator[None]:
    """Turn Arrow's complaints about a file into one that names it."""
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError) as error:
        raise FairrecError(f"Cannot read {name} as {title}: {str(error).rstrip('. ')}. Get a whole copy.") from error
