"""Exposure curves: how much attention each position of a list gets."""

from collections.abc import Callable

import numpy as np

from ..runtime.arrays import Floats
from ..runtime.errors import look_up, require, setting

CURVES: dict[str, Callable[[Floats], Floats]] = {
    "inverse": lambda position: 1 / position,
    "log": lambda position: 1 / np.log2(position + 1),
    "exp": lambda position: np.exp(1 - position),
    "flat": np.ones_like,
}


def exposure_curve(name: str, positions: int) -> Floats:
    """Return `e`: the attention that each position gets."""
    require(positions >= 1, f"{setting('positions')} must be at least 1.")
    return look_up(CURVES, name, "exposure curve")(np.arange(1.0, positions + 1))
