"""Where a table is: at a path, or at a URI such as `s3://bucket/scores`."""

import re
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeGuard

from ..runtime.errors import FairrecError

if TYPE_CHECKING:
    from pyarrow.fs import FileInfo, FileSystem


def is_uri(source: object) -> TypeGuard[str]:
    return isinstance(source, str) and bool(re.match("[a-z][a-z0-9]+://", source))


def path_or_uri(name: str | PathLike[str]) -> Path | str:
    """Return a `Path`, unless the name is a URI of something other than this machine's files."""
    if not is_uri(name):
        return Path(name)
    return Path(Location.of(name).path) if name.startswith("file://") else name


def without_secrets(text: str) -> str:
    """Leave out of any URI in a text the keys before its host, and its options."""
    return re.sub(r"(\w://)(?:[^?\s]*@)?([^?\s]*)(?:\?[^\s']*)?", r"\1\2", text)


class Location(NamedTuple):
    """A file or a folder, named so that another machine can find it."""

    name: str
    """For messages."""
    filesystem: "FileSystem"
    path: str

    @staticmethod
    def of(name: str | PathLike[str]) -> "Location":
        import pyarrow as pa
        from pyarrow import fs

        if not is_uri(name):
            return Location(str(name), fs.LocalFileSystem(), Path(name).resolve().as_posix())
        try:
            filesystem, path = fs.FileSystem.from_uri(name)
        except (pa.ArrowException, OSError, ValueError) as error:
            raise FairrecError(without_secrets(f"Cannot open {name}: {error}")) from error
        return Location(without_secrets(name), filesystem, path.rstrip("/"))

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.name.rstrip('/')}/{name}", self.filesystem, f"{self.path}/{name}")

    @property
    def parent(self) -> "Location":
        folder = self.path.rpartition("/")[0] or "/"
        return Location(folder, self.filesystem, folder)

    @property
    def is_local(self) -> bool:
        return bool(self.filesystem.type_name == "local")

    def kind(self) -> str:
        """Return what is there: `File`, `Directory` or `NotFound`."""
        return str(self.filesystem.get_file_info(self.path).type.name)

    def files(self) -> dict[str, "FileInfo"]:
        """Return all the files below a folder, by their paths from it."""
        from pyarrow.fs import FileSelector

        found = self.filesystem.get_file_info(FileSelector(self.path, allow_not_found=True, recursive=True))
        return {one.path[len(self.path) :].lstrip("/"): one for one in found if one.is_file}
