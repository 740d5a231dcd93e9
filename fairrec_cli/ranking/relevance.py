"""Relevance, read a block of users at a time, so that users × items never has to be in memory."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from ..data.pairs import Pairs, are_neighbours, take_runs
from ..runtime import progress
from ..runtime.arrays import Floats, Ints, Mask
from ..runtime.compiled import inlined

FORBIDDEN = -1.0
"""Stands in a dense row for a pair that may not be shown."""
_VALUES_PER_PIECE = 1 << 18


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


def locate(block: Block, user: Ints, item: Ints) -> Ints:
    """Return where each of some pairs stands among a block's values, or -1 where the block lacks it."""
    if block.dense:
        return np.where(item < len(block.items), block.offsets[user] + item, -1)
    return Pairs(block.offsets, block.items).find(user, item)


def places_of(pairs: Pairs, block: Block) -> Ints:
    """Return where a set of the same users' pairs stands among a block's values, leaving out those that it lacks."""
    places = locate(block, pairs.users, pairs.items)
    return np.asarray(places[places >= 0])


def count_per_user(block: Block, marked: Mask) -> Ints:
    """Return how many of each user's values are marked."""
    if block.dense:
        return np.asarray(np.count_nonzero(marked.reshape(block.users, -1), axis=1))
    return np.diff(np.flatnonzero(marked).searchsorted(block.offsets))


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


class Piece(NamedTuple):
    """Neighbouring users who are few enough for their relevance to be read at once."""

    users: Ints
    relevance: Relevance
    block: Block | None
    """Their values, if those are kept and not read again at every pass."""

    def read(self) -> Block:
        progress.advance()
        return self.block or self.relevance.read()


def runs(users: int, count: int) -> list[Ints]:
    """Cut the users into `count` runs of nearly equal length, or one each if there are fewer."""
    return np.array_split(np.arange(users), max(1, min(count, users)))


def pieces_of(relevance: Relevance) -> list[Piece]:
    """Cut relevance into pieces. If it makes only one, that is read now and kept."""
    cut = runs(relevance.shape[0], relevance.pairs // _VALUES_PER_PIECE)
    if len(cut) == 1:
        return [Piece(cut[0], relevance, relevance.read())]
    return [Piece(users, relevance.take(users), None) for users in cut]


@dataclass(frozen=True)
class Matrix:
    """Some rows and columns of a users × items array, which may stay on disk."""

    values: Floats
    """Relevance, in which FORBIDDEN marks a pair that may not be shown; or raw scores, in which `-inf` does."""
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
        values = self.values[self.rows[0] : self.rows[-1] + 1] if are_neighbours(self.rows) else self.values[self.rows]
        if self.columns is not None:
            values = values.take(self.columns, axis=1)
        # Kernels would be compiled a second time for an array that is read-only.
        return dense_block(np.require(values, np.float64, ["C_CONTIGUOUS", "ALIGNED", "WRITEABLE", "ENSUREARRAY"]))

    def at(self, users: Ints, items: Ints) -> Floats:
        """Return the values of some pairs, without reading their whole rows."""
        columns = items if self.columns is None else self.columns[items]
        return np.asarray(self.values[self.rows[users], columns], np.float64)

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
        offsets, items, values = take_runs(self.offsets, users, self.items, self.values)
        return Candidates(offsets, items, values, self.item_count)

    def read(self) -> Block:
        return Block(self.offsets, self.items, self.values.astype(np.float64, copy=False), False)


@dataclass(frozen=True)
class FactorScores:
    """The products of users' and items' factors, multiplied out only for the users that are read."""

    user_factors: Floats
    """Users × factors."""
    item_factors: Floats
    """Factors × items, as float64."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.user_factors), self.item_factors.shape[1]

    @property
    def pairs(self) -> int:
        return self.shape[0] * self.shape[1]

    def take(self, users: Ints) -> "FactorScores":
        return replace(self, user_factors=self.user_factors[users])

    def read(self) -> Block:
        products = self.user_factors.astype(np.float64) @ self.item_factors
        # A product's last bits depend on the users that it is read with. Rounding gives a pair one score throughout.
        products[:] = products.astype(np.float32)
        return dense_block(products)
