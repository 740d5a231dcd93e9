"""Read what users chose: a table of `user, item`. A log often holds what they passed over too, which must not count."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.ids import places_of_rows, union
from ..data.pairs import Pairs, pair_keys
from ..data.score_column import read_scores_of_rows
from ..runtime import notices
from ..runtime.arrays import Categorical, Floats, Ints, Mask
from ..runtime.errors import FairrecError, setting
from ..runtime.postponed import about_all
from ..tables.columns import Layout, plain, require_named_columns
from ..tables.reading import Source, read_table
from ..tables.table import Table
from ..tables.values import as_id_text, as_text, encode_ids, group_key, has_fractions, is_number, looks_like_number

NO_GRADE = "none"
"""In place of a column's name, it says that every row counts."""

CLICK_NAMES = ("click", "clicked")
_USUAL_NAMES = ("relevance", "rel", "label", *CLICK_NAMES)
_GRADES = {"-2", "-1", "0", "1", "2", "3", "4"}
"""Those of TREC's judgements, which BEIR calls `score`. Without a 0, only 1 and 2 are surely no ratings."""
_YES, _NO = {"1", "true", "yes"}, {"0", "false", "no"}
_TELLING_NAME = re.compile("rating|stars|score|event|^action|click|purchase|target|reward|outcome|feedback")
_TIME_NAME = re.compile("(date|day|week|month|year|hour|time|timestamp|edat|^ts|^dt|^ds)$")
_NOTHING = r"^(0[.,]?0*|nan?|null|none|)$"
_FEW_LEVELS = 12
"""Enough for half stars, and for the kinds of event in a log."""
_BEYOND_CHANCE = 5
"""An id determines a column only if chance would have made so many rows differ from another with their id."""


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
    grades: Floats | None = None
    """Those of the rows that count, unless they all count alike."""
    grade_column: str | None = None
    """The column that gave those."""

    @staticmethod
    def of(table: Table) -> "Interactions":
        """Take every row of a table."""
        return Interactions(table.name, table.ids(table.need("user")), table.ids(table.need("item")), table.columns)

    @staticmethod
    def join(parts: Sequence["Interactions"]) -> "Interactions":
        """Put the rows of several tables end to end."""
        if len(parts) == 1:
            return parts[0]
        user, item = _end_to_end([part.user for part in parts]), _end_to_end([part.item for part in parts])
        return Interactions(" and ".join(part.name for part in parts), user, item)

    def take(self, rows: Mask) -> "Interactions":
        """Return some of the rows that count."""
        grades = None if self.grades is None else self.grades[rows]
        return replace(self, user=self.user.take(rows), item=self.item.take(rows), passed_over=None, grades=grades)

    def places_among(self, user_ids: list[str], item_ids: list[str]) -> tuple[Ints, Ints]:
        """Return the places of each row's user and item among some ids, with -1 for one that is not there."""
        return places_of_rows(self.user, user_ids), places_of_rows(self.item, item_ids)

    def pairs_among(self, user_ids: list[str], item_ids: list[str]) -> Pairs:
        """Return the pairs whose user and item are both among some ids, by their places there."""
        user, item = self.places_among(user_ids, item_ids)
        inside = (user >= 0) & (item >= 0)
        return Pairs.of(user[inside], item[inside], len(user_ids))

    def items_of_each(self, user_ids: list[str]) -> Ints:
        """Return how many different items each of some users has."""
        user = places_of_rows(self.user, user_ids)
        return Pairs.of(user[user >= 0], self.item.codes[user >= 0], len(user_ids)).counts

    def times_in(self, other: "Interactions") -> Ints:
        """Return how many of another table's rows have the pair of each of these."""
        user, item = other.places_among(self.user.names, self.item.names)
        shared = (user >= 0) & (item >= 0)
        theirs, own = np.sort(pair_keys(user[shared], item[shared])), pair_keys(self.user.codes, self.item.codes)
        return np.asarray(theirs.searchsorted(own, "right") - theirs.searchsorted(own, "left"))


def _end_to_end(columns: Sequence[Categorical]) -> Categorical:
    names = union([column.names for column in columns])
    return Categorical(np.concatenate([places_of_rows(column, names) for column in columns]), names)


def read_pairs(source: Source, layout: Layout) -> Interactions:
    """Read a table of `user, item` in which every row counts."""
    return Interactions.of(read_table(source, layout, ("user", "item")))


def read_interactions(source: Source, layout: Layout) -> Interactions:
    """Read a table of `user, item`, or TREC qrels. Where rows have a grade, only those above 0 count."""
    rows = read_hits(source, layout)[0]
    return rows if rows.grades is None or np.ptp(rows.grades) else replace(rows, grades=None, grade_column=None)


def read_hits(source: Source, layout: Layout, names: Sequence[str] = ()) -> tuple[Interactions, Table]:
    """As `read_interactions`, and also return those rows of the table, in which `names` are columns of other uses.

    Grades are kept even if they are all alike, as another part of the table may have others.
    """
    all_count = layout.named("grade") == NO_GRADE
    layout = replace(layout, grade_column=None) if all_count else layout
    table = read_table(source, layout, ("user", "item", "grade"), names)
    rows = Interactions.of(table)
    if all_count:
        return rows, table
    column = _grade_column(table)
    grades = np.ones(len(table)) if column is None else read_outcomes(table, column)
    if (counts := grades > 0).any():
        _require_no_other_outcome(table, column, rows, counts)
    if column is None or _holds_predictions(table, column):
        return rows, table
    name = table.columns[column]
    rows = replace(rows, grades=grades, grade_column=name)
    about_all(_account_for_grades, (table.name, name), int(counts.sum()), int((~counts).sum()))
    if counts.all():
        return rows, table
    return replace(rows.take(counts), passed_over=rows.take(~counts)), table.take(np.flatnonzero(counts))


