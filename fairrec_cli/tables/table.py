"""A table's columns, found by name and read as checked ids, groups and numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..runtime.arrays import Floats, Ints, Mask, tally
from ..runtime.errors import FairrecError
from ..runtime.limits import MAX_GROUPS, MAX_ID_LENGTH
from ..runtime.spelling import setting
from . import delimited
from .columns import USUAL_NAMES, Layout, SharedLayout, flag_for, match, plain
from .numbers import MISSING_MARKERS, BadNumberError, gather, to_numbers
from .values import as_id_text, is_text

_MANY_ROWS = 50_000


class Categorical(NamedTuple):
    """A column as an index per row into its sorted distinct values."""

    codes: Ints
    names: list[str]

    def index_in(self, names: Sequence[str], key: Callable[[str], str] = str) -> Ints:
        """Return each row's place among other names, or -1."""
        places = {key(name): place for place, name in enumerate(names)}
        return np.array([places.get(key(name), -1) for name in self.names], np.int32)[self.codes]

    def at(self, row: int) -> str:
        return self.names[int(self.codes[row])]


def group_key(name: str) -> str:
    """Spellings with one key are one group: `F` and `f.`, `1` and `1.0`, or any of Unicode's ways to write `é`."""
    folded = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", folded).removesuffix(".")


@dataclass(frozen=True)
class Table:
    name: str
    data: pa.Table
    layout: Layout
    text: delimited.Text | None = None
    rows: Ints | None = None
    """Where its rows were in the source, if it is a part."""
    can_skip: bool = False
    """Whether the job has the setting `skip_missing`, which messages about missing values then name."""
    trec: Literal["run", "qrels"] | None = None
    """Which of TREC's layouts the file had, if either."""

    def __len__(self) -> int:
        return int(self.data.num_rows)

    @property
    def columns(self) -> list[str]:
        return list(self.data.column_names)

    def find(self, role: str) -> int | None:
        """Return the column with a role, such as `user`: the one that a flag names, or else a usual name."""
        named = self.layout.named(role)
        if named and not (isinstance(self.layout, SharedLayout) and self.lookup(named) is None):
            return self.column(named)
        flag = flag_for(role)
        remedy = f"Name one with {flag}." if flag else "Rename one."
        return match(self.columns, USUAL_NAMES[role], self.name, remedy)

    def need(self, role: str) -> int:
        if (column := self.find(role)) is None:
            flag = flag_for(role)
            remedy = f"Name it with {flag}." if flag else "Add it."
            raise FairrecError(f"{self.name} has no {role} column. {self._listing()} {remedy}")
        return column

    def lookup(self, name: str) -> int | None:
        """Return the column with this name, as typed or else in any letter case and punctuation."""
        if self.columns.count(name) == 1:
            return self.columns.index(name)
        return match(self.columns, [{plain(name)}], self.name, "Rename one.")

    def column(self, name: str) -> int:
        if (column := self.lookup(name)) is None:
            raise FairrecError(f"{self.name} has no column {name!r}. {self._listing()} Name one of those.")
        return column

    def _listing(self) -> str:
        if self.text and not self.text.has_header:
            first = ", ".join(repr(column[0].as_py()[:40]) for column in self.data.columns[:12])
            return f"No header was recognised, so its columns go by number, from 1. It starts: {first}."
        hint = f" If that should be several, name the {setting('separator')}." if len(self.columns) == 1 else ""
        return f"It has: {', '.join(self.columns[:30])}.{hint}"

    def require_free(self, *names: str) -> None:
        """Refuse to add a column that the table has already."""
        for name in set(names) & set(self.columns):
            raise FairrecError(f"{self.name} has a column {name!r} already, which would be lost. Rename it.")

    def filled(self, column: int, rows: Ints) -> Ints:
        """Return those of the rows in which the column is not empty."""
        text = pc.utf8_trim_whitespace(self._text(column).take(rows).fill_null(""))
        return rows.compress(pc.binary_length(text).to_numpy() > 0)

    def take(self, rows: Ints) -> "Table":
        return replace(self, data=self.data.take(rows), rows=rows if self.rows is None else self.rows[rows])

    @property
    def has_header(self) -> bool:
        return self.text is None or self.text.has_header

    def missing(self, column: int, markers: bool = True) -> Mask:
        """Return which cells are empty or NaN. With `markers`, so are `NA`, `null` and the like."""
        text = pc.utf8_lower(pc.utf8_trim_whitespace(self._text(column).fill_null("")))
        return np.asarray(pc.is_in(text, pa.array(MISSING_MARKERS if markers else [""], text.type)))

    def for_output(self, typed: bool) -> pa.Table:
        data = self.data
        if typed and (k := self.find("score")) is not None and is_text(data[k].type):
            data = data.set_column(k, self.columns[k], pa.array(self.numbers(k, True), from_pandas=True))
        return data

    def where(self, row: int) -> str:
        row = int(row if self.rows is None else self.rows[row])
        return f"{self.name}, " + (f"line {self.text.line_of(row)}" if self.text else f"row {row + 1}")

    def fault(self, row: int, column: int, problem: str) -> FairrecError:
        return FairrecError(f"{self.where(row)}, column {self.columns[column]!r}: {problem}")

    def ids(self, column: int) -> Categorical:
        """Read text, without the spaces around it. Whole numbers sort by value, as they go by length first."""
        text = self._text(column)
        if numbered := _plain_numbers(text):
            return numbered
        encoded = pc.dictionary_encode(text, null_encoding="encode")  # its chunks share a dictionary
        spelled = pc.utf8_trim_whitespace(encoded.chunk(0).dictionary.fill_null(""))

        def by_row(values: Ints) -> Ints:
            return gather(encoded, lambda chunk: values.take(chunk.indices.to_numpy()), np.int32)

        length = pc.utf8_length(spelled).to_numpy()
        if length.min() == 0:
            raise self.fault(int(by_row(length).argmin()), column, "it is empty. Fill it in, or drop the row.")
        if length.max() > MAX_ID_LENGTH:
            problem = f"{length.max():,} characters are past the limit of {MAX_ID_LENGTH:,} an id. Shorten it."
            raise self.fault(int(by_row(length).argmax()), column, problem)
        names = pc.unique(spelled)
        keys = pa.table({"length": pc.utf8_length(names), "name": names})
        names = keys.sort_by([("length", "ascending"), ("name", "ascending")])["name"].combine_chunks()
        return Categorical(by_row(pc.index_in(spelled, names).to_numpy()), names.to_pylist())

    def labels(self, column: int) -> Categorical:
        """Read names, of which spellings that differ in case or spacing are one, shown as the most common."""
        spelled = self.ids(column)
        counts = Counter(dict(zip(spelled.names, tally(spelled.codes, len(spelled.names)).tolist(), strict=True)))
        shown: dict[str, str] = {}
        for name, _ in counts.most_common():
            shown.setdefault(group_key(name), name)
        if "nan" in shown:
            row = int((spelled.codes == spelled.names.index(shown["nan"])).argmax())
            raise self.fault(row, column, f"{shown['nan']!r} is a missing value. Fill it in, or drop the row.")
        names = [shown[key] for key in sorted(shown, key=_natural)]
        return Categorical(spelled.index_in(names, group_key), names)

    def numbers(self, column: int, allow_empty: bool = False) -> Floats:
        """Read finite numbers. With `allow_empty`, an empty cell is NaN."""
        values = self.data[column]
        try:
            if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
                values = self._text(column)
            semicolons = bool(self.text and self.text.separator == ";")
            return to_numbers(values, self.layout.decimal, semicolons, allow_empty)
        except BadNumberError as error:
            raise self.fault(error.row, column, error.problem + self._pair(error.row)) from None

    def _pair(self, row: int) -> str:
        named = [(role, self.find(role)) for role in ("user", "item")]
        found = [f"{role} {self.data[k][row].as_py()!r}" for role, k in named if k is not None]
        return f" The row is for {' and '.join(found)}." if found else ""

    def _text(self, column: int) -> pa.ChunkedArray:
        return as_id_text(self.data[column])


