"""Pairs of a user and an item, each given by its number."""

import numpy as np

from ..runtime.arrays import Ints


def pair_keys(first: Ints, second: Ints) -> Ints:
    """One number per pair of indices, which sorts as the pairs do."""
    keys = first.astype(np.int64)
    keys <<= 32
    keys += second
    return keys


def first_repeat(first: Ints, second: Ints) -> int | None:
    """Return the first row whose pair of indices an earlier row has."""
    width = int(second.max()) + 1
    narrow = (int(first.max()) + 1) * width < 2**32  # such keys sort faster
    keys: Ints = first.astype(np.uint32 if narrow else np.uint64)
    keys *= width
    np.add(keys, second, out=keys, dtype=keys.dtype, casting="unsafe")
    keys.sort()
    if not (keys[1:] == keys[:-1]).any():
        return None
    fresh = np.zeros(len(keys), bool)
    fresh[np.unique(pair_keys(first, second), return_index=True)[1]] = True
    return int(fresh.argmin())
