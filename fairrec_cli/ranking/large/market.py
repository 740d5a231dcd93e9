"""Make a market of scores in buckets. Each bucket takes the steps of `assembly` for its own users, and returns sums."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ...data.buckets import Buckets, Dealt, UserRows
from ...data.pairs import Pairs
from ...data.scratch import Scratch, Workbench
from ...measure.interactions import Interactions
from ...measure.joining import SideTables
from ...measure.population_counts import PopulationCounts, as_part_of
from ...measure.rule_file import RuleFile
from ...measure.rule_pins import StatedPin
from ...measure.rules import Rules
from ...measure.side_buckets import DealtPairs, DealtUsers, pair_rows, pins_by_bucket, pins_for_nobody
from ...runtime import progress
from ...runtime.arrays import NO_IDS, Floats, Ints, Mask
from ...runtime.hashing import fingerprint
from ...runtime.pool import InTurn, Pool, add_each, fold_in_order, map_in_order
from ...runtime.postponed import Postponed, postponing
from ...tables.columns import Layout, TableSpec
from ...tables.reading import Source
from ..assembly import JoinedUsers, MarketItems, join_users, relevance_of, set_items
from ..calibration import Calibration
from ..exclusion_tables import HiddenItems, read_excluded
from ..filtering import Filtered
from ..fit_calibration import ScoreRanks, calibration_of, count_in_bins, summarise_scores
from ..market import Market, described
from ..problem import Problem
from ..relevance import Candidates
from ..scores import Sample, Scores
from .scores import DealtScores, scores_of_bucket
from .shards import BucketShard, BucketShards, RelevanceElsewhere, shard_file


class UserTables(NamedTuple):
    """The tables about a market's users."""

    exclude: Sequence[DealtPairs]
    held_out: DealtPairs | None
    calibrate_on: DealtPairs | None
    users: DealtUsers | None

    def of_bucket(self, bucket: int) -> "UserTables":
        held_out, calibrate_on = (one.of_bucket(bucket) if one else None for one in (self.held_out, self.calibrate_on))
        users = self.users.of_bucket(bucket) if self.users else None
        return UserTables([one.of_bucket(bucket) for one in self.exclude], held_out, calibrate_on, users)


def deal_excluded(label: str, source: Source, layout: Layout, buckets: Buckets, pool: Pool) -> DealtPairs | HiddenItems:
    """Deal one table of exclusions, unless it has items alone."""
    spec = TableSpec(layout, ("user", "item"), may_be_empty=True)
    dealt = buckets.deal(label, source, spec, partial(_excluded_rows, layout), pool)
    return DealtPairs.of(dealt) if dealt.has_rows else HiddenItems(dealt.name, dealt.sorted_names)


def _excluded_rows(layout: Layout, source: Source) -> UserRows:
    table = read_excluded(source, layout)
    return UserRows(table.name, NO_IDS, {}, table.ids) if isinstance(table, HiddenItems) else pair_rows(table)


@dataclass(frozen=True)
class _Common:
    """What every bucket needs."""

    scratch: Scratch
    scores: Scores
    numbers: Ints | None
    items: MarketItems
    hidden: list[HiddenItems]
    seen_items: list[str]
    """Those of all the excluded pairs, if their popularity is wanted."""
    sample: Sample
    problem: Problem


class _SumsOfUsers(NamedTuple):
    """What some buckets add up to."""

    buckets: list[int]
    """Those that have users."""
    pairs: int
    users: PopulationCounts | None
    digests: list[tuple[str, str]]
    """For each, that of its scores and that of its other tables."""
    postponed: Postponed


def make_large_market(
    scores: DealtScores,
    tables: UserTables,
    hidden: list[HiddenItems],
    sample: Sample,
    problem: Problem,
    side_tables: SideTables,
    rule_file: RuleFile | None,
    pool: Pool,
) -> BucketShards:
    """As `make_market`. The market that the shards carry has the items and the sums, and none of the users."""
    scratch, excluded = scores.buckets.scratch, [table.without_users for table in tables.exclude]
    calibrate_on = tables.calibrate_on.without_users if tables.calibrate_on else None
    items = set_items(scores.without_users, sample, side_tables, [*excluded, *hidden], calibrate_on, rule_file)
    seen_items = Interactions.join(excluded).item.names if excluded and tables.held_out else []
    common = _Common(
        scratch, scores.without_users, scores.numbers, replace(items, pins=[]), hidden, seen_items, sample, problem
    )
    pins = pins_by_bucket(items.pins, scores.buckets.count)
    jobs = [
        _Inputs(bucket, scores.dealt.of_bucket(bucket), tables.of_bucket(bucket), own)
        for bucket, own in enumerate(pins)
    ]
    with progress.stage("Joining the users' tables"):
        joined = fold_in_order(pool, add_each, _join_bucket, common, jobs)
    scores.dealt.delete(scratch)
    joined.postponed.say()
    assert joined.users
    held_out = tables.held_out.without_users if tables.held_out else None
    population = joined.users.beside(items.catalogue, held_out, seen_items)
    market = Market(
        RelevanceElsewhere((population.headcount.users, len(scores.without_users.item_ids)), joined.pairs),
        population,
        calibration=_calibrate(scratch, joined.buckets, sample.seed, pool) if calibrate_on else None,
        rules=replace(items.rules, pins=pins_for_nobody(items.pins)) if items.rules else None,
    )
    with progress.stage("Finding the most useful lists"):
        finish = partial(_finish_bucket, problem, joined.users.has_users, scratch)
        postponed, spent = fold_in_order(pool, add_each, finish, market, joined.buckets)
    scratch.delete(spent)
    postponed.say()
    of_scores, of_tables = zip(*joined.digests, strict=True)
    named = replace(
        scores.without_users,
        fingerprint=fingerprint("\0".join(scores.without_users.item_ids), *of_scores),
        source_shape=market.relevance.shape,
    )
    market = described(replace(market, side_tables=side_tables, rule_file=rule_file), named, sample, problem, of_tables)
    return BucketShards(market, problem, pool, scratch, joined.buckets)


