"""From a table of ratings to a task."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..runtime import progress
from ..runtime.arrays import Floats, Ints
from ..runtime.errors import FairrecError, require
from ..runtime.spelling import setting
from ..tables.columns import Layout, plain
from ..tables.reading import Source, read_table
from ..tables.table import Categorical, Table, require_groups
from . import groups
from .task import Owner, Task

DUPLICATES = ("error", "last", "mean")


@dataclass(frozen=True)
class Rules:
    """What to accept as ratings."""

    duplicates: str = "error"
    scale: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        require(self.duplicates in DUPLICATES, f"{setting('duplicates')} must be one of {', '.join(DUPLICATES)}.")
        low, high = self.scale or (0, 1)
        require(-math.inf < low < high < math.inf, f"{setting('scale')} takes the lowest rating, then the highest.")


class Ratings(NamedTuple):
    user: Categorical
    item: Categorical
    rating: Floats

    def take(self, rows: Ints) -> "Ratings":
        user, item = (groups.compact(Categorical(codes[rows], names)) for codes, names in self[:2])
        return Ratings(user, item, self.rating[rows])


def read_ratings(table: Table, columns: tuple[int, int, int], rules: Rules) -> tuple[Ratings, Ints | None]:
    """Read the user, item and rating columns. Also return the rows kept, if duplicates were dropped."""
    if len(set(columns)) < 3:
        raise FairrecError(f"{table.name}: the user, item and rating must be three different columns.")
    with ThreadPoolExecutor() as threads:
        user, item = (threads.submit(table.ids, column) for column in columns[:2])
        rating = table.numbers(columns[2])
        ratings = Ratings(user.result(), item.result(), rating)
    if rules.scale and not rules.scale[0] <= rating.min() <= rating.max() <= rules.scale[1]:
        row = int(((rating < rules.scale[0]) | (rating > rules.scale[1])).argmax())
        problem = f"{rating[row]:.12g} is outside the scale {rules.scale[0]:g} to {rules.scale[1]:g}."
        raise table.fault(row, columns[2], f"{problem} Check the order of the columns, and {setting('scale')}.")
    repeat = first_repeat(ratings.user.codes, ratings.item.codes)
    if repeat is None:
        return ratings, None
    if rules.duplicates == "error":
        raise FairrecError(
            f"{table.where(repeat)}: user {ratings.user.at(repeat)!r} rates item {ratings.item.at(repeat)!r} "
            f"again. Choose {setting('duplicates', 'last')} or {setting('duplicates', 'mean')}."
        )
    _, from_end, pair = np.unique(pair_keys(ratings.user.codes, ratings.item.codes)[::-1], True, True)
    kept = np.sort(len(rating) - 1 - from_end)
    if rules.duplicates == "mean":
        means = np.bincount(pair, rating[::-1]) / np.bincount(pair)
        ratings = ratings._replace(rating=means[pair[::-1]])
    progress.note(f"Merged {len(rating) - len(kept):,} repeated ratings, keeping the {rules.duplicates}.")
    return ratings.take(kept), kept


def pair_keys(first: Ints, second: Ints) -> Ints:
    """One number per pair of indices, which sorts as the pairs do."""
    keys = first.astype(np.int64)
    keys <<= 32
    keys += second
    return keys


def first_repeat(first: Ints, second: Ints) -> int | None:
    """Return the first row whose pair of indices an earlier row has."""
    width = int(second.max()) + 1
    narrow = (int(first.max()) + 1) * width < 2**32  # such keys sort faster
    keys: Ints = first.astype(np.uint32 if narrow else np.uint64)
    keys *= width
    np.add(keys, second, out=keys, dtype=keys.dtype, casting="unsafe")
    keys.sort()
    if not (keys[1:] == keys[:-1]).any():
        return None
    fresh = np.zeros(len(keys), bool)
    fresh[np.unique(pair_keys(first, second), return_index=True)[1]] = True
    return int(fresh.argmin())


def make_task(
    name: str, source: str, sensitive: str, ratings: Ratings, owner: Owner, group: Categorical, rules: Rules
) -> Task:
    require(0 < len(name.strip()) <= len(name) <= 200, "A task's name must have 1 to 200 characters.")
    user, item, rating = ratings
    group = groups.compact(group)
    require_groups(group.names, f"The feature {sensitive!r}")
    scale = rules.scale and (float(rules.scale[0]), float(rules.scale[1]))
    codes = user.codes.astype(np.int32, copy=False), item.codes.astype(np.int32, copy=False)
    names = user.names, item.names, group.names
    return Task(name, source, sensitive, owner, *names, scale, *codes, group.codes.astype(np.uint8), rating)


def task_from_table(
    source: Source,
    name: str,
    sensitive: str,
    layout: Layout,
    rules: Rules,
    attributes: "Source | None" = None,
    threshold: float | None = None,
) -> Task:
    """Make a task of a user's own ratings."""
    roles = ("user", "item", "rating")
    table = read_table(source, layout, roles, [sensitive])
    user, item, rating = map(table.need, roles)
    derived = plain(sensitive) == "popularity" and table.lookup(sensitive) is None
    column = None if derived or attributes is not None else table.column(sensitive)
    with ThreadPoolExecutor() as threads:
        own = None if column is None else threads.submit(groups.read_groups, table, column, threshold)
        ratings, kept = read_ratings(table, (user, item, rating), rules)
    members: dict[Owner, Categorical] = {"user": ratings.user, "item": ratings.item}
    owner: Owner
    if own:
        group = own.result()
        group = group if kept is None else Categorical(group.codes[kept], group.names)
        require_groups(group.names, f"The feature {sensitive!r}")
        owner = groups.find_owner(members, group.codes)
    elif attributes is not None:
        owner, group = groups.from_attributes(attributes, layout, sensitive, threshold, members)
    else:
        require(threshold is None, f"Popularity is the 1% most rated items, and takes no {setting('threshold')}.")
        owner, group = "item", groups.popularity(ratings.item)
    return replace(make_task(name, "file", sensitive, ratings, owner, group, rules), threshold=threshold)
