"""A policy: the probability `x[u, i, k]` that user u sees item i at position k."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..runtime.arrays import Floats, Ints, Keys, offsets_of, take_runs
from ..runtime.compiled import kernel
from ..runtime.pool import Threads, cores
from .lists import draw_by_rounding, draw_uniformly
from .relevance import Block, entries, row_of


class Policy(Protocol):
    """Each method takes the relevance of the same users, which says what may be shown."""

    def take(self, users: Ints) -> "Policy":
        """Return the policy of these users, in this order."""

    def placements(self, relevance: Block, positions: int) -> "Placements":
        """Return every probability above zero."""

    def exposures(self, relevance: Block, exposure: Floats) -> Block:
        """Return `E[u, i] = Σ_k e[k]·x[u, i, k]`."""

    def draw(self, relevance: Block, positions: int, keys: Keys) -> Ints:
        """Return users × positions of items, -1 past a list's end. A user's key is all its randomness."""


@dataclass(frozen=True)
class Placements:
    """A policy written out. User u has the entries `offsets[u]` to `offsets[u + 1]`, grouped by item."""

    offsets: Ints
    item: Ints
    position: Ints
    probability: Floats

    @staticmethod
    def from_entries(users: int, user: Ints, item: Ints, position: Ints, probability: Floats) -> "Placements":
        """Build from entries in any order, adding up repeats and dropping zeros."""
        kept = np.flatnonzero(probability > 0)
        order = kept[np.lexsort((position[kept], item[kept], user[kept]))]
        user, item, position = user[order], item[order], position[order]
        changes = [np.diff(column, prepend=-1) != 0 for column in (user, item, position)]
        first = np.flatnonzero(np.any(changes, axis=0))
        return Placements(
            offsets_of(np.bincount(user[first], minlength=users)),
            item[first].astype(np.int32),
            position[first].astype(np.int32),
            np.add.reduceat(probability[order], first),
        )

    @staticmethod
    def from_lists(lists: Ints) -> "Placements":
        """Build from users × positions of items, with -1 where nothing is shown."""
        shown = lists >= 0
        position = np.nonzero(shown)[1].astype(np.int32)
        offsets = offsets_of(shown.sum(axis=1))
        return Placements(offsets, lists[shown].astype(np.int32), position, np.ones(len(position)))

    @staticmethod
    def join(parts: Sequence["Placements"]) -> "Placements":
        """Put runs of users end to end."""
        if len(parts) == 1:
            return parts[0]
        return Placements(
            offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
            np.concatenate([part.item for part in parts]),
            np.concatenate([part.position for part in parts]),
            np.concatenate([part.probability for part in parts]),
        )

    @staticmethod
    def interleave(parts: Sequence["Placements"], users: Sequence[Ints], jobs: int) -> "Placements":
        """Put together parts that each hold some of the users, in any order, on up to `jobs` threads."""
        counts = np.empty(sum(map(len, users)), np.int64)
        counts[np.concatenate(users)] = np.concatenate([np.diff(part.offsets) for part in parts])
        offsets = offsets_of(counts)
        columns = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.int32), np.empty(offsets[-1])

        def copy(index: int) -> None:
            part = parts[index]
            _copy_runs(part.offsets, part.item, part.position, part.probability, offsets[users[index]], *columns)

        with Threads(min(jobs, cores())) as threads:
            threads.place(range(len(parts)))(copy)
        return Placements(offsets, *columns)

    @property
    def user(self) -> Ints:
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def mix(self, other: "Placements", share: float) -> "Placements":
        """Return the policy that follows `other` with probability `share`."""
        both = Placements.join([self, other])
        users = len(self.offsets) - 1
        weight = np.repeat([1 - share, share], [len(self.item), len(other.item)])
        probability = weight * both.probability
        return Placements.from_entries(users, both.user % users, both.item, both.position, probability)

    def take(self, users: Ints) -> "Placements":
        offsets, rows = take_runs(self.offsets, users)
        return Placements(offsets, self.item[rows], self.position[rows], self.probability[rows])

    def placements(self, relevance: Block, positions: int) -> "Placements":
        return self

    def exposures(self, relevance: Block, exposure: Floats) -> Block:
        return Block(*_sum_by_item(self.offsets, self.item, self.probability * exposure[self.position]), False)

    def draw(self, relevance: Block, positions: int, keys: Keys) -> Ints:
        return draw_by_rounding(self.offsets, self.item, self.position, self.probability, positions, keys)


class Uniform:
    """Every allowed item is equally likely at every position. It is written out only on request."""

    def take(self, users: Ints) -> "Uniform":
        return self

    def placements(self, relevance: Block, positions: int) -> Placements:
        user, item, _ = entries(relevance)
        allowed = np.bincount(user, minlength=relevance.users)
        pair, position = np.nonzero(np.arange(positions) < allowed[user, None])
        offsets = offsets_of(allowed * np.minimum(allowed, positions))
        return Placements(offsets, item[pair], position.astype(np.int32), 1 / allowed[user[pair]])

    def exposures(self, relevance: Block, exposure: Floats) -> Block:
        return relevance._replace(values=_even_exposure(relevance, exposure))

    def draw(self, relevance: Block, positions: int, keys: Keys) -> Ints:
        return draw_uniformly(relevance, positions, keys)


@kernel
def _copy_runs(
    offsets: Ints, item: Ints, position: Ints, chance: Floats, starts: Ints, items: Ints, places: Ints, chances: Floats
) -> None:
    for user in range(len(starts)):
        for entry in range(offsets[user], offsets[user + 1]):
            to = starts[user] + entry - offsets[user]
            items[to], places[to], chances[to] = item[entry], position[entry], chance[entry]


@kernel
def _sum_by_item(offsets: Ints, item: Ints, amount: Floats) -> tuple[Ints, Ints, Floats]:
    starts, items, sums = np.zeros_like(offsets), np.empty_like(item), np.zeros_like(amount)
    count = 0
    for user in range(len(offsets) - 1):
        for entry in range(offsets[user], offsets[user + 1]):
            if entry == offsets[user] or item[entry] != item[entry - 1]:
                items[count] = item[entry]
                count += 1
            sums[count - 1] += amount[entry]
        starts[user + 1] = count
    return starts, items[:count], sums[:count]


@kernel
def _even_exposure(relevance: Block, exposure: Floats) -> Floats:
    result = np.empty_like(relevance.values)
    for user in range(len(relevance.offsets) - 1):
        row = row_of(relevance, user)[1]
        allowed = 0
        for j in range(len(row)):
            allowed += row[j] >= 0
        each = exposure[:allowed].sum() / max(allowed, 1)
        out = result[relevance.offsets[user] :]
        for j in range(len(row)):
            out[j] = each if row[j] >= 0 else 0.0
    return result
