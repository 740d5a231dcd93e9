"""From the ids that callers give to the numbers of items, in a time that does not grow with the catalogue."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ...runtime.arrays import Ints
from ...runtime.compiled import bare_kernel, helper
from ...runtime.errors import FairrecError

UNKNOWN = -1
_FIRST_KEY, _MULTIPLIER = 0x243F6A8885A308D3, 0x61C8864680B583EB
_ZERO, _MINUS = b"0-"
_MOST_LOAD = 0.4


def as_list(ids: Any, what: str) -> Sequence[Any]:
    """Return a list, a tuple, an array or a column of ids as a sequence of Python's own values."""
    values = ids.tolist() if hasattr(ids, "tolist") else ids
    if not isinstance(values, (list, tuple, range)):
        raise FairrecError(f"The {what} must be a list or an array of ids, not a {type(ids).__name__}.")
    return values


def as_text(ids: Sequence[Any]) -> list[str]:
    """Spell ids as tables are read: the number 196 is "196", and spaces around an id are no part of it."""
    for kind in set(map(type, ids)):
        if kind is bool or not issubclass(kind, str | Integral):
            example = next(one for one in ids if type(one) is kind)
            raise FairrecError(f"An id must be text or an integer, and {example!r:.60} is neither. Convert it.")
    return list(map(str.strip, map(str, ids)))


class FoundItems(NamedTuple):
    """Room for what the index knows of some ids."""

    item: Ints
    """The number of each, or UNKNOWN."""
    key: Ints
    """These are equal where the ids are, known or not."""
    met: Ints
    """A hash set, for finding repeats."""

    @staticmethod
    def with_room(size: int) -> "FoundItems":
        return FoundItems(np.empty(size, np.int32), np.empty(size, np.int64), np.empty(8 * size + 4, np.int32))


class ItemIndex:
    """A hash table that looks up a whole request at once. Items are numbered in the order in which they are added.

    A dict waits for memory several times per id, one id after another, which at a million items takes far longer than
    all the rest of a request. Ids are told apart by 64-bit keys alone, so among a million items an unknown id passes
    for a known one about once in 10**13 look-ups.
    """

    def __init__(self, ids: Sequence[str]) -> None:
        self._keys, self._slots = np.empty(0, np.int64), np.empty((0, 2), np.int64)
        self.add(ids)
        self.find([0])  # so that no request waits for the compiler

    def add(self, ids: Sequence[str]) -> None:
        """Enter ids that are not there yet."""
        first, self._keys = len(self._keys), np.append(self._keys, _keys_of_text(ids))
        if len(self._keys) >= _MOST_LOAD * len(self._slots):
            first, self._slots = 0, np.full((1 << int(len(self._keys) / _MOST_LOAD).bit_length(), 2), UNKNOWN, np.int64)
        _enter(self._slots, self._keys, first)

    def find(self, ids: Sequence[Any], distinct: bool = False) -> FoundItems:
        """Look up some ids, which may have to be `distinct`."""
        self.look_up(ids, found := FoundItems.with_room(len(ids)), distinct)
        return found

    def unknown_among(self, ids: Sequence[str]) -> list[str]:
        return [ids[place] for place in np.flatnonzero(self.find(ids).item == UNKNOWN).tolist()]

    def look_up(self, ids: Sequence[Any], found: FoundItems, distinct: bool = True) -> int:
        """As `find`, in the caller's room. Return how many are unknown.

        Ids of one kind that are all found as they are given need no other check.
        """
        item, key, met = found
        count = len(ids)
        kind, is_keyed, unknown = type(ids[0]) if count else None, False, 0
        try:
            if kind is str:
                is_keyed = _text_keys(np.frombuffer("\0".join(ids).encode(), np.uint8), key, count)
            elif kind is int:
                is_keyed = _number_keys(np.frombuffer(struct.pack(f"{count}q", *ids), np.int64), key)
        except (TypeError, UnicodeError, struct.error):
            pass
        if is_keyed:
            unknown, repeat = _look_up(self._slots, key, count, item, met)
        if unknown or not is_keyed:
            key[:count] = _keys_of_text(as_text(ids))
            unknown, repeat = _look_up(self._slots, key, count, item, met)
        if repeat >= 0 and distinct:
            (name,), times = as_text([ids[repeat]]), np.count_nonzero(key[:count] == key[repeat])
            raise FairrecError(f"Item {name!r} is given {times} times. Give each item once.")
        return unknown


