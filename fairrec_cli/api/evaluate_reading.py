"""Read all of `evaluate`'s tables at once, and find in them what is to be compared."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import Any

from ..data.attributes import Attributes, read_both_attributes
from ..measure.arms import ArmColumn, are_for_same_users, reference_among, require_sure_reference, users_in_common
from ..measure.click_log import LogSettings, read_logs
from ..measure.comparing import Compared, longest_list
from ..measure.held_out_checks import own_clicks_error, require_rows_for_all_lists, warn_of_rows_seen
from ..measure.interactions import CLICK_NAMES, Interactions, read_interactions, read_pairs, require_grade_column
from ..measure.joining import SideTables
from ..measure.list_files import lists_in, read_list_table
from ..measure.request_logs import require_requests_in
from ..runtime.errors import FairrecError, require, setting
from ..runtime.pool import Pool, all_at_once
from ..tables.columns import Layout, plain, require_named_columns
from ..tables.files import same_file
from ..tables.locations import is_uri
from ..tables.table import Table
from ..tables.typed import FRAME_NAME
from .evaluate_plan import EvaluateJob

_ROLES = ("user", "item", "score", "position")


def read_evaluation(job: EvaluateJob, ruled_columns: Sequence[str], pool: Pool) -> tuple[list[Compared], SideTables]:
    """Return what is compared at each cut-off. A column's name holds for whichever tables have it."""
    layout, of_lists, wanted = job.layout.where_present(), layout_of_lists(job), job.attribute_columns(ruled_columns)
    read_attributes = partial(read_both_attributes, job.user_attributes, job.item_attributes, layout, wanted)
    held_out = seen = None
    if job.click is not None:
        attributes = read_attributes()  # first, so that a fault in them is not found only after a long log
        compared = _read_logs(job, job.click, of_lists, attributes, pool)
    else:
        readers: list[Any] = [
            *(partial(read_list_table, source, of_lists, job.by) for source in job.lists),
            partial(_read_held_out, job, layout),
            lambda: None if job.seen is None else read_pairs(job.seen, layout),
            read_attributes,
        ]
        *tables, held_out, seen, attributes = all_at_once(pool, readers)
        compared = _lists_of(job, tables, pool)
    side_tables = SideTables(attributes, job.provider, job.sensitive, job.threshold, held_out, job.weight, seen)
    if job.click is None:
        user_ids = [one.user_ids for one in compared[0].shown]
        splits_same_users = job.by is not None and are_for_same_users(users_in_common(user_ids))
        require_fitting_columns(job, tables, side_tables, splits_same_users)
    if held_out and seen:
        warn_of_rows_seen(held_out, seen)
    return [with_reference_first(job, one) for one in compared], side_tables


def layout_of_lists(job: EvaluateJob) -> Layout:
    """A column's number is for the lists, and its name for whichever tables have it."""
    is_by_number = any((job.layout.named(role) or "").isdecimal() for role in _ROLES)
    return job.layout if is_by_number else job.layout.where_present()


def require_fitting_columns(
    job: EvaluateJob, lists: Sequence[Table], side_tables: SideTables, splits_same_users: bool
) -> None:
    """Refuse a named column that no table has, and held-out rows that are each for one of a user's lists."""
    layout, held_out = job.layout.where_present(), side_tables.held_out
    if held_out:
        list_columns = [name for table in lists for name in table.columns if name != layout.named("user")]
        require_rows_for_all_lists(held_out, list_columns, job.by if splits_same_users else None)
    attributes = [one.table for one in side_tables.attributes if one.owner == "user"]
    for about_users in held_out, side_tables.seen, *attributes:
        if about_users is not None:
            require_requests_in(about_users.name, about_users.columns, lists)
    others = held_out, side_tables.seen, *(one.table for one in side_tables.attributes)
    require_named_columns(layout, _ROLES, [table.columns for table in (*lists, *others) if table is not None])
    require_grade_column(layout, [held_out])


@contextmanager
def hinting_at_clicks(tables: Sequence[Table]) -> Iterator[None]:
    """Add to a refusal of lists that they may be a log, if they have a column of clicks."""
    try:
        yield
    except FairrecError as error:
        if clicks := [name for table in tables for name in table.columns if plain(name) in CLICK_NAMES]:
            hint = f"If it is a log of impressions, say so with {setting('click', clicks[0])}."
            raise FairrecError(f"{error} {hint}") from error
        raise


def holds_out_own_lists(job: EvaluateJob) -> bool:
    return any(_are_one(job.held_out, source) for source in job.lists)


def _read_held_out(job: EvaluateJob, layout: Layout) -> Interactions | None:
    """Refuse a table of the lists themselves, unless all its rows are hits."""
    if job.held_out is None:
        return None
    if not holds_out_own_lists(job):
        return read_interactions(job.held_out, layout)
    with suppress(FairrecError):
        if (held_out := read_interactions(job.held_out, layout)).passed_over is None:
            return held_out
    raise own_clicks_error(f"{setting('held_out')} is the table of the lists itself.")


def _are_one(first: object, second: object) -> bool:
    if isinstance(first, str | PathLike) and isinstance(second, str | PathLike):
        return first == second if is_uri(first) else Path(first).exists() and same_file(Path(first), Path(second))
    return first is second


def _lists_of(job: EvaluateJob, tables: Sequence[Table], pool: Pool) -> list[Compared]:
    parts = [
        (arm, table if rows is None else table.take(rows))
        for table, label in zip(tables, job.labels, strict=True)
        for arm, rows in ArmColumn(job.by).rows_of_each(table, label)
    ]
    with hinting_at_clicks(tables):
        files = lists_in([table for _, table in parts], pool)
    labels = [label for label, _ in parts]
    files = [  # messages call a whole file by its path
        lists if job.by is None and lists.name != FRAME_NAME else replace(lists, name=label)
        for lists, label in zip(files, labels, strict=True)
    ]
    cut_offs = job.positions or [longest_list((lists.name, lists.longest) for lists in files)]
    return [Compared(positions, labels, [lists.top(positions) for lists in files]) for positions in cut_offs]


def _read_logs(
    job: EvaluateJob, click: str, layout: Layout, attributes: Sequence[Attributes], pool: Pool
) -> list[Compared]:
    is_doubled = job.by is not None and any(_are_one(*pair) for pair in combinations(job.lists, 2))
    require(not is_doubled, "A part of the log is given twice, and would count twice. Give it once.")
    settings = LogSettings(click, job.by, job.positions, job.exposure, layout)
    others = [one.table.columns for one in attributes]
    compared = []
    for place, logs in enumerate(read_logs(list(zip(job.lists, job.labels, strict=True)), settings, others, pool)):
        longest = max(len(log.impressions_by_position) for log in logs) or 1
        compared.append(Compared(job.positions[place] if job.positions else longest, [log.name for log in logs], logs))
    require(
        logs[0].has_users or job.user_attributes is None,
        f"The log has no user column, so {setting('user_attributes')} cannot be joined to it. "
        f"Name it with {setting('user_column')}.",
    )
    return compared


def with_reference_first(job: EvaluateJob, compared: Compared) -> Compared:
    """Move the one that `against` names to the front."""
    labels = compared.labels
    if job.against is None:
        if job.gates_every_arm and (job.require or job.rules is not None):
            require_sure_reference(labels)
        return compared
    first = reference_among(labels, job.against)
    order = sorted(range(len(labels)), key=lambda place: place != first)
    return Compared(compared.positions, [labels[place] for place in order], [compared.shown[place] for place in order])
