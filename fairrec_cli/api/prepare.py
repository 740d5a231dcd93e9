"""Make a task, or open a stored one."""

from os import PathLike
from pathlib import Path
from typing import Literal, Unpack

import pandas as pd
import pooch
import pyarrow as pa

from ..data.preparing import TaskSettings, prepare_task
from ..data.task import Task as _Task
from ..data.workspace import Workspace
from ..evaluation import predictions
from ..tables.columns import Layout
from ..tables.reading import Source
from .keywords import LayoutKeywords, as_frame


class Task:
    """Ratings with a sensitive feature. Get one from `prepare` or `load_task`."""

    def __init__(self, task: _Task) -> None:
        self._task = task

    def __repr__(self) -> str:
        return f"<Task {self.name!r}: {len(self._task):,} ratings, {len(self._task.group_names)} groups>"

    @property
    def name(self) -> str:
        return self._task.name

    def ratings(self) -> pd.DataFrame:
        """Return the columns `user, item, group, rating`, in the source's order."""
        return as_frame([pa.table(predictions.rating_columns(self._task))])


def prepare(
    source: Source,
    sensitive: str | None = None,
    *,
    name: str | None = None,
    origin: str | PathLike[str] | None = None,
    attributes: "Source | None" = None,
    threshold: float | None = None,
    duplicates: Literal["error", "last", "mean"] = "error",
    scale: tuple[float, float] | None = None,
    **layout: Unpack[LayoutKeywords],
) -> Task:
    """Make a task from a table of ratings, or from the name of a data set, which `origin` may hold."""
    recipe = TaskSettings(
        sensitive,
        name,
        duplicates,
        None if origin is None else Path(origin),
        attributes=attributes,
        threshold=threshold,
        scale=scale,
        layout=Layout(**layout),
    )
    return Task(prepare_task(source, recipe, pooch.os_cache("fairrec")))


def load_task(name: str, workspace: str | PathLike[str] | None = None) -> Task:
    """Open a task that `fairrec prepare` stored."""
    return Task(Workspace.at(workspace).load_task(name))
