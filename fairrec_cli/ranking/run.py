"""Solve one market with several methods, and measure each policy against the same references."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from ..data.records import Params
from ..measure.engine import measure
from ..measure.inputs import MetricInputs
from ..measure.metrics import ListMetrics, UtilityMetrics
from ..measure.rule_check import check_rules
from ..measure.totals import Totals, add_up
from ..measure.verdicts import Permutations
from ..runtime import notices, progress
from ..runtime.arrays import Floats, Json
from ..runtime.compiled import timed
from ..runtime.errors import setting
from ..runtime.notices import Notice
from ..runtime.pool import Pool
from ..runtime.results import as_stored, from_keywords
from .conflicts import require_lists_for_everyone
from .given_lists import GivenLists
from .market import Market
from .objective import Objective
from .problem import Problem
from .record import RULES_ONLY, ListFigures, RankExperiment, RankRecord
from .shard import Handle, Shard, Shards
from .solve import GENERAL_METHOD, REFERENCES, REFERENCES_OF_RULES, SOLVERS, Solver, admm
from .solve.solution import Solution, SolverSettings

_HISTORY_POINTS = 60
_MANY_BARRED = 0.05


@dataclass(frozen=True)
class Outcome:
    """A solution, with the totals of its policy."""

    solution: Solution
    totals: Totals
    impact: Floats
    """That of each of the market's items."""
    seconds: float


class MoreFigures(Protocol):
    """Works out the fields of a record that a run does not know of, or knows less well."""

    def __call__(self, shards: Shards, problem: Problem, outcome: Outcome, is_comparison: bool) -> Json: ...


@dataclass(frozen=True)
class RankResult:
    """Whole lists or a policy, with the record."""

    record: RankRecord
    solution: Solution
    measured: MetricInputs


