"""Which pairs take part in a market, and how long its lists are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...measure.exposure import exposure_curve
from ...runtime.arrays import Ints
from ...runtime.errors import require, setting
from ...runtime.hashing import id_keys

Count: TypeAlias = int | Literal["all"] | None


@dataclass(frozen=True)
class MarketSettings:
    """The settings that make a market out of scores."""

    users: Count = None
    """How many users to sample. Like `items`, it takes the source's default if it is None."""
    items: Count = None
    positions: int = 10
    exposure: str = "inverse"
    min_relevance: float | None = None
    """Pairs with less relevance are never shown. Once it is given, negative scores are dropped and not refused."""
    include_rated: bool = False
    """Whether a model's users may be shown what they have rated."""
    seed: int = 0

    def __post_init__(self) -> None:
        for count in (self.users, self.items):
            valid = count in (None, "all") or (not isinstance(count, str | None) and count >= 1)
            require(valid, f"{setting('users')} and {setting('items')} must be at least 1, or 'all'.")
        require(self.positions >= 1, f"{setting('positions')} must be at least 1.")
        least = self.min_relevance or 0
        require(0 <= least < math.inf, f"{setting('min_relevance')} must be a finite number, 0 or more.")
        require(self.seed >= 0, f"{setting('seed')} cannot be negative.")
        exposure_curve(self.exposure, 1)

    def pick_users(self, ids: Sequence[str]) -> Ints:
        """Return the places of a seeded sample of the users, in rising order."""
        if self.users is None or self.users == "all" or self.users >= len(ids):
            return np.arange(len(ids))
        return np.sort(np.argsort(id_keys(ids, self.seed, "sample"))[: self.users])

    def pick_items(self, appeal: NDArray[Any]) -> Ints:
        """Return the places of the items with the most appeal, in rising order."""
        if self.items is None or self.items == "all":
            return np.arange(len(appeal))
        return np.sort(np.argsort(-appeal, kind="stable")[: self.items])
