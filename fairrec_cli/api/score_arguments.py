"""The arguments of `audit` and `adjust`, whose scores are a table with names of its columns, or arrays."""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.groups import column_names
from ..runtime.errors import FairrecError, require, setting
from ..tables.reading import Source

if TYPE_CHECKING:
    import pandas as pd

ARRAY_COLUMN = "group"
"""The name that an array of groups goes by."""


def as_table(scores: Any, sensitive: Any) -> tuple[Source, tuple[str, ...]]:
    """Return the scores as a table, and its sensitive columns.

    Beside a table, a list of strings names columns. Beside an array of scores, it is each score's group.
    """
    if sensitive is None or isinstance(sensitive, str):
        return scores, column_names(sensitive)
    if not _is_table(scores):
        return _from_arrays(scores, sensitive)
    require(
        isinstance(sensitive, list | tuple) and all(isinstance(name, str) for name in sensitive),
        f"Beside a table, {setting('sensitive')} is the name of a column, or a list of names. "
        "To give the groups as an array, give the scores as one too.",
    )
    return scores, column_names(sensitive)


def _is_table(value: Any) -> bool:
    named_fields = isinstance(value, np.ndarray) and value.dtype.names is not None
    has_columns = hasattr(type(value), "columns") or hasattr(type(value), "schema")
    return isinstance(value, str | PathLike | Mapping) or has_columns or named_fields


def _from_arrays(scores: Any, sensitive: Any) -> tuple[Source, tuple[str, ...]]:
    """Make a table of scores and their groups: one array, or a DataFrame or dict with an array for each feature."""
    import pandas as pd

    features = dict(sensitive.items()) if isinstance(sensitive, Mapping | pd.DataFrame) else {ARRAY_COLUMN: sensitive}
    columns = {str(name): _aligned(values, scores) for name, values in features.items()}
    require("score" not in columns, f"A feature in {setting('sensitive')} cannot be called 'score'. Rename it.")
    table = {name: _by_position(values) for name, values in ({"score": scores} | columns).items()}
    if len({np.shape(values) for values in table.values()}) > 1 or np.ndim(table["score"]) != 1:
        shapes = " and ".join(str(np.shape(values)) for values in table.values())
        raise FairrecError(f"The scores and groups have the shapes {shapes}. Give flat arrays of one length.")
    return table, tuple(columns)


def _aligned(values: Any, scores: Any) -> Any:
    """Put a Series of groups in the order of a Series of scores, by their index."""
    import pandas as pd

    if not (isinstance(values, pd.Series) and isinstance(scores, pd.Series)) or values.index.equals(scores.index):
        return values
    if not (values.index.is_unique and scores.index.isin(values.index).all()):
        raise FairrecError(
            "The scores and the groups are Series whose indexes do not match, so it is unclear which go together. "
            "Give them the same index, or pass `.to_numpy()` of each to pair them by position."
        )
    return values.loc[scores.index]


def _by_position(values: Any) -> "pd.Series[Any] | np.ndarray[Any, Any]":
    """Drop any index, but keep pandas' own types, such as bands and periods, and a mask as missing values."""
    import pandas as pd

    is_masked = isinstance(values, np.ma.MaskedArray) and values.ndim == 1
    if is_masked or isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(values).reset_index(drop=True)
    return np.asarray(values)