# The steps that workers take, for one bucket each


class _Inputs(NamedTuple):
    bucket: int
    scores: Dealt
    tables: UserTables
    pins: list[StatedPin]


class _JoinedBucket(NamedTuple):
    """What is stored of a bucket between its steps."""

    users: JoinedUsers
    is_relevance: bool


def _joined_file(bucket: int) -> str:
    return f"joined-{bucket}"


def _join_bucket(common: _Common, inputs: _Inputs) -> _SumsOfUsers:
    scratch, tables = common.scratch, inputs.tables
    if not (rows := inputs.scores.collect(scratch, shuffled=True)):
        return _SumsOfUsers([], 0, None, [], Postponed())
    with progress.hidden(), postponing() as postponed:
        scores = scores_of_bucket(rows, common.scores, common.numbers)
        exclude: list[Interactions | HiddenItems] = [
            *(table.collect(scratch) for table in tables.exclude),
            *common.hidden,
        ]
        held_out, calibrate_on = (
            one.collect(scratch) if one else None for one in (tables.held_out, tables.calibrate_on)
        )
        columns, items = (
            tables.users.collect(scratch) if tables.users else None,
            replace(common.items, pins=inputs.pins),
        )
        joined = join_users(items, scores, common.sample, common.problem, columns, exclude, held_out, calibrate_on)
    counts = PopulationCounts.of(joined.population, joined.exclusions.rows, common.seen_items)
    digests = _digest_of_scores(scores), _digest_of_tables(joined)
    population = replace(joined.population, item_ids=[], provider=None)
    exclusions, rules = replace(joined.exclusions, rows=None), joined.rules and Rules([], [], joined.rules.pins)
    kept = replace(joined, population=population, exclusions=exclusions, held_out=None, rules=rules)
    Workbench(scratch).save(_joined_file(inputs.bucket), _JoinedBucket(kept, scores.is_relevance))
    return _SumsOfUsers([inputs.bucket], scores.values.pairs, counts, [digests], postponed)


def _digest_of_scores(scores: Scores) -> str:
    """Which of the fields are arrays depends on the kind of scores."""
    arrays = [one for one in vars(scores.values).values() if isinstance(one, np.ndarray)]
    return fingerprint("\0".join(scores.user_ids), *arrays)


def _digest_of_tables(joined: JoinedUsers) -> str:
    pins = Rules([], [], joined.rules.pins).fingerprint if joined.rules else ""
    return fingerprint(
        replace(joined.population, item_ids=[], provider=None).fingerprint, pins, *joined.exclusions.contents
    )


def _calibrate(scratch: Scratch, buckets: list[int], seed: int, pool: Pool) -> Calibration:
    """The first bucket's scores give the map's points, and the hits of all the buckets its rates."""
    with progress.stage("Calibrating"):
        ((summary, bin_starts),) = map_in_order(pool, partial(_summarise, seed), scratch, buckets[:1])
        counts = fold_in_order(pool, operator.add, partial(_count, bin_starts, seed, len(buckets)), scratch, buckets)
    return calibration_of(summary, bin_starts, counts)


def _to_fit(scratch: Scratch, bucket: int) -> tuple[Filtered, Pairs]:
    joined: JoinedUsers = Workbench(scratch).load(_joined_file(bucket)).users
    assert joined.to_fit
    return replace(joined.filtered, excluded=joined.to_fit.excluded), joined.to_fit.hits


def _summarise(seed: int, scratch: Scratch, bucket: int) -> tuple[ScoreRanks, Floats]:
    return summarise_scores(_to_fit(scratch, bucket)[0], seed, InTurn())


def _count(bin_starts: Floats, seed: int, buckets: int, scratch: Scratch, bucket: int) -> Ints:
    return count_in_bins(*_to_fit(scratch, bucket), bin_starts, seed, InTurn(), buckets)


def _finish_bucket(
    problem: Problem, has_users: Mask, scratch: Scratch, whole: Market, bucket: int
) -> tuple[Postponed, list[str]]:
    """Store the bucket as a shard. Return what there is to say, and the files that are no longer needed."""
    bench, file = Workbench(scratch), _joined_file(bucket)
    joined, is_relevance = bench.load(file, lasting=True)
    population = as_part_of(whole.population, joined.population, has_users)
    with progress.hidden(), postponing() as postponed:
        relevance = relevance_of(
            joined.filtered, is_relevance, whole.calibration, population.user_ids, problem, InTurn()
        )
    if is_copy := isinstance(relevance, Candidates) and relevance is not joined.filtered.scores:
        bench.forget(file)
    rules = replace(whole.rules, pins=joined.rules.pins) if whole.rules else None
    market = Market(relevance, population, rules=rules, pinned=joined.pinned)
    shard = BucketShard(bucket, market, problem.curve[: market.fillable(problem)])
    shard.find_references()
    bench.save(shard_file(bucket), shard)
    return postponed, [file] if is_copy else []