def _account_for_grades(subject: tuple[str, str], hits: int, passed_over: int) -> None:
    table, column = subject
    if not hits:
        raise FairrecError(f"No row of {table} has a {column!r} above 0, so none counts. Check the file.")
    if passed_over:
        text = f"{passed_over:,} rows of {table} do not count, as their {column!r} is not above 0."
        notices.note("rows-without-grade", text, passed_over)


def require_grade_column(layout: Layout, tables: Sequence[Interactions | None]) -> None:
    """Refuse a column of grades that none of a job's tables of hits has."""
    if layout.named("grade") != NO_GRADE:
        require_named_columns(layout, ["grade"], [table.columns for table in tables if table])


def _grade_column(table: Table) -> int | None:
    """Return the column that says which rows count: the named one, one with a usual name, or a `score` of grades."""
    for column in (table.find("grade"), *map(table.lookup, _USUAL_NAMES)):
        if column is not None:
            return column
    if (score := table.lookup("score")) is None or pa.types.is_nested(table.data[score].type):
        return None
    if _holds_predictions(table, score):
        return score if (read_scores_of_rows(table, score) > 0).all() else None
    levels = _levels(table.data[score])
    return score if levels <= {"1", "2"} or ("0" in levels and levels <= _GRADES) else None


def _holds_predictions(table: Table, column: int) -> bool:
    """Whether a column is a recommender's own `score`, which hits may keep. It is no grade unless it is named."""
    if column != table.lookup("score") or table.flagged("grade") is not None:
        return False
    return len(levels := _levels(table.data[column])) > _FEW_LEVELS and has_fractions(levels)


def read_outcomes(table: Table, column: int, allow_empty: bool = False) -> Floats:
    """Read numbers, or true and false, or yes and no, as 1 and 0. With `allow_empty`, a missing one is NaN."""
    values = table.data[column]
    if not is_number(values.type) and not pa.types.is_nested(values.type):
        words = encode_ids(as_text(values))
        known = dict.fromkeys({*_YES, "t", "y"}, 1.0) | dict.fromkeys({*_NO, "f", "n"}, 0.0)
        known |= {"": np.nan} if allow_empty else {}
        if all(word.lower() in known for word in words.names):
            return np.array([known[word.lower()] for word in words.names])[words.codes]
    return table.numbers(column, allow_empty)


def _require_no_other_outcome(table: Table, grade: int | None, rows: Interactions, counts: Mask) -> None:
    """Refuse a column by which some of the rows that count may not be hits, unless it is an attribute."""
    used = grade, *map(table.peek, ("user", "item", "position")), *map(table.lookup, table.reserved)
    for column, name in enumerate(table.columns):
        if column in used or not _may_be_outcome(name, values := table.data[column].filter(counts)):
            continue
        codes = encode_ids(as_id_text(values)).codes
        is_split = {"train", "test"} <= (levels := _levels(values))  # which may be one of users
        if not is_split and any(_determines(ids.codes[counts], codes) for ids in (rows.user, rows.item)):
            continue
        holding = f" ({', '.join(repr(level[:20]) for level in sorted(levels))})" if len(levels) <= _FEW_LEVELS else ""
        remedy = (
            f"If every row is a hit, say so with {setting('grade_column', NO_GRADE)}. If the hits are the rows with a "
            f"yes or a number above 0 there, name it with {setting('grade_column')}. Else keep only the hits."
            if grade is None
            else f"Keep only the rows that are held out, and drop that column: {table.columns[grade]!r} is the grade."
        )
        raise FairrecError(f"The column {name!r}{holding} of {table.name} may say which rows are hits. {remedy}")


def _may_be_outcome(name: str, values: pa.ChunkedArray) -> bool:
    """Whether a column says no throughout, or has a telling name, few levels, or zeros or gaps among amounts.

    A time is no outcome, unless some rows lack it and it is a click's or a length: `clicked_at`, `watch_time`.
    """
    name = plain(name)
    is_telling, is_time = bool(_TELLING_NAME.search(name)), _TIME_NAME.search(name) or pa.types.is_temporal(values.type)
    if pa.types.is_nested(values.type) or (is_time and not (is_telling or name.endswith("time"))):
        return False
    if len(levels := _levels(values)) == 1:
        return levels <= _NO and not is_time
    without = pc.sum(pc.match_substring_regex(as_id_text(values).fill_null(""), _NOTHING, ignore_case=True)).as_py()
    if is_time:
        return bool(without)
    is_amount = any(map(looks_like_number, levels)) and not name.endswith(("id", "idx"))
    has_few_levels = len(levels) <= _FEW_LEVELS and (len(levels) < len(values) or levels <= _YES | _NO)
    return is_telling or has_few_levels or (is_amount and without > 1)


def _levels(values: pa.ChunkedArray) -> set[str]:
    """Return a column's distinct values, spelled as groups are. Of many, it returns only enough to show that."""
    return set(map(group_key, pc.unique(as_id_text(values).fill_null(""))[: 4 * _FEW_LEVELS].to_pylist()))


def _determines(ids: Ints, values: Ints) -> bool:
    """Whether each id has one value, as an attribute has. Ids that seldom come again cannot show that."""
    value_of = np.zeros(int(ids.max()) + 1, values.dtype)
    value_of[ids] = values
    again, shares = len(ids) - np.count_nonzero(np.bincount(ids)), np.bincount(values) / len(values)
    return bool((value_of[ids] == values).all() and again * (1 - shares @ shares) >= _BEYOND_CHANCE)
