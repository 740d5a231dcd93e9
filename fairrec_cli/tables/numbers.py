"""Numbers as people write them: with a decimal point or comma, and perhaps marks between thousands."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

from ..runtime.arrays import Floats
from ..runtime.errors import setting
from .values import is_text

NUMBER = r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?"
MISSING_MARKERS = ("", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "\\n", "?", "-")
_LARGEST = 1e150
"""Beyond this, squares overflow."""


class BadNumberError(Exception):
    """A cell that is no number. It has no `remedy` if it is only missing, for which each job has its own."""

    def __init__(self, row: int, problem: str, remedy: str | None = None) -> None:
        self.row, self.problem, self.remedy = row, problem, remedy


def looks_like_number(text: str) -> bool:
    """Whether a cell is a number, with a decimal point or comma."""
    return re.fullmatch(NUMBER, text.strip().replace(",", ".")) is not None


def gather(values: pa.ChunkedArray, convert: Callable[[pa.Array], NDArray[Any]], dtype: DTypeLike) -> NDArray[Any]:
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
            result = gather(values, _as_floats, np.float64)
    if result is None:
        result = gather(_parse(values, decimal, semicolons), _as_floats, np.float64)
    if not -_LARGEST < result.min() <= result.max() < _LARGEST:
        for row in np.flatnonzero(~(np.abs(result) < _LARGEST))[: None if allow_empty else 1].tolist():
            shown = values[row].as_py()
            word = "" if shown is None else str(shown).strip().lower()
            if word not in MISSING_MARKERS:
                raise BadNumberError(row, f"{shown!r} is not a finite number.", "Mend it, or drop the row.")
            if not allow_empty:
                raise BadNumberError(row, f"{shown!r} is not a finite number." if word else "it is empty or NaN.")
    return result


def _parse(values: pa.ChunkedArray, decimal: str | None, semicolons: bool) -> pa.ChunkedArray:
    """Return NaN for whatever is no number."""
    text = pc.replace_substring(pc.utf8_trim_whitespace(values.fill_null("")), "−", "-")
    decimal = decimal or decimal_mark(text, semicolons)
    marks = r"[,' \x{a0}\x{202f}]" if decimal == "." else r"[.' \x{a0}\x{202f}]"
    grouped = pc.match_substring_regex(text, rf"^[+-]?[1-9]\d{{0,2}}({marks}\d{{3}})+(\{decimal}\d*)?$")
    if pc.any(grouped).as_py():
        text = pc.if_else(grouped, pc.replace_substring_regex(text, marks, ""), text)
    if decimal == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
    return pc.if_else(pc.match_substring_regex(text, f"^{NUMBER}$"), text, "nan").cast(pa.float64())


def decimal_mark(text: pa.ChunkedArray, semicolons: bool) -> str:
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