def _keys_of_text(ids: Sequence[str]) -> Ints:
    keys = np.empty(len(ids), np.int64)
    with suppress(UnicodeError):
        if not ids or _text_keys(np.frombuffer("\0".join(ids).encode(), np.uint8), keys, len(ids)):
            return keys
    # No valid text holds a surrogate, so one can stand in for a NUL within an id.
    text = "\0".join(one.replace("\0", "\ud800") for one in ids).encode(errors="surrogatepass")
    _text_keys(np.frombuffer(text, np.uint8), keys, len(ids))
    return keys


@helper
def _mixed(key: int, byte: int) -> int:
    key = (key ^ byte) * _MULTIPLIER
    return key ^ (key >> 32 & 0xFFFFFFFF)


@bare_kernel
def _text_keys(text: Ints, keys: Ints, count: int) -> bool:
    """Hash each id from its last byte to its first. Say whether the NULs between them make `count` ids."""
    place, key = count - 1, _FIRST_KEY
    for at in range(len(text) - 1, -1, -1):
        byte = text[np.uint64(at)]
        if byte:
            key = _mixed(key, byte)
        elif place:
            keys[np.uint64(place)], place, key = key, place - 1, _FIRST_KEY
        else:
            return False
    keys[0] = key
    return True


@bare_kernel
def _number_keys(numbers: Ints, keys: Ints) -> bool:
    """Give each number the key of its spelling."""
    for place, number in enumerate(numbers):
        key, rest, ten = _FIRST_KEY, np.uint64(abs(number)), np.uint64(10)
        while True:
            key, rest = _mixed(key, _ZERO + int(np.int64(rest % ten))), rest // ten
            if not rest:
                break
        keys[place] = _mixed(key, _MINUS) if number < 0 else key
    return True


@bare_kernel
def _enter(slots: Ints, keys: Ints, first: int) -> None:
    for item in range(first, len(keys)):
        slot = keys[item] & (len(slots) - 1)
        while slots[slot, 1] != UNKNOWN:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot, 0], slots[slot, 1] = keys[item], item


@bare_kernel
def _look_up(slots: Ints, keys: Ints, count: int, item: Ints, met: Ints) -> tuple[int, int]:
    """Fill `item`. Return how many are unknown, and the place of the first that came earlier too, or -1."""
    mask, unknown, repeat, size = len(slots) - 1, 0, -1, 4
    while size < 4 * count:
        size *= 2
    keys, met = keys[:count], met[:size]
    for slot in range(size):
        met[slot] = 0
    for place in range(len(keys)):  # with no branch to wait for, the processor fetches many slots at once
        item[place] = slots[np.uint64(keys[place] & mask), 1]
    for place, key in enumerate(keys):
        slot = key & mask
        while slots[np.uint64(slot), 0] != key and slots[np.uint64(slot), 1] != UNKNOWN:
            slot = (slot + 1) & mask
        item[place] = slots[np.uint64(slot), 1]
        unknown += item[place] == UNKNOWN
        slot = key & (len(met) - 1)
        while met[np.uint64(slot)] and keys[met[np.uint64(slot)] - 1] != key:
            slot = (slot + 1) & (len(met) - 1)
        if met[np.uint64(slot)] and repeat < 0:
            repeat = place
        met[np.uint64(slot)] = place + 1
    return unknown, repeat
