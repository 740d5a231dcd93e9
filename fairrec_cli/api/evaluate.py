"""Measure what any recommender's lists deliver, and to whom."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import pyarrow as pa

from ..data.records import RecordStore
from ..data.scratch import scratch_in, workspace_or_temp
from ..measure.comparing import Compared, JoinedInMemory, JoinedLists, digest_in_common
from ..measure.engine import measure
from ..measure.gate import Requirement, check_requirements, misses, parse_requirements, warn_of_misses
from ..measure.impressions import GivenCurve, exposure_curve
from ..measure.per_user import per_user_keys
from ..measure.record import EvaluateRecord
from ..measure.rule_check import missed_rules, warn_of_missed_rules
from ..measure.rule_file import RuleSource, read_rules
from ..measure.verdicts import Permutations
from ..runtime import notices, progress
from ..runtime.pool import Threads
from ..runtime.results import as_stored, from_keywords, to_json
from ..tables.reading import Source
from ..tables.unpack import inner_path
from ..tables.writing import write_table
from .evaluate_large import deal_evaluation, rows_to_deal
from .evaluate_plan import EvaluateJob
from .evaluate_reading import read_evaluation
from .keywords import LayoutKeywords, layout_for


def evaluate(
    *lists: "Source | Sequence[Source]",
    held_out: "Source | None" = None,
    click: str | None = None,
    by: str | None = None,
    against: str | None = None,
    seen: "Source | None" = None,
    user_attributes: "Source | None" = None,
    item_attributes: "Source | None" = None,
    provider: str | None = None,
    weight: str | None = None,
    sensitive: str | Sequence[str] | None = None,
    threshold: float | None = None,
    positions: int | Sequence[int] | None = None,
    exposure: GivenCurve = "log",
    require: str | Sequence[str] = (),
    rules: RuleSource | None = None,
    per_user: str | PathLike[str] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    workspace: str | PathLike[str] | None = None,
    **layout: Unpack[LayoutKeywords],
) -> list[dict[str, Any]]:
    """Measure how lists share out exposure, how good they are, and whether groups of users fare alike.

    Args:
        lists: One or more files or DataFrames of `user, item` with a `position`, `rank` or `score`, or policies, or
            TREC runs. The later ones are compared with the first. Parquet may be a folder or a URI, of any size.
        held_out: A table of `user, item` that users went on to choose, or TREC qrels. It gives NDCG, recall and
            the other figures of accuracy. Rows count by their `grade_column`, or all alike with `grade_column="none"`.
        click: Says that `lists` are logs with a row for each impression, and names their column of clicks, orders or
            revenue.
        by: A column that splits one table into sets of lists, such as the arms of a test.
        against: The arm, or the file, that the others are compared with. By default it is the first.
        seen: A table of `user, item` that the recommender was trained on. It gives the figures of popularity.
        user_attributes: A table with a row for each user.
        item_attributes: A table with a row for each item. It is the catalogue, without which items that are never
            listed cannot be counted.
        provider: The column of `item_attributes` that names each item's provider.
        weight: The column of `user_attributes` that says how often each user's list will be seen, such as visits.
            Exposure is weighted by it, and NDCG and recall are not.
        sensitive: Columns of either table that hold groups. Those of one table are crossed.
        threshold: Splits the one numeric column of `sensitive`: up to and including it, and over.
        positions: How many positions count, or several such cut-offs. By default, as many as the longest list has.
        exposure: How attention falls with the position: `inverse`, `log`, `exp`, `flat`, or a measured number for
            each position. NDCG always uses `log`.
        require: Limits on the last record's figures, such as `"item_gini<=0.8"` or `"ndcg_change>=-2%"`. With `click`,
            `by` or `against`, they are on all but the reference. One that is missed is warned of, and is not `met` in
            that record's `requirements`.
        rules: A TOML file of caps, minimums and pins, or a dict of the same shape. Each record's `rules` says which
            are `met`. One that is missed where limits apply is warned of, unless it is soft.
        per_user: A file for each user's own figures.
        seed: For the permutation tests.
        jobs: Threads. By default, one for each core.
        workspace: A folder in which to store the records for a report. By default none is stored.
        layout: How the tables are laid out, such as `user_column="shopper"`.

    Returns:
        A record for each of `lists`, or each arm, at each cut-off, as the command prints them in JSON.

    Example:
        today, new = fairrec.evaluate("today.csv", "new.csv", held_out="clicks.csv", item_attributes="items.csv")
        new["item_gini"], new["ndcg_change"]
    """
    job = from_keywords(EvaluateJob, locals() | {"layout": layout_for(evaluate, layout)})
    evaluation = run_evaluation(job, RecordStore.at(workspace))
    for name, record in evaluation.gated:
        warn_of_missed_rules(record.rules, name)
        warn_of_misses(record.requirements, name)
    return list(to_json(evaluation.records))


@dataclass(frozen=True)
class Evaluation:
    """The records of one call, by cut-off and with each one's reference first."""

    records: list[EvaluateRecord]
    gated: list[tuple[str, EvaluateRecord]]
    """Those that must meet the limits and the rules. If there are several, each comes after what names it in a miss."""

    def misses(self) -> list[str]:
        """Return a sentence for each rule and each limit that is missed."""
        return [
            name + miss for name, one in self.gated for miss in (*missed_rules(one.rules), *misses(one.requirements))
        ]


