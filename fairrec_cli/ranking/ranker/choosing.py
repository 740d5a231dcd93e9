"""The best list by priced relevance, among those with enough utility. A list is an array of candidates' places."""

import numpy as np

from ...runtime.arrays import Floats, Ints, Mask

_SORTED_WHOLE = 400
_MOST_STEPS = 40
_ROUNDING = 1e-12


def top(values: Floats, count: int) -> Ints:
    """Return the places of the highest values, from the highest down."""
    if len(values) <= max(_SORTED_WHOLE, count):
        return values.argsort()[: -count - 1 : -1]
    highest = values.argpartition(-count)[-count:]
    return highest[values[highest].argsort()[::-1]]


def choose(priced: Floats, relevance: Floats, curve: Floats, needed: float) -> tuple[Ints, float, float]:
    """Return the top list by `priced + λ·relevance`, for the least λ ≥ 0 that gives the needed utility.

    Also return that list's utility, and the utility at λ = 0. The curve is no longer than the candidates.
    """
    chosen = top(priced, len(curve))
    wanted = float(relevance[chosen].dot(curve))
    if wanted >= needed * (1 - _ROUNDING):
        return chosen, wanted, wanted
    most_useful = top(relevance, len(curve))
    # A candidate that a whole list beats on both counts is in no top list, whatever λ is.
    near = ((priced >= priced[most_useful].min()) & (relevance >= relevance[chosen].min())).nonzero()[0]
    found = _search(np.array((priced[near], relevance[near])), curve, needed)
    return near[found], float(relevance[near[found]].dot(curve)), wanted


def _search(values: Floats, curve: Floats, needed: float) -> Ints:
    """Find the least λ by cutting planes, given the priced relevance and the relevance as two rows.

    A list's value is a line in λ. Keep one list that falls short and one that has enough. Where their lines cross,
    either a better list replaces one of them, or none is better and the one with enough is the answer.
    """
    short, enough = top(values[0], len(curve)), top(values[1], len(curve))
    short_value, short_utility = values.take(short, axis=1).dot(curve).tolist()
    enough_value, enough_utility = values.take(enough, axis=1).dot(curve).tolist()
    for _ in range(_MOST_STEPS):
        if enough_utility <= short_utility:
            break
        crossing = max(short_value - enough_value, 0.0) / (enough_utility - short_utility)
        between = top(values[0] + crossing * values[1], len(curve))
        value, utility = values.take(between, axis=1).dot(curve).tolist()
        if value - enough_value + crossing * (utility - enough_utility) <= _ROUNDING * (
            abs(value) + crossing * utility
        ):
            break
        if utility >= needed * (1 - _ROUNDING):
            enough, enough_value, enough_utility = between, value, utility
        else:
            short_value, short_utility = value, utility
    return enough


def choose_around_unknown(
    priced: Floats, relevance: Floats, curve: Floats, needed: float, known: Mask
) -> tuple[Ints, float, float]:
    """As `choose`, with prices for the known candidates alone. The others keep their places by relevance."""
    chosen = top(relevance, len(curve)).copy()
    free = known[chosen]
    fixed = float(relevance[chosen[~free]].dot(curve[~free]))
    if not free.any():
        return chosen, fixed, fixed
    places = known.nonzero()[0]
    found, utility, wanted = choose(priced, relevance[places], curve[free], needed - fixed)
    chosen[free] = places[found]
    return chosen, fixed + utility, fixed + wanted
