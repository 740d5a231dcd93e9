"""Solve one market with several methods, and measure each policy against the same references."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..data.records import Params
from ..measure.measuring import measure
from ..measure.metrics import ListMetrics
from ..measure.totals import Shown, Totals, add_up
from ..measure.verdicts import Permutations
from ..papers.nash_ceiling import NashCeiling
from ..ranking import metrics
from ..ranking.envy import envy_sample
from ..ranking.policy import Placements, Policy
from ..ranking.record import DrawnLists, RankExperiment, RankRecord
from ..ranking.solution import Solution, SolverSettings
from ..ranking.solvers import SOLVERS, nash_bound, trade_off
from ..ranking.totals import market_weights
from ..ranking.welfare import WELFARES, unit_weights
from ..runtime import progress
from ..runtime.arrays import Floats, Ints, tally
from ..runtime.compiled import timed
from ..runtime.hashing import id_keys
from ..runtime.pool import Pool
from ..runtime.results import as_stored
from .markets.cautions import caution_of_unreachable
from .markets.named_market import NamedMarket
from .outside_lists import OutsideLists
from .policy_totals import shown_rows, uniform_totals
from .rank_figures import group_impacts, group_utilities, kept_by_each, thinned_history

REFERENCES = ("max-relevance", "uniform")


@dataclass(frozen=True)
class Ranked:
    """A policy with its record."""

    record: RankRecord
    solution: Solution
    settings: SolverSettings


@dataclass(frozen=True)
class _Measured:
    solution: Solution
    outcome: metrics.Outcome
    seconds: float


class Trial:
    """A market with its two reference policies, on which every policy is judged by one welfare.

    Of `aim`, only the welfare and the merit count here. Each method takes the pool to work on, so that a trial can
    outlive the pool that it started on.
    """

    def __init__(self, named: NamedMarket, aim: SolverSettings, pool: Pool) -> None:
        self.named, self._market, self._aim = named, named.market, aim
        self._envious = envy_sample(self._market, named.settings.seed)
        self._uniform = self._solve("uniform", SolverSettings(), pool)
        self._wanted = nash_bound.wanted_items(self._uniform.outcome.impact)
        self._most_useful = self._solve("max-relevance", SolverSettings(), pool)
        self._reference_totals = self._add_up(self._most_useful.solution.policy)
        self._weights = (
            market_weights(self._market, aim.merit, pool)
            if aim.merit
            else unit_weights(self._by_unit(self._uniform.outcome.impact), 0.0)
        )
        with progress.collecting_cautions() as cautions:
            if named.population.provider:
                caution_of_unreachable(self._by_unit(self._uniform.outcome.exposure))
        self._cautions = named.cautions + cautions
        is_papers_problem = aim.welfare == "nash" and not aim.merit and not named.population.provider
        self._ceiling = NashCeiling(self._market, self._uniform.outcome.impact) if is_papers_problem else None

    @property
    def best_utility(self) -> float:
        """The most utility that the users can have in all, on the relevance that solvers see."""
        return float(self._most_useful.outcome.utility.sum())

    def run(self, method: str, settings: SolverSettings, pool: Pool, extra: Params | None = None) -> Ranked:
        """Solve with one method. `extra` joins the record's params."""
        references = {"max-relevance": self._most_useful, "uniform": self._uniform}
        measured = references.get(method) or self._solve(method, settings, pool)
        return self._ranked(method, settings, measured, pool, extra)

    def trade_off(self, settings: SolverSettings, shares: Sequence[float], pool: Pool) -> Iterator[Ranked]:
        """Solve for several floors on utility, the highest first, starting each from the last."""
        points = trade_off(self._market, settings, shares, pool)
        for _ in shares:
            with progress.stage("block-ascent"):
                (share, solution), seconds = timed(lambda: next(points))
                measured = self._measure(solution, seconds, pool)
            yield self._ranked("block-ascent", replace(settings, keep_utility=share), measured, pool)

    def evaluate(self, lists: OutsideLists, pool: Pool) -> RankRecord:
        """Measure lists from elsewhere."""
        measured = self._measure(Solution(lists.policy), 0.0, pool)
        totals = add_up(self.named.population, [lists.shown], self._market.exposure, keep_rows=True)
        bound = self._ceiling.quick(measured.outcome.impact, pool) if self._ceiling else math.inf
        experiment = rank_experiment(self.named, "evaluated", self._aim, lists.params)
        return self._record(experiment, measured, bound, self._delivery(totals, pool))

    def draw(self, policy: Policy, seed: int, pool: Pool) -> tuple[Ints, float]:
        """Return one list per user, as users × positions with -1 past a list's end, and their mean utility."""
        with progress.stage("Drawing lists"):
            return metrics.draw(self._market, policy, id_keys(self.named.user_ids, seed, "list"), pool)

    def measure_lists(self, lists: Ints, utility: float, pool: Pool) -> DrawnLists:
        """Return what drawn lists really deliver."""
        totals = add_up(self.named.population, [Shown.from_lists(lists)], self._market.exposure, keep_rows=True)
        delivery = self._delivery(totals, pool)
        return as_stored(DrawnLists(user_utility=utility, items_shown=delivery.item_coverage or 0.0, **vars(delivery)))

    def _solve(self, method: str, settings: SolverSettings, pool: Pool) -> _Measured:
        with progress.stage(method):
            solution, seconds = timed(lambda: SOLVERS[method].solve(self._market, settings, pool))
            return self._measure(solution, seconds, pool)

    def _measure(self, solution: Solution, seconds: float, pool: Pool) -> _Measured:
        progress.advance("measuring")
        return _Measured(solution, metrics.measure(self._market, solution.policy, self._envious, pool), seconds)

    def _ranked(
        self, method: str, settings: SolverSettings, measured: _Measured, pool: Pool, extra: Params | None = None
    ) -> Ranked:
        if measured is self._uniform:
            filled = self._reference_totals.filled
            totals = uniform_totals(self._market, self.named.population, measured.outcome, filled, pool)
        else:
            totals = self._reference_totals if measured is self._most_useful else self._add_up(measured.solution.policy)
        experiment = rank_experiment(self.named, method, settings, extra)
        bound = self._bound(method, settings, measured, pool)
        return Ranked(
            self._record(experiment, measured, bound, self._delivery(totals, pool)), measured.solution, settings
        )

    def _add_up(self, policy: Policy) -> Totals:
        assert isinstance(policy, Placements), "only the uniform policy is not written out"
        return add_up(self.named.population, shown_rows(policy), self._market.exposure, keep_rows=True)

    def _delivery(self, totals: Totals, pool: Pool) -> ListMetrics:
        reference = None if totals is self._reference_totals else self._reference_totals
        permutations = Permutations(self.named.settings.seed, pool) if totals.rows else None
        return measure(self.named.population, totals, reference, permutations)

    def _bound(self, method: str, settings: SolverSettings, measured: _Measured, pool: Pool) -> float:
        """Return the solver's own bound, or else one on all policies, which is had for the paper's problem only."""
        proven = measured.solution.upper_bound
        has_floor = method == "block-ascent" and (settings.keep_utility or settings.keep_each)
        if has_floor or not self._ceiling:
            return proven
        self._ceiling.accept(proven)
        bound = self._ceiling.quick if proven < math.inf or method in REFERENCES else self._ceiling.tight
        return bound(measured.outcome.impact, pool)

    def _by_unit(self, of_item: Floats) -> Floats:
        return tally(self._market.units.of_item, self._market.units.count, of_item)

    def _welfare_totals(self, outcome: metrics.Outcome) -> Floats:
        """Return what the welfare counts, as groups × units."""
        welfare = WELFARES[self._aim.welfare]
        by_group = outcome.group_impact if welfare.counts_impact else outcome.group_exposure
        return np.array([self._by_unit(row) for row in (by_group if welfare.by_group else [by_group.sum(axis=0)])])

    def _record(
        self, experiment: RankExperiment, measured: _Measured, bound: float, delivery: ListMetrics
    ) -> RankRecord:
        solution, outcome, most_useful = measured.solution, measured.outcome, self._most_useful.outcome
        population, totals = self.named.population, self._welfare_totals(measured.outcome)
        objective = WELFARES[self._aim.welfare].value(totals, self._weights)
        better_off, worse_off = metrics.better_and_worse_off(outcome.true_impact, self._uniform.outcome.true_impact)
        kept = kept_by_each(outcome.utility, most_useful.utility)
        starved_units = int(((self._weights > 0) & (totals.sum(axis=0) <= 0)).sum())
        record = RankRecord(
            **vars(experiment),
            **vars(delivery),
            data=self.named.data,
            seconds=measured.seconds,
            objective=objective,
            upper_bound=bound,
            gap=bound - objective if solution.gap is None else solution.gap,
            converged=solution.converged,
            iterations=solution.iterations,
            user_utility=outcome.true_impact.sum() / self._market.users,
            utility_kept=outcome.true_impact.sum() / most_useful.true_impact.sum(),
            least_kept=float(kept.min()),
            fifth_percentile_kept=float(np.quantile(kept, 0.05)),
            user_group_utility=group_utilities(population.user_group, outcome.utility, most_useful.utility),
            mean_max_envy=outcome.mean_max_envy,
            envy_items=len(self._envious),
            better_off=better_off,
            worse_off=worse_off,
            unwanted_items=int((~self._wanted).sum()),
            starved_items=int((self._wanted & (outcome.impact <= 0)).sum()),
            starved_providers=starved_units if population.provider else None,
            excess_exposure=solution.excess_exposure,
            per_group=group_impacts(population.item_group, outcome.true_impact),
            lorenz=metrics.lorenz(outcome.true_impact[self._wanted]).round(5).tolist(),
            cautions=self._cautions,
            history=thinned_history(solution.history),
        )
        return as_stored(record)


def rank_experiment(
    named: NamedMarket, method: str, settings: SolverSettings, extra: Params | None = None
) -> RankExperiment:
    """Describe a method on a market, with those of the settings that it reads."""
    own: Params = {name: getattr(settings, name) for name in (SOLVERS[method].options if method in SOLVERS else ())}
    own |= {"welfare": settings.welfare, "merit": settings.merit}
    # Left out at their defaults, these do not change the names of records that were stored without them.
    unused = {"welfare": "nash", "merit": 0.0, "keep_each": None}
    used = {name: value for name, value in own.items() if (name, value) not in unused.items()}
    return RankExperiment(
        task=named.name,
        method=method,
        params=named.params | used | (extra or {}),
        seed=named.settings.seed,
        fingerprint=named.fingerprint,
        users=named.market.users,
        items=named.market.items,
        positions=named.settings.positions,
    )
