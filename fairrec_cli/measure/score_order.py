"""Put lists that have no positions in the order of their scores."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.pairs import pair_keys
from ..runtime import progress
from ..runtime.arrays import Categorical, Ints, Mask, offsets_of
from ..runtime.errors import FairrecError, setting
from ..tables.table import Table
from .order_checks import check_scores


def score_column(table: Table) -> int:
    """Return the column that orders lists without a position, and refuse a table that has none."""
    if (column := table.find("score")) is not None:
        return column
    has = f"It has: {', '.join(table.columns[:30])}." if table.has_header else "Its columns go by number, from 1."
    raise FairrecError(
        f"{table.name} has no position column, nor a rank or score to order its lists by. {has} "
        f"Name one with {setting('position_column')} if the lowest goes first, "
        f"or with {setting('score_column')} if the highest does."
    )


def order_by_score(table: Table, column: int, user: Categorical, item: Categorical) -> tuple[Ints, Ints]:
    """Return the rows in order of user and falling score, and the position of each in that order.

    Among equal scores the id that sorts last as text comes first. That is trec_eval's rule, and no order of the rows
    changes it.
    """
    score, rows = table.numbers(column), stable_order(user.codes)
    in_list = user.codes.take(rows)
    same_user = in_list[1:] == in_list[:-1]
    if (same_user & ((steps := np.diff(score.take(rows))) > 0)).any():
        falling = np.argsort(-score)
        rows = falling[stable_order(user.codes[falling])]
        steps = np.diff(score[rows])
    if (tied := same_user & (steps == 0)).any():
        _break_ties(rows, tied, item)
        progress.warn(
            f"{len(np.unique(user.codes[rows[1:][tied]])):,} lists of {table.name} have items with equal scores. "
            "These go by falling id, as in trec_eval. Give positions in place of scores to fix their order."
        )
    if not table.trec:
        check_scores(table, column, score[rows], in_list)
    starts = np.flatnonzero(np.append(True, ~same_user)).astype(np.int32)
    return rows, np.arange(len(rows), dtype=np.int32) - starts.take(in_list)


def _break_ties(rows: Ints, tied: Mask, item: Categorical) -> None:
    """Sort each run of tied rows by falling id, in place. `tied[k]` says that `rows[k]` and `rows[k + 1]` are tied."""
    follows = np.append(False, tied)
    in_run = np.flatnonzero(follows | np.append(tied, False))
    text_rank = np.asarray(pc.rank(pa.array(item.names, pa.large_string()), "descending")).astype(np.int32)
    keys = pair_keys(np.cumsum(~follows[in_run]), text_rank[item.codes[rows[in_run]]])
    rows[in_run] = rows[in_run[np.argsort(keys)]]


def stable_order(codes: Ints) -> Ints:
    """`np.argsort(codes, kind="stable")`, but faster: each run of equal codes is sorted as one key."""
    offsets = np.flatnonzero(np.concatenate(([True], codes[1:] != codes[:-1], [True])))
    keys = pair_keys(codes[offsets[:-1]], np.arange(len(offsets) - 1, dtype=np.int32))
    keys.sort()
    runs = keys & 0xFFFFFFFF
    lengths = np.diff(offsets)[runs]
    return np.asarray(np.repeat(offsets[runs] - offsets_of(lengths)[:-1], lengths) + np.arange(len(codes)))
