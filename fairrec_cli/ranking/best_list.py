"""One user's best list at given prices, among those that obey the rules and keep the user's own floor on utility.

Attention never rises with the position, so without rules the list that gains most is the candidates sorted by gain.
A floor makes that a knapsack. It is met by adding `reward·relevance` to every gain, for the least reward that is
enough.
"""

from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Floats, Ints, Mask
from ..runtime.compiled import helper
from ..runtime.simd import LEADERS, no_leaders, store_leaders, with_entry
from .list_rules import ListRules, best_obedient, gather_offers, is_worth_offering, obeys, offer

BATCH = 128
"""So many of a row's entries are sorted without a branch. They set a floor that few of the others pass."""
_FEW_CANDIDATES = 32
"""Of more, most are below a list that comes first in their order, and a branch passes over those sooner."""
_MOST_STEPS = 40
_ROUNDING = 1e-12
_LOWEST = float(np.finfo(float).min)


class Top(NamedTuple):
    """Room for the entries that have the highest keys, from the highest down."""

    places: Ints
    keys: Floats

    @staticmethod
    def with_room(size: int) -> "Top":
        """Make room for so many, and for a batch that is yet to be sorted."""
        return Top(np.empty(size + BATCH, np.int32), np.empty(size + BATCH))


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
def sort_leaders(top: Top, count: int) -> None:
    """Put the best `LEADERS` of the `count` entries of `top` first, and in order. Ties go to the earlier."""
    leaders = no_leaders(-np.inf)
    for slot in range(count):
        leaders = with_entry(leaders, top.places[slot], top.keys[slot])
    store_leaders(leaders, top.places, top.keys)


@helper
def _take_leaders(rules: ListRules, items: Ints, top: Top, count: int, size: int) -> int:
    """Do what offering `count` candidates and gathering them would do, from their leaders in `top` alone.

    Return how many are then in `rules.found`. It is -1, and that is untouched, if the items are of several kinds or if
    the main cap bars so many leaders that others are needed.
    """
    if len(rules.kinds.floor) > 1 or rules.kinds.floor[0] == np.inf:
        return -1
    kept = seen = 0
    while seen < min(count, LEADERS) and kept < size:
        place = top.places[np.uint64(seen)]
        top.places[np.uint64(kept)], top.keys[np.uint64(kept)] = place, top.keys[np.uint64(seen)]
        counter = np.uint32(rules.main_counter[np.uint32(items[np.uint32(place)])])
        rules.offered[counter] += 1
        kept, seen = kept + (rules.offered[counter] <= rules.most[counter]), seen + 1
    is_known, found = kept == size or seen == count, rules.found
    for slot in range(kept):
        item = items[np.uint32(top.places[slot])]
        rules.offered[np.uint32(rules.main_counter[np.uint32(item)])] = 0
        if is_known:
            found.place[slot], found.item[slot], found.key[slot] = top.places[slot], item, top.keys[slot]
    return kept if is_known else -1


@helper
def best_of_each_kind(rules: ListRules, items: Ints, barred: Mask, top: Top, count: int, size: int) -> int:
    """Sort the `count` places and keys in `rules.found`, keep the best `size` of each kind, and return how many stay.

    Those are the best that the main cap allows together, of the items that are not barred.
    """
    found = rules.found
    if len(rules.kinds.floor) == 1 and count <= BATCH:
        allowed = 0
        for slot in range(count):
            top.places[np.uint64(allowed)], top.keys[np.uint64(allowed)] = found.place[slot], found.key[slot]
            allowed += not barred[np.uint32(items[np.uint32(found.place[slot])])]
        sort_leaders(top, allowed)
        taken = _take_leaders(rules, items, top, allowed, size)
        if taken >= 0:
            return taken
    for slot in range(count):
        item = items[np.uint32(found.place[slot])]
        if is_worth_offering(rules, item, found.key[slot]) and not barred[np.uint32(item)]:
            offer(rules, size, found.place[slot], item, found.key[slot])
    return gather_offers(rules)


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
def _key(choice: Choice, place: np.int32, of_gain: float, of_relevance: float) -> float:
    return float(of_gain * choice.gain[np.uint32(place)] + of_relevance * choice.relevance[np.uint32(place)])


@helper
def _top_list(
    choice: Choice, of_gain: float, of_relevance: float, curve: Floats, rules: ListRules | None, top: Top
) -> float:
    """Put in `top` the list with the highest mix of gain and relevance. Return how much higher another's might be."""
    count, size, value = 0, len(curve), 0.0
    has_leaders = size <= LEADERS and len(choice.order) <= _FEW_CANDIDATES
    if has_leaders:
        leaders = no_leaders(-np.inf)
        for place in choice.order:  # every position must be filled, whatever the keys
            leaders = with_entry(leaders, np.int32(place), max(_LOWEST, _key(choice, place, of_gain, of_relevance)))
        store_leaders(leaders, top.places, top.keys)
    else:
        for place in choice.order:
            key = _key(choice, place, of_gain, of_relevance)
            if count < size or key > top.keys[size - 1]:
                count = insert(top, count, size, place, key)
    if rules is None:
        return 0.0
    if obeys(rules, choice.item, top.places, size):
        return 0.0
    count = _take_leaders(rules, choice.item, top, len(choice.order), rules.path.shape[1]) if has_leaders else -1
    if count < 0:
        for place in choice.order:
            key = _key(choice, place, of_gain, of_relevance)
            if is_worth_offering(rules, choice.item[np.uint32(place)], key):
                offer(rules, rules.path.shape[1], place, choice.item[np.uint32(place)], key)
        count = gather_offers(rules)
    is_found, bound = best_obedient(rules, count, curve)
    for position in range(size):
        place = top.places[position] = (
            rules.found.place[rules.path[1, position]] if is_found else choice.order[position]
        )
        value += curve[position] * _key(choice, place, of_gain, of_relevance)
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
