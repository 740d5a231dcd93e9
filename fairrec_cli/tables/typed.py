"""Tables whose columns have types: Parquet, Feather, JSON Lines, and those that are in memory.

Each format yields Arrow tables, its parts, which `as_tables` counts against the limit on size and joins.
"""

import codecs
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby, islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..runtime.errors import FairrecError
from ..runtime.limits import require_unpackable
from .columns import TableSpec, plain
from .delimited import MAX_ROW_BYTES
from .table import Table
from .unpack import InputFile, within_limit
from .values import as_text, from_python, is_text_or_bytes

if TYPE_CHECKING:
    import pandas as pd

FRAME_NAME = "The DataFrame"
_ROWS_PER_BATCH = 1 << 16
_BYTES_PER_BATCH = 1 << 26
_LONG_TEXT = 100
"""Bytes a row. Ids, groups and dates are shorter."""
_ROWS_THAT_MATTER = 10_000


def as_tables(name: str, parts: Iterable[pa.Table], spec: TableSpec) -> Iterator[Table]:
    """Yield the parts of a table one by one, or all as one if it is wanted whole."""
    parts = (_without_views(part.replace_schema_metadata()) for part in parts)
    if spec.whole:
        if held := list(within_limit(parts, name, lambda part: sum(map(_size, part.columns)))):
            yield Table(name, _joined(name, held), spec.layout)
        return
    start = 0
    for part in parts:
        data = _from_columns(name, part.columns, part.column_names)
        yield Table(name, data, spec.layout, rows=np.arange(start, start + len(part)))
        start += len(part)


def _size(column: pa.ChunkedArray) -> int:
    """Return the bytes of a column with its dictionaries spelled out, and at least one for each row."""
    size = max(column.nbytes, len(column))
    if pa.types.is_dictionary(column.type) and is_text_or_bytes(column.type.value_type):
        size += sum(pc.sum(pc.binary_length(c.dictionary).take(c.indices)).as_py() or 0 for c in column.chunks)
    return int(size)


def _from_columns(name: str, columns: Iterable[pa.ChunkedArray], names: Iterable[str]) -> pa.Table:
    """Make a table, and stop at the column that takes it past the limit, as the next may be made only on demand."""
    return pa.table(list(within_limit(columns, name, _size)), list(names))


