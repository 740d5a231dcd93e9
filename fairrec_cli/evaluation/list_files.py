"""Policies and lists as tables: ours out, and anyone's in."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..data.ratings import pair_keys
from ..ranking.policy import Placements, Policy
from ..ranking.relevance import entries
from ..runtime import progress
from ..runtime.arrays import Floats, Ints, Json, Mask
from ..runtime.errors import FairrecError
from ..runtime.hashing import fingerprint
from ..runtime.spelling import setting
from ..tables.columns import Layout
from ..tables.files import atomic_write
from ..tables.reading import Source, read_table
from ..tables.table import Table
from ..tables.unpack import format_suffix, inner_path
from ..tables.writing import TABLE_SUFFIXES, id_column, write_delimited, write_table
from .markets import NamedMarket

LIST_SUFFIXES = (*TABLE_SUFFIXES, ".trec")
_USERS_PER_PART = 1 << 15
_SLACK = 1e-4
"""How far past 1 the probabilities in a file may add up, as they may have been rounded."""


def policy_tables(catalogue: NamedMarket, policy: Policy) -> Iterator[pa.Table]:
    user_ids, item_ids = (pa.array(ids, pa.large_string()) for ids in (catalogue.user_ids, catalogue.item_ids))
    for users, piece in catalogue.market.pieces():
        x = policy.take(users).placements(piece.relevance.read(), piece.positions)
        rows = x.probability > 0
        ids = {"user": id_column(user_ids, users[x.user[rows]]), "item": id_column(item_ids, x.item[rows])}
        yield pa.table(ids | {"position": x.position[rows] + 1, "probability": x.probability[rows]})


def list_tables(catalogue: NamedMarket, lists: Ints) -> Iterator[pa.Table]:
    user_ids, item_ids = (pa.array(ids, pa.large_string()) for ids in (catalogue.user_ids, catalogue.item_ids))
    for start in range(0, len(lists), _USERS_PER_PART):
        part = lists[start : start + _USERS_PER_PART]
        user, position = np.nonzero(part >= 0)
        item = id_column(item_ids, part[user, position])
        yield pa.table({"user": id_column(user_ids, user + start), "position": position + 1, "item": item})
        progress.advance()


def require_listable(catalogue: NamedMarket, path: Path) -> None:
    if path.suffix.lower() == ".trec":
        for name in filter(re.compile(r'[\s"]').search, catalogue.user_ids + catalogue.item_ids):
            raise FairrecError(f"A TREC run cannot hold the space or quote in the id {name!r}. Write CSV or Parquet.")


def write_lists(catalogue: NamedMarket, lists: Ints, path: Path, method: str) -> None:
    def as_run(part: pa.Table) -> pa.Table:
        score = lists.shape[1] + 1 - part["position"].to_numpy()
        constant, tag = (pa.repeat(text, len(part)) for text in ("Q0", f"fairrec-{method}"))
        return pa.table([part["user"], constant, part["item"], part["position"], score, tag], list("123456"))

    if path.suffix.lower() != ".trec":
        write_table(path, list_tables(catalogue, lists))
        return
    with atomic_write(path) as file:
        write_delimited(file, map(as_run, list_tables(catalogue, lists)), " ", header=False)


def read_policy(source: Source, catalogue: NamedMarket, layout: Layout) -> tuple[Placements, Json]:
    """Read lists or a policy. Return the part that lies in the market, and a label for its record."""
    table = _read(source, layout)
    user, item = table.ids(table.need("user")), table.ids(table.need("item"))
    position = table.numbers(table.need("position"))
    if (odd := (position < 1) | (position > 2**30) | (position % 1 != 0)).any():
        raise table.fault(int(odd.argmax()), table.need("position"), "positions are whole numbers from 1.")
    column = table.find("probability")
    probability = np.ones(len(table)) if column is None else table.numbers(column)
    if column is not None and probability.min() < 0:
        raise table.fault(int(probability.argmin()), column, "a probability cannot be negative.")
    place = position.astype(np.int32) - 1
    for other, what in (item.codes, "the same item"), (place, "the same position"):
        pair = np.unique(pair_keys(user.codes, other), return_inverse=True)[1]
        if (over := np.bincount(pair, probability)[pair] > 1 + _SLACK).any():
            row = int(np.flatnonzero(over)[-1])
            raise FairrecError(
                f"{table.where(row)}: user {user.at(row)!r} has {what} more than once, or with probabilities "
                f"that add up to more than 1 (item {item.at(row)!r}, position {place[row] + 1}). Mend the file."
            )
    who, shown = user.index_in(catalogue.user_ids), item.index_in(catalogue.item_ids)
    policy = _within_market(catalogue, table.name, who, shown, place, probability)
    name = inner_path(Path(source)).name if isinstance(source, str | Path) else "DataFrame"
    return policy, {"file": name, "file_fingerprint": fingerprint(*vars(policy).values())}


def _read(source: Source, layout: Layout) -> Table:
    if isinstance(source, str | Path) and format_suffix(Path(source)) == ".trec":
        table = read_table(source, Layout(layout.encoding, layout.separator), ())
        if len(table.columns) != 6:
            raise FairrecError(f"{table.name} is not a TREC run, which has six fields a line.")
        return replace(table, data=table.data.select([0, 2, 3]).rename_columns(["user", "item", "position"]))
    return read_table(source, layout, ("position", "user", "item", "probability"))


def _within_market(
    catalogue: NamedMarket, name: str, user: Ints, item: Ints, position: Ints, probability: Floats
) -> Placements:
    market, kept = catalogue.market, np.ones(len(user), bool)
    for fits, why in (
        (user >= 0, "their users are not in this market"),
        (item >= 0, "their items are not in this market"),
        (position < market.positions, f"they lie past {setting('positions')}"),
        (_allowed(catalogue, user, item), "their pairs may not be shown"),
    ):
        if dropped := int((kept & ~fits).sum()):
            progress.warn(f"{dropped:,} rows of {name} count for nothing, as {why}.")
        kept &= fits
    if not kept.any():
        raise FairrecError(
            f"No row of {name} can be shown in this market. Check the ids, {setting('users')} and {setting('items')}."
        )
    policy = Placements.from_entries(market.users, user[kept], item[kept], position[kept], probability[kept])
    if without := int((np.diff(policy.offsets) == 0).sum()):
        progress.warn(f"{name} shows nothing to {without:,} of the market's {market.users:,} users.")
    return policy


def _allowed(catalogue: NamedMarket, user: Ints, item: Ints) -> Mask:
    order, allowed = np.argsort(user), np.zeros(len(user), bool)
    in_order = user[order]
    for users, piece in catalogue.market.pieces():
        rows = order[in_order.searchsorted(users[0]) : in_order.searchsorted(users[-1], "right")]
        pairs = pair_keys(*entries(piece.relevance.read())[:2])
        if len(pairs):
            asked = pair_keys(user[rows] - users[0], item[rows])
            allowed[rows] = pairs.take(pairs.searchsorted(asked), mode="clip") == asked
    return allowed
