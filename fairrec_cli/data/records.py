"""What every stored result has in common, and how one experiment is told from another."""

import json
import platform
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from typing import Any, TypeAlias

from .. import __version__
from ..runtime.hashing import fingerprint
from ..runtime.results import to_json
from .storage import FORMAT
from .workspace import file_stem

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

    format: int = FORMAT
    data: str = "other"
    """What the data is: `published`, `differs` (from the published set), `synthetic` or `other`."""
    seconds: float = 0.0
    versions: dict[str, str] = field(default_factory=versions)
    command: str | None = None
    """The command line that made it, or None if the library did."""
