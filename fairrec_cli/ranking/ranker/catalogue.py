"""A ranker's items and their units, which it looks up in a time that does not grow with the catalogue."""

import re
import struct
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import compress
from numbers import Integral
from typing import Any

import numpy as np

from ...measure.population import Population
from ...runtime.arrays import Categorical, Ints
from ...runtime.errors import FairrecError, require
from ...runtime.limits import MAX_ID_LENGTH
from .fit import Fit
from .state import State

UNKNOWN = -1
_BUCKET = 8
"""Keys in a bucket: one line of the processor's cache."""
_MEAN_LOAD = 3
_EMPTY = -1
"""Python never gives this as a hash."""
_SCATTER = 0x61C8864680B583EB
"""An odd multiplier, from the golden ratio, that spreads numbers over the buckets and keeps them distinct."""
_PLAIN_NUMBER = re.compile("0|[1-9][0-9]{0,17}")


class Catalogue:
    """The fit's items, and those that were added to a state. An item's owner is its provider, or else itself."""

    def __init__(self, fit: Fit, state: State) -> None:
        self._fit, self._state = fit, state
        self.index = ItemIndex(fit.items, fit.unit_of_item)
        self._unit_of_owner = {name: unit for unit, name in enumerate(fit.providers or ())}
        self._enter(state.added, fit.units)

    def add(self, owner_of: dict[str, str]) -> None:
        """Enter the items that are new, or none at all if a known one has another owner."""
        new = {}
        for (item, owner), unit in zip(owner_of.items(), self.index.units_of(list(owner_of)).tolist(), strict=True):
            if unit == UNKNOWN:
                new[item] = owner
            elif self._fit.providers is not None and self._unit_of_owner.get(owner) != unit:
                raise FairrecError(f"Item {item!r} has another provider than {owner!r}. To move it, fit again.")
        self._state.added |= new
        if count := self._enter(new, self._state.units) - self._state.units:
            self._state.add_units(count, self._fit)

    def _enter(self, added: dict[str, str], units: int) -> int:
        """Index new items, numbering new owners from `units` on. Return how many units there are then."""
        for owner in added.values():
            if owner not in self._unit_of_owner:
                self._unit_of_owner[owner], units = units, units + 1
        self.index.add(list(added), [self._unit_of_owner[owner] for owner in added.values()])
        return units

    def units_of_replica(self, replica: State) -> Ints:
        """Return our number for each of a replica's units, once its items have been added here."""
        added = [self._unit_of_owner[owner] for owner in _new_owners(self._fit, replica)]
        return np.append(np.arange(self._fit.units), np.array(added, np.intp))

    def items(self, snapshot: State) -> tuple[list[str], Ints]:
        """Return the items that there were at a snapshot, and the unit of each."""
        added = np.array([self._unit_of_owner[owner] for owner in snapshot.added.values()], np.intp)
        return [*self._fit.items, *snapshot.added], np.append(self._fit.unit_of_item, added)

    def population(self, snapshot: State) -> Population:
        """Return the catalogue at a snapshot, and the groups of users. A ranker keeps no single users."""
        fit, (items, units) = self._fit, self.items(snapshot)
        return Population(
            user_ids=[],
            item_ids=items,
            provider=Categorical(units, fit.providers + _new_owners(fit, snapshot)) if fit.providers else None,
            user_group=Categorical(np.zeros(0, np.intp), fit.groups) if fit.groups else None,
        )


def _new_owners(fit: Fit, state: State) -> list[str]:
    """Return the names of the units that came after the fit, in the order of their numbers."""
    fitted = set(fit.providers or ()) if state.added else set()
    return [owner for owner in dict.fromkeys(state.added.values()) if owner not in fitted]


def item_owners(fit: Fit, items: Any, providers: Any) -> dict[str, str]:
    """Check the items that a caller wants to add, and return each one's owner."""
    has_providers = fit.providers is not None
    require(providers is not None or not has_providers, "This ranker is fair to providers. Give each item's.")
    require(providers is None or has_providers, "This ranker is fair to items. Give no providers.")
    ids = _as_text(as_list(items, "items"))
    owners = _as_text(as_list(providers, "providers")) if has_providers else ids
    if len(owners) != len(ids):
        raise FairrecError(f"There are {len(ids):,} items and {len(owners):,} providers. Give one for each item.")
    _require_storable([*ids, *owners])
    _require_distinct(ids)
    return dict(zip(ids, owners, strict=True))


def as_list(ids: Any, what: str) -> Sequence[Any]:
    """Return a list, a tuple, an array or a column of ids as a sequence of Python's own values."""
    values = ids.tolist() if hasattr(ids, "tolist") else ids
    if not isinstance(values, list | tuple | range):
        raise FairrecError(f"The {what} must be a list or an array of ids, not a {type(ids).__name__}.")
    return values


def _as_text(ids: Sequence[Any]) -> list[str]:
    """Spell ids as tables are read: the number 196 is "196", and spaces around an id are no part of it."""
    kinds = set(map(type, ids))
    if kinds <= {int}:
        return list(map(repr, ids))
    for kind in kinds:
        if kind is bool or not issubclass(kind, str | Integral):
            example = next(one for one in ids if type(one) is kind)
            raise FairrecError(f"An id must be text or an integer, and {example!r:.60} is neither. Convert it.")
    return list(map(str.strip, map(str, ids)))


