"""The keywords that the library's functions share, and the DataFrames that they return."""

import inspect
from collections.abc import Callable
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from ..tables.columns import Layout

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


class LayoutKeywords(TypedDict, total=False):
    """How a table is written, where that cannot be told from it. Each is the keyword of the same flag."""

    encoding: str
    separator: str
    decimal: str
    user_column: str
    item_column: str
    rating_column: str
    score_column: str
    position_column: str
    grade_column: str


def layout_for(function: Callable[..., object], keywords: LayoutKeywords) -> Layout:
    """Make a layout of the keywords that one of the library's functions does not know itself, or refuse them for it."""
    for wrong in sorted(keywords.keys() - LayoutKeywords.__annotations__):
        known = [*LayoutKeywords.__annotations__, *inspect.signature(function).parameters]
        hint = "".join(f". Did you mean {name!r}?" for name in get_close_matches(wrong, known, 1))
        raise TypeError(f"{function.__qualname__}() got an unexpected keyword argument {wrong!r}{hint}")
    return Layout(**keywords)


def optional_path(name: str | PathLike[str] | None) -> Path | None:
    return None if name is None else Path(name)


def as_frame(parts: "list[pa.Table]") -> "pd.DataFrame":
    """Join tables that have the same columns into one DataFrame."""
    import pyarrow as pa

    frame: pd.DataFrame = pa.concat_tables(parts).to_pandas()
    return frame
