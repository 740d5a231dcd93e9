"""Add up a log of impressions a batch at a time, in memory that grows with its users and items but not its rows."""

import numpy as np
import pyarrow as pa

from ..runtime.arrays import Categorical, Floats, Ints, padded
from ..runtime.errors import FairrecError
from ..runtime.hashing import id_keys
from ..tables.spelling import first_twins
from ..tables.values import encode_ids
from .clicks import Clicks
from .gini_change import PARCELS, parcel_of

_IMPRESSIONS, _CLICKS, _PARCEL = range(3)
"""The columns of a user's sums. An item's are its exposure in each parcel, and then its clicks."""
STAND_INS = 65_521
"""Without users, rows are dealt to so many stand-ins. It is prime, so that none gets the same position every time."""


class _SumsById:
    """Some sums for each id, of which any batch may bring new ones."""

    def __init__(self, columns: int) -> None:
        self.places: dict[str, int] = {}
        self.sums = np.zeros((0, columns))

    def rows_of(self, ids: Categorical) -> Ints:
        """Return where each row's id has its sums."""
        known = self.places
        found = np.array([known.setdefault(name, len(known)) for name in ids.names])
        if len(known) > len(self.sums):  # in place, as a copy would double the memory
            self.sums.resize((len(known) * 9 // 8, self.sums.shape[1]), refcheck=False)
        return found.take(ids.codes)

    def add(self, rows: Ints, column: Ints | int, amounts: Floats | float) -> None:
        np.add.at(self.sums.reshape(-1), rows * self.sums.shape[1] + column, amounts)

    def in_order(self, log_name: str) -> tuple[list[str], Ints]:
        """Let go of the ids, and return them sorted as a table's are, with the row of each one's sums."""
        ids = pa.chunked_array([pa.array(list(self.places), pa.large_string())])
        self.places = {}
        codes, names = encode_ids(ids)
        if twins := first_twins(names):
            raise FairrecError(
                f"In {log_name}, {twins[0]!a} and {twins[1]!a} may be one id. "
                "Spell them alike if they are one, or rename one."
            )
        return names, codes.argsort()


class RunningClicks:
    """Adds up the rows of one log, a batch at a time."""

    def __init__(self, name: str) -> None:
        self._name, self._rows = name, 0
        self._users, self._items = _SumsById(3), _SumsById(1 + PARCELS)
        self._by_position: Floats = np.zeros((2, 0))

    def add(
        self, user: Categorical | None, item: Categorical, position: Ints | None, exposure: Floats, clicks: Floats
    ) -> None:
        """Add some rows. Positions count from 0."""
        if user is None:
            of_user: Ints = np.arange(self._rows, self._rows + len(clicks)) % STAND_INS
            self._users.sums.resize((STAND_INS, 3), refcheck=False)
            self._users.sums[of_user, _PARCEL] = parcel_of(of_user)
        else:
            known, of_user = len(self._users.places), self._users.rows_of(user)
            new = [user.names[code] for code in np.unique(user.codes[of_user >= known])]
            self._users.sums[known : known + len(new), _PARCEL] = parcel_of(id_keys(new, 0, "parcel"))
        self._rows += len(clicks)
        self._users.add(of_user, _IMPRESSIONS, 1.0)
        self._users.add(of_user, _CLICKS, clicks)
        of_item = self._items.rows_of(item)
        self._items.add(of_item, PARCELS, clicks)
        self._items.add(of_item, self._users.sums[of_user, _PARCEL].astype(np.intp), exposure)
        if position is not None:
            self._by_position = padded(self._by_position, max(self._by_position.shape[1], int(position.max()) + 1))
            self._by_position += [np.bincount(position, one, self._by_position.shape[1]) for one in (None, clicks)]

    def finish(self, are_amounts: bool) -> Clicks:
        """Return the sums, in an order that does not depend on that of the rows."""
        if not self._rows:
            raise FairrecError(f"{self._name} shows nothing within so few positions. Check the file.")
        has_users = bool(self._users.places)
        user_ids, rows = self._users.in_order(self._name) if has_users else ([], np.arange(min(self._rows, STAND_INS)))
        impressions, clicks, parcel = self._users.sums[rows].T
        item_ids, rows = self._items.in_order(self._name)
        by_item = self._items.sums[rows]
        return Clicks(
            name=self._name,
            user_ids=user_ids,
            item_ids=item_ids,
            user=np.arange(len(clicks)),
            impressions=impressions,
            clicks=clicks,
            parcel=parcel.astype(np.int8),
            item=np.arange(len(item_ids)),
            clicks_by_item=by_item[:, PARCELS],
            exposure=by_item[:, :PARCELS],
            impressions_by_position=self._by_position[0],
            clicks_by_position=self._by_position[1],
            are_amounts=are_amounts,
        )
