"""Read tables that are too large for memory into buckets, for `evaluate`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ..data.attributes import read_both_attributes
from ..data.buckets import Buckets
from ..data.scratch import Scratch
from ..measure.arms import are_for_same_users
from ..measure.comparing import Compared, JoinedLists
from ..measure.comparing_buckets import DealtEvaluation, JoinedInBuckets
from ..measure.joining import SideTables
from ..measure.list_buckets import check_and_store_lists, deal_lists
from ..measure.rule_file import RuleFile
from ..measure.side_buckets import deal_hits, deal_pairs, deal_users
from ..runtime import notices
from ..runtime.pool import Pool
from ..tables.partitions import ParquetChunk
from .evaluate_plan import EvaluateJob
from .evaluate_reading import (
    hinting_at_clicks,
    holds_out_own_lists,
    layout_of_lists,
    require_fitting_columns,
    with_reference_first,
)

MOST_ROWS_AT_ONCE = 12_000_000
"""So many rows of lists, held-out rows and seen rows together take about 1.5 GB. Buckets give fewer figures."""
_SMALLER_CHUNKS = 4
"""A chunk's memory goes mostly to its users' ids, and in these tables a user has far fewer rows than in scores."""


def rows_to_deal(job: EvaluateJob) -> int:
    """Return how many rows the job has in Parquet if they are too many for memory, and else 0."""
    if job.click is not None or holds_out_own_lists(job):
        return 0
    rows = sum(whole.rows for whole in map(ParquetChunk.of, (*job.lists, job.held_out, job.seen)) if whole)
    return rows if rows > MOST_ROWS_AT_ONCE else 0


def deal_evaluation(
    job: EvaluateJob, rule_file: RuleFile | None, rows: int, scratch: Scratch, pool: Pool
) -> tuple[list[Compared], Callable[[Compared], JoinedLists]]:
    """Return what is compared at each cut-off, and how to join it. Only the items' table is held whole."""
    layout, buckets, users = job.layout.where_present(), Buckets.for_rows(scratch, rows), None
    buckets = replace(buckets, rows_each=buckets.rows_each // _SMALLER_CHUNKS)
    wanted = job.attribute_columns(rule_file.columns if rule_file else ())
    items = read_both_attributes(None, job.item_attributes, layout, wanted)
    side_tables = SideTables(items, job.provider, job.sensitive, job.threshold, weight=job.weight)
    if job.user_attributes is not None:
        users, side_tables = deal_users(job.user_attributes, layout, side_tables, buckets, pool)
    held_out = None if job.held_out is None else deal_hits("held-out", job.held_out, layout, buckets, pool)
    seen = None if job.seen is None else deal_pairs("seen", job.seen, layout, buckets, pool)
    of_held_out, of_seen = (one.without_users if one else None for one in (held_out, seen))
    side_tables = replace(side_tables, held_out=of_held_out, seen=of_seen)
    lists = [
        deal_lists(number, source, label, layout_of_lists(job), job.by, buckets, pool)
        for number, (source, label) in enumerate(zip(job.lists, job.labels, strict=True))
    ]
    with hinting_at_clicks(headers := [one.table.header for one in lists]):
        by_cut_off, in_common = check_and_store_lists(lists, job.positions, buckets, pool)
    have_own_users = not are_for_same_users(in_common)
    require_fitting_columns(job, headers, side_tables, job.by is not None and not have_own_users)
    of_gini = "changes in Gini between lists for different users" if have_own_users else "intervals of changes in Gini"
    notices.note(
        "figures-left-out",
        f"{rows:,} rows are more than {MOST_ROWS_AT_ONCE:,}, so the users are measured in buckets. The verdicts on "
        f"groups, the dependence by chance, and the {of_gini} need all the lists at once, and are left out.",
        rows,
    )
    tables = DealtEvaluation(
        buckets, by_cut_off[0].labels, have_own_users, held_out, seen, users, side_tables, rule_file
    )
    return [with_reference_first(job, one) for one in by_cut_off], partial(JoinedInBuckets, tables, pool)
