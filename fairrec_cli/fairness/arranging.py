"""Gather rows by a key in one pass, which is several times faster than a stable sort by it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime.arrays import Ints
from ..runtime.compiled import bare_kernel


def arrange(values: NDArray[Any], key: Ints, offsets: Ints) -> NDArray[Any]:
    """Return the values with those of key k, in their order, from `offsets[k]` on."""
    arranged = np.empty_like(values)  # NumPy asks for huge pages, and Numba does not
    _deal(values, key, offsets.copy(), arranged)
    return arranged


@bare_kernel
def _deal(values: NDArray[Any], key: Ints, free: Ints, arranged: NDArray[Any]) -> None:
    for row in range(len(values)):
        arranged[free[key[row]]] = values[row]
        free[key[row]] += 1
