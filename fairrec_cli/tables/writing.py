"""Tables out: in the format that the name ends with, streamed, and written whole or not at all."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv

from ..runtime.arrays import Ints, tally
from ..runtime.errors import FairrecError, UsageError
from ..runtime.pool import Threads
from .columns import VALUE_ROLES
from .delimited import csv_row
from .files import atomic_write, is_stream, require_writable
from .nested import as_arrays
from .table import Table
from .values import is_text, json_rows, writable_as_text

_ROWS_PER_BATCH = 1 << 16
_BATCHES_PER_THREAD = 4


def write_delimited(
    file: IO[bytes], parts: Iterable[pa.Table], separator: str, header: bool = True, jobs: int | None = None
) -> None:
    """Write delimited text. Up to `jobs` threads turn the rows into text, a few batches at a time."""
    with Threads(jobs) as pool:
        for part in parts:
            if header:
                file.write(f"{csv_row(part.column_names, separator)}\n".encode())
                header = False
            batches = enumerate(writable_as_text(part).to_batches(_ROWS_PER_BATCH))
            while turn := list(islice(batches, _BATCHES_PER_THREAD * pool.workers)):
                texts = {index: text for (index, _), text in pool.map(_as_lines, separator, turn)}
                file.writelines(texts[index] for index in sorted(texts))


def _as_lines(separator: str, numbered: tuple[int, pa.RecordBatch]) -> pa.Buffer:
    def lines(quoting: str) -> pa.Buffer:
        sink = pa.BufferOutputStream()
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=quoting)
        pyarrow.csv.write_csv(numbered[1], sink, options)
        return sink.getvalue()

    try:
        return lines("none")
    except pa.ArrowInvalid:  # Arrow quotes either all text or none, and refuses none where a value needs quotes
        return lines("needed")


def write_parquet(file: IO[bytes], parts: Iterable[pa.Table], jobs: int | None = None, **options: Any) -> None:
    import pyarrow.parquet

    _write_typed(partial(pyarrow.parquet.ParquetWriter, file, **options), iter(parts))


def _write_feather(file: IO[bytes], parts: Iterable[pa.Table], jobs: int | None) -> None:
    # The format allows a column one dictionary, and each part may bring its own.
    _write_typed(partial(pa.ipc.new_file, file), map(_without_dictionaries, parts))


def _without_dictionaries(part: pa.Table) -> pa.Table:
    fields = [
        field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field for field in part.schema
    ]
    return part.cast(pa.schema(fields))


def _write_typed(open_writer: Callable[[pa.Schema], Any], parts: Iterator[pa.Table]) -> None:
    first = next(parts)
    with open_writer(first.schema) as writer:
        for part in chain([first], parts):
            writer.write_table(part)


def _write_json_lines(file: IO[bytes], parts: Iterable[pa.Table], jobs: int | None) -> None:
    for part in parts:
        for start in range(0, len(part), _ROWS_PER_BATCH):
            rows = json_rows(part.slice(start, _ROWS_PER_BATCH))
            file.write("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode())


_TEXT_WRITERS = {".csv": partial(write_delimited, separator=","), ".tsv": partial(write_delimited, separator="\t")}
_TYPED_WRITERS = {".parquet": write_parquet, ".feather": _write_feather, ".jsonl": _write_json_lines}
_WRITERS: dict[str, Callable[..., None]] = {**_TEXT_WRITERS, **_TYPED_WRITERS}
TABLE_SUFFIXES = tuple(_WRITERS)


def require_table_path(path: Path, suffixes: Sequence[str] = TABLE_SUFFIXES) -> None:
    """Refuse an output whose format cannot be told, or that cannot be written. A stream with no suffix gets CSV."""
    if path.suffix.lower() not in suffixes and not is_stream(path):
        raise UsageError(
            f"Cannot tell the format of {path}. End its name with {', '.join(suffixes)}. Nothing is written packed."
        )
    require_writable(path)


def id_column(names: Sequence[str] | pa.Array, index: Ints) -> pa.Array:
    """Return `names[index]` as text. Pass an Arrow array of names when calling this often."""
    return pa.array(names, pa.large_string()).take(index)


def write_table(path: Path, parts: Iterable[pa.Table], jobs: int | None = None) -> None:
    """Write one or more parts with the same columns, on up to `jobs` threads."""
    with atomic_write(path) as file:
        _WRITERS.get(path.suffix.lower(), _WRITERS[".csv"])(file, parts, jobs=jobs)


def write_extended(path: Path, table: Table, added: Mapping[str, Any], jobs: int | None = None) -> None:
    """Write a user's table with columns added.

    Text stays as it was, except for scores and ratings: they become numbers in a format that has types, and get
    a decimal point in one that has none.
    """
    if table.as_given is None:
        table = replace(table, data=_with_numbers(table, typed=path.suffix.lower() in _TYPED_WRITERS))
    write_table(path, [extended(table, added)], jobs)


def extended(table: Table, added: Mapping[str, Any]) -> pa.Table:
    """Return a whole table as it was given, with columns added. NaN is empty, and arrays get an array beside them."""
    data = table.as_given() if table.as_given else table.data
    for name, values in added.items():
        column = pa.array(values, from_pandas=True)
        data = data.append_column(
            name, column if table.rows is None else as_arrays(column, tally(table.rows, len(data)))
        )
    return data


def _with_numbers(table: Table, typed: bool) -> pa.Table:
    """Turn scores and ratings from text into numbers: always if `typed`, and else unless they are plainly written.

    No other column is changed, as `7,17` may be a list or a code.
    """
    data = table.data
    names = {*map(table.peek, ("user", "item")), *map(table.lookup, table.reserved)}
    texts = {k for k, kind in enumerate(data.schema.types) if is_text(kind)} - names
    values = texts & set(map(table.peek, (*VALUE_ROLES, "truth")))
    with_commas = {k for k in values if any(b"," in bytes(chunk.buffers()[2] or b"") for chunk in data[k].chunks)}
    for k in values if typed or table.layout.decimal == "," else with_commas:
        with suppress(FairrecError):  # a column that the job never read may hold words
            data = data.set_column(k, table.columns[k], pa.array(table.numbers(k, allow_empty=True), from_pandas=True))
    return data
