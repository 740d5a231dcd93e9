"""Read the tables of what may not be shown: pairs of `user, item`, or items that are hidden from everyone."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..measure.interactions import Interactions
from ..runtime import notices
from ..runtime.errors import FairrecError, require, setting
from ..tables.columns import Layout
from ..tables.files import is_standard_input
from ..tables.locations import is_uri
from ..tables.reading import read_table
from ..tables.table import Table
from ..tables.values import looks_like_number


@dataclass(frozen=True)
class HiddenItems:
    """A table with an item column alone, such as what is out of stock. It may have no rows."""

    name: str
    ids: list[str]


def exclusion_sources(given: Any) -> list[Any]:
    """Return the tables of `exclude`, which is None, one table, or a list of them. Bare ids are refused."""
    if given is None:
        return []
    if isinstance(given, str):
        return [given]
    sources = list(given) if isinstance(given, list | tuple) else [given]
    for source in sources:
        require(
            _is_table(source),
            f"{setting('exclude')} takes tables or their paths, and {source!r:.60} is neither a table nor a file that "
            'exists. Give items to hide from everyone as {"item": ids}, and pairs as {"user": users, "item": items}.',
        )
    return sources


def _is_table(source: Any) -> bool:
    if isinstance(source, str):
        return os.path.exists(source) or is_standard_input(source) or is_uri(source)  # noqa: PTH110 (`Path` raises on a long id)
    signs = "iloc", "tocoo", "__arrow_c_stream__", "__arrow_c_array__"
    return isinstance(source, os.PathLike | Mapping) or any(hasattr(source, sign) for sign in signs)


def read_excluded(source: Any, layout: Layout) -> Interactions | HiddenItems:
    """Read one table of exclusions. Every row counts, even one that says that the user did not click.

    A sparse matrix has a row for each user and a column for each item, as `implicit` is trained on.
    """
    if hasattr(source, "tocoo"):
        stored = source.tocoo()
        source = {"user": stored.row, "item": stored.col}
    table = read_table(source, layout, ("user", "item"), may_be_empty=True)
    # A level of a DataFrame's index is read only if its name is known, but it may hold the users all the same.
    levels = [str(name) for name in source.index.names if name is not None] if hasattr(source, "iloc") else []
    columns = list(dict.fromkeys([*levels, *table.columns]))
    if len(columns) == len(table.columns) == 1:
        return _hidden_items(table)
    if len(columns) > 1 and table.find("user") is None:
        has = f"It has: {', '.join(columns[:30])}." if table.has_header else "No header was recognised in it."
        raise FairrecError(
            f"{table.name} has several columns, but no user column. {has} If it holds pairs, name the users' column "
            f"with {setting('user_column')}, or call it 'user'. To hide all its items from everyone, keep only their "
            "column, under the header 'item'."
        )
    if not len(table):
        raise FairrecError(f"{table.name} has no rows. Check that it is the right one.")
    return Interactions.of(table)


def _hidden_items(table: Table) -> HiddenItems:
    """Take a table's one column for items, unless it has a name that could stand for anything else."""
    if (header := _unknown_header(table)) is not None:
        raise FairrecError(
            f"The only column of {table.name} is called {header!r}, so it may not hold items. "
            "If it does, and they are to be hidden from everyone, give it the header 'item'."
        )
    if not table.has_header:
        notices.note("items-without-header", f"{table.name} has no header, so each of its lines is taken as an item.")
    return HiddenItems(table.name, table.ids(0).names if len(table) else [])


def _unknown_header(table: Table) -> str | None:
    """Return the one column's name unless it is one for items. A word above numbers is a name too."""
    if table.has_header:
        return table.columns[0] if table.find("item") is None else None
    first, *others = table.data[0].to_pylist()
    return first if others and not looks_like_number(first) and all(map(looks_like_number, others)) else None
