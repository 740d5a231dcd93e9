"""Read a log with a row for each impression and a column of its clicks, a batch at a time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
import pyarrow as pa

from ..runtime import notices, progress
from ..runtime.limits import MAX_POSITIONS
from ..runtime.pool import Pool, all_at_once
from ..tables.columns import Layout, require_named_columns
from ..tables.reading import Source, read_batches
from .arms import ArmColumn
from .clicks import Clicks
from .log_columns import ROLES, LogColumns
from .running_clicks import RunningClicks

_ROWS_ADDED_AT_ONCE = 1 << 21
_MANY_USERS, _LARGE_SHARE = 100, 0.1
_SURELY_SOME = 10
"""Where chance would give so many users who never click, finding none is no chance."""


@dataclass(frozen=True)
class LogSettings:
    """How to read a log."""

    click: str
    by: str | None
    cut_offs: Sequence[int]
    """How many positions count. With none, all do."""
    curve_name: str
    layout: Layout


def read_logs(
    sources: Sequence[tuple[Source, str]], settings: LogSettings, other_headers: Sequence[Sequence[str]], pool: Pool
) -> list[list[Clicks]]:
    """Return, for each cut-off, the sums of each arm, in the order in which they first appear.

    Each source has a label. Without a column of arms it is that arm, and with one it is a part of the log.
    A column's flag may be meant for one of the tables with the `other_headers`.
    """
    arms, cut_offs = ArmColumn(settings.by), settings.cut_offs or [MAX_POSITIONS]
    running = defaultdict[str, RunningClicks](partial(RunningClicks, cut_offs, settings.curve_name))
    waiting = defaultdict[str, list[pa.Table]](list)

    def add_waiting(file_name: str) -> None:
        all_at_once(pool, [partial(_add, running[arm], waiting.pop(arm), file_name) for arm in list(waiting)])
        pa.default_memory_pool().release_unused()

    columns = None
    for source, label in sources:
        start = 0
        for batch in read_batches(source, settings.layout, ROLES, [settings.click, settings.by], only_known=True):
            if columns is None:
                require_named_columns(settings.layout, ROLES, [batch.columns, *other_headers])
                columns = LogColumns(batch, settings.click, bool(settings.cut_offs))
            rows = columns.read(batch).append_column("row", [np.arange(start, start := start + len(batch))])
            for arm, own in arms.rows_of_each(batch, label):
                waiting[arm].append(rows if own is None else rows.take(own))
            # Adding goes through all the ids so far. With half as many rows each time, that stays linear.
            held = sum(sums.ids_held for sums in running.values()) // 2
            if sum(len(part) for parts in waiting.values() for part in parts) >= max(held, _ROWS_ADDED_AT_ONCE):
                add_waiting(batch.name)
            progress.advance(f"{start:,} rows")
        add_waiting(batch.name)
    assert columns
    by_arm = RunningClicks.finish(running, columns.has_positions, columns.are_amounts)
    columns.require_single_impressions([at_cut_offs[0] for at_cut_offs in by_arm])
    for at_cut_offs in by_arm:
        _warn_of_odd_users(at_cut_offs[0])
    return [list(of_arms) for of_arms in zip(*by_arm, strict=True)]


def _add(sums: RunningClicks, parts: Sequence[pa.Table], file_name: str) -> None:
    for _, of_one_type in groupby(parts, lambda part: part.schema):  # a folder's files may differ in that
        sums.add(pa.concat_tables(of_one_type), file_name)


def _warn_of_odd_users(log: Clicks) -> None:
    """Say so if one id seems to stand for many people, or if those who never clicked seem to be missing."""
    if not log.has_users or len(log.user) < _MANY_USERS:
        return
    if (share := log.impressions.max() / log.impressions.sum()) > _LARGE_SHARE:
        user = log.user_ids[log.user[log.impressions.argmax()]]
        notices.warn(
            "dominant-user",
            f"In {log.name}, the user {user!r} has {share:.0%} of the impressions. "
            "If that is a crawler, or stands for everyone who is not signed in, drop its rows or give each an id.",
        )
    rate = log.clicks.sum() / log.impressions.sum()
    if not log.are_amounts and log.clicks.all() and ((1 - rate) ** log.impressions).sum() >= _SURELY_SOME:
        notices.warn(
            "every-user-clicked",
            f"In {log.name}, every user clicked, which at this click rate is no chance. If the log was cut down to "
            "the users or visits that have a click, it hides any loss. Give all that was shown.",
        )
