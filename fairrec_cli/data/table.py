"""One reader for every table: a file or a DataFrame in, checked ids, groups and numbers out."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core import progress
from ..core.arrays import Floats, Ints, tally
from ..core.errors import FairrecError
from ..core.limits import MAX_GROUPS, MAX_ID_LENGTH, require_unpackable
from . import delimited
from .columns import USUAL_NAMES, Layout, flag_for, match, plain
from .numbers import NUMBER, BadNumberError, gather, to_numbers
from .unpack import format_suffix, read_file

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "str | PathLike[str] | pd.DataFrame | Mapping[str, Any]"


class Coded(NamedTuple):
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

    def __len__(self) -> int:
        return int(self.data.num_rows)

    @property
    def columns(self) -> list[str]:
        return list(self.data.column_names)

    def find(self, role: str) -> int | None:
        """Return the column with a role, such as `user`: the one that a flag names, or else a usual name."""
        if named := self.layout.named(role):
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
        hint = " If that should be several, name the --separator." if len(self.columns) == 1 else ""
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
        return replace(self, data=self.data.take(rows), rows=rows)

    def where(self, row: int) -> str:
        row = int(row if self.rows is None else self.rows[row])
        return f"{self.name}, " + (f"line {self.text.line_of(row)}" if self.text else f"row {row + 1}")

    def fault(self, row: int, column: int, problem: str) -> FairrecError:
        return FairrecError(f"{self.where(row)}, column {self.columns[column]!r}: {problem}")

    def ids(self, column: int) -> Coded:
        """Read text, without the spaces around it. Whole numbers sort by value, as they go by length first."""
        encoded = pc.dictionary_encode(self._text(column), null_encoding="encode")  # its chunks share a dictionary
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
        return Coded(by_row(pc.index_in(spelled, names).to_numpy()), names.to_pylist())

    def labels(self, column: int) -> Coded:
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
        return Coded(spelled.index_in(names, group_key), names)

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
        values = self.data[column]
        try:
            if pa.types.is_floating(values.type):  # as pandas holds whole numbers beside missing ones
                values = pc.if_else(pc.is_nan(values), None, values)
                if pc.all(pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**62))).as_py():
                    values = values.cast(pa.int64())
            return values if values.type == pa.large_string() else values.cast(pa.string())
        except pa.ArrowException as error:
            raise self.fault(0, column, f"it holds {values.type}, not text or numbers. Convert it.") from error


def _natural(name: str) -> list[tuple[int, int, str]]:
    return [(0, int(part), part) if part.isdecimal() else (1, 0, part) for part in re.split(r"(\d+)", name)]


def require_groups(names: Sequence[str], what: str, least: int = 2) -> None:
    if len(names) < least:
        raise FairrecError(f"{what} has only one group, {names[0]!r}. Comparing takes at least two.")
    if len(names) > MAX_GROUPS:
        raise FairrecError(
            f"{what} has {len(names):,} groups, past the limit of {MAX_GROUPS}. "
            "Merge some, or split a numeric column with --threshold."
        )


def read_table(source: Source, layout: Layout, roles: Sequence[str], names: Iterable[str | None] = ()) -> Table:
    """Read a table that should have columns with these roles and names.

    Without a header, a file's first columns take the roles in order, and a note says so.
    """
    if not isinstance(source, str | PathLike):
        table = Table("The DataFrame", _from_frame(source), layout)
    elif format_suffix(path := Path(source)) in (".parquet", ".pq"):
        table = Table(str(path), _from_parquet(path), layout)
    else:
        table = parse_table(read_file(path), str(path), layout, roles, names)
    if not len(table):
        raise FairrecError(f"{table.name} has no rows. Check that it is the right one.")
    return table


def parse_table(raw: bytes, name: str, layout: Layout, roles: Sequence[str], names: Iterable[str | None] = ()) -> Table:
    given = {plain(label) for label in (*names, *map(layout.named, roles)) if label and not label.isdecimal()}
    known = given.union(*(tier for role in roles for tier in USUAL_NAMES[role]))
    data, text = delimited.parse(raw, name, layout, known)
    table = Table(name, data, layout, text)
    if text.has_header or not len(table) or list(roles[:2]) != ["user", "item"] or len(roles) > data.num_columns:
        return table
    # An unknown header would be a row of words, where a row of data has a number last.
    last = data[len(roles) - 1][0].as_py().strip().replace(",", ".")
    if not re.fullmatch(NUMBER, last) or any(map(layout.named, roles)):
        return table
    progress.note(f"{name} has no header, so its first columns are taken as {', '.join(roles)}.")
    return replace(table, data=data.rename_columns([*roles, *table.columns[len(roles) :]]))


def _from_parquet(path: Path) -> pa.Table:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(read_file(path)))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        require_unpackable(max(sum(group.total_byte_size for group in groups), file.metadata.num_rows), str(path))
        return file.read().replace_schema_metadata()
    except (pa.ArrowException, OSError) as error:
        raise FairrecError(f"Cannot read {path} as Parquet: {error} Get a whole copy.") from error


def _from_frame(source: "pd.DataFrame | Mapping[str, Any]") -> pa.Table:
    import pandas as pd

    try:
        frame = pd.DataFrame(source)
    except (TypeError, ValueError) as error:
        raise FairrecError(f"That is not a table ({error}). Give a DataFrame, or columns of one length.") from error
    columns = [column.astype("string") if column.dtype == object else column for _, column in frame.items()]
    return pa.table([pa.array(column, from_pandas=True) for column in columns], list(map(str, frame.columns)))
