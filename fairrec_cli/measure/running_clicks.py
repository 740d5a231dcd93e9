"""Add up a log of impressions a batch at a time, in memory that grows with its users and items but not its rows."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.ids import picked
from ..runtime.arrays import NO_IDS, Categorical, Floats, Ints, compact, padded
from ..runtime.errors import FairrecError
from ..tables.columns import Layout
from ..tables.spelling import first_twins, twins_problem
from ..tables.table import Table
from ..tables.values import as_id_text, sort_ids
from .clicks import STAND_INS, Clicks
from .gini_change import PARCELS, parcel_of
from .impressions import exposure_curve


class _Numbering:
    """Numbers the ids of a column in the order in which they first appear. Each is checked once, when it does."""

    def __init__(self, column: str) -> None:
        self._column, self._ids = column, pa.array([], pa.large_string())

    def __len__(self) -> int:
        return len(self._ids)

    def number(self, rows: pa.Table, file_name: str) -> tuple[Ints, Categorical]:
        """Return the number of each row's id, and the ids that are new, in order."""
        values = rows[self._column]
        known, chunks = len(self), as_id_text(values).cast(pa.large_string()).chunks
        encoded = pc.dictionary_encode(pa.chunked_array([self._ids, *chunks]), null_encoding="encode")
        numbers = np.concatenate([chunk.indices for chunk in encoded.chunks])[known:]
        is_new = np.diff(np.maximum.accumulate(numbers.clip(min=known - 1)), prepend=known - 1) > 0
        self._ids = encoded.chunks[-1].dictionary
        new = Table(
            file_name, rows.select([self._column]).filter(is_new), Layout(), rows=np.asarray(rows["row"])[is_new]
        )
        return numbers, new.spellings(0) if len(new) else NO_IDS

    def hand_over(self) -> pa.Array:
        """Return the ids in the order of their numbers, and let go of them."""
        ids, self._ids = self._ids, pa.array([], pa.large_string())
        return ids


def _sorted_together(numberings: Sequence[_Numbering]) -> list[Categorical]:
    """Return each one's numbers as places among the ids of all, which are then held only once.

    Several numbers have one place if their ids differ only by the spaces around them.
    """
    ends = np.cumsum([len(one) for one in numberings])
    codes, names = sort_ids(pa.concat_arrays([one.hand_over() for one in numberings]))
    if twins := first_twins(names):
        raise FairrecError(f"In the log, {twins_problem(twins)}")
    return [Categorical(own, names) for own in np.split(codes, ends[:-1])]


