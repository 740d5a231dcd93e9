"""Make a task."""

from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Literal, Unpack

from platformdirs import user_cache_path

from ..data.groups import column_names
from ..data.preparing import make_from_source
from ..data.task import TaskSummary
from ..data.task_settings import TaskSettings
from ..data.workspace import Workspace
from ..papers.datasets import delicious
from ..papers.published import documents_summary, task_label
from ..runtime import progress
from ..runtime.errors import FairrecError, require, setting
from ..runtime.pool import Threads
from ..tables.columns import Layout
from ..tables.files import require_outputs
from ..tables.reading import Source
from .keywords import LayoutKeywords
from .task import DocumentsTask
from .task import Task as Task
from .task import load_task as load_task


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
    attributes: "Source | None" = None,
    user_attributes: "Source | None" = None,
    item_attributes: "Source | None" = None,
    threshold: float | None = None,
    duplicates: Literal["error", "last", "mean"] = "error",
    scale: tuple[float, float] | None = None,
    workspace: str | PathLike[str] | None = None,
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
        attributes: A table of users or of items that has the feature. It is refused if it could be either.
        user_attributes: A table with a row for each user, in which features are sought first.
        item_attributes: Likewise, for each item.
        threshold: Splits the one numeric feature into the values up to and including this, and the rest.
        duplicates: What to do with a pair that is rated twice: refuse it, or keep the `last` rating or the `mean`.
        scale: The lowest and the highest possible rating. Others are refused.
        workspace: A folder in which to store the task and any download, as the command does. By default no task is
            stored, and downloads go to the user's cache.
        jobs: How many threads to use. By default, one for each core.
        **layout: How the tables are written, where that cannot be told: `encoding`, `separator`, `decimal`, and the
            `user_column`, `item_column` and `rating_column`.

    Returns:
        The task, for `cross_validate`, `train` or `rank`.

    Example:
        >>> task = fairrec.prepare("ratings.csv", ["gender", "age"], user_attributes="users.csv", threshold=30)
    """
    settings = TaskSettings(
        sensitive=column_names(sensitive),
        name=name,
        origin=None if origin is None else Path(origin),
        url=url,
        users=users,
        items=items,
        ratings=ratings,
        seed=seed,
        attributes=attributes,
        user_attributes=user_attributes,
        item_attributes=item_attributes,
        threshold=threshold,
        duplicates=duplicates,
        scale=scale,
        layout=Layout(**layout),
        jobs=jobs,
    )
    return prepare_task(source, settings, None if workspace is None else Workspace.at(workspace))[0]


def prepare_task(
    source: Source, settings: TaskSettings, workspace: Workspace | None
) -> tuple[Task, TaskSummary | delicious.DocumentsSummary]:
    """Make a task, store it if there is a workspace, and return it with its summary."""
    require_outputs([], [source, *settings.attribute_tables])
    downloads = workspace.datasets if workspace else user_cache_path("fairrec")
    if _names_delicious(source, settings):
        documents = _prepare_delicious(settings, downloads, workspace)
        return DocumentsTask(documents), documents_summary(documents)
    with Threads(settings.jobs) as pool, progress.stage("Preparing"):
        task = make_from_source(source, settings, downloads, pool)
        # The task remembers these passes over its ratings, which can run side by side.
        pool.place(["fingerprint", "group_sums", "group_sizes"])(partial(getattr, task))
    if workspace:
        workspace.save_task(task)
    return Task(task), task.summary(task_label(task))


def _names_delicious(source: Source, settings: TaskSettings) -> bool:
    """Whether the data set is meant, and not a user's file of ratings that happens to have its name."""
    is_named = isinstance(source, str) and source.lower() == delicious.NAME
    return is_named and not (settings.sensitive and Path(str(source)).exists())


def _prepare_delicious(settings: TaskSettings, downloads: Path, workspace: Workspace | None) -> delicious.Documents:
    for name in "sensitive", "name":
        require(not getattr(settings, name), f"{setting(name)} does not apply to delicious, which is only for ranking.")
    settings.require_only(delicious.NAME, "origin", "url")
    if workspace and not workspace.means_delicious(delicious.NAME):
        raise FairrecError(f"{workspace.datasets} has a task of ratings named delicious. Use another workspace.")
    with progress.stage("Preparing"):
        documents = delicious.fetch_documents(downloads, settings.origin, settings.url)
    if workspace:
        workspace.save_documents(documents)
    return documents