def _plain_numbers(text: pa.ChunkedArray) -> Categorical | None:
    """Code ids that are all small whole numbers, written the one plain way. It spares hashing millions of them."""
    if len(text) < _MANY_ROWS or text.null_count:
        return None
    try:
        numbers = gather(text, lambda chunk: chunk.cast(pa.uint32()).to_numpy(), np.uint32)
    except pa.ArrowInvalid:
        return None
    if numbers.max() > len(text):
        return None
    counts = tally(numbers, int(numbers.max()) + 1)
    present = np.flatnonzero(counts)
    names = pa.array(present).cast(pa.string())
    # Arrow also reads `007` and `0x7`. The one is longer than the plain way, and the other starts with a zero.
    padded = pc.sum(pc.binary_length(text)).as_py() != counts[present] @ pc.binary_length(names).to_numpy()
    if padded or pc.sum(pc.starts_with(text, "0")).as_py() != counts[0]:
        return None
    return Categorical((np.cumsum(counts > 0, dtype=np.int32) - 1)[numbers], names.to_pylist())


def _natural(name: str) -> list[tuple[int, int, str]]:
    return [(0, int(part), part) if part.isdecimal() else (1, 0, part) for part in re.split(r"(\d+)", name)]


def require_groups(names: Sequence[str], what: str, least: int = 2) -> None:
    if len(names) < least:
        raise FairrecError(f"{what} has only one group, {names[0]!r}. Comparing takes at least two.")
    if len(names) > MAX_GROUPS:
        raise FairrecError(
            f"{what} has {len(names):,} groups, past the limit of {MAX_GROUPS}. "
            f"Merge some, or split a numeric column with {setting('threshold')}."
        )
