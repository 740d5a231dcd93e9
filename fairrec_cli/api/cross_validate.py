"""Cross-validate rating methods, ours or anyone's."""

from collections import deque
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from ..data.records import RecordStore
from ..papers.published import task_label
from ..rating.cross_validation import external_record, in_order, prediction_table, run_and_store
from ..rating.folds import Split
from ..rating.methods import Choices, chosen_methods, grid, warn_of_idle_choices
from ..rating.record import RunRecord, warn_of_constants
from ..runtime.cluster import open_pool
from ..runtime.results import to_json
from ..tables.columns import Layout
from ..tables.files import require_outputs
from ..tables.reading import Source
from ..tables.writing import require_table_path, write_table
from .keywords import LayoutKeywords, layout_for, optional_path
from .task import Task

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


def folds(task: Task, folds: int = 5, *, seed: int = 0) -> "pd.DataFrame":
    """Deal a task's ratings into folds, as `cross_validate` does, so that your own method can use the same.

    Args:
        task: The ratings.
        folds: How many folds.
        seed: Decides the deal, together with the ids alone.

    Returns:
        The columns `user, item, group, rating`, and the `fold`, from 1, in which each rating is held out.

    Example:
        >>> training = fairrec.folds(task).query("fold != 1")
        >>> shared = fairrec.train(task, "shared", without_fold=1)  # fairrec's model of the same rows
    """
    return task.ratings().assign(fold=_split(task, folds, seed).fold)


def cross_validate(
    task: Task,
    methods: str | Sequence[str] = (),
    *,
    folds: int = 5,
    factors: int | Sequence[int] | None = None,
    reg: float | Sequence[float] | None = None,
    eta: float | Sequence[float] | None = None,
    strength: float | Sequence[float] | None = None,
    epochs: int | None = None,
    learning_rate: float | None = None,
    tune: bool = False,
    clip: bool = False,
    predictions: str | PathLike[str] | None = None,
    seed: int = 0,
    workspace: str | PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> list[dict[str, Any]]:
    """Measure the accuracy of rating methods, and how far their held-out predictions depend on the group.

    Several values of `factors`, `reg`, `eta` or `strength` make a grid, with a record for each combination.

    Args:
        task: The ratings.
        methods: Any of `baseline`, `mean-matching`, `ldt`, `shared`, `bhattacharyya`, `mutual-information` and
            `quantile`, or `all`. The default is the first three, which are the paper's.
        folds: How many folds.
        factors: The number of latent factors. The default suits the task.
        reg: The weight of the ridge on biases and factors. The default suits the task.
        eta: The weight of the penalty, for the methods that have one. The default is 100.
        strength: How much of the way `ldt` and `quantile` move each prediction, from 0 to the default of 1.
        epochs: How often training visits each rating. The default is 30, or 60 below 200,000 ratings.
        learning_rate: The size of the first epoch's steps. The default is 0.04.
        tune: Whether to pick `factors` and `reg` on validation data, from those given or else from a usual range.
        clip: Whether to keep predictions within the rating scale.
        predictions: A file to write every held-out prediction to, such as `held-out.parquet`.
        seed: Decides the folds, the starting factors and the resamples behind the intervals.
        workspace: A folder in which to store the records, for `fairrec report`. A grid that was interrupted then goes
            on where it stopped, unless `predictions` are wanted. By default nothing is stored.
        jobs: How many threads, or local Dask workers, to use. By default, one for each core.
        scheduler: The address of a Dask cluster to run on, or `local` to start one.

    Returns:
        A record for each method and setting, as `fairrec run` stores it, with `mae` and `ks` among its keys.

    Example:
        >>> shared, quantile = fairrec.cross_validate(task, ["shared", "quantile"], factors=3)
    """
    choices = dict(locals())
    records = run_methods(
        [task],
        methods,
        choices,
        folds=folds,
        seed=seed,
        predictions=optional_path(predictions),
        store=RecordStore.at(workspace),
        jobs=jobs,
        scheduler=scheduler,
    )
    return [to_json(record) for record in records]


def score_external(
    task: Task,
    held_out: Source,
    name: str,
    *,
    folds: int = 5,
    seed: int = 0,
    workspace: str | PathLike[str] | None = None,
    **layout: Unpack[LayoutKeywords],
) -> dict[str, Any]:
    """Score your own method's held-out predictions as fairrec's are scored.

    Args:
        task: The ratings.
        held_out: A table of `user, item, prediction` for every rating, each made without that rating's fold.
        name: What reports call the method.
        folds: How many folds the predictions were made with. A `fold` column is checked against them.
        seed: The seed of those folds, which also decides the resamples behind the intervals.
        workspace: A folder in which to store the record, for `fairrec report`. By default nothing is stored.
        **layout: How the table is written, where that cannot be told: `encoding`, `separator`, `decimal`, and the
            `user_column`, `item_column` and `score_column`.

    Returns:
        A record like those of `cross_validate`, marked as `external`.

    Example:
        >>> record = fairrec.score_external(task, fairrec.folds(task).assign(prediction=3.0), "always 3")
    """
    table_layout, store = layout_for(score_external, layout), RecordStore.at(workspace)
    record = run_external(task, held_out, name, table_layout, folds=folds, seed=seed, store=store)
    return dict(to_json(record))


def run_methods(
    tasks: Sequence[Task],
    methods: str | Sequence[str],
    choices: Choices,
    *,
    folds: int,
    seed: int,
    predictions: Path | None,
    store: RecordStore,
    jobs: int | None,
    scheduler: str | None,
) -> list[RunRecord]:
    """Cross-validate every method and setting on every task, keeping each record as soon as it is finished."""
    methods = chosen_methods(methods)
    grids = [grid(task._task, methods, choices) for task in tasks]
    warn_of_idle_choices(methods, choices)
    if predictions:
        require_table_path(predictions)
        require_outputs([predictions])
    by_task: list[list[RunRecord]] = []

    def run() -> Iterator["pa.Table"]:
        """Fill `by_task`, and meanwhile yield any predictions that are wanted, so that few are ever held."""
        for task, settings in zip(tasks, grids, strict=True):
            split, finished = _split(task, folds, seed), []
            resume = len(settings) > len(methods) and not predictions
            for record, values in run_and_store(split, settings, pool, store, resume):
                finished.append(record)
                if predictions and values is not None:
                    yield prediction_table(split, record, values)
            by_task.append(in_order(split, settings, finished))

    with open_pool(jobs, scheduler) as pool:
        if predictions:
            write_table(predictions, run(), jobs)
        else:
            deque(run(), maxlen=0)
    for records in by_task:
        warn_of_constants(records)
    return [record for records in by_task for record in records]


def run_external(
    task: Task, held_out: Source, name: str, layout: Layout, *, folds: int, seed: int, store: RecordStore
) -> RunRecord:
    """Score predictions that were made elsewhere, and keep their record."""
    record = store.keep(external_record(_split(task, folds, seed), held_out, name, layout))
    warn_of_constants([record])
    return record


def _split(task: Task, folds: int, seed: int) -> Split:
    return Split(task._task, folds, seed, task_label(task._task))
