"""The values of a column: as text or JSON, as numbers that people wrote, and as ids and names of groups."""

import datetime
import json
import math
import re
import unicodedata
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

from ..runtime.arrays import Categorical, Floats, tally
from ..runtime.errors import FairrecError, setting
from ..runtime.limits import MAX_GROUPS
from .columns import natural_order

NUMBER = r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?"
WHOLE_WITH_DECIMALS = r"^(-?\d+)[.,](?:00?|0{4,})$|^(-?0|-?\d{4,})[.,]000$", r"\1\2"
"""A pattern and its replacement, which make `7` of `7.0`. The mark in `10,000` may stand between thousands."""
BLANKS = ("", "#n/a", "#value!", "#ref!", "#div/0!", "#name?", "#num!", "#null!", "#spill!", "#calc!")
"""An empty cell, and what a spreadsheet leaves of a formula that failed. None of these is ever an id or a name."""
MISSING_MARKERS = (*BLANKS, "nan", "na", "n/a", "<na>", "null", "none", "\\n", "?", "-")
_LARGEST = 1e150
"""Beyond this, squares overflow."""
_LONG_RUN = 5
_MANY_ROWS = 50_000


# Any type as text, or as JSON


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_text_or_bytes(kind: pa.DataType) -> bool:
    return is_text(kind) or bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def from_python(values: list[Any]) -> pa.Array:
    """Return a column of one type: text, if the values have several, or are whole numbers too large for Arrow."""
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) == 1 or kinds == {int, float} or (kinds and kinds <= {list, tuple, np.ndarray}):
        with suppress(pa.ArrowException, TypeError, OverflowError):
            if "struct<>" not in str((column := pa.array(values)).type):  # Parquet cannot hold `{}`
                return column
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
    """Turn into text the columns that Arrow's CSV writer refuses, or would write unlike ids."""
    return pa.table(list(map(_writable, table.columns)), table.column_names)


