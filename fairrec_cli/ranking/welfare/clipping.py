"""Projection on a box whose values have a given sum, which is the price set of two welfares."""

import numpy as np

from ...runtime.arrays import Floats


def clip_to_sum(start: Floats, slope: Floats, low: float, high: float, total: float) -> Floats:
    """Return `clip(start + slope·c, low, high)`, with the c for each column that makes it add up to `total`.

    `start` and `slope` have one shape, and slopes are positive. A column's sum rises with c, and is straight
    between the corners at which a value leaves `low` or reaches `high`.
    """
    corners = np.sort(np.concatenate(((low - start) / slope, (high - start) / slope)), axis=0)
    columns = np.arange(start.shape[1])
    below, above = np.zeros_like(columns), np.full_like(columns, len(corners) - 1)

    def values_at(corner: np.ndarray) -> Floats:
        return np.asarray(np.clip(start + slope * corners[corner, columns], low, high))

    for _ in range((len(corners) - 2).bit_length()):
        middle = (below + above) // 2
        short = values_at(middle).sum(axis=0) < total
        below, above = np.where(short, middle, below), np.where(short, above, middle)
    least, most = values_at(below), values_at(above)
    missing, room = total - least.sum(axis=0), (most - least).sum(axis=0)
    share = np.divide(missing, room, out=np.zeros_like(room), where=room > 0)
    return np.asarray(least + np.clip(share, 0, 1) * (most - least))
