"""A table's columns, found by name and read as checked ids, groups and numbers."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..runtime import notices
from ..runtime.arrays import Categorical, Floats, Ints, Mask
from ..runtime.errors import FairrecError, setting
from ..runtime.limits import MAX_ID_LENGTH
from .columns import OWN_FLAGS, RATINGS, Layout, find_by_role, flag_for, is_own_name, match, plain, rival_of
from .delimited import TextBlock
from .spelling import first_blank, first_inexact, first_lookalikes, first_twins, first_with_exponent, twins_problem
from .values import (
    BLANKS,
    MISSING_MARKERS,
    BadNumberError,
    as_id_text,
    encode_ids,
    has_fractions,
    is_number,
    looks_like_number,
    merge_spellings,
    to_numbers,
)

_COLUMNS_LISTED, _ROWS_SEEN = 30, 1000
_SCORE_NAME = re.compile("scores?$|pred$|predict|logit|proba(bility)?$|prob$")


@dataclass(frozen=True)
class Table:
    """A user's table as it was read, which can say where each of its rows came from."""

    name: str
    data: pa.Table
    layout: Layout
    text: TextBlock | None = None
    """The lines that it was split from, if it was text."""
    rows: Ints | None = None
    """Where its rows were in the source, if it is a part."""
    rows_above: int = 0
    """How many rows of `text` are the header, and any dashes under it."""
    chunk: tuple[str, int] | None = None
    """If it is a chunk of a table in many files: the name of its own, and how many rows the first has before it."""
    has_header: bool = True
    trec: Literal["run", "qrels"] | None = None
    """Which of TREC's layouts the file had, if either."""
    can_skip: bool = False
    """Whether the job has the setting `skip_missing`, which messages about missing values then name."""
    spreadsheet: bool = False
    """Whether it was a sheet, in which all but the first of some merged cells are empty."""
    reserved: tuple[str, ...] = ()
    """The columns that the user named for other purposes, such as the groups."""
    short_names: Mapping[str, str] = field(default_factory=dict)
    """The names by which nested fields are found, such as `userId` for `input.userId`."""
    as_given: Callable[[], pa.Table] | None = None
    """Returns the source's own columns and rows, where `data` is flattened or has left some out."""
    told: set[str] = field(default_factory=set, compare=False)
    """The roles whose columns have been named in a note. A table shares them with its parts and batches."""

    def __len__(self) -> int:
        return int(self.data.num_rows)

    @property
    def columns(self) -> list[str]:
        return list(self.data.column_names)

    def find(self, role: str) -> int | None:
        """Return the column with a role, such as `user`: the one that a flag names, or else a usual name."""
        column = self._find(role)
        if column is not None and role in ("score", "relevance") and self.flagged(role) is None:
            self._require_sure_scores(column, role)
        self._note_roles([role])
        return column

    def _find(self, role: str) -> int | None:
        if (column := self.flagged(role)) is not None:
            return column
        namings = [self.columns]
        if self.short_names:  # an id beside an array is surer than one within it, and a number is less sure
            short = [self.short_names.get(name, "") for name in self.columns]
            namings = [self.columns, short] if role in ("user", "item") else [short, self.columns]
        found = (find_by_role(names, role, self.name) for names in namings)
        return next((column for column in found if column is not None), None)

    def flagged(self, role: str) -> int | None:
        """Return the column that a flag gives a role in this table, if one does."""
        if not (name := self.layout.named(role)):
            return None
        if not self.layout.is_shared(role):
            return self.column(name)
        for_another = name.isdecimal() and self.has_header and name not in self.columns and role not in OWN_FLAGS
        return None if for_another else self.lookup(name)

    def peek(self, role: str) -> int | None:
        """As `find`, for a column that the job does not depend on: it says nothing, and is None if in doubt."""
        with suppress(FairrecError):
            return self._find(role)
        return None

    def introduce(self, roles: Sequence[str]) -> None:
        """Say which columns have a job's roles, and refuse the table if that is in doubt."""
        self._note_roles(role for role in roles if role != "id")
        if "grade" in roles and len(self.columns) > 2 and (grade := self.layout.named("grade")):
            self.column(grade)  # only a table of bare pairs can do without it
        for role in ("user", "item"):
            if role not in roles or (column := self.peek(role)) is None or self.flagged(role) is not None:
                continue
            if rival := rival_of(self.columns, column, role, self.reserved, "id" in roles):
                raise FairrecError(
                    f"{self.name} has the columns {self.columns[column]!r} and {rival!r}, and either could hold the "
                    f"{role}s. Name one with {flag_for(role)}, or call it {role!r}."
                )

    def _note_roles(self, roles: Iterable[str]) -> None:
        names = {role: self.columns[column] for role in roles if (column := self.peek(role)) is not None}
        uses = [
            f"{'true rating' if role == 'truth' else role} is {name!r}"
            for role, name in names.items()
            if not is_own_name(name, role) and name != self.layout.named(role) and role not in self.told
        ]
        self.told.update(names)
        if uses:
            notices.note("column-roles", f"{self.name}: {', '.join(uses)}.")

    def need(self, role: str) -> int:
        """As `find`, but a table without such a column is an error."""
        if (column := self.find(role)) is not None:
            return column
        flag = flag_for(role)
        remedy = f"Name it with {flag}." if flag else "Add it."
        if role in ("user", "item") and len(self.columns) > 2:
            remedy = (
                f"If each row is for one item, name the {role}s' column with {flag}. A matrix, or a list with a "
                "column for each position, needs a row for each pair instead: user, item, value."
            )
        raise FairrecError(f"{self.name} has no {role} column. {self._listing(role)} {remedy}")

    def _require_sure_scores(self, chosen: int, role: str) -> None:
        """Refuse scores beside those that `adjust` wrote, and ratings or a class beside what looks like a score."""
        used = {chosen, *map(self.peek, ("user", "item")), *map(self.lookup, self.reserved)}
        others = {column: plain(name) for column, name in enumerate(self.columns) if column not in used}
        rivals = [column for column, name in others.items() if name == "adjusted"]
        if is_rating := plain(self.columns[chosen]) in RATINGS:
            rivals += [column for column, name in others.items() if _SCORE_NAME.search(name)]
        if is_rating or (others and self._is_class(chosen)):
            rivals += [column for column in others if has_fractions(self.data[column][:_ROWS_SEEN])]
        if rivals:
            raise FairrecError(
                f"{self.name} has the columns {self.columns[chosen]!r} and {self.columns[rivals[0]]!r}, and either "
                f"could be meant as the scores. Name one with {flag_for(role)}."
            )

    def _is_class(self, column: int) -> bool:
        """Whether a column holds at most two whole numbers."""
        if has_fractions(self.data[column][:_ROWS_SEEN]):
            return False
        return sum(looks_like_number(str(value)) for value in pc.unique(self._text(column))[:_ROWS_SEEN]) <= 2

    def lookup(self, name: str) -> int | None:
        """Return the column with this name: as typed, in any letter case and punctuation, or as a number from 1."""
        if self.columns.count(name) == 1:
            return self.columns.index(name)
        column = match(self.columns, [{plain(name)}], self.name, "Give its number, or rename one.")
        if column is None and re.fullmatch("[0-9]{1,9}", name) and 1 <= int(name) <= len(self.columns):
            return int(name) - 1
        return column

    def column(self, name: str) -> int:
        """As `lookup`, but a table without such a column is an error."""
        if (column := self.lookup(name)) is None:
            raise FairrecError(f"{self.name} has no column {name!r}. {self._listing(name)} Name one of those.")
        return column

    def _listing(self, sought: str) -> str:
        hint = f" If that should be several, name the {setting('separator')}." if len(self.columns) == 1 else ""
        if not self.has_header:
            first = ", ".join(repr(str(column[0].as_py())[:40]) for column in self.data.columns[:12])
            return f"No header was recognised, so its columns go by number, from 1. It starts: {first}.{hint}"
        shown = self.columns
        if (more := len(shown) - _COLUMNS_LISTED) > 0:
            shown = [*get_close_matches(sought, shown, _COLUMNS_LISTED, cutoff=0), f"and {more:,} more"]
        return f"It has: {', '.join(shown)}.{hint if self.text else ''}"

    def require_free(self, *names: str) -> None:
        """Refuse to add a column that the table has already."""
        for name in set(names) & set(self.columns):
            raise FairrecError(f"{self.name} has a column {name!r} already, which would be lost. Rename it.")

    def missing(self, column: int, markers: bool = True) -> Mask:
        """Return which cells are empty, NaN or a spreadsheet's error, or with `markers` also `NA` and the like."""
        if is_number(self.data[column].type):
            return np.array(pc.is_null(self.data[column], nan_is_null=True))
        text = pc.ascii_lower(pc.utf8_trim_whitespace(self._text(column).fill_null("")))
        return np.array(pc.is_in(text, pa.array(MISSING_MARKERS if markers else BLANKS, text.type)))

    def filled(self, column: int, rows: Ints) -> Ints:
        """Return those of the rows in which the column is not empty."""
        return rows[~self.missing(column, markers=False)[rows]]

    def take(self, rows: Ints) -> "Table":
        """Return some rows, whose errors still give their place in the source."""
        if (rows[1:] > rows[:-1]).all():  # Arrow filters a chunk at a time, but joins them to take, which ends at 2 GB
            wanted = np.zeros(len(self), bool)
            wanted[rows] = True
            data = self.data.filter(wanted)
        else:
            data = self.data.take(rows)
        return replace(self, data=data, rows=rows if self.rows is None else self.rows[rows])

    def where(self, row: int) -> str:
        """Return the name of the source, and a row's line or number in it."""
        row = int(row if self.rows is None else self.rows[row])
        if self.chunk:
            return f"{self.chunk[0]}, row {self.chunk[1] + row + 1}"
        if self.text is None:
            return f"{self.name}, row {row + 1}"
        return f"{self.name}, line {self.text.line_of(row + self.rows_above)}"

    def fault(self, row: int, column: int, problem: str) -> FairrecError:
        """Return the error for one cell."""
        return FairrecError(f"{self.where(row)}, column {self.columns[column]!r}: {problem}")

    def ids(self, column: int) -> Categorical:
        """Read text, without the spaces around it. Whole numbers sort by value, as they go by length first."""
        ids = self.spellings(column)
        if twins := first_twins(ids.names):
            raise self.fault(ids.first_row_of(twins[1]), column, twins_problem(twins))
        return ids

    def providers(self, column: int) -> Categorical:
        """As `ids`, but refuse one that may mark missing values, and two that are probably one."""
        ids = self.ids(column)
        self._require_no_markers(column, ids, "provider")
        if pair := first_lookalikes(ids.names):
            problem = f"{pair[0]!r} and {pair[1]!r} may be one provider. Spell them alike if they are, or rename one."
            raise self.fault(ids.first_row_of(pair[1]), column, problem)
        return ids

    def labels(self, column: int) -> Categorical:
        """Read names, of which spellings that differ in case or spacing are one, shown as the most common."""
        spelled = self.spellings(column)
        self._require_no_markers(column, spelled, "group")
        return merge_spellings(spelled)

    def _require_no_markers(self, column: int, values: Categorical, kind: str) -> None:
        """`NA` may mark a missing value, or may be Namibia."""
        if marker := next((name for name in values.names if name.lower() in MISSING_MARKERS), None):
            way_out = f"add {setting('skip_missing', True)}" if self.can_skip else "leave such cells empty"
            problem = (
                f"{marker!r} may mark a missing value, or be a {kind}. If it is missing, {way_out}. "
                f"If it is a {kind}, give it a longer name."
            )
            raise self.fault(values.first_row_of(marker), column, problem)

    def spellings(self, column: int) -> Categorical:
        """As `ids`, for values of which several spellings may be one."""
        values = self.data[column]
        ids = encode_ids(values if pa.types.is_integer(values.type) else self._text(column))
        if (blank := first_blank(ids.names)) is not None:
            problem = f"{blank} is a missing value." if blank else "it is empty."
            raise self.fault(ids.first_row_of(blank), column, f"{problem} {self._remedy_for_missing()}")
        if (length := len(ids.names[-1])) > MAX_ID_LENGTH:
            problem = f"{length:,} characters are past the limit of {MAX_ID_LENGTH:,} an id. Shorten it."
            raise self.fault(ids.first_row_of(ids.names[-1]), column, problem)
        rounded = first_with_exponent(ids.names)
        if (row := ids.first_row_of(rounded) if rounded else first_inexact(values)) is not None:
            problem = (
                f"{ids.at(row)} was held as a float, which rounds so long a number, so several ids may have become "
                "one. Export the column again from its source, as text."
            )
            raise self.fault(row, column, problem)
        return ids

    def numbers(self, column: int, allow_empty: bool = False) -> Floats:
        """Read finite numbers. With `allow_empty`, a missing one is NaN."""
        values = self.data[column] if is_number(self.data[column].type) else self._text(column)
        has_semicolons = self.text is not None and self.text.dialect.separator == ";"
        try:
            return to_numbers(values, self.layout.decimal, has_semicolons, allow_empty)
        except BadNumberError as error:
            raise self.bad_number(error.row, column, error.problem, error.remedy) from None

    def bad_number(self, row: int, column: int, problem: str, remedy: str | None = None) -> FairrecError:
        """Return the error for a cell without a number. The remedy is by default that for a missing one."""
        named = [(role, self.peek(role)) for role in ("user", "item")]
        found = [f"{role} {self.data[k][row].as_py()!r}" for role, k in named if k is not None]
        pair = f" The row is for {' and '.join(found)}." if found else ""
        return self.fault(row, column, f"{problem} {remedy or self._remedy_for_missing()}{pair}")

    def _remedy_for_missing(self) -> str:
        way_out = f"add {setting('skip_missing', True)}" if self.can_skip else "drop the row"
        if self.spreadsheet:
            return f"If it is a merged cell, unmerge it and repeat its value. Else fill it in, or {way_out}."
        return f"Fill it in, or {way_out}."

    def _text(self, column: int) -> pa.ChunkedArray:
        if pa.types.is_nested(kind := self.data[column].type):
            raise self.fault(0, column, f"it holds {kind}, not text or numbers. Give each value a row of its own.")
        return as_id_text(self.data[column])
