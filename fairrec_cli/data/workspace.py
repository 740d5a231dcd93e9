"""The folder that holds prepared tasks in `datasets/` and records in `results/`."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from ..runtime.arrays import Json
from ..runtime.errors import FairrecError
from ..runtime.hashing import fingerprint
from ..tables.files import write_text
from .storage import storing
from .task import RatingTask, read_task, read_task_name, save_task


def file_stem(name: str) -> str:
    """Return a plain file name for any text. Different texts get different names, whatever their case."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", name):
        return name
    return "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:40] + "+" + fingerprint(name)


@dataclass(frozen=True)
class Workspace:
    """Where tasks and records are kept. Its folders are made when something is first stored."""

    root: Path

    @staticmethod
    def at(folder: str | os.PathLike[str] | None) -> "Workspace":
        """Return the workspace in this folder, or else in FAIRREC_WORKSPACE, or else in the current one."""
        return Workspace(Path(folder or os.environ.get("FAIRREC_WORKSPACE") or "."))

    @property
    def datasets(self) -> Path:
        return self.root / "datasets"

    @property
    def results(self) -> Path:
        return self.root / "results"

    def save_task(self, task: RatingTask, replace: bool = False) -> None:
        """Store a task, as the one that commands use by default. Other data of its name is kept, unless `replace`."""
        path = self._task_path(task.name)
        with storing(path, task.fingerprint, lambda stored: read_task(stored).fingerprint, replace, "name"):
            save_task(task, path)
        self.mark_last_prepared(task.name)

    def has_task(self, name: str) -> bool:
        return self._task_path(name).is_file()

    def load_task(self, name: str) -> RatingTask:
        return read_task(self._task_path(name))

    def task_names(self) -> list[str]:
        """Return the name of each stored task, or of its file if that cannot be read."""
        names = []
        for path in sorted(self.datasets.glob("*.npz")):
            try:
                names.append(read_task_name(path))
            except FairrecError:
                names.append(f"{path.name} (unreadable)")
        return names

    def mark_last_prepared(self, name: str) -> None:
        write_text(self._pointer, name)

    def last_prepared(self) -> str | None:
        """Return the name of the task that was stored last, if any was."""
        return self._pointer.read_bytes().decode(errors="replace") if self._pointer.is_file() else None

    def save_record(self, key: str, record: Json, started: str) -> None:
        """Store a record's JSON under its key, in place of any other. Log it under the time that its run started."""
        self.results.mkdir(parents=True, exist_ok=True)
        write_text(self.record_path(key), json.dumps(record, allow_nan=False, ensure_ascii=False) + "\n")
        with self._log.open("a") as log:
            log.write(f"{started} {key}\n")

    def runs(self) -> dict[str, list[str]]:
        """Return the keys of the records that each run stored, by the time that it started. The latest is first."""
        runs: dict[str, list[str]] = {}
        for line in reversed(self._log.read_text(errors="replace").splitlines() if self._log.is_file() else []):
            started, _, key = line.partition(" ")
            runs.setdefault(started, []).append(key)
        return runs

    def record_path(self, key: str) -> Path:
        return self.results / f"{key}.json"

    def record_paths(self) -> list[Path]:
        return sorted(self.results.glob("*.json"))

    @property
    def _log(self) -> Path:
        return self.results / "runs.log"

    @property
    def _pointer(self) -> Path:
        return self.datasets / "last-prepared.txt"

    def _task_path(self, name: str) -> Path:
        return self.datasets / f"{file_stem(name)}.npz"
