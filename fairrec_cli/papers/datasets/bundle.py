"""What a data set is, and its files, wherever the user keeps them."""

import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from ...data.grouping import Owner
from ...data.ratings import Ratings, Rules
from ...runtime.arrays import Categorical
from ...runtime.errors import FairrecError, setting
from ...tables.columns import Layout
from ...tables.reading import parse_table
from ...tables.table import Table
from ...tables.unpack import open_zip, read_file

_FOLDER_DEPTH = 3


@dataclass(frozen=True)
class DataSet:
    title: str
    features: tuple[str, ...]
    scale: tuple[float, float]
    read: Callable[["Bundle", str, Rules], tuple[Ratings, Owner, Categorical]]
    archive: str
    """The usual name of its zip file."""
    markers: tuple[str, ...]
    """Patterns for the name of its file of ratings, in lower case."""
    urls: tuple[str, ...] = ()
    sha256: str | None = None


@dataclass(frozen=True)
class Bundle:
    """The files in a zip archive or in one folder."""

    path: Path
    files: list[str]
    ratings: str

    def read(self, file: str) -> bytes:
        if file.lower() not in (names := {name.lower(): name for name in self.files}):
            raise FairrecError(f"{self.path} has no {file}. Give {setting('origin')} the whole data set.")
        if self.path.is_dir():
            return read_file(self.path / names[file.lower()])
        with open_zip(self.path) as (archive, _):
            return archive.read(names[file.lower()])

    def table(self, name: str | None, separator: str, width: int) -> Table:
        """Parse the ratings, or a file beside them, in Latin-1 and without a header."""
        file = str(PurePosixPath(self.ratings).with_name(name)) if name else self.ratings
        table = parse_table(self.read(file), f"{self.path / file}", Layout("latin-1", separator), ())
        if len(table.columns) < width:
            raise FairrecError(
                f"{table.name} has fewer than {width} fields a line. Give {setting('origin')} the original files."
            )
        return table


def open_bundle(path: Path, data_set: DataSet) -> Bundle:
    """Find a data set in an archive, in a folder, or in its usual archive inside a folder."""
    if not path.exists():
        raise FairrecError(f"There is no file or folder {path}. Check the path given to {setting('origin')}.")
    if path.is_dir():
        found = (file for depth in range(_FOLDER_DEPTH) for file in sorted(path.glob("*/" * depth + "*")))
        files = [file.relative_to(path).as_posix() for file in found if file.is_file()]
    elif path.suffix.lower() == ".zip" or zipfile.is_zipfile(path):
        with open_zip(path) as (_, files):
            pass
    else:
        return Bundle(path.parent, [file.name for file in path.parent.iterdir()], _lone_file(path, data_set))

    def named(pattern: str) -> list[str]:
        return [file for file in files if fnmatch(PurePosixPath(file).name.lower(), pattern)]

    if path.is_dir() and (archives := named(data_set.archive)):
        return open_bundle(path / archives[0], data_set)
    if not (ratings := [file for marker in data_set.markers for file in named(marker)]):
        raise FairrecError(
            f"{path} does not hold {data_set.title}: it has no {data_set.markers[0]}. "
            f"Give {setting('origin')} {data_set.archive}, or the folder that it unpacks to."
        )
    # Other data sets use the same file names, so a folder that is named for this one comes first.
    stem = data_set.archive.removesuffix(".zip")
    return Bundle(path, files, min(ratings, key=lambda file: stem not in file.lower()))


def _lone_file(path: Path, data_set: DataSet) -> str:
    if data_set.sha256 and path.name.lower() not in data_set.markers:
        raise FairrecError(f"{path} is not a zip archive. Give {setting('origin')} {data_set.archive}, or its folder.")
    return path.name
