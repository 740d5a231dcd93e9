"""A popularity penalty: sort each user's candidates by a blend of their score and how little they are shown.

Source: Abdollahpouri, Burke and Mobasher, "Popularity-Aware Item Weighting for Long-Tail Recommendation",
arXiv:1802.05382, 2018.

Sellers: an item is as popular as its seller, by the exposure that the plain sort gives that seller.

Departures: the paper counts an item's ratings, which a re-ranker is not given, and adds a weight for being rare. Here
the logarithm of exposure is subtracted, which is defined for a seller who is never shown.
"""

import pandas as pd

from ...runtime.arrays import Floats
from ._candidates import UserWeights, read_input, require_between


def rerank(
    scores: pd.DataFrame,
    items: pd.DataFrame,
    positions: int,
    *,
    strength: float = 0.3,
    exposure: Floats | None = None,
    weights: UserWeights = None,
) -> pd.DataFrame:
    """Return the best lists by (1 − strength) × score − strength × popularity. A `strength` of 0 is the plain sort.

    Exposure is most even well below 1, where every list crowds onto the same few sellers who were shown least.
    """
    require_between("strength", strength, 0, 1)
    market = read_input(scores, items, positions, exposure, weights)
    value = (1 - strength) * market.score - strength * market.popularity()[market.seller]
    return market.as_table([market.best_by(user, value[market.rows(user)]) for user in market.users])
