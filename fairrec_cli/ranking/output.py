"""Policies and lists as tables: to be written as CSV, Parquet and the like, or as a TREC run."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from ..measure.impressions import Impressions
from ..runtime import progress
from ..runtime.errors import FairrecError
from ..tables.files import atomic_write
from ..tables.writing import TABLE_SUFFIXES, id_column, write_delimited, write_table
from .market import Market
from .relevance import pieces_of
from .shard import Handle, Shards
from .uniform import Uniform, uniform_rows

LIST_SUFFIXES = (*TABLE_SUFFIXES, ".trec")
_ROWS_PER_PART = 1 << 18


def tables_of_policy(shards: Shards, policy: Handle) -> Iterator[pa.Table]:
    """Yield `user, item, position, probability` in parts, without the zeros."""
    for rows, columns in _parts(shards, policy):
        table = pa.table({name: columns[name] for name in ("user", "item", "position")})
        yield table.append_column("probability", [rows.row_probability])


def tables_of_lists(shards: Shards, lists: Handle) -> Iterator[pa.Table]:
    """Yield `user, position, item` in parts."""
    for _, columns in _parts(shards, lists):
        yield pa.table(columns | {"position": columns["position"].cast(pa.int64())})


def _parts(shards: Shards, policy: Handle) -> Iterator[tuple[Impressions, dict[str, pa.Array]]]:
    market, whole = shards.market, shards.gather(policy)
    user_ids, item_ids = (pa.array(ids, pa.large_string()) for ids in _ids(market))
    if isinstance(whole, Uniform):
        pieces = pieces_of(market.relevance)
        parts = (replace(uniform_rows(piece.read(), len(shards.curve)), user=piece.users) for piece in pieces)
    else:
        parts = (part.where(part.row_probability > 0) for part in whole.parts(_ROWS_PER_PART))
    for rows in parts:
        user, item = id_column(user_ids, rows.row_user), id_column(item_ids, rows.item)
        yield rows, {"user": user, "position": pa.array(rows.position + 1), "item": item}
        progress.advance()


def _ids(market: Market) -> tuple[list[str], list[str]]:
    return market.population.user_ids, market.population.item_ids[: None if market.rules else market.items]


def require_listable(market: Market, path: Path) -> None:
    """Refuse ids that the file's format cannot hold."""
    if path.suffix.lower() == ".trec":
        for name in (name for ids in _ids(market) for name in filter(re.compile(r'[\s"]').search, ids)):
            raise FairrecError(f"A TREC run cannot hold the space or quote in the id {name!r}. Write CSV or Parquet.")
        for name in (name for name in market.population.user_ids if name.startswith("#")):
            raise FairrecError(f"In a TREC run, the lines of user {name!r} would be comments. Write CSV or Parquet.")


def write_lists(shards: Shards, lists: Handle, path: Path, method: str) -> None:
    """Write one list for each user. A TREC run is tagged with the method."""

    def as_run(part: pa.Table) -> pa.Table:
        score = len(shards.curve) + 1 - part["position"].to_numpy()
        constant, tag = (pa.repeat(text, len(part)) for text in ("Q0", f"fairrec-{method}"))
        return pa.table([part["user"], constant, part["item"], part["position"], score, tag], list("123456"))

    if path.suffix.lower() != ".trec":
        write_table(path, tables_of_lists(shards, lists))
        return
    with atomic_write(path) as file:
        write_delimited(file, map(as_run, tables_of_lists(shards, lists)), " ", header=False)
