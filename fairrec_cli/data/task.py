"""A task: ratings, with the sensitive group of each. Its file is checked whole when it is read."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..runtime.arrays import Floats, Ints, Keys, tally
from ..runtime.errors import FairrecError, job, setting
from ..runtime.hashing import fingerprint, id_keys, scramble
from ..runtime.results import from_json
from .fillers import likely_filler
from .groups import GroupFeature, Grouping, GroupOwner, Owner, grouping_header, read_grouping
from .storage import fields_of, open_arrays, require_array, require_ids, require_indices, require_range, save_arrays

_ARRAY_TYPES = {"user": np.int32, "item": np.int32, "group": np.uint8, "rating": np.float64}
_ROWS_PER_CHUNK = 1 << 16


@dataclass(frozen=True, kw_only=True)
class GroupSummary:
    """One group's number of ratings, and their mean."""

    group: str
    size: int
    mean: float


@dataclass(frozen=True, kw_only=True)
class TaskSummary:
    """What `prepare` reports: the figures of the paper's Table 1, and each group's."""

    task: str
    data: str
    """What the data is: `published`, `differs` (from the published set), `synthetic` or `other`."""
    sensitive: str
    owner: GroupOwner
    fingerprint: str
    users: int
    items: int
    ratings: int
    mean: float
    scale: tuple[float, float]
    groups: list[GroupSummary]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class _Header:
    """All of a task but its groups and its arrays. These names are the file's."""

    name: str
    source: str
    """What it was made from: a built-in source's name, or `file`."""
    user_ids: list[str]
    """In sorted order, as are items and groups, so that no index depends on the order of rows."""
    item_ids: list[str]
    declared_scale: tuple[float, float] | None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RatingTask(_Header, Grouping):
    """Parallel arrays with a row per rating. Users, items and groups are places in the lists of their names."""

    user: Ints
    item: Ints
    group: Ints
    rating: Floats

    def __len__(self) -> int:
        return len(self.rating)

    @cached_property
    def scale(self) -> tuple[float, float]:
        """The declared scale, or else the lowest and the highest rating."""
        return self.declared_scale or (float(self.rating.min()), float(self.rating.max()))

    @cached_property
    def group_sizes(self) -> Ints:
        return tally(self.group, len(self.group_names))

    @cached_property
    def group_sums(self) -> Floats:
        """The sum of each group's ratings."""
        return tally(self.group, len(self.group_names), self.rating)

    @property
    def mean(self) -> float:
        return float(self.group_sums.sum() / len(self))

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

    def members(self, owner: Owner) -> tuple[Ints, list[str]]:
        """Return each row's user and the users' ids, or the same for items."""
        return (self.user, self.user_ids) if owner == "user" else (self.item, self.item_ids)

    def member_values(self, feature: GroupFeature) -> Ints:
        """Return a feature's value for each user or for each item, whichever is its owner. An event's has none."""
        if feature.owner == "event":
            return np.empty(0, np.int16)
        member, ids = self.members(feature.owner)
        group = np.zeros(len(ids), self.group.dtype)
        group[member] = self.group  # any of a member's ratings will do
        return np.array(feature.value_of_group, np.int16)[group]

    def shuffled(self, seed: int) -> Ints:
        """Return the rows in an order that depends on the ids and the seed alone."""
        users, items = id_keys(self.user_ids, seed, "user"), id_keys(self.item_ids, seed, "item")
        keys: Keys = np.empty(len(self), np.uint64)
        for rows in self._chunks():
            keys[rows] = scramble(users.take(self.user[rows]) ^ items.take(self.item[rows]))
        return np.argsort(keys)

    def summary(self, data: str) -> TaskSummary:
        """Return the task's figures. `data` says what it is, which only a comparison with the paper can tell."""
        groups = zip(self.group_names, self.group_sizes, self.group_sums, strict=True)
        return TaskSummary(
            task=self.name,
            data=data,
            sensitive=self.sensitive,
            owner=self.owner,
            fingerprint=self.fingerprint,
            users=len(self.user_ids),
            items=len(self.item_ids),
            ratings=len(self),
            mean=self.mean,
            scale=self.scale,
            groups=[GroupSummary(group=name, size=int(size), mean=float(total / size)) for name, size, total in groups],
        )


def require_real_ratings(task: RatingTask) -> None:
    """Refuse ratings that are all alike, which every method would predict perfectly, or that seem to hold a filler."""
    if (lowest := task.rating.min()) == task.rating.max():
        raise FairrecError(
            f"Every rating of {task.name!r} is {lowest:g}, so there is nothing to predict. Check the column of "
            f"ratings. If these are clicks, {job('study')} can score them and compare methods on them. Or give your "
            f"own recommender's scores to {job('rank')} or {job('audit')}."
        )
    if task.declared_scale is None and (filler := likely_filler([np.sort(task.rating)])) is not None:
        row = int((task.rating == filler).argmax())
        raise FairrecError(
            f"User {task.user_ids[task.user[row]]!r} rates item {task.item_ids[task.item[row]]!r} as {filler:.8g}, far "
            f"outside the other ratings of {task.name!r}. If that stands for no rating, remove such rows. If it is "
            f"real, give {job('prepare')} a {setting('scale')} that holds it."
        )


def save_task(task: RatingTask, path: Path) -> None:
    """Write a task, whole or not at all."""
    header = grouping_header(task) | fields_of(task, _Header)
    save_arrays(path, "task", header, {name: getattr(task, name) for name in _ARRAY_TYPES})


def read_task(path: Path) -> RatingTask:
    """Open a task, or say that it is damaged or of a newer format."""
    with open_arrays(path, "task", f"Make it again with {job('prepare')}.") as (header, arrays):
        columns: dict[str, Any] = {name: arrays[name] for name in _ARRAY_TYPES}
        task = RatingTask(**vars(read_grouping(header)), **vars(from_json(_Header, header)), **columns)
        _require_whole(task)
        return task


def read_task_name(path: Path) -> str:
    """Return a stored task's name, without reading its ratings."""
    with open_arrays(path, "task", "") as (header, _):
        return str(header["name"])


def _require_whole(task: RatingTask) -> None:
    """Raise ValueError unless the arrays fit each other and the header."""
    for name, kind in _ARRAY_TYPES.items():
        require_array(getattr(task, name), kind, (len(task),))
    for index, names in (task.user, task.user_ids), (task.item, task.item_ids), (task.group, task.group_names):
        require_ids(names)
        require_indices(index, len(names))
        used = np.zeros(len(names), bool)
        used[index] = True
        if not used.all():
            raise ValueError("a name has no rating")
    for feature in task.features:
        if feature.owner != "event":
            by_owner = task.member_values(feature)[task.members(feature.owner)[0]]
            if (by_owner != np.array(feature.value_of_group, np.int16)[task.group]).any():
                raise ValueError("a feature does not belong to its owner")
    require_range(task.scale)
    if not task.scale[0] <= task.rating.min() <= task.rating.max() <= task.scale[1]:
        raise ValueError("a rating is outside the scale")
