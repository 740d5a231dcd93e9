"""Deal tables of lists into buckets, and read each bucket's rows by the steps that read a small table.

What those decide from all the rows goes through `about_all` or `same_for_all`: it holds in every bucket, or is refused.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..data.buckets import Buckets, UserRows
from ..data.dealt_tables import DealtTable, table_rows
from ..data.ids import union
from ..data.scratch import Scratch, Workbench
from ..runtime import progress
from ..runtime.arrays import NO_IDS, Ints
from ..runtime.limits import MAX_POSITIONS
from ..runtime.pool import InTurn, Pool, fold_in_order
from ..runtime.postponed import Postponed, postponing
from ..tables.columns import Layout, TableSpec
from ..tables.reading import Source
from ..tables.table import Table
from ..tables.typed import FRAME_NAME
from ..tables.values import first_spellings, group_key
from .arms import ArmColumn, users_in_common
from .comparing import Compared, longest_list
from .impressions import Impressions
from .list_files import LIST_ROLES, ListFile, has_requests, lists_in, read_list_table

_NO_LISTS = Impressions(NO_IDS.codes, np.zeros(1, np.int64), NO_IDS.codes, NO_IDS.codes)


@dataclass(frozen=True)
class DealtLists:
    """A table of lists, in buckets."""

    table: DealtTable
    by: str | None
    labels: list[str]
    """Its own, or if it is split `by` a column, those of its arms in the order in which they first appear."""

    def collect(self, scratch: Scratch, bucket: int) -> Iterator[Table | None]:
        """Yield one bucket's rows for each of the `labels`, or None if it has none."""
        found = {}
        if (table := self.table.collect(scratch, bucket)) is not None:
            for arm, own in ArmColumn(self.by).rows_of_each(table, self.labels[0]):
                found[group_key(arm)] = table if own is None else table.take(own)
        return (found.get(group_key(label)) for label in self.labels)

    def name_of(self, label: str) -> str:
        """Messages call a whole file by its path."""
        name = self.table.header.name
        return name if self.by is None and name != FRAME_NAME else label

    def without_users(self, label: str, item_ids: list[str]) -> ListFile:
        """Return a stand-in for the lists with this label, which knows only what they show."""
        return ListFile(self.name_of(label), [], item_ids, _NO_LISTS, (), has_requests(self.table.header))


def deal_lists(
    number: int, source: Source, label: str, layout: Layout, by: str | None, buckets: Buckets, pool: Pool
) -> DealtLists:
    """Deal the job's table of lists with this number. Only its ids are checked as yet."""
    spec = TableSpec(layout, LIST_ROLES, tuple(filter(None, [by])))
    dealt = buckets.deal(f"lists-{number}", source, spec, partial(_rows_to_deal, layout, by, label), pool)
    return DealtLists(DealtTable.of(dealt), by, first_spellings(arm for _, arms in dealt.about for arm in arms))


def _rows_to_deal(layout: Layout, by: str | None, label: str, source: Source) -> UserRows:
    table = read_list_table(source, layout, by)
    return table_rows(table, [arm for arm, _ in ArmColumn(by).rows_of_each(table, label)])


class _Outline(NamedTuple):
    """What the whole job must know of one set of lists, from some buckets."""

    longest: int
    item_ids: list[list[str]]
    """Those that it shows, at each cut-off."""
    postponed: Postponed

    def plus(self, other: "_Outline") -> "_Outline":
        item_ids = [union(pair) for pair in zip(self.item_ids, other.item_ids, strict=True)]
        return _Outline(max(self.longest, other.longest), item_ids, self.postponed + other.postponed)


def check_and_store_lists(
    tables: Sequence[DealtLists], cut_offs: Sequence[int], buckets: Buckets, pool: Pool
) -> tuple[list[Compared], Ints]:
    """Check and store each bucket's lists. Return what is compared, without its users, and the `users_in_common`."""
    read = partial(_read_bucket, buckets.scratch, cut_offs or [MAX_POSITIONS])
    with progress.stage("Checking the lists"):
        outlines, in_common = fold_in_order(pool, _both_added, read, tables, range(buckets.count))
    for one in tables:
        one.table.dealt.delete(buckets.scratch)
    for outline in outlines:
        outline.postponed.say()
    labelled = [(table, label) for table in tables for label in table.labels]
    labels, sets = [label for _, label in labelled], list(zip(labelled, outlines, strict=True))
    cut_offs = cut_offs or [longest_list((table.name_of(label), one.longest) for (table, label), one in sets)]
    return [
        Compared(positions, labels, [table.without_users(label, one.item_ids[place]) for (table, label), one in sets])
        for place, positions in enumerate(cut_offs)
    ], in_common


def stored_lists(scratch: Scratch, bucket: int, number: int) -> ListFile:
    """Return a bucket's part of the set of lists with this number."""
    lists: ListFile = Workbench(scratch).load(f"read-{number}-{bucket}")
    return lists


def _read_bucket(
    scratch: Scratch, cut_offs: Sequence[int], tables: Sequence[DealtLists], bucket: int
) -> tuple[list[_Outline], Ints]:
    outlines, headers = [], [one.table.header for one in tables]
    user_ids: list[list[str]] = []
    for table in tables:
        for label, rows in zip(table.labels, table.collect(scratch, bucket), strict=True):
            with progress.hidden(), postponing() as postponed:
                lists = table.without_users(label, []) if rows is None else lists_in([rows], InTurn(), headers)[0]
                lists = replace(lists, name=table.name_of(label))
                item_ids = [lists.top(positions).item_ids for positions in cut_offs]
            Workbench(scratch).save(f"read-{len(user_ids)}-{bucket}", lists)
            outlines.append(_Outline(lists.longest, item_ids, postponed))
            user_ids.append(lists.user_ids)
    return outlines, users_in_common(user_ids)


def _both_added(first: tuple[list[_Outline], Ints], second: tuple[list[_Outline], Ints]) -> tuple[list[_Outline], Ints]:
    return list(map(_Outline.plus, first[0], second[0])), first[1] + second[1]
