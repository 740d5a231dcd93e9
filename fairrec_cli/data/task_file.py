"""A task as a file, which is checked whole when it is read."""

from pathlib import Path

import numpy as np

from ..runtime.errors import job
from ..runtime.results import from_json
from .grouping import CROSSED_FORMAT
from .storage import header_of, open_arrays, require_array, require_ids, require_indices, require_range, save_arrays
from .task import Task, TaskHeader

_ARRAY_TYPES = {"user": np.int32, "item": np.int32, "group": np.uint8, "rating": np.float64}


def save_task(task: Task, path: Path) -> None:
    """Write a task, whole or not at all, in the oldest format that holds it."""
    header = {"format": task.file_format} | header_of(task, TaskHeader)
    save_arrays(path, "task", header, {name: getattr(task, name) for name in _ARRAY_TYPES})


def read_task(path: Path) -> Task:
    """Open a task, or say that it is damaged or of a newer format."""
    with open_arrays(path, "task", f"Make it again with {job('prepare')}.", CROSSED_FORMAT) as (header, arrays):
        task = Task(**vars(from_json(TaskHeader, header)), **{name: arrays[name] for name in _ARRAY_TYPES})
        _require_whole(task)
        return task


def read_task_name(path: Path) -> str:
    """Return a stored task's name, without reading its ratings."""
    with open_arrays(path, "task", "", CROSSED_FORMAT) as (header, _):
        return str(header["name"])


def _require_whole(task: Task) -> None:
    """Raise ValueError unless the arrays fit each other and the header."""
    task.require_consistent_groups()
    for name, kind in _ARRAY_TYPES.items():
        require_array(getattr(task, name), kind, (len(task),))
    for index, names in (task.user, task.user_ids), (task.item, task.item_ids), (task.group, task.group_names):
        require_ids(names)
        require_indices(index, len(names))
        used = np.zeros(len(names), bool)
        used[index] = True
        if not used.all():
            raise ValueError("a name has no rating")
    for feature in task.features:
        if feature.owner != "event":
            by_owner = task.member_values(feature)[task.members(feature.owner)[0]]
            if (by_owner != np.array(feature.value_of_group, np.int16)[task.group]).any():
                raise ValueError("a feature does not belong to its owner")
    require_range(task.scale)
    if not task.scale[0] <= task.rating.min() <= task.rating.max() <= task.scale[1]:
        raise ValueError("a rating is outside the scale")
