"""The markets that the papers rank."""

from dataclasses import replace

import numpy as np

from ..data.task import RatingTask
from ..ranking.model_scores import model_scores
from ..ranking.relevance import Matrix
from ..ranking.scores import Sample, Scores, numbered
from ..rating.model import fit_model
from ..runtime.arrays import Floats
from ..runtime.errors import setting
from ..runtime.hashing import fingerprint
from ..runtime.limits import require_memory
from .published import MARKET_SIZE, SYNTHETIC_MARKET, task_label

_REVERSED_SHARE = 0.3
_NOISE = 0.05
_LEAST_RELEVANCE = 0.001


def synthetic_relevance(users: int, items: int, seed: int) -> tuple[Floats, Floats]:
    """Return the observed and the true relevance, users × items, of Saito and Joachims' market (2022).

    It has the papers' full popularity bias.
    """
    require_memory(24 * users * items, "The synthetic market", f"Lower {setting('users')} or {setting('items')}.")
    random = np.random.default_rng(seed)
    truth = np.outer(1 - np.arange(users) / users, 1 - np.arange(items) / items)
    truth *= random.random((users, items)).sum() / truth.sum()
    reversed_items = random.permutation(items)[: int(_REVERSED_SHARE * items)]
    truth[:, reversed_items] = truth[::-1, reversed_items]
    observed = random.uniform(-_NOISE, _NOISE, truth.shape)
    observed += truth
    return observed.clip(min=_LEAST_RELEVANCE, out=observed), truth


def synthetic_scores(sample: Sample) -> Scores:
    """Make the synthetic market, at the published size unless the sample gives another."""
    counts = {"users": sample.users, "items": sample.items}
    users, items = (MARKET_SIZE[side] if count is None or count == "all" else count for side, count in counts.items())
    observed, truth = synthetic_relevance(users, items, sample.seed)
    return Scores(
        name=SYNTHETIC_MARKET,
        fingerprint=fingerprint(observed),
        data="synthetic",
        values=Matrix.whole(observed),
        user_ids=numbered(users),
        item_ids=numbered(items),
        is_relevance=True,
        truth=Matrix.whole(truth),
    )


def task_scores(task: RatingTask, sample: Sample) -> Scores:
    """Join the two papers: train `shared` on a task, and rank its predictions, by default at the published size."""
    model = fit_model(task, "shared", {}, sample.seed, task_label(task))
    sized = replace(sample, users=sample.users or MARKET_SIZE["users"], items=sample.items or MARKET_SIZE["items"])
    return model_scores(model, task.name, task.fingerprint, sized)
