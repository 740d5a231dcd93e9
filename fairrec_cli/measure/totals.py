"""What was shown, added up for each item and each user. Every figure follows from these totals."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..runtime import progress
from ..runtime.arrays import Floats, Ints, Mask
from ..runtime.limits import require_memory
from .held_out import HeldOut
from .population import Population
from .quality import discounts

_ROWS_PER_STEP = 1 << 16
_BYTES_PER_CELL = 40
"""For each group and item: its exposure, and the copies that dependence takes."""


@dataclass(frozen=True)
class Shown:
    """Rows that each show a user an item. They may come in any order, but are added up fastest by user."""

    user: Ints
    """Places among the population's users."""
    item: Ints
    """Places in the catalogue."""
    position: Ints
    """From 0, and within the exposure curve."""
    probability: Floats | None = None
    """None for lists, where it is 1."""
    repeat: Mask | None = None
    """The rows whose item the user has at an earlier position too."""

    @staticmethod
    def from_lists(lists: Ints) -> "Shown":
        """Build from users × positions of items, with -1 where nothing is shown."""
        user, position = np.nonzero(lists >= 0)
        return Shown(user.astype(np.int32), lists[user, position], position.astype(np.int32))

    def take(self, rows: slice | Mask) -> "Shown":
        """Return these rows."""
        probability = None if self.probability is None else self.probability[rows]
        repeat = None if self.repeat is None else self.repeat[rows]
        return Shown(self.user[rows], self.item[rows], self.position[rows], probability, repeat)

    def weigh(self, by_position: Floats) -> Floats:
        """Return what each row is worth in expectation, given what each position is worth."""
        worth = by_position.take(self.position)
        return worth if self.probability is None else worth * self.probability


@dataclass(frozen=True)
class Totals:
    """The sums, in expectation, of one set of lists or one policy."""

    curve: Floats
    """The exposure of each position."""
    exposure: Floats
    """For each item of the catalogue."""
    group_exposure: Floats
    """User groups × items, with a last row for users who have no group. It has no rows without groups."""
    filled: Floats
    """For each user, how many positions hold an item."""
    dcg: Floats
    """For each user."""
    hits: Floats
    """For each user, how many of their held-out items they are shown."""
    repeats: int
    rows: list[Shown]
    """The rows themselves, if they were kept for permutations."""
    further_lists: int = 0
    """How many lists users have beyond one each."""

    def over_requests(self, lists: Ints) -> "Totals":
        """Given how many lists each user has, at least one, turn their sums into means. Exposure stays a sum."""
        return replace(
            self,
            filled=self.filled / lists,
            dcg=self.dcg / lists,
            hits=self.hits / lists,
            further_lists=int((lists - 1).sum()),
        )


def add_up(population: Population, blocks: Iterable[Shown], curve: Floats, keep_rows: bool = False) -> Totals:
    """Add up blocks of rows, of which only one need exist at a time.

    `curve` is the exposure of each position, and its length is the K of NDCG and recall. The verdicts on user groups
    need `keep_rows`.
    """
    users, items, group = len(population.user_ids), len(population.item_ids), population.user_group
    if group:
        work = f"Comparing {len(group.names):,} groups of users over {items:,} items"
        require_memory(_BYTES_PER_CELL * len(group.names) * items, work, "Merge some groups.")
    exposure, group_exposure = np.zeros(items), np.zeros((len(group.names) + 1 if group else 0, items))
    filled, dcg, hits = np.zeros(users), np.zeros(users), np.zeros(users)
    discount, whole = discounts(len(curve)), np.ones(len(curve))
    repeats, kept = 0, []
    for rows in _in_steps(blocks):
        attention = rows.weigh(curve)
        np.add.at(exposure, rows.item, attention)
        np.add.at(filled, rows.user, rows.weigh(whole))
        if group:
            # The group -1, of users who have none, counts back from the end to the last row.
            cells = group.codes.take(rows.user).astype(np.int64) * items + rows.item
            np.add.at(group_exposure.reshape(-1), cells, attention)
        if population.held_out:
            found = _hits(rows, population.held_out)
            np.add.at(dcg, found.user, found.weigh(discount))
            np.add.at(hits, found.user, found.weigh(whole))
        if rows.repeat is not None:
            repeats += int(rows.repeat.sum())
        if keep_rows and group:
            kept.append(rows)
    return Totals(curve, exposure, group_exposure, filled, dcg, hits, repeats, kept)


def _in_steps(blocks: Iterable[Shown]) -> Iterator[Shown]:
    """Cut blocks into steps that fit the processor's cache."""
    for block in blocks:
        for start in range(0, len(block.user), _ROWS_PER_STEP):
            progress.advance()
            yield block.take(slice(start, start + _ROWS_PER_STEP))


def _hits(rows: Shown, held_out: HeldOut) -> Shown:
    """Return the rows that show a user one of their held-out items for the first time."""
    found = held_out.holds(rows.user, rows.item)
    return rows.take(found if rows.repeat is None else found & ~rows.repeat)
