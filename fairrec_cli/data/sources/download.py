"""Fetch a data set's archive once, and check its hash."""

from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from ...runtime import progress
from ...runtime.errors import FairrecError
from ...runtime.hashing import fingerprint
from ...runtime.limits import require_unpackable
from ...runtime.spelling import setting
from ..workspace import file_stem
from .bundle import DataSet

_TIMEOUT_SECONDS = 15


class _Meter:
    """The progress bar that pooch drives. It also holds a download to the size limit."""

    def __init__(self, url: str) -> None:
        self.url, self.total, self.received = url, 0, 0

    def update(self, size: int) -> None:
        self.received += size
        require_unpackable(max(self.received, self.total), self.url)
        progress.advance(f"{self.received / 1e6:.1f} of {self.total / 1e6:.1f} MB")

    def reset(self) -> None:
        self.received = 0

    def close(self) -> None:
        """The stage closes the display."""


def download(data_set: DataSet, url: str | None, folder: Path) -> Path:
    """Try `url`, or else the official address and then its mirror."""
    import pooch

    pooch.get_logger().setLevel("ERROR")
    name = data_set.archive
    if url and not data_set.sha256:
        suffix = "".join(PurePosixPath(urlsplit(url).path).suffixes[-1:])
        name = f"{file_stem(data_set.title.lower())}-{fingerprint(url)}{suffix}"
    failures = []
    for address in [url] if url else data_set.urls:
        downloader = pooch.HTTPDownloader(_Meter(address), chunk_size=1 << 18, timeout=_TIMEOUT_SECONDS)
        try:
            with progress.stage(f"Downloading {data_set.title}"):
                return Path(pooch.retrieve(address, data_set.sha256, name, folder, downloader=downloader))
        except (OSError, ValueError) as error:
            failures.append(f"{address}: {_cause(error)}")
    raise FairrecError(
        f"Cannot download {data_set.title} ({'; '.join(failures) or 'it has no working address'}). "
        f"Get {data_set.archive} another way, and name it or its folder with {setting('origin')}."
    )


def _cause(error: Exception) -> str:
    if (response := getattr(error, "response", None)) is not None:
        return f"the server answered {response.status_code}"
    if not isinstance(error, OSError):
        return "the file has the wrong hash"
    return error.strerror or f"no answer, or it was cut short ({type(error).__name__})"
