"""Scores from the factors of users and of items, as `implicit` and most matrix factorisations hold them."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...ranking.scores import FactorScores
from ...runtime.arrays import Floats
from ...runtime.errors import FairrecError
from ...runtime.hashing import fingerprint
from .from_matrix import as_ids
from .named_scores import Scores, ids_at, numbered
from .settings import MarketSettings

FACTOR_KEYS = ("user_factors", "item_factors")
_LARGEST_FACTOR = 1e15
"""Products of larger ones could pass the range of float32."""


def factor_scores(arrays: Mapping[str, Any], name: str, title: str, settings: MarketSettings) -> Scores:
    """Take `user_factors` and `item_factors`, with `user_ids` and `item_ids` if they are there."""
    user_factors, item_factors = (_checked_factors(arrays, key, title) for key in FACTOR_KEYS)
    if user_factors.shape[1] != item_factors.shape[1]:
        raise FairrecError(
            f"{title} has {user_factors.shape[1]} factors for a user and {item_factors.shape[1]} for an item. "
            "Give each a row of the same length."
        )
    user_ids, item_ids = _ids(arrays, "user", len(user_factors), title), _ids(arrays, "item", len(item_factors), title)
    users = settings.pick_users(user_ids)
    items = settings.pick_items(item_factors @ user_factors.sum(axis=0, dtype=np.float64))
    return Scores(
        name=name,
        fingerprint=fingerprint(json.dumps([user_ids, item_ids]), user_factors, item_factors),
        scores=FactorScores(user_factors[users], np.ascontiguousarray(item_factors[items].T, np.float64)),
        user_ids=ids_at(user_ids, users),
        item_ids=ids_at(item_ids, items),
        source_users=len(user_ids),
        source_items=len(item_ids),
    )


def _checked_factors(arrays: Mapping[str, Any], key: str, title: str) -> Floats:
    if arrays.get(key) is None:
        raise FairrecError(f"{title} has no {key}. Factors come as both {' and '.join(FACTOR_KEYS)}.")
    factors = np.asarray(arrays[key])
    if factors.ndim != 2 or not factors.size or factors.dtype.kind not in "fiu":
        raise FairrecError(
            f"{title}: {key} must have a row of numbers each, not {factors.dtype} of shape {factors.shape}."
        )
    for row in np.flatnonzero(~(np.abs(factors) < _LARGEST_FACTOR).all(axis=1))[:1]:
        raise FairrecError(f"{title}: row {row} of {key} is not finite, or is huge. Train the model again.")
    return factors


def _ids(arrays: Mapping[str, Any], owner: str, count: int, title: str) -> list[str]:
    if (labels := arrays.get(f"{owner}_ids")) is None:
        return numbered(count)
    if np.shape(labels) != (count,):
        raise FairrecError(f"{title} has {count:,} rows of {owner}_factors, and must have as many {owner}_ids.")
    return as_ids(np.asarray(labels), title, owner)
