"""The columns of a log of impressions: what they must hold, and how each batch of them is read."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..runtime import notices
from ..runtime.arrays import Floats, Ints
from ..runtime.errors import FairrecError, setting
from ..runtime.limits import MAX_POSITIONS
from ..tables.columns import plain
from ..tables.table import Table
from .clicks import Clicks
from .interactions import read_outcomes
from .list_positions import whole_positions

ROLES = ("user", "item", "position")
_ENOUGH_ROWS = 10
_IMPRESSIONS = "(n|num)?(impressions|imps)|impressioncount"
_SOME_COUNT = "(n|num)?(impression|views|shown|shows|displays|exposures|count|cnt)|n"
_SOMEONE = ".*(user|buyer|shopper|customer|visitor|member|anonymous|distinct|device|cookie|browser).*(id|key|hash)"


class LogColumns:
    """Reads every batch of a log, of whichever file, as its first batch is to be read."""

    def __init__(self, first: Table, click: str, has_cut_offs: bool) -> None:
        self._name, self._header, self._click = first.name, first.columns, click
        self._has = {role: first.find(role) is not None for role in ROLES}
        self._has_zeros, self._has_fractions, self.are_amounts = False, False, False
        self._first_empty: FairrecError | None = None
        first.need("item")
        for role in ROLES:
            if first.find(role) == first.column(click):
                raise FairrecError(f"{setting('click')} names the {role} column of {first.name}. Name the clicks'.")
        self._require_no_column(_IMPRESSIONS)
        if not self._has["user"]:
            self._account_for_no_users()
        self._top = 1
        if (column := first.find("position")) is None:
            self._account_for_no_positions(has_cut_offs)
        else:  # they count from 0 if there are about as many 0s as 1s
            zeros, ones = (np.count_nonzero(first.numbers(column) == place) for place in (0, 1))
            self._top = 0 if zeros and 2 * zeros >= ones else 1

    @property
    def has_positions(self) -> bool:
        return self._has["position"]

    def read(self, batch: Table) -> pa.Table:
        """Return the columns `item`, `position` from 0, `clicks`, and `user` if there is one."""
        for role in ROLES:
            if self._has[role] != (batch.find(role) is not None):
                raise FairrecError(f"Only some parts of the log have a {role} column. Give it to all, or to none.")
        ids = {role: batch.data[batch.need(role)] for role in ("user", "item") if self._has[role]}
        return pa.table(ids | {"position": self._positions(batch), "clicks": self._clicks(batch)})

    def require_single_impressions(self, arms: Sequence[Clicks]) -> None:
        """Refuse what shows only once all is read: a table of clicks alone or of sums, or arms that count otherwise."""
        only_clicks = [arm for arm in arms if not arm.has_unclicked_rows]
        for arm in only_clicks:
            if len(only_clicks) == len(arms) or arm.impressions.sum() >= _ENOUGH_ROWS:
                raise FairrecError(
                    f"Every row of {arm.name} has a {self._click!r} above 0, so it lacks the impressions that got no "
                    "click. Give a row for everything that was shown."
                )
        if self.are_amounts and not self._has_fractions:
            self._require_no_column(_SOME_COUNT)
        for arm in arms:
            if self._top == 0 and not arm.impressions_by_position[0]:
                raise FairrecError(
                    f"The log's positions start at 0, but {arm.name} has no 0, so its own may start at 1. "
                    "Make them all count from 1."
                )

    def _named(self, pattern: str) -> str | None:
        others = (name for name in self._header if plain(name) != plain(self._click))
        return next((name for name in others if re.fullmatch(pattern, plain(name))), None)

    def _require_no_column(self, of_counts: str) -> None:
        if name := self._named(of_counts):
            raise FairrecError(
                f"By its column {name!r}, a row of {self._name} may stand for several impressions. Give the log with "
                "a row for each, or if it has that, drop the column."
            )

    def _account_for_no_users(self) -> None:
        if name := self._named(_SOMEONE):
            raise FairrecError(
                f"The column {name!r} of {self._name} may tell its users apart, without which the intervals would be "
                f"too narrow. Say so with {setting('user_column', name)}, or if it does not, drop it."
            )
        notices.note(
            "log-without-users",
            f"{self._name} has no user column, so the intervals take each row for a separate user. They are too narrow "
            f"if the same people come again. If a column tells them apart, name it with {setting('user_column')}.",
        )

    def _account_for_no_positions(self, has_cut_offs: bool) -> None:
        remedy = f"Name it with {setting('position_column')}"
        if has_cut_offs:
            raise FairrecError(f"{self._name} has no position column. {remedy}, or leave out {setting('positions')}.")
        text = f"{self._name} has no position column, so every impression has the same exposure. {remedy}, if it has."
        notices.note("log-without-positions", text)

    def _positions(self, rows: Table) -> Ints:
        """Without any, all rows are at the top."""
        if (column := rows.find("position")) is None:
            return np.zeros(len(rows), np.int32)
        position = whole_positions(rows, column, rows.numbers(column)) - self._top
        if position.min() < 0:
            problem = "the log's positions start at 1, but this is 0. Mend it, or add 1 to all that count from 0."
            raise rows.fault(int(position.argmin()), column, problem)
        if self._top == 0 and position.min() == 1 and np.count_nonzero(position == 1) >= _ENOUGH_ROWS:
            problem = "the log's positions start at 0, but here they seem to start at 1. Make them all count from 1."
            raise rows.fault(int(position.argmin()), column, problem)
        if position.max() >= MAX_POSITIONS:
            problem = f"it is past the limit of {MAX_POSITIONS:,}. Check that positions start again in each list."
            raise rows.fault(int(position.argmax()), column, problem)
        return position

    def _clicks(self, rows: Table) -> Floats:
        """An empty cell is no click, as a join leaves it, unless other cells say that with a 0."""
        column = rows.column(self._click)
        if rows.short_names.get(rows.columns[column]) == "" and rows.rows is not None and not np.diff(rows.rows).all():
            raise rows.fault(0, column, "it has one value for an array of items. Give it an entry for each of those.")
        clicks = read_outcomes(rows, column, allow_empty=True)
        if (clicks < 0).any():
            problem = "clicks cannot be negative. Write 0 for an impression that earned nothing."
            raise rows.fault(int((clicks < 0).argmax()), column, problem)
        if (is_empty := np.isnan(clicks)).any() and not self._first_empty:
            problem = "it is empty, though other rows say that there was no click. Write 0, or drop the row if unknown."
            self._first_empty = rows.fault(int(is_empty.argmax()), column, problem)
        self._has_zeros |= bool((clicks == 0).any())
        if self._first_empty and self._has_zeros:
            raise self._first_empty
        above_zero = clicks[clicks > 0]
        self.are_amounts |= bool((above_zero != 1).any())
        self._has_fractions |= bool((above_zero % 1).any())
        return np.nan_to_num(clicks)
