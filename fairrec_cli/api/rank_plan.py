"""What `rank` is asked to do, and which methods that comes to. What cannot be done is refused before any solving."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..data.groups import column_names
from ..data.ids import picked
from ..data.publishing import is_folder_output, require_publishable
from ..measure.impressions import curve_name, measured_curve
from ..measure.joining import require_tables_for
from ..measure.rule_file import RuleFile, read_rules
from ..papers.methods import RANKING_METHODS, suits_sinkhorn
from ..ranking.exclusion_tables import exclusion_sources
from ..ranking.market import Market
from ..ranking.output import LIST_SUFFIXES, is_trec, require_listable
from ..ranking.problem import Problem
from ..ranking.scores import Sample
from ..ranking.solve import GENERAL_METHOD, REFERENCES
from ..ranking.solve.solution import SolverSettings
from ..runtime import notices
from ..runtime.errors import FairrecError, UsageError, import_extra, look_up, require, setting
from ..runtime.limits import require_memory
from ..runtime.results import from_keywords
from ..tables.columns import Layout
from ..tables.files import require_outputs
from ..tables.locations import is_uri, path_or_uri
from ..tables.reading import Source
from ..tables.writing import require_table_path
from .task import Task

USUAL_KEEP_UTILITY = 0.95
USUAL_TOL_IN_BUCKETS = 2e-3
"""Halving this gap takes about as many passes over the users as reaching it."""


@dataclass(frozen=True, kw_only=True)
class RankJob:
    """The keywords of `rank`, which says what each means. Most go to the problem, the sample or the settings."""

    problems: Sequence[Problem]
    """One for each floor on utility, the highest first."""
    sample: Sample
    settings: SolverSettings
    tuned: Sequence[str]
    """The names of those settings that were given."""
    methods: Sequence[str]
    relevance: Any = None
    model: str | PathLike[str] | None = None
    market: bool = False
    filler: Any = None
    exclude: "Sequence[Source]" = ()
    calibrate_on: "Source | None" = None
    rules: RuleFile | None = None
    user_attributes: "Source | None" = None
    item_attributes: "Source | None" = None
    sensitive: Sequence[str]
    threshold: float | None = None
    held_out: "Source | None" = None
    evaluate: "Sequence[Source]"
    require: str | Sequence[str] = ()
    policy: Path | None = None
    lists: Path | str | None = None
    """Text is a URI."""
    ranker: Path | None = None
    layout: Layout
    jobs: int | None = None
    scheduler: str | None = None

    @staticmethod
    def of(keywords: Mapping[str, Any]) -> "RankJob":
        """Sort out the keywords of the library's function, or the flags of the command, which have the same names."""
        keywords = {**keywords, **_curve_and_positions(keywords)}
        floors, evaluate = keywords["keep_utility"], keywords["evaluate"]
        floors = [] if floors is None else sorted(set(np.ravel(floors).tolist()), reverse=True)
        rules = None if keywords["rules"] is None else read_rules(keywords["rules"], keywords["layout"].where_present())
        texts = rules and (*(one.text for one in rules.each_list + rules.overall), *(one.text for one in rules.pins))
        sorted_out: dict[str, Any] = {
            "problems": [
                from_keywords(Problem, {**keywords, "keep_utility": floor, "rules": texts})
                for floor in floors or [None]
            ],
            "rules": rules,
            "sample": from_keywords(Sample, keywords),
            "settings": from_keywords(SolverSettings, keywords),
            "tuned": [one.name for one in fields(SolverSettings) if keywords[one.name] is not None],
            "methods": column_names(keywords["method"]) or ["auto"],
            "sensitive": column_names(keywords["sensitive"]),
            "exclude": exclusion_sources(keywords["exclude"]),
            "evaluate": evaluate if isinstance(evaluate, Sequence) and not isinstance(evaluate, str) else [evaluate],
        }
        paths = {name: Path(keywords[name]) for name in ("policy", "ranker") if keywords[name] is not None}
        sorted_out["lists"] = None if keywords["lists"] is None else path_or_uri(keywords["lists"])
        if is_uri(keywords["relevance"]):
            sorted_out["relevance"] = path_or_uri(keywords["relevance"])
        return from_keywords(RankJob, {**keywords, **sorted_out, **paths})

    @property
    def is_papers_experiment(self) -> bool:
        return _is_papers_source(self.relevance, self.market)

    @property
    def can_go_by_bucket(self) -> bool:
        """Whether all that it asks for can be done without having all the users in memory."""
        takes_all = all(count in (None, "all") for count in (self.sample.users, self.sample.items))
        is_general = set(self.methods) <= {"auto", GENERAL_METHOD, *REFERENCES} and "eps" not in self.tuned
        return takes_all and is_general and not (self.evaluate or is_trec(self.lists or ""))

    @property
    def attribute_columns(self) -> list[str]:
        """The columns that it names in the tables of attributes."""
        named = filter(None, [self.problems[0].provider, self.problems[0].weight])
        return [*self.sensitive, *named, *(self.rules.columns if self.rules else ())]

    def threshold_in_use(self) -> float | None:
        """Return the threshold, unless it has no column to split."""
        if self.threshold is not None and not self.sensitive:
            notices.no_effect(setting("threshold"), f"there is no {setting('sensitive')} column for it to split")
        return self.threshold if self.sensitive else None

    def __post_init__(self) -> None:
        """Refuse what is wrong whatever the files hold."""
        require(
            (self.relevance is not None) + (self.model is not None) + self.market == 1,
            f"Give one source of scores: a task, {setting('market', True)}, {setting('relevance')} or "
            f"{setting('model')}.",
        )
        provider, weight = self.problems[0].provider, self.problems[0].weight
        require_tables_for(provider, self.sensitive, self.user_attributes, self.item_attributes, weight)
        for problem in self.problems:
            problem.require_valid()
        if self.policy:
            require_a_policy_for(self.problems[0], setting("policy"))
            require_table_path(self.policy)
        tables = *self.exclude, self.calibrate_on, self.held_out, self.user_attributes, self.item_attributes
        inputs = [self.relevance, self.model, *tables, *(self.rules.tables if self.rules else ()), *self.evaluate]
        lists = self.lists
        if isinstance(lists, Path) and not is_folder_output(lists):
            require_table_path(lists, LIST_SUFFIXES)
        elif lists:
            require_publishable(lists, [*inputs, self.policy, self.ranker])
            lists = None
        require_outputs([self.policy, lists, self.ranker], inputs)


