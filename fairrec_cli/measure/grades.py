"""Which rows of a held-out table are hits. A log often holds what users passed over too, which must not count."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..runtime import progress
from ..runtime.arrays import Mask
from ..runtime.errors import FairrecError, setting
from ..tables.columns import plain
from ..tables.numbers import MISSING_MARKERS
from ..tables.table import Table
from ..tables.values import as_id_text

NO_GRADE = "none"
"""In place of a column's name, it says that every row counts."""

_USUAL_NAMES = ("relevance", "rel", "label", "click", "clicked")
_TELLING_NAME = re.compile("rating|stars|score|event|action$|click|purchase|target|reward|outcome|feedback")
_YES, _NO = {"1", "true", "yes"}, {"0", "false", "no"}
_FEW_LEVELS = 12
"""Enough for half stars, and for the kinds of event in a log."""
_FIRST_ROWS = 1000


def grade_column(table: Table) -> int | None:
    """Return the column that says which rows count: the one that the user named, or else one with a usual name.

    None means that all count. The other columns must then not look like an outcome.
    """
    for column in (table.find("grade"), *map(table.lookup, _USUAL_NAMES)):
        if column is not None:
            return column
    _question_other_columns(table)
    return None


def above_zero(table: Table, column: int) -> Mask:
    """Read grades that are numbers, or true and false, or yes and no."""
    first = str(table.data[column][0].as_py()).strip().lower()
    if first.isalpha() and first in _YES | _NO:
        words = table.labels(column)
        if {word.lower() for word in words.names} <= _YES | _NO:
            return np.array([word.lower() in _YES for word in words.names])[words.codes]
    return table.numbers(column) > 0


def _question_other_columns(table: Table) -> None:
    """Refuse a column that is plainly yes or no, and warn of one that may be a rating or a kind of event."""
    ids = table.peek("user"), table.peek("item")
    others = {name: _levels(table, column) for column, name in enumerate(table.columns) if column not in ids}
    say_so = f"If every row is a hit, say so with {setting('grade_column', NO_GRADE)}."
    for name, levels in others.items():
        if levels and _is_yes_or_no(levels):
            raise FairrecError(
                f"The column {name!r} of {table.name} holds only {_listed(levels)}, so it may say which rows are hits. "
                f"If it does, name it with {setting('grade_column')}. {say_so}"
            )
    doubtful = {name: levels for name, levels in others.items() if _may_be_outcome(name, levels, len(table))}
    for name, levels in doubtful.items():
        holding = f" ({_listed(levels)})" if levels else ""
        progress.warn(
            f"Every row of {table.name} counts as a hit, though its column {name!r}{holding} may be a rating or a "
            f"kind of event. Keep only the hits, or name it with {setting('grade_column')} to count those above 0. "
            + say_so
        )
    if others and not doubtful:
        progress.note(f"Every row of {table.name} counts as a hit, whatever its other columns hold.")


def _levels(table: Table, column: int) -> set[str] | None:
    """Return a column's distinct values, in lower case and with `1.0` as `1`, or None unless they are few."""
    values = table.data[column]
    if pa.types.is_nested(values.type) or len(set(values[:_FIRST_ROWS].to_pylist())) > _FEW_LEVELS:
        return None
    if len(distinct := pc.unique(as_id_text(values).fill_null(""))) > _FEW_LEVELS:
        return None
    return {re.sub(r"[.,]0+$", "", level.strip().lower()) for level in distinct.to_pylist()}


def _is_yes_or_no(levels: set[str]) -> bool:
    """Whether some rows say no, and the rest yes. Beside a yes, an empty cell is a no."""
    known = levels - set(MISSING_MARKERS)
    return bool(known) and known <= _YES | _NO and not levels <= _YES


def _may_be_outcome(name: str, levels: set[str] | None, rows: int) -> bool:
    """Whether a column varies, and has a telling name or a few values that come again."""
    if levels is not None and len(levels) == 1:
        return False
    return bool(_TELLING_NAME.search(plain(name))) or (levels is not None and len(levels) < rows)


def _listed(levels: set[str]) -> str:
    return ", ".join(repr(level[:20]) for level in sorted(levels))
