"""The order of lists that come with scores and not positions, and signs that it is not the one their maker meant."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.pairs import pair_keys
from ..runtime import notices
from ..runtime.arrays import Categorical, Floats, Ints, Mask, offsets_of
from ..runtime.errors import FairrecError, setting
from ..tables.table import Table
from ..tables.values import looks_like_number

_NEARLY_ALL = 0.9
"""The share of rows that must fit 1, 2, 3, …, as a column of ranks may have a few gaps or ties."""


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
        lists = len(np.unique(user.codes[rows[1:][tied]]))
        notices.warn(
            "tied-scores",
            f"{lists:,} lists of {table.name} have items with equal scores. These go by falling id, as in trec_eval. "
            "Give positions in place of scores to fix their order.",
            lists,
        )
    if not table.trec:
        _check_scores(table, column, score[rows], in_list)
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


def check_zeros(table: Table, column: int, owner: Categorical, position: Ints) -> None:
    """Positions count from 0 if any is 0. Refuse that if most lists have no 0, as a stray one would shift them all."""
    zeros = np.flatnonzero(position == 0)
    with_zero, lists = len(np.unique(owner.codes[zeros])), len(owner.names)
    if 2 * with_zero < lists:
        problem = (
            f"only {with_zero:,} of the {lists:,} lists have a position 0, and counting from 0 would move all the "
            "others down a place. Mend those rows, or add 1 to every position if they do count from 0."
        )
        raise table.fault(int(zeros[0]), column, problem)
    if with_zero < lists:
        notices.warn(
            "empty-first-position",
            f"The {table.columns[column]!r} of {table.name} counts from 0, so {lists - with_zero:,} lists that have "
            "no 0 start with an empty position.",
            lists - with_zero,
        )


def _check_scores(table: Table, column: int, score: Floats, in_list: Ints) -> None:
    """Warn of scores that are 1, 2, 3, … in each list. `score` and `in_list` are in the order of the lists."""
    if score[0] == round(score[0]) and _counts_places(score, in_list):
        notices.warn(
            "scores-like-positions",
            f"The scores in the column {table.columns[column]!r} of {table.name} run 1, 2, 3, … in each list, and the "
            f"highest goes first. If they are positions, that reverses every list: use {setting('position_column')}.",
        )


def require_no_other_ranks(table: Table, score: int, rows: Ints, in_list: Ints) -> None:
    """Refuse lists that go by a score, in the order of `rows`, if another column ranks them otherwise."""
    used = [score, *map(table.peek, ("user", "item", "request"))]
    for column, name in enumerate(table.columns):
        if column in used or (ranks := _numbers(table, column)) is None:
            continue
        ranks = ranks[rows]
        if ((np.diff(ranks) < 0) & (np.diff(in_list) == 0)).any() and _counts_places(ranks, in_list):
            raise FairrecError(
                f"The column {name!r} of {table.name} runs 1, 2, 3, … in each list, but in another order than "
                f"{table.columns[score]!r}, which the lists go by. If it is their order, name it with "
                f"{setting('position_column')}. If not, name the score with {setting('score_column')}."
            )


def _numbers(table: Table, column: int) -> Floats | None:
    """Return a column's numbers, or None if it holds anything else."""
    if not looks_like_number(str(table.data[column][0].as_py())):
        return None
    try:
        return table.numbers(column)
    except FairrecError:
        return None


def _counts_places(values: Floats, in_list: Ints) -> bool:
    """Whether each list's values, once sorted, count its rows from 1 or from 0. `in_list` is sorted."""
    first = values.min()
    if first not in (0, 1) or values.max() == first or (values != values.round()).any():
        return False
    place = np.arange(len(values)) - in_list.searchsorted(in_list)
    return bool((values[np.lexsort((values, in_list))] == first + place).mean() >= _NEARLY_ALL)
