"""One user's best list at given prices, among those that keep the user's own floor on utility.

Attention never rises with the position, so the list that gains most is the candidates sorted by gain. A floor makes
that a knapsack. It is met by adding `reward·relevance` to every gain, for the least reward that is enough.
"""

from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Floats, Ints
from ..runtime.compiled import helper

_MOST_STEPS = 40
_ROUNDING = 1e-12


class Top(NamedTuple):
    """Room for the entries that have the highest keys, from the highest down."""

    places: Ints
    keys: Floats

    @staticmethod
    def with_room(size: int) -> "Top":
        return Top(np.empty(size, np.int32), np.empty(size))


@helper
def insert(top: Top, count: int, size: int, place: int | np.int32, key: float) -> int:
    """Add an entry to the `count` that are there, dropping the last if that would pass `size`. Return the new count."""
    slot = min(count, size - 1)
    while slot > 0 and top.keys[slot - 1] < key:
        top.places[slot], top.keys[slot] = top.places[slot - 1], top.keys[slot - 1]
        slot -= 1
    top.places[slot], top.keys[slot] = place, key
    return min(count + 1, size)


@helper
def best_list(
    gain: Floats, relevance: Floats, order: Ints, curve: Floats, least: float, chosen: Ints, top: Top
) -> tuple[float, float]:
    """Fill `chosen` with a list whose `Σ e·gain` is high, and whose `Σ e·relevance` is `least` or more.

    A list's value is a line in the reward. The search keeps one list that falls short and one that has enough. Where
    their lines cross, either a better list replaces one of them, or none is better and the one with enough is chosen.
    If no list has enough, the most useful one is.

    Args:
        gain: What each candidate gains for each unit of attention.
        relevance: What it gives the user for each.
        order: The places of all the candidates. Ties go to the earlier, and the search is quickest with the best first.
        curve: The attention of each position. Fewer candidates than positions make a short list.
        least: The user's floor.
        chosen: It gets the places of the list's candidates.
        top: Room for as many as the positions.

    Returns:
        The reward, and a bound that it proves: no list, nor any mixture of lists, keeps the floor and gains more.
    """
    size, weight_of_gain, reward, best_reward, bound = min(len(order), len(curve)), 1.0, 0.0, 0.0, np.inf
    short_gain = short_utility = enough_gain = enough_utility = 0.0
    for step in range(_MOST_STEPS):
        count = 0
        for place in order:
            key = weight_of_gain * gain[np.uint32(place)] + reward * relevance[np.uint32(place)]
            if count < size or key > top.keys[size - 1]:
                count = insert(top, count, size, place, key)
        gained = utility = 0.0
        for position in range(size):
            gained += curve[position] * gain[np.uint32(top.places[position])]
            utility += curve[position] * relevance[np.uint32(top.places[position])]
        if weight_of_gain and gained + reward * (utility - least) < bound:
            best_reward, bound = reward, gained + reward * (utility - least)
        improvement = gained - enough_gain + reward * (utility - enough_utility)
        if step > 1 and improvement <= _ROUNDING * (abs(gained) + reward * utility):
            break
        if utility >= least or step == 1:
            enough_gain, enough_utility = gained, utility
            for position in range(size):
                chosen[position] = top.places[position]
        else:
            short_gain, short_utility = gained, utility
        if step == 0 and utility < least:
            weight_of_gain, reward = 0.0, 1.0  # the most useful list comes next
        elif step == 0 or enough_utility <= short_utility:
            break
        else:
            weight_of_gain, reward = 1.0, max(short_gain - enough_gain, 0.0) / (enough_utility - short_utility)
    return best_reward, bound
