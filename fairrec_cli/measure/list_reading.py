"""Read anyone's lists: by position or rank, by score, as a TREC run, or as a policy with probabilities."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..data.pairs import pair_keys
from ..runtime import progress
from ..runtime.arrays import Categorical, Floats, Ints, Mask, tally
from ..runtime.errors import FairrecError, setting
from ..runtime.pool import Pool
from ..tables.columns import Layout
from ..tables.reading import Source, read_table
from ..tables.table import Table
from .order_checks import check_other_ranks, check_zeros
from .score_order import order_by_score, score_column, stable_order

_LAST_POSITION = 2**30
_SLACK = 1e-4
"""How far past 1 the probabilities in a file may add up, as they may have been rounded."""


@dataclass(frozen=True)
class Lists:
    """The rows of a table of lists, sorted by user, then by request, and then by position."""

    name: str
    user: Categorical
    item: Categorical
    position: Ints
    """From 0."""
    probability: Floats | None = None
    """None for lists, and one for each row of a policy."""
    repeat: Mask | None = None
    """The rows whose item their list has at an earlier position too. None if there is no such row."""
    per_user: Ints | None = None
    """How many lists each of `user.names` has. None if all have one."""
    columns: Sequence[str] = ()
    """All that the table has."""


def read_lists(source: Source, layout: Layout, allow_repeats: bool = False) -> Lists:
    """Read lists or a policy. A position or rank decides the order, or else a score does, as always in a TREC run.

    A list cannot have two items at one position. Only with `allow_repeats` may it have an item twice, and may a user
    have a list for each value of a column `request`.
    """
    table = read_list_table(source, layout)
    return _as_lists(table, _ids(table, "user"), _ids(table, "item"), allow_repeats)


def read_list_table(source: Source, layout: Layout) -> Table:
    """Read a table that should hold lists, without yet making sense of its rows."""
    table = read_table(source, layout, ("user", "item", "position", "probability"))
    if table.trec and layout.named("position") == "rank":
        progress.warn(f"{table.name} is a TREC run, so it goes by its scores, not by {setting('position_column')}.")
    return table


def lists_side_by_side(tables: Sequence[Table], pool: Pool) -> list[Lists]:
    """Return what `read_lists` finds in each table, with repeats allowed. Every column of ids is a job of its own."""
    ids = pool.place([partial(_ids, table, role) for table in tables for role in ("user", "item")])(operator.call)
    parts = zip(tables, ids[::2], ids[1::2], strict=True)
    return pool.place([partial(_as_lists, *part, allow_repeats=True) for part in parts])(operator.call)


def _ids(table: Table, role: str) -> Categorical:
    return table.ids(table.need(role))


def _as_lists(table: Table, user: Categorical, item: Categorical, allow_repeats: bool) -> Lists:
    owner, per_user = _by_request(table, user) if allow_repeats else (user, None)
    if table.trec or (column := table.find("position")) is None:
        column = score_column(table)
        rows, position = order_by_score(table, column, owner, item)
        probability = None
    else:
        position, probability = _positions(table, column, owner), _probabilities(table)
        if table.flagged("score") is not None:
            progress.warn(f"{table.name} goes by its {table.columns[column]!r}, not by {setting('score_column')}.")
        if probability is not None:
            _require_policy(table, owner, item, position, probability)
        rows = _order_by_position(table, owner, item, position, allow_repeats, probability is not None)
        position, probability = position[rows], None if probability is None else probability[rows]
    user, item = Categorical(user.codes.take(rows), user.names), Categorical(item.codes.take(rows), item.names)
    in_list = user.codes if per_user is None else owner.codes[rows]
    if probability is None and not table.trec and table.flagged("position") is None:
        used = [column, *map(table.peek, ("user", "item", "request", "score"))]
        check_other_ranks(table, column, used, rows, in_list)
    repeat = _repeats(in_list, item.codes) if probability is None else None
    if repeat is not None and not allow_repeats:
        row = int(repeat.argmax())
        raise _overfull(table, int(rows[row]), user.at(row), item.at(row), position[row], "item")
    return Lists(table.name, user, item, position, probability, repeat, per_user, table.columns)


def _by_request(table: Table, user: Categorical) -> tuple[Categorical, Ints | None]:
    """Number the lists, each named after its user. Also return how many each user has, unless that is always one."""
    if (column := table.find("request")) is None:
        return user, None
    lists, of_row = np.unique(pair_keys(user.codes, table.ids(column).codes), return_inverse=True)
    if len(lists) == len(user.names):
        return user, None
    progress.note(
        f"{table.name} has {len(lists):,} lists for {len(user.names):,} users. All count toward exposure, "
        "and a user's NDCG and recall are the means over theirs."
    )
    names = [user.names[code] for code in (lists >> 32).tolist()]
    return Categorical(of_row.astype(np.int32), names), tally(lists >> 32, len(user.names))


def _positions(table: Table, column: int, owner: Categorical) -> Ints:
    """Read positions that count from 1, or from 0 if any is 0, and return them from 0."""
    position = table.numbers(column)
    whole = position.clip(0, _LAST_POSITION).astype(np.int32)
    if (odd := whole != position).any():
        raise table.fault(int(odd.argmax()), column, "positions are whole numbers from 1, or from 0.")
    if whole.min() == 0:
        check_zeros(table, column, owner, whole)
        return whole
    return whole - 1


def _probabilities(table: Table) -> Floats | None:
    if (column := table.find("probability")) is None:
        return None
    probability = table.numbers(column)
    if probability.min() < 0:
        raise table.fault(int(probability.argmin()), column, "a probability cannot be negative.")
    return probability


def _require_policy(table: Table, user: Categorical, item: Categorical, position: Ints, probability: Floats) -> None:
    """Refuse probabilities that add up to over 1 for a user's item or position."""
    for what, other in ("item", item.codes), ("position", position):
        distinct, pair = np.unique(pair_keys(user.codes, other), return_inverse=True)
        if (over := np.bincount(pair, probability)[pair] > 1 + _SLACK).any():
            row = int(np.flatnonzero(over)[-1])
            raise _overfull(table, row, user.at(row), item.at(row), position[row], what)
    if len(distinct) == len(table) and probability.min() < 1 - _SLACK:
        progress.warn(
            f"{table.name} is read as a policy, in which an item is shown only with its probability, though no "
            "position has a second item. If that column is a predicted chance of a click, rename it."
        )


