"""A data set's files: found wherever the user keeps them, or downloaded once and checked against their hash."""

import hashlib
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from ...runtime import progress
from ...runtime.errors import FairrecError, setting
from ...runtime.hashing import fingerprint
from ...runtime.limits import require_unpackable
from ...tables.columns import Layout
from ...tables.files import atomic_write
from ...tables.reading import parse_table
from ...tables.table import Table
from ...tables.unpack import open_zip, read_file

_FOLDER_DEPTH = 3
_TIMEOUT_SECONDS = 15
_PASSING_FAULTS = (429, 500, 502, 503, 504)
"""The answers after which a server is asked again."""
_RETRIES = 3
_CHUNK_BYTES = 1 << 18


@dataclass(frozen=True, kw_only=True)
class PublishedFile:
    """The file in which a data set is published."""

    title: str
    archive: str
    """Its usual name."""
    markers: tuple[str, ...]
    """Patterns, in lower case, for the name of the data's main file once it is unpacked."""
    urls: tuple[str, ...] = ()
    sha256: str | None = None


@dataclass(frozen=True)
class Bundle:
    """The files in a zip archive or in one folder."""

    path: Path
    files: list[str]
    ratings: str
    """Which of the files has the ratings."""

    def read(self, file: str) -> bytes:
        """Return the contents of one of the files, whatever the case of its name."""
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


def open_bundle(path: Path, data_set: PublishedFile) -> Bundle:
    """Find a data set in an archive, in a folder, in its usual archive inside a folder, or beside its main file."""
    if not path.exists():
        raise FairrecError(f"There is no file or folder {path}. Check the path given to {setting('origin')}.")
    if path.is_dir():
        files = files_in(path)
        if archives := files_named(files, [data_set.archive]):
            return open_bundle(path / archives[0], data_set)
    elif path.suffix.lower() == ".zip" or zipfile.is_zipfile(path):
        with open_zip(path) as (_, members):
            files = members
    elif data_set.sha256 and path.name.lower() not in data_set.markers:
        raise FairrecError(f"{path} is not a zip archive. Give {setting('origin')} {data_set.archive}, or its folder.")
    else:
        return Bundle(path.parent, [file.name for file in path.parent.iterdir()], path.name)
    if not (ratings := files_named(files, data_set.markers)):
        raise FairrecError(
            f"{path} does not hold {data_set.title}: it has no {data_set.markers[0]}. "
            f"Give {setting('origin')} {data_set.archive}, or the folder that it unpacks to."
        )
    # Other data sets use the same file names, so a folder that is named for this one comes first.
    stem = data_set.archive.removesuffix(".zip")
    return Bundle(path, files, min(ratings, key=lambda file: stem not in file.lower()))


def files_in(folder: Path) -> list[str]:
    """Return the files in a folder and a little way below it, as paths from there, with the nearest first."""
    found = (file for depth in range(_FOLDER_DEPTH) for file in sorted(folder.glob("*/" * depth + "*")))
    return [file.relative_to(folder).as_posix() for file in found if file.is_file()]


def files_named(files: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """Return the files whose names, in lower case, fit the first pattern, then those that fit the next, and so on."""
    return [file for pattern in patterns for file in files if fnmatch(PurePosixPath(file).name.lower(), pattern)]


class _DownloadError(Exception):
    """Why one address gave no file."""


def download(data_set: PublishedFile, url: str | None, folder: Path) -> Path:
    """Return the copy in `folder`. If there is none, try `url`, or else the official address and then its mirror."""
    path = folder / data_set.archive
    if url and not data_set.sha256:
        suffix = PurePosixPath(urlsplit(url).path).suffix
        path = folder / f"{path.stem}-{fingerprint(url)}{suffix}"
    addresses = [url] if url else data_set.urls
    if addresses and path.is_file() and data_set.sha256 in (None, hashlib.sha256(path.read_bytes()).hexdigest()):
        return path
    failures = []
    for address in addresses:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with progress.stage(f"Downloading {data_set.title}"):
                _fetch(address, path, data_set.sha256)
            return path
        except _DownloadError as error:
            failures.append(f"{address}: {error}")
    raise FairrecError(
        f"Cannot download {data_set.title} ({'; '.join(failures) or 'it has no working address'}). "
        f"Get {data_set.archive} another way, and name it or its folder with {setting('origin')}."
    )


def _fetch(address: str, path: Path, sha256: str | None) -> None:
    """Write the file at an address to `path`, unless it is cut short or has the wrong hash."""
    import requests
    from requests.adapters import HTTPAdapter, Retry

    retry = Retry(
        _RETRIES,
        connect=0,
        read=0,
        other=0,
        status_forcelist=_PASSING_FAULTS,
        backoff_factor=0.5,
        raise_on_status=False,
        respect_retry_after_header=False,
    )
    digest = hashlib.sha256()
    with requests.Session() as session, atomic_write(path) as file:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retry))
        try:
            response = session.get(address, stream=True, timeout=_TIMEOUT_SECONDS)
            if not response.ok:
                raise _DownloadError(f"the server answered {response.status_code}")
            total = int(response.headers.get("Content-Length", 0))
            for chunk in response.iter_content(_CHUNK_BYTES):
                require_unpackable(max(file.tell() + len(chunk), total), address)
                file.write(chunk)
                digest.update(chunk)
                progress.advance(f"{file.tell() / 1e6:.1f} of {total / 1e6:.1f} MB")
        except (requests.RequestException, ValueError) as error:
            raise _DownloadError(_cause(error)) from error
        if sha256 not in (None, digest.hexdigest()):
            raise _DownloadError("the file has the wrong hash")


def _cause(error: BaseException) -> str:
    """Name the fault at the bottom of those that the libraries wrap around it."""
    import ssl

    if isinstance(error, ValueError):
        return "it is not a usable http or https address"
    while inner := error.__cause__ or error.__context__:
        error = inner
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not valid: {error.verify_message}"
    if isinstance(error, TimeoutError):
        return f"no answer within {_TIMEOUT_SECONDS} seconds"
    return getattr(error, "strerror", None) or f"the answer was cut short or garbled: {error!r}"
