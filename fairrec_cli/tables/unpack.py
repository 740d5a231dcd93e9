"""A file's bytes, from plain, compressed or archived files, within the limit on unpacked size."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa

from ..runtime.errors import FairrecError
from ..runtime.limits import require_unpackable

_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path, compression="zstd"),
}
_CHUNK_BYTES = 1 << 26


def format_suffix(path: Path) -> str:
    """Return the extension that says what is inside, such as `.csv` for `ratings.CSV.gz`."""
    return inner_path(path).suffix.lower()


def inner_path(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in (*_OPENERS, ".zip") else path


def read_file(path: Path) -> bytes:
    """Return the content of a file, unpacked if its extension says so."""
    if path.is_dir() or not path.exists():
        raise FairrecError(f"There is no file {path}. Check the path.")
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with open_zip(path) as (archive, members):
            if len(members) != 1:
                raise FairrecError(f"{path} holds {len(members)} files. Unpack it, and name one of them.")
            return archive.read(members[0])
    if suffix not in _OPENERS:
        require_unpackable(path.stat().st_size, str(path))
        return path.read_bytes()
    with _unpacking(path), _OPENERS[suffix](path) as stream:
        chunks: list[bytes] = []
        while chunk := stream.read(_CHUNK_BYTES):  # such a stream does not say how long it is
            chunks.append(chunk)
            require_unpackable(sum(map(len, chunks)), str(path))
        return b"".join(chunks)


@contextmanager
def open_zip(path: Path) -> Iterator[tuple[zipfile.ZipFile, list[str]]]:
    """Yield an archive and its files, less those that a system added. Nothing is ever unpacked to disk."""
    with _unpacking(path), zipfile.ZipFile(path) as archive:
        require_unpackable(sum(member.file_size for member in archive.infolist()), str(path))
        names = [member.filename for member in archive.infolist() if not member.is_dir()]
        yield archive, [name for name in names if not PurePosixPath(name).name.startswith(".")]


@contextmanager
def _unpacking(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise FairrecError(f"Cannot unpack {path}: {error}. Get a whole copy, or unpack it yourself.") from error
