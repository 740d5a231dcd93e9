"""The rows of a table of lists, their order by score, and signs that it is not the one their maker meant."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.merged_lists import require_unmerged
from ..data.pairs import pair_keys
from ..data.score_column import account_for_unscored, counts_places, read_scores_of_rows, require_no_ranks
from ..runtime import notices
from ..runtime.arrays import Categorical, Floats, Ints, Mask, offsets_of
from ..runtime.errors import FairrecError, setting
from ..runtime.postponed import about_all
from ..tables.table import Table
from ..tables.values import looks_like_number


class ListRows(NamedTuple):
    """A table of lists, with the list and the item of each row."""

    table: Table
    owner: Categorical
    """Each list is named after its user. Some may have no rows."""
    item: Categorical
    as_logged: bool
    """Whether a user may have a list for each `request`, and a list may repeat an item."""

    def where(self, kept: Mask) -> "ListRows":
        """Return some of the rows, with only their items, but with all the lists."""
        if kept.all():
            return self
        owner = Categorical(self.owner.codes[kept], self.owner.names)
        return ListRows(self.table.take(np.flatnonzero(kept)), owner, self.item.take(kept), self.as_logged)

    @property
    def how_to_separate(self) -> str:
        """What to do with a table that has several lists for a user."""
        if not self.as_logged:
            return "Give a file with one list for each user."
        compare = f"To compare sets of lists, name the column that tells those apart with {setting('by')}."
        if self.table.trec or self.table.peek("request") is not None:
            return compare
        return (
            f"If a user was shown several lists, give the column that tells them apart the header 'request'. {compare}"
        )

    def require_unmerged(self, once_each: Ints, order_column: int) -> None:
        """Refuse a column that tells a user's lists apart. `once_each` has each row's position or item."""
        roles = "user", "item", "position", "score", "probability"
        used = [order_column, *map(self.table.peek, roles)]
        require_unmerged(self.table, self.owner.codes, once_each, used, self.how_to_separate)

    def repeated(self, row: int, what: str, position: int, remedy: str) -> FairrecError:
        """Return the error for a row whose list has its `item` or its `position` already."""
        return FairrecError(
            f"{self.table.where(row)}: user {self.owner.at(row)!r} has the same {what} more than once "
            f"(item {self.item.at(row)!r}, position {position + 1}). {remedy}"
        )


class Order(NamedTuple):
    """The rows that are shown, by list and then by position."""

    rows: ListRows
    order: Ints
    """Places among those rows. The columns below are in this order."""
    position: Ints
    probability: Floats | None = None

    @staticmethod
    def of_none(rows: ListRows) -> "Order":
        """One bucket of a table's users may be shown nothing."""
        return Order(rows, rows.item.codes, rows.item.codes)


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


def order_by_score(rows: ListRows) -> Order:
    """Put rows in the order of their scores, highest first. Those without a score are left out."""
    column = _score_column(rows.table)
    score = read_scores_of_rows(rows.table, column)
    is_scored = score > -np.inf
    account_for_unscored(rows.table, is_scored)
    rows, score = rows.where(is_scored), score[is_scored]
    if not len(score):
        return Order.of_none(rows)
    require_no_ranks(rows.table, column, score, rows.owner.codes, f"name it with {setting('position_column')}")
    ordered = order_by_key(rows, column, score)
    if not rows.table.trec and rows.table.flagged("score") is None:
        _require_no_other_order(rows.table, column, ordered.order, rows.owner.codes.take(ordered.order))
    return ordered


def order_by_key(rows: ListRows, column: int, key: Floats) -> Order:
    """Put rows in the order of a number from a column, highest first.

    Among equal numbers the id that sorts last as text comes first. That is trec_eval's rule, and no order of the rows
    changes it.
    """
    table, owner, item, _ = rows
    rows.require_unmerged(item.codes, column)
    order = stable_order(owner.codes)
    in_list = owner.codes.take(order)
    same_list = in_list[1:] == in_list[:-1]
    if (same_list & ((steps := np.diff(key.take(order))) > 0)).any():
        falling = np.argsort(-key)
        order = falling[stable_order(owner.codes[falling])]
        steps = np.diff(key[order])
    if (tied := same_list & (steps == 0)).any():
        _break_ties(order, tied, item)
        about_all(_warn_of_ties, (table.name, table.columns[column]), len(np.unique(in_list[1:][tied])))
    starts = in_list.searchsorted(np.arange(len(owner.names), dtype=in_list.dtype)).astype(np.int32)
    return Order(rows, order, np.arange(len(order), dtype=np.int32) - starts.take(in_list))


def _warn_of_ties(subject: tuple[str, str], lists: int) -> None:
    table, column = subject
    notices.warn(
        "tied-scores",
        f"{lists:,} lists of {table} have items with the same {column!r}. These go by falling "
        "id, as in trec_eval. To fix their order, give each its own position.",
        lists,
    )


def _break_ties(rows: Ints, tied: Mask, item: Categorical) -> None:
    """Sort each run of tied rows by falling id, in place. `tied[k]` says that `rows[k]` and `rows[k + 1]` are tied."""
    follows = np.append(False, tied)
    in_run = np.flatnonzero(follows | np.append(tied, False))
    text_rank = np.asarray(pc.rank(pa.array(item.names, pa.large_string()), "descending")).astype(np.int32)
    keys = pair_keys(np.cumsum(~follows[in_run]), text_rank[item.codes[rows[in_run]]])
    rows[in_run] = rows[in_run[np.argsort(keys)]]


def stable_order(codes: Ints) -> Ints:
    """`np.argsort(codes, kind="stable")`, but faster: each run of equal codes is sorted as one key."""
    offsets = np.flatnonzero(np.concatenate(([True], codes[1:] != codes[:-1], [True])))
    keys = pair_keys(codes[offsets[:-1]], np.arange(len(offsets) - 1, dtype=np.int32))
    keys.sort()
    runs = keys & 0xFFFFFFFF
    lengths = np.diff(offsets)[runs]
    return np.asarray(np.repeat(offsets[runs] - offsets_of(lengths)[:-1], lengths) + np.arange(len(codes)))


def _require_no_other_order(table: Table, score_column: int, rows: Ints, in_list: Ints) -> None:
    """Refuse lists that go by a score, in the order of `rows`, if a column that looks like a rank differs."""
    used = [score_column, *map(table.peek, ("user", "item", "request"))]
    for column, name in enumerate(table.columns):
        if column in used or not looks_like_number(str(table.data[column][0].as_py())):
            continue
        try:
            ranks = table.numbers(column)[rows]
        except FairrecError:
            continue
        if ((np.diff(ranks) < 0) & (np.diff(in_list) == 0)).any() and counts_places(ranks, in_list):
            raise FairrecError(
                f"The column {name!r} of {table.name} runs 1, 2, 3, … in each list, but in another order than "
                f"{table.columns[score_column]!r}, which the lists go by. If it is their order, name it with "
                f"{setting('position_column')}. If not, name the score with {setting('score_column')}."
            )
