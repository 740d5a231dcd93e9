"""Stream a table of requests through a ranker, a batch of rows at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from ...data.attributes import read_attributes
from ...data.ids import require_same_spelling
from ...data.merged_lists import require_unmerged
from ...data.score_column import account_for_scored_rows, lacks_item, read_scores_of_rows, require_no_ranks
from ...runtime import notices, progress
from ...runtime.arrays import Floats, Ints, offsets_of
from ...runtime.errors import FairrecError, require, setting
from ...tables.columns import Layout
from ...tables.reading import Source, read_batches
from ...tables.table import Table
from ...tables.values import group_key
from .fit import Fit

_ROWS_PER_PART = 1 << 15
_REQUESTS_REMEMBERED, _STRANGERS_REMEMBERED = 50_000, 10_000


@dataclass
class RequestRows:
    """A run of rows with the same user, and the same `request` if there is such a column."""

    key: dict[str, str]
    items: list[str]
    scores: list[Floats]
    """A piece from each batch that it spans."""
    where: Callable[[], str]


def read_requests(source: Source, layout: Layout) -> Iterator[RequestRows]:
    """Yield each request once its last row has been read."""
    pending, scored, rows = None, 0, 0
    for number, batch in enumerate(read_batches(source, layout, ("user", "item", "score", "request"))):
        rows += len(batch)
        for request in _runs(batch, is_first=number == 0):
            scored += int(np.count_nonzero(request.scores[0] > -np.inf))
            if pending and pending.key == request.key:
                pending.items += request.items
                pending.scores += request.scores
                continue
            if pending:
                yield pending
            pending = request
    if pending:
        account_for_scored_rows(batch.name, scored, rows)
        yield pending


def _runs(batch: Table, is_first: bool) -> Iterator[RequestRows]:
    columns = {"request": batch.find("request"), "user": batch.need("user")}
    keys = {name: batch.ids(column) for name, column in columns.items() if column is not None}
    item, scores = batch.ids(batch.need("item")), read_scores_of_rows(batch, batch.need("score"))
    changes = np.any([np.diff(key.codes, prepend=-1) for key in keys.values()], axis=0)
    is_offered = ~(np.isnan(scores) | lacks_item(batch))
    if is_first and is_offered.any():
        rows = np.flatnonzero(is_offered)
        _require_one_meaning(batch.take(rows), changes.cumsum()[rows], item.codes[rows], scores[rows])
    items, scores = np.array(item.names, object)[item.codes[is_offered]].tolist(), scores[is_offered]
    starts = np.flatnonzero(changes)
    ends = offsets_of(is_offered)[np.append(starts, len(batch))].tolist()
    for row, (start, stop) in zip(starts.tolist(), pairwise(ends), strict=True):
        key = {name: ids.at(row) for name, ids in keys.items()}
        yield RequestRows(key, items[start:stop], [scores[start:stop]], partial(batch.where, row))


def _require_one_meaning(table: Table, request: Ints, item: Ints, scores: Floats) -> None:
    """Refuse scores that may be ranks, and runs of rows that may each be several requests."""
    require_no_ranks(table, table.need("score"), scores, request)
    used = [table.peek(role) for role in ("user", "item", "score", "request", "position")]
    require_unmerged(table, request, item, used, "Give it the header 'request'.", are_lists=False)


def read_user_groups(fit: Fit, user_attributes: "Source | None", layout: Layout) -> dict[str, str] | None:
    """Return each user's group as the fit spelled it, or None if the ranker has no use for groups."""
    if fit.groups is None:
        require(user_attributes is None, f"This ranker treats all users alike. Leave out {setting('user_attributes')}.")
        return None
    wanted = " and ".join(map(repr, fit.sensitive))
    require(user_attributes is not None, f"This ranker needs each user's {wanted}. Give {setting('user_attributes')}.")
    assert user_attributes is not None
    attributes = read_attributes(user_attributes, "user", layout, fit.sensitive)
    group = attributes.groups(fit.sensitive, fit.threshold)
    spelled = {group_key(name): name for name in fit.groups}
    names = [spelled.get(group_key(name), name) for name in group.names]
    return {user: names[code] for user, code in zip(attributes.ids, group.codes.tolist(), strict=True)}


