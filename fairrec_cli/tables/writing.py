"""Tables out: CSV, TSV or Parquet by extension, streamed, and written whole or not at all."""

import csv
import io
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.csv

from ..runtime.arrays import Ints
from ..runtime.errors import UsageError
from .files import atomic_write, require_writable

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")
_ROWS_PER_BATCH = 1 << 17
_BATCHES_AHEAD = 2


def require_table_path(path: Path, suffixes: Sequence[str] = TABLE_SUFFIXES) -> None:
    if path.suffix.lower() not in suffixes:
        raise UsageError(f"Cannot tell the format of {path}. End its name with {', '.join(suffixes)}.")
    require_writable(path)


def id_column(names: Sequence[str] | pa.Array, index: Ints) -> pa.Array:
    """Return `names[index]` as text. Pass an Arrow array of names when calling this often."""
    return pa.array(names, pa.large_string()).take(index)


def write_table(path: Path, parts: Iterable[pa.Table]) -> None:
    """Write one or more parts with the same columns."""
    with atomic_write(path) as file:
        if path.suffix.lower() == ".parquet":
            import pyarrow.parquet as pq

            rest = iter(parts)
            first = next(rest)
            with pq.ParquetWriter(file, first.schema) as writer:
                for part in chain([first], rest):
                    writer.write_table(part)
        else:
            write_delimited(file, parts, "\t" if path.suffix.lower() == ".tsv" else ",")


def write_delimited(file: IO[bytes], parts: Iterable[pa.Table], separator: str, header: bool = True) -> None:
    """Threads turn the next batches into text while this one writes."""
    ahead: deque[Future[pa.Buffer]] = deque()
    with ThreadPoolExecutor(_BATCHES_AHEAD) as threads:
        for part in parts:
            if header:
                line = io.StringIO()
                csv.writer(line, delimiter=separator, lineterminator="\n").writerow(part.column_names)
                file.write(line.getvalue().encode())
                header = False
            for batch in part.to_batches(_ROWS_PER_BATCH):
                ahead.append(threads.submit(_as_text, batch, separator))
                if len(ahead) > _BATCHES_AHEAD:
                    file.write(ahead.popleft().result())
        file.writelines(text.result() for text in ahead)


def _as_text(batch: pa.RecordBatch, separator: str, quoting: str = "none") -> pa.Buffer:
    sink = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=quoting)
    try:
        pyarrow.csv.write_csv(batch, sink, options)
    except pa.ArrowInvalid:  # Arrow quotes either all text or none, and refuses none where a value needs quotes
        if quoting != "none":
            raise
        return _as_text(batch, separator, "needed")
    return sink.getvalue()
