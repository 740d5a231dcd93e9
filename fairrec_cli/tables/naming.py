"""What the columns of a text file are called: by its first row, or by their places."""

import re
from dataclasses import replace

import pyarrow.compute as pc

from ..runtime import progress
from ..runtime.errors import FairrecError, setting
from .columns import OWN_FLAGS, VALUE_ROLES, Wanted
from .header import OPENING_LINES
from .numbers import MISSING_MARKERS, looks_like_number
from .table import Table


def name_columns(table: Table, has_header: bool, wanted: Wanted) -> Table:
    """Name numbered columns by their first row if that is a header, and else give the first ones their roles."""
    first_row = [column[0].as_py().strip() for column in table.data.columns]
    numbered = not has_header and _is_numbered_header(table, first_row, wanted)
    if has_header or numbered or _is_foreign_header(table, first_row, wanted):
        if wanted.whole:  # a separator at the end of each line makes a column of nothing
            used = [
                k for k, name in enumerate(first_row) if name or pc.max(pc.ascii_trim_whitespace(table.data[k])).as_py()
            ]
            table, first_row = replace(table, data=table.data.select(used)), [first_row[k] for k in used]
        table = replace(table, data=table.data.slice(1).rename_columns(first_row), rows_above=1)
        return _with_roles(table, wanted, "has only numbers for a header") if numbered and len(table) else table
    return _with_roles(replace(table, has_header=False), wanted, "has no header")


def _is_numbered_header(table: Table, first_row: list[str], wanted: Wanted) -> bool:
    """Whether the first row is the `0,1,2` that pandas writes for unnamed columns. It could also be data."""
    if len(first_row) < 2 or first_row != [str(number) for number in range(len(first_row))] or not wanted.roles:
        return False
    below = table.data.slice(1, OPENING_LINES).columns[:3]
    if "0" in wanted.labels() or any(
        not any(cell.strip().isdecimal() for cell in column.to_pylist()) for column in below
    ):
        return True
    if wanted.layout.user_column is None:
        raise FairrecError(
            f"The first row of {table.name}, {','.join(first_row[:6])}, could be a header or data. If the users come "
            f"first, add {setting('user_column', '0')} for a header, and {setting('user_column', '1')} for data."
        )
    return False


def _is_foreign_header(table: Table, first_row: list[str], wanted: Wanted) -> bool:
    """Whether the first row is all words that we do not know, and has one where a flag says that numbers are."""
    labels = [wanted.layout.named(role) or "" for role in wanted.roles if role in (*VALUE_ROLES, *OWN_FLAGS)]
    columns = [column for label in labels if label.isdecimal() and (column := table.lookup(label)) is not None]
    named = any(first_row[column].lower() not in MISSING_MARKERS for column in columns)
    return named and len(table) > 1 and not any(map(looks_like_number, first_row))


def _with_roles(table: Table, wanted: Wanted, cause: str) -> Table:
    """Call the first columns user, item and value, except those whose role or place a flag gave another column."""
    roles = [role for role in wanted.roles if role in ("user", "item", *VALUE_ROLES)][:3]
    if roles[:2] != ["user", "item"] or len(table.columns) < 2:
        return table
    flagged = {role: column for role in wanted.roles if (column := table.flagged(role)) is not None}
    taken = {*flagged.values(), *(k for name in wanted.names if (k := table.lookup(name)) is not None and k > 1)}
    places = {role: k for k, role in enumerate(roles) if role not in flagged and k not in taken}
    if not places or max(places.values()) >= len(table.columns) or not _starts_with_data(table, flagged | places):
        return table
    if not flagged and _is_matrix(table):
        raise FairrecError(
            f"{table.name} looks like a matrix, with a column for each item. It needs a row for each pair instead: "
            f"{', '.join(roles)}. If it has that, give it a header, or name the {setting('user_column')}."
        )
    if not flagged and len(table.columns) > len(roles) and _counts_rows(table):
        progress.warn(
            f"The first column of {table.name} counts its rows from 0, as an index does, but is taken as the user. "
            f"If the users come second, give the columns' numbers, starting with {setting('user_column', '2')}."
        )
    names = dict(enumerate(table.columns)) | {place: role for role, place in places.items()}
    taken_as = f"its first columns are taken as {', '.join(roles)}"
    progress.note(f"{table.name} {cause}, so " + ("its columns go by their places" if flagged else taken_as) + ".")
    announced = set() if flagged else set(roles)
    return replace(table, data=table.data.rename_columns(list(names.values())), announced=announced)


def _counts_rows(table: Table) -> bool:
    first_cells = table.data[0][:OPENING_LINES].to_pylist()
    return len(first_cells) > 2 and first_cells == [str(row) for row in range(len(first_cells))]


def _starts_with_data(table: Table, places: dict[str, int]) -> bool:
    """A header that we do not know is a row of words. Data has a number in its last role, or ids that come again."""
    role, last = max(places.items(), key=lambda entry: (entry[0] not in ("user", "item"), entry[0] == "item"))
    if looks_like_number(table.data[last][0].as_py()):
        return True
    ids = [table.data[places[owner]] for owner in ("user", "item") if owner in places]
    return role not in VALUE_ROLES and any(pc.index(column[1:], column[0]).as_py() >= 0 for column in ids)


def _is_matrix(table: Table) -> bool:
    """Whether the first columns hold values like the rest, and not ids: fractions, gaps, or a few levels, repeated."""
    rows = list(zip(*(column.to_pylist() for column in table.data.slice(0, OPENING_LINES).columns), strict=True))
    if not all(looks_like_number(cell) for row in rows for cell in row if cell.strip()):
        return False
    if len(rows[0]) > 3 and not rows[0][0] and all(rows[0][1:]):  # the corner between the ids of rows and columns
        return True
    if all(any(re.match(r"\s*-?\d*[.,]\d*[1-9]", row[column]) for row in rows) for column in (0, 1)):
        return True
    ids, values = ({cell for row in rows for cell in row[part]} for part in (slice(2), slice(2, None)))
    repeats = len({row[:2] for row in rows}) < len(rows)
    return len(rows[0]) > 3 and ids <= values and (repeats or "" in ids or len(rows[0]) > 2 * len(values))
