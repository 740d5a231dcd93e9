"""JSON Lines, or a JSON array of objects.

It is read with msgspec, as Arrow's reader turns text that looks like a date into a time, and rounds ids past 2⁶³.
"""

import codecs
import io
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa

from ...runtime.errors import FairrecError
from ...runtime.limits import require_unpackable
from ..columns import Wanted
from ..delimited import MAX_ROW_BYTES
from ..table import Table
from ..unpack import InputFile
from ..values import from_python
from .batches import ROWS_PER_BATCH, as_tables

_BYTES_PER_BYTE_PARSED = 5


def read(file: InputFile, wanted: Wanted) -> Iterator[Table]:
    return as_tables(file.name, _parts(file, wanted), wanted)


def _parts(file: InputFile, wanted: Wanted) -> Iterator[pa.Table]:
    records = _array(file) if file.starts_with(rb"(\xef\xbb\xbf)?\s*\[") else _lines(file, wanted)
    keys: dict[str, None] = {}
    while batch := list(islice(records, ROWS_PER_BATCH)):
        keys |= {key: None for record in batch for key in record}
        require_unpackable(8 * len(keys) * len(batch), file.name)  # each row gets every key
        yield pa.table({key: from_python([record.get(key) for record in batch]) for key in keys})


def _array(file: InputFile) -> Iterator[dict[str, Any]]:
    import msgspec

    content = file.read().removeprefix(codecs.BOM_UTF8)
    require_unpackable(_BYTES_PER_BYTE_PARSED * len(content), file.name)
    try:
        return iter(msgspec.json.decode(content, type=list[dict[str, Any]]))
    except (ValueError, RecursionError) as error:
        raise FairrecError(f"Cannot read {file.name}: {error}. It needs an object for each row.") from error


def _lines(file: InputFile, wanted: Wanted) -> Iterator[dict[str, Any]]:
    import msgspec

    decode = msgspec.json.Decoder(dict[str, Any]).decode
    stream = io.BytesIO(file.read()) if wanted.whole else file.stream
    for number, line in enumerate(iter(lambda: stream.readline(MAX_ROW_BYTES + 1), b""), 1):
        if len(line) > MAX_ROW_BYTES:
            raise FairrecError(f"{file.name}, line {number}: the row is past the limit of 2 MB. Shorten it.")
        try:
            if not line.isspace():
                yield decode(line.removeprefix(codecs.BOM_UTF8))
        except (ValueError, RecursionError) as error:
            raise FairrecError(
                f"{file.name}, line {number}: {error}. Each line needs one JSON object in UTF-8, with null for NaN."
            ) from error
