"""One user's best list at given prices, among those that obey the rules and keep the user's own floor on utility.

Attention never rises with the position, so without rules the list that gains most is the candidates sorted by gain.
A floor makes that a knapsack. It is met by adding `reward·relevance` to every gain, for the least reward that is
enough.
"""

from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Floats, Ints
from ..runtime.compiled import helper
from .list_rules import ListRules, best_obedient, gather_offers, is_worth_offering, obeys, offer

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


class Choice(NamedTuple):
    """One user's candidates."""

    item: Ints
    gain: Floats
    """What each gains for each unit of attention."""
    relevance: Floats
    """What it gives the user for each."""
    order: Ints
    """All their places. Ties go to the earlier. Under rules, it starts with a list that obeys them."""


@helper
def _top_list(
    choice: Choice, of_gain: float, of_relevance: float, curve: Floats, rules: ListRules | None, top: Top
) -> float:
    """Put in `top` the list with the highest mix of gain and relevance. Return how much higher another's might be."""
    count, size, value = 0, len(curve), 0.0
    for place in choice.order:
        key = of_gain * choice.gain[np.uint32(place)] + of_relevance * choice.relevance[np.uint32(place)]
        if count < size or key > top.keys[size - 1]:
            count = insert(top, count, size, place, key)
    if rules is None:
        return 0.0
    if obeys(rules, choice.item, top.places, size):
        return 0.0
    for place in choice.order:
        key = of_gain * choice.gain[np.uint32(place)] + of_relevance * choice.relevance[np.uint32(place)]
        if is_worth_offering(rules, choice.item[np.uint32(place)], key):
            offer(rules, rules.path.shape[1], place, choice.item[np.uint32(place)], key)
    is_found, bound = best_obedient(rules, gather_offers(rules), curve)
    for position in range(size):
        place = top.places[position] = (
            rules.found.place[rules.path[1, position]] if is_found else choice.order[position]
        )
        value += curve[position] * (of_gain * choice.gain[place] + of_relevance * choice.relevance[place])
    return max(bound - value, 0.0)


@helper
def best_list(
    choice: Choice, curve: Floats, least: float, rules: ListRules | None, chosen: Ints, top: Top
) -> tuple[float, float]:
    """Fill `chosen` with a list whose `Σ e·gain` is high, and whose `Σ e·relevance` is `least` or more.

    A list's value is a line in the reward. The search keeps one list that falls short and one that has enough. Where
    their lines cross, either a better list replaces one of them, or none is better and the one with enough is chosen.
    If no list has enough, the most useful one is.

    Args:
        choice: The candidates.
        curve: The attention of each position. Fewer candidates than positions make a short list.
        least: The user's floor.
        rules: What holds in every list, with this user's pins and needs counted in. The list then fills the curve.
        chosen: It gets the places of the list's candidates.
        top: Room for as many as the positions.

    Returns:
        The reward, and a bound that it proves: no list, nor any mixture of lists, keeps the floor and gains more.
    """
    size, weight_of_gain, reward, best_reward, bound = min(len(choice.order), len(curve)), 1.0, 0.0, 0.0, np.inf
    short_gain = short_utility = enough_gain = enough_utility = 0.0
    for step in range(_MOST_STEPS):
        doubt = _top_list(choice, weight_of_gain, reward, curve[:size], rules, top)
        gained = utility = 0.0
        for position in range(size):
            gained += curve[position] * choice.gain[np.uint32(top.places[position])]
            utility += curve[position] * choice.relevance[np.uint32(top.places[position])]
        if weight_of_gain and gained + doubt + reward * (utility - least) < bound:
            best_reward, bound = reward, gained + doubt + reward * (utility - least)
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
