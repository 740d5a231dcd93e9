"""How popular each item is, by what the recommender was trained on."""

from dataclasses import dataclass

import numpy as np

from ..data.ids import places
from ..data.pairs import Pairs
from ..runtime.arrays import Floats, tally
from .interactions import Interactions

_SHORT_HEAD = 0.2
"""The share of the items that were seen at all which are popular. The rest, and all others, are the long tail."""


@dataclass(frozen=True)
class Popularity:
    """A value for each of some items, and a last for any id past those, which counts as the most popular."""

    users: Floats
    """How many users have seen it."""
    in_long_tail: Floats
    """1 or 0. Items that tie across the end of the short head are all in the tail."""

    @staticmethod
    def of(seen: Interactions, item_ids: list[str]) -> "Popularity":
        pairs = Pairs.of(seen.user.codes, seen.item.codes, len(seen.user.names))
        counts = tally(pairs.items, len(seen.item.names)).astype(float)
        most_in_tail = np.sort(counts)[::-1][int(_SHORT_HEAD * len(counts))]
        users = np.append(np.append(counts, 0.0)[places(item_ids, seen.item.names)], counts.max())
        return Popularity(users, (users <= most_in_tail).astype(float))
