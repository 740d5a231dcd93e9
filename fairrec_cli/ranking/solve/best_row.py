"""One user's best exposures, given what each item gains and how fast that gain falls.

The exposures that a user's lists can give its items, in expectation, are the convex hull of the permutations of
`e`, padded with zeros. Starting from the row E, the user maximises `Σ g·d - h·d²/2` over the changes d that stay
in that hull. At the optimum the items form pools, in falling order of their marginal gain `g - h·d`. The items of
a pool have the same marginal gain, its level, and share the exposure of as many positions as they are.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.compiled import helper

_ROUNDING = 1e-13
_MOST_TRIES = 40
_FLOOR_PRECISION = 1e-9


class RowScratch(NamedTuple):
    """Room for one user's step. The first four have a value for each item, and the others for each pool."""

    gain: Floats
    """g."""
    curvature: Floats
    """h, which is above 0."""
    raised: Floats
    """g with the reward for relevance that the user's own floor adds."""
    row: Floats
    """The new exposures."""
    level: Floats
    give: Floats
    """`Σ 1/h`: how much more exposure the pool takes when its level falls by 1."""
    end: Ints
    """The place in the order just past the pool's last item."""


def scratch_for(items: int) -> RowScratch:
    gain, curvature, raised, row, level, give = np.empty((6, items))
    return RowScratch(gain, curvature, raised, row, level, give, np.empty(items, np.int64))


@helper
def sort_falling(order: Ints, start: int, stop: int, key: Floats) -> None:
    """Sort part of `order` by falling key. Insertion suits it, as it changes little between visits."""
    for place in range(start + 1, stop):
        item = order[place]
        while place > start and key[order[place - 1]] < key[item]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = item


@helper
def _gather_contenders(order: Ints, old: Floats, positions: int, gain: Floats) -> int:
    """Move to the front the items that are shown or that gain more than one that is, and count them."""
    count, least = 0, np.inf
    for item in range(len(old)):
        least = min(least, gain[item] if old[item] > 0 else np.inf)
    for place in range(len(order)):
        item = order[place]
        if place < positions or old[item] > 0 or gain[item] > least:
            order[place], order[count] = order[count], item
            count += 1
    return count


@helper
def _pool(order: Ints, count: int, old: Floats, curve: Floats, scratch: RowScratch) -> int:
    """Give the items the positions in this order, pool neighbours whose levels rise, and count the pools."""
    pools = 0
    for place in range(count):
        item = order[place]
        change = (curve[place] if place < len(curve) else 0.0) - old[item]
        level, give = scratch.raised[item] - scratch.curvature[item] * change, 1 / scratch.curvature[item]
        while pools > 0 and scratch.level[pools - 1] < level:
            pools -= 1
            level = (level * give + scratch.level[pools] * scratch.give[pools]) / (give + scratch.give[pools])
            give += scratch.give[pools]
        scratch.level[pools], scratch.give[pools], scratch.end[pools] = level, give, place + 1
        pools += 1
    return pools


@helper
def _share_out(order: Ints, start: int, pool: int, old: Floats, curve: Floats, scratch: RowScratch) -> bool:
    """Share a pool's exposure among its items, and sort them by it. Return whether lists can give those shares."""
    stop, row = scratch.end[pool], scratch.row
    unshared = 0.0
    for place in range(start, stop):
        item = order[place]
        row[item] = old[item] + (scratch.raised[item] - scratch.level[pool]) / scratch.curvature[item]
        unshared += (curve[place] if place < len(curve) else 0.0) - row[item]
    for place in range(start, stop):  # a small curvature magnifies the level's rounding, which this undoes
        row[order[place]] += unshared / (scratch.curvature[order[place]] * scratch.give[pool])
    sort_falling(order, start, stop, row)
    excess = 0.0
    for place in range(start, stop - 1):
        excess += row[order[place]] - (curve[place] if place < len(curve) else 0.0)
        if excess > _ROUNDING:
            return False
    return True


