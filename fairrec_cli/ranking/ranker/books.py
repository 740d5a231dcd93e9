"""What a ranker has really shown, without the fit and without forgetting, and how replicas add theirs up."""

import os
import uuid
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from ...runtime.arrays import Floats, Ints, padded
from ...runtime.errors import FairrecError

MAX_LEDGERS = 64
_SAVES_REMEMBERED = 8

Sums: TypeAlias = list[Floats]
"""Tables that only grow: the counts, the exposure of the units, and one for each overall rule.

The first two have a row for each group of users. A rule's has a column for each of its units, and the rows EXPOSURE
and REACH: what the unit got, and the most that its candidates could have got.
"""
COUNTS, UNITS, FIRST_RULE = range(3)
EXPOSURE, REACH = range(2)
LISTS, UTILITY, BEST_UTILITY, SHORT_LISTS, UNKNOWN_ITEMS, NEGATIVE_SCORES, OUTSIDE_EXPOSURE, FIRST_MISS = range(8)
"""The columns of the counts. From FIRST_MISS on come the lists that miss each `each_list` rule, and then each pin."""


def requests_in(sums: Sums) -> int:
    return int(sums[COUNTS][:, LISTS].sum())


def exposure_in(sums: Sums) -> float:
    return float(sums[UNITS].sum() + sums[COUNTS][:, OUTSIDE_EXPOSURE].sum())


def difference(sums: Sums, earlier: Sums) -> Sums:
    """Return what has been added since some earlier sums, which may have fewer columns."""
    return [now - padded(then, now.shape[1]) for now, then in zip(sums, earlier, strict=True)]


class Ledger(NamedTuple):
    """Some of the sums, with only those columns of each table that are not all zeros."""

    columns: list[Ints]
    sums: Sums

    @staticmethod
    def of(sums: Sums) -> "Ledger":
        columns: list[Ints] = [np.flatnonzero(table.any(axis=0)) for table in sums]
        return Ledger(columns, [table.take(kept, axis=1) for table, kept in zip(sums, columns, strict=True)])

    def add_to(self, sums: Sums, times: int = 1) -> Sums:
        for table, columns, part in zip(sums, self.columns, self.sums, strict=True):
            table[:, columns] += times * part
        return sums

    def renumbered(self, numbers: list[Ints]) -> "Ledger":
        return Ledger([ours[columns] for ours, columns in zip(numbers, self.columns, strict=True)], self.sums)


@dataclass
class Mark:
    """A moment in a ranker's life."""

    requests: int
    before: Ledger
    least_kept: float = 1.0
    """The smallest share of its best utility that any list has kept since."""


