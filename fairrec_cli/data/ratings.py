"""From a table of ratings to a task: read the columns, check them, and find each rating's features."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..runtime import notices
from ..runtime.arrays import Categorical, Floats, Ints
from ..runtime.errors import FairrecError, require, setting
from ..runtime.pool import Pool, all_at_once
from ..tables.columns import plain
from ..tables.table import Table
from ..tables.writing import id_column
from .attributes import Attributes, read_features
from .groups import Feature, Owner, make_groups, popularity
from .pairs import first_repeat, pair_keys
from .task import RatingTask

RATING_ROLES = ("user", "item", "rating")
MAX_NAME_LENGTH = 200
_DUPLICATES = ("error", "last", "mean")


class Ratings(NamedTuple):
    """Who rated what, and how, with a row per rating."""

    user: Categorical
    item: Categorical
    rating: Floats

    def take(self, rows: Ints) -> "Ratings":
        """Return some of the rows, without the ids that are then left with none."""
        user, item = self.user.take(rows), self.item.take(rows)
        return Ratings(user, item, self.rating[rows])


@dataclass(frozen=True)
class RatingChecks:
    """Which ratings are accepted."""

    duplicates: str = "error"
    """What to do with a pair that is rated twice: refuse it, or keep the `last` rating or the `mean`."""
    scale: tuple[float, float] | None = None
    """The lowest and the highest rating to accept."""

    def __post_init__(self) -> None:
        require(self.duplicates in _DUPLICATES, f"{setting('duplicates')} must be one of {', '.join(_DUPLICATES)}.")
        low, high = self.scale or (0, 1)
        require(-math.inf < low < high < math.inf, f"{setting('scale')} takes the lowest rating, then the highest.")


def make_task(
    name: str, source: str, ratings: Ratings, features: Sequence[Feature], scale: tuple[float, float] | None
) -> RatingTask:
    """Make a task whose groups are the combinations of the features that occur among the ratings."""
    require(
        bool(name.strip()) and len(name) <= MAX_NAME_LENGTH,
        f"A task's name must have 1 to {MAX_NAME_LENGTH} characters.",
    )
    user, item, rating = ratings
    grouping, group = make_groups(features, {"user": user, "item": item})
    return RatingTask(
        **vars(grouping),
        name=name,
        source=source,
        user_ids=user.names,
        item_ids=item.names,
        declared_scale=scale and (float(scale[0]), float(scale[1])),
        user=user.codes.astype(np.int32, copy=False),
        item=item.codes.astype(np.int32, copy=False),
        group=group.astype(np.uint8),
        rating=rating,
    )


def rating_columns(task: RatingTask) -> dict[str, pa.Array]:
    """Return the columns `user, item, group, rating`, in the task's order."""
    return {
        "user": id_column(task.user_ids, task.user),
        "item": id_column(task.item_ids, task.item),
        "group": id_column(task.group_names, task.group),
        "rating": task.rating,
    }


def own_columns(names: Sequence[str], attributes: Sequence[Attributes]) -> list[str]:
    """Return the names that may be of the main table's columns. A number is not, if the attributes have that column."""
    return [name for name in names if not (name.isdecimal() and any(one.has(name) for one in attributes))]


def read_ratings(table: Table, columns: Sequence[int], checks: RatingChecks, pool: Pool) -> Ratings:
    """Read and check the ratings, given the columns of the user, the item and the rating."""
    ratings = Ratings(*all_at_once(pool, _column_readers(table, columns)))
    return _checked(table, columns[2], ratings, checks)[0]


