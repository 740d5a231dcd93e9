"""The most useful policies, which differ only in how each user's equally relevant items share their positions."""

from typing import NamedTuple

import numpy as np

from ....runtime.arrays import Ints, offsets_of
from ...relevance import Block, entries
from ...scan import best_lists


class Ties(NamedTuple):
    """Each run of equally relevant items that reaches into a list, as if it were a user with a list of its own."""

    block: Block
    user: Ints
    """The user that each run belongs to. Runs are in order of user, and then of position."""
    first_position: Ints


def split_into_ties(block: Block, items: int, positions: int) -> Ties:
    """Keep the pairs that some most useful list shows, and cut each user's into runs of equal relevance."""
    lists, best = best_lists(block, np.ones(items), positions)
    user, item, relevance = entries(block)
    kept = relevance >= best[user, -1]  # a short list ends in zeros, so it keeps all
    user, item, relevance = user[kept], item[kept], relevance[kept]
    order = np.lexsort((-relevance, user))
    user, item, relevance = user[order], item[order], relevance[order]
    starts = np.flatnonzero((np.diff(user, prepend=-1) != 0) | (np.diff(relevance, prepend=-1) != 0))
    first_of_user = offsets_of(np.bincount(user, minlength=len(lists)))
    runs = Block(np.append(starts, len(user)), item, relevance, False)
    return Ties(runs, user[starts], starts - first_of_user[user[starts]])
