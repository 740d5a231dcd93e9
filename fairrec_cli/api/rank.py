"""Rank fairly, and measure what it costs."""

from typing import Any, Literal, Unpack

import pandas as pd
from numpy.typing import NDArray

from ..evaluation import list_files, markets
from ..evaluation.trial import Trial, choose_methods, draw_lists
from ..ranking.policy import Policy
from ..ranking.solution import SolverSettings
from ..runtime.cluster import open_pool
from ..runtime.errors import require
from ..runtime.pool import Threads
from ..runtime.results import to_json
from ..tables.columns import Layout
from ..tables.reading import Source
from .keywords import LayoutKeywords, as_frame
from .prepare import Task
from .train import Model


class Ranking:
    """A policy and its figures. Get one from `rank`."""

    record: dict[str, Any]

    def __init__(self, record: dict[str, Any], source: markets.NamedMarket, policy: Policy) -> None:
        self.record, self._catalogue, self._policy = record, source, policy

    def __repr__(self) -> str:
        return f"<Ranking by {self.record['method']}: objective {self.record['objective']}, gap {self.record['gap']}>"

    def policy(self) -> pd.DataFrame:
        """Return the columns `user, item, position, probability`."""
        return as_frame(list(list_files.policy_tables(self._catalogue, self._policy)))

    def lists(self, seed: int = 0) -> pd.DataFrame:
        """Draw one ranking per user, as the columns `user, position, item`."""
        with Threads() as pool:
            drawn, _ = draw_lists(self._catalogue, self._policy, seed, pool)
        return as_frame(list(list_files.list_tables(self._catalogue, drawn)))

    def evaluate(self, lists: Source, **layout: Unpack[LayoutKeywords]) -> dict[str, Any]:
        """Return the record of other lists, or another policy, on the same market."""
        with Threads() as pool:
            return dict(
                to_json(
                    Trial(self._catalogue, pool).evaluate(
                        *list_files.read_policy(lists, self._catalogue, Layout(**layout))
                    )
                )
            )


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
    **layout: Unpack[LayoutKeywords],
) -> Ranking:
    """Rank fairly to items, from a task, a model, a users × items matrix or a table of `user, item, relevance`."""
    require(method != "all", "rank takes a single method.")
    require((attributes is None) == (sensitive is None), "attributes and sensitive go together.")
    scope = markets.MarketSettings(users, items, positions, exposure, min_relevance, include_rated, seed)
    options = SolverSettings(tol, max_iter, eps, keep_utility)
    if isinstance(relevance, Task):
        source = markets.task_catalogue(relevance._task, scope)
    elif isinstance(relevance, Model):
        source = markets.model_catalogue(relevance._model, relevance._model.about["task"], scope)
    else:
        source = markets.relevance_catalogue(relevance, scope, Layout(**layout))
    if attributes is not None and sensitive is not None:
        source = source.with_attributes(attributes, sensitive, threshold, Layout(**layout))
    (chosen,) = choose_methods([method], source.market, options)
    with open_pool(jobs, scheduler) as pool:
        record, policy = Trial(source, pool).run(chosen, options)
    return Ranking(to_json(record), source, policy)
