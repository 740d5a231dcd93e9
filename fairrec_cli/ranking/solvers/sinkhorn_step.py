"""The kernels of Algorithm 1, on one user's plan at a time.

A plan has a row per position and a column per allowed item, so that items are the vectorised axis. Its last
row is the dummy position, which takes the mass of the items not shown. Adding a constant to a row or a
column of the costs C leaves the Sinkhorn solution as it is. So the plan itself stands for `exp(-C/eps)`,
and each solve starts warm.

Most of a user's items soon have no probability to speak of, and a gradient that keeps it so. Those rest
behind the first `count` columns, and cost nothing until their gradient turns.
"""

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.compiled import kernel, vector_kernel

_F = np.float32
_DECAY, _SQUARE_DECAY = _F(0.85), _F(0.9)
_LEAST = _F(1e-4)
"""A probability never falls below this, over the number of items, so that it can soon grow back."""
_MAX_SCALINGS = 60
_NEGLIGIBLE = 3 * _LEAST
_FADED = 0.1
"""An item may rest once its probability is below this, over the number of items."""
_STEPS_PER_REVIEW = 4
_RUN = 32
"""Columns wake and rest in runs of this many, which vectorised loops take without a remainder."""


@vector_kernel
def balance(plan: Floats, count: int, tolerance: float, scale: Floats, weight: Floats) -> None:
    """Sinkhorn scaling (problem 5), in place. Items sum to 1, and `weight` gets the positions' sums."""
    rows = len(plan)
    scale[:count] = 1
    weight[:rows] = 1
    for iteration in range(_MAX_SCALINGS):
        error = 0.0
        for k in range(rows):
            row, mass = plan[k], _F(0)
            for i in range(count):
                mass += row[i] * scale[i]
            factor = _F(1 if k < rows - 1 else count - k) / mass
            error, weight[k] = max(error, abs(weight[k] / factor - 1)), factor
        scale[:count] = 0
        for k in range(rows):
            row, factor = plan[k], weight[k]
            for i in range(count):
                scale[i] += row[i] * factor
        for i in range(count):
            scale[i] = _F(1) / scale[i]
        if iteration and error < tolerance:
            break
    for k in range(rows):
        row, factor, mass = plan[k], weight[k], _F(0)
        for i in range(count):
            row[i] = row[i] * scale[i] * factor
            mass += row[i]
        weight[k] = mass


@vector_kernel
def potentials(plan: Floats, count: int, gain: Floats, curve: Floats, by_item: Floats, by_position: Floats) -> None:
    """Differentiate `Σ gain[i]·curve[k]·x[k, i]` through the Sinkhorn solution.

    Its gradient for `-C/eps` is `x·(gain·curve - by_item - by_position)`, with the two potentials that leave
    every marginal unchanged. Eliminating the items' leaves one small system, the dummy's being zero.
    """
    real = len(plan) - 1
    system = np.empty((real, real + 1))
    expose(plan, count, curve, by_item)
    for i in range(count):
        by_item[i] *= gain[i]
    for k in range(real):
        row, mass, pull = plan[k], _F(0), _F(0)
        for i in range(count):
            mass += row[i]
            pull += row[i] * (gain[i] * curve[k] - by_item[i])
        for j in range(k + 1):
            other, overlap = plan[j], _F(0)
            for i in range(count):
                overlap += row[i] * other[i]
            system[k, j] = system[j, k] = -overlap
        system[k, k] += mass * (1 + 1e-5)  # a settled position would make the system singular
        system[k, real] = pull
    for k in range(real):  # Gauss-Jordan: the system is diagonally dominant, so it needs no pivoting
        for j in range(real):
            ratio = system[j, k] / system[k, k] if j != k else 0.0
            for column in range(k, real + 1):
                system[j, column] -= ratio * system[k, column]
    by_position[real] = 0
    for k in range(real):
        by_position[k] = system[k, real] / system[k, k]
        row, potential = plan[k], by_position[k]
        for i in range(count):
            by_item[i] -= row[i] * potential


@vector_kernel
def expose(plan: Floats, count: int, curve: Floats, exposure: Floats) -> None:
    """Write `E[i] = Σ_k curve[k]·x[k, i]`."""
    exposure[:count] = 0
    for k in range(plan.shape[0] - 1):
        row, attention = plan[k], curve[k]
        for i in range(count):
            exposure[i] += row[i] * attention


@vector_kernel
def _adam(
    row: Floats, first: Floats, second: Floats, gain: Floats, by_item: Floats, worth: _F, base: _F, rate: _F
) -> None:
    """One Adam step on a row of `-C/eps`, applied to the plan as a factor."""
    least = _LEAST / _F(len(row))
    for i in range(len(by_item)):
        slope = row[i] * (gain[i] * worth - by_item[i] - base)
        mean = _DECAY * first[i] + (_F(1) - _DECAY) * slope + _F(1e-30)
        square = _SQUARE_DECAY * second[i] + (_F(1) - _SQUARE_DECAY) * slope * slope + _F(1e-24)
        first[i], second[i] = mean, square
        # exp as the eighth power of its series, since the library's does not vectorise.
        x = min(max(rate * mean / np.sqrt(square), _F(-8)), _F(8)) * _F(0.125)
        factor = _F(1) + x * (_F(1) + x * (_F(1 / 2) + x * (_F(1 / 6) + x * _F(1 / 24))))
        factor *= factor
        factor *= factor
        row[i] = max(row[i] * factor * factor, least)