def ranked_tables(
    rank: Callable[..., list[str]],
    requests: Iterable[RequestRows],
    group_of: dict[str, str] | None,
) -> Iterator[pa.Table]:
    """Serve the requests in order. Yield their lists in parts, as `request` if any, `user`, `position` and `item`."""
    part: list[tuple[dict[str, str], list[str]]] = []
    rows = empty = 0
    for request in requests:
        if rows >= _ROWS_PER_PART:
            yield _as_table(part)
            part, rows = [], 0
        user = request.key["user"]
        try:
            if group_of is not None and user not in group_of:
                raise FairrecError(f"That user is not in {setting('user_attributes')}. Add them, or drop the request.")
            shown = rank(request.items, np.concatenate(request.scores), group_of and group_of[user], user=user)
        except FairrecError as error:
            raise FairrecError(f"{request.where()}, the request of user {user!r}: {error}") from error
        part.append((request.key, shown))
        rows += len(shown) or 1  # empty lists take room too
        empty += not shown
        progress.advance(steps=1)
    if empty:
        text = f"{empty:,} requests got an empty list, and so have no row. Figures taken from the lists leave them out."
        notices.warn("empty-lists", text, empty)
    yield _as_table(part)


def watching_for_strangers(
    requests: Iterable[RequestRows], unknown_among: Callable[[list[str]], list[str]], catalogue: list[str]
) -> Iterator[RequestRows]:
    """Pass requests on. Refuse them at the end if the ids that the catalogue lacks are all of them, or misspelt."""
    any_known = False
    strangers: set[str] = set()
    for request in requests:
        unknown = unknown_among(request.items)
        any_known = any_known or len(unknown) < len(request.items)
        if len(strangers) < _STRANGERS_REMEMBERED:
            strangers.update(unknown)
        yield request
    require_same_spelling("The table of requests", sorted(strangers), catalogue, catalogue)
    if not any_known:
        raise FairrecError(
            "Not one candidate is in the catalogue, so no list could be made fairer. Spell the ids as in the fit, such "
            f"as {catalogue[0]!r}, or add new items with {setting('item_attributes')}."
        )


def watching_for_returns(requests: Iterable[RequestRows], positions: int) -> Iterator[RequestRows]:
    """Pass requests on, unless a recent one comes back, as it does when its rows are not kept together.

    Without a `request` column, a user who comes back with enough rows for a list is taken to be on another visit.
    """
    recent: set[int] = set()
    warned = False
    for request in requests:
        if (key := hash(tuple(request.key.values()))) in recent:
            named = " of ".join(f"{column} {value!r}" for column, value in request.key.items())
            remedy = "Keep each request's rows together, and tell a user's requests apart in a column `request`."
            if "request" in request.key or len(request.items) < positions:
                raise FairrecError(f"{request.where()}: {named} comes back after others. {remedy}")
            if not warned:
                notices.warn(
                    "returning-user", f"{request.where()}: {named} comes back, and gets another list. {remedy}"
                )
                warned = True
        if len(recent) == _REQUESTS_REMEMBERED:
            recent.clear()
        recent.add(key)
        yield request


def _as_table(part: list[tuple[dict[str, str], list[str]]]) -> pa.Table:
    text = partial(pa.array, type=pa.large_string())
    keys = {name: text([key[name] for key, items in part for _ in items]) for name in part[0][0]}
    positions = [position for _, items in part for position in range(1, len(items) + 1)]
    listed = text([item for _, items in part for item in items])
    return pa.table(keys | {"position": pa.array(positions, pa.int64()), "item": listed})