def _writable(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if column.type == pa.float64() and (pc.max(column).as_py() or 0) >= 1e10:
        return as_id_text(column)  # Arrow would write a long whole number with an exponent
    return column if _arrow_can_write(column.type) else as_text(column)


def json_rows(table: pa.Table) -> list[dict[str, Any]]:
    """Return a dict per row that strict JSON can hold: times are ISO 8601 text, and NaN is None."""
    if len(set(table.column_names)) < table.num_columns:
        raise FairrecError("Two columns have one name, which JSON cannot hold. Rename one, or write CSV.")
    columns = [(as_text(column) if column.type == pa.binary(16) else column).to_pylist() for column in table.columns]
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
        case Decimal() if value.is_finite() and value == int(value):
            return int(value)
        case float() | Decimal():
            return float(value) if math.isfinite(value) else None
        case dict():
            return {str(key): _json_value(entry) for key, entry in value.items()}
        case np.ndarray() | np.generic():
            return _json_value(value.tolist())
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


# Numbers, with a decimal point or comma, and perhaps marks between thousands


class BadNumberError(Exception):
    """A cell that is no number. It has no `remedy` if it is only missing, for which each job has its own."""

    def __init__(self, row: int, problem: str, remedy: str | None = None) -> None:
        self.row, self.problem, self.remedy = row, problem, remedy


def looks_like_number(text: str) -> bool:
    """Whether a cell is a number, with a decimal point or comma."""
    return re.fullmatch(NUMBER, text.strip().replace(",", ".")) is not None


def has_fractions(cells: Iterable[object]) -> bool:
    """Whether any cell is a number that is not whole."""
    return any(looks_like_number(text) and float(text.replace(",", ".")) % 1 > 0 for text in map(str, cells))


def _gather(values: pa.ChunkedArray, convert: Callable[[pa.Array], NDArray[Any]], dtype: DTypeLike) -> NDArray[Any]:
    """Convert a column a chunk at a time. On large tables, fresh memory costs more than the conversion does."""
    result, start = np.empty(len(values), dtype), 0
    for chunk in values.chunks:
        result[start : start + len(chunk)] = convert(chunk)
        start += len(chunk)
    return result


def _as_floats(chunk: pa.Array) -> Floats:
    return np.asarray(chunk.cast(pa.float64(), safe=False))


def to_numbers(values: pa.ChunkedArray, decimal: str | None, semicolons: bool, allow_empty: bool) -> Floats:
    """Convert a column of text or numbers. `semicolons` says that the file is of the kind with decimal commas."""
    result = None
    if decimal != "," or not is_text(values.type):
        with suppress(pa.ArrowInvalid):
            result = _gather(values, _as_floats, np.float64)
    if result is None:
        result = _gather(_parse_numbers(values, decimal, semicolons), _as_floats, np.float64)
    if not -_LARGEST < result.min() <= result.max() < _LARGEST:
        for row in np.flatnonzero(~(np.abs(result) < _LARGEST))[: None if allow_empty else 1].tolist():
            shown = values[row].as_py()
            word = "" if shown is None else str(shown).strip().lower()
            if word not in MISSING_MARKERS:
                raise BadNumberError(row, f"{shown!r} is not a finite number.", "Mend it, or drop the row.")
            if not allow_empty:
                raise BadNumberError(row, f"{shown!r} is not a finite number." if word else "it is empty or NaN.")
    return result


def _parse_numbers(values: pa.ChunkedArray, decimal: str | None, semicolons: bool) -> pa.ChunkedArray:
    """Return NaN for whatever is no number."""
    text = pc.replace_substring(pc.utf8_trim_whitespace(values.fill_null("")), "−", "-")
    decimal = decimal or _decimal_mark(text, semicolons)
    marks = r"[,' \x{a0}\x{202f}]" if decimal == "." else r"[.' \x{a0}\x{202f}]"
    grouped = pc.match_substring_regex(text, rf"^[+-]?[1-9]\d{{0,2}}({marks}\d{{3}})+(\{decimal}\d*)?$")
    if pc.any(grouped).as_py():
        text = pc.if_else(grouped, pc.replace_substring_regex(text, marks, ""), text)
    if decimal == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
    return pc.if_else(pc.match_substring_regex(text, f"^{NUMBER}$"), text, "nan").cast(pa.float64())


def _decimal_mark(text: pa.ChunkedArray, semicolons: bool) -> str:
    """Return the mark that the column shows to be its decimal one."""

    def first(pattern: str) -> int:
        return int(pc.index(pc.match_substring_regex(text, pattern), True).as_py())

    if (comma := first(r"^[+-]?[\d.,' \x{a0}\x{202f}]*,[\d.,]+([eE][+-]?\d+)?$")) < 0:
        return "."
    # A mark is surely the decimal one if it is the last, and could not stand between thousands.
    sure = {
        mark: first(rf"(^[+-]?(0|\d{{4,}})?\{mark}\d+$)|(\{mark}(\d{{1,2}}|\d{{4,}})([eE].*)?$)|(\{other}\d+\{mark})")
        for mark, other in (".,", ",.")
    }
    marks = [mark for mark, row in sure.items() if row >= 0]
    if len(marks) == 1:
        return marks[0]
    if not marks and semicolons:
        return ","
    row = max(sure.values()) if marks else comma
    cause = "the column mixes decimal points and commas" if marks else "the comma may mark decimals or thousands"
    remedy = f"Make them alike, or name the {setting('decimal')} mark."
    raise BadNumberError(row, f"in {text[row].as_py()!r}, {cause}.", remedy)


# Ids and groups, as an index per row into their distinct names


def encode_ids(values: pa.ChunkedArray) -> Categorical:
    """Code text, less the spaces around it, or whole numbers. A null is empty.

    Names sort by length first, so that numbers go by value.
    """
    if coded := _encode_runs(values) or _encode_plain_numbers(values):
        return coded
    encoded = pc.dictionary_encode(values, null_encoding="encode")  # its chunks share a dictionary
    place, names = sort_ids(encoded.chunk(0).dictionary)
    return Categorical(_gather(encoded, lambda chunk: place.take(chunk.indices.to_numpy()), np.int32), names)


def sort_ids(ids: pa.Array | pa.ChunkedArray) -> Categorical:
    """As `encode_ids`, for values of which few come twice."""
    ids = pc.utf8_trim_whitespace(ids.cast(pa.large_string()).fill_null(""))
    by_length = [("length", "ascending"), ("name", "ascending")]
    order = pc.sort_indices(pa.table({"length": pc.utf8_length(ids), "name": ids}), by_length).to_numpy()
    ids = ids.take(order)
    is_new = np.append(True, pc.not_equal(ids[1:], ids[:-1]))  # trimming may have made two the same
    place = np.empty(len(order), np.int32)
    place[order] = np.cumsum(is_new) - 1
    ids = ids.filter(is_new)
    return Categorical(place, ids.to_pylist())


def _encode_runs(values: pa.ChunkedArray) -> Categorical | None:
    """Code only the first of each run of equal ids, if the runs are long, as a user's rows mostly are."""
    is_plain = pa.types.is_integer(values.type) or is_text(values.type)
    if (
        len(values) < _MANY_ROWS
        or not is_plain
        or values.null_count
        or len(pc.unique(values[:1000])) > 1000 / _LONG_RUN
    ):
        return None
    starts = np.append(0, pc.indices_nonzero(pc.not_equal(values[1:], values[:-1])).to_numpy().astype(np.int64) + 1)
    if len(starts) * _LONG_RUN > len(values):
        return None
    codes, names = encode_ids(values.take(starts))
    return Categorical(np.repeat(codes, np.diff(starts, append=len(values))), names)


def _encode_plain_numbers(values: pa.ChunkedArray) -> Categorical | None:
    """Code ids that are all small whole numbers, written the one plain way, by counting them.

    Arrow's hashing gives the same codes, but makes `prepare` on 10 million rows about a sixth slower.
    """
    if len(values) < _MANY_ROWS or values.null_count:
        return None
    try:
        values[:64].cast(pa.uint32())  # Arrow is slow to fail on a whole chunk
        numbers = _gather(values, lambda chunk: chunk.cast(pa.uint32()).to_numpy(), np.uint32)
    except pa.ArrowInvalid:
        return None
    if numbers.max() > len(values):
        return None
    if is_text(values.type):
        counts = tally(numbers, int(numbers.max()) + 1)
    else:  # only whether each is there
        (counts := np.zeros(int(numbers.max()) + 1, bool))[numbers] = True
    present = np.flatnonzero(counts)
    names = pa.array(present).cast(pa.string())
    if is_text(values.type):
        # Arrow also reads `007` and `0x7`. The one is longer than the plain way, and the other starts with a zero.
        padded = pc.sum(pc.binary_length(values)).as_py() != counts[present] @ pc.binary_length(names).to_numpy()
        if padded or pc.sum(pc.starts_with(values, "0")).as_py() != counts[0]:
            return None
    place, codes = np.cumsum(counts > 0, dtype=np.int32) - 1, numbers.view(np.int32)
    for start in range(0, len(codes), _MANY_ROWS):  # NumPy widens the numbers first, which is quick in the cache
        codes[start : start + _MANY_ROWS] = place.take(codes[start : start + _MANY_ROWS])
    return Categorical(codes, names.to_pylist())


def group_key(name: str) -> str:
    """Spellings with one key are one group: `F` and `f.`, `1` and `1.0`, or any of Unicode's ways to write `é`."""
    folded = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")
    return re.sub(*WHOLE_WITH_DECIMALS, folded)


def first_spellings(names: Iterable[str]) -> list[str]:
    """Return the first spelling of each group, in the order in which they come."""
    first: dict[str, str] = {}
    for name in names:
        first.setdefault(group_key(name), name)
    return list(first.values())


def merge_spellings(spelled: Categorical) -> Categorical:
    """Make one group of the spellings with one key, shown as the most common of them."""
    counts = Counter(dict(zip(spelled.names, tally(spelled.codes, len(spelled.names)).tolist(), strict=True)))
    shown = {group_key(name): name for name in first_spellings(name for name, _ in counts.most_common())}
    names = [shown[key] for key in natural_order(shown)]
    return Categorical(spelled.index_in(names, group_key), names)


def require_groups(names: Sequence[str], what: str, least: int = 2) -> None:
    """Refuse fewer groups than `least`, or more than the limit."""
    if len(names) < least:
        raise FairrecError(f"{what} has only one group, {names[0]!r}. Comparing takes at least two.")
    if len(names) > MAX_GROUPS:
        raise FairrecError(
            f"{what} has {len(names):,} groups, past the limit of {MAX_GROUPS}. "
            f"Merge some, or split a numeric column with {setting('threshold')}."
        )
