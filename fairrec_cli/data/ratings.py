"""From a table of ratings to a task."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..runtime import progress
from ..runtime.arrays import Categorical, Floats, Ints, compact
from ..runtime.errors import FairrecError, require, setting
from ..runtime.pool import Threads
from ..tables.labels import require_groups
from ..tables.table import Table
from . import groups
from .features import Feature
from .grouping import GroupFeature, Owner, joint_owner
from .pairs import first_repeat, pair_keys
from .task import Task

DUPLICATES = ("error", "last", "mean")
MAX_NAME_LENGTH = 200


@dataclass(frozen=True)
class Rules:
    """How ratings are read, and what is accepted."""

    duplicates: str = "error"
    """What to do with a pair that is rated twice: refuse it, or keep the `last` rating or the `mean`."""
    scale: tuple[float, float] | None = None
    """The lowest and the highest rating to accept."""
    jobs: int | None = None
    """How many columns to read at once. None allows one for each core."""

    def __post_init__(self) -> None:
        require(self.duplicates in DUPLICATES, f"{setting('duplicates')} must be one of {', '.join(DUPLICATES)}.")
        low, high = self.scale or (0, 1)
        require(-math.inf < low < high < math.inf, f"{setting('scale')} takes the lowest rating, then the highest.")


class Ratings(NamedTuple):
    """Who rated what, and how, with a row per rating."""

    user: Categorical
    item: Categorical
    rating: Floats

    def take(self, rows: Ints) -> "Ratings":
        """Return some of the rows, without the ids that are then left with none."""
        user, item = (compact(Categorical(codes[rows], names)) for codes, names in self[:2])
        return Ratings(user, item, self.rating[rows])


def read_ratings(table: Table, columns: tuple[int, int, int], rules: Rules) -> tuple[Ratings, Ints | None]:
    """Read the user, item and rating columns. Also return the rows kept, if duplicates were dropped."""
    with Threads(rules.jobs) as pool:
        ratings = Ratings(*pool.place(column_readers(table, columns))(operator.call))
    return apply_rules(table, columns, ratings, rules)


def column_readers(table: Table, columns: tuple[int, int, int]) -> list[Callable[[], Any]]:
    """Return calls that read the user, the item and the rating, and can run side by side."""
    if len(set(columns)) < 3:
        raise FairrecError(f"{table.name}: the user, item and rating must be three different columns.")
    return [partial(table.ids, columns[0]), partial(table.ids, columns[1]), partial(table.numbers, columns[2])]


def apply_rules(
    table: Table, columns: tuple[int, int, int], ratings: Ratings, rules: Rules
) -> tuple[Ratings, Ints | None]:
    """Refuse ratings off the scale, and refuse or merge repeats. Also return the rows kept, if any were dropped."""
    rating = ratings.rating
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
    return _merge_repeats(ratings, rules.duplicates)


def _merge_repeats(ratings: Ratings, rule: str) -> tuple[Ratings, Ints]:
    """Keep each pair's last row, with its own rating or the mean of the pair's. Also return the rows kept."""
    rating, backwards = ratings.rating, pair_keys(ratings.user.codes, ratings.item.codes)[::-1]
    _, from_end, pair = np.unique(backwards, return_index=True, return_inverse=True)
    kept = np.sort(len(rating) - 1 - from_end)
    if rule == "mean":
        means = np.bincount(pair, rating[::-1]) / np.bincount(pair)
        ratings = ratings._replace(rating=means[pair[::-1]])
    progress.note(f"Merged {len(rating) - len(kept):,} repeated ratings, keeping the {rule}.")
    return ratings.take(kept), kept


def make_task(
    name: str, source: str, sensitive: str, ratings: Ratings, owner: Owner, group: Categorical, rules: Rules
) -> Task:
    """Make a task with one feature, given each rating's group."""
    return crossed_task(name, source, ratings, [Feature(sensitive, group, owner)], rules.scale)


def crossed_task(
    name: str, source: str, ratings: Ratings, features: Sequence[Feature], scale: tuple[float, float] | None
) -> Task:
    """Make a task whose groups are the combinations of one or more features that occur among the ratings."""
    require(
        bool(name.strip()) and len(name) <= MAX_NAME_LENGTH,
        f"A task's name must have 1 to {MAX_NAME_LENGTH} characters.",
    )
    user, item, rating = ratings
    columns = [compact(feature.group) for feature in features]
    for feature, column in zip(features, columns, strict=True):
        require_groups(column.names, f"The feature {feature.name!r}")
    owners = [
        feature.owner or groups.find_owner({"user": user, "item": item}, column.codes)
        for feature, column in zip(features, columns, strict=True)
    ]
    sensitive = groups.crossed_name([feature.name for feature in features])
    group, threshold, crossed = columns[0], features[0].threshold, []
    if len(features) > 1:
        group, threshold = groups.cross(columns), None
        require_groups(group.names, f"The feature {sensitive!r}")
        examples = example_rows(group)
        crossed = [
            GroupFeature(
                name=feature.name,
                owner=owner,
                threshold=feature.threshold,
                values=column.names,
                value_of_group=column.codes[examples].tolist(),
            )
            for feature, owner, column in zip(features, owners, columns, strict=True)
        ]
    return Task(
        name=name,
        source=source,
        sensitive=sensitive,
        owner=joint_owner(owners),
        group_names=group.names,
        threshold=threshold,
        crossed=crossed,
        user_ids=user.names,
        item_ids=item.names,
        declared_scale=scale and (float(scale[0]), float(scale[1])),
        user=user.codes.astype(np.int32, copy=False),
        item=item.codes.astype(np.int32, copy=False),
        group=group.codes.astype(np.uint8),
        rating=rating,
    )


def example_rows(column: Categorical) -> Ints:
    """Return one row for each name of a column in which every name occurs."""
    rows = np.empty(len(column.names), np.int64)
    rows[column.codes] = np.arange(len(column.codes))
    return rows
