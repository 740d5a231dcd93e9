"""Archives of arrays that carry a format number, and hold no pickle."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime.arrays import Json
from ..runtime.errors import FairrecError
from ..runtime.limits import require_unpackable
from ..tables.files import atomic_write

FORMAT = 1


def require_format(stored: Json, path: Path) -> None:
    if stored["format"] > FORMAT:
        raise FairrecError(
            f"{path} has format {stored['format']}, and this fairrec reads up to format {FORMAT}. Upgrade it."
        )


def save_arrays(path: Path, kind: str, header: Json, arrays: dict[str, NDArray[Any]]) -> None:
    """Write a NumPy archive, with everything that is not an array as JSON under `header`."""
    text = json.dumps({"format": FORMAT, "kind": kind} | header, ensure_ascii=False)
    with atomic_write(path) as file:
        np.savez(file, allow_pickle=False, header=np.frombuffer(text.encode(), np.uint8), **arrays)


@contextmanager
def open_arrays(path: Path, kind: str, remedy: str) -> Iterator[tuple[Json, Any]]:
    """Yield what `save_arrays` wrote. Anything missing or malformed inside the block is reported as damage."""
    if not path.is_file():
        raise FairrecError(f"There is no {kind} file {path}. {remedy}")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            members: Any = arrays.zip
            require_unpackable(sum(member.file_size for member in members.infolist()), str(path))
            header = json.loads(arrays["header"].tobytes())
            require_format(header, path)
            if header["kind"] != kind:
                raise FairrecError(f"{path} holds a {header['kind']}, not a {kind}. {remedy}")
            yield header, arrays
    except (zipfile.BadZipFile, EOFError, LookupError, NotImplementedError, TypeError, ValueError) as error:
        raise FairrecError(f"{path} is damaged, or is not a fairrec {kind}. {remedy}") from error


def require_indices(index: NDArray[Any], size: int) -> None:
    """Kernels do not check bounds, so what is read from disk is checked once."""
    if index.dtype.kind not in "iu" or (index.size and not 0 <= index.min() <= index.max() < size):
        raise ValueError("index out of range")
