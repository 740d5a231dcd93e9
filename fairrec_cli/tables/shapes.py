"""Text tables that would pass for a row for each pair, and are not: matrices, and rows that hold several items."""

import pyarrow.compute as pc

from ..runtime.errors import FairrecError, setting
from .spelling import as_meant
from .table import Table
from .values import has_fractions, is_text, looks_like_number

_ROWS_SEEN, _CELLS_SEEN = 100, 10_000
_CODE = r"[\w-]*\d[\w-]*"
_SURELY_SEVERAL = r"\[.*[\d,'\"].*\]|\d+([,;| ]+\d+){2,}|\d+,? +\d+"
"""`[12, 16]`, `12|16|11` or `12 16`."""
_PERHAPS_SEVERAL = rf"{_CODE}([,;| ]+{_CODE})+"
"""`12|16` may be one key in two parts, and `133 32GB` a name. A title has words without digits."""


def require_pairs_by_place(table: Table, roles: list[str], flagged: dict[str, int]) -> None:
    """Refuse a table without a header whose first columns may not have these roles, unless flags say that they do."""
    rows = list(zip(*(column.to_pylist() for column in table.data.slice(0, _ROWS_SEEN).columns), strict=True))
    if not flagged and _is_matrix(rows):
        raise FairrecError(
            f"{table.name} looks like a matrix, with a column for each item. It needs a row for each pair instead: "
            f"{', '.join(roles)}. If it has that, give it a header, or name the {setting('user_column')}."
        )
    is_wide = not flagged.keys() & {"user", "item"} and _holds_items_side_by_side(rows)
    if is_wide and pc.count_distinct(table.data[0]).as_py() == len(table):
        raise FairrecError(
            f"{table.name} looks like a row for each user, with that user's items side by side. It needs a row for "
            "each pair instead: user, item, and in a list the position. If it has that, give it a header."
        )
    counts_rows = len(rows) > 2 and [row[0] for row in rows] == list(map(str, range(len(rows))))
    if not flagged and len(table.columns) > len(roles) and counts_rows:
        places = " ".join(setting(f"{role}_column", str(place)) for place, role in enumerate(roles[:2], 2))
        raise FairrecError(
            f"The first column of {table.name} counts its rows from 0, so it may be an index or the users. Give the "
            f"file a header, or the columns' numbers: {setting('user_column', '1')} if the users come first, and "
            f"else {places} and so on."
        )


def require_one_item_a_cell(table: Table) -> None:
    """Refuse a table that has a row for each user, and all of that user's items in one cell."""
    user, item = table.peek("user"), table.peek("item")
    if user is None or item is None or not is_text(table.data[item].type):
        return
    first_users = list(map(str, table.data[user][:_ROWS_SEEN].to_pylist()))
    if len(set(first_users)) < len(first_users):
        return
    cells = as_meant(pc.utf8_trim_whitespace(table.data[item][:_CELLS_SEEN]).combine_chunks())
    ways_out = {_SURELY_SEVERAL: "rename it"}
    if table.flagged("item") is None:
        ways_out[_PERHAPS_SEVERAL] = f"say so by naming its column with {setting('item_column')}"
    for pattern, way_out in ways_out.items():
        row = pc.index(pc.match_substring_regex(cells, f"^({pattern})$"), True).as_py()
        if row >= 0 and len(table.ids(user).names) == len(table):
            problem = (
                f"{cells[row].as_py()!r:.60} looks like several items in one cell. Give the table a row for each pair "
                f"of a user and an item, or hold them as an array in Parquet or JSON Lines. If it is one id, {way_out}."
            )
            raise table.fault(row, item, problem)


def _is_matrix(rows: list[tuple[str, ...]]) -> bool:
    """Whether the first columns hold values like the rest, and not ids: fractions, gaps, or a few levels, repeated."""
    if not all(looks_like_number(cell) for row in rows for cell in row if cell.strip()):
        return False
    if len(rows[0]) > 3 and not rows[0][0] and all(rows[0][1:]):  # the corner between the ids of rows and columns
        return True
    if all(has_fractions(row[column] for row in rows) for column in (0, 1)):
        return True
    ids, values = ({cell for row in rows for cell in row[part]} for part in (slice(2), slice(2, None)))
    repeats = len({row[:2] for row in rows}) < len(rows)
    return len(rows[0]) > 3 and ids <= values and (repeats or "" in ids or len(rows[0]) > 2 * len(values))


def _holds_items_side_by_side(rows: list[tuple[str, ...]]) -> bool:
    """Whether each later column is like the second: of its kind, about as long and as varied. No rating or time is."""
    _, items, *others = ({cell.strip() for cell in column} - {""} for column in zip(*rows, strict=True))

    def is_like_items(cells: set[str]) -> bool:
        kinds = {(looks_like_number(cell), "." in cell or "," in cell) for cell in cells | items}
        return len(kinds) == 1 and abs(max(map(len, cells)) - max(map(len, items))) <= (len(rows) > 10)

    others = list(filter(None, others))
    varied = bool(items and others) and len(others[0]) > max(1, len(items) // 2)
    return varied and len(rows) > 2 and all(map(is_like_items, others))
