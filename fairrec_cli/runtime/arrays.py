"""Names for the kinds of array that the layers pass around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Keys: TypeAlias = NDArray[np.uint64]
Mask: TypeAlias = NDArray[np.bool_]
Json: TypeAlias = dict[str, Any]


def tally(codes: Ints, size: int, amounts: Floats | None = None) -> NDArray[Any]:
    """`np.bincount`, without its 64-bit copy of the codes."""
    totals = np.zeros(size, np.int64 if amounts is None else np.float64)
    np.add.at(totals, codes, 1 if amounts is None else amounts)
    return totals


def offsets_of(counts: Ints | Mask) -> Ints:
    """Return where each of a series of runs starts, and where the last one ends."""
    return np.concatenate(([0], np.cumsum(counts, dtype=np.int64)))
