"""The papers' synthetic market (Saito and Joachims, 2022)."""

import numpy as np

from ..runtime.arrays import Floats
from ..runtime.limits import require_memory
from ..runtime.spelling import setting

_REVERSED_SHARE = 0.3
_NOISE = 0.05
_LEAST_RELEVANCE = 0.001


def synthetic_relevance(users: int, items: int, seed: int) -> tuple[Floats, Floats]:
    """Return the observed and the true relevance, users × items, at the papers' full popularity bias."""
    require_memory(24 * users * items, "The synthetic market", f"Lower {setting('users')} or {setting('items')}.")
    random = np.random.default_rng(seed)
    truth = np.outer(1 - np.arange(users) / users, 1 - np.arange(items) / items)
    truth *= random.random((users, items)).sum() / truth.sum()
    reversed_items = random.permutation(items)[: int(_REVERSED_SHARE * items)]
    truth[:, reversed_items] = truth[::-1, reversed_items]
    observed = random.uniform(-_NOISE, _NOISE, truth.shape)
    observed += truth
    return observed.clip(min=_LEAST_RELEVANCE, out=observed), truth
