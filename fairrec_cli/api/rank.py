"""Rank fairly, and measure what it costs."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Unpack

from ..data.attributes import read_both_attributes
from ..data.fillers import Fillers
from ..data.records import RecordStore
from ..data.scratch import require_seen_by_workers, scratch_in
from ..measure.gate import Requirement, check_requirements, parse_requirements, warn_of_misses
from ..measure.impressions import GivenCurve
from ..measure.interactions import Interactions, read_interactions, require_grade_column
from ..measure.joining import SideTables
from ..measure.rule_file import RuleSource
from ..papers.delicious import delicious_scores
from ..papers.figures import PaperFigures
from ..papers.markets import synthetic_scores, task_scores
from ..papers.methods import RANKING_METHODS
from ..ranking.conflicts import account_for_misses
from ..ranking.exclusion_tables import read_excluded
from ..ranking.given_lists import read_given_lists
from ..ranking.large.scores import LargeSource
from ..ranking.market import Market, make_market
from ..ranking.model_scores import model_scores
from ..ranking.output import tables_of_policy, write_lists
from ..ranking.record import RankRecord, SolvedFigures
from ..ranking.run import RankResult, RankRun
from ..ranking.scores import Scores
from ..ranking.shard import Handle, Shards
from ..ranking.solve import GENERAL_METHOD
from ..ranking.sources import read_scores
from ..rating.model_file import read_model
from ..runtime import notices, progress
from ..runtime.cluster import open_pool
from ..runtime.pool import Pool, Threads
from ..runtime.results import from_keywords, to_json
from ..runtime.words import series
from ..tables.columns import Layout, require_named_columns
from ..tables.reading import Source
from ..tables.writing import write_table
from .keywords import LayoutKeywords, layout_for
from .rank_large import deal_market, place_for_scratch
from .rank_plan import RankJob, plan
from .ranking import Ranking
from .rerank import write_fresh_ranker
from .task import DocumentsTask, Task
from .train import Model


def rank(
    relevance: Any = None,
    method: str | Sequence[str] = "auto",
    *,
    model: str | PathLike[str] | None = None,
    market: bool = False,
    users: int | Literal["all"] | None = None,
    items: int | Literal["all"] | None = None,
    positions: int | None = None,
    exposure: GivenCurve | None = None,
    exclude: "Source | Sequence[Source] | None" = None,
    include_rated: bool = False,
    min_relevance: float | None = None,
    filler: float | str | Sequence[float | str] | None = None,
    calibrate_on: "Source | None" = None,
    welfare: str = "nash",
    provider: str | None = None,
    merit: float | None = None,
    weight: str | None = None,
    keep_utility: float | Sequence[float] | None = None,
    keep_each: float | None = None,
    rules: RuleSource | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    eps: float | None = None,
    user_attributes: "Source | None" = None,
    item_attributes: "Source | None" = None,
    sensitive: str | Sequence[str] | None = None,
    threshold: float | None = None,
    held_out: "Source | None" = None,
    evaluate: "Source | Sequence[Source]" = (),
    require: str | Sequence[str] = (),
    policy: str | PathLike[str] | None = None,
    lists: str | PathLike[str] | None = None,
    ranker: str | PathLike[str] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    workspace: str | PathLike[str] | None = None,
    **layout: Unpack[LayoutKeywords],
) -> Ranking:
    """Find the lists that are fairest to items or their providers, among those that keep enough of the users' utility.

    Args:
        relevance: The scores. They may be a table of `user, item, relevance`; a users × items matrix, as an array,
            a masked array, a SciPy sparse matrix or a wide DataFrame; a mapping or an object with `user_factors` and
            `item_factors`, and perhaps `user_ids` and `item_ids`; the path of any of these; the URI of Parquet; a
            `Task`; or a `Model`.
        method: `block-ascent`, `sinkhorn`, `greedy`, `exposure-fair`, `max-relevance` or `uniform`; or several, or
            `all`. `auto` is `block-ascent`, except that the papers' experiments use `sinkhorn`.
        model: The file of a `Model`, in place of `relevance`.
        market: Whether to rank the papers' synthetic market, in place of `relevance`.
        users: How many users to sample. The default is all of them, or 1,000 of a task or the synthetic market.
        items: How many of the highest-scored or most rated items to keep. The default is all, or likewise 500.
        positions: The length of a list. The default is 10, or the length of a measured `exposure`.
        exposure: How attention falls with the position: `inverse`, `log`, `exp`, `flat`, or a measured number for
            each position, such as click rates.
        exclude: A table of `user, item` that must not be shown, such as what each user has seen, or a list of tables.
            One with an item column alone, such as `{"item": ids}`, hides those items from everyone. For scores whose
            ids are their numbers, a table may be a SciPy sparse matrix of users × items.
        include_rated: Whether the users of a task, a model or factors may be shown what they have rated or seen.
            Factors need either this or pairs to `exclude`.
        min_relevance: Pairs with less relevance, after any calibration, are never shown. Giving it drops negative
            scores, which are otherwise refused.
        filler: A number such as 999 that stands for a missing score in a table, or several. Such pairs are never shown.
            One that looks like a filler is refused unless it is named here, or this is `"none"`.
        calibrate_on: A table of `user, item` that the recommender was not trained on. Scores become chances of a hit.
        welfare: What fair means: `nash`, `nash-exposure`, `gini`, `worst-off` or `independence`. With `none`,
            the lists are the most useful ones that obey the `rules`.
        provider: The column of `item_attributes` whose values to be fair to, in place of single items.
        merit: For the two Nash welfares, the power of its total relevance that weighs an item or provider. At the
            default of 0 all count alike, and at 1 worthless listings earn nothing.
        weight: The column of `user_attributes` that says how often each user's list will be seen, such as visits.
        keep_utility: The share of the most useful lists' utility to keep, or several shares for a trade-off. The
            default is 0.95, and 0 lifts it. The papers' own experiments have none.
        keep_each: The share of its user's best utility that every list keeps. The default is the smaller of 0.9 and
            `2 * keep_utility - 1`, and 0 lifts it. A task and the synthetic market have none.
        rules: A TOML file, or a dict of the same shape, of caps, minimums and pins that the lists must obey. If they
            cannot, a `FairrecError` says which conflict.
        tol: The proven gap at which `block-ascent` stops. The default is 1e-4 for Nash welfare, and otherwise 1e-3.
            For `sinkhorn` it is the norm of the gradient at which to stop. Its authors take 0.01.
        max_iter: The most iterations that a solver may take.
        eps: The weight of entropy in `sinkhorn`. The default is 1.
        user_attributes: A table with a row for each user.
        item_attributes: A table with a row for each item. It is the catalogue, over which fairness is measured.
        sensitive: Columns of either table that hold groups. Those of one table are crossed.
        threshold: Splits the one numeric column of `sensitive`: up to and including it, and over.
        held_out: A table of `user, item` that users went on to choose. It gives NDCG and recall.
        evaluate: Other lists or policies to measure beside these.
        require: Limits on the figures of each answer, such as `"ndcg_change>=-0.03"`. One that is missed is warned of,
            and is not `met` in the record's `requirements`. No lists, policy or ranker are then written.
        policy: A file to write a policy to: each item's probability at each position. Its floors hold on average.
        lists: A file to write one list per user to, or a folder or URI for Parquet. With it, large scores in
            Parquet or in factors are ranked in buckets on disk, where the default `tol` is 2e-3.
        ranker: A file to save the per-request ranker to.
        seed: For the sample of users, any draw from a policy, and the permutation tests.
        jobs: Threads, or local Dask workers. The default is one for each core.
        scheduler: The address of a Dask cluster to work on, or `local` to start one.
        workspace: A folder in which to store the records for a report. By default none is stored.
        **layout: How the tables are written, where that cannot be told, such as `user_column="shopper"`.

    Returns:
        The ranking, whose `record` has the figures, and which gives the lists, a policy or a per-request ranker.

    Example:
        >>> ranking = fairrec.rank(scores, item_attributes=items, provider="seller", welfare="nash-exposure")
        >>> ranking.record["provider_gini"], ranking.lists()
    """
    job = RankJob.of(locals() | {"layout": layout_for(rank, layout)})
    run, asked, records = run_ranking(job, RecordStore.at(workspace), keep_policies=True)
    warn_of_misses([check for record in records for check in record.requirements])
    return Ranking(run, asked, records, jobs)


def run_ranking(
    job: RankJob, store: RecordStore, keep_policies: bool = False
) -> tuple[RankRun, list[RankResult], list[RankRecord]]:
    """Carry out the job, and store each record as soon as it is complete.

    Return the run, the policies that were asked for, and all the records: theirs, then those of the lists to evaluate,
    then those of the references. The policies stay on the workers, and are lost, unless `keep_policies` is set.
    """
    requirements = parse_requirements(job.require, RankRecord)
    # The library gives lists that were not written from memory, so it has no use for buckets.
    large = LargeSource.of(job.relevance) if job.can_go_by_bucket and (job.lists or not keep_policies) else None
    with ExitStack() as stack:
        if large:  # before the pool, so that it is removed only once no worker writes to it
            scratch = stack.enter_context(scratch_in(place_for_scratch(job, store.workspace)))
        threads, pool = stack.enter_context(Threads(job.jobs)), stack.enter_context(open_pool(job.jobs, job.scheduler))
        with notices.collecting() as of_inputs:
            if large:
                require_seen_by_workers(scratch.folder, pool)
                shards: Shards = deal_market(job, large, scratch, pool)
                job = plan(job, shards.market)
            else:
                job = plan(job, market := read_market(job, threads, pool))
                shards = Shards(market, job.problems[0], pool)
        problem = job.problems[0]
        given = [read_given_lists(source, job.layout.where_present(), shards) for source in job.evaluate]
        require_named_columns(job.layout, ["position"], [lists.columns for lists in given])
        run = RankRun(shards, problem, PaperFigures, of_inputs)
        asked = [
            replace(result, record=store.keep(_deliver(job, run, result, requirements))) for result in _solve(job, run)
        ]
        others = [run.evaluate(lists) for lists in given]
        others += [
            run.solve(name, one, problem, job.settings)
            for name, one in run.references.items()
            if name not in job.methods
        ]
        if keep_policies:
            shards.bring_home()
    return run, asked, [result.record for result in asked] + [store.keep(result.record) for result in others]


def read_market(job: RankJob, threads: Pool, pool: Pool) -> Market:
    """Read a job's scores, and join them with its other tables."""
    problem, layout = job.problems[0], job.layout.where_present()
    exclude = [read_excluded(source, layout) for source in job.exclude]
    # The name of the users' column may have been given for the sake of a table of exclusions alone.
    is_shared = any(isinstance(table, Interactions) and layout.named("user") in table.columns for table in exclude)
    scores = _read_scores(job, job.layout.user_where_present() if is_shared else job.layout, threads)
    attributes = read_both_attributes(job.user_attributes, job.item_attributes, layout, job.attribute_columns)
    calibrate_on, held_out = (
        None if source is None else read_interactions(source, layout) for source in (job.calibrate_on, job.held_out)
    )
    require_grade_column(layout, [calibrate_on, held_out])
    threshold = job.threshold_in_use()
    side_tables = SideTables(attributes, problem.provider, job.sensitive, threshold, held_out, problem.weight)
    return make_market(scores, job.sample, problem, pool, side_tables, exclude, calibrate_on, job.rules)


