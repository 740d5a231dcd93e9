"""Ids that are spelled in two ways, and ids that have lost digits on their way here."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .values import BLANKS, WHOLE_WITH_DECIMALS

_PLAIN_FORMS = {
    **dict.fromkeys("\xa0\u2007\u202f", " "),  # no-break spaces
    **dict.fromkeys("\u200b\ufeff", ""),  # spaces of no width
    **dict.fromkeys("\u2018\u2019", "'"),
    **dict.fromkeys("\u201c\u201d", '"'),
    **{chr(0xFF10 + digit): str(digit) for digit in range(10)},  # full-width digits
}
_WITH_EXPONENT = r"^\d([.,]\d+)?[eE]\+(1[1-9]|[2-9]\d)$"
"""As spreadsheets write 12 digits or more."""


def as_meant(ids: pa.Array) -> pa.Array:
    """Return one text for `7` and `7.0`, and for ids with accents joined or loose, or odd spaces, quotes or digits."""
    if any(pc.any(pc.match_substring(ids, zero)).as_py() for zero in (".0", ",0")):
        ids = pc.replace_substring_regex(ids, *WHOLE_WITH_DECIMALS)
    if pc.all(pc.string_is_ascii(ids)).as_py():
        return ids
    ids, table = pc.utf8_normalize(ids, "NFD"), str.maketrans(_PLAIN_FORMS)
    odd = pc.match_substring_regex(ids, f"[{''.join(_PLAIN_FORMS)}]")
    return pc.replace_with_mask(
        ids, odd, pa.array([one.translate(table) for one in ids.filter(odd).to_pylist()], ids.type)
    )


def first_blank(names: list[str]) -> str | None:
    """Return the first of some sorted names that is empty, or a spreadsheet's error."""
    if not names[0] or "\0#" in "\0".join(["", *names]):
        return next((name for name in names if name.lower() in BLANKS), None)
    return None


def first_with_exponent(names: list[str]) -> str | None:
    """Return the first name such as `1.23457E+18`, which stands for many ids."""
    return next(filter(re.compile(_WITH_EXPONENT).match, names), None) if "+" in "".join(names) else None


def first_inexact(values: pa.ChunkedArray) -> int | None:
    """Return the first row with a float so large that its type cannot tell it from the next whole number."""
    kind = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
    if not pa.types.is_floating(kind):
        return None
    inexact = np.abs(np.asarray(values.cast(kind))) >= 2.0 ** (np.finfo(kind.to_pandas_dtype()).nmant + 1)
    return int(inexact.argmax()) if inexact.any() else None


def first_twins(names: list[str]) -> tuple[str, str] | None:
    """Return two names that are one `as_meant`, if any are."""
    if (joined := "".join(names)).isascii() and ".0" not in joined and ",0" not in joined:
        return None
    return next(iter(_with_one_key(names, as_meant(pa.array(names, pa.large_string())))), None)


def twins_problem(twins: tuple[str, str]) -> str:
    """Say what is wrong with two such names in one column."""
    return f"{twins[0]!a} and {twins[1]!a} may be one id. Spell them alike if they are one, or rename one."


def first_lookalikes(names: list[str]) -> tuple[str, str] | None:
    """Return two names that differ only in letter case or a final full stop, unless they are codes, as `x7aB` is."""
    pairs = _with_one_key(names, pc.utf8_rtrim(pc.utf8_lower(pa.array(names, pa.large_string())), "."))
    return next((pair for pair in pairs if not all(map(_is_code, pair))), None)


def _is_code(name: str) -> bool:
    return name.isalnum() and not (name.islower() or name.isupper() or name.istitle())


def _with_one_key(names: list[str], keys: pa.Array) -> list[tuple[str, str]]:
    first = pc.index_in(keys, keys).to_numpy()
    return [(names[first[again]], names[again]) for again in np.flatnonzero(first != np.arange(len(names)))]
