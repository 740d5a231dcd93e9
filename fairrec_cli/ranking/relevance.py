"""Relevance, read a block of users at a time, so that users × items never has to be in memory."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, get_index_dtype

from ..runtime.arrays import Floats, Ints
from ..runtime.compiled import inlined

FORBIDDEN = -1.0
"""Stands in a dense row for a pair that may not be shown."""


class Block(NamedTuple):
    """A value per (user, item) for a run of users. User u has `values[offsets[u] : offsets[u + 1]]`."""

    offsets: Ints
    items: Ints
    """The item of each value or, if `dense`, the items of every row."""
    values: Floats
    dense: bool

    @property
    def users(self) -> int:
        return len(self.offsets) - 1


@inlined
def row_of(block: Block, user: int) -> tuple[Ints, Floats]:
    """Return one user's items and values."""
    start, stop = block.offsets[user], block.offsets[user + 1]
    items_start = start * (1 - block.dense)  # a branch here would slow the compiling of every caller
    return block.items[items_start : items_start + stop - start], block.values[start:stop]


def dense_block(values: Floats) -> Block:
    """Return a users × items array as a block."""
    users, items = values.shape
    return Block(np.arange(users + 1) * items, np.arange(items, dtype=np.int32), values.reshape(-1), True)


def entries(block: Block) -> tuple[Ints, Ints, Floats]:
    """Return the user, item and value of each pair that may be shown."""
    user = np.repeat(np.arange(block.users), np.diff(block.offsets))
    item = np.tile(block.items, block.users) if block.dense else block.items
    allowed = block.values >= 0
    return user[allowed], item[allowed], block.values[allowed]


def _are_neighbours(users: Ints) -> bool:
    """Say whether the users follow one another, so that their values need no copy."""
    return len(users) > 0 and bool((users[1:] - users[:-1] == 1).all())


def take_users(offsets: Ints, items: Ints, values: NDArray[Any], users: Ints) -> tuple[Ints, Ints, NDArray[Any]]:
    """Pick some users' runs of items and values, in a new order. Return their offsets, items and values."""
    if _are_neighbours(users):
        offsets = offsets[users[0] : users[-1] + 2]
        return offsets - offsets[0], items[offsets[0] : offsets[-1]], values[offsets[0] : offsets[-1]]
    narrow_offsets = offsets.astype(get_index_dtype(maxval=len(items)))  # or SciPy would widen all the items
    taken = csr_array((values, items, narrow_offsets), shape=(len(offsets) - 1, np.iinfo(np.int32).max))[users]
    return taken.indptr.astype(np.int64), taken.indices.astype(items.dtype, copy=False), taken.data


class Relevance(Protocol):
    """A source of relevance: a matrix, each user's candidates, or a model."""

    @property
    def shape(self) -> tuple[int, int]:
        """Users and items."""

    @property
    def pairs(self) -> int:
        """How many values all the blocks hold together."""

    def take(self, users: Ints) -> "Relevance":
        """Return these users, in this order."""

    def read(self) -> Block:
        """Return every value, perhaps without a copy, so never change the block. Call it on a few users."""


@dataclass(frozen=True)
class Matrix:
    """Some rows and columns of a users × items array, which may stay on disk."""

    values: Floats
    """FORBIDDEN marks a pair that may not be shown."""
    rows: Ints
    columns: Ints | None = None

    @staticmethod
    def whole(values: Floats) -> "Matrix":
        return Matrix(values, np.arange(len(values)))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.values.shape[1] if self.columns is None else len(self.columns)

    @property
    def pairs(self) -> int:
        return self.shape[0] * self.shape[1]

    def take(self, users: Ints) -> "Matrix":
        return replace(self, rows=self.rows[users])

    def read(self) -> Block:
        values = self.values[self.rows[0] : self.rows[-1] + 1] if _are_neighbours(self.rows) else self.values[self.rows]
        if self.columns is not None:
            values = values.take(self.columns, axis=1)
        # Kernels would be compiled a second time for an array that is read-only.
        return dense_block(np.require(values, np.float64, ["C_CONTIGUOUS", "ALIGNED", "WRITEABLE", "ENSUREARRAY"]))

    def __reduce__(self) -> tuple[object, ...]:
        """Send a worker only the rows that it needs."""
        return Matrix.whole, (self.read().values.reshape(self.shape),)


@dataclass(frozen=True)
class Candidates:
    """Each user's own items, in rising order. No other pair may be shown."""

    offsets: Ints
    items: Ints
    values: Floats
    item_count: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.offsets) - 1, self.item_count

    @property
    def pairs(self) -> int:
        return len(self.values)

    def take(self, users: Ints) -> "Candidates":
        return Candidates(*take_users(self.offsets, self.items, self.values, users), self.item_count)

    def read(self) -> Block:
        return Block(self.offsets, self.items, self.values, False)
