"""The data of the exposure-fair programme."""

from typing import NamedTuple

import numpy as np

from ....runtime.arrays import Floats, Ints, offsets_of
from ...market import Market
from ...relevance import entries
from ..nash_bound import wanted_items


class Problem(NamedTuple):
    """The pairs that may be shown. User u has the entries `offsets[u]` to `offsets[u + 1]`."""

    offsets: Ints
    user: Ints
    item: Ints
    relevance: Floats
    """Scaled so that the largest is 1."""
    curve: Floats
    due: Floats
    """The exposure that each item should get."""

    @staticmethod
    def of(market: Market) -> "Problem":
        """Read the whole market."""
        user, item, relevance = entries(market.relevance.read())
        merit = np.bincount(item, relevance, market.items).astype(float)
        wanted_items(merit)
        allowed = np.bincount(user, minlength=market.users)
        all_exposure = sum(attention * (allowed > k).sum() for k, attention in enumerate(market.exposure))
        due = merit / merit.sum() * all_exposure
        return Problem(offsets_of(allowed), user, item, relevance / relevance.max(), market.exposure, due)
