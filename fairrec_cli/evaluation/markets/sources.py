"""Tell what form a recommender's scores come in, and read them."""

import zipfile
import zlib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ...runtime.errors import FairrecError, setting
from ...runtime.limits import require_unpackable
from ...runtime.pool import Pool
from ...tables.columns import Layout
from ...tables.files import is_standard_input
from ...tables.unpack import inner_path
from .from_factors import FACTOR_KEYS, factor_scores
from .from_matrix import is_wide, matrix_scores, sparse_scores, wide_frame_scores
from .from_table import table_scores
from .named_scores import Scores
from .settings import MarketSettings

_UNNAMED = "relevance"
_FACTOR_ARRAYS = (*FACTOR_KEYS, "user_ids", "item_ids")


def read_scores(source: Any, settings: MarketSettings, layout: Layout, pool: Pool) -> Scores:
    """Read a table of pairs, a dense or sparse matrix, or factors, whether in memory or in a file."""
    if isinstance(source, str | PathLike):
        return _from_file(Path(source), settings, layout, pool)
    if isinstance(source, np.ndarray):
        return matrix_scores(source, _UNNAMED, "The matrix", settings, pool)
    if hasattr(source, "tocsr"):
        return sparse_scores(source, _UNNAMED, "The matrix", settings)
    if isinstance(source, Mapping) and any(key in source for key in FACTOR_KEYS):
        return factor_scores(source, _UNNAMED, "The mapping", settings)
    if hasattr(source, "iloc"):
        if source.ndim == 2 and is_wide(source, layout):
            return wide_frame_scores(source, settings, pool)
    elif all(hasattr(source, key) for key in FACTOR_KEYS):
        return factor_scores(
            {key: getattr(source, key, None) for key in _FACTOR_ARRAYS}, _UNNAMED, "The model", settings
        )
    return table_scores(source, _UNNAMED, settings, layout)


def _from_file(path: Path, settings: MarketSettings, layout: Layout, pool: Pool) -> Scores:
    if path.suffix.lower() in (".npy", ".npz") and not path.is_file():
        raise FairrecError(f"There is no file {path}. Check the path.")
    if path.suffix.lower() == ".npz":
        return _from_archive(path, settings)
    if path.suffix.lower() != ".npy":
        return table_scores(path, _UNNAMED if is_standard_input(path) else inner_path(path).stem, settings, layout)
    try:
        matrix = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError) as error:
        raise FairrecError(f"Cannot read {path} as a matrix of numbers ({error}). Save one with numpy.save.") from error
    return matrix_scores(matrix, path.stem, str(path), settings, pool)


def _from_archive(path: Path, settings: MarketSettings) -> Scores:
    """Read factors or a sparse matrix. Nothing is unpickled, so ids must have been saved as numbers or as text."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            members: Any = archive.zip
            require_unpackable(sum(member.file_size for member in members.infolist()), str(path))
            held, factors = list(archive), {key: archive[key] for key in _FACTOR_ARRAYS if key in archive}
        if not factors and "format" in held:
            from scipy.sparse import load_npz

            sparse = load_npz(path)
    except (EOFError, LookupError, OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise FairrecError(
            f"Cannot read {path} ({error}). Save arrays of numbers or of text, not of objects, with numpy.savez."
        ) from error
    if factors:
        return factor_scores(factors, path.stem, str(path), settings)
    if "format" in held:
        return sparse_scores(sparse, path.stem, str(path), settings)
    remedy = f"Give a model of fairrec's own as {setting('model')}." if "header" in held else "Save one or the other."
    raise FairrecError(f"{path} holds neither a SciPy sparse matrix nor {' and '.join(FACTOR_KEYS)}. {remedy}")
