"""Pairs of a user and an item, each given by its number."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime.arrays import Floats, Ints, Mask, offsets_of, tally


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


def take_runs(offsets: Ints, picked: Ints, items: Ints, *columns: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """Pick some runs of rows, in a new order. Return their offsets, their items and their other columns.

    Run n has the rows `offsets[n]` to `offsets[n + 1]`. Runs that follow one another are not copied.
    """
    if are_neighbours(picked):
        offsets = offsets[picked[0] : picked[-1] + 2]
        return offsets - offsets[0], *(column[offsets[0] : offsets[-1]] for column in (items, *columns))
    from scipy.sparse import csr_array, get_index_dtype

    narrow = offsets.astype(get_index_dtype(maxval=len(items)))  # or SciPy would widen all the items
    shape = len(offsets) - 1, np.iinfo(np.int32).max
    taken = [csr_array((column, items, narrow), shape=shape)[picked] for column in columns or [items]]
    new_offsets, new_items = taken[0].indptr.astype(np.int64), taken[0].indices.astype(items.dtype, copy=False)
    return new_offsets, new_items, *(one.data for one in taken[: len(columns)])


def are_neighbours(places: Ints) -> bool:
    """Say whether there are some places, and each follows the last."""
    return len(places) > 0 and bool((places[1:] - places[:-1] == 1).all())


@dataclass(frozen=True)
class Pairs:
    """A set of pairs. User u has the items `items[offsets[u] : offsets[u + 1]]`, in rising order."""

    offsets: Ints
    items: Ints
    grades: Floats | None = None
    """How much each pair counts, if not all alike."""

    @staticmethod
    def of(user: Ints, item: Ints, users: int, grades: Floats | None = None) -> "Pairs":
        """Build from pairs in any order. A pair counts once, with its highest grade, however often it is there."""
        keys = pair_keys(user, item)
        if grades is None:
            keys.sort()
        else:
            order = keys.argsort()
            keys, grades = keys[order], grades[order]
        is_first = np.diff(keys, prepend=-1) > 0
        keys, grades = keys[is_first], None if grades is None else np.maximum.reduceat(grades, np.flatnonzero(is_first))
        return Pairs(offsets_of(tally(keys >> 32, users)), keys.astype(np.int32), grades)

    @property
    def counts(self) -> Ints:
        """How many pairs each user has."""
        return np.diff(self.offsets)

    @property
    def users(self) -> Ints:
        """The user of each pair."""
        return np.repeat(np.arange(len(self.offsets) - 1), self.counts)

    @property
    def keys(self) -> Ints:
        """The pairs' `pair_keys`, which rise."""
        return pair_keys(self.users, self.items)

    def take(self, users: Ints) -> "Pairs":
        """Return the pairs of these users, in this order."""
        return Pairs(*take_runs(self.offsets, users, self.items, *([] if self.grades is None else [self.grades])))

    def find(self, user: Ints, item: Ints) -> Ints:
        """Return the place of each of some other pairs among these, or -1. It is quickest for neighbouring users."""
        first, stop = (int(user.min()), int(user.max()) + 1) if len(user) else (0, 0)
        if self.offsets[first] == self.offsets[stop]:
            return np.full(len(user), -1)
        asked, near = pair_keys(user - first, item), self.take(np.arange(first, stop)).keys
        places = near.searchsorted(asked)
        return np.where(near.take(places, mode="clip") == asked, self.offsets[first] + places, -1)

    def holds(self, user: Ints, item: Ints) -> Mask:
        """Return which of some other pairs are among these."""
        return self.find(user, item) >= 0
