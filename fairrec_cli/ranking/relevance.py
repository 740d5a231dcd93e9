"""Relevance, read a block of users at a time, so that users × items never has to be in memory."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from ..runtime.arrays import Floats, Ints, take_runs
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
    first = 0 if block.dense else start
    return block.items[first : first + stop - start], block.values[start:stop]


def dense_block(values: Floats) -> Block:
    users, items = values.shape
    return Block(np.arange(users + 1) * items, np.arange(items, dtype=np.int32), values.reshape(-1), True)


def entries(block: Block) -> tuple[Ints, Ints, Floats]:
    """Return the user, item and value of each pair that may be shown."""
    user = np.repeat(np.arange(block.users), np.diff(block.offsets))
    item = np.tile(block.items, block.users) if block.dense else block.items
    allowed = block.values >= 0
    return user[allowed], item[allowed], block.values[allowed]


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
        """Return every value. Call it on a few users."""


@dataclass(frozen=True)
class Matrix:
    """Some rows and columns of a users × items array, which may stay on disk."""

    values: Floats
    """FORBIDDEN marks a pair that may not be shown."""
    rows: Ints
    columns: Ints | None = None
    least: float = 0.0
    """Pairs with less relevance may not be shown."""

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
        values = np.asarray(self.values[self.rows], np.float64)
        if self.columns is not None:
            values = values.take(self.columns, axis=1)
        if self.least:
            values[values < self.least] = FORBIDDEN
        return dense_block(values)

    def __reduce__(self) -> tuple[object, ...]:
        """Send a worker only the rows that it needs."""
        return Matrix.whole, (self.read().values.reshape(self.shape),)


@dataclass(frozen=True)
class Candidates:
    """Each user's own items, in rising order. No other pair may be shown."""

    offsets: Ints
    items: Ints
    values: Floats
    catalogue: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.offsets) - 1, self.catalogue

    @property
    def pairs(self) -> int:
        return len(self.values)

    def take(self, users: Ints) -> "Candidates":
        offsets, rows = take_runs(self.offsets, users)
        return Candidates(offsets, self.items[rows], self.values[rows], self.catalogue)

    def read(self) -> Block:
        return Block(self.offsets, self.items, self.values, False)
