"""Straight lines between knots, for a request's calibration and its prices."""

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.compiled import helper


@helper
def interpolate(values: Floats, knots: Floats, heights: Floats, lows: Ints, results: Floats) -> None:
    """`np.interp`. All the searches take each step together, so that none waits for its last."""
    size = len(knots)
    for place in range(len(values)):
        lows[place] = 0
    while size > 1:
        half, size = size >> 1, size - (size >> 1)
        for place in range(len(values)):
            lows[place] += half * (knots[np.uint32(lows[place] + half)] <= values[place])
    for place, value in enumerate(values):
        at, after = np.uint32(lows[place]), np.uint32(min(lows[place] + 1, len(knots) - 1))
        share = (value - knots[at]) / (knots[after] - knots[at]) if knots[at] < value < knots[after] else 0.0
        results[place] = heights[at] + share * (heights[after] - heights[at])
