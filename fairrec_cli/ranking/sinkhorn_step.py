"""The kernels of Algorithm 1, on one user's plan at a time.

A plan has a row per position and a column per allowed item, so that items are the vectorised axis. Its last
row is the dummy position, which takes the mass of the items not shown. Adding a constant to a row or a
column of the costs C leaves the Sinkhorn solution as it is. So the plan itself stands for `exp(-C/eps)`,
and each solve starts warm.
"""

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.compiled import kernel, vector_kernel

_F = np.float32
_DECAY, _SQUARE_DECAY = _F(0.85), _F(0.9)
_LEAST = _F(1e-4)
"""A probability never falls below this, over the number of items, so that it can soon grow back."""
_MAX_SCALINGS = 60
_NEGLIGIBLE = 3 * _LEAST


@vector_kernel
def balance(plan: Floats, tolerance: float, scale: Floats, weight: Floats) -> None:
    """Sinkhorn scaling (problem 5), in place. Items sum to 1, and `weight` gets the positions' sums."""
    rows, count = plan.shape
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
def potentials(plan: Floats, gain: Floats, curve: Floats, by_item: Floats, by_position: Floats) -> None:
    """Differentiate `Σ gain[i]·curve[k]·x[k, i]` through the Sinkhorn solution.

    Its gradient for `-C/eps` is `x·(gain·curve - by_item - by_position)`, with the two potentials that leave
    every marginal unchanged. Eliminating the items' leaves one small system, the dummy's being zero.
    """
    real, count = plan.shape[0] - 1, plan.shape[1]
    system = np.empty((real, real + 1))
    expose(plan, curve, by_item)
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
def expose(plan: Floats, curve: Floats, exposure: Floats) -> None:
    """Write `E[i] = Σ_k curve[k]·x[k, i]`."""
    exposure[: plan.shape[1]] = 0
    for k in range(plan.shape[0] - 1):
        row, attention = plan[k], curve[k]
        for i in range(plan.shape[1]):
            exposure[i] += row[i] * attention


@vector_kernel
def _adam(
    row: Floats, first: Floats, second: Floats, gain: Floats, by_item: Floats, worth: _F, base: _F, rate: _F
) -> None:
    """One Adam step on a row of `-C/eps`, applied to the plan as a factor."""
    least = _LEAST / _F(len(row))
    for i in range(len(row)):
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
    exposure: Floats,
    price: Floats,
    step: int,
    rate: float,
    tolerance: float,
) -> Floats:
    """Move every user's costs up the gradient, solve again, and return the impact. Step 0 only starts."""
    positions, widest = len(exposure), np.diff(offsets).max()
    gain, by_item, scale = np.empty(widest, _F), np.empty(widest, _F), np.empty(widest, _F)
    curve, by_position = np.zeros(positions + 1, _F), np.empty(positions + 1, _F)
    impact = np.zeros(len(price))
    corrected = _F(rate * np.sqrt(1 - _SQUARE_DECAY**step) / (1 - _DECAY**step))
    for user in range(len(offsets) - 1):
        items, r = item[offsets[user] : offsets[user + 1]], relevance[offsets[user] : offsets[user + 1]]
        rows, count = plan_shape(len(r), positions)
        if count == 0:
            continue
        own = state[3 * starts[user] : 3 * starts[user + 1]].reshape(3, rows, count)
        plan, first, second = own[0], own[1], own[2]
        # Every item has mass 1, so exposure can be counted from the last row's.
        base = exposure[rows - 1] if rows <= positions else 0.0
        for k in range(rows):
            curve[k] = exposure[k] - base if k < rows - 1 else 0.0
        if step:
            for i in range(count):
                gain[i] = min(r[i] * price[np.uint32(items[i])], 1e12)
            potentials(plan, gain, curve, by_item, by_position)
            for k in range(rows):
                _adam(plan[k], first[k], second[k], gain, by_item, curve[k], by_position[k], corrected)
        else:
            plan[:] = 1
        balance(plan, tolerance, scale, by_position)
        for k in range(rows):  # count each position once, however far its sum still is from 1
            curve[k] /= by_position[k]
        expose(plan, curve, scale)
        for i in range(count):
            impact[np.uint32(items[i])] += r[i] * (scale[i] + base)
    return impact


@vector_kernel
def round_plans(
    offsets: Ints, item: Ints, starts: Ints, state: Floats, positions: int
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
        plan = state[3 * starts[user] : 3 * starts[user] + rows * count].reshape(rows, count)[:filled]
        mass = plan.sum(axis=0)
        kept = np.flatnonzero(mass * count >= _NEGLIGIBLE * filled)
        kept = kept if len(kept) >= filled else np.arange(count)
        x = probability[end : end + len(kept) * filled].reshape(len(kept), filled)
        column, room = np.zeros(filled), np.ones(len(kept))
        for j in range(len(kept)):
            for k in range(filled):
                x[j, k] = plan[k, kept[j]]
            x[j] /= max(1.0, x[j].sum())
            column += x[j]
        lack, shrink = np.maximum(1 - column, 0.0), 1 / np.maximum(column, 1.0)
        for j in range(len(kept)):
            x[j] *= shrink
            room[j] = max(1 - x[j].sum(), 0.0)
        room /= max(room.sum(), 1e-300)
        for j in range(len(kept)):
            for k in range(filled):
                x[j, k] += room[j] * lack[k]
                shown[end], position[end] = item[offsets[user] + kept[j]], k
                end += 1
        ends[user + 1] = end
    return ends, shown[:end].copy(), position[:end].copy(), probability[:end].copy()
