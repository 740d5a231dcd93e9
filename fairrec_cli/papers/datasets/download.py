"""Fetch a data set's archive once, and check its hash."""

import hashlib
from pathlib import Path, PurePosixPath
from typing import Protocol
from urllib.parse import urlsplit

from ...runtime import progress
from ...runtime.errors import FairrecError, setting
from ...runtime.hashing import fingerprint
from ...runtime.limits import require_unpackable
from ...tables.files import atomic_write

_TIMEOUT_SECONDS = 15
_PASSING_FAULTS = (429, 500, 502, 503, 504)
"""The answers after which a server is asked again."""
_RETRIES = 3
_CHUNK_BYTES = 1 << 18


class Published(Protocol):
    """A file that is published, as a `DataSet`'s archive is."""

    @property
    def title(self) -> str: ...
    @property
    def archive(self) -> str: ...
    @property
    def urls(self) -> tuple[str, ...]: ...
    @property
    def sha256(self) -> str | None: ...


class _FailedError(Exception):
    """Why one address gave no file."""


def download(data_set: Published, url: str | None, folder: Path) -> Path:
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
        except _FailedError as error:
            failures.append(f"{address}: {error}")
    raise FairrecError(
        f"Cannot download {data_set.title} ({'; '.join(failures) or 'it has no working address'}). "
        f"Get {data_set.archive} another way, and name it or its folder with {setting('origin')}."
    )


def _fetch(address: str, path: Path, sha256: str | None) -> None:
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
                raise _FailedError(f"the server answered {response.status_code}")
            total = int(response.headers.get("Content-Length", 0))
            for chunk in response.iter_content(_CHUNK_BYTES):
                require_unpackable(max(file.tell() + len(chunk), total), address)
                file.write(chunk)
                digest.update(chunk)
                progress.advance(f"{file.tell() / 1e6:.1f} of {total / 1e6:.1f} MB")
        except (requests.RequestException, ValueError) as error:
            raise _FailedError(_cause(error)) from error
        if sha256 not in (None, digest.hexdigest()):
            raise _FailedError("the file has the wrong hash")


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
