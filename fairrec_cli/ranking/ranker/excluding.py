"""Keep what some tables exclude out of a stream of requests."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ...data.ids import places
from ...measure.interactions import Interactions
from ...runtime.arrays import offsets_of, tally
from ...runtime.errors import FairrecError
from ...tables.spelling import as_meant
from ..exclusion_tables import HiddenItems
from ..matching import account_for_ids
from .pinning import Pinner
from .request_tables import RequestRows


class _ItemsByUser:
    """A table of pairs, which notes whether any of its users has been asked about."""

    def __init__(self, table: Interactions, catalogue: list[str]) -> None:
        self.table, self.has_matched, users = table, False, table.user.names
        self._place = {user: place for names in (_as_meant(users), users) for place, user in enumerate(names)}
        self._offsets = offsets_of(tally(table.user.codes, len(users)))
        names = np.array(_respelled(table.name, table.item.names, catalogue), object)
        self._items = names[table.item.codes[table.user.codes.argsort()]]

    def of(self, user: str) -> list[str]:
        if (place := self._place.get(user if user in self._place else _as_meant([user])[0])) is None:
            return []
        self.has_matched = True
        return list(self._items[self._offsets[place] : self._offsets[place + 1]])


def _as_meant(ids: list[str]) -> list[str]:
    return list(as_meant(pa.array(ids, pa.large_string())).to_pylist())


def _respelled(table: str, items: list[str], catalogue: list[str]) -> list[str]:
    """Return a table's items as the catalogue spells them."""
    account_for_ids(table, "items", items, catalogue, should_all_match=False)
    found = places(items, catalogue).tolist()
    return [item if place < 0 else catalogue[place] for item, place in zip(items, found, strict=True)]


def without_excluded(
    requests: Iterable[RequestRows], tables: Sequence[Interactions | HiddenItems], catalogue: list[str], pinner: Pinner
) -> Iterator[RequestRows]:
    """Give each excluded candidate or pin the score -inf. A table that shares no item or no user is refused."""
    of_items = [table for table in tables if isinstance(table, HiddenItems)]
    hidden = {item for table in of_items for item in _respelled(table.name, table.ids, catalogue)}
    of_users, user = [_ItemsByUser(table, catalogue) for table in tables if isinstance(table, Interactions)], ""
    for request in requests:
        user = request.key["user"]
        barred = {item for table in of_users for item in table.of(user)}
        pinned = [pin.item for pin in pinner.of_rules(user) if pin.item in barred or pin.item in hidden]
        items = request.items + [item for item in pinned if item not in request.items]
        scores = np.pad(np.concatenate(request.scores), (0, len(items) - len(request.items))).astype(float)
        scores[[item in barred or item in hidden for item in items]] = -np.inf
        yield replace(request, items=items, scores=[scores])
    if table := next((one.table for one in of_users if not one.has_matched), None):
        raise FairrecError(
            f"{table.name} has none of the requests' users: it has {table.user.names[0]!r} and they {user!r}. "
            "Check that it is the right file. If it is, leave it out, as it has no bearing on these requests."
        )
