"""Tell what form a recommender's scores come in, and read them: a table of pairs, factors, or else `matrices`."""

import json
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import load_npz

from ..data.fillers import Fillers
from ..data.merged_lists import require_unmerged
from ..data.pairs import first_repeat
from ..data.score_column import account_for_unscored, read_scores_of_rows, require_no_ranks
from ..runtime.arrays import Categorical, Floats
from ..runtime.errors import FairrecError, require, setting
from ..runtime.hashing import fingerprint
from ..runtime.limits import require_unpackable
from ..runtime.pool import Pool
from ..tables.columns import Layout
from ..tables.files import is_standard_input
from ..tables.locations import Location, is_uri
from ..tables.reading import Source, read_table
from ..tables.table import Table
from ..tables.unpack import inner_path
from .matrices import as_ids, is_wide, matrix_scores, sparse_scores, wide_frame_scores
from .relevance import Candidates, FactorScores
from .row_sorting import sort_rows
from .scores import Sample, Scores, from_candidates, ids_at, numbered

SCORE_ROLES = ("user", "item", "relevance")
_FACTOR_KEYS = ("user_factors", "item_factors")
_LARGEST_FACTOR = 1e15
"""Products of larger ones could pass the range of float32."""
_UNNAMED = "relevance"
_FACTOR_ARRAYS = (*_FACTOR_KEYS, "user_ids", "item_ids")


def read_scores(source: Any, sample: Sample, layout: Layout, pool: Pool, fillers: Fillers) -> Scores:
    """Read a table of pairs, a dense or sparse matrix, or factors, whether in memory or in a file."""
    if (scores := _array_scores(source, sample, layout, pool)) is None:
        is_file = isinstance(source, str | PathLike) and not is_standard_input(source)
        name = inner_path(Path(Location.of(source).name if is_uri(source) else source)).stem if is_file else _UNNAMED
        return _table_scores(source, name, sample, layout, fillers)
    require_no_filler(fillers)
    return scores


def require_no_filler(fillers: Fillers) -> None:
    require(not fillers.values, f"{setting('filler')} is for a table of pairs. In a matrix, put -inf in its place.")


def _array_scores(source: Any, sample: Sample, layout: Layout, pool: Pool) -> Scores | None:
    """Read a matrix or factors. Return None for anything else."""
    if isinstance(source, str | PathLike):
        return _from_file(Path(source), sample, pool) if Path(source).suffix.lower() in (".npy", ".npz") else None
    if isinstance(source, np.ndarray):
        return matrix_scores(source, _UNNAMED, "The matrix", sample, pool)
    if hasattr(source, "tocsr"):
        return sparse_scores(source, _UNNAMED, "The matrix", sample)
    if isinstance(source, Mapping) and any(key in source for key in _FACTOR_KEYS):
        return _factor_scores(source, _UNNAMED, "The mapping", sample)
    if hasattr(source, "iloc"):
        if source.ndim == 2 and is_wide(source, layout):
            return wide_frame_scores(source, sample, pool)
    elif all(hasattr(source, key) for key in _FACTOR_KEYS):
        return _factor_scores(
            {key: getattr(source, key, None) for key in _FACTOR_ARRAYS}, _UNNAMED, "The model", sample
        )
    return None


def _from_file(path: Path, sample: Sample, pool: Pool) -> Scores:
    if not path.is_file():
        raise FairrecError(f"There is no file {path}. Check the path.")
    if path.suffix.lower() == ".npz":
        return _from_archive(path, sample)
    try:
        matrix = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError) as error:
        raise FairrecError(f"Cannot read {path} as a matrix of numbers ({error}). Save one with numpy.save.") from error
    return matrix_scores(matrix, path.stem, str(path), sample, pool)


