"""The library's task."""

from os import PathLike
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ..data.ratings import rating_columns
from ..data.task import RatingTask, TaskSummary
from ..data.workspace import Workspace
from ..papers.datasets import delicious
from ..papers.datasets.synthetic import synthetic_task
from ..papers.published import documents_summary, task_label
from ..runtime.errors import FairrecError, job
from ..runtime.results import to_json
from .keywords import as_frame

if TYPE_CHECKING:
    import pandas as pd


class Task:
    """Ratings with one or more sensitive features. Get one from `prepare` or `load_task`."""

    def __init__(self, task: RatingTask) -> None:
        self._ratings = task

    @property
    def _task(self) -> RatingTask:
        """What the jobs on ratings work on."""
        return self._ratings

    @property
    def _summary(self) -> TaskSummary | delicious.DocumentsSummary:
        return self._task.summary(task_label(self._task))

    def __repr__(self) -> str:
        return f"<Task {self.name!r}: {len(self._task):,} ratings, {len(self._task.group_names)} groups>"

    @property
    def name(self) -> str:
        """What records and the workspace call the task."""
        return self._task.name

    def ratings(self) -> "pd.DataFrame":
        """Return the ratings.

        Returns:
            The columns `user, item, group, rating`, in the source's order. Ids and groups are text.

        Example:
            >>> task.ratings().groupby("group").rating.mean()
        """
        return as_frame([pa.table(rating_columns(self._task))])

    def summary(self) -> dict[str, Any]:
        """Return the task's figures.

        Returns:
            The JSON of `fairrec prepare`: the numbers of `users`, `items` and `ratings`, the `scale`, the
            `owner` of the feature, and the size and mean of each of the `groups`. Delicious has only its numbers of
            `users` (documents), `items` (labels) and `words`.

        Example:
            >>> [group["size"] for group in task.summary()["groups"]]
        """
        return dict(to_json(self._summary))


class DocumentsTask(Task):
    """Delicious, which can be ranked. Whatever asks it for ratings is told that it has none."""

    def __init__(self, documents: delicious.Documents) -> None:
        self.documents = documents

    def __repr__(self) -> str:
        return f"<Task {self.name!r}: {len(self.documents.labels):,} documents, to be ranked>"

    @property
    def _task(self) -> RatingTask:
        raise FairrecError(
            "Delicious has documents and their labels, but no ratings and no sensitive groups, so no rating model can "
            f"be trained or tested on it. It is for {job('rank')}."
        )

    @property
    def _summary(self) -> delicious.DocumentsSummary:
        return documents_summary(self.documents)

    @property
    def name(self) -> str:
        """What records and the workspace call the task."""
        return delicious.NAME


def load_task(name: str, workspace: str | PathLike[str] | None = None) -> Task:
    """Open a stored task.

    Args:
        name: The task's name, such as `ml1m-year`.
        workspace: The folder that it was stored in. By default, FAIRREC_WORKSPACE or else the current folder.

    Returns:
        The task.

    Example:
        >>> task = fairrec.load_task("shop")
    """
    stored = Workspace.at(workspace)
    if stored.has_task(name):  # a task of ratings keeps its name, even that of a data set
        return Task(stored.load_task(name))
    documents = delicious.stored_path(stored.datasets)
    if name == delicious.NAME:
        return DocumentsTask(delicious.read_documents(documents))
    prepared = stored.task_names() + ([delicious.NAME] if documents.is_file() else [])
    raise FairrecError(
        f"There is no task {name!r} in {stored.datasets}. Make it with {job('prepare')}. "
        f"Prepared: {', '.join(prepared) or 'none'}."
    )


def named_task(name: str, workspace: Workspace) -> Task:
    """Return a stored task. Unless one is stored under that name, `synthetic` is made on the spot."""
    is_stored = name != "synthetic" or workspace.has_task(name)
    return load_task(name, workspace.root) if is_stored else Task(synthetic_task())
