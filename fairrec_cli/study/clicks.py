"""From a log of clicks to scores: split it by time, and fit `implicit`'s alternating least squares to its start."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from ..data.pairs import pair_keys
from ..measure.interactions import Interactions, read_hits
from ..runtime import notices, progress
from ..runtime.arrays import Mask
from ..runtime.errors import FairrecError, import_extra, require, setting
from ..tables.columns import Layout
from ..tables.table import Table
from ..tables.times import TIME_NAMES, order_in_time
from ..tables.writing import id_column

_PARTS = ("training", "calibration", "test")


@dataclass(frozen=True)
class ClickSettings:
    """How a log is split and scored. Each field has the name of its key."""

    split: tuple[float, float, float] = (0.7, 0.1, 0.2)
    """The shares of the clicks for training, calibration and test."""
    time_column: str | int | None = None
    factors: int = 64
    reg: float = 0.05
    epochs: int = 15

    def __post_init__(self) -> None:
        require(
            min(self.split) > 0 and math.isclose(sum(self.split), 1, abs_tol=1e-6) and self.split[0] > self.split[1],
            f"{setting('split')} takes the shares for training, calibration and test. They must be above 0 and add up "
            "to 1, with more for training than for calibration.",
        )
        require(
            min(self.factors, self.epochs) >= 1, f"{setting('factors')} and {setting('epochs')} must be at least 1."
        )
        require(0 < self.reg < math.inf, f"{setting('reg')} must be a finite number above 0.")


@dataclass(frozen=True)
class ClickSplit:
    """A log's clicks, in three spans of time. The later two have only the users of the first."""

    training: Interactions
    calibration: Interactions
    test: Interactions


def split_by_time(path: Path, layout: Layout, settings: ClickSettings) -> ClickSplit:
    """Read a log. A pair counts at its first click, and clicks at one time stay on one side of each cut."""
    named = [] if settings.time_column is None else [str(settings.time_column)]
    clicks, table = read_hits(path, layout, named or TIME_NAMES)
    column = table.column(named[0]) if named else _time_column(table)
    time = order_in_time(table, column)
    by_time = np.argsort(time, kind="stable")
    is_first = np.zeros(len(time), bool)
    is_first[by_time[np.unique(pair_keys(clicks.user.codes, clicks.item.codes)[by_time], return_index=True)[1]]] = True
    ends = np.quantile(time[is_first], np.cumsum(settings.split[:2]), method="inverted_cdf")
    part = ends.searchsorted(time)
    is_known = np.isin(clicks.user.codes, clicks.user.codes[part == 0])
    rows: list[Mask] = [is_first & is_known & (part == number) for number in range(len(_PARTS))]
    for name, own in zip(_PARTS, rows, strict=True):
        if not own.any():
            raise FairrecError(
                f"No click of {table.name} is left for {name}, when it is split by {table.columns[column]!r}. It "
                "needs many different times, and users who click both early and late. "
                f"Check that column, and {setting('split')}."
            )
    last, cut = (table.data[column][int((time == end).argmax())].as_py() for end in ends)
    notices.note(
        "clicks-split",
        f"{table.name} is split by {table.columns[column]!r}: {rows[0].sum():,} clicks up to {last} for training, "
        f"{rows[1].sum():,} up to {cut} for calibration, and {rows[2].sum():,} for the test. Left out are "
        f"{(~is_first).sum():,} repeats, and {(is_first & ~is_known).sum():,} clicks of users who came later.",
    )
    names = [f"the {name} clicks of {table.name}" for name in _PARTS]
    return ClickSplit(*(replace(clicks.take(own), name=name) for name, own in zip(names, rows, strict=True)))


def _time_column(table: Table) -> int:
    found = [column for column in map(table.lookup, TIME_NAMES) if column is not None]
    if len(found) != 1:
        raise FairrecError(
            f"{table.name} must have one column of times, such as 'time'. It has: {', '.join(table.columns[:30])}. "
            f"Name it with {setting('time_column')}."
        )
    return found[0]


def as_table(rows: Interactions) -> Table:
    """Return `user, item`."""
    user, item = (id_column(ids.names, ids.codes) for ids in (rows.user, rows.item))
    return Table(rows.name, pa.table({"user": user, "item": item}), Layout())


def fit_factors(training: Interactions, settings: ClickSettings, seed: int, threads: int) -> dict[str, Any]:
    """Return the users' and the items' factors with their ids, as `rank` takes them."""
    als = import_extra("implicit.cpu.als", "clicks", f"Scoring {setting('clicks')}")
    from threadpoolctl import threadpool_limits

    user, item = training.user, training.item
    matrix = csr_matrix((np.ones(len(user.codes), np.float32), (user.codes, item.codes)))
    with threadpool_limits(1, "blas"), progress.stage("Training the recommender"):
        model = als.AlternatingLeastSquares(
            settings.factors, settings.reg, iterations=settings.epochs, num_threads=threads, random_state=seed
        )
        model.fit(matrix, show_progress=False)
    factors = {"user_factors": model.user_factors, "item_factors": model.item_factors}
    return factors | {"user_ids": user.names, "item_ids": item.names}
