"""The kernels of block ascent, on the few items that each user is shown or is about to be.

A user's exposures range over the convex hull of the permutations of `e`. With `z` the others' impact over
the user's own relevance, its best row maximises `Σ log(z + E)`, which is the projection of `-z` on that hull.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.compiled import helper, kernel
from ..relevance import Block, row_of
from ..scan import best_entries

_NEWCOMERS = 6
_NEVER = 1e200
"""The z of an item without relevance, which only fills a list."""
_TINY = 1e-300


class WorkingSet(NamedTuple):
    """User u has the entries `offsets[u]` to `offsets[u + 1]`, from the most exposed to the least."""

    offsets: Ints
    item: Ints
    relevance: Floats
    exposure: Floats
    velocity: Floats
    """How much each exposure changed at the user's last step."""


def empty_set(users: int) -> WorkingSet:
    return WorkingSet(np.zeros(users + 1, np.int64), np.empty(0, np.int32), np.empty(0), np.empty(0), np.empty(0))


@helper
def _step(
    work: WorkingSet,
    user: int,
    curve: Floats,
    total: Floats,
    bonus: float,
    momentum: float,
    scratch: Floats,
    sizes: Ints,
) -> None:
    """Give one user its best row, and update `total` to match.

    The step starts from the row carried forward by `momentum`, which `total` already counts.
    With a `bonus` t on all impact, the price is `1/total + t`. The logarithm with that gradient lies below
    the objective, so the same step still climbs.
    """
    start, stop = work.offsets[user], work.offsets[user + 1]
    item, relevance, exposure = work.item[start:stop], work.relevance[start:stop], work.exposure[start:stop]
    velocity = work.velocity[start:stop]
    count, z, level = stop - start, scratch[0], scratch[1]
    for j in range(count):
        i, r, own = item[j], relevance[j], exposure[j] + momentum * velocity[j]
        key = min(total[i] / (r * (1 + bonus * total[i])) - own, _NEVER)
        total[i] -= r * own
        slot = j  # insertion sort, as the order changes little between visits
        while slot > 0 and z[slot - 1] > key:
            z[slot], item[slot], relevance[slot] = z[slot - 1], item[slot - 1], relevance[slot - 1]
            velocity[slot] = velocity[slot - 1]
            slot -= 1
        z[slot], item[slot], relevance[slot], velocity[slot] = key, i, r, -exposure[j]
    # Pool adjacent violators of z + e into a sequence that never falls.
    pools = used = 0
    while used < count and (used < len(curve) or z[used] < level[pools - 1]):
        mean, size = z[used] + (curve[used] if used < len(curve) else 0.0), 1
        while pools > 0 and level[pools - 1] > mean:
            pools -= 1
            mean += (level[pools] - mean) * sizes[pools] / (size + sizes[pools])
            size += sizes[pools]
        level[pools], sizes[pools] = mean, size
        pools += 1
        used += 1
    j = 0
    for pool in range(pools):
        for _ in range(sizes[pool]):
            exposure[j] = curve[j] if sizes[pool] == 1 else max(level[pool] - z[j], 0.0)
            j += 1
    for j in range(used, count):
        exposure[j] = 0.0
    for j in range(count):
        total[item[j]] = max(total[item[j]] + relevance[j] * exposure[j], _TINY)
        velocity[j] += exposure[j]


@helper
def _add_impact(work: WorkingSet, user: int, impact: Floats) -> None:
    for entry in range(work.offsets[user], work.offsets[user + 1]):
        impact[work.item[entry]] += work.relevance[entry] * work.exposure[entry]


@helper
def _widest(offsets: Ints) -> int:
    widest = 0
    for user in range(len(offsets) - 1):
        widest = max(widest, offsets[user + 1] - offsets[user])
    return widest


@kernel
def sweep(
    work: WorkingSet, order: Ints, curve: Floats, total: Floats, bonus: float, momentum: float, impact: Floats
) -> None:
    """Step every user in turn, and add their impact to `impact`."""
    width = _widest(work.offsets)
    scratch, sizes = np.empty((2, width)), np.empty(width, np.int64)
    for user in order:
        _step(work, user, curve, total, bonus, momentum, scratch, sizes)
        _add_impact(work, user, impact)


@kernel
def refresh(
    old: WorkingSet, block: Block, curve: Floats, total: Floats, bonus: float, momentum: float, impact: Floats
) -> WorkingSet:
    """As `sweep`, but first swap each user's idle items for its best others at the prices of the moment."""
    users, positions = len(old.offsets) - 1, len(curve)
    room = 2 * len(old.item) + users * (_NEWCOMERS + positions)
    new = WorkingSet(
        np.zeros(users + 1, np.int64),
        np.empty(room, np.int32),
        np.empty(room),
        np.empty(room),
        np.empty(room),
    )
    width = 2 * _widest(old.offsets) + positions + _NEWCOMERS
    scratch, sizes = np.empty((2, width)), np.empty(width, np.int64)
    places, gains = np.empty(width, np.int64), np.empty(width)
    price, held = 1 / total + bonus, np.zeros(len(total), np.bool_)
    for user in range(users):
        start = end = new.offsets[user]
        floor = np.inf
        for entry in range(old.offsets[user], old.offsets[user + 1]):
            i = old.item[entry]
            floor = min(floor, old.relevance[entry] * price[i])
            if old.exposure[entry] > 0 or old.velocity[entry] != 0 or end - start < positions:
                new.item[end], new.relevance[end], held[i] = i, old.relevance[entry], True
                new.exposure[end], new.velocity[end] = old.exposure[entry], old.velocity[entry]
                end += 1
        # A user who carries many items may need many more, so its set can double.
        wanted = max(_NEWCOMERS, end - start - 2 * positions) if end > start else _NEWCOMERS + positions
        floor = floor if end > start else 0.0
        items, row = row_of(block, user)
        for k in range(best_entries(block, user, price, floor, held, places[:wanted], gains[:wanted])):
            new.item[end], new.relevance[end] = items[places[k]], abs(row[places[k]])
            new.exposure[end] = new.velocity[end] = 0.0
            end += 1
        new.offsets[user + 1] = end
        _step(new, user, curve, total, bonus, momentum, scratch, sizes)
        _add_impact(new, user, impact)
        for entry in range(start, end):
            i = new.item[entry]
            price[i], held[i] = 1 / total[i] + bonus, False
    used = new.offsets[users]
    return WorkingSet(
        new.offsets,
        new.item[:used].copy(),
        new.relevance[:used].copy(),
        new.exposure[:used].copy(),
        new.velocity[:used].copy(),
    )


@kernel
def local_value(work: WorkingSet, curve: Floats, price: Floats) -> tuple[float, Floats]:
    """Return T if users had only their working sets, and each user's gain at its last position."""
    users = len(work.offsets) - 1
    floors, gains, value = np.zeros(users), np.empty(_widest(work.offsets)), 0.0
    for user in range(users):
        start, count = work.offsets[user], work.offsets[user + 1] - work.offsets[user]
        for j in range(count):
            gain, slot = work.relevance[start + j] * price[work.item[start + j]], j
            while slot > 0 and gains[slot - 1] < gain:
                gains[slot] = gains[slot - 1]
                slot -= 1
            gains[slot] = gain
        for k in range(min(count, len(curve))):
            value += curve[k] * gains[k]
            floors[user] = gains[k]
    return value, floors
