"""From item ids to units, in a time that does not grow with the catalogue."""

import struct
from collections import Counter
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from ...runtime.arrays import Ints
from ...runtime.errors import FairrecError
from ...runtime.limits import MAX_ID_LENGTH

UNKNOWN = -1
_BUCKET = 8
"""Hashes in a bucket: one line of the processor's cache."""
_MEAN_LOAD = 3
_EMPTY = -1
"""Python never gives this as a hash."""


def as_list(ids: Any, what: str) -> Sequence[Any]:
    """Return a list, a tuple, an array or a column of ids as a sequence of Python's own values."""
    values = ids.tolist() if hasattr(ids, "tolist") else ids
    if not isinstance(values, list | tuple | range):
        raise FairrecError(f"The {what} must be a list or an array of ids, not a {type(ids).__name__}.")
    return values


def as_text(ids: Sequence[Any]) -> list[str]:
    """Spell ids as tables are read: the number 196 is "196", and spaces around an id are no part of it."""
    kinds = set(map(type, ids))
    if kinds <= {int}:
        return list(map(repr, ids))
    for kind in kinds:
        if kind is bool or not issubclass(kind, str | Integral):
            example = next(one for one in ids if type(one) is kind)
            raise FairrecError(f"An id must be text or an integer, and {example!r:.60} is neither. Convert it.")
    return list(map(str.strip, map(str, ids)))


def require_storable(ids: Sequence[str]) -> None:
    for text in ids:
        if not 0 < len(text) <= MAX_ID_LENGTH or text.encode(errors="replace").decode() != text:
            raise FairrecError(f"{text!r:.60} cannot be an id. Give 1 to {MAX_ID_LENGTH:,} characters of valid text.")


def require_distinct(ids: Sequence[str]) -> None:
    if len(set(ids)) < len(ids):
        ((repeated, times),) = Counter(ids).most_common(1)
        raise FairrecError(f"Item {repeated!r} is given {times} times. Give each item once.")


class ItemIndex:
    """A hash table from an item's id to its unit, which looks up a whole request at once.

    A dict waits for memory several times per id, one id after another, which at a million items takes longer than
    all the rest of a request. Here NumPy fetches every id's bucket in one pass. Ids are told apart by their 64-bit
    hashes alone, so among a million items an unknown id passes for a known one once in 10**13 look-ups.
    """

    def __init__(self, ids: Sequence[str], units: Ints) -> None:
        self._fill(_hashes(ids), units)

    def _fill(self, hashes: Ints, units: Ints) -> None:
        buckets = 1 << (len(hashes) // _MEAN_LOAD).bit_length()
        self._size, self._mask = len(hashes), buckets - 1
        self._hashes = np.full((buckets, _BUCKET), _EMPTY, np.intp)
        self._units = np.full((buckets, _BUCKET), UNKNOWN, np.intp)
        order = np.argsort(hashes & self._mask)
        hashes, units = hashes[order], units[order]
        bucket = hashes & self._mask
        slot = np.arange(len(bucket)) - bucket.searchsorted(bucket)
        fits = slot < _BUCKET
        self._hashes[bucket[fits], slot[fits]] = hashes[fits]
        self._units[bucket[fits], slot[fits]] = units[fits]
        self._overflow: dict[int, int] = dict(zip(hashes[~fits].tolist(), units[~fits].tolist(), strict=True))

    def add(self, item: str, unit: int) -> None:
        """Enter an id that is not there yet."""
        if self._size > _MEAN_LOAD * len(self._hashes):
            used = self._hashes != _EMPTY
            self._fill(
                np.append(self._hashes[used], np.array(list(self._overflow), np.intp)),
                np.append(self._units[used], np.array(list(self._overflow.values()), np.intp)),
            )
        key = hash(item)
        bucket = key & self._mask
        slot = int((self._hashes[bucket] != _EMPTY).sum())
        if slot < _BUCKET:
            self._hashes[bucket, slot], self._units[bucket, slot] = key, unit
        else:
            self._overflow[key] = unit
        self._size += 1

    def units_of(self, ids: Sequence[str]) -> Ints:
        """Return each id's unit, or UNKNOWN."""
        hashes = _hashes(ids)
        bucket = hashes & self._mask
        matches = self._hashes.take(bucket, axis=0) == hashes[:, None]
        found = self._units.take(bucket, axis=0)[matches]
        if len(found) == len(ids):
            return found
        units = np.full(len(ids), UNKNOWN, np.intp)
        units[matches.ravel().nonzero()[0] // _BUCKET] = found
        missed = (units == UNKNOWN).nonzero()[0]
        units[missed] = [self._overflow.get(key, UNKNOWN) for key in hashes[missed].tolist()]
        return units

    def look_up(self, items: Sequence[Any]) -> tuple[Ints, int]:
        """Return the units of a request's candidates, and how many are UNKNOWN. Refuse bad ids and repeats."""
        if items and isinstance(items[0], str):  # ids that are spelled as the catalogue's need no other check
            try:
                units = self.units_of(items)
                if units[units.argmin()] != UNKNOWN and len(set(items)) == len(items):
                    return units, 0
            except TypeError:  # something has no hash, and `as_text` will say what
                pass
        ids = as_text(items)
        require_distinct(ids)
        units = self.units_of(ids)
        return units, int(np.count_nonzero(units == UNKNOWN))


def _hashes(ids: Sequence[str]) -> Ints:
    return np.frombuffer(struct.pack(f"{len(ids)}n", *map(hash, ids)), np.intp)
