"""Maximal marginal relevance: fill a list from the top with items that are good, and unlike those above them.

Source: Carbonell and Goldstein, "The Use of MMR, Diversity-Based Reranking for Reordering Documents and Producing
Summaries", SIGIR 1998. `diversity` is their 1 − lambda.

Sellers: the paper leaves similarity open. Here two items of one seller have a similarity of 1, and any other two the
product of their sellers' popularities, so that best-sellers are alike. By the seller alone, MMR would change next to
nothing where sellers are many, and nothing where each item is its own seller.
"""

import numpy as np
import pandas as pd

from ...runtime.arrays import Floats, Ints
from ._candidates import UserWeights, read_input, require_between


def rerank(
    scores: pd.DataFrame,
    items: pd.DataFrame,
    positions: int,
    *,
    diversity: float = 0.3,
    exposure: Floats | None = None,
    weights: UserWeights = None,
) -> pd.DataFrame:
    """Return MMR's lists. A `diversity` of 0 is the plain sort, and one of 1 heeds scores only to break ties."""
    require_between("diversity", diversity, 0, 1)
    market = read_input(scores, items, positions, exposure, weights)
    popularity = market.popularity()
    lists = []
    for user in market.users:
        score, seller = market.score[market.rows(user)], market.seller[market.rows(user)]
        lists.append(marginal_list(score, seller, popularity[seller], market.lengths[user], diversity))
    return market.as_table(lists)


def marginal_list(score: Floats, seller: Ints, popularity: Floats, length: int, diversity: float) -> Ints:
    """Take, time after time, the most of (1 − diversity) × score − diversity × similarity to the nearest one taken."""
    relevance, nearest = (1 - diversity) * score, np.zeros(len(score))
    chosen = np.empty(length, np.int64)
    for position in range(length):
        best = chosen[position] = (relevance - diversity * nearest).argmax()
        relevance[best] = -np.inf
        nearest = np.maximum(nearest, np.where(seller == seller[best], 1.0, popularity * popularity[best]))
    return chosen