class RankRun:
    """A market with its two reference policies, on which every policy is judged by the aim of one problem.

    Args:
        shards: The market's users.
        problem: Of it, only the shape and the aim count here.
        more_figures: Given the shards and the outcomes of `uniform` and of `max-relevance`, it returns `MoreFigures`.
        of_inputs: The notices about the market, which every record keeps.
    """

    def __init__(
        self,
        shards: Shards,
        problem: Problem,
        more_figures: Callable[[Shards, Outcome, Outcome], MoreFigures],
        of_inputs: Sequence[Notice] = (),
    ) -> None:
        self.shards, self.market, self._aim = shards, shards.market, problem.unconstrained()
        if self.market.rules:
            require_lists_for_everyone(shards, self.market.rules)
        self.references = REFERENCES_OF_RULES if self.market.rules else REFERENCES
        self._references = {
            name: self._solve(name, one, self._aim, SolverSettings()) for name, one in self.references.items()
        }
        self._uniform, self._most_useful = self._references["uniform"], self._references["max-relevance"]
        self._reference = MetricInputs(self._most_useful.totals, self.market.population, shards.curve)
        self._more_figures = more_figures(shards, self._uniform, self._most_useful)
        with notices.collecting() as of_reach:
            self._account_for_unreachable()
        self._notices = [*sorted(of_inputs), *of_reach]

    @property
    def best_utility(self) -> float:
        """The most utility that the users can have in all, on the relevance that solvers see."""
        return float(self._most_useful.totals.utility.sum())

    def on_pool(self, pool: Pool) -> "RankRun":
        """Return this run on a new pool, once its shards have been brought home."""
        moved = copy.copy(self)
        moved.shards = self.shards.on_pool(pool)
        return moved

    def solve(
        self, method: str, solver: Solver, problem: Problem, settings: SolverSettings, extra: Params | None = None
    ) -> RankResult:
        """Solve with one method. `extra` joins the record's params."""
        experiment = rank_experiment(self.market, method, solver, problem, settings, extra)
        outcome = self._references.get(method) or self._solve(method, solver, experiment.problem, settings)
        return self._result(experiment, outcome, is_comparison=method in self.references)

    def trade_off(self, problems: Sequence[Problem], settings: SolverSettings) -> Iterator[RankResult]:
        """Solve problems whose floors on utility fall from each to the next."""
        solutions = admm.solve_each(self.shards, problems, settings)
        for problem in problems:
            with progress.stage(GENERAL_METHOD):
                outcome = self._add_up(*timed(lambda: next(solutions)))
            experiment = rank_experiment(self.market, GENERAL_METHOD, SOLVERS[GENERAL_METHOD], problem, settings)
            yield self._result(experiment, outcome, is_comparison=False)

    def evaluate(self, given: GivenLists) -> RankResult:
        """Measure lists from elsewhere. All their rows count as exposure, but only the allowed ones as welfare."""
        experiment = rank_experiment(self.market, "evaluated", None, self._aim, SolverSettings(), given.params)
        outcome = self._add_up(Solution(given.allowed), 0.0)
        shown = add_up(given.shown, self.market.population.users, self.shards.curve)
        shown = replace(shown, utilities=outcome.totals.utilities)
        return self._result(experiment, outcome, is_comparison=True, shown=shown, given=given)

    def solve_other_kind(self, record: RankRecord) -> RankResult:
        """Solve a record's problem again: for a policy if it has whole lists, and else for those."""
        problem = replace(record.problem, whole_lists=not record.problem.whole_lists)
        settings = from_keywords(SolverSettings, record.params)
        return self.solve(GENERAL_METHOD, SOLVERS[GENERAL_METHOD], problem, settings)

    def measure_draw(self, lists: Handle) -> ListFigures:
        """Return what drawn lists really deliver."""
        measured = self._inputs(self.shards.add_up(lists))
        figures = measure(ListMetrics, measured) | measure(UtilityMetrics, measured)
        if self.market.truth:
            drawn = self.shards.add_up(lists, on_truth=True).utility.sum()
            most = self.shards.add_up(self._most_useful.solution.policy, on_truth=True).utility.sum()
            figures |= {"user_utility": drawn / self.market.population.total_weight, "utility_kept": drawn / most}
        return as_stored(_list_figures(figures))

    def _solve(self, method: str, solver: Solver, problem: Problem, settings: SolverSettings) -> Outcome:
        with progress.stage(method):
            return self._add_up(*timed(lambda: solver.solve(self.shards, problem, settings)))

    def _add_up(self, solution: Solution, seconds: float) -> Outcome:
        progress.advance("measuring")
        totals = self.shards.add_up(solution.policy)
        return Outcome(solution, totals, totals.impact.sum(axis=0)[: self.market.items], seconds)

    def _inputs(self, totals: Totals) -> MetricInputs:
        reference = None if totals is self._most_useful.totals else self._reference
        permutations = Permutations(self.market.seed, self.shards.pool) if totals.rows else None
        return MetricInputs(totals, self.market.population, self.shards.curve, reference, permutations)

    def _result(
        self,
        experiment: RankExperiment,
        outcome: Outcome,
        is_comparison: bool,
        shown: Totals | None = None,
        given: GivenLists | None = None,
    ) -> RankResult:
        """Make the record. `shown` has the totals of the lists, if more was shown than the `outcome` counts."""
        solution, measured = outcome.solution, self._inputs(shown or outcome.totals)
        with notices.collecting() as of_solver:
            _warn_if_cut_short(experiment.method, solution)
            _account_for_barred(solution.barred_units, self.market.units.count, experiment.problem)
        figures = {
            "upper_bound": solution.upper_bound,
            **self._welfare_figures(experiment.problem, outcome, measured),
            **measure(ListMetrics, measured),
            **measure(UtilityMetrics, self._inputs(outcome.totals)),
            **self._more_figures(self.shards, experiment.problem, outcome, is_comparison),
            **self._rule_figures(experiment.method, outcome, given),
        }
        if experiment.problem.welfare_function.is_utility:
            figures["objective"] = measure(UtilityMetrics, self._inputs(outcome.totals))["user_utility"]
        record = RankRecord(
            **vars(experiment),
            **figures,
            gap=figures["upper_bound"] - figures["objective"] if solution.gap is None else solution.gap,
            status=solution.status,
            converged=solution.converged,
            lists=_list_figures(figures) if experiment.has_whole_lists else None,
            iterations=solution.iterations,
            history=_thinned(solution.history),
            excess_exposure=solution.excess_exposure,
            data=self.market.data,
            selection=self.market.selection,
            seconds=outcome.seconds,
            notices=[*self._notices, *(given.notices if given else ()), *of_solver],
            cautions=[notice.text for notice in self._notices if notice.level == "warning"],
        )
        return RankResult(as_stored(record), solution, measured)

    def _rule_figures(self, method: str, outcome: Outcome, given: GivenLists | None) -> Json:
        """Check whole lists against the rules, by the code that checks anyone's."""
        if not (rules := self.market.rules):
            return {}
        figures: Json = {"utility_of_sort": outcome.totals.utility.sum() / self.best_utility}
        if given is None:
            checked = self.shards.check_rules(rules, outcome.solution.policy)
        elif (given.shown.row_probability == 1).all():
            checked = check_rules(
                rules, replace(given.shown, probability=None), self.market.population, self.shards.curve
            )
        else:
            checked = None
        if checked is not None:
            for place, price in enumerate(outcome.solution.rule_prices, len(rules.each_list)):
                if checked[place].met:
                    checked[place] = replace(checked[place], **vars(price))
            if method in (GENERAL_METHOD, RULES_ONLY):
                places = [*range(len(rules.each_list)), *range(len(checked) - len(rules.pins), len(checked))]
                for place, utility in zip(places, self._utility_under_each_rule, strict=True):
                    checked[place] = replace(checked[place], cost=max(1 - utility / self.best_utility, 0.0))
            figures["rules"] = checked
        return figures

    @cached_property
    def _utility_under_each_rule(self) -> Floats:
        """For each rule of `each_list` and then each pin, the most utility that lists can have under it alone."""
        assert self.market.rules
        if (count := len(self.market.rules.texts_of_each_list)) < 2:
            return np.full(count, self._references[RULES_ONLY].totals.utility.sum())
        return self.shards.sum(Shard.utility_under_each_rule)

    def _welfare_figures(self, problem: Problem, outcome: Outcome, measured: MetricInputs) -> Json:
        objective, wanted = Objective.of(self.shards, problem), self._uniform.impact > 0
        welfare = objective.welfare
        by_group = outcome.totals.impact if welfare.counts_impact else outcome.totals.exposure
        rows = by_group[:-1] if welfare.by_group else [by_group.sum(axis=0)]
        totals = np.array([self.market.units.sum(row) for row in rows])
        starved_units = int(((objective.weights > 0) & (totals.sum(axis=0) <= 0)).sum())
        # Leaving out the ids that the catalogue lacks can only lower a sum of logarithms, but may flatter shares.
        is_known = welfare.logarithmic or not measured.outside_exposure
        return {
            "objective": objective.value(totals) if is_known else math.nan,
            "offset": objective.offset,
            "unwanted_items": int((~wanted).sum()),
            "starved_items": int((wanted & (outcome.impact <= 0)).sum()),
            "starved_providers": starved_units if self._aim.provider else None,
        }

    def _account_for_unreachable(self) -> None:
        """Count the units that even random lists never show."""
        reachable = self.market.units.sum(self._uniform.totals.exposure.sum(axis=0)) > 0
        self._aim.welfare_function.require_something_to_gain(reachable)
        if self._aim.provider and (unreachable := int((~reachable).sum())):
            notices.note(
                "unreachable-providers",
                f"{unreachable:,} of the {len(reachable):,} providers have no item that any user may be shown, so they "
                "get nothing. A lower floor cannot help them, but more candidates, or fewer exclusions, can.",
                unreachable,
            )