class RunningClicks:
    """Adds up one log, or one arm of it, at some cut-offs."""

    def __init__(self, cut_offs: Sequence[int], curve_name: str) -> None:
        self._cut_offs, self._curve_name, self._rows = cut_offs, curve_name, 0
        self._has_unclicked_rows = False
        self._users, self._items = _Numbering("user"), _Numbering("item")
        self._parcel: Ints = np.zeros(0, np.int8)
        self._by_user = np.zeros((0, len(cut_offs), 2))
        """Impressions and clicks."""
        self._by_item = np.zeros((0, len(cut_offs), PARCELS + 1))
        """The exposure in each parcel of users, and then the clicks."""
        self._by_position: Floats = np.zeros((2, 0))

    @property
    def ids_held(self) -> int:
        """How many ids each call of `add` must go through again."""
        return len(self._users) + len(self._items)

    def add(self, rows: pa.Table, file_name: str) -> None:
        """Add rows with an `item`, a `position` from 0, `clicks`, their `row` in the file, and perhaps a `user`."""
        position, clicks = np.asarray(rows["position"]), np.asarray(rows["clicks"])
        user, item = self._number_users(rows, file_name), self._items.number(rows, file_name)[0]
        self._rows += len(rows)
        self._has_unclicked_rows |= not clicks.all()
        for sums, count in (self._by_user, len(self._parcel)), (self._by_item, len(self._items)):
            sums.resize((count, *sums.shape[1:]), refcheck=False)  # in place, as a copy would double the memory
        positions = min(int(position.max()) + 1, max(self._cut_offs))
        exposure = exposure_curve(self._curve_name, positions).take(position, mode="clip")
        for place, cut_off in enumerate(self._cut_offs):
            counts = (position < cut_off).astype(float)
            _add_at(self._by_user, user, place, 0, counts)
            _add_at(self._by_user, user, place, 1, counts * clicks)
            _add_at(self._by_item, item, place, self._parcel[user], counts * exposure)
            _add_at(self._by_item, item, place, PARCELS, counts * clicks)
        self._by_position = padded(self._by_position, max(self._by_position.shape[1], int(position.max()) + 1))
        self._by_position += [np.bincount(position, one, self._by_position.shape[1]) for one in (None, clicks)]

    def _number_users(self, rows: pa.Table, file_name: str) -> Ints:
        """Return the number of each row's user or stand-in, and give those that are new their parcel."""
        if "user" not in rows.column_names:
            self._parcel = parcel_of(map(str, range(min(self._rows + len(rows), STAND_INS))))
            return np.arange(self._rows, self._rows + len(rows)) % STAND_INS
        user, new = self._users.number(rows, file_name)
        self._parcel = np.append(self._parcel, parcel_of(new.names)[new.codes])
        return user

    @staticmethod
    def finish(arms: Mapping[str, "RunningClicks"], has_positions: bool, are_amounts: bool) -> list[list[Clicks]]:
        """Return each arm's sums at each cut-off, in an order that does not depend on that of the rows."""
        running = list(arms.values())
        users = [Categorical(np.arange(len(one._parcel)), []) for one in running]
        if len(running[0]._users):
            users = _sorted_together([one._users for one in running])
        by_arm = zip(arms.items(), users, _sorted_together([one._items for one in running]), strict=True)
        return [list(one._sums(name, user, item, has_positions, are_amounts)) for (name, one), user, item in by_arm]

    def _sums(
        self, name: str, users: Categorical, items: Categorical, has_positions: bool, are_amounts: bool
    ) -> Iterator[Clicks]:
        user, first, of_number = np.unique(users.codes, return_index=True, return_inverse=True)
        by_user, parcel = _in_order(self._by_user, of_number), self._parcel[first]
        items = compact(items)
        by_item = _in_order(self._by_item, items.codes)
        for place, cut_off in enumerate(self._cut_offs):
            if not (is_shown := by_item[:, place].sum(axis=1) > 0).any():
                raise FairrecError(f"{name} shows nothing within {cut_off:,} positions. Check the file.")
            shown, by_position = by_item[is_shown, place], self._by_position[:, : cut_off * has_positions]
            yield Clicks(
                name=name,
                user_ids=users.names,
                item_ids=picked(items.names, is_shown),
                user=user,
                impressions=by_user[:, place, 0],
                clicks=by_user[:, place, 1],
                parcel=parcel,
                item=np.arange(len(shown)),
                clicks_by_item=shown[:, PARCELS],
                exposure=shown[:, :PARCELS],
                impressions_by_position=by_position[0],
                clicks_by_position=by_position[1],
                has_unclicked_rows=self._has_unclicked_rows,
                are_amounts=are_amounts,
            )


def _add_at(sums: Floats, number: Ints, place: int, column: Ints | int, amounts: Floats) -> None:
    """`np.add.at(sums, (number, place, column), amounts)`, which is many times faster with a single index."""
    np.add.at(sums.reshape(-1), (number.astype(np.intp) * sums.shape[1] + place) * sums.shape[2] + column, amounts)


def _in_order(sums: Floats, codes: Ints) -> Floats:
    """Return the sums by the sorted ids, given that of each number."""
    by_id = np.zeros((int(codes.max()) + 1, *sums.shape[1:]))
    np.add.at(by_id, codes, sums)
    return by_id
