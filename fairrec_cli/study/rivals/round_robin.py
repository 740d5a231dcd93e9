"""FairRec: users take turns to pick from a stock of copies that is the same for every seller, then fill up freely.

Source: Patro, Biswas, Ganguly, Gummadi and Chakraborty, "FairRec: Two-Sided Fairness for Personalized Recommendations
in Two-Sided Platforms", WWW 2020. `guarantee` is their alpha.

Sellers: the paper has one item for each producer. Here a seller's items draw on one stock, and a pick uses up as many
copies as its user weighs against the mean user. As in the paper, a copy is a place in a list, whatever its attention.

Departures: the paper lets every user have every item, and ends the turns when someone finds nothing to pick. Here that
user passes and the others go on, and only sellers who have a candidate are given a stock. A stock that would round
down to nothing is one copy. The paper's lists are sets, which are shown here with the best first.
"""

import math

import numpy as np
import pandas as pd

from ...runtime.arrays import Floats, Ints
from ._candidates import RivalInput, UserWeights, read_input, require_between


def rerank(
    scores: pd.DataFrame, items: pd.DataFrame, positions: int, *, guarantee: float = 1.0, weights: UserWeights = None
) -> pd.DataFrame:
    """Return FairRec's lists. Each seller's stock is `guarantee` times an equal share, so 0 is the plain sort."""
    require_between("guarantee", guarantee, 0, 1)
    market = read_input(scores, items, positions, None, weights)
    equal_share = float(market.weight @ market.lengths) / max(market.sellers, 1)
    copies = max(math.floor(round(guarantee * equal_share, 9)), 1) if guarantee else 0
    picks = take_turns(market, np.full(market.sellers, float(copies)))
    return market.as_table([filled_up(picks[user], market.lengths[user]) for user in market.users])


def take_turns(market: RivalInput, stock: Floats) -> list[list[int]]:
    """The first phase: in each round, each user picks their best new candidate whose seller has a copy left."""
    picks: list[list[int]] = [[] for _ in market.users]
    for _ in range(market.lengths.max(initial=0)):
        for user, picked in enumerate(picks):
            # Whatever is better than the user's last pick is already theirs, or has run out.
            start = picked[-1] + 1 if picked else 0
            seller = market.seller[market.rows(user)][start:]
            in_stock = stock[seller] > 0
            if in_stock.any():
                best = int(in_stock.argmax())
                picked.append(start + best)
                stock[seller[best]] -= market.weight[user]
    return picks


def filled_up(picked: list[int], length: int) -> Ints:
    """The second phase: complete a user's picks with their best other candidates."""
    others = sorted(set(range(length)).difference(picked))
    return np.sort(picked + others[: length - len(picked)])
