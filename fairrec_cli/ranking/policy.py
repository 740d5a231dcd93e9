"""A policy: the probability `x[u, i, k]` that user u sees item i at position k."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..runtime.arrays import Floats, Ints, Keys, offsets_of
from .lists import draw_by_rounding, draw_uniformly
from .relevance import Block, entries, take_users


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
        starts = np.flatnonzero(np.any(changes, axis=0))
        return Placements(
            offsets_of(np.bincount(user[starts], minlength=users)),
            item[starts].astype(np.int32),
            position[starts].astype(np.int32),
            np.add.reduceat(probability[order], starts),
        )

    @staticmethod
    def from_lists(lists: Ints) -> "Placements":
        """Build from users × positions of items, with -1 where nothing is shown."""
        shown = lists >= 0
        position = np.nonzero(shown)[1].astype(np.int32)
        offsets = offsets_of(shown.sum(axis=1))
        return Placements(offsets, lists[shown].astype(np.int32), position, np.ones(len(position)))

    @staticmethod
    def with_room(users: int, entries: int) -> "Placements":
        """Return arrays for a kernel to fill. Call `trimmed` afterwards."""
        item, position = np.empty(entries, np.int32), np.empty(entries, np.int32)
        return Placements(np.zeros(users + 1, np.int64), item, position, np.empty(entries))

    def trimmed(self) -> "Placements":
        """Return a copy without the room past the last user's entries."""
        used = slice(self.offsets[-1])
        return Placements(
            self.offsets, self.item[used].copy(), self.position[used].copy(), self.probability[used].copy()
        )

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
    def interleave(parts: Sequence["Placements"], users: Sequence[Ints]) -> "Placements":
        """Put together parts that each hold some of the users, in any order. `users` has each part's."""
        joined_users = np.concatenate(users)
        place = np.empty_like(joined_users)
        place[joined_users] = np.arange(len(place))
        return Placements.join(parts).take(place)

    @property
    def user(self) -> Ints:
        """The user of each entry."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def mix(self, other: "Placements", share: float) -> "Placements":
        """Return the policy that follows `other` with probability `share`."""
        both = Placements.join([self, other])
        users = len(self.offsets) - 1
        weight = np.repeat([1 - share, share], [len(self.item), len(other.item)])
        probability = weight * both.probability
        return Placements.from_entries(users, both.user % users, both.item, both.position, probability)

    def take(self, users: Ints) -> "Placements":
        offsets, item, probability = take_users(self.offsets, self.item, self.probability, users)
        return Placements(offsets, item, take_users(self.offsets, self.item, self.position, users)[2], probability)

    def placements(self, relevance: Block, positions: int) -> "Placements":
        return self

    def exposures(self, relevance: Block, exposure: Floats) -> Block:
        starts_pair = np.ones(len(self.item) + 1, bool)
        starts_pair[1:-1] = self.item[1:] != self.item[:-1]
        starts_pair[self.offsets] = True
        pair = offsets_of(starts_pair[:-1])
        sums = np.bincount(pair[1:], self.probability * exposure.take(self.position), 1)[1:].astype(float, copy=False)
        return Block(pair[self.offsets], self.item[starts_pair[:-1]], sums, False)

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
        sizes, forbidden = np.diff(relevance.offsets), np.flatnonzero(relevance.values < 0)
        allowed = sizes - np.diff(forbidden.searchsorted(relevance.offsets))
        attention = np.cumsum(exposure).take(allowed - 1, mode="clip")
        values = np.repeat(attention / np.maximum(allowed, 1), sizes)
        values[forbidden] = 0.0
        return relevance._replace(values=values)

    def draw(self, relevance: Block, positions: int, keys: Keys) -> Ints:
        return draw_uniformly(relevance, positions, keys)
