"""Tables in memory: a DataFrame, a mapping of columns, or anything that speaks Arrow's interface, as Polars does."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ...runtime.errors import FairrecError
from ..columns import Wanted, plain
from ..table import Table
from .batches import ROWS_PER_BATCH, as_tables

if TYPE_CHECKING:
    import pandas as pd


def read(source: Any, wanted: Wanted) -> Iterator[Table]:
    import pandas as pd

    speaks_arrow = hasattr(source, "__arrow_c_stream__") or hasattr(source, "__arrow_c_array__")
    try:
        if speaks_arrow and not isinstance(source, pd.DataFrame | pd.Series):
            data = pa.table(source)
        else:
            data = _from_pandas(pd.DataFrame(source), wanted)
    except (TypeError, ValueError) as error:
        raise FairrecError(f"That is not a table ({error}). Give a DataFrame, or columns of one length.") from error
    parts = [data] if wanted.whole else map(pa.table, data.to_batches(ROWS_PER_BATCH))
    return as_tables("The DataFrame", parts, wanted)


def _from_pandas(frame: "pd.DataFrame", wanted: Wanted) -> pa.Table:
    """The levels of the index come first, if they are wanted and no column has their name."""
    sought = wanted.known_names().keys() - {plain(str(name)) for name in frame.columns}
    levels = [(name, frame.index.get_level_values(k)) for k, name in enumerate(frame.index.names) if name is not None]
    named = [(name, level.to_series()) for name, level in levels if plain(str(name)) in sought] + list(frame.items())
    return pa.table([_as_array(column) for _, column in named], [str(name) for name, _ in named])


def _as_array(column: "pd.Series[Any]") -> pa.Array:
    import pandas as pd

    if isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(column.to_numpy())
    kind = column.cat.categories.dtype if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype
    foreign = isinstance(kind, pd.IntervalDtype | pd.PeriodDtype) or kind.kind == "c"
    if foreign or pd.api.types.is_object_dtype(kind):
        column = column.astype("string")
    return pa.array(column, from_pandas=True)
