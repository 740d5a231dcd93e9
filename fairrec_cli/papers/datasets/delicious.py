"""Delicious (Tsoumakas, Katakis and Vlahavas, 2008): web pages, each with its words and the labels that people gave it.

It holds no ratings. The ranking papers take its documents as users and its labels as items.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...data.storage import open_arrays, require_array, require_ids, save_arrays, storing
from ...runtime.errors import FairrecError, job, setting
from ...runtime.hashing import fingerprint
from ...tables.unpack import read_file
from .archives import PublishedFile, download, files_in, files_named

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NAME = "delicious"

_LABEL_PREFIX = "TAG_"
_LABELS_KEPT = 100
_LEAST_LABELS = 10
_LEAST_DOCUMENTS = 20
"""With fewer, a tenth of them would be no market."""
_STORED_KIND = "set of documents"

DOWNLOAD = PublishedFile(
    title="Delicious",
    archive="delicious.arff",
    markers=("delicious.arff", "delicious.arff.gz"),
    urls=(
        "https://raw.githubusercontent.com/tsoumakas/mulan/43f6389095ad71984264db4387a8074b22bc7d4a"
        "/data/multi-label/delicious/delicious.arff",
    ),
    sha256="b944de0bca910050c11d97eed57d17b073110ea3646a587f3d15d127cf581aab",
)


@dataclass(frozen=True, eq=False)
class Documents:
    """The 100 most frequent labels, and the documents that have at least 10 of them."""

    document_ids: list[str]
    """Their places in the file, from 0."""
    label_names: list[str]
    words: NDArray[np.bool_]
    """Documents × words."""
    labels: NDArray[np.bool_]
    """Documents × labels."""

    @property
    def fingerprint(self) -> str:
        """A digest of the data."""
        return fingerprint(*self.document_ids, *self.label_names, np.packbits(self.words), np.packbits(self.labels))


@dataclass(frozen=True, kw_only=True)
class DocumentsSummary:
    """What `prepare` reports of Delicious."""

    task: str
    data: str
    """`published`, or `differs` if its sizes are not those of the papers."""
    fingerprint: str
    users: int
    """The documents, of which a tenth make the market."""
    items: int
    """The labels."""
    words: int


def fetch_documents(downloads: Path, origin: Path | None = None, url: str | None = None) -> Documents:
    """Read Delicious from `origin`, which is its ARFF file, packed or not, or a folder. Otherwise download it."""
    path = _find_file(origin) if origin else download(DOWNLOAD, url, downloads)
    names, cells = _read_arff(path)
    is_label = np.array([name.startswith(_LABEL_PREFIX) for name in names])
    by_frequency = np.argsort(-cells.sum(axis=0), kind="stable")
    frequent = np.sort(by_frequency[is_label[by_frequency]][:_LABELS_KEPT])
    kept = np.flatnonzero(cells[:, frequent].sum(axis=1) >= _LEAST_LABELS)
    if len(kept) < _LEAST_DOCUMENTS or is_label.all():
        raise _not_delicious(
            path, f"it needs words, and {_LEAST_DOCUMENTS} documents with {_LEAST_LABELS} labels named {_LABEL_PREFIX}*"
        )
    words, labels = (cells[kept][:, wanted].astype(bool).toarray() for wanted in (np.flatnonzero(~is_label), frequent))
    return Documents(list(map(str, kept)), [names[j].removeprefix(_LABEL_PREFIX) for j in frequent], words, labels)


def _find_file(origin: Path) -> Path:
    if not origin.is_dir():
        return origin
    if found := files_named(files_in(origin), DOWNLOAD.markers):
        return origin / found[0]
    raise FairrecError(
        f"{origin} does not hold Delicious: it has no {DOWNLOAD.archive}. Give {setting('origin')} that file."
    )


def _read_arff(path: Path) -> tuple[list[str], "csr_array[np.int64]"]:
    """Return the names of a sparse ARFF file's columns, and its cells, which must be zeros and ones.

    Such a file has a line `@attribute NAME {0,1}` for each column. After `@data`, a line such as `{3 1,17 1}` gives
    the place and the value of each cell of a row that is not zero.
    """
    from scipy.sparse import csr_array

    try:
        lines = [line.strip() for line in read_file(path).decode("utf-8-sig").splitlines()]
        lines = [line for line in lines if line and not line.startswith("%")]
        start = [line.lower() for line in lines].index("@data")
        attributes = [line.split(maxsplit=2) for line in lines[:start] if line.lower().startswith("@attribute")]
        names = [name.strip("'\"") for _, name, _ in attributes]
        rows, columns, values = [], [], []
        for row, line in enumerate(lines[start + 1 :]):
            for column, value in map(str.split, filter(None, line.strip("{ }").split(","))):
                rows.append(row)
                columns.append(int(column))
                values.append(value)
        ones = np.array([value == "1" for value in values], np.int64)
        cells = csr_array((ones, (rows, columns)), shape=(len(lines) - start - 1, len(names)))
    except (OverflowError, ValueError) as error:
        raise _not_delicious(path, "it cannot be read as sparse ARFF") from error
    kinds = {kind.replace(" ", "") for _, _, kind in attributes}
    if kinds != {"{0,1}"} or not values or not set(values) <= {"0", "1"}:
        raise _not_delicious(path, "it must hold documents, with a 0 or a 1 in every cell")
    return names, cells


def _not_delicious(path: Path, reason: str) -> FairrecError:
    return FairrecError(f"{path} is not Delicious: {reason}. Give {setting('origin')} the original {DOWNLOAD.archive}.")


def stored_path(datasets: Path) -> Path:
    """Return where a workspace's folder of data sets keeps the documents, apart from its tasks of ratings."""
    return datasets / "documents" / f"{NAME}.npz"


def save_documents(documents: Documents, path: Path, replace: bool = False) -> None:
    """Store the documents, whole or not at all. Other documents that are there are kept, unless `replace`."""
    header = {"document_ids": documents.document_ids, "label_names": documents.label_names}
    with storing(path, documents.fingerprint, lambda stored: read_documents(stored).fingerprint, replace, "workspace"):
        save_arrays(path, _STORED_KIND, header, {"words": documents.words, "labels": documents.labels})


def read_documents(path: Path) -> Documents:
    """Open what `save_documents` stored, or say that it is missing or damaged."""
    with open_arrays(path, _STORED_KIND, f"Give {NAME} to {job('prepare')} to make it.") as (header, arrays):
        ids, names = (list(map(str, header[key])) for key in ("document_ids", "label_names"))
        words, labels = arrays["words"], arrays["labels"]
        require_ids(ids)
        require_ids(names)
        require_array(words, np.bool_, (len(ids), words.shape[1]))
        require_array(labels, np.bool_, (len(ids), len(names)))
        return Documents(ids, names, words, labels)
