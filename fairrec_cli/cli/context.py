"""What a running command works in: its workspace, its task and its own command line."""

from typing import TYPE_CHECKING

import click

from ..runtime import progress

if TYPE_CHECKING:
    from ..api.task import Task
    from ..data.records import RecordStore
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
    from ..api.task import named_task

    space = workspace()
    name = name or space.last_prepared() or "synthetic"
    chosen = named_task(name, space)
    progress.say(f"Task: {name}")
    return chosen
