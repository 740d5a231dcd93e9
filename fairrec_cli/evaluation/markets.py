"""A market with its ids, from a task, a model, a file of relevance or the papers' generator."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..data.groups import compact, from_attributes
from ..data.ratings import first_repeat, pair_keys
from ..data.task import Task
from ..papers.published import MARKET_SIZE
from ..papers.synthetic_market import synthetic_relevance
from ..ranking.market import Market, Units, exposure_curve
from ..ranking.relevance import Candidates, Matrix, Relevance
from ..rating.model import FittedModel, fit_model
from ..rating.training import Training
from ..runtime.arrays import Ints, Json, offsets_of
from ..runtime.errors import FairrecError, require
from ..runtime.hashing import fingerprint, id_keys
from ..runtime.spelling import job, setting
from ..tables.columns import Layout
from ..tables.reading import Source, read_table
from ..tables.table import Categorical, require_groups
from ..tables.unpack import inner_path
from .model_relevance import model_relevance

SYNTHETIC_MARKET = "synthetic-market"

Count: TypeAlias = int | Literal["all"] | None


@dataclass(frozen=True)
class MarketSettings:
    """Which pairs take part, and how long lists are. A count of None takes the source's default."""

    users: Count = None
    items: Count = None
    positions: int = 10
    exposure: str = "inverse"
    min_relevance: float = 0.0
    include_rated: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        for count in (self.users, self.items):
            valid = count in (None, "all") or (not isinstance(count, str | None) and count >= 1)
            require(valid, f"{setting('users')} and {setting('items')} must be at least 1, or 'all'.")
        require(self.positions >= 1, f"{setting('positions')} must be at least 1.")
        require(0 <= self.min_relevance < math.inf, f"{setting('min_relevance')} must be a finite number, 0 or more.")
        require(self.seed >= 0, f"{setting('seed')} cannot be negative.")
        exposure_curve(self.exposure, 1)

    def at_paper_size(self) -> "MarketSettings":
        return replace(self, users=self.users or MARKET_SIZE["users"], items=self.items or MARKET_SIZE["items"])

    def pick_users(self, ids: Sequence[str]) -> Ints:
        """A seeded sample."""
        if self.users is None or self.users == "all" or self.users >= len(ids):
            return np.arange(len(ids))
        return np.sort(np.argsort(id_keys(ids, self.seed, "sample"))[: self.users])

    def pick_items(self, merit: NDArray[Any]) -> Ints:
        return np.sort(np.argsort(-merit, kind="stable")[: None if self.items == "all" else self.items])


@dataclass(frozen=True)
class NamedMarket:
    name: str
    data: str
    """What it is: see `published.data_label`."""
    fingerprint: str
    scope: MarketSettings
    market: Market
    user_ids: list[str]
    item_ids: list[str]
    item_group: Categorical | None = None

    @property
    def params(self) -> Json:
        scope = self.scope
        limits = {"min_relevance": float(scope.min_relevance), "include_rated": scope.include_rated}
        return {"exposure": scope.exposure} | limits

    def with_attributes(self, source: Source, sensitive: str, threshold: float | None, layout: Layout) -> "NamedMarket":
        items = Categorical(np.arange(len(self.item_ids)), self.item_ids)
        group = from_attributes(source, layout, sensitive, threshold, {"item": items})[1]
        require_groups(group.names, f"The feature {sensitive!r}", least=1)
        return replace(self, item_group=group)


def _market(relevance: Relevance, scope: MarketSettings, truth: Relevance | None = None) -> Market:
    """Positions beyond the number of items could never be filled."""
    items = relevance.shape[1]
    return Market(relevance, exposure_curve(scope.exposure, min(scope.positions, items)), Units.items(items), truth)


def _names(ids: Sequence[object], index: Ints) -> list[str]:
    return [str(ids[place]) for place in index.tolist()]


def synthetic_catalogue(scope: MarketSettings) -> NamedMarket:
    size = {"users": scope.users, "items": scope.items}
    counts = [MARKET_SIZE[key] if count is None or count == "all" else count for key, count in size.items()]
    observed, truth = synthetic_relevance(counts[0], counts[1], scope.seed)
    market = _market(replace(Matrix.whole(observed), least=scope.min_relevance), scope, Matrix.whole(truth))
    users, items = ([str(number) for number in range(count)] for count in observed.shape)
    return NamedMarket(SYNTHETIC_MARKET, "synthetic", fingerprint(observed), scope, market, users, items)


def task_catalogue(task: Task, scope: MarketSettings) -> NamedMarket:
    model = fit_model(task, "shared", Training(), scope.seed)
    return _from_model(model, task.name, scope.at_paper_size(), task.fingerprint)


