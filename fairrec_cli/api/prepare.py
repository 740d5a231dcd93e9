"""Make a task: from a user's table, from a data set or from the synthetic generator."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Literal, TypeGuard, Unpack

from platformdirs import user_cache_path

from ..data.attributes import read_both_attributes
from ..data.groups import column_names
from ..data.ratings import (
    MAX_NAME_LENGTH,
    RATING_ROLES,
    RatingChecks,
    make_task,
    own_columns,
    read_ratings_and_features,
)
from ..data.task import require_real_ratings
from ..data.workspace import Workspace
from ..papers.datasets import DATA_SETS, delicious, task_from_data_set
from ..papers.datasets.synthetic import synthetic_task
from ..runtime import notices, progress
from ..runtime.errors import FairrecError, require, setting
from ..runtime.pool import Threads
from ..tables.columns import Layout
from ..tables.files import is_standard_input, require_outputs
from ..tables.reading import Source, read_table
from ..tables.unpack import inner_path
from .keywords import LayoutKeywords, layout_for, optional_path
from .task import DocumentsTask, Task

_OWN_RATINGS = "your own ratings"
_FOR_EVERY_SOURCE = ("source", "workspace", "replace", "jobs", "layout")
_FOR_A_TABLE = ("user_attributes", "item_attributes", "threshold", "scale", *(field.name for field in fields(Layout)))
_SETTINGS_OF = {
    **dict.fromkeys(DATA_SETS, ("sensitive", "name", "duplicates", "origin", "url")),
    "synthetic": ("sensitive", "name", "users", "items", "ratings", "seed"),
    delicious.NAME: ("origin", "url"),
    _OWN_RATINGS: ("sensitive", "name", "duplicates", *_FOR_A_TABLE),
}
"""Each kind of source, with the further settings that apply to it."""
_HARMLESS = ("seed", "duplicates")
"""Where these do not apply, the task is still the one that was meant, so they are not refused."""


def prepare(
    source: Source,
    sensitive: str | Sequence[str] | None = None,
    *,
    name: str | None = None,
    origin: str | PathLike[str] | None = None,
    url: str | None = None,
    users: int | None = None,
    items: int | None = None,
    ratings: int | None = None,
    seed: int | None = None,
    user_attributes: "Source | None" = None,
    item_attributes: "Source | None" = None,
    threshold: float | None = None,
    duplicates: Literal["error", "last", "mean"] = "error",
    scale: tuple[float, float] | None = None,
    workspace: str | PathLike[str] | None = None,
    replace: bool = False,
    jobs: int | None = None,
    **layout: Unpack[LayoutKeywords],
) -> Task:
    """Make a task: ratings, each with a sensitive group.

    Args:
        source: A table of `user, item, rating`, or one of `ml1m`, `ml100k`, `sushi`, `flixster` and `synthetic`.
            Or `delicious`, which has no ratings: it takes only `origin` or `url`, and is only for `rank`.
        sensitive: The feature: a column of the ratings or of the attributes, a data set's own feature, or
            `popularity` for the 1% most rated items against the rest. Several are crossed, as in `F, over 30`.
        name: What to call the task. By default, the source and the features, such as `ml1m-year`.
        origin: A data set's archive or folder, in place of downloading it.
        url: Another address to download the data set from.
        users: How many users synthetic data has. The default is 2,000.
        items: How many items it has. The default is 500.
        ratings: How many ratings it has. The default is 30 a user.
        seed: What it is drawn with. The default is 0.
        user_attributes: A table with a row for each user, in which features are sought first.
        item_attributes: Likewise, for each item.
        threshold: Splits the one numeric feature into the values up to and including this, and the rest.
        duplicates: What to do with a pair that is rated twice: refuse it, or keep the `last` rating or the `mean`.
        scale: The lowest and the highest possible rating. Others are refused.
        workspace: A folder in which to store the task and any download, as the command does. By default no task is
            stored, and downloads go to the user's cache.
        replace: Whether the task may take the place of one of its name with other data, which is otherwise refused.
        jobs: How many threads to use. By default, one for each core.
        **layout: How the tables are written, where that cannot be told: `encoding`, `separator`, `decimal`, and the
            `user_column`, `item_column` and `rating_column`.

    Returns:
        The task, for `cross_validate`, `train` or `rank`.

    Example:
        >>> task = fairrec.prepare("ratings.csv", ["gender", "age"], user_attributes="users.csv", threshold=30)
    """
    keywords = dict(locals())
    names, checks, table_layout = column_names(sensitive), RatingChecks(duplicates, scale), layout_for(prepare, layout)
    kind = _kind_of(source, names)
    _require_applicable({**keywords, **layout, "sensitive": names or None}, kind)
    require_outputs([], [source, user_attributes, item_attributes])
    stored = None if workspace is None else Workspace.at(workspace)
    downloads = stored.datasets if stored else user_cache_path("fairrec")
    local_copy = optional_path(origin)

    with Threads(jobs) as pool, progress.stage("Preparing"):
        if kind == delicious.NAME:
            return _prepare_documents(downloads, local_copy, url, stored, replace)
        if kind == "synthetic":
            task = synthetic_task(users, items, ratings, seed or 0, names, name)
        elif kind in DATA_SETS:
            task = task_from_data_set(kind, names, downloads, local_copy, url, duplicates, name, jobs)
        else:
            attributes = read_both_attributes(user_attributes, item_attributes, table_layout, names)
            table = read_table(source, table_layout, RATING_ROLES, own_columns(names, attributes))
            rated, features = read_ratings_and_features(table, names, threshold, attributes, checks, pool)
            task = make_task(_default_name(source, names) if name is None else name, "file", rated, features, scale)
        # The task remembers these passes over its ratings, which can run side by side.
        pool.place(["fingerprint", "group_sums", "group_sizes"])(partial(getattr, task))
    require_real_ratings(task)
    if stored:
        stored.save_task(task, replace)
    return Task(task)


def _kind_of(source: Source, sensitive: Sequence[str]) -> str:
    """Return the built-in source that is meant, or else say that it is a user's own table."""
    built_in = [*DATA_SETS, "synthetic", delicious.NAME]
    if _is_path(source):
        named, exists = source.lower() if isinstance(source, str) else "", Path(source).exists()
        # Delicious has no features, so with one the name can only mean a file.
        if named in built_in and not (named == delicious.NAME and sensitive and exists):
            return named
        if not exists:
            raise FairrecError(
                f"There is no file or data set {str(source)!r}. The data sets are: {', '.join(built_in)}."
            )
    return _OWN_RATINGS