class _Measured(NamedTuple):
    record: EvaluateRecord
    per_user: Callable[[Sequence[str]], Iterator[pa.Table]] | None
    """Yields each user's own figures with some keys. It holds the lists, and so is kept only if those are wanted."""
    is_gated: bool


def run_evaluation(job: EvaluateJob, store: RecordStore) -> Evaluation:
    """Read the tables, measure each set of lists against the reference, and store and return a record for each."""
    requirements = parse_requirements(job.require, EvaluateRecord)
    job.require_catalogue_for([requirement.key for requirement in requirements])
    with ExitStack() as stack:
        if rows := rows_to_deal(job):  # before the pool, so that the folder is removed only once no thread writes to it
            scratch = stack.enter_context(scratch_in(workspace_or_temp(store.workspace)))
        pool = stack.enter_context(Threads(job.jobs))
        stack.enter_context(notices.collecting())  # so that no notice is given again for each cut-off
        with progress.stage("Reading"), notices.collecting() as of_reading:
            rule_file = None if job.rules is None else read_rules(job.rules, job.layout)
            if rows:
                by_cut_off, join = deal_evaluation(job, rule_file, rows, scratch, pool)
            else:
                by_cut_off, side_tables = read_evaluation(job, rule_file.columns if rule_file else (), pool)
                join = partial(JoinedInMemory, side_tables, rule_file)
        comparison = _Comparison(job, join, requirements, Permutations(job.seed, pool), of_reading)
        measured = [one for compared in by_cut_off for one in comparison.measure(compared)]
        if job.per_user:
            keys = per_user_keys([one.record for one in measured])
            tables = (table for one in measured if one.per_user for table in one.per_user(keys))
            write_table(job.per_user, tables, job.jobs)
    gated = [one.record for one in measured if one.is_gated]
    names = [f"{one.method}{f' at {one.positions:,}' * (len(by_cut_off) > 1)}: " * (len(gated) > 1) for one in gated]
    return Evaluation([store.keep(one.record) for one in measured], list(zip(names, gated, strict=True)))


@dataclass(frozen=True)
class _Comparison:
    """What the cut-offs of one call have in common."""

    job: EvaluateJob
    join: Callable[[Compared], JoinedLists]
    requirements: Sequence[Requirement]
    permutations: Permutations
    of_reading: Sequence[notices.Notice]

    def measure(self, compared: Compared) -> Iterator[_Measured]:
        """Yield a record for the reference, and then for each of the others."""
        job, labels = self.job, compared.labels
        with notices.collecting() as of_joining:
            joined = self.join(compared)
        curve, in_common = exposure_curve(job.exposure, compared.positions), digest_in_common(joined)
        source = labels[0] if job.by is None else job.labels[0]
        params = job.params | ({"rules": len(joined.rules.texts)} if joined.rules else {})
        reference = None
        for place in range(len(labels)):
            started = time.perf_counter()
            with notices.collecting() as of_lists:
                inputs, outcomes = joined.add_up(place, curve)
            inputs = replace(inputs, reference=reference, permutations=self.permutations)
            record = EvaluateRecord(
                **measure(EvaluateRecord, inputs),
                task=inner_path(Path(source)).stem or source,
                method=labels[place],
                params=params | {"file_fingerprint": joined.digests[place]},
                seed=job.seed,
                fingerprint=in_common,
                seconds=time.perf_counter() - started,
                notices=sorted([*self.of_reading, *of_joining]) + of_lists,
                positions=compared.positions,
                reference=labels[0] if reference else None,
                rules=outcomes,
            )
            record, reference = as_stored(record), reference or inputs
            is_gated = place == len(labels) - 1 or (place > 0 and job.gates_every_arm)
            checks = check_requirements(self.requirements, to_json(record), inputs) if is_gated else []
            per_user = partial(joined.per_user, record, inputs) if job.per_user else None
            yield _Measured(replace(record, requirements=checks), per_user, is_gated)