def require_a_policy_for(problem: Problem, asked: str) -> None:
    """Refuse to give a policy for what only whole lists can do."""
    cause = setting("rules") if problem.rules else setting("welfare", problem.welfare)
    require(
        problem.has_a_policy,
        f"{cause} is for whole lists alone, so it cannot go with {asked}. Leave one of them out.",
    )


def _is_papers_source(relevance: object, market: bool) -> bool:
    """A task and the synthetic market keep the papers' settings. Any other scores are someone's own."""
    return market or isinstance(relevance, Task)


def _curve_and_positions(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return the two keywords, with the curve as it is stored. By default a list is as long as a measured curve."""
    usual = "inverse" if _is_papers_source(keywords["relevance"], keywords["market"]) else "log"
    name, positions = curve_name(usual if keywords["exposure"] is None else keywords["exposure"]), keywords["positions"]
    if positions is None and (measured := measured_curve(name)) is not None:
        positions = len(measured)
    return {"exposure": name, "positions": positions}


def plan(job: RankJob, market: Market) -> RankJob:
    """Return the job with `auto` and `all` spelled out, and with each problem as the general method is to solve it."""
    problem = job.problems[0]
    _require_groups(market, problem)
    methods = _spelled_out(job, market, problem)
    for method in methods:
        _require_honoured(method, methods, problem)
        if library := RANKING_METHODS[method].extra_library:
            import_extra(library, "papers", method)
    for method in () if market.population.counted else (*methods, *REFERENCES):
        _require_room(method, market, problem)
    for name in job.tuned:
        if not any(name in RANKING_METHODS[method].settings for method in methods):
            notices.no_effect(setting(name), f"{' and '.join(methods)} takes no such setting")
    _require_one_policy(job, methods, market)
    if GENERAL_METHOD not in methods:
        return replace(job, methods=methods)
    problems = [_with_usual_floors(job, one) for one in job.problems]
    # The points of a trade-off are all of one kind, so that they can be compared.
    whole_lists = not ((job.policy and not job.lists) or all(one.is_the_papers for one in problems))
    if market.population.counted and job.settings.tol is None:
        job = replace(job, settings=replace(job.settings, tol=USUAL_TOL_IN_BUCKETS))
    return replace(job, problems=[replace(one, whole_lists=whole_lists) for one in problems], methods=methods)


def _with_usual_floors(job: RankJob, problem: Problem) -> Problem:
    has_aim = not problem.welfare_function.is_utility
    if problem.keep_utility is None and has_aim and (problem.aims or not job.is_papers_experiment):
        problem = replace(problem, keep_utility=USUAL_KEEP_UTILITY)
    if problem.keep_each is None and not job.is_papers_experiment:
        problem = problem.with_usual_floor_for_each()
    return problem


def _require_groups(market: Market, problem: Problem) -> None:
    welfare, group = problem.welfare, market.population.user_group
    if not problem.welfare_function.by_group:
        return
    if group is None:
        raise UsageError(
            f"{setting('welfare', welfare)} needs groups of users: name a column of {setting('user_attributes')} "
            f"with {setting('sensitive')}."
        )
    if len(group.names) < 2:
        raise FairrecError(f"All users are in the group {group.names[0]!r}, and {welfare} takes at least two groups.")
    if lacking := market.population.unmatched.users_without_group:
        examples = [f", such as {name!r}," for name in picked(market.population.user_ids, group.codes < 0)[:1]]
        raise FairrecError(
            f"{lacking:,} users{''.join(examples)} have no group, and {welfare} needs everyone's. "
            f"Add them to {setting('user_attributes')}, in a group of their own if need be."
        )


def _spelled_out(job: RankJob, market: Market, problem: Problem) -> list[str]:
    """`all` means every method that can aim at the welfare, under any constraint but the floor on the total.

    `auto` is the paper's `sinkhorn` only for the papers' own experiments, or for someone who sets its `eps`.
    A `tol` alone asks for a proven gap, which only the general method has.
    """
    wants_sinkhorn = (job.is_papers_experiment and "tol" not in job.tuned) or "eps" in job.tuned
    meaning = {
        "auto": ["sinkhorn" if wants_sinkhorn and suits_sinkhorn(market, problem) else GENERAL_METHOD],
        "all": list(RANKING_METHODS) if problem.is_nearly_the_papers else [GENERAL_METHOD, *REFERENCES],
    } | {name: [name] for name in RANKING_METHODS}
    return list(dict.fromkeys(method for name in job.methods for method in look_up(meaning, name, "ranking method")))


def _require_honoured(method: str, chosen: Sequence[str], problem: Problem) -> None:
    """The references are judged by any aim. Beside a method that keeps a floor on utility, others need not."""
    if RANKING_METHODS[method].is_general:
        return
    ignored, has_company = [*problem.aims, *problem.constraints], GENERAL_METHOD in chosen
    if method in REFERENCES:
        ignored = [] if has_company else problem.constraints
    elif has_company and ignored == ["keep_utility"]:
        notices.no_effect(f"For {method}, {setting('keep_utility')}", f"only {GENERAL_METHOD} keeps a floor")
        return
    require(
        not ignored,
        f"{method} cannot honour {' or '.join(map(setting, ignored))}. "
        f"Use {setting('method', GENERAL_METHOD)}, or leave {setting('method')} out.",
    )


def _require_room(method: str, market: Market, problem: Problem) -> None:
    """Refuse a market that is too large for the method."""
    solver, positions = RANKING_METHODS[method], market.fillable(problem)
    work = f"{method} on {market.users:,} users × {market.items:,} items × {positions:,} positions"
    remedy = f"Lower {setting('users')}, {setting('items')} or {setting('positions')}."
    if solver.max_pairs or method == "sinkhorn":
        remedy = f"Use {setting('method', GENERAL_METHOD)}, or lower {setting('users')} or {setting('items')}."
    if solver.max_pairs and market.relevance.pairs > solver.max_pairs:
        raise FairrecError(f"{work} is past its limit of {solver.max_pairs:,} pairs. {remedy}")
    require_memory(solver.memory_needed(market, problem), work, remedy)


def _require_one_policy(job: RankJob, methods: Sequence[str], market: Market) -> None:
    """A file holds one policy, so refuse to write it for several, or for one that it cannot hold."""
    for name in "policy", "lists", "ranker":
        require(
            getattr(job, name) is None or len(methods) == len(job.problems) == 1,
            f"{setting(name)} needs a single {setting('method')} and a single {setting('keep_utility')}.",
        )
    require(
        job.ranker is None or methods == [GENERAL_METHOD],
        f"{setting('ranker')} needs the prices of {setting('method', GENERAL_METHOD)}.",
    )
    if job.lists:
        require_listable(market, job.lists)
