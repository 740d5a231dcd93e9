"""Where the two papers join: a model's predictions, computed block by block, as relevance."""

from dataclasses import dataclass, replace

import numpy as np

from ..fairness.transforms import ScoreMap
from ..ranking.relevance import FORBIDDEN, Block, dense_block
from ..rating.factorisation import Factors
from ..rating.model import FittedModel
from ..rating.sgd import score_grid
from ..runtime.arrays import Floats, Ints, offsets_of, take_runs
from ..runtime.compiled import vector_kernel

_LEAST_RELEVANCE = 0.001


@dataclass(frozen=True)
class _Segment:
    """What one group's model predicts."""

    factors: Factors
    """With the items' table transposed, and cut down to `items`."""
    curve: ScoreMap | None
    items: Ints | None
    """Its items, if groups belong to items."""

    def scores(self, users: Ints | slice) -> Floats:
        model = self.factors
        scores = score_grid(model.users[users], model.items, model.mean, model.unit)
        return self.curve(scores) if self.curve else scores


@dataclass(frozen=True)
class ModelRelevance:
    """Predictions, moved from the rating scale to [0.001, 1]."""

    shape: tuple[int, int]
    segments: tuple[_Segment, ...]
    user_group: Ints
    scale: tuple[float, float]
    least: float
    hidden_offsets: Ints
    hidden_items: Ints
    """What each user has rated, and so may not be shown."""

    @property
    def pairs(self) -> int:
        return self.shape[0] * self.shape[1]

    def take(self, users: Ints) -> "ModelRelevance":
        offsets, rows = take_runs(self.hidden_offsets, users)
        tables = {id(one.factors.users): one.factors.users for one in self.segments}  # groups may share one
        tables = {key: table.take(users, axis=0) for key, table in tables.items()}
        segments = tuple(
            replace(one, factors=replace(one.factors, users=tables[id(one.factors.users)])) for one in self.segments
        )
        shape, hidden = (len(users), self.shape[1]), self.hidden_items[rows]
        return ModelRelevance(shape, segments, self.user_group[users], self.scale, self.least, offsets, hidden)

    def read(self) -> Block:
        if len(self.segments) == 1:
            scores = self.segments[0].scores(slice(None))
        else:
            scores = np.empty(self.shape)
            for group, segment in enumerate(self.segments):
                if segment.items is None:
                    users = np.flatnonzero(self.user_group == group)
                    scores[users] = segment.scores(users)
                else:
                    scores[:, segment.items] = segment.scores(slice(None))
        _to_relevance(scores, *self.scale, self.least, self.hidden_offsets, self.hidden_items)
        return dense_block(scores)


def model_relevance(model: FittedModel, items: Ints, include_rated: bool, least: float) -> ModelRelevance:
    """Return every user's relevance for some of the model's items."""
    models, curves = model.predictor.models, model.predictor.curves
    count = max(len(models), len(curves))

    def segment(group: int) -> _Segment:
        factors = models[min(group, len(models) - 1)]
        own = np.flatnonzero(model.member_group[items] == group) if model.owner == "item" and count > 1 else None
        columns = np.ascontiguousarray(factors.items[items if own is None else items[own]].T)
        return _Segment(replace(factors, items=columns), curves[group] if curves else None, own)

    users = len(model.user_ids)
    column = np.full(len(model.item_ids), -1, np.int32)
    if not include_rated:
        column[items] = np.arange(len(items))
    rated = column.take(model.rated_items)
    return ModelRelevance(
        (users, len(items)),
        tuple(map(segment, range(count))),
        model.member_group if model.owner == "user" else np.zeros(users, np.int16),
        (float(model.scale[0]), float(model.scale[1])),
        float(least),
        offsets_of(rated >= 0)[model.rated_offsets],
        rated[rated >= 0],
    )


@vector_kernel
def _to_relevance(scores: Floats, low: float, high: float, least: float, offsets: Ints, hidden: Ints) -> None:
    stretch = (1 - _LEAST_RELEVANCE) / (high - low) if high > low else 0.0
    for user in range(len(scores)):
        row = scores[user]
        for item in range(len(row)):
            relevance = _LEAST_RELEVANCE + (row[item] - low) * stretch
            relevance = relevance if relevance > _LEAST_RELEVANCE else _LEAST_RELEVANCE
            relevance = relevance if relevance < 1.0 else 1.0
            row[item] = relevance if relevance >= least else FORBIDDEN
        for entry in range(offsets[user], offsets[user + 1]):
            row[hidden[entry]] = FORBIDDEN
