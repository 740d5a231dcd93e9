"""Output files: checked before the work, and written whole or not at all."""

import os
import shutil
import signal
import sys
import threading
import uuid
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from ..runtime.errors import FairrecError, UsageError, require, setting

if sys.platform != "win32":
    import fcntl

_TASK_ARRAYS = ({"header.npy", "user.npy", "item.npy", "rating.npy"}, {"header.npy", "words.npy", "labels.npy"})
"""What `prepare` stores of ratings, and of Delicious."""
_TRIES_TO_REMOVE = 5
_ANY_DRAFT = f".{'[0-9a-f]' * 32}.part"
_drafts: set[Path] = set()
"""The unfinished files of this process."""


def is_standard_input(source: object) -> bool:
    """Whether a source is `-`."""
    return isinstance(source, str | os.PathLike) and os.fspath(source) == "-"


def is_standard_output(path: object) -> bool:
    """Whether an output is `-` or `/dev/stdout`, so that nothing else may be printed there."""
    return isinstance(path, str | os.PathLike) and os.fspath(path) in ("-", "/dev/stdout")


def is_stream(path: Path) -> bool:
    """Whether an output is standard output, a pipe or a device, which are written through and never replaced."""
    return is_standard_output(path) or path.is_fifo() or path.is_char_device()


def require_writable(path: Path) -> None:
    """Refuse an output path before the work that it would waste."""
    if is_stream(path):
        return
    if path.is_dir():
        raise FairrecError(f"Cannot write {path}: it is a folder. Name a file.")
    folder = _real(path).parent if path.is_symlink() else path.parent
    if not folder.is_dir():
        raise FairrecError(f"Cannot write {path}: there is no folder {folder}. Create it first.")


