"""The keywords that the library's functions share, and the DataFrames that they return."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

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


def optional_path(name: str | PathLike[str] | None) -> Path | None:
    return None if name is None else Path(name)


def as_frame(parts: "list[pa.Table]") -> "pd.DataFrame":
    """Join tables that have the same columns into one DataFrame."""
    import pyarrow as pa

    frame: pd.DataFrame = pa.concat_tables(parts).to_pandas()
    return frame
