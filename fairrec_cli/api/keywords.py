"""The keywords that several of the library's functions share, and the DataFrames that they return."""

from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np
import pandas as pd
import pyarrow as pa

from ..rating.training import Training


class LayoutKeywords(TypedDict, total=False):
    encoding: str
    separator: str
    decimal: str
    user_column: str
    item_column: str
    rating_column: str
    score_column: str


class TrainingKeywords(TypedDict, total=False):
    factors: int | Sequence[int]
    reg: float | Sequence[float]
    eta: float | Sequence[float]
    strength: float | Sequence[float]
    epochs: int
    learning_rate: float
    tune: bool
    clip: bool


def training_from(options: TrainingKeywords) -> Training:
    given: dict[str, Any] = dict(options)
    return Training(
        **given | {key: np.ravel(given[key]).tolist() for key in given.keys() & {"factors", "reg", "eta", "strength"}}
    )


def as_frame(parts: list[pa.Table]) -> pd.DataFrame:
    frame: pd.DataFrame = pa.concat_tables(parts).to_pandas()
    return frame
