"""Read a recommender's scores from a table, in which some rows may have none. Every command reads them here."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..runtime import notices
from ..runtime.arrays import Floats, Ints, Mask
from ..runtime.errors import FairrecError, setting
from ..runtime.postponed import about_all, same_for_all
from ..tables.spelling import as_meant
from ..tables.table import Table
from ..tables.values import as_id_text, as_text
from .fillers import LOWEST_SCORE

_MINUS_INFINITY = r"^\s*-(inf|infinity|[\d.,]+e\+?308)\s*$"
"""As text. The lowest float64 is used for the same purpose."""
_NEARLY_ALL = 0.9
"""The share of rows that must fit 1, 2, 3, …, as a column of ranks may have a few gaps or ties."""


def read_scores_of_rows(table: Table, column: int) -> Floats:
    """Return each row's score: NaN if it is missing, and `-inf` if the pair is ruled out or only fills up a list."""
    is_padding = lacks_item(table)
    try:
        score = table.numbers(column)
    except FairrecError:
        is_lowest = pc.match_substring_regex(as_text(table.data[column]), _MINUS_INFINITY, ignore_case=True)
        score = np.where(np.asarray(is_lowest.fill_null(False)) | is_padding, -np.inf, np.nan)
        if len(others := np.flatnonzero(np.isnan(score) & ~table.missing(column))):
            score[others] = table.take(others).numbers(column)
    score[(score < LOWEST_SCORE) | is_padding] = -np.inf
    return score


def lacks_item(table: Table) -> Mask:
    """Return which rows have the item -1, with which lists are filled up. Beside other negative ids it is an item."""
    if (column := table.peek("item")) is not None and not pa.types.is_nested((items := table.data[column]).type):
        signed = pc.less(items, 0) if pa.types.is_signed_integer(items.type) else pc.starts_with(as_text(items), "-")
        negative = as_meant(pc.unique(as_id_text(items.filter(signed)))).to_pylist()
        if negative and same_for_all(table.name, "-1 is the only negative item, and so a filler", negative == ["-1"]):
            return np.asarray(signed.fill_null(False))
    return np.zeros(len(table), bool)


def account_for_unscored(table: Table, is_scored: Mask) -> None:
    """Count the rows that are left out for want of a score, and refuse a table that has no others."""
    about_all(account_for_scored_rows, table.name, int(is_scored.sum()), len(is_scored))


def account_for_scored_rows(name: str, scored: int, rows: int) -> None:
    """The same, for a table that was read in batches."""
    if not scored:
        raise FairrecError(f"No row of {name} has an item with a score. Check the file, and the recommender.")
    if unscored := rows - scored:
        notices.warn(
            "rows-without-score",
            f"{unscored:,} of the {rows:,} rows of {name} have no score, or only fill up a list. They are never shown.",
            unscored,
        )


def require_no_ranks(
    table: Table, column: int, score: Floats, owner: Ints, if_ranks: str = "put scores in its place, such as 1 / rank"
) -> None:
    """Refuse scores that look like ranks, whose best is the lowest, unless the user named them."""
    if not table.trec and table.flagged("score") is None and counts_places(score, owner):
        raise FairrecError(
            f"The column {table.columns[column]!r} of {table.name} runs 1, 2, 3, … in each list. If the lowest goes "
            f"first, {if_ranks}. If the highest does, name it with {setting('score_column')}."
        )


def counts_places(values: Floats, owner: Ints) -> bool:
    """Whether each list's values, once sorted, count its rows from 1 or from 0."""
    if values[0] % 1 or (first := values.min()) not in (0, 1) or values.max() == first or (values % 1).any():
        return False
    order = np.lexsort((values, owner))
    place = np.arange(len(values)) - owner[order].searchsorted(owner[order])
    return bool((values[order] == first + place).mean() >= _NEARLY_ALL)