@dataclass
class Books:
    """The sums, and enough about where they came from to add another replica's just once.

    Rankers that have merged, or that were loaded from one file, both hold some replicas' requests. For each replica,
    the one that knows of more wins.
    """

    sums: Sums
    marks: list[Mark]
    """The start of its life, the start of the recent spell, and that of the next."""
    served_by: dict[str, int] = field(default_factory=dict)
    """How many of each replica's requests are in the sums."""
    ledgers: dict[str, Ledger] = field(default_factory=dict)
    """The parts of the replicas that were heard from last, with the latest last."""

    @staticmethod
    def empty(shapes: list[tuple[int, int]]) -> "Books":
        sums: Sums = [np.zeros(shape) for shape in shapes]
        return Books(sums, [Mark(0, Ledger.of(sums)) for _ in range(3)])

    def since(self, mark: Mark) -> Sums:
        return mark.before.add_to([table.copy() for table in self.sums], -1)

    def mark_if_due(self, spell: float) -> None:
        """Keep the recent spell between half of so many requests and all of them."""
        if (requests := requests_in(self.sums)) - self.marks[-1].requests >= spell / 2:
            self.marks[1:] = self.marks[-1], Mark(requests, Ledger.of(self.sums))

    def enter(self, replica: str, requests: int, ledger: Ledger | None) -> None:
        """Note which part of the sums is a replica's, if that is still known."""
        self.served_by[replica] = requests
        self.ledgers.pop(replica, None)
        if ledger:
            self.ledgers[replica] = ledger
        if len(self.ledgers) > MAX_LEDGERS:
            del self.ledgers[next(iter(self.ledgers))]

    def news(self, other: "Books") -> dict[str, int]:
        """Return how many more of each replica's requests the other has."""
        more = {replica: count - self.served_by.get(replica, 0) for replica, count in other.served_by.items()}
        return {replica: count for replica, count in more.items() if count > 0}

    def _can_add(self, other: "Books") -> bool:
        """Say whether the ledgers tell just which requests only the other has."""
        return all(
            replica in other.ledgers and (replica in self.ledgers or replica not in self.served_by)
            for replica in self.news(other)
        )

    def require_mergeable(self, other: "Books") -> None:
        if not (self._can_add(other) or other._can_add(self)):
            raise FairrecError(
                f"Each of these rankers has requests that the other lacks, from more than {MAX_LEDGERS} replicas ago, "
                "so they cannot be told apart any more. Have all replicas save to one file."
            )

    def renumbered(self, numbers: list[Ints], like: Sums) -> "Books":
        """Return these books in another replica's columns, given its number for each of ours in each table."""
        sums = Ledger(numbers, self.sums).add_to([np.zeros_like(table) for table in like])
        marks = [Mark(mark.requests, mark.before.renumbered(numbers), mark.least_kept) for mark in self.marks]
        ledgers = {replica: ledger.renumbered(numbers) for replica, ledger in self.ledgers.items()}
        return Books(sums, marks, self.served_by, ledgers)

    def merge(self, other: "Books") -> None:
        """Add the requests that only the other has. It is in our columns, and is used up."""
        base, extra = (self, other) if self._can_add(other) else (other, self)
        for replica in base.news(extra):
            extra.ledgers[replica].add_to(base.sums)
            if replica in base.ledgers:
                base.ledgers[replica].add_to(base.sums, -1)
        for ours, merged in zip(self.sums, base.sums, strict=True):
            ours[:] = merged
        news = self.news(other)
        for replica in dict.fromkeys([*(replica for replica in other.ledgers if replica in news), *news]):
            self.enter(replica, other.served_by[replica], other.ledgers.get(replica))
        behind, self.marks = sorted([other.marks, self.marks], key=lambda marks: marks[-1].requests)
        for mark in self.marks:
            # Any list of the other side that comes after this mark came after the last of its own marks before it.
            covering = max((one for one in behind if one.requests <= mark.requests), key=lambda one: one.requests)
            mark.least_kept = min(mark.least_kept, covering.least_kept)


class Replica:
    """One ranker in one process, from when it is made or loaded. Other processes may go on from the same books.

    Its own part of the sums is all that is not the others', so that a request is counted only once.
    """

    def __init__(self, books: Books) -> None:
        self._books, self._name, self.process = books, uuid.uuid4().hex, os.getpid()
        self._others = [table.copy() for table in books.sums]
        self._saved: list[tuple[int, Ledger]] = []

    def update_ledger(self) -> Sums:
        """Enter in the books all that this replica has served so far, and return it."""
        own = difference(self._books.sums, self._others)
        if requests := requests_in(own):
            self._books.enter(self._name, requests, Ledger.of(own))
        return own

    def _with_saved_part(self, other: Books) -> Books:
        """Put back this replica's ledger as it was saved, if the saves of many others have pushed it out of a file."""
        saved = dict(self._saved).get(other.served_by.get(self._name, 0))
        return replace(other, ledgers={self._name: saved} | other.ledgers) if saved else other

    def require_mergeable(self, other: Books) -> None:
        self.update_ledger()
        self._books.require_mergeable(self._with_saved_part(other))

    def merge(self, other: Books) -> tuple[int, int]:
        """As `Books.merge`. Return how many requests only this side had, and how many only the other."""
        own, other = self.update_ledger(), self._with_saved_part(other)
        ours, theirs = sum(other.news(self._books).values()), sum(self._books.news(other).values())
        if theirs:
            self._books.merge(other)
            self._others = difference(self._books.sums, own)
        return ours, theirs

    def note_saved(self, saved: Books) -> None:
        """Remember this replica's part of some books that were written to a file."""
        if self._name in saved.ledgers:
            entry = saved.served_by[self._name], saved.ledgers[self._name]
            self._saved = [*self._saved[1 - _SAVES_REMEMBERED :], entry]