@kernel
def _regroup(own: Floats, count: int, items: Ints, relevance: Floats, gain: Floats, entry: float) -> int:
    """Move to the front the items that are shown, or whose gain passes `entry`. Return the new count."""
    plan, width = own[0], len(items)
    busy, needed, free = np.empty(width, np.bool_), 0, 0
    for i in range(width):
        busy[i] = gain[i] >= entry or (i < count and plan[-1, i] < 1 - _FADED / width)
        needed += busy[i]
    needed = min(width, (max(needed, len(plan)) // _RUN + 1) * _RUN)
    for i in range(needed, width):
        rests = i < count
        if busy[i]:
            while busy[free]:
                free += 1
            items[i], items[free] = items[free], items[i]
            relevance[i], relevance[free] = relevance[free], relevance[i]
            for layer in range(3):
                for k in range(len(plan)):
                    own[layer, k, free] = own[layer, k, i]
            busy[free] = rests = True
        if rests:
            for k in range(len(plan)):
                plan[k, i] = _LEAST / width if k < len(plan) - 1 else 1
                own[1, k, i] = own[2, k, i] = 0
    return needed


@kernel
def plan_shape(count: int, positions: int) -> tuple[int, int]:
    """With no item to spare there is no dummy, and the last position, which is then implied, takes its role."""
    return min(positions + 1, count), count


@vector_kernel
def ascend(
    offsets: Ints,
    item: Ints,
    relevance: Floats,
    starts: Ints,
    state: Floats,
    awake: Ints,
    exposure: Floats,
    price: Floats,
    step: int,
    rate: float,
    tolerance: float,
) -> Floats:
    """Move every user's costs up the gradient, solve again, and return the impact. Step 0 only starts."""
    positions, widest = len(exposure), len(price)
    gain, by_item, scale = np.empty(widest, _F), np.empty(widest, _F), np.empty(widest, _F)
    curve, by_position = np.zeros(positions + 1, _F), np.empty(positions + 1, _F)
    impact = np.zeros(len(price))
    corrected = _F(rate * np.sqrt(1 - _SQUARE_DECAY**step) / (1 - _DECAY**step))
    for user in range(len(offsets) - 1):
        items, r = item[offsets[user] : offsets[user + 1]], relevance[offsets[user] : offsets[user + 1]]
        (rows, width), count = plan_shape(len(r), positions), awake[user]
        if width == 0:
            continue
        own = state[3 * starts[user] : 3 * starts[user + 1]].reshape(3, rows, width)
        plan, first, second = own[0], own[1], own[2]
        # Every item has mass 1, so exposure can be counted from the last row's.
        base = exposure[rows - 1] if rows <= positions else 0.0
        for k in range(rows):
            curve[k] = exposure[k] - base if k < rows - 1 else 0.0
        entry, review = np.inf, step > 0 and step % _STEPS_PER_REVIEW == 0 and width > 2 * _RUN
        if step:
            for i in range(width if review else count):
                gain[i] = min(r[i] * price[np.uint32(items[i])], 1e12)
            potentials(plan, count, gain, curve, by_item, by_position)
            for k in range(rows):
                _adam(plan[k], first[k], second[k], gain, by_item[:count], curve[k], by_position[k], corrected)
                if curve[k] > 0:  # a resting item's gradient has the sign of gain·curve - by_position
                    entry = min(entry, by_position[k] / curve[k])
        else:
            plan[:] = 1
        balance(plan, count, tolerance, scale, by_position)
        for k in range(rows):  # count each position once, however far its sum still is from 1
            curve[k] /= by_position[k]
        expose(plan, count, curve, scale)
        for i in range(count):
            impact[np.uint32(items[i])] += r[i] * (scale[i] + base)
        if review:
            awake[user] = _regroup(own, count, items, r, gain, entry)
    return impact


@vector_kernel
def round_plans(
    offsets: Ints, item: Ints, starts: Ints, state: Floats, awake: Ints, positions: int
) -> tuple[Ints, Ints, Ints, Floats]:
    """Return exactly feasible placements (Altschuler, Weed and Rigollet, 2017).

    Drop the items that a user is all but never shown, scale down whatever exceeds 1, and spread what the
    positions then lack over the items that have room.
    """
    users, end = len(offsets) - 1, 0
    ends, shown = np.zeros(users + 1, np.int64), np.empty(starts[-1], np.int32)
    position, probability = np.empty(starts[-1], np.int32), np.empty(starts[-1])
    for user in range(users):
        rows, count = plan_shape(offsets[user + 1] - offsets[user], positions)
        filled = min(positions, count)
        plan = state[3 * starts[user] : 3 * starts[user] + rows * count].reshape(rows, count)
        start, column, room = end, np.zeros(filled), np.ones(count)
        for i in range(awake[user]):
            mass = 0.0
            for k in range(filled):
                mass += plan[k, i]
            needed = end - start + (awake[user] - i) * filled <= filled * filled  # or the list could not be filled
            if needed or mass * count >= _NEGLIGIBLE * filled:
                for k in range(filled):
                    shown[end], position[end] = item[offsets[user] + i], k
                    probability[end] = plan[k, i] / max(1.0, mass)
                    column[k] += probability[end]
                    end += 1
        kept = (end - start) // max(filled, 1)
        x, all_room = probability[start:end].reshape(kept, filled), 1e-300
        for j in range(kept):
            for k in range(filled):
                x[j, k] /= max(column[k], 1.0)
                room[j] -= x[j, k]
            room[j] = max(room[j], 0.0)
            all_room += room[j]
        for j in range(kept):
            for k in range(filled):
                x[j, k] += room[j] / all_room * max(1 - column[k], 0.0)
        ends[user + 1] = end
    return ends, shown[:end].copy(), position[:end].copy(), probability[:end].copy()
