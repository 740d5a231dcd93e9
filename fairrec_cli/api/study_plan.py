"""From a study's file to each seed's data and each method's settings."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Any, NamedTuple

import pandas as pd

from ..data.records import Params
from ..data.workspace import Workspace
from ..measure.interactions import Interactions
from ..papers.methods import RANKING_METHODS
from ..ranking.exclusion_tables import read_excluded
from ..ranking.scan import best_candidates
from ..ranking.solve import GENERAL_METHOD, SOLVERS
from ..ranking.welfare import WELFARES
from ..rating.methods import METHODS, grid
from ..rating.training import require_room
from ..runtime import notices
from ..runtime.errors import setting
from ..runtime.limits import require_memory
from ..runtime.pool import Pool
from ..runtime.results import from_keywords
from ..study import clicks
from ..study.file import LIST_KNOBS, RATING_KNOBS, StudyFile, typed
from ..study.frames import BYTES_PER_PAIR
from ..study.lists import EXTRAS, OwnMethod, StudyMarket
from ..study.plug_ins import PlugIn
from ..study.ratings import StudyFolds
from ..study.record import MethodSetting
from ..study.rivals import RIVALS
from ..tables.columns import Layout
from ..tables.toml_files import naming, refuse_unless, require_known
from .rank import rank, read_market
from .rank_plan import RankJob, plan
from .task import named_task
from .train import Model

_USUAL_CANDIDATES = 500
"""For each user of a log of clicks."""
_SAID_BY_THE_SPLIT = ("calibrated-then-hidden", "excluded-pairs", "ids-outside-market")
_BuiltIn = Callable[[str, Params], tuple[Params, Any]]
"""Given a built-in method's name and some knobs, it returns all the knobs that count, and how to run the method."""


class StudyPlan(NamedTuple):
    """What is to be run on what."""

    data: Sequence[StudyMarket] | Sequence[StudyFolds]
    """For each seed."""
    settings: list[MethodSetting[Any]]


def plan_study(file: StudyFile, workspace: Workspace, threads: Pool, pool: Pool) -> StudyPlan:
    """Check the methods, and then read the data. No method is run."""
    if file.source == "task":
        return _plan_ratings(file, workspace, pool)
    return _plan_lists(file, workspace, threads, pool)


def _settings(file: StudyFile, built_in_names: Sequence[str], built_in: _BuiltIn) -> list[MethodSetting[Any]]:
    """Return each method's distinct settings."""
    settings: dict[tuple[str, str], MethodSetting[Any]] = {}
    for method in file.methods:
        with naming(f"{file.path}, method {method.name!r}"):
            if ":" in method.use or method.use.lower().endswith(".py"):
                plug_in = PlugIn.named(method.use, file.path.parent)
                points = [(knobs, plug_in) for knobs in method.grid]
            else:
                require_known([method.use.lower()], built_in_names, f"method for {file.source!r} called")
                points = [built_in(method.use.lower(), knobs) for knobs in method.grid]
        for knobs, how in points:
            one = MethodSetting(method.name, method.use, knobs, how)
            settings[one.name, one.params] = one
    return list(settings.values())


def _warn_of_idle(knobs: Params, is_used: Callable[[str], bool]) -> None:
    for name in knobs:
        if not is_used(name):
            notices.no_effect(setting(name), "it is only for built-in methods, and none of this study's takes it")


# Ratings


def _plan_ratings(file: StudyFile, workspace: Workspace, pool: Pool) -> StudyPlan:
    task, choices = named_task(file.keys["task"], workspace)._task, file.among(RATING_KNOBS)

    def built_in(name: str, knobs: Params) -> tuple[Params, Any]:
        types = {knob: kind for knob, kind in RATING_KNOBS.items() if METHODS[name].uses(knob)}
        knobs = typed(knobs, types, "knob")
        (settings,) = grid(task, [name], choices | knobs)
        return {knob: getattr(settings, knob) for knob in ("eta", "strength") if knob in types} | knobs, settings

    settings = _settings(file, list(METHODS), built_in)
    trained = [*grid(task, ["shared"], choices), *(one.how for one in settings if not isinstance(one.how, PlugIn))]
    _warn_of_idle(choices, lambda knob: any(one.definition.uses(knob) for one in trained))
    require_room(task, trained, pool.workers)
    data = [StudyFolds(task, file.keys.get("folds", 5), seed, choices, Model) for seed in file.seeds]
    data[0].split()
    return StudyPlan(data, settings)


# Lists


def _plan_lists(file: StudyFile, workspace: Workspace, threads: Pool, pool: Pool) -> StudyPlan:
    keywords, defaults = _rank_keywords(file, workspace), file.among(LIST_KNOBS)
    job = RankJob.of(keywords)

    def built_in(name: str, knobs: Params) -> tuple[Params, Any]:
        if name in RIVALS:
            return _rival_knobs(name, knobs), RIVALS[name]
        types = {knob: LIST_KNOBS[knob] for knob in _knobs_of(name)}
        knobs = {knob: one for knob, one in defaults.items() if knob in types} | typed(knobs, types, "knob")
        aim = {"method": GENERAL_METHOD, "welfare": name} if name in WELFARES else {"method": name}
        return knobs, RankJob.of(keywords | knobs | aim)

    settings = _settings(file, [*RIVALS, *WELFARES, *RANKING_METHODS], built_in)
    _warn_of_idle(defaults, lambda knob: any(isinstance(one.how, RankJob) and knob in one.knobs for one in settings))
    markets = _markets(file, job, threads, pool)
    if not all(isinstance(one.how, RankJob) for one in settings):
        pairs = markets[0].market.relevance.pairs
        remedy = f"Keep each user's best with {setting('candidates')}, or lower {setting('users')}."
        require_memory(BYTES_PER_PAIR * pairs * threads.workers, f"Re-ranking {pairs:,} scores", remedy)
    return StudyPlan(markets, [_planned(one, file, markets[0]) for one in settings])


