"""Structs and arrays, as Spark and JSON have them: a column for each field, and a row for each item of an array."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..runtime.arrays import Ints, offsets_of, places_in_runs
from .columns import TableSpec, plain, usual_names
from .table import Table
from .unpack import within_limit

_NAMES_OF_IDS = usual_names("user", "item")


def unnested(table: Table, spec: TableSpec) -> Table:
    """Return a table with the nested columns flattened, if the job may need what they hold.

    A struct's fields get dotted names, such as `input.userId`. If the items or the users are in an array, each entry
    gets a row, with those of the arrays that run beside it.
    """
    if not _needs_flattening(table, spec):
        return table
    fields = [field for named in zip(table.columns, table.data.columns, strict=True) for field in _fields(*named)]
    flat = replace(
        table,
        data=pa.table([column for _, column in fields], [name for name, _ in fields]),
        short_names={name: _short_name(name, column.type) for name, column in fields},
        as_given=table.as_given or (lambda: table.data),
    )
    ids = map(flat.peek, ("item", "user") if spec.of_pairs else ())
    leading = next((column for column in ids if column is not None and _is_array(flat.data[column].type)), None)
    return flat if leading is None else _with_row_for_each_entry(flat, leading, spec)


def as_arrays(values: pa.Array, lengths: Ints) -> pa.Array:
    """Cut values into arrays of these lengths."""
    return pa.LargeListArray.from_arrays(offsets_of(lengths), values)


def _needs_flattening(table: Table, spec: TableSpec) -> bool:
    plain_columns = {column for column, kind in enumerate(table.data.schema.types) if not pa.types.is_nested(kind)}
    if len(plain_columns) == len(table.columns) or not spec.roles:
        return False
    ids = {table.peek(role) for role in ("user", "item") if role in spec.roles}
    named = filter(None, [*spec.labels(), spec.layout.score_column])
    return not ids <= plain_columns or any("." in str(name) for name in named)


def _is_array(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and not pa.types.is_map(kind)


def _lengths(arrays: pa.ChunkedArray) -> Ints:
    return np.asarray(pc.list_value_length(arrays).fill_null(0))


def _fields(name: str, column: pa.ChunkedArray) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Yield a column for each field of a struct. An array of structs gives an array for each."""
    if pa.types.is_struct(column.type):
        for field, values in zip(column.type, column.flatten(), strict=True):
            yield from _fields(f"{name}.{field.name}", values)
    elif _is_array(column.type) and pa.types.is_struct(column.type.value_type):
        for dotted, values in _fields(name, pc.list_flatten(column)):
            yield dotted, pa.chunked_array([as_arrays(values.combine_chunks(), _lengths(column))])
    else:
        yield name, column


def _short_name(name: str, kind: pa.DataType) -> str:
    """An array goes by the singular of its last name. A struct's other fields do so only if they are ids.

    That is because `item.rank` and `user.score` are seldom the rank and the score of a pair.
    """
    last = plain(name.rpartition(".")[2])
    if not _is_array(kind):
        return last if last in _NAMES_OF_IDS else ""
    if re.fullmatch("recs|recommendations|recommended", last):
        return "item"
    return re.sub("^recommended|(?<!star)s$", "", last)


def _with_row_for_each_entry(table: Table, leading: int, spec: TableSpec) -> Table:
    """Arrays of other lengths than the leading one, such as a user's tags, are left out, unless the job needs them."""
    lengths = _lengths(table.data[leading])
    parents = np.repeat(np.arange(len(table)), lengths)
    ordering = set(map(table.peek, ("position", "score") if "position" in spec.roles else ()))
    needed = {*map(table.peek, spec.roles), *map(table.lookup, spec.names), *ordering}
    arrays = {column for column, kind in enumerate(table.data.schema.types) if _is_array(kind)}
    for column in sorted(arrays):
        if (differs := _lengths(table.data[column]) != lengths).any():
            if column in needed:
                problem = f"its length is not that of {table.columns[leading]!r}. Give it an entry for each of those."
                raise table.fault(int(differs.argmax()), column, problem)
            arrays.remove(column)
    kept = [k for k, kind in enumerate(table.data.schema.types) if k in arrays or not pa.types.is_nested(kind)]
    columns = (pc.list_flatten(table.data[k]) if k in arrays else _repeated(table.data[k], parents) for k in kept)
    data = pa.table(list(within_limit(columns, table.name, lambda one: one.nbytes)), [table.columns[k] for k in kept])
    if "position" in spec.roles and not arrays & {*ordering, table.peek("user")}:
        data = data.append_column("position", pa.array(places_in_runs(lengths) + 1))
    return replace(table, data=data, rows=parents if table.rows is None else table.rows[parents])


def _repeated(column: pa.ChunkedArray, parents: Ints) -> pa.ChunkedArray:
    """Repeated text may pass the 2 GB that its usual type holds."""
    return (column.cast(pa.large_string()) if column.type == pa.string() else column).take(parents)
