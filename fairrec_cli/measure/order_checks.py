"""Signs that lists are about to be measured in another order than their maker meant."""

from collections.abc import Collection

import numpy as np

from ..runtime import progress
from ..runtime.arrays import Categorical, Floats, Ints
from ..runtime.errors import FairrecError, setting
from ..tables.numbers import looks_like_number
from ..tables.table import Table

_NEARLY_ALL = 0.9
"""The share of rows that must fit 1, 2, 3, …, as a column of ranks may have a few gaps or ties."""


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
    counting = f"The {table.columns[column]!r} of {table.name} counts from 0"
    if with_zero < lists:
        progress.warn(f"{counting}, so {lists - with_zero:,} lists that have no 0 start with an empty position.")
    else:
        progress.note(f"{counting}.")


def check_scores(table: Table, column: int, score: Floats, in_list: Ints) -> None:
    """Warn of scores that are 1, 2, 3, … in each list. `score` and `in_list` are in the order of the lists."""
    if score[0] == round(score[0]) and _counts_places(score, in_list):
        progress.warn(
            f"The scores in the column {table.columns[column]!r} of {table.name} run 1, 2, 3, … in each list, and the "
            f"highest goes first. If they are positions, that reverses every list: use {setting('position_column')}."
        )


def check_other_ranks(table: Table, ordered_by: int, used: Collection[int | None], rows: Ints, in_list: Ints) -> None:
    """Look for a column, beyond those `used`, that ranks each list in another order than that of `rows`.

    It is refused if the lists go by a score that the user did not name. Otherwise it is warned of.
    """
    for column, name in enumerate(table.columns):
        if column in used or (ranks := _numbers(table, column)) is None:
            continue
        ranks = ranks[rows]
        if not ((np.diff(ranks) < 0) & (np.diff(in_list) == 0)).any() or not _counts_places(ranks, in_list):
            continue
        doubt = (
            f"The column {name!r} of {table.name} runs 1, 2, 3, … in each list, but in another order than "
            f"{table.columns[ordered_by]!r}, which the lists go by. If it is their order, name it with "
            f"{setting('position_column')}."
        )
        if ordered_by == table.peek("score") and table.flagged("score") is None:
            raise FairrecError(f"{doubt} If not, name the score with {setting('score_column')}.")
        progress.warn(doubt)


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
