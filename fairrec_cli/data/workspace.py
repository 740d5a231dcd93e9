"""The folder that holds prepared tasks in `datasets/` and records in `results/`."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from ..papers.datasets import delicious
from ..runtime.arrays import Json
from ..runtime.errors import FairrecError, job
from ..runtime.hashing import fingerprint
from ..tables.files import write_text
from .task import Task
from .task_file import read_task, read_task_name, save_task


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

    def save_task(self, task: Task) -> None:
        """Store a task, as the one that commands use by default."""
        self.datasets.mkdir(parents=True, exist_ok=True)
        save_task(task, self._task_path(task.name))
        write_text(self._pointer, task.name)

    def save_documents(self, documents: delicious.Documents) -> None:
        """Store Delicious, as what commands use by default."""
        delicious.save_documents(documents, delicious.stored_path(self.datasets))
        write_text(self._pointer, delicious.NAME)

    def means_delicious(self, name: str) -> bool:
        """Whether a name stands for the data set Delicious. A task of ratings that was given that name keeps it."""
        return name == delicious.NAME and not self.has_task(name)

    def has_task(self, name: str) -> bool:
        return self._task_path(name).is_file()

    def load_task(self, name: str) -> Task:
        """Open a stored task, or say which there are."""
        if self.means_delicious(name):
            raise delicious.no_ratings_error()
        if not self.has_task(name):
            known = ", ".join(self._task_names()) or "none"
            raise FairrecError(
                f"There is no task {name!r} in {self.datasets}. Make it with {job('prepare')}. Prepared: {known}."
            )
        return read_task(self._task_path(name))

    def last_prepared(self) -> str | None:
        """Return the name of the task that was stored last, if any was."""
        return self._pointer.read_bytes().decode(errors="replace") if self._pointer.is_file() else None

    def save_record(self, key: str, record: Json) -> None:
        """Store a record's JSON under its key, in place of any other."""
        self.results.mkdir(parents=True, exist_ok=True)
        write_text(self.record_path(key), json.dumps(record, allow_nan=False, ensure_ascii=False) + "\n")

    def record_path(self, key: str) -> Path:
        return self.results / f"{key}.json"

    def record_paths(self) -> list[Path]:
        return sorted(self.results.glob("*.json"))

    @property
    def _pointer(self) -> Path:
        return self.datasets / "last-prepared.txt"

    def _task_path(self, name: str) -> Path:
        return self.datasets / f"{file_stem(name)}.npz"

    def _task_names(self) -> list[str]:
        names = []
        for path in sorted(self.datasets.glob("*.npz")):
            try:
                names.append(read_task_name(path))
            except FairrecError:
                names.append(f"{path.name} (unreadable)")
        if self.means_delicious(delicious.NAME) and delicious.stored_path(self.datasets).is_file():
            names.append(delicious.NAME)
        return names
