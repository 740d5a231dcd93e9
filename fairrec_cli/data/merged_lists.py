"""Find a column, such as a date or an algorithm, that tells apart several lists or sets of scores for one user."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..runtime.arrays import Ints, Mask, tally
from ..runtime.errors import FairrecError
from ..tables.columns import plain
from ..tables.table import Table
from ..tables.values import as_id_text, encode_ids
from .pairs import first_repeat, pair_keys

OCCASIONS = "(run)?date|day|week|month|hour|time(stamp)?|datetime|dt|ds|(generat|scor|serv)edat|snapshot"
OCCASIONS += "|session|request|slate|list|carousel|split|fold|seed"
METHODS = "algorithm|algo|method|recommender|run|experiment|variant|arm"
"""`model` and `source` are not among them, as a blended list says by those where each of its items came from."""
_ROWS_SEEN = 20_000
_MOST = 0.75


def require_unmerged(
    table: Table, owner: Ints, once_each: Ints, used: Sequence[int | None], remedy: str, are_lists: bool = True
) -> None:
    """Refuse what seem to be lists if each is several. One in which no position comes twice is one list.

    Args:
        table: The rows.
        owner: The list that each row seems to belong to.
        once_each: Each row's position or item, which one list would hold only once.
        used: The columns that have a role already.
        remedy: What to do if a column does tell lists apart.
        are_lists: False for candidates, which may come from several sources, each with ranks of its own.
    """
    if not table.short_names and set(range(len(table.columns))) <= set(used):
        return
    seen = np.flatnonzero(_rows_of_longest(owner))
    table, owner, unique = table.take(seen), owner[seen], [once_each[seen]]
    if (column := table.peek("position")) is not None:
        if first_repeat(owner, position := _codes(table, column)) is None:
            return
        unique += [position] if are_lists else []
    if name := column_that_tells_apart(table, owner, unique, used, f"{OCCASIONS}|{METHODS}"):
        what = "lists" if are_lists else "sets of scores"
        raise FairrecError(
            f"The column {name!r} of {table.name} seems to tell a user's {what} apart, and they must not be merged. "
            f"{remedy} If it does not tell {what} apart, drop that column."
        )
    if table.short_names and table.rows is not None and _cuts_into_lists(owner, table.rows):
        raise FairrecError(
            f"{table.name} has several rows for a user, each with an array of items, and they must not be merged. "
            "Keep one row for each user, or join their arrays if they are one list."
        )


def column_that_tells_apart(
    table: Table, owner: Ints, unique: Sequence[Ints], used: Sequence[int | None], names: str
) -> str | None:
    """Return a column that splits owners' rows so that one of `unique` no longer repeats, or has one of some names."""
    times = [np.unique(pair_keys(owner, codes), return_counts=True)[1].max() for codes in unique]
    suspects = []
    for column, name in enumerate(table.columns):
        if column in used or pa.types.is_nested(table.data[column].type):
            continue
        values = _codes(table, column)
        part = np.unique(pair_keys(owner, values), return_inverse=True)[1]
        is_exact = any(
            most > 1 and first_repeat(part, codes) is None for most, codes in zip(times, unique, strict=True)
        )
        is_telling = is_named(name, names)
        if (is_exact and values.max() < max(times)) or ((is_exact or is_telling) and _cuts_into_lists(owner, values)):
            suspects.append((not is_telling, part.max(), name))
    return min(suspects)[-1] if suspects else None


def is_named(name: str, names: str) -> bool:
    """Whether a column has one of some names, such as `OCCASIONS`."""
    return bool(re.fullmatch(f"({names})(id|name|version)?", plain(name)))


def _codes(table: Table, column: int) -> Ints:
    return encode_ids(as_id_text(table.data[column])).codes


def _cuts_into_lists(owner: Ints, values: Ints) -> bool:
    """Whether some values cut any owner's rows into parts, most of which have several rows."""
    parts, sizes = np.unique(pair_keys(owner, values), return_counts=True)
    sizes = sizes[tally(parts >> 32, int(owner.max()) + 1)[parts >> 32] > 1]
    return bool(len(sizes) and (sizes > 1).mean() >= _MOST)


def _rows_of_longest(owner: Ints) -> Mask:
    """Mark the rows of the longest lists. Any that were merged are among them, so the others need not be read."""
    sizes = tally(owner, int(owner.max()) + 1)
    longest = np.argsort(-sizes, kind="stable")
    is_seen = np.zeros(len(sizes), bool)
    is_seen[longest[: 1 + sizes[longest].cumsum().searchsorted(_ROWS_SEEN)]] = True
    return is_seen.take(owner)
