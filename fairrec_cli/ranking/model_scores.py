"""Scores from one of fairrec's own models of ratings, which are predicted a block of users at a time."""

from dataclasses import dataclass, replace

import numpy as np

from ..data.pairs import Pairs
from ..rating.block_scores import BlockScorer, block_scorer
from ..rating.model import FittedModel
from ..runtime.arrays import Floats, Ints, offsets_of
from ..runtime.compiled import vector_kernel
from ..runtime.errors import FairrecError, job, setting
from .relevance import FORBIDDEN, Block, dense_block
from .scores import Sample, Scores, ids_at

LEAST_RELEVANCE = 0.001
"""That of the lowest rating. It is above zero so that every item is wanted by someone."""


def model_scores(model: FittedModel, name: str, fingerprint: str, sample: Sample) -> Scores:
    """Take the model's predictions, moved from the rating scale to [0.001, 1], for its most rated items."""
    if model.owner == "event":
        raise FairrecError(
            f"The model {name!r} cannot rank: its group, {model.sensitive!r}, belongs to the event, so a user and "
            f"an item alone do not say which applies. Use {job('predict')}, "
            f"and rank from that with {setting('relevance')}."
        )
    if model.scale[0] == model.scale[1]:
        raise FairrecError(
            f"Every rating that the model {name!r} was trained on is {model.scale[0]:g}, so it has nothing to rank "
            f"by. If those were clicks, score them with your own recommender, for {setting('relevance')}."
        )
    users = sample.pick_users(model.user_ids)
    items = sample.pick_items(np.bincount(model.rated_items, minlength=len(model.item_ids)))
    relevance = _model_relevance(model, items, sample.include_rated)
    group = model.membership.groups_of("item")
    return Scores(
        name=name,
        fingerprint=fingerprint,
        data=model.summary.data,
        values=relevance if len(users) == len(model.user_ids) else relevance.take(users),
        user_ids=ids_at(model.user_ids, users),
        item_ids=ids_at(model.item_ids, items),
        source_shape=(len(model.user_ids), len(model.item_ids)),
        is_relevance=True,
        lowest_score=0.0,
        rating_scale=model.scale,
        model=model.summary.method,
        hides_rated=not sample.include_rated,
        item_group=group and group.take(items),
    )


@dataclass(frozen=True)
class ModelRelevance:
    """Predictions, moved from the rating scale to [0.001, 1]."""

    scorer: BlockScorer
    scale: tuple[float, float]
    hidden: Pairs
    """What each user has rated, and so may not be shown."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.scorer.shape

    @property
    def pairs(self) -> int:
        return self.shape[0] * self.shape[1]

    def take(self, users: Ints) -> "ModelRelevance":
        """Return these users, in this order."""
        return replace(self, scorer=self.scorer.take(users), hidden=self.hidden.take(users))

    def read(self) -> Block:
        """Return every value. Call it on a few users."""
        scores = self.scorer.scores()
        _to_relevance(scores, *self.scale, self.hidden.offsets, self.hidden.items)
        return dense_block(scores)


def _model_relevance(model: FittedModel, items: Ints, include_rated: bool) -> ModelRelevance:
    """Return every user's relevance for some of the model's items."""
    column = np.full(len(model.item_ids), -1, np.int32)
    if not include_rated:
        column[items] = np.arange(len(items))
    rated = column.take(model.rated_items)
    hidden = Pairs(offsets_of(rated >= 0)[model.rated_offsets], rated[rated >= 0])
    return ModelRelevance(block_scorer(model, items), model.scale, hidden)


@vector_kernel
def _to_relevance(scores: Floats, low: float, high: float, offsets: Ints, hidden: Ints) -> None:
    """Move scores from [low, high] to [0.001, 1] in place, and forbid the hidden pairs."""
    stretch = (1 - LEAST_RELEVANCE) / (high - low)
    for user in range(len(scores)):
        row = scores[user]
        for item in range(len(row)):
            relevance = LEAST_RELEVANCE + (row[item] - low) * stretch
            relevance = relevance if relevance > LEAST_RELEVANCE else LEAST_RELEVANCE
            row[item] = relevance if relevance < 1.0 else 1.0
        for entry in range(offsets[user], offsets[user + 1]):
            row[hidden[entry]] = FORBIDDEN
