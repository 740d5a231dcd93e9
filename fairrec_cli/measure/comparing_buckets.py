"""Compare sets of lists that are in buckets. Each bucket takes the steps of `comparing`, and returns sums."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..data.buckets import Buckets
from ..data.scratch import Workbench
from ..runtime import progress
from ..runtime.arrays import Floats, Mask
from ..runtime.hashing import fingerprint
from ..runtime.pool import Pool, add_each, fold_in_order
from ..runtime.postponed import Postponed, postponing
from .comparing import (
    Compared,
    add_up_file,
    arms_of,
    common_users,
    listed_items,
    require_seen_items,
    with_ruled_items,
    with_seen,
)
from .held_out_checks import warn_of_rows_seen
from .inputs import MetricInputs
from .joining import SideTables, gather_catalogue
from .joining_users import with_users
from .list_buckets import stored_lists
from .list_files import ListFile
from .per_user import per_user_table
from .pooling import pooled
from .population import Population
from .population_counts import PopulationCounts, as_part_of
from .record import EvaluateRecord
from .rule_check import RuleOutcome, RuleTally, tally_rules
from .rule_file import RuleFile, set_pins, set_quotas
from .rules import Pin, Rules
from .side_buckets import DealtPairs, DealtUsers, pins_by_bucket, pins_for_nobody
from .totals import Totals


@dataclass(frozen=True)
class DealtEvaluation:
    """All the tables of an evaluation. The lists have been read, and are stored."""

    buckets: Buckets
    labels: list[str]
    """Those of the sets of lists, by the numbers that they are stored under."""
    have_own_users: bool
    held_out: DealtPairs | None
    seen: DealtPairs | None
    users: DealtUsers | None
    side_tables: SideTables
    """Its held-out and seen rows have their items, and no users."""
    rule_file: RuleFile | None


class _BucketUsers(NamedTuple):
    """What is kept of a bucket once its users are joined."""

    population: Population
    arms: Sequence[Mask | None]
    pins: list[Pin]


class _Joined(NamedTuple):
    """What the users of some buckets add up to."""

    users: PopulationCounts
    digests: list[list[str]]
    """For each bucket, that of its users' tables and then those of its lists."""
    postponed: Postponed


class _Added(NamedTuple):
    """What one set of lists adds up to in some buckets."""

    totals: Totals
    ruled: RuleTally | None
    postponed: Postponed


