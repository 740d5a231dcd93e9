"""Match the ids of one input with those of another. Ids are text, and match only if they can mean nothing else."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..runtime.arrays import Categorical, Ints, Mask
from ..runtime.errors import FairrecError
from ..tables.spelling import as_meant, first_twins

_SPELLINGS_TRIED = 100_000


def places(ids: list[str], among: list[str]) -> Ints:
    """Return the place of each id among others, or -1 where it is not there.

    One that is not there as it is spelled also matches another spelling of it: `7.0` matches `7`, a no-break space a
    plain one, and a loose accent a joined one.
    """
    if ids == among:
        return np.arange(len(ids), dtype=np.int32)
    own, theirs = _as_arrow(ids), _as_arrow(among)
    found = pc.index_in(own, theirs)
    if found.null_count:
        own_keys, their_keys = as_meant(own), as_meant(theirs)
        if own_keys is not own or their_keys is not theirs:
            loose = pc.index_in(own_keys, their_keys)
            if loose.null_count < found.null_count and (twins := first_twins(ids) or first_twins(among)):
                raise FairrecError(
                    f"One input has both the ids {twins[0]!a} and {twins[1]!a}, so they may be one id or two. "
                    "If they are one, spell it one way. If they are two, rename one."
                )
            found = pc.coalesce(found, loose)
    return np.asarray(found.fill_null(-1))


def places_of_rows(column: Categorical, among: list[str]) -> Ints:
    """As `places`, for the id in each row of a column."""
    return places(column.names, among).astype(np.int32)[column.codes]


def union(id_lists: Sequence[list[str]]) -> list[str]:
    """Return the ids of several sorted lists, each once, in the order of a `Categorical`: by length, then by text."""
    joined = longest = max(id_lists, key=len)
    for ids in id_lists:
        if others := picked(ids, places(ids, joined) < 0):
            joined = [*joined, *others]
    if joined is longest:
        return longest
    names = _as_arrow(joined)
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


def require_same_spelling(table: str, strangers: list[str], others: list[str], known: list[str]) -> None:
    """Refuse ids that match none of the `known` ones, but nearly match some `others` among those.

    Where the known ids themselves differ only in letter case, as short codes do, a near miss of case is chance.
    """
    hint = spelling_hint(strangers, others)
    if hint and len(set(map(str.lower, known))) < len(known):
        hint = spelling_hint(strangers, others, any_case=False)
    if hint:
        raise FairrecError(
            f"{table} seems to spell ids otherwise than another input does.{hint} "
            "Spell them alike in every table, or rename one if they are different."
        )


def require_no_near_misses(table: str, ids: list[str], known: list[str]) -> None:
    """Match ids with the `known` ones, and require the same spelling of those that are left over on either side."""
    found = places(ids, known)
    require_same_spelling(table, picked(ids, found < 0), unclaimed(known, found), known)


def no_match(ids: list[str], what: str, table: str, its_ids: list[str]) -> FairrecError:
    """Return the error for a table that shares no id with the lists, as every figure from it would be void."""
    return FairrecError(
        f"{table} has none of the {what}, such as {ids[0]!r}. Its own are like {its_ids[0]!r}."
        f"{spelling_hint(ids, its_ids)} Check that it is the right file, and the right column."
    )


def spelling_hint(ids: list[str], others: list[str], any_case: bool = True) -> str:
    """Return a sentence that names two ids which differ only as `007` and `7` do, or in case. Or else ''."""
    if not ids or not others:
        return ""
    found = pc.index_in(_loosely(ids, any_case), _loosely(others, any_case))
    if found.null_count == len(found):
        return ""
    first = int(np.asarray(found.is_valid()).argmax())
    return f" Is {ids[first]!r} meant to be {others[found[first].as_py()]!r}? Ids match only if spelled alike."


def _loosely(ids: list[str], any_case: bool) -> pa.Array:
    tried = _as_arrow(ids[:_SPELLINGS_TRIED])
    return pc.replace_substring_regex(pc.utf8_lower(tried) if any_case else tried, r"^0+|\.0+$", "")


def _as_arrow(ids: list[str]) -> pa.Array:
    return pa.array(ids, pa.large_string())
