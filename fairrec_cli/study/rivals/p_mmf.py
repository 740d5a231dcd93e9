"""P-MMF: serve users as they arrive, by score less a price for each seller, and learn prices that lift the worst off.

Source: Xu, Chen, Xu, Shen, Zhang, Wang and Dong, "P-MMF: Provider Max-min Fairness Re-ranking in Recommender System",
WWW 2023. `strength` is their lambda, scaled so that it is the most by which the mean seller's scores are raised.

Sellers: they are the paper's providers. All who have a candidate have the same merit, since a study owes them the
same, where the paper goes by their numbers of items.

Departures: exposure counts each position's attention and each user's weight, and lists are in the order of score less
price wherever attention falls. The horizon is the whole study. A seller's target at each step is their remaining budget
spread over the remaining traffic. The paper's budget is 1 + 1/sellers times a fair share, which forces nearly equal
exposure at any strength. So by default there is none, which also gives a lower Gini at the same utility.
"""

import numpy as np
import pandas as pd

from ...runtime.arrays import Floats, tally
from ._candidates import UserWeights, read_input, require_between

# The step is this over the root of an equal share of exposure. From 0.06 to 0.25, it matters little on real scores.
_STEP = 0.12
_MOMENTUM = 0.5  # the weight of the newest gradient


def rerank(
    scores: pd.DataFrame,
    items: pd.DataFrame,
    positions: int,
    *,
    strength: float = 0.25,
    budget: float | None = None,
    exposure: Floats | None = None,
    weights: UserWeights = None,
) -> pd.DataFrame:
    """Return P-MMF's lists. Without a budget, a `strength` of 0 is the plain sort, and little changes beyond 2.

    A seller who has had `budget` times an equal share is shown only where a list cannot be filled otherwise.
    """
    require_between("strength", strength, 0, 100)
    if budget is not None:
        require_between("budget", budget, 1, np.inf)
    market = read_input(scores, items, positions, exposure, weights)
    traffic = np.array([market.exposure_of(user).sum() for user in market.users])
    to_come = traffic[::-1].cumsum()[::-1]
    equal_share = traffic.sum() / max(market.sellers, 1)
    # A budget of all the exposure that there is never binds.
    left = np.full(market.sellers, equal_share * min(budget or np.inf, market.sellers))
    price: Floats = np.zeros(market.sellers)
    gradient = np.zeros(market.sellers)
    lists = []
    for user in market.users:
        seller = market.seller[market.rows(user)]
        value = market.score[market.rows(user)] - price[seller]
        value[left[seller] <= 0] -= np.ptp(value) + 1
        lists.append(market.best_by(user, value))
        if traffic[user] > 0:
            shown = tally(seller[lists[-1]], market.sellers, market.exposure_of(user))
            target = np.maximum(left, 0) * (traffic[user] / to_come[user])
            gradient += _MOMENTUM * (target - shown - gradient)
            price = nearest_allowed(price - _STEP / np.sqrt(equal_share) * gradient, strength * market.sellers)
            left -= shown
    return market.as_table(lists)


def nearest_allowed(price: Floats, most: float) -> Floats:
    """Project onto the paper's dual region, where no set of sellers' prices adds up to less than −`most`.

    The lowest sum is that of the negative prices. So those are all raised by one amount, but none beyond 0.
    """
    subsidies = np.sort(-price[price < 0])[::-1]
    rise = ((subsidies.cumsum() - most) / np.arange(1, len(subsidies) + 1)).max(initial=0)
    allowed: Floats = np.maximum(price, np.minimum(price + rise, 0))
    return allowed