def _require_storable(ids: Sequence[str]) -> None:
    for text in ids:
        if not 0 < len(text) <= MAX_ID_LENGTH or text.encode(errors="replace").decode() != text:
            raise FairrecError(f"{text!r:.60} cannot be an id. Give 1 to {MAX_ID_LENGTH:,} characters of valid text.")


def _require_distinct(ids: Sequence[str]) -> None:
    if len(set(ids)) < len(ids):
        ((repeated, times),) = Counter(ids).most_common(1)
        raise FairrecError(f"Item {repeated!r} is given {times} times. Give each item once.")


class ItemIndex:
    """A hash table from an item's id to its unit, which looks up a whole request at once.

    A dict waits for memory several times per id, one id after another, which at a million items takes longer than
    all the rest of a request. Here NumPy fetches every id's bucket in one pass. Ids are told apart by 64-bit keys
    alone, so among a million items an unknown id passes for a known one about once in 10**13 look-ups.

    An id that spells a number is entered under that number too, so that requests of integers need not be spelled.
    """

    def __init__(self, ids: Sequence[str], units: Ints) -> None:
        self._fill(*_entries(ids, units))

    def _fill(self, keys: Ints, units: Ints) -> None:
        buckets = 1 << (len(keys) // _MEAN_LOAD).bit_length()
        self._size, self._mask = len(keys), buckets - 1
        self._keys = np.full((buckets, _BUCKET), _EMPTY, np.intp)
        self._units = np.full((buckets, _BUCKET), UNKNOWN, np.intp)
        order = np.argsort(self._buckets(keys))
        keys, units = keys[order], units[order]
        bucket = self._buckets(keys)
        slot = np.arange(len(bucket)) - bucket.searchsorted(bucket)
        fits = slot < _BUCKET
        self._keys[bucket[fits], slot[fits]] = keys[fits]
        self._units[bucket[fits], slot[fits]] = units[fits]
        self._overflow: dict[int, int] = dict(zip(keys[~fits].tolist(), units[~fits].tolist(), strict=True))

    def _buckets(self, keys: Ints) -> Ints:
        return np.asarray(keys >> 32 & self._mask)

    def add(self, ids: Sequence[str], units: Sequence[int]) -> None:
        """Enter ids that are not there yet."""
        keys, values = _entries(ids, np.array(units, np.intp))
        self._size += len(keys)
        if self._size > _MEAN_LOAD * len(self._keys):
            used = self._keys != _EMPTY
            old_keys, old_units = np.array(list(self._overflow.items()), np.intp).reshape(-1, 2).T
            self._fill(
                np.concatenate((self._keys[used], old_keys, keys)),
                np.concatenate((self._units[used], old_units, values)),
            )
            return
        for key, unit, bucket in zip(keys.tolist(), values.tolist(), self._buckets(keys).tolist(), strict=True):
            if (slot := np.count_nonzero(self._keys[bucket] != _EMPTY)) < _BUCKET:
                self._keys[bucket, slot], self._units[bucket, slot] = key, unit
            else:
                self._overflow[key] = unit

    def units_of(self, ids: Sequence[str]) -> Ints:
        """Return each id's unit, or UNKNOWN."""
        return self._find(_text_keys(ids))[0]

    def _find(self, keys: Ints) -> tuple[Ints, int]:
        """Return each key's unit, and how many of those are UNKNOWN."""
        bucket = self._buckets(keys)
        matches = (self._keys.take(bucket, axis=0).ravel() == keys.repeat(_BUCKET)).nonzero()[0]
        found = self._units.take(bucket, axis=0).ravel()[matches]
        if len(found) == len(keys):
            return found, 0
        units = np.full(len(keys), UNKNOWN, np.intp)
        units[matches // _BUCKET] = found
        missed = (units == UNKNOWN).nonzero()[0]
        units[missed] = overflowed = [self._overflow.get(key, UNKNOWN) for key in keys[missed].tolist()]
        return units, overflowed.count(UNKNOWN)

    def look_up(self, items: Sequence[Any]) -> tuple[Ints, int]:
        """Return the units of a request's candidates, and how many are UNKNOWN. Refuse bad ids and repeats."""
        # Ids of one kind that are all found as they are given need no other check than for repeats.
        if items and (keys_of := _KEYS_BY_KIND.get(type(items[0]))):
            try:
                keys = keys_of(items)
            except (TypeError, struct.error):
                pass
            else:
                units, unknown = self._find(keys)
                if not unknown and len(set(items)) == len(items):
                    return units, 0
        ids = _as_text(items)
        _require_distinct(ids)
        return self._find(_text_keys(ids))


def _text_keys(ids: Sequence[str]) -> Ints:
    return np.frombuffer(struct.pack(f"{len(ids)}n", *map(hash, ids)), np.intp)


def _number_keys(numbers: Sequence[int]) -> Ints:
    return np.frombuffer(struct.pack(f"{len(numbers)}n", *numbers), np.intp) * _SCATTER


_KEYS_BY_KIND: dict[type, Callable[[Sequence[Any]], Ints]] = {str: _text_keys, int: _number_keys}


def _entries(ids: Sequence[str], units: Ints) -> tuple[Ints, Ints]:
    """Return the keys under which some ids are entered, and the unit for each key."""
    numbered = np.fromiter(map(bool, map(_PLAIN_NUMBER.fullmatch, ids)), bool, len(ids))
    number_keys = _number_keys(list(map(int, compress(ids, numbered.tolist()))))
    return np.append(_text_keys(ids), number_keys), np.append(units, units[numbered])
