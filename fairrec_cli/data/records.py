"""What every result has in common, how one experiment is told from another, and how a workspace keeps them.

A record is stored as one strict JSON object, and checked against its kind's fields when it is read.
"""

import json
import platform
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from .. import __version__
from ..runtime.errors import FairrecError
from ..runtime.hashing import fingerprint
from ..runtime.notices import Notice
from ..runtime.results import from_json, to_json
from .migrations import FORMATS, upgrade
from .workspace import Workspace, file_stem

Params: TypeAlias = dict[str, bool | int | float | str | list[Any] | None]

# The parts of a record's file name. An experiment of one kind has only some of them.
_IDENTITY = ("kind", "task", "fingerprint", "method", "params", "seed", "folds", "users", "items", "positions")


@cache
def versions() -> dict[str, str]:
    """Return the versions of the software that bears on a result."""
    libraries = {name: version(name) for name in ("numpy", "numba")}
    return {"fairrec": __version__, "python": platform.python_version()} | libraries


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """All that is known of a result before it is worked out."""

    kind: str
    """The command that makes such results."""
    task: str
    method: str
    params: Params
    """The settings that bear on the method, by their keywords. They label the result, and nothing is run from them."""
    seed: int
    fingerprint: str
    """A digest of the data."""

    @property
    def key(self) -> str:
        """The name of its record's file. Only a repeat of the experiment has the same one."""
        identity = to_json([getattr(self, name, None) for name in _IDENTITY])
        digest = fingerprint(json.dumps(identity, sort_keys=True))
        return f"{self.kind}-{file_stem(self.task)}-{file_stem(self.method)}-{digest}"


@dataclass(frozen=True, kw_only=True)
class Record(Experiment):
    """An experiment that was carried out. Each kind adds its own figures."""

    format: int = FORMATS["record"]
    data: str = "other"
    """What the data is: `published`, `differs` (from the published set), `synthetic` or `other`."""
    seconds: float = 0.0
    versions: dict[str, str] = field(default_factory=versions)
    command: str | None = None
    """The command line that made it, or None if the library did."""
    notices: list[Notice] = field(default_factory=list)
    """What a later reader of the figures must know."""


AnyRecord = TypeVar("AnyRecord", bound=Record)


@dataclass(frozen=True)
class RecordStore:
    """Where a job keeps its records. Without a workspace it keeps none, as the library does by default."""

    workspace: Workspace | None = None
    command: str | None = None
    """The command line to note in each record."""
    started: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="microseconds"))
    """It tells this job's records from those of other runs."""

    @staticmethod
    def at(folder: str | PathLike[str] | None) -> "RecordStore":
        """Return the store in the workspace that a caller of the library names, if any."""
        return RecordStore(None if folder is None else Workspace.at(folder))

    def keep(self, record: AnyRecord) -> AnyRecord:
        """Store a record in place of any earlier one of the same experiment, and return it as stored."""
        record = replace(record, command=self.command)
        if self.workspace:
            self.workspace.save_record(record.key, to_json(record), self.started)
        return record

    def finished(self, experiment: Experiment, kind: type[AnyRecord]) -> AnyRecord | None:
        """Return the record of an experiment, if this version of fairrec has carried it out."""
        if self.workspace:
            with suppress(FairrecError):
                record = read_record(self.workspace.record_path(experiment.key), {experiment.kind: kind})
                if record.versions.get("fairrec") == __version__:
                    return record
        return None


def read_record(path: Path, kinds: Mapping[str, type[AnyRecord]]) -> AnyRecord:
    """Open a record of one of some kinds, or say that it is damaged or of a newer format."""
    try:
        value, _ = upgrade("record", to_json(json.loads(path.read_bytes())), {}, path)
        return from_json(kinds[value["kind"]], value)
    except (OSError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise FairrecError(f"{path} is damaged, and is left out. Delete it, or repeat its experiment.") from error
