"""Read anyone's lists: by position or rank, by score, as a TREC run, or as a policy with probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...data.ratings import pair_keys
from ...runtime import progress
from ...runtime.arrays import Floats, Ints, Mask, offsets_of, tally
from ...runtime.errors import FairrecError
from ...runtime.spelling import setting
from ...tables.columns import Layout
from ...tables.reading import Source, read_table
from ...tables.table import Categorical, Table
from .order_checks import check_other_ranks, check_scores, check_zeros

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
    table = read_table(source, layout, ("user", "item", "position", "probability"))
    user, item = table.ids(table.need("user")), table.ids(table.need("item"))
    owner, per_user = _by_request(table, user) if allow_repeats else (user, None)
    if table.trec or (column := table.find("position")) is None:
        if table.trec and layout.named("position") == "rank":
            progress.warn(f"{table.name} is a TREC run, so it goes by its scores, not by {setting('position_column')}.")
        column = _score_column(table)
        rows, position = _order_by_score(table, column, owner, item)
        probability = None
    else:
        position, probability = _positions(table, column, owner), _probabilities(table)
        if table.flagged("score") is not None:
            progress.warn(f"{table.name} goes by its {table.columns[column]!r}, not by {setting('score_column')}.")
        if probability is not None:
            _require_policy(table, owner, item, position, probability)
        rows = _order_by_position(table, owner, item, position, allow_repeats, probability is not None)
        position, probability = position[rows], None if probability is None else probability[rows]
    user, item = Categorical(user.codes[rows], user.names), Categorical(item.codes[rows], item.names)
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
    rows = _stable_order(user.codes)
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


def _score_column(table: Table) -> int:
    """Return the column that orders lists without a position, and refuse a table that has none."""
    if (column := table.find("score")) is not None:
        return column
    has = f"It has: {', '.join(table.columns[:30])}." if table.has_header else "Its columns go by number, from 1."
    raise FairrecError(
        f"{table.name} has no position column, nor a rank or score to order its lists by. {has} "
        f"Name one with {setting('position_column')} if the lowest goes first, "
        f"or with {setting('score_column')} if the highest does."
    )


def _order_by_score(table: Table, column: int, user: Categorical, item: Categorical) -> tuple[Ints, Ints]:
    """Return the rows in order of user and falling score, and the position of each in that order.

    Among equal scores the id that sorts last as text comes first. That is trec_eval's rule, and no order of the rows
    changes it.
    """
    score, rows = table.numbers(column), _stable_order(user.codes)
    same_user = np.diff(user.codes[rows]) == 0
    if (same_user & ((steps := np.diff(score[rows])) > 0)).any():
        falling = np.argsort(-score)
        rows = falling[_stable_order(user.codes[falling])]
        steps = np.diff(score[rows])
    if (tied := same_user & (steps == 0)).any():
        _break_ties(rows, tied, item)
        progress.warn(
            f"{len(np.unique(user.codes[rows[1:][tied]])):,} lists of {table.name} have items with equal scores. "
            "These go by falling id, as in trec_eval. Give positions in place of scores to fix their order."
        )
    if not table.trec:
        check_scores(table, column, score[rows], user.codes[rows])
    lengths = tally(user.codes, len(user.names))
    return rows, (np.arange(len(rows)) - np.repeat(offsets_of(lengths)[:-1], lengths)).astype(np.int32)


def _break_ties(rows: Ints, tied: Mask, item: Categorical) -> None:
    """Sort each run of tied rows by falling id, in place. `tied[k]` says that `rows[k]` and `rows[k + 1]` are tied."""
    follows = np.append(False, tied)
    in_run = np.flatnonzero(follows | np.append(tied, False))
    text_rank = np.asarray(pc.rank(pa.array(item.names, pa.large_string()), "descending")).astype(np.int32)
    keys = pair_keys(np.cumsum(~follows[in_run]), text_rank[item.codes[rows[in_run]]])
    rows[in_run] = rows[in_run[np.argsort(keys)]]


def _stable_order(codes: Ints) -> Ints:
    """`np.argsort(codes, kind="stable")`, but faster: each run of equal codes is sorted as one key."""
    offsets = np.flatnonzero(np.concatenate(([True], codes[1:] != codes[:-1], [True])))
    keys = pair_keys(codes[offsets[:-1]], np.arange(len(offsets) - 1, dtype=np.int32))
    keys.sort()
    runs = keys & 0xFFFFFFFF
    lengths = np.diff(offsets)[runs]
    return np.repeat(offsets[runs] - offsets_of(lengths)[:-1], lengths) + np.arange(len(codes))


def _repeats(user: Ints, item: Ints) -> Mask | None:
    """Return which rows have the pair of an earlier row, or None if none has."""
    keys = pair_keys(user, item)
    keys.sort()
    if not (keys[1:] == keys[:-1]).any():
        return None
    repeat = np.ones(len(user), bool)
    repeat[np.unique(pair_keys(user, item), return_index=True)[1]] = False
    return repeat
