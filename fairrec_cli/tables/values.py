"""Columns of any Arrow type as text, or as what JSON can hold."""

import datetime
import json
import math
import uuid
from contextlib import suppress
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..runtime.errors import FairrecError


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_text_or_bytes(kind: pa.DataType) -> bool:
    return is_text(kind) or bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def from_python(values: list[Any]) -> pa.Array:
    """Return a column of one type: text, if the values have several, or are whole numbers too large for Arrow."""
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) == 1 or kinds == {int, float}:
        with suppress(pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
            return pa.array(values)
    return pa.array(map(_text_of, values), pa.string() if kinds else pa.null())


def as_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the usual text of each value: `1` for the decimal 1.000, a UUID with its hyphens, JSON for a list."""
    kind = values.type
    if is_text(kind):
        return values
    if pa.types.is_dictionary(kind):
        return as_text(values.cast(kind.value_type))
    if _arrow_can_write(kind):
        return values.cast(pa.string())
    if pa.types.is_decimal(kind):
        with suppress(pa.ArrowInvalid):  # whole numbers need no loop in Python
            return values.cast(pa.int64()).cast(pa.string())
    if kind == pa.binary(16):  # as older writers of Parquet leave a UUID
        texts = [value and str(uuid.UUID(bytes=value)) for value in values.to_pylist()]
    else:
        texts = [_text_of(value) for value in values.to_pylist()]
    return pa.chunked_array([pa.array(texts, pa.large_string())])


def as_id_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """As `as_text`, but whole floats lose their `.0`: pandas holds whole numbers so, beside missing ones."""
    if pa.types.is_floating(values.type):
        values = values.cast(pa.float32()) if values.type == pa.float16() else values
        values = pc.if_else(pc.is_nan(values), None, values)
        if pc.all(pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**62))).as_py():
            values = values.cast(pa.int64(), safe=False)
    return as_text(values)


def writable_as_text(table: pa.Table) -> pa.Table:
    """Turn into text the columns that Arrow's CSV writer refuses."""
    columns = [column if _arrow_can_write(column.type) else as_text(column) for column in table.columns]
    return pa.table(columns, table.column_names)


def json_rows(table: pa.Table) -> list[dict[str, Any]]:
    """Return a dict per row that strict JSON can hold: times are ISO 8601 text, and NaN is None."""
    if len(set(table.column_names)) < table.num_columns:
        raise FairrecError("Two columns have one name, which JSON cannot hold. Rename one, or write CSV.")
    columns = [column.to_pylist() for column in table.columns]
    columns = [
        cells if is_text(kind) else _json_value(cells) for cells, kind in zip(columns, table.schema.types, strict=True)
    ]
    names = table.column_names
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _arrow_can_write(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return _arrow_can_write(kind.value_type)
    simple = pa.types.is_primitive(kind) and not (pa.types.is_duration(kind) or pa.types.is_interval(kind))
    return bool(simple or is_text(kind))


def _text_of(value: Any) -> str | None:
    if isinstance(value, Decimal):
        text = f"{value:f}"
        return text.rstrip("0").rstrip(".") if "." in text else text
    held = _json_value(value)
    return held if held is None or isinstance(held, str) else json.dumps(held, ensure_ascii=False)


def _json_value(value: Any) -> Any:
    match value:
        case None | str() | int():
            return value
        case float() | Decimal():
            return float(value) if math.isfinite(value) else None
        case dict():
            return {str(key): _json_value(entry) for key, entry in value.items()}
        case list() | tuple():
            return [_json_value(entry) for entry in value]
        case datetime.date() | datetime.time():
            return value.isoformat()
        case bytes():
            with suppress(UnicodeDecodeError):
                return value.decode()
            return value.hex()
        case _:
            return str(value)
