"""Archives of arrays that carry a format number and hold no pickle, and the checks of what is read from them."""

import json
import math
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..runtime.arrays import Json
from ..runtime.errors import FairrecError, setting
from ..runtime.limits import require_unpackable
from ..tables.files import atomic_write, locked
from .migrations import FORMATS, Arrays, upgrade

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, NotImplementedError, TypeError, ValueError)


class OccupiedError(FairrecError):
    """Other data is stored where some was to go."""


class DamagedError(FairrecError):
    """A stored file that no release can read, so that nothing is lost by replacing it."""


def fields_of(value: object, base: type[Any]) -> Json:
    """Return those of an object's fields that it has from the dataclass `base`."""
    return {field.name: getattr(value, field.name) for field in fields(base)}


def save_arrays(path: Path, kind: str, header: Json, arrays: Arrays) -> None:
    """Write a NumPy archive, with everything that is not an array as JSON under `header`."""
    text = json.dumps({"format": FORMATS[kind], "kind": kind} | header, ensure_ascii=False, default=asdict)
    with atomic_write(path) as file:
        np.savez(file, allow_pickle=False, header=np.frombuffer(text.encode(), np.uint8), **arrays)


@contextmanager
def open_arrays(path: Path, kind: str, remedy: str) -> Iterator[tuple[Json, Arrays]]:
    """Yield the header and the arrays that `save_arrays` wrote, in today's format.

    Anything missing or malformed inside the block is reported as damage.
    """
    if not path.is_file():
        raise FairrecError(f"There is no {kind} file {path}. {remedy}")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            members: Any = arrays.zip
            require_unpackable(sum(member.file_size for member in members.infolist()), str(path))
            header = json.loads(arrays["header"].tobytes())
            if header["kind"] != kind:
                raise FairrecError(f"{path} holds a {header['kind']}, not a {kind}. {remedy}")
            yield upgrade(kind, header, arrays, path)
    except _DAMAGE as error:
        raise DamagedError(f"{path} is damaged, or is not a fairrec {kind}. {remedy}") from error


@contextmanager
def storing(
    path: Path, fingerprint: str, stored_fingerprint: Callable[[Path], str], replace: bool, moved_by: str
) -> Iterator[None]:
    """Hold the place of a task while it is written. Unless told to `replace` it, refuse if other data is there.

    `moved_by` is the setting that would give the task another place.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with locked(path):
        with suppress(DamagedError):
            if not replace and path.exists() and stored_fingerprint(path) != fingerprint:
                raise OccupiedError(
                    f"{path} holds a task of this name with other data. Add {setting('replace', True)} to replace it, "
                    f"or keep both by another {setting(moved_by)}."
                )
        yield


def require_indices(index: NDArray[Any], size: int) -> None:
    """Raise ValueError unless these are places among `size` things. Kernels do not check bounds."""
    if index.dtype.kind not in "iu" or (index.size and not 0 <= index.min() <= index.max() < size):
        raise ValueError("index out of range")


def require_array(array: NDArray[Any], kind: DTypeLike, shape: tuple[int, ...]) -> None:
    """Raise ValueError unless an array has this type and shape, is laid out by rows, and holds finite numbers."""
    if array.dtype != kind or array.shape != shape or not array.flags.c_contiguous:
        raise ValueError("an array has the wrong type or shape")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError("an array holds NaN or infinity")


def require_ids(ids: Sequence[str]) -> None:
    """Raise ValueError unless there are some ids, and no two are the same."""
    if not 0 < len(ids) == len(set(ids)):
        raise ValueError("the ids are not distinct")


def require_range(ends: tuple[float, float]) -> None:
    """Raise ValueError unless these are two finite numbers, with the lower first."""
    if not -math.inf < ends[0] <= ends[1] < math.inf:
        raise ValueError("a range is out of order")
