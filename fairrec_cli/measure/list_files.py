"""Read anyone's lists: by position or rank, by score, as a TREC run, or as a policy with probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..data.ids import places
from ..data.pairs import pair_keys
from ..runtime import notices
from ..runtime.arrays import Categorical, Floats, Ints, Mask, compact, tally
from ..runtime.errors import FairrecError, setting
from ..runtime.hashing import fingerprint
from ..runtime.pool import Pool, all_at_once
from ..tables.columns import Layout
from ..tables.reading import Source, read_table
from ..tables.table import Table
from .impressions import Impressions
from .list_order import check_zeros, order_by_score, require_no_other_ranks, score_column, stable_order
from .population import Population

_LAST_POSITION = 2**30
_SLACK = 1e-4
"""How far past 1 the probabilities in a file may add up, as they may have been rounded."""


@dataclass(frozen=True)
class ListFile:
    """The lists of a table, by user and then by request. Their users and items are places among its own ids."""

    name: str
    user_ids: list[str]
    item_ids: list[str]
    shown: Impressions
    columns: Sequence[str]
    """All that the table has."""

    def among(self, population: Population) -> Impressions:
        """Return the lists with the population's numbers for users and items, or -1 for one that it lacks."""
        user = places(self.user_ids, population.user_ids)
        item = places(self.item_ids, population.item_ids + population.outside_ids)
        return replace(self.shown, user=user.take(self.shown.user), item=item.take(self.shown.item))

    def top(self, positions: int) -> "ListFile":
        """Keep what is shown within the first positions, just as if the file held nothing else. All its users stay."""
        kept = self.shown.position < positions
        if self.shown.probability is not None:
            kept &= self.shown.probability > 0
        if kept.all():
            return self
        if not kept.any():
            raise FairrecError(f"{self.name} shows nothing within {positions:,} positions. Check the file.")
        shown = self.shown.where(kept)
        item = compact(Categorical(shown.item, self.item_ids))
        return replace(self, item_ids=item.names, shown=replace(shown, item=item.codes))

    @property
    def fingerprint(self) -> str:
        """A digest of what the file shows, whatever the order of its rows."""
        shown, users = self.shown, len(self.user_ids)
        lists_each = tally(shown.user, users) if len(shown.user) > users else None
        return fingerprint(
            *("\0".join(self.user_ids), shown.row_user.astype(np.int32, copy=False)),
            *("\0".join(self.item_ids), shown.item.astype(np.int32, copy=False)),
            *(column for column in (shown.position, shown.probability, lists_each) if column is not None),
        )


def read_lists(source: Source, layout: Layout) -> ListFile:
    """Read one list for each user, or a policy, in which no item may stand twice."""
    table = read_list_table(source, layout)
    return _as_lists(table, _ids(table, "user"), _ids(table, "item"), is_log=False)


def read_list_table(source: Source, layout: Layout) -> Table:
    """Read a table that should hold lists, without yet making sense of its rows."""
    table = read_table(source, layout, ("user", "item", "position", "probability"))
    if table.trec and layout.named("position") == "rank":
        notices.no_effect(setting("position_column"), f"{table.name} is a TREC run, and goes by its scores")
    return table


def lists_in(tables: Sequence[Table], pool: Pool) -> list[ListFile]:
    """Return the lists of each table, as they were logged: with any repeats, and one for each `request` of a user."""
    ids = all_at_once(pool, [partial(_ids, table, role) for table in tables for role in ("user", "item")])
    parts = zip(tables, ids[::2], ids[1::2], strict=True)
    return all_at_once(pool, [partial(_as_lists, *part, is_log=True) for part in parts])


def _ids(table: Table, role: str) -> Categorical:
    return table.ids(table.need(role))


def _as_lists(table: Table, user: Categorical, item: Categorical, is_log: bool) -> ListFile:
    """A position or rank decides the order, or else a score does, as always in a TREC run."""
    request, user_of_list = _requests(table, user, is_log)
    if table.trec or (column := table.find("position")) is None:
        column, probability = score_column(table), None
        rows, position = order_by_score(table, column, request, item)
        if not table.trec and table.flagged("score") is None:
            require_no_other_ranks(table, column, rows, request.codes.take(rows))
    else:
        position, probability = _positions(table, column, request), _probabilities(table)
        if table.flagged("score") is not None:
            notices.no_effect(setting("score_column"), f"{table.name} goes by its {table.columns[column]!r}")
        if probability is not None:
            _require_policy(table, request, item, position, probability)
        rows = _order_by_position(table, request, item, position, is_log, probability is not None)
        position, probability = position[rows], None if probability is None else probability[rows]
    in_list, items = request.codes.take(rows), item.codes.take(rows)
    repeat = _repeats(in_list, items) if probability is None else None
    if repeat is not None and not is_log:
        first = int(repeat.argmax())
        row = int(rows[first])
        raise _overfull(table, row, user.at(row), item.at(row), position[first], "item")
    offsets = in_list.searchsorted(np.arange(len(user_of_list) + 1, dtype=in_list.dtype))
    shown = Impressions(user_of_list, offsets, items, position, probability, repeat=repeat)
    return ListFile(table.name, user.names, item.names, shown, table.columns)


def _requests(table: Table, user: Categorical, is_log: bool) -> tuple[Categorical, Ints]:
    """Number the rows by their lists, each of which is named after its user. Also return the user of each list."""
    if not is_log or (column := table.find("request")) is None:
        return user, np.arange(len(user.names), dtype=np.int32)
    lists, of_row = np.unique(pair_keys(user.codes, table.ids(column).codes), return_inverse=True)
    if len(lists) > len(user.names):
        notices.note(
            "several-lists-each",
            f"{table.name} has {len(lists):,} lists for {len(user.names):,} users. All count toward exposure, "
            "and a user's NDCG and recall are the means over theirs.",
            len(lists),
        )
    user_of_list = (lists >> 32).astype(np.int32)
    return Categorical(of_row.astype(np.int32), [user.names[code] for code in user_of_list.tolist()]), user_of_list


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
        notices.warn(
            "read-as-policy",
            f"{table.name} is read as a policy, in which an item is shown only with its probability, though no "
            "position has a second item. If that column is a predicted chance of a click, rename it.",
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
        text = f"{len(again):,} rows of {table.name} repeat an item at the same position, and count once."
        notices.warn("copied-rows", text, len(again))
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
