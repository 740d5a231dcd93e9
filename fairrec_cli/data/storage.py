"""Files that are written whole or not at all, carry a format number, and hold no pickle."""

import json
import os
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Json
from ..core.errors import FairrecError
from ..core.limits import require_unpackable

FORMAT = 1


def require_writable(path: Path) -> None:
    """Refuse an output path before the work that it would waste."""
    if path.is_dir():
        raise FairrecError(f"Cannot write {path}: it is a folder. Name a file.")
    if not path.parent.is_dir():
        raise FairrecError(f"Cannot write {path}: there is no folder {path.parent}. Create it first.")


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """Yield a file that takes the place of `path` only once it is complete and on disk."""
    if path.is_char_device() or path.is_fifo():  # such as /dev/stdout, which must not be replaced
        with path.open("wb") as stream:
            yield stream
        return
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise FairrecError(
            f"Cannot write {path}: {error.strerror or error}. Check the disk's space and the folder's rights."
        ) from error
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())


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
