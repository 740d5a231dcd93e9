"""The proven frontier: the least Gini that any full lists could have, given the utility that they keep.

Solving `gini` under one floor gives prices, and at any prices the solver's bound is a straight line in the floor. So
each solve proves a line that no lists lie under, at any utility. The frontier is the highest of some such lines.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..data.records import Experiment
from ..ranking.objective import Objective
from ..ranking.shard import Shards
from ..ranking.solve import block_ascent
from ..ranking.solve.solution import SolverSettings
from ..runtime import progress
from ..runtime.arrays import Floats
from ..runtime.pool import InTurn
from ..runtime.results import from_json
from .lists import StudyMarket
from .record import StudyRun
from .running import Attempt, StudyRunner

_TOLERANCE = 2e-4
_STEP = 0.85
"""Floors give up 1, 0.85, 0.85² and so on of the utility. Each row gets the line of the floor that is nearest to it."""
_LAST_STEP = 70
_USUAL_STEPS = range(0, 45, 4)
"""These are solved too, as far as the rows reach, so that the curve is smooth between them."""
_ROUNDING = 1e-9


@dataclass(frozen=True)
class BoundLine:
    """No lists whose `utility_kept` is u or more have a Gini under `gini + slope·(u - kept)`."""

    kept: float
    gini: float
    slope: float
    least: float
    """Nor under this, as the units that are nobody's candidate get nothing."""


class Frontier(NamedTuple):
    """One market's."""

    lines: list[BoundLine]

    def at(self, kept: Floats | float) -> Floats:
        """Return the bound on the Gini at each `utility_kept`."""
        bounds = [np.maximum(line.gini + line.slope * (kept - line.kept), line.least) for line in self.lines]
        return np.asarray(np.max(bounds, axis=0))


class _Solve(NamedTuple):
    experiment: Experiment
    market: int
    floor: float


def with_frontiers(
    attempts: Sequence[Attempt], markets: Sequence[StudyMarket], runner: StudyRunner
) -> tuple[list[Attempt], list[Frontier]]:
    """Prove each seed's frontier, and give each run its `frontier_gini`. Markets that are alike are solved once."""
    wanted: dict[int, list[_Solve]] = {}
    for place, market in enumerate(markets):
        kept = [
            one.record.resampled["utility_kept"].value for one in attempts if one.record and one.seed == market.seed
        ]
        floors = _floors(1 - np.array(kept) * _utility_of_sort(market) / _most_utility(_on_truth(market)))
        wanted[market.seed] = [_Solve(_experiment(market, floor), place, floor) for floor in floors]
    lines = _solve_all({solve.experiment.key: solve for own in wanted.values() for solve in own}, markets, runner)
    frontiers = {seed: Frontier([lines[solve.experiment.key] for solve in own]) for seed, own in wanted.items() if own}

    def with_bound(record: StudyRun) -> StudyRun:
        bound = float(frontiers[record.seed].at(record.resampled["utility_kept"].value))
        return replace(record, figures=record.figures | {"frontier_gini": bound})

    return [replace(one, record=one.record and with_bound(one.record)) for one in attempts], list(frontiers.values())


def _solve_all(solves: dict[str, _Solve], markets: Sequence[StudyMarket], runner: StudyRunner) -> dict[str, BoundLine]:
    stored = {key: runner.store.finished(solve.experiment, StudyRun) for key, solve in solves.items()}
    lines = {key: from_json(BoundLine, record.figures) for key, record in stored.items() if record}
    waiting = [solve for key, solve in solves.items() if key not in lines]
    with progress.stage("Proving the frontier", len(waiting)):
        for solve, line in runner.pool.map(_prove_line, markets, waiting):
            runner.store.keep(StudyRun(**vars(solve.experiment), figures=asdict(line)))
            lines[solve.experiment.key] = line
            progress.advance(steps=1)
    return lines


def _floors(losses: Floats) -> list[float]:
    """Return the floors to solve at, given the share of the most utility that each row gives up."""
    steps = {min(round(math.log(max(loss, _ROUNDING), _STEP)), _LAST_STEP) for loss in losses}
    steps |= {step for step in _USUAL_STEPS if step > min(steps, default=_LAST_STEP)}
    return [1 - _STEP**step for step in sorted(steps)]


def _experiment(market: StudyMarket, floor: float) -> Experiment:
    about = {"task": market.name, "fingerprint": market.fingerprint}
    return Experiment(kind="frontier", method="gini", params={"floor": floor}, seed=0, **about)


def _on_truth(study: StudyMarket) -> Shards:
    """Where a market has a true relevance, utility is measured on that, and so the frontier must be proven on it."""
    market = replace(study.market, relevance=study.market.truth or study.market.relevance, truth=None)
    return Shards(market, study.problem, InTurn())


def _most_utility(shards: Shards) -> float:
    """Return the utility, as it is measured, of sorting by the relevance that solvers see."""
    return float(shards.add_up(shards.store(attrgetter("most_useful")), on_truth=True).utility.sum())


def _utility_of_sort(study: StudyMarket) -> float:
    return _most_utility(Shards(study.market, study.problem, InTurn()))


def _prove_line(markets: Sequence[StudyMarket], solve: _Solve) -> BoundLine:
    study = markets[solve.market]
    problem, shards = replace(study.problem, welfare="gini", keep_utility=solve.floor), _on_truth(study)
    with progress.hidden():
        solution = block_ascent(shards, problem, SolverSettings(_TOLERANCE))
    assert solution.prices
    bound, least = -solution.upper_bound, float((Objective.of(shards, problem).largest_relevance < 0).mean())
    of_sort = _utility_of_sort(study)
    # A bound that is no better than the least is not that of the prices, and has no slope.
    slope = solution.prices.of_utility * of_sort if bound > least + _ROUNDING else 0.0
    return BoundLine(solve.floor * _most_utility(shards) / of_sort, float(bound), slope, least)
