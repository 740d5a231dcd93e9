"""A hidden folder for what a job cannot hold in memory. It is on a disk, or in an object store, that all workers see.

An object is pickled with its arrays apart, so that they can be mapped into memory and only read as they are touched. A
file is written once, whole, and never changed. So a task can be repeated on any worker with the same result.
"""

import io
import mmap
import os
import pickle
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..runtime.arrays import Ints, offsets_of
from ..runtime.errors import FairrecError
from ..runtime.pool import Pool
from ..runtime.words import series
from ..tables.files import hidden_folder
from ..tables.locations import Location
from .workspace import Workspace

SCRATCH_VARIABLE = "FAIRREC_SCRATCH"
_ALIGNMENT = 64
_LENGTH_BYTES = 8
_DELETED_AT_ONCE = 8


@dataclass(frozen=True)
class Scratch:
    """The folder. Its files are a job's own, and are read back only by that job."""

    folder: Location

    @contextmanager
    def writing(self, name: str) -> Iterator[Any]:
        """Yield a new file."""
        with self._explaining(), writing_whole(self.folder / name) as file:
            yield file

    def read(self, name: str, start: int, stop: int) -> Any:
        """Return a range of a file's bytes."""
        with self._explaining(), self.folder.filesystem.open_input_file((self.folder / name).path) as file:
            return file.read_at(stop - start, start)

    def content(self, name: str) -> Ints:
        """Return all of a file's bytes. They may be changed, which does not change the file."""
        path = (self.folder / name).path
        with self._explaining():
            if self.folder.is_local:
                with Path(path).open("rb") as local:
                    return np.frombuffer(mmap.mmap(local.fileno(), 0, access=mmap.ACCESS_COPY), np.uint8)
            with self.folder.filesystem.open_input_file(path) as file:
                file.readinto(content := np.empty(file.size(), np.uint8))
            return content

    def delete(self, names: Iterable[str]) -> None:
        """Delete several at once. Windows keeps a file that is still mapped, until the whole folder goes."""
        with ThreadPoolExecutor(_DELETED_AT_ONCE) as threads:
            for name in names:
                threads.submit(self.folder.filesystem.delete_file, (self.folder / name).path)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise FairrecError(
                f"Cannot use the scratch folder {self.folder.name}: {error}. It needs room for the tables about twice, "
                f"and every worker must see it. {SCRATCH_VARIABLE} can name another place for it."
            ) from error


@contextmanager
def writing_whole(target: Location) -> Iterator[Any]:
    """Yield a file that gets its name only once it is closed, as a task may be run twice at once."""
    draft = f"{target.parent.path}/.{uuid.uuid4().hex}" if target.is_local else target.path
    with target.filesystem.open_output_stream(draft, compression=None) as file:
        yield file
    if target.is_local:
        target.filesystem.move(draft, target.path)


def workspace_or_temp(workspace: Workspace | None) -> Location:
    """Return the usual place for the scratch folder of a job that writes nothing large."""
    return Location.of(workspace.root if workspace and workspace.root.is_dir() else tempfile.gettempdir())


@contextmanager
def scratch_in(usual: Location) -> Iterator[Scratch]:
    """Yield a new scratch folder in the usual place, unless the environment names another. It goes with the block."""
    parent = Location.of(named) if (named := os.environ.get(SCRATCH_VARIABLE)) else usual
    with draft_folder(parent) as folder:
        yield Scratch(folder)


@contextmanager
def draft_folder(parent: Location) -> Iterator[Location]:
    """Yield a new hidden folder, and then remove it."""
    if parent.is_local:
        with hidden_folder(Path(parent.path)) as path:
            yield Location.of(path)
        return
    folder = parent / f".{uuid.uuid4().hex}.part.d"
    try:
        folder.filesystem.create_dir(folder.path)
    except OSError as error:
        raise FairrecError(f"Cannot write to {parent.name}: {error}") from error
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.filesystem.delete_dir(folder.path)


def require_seen_by_workers(where: Location, pool: Pool) -> None:
    """Refuse a file or a folder that some worker cannot find."""
    if blind := [worker for worker, kind in pool.ask_each(where.kind).items() if kind == "NotFound"]:
        raise FairrecError(
            f"The cluster's workers read and write for themselves, but {series(blind, 2)} cannot see {where.path}. "
            "Use a disk that all have at the same path, or the URI of an object store."
        )


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Have a type of numbers come back as NumPy's own object. On a mere copy, `np.add.at` is 30 times slower."""
        return (np.dtype, (value.str,)) if isinstance(value, np.dtype) and value.kind in "biuf" else NotImplemented


class Workbench:
    """One task's view of a scratch folder. What it saves may point into a `lasting` file, in place of a copy."""

    def __init__(self, scratch: Scratch) -> None:
        self.scratch = scratch
        self._lasting: dict[str, Ints] = {}

    def load(self, name: str, lasting: bool = False) -> Any:
        """Return a stored object. The arrays of a `lasting` one must never be changed, nor its file be deleted."""
        content = self._lasting_content(name) if lasting else self.scratch.content(name)
        length = int.from_bytes(content[-_LENGTH_BYTES:].tobytes(), "little")
        pickled, places = pickle.loads(content[-_LENGTH_BYTES - length : -_LENGTH_BYTES].data)
        buffers = [(self._lasting_content(file) if file else content)[start:stop] for file, start, stop in places]
        return pickle.loads(pickled, buffers=buffers)

    def save(self, name: str, value: object) -> None:
        """Store an object: its arrays, then its pickle with their places, and last the length of that."""
        buffers: list[pickle.PickleBuffer] = []
        _Pickler(stream := io.BytesIO(), 5, buffer_callback=buffers.append).dump(value)
        arrays = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]
        places = [self._place_of(array) for array in arrays]
        own = [array for array, place in zip(arrays, places, strict=True) if place is None]
        paddings = [bytes(-len(array) % _ALIGNMENT) for array in own]
        starts = offsets_of(np.array([len(array) + len(one) for array, one in zip(own, paddings, strict=True)], int))
        new = (("", int(start), int(start) + len(array)) for start, array in zip(starts, own, strict=False))
        index = pickle.dumps((stream.getvalue(), [place or next(new) for place in places]))
        body = (piece for pair in zip(own, paddings, strict=True) for piece in pair if len(piece))
        with self.scratch.writing(name) as file:
            for piece in (*body, index, len(index).to_bytes(_LENGTH_BYTES, "little")):
                file.write(piece)

    def forget(self, name: str) -> None:
        """Have later saves copy what they need of a lasting file, so that it can be deleted."""
        del self._lasting[name]

    def _lasting_content(self, name: str) -> Ints:
        if name not in self._lasting:
            self._lasting[name] = self.scratch.content(name)
        return self._lasting[name]

    def _place_of(self, array: Ints) -> tuple[str, int, int] | None:
        """Return where some bytes lie in a lasting file, if they do."""
        for name, content in self._lasting.items():
            if np.may_share_memory(array, content):
                start = array.__array_interface__["data"][0] - content.__array_interface__["data"][0]
                return name, start, start + len(array)
        return None
