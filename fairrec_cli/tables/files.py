"""Files that are written whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ..runtime.errors import FairrecError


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
