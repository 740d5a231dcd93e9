"""DetConstSort: each group's next item joins a list when its share falls due, and rises as far as others' dues allow.

Source: Geyik, Ambler and Kenthapadi, "Fairness-Aware Ranking in Search & Recommendation Systems with Application to
LinkedIn Talent Search", KDD 2019, Algorithm 3.

Sellers: the paper is given a few groups and their shares for each query. Equal shares for thousands of sellers would
ask nothing of a list of ten. So the groups are three bands of sellers, by their exposure in the lists so far: up to
half of the mean, up to the mean, and above it. A band's target is its part of all the shortfall from the mean.
`strength` moves each list's shares to those targets, from the shares in that user's plain list.

Departures: a band that runs out of candidates is passed over, and a band without a share comes last. As in
FairRankTune, the algorithm's indices count from 0, so an item may sink one position below that at which it fell due.
"""

import numpy as np
import pandas as pd

from ...runtime.arrays import Floats, Ints
from ._candidates import UserWeights, read_input, require_between

_BAND_TOPS = np.array([0.5, 1.0])  # as multiples of the mean exposure
_BANDS = len(_BAND_TOPS) + 1


def rerank(
    scores: pd.DataFrame,
    items: pd.DataFrame,
    positions: int,
    *,
    strength: float = 0.5,
    exposure: Floats | None = None,
    weights: UserWeights = None,
) -> pd.DataFrame:
    """Return DetConstSort's lists. A `strength` of 0 is the plain sort, and 1 is all for the sellers who are behind."""
    require_between("strength", strength, 0, 1)
    market = read_input(scores, items, positions, exposure, weights)

    def choose(user: int, so_far: Floats) -> Ints:
        rows, length, mean = market.rows(user), market.lengths[user], so_far.mean()
        band = np.searchsorted(_BAND_TOPS * mean, so_far)
        shortfall = np.bincount(band, np.maximum(mean - so_far, 0), _BANDS)
        if strength == 0 or not shortfall.any():
            return np.arange(length)
        group = band[market.seller[rows]]
        plain_shares = np.bincount(group[:length], minlength=_BANDS) / length
        shares = (1 - strength) * plain_shares + strength * shortfall / shortfall.sum()
        return constrained_sort(market.score[rows], group, shares, length)

    return market.as_table(market.serve_in_order(choose))


def constrained_sort(score: Floats, group: Ints, shares: Floats, length: int) -> Ints:
    """Algorithm 3, for candidates with the best first."""
    due = np.full(len(score), np.inf)
    for member in np.flatnonzero(shares > 1e-12):
        # A group's n-th item falls due at the first k with floor(k × share) ≥ n.
        places = np.flatnonzero(group == member)
        due[places] = np.ceil(np.arange(1, len(places) + 1) / shares[member] - 1e-9)
    arrivals = np.argsort(due, kind="stable")
    # The algorithm stops once it holds more than a list. What falls due together is all put in.
    last_due = due[arrivals[: length + 1][-1]]
    ranked = arrivals[: max(length, int(np.count_nonzero(np.isfinite(due) & (due <= last_due))))].tolist()
    for newest in range(len(ranked)):
        at = newest
        while at > 0 and due[ranked[at - 1]] >= at and score[ranked[at - 1]] < score[ranked[at]]:
            ranked[at - 1], ranked[at] = ranked[at], ranked[at - 1]
            at -= 1
    return np.array(ranked[:length])
