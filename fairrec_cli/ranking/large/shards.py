"""Shards that stay in a scratch folder. A call loads each bucket, works on it, and stores what has changed.

No worker keeps anything between calls, and no file is ever changed. So any worker can take any bucket, and one that
dies, retires or joins changes no figure. The caller holds the files' names and the sums, and no user.
"""

import itertools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa

from ...data.scratch import Scratch, Workbench
from ...measure.impressions import Impressions
from ...measure.inputs import MetricInputs
from ...measure.pooling import pooled
from ...measure.population import Population
from ...measure.rule_check import RuleOutcome, RuleTally, tally_rules
from ...measure.rules import Rules
from ...measure.totals import Totals
from ...runtime.arrays import Floats, Ints
from ...runtime.hashing import id_keys
from ...runtime.pool import Pool, fold_in_order
from ..market import Market
from ..problem import Problem
from ..relevance import Block, Relevance
from ..shard import Handle, Result, Shard, Shards, may_change
from ..uniform import Uniform


@dataclass(frozen=True)
class RelevanceElsewhere:
    """Stands for the relevance in the market that the caller holds."""

    shape: tuple[int, int]
    pairs: int

    def take(self, users: Ints) -> Relevance:
        raise AssertionError("the scores are in the buckets")

    def read(self) -> Block:
        raise AssertionError("the scores are in the buckets")


class BucketShard(Shard):
    """One bucket's users, with their ids. It is stored without the names of any item or provider."""

    def __init__(self, number: int, market: Market, curve: Floats) -> None:
        super().__init__(market, market.population.users, curve, {})
        self.relevance, self._whole_relevance = market.relevance, None
        self.number, self.ids = number, pa.array(market.population.user_ids, pa.large_string())
        self._population = replace(market.population, user_ids=[], item_ids=[], provider=None)
        self.pins = market.rules.pins if market.rules else []
        if self.rules:
            each_list, overall = (
                [replace(quota, unit=quota.unit._replace(names=[])) for quota in quotas]
                for quotas in (self.rules.each_list, self.rules.overall)
            )
            self.rules = Rules(each_list, overall, [])

    def __getstate__(self) -> dict[str, Any]:
        passing = "stored", "pieces", "item_relevance", "uniform_totals"
        return {name: value for name, value in vars(self).items() if name not in passing}

    def label_of(self, user: int) -> str:
        return str(self.ids[user].as_py())

    def population(self, user_ids: list[str], item_ids: list[str]) -> Population:
        """Empty names will do for those that are only counted."""
        return replace(self._population, user_ids=user_ids, item_ids=item_ids)


class _StoredByHandle(Mapping[Handle, Any]):
    """What one bucket has stored. Each is loaded only if it is asked for."""

    def __init__(self, bench: Workbench, files: Mapping[Handle, str]) -> None:
        self.bench, self._files = bench, files

    def __getitem__(self, handle: Handle) -> Any:
        return self.bench.load(self._files[handle])

    def __iter__(self) -> Iterator[Handle]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


class _Call(NamedTuple):
    """A call on buckets."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    on: Handle | None
    combine: Callable[[Any, Any], Any]
    keeps: str | None = None
    """What to store: the call's `result`, or the `subject` that it changed."""


class _Bucket(NamedTuple):
    number: int
    files: dict[Handle, str]
    new_file: str


def shard_file(bucket: int) -> str:
    return f"shard-{bucket}"


def _open(scratch: Scratch, bucket: _Bucket) -> BucketShard:
    bench = Workbench(scratch)
    shard: Any = bench.load(shard_file(bucket.number), lasting=True)
    shard.stored = _StoredByHandle(bench, bucket.files)
    return shard  # type: ignore[no-any-return]


def _work(scratch: Scratch, task: tuple[_Call, _Bucket]) -> Any:
    call, bucket = task
    shard: Any = _open(scratch, bucket)
    subject = shard if call.on is None else shard.stored[call.on]
    result = call.function(subject, *call.arguments)
    if call.keeps:
        shard.stored.bench.save(bucket.new_file, result if call.keeps == "result" else subject)
    return None if call.keeps == "result" else result


