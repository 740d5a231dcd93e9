"""One reader for every table, whatever its format: in a file, a folder or a stream, or in memory."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from ..runtime import progress
from ..runtime.errors import FairrecError
from .columns import OWN_FLAGS, Layout, SharedLayout, Wanted, flag_for, rival_of
from .files import is_standard_input
from .formats import folder, frames, read_any, text
from .table import Table
from .unpack import open_input

if TYPE_CHECKING:
    import pandas as pd


class ArrowStream(Protocol):
    """A table that speaks Arrow's interface, as those of Polars, DuckDB and Arrow itself do."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Source: TypeAlias = "str | PathLike[str] | pd.DataFrame | Mapping[str, Any] | ArrowStream"


def read_table(source: Source, layout: Layout, roles: Sequence[str], names: Iterable[str | None] = ()) -> Table:
    """Read a table that should have columns with these roles, such as `user`, and these names.

    A note says which column has which role. Without a header, a file's first columns are its user, item and value.
    """
    (table,) = _read(source, Wanted(layout, tuple(roles), tuple(filter(None, names))))
    return table


def read_batches(
    source: Source, layout: Layout, roles: Sequence[str], names: Iterable[str | None] = ()
) -> Iterator[Table]:
    """As `read_table`, but yield the rows in order, a batch at a time, in memory that does not grow with the file."""
    return _read(source, Wanted(layout, tuple(roles), tuple(filter(None, names)), whole=False))


def parse_table(raw: bytes, name: str, layout: Layout, roles: Sequence[str]) -> Table:
    """As `read_table`, for delimited text that is in memory."""
    wanted = Wanted(layout, tuple(roles))
    (table,) = _introduced(text.read_blocks(iter([raw]), name, "", wanted), name, wanted)
    return table


def _read(source: Source, wanted: Wanted) -> Iterator[Table]:
    if not isinstance(source, str | PathLike):
        yield from _introduced(frames.read(source, wanted), "The DataFrame", wanted)
    elif (path := Path(source)).is_dir() and not is_standard_input(path):
        yield from _introduced(folder.read(path, wanted), str(path), wanted)
    else:
        with open_input(path) as file:
            yield from _introduced(read_any(file, wanted), file.name, wanted)


def _introduced(batches: Iterator[Table], name: str, wanted: Wanted) -> Iterator[Table]:
    """Yield the batches that have rows, and say once which columns have the wanted roles."""
    announced = None
    for batch in filter(len, batches):
        if announced is None:
            announced = batch.announced
            first = replace(batch, reserved=wanted.names)
            first.announce([role for role in wanted.roles if role != "id"])
            _warn_of_doubts(first, wanted.roles)
        yield replace(batch, reserved=wanted.names, announced=announced)
    if announced is None:
        raise FairrecError(f"{name} has no rows. Check that it is the right one.")


def _warn_of_doubts(table: Table, roles: Sequence[str]) -> None:
    """Warn where ids were found by a loose name though another column fits too, or a flag names no column."""
    for role in roles:
        named, column = table.layout.named(role), table.peek(role)
        if role in OWN_FLAGS and named and isinstance(table.layout, SharedLayout) and table.flagged(role) is None:
            progress.warn(f"{table.name} has no column {named!r}, so {flag_for(role)} does not apply to it.")
        if role not in ("user", "item") or column is None or table.flagged(role) is not None:
            continue
        if rival := rival_of(table.columns, column, role, table.reserved, "id" in roles):
            progress.warn(
                f"{table.name}: {table.columns[column]!r} is taken as the {role}, but {rival!r} could be meant. "
                f"Name the right one with {flag_for(role)}."
            )
