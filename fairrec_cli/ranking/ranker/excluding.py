"""Keep what some tables exclude out of a stream of requests."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...measure.interactions import Interactions
from ...runtime.arrays import offsets_of, tally
from ...runtime.errors import FairrecError
from ..exclusion_tables import HiddenItems
from ..matching import account_for_ids
from .pinning import Pinner
from .request_tables import RequestRows


class _ItemsByUser:
    """A table of pairs, which notes whether any of its users has been asked about."""

    def __init__(self, table: Interactions) -> None:
        self.table, self.has_matched = table, False
        self._place = {user: place for place, user in enumerate(table.user.names)}
        self._offsets = offsets_of(tally(table.user.codes, len(self._place)))
        self._items = np.array(table.item.names, object)[table.item.codes[table.user.codes.argsort()]]

    def of(self, user: str) -> list[str]:
        if (place := self._place.get(user)) is None:
            return []
        self.has_matched = True
        return list(self._items[self._offsets[place] : self._offsets[place + 1]])


def without_excluded(
    requests: Iterable[RequestRows], tables: Sequence[Interactions | HiddenItems], catalogue: list[str], pinner: Pinner
) -> Iterator[RequestRows]:
    """Give each excluded candidate or pin the score -inf. A table that shares no item or no user is refused."""
    for table in tables:
        own = table.ids if isinstance(table, HiddenItems) else table.item.names
        account_for_ids(table.name, "items", own, catalogue, should_all_match=False)
    hidden = {item for table in tables if isinstance(table, HiddenItems) for item in table.ids}
    of_users, user = [_ItemsByUser(table) for table in tables if isinstance(table, Interactions)], ""
    for request in requests:
        user = request.key["user"]
        barred = {item for table in of_users for item in table.of(user)}
        pinned = [pin.item for pin in pinner.of_rules(user) if pin.item in barred or pin.item in hidden]
        items = request.items + [item for item in pinned if item not in request.items]
        scores = np.pad(np.concatenate(request.scores), (0, len(items) - len(request.items))).astype(float)
        scores[[item in barred or item in hidden for item in items]] = -np.inf
        yield replace(request, items=items, scores=[scores])
    for table in (one.table for one in of_users if not one.has_matched):
        raise FairrecError(
            f"{table.name} has none of the requests' users: it has {table.user.names[0]!r} and they {user!r}. "
            "Check that it is the right file. If it is, leave it out, as it has no bearing on these requests."
        )
