"""Columns of ids and of group names, as an index per row into their distinct values."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..runtime.arrays import Categorical, tally
from ..runtime.errors import FairrecError, setting
from ..runtime.limits import MAX_GROUPS
from .columns import natural_order
from .numbers import gather
from .values import is_text

_MANY_ROWS = 50_000


def encode(values: pa.ChunkedArray) -> Categorical:
    """Code text, less the spaces around it, or whole numbers. A null is empty.

    Names sort by length first, so that numbers go by value.
    """
    if numbered := _encode_plain_numbers(values):
        return numbered
    encoded = pc.dictionary_encode(values, null_encoding="encode")  # its chunks share a dictionary
    spelled = pc.utf8_trim_whitespace(encoded.chunk(0).dictionary.cast(pa.large_string()).fill_null(""))
    keys = pa.table({"length": pc.utf8_length(spelled), "name": spelled})
    order = pc.sort_indices(keys, [("length", "ascending"), ("name", "ascending")]).to_numpy()
    in_order = spelled.take(order)
    is_new = np.append(True, pc.not_equal(in_order[1:], in_order[:-1]))  # trimming may have made two the same
    place = np.empty(len(order), np.int32)
    place[order] = np.cumsum(is_new) - 1
    names = in_order.filter(is_new)
    return Categorical(gather(encoded, lambda chunk: place.take(chunk.indices.to_numpy()), np.int32), names.to_pylist())


def _encode_plain_numbers(values: pa.ChunkedArray) -> Categorical | None:
    """Code ids that are all small whole numbers, written the one plain way, by counting them.

    Arrow's hashing gives the same codes, but makes `prepare` on 10 million rows over a tenth slower.
    """
    if len(values) < _MANY_ROWS or values.null_count:
        return None
    try:
        values[:64].cast(pa.uint32())  # Arrow is slow to fail on a whole chunk
        numbers = gather(values, lambda chunk: chunk.cast(pa.uint32()).to_numpy(), np.uint32)
    except pa.ArrowInvalid:
        return None
    if numbers.max() > len(values):
        return None
    counts = tally(numbers, int(numbers.max()) + 1)
    present = np.flatnonzero(counts)
    names = pa.array(present).cast(pa.string())
    if is_text(values.type):
        # Arrow also reads `007` and `0x7`. The one is longer than the plain way, and the other starts with a zero.
        padded = pc.sum(pc.binary_length(values)).as_py() != counts[present] @ pc.binary_length(names).to_numpy()
        if padded or pc.sum(pc.starts_with(values, "0")).as_py() != counts[0]:
            return None
    return Categorical((np.cumsum(counts > 0, dtype=np.int32) - 1)[numbers], names.to_pylist())


def first_deceptive(names: list[str]) -> str | None:
    """Return the first name that looks like other text: its accents stand apart, or it has a no-break space."""
    if "".join(names).isascii():
        return None
    return next((name for name in names if "\xa0" in name or not unicodedata.is_normalized("NFC", name)), None)


def first_lookalikes(names: list[str]) -> tuple[str, str] | None:
    """Return two names that differ only in letter case or a final full stop, if any do."""
    keys = pc.utf8_rtrim(pc.utf8_lower(pa.array(names, pa.large_string())), ".")
    first = pc.index_in(keys, keys).to_numpy()
    again = np.flatnonzero(first != np.arange(len(names)))
    return (names[first[again[0]]], names[again[0]]) if len(again) else None


def group_key(name: str) -> str:
    """Spellings with one key are one group: `F` and `f.`, `1` and `1.0`, or any of Unicode's ways to write `é`.

    `10,000` and `10.000` are not `10`, as their mark may stand between thousands.
    """
    folded = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")
    if re.fullmatch(r"-?[1-9]\d{0,2}[.,]000", folded):
        return folded
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", folded)


def merge_spellings(spelled: Categorical) -> Categorical:
    """Make one group of the spellings with one key, shown as the most common of them."""
    counts = Counter(dict(zip(spelled.names, tally(spelled.codes, len(spelled.names)).tolist(), strict=True)))
    shown: dict[str, str] = {}
    for name, _ in counts.most_common():
        shown.setdefault(group_key(name), name)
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
