"""A user's own function, and the hook through which it and the rivals are called."""

import inspect
import os
import random
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from types import ModuleType
from typing import Any

import numpy as np

from ..data.records import Params
from ..runtime.errors import FairrecError
from ..runtime.hashing import fingerprint

Function = Callable[..., Any]

_MODULE = "fairrec_plug_in"
_NOT_OWN = (f"{Path(os.__file__).parent}{os.sep}", f"{Path(__file__).parents[1]}{os.sep}")
"""Python's standard library, and this package."""
_one_at_a_time = Lock()


def call_hook(
    function: Function, arguments: Sequence[object], knobs: Params, extras: Mapping[str, Callable[[], object]]
) -> Any:
    """Call a method's function. Of the `extras`, it gets those for which it names a parameter."""
    named = inspect.signature(function).parameters
    return function(*arguments, **{name: make() for name, make in extras.items() if name in named} | knobs)


@dataclass(frozen=True)
class PlugIn:
    """A function in a file of Python. It holds the file's content, so a worker needs no copy of that."""

    path: Path
    function: str
    source: bytes
    imported: dict[str, str] = field(default_factory=dict)
    """A digest of each of the user's own modules that its calls have imported, by the path from its folder."""

    @staticmethod
    def named(use: str, folder: Path) -> "PlugIn":
        """Read the file of `mine.py:rerank`, without running it."""
        file, _, function = use.rpartition(":")
        if not (file.lower().endswith(".py") and function.isidentifier()):
            raise FairrecError(f'{use!r} must name a file and a function in it, as in "mine.py:rerank".')
        if not (path := folder / file).is_file():
            raise FairrecError(f"There is no file {path}. Paths are relative to the study's file.")
        return PlugIn(path.resolve(), function, path.read_bytes())

    @property
    def fingerprint(self) -> str:
        """A digest of its own code."""
        return fingerprint(self.function, self.source.hex())

    def still_has(self, imported: Mapping[str, str]) -> bool:
        """Say whether the modules that an earlier call imported are as they were."""
        return all(_digest(self.path.parent / file) == digest for file, digest in imported.items())

    @contextmanager
    def loaded(self, seed: int) -> Iterator[Function]:
        """Run the file afresh, and yield the function. Whatever goes wrong in either becomes a FairrecError.

        A process runs one plug-in at a time, with the global generators seeded. So its result does not depend on what
        ran before it or beside it. What it prints goes to standard error.
        """
        with _one_at_a_time, redirect_stdout(sys.stderr), self._as_module() as module:
            random.seed(seed)
            np.random.seed(seed % 2**32)
            try:
                exec(compile(self.source, self.path, "exec", dont_inherit=True), vars(module))
                if not callable(function := getattr(module, self.function, None)):
                    raise FairrecError(f"{self.path.name} has no function {self.function!r}.")
                yield function
            except (Exception, SystemExit) as error:
                if isinstance(error, FairrecError) and not _last_line(error):
                    raise
                raise FairrecError(f"{type(error).__name__}: {error}{_last_line(error)}") from error

    @contextmanager
    def _as_module(self) -> Iterator[ModuleType]:
        """Yield an empty module, which imports the user's own modules as they are now, and leaves none behind."""
        earlier, path, writes_no_bytecode = _take_own_modules(), sys.path.copy(), sys.dont_write_bytecode
        module = sys.modules[_MODULE] = ModuleType(_MODULE)
        module.__file__, sys.dont_write_bytecode = str(self.path), True
        # Last, so that a file with the name of a library cannot stand in for it in other threads.
        sys.path.append(str(self.path.parent))
        try:
            yield module
        finally:
            del sys.modules[_MODULE]
            for file in filter(None, map(_file_of, _take_own_modules().values())):
                self.imported[os.path.relpath(file, self.path.parent)] = _digest(Path(file))
            sys.modules.update(earlier)
            sys.path[:], sys.dont_write_bytecode = path, writes_no_bytecode


def _take_own_modules() -> dict[str, ModuleType]:
    """Remove from Python's cache, and return, the packages of plain Python that are not installed as libraries are."""
    files = {name: _file_of(module) for name, module in sys.modules.copy().items()}
    own = {name.partition(".")[0] for name, file in files.items() if file and _is_own(file)}
    own -= {name.partition(".")[0] for name, file in files.items() if file and not _is_own(file)}
    own -= {"__main__", "__mp_main__"}
    return {name: sys.modules.pop(name) for name in files if name.partition(".")[0] in own}


def _file_of(module: object) -> str | None:
    """Some modules import others when they are asked for an attribute."""
    return module.__dict__.get("__file__") if type(module) is ModuleType else None


def _is_own(file: str) -> bool:
    return file.endswith(".py") and not file.startswith(_NOT_OWN) and "-packages" not in file


def _digest(file: Path) -> str:
    return fingerprint(file.read_bytes().hex()) if file.is_file() else ""


def _last_line(error: BaseException) -> str:
    """Say where in the user's own code an error came about, if it did."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if _is_own(frame.filename)]
    return f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