def make_folder(folder: Path, keyword: str) -> None:
    """Make the folder that a setting names for a job's files, unless it is there."""
    require(not is_standard_output(folder), f"{setting(keyword)} cannot go to standard output. Name a folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FairrecError(f"Cannot make the folder {folder}: {error.strerror}. Name another.") from error


def require_outputs(outputs: Iterable[object], inputs: Iterable[object] = (), *, may_replace: object = None) -> None:
    """Refuse, before any work, an output that cannot be written, or is an input, a stored task or another output.

    Links and other spellings of a path are seen through. Whatever is not a path, such as None or a DataFrame, is
    passed over. `may_replace` is an input of which the output holds everything, as when a job only adds a column.
    """
    written, read = _paths(outputs), _paths(inputs)
    require(sum(map(is_standard_input, read)) < 2, "Only one table can come from standard input. Save the others.")
    require(sum(map(is_standard_output, written)) < 2, "Only one output can go to standard output. Name a file.")
    for path in written:
        require_writable(path)
    if may_replace is not None:
        spared = [source for source in _paths([may_replace]) if source in read and source.is_file()]
        for source in spared:
            read.remove(source)  # only once: the same file may be read for a second purpose
    files = [path for path in written if not is_stream(path)]
    for index, path in enumerate(files):
        for source in read:
            if same_file(path, source):
                raise UsageError(f"Writing {path} would destroy the input {source}. Name another file.")
            if source.is_dir() and _real(source) in _real(path).parents and _is_parquet_part(path):
                raise UsageError(f"{path} would become a part of the input {source}. Name a file outside it.")
        if any(same_file(path, other) for other in files[:index]):
            raise UsageError(f"Two outputs would be written to {path}, and one lost. Name a file for each.")
        if _holds_task(path):
            raise UsageError(f"Writing {path} would destroy a prepared task. Name another file.")


def _paths(values: Iterable[object]) -> list[Path]:
    return [Path(value) for value in values if isinstance(value, str | os.PathLike)]


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def same_file(first: Path, second: Path) -> bool:
    """Whether two paths lead to one file, through any links."""
    return first.samefile(second) if first.exists() and second.exists() else _real(first) == _real(second)


def _is_parquet_part(path: Path) -> bool:
    return path.exists() or path.suffix.lower() == ".parquet"


def _holds_task(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(arrays <= set(archive.namelist()) for arrays in _TASK_ARRAYS)
    except (OSError, zipfile.BadZipFile):
        return False


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """Yield a file that takes the place of `path` only once it is complete and on disk.

    A link is followed, and an existing file keeps its mode. `-`, a pipe or a device is written through.
    """
    try:
        if is_standard_output(path):
            sys.stdout.flush()
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif is_stream(path):
            with path.open("wb") as stream:
                yield stream
        else:
            with _replacing(_real(path)) as file:
                yield file
    except BrokenPipeError:  # the reader has had enough, as `head` does
        raise
    except OSError as error:
        raise _unwritable(path, error) from error


def _unwritable(path: Path, error: OSError) -> FairrecError:
    return FairrecError(
        f"Cannot write {path}: {error.strerror or error}. Check the disk's space and the folder's rights."
    )


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other process or thread is changing a file, and keep them waiting until the block ends.

    The lock is a hidden file beside it. The system releases it when its holder ends, however that happens.
    """
    from filelock import FileLock

    if is_stream(path):
        yield
        return
    target = _real(path)
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    try:
        lock.acquire(poll_interval=0.01)
    except OSError as error:
        raise _unwritable(path, error) from error
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _replacing(target: Path) -> Iterator[IO[bytes]]:
    _clear_abandoned_drafts(target.parent)
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    with _removed_at_the_end(draft), _claimed(draft):
        with draft.open("wb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


@contextmanager
def hidden_folder(parent: Path) -> Iterator[Path]:
    """Yield a new folder, which is removed at the end. It belongs to a draft, so a killed job's is cleared too."""
    draft = parent / f".{uuid.uuid4().hex}.part"
    with ExitStack() as stack:
        try:
            _clear_abandoned_drafts(parent)
            stack.enter_context(_removed_at_the_end(draft))
            stack.enter_context(_claimed(draft))
            _folder_of(draft).mkdir()
        except OSError as error:
            raise _unwritable(parent, error) from error
        yield _folder_of(draft)


def _folder_of(draft: Path) -> Path:
    return draft.with_name(f"{draft.name}.d")


def _remove(draft: Path) -> None:
    """Threads may still be adding files to the folder. If it stays, so does its draft, for a later job to clear."""
    for _ in range(_TRIES_TO_REMOVE):
        shutil.rmtree(_folder_of(draft), ignore_errors=True)
        if not _folder_of(draft).exists():
            draft.unlink(missing_ok=True)
            return


@contextmanager
def _claimed(draft: Path) -> Iterator[None]:
    """Create a draft and lock it, which shows that its writer lives. Windows itself lets nobody remove an open file."""
    while sys.platform != "win32":
        with draft.open("xb") as claim:
            with suppress(OSError):  # on a disk without locks, no draft is ever cleared
                fcntl.flock(claim, fcntl.LOCK_EX)
            if draft.exists():  # another writer may have cleared it just before it was locked
                yield
                return
    yield


def _clear_abandoned_drafts(folder: Path) -> None:
    """Remove the drafts of writers that were killed. The system has released their locks."""
    for draft in set(folder.glob(_ANY_DRAFT)) - _drafts:
        with suppress(OSError):
            if sys.platform == "win32":
                draft.unlink()
                continue
            with draft.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                _remove(draft)


@contextmanager
def _removed_at_the_end(draft: Path) -> Iterator[None]:
    """Remove a draft however the block ends, by SIGTERM too. A program's own handler of that is left alone."""
    handles = threading.current_thread() is threading.main_thread()
    handles = handles and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    _drafts.add(draft)
    if handles:
        signal.signal(signal.SIGTERM, _remove_drafts_and_end)
    try:
        yield
    finally:
        _remove(draft)
        _drafts.discard(draft)
        if handles:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _remove_drafts_and_end(number: int, _frame: object) -> None:
    for draft in list(_drafts):
        _remove(draft)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def write_text(path: Path, text: str) -> None:
    """Write text as UTF-8, whole or not at all."""
    with atomic_write(path) as file:
        file.write(text.encode())
