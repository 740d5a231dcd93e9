"""Outputs that are a folder of Parquet files, or are in an object store. Each appears whole or not at all."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import pyarrow as pa

from ..runtime.errors import FairrecError, UsageError, require
from ..tables.files import is_stream, require_writable
from ..tables.locations import Location
from ..tables.writing import write_parquet
from .scratch import draft_folder, writing_whole

_OWN_FILES = re.compile(r"lists-\d+\.parquet|_SUCCESS")


def is_folder_output(target: Path | str) -> bool:
    """A name without an extension stands for a folder."""
    if isinstance(target, Path) and is_stream(target):
        return False
    return not Path(str(target).partition("?")[0]).suffix or Location.of(target).kind() == "Directory"


def require_publishable(target: Path | str, others: Iterable[object]) -> None:
    """Refuse a URI or a folder that overlaps one of a job's other files, or holds anything but earlier lists."""
    where = Location.of(target)
    for other in (Location.of(one) for one in others if isinstance(one, str | PathLike)):
        outer, inner = sorted([f"{where.path}/", f"{other.path}/"], key=len)
        overlap = inner.startswith(outer) and where.filesystem.equals(other.filesystem)
        require(not overlap, f"Writing {where.name} would change {other.name}. Name a place outside it.")
    if not is_folder_output(target):
        require(where.path.lower().endswith(".parquet"), f"{where.name} must end with .parquet, or be a folder.")
    elif where.kind() == "File":
        raise UsageError(
            f"Cannot tell the format of {where.name}, which is a file. End its name with .csv or .parquet."
        )
    else:
        _require_replaceable(where)
    if isinstance(target, Path):
        require_writable(target / "_SUCCESS" if target.exists() else target)


def _require_replaceable(folder: Location) -> None:
    if other := next((name for name in folder.files() if not _OWN_FILES.fullmatch(name)), None):
        raise UsageError(f"The folder {folder.name} would be replaced, but it holds {other}. Name a new folder.")
    if folder.is_local and Path.cwd().is_relative_to(folder.path):
        raise UsageError(f"{folder.name} would be replaced, and with it the working folder. Name a new folder.")


@contextmanager
def publishing_folder(target: Location) -> Iterator[Location]:
    """Yield a hidden folder for the parts, which takes the target's place once the block ends well.

    An object store cannot rename a folder. There the parts are moved one by one, and `_SUCCESS` comes last.
    """
    with _explaining(target), draft_folder(target.parent) as draft:
        new, filesystem = draft / "new", target.filesystem
        filesystem.create_dir(new.path)
        yield new
        _require_replaceable(target)  # again, as hours may have passed
        if target.is_local:
            _mark_complete(new)
            _swap(Path(new.path), Path(target.path), Path(draft.path, "old"))
            return
        for name in sorted(target.files(), key=lambda name: name != "_SUCCESS"):
            filesystem.delete_file((target / name).path)
        filesystem.create_dir(target.path)
        for name in new.files():
            filesystem.move((new / name).path, (target / name).path)
        _mark_complete(target)


@contextmanager
def _explaining(target: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FairrecError(f"Cannot write {target.name}: {error}") from error


def _mark_complete(folder: Location) -> None:
    with writing_whole(folder / "_SUCCESS"):
        pass


def _swap(new: Path, target: Path, old: Path) -> None:
    try:
        if target.exists():
            target.rename(old)
        new.rename(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)


def write_part(folder: Location, number: int, parts: Iterable[pa.Table]) -> None:
    """Write one file of such a folder. A dictionary or statistics would only cost time, as its users are random."""
    with writing_whole(folder / f"lists-{number:05}.parquet") as file:
        write_parquet(file, parts, use_dictionary=False, write_statistics=False)


def publish_file(target: Location, parts: Iterable[pa.Table]) -> None:
    """Write one Parquet file to an object store, which would keep a half-written one."""
    with _explaining(target), draft_folder(target.parent) as draft:
        with writing_whole(draft / "new") as file:
            write_parquet(file, parts)
        target.filesystem.move((draft / "new").path, target.path)
