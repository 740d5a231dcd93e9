"""The job behind `rank`: read the market, solve it, measure each policy, and write what was asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

from ..data.attributes import read_attributes, read_both_attributes
from ..data.record_store import RecordStore
from ..evaluation import list_files
from ..evaluation.markets.from_model import model_scores
from ..evaluation.markets.named_market import NamedMarket, Surroundings, name_market
from ..evaluation.markets.named_scores import Scores
from ..evaluation.markets.settings import MarketSettings
from ..evaluation.markets.sources import read_scores
from ..evaluation.outside_lists import read_outside_lists
from ..evaluation.rank_plan import RankPlan, plan_ranking
from ..evaluation.rank_warnings import warn_of_cost, warn_of_distance, warn_of_unlucky_draw
from ..evaluation.trial import REFERENCES, Ranked, Trial
from ..measure.gate import check_requirements, parse_requirements
from ..measure.held_out import Interactions, read_interactions
from ..papers.delicious import delicious_scores
from ..papers.markets import synthetic_scores, task_scores
from ..ranking.record import RankRecord
from ..ranking.solution import SolverSettings
from ..rating.model_file import read_model
from ..runtime import errors, progress
from ..runtime.cluster import open_pool
from ..runtime.errors import setting
from ..runtime.pool import Pool, Threads
from ..runtime.results import to_json
from ..tables.columns import Layout
from ..tables.files import require_outputs
from ..tables.reading import Source, read_table
from ..tables.writing import require_table_path, write_table
from .fitted_ranker import fitted_ranker
from .task import DocumentsTask, Task
from .train import Model


@dataclass(frozen=True, kw_only=True)
class RankJob:
    """What to rank, and how. The library's `rank` says what each field means."""

    relevance: Any = None
    model: str | PathLike[str] | None = None
    market: bool = False
    market_settings: MarketSettings = field(default_factory=MarketSettings)
    exclude: "Source | None" = None
    calibrate_on: "Source | None" = None

    methods: Sequence[str] = ()
    welfare: str = "nash"
    merit: float | None = None
    keep_utility: Sequence[float] = ()
    keep_each: float | None = None
    tol: float | None = None
    max_iter: int | None = None
    eps: float | None = None

    attributes: "Source | None" = None
    user_attributes: "Source | None" = None
    item_attributes: "Source | None" = None
    provider: str | None = None
    sensitive: Sequence[str] = ()
    threshold: float | None = None
    held_out: "Source | None" = None
    evaluate: "Sequence[Source]" = ()
    require: str | Sequence[str] = ()

    policy: Path | None = None
    lists: Path | None = None
    ranker: Path | None = None

    layout: Layout = field(default_factory=Layout)
    jobs: int | None = None
    scheduler: str | None = None

    @property
    def solver_settings(self) -> SolverSettings:
        """All of them but the floors on utility, of which there may be several."""
        given: dict[str, Any] = {name: getattr(self, name) for name in ("tol", "max_iter", "eps", "keep_each", "merit")}
        return SolverSettings(
            welfare=self.welfare, **{name: value for name, value in given.items() if value is not None}
        )


@dataclass(frozen=True)
class RankResults:
    """What the job found."""

    trial: Trial
    asked: list[Ranked]
    """The policies that were asked for."""
    records: list[RankRecord]
    """Their records, then those of the lists to evaluate, then those of the references."""


def run_ranking(job: RankJob, store: RecordStore) -> RankResults:
    """Carry out the job, and store each record as soon as it is complete."""
    _check(job)
    requirements = parse_requirements(job.require, RankRecord)
    with Threads(job.jobs) as threads, open_pool(job.jobs, job.scheduler) as pool:
        named = name_market(_scores(job, threads), job.market_settings, pool, _surroundings(job))
        tuning = [name for name in ("tol", "max_iter", "eps") if getattr(job, name) is not None]
        is_papers_source = job.market or isinstance(job.relevance, Task)
        plan = plan_ranking(
            named, job.methods, job.solver_settings, sorted(set(job.keep_utility)), tuning, is_papers_source
        )
        _require_one_policy(job, named, plan)
        outside = [read_outside_lists(source, named, job.layout.where_present()) for source in job.evaluate]
        trial, asked = Trial(named, plan.settings, pool), []
        for ranked in _solve(trial, plan, pool):
            warn_of_distance(ranked.record)
            record = _write(job, trial, ranked, pool)
            record = replace(record, requirements=check_requirements(requirements, to_json(record)))
            warn_of_unlucky_draw(record, requirements)
            asked.append(replace(ranked, record=store.keep(record)))
        others = [trial.evaluate(lists, pool) for lists in outside]
        others += [trial.run(name, plan.settings, pool).record for name in REFERENCES if name not in plan.methods]
    _say_what_utility_means(job, named)
    return RankResults(trial, asked, [ranked.record for ranked in asked] + [store.keep(record) for record in others])


