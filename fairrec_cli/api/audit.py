"""Measure how much scores depend on a group."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ..fairness.audit import audit_table, read_scores
from ..runtime.pool import Threads
from ..tables.columns import Layout
from ..tables.reading import Source
from ..tables.table import Table
from .keywords import LayoutKeywords


def audit(
    scores: "Source | ArrayLike",
    sensitive: str | ArrayLike,
    *,
    threshold: float | None = None,
    unit: str | None = None,
    by: str | None = None,
    seed: int = 0,
    **layout: Unpack[LayoutKeywords],
) -> dict[str, Any]:
    """Measure how much scores depend on a group. Give a table and a column's name, or two arrays."""
    table, column = _scores(scores, sensitive, Layout(**layout), unit, by)
    with Threads() as pool:
        return audit_table(table, column, threshold, unit, by, seed, pool)


def _scores(scores: Any, sensitive: Any, layout: Layout, *names: str | None) -> tuple[Table, str]:
    if not isinstance(sensitive, str):
        scores, sensitive = {"score": np.asarray(scores), "group": np.asarray(sensitive)}, "group"
    return read_scores(scores, layout, sensitive, *names), sensitive
