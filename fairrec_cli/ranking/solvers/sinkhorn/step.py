"""One step of Algorithm 1: move each user's costs up the gradient, and scale its plan again."""

from typing import NamedTuple

import numpy as np
from numpy import float32

from ....runtime.arrays import Floats, Mask
from ....runtime.compiled import helper, vector_kernel
from .plans import LEAST_PROBABILITY, RUN, Plans, plan_of, regroup
from .scaling import balance, potentials, weigh_rows

_DECAY, _SQUARE_DECAY = float32(0.85), float32(0.9)
_SCALING_TOLERANCE = 5e-3
_STEPS_PER_REVIEW = 4
_MOST_RATE, _MOST_GAIN = 1e6, 1e12
"""Limits that keep float32 from overflowing."""


class _Scratch(NamedTuple):
    """Space for the user at hand."""

    gain: Floats
    by_item: Floats
    curve: Floats
    by_position: Floats
    system: Floats
    busy: Mask


def ascend(plans: Plans, exposure: Floats, price: Floats, step: int, rate: float) -> Floats:
    """Take Adam's step number `step` on `Σ price·impact`, and return the new impact. Step 0 only scales the plans."""
    items, rows = len(price), len(exposure) + 1
    by_items, by_rows, impact = np.ones((2, items), float32), np.ones((2, rows), float32), np.zeros(items)
    scratch = _Scratch(by_items[0], by_items[1], by_rows[0], by_rows[1], np.empty((rows, rows)), np.empty(items, bool))
    unbiased = min(rate, _MOST_RATE) * np.sqrt(1 - _SQUARE_DECAY**step) / (1 - _DECAY**step) if step else 0
    _ascend(plans, exposure, price, float32(unbiased), step, scratch, impact)
    return impact


@vector_kernel
def _ascend(
    plans: Plans, exposure: Floats, price: Floats, rate: float32, step: int, scratch: _Scratch, impact: Floats
) -> None:
    gain, by_item, curve, by_position, system, busy = scratch
    for user in range(len(plans.awake)):
        awake = plans.awake[user]
        if awake == 0:
            continue
        items, relevance, state = plan_of(plans, user)
        plan = state[0]
        review = step > 0 and step % _STEPS_PER_REVIEW == 0 and len(items) > 2 * RUN
        last_row_exposure, waking = _curve_above_last_row(exposure, len(plan), curve), np.inf
        if step > 0:
            for i in range(len(items) if review else awake):
                gain[i] = min(relevance[i] * price[np.uint32(items[i])], _MOST_GAIN)
            potentials(plan, awake, gain, curve, by_item, by_position, system)
            for k in range(len(plan)):
                _adam(plan[k], state[1, k], state[2, k], awake, gain, curve[k], by_item, by_position[k], rate)
            waking = _waking_gain(curve, by_position, len(plan))
        balance(plan, awake, _SCALING_TOLERANCE, by_item, by_position)
        for k in range(len(plan)):  # count each position once, however far its sum still is from 1
            curve[k] /= by_position[k]
        weigh_rows(plan, len(plan) - 1, awake, curve, by_item)
        for i in range(awake):
            impact[np.uint32(items[i])] += relevance[i] * (by_item[i] + last_row_exposure)
        if review:
            plans.awake[user] = regroup(state, awake, items, relevance, gain, waking, busy)


@helper
def _curve_above_last_row(exposure: Floats, rows: int, curve: Floats) -> float:
    """Write each row's exposure less the last row's, and return that. It is 0 unless the plan has no dummy.

    Every item has mass 1, so its exposure is the last row's plus what the other rows add.
    """
    last_row_exposure = exposure[rows - 1] if rows <= len(exposure) else 0.0
    for k in range(rows):
        curve[k] = exposure[k] - last_row_exposure if k < rows - 1 else 0.0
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
def _waking_gain(curve: Floats, by_position: Floats, rows: int) -> float:
    """Return the gain at which a resting item wakes: its gradient has the sign of `gain·curve - by_position`."""
    least = np.inf
    for k in range(rows):
        if curve[k] > 0:
            least = min(least, by_position[k] / curve[k])
    return least
