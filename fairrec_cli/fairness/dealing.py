"""Count each group's rows in each bin, once whole users or items have been dealt out to the groups."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime.arrays import Floats, Ints
from ..runtime.compiled import bare_kernel

_MANY_UNITS = 10_000
_MOST_CELLS = 256
"""A cell's number must fit in a byte."""


def count_dealt(dealt: Ints, offsets: Ints, bins: Ints, shape: tuple[int, ...]) -> tuple[Ints, Floats]:
    """Return the rows in draws × groups × bins, and the sum of the units' rows squared in draws × groups.

    `dealt` is draws × units, and holds groups as bytes. A unit's rows have the bins `bins[offsets[u]:offsets[u + 1]]`.
    `shape` is the number of groups and of bins.

    With many units and few groups, several draws are counted in one pass. A unit's groups in those draws are the
    digits of one *cell*, to which its rows are added once. A draw's counts are then sums over the other digits.
    """
    (draws, units), (groups, width) = dealt.shape, shape
    fitting = [digits for digits in range(1, 9) if draws % digits == 0 and groups**digits <= _MOST_CELLS]
    digits = max(fitting) if units >= _MANY_UNITS else 1
    cell = dealt[::digits].copy()
    for digit in range(1, digits):
        cell *= groups
        cell += dealt[digit::digits]
    counts = np.zeros((len(cell), groups**digits, width), np.int32)
    squares = np.zeros((len(cell), groups**digits, 1))
    _add_units(cell, offsets, bins, np.zeros(width, np.int32), counts, squares.reshape(len(cell), -1))
    return _by_draw(counts, groups, digits), _by_draw(squares, groups, digits)[..., 0]


def _by_draw(by_cell: NDArray[Any], groups: int, digits: int) -> NDArray[Any]:
    """Turn passes × cells × columns into draws × groups × columns."""
    if digits == 1:
        return by_cell
    passes, _, columns = by_cell.shape
    sums = [by_cell.reshape(passes, groups**digit, groups, -1, columns).sum(axis=(1, 3)) for digit in range(digits)]
    return np.stack(sums, axis=1).reshape(-1, groups, columns)


@bare_kernel
def _add_units(dealt: Ints, offsets: Ints, bins: Ints, histogram: Ints, counts: Ints, squares: Floats) -> None:
    """In each draw, add every unit's rows to `counts[draw, dealt[draw, unit]]`, and their number squared to `squares`.

    A unit with few rows adds them one by one. A busy one adds its whole `histogram`, which vectorises.
    """
    for unit in range(len(offsets) - 1):
        own = bins[offsets[unit] : offsets[unit + 1]]
        for draw in range(len(dealt)):
            squares[draw, dealt[draw, unit]] += len(own) ** 2
        if 8 * len(own) < len(histogram):
            for draw in range(len(dealt)):
                group = dealt[draw, unit]
                for place in own:
                    counts[draw, group, place] += 1
            continue
        for place in own:
            histogram[place] += 1
        for draw in range(len(dealt)):
            group = dealt[draw, unit]
            for place in range(len(histogram)):
                counts[draw, group, place] += histogram[place]
        for place in own:
            histogram[place] = 0
