"""Solve one market with several methods, and measure each against the same references."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..ranking import metrics
from ..ranking.market import Market, Units
from ..ranking.policy import Policy
from ..ranking.relevance import Matrix
from ..ranking.solution import Solution, SolverSettings
from ..ranking.solvers import SOLVERS, automatic, nash_bound, require_room
from ..runtime import progress
from ..runtime.arrays import Floats, Ints, Json, tally
from ..runtime.errors import look_up, require
from ..runtime.hashing import id_keys
from ..runtime.pool import Pool, Threads
from ..runtime.results import from_json, to_json
from ..runtime.spelling import setting
from .markets import NamedMarket
from .rank_record import DrawnLists, RankExperiment, RankRecord

REFERENCES = ("max-relevance", "uniform")

# Up to so many pairs, block ascent is cheap enough to run for its bound alone, to this gap and these rounds.
_TIGHTENING = ((2_000_000, 1e-5, 1000), (50_000_000, 1e-4, 200))
_HISTORY_POINTS = 60


def choose_methods(asked: Sequence[str], market: Market, options: SolverSettings) -> list[str]:
    """Spell out `auto` and `all`, and refuse what cannot be done before any work starts."""
    meaning = {"auto": [automatic(market, options)], "all": list(SOLVERS)} | {name: [name] for name in SOLVERS}
    spelled = (method for name in asked or ["auto"] for method in look_up(meaning, name, "ranking method"))
    methods = list(dict.fromkeys(spelled))
    if "auto" in (asked or ["auto"]):
        progress.note(f"Method: auto chose {meaning['auto'][0]}.")
    keeps = options.keep_utility is None or "block-ascent" in methods
    require(
        keeps,
        f"Only block-ascent can {setting('keep_utility')}. Add {setting('method', 'block-ascent')}, "
        f"or leave {setting('method')} out.",
    )
    for method in (*methods, *REFERENCES):
        require_room(method, market)
    return methods


def identity(catalogue: NamedMarket, method: str, options: SolverSettings, extra: Json | None = None) -> RankExperiment:
    own = SOLVERS[method].options if method in SOLVERS else ()
    return RankExperiment(
        task=catalogue.name,
        method=method,
        params=catalogue.params | {name: getattr(options, name) for name in own} | (extra or {}),
        seed=catalogue.scope.seed,
        users=catalogue.market.users,
        items=catalogue.market.items,
        positions=catalogue.scope.positions,
        fingerprint=catalogue.fingerprint,
    )


@dataclass(frozen=True)
class Solved:
    solution: Solution
    outcome: metrics.Outcome
    seconds: float


class Trial:
    """A catalogue with its reference policies, and the best upper bound found so far."""

    def __init__(self, catalogue: NamedMarket, pool: Pool) -> None:
        self.catalogue, self.market, self.pool = catalogue, catalogue.market, pool
        self.envious = metrics.envy_sample(self.market, catalogue.scope.seed)
        self.references = {"uniform": self._solve("uniform", SolverSettings())}
        self.wanted = nash_bound.wanted_items(self.references["uniform"].outcome.impact)
        self.references["max-relevance"] = self._solve("max-relevance", SolverSettings())
        self.bound, self.tightened = math.inf, False

    def run(self, method: str, options: SolverSettings, extra: Json | None = None) -> tuple[RankRecord, Policy]:
        solved = self.references.get(method) or self._solve(method, options)
        about = identity(self.catalogue, method, options, extra)
        if not solved.solution.converged:
            progress.warn(
                f"{method} ran out of iterations after {solved.solution.iterations:,}. "
                f"Its policy is feasible, and its gap holds. Raise {setting('max_iter')} to go on."
            )
        return self._record(about, solved), solved.solution.policy

    def evaluate(self, policy: Policy, label: Json) -> RankRecord:
        """Score a policy from elsewhere."""
        solved = Solved(Solution(policy), metrics.measure(self.market, policy, self.envious, self.pool), 0.0)
        return self._record(identity(self.catalogue, "evaluated", SolverSettings(), label), solved)

    def _solve(self, method: str, options: SolverSettings) -> Solved:
        _warm_up(method)
        with progress.stage(method):
            started = time.perf_counter()
            solution = SOLVERS[method].solve(self.market, options, self.pool)
            seconds = time.perf_counter() - started
            progress.advance("measuring")
            return Solved(solution, metrics.measure(self.market, solution.policy, self.envious, self.pool), seconds)

    def _upper_bound(self, solved: Solved, constrained: bool) -> float:
        if constrained:
            return solved.solution.upper_bound
        self.bound = min(self.bound, solved.solution.upper_bound)
        plan = next((plan for plan in _TIGHTENING if self.market.relevance.pairs <= plan[0]), None)
        if plan and not self.tightened and (plan is _TIGHTENING[0] or self.bound == math.inf):
            with progress.stage("Tightening the bound"):
                best = SOLVERS["block-ascent"].solve(self.market, SolverSettings(*plan[1:]), self.pool)
            self.bound = min(self.bound, best.upper_bound)
        self.tightened = True
        if self.bound < math.inf:
            return self.bound
        impact = solved.outcome.impact
        price = nash_bound.prices(np.where(impact > 0, impact, self.references["uniform"].outcome.impact), self.wanted)
        value = sum(self.pool.place(self.market.shards())(nash_bound.market_value, price))
        return nash_bound.upper_bound(value, price, self.wanted)

    def _record(self, about: RankExperiment, solved: Solved) -> RankRecord:
        solution, outcome = solved.solution, solved.outcome
        uniform, most = (self.references[name].outcome.true_impact for name in ("uniform", "max-relevance"))
        objective = nash_bound.objective(outcome.impact, self.wanted)
        bound = self._upper_bound(solved, bool(about.params.get("keep_utility")))
        better, worse = metrics.better_and_worse_off(outcome.true_impact, uniform)
        count = len(solution.history)
        steps = np.unique(np.geomspace(1, count, _HISTORY_POINTS).round().astype(int)) if count else np.arange(0)
        figures = {
            "seconds": solved.seconds,
            "data": self.catalogue.data,
            "objective": objective,
            "upper_bound": bound,
            "gap": bound - objective,
            "converged": solution.converged,
            "iterations": solution.iterations,
            "user_utility": outcome.true_impact.sum() / self.market.users,
            "utility_kept": outcome.true_impact.sum() / most.sum(),
            "mean_max_envy": outcome.mean_max_envy,
            "envy_items": len(self.envious),
            "better_off": better,
            "worse_off": worse,
            "unwanted_items": (~self.wanted).sum(),
            "starved_items": (self.wanted & (outcome.impact <= 0)).sum(),
            "excess_exposure": solution.excess_exposure,
            "lists": None,
            "per_group": self._group_shares(outcome.true_impact),
            "lorenz": metrics.lorenz(outcome.true_impact[self.wanted]).round(5),
            "history": [[step, solution.history[step - 1]] for step in steps],
        }
        return from_json(RankRecord, to_json(vars(about) | figures))

    def _group_shares(self, impact: Floats) -> list[Json]:
        if not (group := self.catalogue.item_group):
            return []
        sizes, shares = np.bincount(group.codes), np.bincount(group.codes, impact) / (impact.sum() or 1)
        return [
            {"group": name, "items": size, "impact_share": share}
            for name, size, share in zip(group.names, sizes, shares, strict=True)
        ]


def draw_lists(catalogue: NamedMarket, policy: Policy, seed: int, pool: Pool) -> tuple[Ints, DrawnLists]:
    """Return one list per user, and what those lists really deliver."""
    market = catalogue.market
    with progress.stage("Drawing lists"):
        lists, utility = metrics.draw(market, policy, id_keys(catalogue.user_ids, seed, "list"), pool)
    shown = tally(lists.ravel(), market.items + 1)[:-1] > 0  # the spare place takes the -1 past a list's end
    return lists, DrawnLists(user_utility=utility, items_shown=float(shown.mean()))


@cache
def _warm_up(method: str) -> None:
    """Load or compile a method's kernels, so that its record does not count that time."""
    market = Market(Matrix.whole(np.eye(2) + 1), np.ones(1), Units.items(2))
    with Threads(1) as thread, progress.stage(f"Loading {method}"):
        SOLVERS[method].solve(market, SolverSettings(), thread)
