"""How popular each item is, by what the recommender was trained on."""

import numpy as np

from ..data.ids import places
from ..data.pairs import Pairs
from ..runtime.arrays import Floats, tally
from .interactions import Interactions
from .population import Popularity

_SHORT_HEAD = 0.2
"""The share of the items that were seen at all which are popular. The rest, and all others, are the long tail."""


def popularity_of(seen: Interactions, item_ids: list[str]) -> Popularity:
    """Return the popularity of some items. One that the table lacks has been seen by nobody."""
    return popularity_by_counts(users_of_each_item(seen), seen.item.names, item_ids)


def users_of_each_item(seen: Interactions) -> Floats:
    """Return how many users have each of a table's items."""
    pairs = Pairs.of(seen.user.codes, seen.item.codes, len(seen.user.names))
    return tally(pairs.items, len(seen.item.names)).astype(float)


def popularity_by_counts(counts: Floats, seen_ids: list[str], item_ids: list[str]) -> Popularity:
    """As `popularity_of`, given how many users have each of the items that were seen."""
    most_in_tail = np.sort(counts)[::-1][int(_SHORT_HEAD * len(counts))]
    users = np.append(np.append(counts, 0.0)[places(item_ids, seen_ids)], counts.max())
    return Popularity(users, (users <= most_in_tail).astype(float))