def _check(job: RankJob) -> None:
    """Refuse what is wrong whatever the files hold."""
    errors.require(
        (job.relevance is not None) + (job.model is not None) + job.market == 1,
        f"Give one source of scores: a task, {setting('market', True)}, {setting('relevance')} or {setting('model')}.",
    )
    errors.require(
        job.attributes is None or job.item_attributes is None,
        f"{setting('attributes')} is the older name of {setting('item_attributes')}. Give only one.",
    )
    has_items = job.attributes is not None or job.item_attributes is not None
    errors.require(
        job.provider is None or has_items,
        f"{setting('provider')} names a column of {setting('item_attributes')}. Give that table.",
    )
    errors.require(
        not job.sensitive or has_items or job.user_attributes is not None,
        f"{setting('sensitive')} names a column of {setting('user_attributes')} or "
        f"{setting('item_attributes')}. Give one.",
    )
    for share in (None, *job.keep_utility):
        replace(job.solver_settings, keep_utility=share)  # settings check themselves
    if job.policy:
        require_table_path(job.policy)
    if job.lists:
        require_table_path(job.lists, list_files.LIST_SUFFIXES)
    tables = job.exclude, job.calibrate_on, job.held_out, job.attributes, job.user_attributes, job.item_attributes
    require_outputs([job.policy, job.lists, job.ranker], [job.relevance, job.model, *tables, *job.evaluate])


def _scores(job: RankJob, pool: Pool) -> Scores:
    settings = job.market_settings
    if job.model is not None:
        model = read_model(job.model)
        return model_scores(model, Path(job.model).stem, model.fingerprint, settings)
    if isinstance(job.relevance, Model):
        model = job.relevance._model
        return model_scores(model, model.summary.task, model.fingerprint, settings)
    if isinstance(job.relevance, Task) and not isinstance(job.relevance, DocumentsTask):
        return task_scores(job.relevance._task, settings)
    if settings.include_rated:
        progress.warn(
            f"{setting('include_rated')} has no effect, as only a task or a model knows what users have rated."
        )
    if isinstance(job.relevance, DocumentsTask):
        return delicious_scores(job.relevance.documents, settings, pool)
    with progress.stage("Reading"):
        return synthetic_scores(settings) if job.market else read_scores(job.relevance, settings, job.layout, pool)


def _surroundings(job: RankJob) -> Surroundings:
    layout, columns = job.layout.where_present(), [*job.sensitive, *filter(None, [job.provider])]
    attributes = read_both_attributes(job.user_attributes, job.item_attributes, layout, columns)
    if job.attributes is not None:
        attributes.append(read_attributes(job.attributes, "item", layout, columns))
    if job.threshold is not None and not job.sensitive:
        progress.warn(f"{setting('threshold')} has no effect without {setting('sensitive')}.")
    return Surroundings(
        attributes=attributes,
        provider=job.provider,
        sensitive=job.sensitive,
        threshold=job.threshold if job.sensitive else None,
        exclude=None if job.exclude is None else _read_seen(job.exclude, layout),
        calibrate_on=None if job.calibrate_on is None else read_interactions(job.calibrate_on, layout),
        held_out=None if job.held_out is None else read_interactions(job.held_out, layout),
    )


def _read_seen(source: Any, layout: Layout) -> Interactions:
    """Every row counts as seen, even one that says that the user did not click.

    A sparse matrix has a row for each user and a column for each item, as `implicit` is trained on.
    """
    if hasattr(source, "tocoo"):
        stored = source.tocoo()
        source = {"user": stored.row, "item": stored.col}
    table = read_table(source, layout, ("user", "item"))
    return Interactions(table.name, table.ids(table.need("user")), table.ids(table.need("item")))


def _require_one_policy(job: RankJob, named: NamedMarket, plan: RankPlan) -> None:
    """A file holds one policy, so refuse to write it for several, or for one that it cannot hold."""
    for name in "policy", "lists", "ranker":
        errors.require(
            getattr(job, name) is None or (len(plan.methods) == 1 and not plan.trade_off),
            f"{setting(name)} needs a single {setting('method')} and a single {setting('keep_utility')}.",
        )
    errors.require(
        job.ranker is None or plan.methods == ["block-ascent"],
        f"{setting('ranker')} needs the prices of {setting('method', 'block-ascent')}.",
    )
    if job.lists:
        list_files.require_listable(named, job.lists)


def _solve(trial: Trial, plan: RankPlan, pool: Pool) -> Iterator[Ranked]:
    for method in plan.methods:
        if plan.trade_off and method == "block-ascent":
            yield from trial.trade_off(plan.settings, plan.trade_off, pool)
        else:
            yield trial.run(method, plan.settings, pool)


def _write(job: RankJob, trial: Trial, ranked: Ranked, pool: Pool) -> RankRecord:
    """Write the files that were asked for, and return the record, with the figures of any lists drawn."""
    record, policy = ranked.record, ranked.solution.policy
    if job.policy or job.lists or job.ranker:
        warn_of_cost(record)
    if job.policy:
        write_table(job.policy, list_files.policy_tables(trial.named, policy))
    if job.ranker:
        fitted_ranker(trial, ranked).save(job.ranker)
    if job.lists:
        drawn, utility = trial.draw(policy, trial.named.settings.seed, pool)
        list_files.write_lists(trial.named, drawn, job.lists, record.method)
        record = replace(record, lists=trial.measure_lists(drawn, utility, pool))
    return record


def _say_what_utility_means(job: RankJob, named: NamedMarket) -> None:
    if named.calibration or named.market.truth:
        return
    remedy = f"With {setting('calibrate_on')} it means expected hits"
    if job.held_out is None:
        remedy += f", and {setting('held_out')} measures the real cost"
    progress.note(f"Utility kept is in the scores' own units, and real clicks may fall by much more. {remedy}.")
    if (
        job.relevance is not None
        and not isinstance(job.relevance, Task | Model)
        and not named.population.catalogue_given
    ):
        progress.note(
            f"Items that have no score cannot be counted without {setting('item_attributes')}, the catalogue."
        )