def _rank_keywords(file: StudyFile, workspace: Workspace) -> dict[str, Any]:
    """Return the keywords with which `rank` would read the same market."""
    keywords = {name: one.default for name, one in inspect.signature(rank).parameters.items()}
    keywords |= file.among(keywords.keys() - LIST_KNOBS.keys() - {"method", "market"})
    keywords["layout"] = Layout(**{key: str(one) for key, one in file.among([f.name for f in fields(Layout)]).items()})
    if file.source == "clicks":  # the log stands in for its scores until they are made
        keywords["relevance"] = file.keys["clicks"]
    elif file.keys.get("market") == "synthetic":
        keywords["market"] = True
    elif file.source == "market":
        keywords["relevance"] = named_task(file.keys["market"], workspace)
    return keywords


def _knobs_of(name: str) -> Sequence[str]:
    """Return the knobs of a welfare, or of one of the methods of `rank`."""
    if name not in (*WELFARES, GENERAL_METHOD):
        return RANKING_METHODS[name].settings
    merit = ["merit"] if WELFARES.get(name, WELFARES["nash"]).logarithmic else []
    return ["keep_utility", "keep_each", *merit, *RANKING_METHODS[GENERAL_METHOD].settings]


def _rival_knobs(name: str, knobs: Params) -> Params:
    """Fill in a rival's defaults, and have it refuse a knob that is out of range by trying it on a single score."""
    rival = RIVALS[name]
    parameters = inspect.signature(rival).parameters.values()
    own = [one for one in parameters if one.kind == one.KEYWORD_ONLY and one.name not in EXTRAS]
    knobs = {one.name: one.default for one in own} | typed(knobs, {one.name: one.annotation for one in own}, "knob")
    pair = pd.DataFrame({"user": ["a"], "item": ["b"], "score": [1.0], "provider": ["c"]})
    rival(pair[["user", "item", "score"]], pair[["item", "provider"]], 1, **knobs)
    return {knob: value for knob, value in knobs.items() if value is not None}


def _planned(one: MethodSetting[Any], file: StudyFile, market: StudyMarket) -> MethodSetting[Any]:
    """Settle what one of our methods is to solve, as `rank` would, and name its floors among its knobs."""
    if not isinstance(one.how, RankJob):
        return one
    (method,) = one.how.methods
    with naming(f"{file.path}, method {one.name!r}"):
        refuse_unless(
            method in SOLVERS or not market.problem.aims,
            f'It knows neither {setting("provider")} nor {setting("weight")}. For its aim, use "nash".',
        )
        job = plan(one.how, market.market)
    floors = {floor: value for floor in ("keep_utility", "keep_each") if (value := getattr(job.problems[0], floor))}
    return replace(one, knobs=floors | one.knobs, how=OwnMethod(method, job.problems[0], job.settings))


def _markets(file: StudyFile, job: RankJob, threads: Pool, pool: Pool) -> list[StudyMarket]:
    """Return each seed's market."""
    candidates, log = file.keys.get("candidates"), None
    if file.source == "clicks":
        settings = from_keywords(clicks.ClickSettings, file.keys)
        log = clicks.split_by_time(file.keys["clicks"], job.layout, settings)
        training, calibration, test = map(clicks.as_table, (log.training, log.calibration, log.test))
        job = replace(job, exclude=[training, calibration, *job.exclude], calibrate_on=calibration, held_out=test)
        job, candidates = replace(job, layout=replace(job.layout, grade_column=None)), candidates or _USUAL_CANDIDATES
    excluded = [read_excluded(source, job.layout.where_present()) for source in job.exclude]
    pairs = [table for table in excluded if isinstance(table, Interactions)]
    seen, markets = Interactions.join(pairs) if pairs else None, []
    said = set(_SAID_BY_THE_SPLIT if log else ())
    for seed in file.seeds:
        job = replace(job, sample=replace(job.sample, seed=seed))
        if log:
            job = replace(job, relevance=clicks.fit_factors(log.training, settings, seed, threads.workers))
        with notices.holding_back() as noticed:
            market = read_market(job, threads, pool)
        for notice in noticed:  # a later seed's differ only in their numbers
            if notice.code not in said:
                notices.give(notice)
        said |= {notice.code for notice in noticed}
        if log:
            market = replace(market, name=f"ALS on {file.keys['clicks'].name}")
        if candidates:
            market = replace(market, relevance=best_candidates(market.relevance, candidates, threads))
        markets.append(StudyMarket(market, job.problems[0], seen, candidates))
    return markets