@contextmanager
def opened_archive(path: Path) -> Iterator[Any]:
    """Yield an `.npz` file. Nothing is unpickled, so ids must have been saved as numbers or as text."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            yield archive
    except (EOFError, LookupError, OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise FairrecError(
            f"Cannot read {path} ({error}). Save arrays of numbers or of text, not of objects, with numpy.savez."
        ) from error


def _from_archive(path: Path, sample: Sample) -> Scores:
    """Read factors or a sparse matrix."""
    with opened_archive(path) as archive:
        require_unpackable(sum(member.file_size for member in archive.zip.infolist()), str(path))
        held, factors = list(archive), {key: archive[key] for key in _FACTOR_ARRAYS if key in archive}
        if not factors and "format" in held:
            sparse = load_npz(path)
    if factors:
        return _factor_scores(factors, path.stem, str(path), sample)
    if "format" in held:
        return sparse_scores(sparse, path.stem, str(path), sample)
    remedy = f"Give a model of fairrec's own as {setting('model')}." if "header" in held else "Save one or the other."
    raise FairrecError(f"{path} holds neither a SciPy sparse matrix nor {' and '.join(_FACTOR_KEYS)}. {remedy}")


def _table_scores(source: Source, name: str, sample: Sample, layout: Layout, fillers: Fillers) -> Scores:
    """Read the columns `user, item, relevance`. A pair without a row, or without a score, is never shown."""
    table, column, user, item, score = read_scored_rows(source, layout, fillers)
    if score.max() > 1:  # only a high filler can void a floor on utility
        fillers.require_no_other(table, column, score, [np.sort(score[score > 0])])
    require_one_set_of_scores(table, user, item, [column, *map(table.peek, ("user", "item", "position"))])
    candidates, negative = candidates_of(user, item, score, table.where)
    users = np.repeat(np.arange(len(user.names), dtype=np.int32), np.diff(candidates.offsets))
    digest = fingerprint(json.dumps([user.names, item.names]), users, candidates.items, candidates.values)
    return from_candidates(name, digest, candidates, (user.names, item.names), negative, sample)


class ScoredRows(NamedTuple):
    """The rows of a table that have a score. A user without any is still among the names, and gets no list."""

    table: Table
    column: int
    """That of the scores."""
    user: Categorical
    item: Categorical
    score: Floats


def read_scored_rows(source: Source, layout: Layout, fillers: Fillers) -> ScoredRows:
    table = read_table(source, layout, SCORE_ROLES)
    user, item = table.ids(table.need("user")), table.ids(table.need("item"))
    column = table.need("relevance")
    score = read_scores_of_rows(table, column)
    is_scored = (score > -np.inf) & ~fillers.among(score)
    account_for_unscored(table, is_scored)
    if not is_scored.all():
        table, score = table.take(np.flatnonzero(is_scored)), score[is_scored]
        user, item = Categorical(user.codes[is_scored], user.names), item.take(is_scored)
    if len(score):
        require_no_ranks(table, column, score, user.codes)
    return ScoredRows(table, column, user, item, score)


def require_one_set_of_scores(table: Table, user: Categorical, item: Categorical, used: list[int | None]) -> None:
    require_unmerged(table, user.codes, item.codes, used, "Keep the rows of one of its values.", are_lists=False)


def candidates_of(
    user: Categorical, item: Categorical, score: Floats, where: Callable[[int], str]
) -> tuple[Candidates, str | None]:
    """Return each user's candidates, and where a negative score stands, if any does. `where` names a row's place."""

    def pair_at(row: int) -> str:
        return f"{where(row)}: user {user.at(row)!r} and item {item.at(row)!r}"

    if not (candidates := sort_rows(user.codes, item.codes, score, (len(user.names), len(item.names)))):
        row = first_repeat(user.codes, item.codes) or 0
        raise FairrecError(f"{pair_at(row)} appear again. Keep one row for each pair.")
    negative = f"{pair_at(int(score.argmin()))} have the score {score.min():g}" if score.min(initial=0) < 0 else None
    return candidates, negative


def _factor_scores(arrays: Mapping[str, Any], name: str, title: str, sample: Sample) -> Scores:
    """Take `user_factors` and `item_factors`, with `user_ids` and `item_ids` if they are there."""
    user_factors, item_factors = (checked_factors(arrays, key, title) for key in _FACTOR_KEYS)
    require_same_factors(user_factors, item_factors, title)
    user_ids, item_ids = (
        factor_ids(arrays, "user", len(user_factors), title),
        factor_ids(arrays, "item", len(item_factors), title),
    )
    users = sample.pick_users(user_ids)
    items = sample.pick_items(item_factors @ user_factors.sum(axis=0, dtype=np.float64))
    return Scores(
        name=name,
        fingerprint=fingerprint(json.dumps([user_ids, item_ids]), user_factors, item_factors),
        values=FactorScores(user_factors[users], np.ascontiguousarray(item_factors[items].T, np.float64)),
        user_ids=ids_at(user_ids, users),
        item_ids=ids_at(item_ids, items),
        source_shape=(len(user_ids), len(item_ids)),
    )


def require_same_factors(user_factors: Floats, item_factors: Floats, title: str) -> None:
    if user_factors.shape[1] != item_factors.shape[1]:
        raise FairrecError(
            f"{title} has {user_factors.shape[1]} factors for a user and {item_factors.shape[1]} for an item. "
            "Give each a row of the same length."
        )


def checked_factors(arrays: Mapping[str, Any], key: str, title: str, first_row: int = 0) -> Floats:
    if arrays.get(key) is None:
        raise FairrecError(f"{title} has no {key}. Factors come as both {' and '.join(_FACTOR_KEYS)}.")
    factors = np.asarray(arrays[key])
    if factors.ndim != 2 or not factors.size or factors.dtype.kind not in "fiu":
        raise FairrecError(
            f"{title}: {key} must have a row of numbers each, not {factors.dtype} of shape {factors.shape}."
        )
    for row in np.flatnonzero(~(np.abs(factors) < _LARGEST_FACTOR).all(axis=1))[:1]:
        raise FairrecError(f"{title}: row {first_row + row} of {key} is not finite, or is huge. Train the model again.")
    return factors


def factor_ids(arrays: Mapping[str, Any], owner: str, count: int, title: str) -> list[str]:
    if (labels := arrays.get(f"{owner}_ids")) is None:
        return numbered(count)
    if np.shape(labels) != (count,):
        raise FairrecError(f"{title} has {count:,} rows of {owner}_factors, and must have as many {owner}_ids.")
    return as_ids(np.asarray(labels), title, owner)