class JoinedInBuckets:
    """See `JoinedLists`. Its population has the items and the sums, and none of the users."""

    def __init__(self, tables: DealtEvaluation, pool: Pool, compared: Compared) -> None:
        self._tables, self._pool, self._compared = tables, pool, compared
        side_tables, rule_file, count = tables.side_tables, tables.rule_file, tables.buckets.count
        catalogue = gather_catalogue(listed_items(compared.shown, side_tables), side_tables)
        self._ruled = with_ruled_items(rule_file, catalogue, side_tables) if rule_file else catalogue
        self._pins = list(pins_by_bucket(rule_file.pins if rule_file else [], count))
        self._seen_items = side_tables.seen.item.names if side_tables.seen else []
        self.rules: Rules | None = None
        if rule_file:
            quotas = set_quotas(rule_file, self._ruled.item_ids, side_tables.table_of("item"))
            self.rules = replace(quotas, pins=pins_for_nobody(rule_file.pins))
        with progress.stage("Joining the users' tables"):
            joined = fold_in_order(pool, add_each, self._join_bucket, catalogue, range(count))
        joined.postponed.say()
        population = joined.users.beside(catalogue, side_tables.held_out, self._seen_items)
        self._has_users = joined.users.has_users
        if side_tables.seen:
            require_seen_items(population, side_tables.seen, compared.shown)
        of_users, *self.digests = (fingerprint(*parts) for parts in zip(*joined.digests, strict=True))
        self.population, self.population_digest = population, fingerprint(population.fingerprint, of_users)

    def add_up(self, place: int, curve: Floats) -> tuple[MetricInputs, list[RuleOutcome]]:
        add, buckets = partial(self._add_up_bucket, place), range(self._tables.buckets.count)
        with progress.stage(f"Measuring {self._compared.labels[place]}"):
            added = fold_in_order(self._pool, add_each, add, curve, buckets)
        added.postponed.say()
        arm = np.zeros(0, bool) if self._tables.have_own_users else None
        outcomes = added.ruled.outcomes(self.rules) if added.ruled and self.rules else []
        return MetricInputs(added.totals, self.population, curve, arm=arm), outcomes

    def per_user(self, record: EvaluateRecord, inputs: MetricInputs, keys: Sequence[str]) -> Iterator[pa.Table]:
        """Each bucket is added up again, as only now is it known which figures there are."""
        place = self._compared.labels.index(record.method)
        for bucket in range(self._tables.buckets.count):
            with progress.hidden(), postponing():  # all has been said
                own = self._inputs(self._lists(place, bucket), self._stored(bucket), place, inputs.curve)
            if own.is_member.any():
                yield per_user_table(record, own, keys)

    # The steps that are taken for one bucket

    def _lists(self, place: int, bucket: int) -> ListFile:
        number = self._tables.labels.index(self._compared.labels[place])
        return stored_lists(self._tables.buckets.scratch, bucket, number).top(self._compared.positions)

    def _file(self, bucket: int) -> str:
        return f"joined-{self._compared.positions}-{bucket}"

    def _stored(self, bucket: int) -> _BucketUsers:
        stored: _BucketUsers = Workbench(self._tables.buckets.scratch).load(self._file(bucket))
        return stored._replace(population=as_part_of(self.population, stored.population, self._has_users))

    def _join_bucket(self, catalogue: Population, bucket: int) -> _Joined:
        tables, scratch = self._tables, self._tables.buckets.scratch
        held_out, seen = (
            one.of_bucket(bucket).collect(scratch) if one else None for one in (tables.held_out, tables.seen)
        )
        columns = tables.users.of_bucket(bucket).collect(scratch) if tables.users else None
        with progress.hidden(), postponing() as postponed:
            files = [self._lists(place, bucket) for place in range(len(self._compared.labels))]
            user_ids, listed = common_users(files, held_out, tables.have_own_users)
            population = with_users(catalogue, user_ids, columns, held_out, listed)
            if seen:
                population = with_seen(population, seen)
            if held_out and seen:
                warn_of_rows_seen(held_out, seen)
            arms: Sequence[Mask | None] = arms_of(files, population) if tables.have_own_users else [None] * len(files)
            pins = set_pins(self._pins[bucket], replace(self._ruled, user_ids=user_ids), self._compared.positions)
        own = replace(population, item_ids=[], outside_ids=[], provider=None, item_group=None)
        Workbench(scratch).save(self._file(bucket), _BucketUsers(own, arms, pins))
        digests = [fingerprint(own.fingerprint, Rules([], [], pins).fingerprint), *(one.fingerprint for one in files)]
        return _Joined(PopulationCounts.of(population, seen, self._seen_items), [digests], postponed)

    def _inputs(self, lists: ListFile, stored: _BucketUsers, place: int, curve: Floats) -> MetricInputs:
        """Of the reference, the sums need only who its users are."""
        population, arms, _ = stored
        totals = add_up_file(lists, population, arms[place], curve, self._tables.side_tables)
        reference = MetricInputs(Totals.empty(0, 0), population, curve, arm=arms[0]) if place else None
        return MetricInputs(totals, population, curve, reference, arm=arms[place])

    def _add_up_bucket(self, place: int, curve: Floats, bucket: int) -> _Added:
        with progress.hidden(), postponing() as postponed:
            lists, stored, tallied = self._lists(place, bucket), self._stored(bucket), None
            if self.rules:
                rules = replace(self.rules, pins=stored.pins)
                ruled = replace(stored.population, item_ids=self._ruled.item_ids)
                tallied = tally_rules(rules, lists.among(ruled), ruled, curve, stored.arms[place])
            return _Added(pooled(self._inputs(lists, stored, place, curve)), tallied, postponed)
