"""Make a task from any source: a built-in data set, the synthetic generator or a user's table."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from ..papers.datasets import DATA_SETS, task_from_data_set
from ..papers.datasets.synthetic import synthetic_task
from ..runtime.arrays import Categorical
from ..runtime.errors import FairrecError, require, setting
from ..runtime.pool import Pool
from ..tables.files import is_standard_input
from ..tables.reading import Source
from ..tables.unpack import inner_path
from .features import Feature
from .own_ratings import task_from_table
from .ratings import MAX_NAME_LENGTH, Ratings, crossed_task
from .task import Task
from .task_settings import ATTRIBUTE_TABLES, TaskSettings


def make_from_source(source: Source, settings: TaskSettings, downloads: Path, pool: Pool) -> Task:
    """Make a task. `source` is a data set's name, `synthetic` or a table, and `downloads` keeps what is fetched."""
    built_in = source.lower() if isinstance(source, str) else ""
    if built_in == "synthetic":
        settings.require_only("synthetic data", "users", "items", "ratings", "seed")
        sizes = settings.users, settings.items, settings.ratings
        return _built_in(lambda feature: synthetic_task(*sizes, settings.seed or 0, feature, settings.name), settings)
    if built_in in DATA_SETS:
        settings.require_only(built_in, "origin", "url", "duplicates")
        reading = downloads, settings.origin, settings.url, settings.duplicates, settings.name, settings.jobs
        return _built_in(lambda feature: task_from_data_set(built_in, feature, *reading), settings)
    stem = _stem_of(source)
    settings.require_only("your own ratings", *ATTRIBUTE_TABLES, "threshold", "duplicates", "scale", "layout")
    require(
        bool(settings.sensitive),
        f"Name the sensitive column with {setting('sensitive')}, or give {setting('sensitive', 'popularity')}.",
    )
    name = "-".join([stem, *settings.sensitive])[:MAX_NAME_LENGTH] if settings.name is None else settings.name
    return task_from_table(source, name, settings, pool)


def _stem_of(source: Source) -> str:
    """Return what a table's task is named after. A path must exist, as it may be a misspelt data set."""
    if not isinstance(source, str | PathLike) or is_standard_input(source):
        return "ratings"
    if not Path(source).exists():
        known = ", ".join([*DATA_SETS, "synthetic", "delicious"])
        raise FairrecError(f"There is no file or data set {str(source)!r}. The data sets are: {known}.")
    return inner_path(Path(source)).stem


def _built_in(task_for: Callable[[str | None], Task], settings: TaskSettings) -> Task:
    """Make a built-in source's task for each feature, and cross them if there are several."""
    names = list(dict.fromkeys(name.lower() for name in settings.sensitive))
    if len(names) < 2:
        return task_for(names[0] if names else None)
    tasks = [task_for(name) for name in names]
    base = min(tasks, key=len)  # a feature may leave ratings out, as `year` does for undated films
    ratings = Ratings(Categorical(base.user, base.user_ids), Categorical(base.item, base.item_ids), base.rating)
    name = settings.name or "-".join([base.source, *names])
    features = [_feature_for(ratings, task) for task in tasks]
    return crossed_task(name, base.source, ratings, features, base.declared_scale)


def _feature_for(ratings: Ratings, task: Task) -> Feature:
    """Return a task's one feature, which is the user's or the item's, for some of that task's ratings."""
    (feature,) = task.features
    members, ids = (ratings.user, task.user_ids) if feature.owner == "user" else (ratings.item, task.item_ids)
    values = task.member_values(feature)[members.index_in(ids)]
    return Feature(feature.name, Categorical(values, feature.values), feature.owner)
