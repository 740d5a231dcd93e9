"""A user's own function, and the hook through which it and the rivals are called."""

import ast
import inspect
import random
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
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
    imported: Mapping[Path, bytes]
    """The files beside it that it imports, at any depth."""

    @staticmethod
    def named(use: str, folder: Path) -> "PlugIn":
        """Read the file of `mine.py:rerank`, without running it."""
        file, _, function = use.rpartition(":")
        if not (file.lower().endswith(".py") and function.isidentifier()):
            raise FairrecError(f'{use!r} must name a file and a function in it, as in "mine.py:rerank".')
        if not (path := folder / file).is_file():
            raise FairrecError(f"There is no file {path}. Paths are relative to the study's file.")
        path, source = path.resolve(), path.read_bytes()
        imported: dict[Path, bytes] = {}
        _find_imported(source, path.parent, imported)
        return PlugIn(path, function, source, imported)

    @property
    def fingerprint(self) -> str:
        """A digest of its code, so that results of other code are not taken for its own."""
        return fingerprint(self.function, *(code.hex() for code in (self.source, *self.imported.values())))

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
                if isinstance(error, FairrecError) and not self._last_line(error):
                    raise
                raise FairrecError(f"{type(error).__name__}: {error}{self._last_line(error)}") from error

    @contextmanager
    def _as_module(self) -> Iterator[ModuleType]:
        """Yield an empty module, which can import the files beside it as they are now."""
        self._forget_imported()
        module = sys.modules[_MODULE] = ModuleType(_MODULE)
        module.__file__ = str(self.path)
        # Last, so that a file with the name of a library cannot stand in for it in other threads.
        sys.path.append(str(self.path.parent))
        try:
            yield module
        finally:
            sys.path.remove(str(self.path.parent))
            del sys.modules[_MODULE]
            self._forget_imported()

    def _forget_imported(self) -> None:
        """Python would go on using the modules beside it as they were, and even for a plug-in in another folder."""
        own, loaded = {str(path) for path in self.imported}, sys.modules.copy()
        packages = {name.partition(".")[0] for name, one in loaded.items() if own and _file_of(one) in own}
        for name in loaded:
            if name.partition(".")[0] in packages:
                del sys.modules[name]

    def _last_line(self, error: BaseException) -> str:
        """Say where in the user's own code an error came about, if it did."""
        own = {str(path) for path in (self.path, *self.imported)}
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in own]
        return f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""


def _file_of(module: object) -> object:
    return inspect.getattr_static(module, "__file__", None)  # some modules import others when they are asked


def _find_imported(source: bytes, folder: Path, found: dict[Path, bytes]) -> None:
    """Add to `found` the modules and packages in a folder that some code imports, and those that they import."""
    names: list[str] = []
    with suppress(SyntaxError, ValueError):  # running it will say so
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.append(node.module)
    for name in sorted({name.partition(".")[0] for name in names} - {__name__.partition(".")[0]}):
        for path in [*folder.glob(f"{name}.py"), *sorted(folder.glob(f"{name}/**/*.py"))]:
            if path not in found:
                found[path] = path.read_bytes()
                _find_imported(found[path], folder, found)
