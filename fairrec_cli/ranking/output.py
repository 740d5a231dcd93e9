"""Policies and lists as tables: to be written as CSV, Parquet and the like, or as a TREC run."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..data.publishing import is_folder_output, publish_file, publishing_folder, write_part
from ..data.scratch import require_seen_by_workers
from ..measure.impressions import Impressions
from ..runtime import progress
from ..runtime.errors import FairrecError
from ..tables.files import atomic_write
from ..tables.locations import Location
from ..tables.writing import TABLE_SUFFIXES, id_column, write_delimited, write_table
from .large.shards import BucketShard, BucketShards
from .market import Market
from .shard import Handle, Shards

LIST_SUFFIXES = (*TABLE_SUFFIXES, ".trec")


def tables_of_policy(shards: Shards, policy: Handle) -> Iterator[pa.Table]:
    """Yield `user, item, position, probability` in parts, without the zeros."""
    item_ids = pa.array(_ids(shards.market)[1], pa.large_string())
    for rows, user_ids in shards.parts(policy):
        table = _as_table(rows, user_ids, item_ids).select(["user", "item"])
        yield table.append_column("position", [rows.position + 1]).append_column("probability", [rows.row_probability])


def tables_of_lists(shards: Shards, lists: Handle) -> Iterator[pa.Table]:
    """Yield `user, position, item` in parts."""
    item_ids = pa.array(_ids(shards.market)[1], pa.large_string())
    return (_as_table(rows, user_ids, item_ids) for rows, user_ids in shards.parts(lists))


def _as_table(rows: Impressions, user_ids: pa.Array, item_ids: pa.Array) -> pa.Table:
    progress.advance()
    user, item = id_column(user_ids, rows.row_user), id_column(item_ids, rows.item)
    return pa.table({"user": user, "position": rows.position.astype(np.int64) + 1, "item": item})


def _ids(market: Market) -> tuple[list[str], list[str]]:
    return market.population.user_ids, market.population.item_ids[: None if market.rules else market.items]


def is_trec(path: Path | str) -> bool:
    return str(path).lower().endswith(".trec")


def require_listable(market: Market, path: Path | str) -> None:
    """Refuse ids that the file's format cannot hold."""
    if is_trec(path):
        for name in (name for ids in _ids(market) for name in filter(re.compile(r'[\s"]').search, ids)):
            raise FairrecError(f"A TREC run cannot hold the space or quote in the id {name!r}. Write CSV or Parquet.")
        for name in (name for name in market.population.user_ids if name.startswith("#")):
            raise FairrecError(f"In a TREC run, the lines of user {name!r} would be comments. Write CSV or Parquet.")


def write_lists(shards: Shards, lists: Handle, path: Path | str, method: str) -> None:
    """Write one list for each user. A TREC run is tagged with the method."""

    def as_run(part: pa.Table) -> pa.Table:
        score = len(shards.curve) + 1 - part["position"].to_numpy()
        constant, tag = (pa.repeat(text, len(part)) for text in ("Q0", f"fairrec-{method}"))
        return pa.table([part["user"], constant, part["item"], part["position"], score, tag], list("123456"))

    if is_folder_output(path):
        with publishing_folder(Location.of(path)) as folder:
            _write_parts(shards, lists, folder)
    elif isinstance(path, str):
        publish_file(Location.of(path), tables_of_lists(shards, lists))
    elif is_trec(path):
        with atomic_write(path) as file:
            write_delimited(file, map(as_run, tables_of_lists(shards, lists)), " ", header=False)
    else:
        write_table(path, tables_of_lists(shards, lists))


def _write_parts(shards: Shards, lists: Handle, folder: Location) -> None:
    """Workers write the lists of their own buckets."""
    if isinstance(shards, BucketShards):
        require_seen_by_workers(folder, shards.pool)
        shards(_write_own_part, lists, pa.array(_ids(shards.market)[1], pa.large_string()), folder)
    else:
        write_part(folder, 0, tables_of_lists(shards, lists))


def _write_own_part(shard: BucketShard, lists: Handle, item_ids: pa.Array, folder: Location) -> None:
    write_part(folder, shard.number, (_as_table(rows, shard.ids, item_ids) for rows in shard.rows_of(lists)))