def rank_experiment(
    market: Market,
    method: str,
    solver: Solver | None,
    problem: Problem,
    settings: SolverSettings,
    extra: Params | None = None,
) -> RankExperiment:
    """Describe a method on a market, with as much of the problem and of the settings as it reads."""
    own: Params = {name: getattr(settings, name) for name in (solver.settings if solver else ())}
    if solver and solver.is_general:
        own |= {"tol": settings.tolerance(problem), "keep_utility": problem.keep_utility}
    else:
        if settings.tol is None:  # the welfare's own is a gap, which only the general method proves
            own.pop("tol", None)
        problem = problem.unconstrained()
    if (
        solver and not solver.is_general and method not in REFERENCES_OF_RULES
    ):  # it solves the paper's problem as it stands
        problem = replace(problem, whole_lists=False)
    shape: Params = {"exposure": problem.exposure, "min_relevance": float(problem.min_relevance or 0)}
    # The rest is named only where it is changed, so that a new setting does not change what earlier records are called.
    changed = {name: value for name, value in problem.changed.items() if name not in ("positions", "rules", *shape)}
    if method != GENERAL_METHOD:  # a reference is one experiment, whatever it is set beside
        changed.pop("whole_lists", None)
    return RankExperiment(
        task=market.name,
        method=method,
        params=shape | market.params | own | changed | (extra or {}),
        problem=problem,
        seed=market.seed,
        fingerprint=market.fingerprint,
        users=market.users,
        items=market.items,
        positions=problem.positions,
    )


def _list_figures(figures: Json) -> ListFigures:
    return from_keywords(ListFigures, figures | {"items_shown": figures["item_coverage"]})


def _warn_if_cut_short(method: str, solution: Solution) -> None:
    if not solution.converged:
        notices.warn(
            "out-of-iterations",
            f"{method} ran out of iterations after {solution.iterations:,}. "
            f"Its floors and its gap hold. Raise {setting('max_iter')} to go on.",
            solution.iterations,
        )


def _account_for_barred(barred: int, units: int, problem: Problem) -> None:
    """The last position of a short list is worth more than its user may give up, so only near-best items fit."""
    if barred:
        (notices.warn if barred > _MANY_BARRED * units else notices.note)(
            "barred-by-floor",
            f"{barred:,} of the {units:,} {'providers' if problem.provider else 'items'} are never shown, as no list "
            f"of {problem.positions} could hold them and keep {problem.keep_each:.0%} of its user's utility. "
            f"A lower {setting('keep_each')}, or more {setting('positions')}, would let some in.",
            barred,
        )


def _thinned(objectives: Sequence[float]) -> list[tuple[int, float | None]]:
    """Return some iterations, from 1 and ever further apart, each with its objective."""
    if not objectives:
        return []
    iterations = np.unique(np.geomspace(1, len(objectives), _HISTORY_POINTS).round().astype(int))
    return [(iteration, objectives[iteration - 1]) for iteration in iterations.tolist()]
