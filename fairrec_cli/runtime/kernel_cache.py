"""The cache of compiled kernels, which never serves stale code and heals when it is damaged.

Numba's own cache notices a change only in the file that defines a kernel, although the compiled code holds the
functions and constants that the kernel takes from other files. This one names its files after all those sources.
"""

import hashlib
import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile

_RELATIVE_IMPORT = re.compile(r"^from (\.+)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class KernelCache(FunctionCache):  # type: ignore[misc]
    """One kernel's compiled code, in the folder that Numba chooses. Raises RuntimeError if none can be written."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source = Path(inspect.getfile(function))
        self._kernel_name, self._digest = f"{source.stem}.{function.__qualname__}", sources_digest(source)
        file_stem = f"{self._impl.filename_base}-{self._digest}"
        self._cache_file = IndexDataCacheFile(self.cache_path, file_stem, self._digest)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the compiled code, or None to have it compiled."""
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Store the code in place of what older sources gave. A full disk only means compiling again next time."""
        with suppress(OSError):
            for path in Path(self.cache_path).glob(f"{self._kernel_name}-*.nb[ic]"):
                if self._digest not in path.name:
                    path.unlink()
            super().save_overload(signature, compiled)


@cache
def sources_digest(path: Path) -> str:
    """Return a digest of a source file, and of every file of its package that it imports, directly or not."""
    found, waiting = {path}, [path]
    while waiting:
        new = _imported_files(waiting.pop()) - found
        found |= new
        waiting += new
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in sorted(found))).hexdigest()[:16]


@cache
def _imported_files(path: Path) -> frozenset[Path]:
    modules = []
    for dots, module, names in _RELATIVE_IMPORT.findall(path.read_text("utf-8")):
        base = path.parents[len(dots) - 1].joinpath(*module.split("."))
        modules += [base, *(base / name for name in re.findall(r"\w+", names))]
    candidates = (file for module in modules for file in (module.with_suffix(".py"), module / "__init__.py"))
    return frozenset(file for file in candidates if file.is_file())