@helper
def _pool_until_feasible(order: Ints, old: Floats, curve: Floats, scratch: RowScratch) -> int:
    """Put the best row for the gains `scratch.raised` in `scratch.row`, and sort `order` by it.

    Pooling is exact once the order is right. A pool whose shares no lists can give had its items in the wrong
    order, so it is sorted by those shares and pooled again, which always improves the dual.
    Return the number of pools, or -1 if rounding kept that from ending.
    """
    count = _gather_contenders(order, old, len(curve), scratch.raised)
    for place in range(count, len(order)):
        scratch.row[order[place]] = 0.0
    sort_falling(order, 0, count, scratch.raised)
    for _ in range(_MOST_TRIES + count):
        pools, start, feasible = _pool(order, count, old, curve, scratch), 0, True
        for pool in range(pools):
            if scratch.end[pool] == start + 1:
                scratch.row[order[start]] = curve[start] if start < len(curve) else 0.0
            elif not _share_out(order, start, pool, old, curve, scratch):
                feasible = False
            start = scratch.end[pool]
        if feasible:
            return pools
    return -1


@helper
def _utility_slope(order: Ints, pools: int, relevance: Floats, scratch: RowScratch) -> float:
    """How fast the row's utility rises with the reward for relevance, for as long as the pools stay."""
    slope, start = 0.0, 0
    for pool in range(pools):
        stop = scratch.end[pool]
        if stop > start + 1:
            mean = 0.0
            for place in range(start, stop):
                mean += relevance[order[place]] / (scratch.curvature[order[place]] * scratch.give[pool])
            for place in range(start, stop):
                apart = relevance[order[place]] - mean
                slope += apart * apart / scratch.curvature[order[place]]
        start = stop
    return slope


@helper
def best_row(
    order: Ints,
    old: Floats,
    relevance: Floats,
    curve: Floats,
    rho: float,
    least: float,
    reward: float,
    scratch: RowScratch,
) -> float:
    """Put in `scratch.row` the best row that also pays `rho·(r·d)²/2`, and has a utility of at least `least`.

    Both act through one number, a bonus that is added to the gains as `bonus·r`: it is `lambda - rho·(r·d)`,
    where lambda is the least that meets the floor. The search for it starts from `reward`, the last lambda, and the
    new lambda is returned. Most users need one try. Others take Newton's step where that stays between the bonuses
    known to be too low and too high, and else go to where the rows of those two are worth the same.
    The old row meets the floor, and stays if the search fails. `order` is left sorted by the new row.
    """
    bonus, low, high = reward, -np.inf, np.inf
    # Each end's row has a utility and a worth, as changes from the old row, which stands in until an end is found.
    low_utility = low_worth = high_utility = high_worth = 0.0
    for _ in range(_MOST_TRIES):
        for item in range(len(old)):
            scratch.raised[item] = scratch.gain[item] + bonus * relevance[item]
        pools = _pool_until_feasible(order, old, curve, scratch)
        if pools < 0:
            break
        below_floor, utility, worth = least * (1 + 2 * _FLOOR_PRECISION), 0.0, 0.0
        for item in range(len(old)):
            change = scratch.row[item] - old[item]
            below_floor -= relevance[item] * scratch.row[item]
            utility += relevance[item] * change
            worth += (scratch.gain[item] - scratch.curvature[item] * change / 2) * change
        implied = bonus + rho * utility
        if least > 0 and abs(below_floor) <= least * _FLOOR_PRECISION and implied >= 0:
            return implied
        # Without a lambda, the row is short of the best by at most implied² / (2·rho). Half the best will do.
        net_worth = max(worth - rho * utility * utility / 2, rho * _ROUNDING * _ROUNDING)
        if (least == 0 or below_floor <= 0) and implied * implied <= 2 * rho * net_worth:
            return 0.0
        if implied < 0 or (least > 0 and below_floor > 0):
            low, low_utility, low_worth = bonus, utility, worth
        else:
            high, high_utility, high_worth = bonus, utility, worth
        slope = _utility_slope(order, pools, relevance, scratch)
        crossing = (low_worth - high_worth) / (high_utility - low_utility)
        step = -implied / (1 + rho * slope)
        if least > 0 and slope > 0:
            step = max(step, below_floor / slope)
        elif least > 0 and low < crossing < high:
            step = max(step, crossing - bonus)
        bonus += step
        if not low < bonus < high:
            bonus = crossing
        if not low < bonus < high:
            bonus = (low + high) / 2
        if not low < bonus < high:
            break
    for item in range(len(old)):
        scratch.row[item] = old[item]
    sort_falling(order, 0, len(order), old)
    return reward
