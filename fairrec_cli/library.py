"""What the commands do, on DataFrames and arrays. Nothing here prints, or stores a task or a record.

A table is a DataFrame, a mapping of column names to arrays, or a file's path.
"""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
import pandas as pd
import pooch
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from .core.errors import require
from .core.pool import Threads
from .data.columns import Layout
from .data.reading import Source
from .data.table import Table
from .data.task import Task as _Task
from .data.workspace import Workspace
from .experiments import catalogue, crossval, predictions, serving
from .experiments.adjust import adjust_table
from .experiments.audit import audit_table, read_scores
from .experiments.cluster import open_pool
from .experiments.model import FittedModel, fit_model, read_model, save_model
from .experiments.preparing import Recipe, prepare_task
from .experiments.scoring import Split
from .experiments.training import Training, grid, spell_methods
from .experiments.trial import Trial, choose_methods, draw_lists
from .ranking.market import Options
from .ranking.policy import Policy


class _LayoutOptions(TypedDict, total=False):
    encoding: str
    separator: str
    decimal: str
    user_column: str
    item_column: str
    rating_column: str
    score_column: str


class _TrainingOptions(TypedDict, total=False):
    factors: int | Sequence[int]
    reg: float | Sequence[float]
    eta: float | Sequence[float]
    strength: float | Sequence[float]
    epochs: int
    learning_rate: float
    tune: bool
    clip: bool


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
        return _frame([pa.table(predictions.rating_columns(self._task))])


class Model:
    """A trained method. Get one from `train` or `load_model`."""

    def __init__(self, model: FittedModel) -> None:
        self._model = model

    def __repr__(self) -> str:
        return f"<Model {self._model.about['method']} of {self._model.about['task']!r}>"

    def predict(self, pairs: Source, **layout: Unpack[_LayoutOptions]) -> pd.DataFrame:
        """Return the table of pairs with `prediction` and `known` added."""
        result = _frame([self._model.predict(pairs, Layout(**layout))])
        if isinstance(pairs, pd.DataFrame):
            return pairs.assign(prediction=result["prediction"].to_numpy(), known=result["known"].to_numpy())
        return result

    def save(self, path: str | PathLike[str]) -> None:
        save_model(self._model, path)


class Ranking:
    """A policy and its figures. Get one from `rank`."""

    record: dict[str, Any]

    def __init__(self, record: dict[str, Any], source: catalogue.Catalogue, policy: Policy) -> None:
        self.record, self._catalogue, self._policy = record, source, policy

    def __repr__(self) -> str:
        return f"<Ranking by {self.record['method']}: objective {self.record['objective']}, gap {self.record['gap']}>"

    def policy(self) -> pd.DataFrame:
        """Return the columns `user, item, position, probability`."""
        return _frame(list(serving.policy_tables(self._catalogue, self._policy)))

    def lists(self, seed: int = 0) -> pd.DataFrame:
        """Draw one ranking per user, as the columns `user, position, item`."""
        with Threads() as pool:
            drawn, _ = draw_lists(self._catalogue, self._policy, seed, pool)
        return _frame(list(serving.list_tables(self._catalogue, drawn)))

    def evaluate(self, lists: Source, **layout: Unpack[_LayoutOptions]) -> dict[str, Any]:
        """Return the record of other lists, or another policy, on the same market."""
        with Threads() as pool:
            return Trial(self._catalogue, pool).evaluate(*serving.read_policy(lists, self._catalogue, Layout(**layout)))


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
    **layout: Unpack[_LayoutOptions],
) -> Task:
    """Make a task from a table of ratings, or from the name of a data set, which `origin` may hold."""
    recipe = Recipe(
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
    **training: Unpack[_TrainingOptions],
) -> list[dict[str, Any]]:
    """Return a record for each method and setting. The default methods are the paper's three."""
    split = Split(task._task, folds, seed)
    settings = grid(task._task, spell_methods([methods] if isinstance(methods, str) else methods), _training(training))
    with open_pool(jobs, scheduler) as pool:
        results = [result.record for result in crossval.cross_validate(split, settings, pool)]
    return crossval.in_order(split, settings, results)


