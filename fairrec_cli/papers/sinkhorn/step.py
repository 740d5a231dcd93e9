"""One step of Algorithm 1: move each user's costs up the gradient, and scale its plan again.

The Sinkhorn scaling is problem 5 of Uehara and colleagues. All work is in float32, on a plan's first `count` columns.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32

from ...runtime.arrays import Floats, Mask
from ...runtime.compiled import helper, vector_kernel
from .plans import LEAST_PROBABILITY, RUN, Plans, plan_of, regroup

_MAX_SCALINGS = 60
_DECAY, _SQUARE_DECAY = float32(0.85), float32(0.9)
_SCALING_TOLERANCE = 5e-3
_STEPS_PER_REVIEW = 4
_MOST_RATE, _MOST_GAIN = 1e6, 1e12
"""Limits that keep float32 from overflowing."""


class _Scratch(NamedTuple):
    """Space for the user at hand."""

    gain: Floats
    by_item: Floats
    above_last: Floats
    by_position: Floats
    system: Floats
    busy: Mask

    @staticmethod
    def of(items: int, rows: int) -> "_Scratch":
        by_items, by_rows = np.ones((2, items), float32), np.ones((2, rows), float32)
        return _Scratch(by_items[0], by_items[1], by_rows[0], by_rows[1], np.empty((rows, rows)), np.empty(items, bool))


def ascend(plans: Plans, curve: Floats, price: Floats, step: int, rate: float) -> Floats:
    """Take Adam's step number `step` on `Σ price·impact`, and return the new impact. Step 0 only scales the plans."""
    scratch, impact = _Scratch.of(len(price), len(curve) + 1), np.zeros(len(price))
    unbiased = min(rate, _MOST_RATE) * np.sqrt(1 - _SQUARE_DECAY**step) / (1 - _DECAY**step) if step else 0
    _ascend(plans, curve, price, float32(unbiased), step, scratch, impact)
    return impact


@vector_kernel
def _ascend(
    plans: Plans, curve: Floats, price: Floats, rate: float32, step: int, scratch: _Scratch, impact: Floats
) -> None:
    gain, by_item, above_last, by_position, system, busy = scratch
    for user in range(len(plans.awake)):
        awake = plans.awake[user]
        if awake == 0:
            continue
        items, relevance, state = plan_of(plans, user)
        plan = state[0]
        review = step > 0 and step % _STEPS_PER_REVIEW == 0 and len(items) > 2 * RUN
        last_row_exposure, waking = _curve_above_last_row(curve, len(plan), above_last), np.inf
        if step > 0:
            for i in range(len(items) if review else awake):
                gain[i] = min(relevance[i] * price[np.uint32(items[i])], _MOST_GAIN)
            potentials(plan, awake, gain, above_last, by_item, by_position, system)
            for k in range(len(plan)):
                _adam(plan[k], state[1, k], state[2, k], awake, gain, above_last[k], by_item, by_position[k], rate)
            waking = _waking_gain(above_last, by_position, len(plan))
        balance(plan, awake, _SCALING_TOLERANCE, by_item, by_position)
        for k in range(len(plan)):  # count each position once, however far its sum still is from 1
            above_last[k] /= by_position[k]
        weigh_rows(plan, len(plan) - 1, awake, above_last, by_item)
        for i in range(awake):
            impact[np.uint32(items[i])] += relevance[i] * (by_item[i] + last_row_exposure)
        if review:
            plans.awake[user] = regroup(state, awake, items, relevance, gain, waking, busy)


def squared_gradient(plans: Plans, curve: Floats, price: Floats) -> float:
    """Return the squared norm of the gradient of `Σ price·impact` for `-C/eps`, at the plans as they stand.

    An item that rests has no probability to speak of, and so no gradient.
    """
    return _squared_gradient(plans, curve, price, _Scratch.of(len(price), len(curve) + 1))


@vector_kernel
def _squared_gradient(plans: Plans, curve: Floats, price: Floats, scratch: _Scratch) -> float:
    gain, by_item, above_last, by_position, system, _ = scratch
    total = 0.0
    for user in range(len(plans.awake)):
        awake = plans.awake[user]
        if awake == 0:
            continue
        items, relevance, state = plan_of(plans, user)
        plan = state[0]
        _curve_above_last_row(curve, len(plan), above_last)
        for i in range(awake):
            gain[i] = min(relevance[i] * price[np.uint32(items[i])], _MOST_GAIN)
        potentials(plan, awake, gain, above_last, by_item, by_position, system)
        for k in range(len(plan)):
            for i in range(awake):
                total += (plan[k, i] * (gain[i] * above_last[k] - by_item[i] - by_position[k])) ** 2
    return total


@helper
def _curve_above_last_row(curve: Floats, rows: int, above_last: Floats) -> float:
    """Write each row's exposure less the last row's, and return that. It is 0 unless the plan has no dummy.

    Every item has mass 1, so its exposure is the last row's plus what the other rows add.
    """
    last_row_exposure = curve[rows - 1] if rows <= len(curve) else 0.0
    for k in range(rows):
        above_last[k] = curve[k] - last_row_exposure if k < rows - 1 else 0.0
    return last_row_exposure


