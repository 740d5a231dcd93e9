"""Read what users chose: a table of `user, item`. A log often holds what they passed over too, which must not count."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.ids import places_of_rows, union
from ..data.pairs import Pairs, pair_keys
from ..runtime import notices
from ..runtime.arrays import Categorical, Ints, Mask
from ..runtime.errors import FairrecError, setting
from ..tables.columns import Layout, plain, require_named_columns
from ..tables.reading import Source, read_table
from ..tables.table import Table
from ..tables.values import MISSING_MARKERS, as_id_text
from .score_column import read_scores_of_rows

NO_GRADE = "none"
"""In place of a column's name, it says that every row counts."""

_USUAL_NAMES = ("relevance", "rel", "label", "click", "clicked")
_TELLING_NAME = re.compile("rating|stars|score|event|action$|click|purchase|target|reward|outcome|feedback")
_TIME_NAME = re.compile("(date|day|time|timestamp)$")
_GRADES = {"-2", "-1", "0", "1", "2", "3", "4"}
"""Those of TREC's judgements, which BEIR calls `score`. Ratings go higher."""
_YES, _NO = {"1", "true", "yes"}, {"0", "false", "no"}
_FEW_LEVELS = 12
"""Enough for half stars, and for the kinds of event in a log."""
_FIRST_ROWS = 1000


@dataclass(frozen=True)
class Interactions:
    """The rows of a table of `user, item` that count. A pair may repeat."""

    name: str
    user: Categorical
    item: Categorical
    columns: Sequence[str] = ()
    """All that the table has."""
    passed_over: "Interactions | None" = None
    """The table's other rows, whose grade is not above 0, if it has any."""

    @staticmethod
    def join(parts: Sequence["Interactions"]) -> "Interactions":
        """Put the rows of several tables end to end."""
        if len(parts) == 1:
            return parts[0]
        user, item = _end_to_end([part.user for part in parts]), _end_to_end([part.item for part in parts])
        return Interactions(" and ".join(part.name for part in parts), user, item)

    def take(self, rows: Mask) -> "Interactions":
        """Return some of the rows that count."""
        return Interactions(self.name, self.user.take(rows), self.item.take(rows), self.columns)

    def places_among(self, user_ids: list[str], item_ids: list[str]) -> tuple[Ints, Ints]:
        """Return the places of each row's user and item among some ids, with -1 for one that is not there."""
        return places_of_rows(self.user, user_ids), places_of_rows(self.item, item_ids)

    def pairs_among(self, user_ids: list[str], item_ids: list[str]) -> Pairs:
        """Return the pairs whose user and item are both among some ids, by their places there."""
        user, item = self.places_among(user_ids, item_ids)
        inside = (user >= 0) & (item >= 0)
        return Pairs.of(user[inside], item[inside], len(user_ids))

    def times_in(self, other: "Interactions") -> Ints:
        """Return how many of another table's rows have the pair of each of these."""
        user, item = other.places_among(self.user.names, self.item.names)
        shared = (user >= 0) & (item >= 0)
        theirs, own = np.sort(pair_keys(user[shared], item[shared])), pair_keys(self.user.codes, self.item.codes)
        return np.asarray(theirs.searchsorted(own, "right") - theirs.searchsorted(own, "left"))


def _end_to_end(columns: Sequence[Categorical]) -> Categorical:
    names = union([column.names for column in columns])
    return Categorical(np.concatenate([places_of_rows(column, names) for column in columns]), names)


def read_interactions(source: Source, layout: Layout) -> Interactions:
    """Read a table of `user, item`, or TREC qrels. Where rows have a grade, only those above 0 count."""
    all_count = layout.named("grade") == NO_GRADE
    table = read_table(source, replace(layout, grade_column=None) if all_count else layout, ("user", "item", "grade"))
    user, item = table.ids(table.need("user")), table.ids(table.need("item"))
    if all_count or (column := _grade_column(table)) is None:
        return Interactions(table.name, user, item, table.columns)
    counts = _above_zero(table, column)
    if counts.all():
        return Interactions(table.name, user, item, table.columns)
    grade = repr(table.columns[column])
    if not counts.any():
        raise FairrecError(f"No row of {table.name} has a {grade} above 0, so none counts. Check the file.")
    passed_over = int((~counts).sum())
    text = f"{passed_over:,} rows of {table.name} do not count, as their {grade} is not above 0."
    notices.note("rows-without-grade", text, passed_over)
    rows = Interactions(table.name, user, item, table.columns)
    return replace(rows.take(counts), passed_over=rows.take(~counts))


def require_grade_column(layout: Layout, tables: Sequence[Interactions | None]) -> None:
    """Refuse a column of grades that none of a job's tables of hits has."""
    if layout.named("grade") != NO_GRADE:
        require_named_columns(layout, ["grade"], [table.columns for table in tables if table])


def _grade_column(table: Table) -> int | None:
    """Return the column that says which rows count: the one that the user named, or else one with a usual name.

    Failing those, the columns must not look like an outcome, except for a `score` that can be a grade. None means that
    all rows count.
    """
    for column in (table.find("grade"), *map(table.lookup, _USUAL_NAMES)):
        if column is not None:
            return column
    score = table.lookup("score")
    if score is not None and not _can_be_grade(table, score):
        score = None
    _question_other_columns(table, score)
    return score


def _can_be_grade(table: Table, score: int) -> bool:
    """Whether a `score` has a judge's few grades, or else a recommender's own scores, by which all rows count."""
    levels = _levels(table, score)
    return bool((read_scores_of_rows(table, score) > 0).all()) if levels is None else levels <= _GRADES


def _above_zero(table: Table, column: int) -> Mask:
    """Read grades that are numbers, or true and false, or yes and no."""
    first = str(table.data[column][0].as_py()).strip().lower()
    if first.isalpha() and first in _YES | _NO:
        words = table.labels(column)
        if {word.lower() for word in words.names} <= _YES | _NO:
            return np.array([word.lower() in _YES for word in words.names])[words.codes]
    return table.numbers(column) > 0


def _question_other_columns(table: Table, grade: int | None) -> None:
    """Refuse a column that is plainly yes or no, or that may be a rating or a kind of event."""
    used = table.peek("user"), table.peek("item"), grade
    others = {name: _levels(table, column) for column, name in enumerate(table.columns) if column not in used}
    say_so = f"If every row is a hit, say so with {setting('grade_column', NO_GRADE)}."
    for name, levels in others.items():
        if levels and _is_yes_or_no(levels):
            raise FairrecError(
                f"The column {name!r} of {table.name} holds only {_listed(levels)}, so it may say which rows are hits. "
                f"If it does, name it with {setting('grade_column')}. {say_so}"
            )
    for name, levels in others.items():
        if _may_be_outcome(name, levels, len(table)):
            holding = f" ({_listed(levels)})" if levels else ""
            raise FairrecError(
                f"The column {name!r}{holding} of {table.name} may be a rating or a kind of event, so some rows may "
                f"not be hits. Keep only those that are. {say_so} If it holds numbers, and those above 0 are the hits, "
                f"name it with {setting('grade_column')}."
            )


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
    """Whether a column varies, and has a telling name or a few values that come again. A time is no outcome."""
    if (levels is not None and len(levels) == 1) or _TIME_NAME.search(plain(name)):
        return False
    return bool(_TELLING_NAME.search(plain(name))) or (levels is not None and len(levels) < rows)


def _listed(levels: set[str]) -> str:
    return ", ".join(repr(level[:20]) for level in sorted(levels))
