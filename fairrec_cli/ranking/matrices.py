"""Scores from a users × items matrix: an array, a masked array, a wide DataFrame or a SciPy sparse matrix."""

import json
import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..data.fillers import LOWEST_SCORE
from ..runtime import notices
from ..runtime.arrays import Floats, offsets_of
from ..runtime.errors import FairrecError
from ..runtime.hashing import fingerprint
from ..runtime.limits import require_memory
from ..runtime.pool import Pool, map_in_order
from ..tables.columns import Layout, plain, usual_names
from ..tables.reading import read_table
from .relevance import Candidates, Matrix, runs
from .scores import Sample, Scores, from_candidates, ids_at, numbered, require_distinct

if TYPE_CHECKING:
    import pandas as pd

_VALUES_PER_RUN = 1 << 18
_LARGEST_SCORE = 1e150
_WIDEST_LONG_TABLE, _SHORTEST_LONG_TABLE = 5, 10
_INDEX_NAMES = {"unnamed0", "index", "level0", "id"}
"""What pandas calls an index that has become a column."""


def matrix_scores(
    matrix: NDArray[Any],
    name: str,
    title: str,
    sample: Sample,
    pool: Pool,
    ids: tuple[list[str], list[str]] | None = None,
) -> Scores:
    """Check a dense matrix, which may stay on disk. A masked pair, or one below `LOWEST_SCORE`, is never shown.

    `title` is what messages call it. Without `ids` for its users and items, they are numbered from 0.
    """
    if matrix.ndim != 2 or not matrix.size or matrix.dtype.kind not in "fiub":
        raise FairrecError(f"{title} must hold users × items of numbers, not {matrix.dtype} of shape {matrix.shape}.")
    if isinstance(matrix, np.ma.MaskedArray):
        matrix = np.ma.filled(matrix.astype(np.float64), -np.inf)
    matrix = np.asarray(matrix)
    if not ids and len(matrix) > _SHORTEST_LONG_TABLE and matrix.shape[1] == 3 and _hold_ids(matrix[:, :2]):
        raise FairrecError(
            f"{title} could be {len(matrix):,} users × 3 items, or rows of user, item and score. "
            "Either way, give it as a table with a row for each pair, under the header user, item, score."
        )
    user_ids, item_ids = ids or (numbered(matrix.shape[0]), numbered(matrix.shape[1]))
    bounds = [(int(run[0]), int(run[-1]) + 1) for run in runs(len(matrix), matrix.size // _VALUES_PER_RUN)]
    digests, appeal, is_relevance, negative = [], np.zeros(matrix.shape[1]), True, None
    has_fillers = False
    surveys = map_in_order(pool, _survey_rows, matrix, bounds)
    for (start, stop), (digest, column_sums, lowest, highest) in zip(bounds, surveys, strict=True):
        digests.append(digest)
        appeal += column_sums
        if lowest >= 0 and highest < _LARGEST_SCORE:
            continue
        values, is_relevance = matrix[start:stop].astype(np.float64), False
        scored = ~(values < LOWEST_SCORE)
        has_fillers |= bool(np.isfinite(values[~scored]).any())
        for user, item in np.argwhere(scored & ~(np.abs(values) < _LARGEST_SCORE))[:1]:
            raise FairrecError(
                f"{title}: user {user_ids[start + user]} and item {item_ids[item]} have the score "
                f"{values[user, item]}. "
                "It must be a finite number, or -inf for a pair that is never to be shown."
            )
        for user, item in [] if negative else np.argwhere(scored & (values < 0))[:1]:
            negative = (
                f"{title}: user {user_ids[start + user]} and item {item_ids[item]} have the "
                f"score {values[user, item]:g}"
            )
    users, items = sample.pick_users(user_ids), sample.pick_items(appeal)
    return Scores(
        name=name,
        fingerprint=fingerprint(*digests, *map(json.dumps, ids or ())),
        values=Matrix(matrix, users, items if len(items) < len(item_ids) else None),
        user_ids=ids_at(user_ids, users),
        item_ids=ids_at(item_ids, items),
        source_shape=(len(user_ids), len(item_ids)),
        is_relevance=is_relevance,
        lowest_score=LOWEST_SCORE if has_fillers else -math.inf,
        first_negative=negative,
    )


def _hold_ids(columns: NDArray[Any]) -> bool:
    """Whether columns hold whole numbers, of more kinds than ratings have."""
    return bool(np.isfinite(columns).all() and (columns % 1 == 0).all() and columns.max() > 10)


def _survey_rows(matrix: NDArray[Any], rows: tuple[int, int]) -> tuple[str, Floats, float, float]:
    """Return some rows' digest, their sum for each item, and their lowest and highest value."""
    values = np.ascontiguousarray(matrix[slice(*rows)], np.float64)
    lowest, highest = float(values.min()), float(values.max())
    scored = values if lowest >= LOWEST_SCORE else np.where(values >= LOWEST_SCORE, values, 0.0)
    return fingerprint(values), scored.sum(axis=0), lowest, highest


def is_wide(frame: "pd.DataFrame", layout: Layout) -> bool:
    """Whether a DataFrame has a row for each user and a column for each item, and not a row for each pair."""
    roles = ("user", "item", "relevance")
    usual = usual_names(*roles)
    if any(map(layout.named, roles)) or frame.index.nlevels > 1 or frame.columns.nlevels > 1 or frame.empty:
        return False
    if usual & {plain(str(column)) for column in frame.columns} or any(
        kind.kind not in "fiub" for kind in frame.dtypes
    ):
        return False
    if frame.columns.name is not None or not 3 <= frame.shape[1] <= _WIDEST_LONG_TABLE:
        return True
    # A few columns of which two hold whole numbers may be ids under unusual names, which the reader then asks for.
    return int((frame.astype(float) % 1 == 0).all().sum()) < 2


def wide_frame_scores(frame: "pd.DataFrame", sample: Sample, pool: Pool) -> Scores:
    """Take the index as the users and the columns as the items. An empty cell is never shown."""
    title = "The DataFrame"
    for column in frame.columns:
        if plain(str(column)) in _INDEX_NAMES:
            raise FairrecError(
                f"{title} has a column for each item, but {column!r} looks like the users' ids. "
                "Make it the index, or drop it."
            )
    notices.note("read-as-matrix", f"{title} is taken as {len(frame):,} users × {frame.shape[1]:,} items.")
    ids = as_ids(frame.index, title, "user"), as_ids(frame.columns, title, "item")
    matrix = frame.to_numpy(np.float64, na_value=np.nan)
    return matrix_scores(np.where(np.isnan(matrix), -np.inf, matrix), "relevance", title, sample, pool, ids)


def as_ids(labels: Any, title: str, owner: str) -> list[str]:
    """Write the labels of a matrix's rows or columns as the same text that a table's ids get."""
    table = read_table({owner: labels}, Layout(), ())
    ids = table.ids(0)
    return require_distinct([ids.names[code] for code in ids.codes.tolist()], title, owner)


def sparse_scores(matrix: Any, name: str, title: str, sample: Sample) -> Scores:
    """Take a SciPy sparse matrix's stored entries as the candidates. No other pair is shown, nor one of `-inf`."""
    if matrix.ndim != 2 or not matrix.nnz or matrix.dtype.kind not in "fiub":
        raise FairrecError(f"{title} must hold users × items of numbers, and store at least one.")
    require_memory(100 * sum(matrix.shape), f"Naming the rows and columns of {title}", "Number them without gaps.")
    rows, stored = matrix.tocsr(), matrix.nnz
    try:
        rows.check_format(full_check=True)
    except ValueError as error:
        raise FairrecError(f"{title} is damaged ({error}). Save it again with scipy.sparse.save_npz.") from error
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    if rows.nnz < stored and matrix.format in ("coo", "csr", "csc"):
        raise FairrecError(f"{title} stores {stored - rows.nnz:,} pairs more than once. Keep one score for each pair.")
    scores = rows.data.astype(np.float64, copy=False)
    if not (is_scored := ~(scores < LOWEST_SCORE)).all() and is_scored.any():
        scores = scores[is_scored]
        rows = type(rows)((scores, rows.indices[is_scored], offsets_of(is_scored)[rows.indptr]), shape=rows.shape)

    def entry_at(place: int) -> str:
        user = rows.indptr.searchsorted(place, "right") - 1
        return f"{title}: user {user} and item {rows.indices[place]} have the score {scores[place]:g}"

    if not -_LARGEST_SCORE < scores.min() <= scores.max() < _LARGEST_SCORE:
        raise FairrecError(f"{entry_at(int((np.abs(scores) < _LARGEST_SCORE).argmin()))}. It must be a finite number.")
    items = rows.indices.astype(np.int32, copy=False)
    candidates = Candidates(rows.indptr.astype(np.int64), items, scores, rows.shape[1])
    digest = fingerprint(str(rows.shape), candidates.offsets, items, scores)
    negative = entry_at(int(scores.argmin())) if scores.min() < 0 else None
    return from_candidates(
        name, digest, candidates, (numbered(rows.shape[0]), numbered(rows.shape[1])), negative, sample
    )