def model_catalogue(model: FittedModel, name: str, scope: MarketSettings) -> NamedMarket:
    if model.owner == "event":
        raise FairrecError(
            f"The model {name!r} cannot rank: its group, {model.sensitive!r}, belongs to the event, so a user and "
            f"an item alone do not say which applies. Use {job('predict')}, "
            f"and rank from that with {setting('relevance')}."
        )
    return _from_model(model, name, scope, fingerprint(json.dumps(model.about, sort_keys=True)))


def _from_model(model: FittedModel, name: str, scope: MarketSettings, digest: str) -> NamedMarket:
    users = scope.pick_users(model.user_ids)
    items = scope.pick_items(np.bincount(model.rated_items, minlength=len(model.item_ids)))
    relevance = model_relevance(model, items, scope.include_rated, scope.min_relevance)
    market = _market(relevance if len(users) == len(model.user_ids) else relevance.take(users), scope)
    group = compact(Categorical(model.member_group[items], model.group_names)) if model.owner == "item" else None
    ids = _names(model.user_ids, users), _names(model.item_ids, items)
    return NamedMarket(name, model.about["data"], digest, scope, market, *ids, group)


def relevance_catalogue(source: "Source | NDArray[Any]", scope: MarketSettings, layout: Layout) -> NamedMarket:
    """Read a table of pairs, a matrix, or a `.npy` file, which stays on disk."""
    if isinstance(source, np.ndarray):
        return _from_matrix(source, "relevance", "The matrix", scope)
    if not isinstance(source, str | PathLike):
        return _from_pairs(source, "relevance", scope, layout)
    path = Path(source)
    if path.suffix.lower() != ".npy":
        return _from_pairs(path, inner_path(path).stem, scope, layout)
    try:
        matrix = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError) as error:
        raise FairrecError(f"Cannot read {path} as a matrix of numbers ({error}). Save one with numpy.save.") from error
    return _from_matrix(matrix, path.stem, str(path), scope)


def _from_matrix(matrix: NDArray[Any], name: str, title: str, scope: MarketSettings) -> NamedMarket:
    if matrix.ndim != 2 or not matrix.size or matrix.dtype.kind not in "fiub":
        raise FairrecError(f"{title} must hold users × items of numbers, not {matrix.dtype} of shape {matrix.shape}.")
    digests, merit = [], np.zeros(matrix.shape[1])
    for rows, piece in _market(Matrix.whole(matrix), scope).pieces():
        values = piece.relevance.read().values.reshape(len(rows), -1)
        if not 0 <= values.min() <= values.max() < math.inf:
            user, item = np.argwhere(~((values >= 0) & (values < math.inf)))[0]
            raise FairrecError(
                f"{title}: user {rows[user]} and item {item} have relevance {values[user, item]}. "
                "It must be finite, and 0 or more."
            )
        digests.append(fingerprint(values))
        merit += values.sum(axis=0)
    user_ids = [str(number) for number in range(len(matrix))]
    users, items = scope.pick_users(user_ids), scope.pick_items(merit)
    relevance = Matrix(matrix, users, items if len(items) < len(merit) else None, scope.min_relevance)
    ids = _names(user_ids, users), _names(range(len(merit)), items)
    return NamedMarket(name, "other", fingerprint(*digests), scope, _market(relevance, scope), *ids)


def _from_pairs(source: Source, name: str, scope: MarketSettings, layout: Layout) -> NamedMarket:
    table = read_table(source, layout, ("user", "item", "relevance"))
    user, item = table.ids(table.need("user")), table.ids(table.need("item"))
    value = table.numbers(table.need("relevance"))
    negative = int(value.argmin()) if value.min() < 0 else None
    for row, problem in (
        (negative, f"have relevance {value.min():g}. It cannot be negative: shift it, or drop the row."),
        (first_repeat(user.codes, item.codes), "appear again. Keep one row for each pair."),
    ):
        if row is not None:
            raise FairrecError(f"{table.where(row)}: user {user.at(row)!r} and item {item.at(row)!r} {problem}")
    order = np.argsort(pair_keys(user.codes, item.codes))
    who, what, value = user.codes[order], item.codes[order], value[order]
    digest = fingerprint(json.dumps([user.names, item.names]), who, what, value)
    users, items = scope.pick_users(user.names), scope.pick_items(np.bincount(what, value))
    column = np.full(len(item.names), -1, np.int32)
    column[items] = np.arange(len(items))
    kept = (column[what] >= 0) & (value >= scope.min_relevance)
    offsets = offsets_of(np.bincount(who[kept], minlength=len(user.names)))
    relevance = Candidates(offsets, column[what[kept]], value[kept], len(items)).take(users)
    ids = _names(user.names, users), _names(item.names, items)
    return NamedMarket(name, "other", digest, scope, _market(relevance, scope), *ids)
