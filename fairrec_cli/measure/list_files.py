"""Read anyone's lists: by position or rank, by score, as a TREC run, or as a policy with probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..data.ids import places
from ..data.pairs import pair_keys
from ..runtime import notices
from ..runtime.arrays import Categorical, Ints, Mask, compact, tally
from ..runtime.errors import FairrecError, setting
from ..runtime.hashing import fingerprint
from ..runtime.pool import Pool, all_at_once
from ..runtime.postponed import about_all
from ..tables.columns import Layout
from ..tables.reading import Source, read_table
from ..tables.table import Table
from .impressions import Impressions
from .list_order import ListRows, Order, order_by_score
from .list_positions import order_by_position
from .population import Population

LIST_ROLES = ("user", "item", "position", "probability")


@dataclass(frozen=True)
class ListFile:
    """The lists of a table, by user and then by request. Their users and items are places among its own ids."""

    name: str
    user_ids: list[str]
    item_ids: list[str]
    shown: Impressions
    columns: Sequence[str]
    """All that the table has."""
    has_requests: bool
    """Whether it is a log of requests. That owes no list to a user whom it lacks, who never came."""

    @property
    def longest(self) -> int:
        """The last position that it uses."""
        return int(self.shown.position.max(initial=-1)) + 1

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
        about_all(_require_some_shown, (self.name, positions), np.count_nonzero(kept))
        if kept.all():
            return self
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


def _require_some_shown(subject: tuple[str, int], rows: int) -> None:
    if not rows:
        raise FairrecError(f"{subject[0]} shows nothing within {subject[1]:,} positions. Check the file.")


def read_lists(source: Source, layout: Layout, beside_scores: bool = False) -> ListFile:
    """Read one list for each user, or a policy, in which no item may stand twice.

    `beside_scores` says that the job reads a table of scores too, for which the layout may name a column.
    """
    table = read_list_table(source, layout)
    return _as_lists(table, _ids(table, "user"), _ids(table, "item"), as_logged=False, beside_scores=beside_scores)


def read_list_table(source: Source, layout: Layout, by: str | None = None) -> Table:
    """Read a table that should hold lists, and perhaps a column to split them `by`. Its rows are not yet checked."""
    table = read_table(source, layout, LIST_ROLES, [by])
    if table.trec and layout.named("position") == "rank":
        notices.no_effect(setting("position_column"), f"{table.name} is a TREC run, and goes by its scores")
    return table


def lists_in(tables: Sequence[Table], pool: Pool, beside: Sequence[Table] = ()) -> list[ListFile]:
    """Return the lists of each table, as they were logged: with any repeats, and one for each `request` of a user.

    `beside` are the job's other tables of lists, of which only the columns count.
    """
    ids = all_at_once(pool, [partial(_ids, table, role) for table in tables for role in ("user", "item")])
    parts = zip(tables, ids[::2], ids[1::2], strict=True)
    beside_scores = any(one.peek("position") is None and one.flagged("score") is not None for one in (*tables, *beside))
    return all_at_once(pool, [partial(_as_lists, *part, as_logged=True, beside_scores=beside_scores) for part in parts])


def has_requests(table: Table) -> bool:
    """Whether a column says which request each row answered, other than one that stands for the users."""
    return table.find("request") not in (None, table.find("user"))


def _ids(table: Table, role: str) -> Categorical:
    return table.ids(table.need(role))


def _as_lists(table: Table, user: Categorical, item: Categorical, as_logged: bool, beside_scores: bool) -> ListFile:
    by_request = as_logged and has_requests(table)
    request, user_of_list = _requests(table, user, by_request)
    rows, order, position, probability = _in_order(ListRows(table, request, item, as_logged), beside_scores)
    in_list, items = rows.owner.codes.take(order), rows.item.codes.take(order)
    repeat = _repeats(in_list, items) if probability is None else None
    if repeat is not None and not as_logged:
        first = int(repeat.argmax())
        raise rows.repeated(int(order[first]), "item", position[first], rows.how_to_separate)
    offsets = in_list.searchsorted(np.arange(len(user_of_list) + 1, dtype=in_list.dtype))
    shown = Impressions(user_of_list, offsets, items, position, probability, repeat=repeat)
    return ListFile(table.name, user.names, rows.item.names, shown, table.columns, by_request)


def _in_order(rows: ListRows, beside_scores: bool) -> Order:
    """The column that the user named decides the order, or else a position, or else a score, as in any TREC run.

    A score that was named for the sake of another table decides only where these positions have ties.
    """
    table = rows.table
    is_score_named = table.flagged("score") is not None and not beside_scores
    if table.trec or (is_score_named and table.flagged("position") is None):
        return order_by_score(rows)
    if (column := table.find("position")) is None:
        return order_by_score(rows)
    if is_score_named:
        notices.no_effect(setting("score_column"), f"{table.name} goes by its {table.columns[column]!r}")
    return order_by_position(rows, column)


def _requests(table: Table, user: Categorical, by_request: bool) -> tuple[Categorical, Ints]:
    """Number the rows by their lists, each of which is named after its user. Also return the user of each list."""
    if not by_request:
        return user, np.arange(len(user.names), dtype=np.int32)
    lists, of_row = np.unique(pair_keys(user.codes, _ids(table, "request").codes), return_inverse=True)
    about_all(_note_several_lists, table.name, len(lists), len(user.names))
    user_of_list = (lists >> 32).astype(np.int32)
    return Categorical(of_row.astype(np.int32), [user.names[code] for code in user_of_list.tolist()]), user_of_list


def _note_several_lists(table: str, lists: int, users: int) -> None:
    if lists > users:
        notices.note(
            "several-lists-each",
            f"{table} has {lists:,} lists for {users:,} users. All count toward exposure, "
            "and a user's NDCG and recall are the means over theirs.",
            lists,
        )


def _repeats(user: Ints, item: Ints) -> Mask | None:
    """Return which rows have the pair of an earlier row, or None if none has."""
    keys = pair_keys(user, item)
    keys.sort()
    if not (keys[1:] == keys[:-1]).any():
        return None
    repeat = np.ones(len(user), bool)
    repeat[np.unique(pair_keys(user, item), return_index=True)[1]] = False
    return repeat