def _overfull(table: Table, row: int, user: str, item: str, position: int, what: str) -> FairrecError:
    return FairrecError(
        f"{table.where(row)}: user {user!r} has the same {what} more than once, or with probabilities that add up "
        f"to more than 1 (item {item!r}, position {position + 1}). Mend the file, so that it is one list."
    )


def _order_by_position(
    table: Table, user: Categorical, item: Categorical, position: Ints, allow_copies: bool, is_policy: bool
) -> Ints:
    """Return the rows in order of user and position, without any that only copy another."""
    keys = pair_keys(user.codes, position)
    if is_policy:
        return np.lexsort((item.codes, keys))
    rows = stable_order(user.codes)
    if (np.diff(keys[rows]) > 0).all():
        return rows
    rows = np.argsort(keys)
    again = np.flatnonzero(np.diff(keys[rows]) == 0) + 1
    clashes = again[item.codes[rows[again]] != item.codes[rows[again - 1]]] if allow_copies else again
    if len(clashes):
        row = int(np.flatnonzero(keys == keys[rows[clashes[0]]])[-1])
        raise _overfull(table, row, user.at(row), item.at(row), position[row], "position")
    if len(again):
        progress.warn(f"{len(again):,} rows of {table.name} repeat an item at the same position, and count once.")
    return np.delete(rows, again)


def _repeats(user: Ints, item: Ints) -> Mask | None:
    """Return which rows have the pair of an earlier row, or None if none has."""
    keys = pair_keys(user, item)
    keys.sort()
    if not (keys[1:] == keys[:-1]).any():
        return None
    repeat = np.ones(len(user), bool)
    repeat[np.unique(pair_keys(user, item), return_index=True)[1]] = False
    return repeat
