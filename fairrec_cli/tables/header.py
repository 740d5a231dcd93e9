"""The header of a text file: which line it is, and what the columns are called if there is none."""

import re
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from ..runtime import notices
from ..runtime.errors import FairrecError, setting
from .columns import OWN_FLAGS, SEPARATORS, VALUE_ROLES, TableSpec, plain
from .shapes import require_pairs_by_place
from .table import Table
from .values import MISSING_MARKERS, looks_like_number

HEAD_LINES = 100
"""How many of a file's first lines are searched for its header."""


def find_header(lines: list[str], spec: TableSpec) -> int | None:
    """Return the line that names the most wanted columns. Spaces set names apart only if no other mark does."""
    marks, known = spec.layout.separator_mark() or SEPARATORS, spec.known_names()
    rows = [re.split(f"[{re.escape(marks)}]", line) for line in lines]
    if (header := _best_row(rows, known)) is not None or spec.layout.separator:
        return header
    return _best_row([row if len(row) > 1 else row[0].split() for row in rows], known)


def _best_row(cells: list[list[str]], known: dict[str, str]) -> int | None:
    """Return the row with names for the most uses, and then the most fields, if it is a header.

    One name alone may be a value, as `film` is in `1,10,5,film`. Its row is a header only if no other row has
    that word, none above is as wide, and it holds no number, unless the name comes first, as it does in a matrix.
    """
    rows = [[field for cell in row if (field := cell.strip(' "'))] for row in cells]
    names = [known.keys() & set(map(plain, row)) for row in rows]
    uses = [len({known[name] for name in found}) for found in names]
    best = max(range(len(rows)), key=lambda index: (uses[index], len(rows[index])))
    if uses[best] != 1:
        return best if uses[best] else None
    alone = sum(bool(found & names[best]) for found in names) == 1
    widest = all(len(row) < len(rows[best]) for row in rows[:best])
    wordy = plain(rows[best][0]) in known or not any(map(looks_like_number, rows[best]))
    return best if alone and widest and wordy else None


def name_columns(table: Table, has_header: bool, spec: TableSpec) -> Table:
    """Name numbered columns by their first row if that is a header, and else give the first ones their roles."""
    first_row = [column[0].as_py().strip() for column in table.data.columns]
    numbered = not has_header and _is_numbered_header(table, first_row, spec)
    if not (has_header or numbered or _is_foreign_header(table, first_row, spec)):
        return _with_roles(replace(table, has_header=False), spec, "has no header")
    is_underlined = len(table) > 1 and all(
        re.fullmatch(r"\s*-+\s*", column[1].as_py()) for column in table.data.columns
    )
    data = table.data.slice(1 + is_underlined).rename_columns(first_row)
    if spec.whole:  # a separator at the end of each line makes a column of nothing
        data = data.select([k for k, name in enumerate(first_row) if name or _has_text(data[k])])
    table = replace(table, data=data, rows_above=1 + is_underlined)
    return _with_roles(table, spec, "has only numbers for a header") if numbered and len(table) else table


def _has_text(column: pa.ChunkedArray) -> bool:
    return bool(pc.max(pc.ascii_trim_whitespace(column)).as_py())


def _is_numbered_header(table: Table, first_row: list[str], spec: TableSpec) -> bool:
    """Whether the first row is the `0,1,2` that pandas writes for unnamed columns. It could also be data."""
    if len(first_row) < 2 or first_row != [str(number) for number in range(len(first_row))] or not spec.roles:
        return False
    below = table.data.slice(1, HEAD_LINES).columns[:3]
    if "0" in spec.labels() or any(
        not any(cell.strip().isdecimal() for cell in column.to_pylist()) for column in below
    ):
        return True
    if spec.layout.user_column is None:
        raise FairrecError(
            f"The first row of {table.name}, {','.join(first_row[:6])}, could be a header or data. If the users come "
            f"first, add {setting('user_column', '0')} for a header, and {setting('user_column', '1')} for data."
        )
    return False


def _is_foreign_header(table: Table, first_row: list[str], spec: TableSpec) -> bool:
    """Whether the first row is all words that we do not know, and has one where a flag says that numbers are."""
    labels = [spec.layout.named(role) or "" for role in spec.roles if role in (*VALUE_ROLES, *OWN_FLAGS)]
    columns = [column for label in labels if label.isdecimal() and (column := table.lookup(label)) is not None]
    named = any(first_row[column].lower() not in MISSING_MARKERS for column in columns)
    return named and len(table) > 1 and not any(map(looks_like_number, first_row))


def _with_roles(table: Table, spec: TableSpec, cause: str) -> Table:
    """Call the first columns user, item and value, except those whose role or place a flag gave another column."""
    roles = [role for role in spec.roles if role in ("user", "item", *VALUE_ROLES)][:3]
    if roles[:2] != ["user", "item"] or len(table.columns) < 2:
        return table
    flagged = {role: column for role in spec.roles if (column := table.flagged(role)) is not None}
    taken = {*flagged.values(), *(k for name in spec.names if (k := table.lookup(name)) is not None and k > 1)}
    places = {role: k for k, role in enumerate(roles) if role not in flagged and k not in taken}
    if not places or max(places.values()) >= len(table.columns) or not _starts_with_data(table, flagged | places):
        return table
    require_pairs_by_place(table, roles, flagged)
    taken_as = "its columns go by their places" if flagged else f"its first columns are taken as {', '.join(roles)}"
    notices.note("no-header", f"{table.name} {cause}, so {taken_as}.")
    names = dict(enumerate(table.columns)) | {place: role for role, place in places.items()}
    return replace(table, data=table.data.rename_columns(list(names.values())))


def _starts_with_data(table: Table, places: dict[str, int]) -> bool:
    """A header that we do not know is a row of words. Data has a number in its last role, or ids that come again."""
    role, last = max(places.items(), key=lambda entry: (entry[0] not in ("user", "item"), entry[0] == "item"))
    if looks_like_number(table.data[last][0].as_py()):
        return True
    ids = [table.data[places[owner]] for owner in ("user", "item") if owner in places]
    return role not in VALUE_ROLES and any(pc.index(column[1:], column[0]).as_py() >= 0 for column in ids)
