"""What a running command works in: its workspace, its task and its own command line."""

from typing import TYPE_CHECKING

import click

from ..runtime import progress

if TYPE_CHECKING:
    from ..api.task import Task as PublicTask
    from ..data.records import RecordStore
    from ..data.task import Task
    from ..data.workspace import Workspace


def workspace() -> "Workspace":
    """Return the workspace that --workspace names, or else the default one."""
    from ..data.workspace import Workspace

    return Workspace.at(click.get_current_context().meta.get("workspace"))


def record_store() -> "RecordStore":
    """Return where this command keeps its records, each with the command line that made it."""
    from ..data.records import RecordStore

    return RecordStore(workspace(), click.get_current_context().meta["command"])


def task(name: str | None) -> "Task":
    """Return the named task, or the last prepared, or else synthetic ratings made on the spot."""
    space = workspace()
    name = name or space.last_prepared() or "synthetic"
    if name == "synthetic" and not space.has_task(name):
        from ..papers.datasets.synthetic import synthetic_task

        chosen = synthetic_task()
    else:
        chosen = space.load_task(name)
    progress.say(f"Task: {chosen.name} (synthetic data)" if chosen.source == "synthetic" else f"Task: {chosen.name}")
    return chosen


def task_to_rank(name: str | None) -> "PublicTask":
    """Choose as `task` does, but also take Delicious, which has no ratings."""
    from ..api.task import Task, load_task

    space = workspace()
    name = name or space.last_prepared()
    if name is None or not space.means_delicious(name):
        return Task(task(name))
    progress.say(f"Task: {name}")
    return load_task(name, space.root)
