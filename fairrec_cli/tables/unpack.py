"""A source's bytes: from a file, a pipe or standard input, unpacked, and within the limit on unpacked size."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import pyarrow as pa

from ..runtime.errors import FairrecError
from ..runtime.limits import require_unpackable
from .files import is_standard_input

T = TypeVar("T")

# By how a packed file starts, so that standard input is unpacked too. Arrow has no xz, and Python 3.11 no zstd.
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}
_PACKED_SUFFIXES = (".gz", ".gzip", ".bz2", ".xz", ".zst", ".zip")
_BLOCK_BYTES = 1 << 22


@dataclass(frozen=True)
class InputFile:
    """An open source of bytes, which can be read once."""

    name: str
    suffix: str
    """The extension that says what is inside, in lower case."""
    stream: io.BufferedReader
    plain_path: Path | None = None
    """Set for a file on disk that was not packed, whose size is known and in which a reader may seek."""

    def starts_with(self, pattern: bytes) -> bool:
        """Whether the first bytes match a regular expression. They stay unread."""
        with _unpacking(self.name):
            return re.match(pattern, self.stream.peek(64)) is not None

    def blocks(self) -> Iterator[bytes]:
        """Yield the content a few megabytes at a time, however long it is."""
        with _unpacking(self.name):
            while block := self.stream.read(_BLOCK_BYTES):
                yield block

    def read(self) -> bytes:
        """Return the whole content, unless it is past the limit."""
        if self.plain_path:
            require_unpackable(self.plain_path.stat().st_size, self.name)
            return self.plain_path.read_bytes()
        content = io.BytesIO()
        content.writelines(within_limit(self.blocks(), self.name))
        return content.getvalue()


def within_limit(pieces: Iterable[T], name: str, size_of: Callable[[Any], int] = len) -> Iterator[T]:
    """Yield the pieces of a source as they are unpacked, and refuse it once their bytes add up to past the limit."""
    total = 0
    for piece in pieces:
        total += size_of(piece)
        require_unpackable(total, name)
        yield piece


@contextmanager
def open_input(path: Path) -> Iterator[InputFile]:
    """Open a file, a pipe or `-`, and unpack it if it is compressed, or alone in a zip archive."""
    with ExitStack() as stack:
        if is_standard_input(path):
            file = InputFile("standard input", "", _buffered(sys.stdin.buffer))
            stack.callback(file.stream.detach)  # so that it is not closed
        elif path.is_dir() or not path.exists():
            raise FairrecError(f"There is no file {path}. Check the path.")
        else:
            stream = stack.enter_context(_open(path))
            file = InputFile(str(path), _format_suffix(path), stream, path if path.is_file() else None)
        if path.suffix.lower() == ".zip":
            archive, members = stack.enter_context(open_zip(path))
            if len(members) != 1:
                raise FairrecError(f"{path} holds {len(members)} files. Unpack it, and name one of them.")
            file = InputFile(
                file.name, file.suffix or _format_suffix(Path(members[0])), _buffered(archive.open(members[0]))
            )
        for start, unpacker in _UNPACKERS.items():
            if file.starts_with(start):
                file = InputFile(file.name, file.suffix, stack.enter_context(_buffered(unpacker(file.stream))))
        yield file


def _open(path: Path) -> io.BufferedReader:
    try:
        return path.open("rb")
    except OSError as error:
        raise FairrecError(f"Cannot read {path}: {error.strerror}. Check its rights.") from error


def _buffered(stream: Any) -> io.BufferedReader:
    return io.BufferedReader(stream)


def _format_suffix(path: Path) -> str:
    """Return the extension that says what is inside, such as `.csv` for `ratings.CSV.gz`."""
    return inner_path(path).suffix.lower()


def inner_path(path: Path) -> Path:
    """Return a path without the extension of its packing."""
    return path.with_suffix("") if path.suffix.lower() in _PACKED_SUFFIXES else path


def read_file(path: Path) -> bytes:
    """Return the whole content of a file, unpacked."""
    with open_input(path) as file:
        return file.read()


@contextmanager
def open_zip(path: Path) -> Iterator[tuple[zipfile.ZipFile, list[str]]]:
    """Yield an archive and its files, less those that a system added. Nothing is ever unpacked to disk."""
    with _unpacking(str(path)), zipfile.ZipFile(path) as archive:
        require_unpackable(sum(member.file_size for member in archive.infolist()), str(path))
        names = [member.filename for member in archive.infolist() if not member.is_dir()]
        yield archive, [name for name in names if not PurePosixPath(name).name.startswith(".")]


@contextmanager
def _unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise FairrecError(f"Cannot unpack {name}: {error}. Get a whole copy, or unpack it yourself.") from error
