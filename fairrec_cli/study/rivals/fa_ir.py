"""FA*IR: no top part of a list has significantly fewer protected items than the tosses of a coin would give it.

Source: Zehlike, Bonchi, Castillo, Hajian, Megahed and Baeza-Yates, "FA*IR: A Fair Top-k Ranking Algorithm", CIKM 2017.
`proportion` is their p, and `significance` their alpha.

Sellers: the paper is given one protected group. Here it is, for each list, the half of the sellers who have had the
least exposure in the lists so far. A fixed group would give its places to the same few of its members every time.

Departures: when the protected candidates run out, the list is filled with the others. The chance that a fair coin's
list fails is worked out exactly, position by position, where the paper goes by blocks of positions.
"""

from bisect import bisect_left

import numpy as np
import pandas as pd

from ...runtime.arrays import Floats, Ints, Mask
from ._candidates import UserWeights, read_input, require_between


def rerank(
    scores: pd.DataFrame,
    items: pd.DataFrame,
    positions: int,
    *,
    proportion: float = 0.5,
    significance: float = 0.1,
    exposure: Floats | None = None,
    weights: UserWeights = None,
) -> pd.DataFrame:
    """Return FA*IR's lists. A `proportion` of 0 sorts by score, and one of 1 gives every place to the protected."""
    require_between("proportion", proportion, 0, 1)
    require_between("significance", significance, 0.001, 0.5)
    market = read_input(scores, items, positions, exposure, weights)
    minimums = adjusted_minimums(positions, proportion, significance)

    def choose(user: int, so_far: Floats) -> Ints:
        rows = market.rows(user)
        protected = so_far[market.seller[rows]] <= np.median(so_far)
        return fair_list(market.score[rows], protected, minimums[: market.lengths[user]])

    return market.as_table(market.serve_in_order(choose))


def fair_list(score: Floats, protected: Mask, minimums: Ints) -> Ints:
    """Merge two queues by score, but take a protected item wherever a minimum needs one. A tie goes to it too."""
    favoured, others = (np.flatnonzero(members)[: len(minimums)].tolist() for members in (protected, ~protected))
    chosen, count = [], 0
    for minimum in minimums:
        if favoured and (count < minimum or not others or score[favoured[0]] >= score[others[0]]):
            chosen.append(favoured.pop(0))
            count += 1
        else:
            chosen.append(others.pop(0))
    return np.array(chosen)


def adjusted_minimums(positions: int, proportion: float, significance: float) -> Ints:
    """Return the fewest protected items for each top part, corrected for testing every one of those parts.

    Of the tables for significances up to the given one, it is the one that a coin's list fails most nearly that often.
    """
    chances = _chances_of_at_most(positions, proportion)

    def table(level: float) -> Ints:
        minimums: Ints = (chances <= level).sum(axis=1)
        return minimums

    def excess(level: float) -> float:
        return chance_of_failing(table(level), proportion) - significance

    levels = np.union1d(0.0, chances[chances <= significance]).tolist()  # at which the table changes
    above = bisect_left(levels, 0.0, key=excess)
    return table(min(levels[max(above - 1, 0) : above + 1], key=lambda level: abs(excess(level))))


def chance_of_failing(minimums: Ints, proportion: float) -> float:
    """Return the chance that a list falls below some minimum, if each item is protected by the toss of a coin."""
    passing = np.ones(1)  # by the number of protected items so far
    for minimum in minimums:
        passing = np.convolve(passing, [1 - proportion, proportion])
        passing[:minimum] = 0
    return 1 - float(passing.sum())


def _chances_of_at_most(positions: int, proportion: float) -> Floats:
    """Return the binomial distribution function, with a row for each length from 1 and a column for each count."""
    chances, exactly = np.ones((positions, positions + 1)), np.ones(1)
    for row in chances:
        exactly = np.convolve(exactly, [1 - proportion, proportion])
        row[: len(exactly)] = exactly.cumsum()
    return chances.round(12)  # so that equal chances compare as equal
