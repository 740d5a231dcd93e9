"""Scores from one of fairrec's own models of ratings."""

import numpy as np

from ...rating.model import FittedModel
from ...runtime.arrays import Categorical, compact
from ...runtime.errors import FairrecError, job, setting
from ..model_relevance import model_relevance
from .named_scores import Scores, ids_at
from .settings import MarketSettings


def model_scores(model: FittedModel, name: str, fingerprint: str, settings: MarketSettings) -> Scores:
    """Take the model's predictions, moved from the rating scale to [0.001, 1], for its most rated items."""
    if model.owner == "event":
        raise FairrecError(
            f"The model {name!r} cannot rank: its group, {model.sensitive!r}, belongs to the event, so a user and "
            f"an item alone do not say which applies. Use {job('predict')}, "
            f"and rank from that with {setting('relevance')}."
        )
    users = settings.pick_users(model.user_ids)
    items = settings.pick_items(np.bincount(model.rated_items, minlength=len(model.item_ids)))
    relevance = model_relevance(model, items, settings.include_rated)
    group = model.membership.groups_of("item")
    return Scores(
        name=name,
        fingerprint=fingerprint,
        data=model.summary.data,
        scores=relevance if len(users) == len(model.user_ids) else relevance.take(users),
        user_ids=ids_at(model.user_ids, users),
        item_ids=ids_at(model.item_ids, items),
        source_users=len(model.user_ids),
        source_items=len(model.item_ids),
        is_relevance=True,
        lowest_score=0.0,
        rating_scale=model.scale,
        item_group=group and compact(Categorical(group.codes[items], group.names)),
    )