def _without_views(part: pa.Table) -> pa.Table:
    """Polars holds text as views, which few of Arrow's functions take."""

    def usual(kind: pa.DataType) -> pa.DataType:
        if "_view" not in str(kind):
            return kind
        if pa.types.is_dictionary(kind):
            return pa.dictionary(pa.int32(), usual(kind.value_type))
        if pa.types.is_struct(kind):
            return pa.struct([field.with_type(usual(field.type)) for field in kind])
        if pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
            return pa.large_list(usual(kind.value_type))
        return {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(kind, kind)

    columns = [one if (kind := usual(one.type)) == one.type else one.cast(kind) for one in part.columns]
    return pa.table(columns, part.column_names)


def _with_range_index(
    parts: Iterable[pa.Table], schema: pa.Schema, count: Callable[[], int], before: int = 0
) -> Iterator[pa.Table]:
    """Add a named index that runs in even steps, of which pandas stores only the ends. `count` gives all the rows."""
    index: Any = next(iter((schema.pandas_metadata or {}).get("index_columns", ())), None)
    values = None
    if isinstance(index, dict) and index["name"] is not None and str(index["name"]) not in schema.names:
        values = range(index["start"], index["stop"], index["step"])
        values = values[before:] if len(values) == count() else None
    for part in parts:
        if values is not None:
            own, values = values[: len(part)], values[len(part) :]
            part = part.append_column(str(index["name"]), pa.array(np.arange(own.start, own.stop, own.step)))
        yield part


def _joined(name: str, parts: list[pa.Table]) -> pa.Table:
    """Join parts by their columns' names. A column with text in one part and anything else in another becomes text."""
    runs = [pa.concat_tables(run) for _, run in groupby(parts, lambda part: part.schema)]
    if len(runs) == 1:
        return runs[0]
    texts = {field.name for run in runs for field in run.schema if is_text_or_bytes(field.type)}
    runs = [
        pa.table({key: as_text(run[key]) if key in texts else run[key] for key in run.column_names}) for run in runs
    ]
    try:
        schema = pa.unify_schemas([run.schema for run in runs], promote_options="permissive")
        return _from_columns(name, (_joined_column(runs, field) for field in schema), schema.names)
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise FairrecError(f"A column of {name} changes its type: {error}. Give it one type throughout.") from error


def _joined_column(parts: list[pa.Table], field: pa.Field) -> pa.ChunkedArray:
    """The column is empty in the parts that lack it."""
    chunks: list[pa.Array] = []
    for part in parts:
        has_it = field.name in part.column_names
        chunks += part[field.name].cast(field.type).chunks if has_it else [pa.nulls(len(part), field.type)]
    return pa.chunked_array(chunks, field.type)


def _seekable(file: InputFile) -> pa.NativeFile:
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


def read_parquet(file: InputFile, spec: TableSpec) -> Iterator[Table]:
    return as_tables(file.name, _parquet_parts(file, spec), spec)


def _parquet_parts(file: InputFile, spec: TableSpec) -> Iterator[pa.Table]:
    with explaining_damage(file.name, "Parquet"):
        yield from parquet_parts(_seekable(file), file.name, spec, bool(file.plain_path))


def parquet_parts(
    source: pa.NativeFile, name: str, spec: TableSpec, can_reread: bool, groups: Sequence[int] | None = None
) -> Iterator[pa.Table]:
    """Yield the rows of an open file, or only those of some row groups that follow one another."""
    import pyarrow.parquet as pq

    # In nanoseconds, Spark's date 9999-12-31 would wrap around to 1816.
    reader = pq.ParquetFile(source, pre_buffer=False, buffer_size=1 << 20, coerce_int96_timestamp_unit="us")
    schema, metadata, sizes = reader.schema_arrow, reader.metadata, _stated_sizes(reader.metadata)
    skipped = _unneeded_texts(reader, sizes, spec) if spec.skips_long_texts and can_reread else []
    if spec.only_known:
        skipped = spec.unknown_among(schema.names)
    if spec.whole and groups is None:
        require_unpackable(sum(size for column, size in sizes.items() if column not in skipped), name)
    if spec.may_be_empty and not metadata.num_rows:
        yield schema.empty_table()
    parts = _parquet_batches(source, reader, skipped, groups or range(reader.num_row_groups))
    before = sum(metadata.row_group(group).num_rows for group in range(groups[0] if groups else 0))
    yield from _with_range_index(parts, schema, lambda: metadata.num_rows, before)


def _parquet_batches(
    source: pa.NativeFile, reader: Any, skipped: list[str], groups: Sequence[int]
) -> Iterator[pa.Table]:
    """Rows that may repeat a long text come a few at a time, so as not to fill the memory before they are counted."""
    names = reader.schema_arrow.names
    wanted = [name for name in names if name not in skipped] if skipped else None
    for group in groups:
        rows = _BYTES_PER_BATCH // _longest_shared_text(source, reader, group, skipped)
        for part in map(_validated, reader.iter_batches(min(max(rows, 1), _ROWS_PER_BATCH), [group], wanted)):
            for name in skipped:
                part = part.add_column(names.index(name), name, pa.nulls(len(part)))
            yield part


def _stated_sizes(metadata: Any) -> Counter[str]:
    """Return the least that each column unpacks to, by the file's own account: its pages, and a byte for each value."""
    sizes: Counter[str] = Counter()
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            sizes[chunk.path_in_schema] += max(chunk.total_uncompressed_size, chunk.num_values)
    return sizes


def _unneeded_texts(reader: Any, sizes: Counter[str], spec: TableSpec) -> list[str]:
    """Return the columns of long texts, such as reviews, that the job can have no use for."""
    names, known = reader.schema_arrow.names, spec.known_names()
    if len(set(names)) < len(names) or any(map(str.isdecimal, spec.labels())):
        return []
    texts = [field.name for field in reader.schema_arrow if is_text_or_bytes(field.type)]
    least = _LONG_TEXT * max(reader.metadata.num_rows, _ROWS_THAT_MATTER)
    return [name for name in texts if sizes[name] > least and plain(name) not in known]


def _longest_shared_text(source: pa.NativeFile, reader: Any, group: int, skipped: list[str]) -> int:
    """Return the most bytes that a row can take from a row group's dictionaries, which store each text only once."""
    import pyarrow.parquet as pq

    about = reader.metadata.row_group(group)
    shared = {
        chunk.path_in_schema for chunk in map(about.column, range(about.num_columns)) if chunk.has_dictionary_page
    }.difference(skipped)
    texts = [field.name for field in reader.schema_arrow if field.name in shared and is_text_or_bytes(field.type)]
    if not texts or not about.num_rows:
        return 1
    probe = pq.ParquetFile(
        source, metadata=reader.metadata, read_dictionary=texts, pre_buffer=False, buffer_size=1 << 20
    )
    first_row = next(probe.iter_batches(1, [group], texts))
    return 1 + sum(pc.max(pc.binary_length(column.dictionary)).as_py() or 0 for column in first_row.columns)


def _validated(batch: pa.RecordBatch) -> pa.Table:
    batch.validate(full=True)  # Arrow trusts the offsets in a file, and a wrong one would crash it
    return pa.table(batch)


def read_feather(file: InputFile, spec: TableSpec) -> Iterator[Table]:
    """Read Arrow's own format, as a file or as a stream."""
    return as_tables(file.name, _feather_parts(file, spec), spec)


def _feather_parts(file: InputFile, spec: TableSpec) -> Iterator[pa.Table]:
    with explaining_damage(file.name, "Feather"):
        if file.starts_with(rb"\xff{4}"):
            reader = pa.ipc.open_stream(file.stream)
            parts: Iterator[pa.Table] = map(_validated, reader)
        else:
            reader = pa.ipc.open_file(_seekable(file))
            batches = range(reader.num_record_batches)
            parts = (_validated(reader.get_batch(batch)) for batch in batches)
            parts = _with_range_index(parts, reader.schema, lambda: sum(map(len, map(reader.get_batch, batches))))
        if spec.may_be_empty:
            yield reader.schema.empty_table()
        yield from parts


def read_json(file: InputFile, spec: TableSpec) -> Iterator[Table]:
    """Read JSON Lines, or an array of objects.

    msgspec parses them, as Arrow's reader turns text that looks like a date into a time, and rounds ids past 2⁶³.
    """
    return as_tables(file.name, _json_parts(file, spec), spec)


def _json_parts(file: InputFile, spec: TableSpec) -> Iterator[pa.Table]:
    records = _json_array(file) if file.starts_with(rb"(\xef\xbb\xbf)?\s*\[") else _json_lines(file, spec)
    keys: dict[str, None] = {}
    while batch := list(islice(records, _ROWS_PER_BATCH)):
        is_alone = len(batch) == 1 and not keys and file.suffix not in (".jsonl", ".ndjson")
        if is_alone and all(isinstance(value, dict | list) for value in batch[0].values()):
            raise _one_object(file.name)
        keys |= {key: None for record in batch for key in record}
        yield _from_columns(file.name, (from_python([record.get(key) for record in batch]) for key in keys), keys)


def _one_object(name: str) -> FairrecError:
    return FairrecError(
        f"{name} starts with one large JSON object, as when each user is a key, and not with a row. Write a line for "
        'each pair, such as {"user": "1", "item": "11", "score": 0.9}, or save it as a TREC run or qrels.'
    )


def _json_array(file: InputFile) -> Iterator[dict[str, Any]]:
    import msgspec

    content = file.read().removeprefix(codecs.BOM_UTF8)
    try:
        return iter(msgspec.json.decode(content, type=list[dict[str, Any]]))
    except (ValueError, RecursionError) as error:
        raise FairrecError(f"Cannot read {file.name}: {error}. It needs an object for each row.") from error


def _json_lines(file: InputFile, spec: TableSpec) -> Iterator[dict[str, Any]]:
    import msgspec

    decode = msgspec.json.Decoder(dict[str, Any]).decode
    stream = io.BytesIO(file.read()) if spec.whole else file.stream
    for number, line in enumerate(iter(lambda: stream.readline(MAX_ROW_BYTES + 1), b""), 1):
        if number == 1 and (len(line) > MAX_ROW_BYTES or line.rstrip().endswith((b"{", b"[", b","))):
            raise _one_object(file.name)
        if len(line) > MAX_ROW_BYTES:
            raise FairrecError(f"{file.name}, line {number}: the row is past the limit of 2 MB. Shorten it.")
        try:
            if not line.isspace():
                yield decode(line.removeprefix(codecs.BOM_UTF8))
        except (ValueError, RecursionError) as error:
            raise FairrecError(
                f"{file.name}, line {number}: {error}. Each line needs one JSON object in UTF-8, with null for NaN."
            ) from error


def read_frame(source: Any, spec: TableSpec) -> Iterator[Table]:
    """Read a DataFrame, a mapping of columns, or anything that speaks Arrow's interface, as Polars does."""
    import pandas as pd

    speaks_arrow = hasattr(source, "__arrow_c_stream__") or hasattr(source, "__arrow_c_array__")
    try:
        if speaks_arrow and not isinstance(source, pd.DataFrame | pd.Series):
            data = pa.table(source)
        else:
            data = _from_pandas(pd.DataFrame(source), spec)
    except (TypeError, ValueError) as error:
        raise FairrecError(f"That is not a table ({error}). Give a DataFrame, or columns of one length.") from error
    parts = [data] if spec.whole else map(pa.table, data.to_batches(_ROWS_PER_BATCH))
    return as_tables(FRAME_NAME, _with_range_index(parts, data.schema, lambda: len(data)), spec)


def _from_pandas(frame: "pd.DataFrame", spec: TableSpec) -> pa.Table:
    """The levels of the index come first, if they are wanted and no column has their name."""
    sought = spec.known_names().keys() - {plain(str(name)) for name in frame.columns}
    levels = [(name, frame.index.get_level_values(k)) for k, name in enumerate(frame.index.names) if name is not None]
    named = [(name, level.to_series()) for name, level in levels if plain(str(name)) in sought] + list(frame.items())
    names = [str(name) for name, _ in named]
    skipped = spec.unknown_among(names) if spec.only_known else []
    return pa.table([pa.nulls(len(frame)) if str(name) in skipped else _as_array(one) for name, one in named], names)


def _as_array(column: "pd.Series[Any]") -> pa.Array:
    import pandas as pd

    if isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(column.to_numpy())
    kind = column.cat.categories.dtype if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype
    is_object = pd.api.types.is_object_dtype(kind)
    if is_object and pd.api.types.infer_dtype(column := column.astype(object)) not in ("string", "boolean"):
        return from_python(column.where(column.notna(), None).tolist())
    if is_object or isinstance(kind, pd.IntervalDtype | pd.PeriodDtype) or kind.kind == "c":
        column = column.astype("string")
    return pa.array(column, from_pandas=True)
