"""Records: one strict JSON object per result, and how they are told apart, stored and checked."""

import json
import math
import platform
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np

from .. import __version__
from ..data.storage import FORMAT, require_format
from ..data.workspace import Workspace, file_stem
from ..runtime.arrays import Json
from ..runtime.errors import FairrecError
from ..runtime.hashing import fingerprint

_IDENTITY = (
    "kind",
    "task",
    "fingerprint",
    "method",
    "params",
    "seed",
    "folds",
    "users",
    "items",
    "positions",
)

# What reports rely on. A dict is an object, a list holds any number of its one kind, a tuple offers kinds.
_NUMBER = (int, float)
_FIGURE = (int, float, type(None))
_COMMON = {"task": str, "method": str, "params": dict, "seed": int, "seconds": _NUMBER, "fingerprint": str}
_COMMON |= {"data": str, "versions": dict, "command": (str, type(None))}
_SHAPES: dict[str, Json] = {
    "run": _COMMON
    | dict.fromkeys(("mae", "rmse", "ks", "ks_floor", "cdf_area"), _NUMBER)
    | dict.fromkeys(("mae_interval", "ks_interval", "mae_draws", "histogram_range"), [_NUMBER])  # noqa: RUF024
    | {"folds": int, "unseen": int, "external": bool, "default_settings": bool}
    | {
        "paper_task": (str, type(None)),
        "per_group": [{"group": str, "mae": _NUMBER, "histogram": [_NUMBER]}],
    },
    "rank": _COMMON
    | dict.fromkeys(("users", "items", "positions", "iterations", "unwanted_items", "envy_items"), int)
    | dict.fromkeys(("user_utility", "utility_kept", "mean_max_envy", "better_off", "worse_off"), _NUMBER)
    | dict.fromkeys(("objective", "upper_bound", "gap", "excess_exposure"), _FIGURE)
    | {"converged": bool, "starved_items": int, "lorenz": [_NUMBER], "history": [[_FIGURE]]}
    | {"params": {"exposure": str}, "per_group": [{"group": str, "items": int, "impact_share": _NUMBER}]}
    | {"lists": (type(None), {"user_utility": _NUMBER, "items_shown": _NUMBER})},
}


def strict(value: Any) -> Any:
    """Return plain JSON values, with null for any figure that is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@cache
def versions() -> dict[str, str]:
    return {
        "fairrec": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "numba": numba.__version__,
    }


def new_record(identity: Json, figures: Json) -> Json:
    record: Json = strict({"format": FORMAT} | identity | figures | {"versions": versions(), "command": None})
    return record


def record_key(record: Json) -> str:
    """Name an experiment. Only a repeat of it has the same key."""
    digest = fingerprint(json.dumps(strict([record.get(key) for key in _IDENTITY]), sort_keys=True))
    return f"{record['kind']}-{file_stem(record['task'])}-{file_stem(record['method'])}-{digest}"


def store(workspace: Workspace, record: Json) -> None:
    workspace.save_record(record_key(record), record)


def stored(workspace: Workspace, identity: Json) -> Json | None:
    """Return the record of this experiment, if this version of fairrec has finished it."""
    with suppress(FairrecError):
        record = read_record(workspace.record_path(record_key(identity)))
        if record["versions"].get("fairrec") == __version__:
            return record
    return None


def read_record(path: Path) -> Json:
    try:
        record: Json = strict(json.loads(path.read_bytes()))
        require_format(record, path)
        if not _fits(record, _SHAPES[record["kind"]]):
            raise ValueError("a figure is missing")
    except (OSError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise FairrecError(f"{path} is damaged, and is left out. Delete it, or repeat its experiment.") from error
    return record


def read_records(workspace: Workspace) -> tuple[list[Json], list[str]]:
    """Return the stored records, and what is wrong with each of the others."""
    records, problems = [], []
    for path in workspace.record_paths():
        try:
            records.append(read_record(path))
        except FairrecError as error:
            problems.append(str(error))
    return records, problems


def _fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, dict):
        return isinstance(value, dict) and all(key in value and _fits(value[key], shape[key]) for key in shape)
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(item, shape[0]) for item in value)
    if isinstance(shape, tuple):
        return any(_fits(value, option) for option in shape)
    return isinstance(value, shape)
