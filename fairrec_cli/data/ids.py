"""Match the ids of one input with those of another. Ids are text, and match only if they are spelled alike."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..runtime.arrays import Ints, Mask

_SPELLINGS_TRIED = 100_000


def places(ids: list[str], among: list[str]) -> Ints:
    """Return the place of each id among others, or -1 where it is not there."""
    if ids == among:
        return np.arange(len(ids), dtype=np.int32)
    return np.asarray(pc.index_in(_as_arrow(ids), _as_arrow(among)).fill_null(-1))


def union(id_lists: Sequence[list[str]]) -> list[str]:
    """Return the ids of several sorted lists, each once, in the order of a `Categorical`: by length, then by text."""
    longest = max(id_lists, key=len)
    others = {name for ids in id_lists for name in picked(ids, places(ids, longest) < 0)}
    if not others:
        return longest
    names = _as_arrow([*longest, *others])
    order = pa.table({"length": pc.utf8_length(names), "name": names})
    return list(order.sort_by([("length", "ascending"), ("name", "ascending")])["name"].to_pylist())


def picked(ids: list[str], wanted: Mask) -> list[str]:
    """Return the ids that a mask marks."""
    return list(compress(ids, wanted.tolist())) if wanted.any() else []


def unclaimed(ids: list[str], claimed: Ints) -> list[str]:
    """Return the ids that are at none of the `claimed` places, among which -1 is no place."""
    free = np.ones(len(ids) + 1, bool)
    free[claimed] = False
    return picked(ids, free[:-1])


def spelling_hint(ids: list[str], others: list[str]) -> str:
    """Return a sentence that names two ids which differ only as `007`, `7.0` and `7` do, or in case. Or else ''."""
    if not ids or not others:
        return ""
    found = pc.index_in(_loosely(ids), _loosely(others))
    if found.null_count == len(found):
        return ""
    first = int(np.asarray(found.is_valid()).argmax())
    return f" Is {ids[first]!r} meant to be {others[found[first].as_py()]!r}? Ids match only if spelled alike."


def _loosely(ids: list[str]) -> pa.Array:
    return pc.replace_substring_regex(pc.utf8_lower(_as_arrow(ids[:_SPELLINGS_TRIED])), r"^0+|\.0+$", "")


def _as_arrow(ids: list[str]) -> pa.Array:
    return pa.array(ids, pa.large_string())