def _require_applicable(keywords: Mapping[str, object], kind: str) -> None:
    """Refuse settings that contradict each other or are for another kind of source, and a table with no feature."""
    given = [name for name, value in keywords.items() if value is not None]
    if keywords["duplicates"] == "error":
        given.remove("duplicates")
    require(not {"origin", "url"} <= set(given), f"Give {setting('origin')} or {setting('url')}, not both.")
    for name in given:
        if name not in _FOR_EVERY_SOURCE + _SETTINGS_OF[kind]:
            require(name in _HARMLESS, f"{setting(name)} does not apply to {kind}.")
            notices.no_effect(setting(name), f"it does not apply to {kind}")
    require(
        kind != _OWN_RATINGS or "sensitive" in given,
        f"Name the sensitive column with {setting('sensitive')}, or give {setting('sensitive', 'popularity')}.",
    )


def _default_name(source: Source, sensitive: Sequence[str]) -> str:
    """Name a table's task after its file and its features."""
    stem = inner_path(Path(source)).stem if _is_path(source) else "ratings"
    return "-".join([stem, *sensitive])[:MAX_NAME_LENGTH]


def _is_path(source: Source) -> TypeGuard[str | PathLike[str]]:
    return isinstance(source, str | PathLike) and not is_standard_input(source)


def _prepare_documents(
    downloads: Path, origin: Path | None, url: str | None, stored: Workspace | None, replace: bool
) -> Task:
    if stored and stored.has_task(delicious.NAME):
        raise FairrecError(f"{stored.datasets} has a task of ratings named {delicious.NAME}. Use another workspace.")
    documents = delicious.fetch_documents(downloads, origin, url)
    if stored:
        delicious.save_documents(documents, delicious.stored_path(stored.datasets), replace)
        stored.mark_last_prepared(delicious.NAME)
    return DocumentsTask(documents)
