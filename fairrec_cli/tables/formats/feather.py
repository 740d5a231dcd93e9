"""Feather, which is Arrow's own format, as a file or as a stream."""

from collections.abc import Iterator

import pyarrow as pa

from ...runtime.limits import require_unpackable
from ..columns import Wanted
from ..table import Table
from ..unpack import InputFile
from .batches import as_tables, explaining_damage, seekable


def read(file: InputFile, wanted: Wanted) -> Iterator[Table]:
    return as_tables(file.name, _parts(file, wanted), wanted)


def _parts(file: InputFile, wanted: Wanted) -> Iterator[pa.Table]:
    import pyarrow.dataset

    with explaining_damage(file.name, "Feather"):
        if file.starts_with(rb"\xff{4}"):
            batches = pa.ipc.open_stream(file.stream)
        else:
            reader = pa.ipc.open_file(source := seekable(file))
            rows = pyarrow.dataset.IpcFileFormat().make_fragment(source).count_rows()  # it unpacks nothing
            at_once = rows if wanted.whole else rows // max(reader.num_record_batches, 1)
            require_unpackable(4 * at_once * len(reader.schema), file.name)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        for batch in batches:
            batch.validate(full=True)  # Arrow trusts the offsets in a file, and a wrong one would crash it
            yield pa.table(batch)