@helper
def _adam(
    row: Floats,
    mean: Floats,
    mean_square: Floats,
    count: int,
    gain: Floats,
    attention: float32,
    by_item: Floats,
    by_position: float32,
    rate: float32,
) -> None:
    """Take one Adam step on a row of `-C/eps`, which multiplies the plan's row by the step's exponential."""
    least, one = LEAST_PROBABILITY / float32(len(row)), float32(1)
    for i in range(count):
        slope = row[i] * (gain[i] * attention - by_item[i] - by_position)
        new_mean = _DECAY * mean[i] + (one - _DECAY) * slope + float32(1e-30)
        new_square = _SQUARE_DECAY * mean_square[i] + (one - _SQUARE_DECAY) * slope * slope + float32(1e-24)
        mean[i], mean_square[i] = new_mean, new_square
        row[i] = max(row[i] * _exp(rate * new_mean / np.sqrt(new_square)), least)


@helper
def _exp(power: float32) -> float32:
    """Return about `exp(power)`, clipped to ±8, as the eighth power of a series. The library's is not vectorised."""
    x, one = min(max(power, float32(-8)), float32(8)) * float32(0.125), float32(1)
    root = one + x * (one + x * (float32(1 / 2) + x * (float32(1 / 6) + x * float32(1 / 24))))
    root *= root
    root *= root
    return root * root


@helper
def _waking_gain(above_last: Floats, by_position: Floats, rows: int) -> float:
    """Return the gain at which a resting item wakes: its gradient has the sign of `gain·curve - by_position`."""
    least = np.inf
    for k in range(rows):
        if above_last[k] > 0:
            least = min(least, by_position[k] / above_last[k])
    return least


@helper
def balance(plan: Floats, count: int, tolerance: float, by_item: Floats, by_position: Floats) -> None:
    """Scale the plan's rows and columns in turn, until no row's factor changes by more than `tolerance`.

    Items then sum to 1, and positions nearly to 1, but for the last row, which takes the rest. `by_position` is left
    with what they do sum to. `by_item` is only space to work in.
    """
    rows = len(plan)
    for i in range(count):
        by_item[i] = 1
    for scaling in range(_MAX_SCALINGS):
        change = 0.0
        for k in range(rows):
            factor = float32(1 if k < rows - 1 else count - k) / _dot(plan[k], by_item, count)
            change, by_position[k] = max(change, abs(by_position[k] / factor - 1)), factor
        weigh_rows(plan, rows, count, by_position, by_item)
        for i in range(count):
            by_item[i] = float32(1) / by_item[i]
        if scaling and change < tolerance:
            break
    for k in range(rows):
        row, factor, mass = plan[k], by_position[k], float32(0)
        for i in range(count):
            row[i] = row[i] * by_item[i] * factor
            mass += row[i]
        by_position[k] = mass


@helper
def potentials(
    plan: Floats, count: int, gain: Floats, curve: Floats, by_item: Floats, by_position: Floats, system: Floats
) -> None:
    """Differentiate `Σ gain[i]·curve[k]·x[k, i]` through the Sinkhorn solution x.

    Its gradient for `-C/eps` is `x·(gain·curve - by_item - by_position)`, with the two potentials that make it sum to 0
    over every row and column, as scaling undoes any change to those sums. The columns give `by_item = gain·E - xᵀ·b`,
    where b is `by_position` and is 0 for the dummy. The rows then give one small system for b:

        (diag(Σ_i x) - x·xᵀ)·b = Σ_i x·gain·(curve - E)
    """
    real = len(plan) - 1
    weigh_rows(plan, real, count, curve, by_item)
    for i in range(count):
        by_item[i] *= gain[i]
    for k in range(real):
        row, mass, pull = plan[k], float32(0), float32(0)
        for i in range(count):
            mass += row[i]
            pull += row[i] * (gain[i] * curve[k] - by_item[i])
        for j in range(k + 1):
            system[k, j] = system[j, k] = -_dot(row, plan[j], count)
        system[k, k] += mass * (1 + 1e-5)  # a settled position would make the system singular
        system[k, real] = pull
    _solve(system, real, by_position)
    by_position[real] = 0
    for k in range(real):
        row, potential = plan[k], by_position[k]
        for i in range(count):
            by_item[i] -= row[i] * potential


@helper
def weigh_rows(plan: Floats, rows: int, count: int, weight: Floats, sums: Floats) -> None:
    """Write `sums[i] = Σ_k weight[k]·plan[k, i]`, over the first `rows` rows."""
    for i in range(count):
        sums[i] = 0
    for k in range(rows):
        row, factor = plan[k], weight[k]
        for i in range(count):
            sums[i] += row[i] * factor


@helper
def _dot(left: Floats, right: Floats, count: int) -> float32:
    total = float32(0)
    for i in range(count):
        total += left[i] * right[i]
    return total


@helper
def _solve(system: Floats, size: int, solution: Floats) -> None:
    """Solve `size` equations, with their right side in the next column, by Gauss-Jordan elimination.

    The system is diagonally dominant, so it needs no pivoting.
    """
    for k in range(size):
        for j in range(size):
            ratio = system[j, k] / system[k, k] if j != k else 0.0
            for column in range(k, size + 1):
                system[j, column] -= ratio * system[k, column]
    for k in range(size):
        solution[k] = system[k, size] / system[k, k]