class BucketShards(Shards):
    """See `Shards` for what its methods do."""

    def __init__(self, market: Market, problem: Problem, pool: Pool, scratch: Scratch, buckets: list[int]) -> None:
        self.market, self.pool, self.scratch, self._buckets = market, pool, scratch, buckets
        self.curve = problem.curve[: market.fillable(problem)]
        self._files: dict[Handle, list[str]] = {}
        """Each bucket's, for each handle. Several handles may share one."""
        self._handles = itertools.count()

    def __len__(self) -> int:
        return len(self._buckets)

    def __call__(self, function: Callable[..., Result], *arguments: Any, on: Handle | None = None) -> list[Result]:
        call = _Call(partial(_in_a_list, function), arguments, on, operator.add, _kept_after(function, on))
        return list(self._run(call))

    def fold(
        self,
        combine: Callable[[Any, Any], Any],
        function: Callable[..., Result],
        *arguments: Any,
        on: Handle | None = None,
        among: Sequence[int] | None = None,
    ) -> Result:
        """`among` are the places of the buckets to call it on, if not all."""
        return cast(Result, self._run(_Call(function, arguments, on, combine, _kept_after(function, on)), among=among))

    def store(self, function: Callable[..., Any], *arguments: Any, on: Handle | None = None) -> Handle:
        handle = self._new_handle([""] * len(self))
        self._run(_Call(function, arguments, on, _nothing, "result"), handle)
        return handle

    def copy(self, handle: Handle) -> Handle:
        """Return another handle for what is stored, as it is now. Later calls on the first do not change it."""
        return self._new_handle(self._files[handle].copy())

    def release(self, handle: Handle) -> None:
        self._delete_unused(self._files.pop(handle))

    def _new_handle(self, files: list[str]) -> Handle:
        self._files[handle := Handle(next(self._handles))] = files
        return handle

    def _delete_unused(self, files: Sequence[str]) -> None:
        self.scratch.delete(set(files).difference([""], *self._files.values()))

    def _run(self, call: _Call, result: Handle | None = None, among: Sequence[int] | None = None) -> Any:
        """Make a call. Whatever it stores goes to new files, and those that they replace are deleted afterwards."""
        places, version = range(len(self)) if among is None else among, next(self._handles)
        buckets = [self._bucket(place, version) for place in places]
        folded = fold_in_order(self.pool, call.combine, _work, self.scratch, [(call, bucket) for bucket in buckets])
        if call.keeps:
            files = self._files[call.on if result is None else result]  # type: ignore[index]
            replaced = [files[place] for place in places]
            for place, bucket in zip(places, buckets, strict=True):
                files[place] = bucket.new_file
            self._delete_unused(replaced)
        return folded

    def _bucket(self, place: int, version: int = 0) -> _Bucket:
        files = {handle: own[place] for handle, own in self._files.items()}
        return _Bucket(self._buckets[place], files, f"stored-{version}-{place}")

    def add_up(self, policy: Handle, on_truth: bool = False) -> Totals:
        return self.fold(operator.add, _pooled_totals, policy)

    def draw(self, policy: Handle, seed: int) -> Handle:
        return self.store(_draw, policy, seed)

    def check_rules(self, rules: Rules, lists: Handle) -> list[RuleOutcome] | None:
        found = self.fold(_sum_or_none, _tally_rules, replace(rules, pins=[]), bool(rules.pins), lists)
        return found.outcomes(rules) if found else None

    def parts(self, policy: Handle) -> Iterator[tuple[Impressions, pa.Array]]:
        for place in range(len(self)):
            shard = _open(self.scratch, self._bucket(place))
            yield from ((rows, shard.ids) for rows in shard.rows_of(policy))

    def bring_home(self) -> None:
        """There is nothing to fetch."""


def _in_a_list(function: Callable[..., Result], *arguments: Any) -> list[Result]:
    return [function(*arguments)]


def _nothing(first: None, second: None) -> None:
    return None


def _kept_after(function: Callable[..., Any], on: Handle | None) -> str | None:
    return "subject" if on is not None and may_change(function) else None


def _sum_or_none(first: RuleTally | None, second: RuleTally | None) -> RuleTally | None:
    return first + second if first and second else None


def _pooled_totals(shard: BucketShard, policy: Handle) -> Totals:
    population = shard.population([""] * len(shard.users), [])
    return pooled(MetricInputs(shard.add_up(policy, on_truth=False), population, shard.curve))


def _draw(shard: BucketShard, policy: Handle, seed: int) -> Impressions:
    return shard.draw(policy, id_keys(shard.ids.to_pylist(), seed, "list"))


def _tally_rules(shard: BucketShard, rules: Rules, with_pins: bool, lists: Handle) -> RuleTally | None:
    if isinstance(shown := shard.stored[lists], Uniform):
        return None
    population = shard.population(shard.ids.to_pylist(), [""] * len(shard.units.of_item))
    own = replace(shown, user=np.arange(len(shard.users)))
    return tally_rules(replace(rules, pins=shard.pins if with_pins else []), own, population, shard.curve)
