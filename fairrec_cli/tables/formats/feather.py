"""Feather, which is Arrow's own format, as a file or as a stream."""

from collections.abc import Iterator

import pyarrow as pa

from ..columns import Wanted
from ..table import Table
from ..unpack import InputFile
from .batches import as_tables, explaining_damage, seekable


def read(file: InputFile, wanted: Wanted) -> Iterator[Table]:
    return as_tables(file.name, _parts(file), wanted)


def _parts(file: InputFile) -> Iterator[pa.Table]:
    with explaining_damage(file.name, "Feather"):
        if file.starts_with(rb"\xff{4}"):
            batches = pa.ipc.open_stream(file.stream)
        else:
            reader = pa.ipc.open_file(seekable(file))
            batches = map(reader.get_batch, range(reader.num_record_batches))
        for batch in batches:
            batch.validate(full=True)  # Arrow trusts the offsets in a file, and a wrong one would crash it
            yield pa.table(batch)
