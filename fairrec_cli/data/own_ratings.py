"""A task from a user's own table of ratings, with features from its columns, from attributes or from popularity."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ..runtime import progress
from ..runtime.arrays import Categorical
from ..runtime.errors import require, setting
from ..runtime.pool import Pool
from ..tables.columns import plain
from ..tables.reading import Source, read_table
from ..tables.table import Table
from .attributes import Attributes, read_both_attributes, read_either_attributes
from .features import Feature, read_features
from .grouping import Owner
from .groups import popularity
from .ratings import Ratings, apply_rules, column_readers, crossed_task
from .task import Task
from .task_settings import TaskSettings

_ROLES = ("user", "item", "rating")


def task_from_table(source: Source, name: str, settings: TaskSettings, pool: Pool) -> Task:
    """Read ratings and their features, with the table's columns side by side on the pool's threads."""
    table = read_table(source, settings.layout, _ROLES, settings.sensitive)
    user, item, rating = map(table.need, _ROLES)
    readers = column_readers(table, (user, item, rating))
    if settings.attribute_tables:
        ratings = Ratings(*pool.place(readers)(operator.call))
        listed = _listed_features(table, settings, {"user": ratings.user, "item": ratings.item})
    else:
        *columns, listed = pool.place([*readers, partial(_listed_features, table, settings, {})])(operator.call)
        ratings = Ratings(*columns)
    ratings, kept = apply_rules(table, (user, item, rating), ratings, settings.rules)
    if kept is not None:
        listed = [replace(one, group=Categorical(one.group.codes[kept], one.group.names)) for one in listed]
    by_name = {feature.name: feature for feature in listed}
    features = [by_name.get(one) or Feature(one, popularity(ratings.item), "item") for one in settings.sensitive]
    return crossed_task(name, "file", ratings, features, settings.scale)


def _listed_features(table: Table, settings: TaskSettings, members: dict[Owner, Categorical]) -> list[Feature]:
    """Return the features that some table lists, which is all but a `popularity` that has to be counted.

    `members` gives each row's user and item, and is needed only if there are attributes.
    """
    attributes = _read_attributes(settings, members)
    tables = [table, *(one.table for one in attributes)]
    names = [name for name in settings.sensitive if not _is_counted(name, tables)]
    require(
        bool(names) or settings.threshold is None,
        f"Popularity is the 1% most rated items, and takes no {setting('threshold')}.",
    )
    features = read_features(table, names, settings.threshold, attributes, members.__getitem__)
    for one in attributes:
        if all(feature.owner != one.owner for feature in features):
            progress.warn(f"{one.table.name} has no column that {setting('sensitive')} names, so it is not used.")
    return features


def _read_attributes(settings: TaskSettings, members: dict[Owner, Categorical]) -> list[Attributes]:
    layout = settings.layout.where_present()
    if settings.attributes is not None:
        return [read_either_attributes(settings.attributes, members, layout, settings.sensitive)]
    return read_both_attributes(settings.user_attributes, settings.item_attributes, layout, settings.sensitive)


def _is_counted(name: str, tables: Sequence[Table]) -> bool:
    return plain(name) == "popularity" and all(table.lookup(name) is None for table in tables)
