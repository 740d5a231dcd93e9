"""Parquet files."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ...runtime.limits import require_unpackable
from ..columns import Wanted
from ..table import Table
from ..unpack import InputFile
from ..values import is_text_or_bytes
from .batches import ROWS_PER_BATCH, as_tables, explaining_damage, seekable

_BYTES_PER_BATCH = 1 << 26


def read(file: InputFile, wanted: Wanted) -> Iterator[Table]:
    return as_tables(file.name, _parts(file, wanted), wanted)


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
