"""The kinds of array that the layers pass around."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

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


def places_in_runs(sizes: Ints) -> Ints:
    """Count from 0 within each of a series of runs."""
    offsets = offsets_of(sizes)
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], sizes)


def padded(amounts: Floats, columns: int) -> Floats:
    """Return a copy whose last axis is cut to so many columns, or filled up with zeros."""
    result = np.zeros((*amounts.shape[:-1], columns))
    result[..., : amounts.shape[-1]] = amounts[..., :columns]
    return result


class Categorical(NamedTuple):
    """A column as an index per row into its sorted distinct values."""

    codes: Ints
    names: list[str]

    def index_in(self, names: Sequence[str], key: Callable[[str], str] = str) -> Ints:
        """Return each row's place among other names, or -1."""
        places = {key(name): place for place, name in enumerate(names)}
        return np.array([places.get(key(name), -1) for name in self.names], np.int32)[self.codes]

    def take(self, rows: Ints | Mask) -> "Categorical":
        """Return some rows, with only the names that they have."""
        return compact(Categorical(self.codes[rows], self.names))

    def only(self, kept: Mask) -> "Categorical":
        """Drop some names, which no row has. A code of -1 stays."""
        renumbered = np.append(kept.cumsum() - 1, -1).astype(np.int32)
        return Categorical(renumbered[self.codes], [name for name, one in zip(self.names, kept, strict=True) if one])

    def at(self, row: int) -> str:
        return self.names[int(self.codes[row])]

    def first_row_of(self, name: str) -> int:
        return int((self.codes == self.names.index(name)).argmax())


NO_IDS = Categorical(np.empty(0, np.int32), [])


def compact(column: Categorical) -> Categorical:
    """Drop the names that no row has."""
    used = tally(column.codes, len(column.names)) > 0
    return column if used.all() else column.only(used)
