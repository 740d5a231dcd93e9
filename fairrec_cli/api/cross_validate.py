"""Cross-validate rating methods, ours or anyone's."""

from collections.abc import Sequence
from typing import Any, Unpack

import pandas as pd

from ..evaluation import cross_validation, predictions
from ..evaluation.folds import Split
from ..rating.training import grid, spell_methods
from ..runtime.cluster import open_pool
from ..runtime.results import to_json
from ..tables.columns import Layout
from ..tables.reading import Source
from .keywords import LayoutKeywords, TrainingKeywords, training_from
from .prepare import Task


def folds(task: Task, folds: int = 5, *, seed: int = 0) -> pd.DataFrame:
    """Return the task's ratings with the `fold`, from 1, that each is held out in."""
    return task.ratings().assign(fold=Split(task._task, folds, seed).fold)


def cross_validate(
    task: Task,
    methods: str | Sequence[str] = (),
    *,
    folds: int = 5,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **training: Unpack[TrainingKeywords],
) -> list[dict[str, Any]]:
    """Return a record for each method and setting. The default methods are the paper's three."""
    split = Split(task._task, folds, seed)
    settings = grid(
        task._task, spell_methods([methods] if isinstance(methods, str) else methods), training_from(training)
    )
    with open_pool(jobs, scheduler) as pool:
        results = [result.record for result in cross_validation.cross_validate(split, settings, pool)]
    return [to_json(record) for record in cross_validation.in_order(split, settings, results)]


def score_external(
    task: Task,
    held_out: Source,
    name: str,
    *,
    folds: int = 5,
    seed: int = 0,
    **layout: Unpack[LayoutKeywords],
) -> dict[str, Any]:
    """Return the record of your own predictions: a table of `user, item, prediction`, made with `folds`."""
    return dict(to_json(predictions.score_external(Split(task._task, folds, seed), held_out, name, Layout(**layout))))