def _read_scores(job: RankJob, layout: Layout, threads: Pool) -> Scores:
    if job.model is not None:
        model = read_model(job.model)
        return model_scores(model, Path(job.model).stem, model.fingerprint, job.sample)
    if isinstance(job.relevance, Model):
        model = job.relevance._model
        return model_scores(model, model.summary.task, model.fingerprint, job.sample)
    if isinstance(job.relevance, Task) and not isinstance(job.relevance, DocumentsTask):
        return task_scores(job.relevance._task, job.sample)
    if isinstance(job.relevance, DocumentsTask):
        return delicious_scores(job.relevance.documents, job.sample, threads)
    with progress.stage("Reading"):
        if job.market:
            return synthetic_scores(job.sample)
        return read_scores(job.relevance, job.sample, layout, threads, Fillers.of(job.filler))


def _solve(job: RankJob, run: RankRun) -> Iterator[RankResult]:
    for method in job.methods:
        if method == GENERAL_METHOD and len(job.problems) > 1:
            yield from run.trade_off(job.problems, job.settings)
        else:
            yield run.solve(method, RANKING_METHODS[method], job.problems[0], job.settings)


def _deliver(job: RankJob, run: RankRun, result: RankResult, requirements: Sequence[Requirement]) -> RankRecord:
    """Measure all that is to be written, and write it unless a limit is missed. Return the record of all that."""
    record, lists, fractional = result.record, result.solution.policy, result
    if record.has_whole_lists and (job.policy or job.ranker) and record.problem.has_a_policy:
        fractional = run.solve_other_kind(record)
        of_both = list(dict.fromkeys(record.notices + fractional.record.notices))
        record = replace(record, policy=from_keywords(SolvedFigures, vars(fractional.record)), notices=of_both)
    if job.lists and not record.has_whole_lists:
        with progress.stage("Drawing lists"):
            lists = run.shards.draw(result.solution.policy, run.market.seed)
        record = replace(record, lists=run.measure_draw(lists))
    # A limit is on what users will be shown. So the figures of drawn lists stand in for those of their policy.
    checks = check_requirements(requirements, to_json(record) | (to_json(record.lists) or {}), result.measured)
    with notices.collecting() as noticed:
        account_for_misses(run.shards, lists, record.rules)
        if all(check.met for check in checks):
            _write(job, run, lists, fractional)
        elif unwritten := [str(path) for path in (job.lists, job.policy, job.ranker) if path]:
            notices.warn("nothing-written", f"Nothing is written to {series(unwritten, 3)}, as a limit is not met.")
    return replace(record, requirements=checks, notices=record.notices + noticed)


def _write(job: RankJob, run: RankRun, lists: Handle, fractional: RankResult) -> None:
    if job.policy:
        write_table(job.policy, tables_of_policy(run.shards, fractional.solution.policy))
    if job.ranker:
        write_fresh_ranker(run, fractional, job.ranker)
    if job.lists:
        write_lists(run.shards, lists, job.lists, fractional.record.method)
