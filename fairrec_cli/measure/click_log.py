"""Read a log with a row for each impression and a column of its clicks, a batch at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby

import numpy as np
import pyarrow as pa

from ..runtime import notices, progress
from ..runtime.arrays import Floats, Ints
from ..runtime.errors import FairrecError, setting
from ..runtime.limits import MAX_POSITIONS
from ..runtime.pool import Pool, all_at_once
from ..tables.columns import Layout, plain, require_named_columns
from ..tables.reading import Source, read_batches
from ..tables.table import Table
from .arms import ArmColumn
from .clicks import Clicks
from .interactions import read_outcomes
from .list_positions import whole_positions
from .running_clicks import RunningClicks

_ROWS_ADDED_AT_ONCE = 1 << 21
_COUNTS_OF_IMPRESSIONS = {"impressions", "numimpressions", "nimpressions", "impressioncount", "imps"}


@dataclass(frozen=True)
class LogSettings:
    """How to read a log."""

    click: str
    by: str | None
    cut_offs: Sequence[int]
    """How many positions count. With none, all do."""
    curve_name: str
    layout: Layout


def read_log(
    source: Source, label: str, settings: LogSettings, other_headers: Sequence[Sequence[str]], pool: Pool
) -> list[list[Clicks]]:
    """Return, for each cut-off, the sums of each arm, in the order in which they first appear.

    Without a column of arms the log is one, which has the `label`. A column's flag may be meant for another table.
    """
    roles, named = ("user", "item", "position"), (settings.click, settings.by)
    batches = read_batches(source, settings.layout, roles, named, only_known=True)
    first = next(batches)
    require_named_columns(settings.layout, roles, [first.columns, *other_headers])
    _account_for_columns(first, settings)
    outcomes, arms = _Outcomes(settings.click), ArmColumn(settings.by, label)
    cut_offs = settings.cut_offs or [MAX_POSITIONS]
    running = defaultdict[str, RunningClicks](lambda: RunningClicks(first.name, cut_offs, settings.curve_name))
    waiting = defaultdict[str, list[pa.Table]](list)

    def add_waiting() -> None:
        all_at_once(pool, [partial(_add, running[arm], waiting.pop(arm)) for arm in list(waiting)])

    for batch, rows in _needed_columns(first, batches, outcomes):
        for arm, own in arms.rows_of_each(batch):
            waiting[arm].append(rows if len(own) == len(rows) else rows.take(own))
        # Adding goes through all the ids so far. With as many rows each time, the time stays in step with the log.
        held = sum(sums.ids_held for sums in running.values())
        if sum(len(part) for parts in waiting.values() for part in parts) >= max(held, _ROWS_ADDED_AT_ONCE):
            add_waiting()
    add_waiting()
    outcomes.require_a_log(first.name)
    has_positions = first.find("position") is not None
    by_arm = [list(running.pop(arm).finish(arm, has_positions, outcomes.are_amounts)) for arm in list(running)]
    return [list(of_arms) for of_arms in zip(*by_arm, strict=True)]


def _add(sums: RunningClicks, parts: Sequence[pa.Table]) -> None:
    for _, of_one_type in groupby(parts, lambda part: part.schema):  # a folder's files may differ in that
        sums.add(pa.concat_tables(of_one_type))


def _needed_columns(first: Table, others: Iterator[Table], outcomes: "_Outcomes") -> Iterator[tuple[Table, pa.Table]]:
    """Yield each batch with its rows as `RunningClicks` takes them."""
    positions, start = _Positions(first), 0
    for batch in chain([first], others):
        for role in "user", "position":
            if (first.find(role) is None) != (batch.find(role) is None):
                raise FairrecError(f"Only some parts of {first.name} have a {role} column. Give it to all, or to none.")
        columns = {"item": batch.data[batch.need("item")], "position": positions.read(batch)}
        columns |= {"clicks": outcomes.read(batch), "row": np.arange(start, start := start + len(batch))}
        yield batch, pa.table(columns if (user := batch.find("user")) is None else columns | {"user": batch.data[user]})
        progress.advance(f"{start:,} rows")


def _account_for_columns(table: Table, settings: LogSettings) -> None:
    """Refuse a table that is no log of single impressions, and say what follows from the columns that it lacks."""
    click, roles = table.column(settings.click), ("user", "item", "position")
    table.need("item")
    for role in roles:
        if table.find(role) == click:
            raise FairrecError(f"{setting('click')} names the {role} column of {table.name}. Name that of the clicks.")
    for name in table.columns:
        if plain(name) in _COUNTS_OF_IMPRESSIONS:
            raise FairrecError(
                f"By its column {name!r}, a row of {table.name} may stand for several impressions. Give the log with "
                "a row for each, or if it has that, drop the column."
            )
    if table.find("user") is None:
        notices.note(
            "log-without-users",
            f"{table.name} has no user column, so the intervals take each row for a separate user. They are too narrow "
            f"if the same people come again. If a column tells them apart, name it with {setting('user_column')}.",
        )
    if table.find("position") is None:
        remedy = f"Name it with {setting('position_column')}"
        if settings.cut_offs:
            raise FairrecError(f"{table.name} has no position column. {remedy}, or leave out {setting('positions')}.")
        text = f"{table.name} has no position column, so every impression has the same exposure. {remedy}, if it has."
        notices.note("log-without-positions", text)


class _Positions:
    """Positions count from 1, or from 0 if the first batch has about as many 0s as 1s."""

    def __init__(self, first: Table) -> None:
        self._top = 1
        if (column := first.find("position")) is not None:
            zeros, ones = (np.count_nonzero(first.numbers(column) == place) for place in (0, 1))
            self._top = 0 if zeros and 2 * zeros >= ones else 1

    def read(self, rows: Table) -> Ints:
        """Return each row's position from 0. Without any, all are at the top."""
        if (column := rows.find("position")) is None:
            return np.zeros(len(rows), np.int32)
        position = whole_positions(rows, column, rows.numbers(column)) - self._top
        if position.min() < 0:
            problem = "the log's positions start at 1, but this is 0. Mend it, or add 1 to all if they count from 0."
            raise rows.fault(int(position.argmin()), column, problem)
        if position.max() >= MAX_POSITIONS:
            problem = f"it is past the limit of {MAX_POSITIONS:,}. Check that positions start again in each list."
            raise rows.fault(int(position.argmax()), column, problem)
        return position


