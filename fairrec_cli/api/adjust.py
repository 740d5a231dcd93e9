"""Make scores independent of a group."""

from typing import Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..fairness.adjust import adjust_table
from ..fairness.audit import read_scores
from ..tables.columns import Layout
from ..tables.reading import Source
from .audit import _scores
from .keywords import LayoutKeywords


def adjust(
    scores: "Source | ArrayLike",
    sensitive: str | ArrayLike,
    method: Literal["ldt", "quantile"] = "quantile",
    *,
    strength: float = 1.0,
    fit_on: "Source | None" = None,
    threshold: float | None = None,
    **layout: Unpack[LayoutKeywords],
) -> NDArray[np.float64]:
    """Return the scores made independent of a group, in their order. Give the same arguments as to `audit`."""
    table, column = _scores(scores, sensitive, Layout(**layout))
    reference = None if fit_on is None else read_scores(fit_on, table.layout, column)
    return np.asarray(adjust_table(table, column, threshold, method, strength, reference)[0], np.float64)
