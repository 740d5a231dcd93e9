"""The Nash solvers against the stated baseline and CVXPY, on the papers' synthetic market."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .measure import Row, fairrec, isolated, peak_gb, ratio, timed

POSITIONS = 10
EXPOSURE = 1 / np.arange(1, POSITIONS + 1)
SAME_ACCURACY = {"CLARABEL": {"tol_gap_rel": 1e-4, "tol_feas": 1e-4, "tol_ktratio": 1e-3}, "SCS": {"eps": 1e-4}}


class Solve(NamedTuple):
    seconds: float
    objective: float
    added_gb: float = math.nan
    """How far solving raised the process's peak memory, so that imports count for neither side."""
    largest_total: float = math.nan
    """The most that one item's probabilities add up to, for one user."""


def suite(data: Path) -> Iterator[Row]:
    for size in (1000, 500), (250, 1600):
        at, baseline = f"at {size[0]} × {size[1]}", isolated(stated_baseline, size)
        if size == (1000, 500):
            ours, best = isolated(solver, "sinkhorn", size), isolated(solver, "block-ascent", size, 1e-6)
            yield ratio(f"`sinkhorn` {at}: speed over the baseline", baseline.seconds, ours.seconds, least=40)
            yield ratio("its memory over the baseline's", ours.added_gb, baseline.added_gb, "GB", most=0.5)
            yield Row("its distance from the optimum", best.objective - ours.objective, most=0.001)
            yield Row("The baseline's distance from the optimum", best.objective - baseline.objective)
            yield Row("its largest sum of one item's probabilities, where 1 is feasible", baseline.largest_total)
        for tol, target in (1e-3, 300), (1e-4, 1000):
            ours = isolated(solver, "block-ascent", size, tol)
            title = f"`block-ascent` to {tol:g} {at}: speed over the baseline"
            yield ratio(title, baseline.seconds, ours.seconds, least=target)
        yield ratio("its time in passes over the matrix", 1000 * ours.seconds, 1000 * isolated(one_pass, size), "ms")
    yield from _against_cvxpy((250, 100))
    fairrec(f"prepare ml1m --sensitive year --from '{data}'")
    whole = fairrec("rank ml1m-year --users all --items all --method block-ascent", repeats=3)
    yield Row("`rank` on all of ML1M: certified gap", whole.output[0]["gap"], most=1e-4)
    yield Row("its peak memory", whole.gb, " GB", most=1)
    yield Row("its time", whole.seconds, " s", f"{whole.output[0]['seconds']:.1f} s of it solving")


def _against_cvxpy(size: tuple[int, int]) -> Iterator[Row]:
    ours = isolated(solver, "block-ascent", size, 1e-4)
    peers = {name: isolated(convex_programme, size, name) for name in SAME_ACCURACY}
    seconds, name = min((peer.seconds, name) for name, peer in peers.items() if peer.objective > ours.objective - 1e-3)
    title = f"`block-ascent` to 0.0001 at {size[0]} × {size[1]}: speed over CVXPY with {name}"
    yield ratio(title, seconds, ours.seconds, least=200)


def _relevance(size: tuple[int, int]) -> np.ndarray:
    from fairrec_cli.papers.markets import synthetic_relevance

    return synthetic_relevance(*size, seed=0)[0]


def solver(method: str, size: tuple[int, int], tol: float | None = None) -> Solve:
    from fairrec_cli.ranking.problem import Problem
    from fairrec_cli.ranking.relevance import Matrix
    from fairrec_cli.runtime.pool import Threads

    from .solving import market_of, solve

    small, market = (market_of(Matrix.whole(_relevance(shape))) for shape in ((20, 20), size))
    problems = [Problem(positions=POSITIONS)]
    with Threads() as pool:
        solve(small, problems, pool, method)
        before = peak_gb()
        seconds, solution = timed(lambda: solve(market, problems, pool, method, tol), repeats=25)
    return Solve(seconds, float(np.log(solution.prices.totals).mean()), peak_gb() - before)


def stated_baseline(size: tuple[int, int]) -> Solve:
    from .stated_baseline import autograd_ascent

    relevance = _relevance(size)
    autograd_ascent(_relevance((20, 20)), POSITIONS)
    before = peak_gb()
    seconds, policy = timed(lambda: autograd_ascent(relevance, POSITIONS))
    added, impact = peak_gb() - before, (relevance * (policy @ EXPOSURE)).sum(axis=0)
    return Solve(seconds, float(np.log(impact).mean()), added, float(policy.sum(axis=2).max()))


def one_pass(size: tuple[int, int]) -> float:
    """The least that any solver must do: find each user's best item."""
    relevance = _relevance(size)
    return timed(lambda: relevance.max(axis=1), repeats=50)[0]


def convex_programme(size: tuple[int, int], name: str) -> Solve:
    """Only the solver's own time counts, not CVXPY's in stating the problem."""
    import cvxpy as cp

    x = [cp.Variable(size, nonneg=True) for _ in EXPOSURE]
    exposure = sum(e * layer for e, layer in zip(EXPOSURE, x, strict=True))
    relevance = _relevance(size)
    usual = relevance.sum(axis=0) * EXPOSURE.sum() / size[1]  # Clarabel fails unless impacts are near 1
    welfare = cp.sum(cp.log(cp.sum(cp.multiply(relevance / usual, exposure), axis=0)))
    problem = cp.Problem(cp.Maximize(welfare), [sum(x) <= 1, *(cp.sum(layer, axis=1) == 1 for layer in x)])
    objective = problem.solve(name, **SAME_ACCURACY[name]) / size[1] + np.log(usual).mean()
    return Solve((problem.solver_stats.setup_time or 0) + problem.solver_stats.solve_time, objective)
