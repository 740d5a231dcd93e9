"""Read a recommender's scores from a table, in which some rows may have none."""

import numpy as np
import pyarrow.compute as pc

from ..runtime import notices
from ..runtime.arrays import Floats, Mask
from ..runtime.errors import FairrecError, setting
from ..tables.table import Table
from ..tables.values import as_text, looks_like_number

LOWEST_SCORE = -3.4e38
"""A score below this marks a pair that has none. `implicit` and FAISS fill up short lists with the lowest float32."""

_MINUS_INFINITY = r"^\s*-(inf|infinity|[\d.,]+e\+?308)\s*$"
"""As text. The lowest float64 is used for the same purpose."""
_FIRST_ROWS = 1000


def read_scores_of_rows(table: Table, column: int) -> Floats:
    """Return each row's score, with NaN where it is missing, and `-inf` where it says that the pair is ruled out."""
    try:
        score = table.numbers(column)
    except FairrecError:
        is_lowest = pc.match_substring_regex(as_text(table.data[column]), _MINUS_INFINITY, ignore_case=True)
        score = np.where(np.asarray(is_lowest.fill_null(False)), -np.inf, np.nan)
        if len(others := np.flatnonzero(np.isnan(score) & ~table.missing(column))):
            score[others] = table.take(others).numbers(column)
    score[score < LOWEST_SCORE] = -np.inf
    return score


def account_for_unscored(table: Table, is_scored: Mask) -> None:
    """Count the rows that are left out for want of a score, and refuse a table that has no others."""
    if not is_scored.any():
        raise FairrecError(f"No row of {table.name} has an item with a score. Check the file, and the recommender.")
    if unscored := int((~is_scored).sum()):
        notices.warn(
            "rows-without-score",
            f"{unscored:,} of the {len(is_scored):,} rows of {table.name} have no score, or only fill up a list. "
            "They are never shown.",
            unscored,
        )


def require_no_finer_scores(table: Table, column: int, score: Floats) -> None:
    """Refuse scores of only two whole numbers beside a column of fractions, as a classifier's class and its chance."""
    lowest, highest = score.min(), score.max()
    if table.flagged("score") is not None or lowest % 1 or highest % 1 or ((lowest < score) & (score < highest)).any():
        return
    for other, name in enumerate(table.columns):
        if other not in (table.peek("user"), table.peek("item")) and _has_fractions(table, other):
            raise FairrecError(
                f"The column {table.columns[column]!r} of {table.name} holds at most two whole numbers, like a "
                f"class, and {name!r} may be the score. Name the right one with {setting('score_column')}."
            )


def _has_fractions(table: Table, column: int) -> bool:
    cells = map(str, table.data[column][:_FIRST_ROWS].to_pylist())
    return any(looks_like_number(cell) and float(cell.replace(",", ".")) % 1 for cell in cells)
