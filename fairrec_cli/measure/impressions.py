"""What was shown to whom, at which position, and how much attention each position gets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..data.pairs import take_runs
from ..runtime.arrays import Floats, Ints, Mask, offsets_of
from ..runtime.errors import UsageError, require, setting

CURVES: dict[str, Callable[[Floats], Floats]] = {
    "inverse": lambda position: 1 / position,
    "log": lambda position: 1 / np.log2(position + 1),
    "exp": lambda position: np.exp(1 - position),
    "flat": np.ones_like,
}

_LEAST_ATTENTION = 1e-100
"""Far down a list the `exp` curve would round to 0, though an item there is shown."""

GivenCurve: TypeAlias = str | Sequence[float] | NDArray[Any]
"""One of the `CURVES` by name, or a measured curve: a number for each position, perhaps as the text `1,0.62,0.45`."""


def curve_name(given: GivenCurve) -> str:
    """Check a curve, and return the text by which it is stored: its name in lower case, or its numbers."""
    if isinstance(given, str) and (name := given.strip().lower()) in CURVES:
        return name
    return ",".join(repr(number).removesuffix(".0") for number in _numbers_of(given))


def measured_curve(name: str) -> Floats | None:
    """Return all of a measured curve, as shares of its first number, or None for one of the `CURVES`."""
    if name in CURVES:
        return None
    numbers = _numbers_of(name)
    return np.array([number / numbers[0] for number in numbers])


def exposure_curve(name: str, positions: int) -> Floats:
    """Return `e`: the attention that each position gets, under the curve with this `curve_name`."""
    measured = measured_curve(name)
    if measured is not None:
        require(
            positions <= len(measured),
            f"The lists have {positions:,} positions, but {setting('exposure')} has numbers for only "
            f"{len(measured):,}. Give it a number for each, or set {setting('positions', len(measured))}.",
        )
    curve = CURVES[name](np.arange(1.0, positions + 1)) if measured is None else measured[:positions]
    return np.maximum(curve, _LEAST_ATTENTION)


def _numbers_of(given: GivenCurve) -> list[float]:
    try:
        # By way of text, the 0.62 of a float32 array stays 0.62, and True is no number.
        numbers = [float(str(one)) for one in (given.split(",") if isinstance(given, str) else np.asarray(given))]
    except (TypeError, ValueError):
        raise UsageError(
            f"There is no exposure curve {given!r}. Choose from: {', '.join(CURVES)}. "
            f"Or give a number for each position, such as {setting('exposure', '1,0.62,0.45')}."
        ) from None
    require(
        bool(numbers) and numbers[0] > 0 and all(0 < number / numbers[0] < np.inf for number in numbers),
        f"{setting('exposure')} needs a number for each position, and each must be finite and above 0. "
        "End the curve before a position that gets no attention.",
    )
    return numbers


@dataclass(frozen=True)
class Impressions:
    """Lists, as rows that each show an item at a position. List n has the rows `offsets[n]` to `offsets[n + 1]`.

    A list answers one request. A user may have several lists or none, and a list may be empty. A policy is the same
    with a probability for each row, and with the rows of each list grouped by item.
    """

    user: Ints
    """Whose each list is. Unlike the columns below, it has a value for each list and not for each row."""
    offsets: Ints
    item: Ints
    position: Ints
    """From 0."""
    probability: Floats | None = None
    """None if every row is shown for certain."""
    relevance: Floats | None = None
    """None unless the recommender's scores are known."""
    repeat: Mask | None = None
    """Whether the list has the row's item at an earlier position too. None if no list repeats one."""

    @staticmethod
    def from_lists(lists: Ints) -> "Impressions":
        """Build from users × positions of items, with -1 where nothing is shown."""
        shown = lists >= 0
        position = np.nonzero(shown)[1].astype(np.int32)
        return Impressions(np.arange(len(lists)), offsets_of(shown.sum(axis=1)), lists[shown], position)

    @staticmethod
    def policy_of(users: int, user: Ints, item: Ints, position: Ints, probability: Floats) -> "Impressions":
        """Build a policy with a list for each user from rows in any order, adding up repeats and dropping zeros."""
        kept = np.flatnonzero(probability > 0)
        order = kept[np.lexsort((position[kept], item[kept], user[kept]))]
        user, item, position = user[order], item[order], position[order]
        changes = [np.diff(column, prepend=-1) != 0 for column in (user, item, position)]
        starts = np.flatnonzero(np.any(changes, axis=0))
        return Impressions(
            np.arange(users),
            offsets_of(np.bincount(user[starts], minlength=users)),
            item[starts].astype(np.int32),
            position[starts].astype(np.int32),
            np.add.reduceat(probability[order], starts),
        )

    @staticmethod
    def join(parts: Sequence["Impressions"], user: Ints | None = None) -> "Impressions":
        """Put lists end to end. Without a new `user` for each, they keep their own."""
        user = np.concatenate([part.user for part in parts]) if user is None else user
        if len(parts) == 1:
            return replace(parts[0], user=user)
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in parts[0]._columns}
        return Impressions(user, offsets_of(np.concatenate([part.sizes for part in parts])), **columns)

    @property
    def _columns(self) -> dict[str, NDArray[Any]]:
        """The columns that there are, each with a value for every row."""
        names = "item", "position", "probability", "relevance", "repeat"
        return {name: column for name in names if (column := getattr(self, name)) is not None}

    @property
    def sizes(self) -> Ints:
        """How many rows each list has."""
        return np.diff(self.offsets)

    @property
    def row_user(self) -> Ints:
        """The user of each row."""
        return np.repeat(self.user, self.sizes)

    @property
    def row_probability(self) -> Floats:
        """The probability of each row, also where that is always 1."""
        return np.ones(len(self.item)) if self.probability is None else self.probability

    def take(self, lists: Ints) -> "Impressions":
        """Return these lists, in this order."""
        offsets, *columns = take_runs(self.offsets, lists, *self._columns.values())
        return Impressions(self.user[lists], offsets, **dict(zip(self._columns, columns, strict=True)))

    def where(self, kept: Mask) -> "Impressions":
        """Return all the lists, with only some of their rows."""
        rows = np.flatnonzero(kept)
        columns = {name: column[rows] for name, column in self._columns.items()}
        return Impressions(self.user, rows.searchsorted(self.offsets), **columns)

    def parts(self, rows: int) -> Iterator["Impressions"]:
        """Yield runs of whole lists, of about so many rows each, without copying them. There is always at least one."""
        starts = np.unique(self.offsets[:-1].searchsorted(np.arange(rows, self.offsets[-1], rows)))
        if not len(starts):
            return iter([self])
        return (self.take(lists) for lists in np.split(np.arange(len(self.user)), starts) if len(lists))

    def weigh(self, by_position: Floats) -> Floats:
        """Return what each row is worth in expectation, given what each position is worth."""
        worth = by_position.take(self.position)
        return worth if self.probability is None else worth * self.probability

    def sum_by_list(self, amounts: Floats) -> Floats:
        """Add up an amount for each row to one for each list."""
        sums, has_rows = np.zeros(len(self.user)), self.sizes > 0
        sums[has_rows] = np.add.reduceat(amounts, self.offsets[:-1][has_rows])
        return sums