class _Outcomes:
    """The column of clicks. An empty cell is no click, as a join leaves it, unless other cells say that with a 0."""

    def __init__(self, name: str) -> None:
        self._name, self._has_zeros, self.are_amounts = name, False, False
        self._first_empty: FairrecError | None = None

    def read(self, rows: Table) -> Floats:
        """Return each row's clicks."""
        clicks = read_outcomes(rows, column := rows.column(self._name), allow_empty=True)
        if (clicks < 0).any():
            problem = "clicks cannot be negative. Write 0 for an impression that earned nothing."
            raise rows.fault(int((clicks < 0).argmax()), column, problem)
        if (is_empty := np.isnan(clicks)).any() and not self._first_empty:
            problem = "it is empty, though other rows say that there was no click. Write 0, or drop the row if unknown."
            self._first_empty = rows.fault(int(is_empty.argmax()), column, problem)
        self._has_zeros |= bool((clicks == 0).any())
        if self._first_empty and self._has_zeros:
            raise self._first_empty
        clicks = np.nan_to_num(clicks)
        self.are_amounts |= bool(((clicks != 0) & (clicks != 1)).any())
        return clicks

    def require_a_log(self, table: str) -> None:
        """Refuse a table of clicks alone, once all of it has been read."""
        if not (self._has_zeros or self._first_empty):
            raise FairrecError(
                f"Every row of {table} has a {self._name!r} above 0, so it lacks the impressions that got no click. "
                "Give a row for everything that was shown."
            )
