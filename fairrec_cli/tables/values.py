"""Columns of any Arrow type as text, or as what JSON can hold."""

import datetime
import json
import math
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def as_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the usual text of each value: `1` for the decimal 1.000, a UUID with its hyphens, JSON for a list."""
    kind = values.type
    if is_text(kind):
        return values
    if pa.types.is_dictionary(kind):
        return as_text(values.cast(kind.value_type))
    if pa.types.is_decimal(kind) or not _arrow_can_write(kind):
        texts = [_text_of(value) for value in values.to_pylist()]
        return pa.chunked_array([pa.array(texts, pa.large_string())])
    return values.cast(pa.string())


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
    rows: list[dict[str, Any]] = _json_value(table.to_pylist())
    return rows


def _arrow_can_write(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return _arrow_can_write(kind.value_type)
    simple = pa.types.is_primitive(kind) and not (pa.types.is_duration(kind) or pa.types.is_interval(kind))
    return bool(simple or is_text(kind) or pa.types.is_decimal(kind))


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
            return value.decode(errors="backslashreplace")
        case _:
            return str(value)
