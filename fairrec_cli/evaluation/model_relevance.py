"""Where the two papers join: a model's predictions, computed block by block, as relevance."""

from dataclasses import dataclass, replace

import numpy as np

from ..ranking.relevance import FORBIDDEN, Block, dense_block, take_users
from ..rating.block_scores import BlockScorer, block_scorer
from ..rating.model import FittedModel
from ..runtime.arrays import Floats, Ints, offsets_of
from ..runtime.compiled import vector_kernel

LEAST_RELEVANCE = 0.001
"""That of the lowest rating. It is above zero so that every item is wanted by someone."""


@dataclass(frozen=True)
class ModelRelevance:
    """Predictions, moved from the rating scale to [0.001, 1]."""

    scorer: BlockScorer
    scale: tuple[float, float]
    hidden_offsets: Ints
    hidden_items: Ints
    """What each user has rated, and so may not be shown."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.scorer.shape

    @property
    def pairs(self) -> int:
        return self.shape[0] * self.shape[1]

    def take(self, users: Ints) -> "ModelRelevance":
        """Return these users, in this order."""
        offsets, hidden, _ = take_users(self.hidden_offsets, self.hidden_items, self.hidden_items, users)
        return replace(self, scorer=self.scorer.take(users), hidden_offsets=offsets, hidden_items=hidden)

    def read(self) -> Block:
        """Return every value. Call it on a few users."""
        scores = self.scorer.scores()
        _to_relevance(scores, *self.scale, self.hidden_offsets, self.hidden_items)
        return dense_block(scores)


def model_relevance(model: FittedModel, items: Ints, include_rated: bool) -> ModelRelevance:
    """Return every user's relevance for some of the model's items."""
    column = np.full(len(model.item_ids), -1, np.int32)
    if not include_rated:
        column[items] = np.arange(len(items))
    rated = column.take(model.rated_items)
    hidden = offsets_of(rated >= 0)[model.rated_offsets], rated[rated >= 0]
    return ModelRelevance(block_scorer(model, items), model.scale, *hidden)


@vector_kernel
def _to_relevance(scores: Floats, low: float, high: float, offsets: Ints, hidden: Ints) -> None:
    """Move scores from [low, high] to [0.001, 1] in place, and forbid the hidden pairs."""
    stretch = (1 - LEAST_RELEVANCE) / (high - low) if high > low else 0.0
    for user in range(len(scores)):
        row = scores[user]
        for item in range(len(row)):
            relevance = LEAST_RELEVANCE + (row[item] - low) * stretch
            relevance = relevance if relevance > LEAST_RELEVANCE else LEAST_RELEVANCE
            row[item] = relevance if relevance < 1.0 else 1.0
        for entry in range(offsets[user], offsets[user + 1]):
            row[hidden[entry]] = FORBIDDEN