def score_external(
    task: Task,
    held_out: Source,
    name: str,
    *,
    folds: int = 5,
    seed: int = 0,
    **layout: Unpack[_LayoutOptions],
) -> dict[str, Any]:
    """Return the record of your own predictions: a table of `user, item, prediction`, made with `folds`."""
    return predictions.score_external(Split(task._task, folds, seed), held_out, name, Layout(**layout))


def train(task: Task, method: str, *, seed: int = 0, **training: Unpack[_TrainingOptions]) -> Model:
    """Train one method on all of the task's ratings."""
    return Model(fit_model(task._task, method, _training(training), seed))


def load_model(path: str | PathLike[str]) -> Model:
    """Open a model that `Model.save` or `fairrec train` wrote."""
    return Model(read_model(path))


def audit(
    scores: "Source | ArrayLike",
    sensitive: str | ArrayLike,
    *,
    threshold: float | None = None,
    unit: str | None = None,
    by: str | None = None,
    seed: int = 0,
    **layout: Unpack[_LayoutOptions],
) -> dict[str, Any]:
    """Measure how much scores depend on a group. Give a table and a column's name, or two arrays."""
    table, column = _scores(scores, sensitive, Layout(**layout), unit, by)
    with Threads() as pool:
        return audit_table(table, column, threshold, unit, by, seed, pool)


def adjust(
    scores: "Source | ArrayLike",
    sensitive: str | ArrayLike,
    method: Literal["ldt", "quantile"] = "quantile",
    *,
    strength: float = 1.0,
    fit_on: "Source | None" = None,
    threshold: float | None = None,
    **layout: Unpack[_LayoutOptions],
) -> NDArray[np.float64]:
    """Return the scores made independent of a group, in their order. Give the same arguments as to `audit`."""
    table, column = _scores(scores, sensitive, Layout(**layout))
    reference = None if fit_on is None else read_scores(fit_on, table.layout, column)
    return np.asarray(adjust_table(table, column, threshold, method, strength, reference)[0], np.float64)


def rank(
    relevance: "Task | Model | NDArray[Any] | Source",
    method: str = "auto",
    *,
    users: int | Literal["all"] | None = None,
    items: int | Literal["all"] | None = None,
    positions: int = 10,
    exposure: Literal["inverse", "log", "exp"] = "inverse",
    keep_utility: float | None = None,
    min_relevance: float = 0.0,
    include_rated: bool = False,
    tol: float = 1e-4,
    max_iter: int | None = None,
    eps: float = 1.0,
    attributes: "Source | None" = None,
    sensitive: str | None = None,
    threshold: float | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **layout: Unpack[_LayoutOptions],
) -> Ranking:
    """Rank fairly to items, from a task, a model, a users × items matrix or a table of `user, item, relevance`."""
    require(method != "all", "rank takes a single method.")
    require((attributes is None) == (sensitive is None), "attributes and sensitive go together.")
    scope = catalogue.Scope(users, items, positions, exposure, min_relevance, include_rated, seed)
    options = Options(tol, max_iter, eps, keep_utility)
    if isinstance(relevance, Task):
        source = catalogue.task_catalogue(relevance._task, scope)
    elif isinstance(relevance, Model):
        source = catalogue.model_catalogue(relevance._model, relevance._model.about["task"], scope)
    else:
        source = catalogue.relevance_catalogue(relevance, scope, Layout(**layout))
    if attributes is not None and sensitive is not None:
        source = source.with_attributes(attributes, sensitive, threshold, Layout(**layout))
    (chosen,) = choose_methods([method], source.market, options)
    with open_pool(jobs, scheduler) as pool:
        record, policy = Trial(source, pool).run(chosen, options)
    return Ranking(record, source, policy)


def _training(options: _TrainingOptions) -> Training:
    given: dict[str, Any] = dict(options)
    return Training(
        **given | {key: np.ravel(given[key]).tolist() for key in given.keys() & {"factors", "reg", "eta", "strength"}}
    )


def _scores(scores: Any, sensitive: Any, layout: Layout, *names: str | None) -> tuple[Table, str]:
    if not isinstance(sensitive, str):
        scores, sensitive = {"score": np.asarray(scores), "group": np.asarray(sensitive)}, "group"
    return read_scores(scores, layout, sensitive, *names), sensitive


def _frame(parts: list[pa.Table]) -> pd.DataFrame:
    frame: pd.DataFrame = pa.concat_tables(parts).to_pandas()
    return frame
