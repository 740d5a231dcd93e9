"""Sinkhorn scaling of one plan (problem 5 of Uehara and colleagues), and the gradient through it.

Each function works in float32 on the plan's first `count` columns.
"""

from numpy import float32

from ....runtime.arrays import Floats
from ....runtime.compiled import helper

_MAX_SCALINGS = 60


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
