"""The library's task."""

from os import PathLike
from typing import TYPE_CHECKING, Any

from ..data.task import Task as TaskData
from ..data.workspace import Workspace
from ..papers.datasets import delicious
from ..papers.published import documents_summary, task_label
from ..runtime.results import to_json

if TYPE_CHECKING:
    import pandas as pd


class Task:
    """Ratings with one or more sensitive features. Get one from `prepare` or `load_task`."""

    def __init__(self, task: TaskData) -> None:
        self._ratings = task

    @property
    def _task(self) -> TaskData:
        """What the jobs on ratings work on."""
        return self._ratings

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
        import pyarrow as pa

        from ..rating.predictions import rating_columns
        from .keywords import as_frame

        return as_frame([pa.table(rating_columns(self._task))])

    def summary(self) -> dict[str, Any]:
        """Return the task's figures.

        Returns:
            The JSON of `fairrec prepare`: the numbers of `users`, `items` and `ratings`, the `scale`, the
            `owner` of the feature, and the size and mean of each of the `groups`.

        Example:
            >>> [group["size"] for group in task.summary()["groups"]]
        """
        return dict(to_json(self._task.summary(task_label(self._task))))


class DocumentsTask(Task):
    """Delicious, which can be ranked. Whatever asks it for ratings is told that it has none."""

    def __init__(self, documents: delicious.Documents) -> None:
        self.documents = documents

    def __repr__(self) -> str:
        return f"<Task {self.name!r}: {len(self.documents.labels):,} documents, to be ranked>"

    @property
    def _task(self) -> TaskData:
        raise delicious.no_ratings_error()

    @property
    def name(self) -> str:
        """What records and the workspace call the task."""
        return delicious.NAME

    def summary(self) -> dict[str, Any]:
        """Return what `prepare` reports: how many `users` (documents), `items` (labels) and `words` there are."""
        return dict(to_json(documents_summary(self.documents)))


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
    if stored.means_delicious(name):
        return DocumentsTask(delicious.read_documents(delicious.stored_path(stored.datasets)))
    return Task(stored.load_task(name))
