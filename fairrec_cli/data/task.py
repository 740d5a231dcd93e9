"""A task: ratings, with the sensitive group of each."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from ..runtime.arrays import Floats, Ints, Json, Keys, tally
from ..runtime.errors import FairrecError
from ..runtime.hashing import fingerprint, id_keys, scramble
from ..runtime.spelling import setting
from .storage import open_arrays, require_indices, save_arrays

Owner = Literal["user", "item", "event"]

_HEADER = (
    "name",
    "source",
    "sensitive",
    "owner",
    "user_ids",
    "item_ids",
    "group_names",
    "declared_scale",
    "threshold",
)
_ARRAYS = ("user", "item", "group", "rating")
_ROWS_PER_CHUNK = 1 << 16


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    name: str
    source: str
    """The built-in data set that it came from, or `file`."""
    sensitive: str
    owner: Owner
    """What the group belongs to."""
    user_ids: list[str]
    """In sorted order, as are items and groups, so that no index depends on the order of rows."""
    item_ids: list[str]
    group_names: list[str]
    declared_scale: tuple[float, float] | None
    user: Ints
    item: Ints
    group: Ints
    rating: Floats
    threshold: float | None = None
    """Where the sensitive column was split, if it was."""

    def __len__(self) -> int:
        return len(self.rating)

    @cached_property
    def scale(self) -> tuple[float, float]:
        return self.declared_scale or (float(self.rating.min()), float(self.rating.max()))

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the ids, groups and ratings, whatever their order."""
        digest = np.zeros(1, np.uint64)
        for rows in self._chunks():
            pair = self.user[rows].astype(np.uint64) << np.uint64(32) | self.item[rows].astype(np.uint64)
            rated = scramble(pair) ^ self.rating[rows].view(np.uint64)
            digest += scramble(scramble(rated) + self.group[rows].astype(np.uint64)).sum()
        return fingerprint(json.dumps([self.user_ids, self.item_ids, self.group_names, self.scale]), digest)

    def _chunks(self) -> list[slice]:
        """Runs of rows that fit the processor's cache."""
        return [slice(start, start + _ROWS_PER_CHUNK) for start in range(0, len(self), _ROWS_PER_CHUNK)]

    def shuffled(self, seed: int) -> Ints:
        """Return the rows in an order that depends on the ids and the seed alone."""
        users, items = id_keys(self.user_ids, seed, "user"), id_keys(self.item_ids, seed, "item")
        keys: Keys = np.empty(len(self), np.uint64)
        for rows in self._chunks():
            keys[rows] = scramble(users.take(self.user[rows]) ^ items.take(self.item[rows]))
        return stable_order(keys)

    def summary(self) -> Json:
        """The figures of the paper's Table 1, and each group's size and mean."""
        sizes, sums = (tally(self.group, len(self.group_names), amounts) for amounts in (None, self.rating))
        return {
            "users": len(self.user_ids),
            "items": len(self.item_ids),
            "ratings": len(self),
            "mean": float(sums.sum() / len(self)),
            "scale": list(self.scale),
            "groups": [
                {"group": name, "size": int(size), "mean": float(total / size)}
                for name, size, total in zip(self.group_names, sizes, sums, strict=True)
            ],
        }

    def require_group_sizes(self, folds: int) -> None:
        for name, size in zip(self.group_names, tally(self.group, len(self.group_names)), strict=True):
            if size < folds:
                raise FairrecError(
                    f"Group {name!r} of task {self.name!r} has {size} ratings, fewer than the {folds} folds. "
                    f"Merge it into another group, or lower {setting('folds')}."
                )


def stable_order(keys: Keys) -> Ints:
    """`np.argsort` of distinct keys, several times faster: each row's number rides in its key's low bits."""
    bits = np.uint64(len(keys).bit_length())
    packed = keys >> bits << bits
    packed |= np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    order = (packed & np.uint64((1 << int(bits)) - 1)).view(np.int64)
    packed >>= bits
    tied = np.flatnonzero(packed[1:] == packed[:-1])
    places = np.union1d(tied, tied + 1)
    order[places] = order[places][np.argsort(keys[order[places]])]
    return order


def save_task(task: Task, path: Path) -> None:
    header = {field: getattr(task, field) for field in _HEADER}
    save_arrays(path, "task", header, {field: getattr(task, field) for field in _ARRAYS})


def load_task(path: Path) -> Task:
    with open_arrays(path, "task", "Run `fairrec prepare` again.") as (header, arrays):
        header["declared_scale"] = header["declared_scale"] and tuple(header["declared_scale"])
        task = Task(**{field: header[field] for field in _HEADER}, **{key: arrays[key] for key in _ARRAYS})
        for index, names in (
            (task.user, task.user_ids),
            (task.item, task.item_ids),
            (task.group, task.group_names),
        ):
            require_indices(index.reshape(len(task)), len(names))
        return task
