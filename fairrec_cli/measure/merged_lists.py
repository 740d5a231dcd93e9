"""Refuse a table in which some other column, such as a date or an algorithm, tells a user's lists apart."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..data.pairs import first_repeat, pair_keys
from ..runtime.arrays import Ints, Mask, tally
from ..runtime.errors import FairrecError
from ..tables.columns import plain
from ..tables.table import Table
from ..tables.values import as_id_text, encode_ids

_TELLING_NAME = re.compile(
    "(date|day|week|month|hour|time|timestamp|datetime|dt|ds|session|request|slate|list"
    "|algorithm|algo|model|method|recommender|run|experiment|variant|arm|fold|seed)(id|name|version)?"
)
_ROWS_SEEN = 20_000
_MOST = 0.75


def require_unmerged(
    table: Table, owner: Ints, once_each: Ints, used: Sequence[int | None], remedy: str, are_lists: bool = True
) -> None:
    """Refuse a column that cuts what seem to be lists into parts that look like lists themselves.

    Args:
        table: The rows.
        owner: The list that each row seems to belong to.
        once_each: Each row's position or item, which one list would hold only once.
        used: The columns that have a role already.
        remedy: What to do if the column does tell lists apart.
        are_lists: False for candidates, which often come in equal numbers from several sources.
    """
    others = [k for k, kind in enumerate(table.data.schema.types) if k not in used and not pa.types.is_nested(kind)]
    if not others:
        return
    seen = _rows_of_longest(owner)
    owner, once_each, data = owner[seen], once_each[seen], table.data.select(others).filter(seen)
    has_repeats = first_repeat(owner, once_each) is not None
    suspects = []
    for name, values in zip(data.column_names, data.columns, strict=True):
        keys = pair_keys(owner, encode_ids(as_id_text(values)).codes)
        parts, part, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        sizes = sizes[tally(parts >> 32, int(owner.max()) + 1)[parts >> 32] > 1]  # of the lists that it cuts
        if not len(sizes) or (sizes > 1).mean() < _MOST:
            continue
        is_telling = bool(_TELLING_NAME.fullmatch(plain(name)))
        are_alike = are_lists and np.bincount(sizes).max() >= _MOST * len(sizes)
        if is_telling or are_alike or (has_repeats and first_repeat(part, once_each) is None):
            suspects.append((not is_telling, len(parts), name))
    if suspects:
        raise FairrecError(
            f"The column {min(suspects)[-1]!r} of {table.name} seems to tell a user's lists apart, and they must not "
            f"be merged. {remedy} If it does not tell lists apart, drop that column."
        )


def _rows_of_longest(owner: Ints) -> Mask:
    """Mark the rows of the longest lists. Any that were merged are among them, so the others need not be read."""
    sizes = tally(owner, int(owner.max()) + 1)
    longest = np.argsort(-sizes, kind="stable")
    is_seen = np.zeros(len(sizes), bool)
    is_seen[longest[: 1 + sizes[longest].cumsum().searchsorted(_ROWS_SEEN)]] = True
    return is_seen.take(owner)
