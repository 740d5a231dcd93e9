"""Policies and lists as tables: to be written as CSV, Parquet and the like, or as a TREC run."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..ranking.policy import Policy
from ..runtime import progress
from ..runtime.arrays import Ints
from ..runtime.errors import FairrecError
from ..tables.files import atomic_write
from ..tables.writing import TABLE_SUFFIXES, id_column, write_delimited, write_table
from .markets.named_market import NamedMarket

LIST_SUFFIXES = (*TABLE_SUFFIXES, ".trec")
_USERS_PER_PART = 1 << 15


def policy_tables(named: NamedMarket, policy: Policy) -> Iterator[pa.Table]:
    user_ids, item_ids = (pa.array(ids, pa.large_string()) for ids in (named.user_ids, named.item_ids))
    for users, piece in named.market.pieces():
        x = policy.take(users).placements(piece.relevance.read(), piece.positions)
        rows = x.probability > 0
        ids = {"user": id_column(user_ids, users[x.user[rows]]), "item": id_column(item_ids, x.item[rows])}
        yield pa.table(ids | {"position": x.position[rows] + 1, "probability": x.probability[rows]})


def list_tables(named: NamedMarket, lists: Ints) -> Iterator[pa.Table]:
    user_ids, item_ids = (pa.array(ids, pa.large_string()) for ids in (named.user_ids, named.item_ids))
    for start in range(0, len(lists), _USERS_PER_PART):
        part = lists[start : start + _USERS_PER_PART]
        user, position = np.nonzero(part >= 0)
        item = id_column(item_ids, part[user, position])
        yield pa.table({"user": id_column(user_ids, user + start), "position": position + 1, "item": item})
        progress.advance()


def require_listable(named: NamedMarket, path: Path) -> None:
    if path.suffix.lower() == ".trec":
        for name in filter(re.compile(r'[\s"]').search, named.user_ids + named.item_ids):
            raise FairrecError(f"A TREC run cannot hold the space or quote in the id {name!r}. Write CSV or Parquet.")


def write_lists(named: NamedMarket, lists: Ints, path: Path, method: str) -> None:
    def as_run(part: pa.Table) -> pa.Table:
        score = lists.shape[1] + 1 - part["position"].to_numpy()
        constant, tag = (pa.repeat(text, len(part)) for text in ("Q0", f"fairrec-{method}"))
        return pa.table([part["user"], constant, part["item"], part["position"], score, tag], list("123456"))

    if path.suffix.lower() != ".trec":
        write_table(path, list_tables(named, lists))
        return
    with atomic_write(path) as file:
        write_delimited(file, map(as_run, list_tables(named, lists)), " ", header=False)