def read_ratings_and_features(
    table: Table,
    sensitive: Sequence[str],
    threshold: float | None,
    attributes: Sequence[Attributes],
    checks: RatingChecks,
    pool: Pool,
) -> tuple[Ratings, list[Feature]]:
    """Read a user's own ratings. Each feature is a column of the table or of the attributes, or else popularity."""
    columns = [table.need(role) for role in RATING_ROLES]
    readers = _column_readers(table, columns)
    read_listed = partial(_listed_features, table, sensitive, threshold, attributes)
    if attributes:  # they are joined by the ids, so they cannot be read side by side with those
        user, item, rating = all_at_once(pool, readers)
        listed = read_listed({"user": user, "item": item})
    else:
        readers.append(partial(read_listed, {}))
        user, item, rating, listed = all_at_once(pool, readers)
    ratings, kept = _checked(table, columns[2], Ratings(user, item, rating), checks)
    if kept is not None:
        listed = [replace(one, group=Categorical(one.group.codes[kept], one.group.names)) for one in listed]
    by_name = {feature.name: feature for feature in listed}
    return ratings, [by_name.get(name) or Feature(name, popularity(ratings.item), "item") for name in sensitive]


def _column_readers(table: Table, columns: Sequence[int]) -> list[Callable[[], Any]]:
    """Return calls that read the user, the item and the rating, and can run side by side."""
    if len(set(columns)) < 3:
        raise FairrecError(f"{table.name}: the user, item and rating must be three different columns.")
    user, item, rating = columns
    return [partial(table.ids, user), partial(table.ids, item), partial(table.numbers, rating)]


def _listed_features(
    table: Table,
    sensitive: Sequence[str],
    threshold: float | None,
    attributes: Sequence[Attributes],
    members: dict[Owner, Categorical],
) -> list[Feature]:
    """Return the features that some table lists, which is all but a `popularity` that has to be counted."""

    def is_listed(name: str) -> bool:
        has_column = table.lookup(name) is not None or any(one.has(name) for one in attributes)
        return has_column or plain(name) != "popularity"

    names = list(filter(is_listed, sensitive))
    require(
        bool(names) or threshold is None,
        f"Popularity is the 1% most rated items, and takes no {setting('threshold')}.",
    )
    features = read_features(table, names, threshold, attributes, members.__getitem__)
    for one in attributes:
        if all(feature.owner != one.owner for feature in features):
            notices.no_effect(one.table.name, f"it has no column that {setting('sensitive')} names")
    return features


def _checked(table: Table, column: int, ratings: Ratings, checks: RatingChecks) -> tuple[Ratings, Ints | None]:
    """Refuse ratings off the scale, and refuse or merge repeats. Also return the rows kept, if any were dropped."""
    user, item, rating = ratings
    low, high = checks.scale or (-math.inf, math.inf)
    if checks.scale and not low <= rating.min() <= rating.max() <= high:
        row = int(((rating < low) | (rating > high)).argmax())
        problem = f"{rating[row]:.12g} is outside the scale {low:g} to {high:g}."
        raise table.fault(row, column, f"{problem} Check the order of the columns, and {setting('scale')}.")
    repeat = first_repeat(user.codes, item.codes)
    if repeat is None:
        return ratings, None
    if checks.duplicates == "error":
        raise FairrecError(
            f"{table.where(repeat)}: user {user.at(repeat)!r} rates item {item.at(repeat)!r} "
            f"again. Choose {setting('duplicates', 'last')} or {setting('duplicates', 'mean')}."
        )
    return _merge_repeats(ratings, checks.duplicates)


def _merge_repeats(ratings: Ratings, duplicates: str) -> tuple[Ratings, Ints]:
    """Keep each pair's last row, with its own rating or the mean of the pair's. Also return the rows kept."""
    rating, backwards = ratings.rating, pair_keys(ratings.user.codes, ratings.item.codes)[::-1]
    _, from_end, pair = np.unique(backwards, return_index=True, return_inverse=True)
    kept = np.sort(len(rating) - 1 - from_end)
    if duplicates == "mean":
        means = np.bincount(pair, rating[::-1]) / np.bincount(pair)
        ratings = ratings._replace(rating=means[pair[::-1]])
    merged = len(rating) - len(kept)
    notices.note("merged-ratings", f"Merged {merged:,} repeated ratings, keeping the {duplicates}.", merged)
    return ratings.take(kept), kept
