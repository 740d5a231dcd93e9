import os
import subprocess
import sys
from functools import cache

import cvxpy as cp
import numpy as np
import pytest
from fairrec_cli.ranking.solvers import nash_bound

from fairrec_cli.measure.impressions import exposure_curve
from fairrec_cli.papers.exposure_fair import exposure_fair
from fairrec_cli.papers.markets import synthetic_relevance
from fairrec_cli.ranking.market import Market, Units
from fairrec_cli.ranking.relevance import Candidates
from fairrec_cli.ranking.solve import SOLVERS, block_ascent
from fairrec_cli.ranking.solve.solution import SolverSettings
from fairrec_cli.runtime.pool import Threads
from tests.markets import (
    KINDS,
    as_market,
    assert_feasible,
    awkward_market,
    dense_policy,
    exposure_variable,
    filled,
    impact_of,
    most_utility,
    nash_optimum,
    objective_of,
)

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
every_market = pytest.mark.parametrize(("kind", "seed"), [(kind, seed) for kind in KINDS for seed in range(3)])


@cache
def optimum_of(kind, seed, keep):
    return nash_optimum(*awkward_market(kind, seed), keep)


def solve(method, r, curve, sparse=False, jobs=2, **options):
    market = as_market(r, curve, sparse)
    with Threads(jobs) as pool:
        solution = SOLVERS[method].solve(market, SolverSettings(**options), pool)
    x = dense_policy(solution.policy, market)
    assert_feasible(x, r, curve)
    return solution, x


@every_market
@pytest.mark.parametrize("floor", [False, True])
def test_block_ascent_brackets_the_optimum(kind, seed, floor):
    (r, curve), keep = awkward_market(kind, seed), [0.97, 0.8, 0.97][seed] if floor else None
    solution, x = solve("block-ascent", r, curve, sparse=seed == 1, tol=1e-6, keep_utility=keep)
    objective = objective_of(x, r, curve)
    assert objective - 1e-6 <= optimum_of(kind, seed, keep or 0) <= solution.upper_bound + 1e-6
    assert solution.converged and 0 <= solution.upper_bound - objective <= 1.01e-6
    assert impact_of(x, r, curve).sum() >= (keep or 0) * most_utility(r, curve) * (1 - 1e-9)


@every_market
def test_sinkhorn_nears_the_optimum(kind, seed):
    r, curve = awkward_market(kind, seed)
    _, x = solve("sinkhorn", r, curve, sparse=seed == 1)
    assert -1e-6 < optimum_of(kind, seed, 0) - objective_of(x, r, curve) < 4e-3


def test_sinkhorn_ends_within_a_thousandth_on_the_papers_market():
    r, curve = synthetic_relevance(1000, 500, 7)[0], exposure_curve("inverse", 10)
    solution, x = solve("sinkhorn", r, curve)
    assert solution.converged
    assert solve("block-ascent", r, curve)[0].upper_bound - objective_of(x, r, curve) < 1e-3


@pytest.mark.parametrize("keep", [None, 0.95])
def test_a_market_of_several_shards_meets_the_optimum(keep):
    # Copies of a user can all share one policy, so CVXPY needs only the originals, at 1/copies of the impact.
    originals, curve = awkward_market("forbidden", 0)
    copies = 900
    r = originals.repeat(copies, axis=0)
    assert block_ascent.shard_count(as_market(r, curve)) == 4
    solution, x = solve("block-ascent", r, curve, sparse=True, tol=1e-6, keep_utility=keep)
    objective, optimum = objective_of(x, r, curve), nash_optimum(originals, curve, keep or 0) + np.log(copies)
    assert objective - 1e-6 <= optimum <= solution.upper_bound + 1e-6 <= objective + 2.01e-6
    assert impact_of(x, r, curve).sum() >= (keep or 0) * most_utility(r, curve) * (1 - 1e-9)


def test_a_long_tail_takes_no_more_rounds_with_more_users(pool):
    def rounds(users):
        random = np.random.default_rng(0)
        # One candidate from each of eight ever larger bands of popularity.
        bands = np.geomspace(1, 20 * users, 9).astype(int)
        used, items = np.unique(random.integers(bands[:-1], bands[1:], (users, 8)).ravel(), return_inverse=True)
        relevance = Candidates(8 * np.arange(users + 1), items.astype(np.int32), random.random(8 * users), len(used))
        market = Market(relevance, exposure_curve("inverse", 4), Units.items(len(used)))
        return SOLVERS["block-ascent"].solve(market, SolverSettings(), pool).iterations

    assert rounds(32_000) <= 1.5 * rounds(4000)


@pytest.mark.parametrize(("method", "keep"), [("block-ascent", None), ("block-ascent", 0.95), ("sinkhorn", None)])
@pytest.mark.parametrize("kind", ["forbidden", "unwanted"])
def test_a_solution_carries_its_totals_and_prices_that_bound_it(method, keep, kind):
    r, curve = awkward_market(kind, 0)
    solution, x = solve(method, r, curve, keep_utility=keep)
    prices, wanted = solution.prices, (r > 0).any(axis=0)
    np.testing.assert_allclose(prices.totals, [impact_of(x, r, curve)], atol=1e-9)
    np.testing.assert_allclose(prices.weights, wanted / wanted.sum())
    price, weight = prices.of_unit[0], prices.weights[wanted]
    earned = most_utility(r * (price + prices.of_utility), curve)
    owed = prices.of_utility * (keep or 0) * most_utility(r, curve)
    bound = earned - owed + weight @ (np.log(weight / price[wanted]) - 1)
    assert 0 <= bound - objective_of(x, r, curve) < (2e-4 if method == "block-ascent" else 0.05)


def assert_exposure_fair(r, curve, sparse):
    exposure, constraints = exposure_variable(r, curve)
    due = r.clip(min=0).sum(axis=0) / r.clip(min=0).sum() * (filled(r, curve) @ curve).sum()
    excess = cp.sum(cp.pos(cp.sum(exposure, axis=0) - due))
    least = cp.Problem(cp.Minimize(excess), constraints).solve(cp.SCIPY)
    utility = cp.Maximize(cp.sum(cp.multiply(r.clip(min=0), exposure)))
    best = cp.Problem(utility, [*constraints, excess <= least + 1e-9]).solve(cp.SCIPY)
    solution, x = solve("exposure-fair", r, curve, sparse)
    assert solution.converged
    assert impact_of(x, r, curve).sum() == pytest.approx(best, rel=1e-6)
    assert ((x @ curve).sum(axis=0) - due).clip(min=0).sum() == pytest.approx(least, abs=1e-6)
    assert solution.excess_exposure == pytest.approx(least / due.sum(), abs=1e-6)


@every_market
def test_exposure_fair_meets_the_linear_programme(kind, seed):
    assert_exposure_fair(*awkward_market(kind, seed), sparse=seed == 1)


@pytest.mark.parametrize("kind", ["plain", "short lists", "ties", "tail"])
def test_exposure_fair_meets_it_from_any_starting_prices(kind, monkeypatch):
    monkeypatch.setattr(exposure_fair, "rough_prices", lambda problem: np.sin(np.arange(len(problem.due))))
    assert_exposure_fair(*awkward_market(kind, 0), sparse=False)


def test_exposure_fair_converges_with_far_more_items_than_users():
    r, curve = synthetic_relevance(50, 1000, 0)[0], exposure_curve("inverse", 10)
    solution, x = solve("exposure-fair", r, curve)
    assert solution.converged
    np.testing.assert_allclose((x @ curve).sum(axis=0), r.sum(axis=0) / r.sum() * 50 * curve.sum(), atol=1e-7)


def test_exposure_fair_runs_after_a_solve_that_set_the_threads_of_highs():
    program = """
import highspy, numpy, fairrec_cli
highs = highspy.Highs()
highs.setOptionValue("threads", 3)
highs.maximize(highs.addVariable(ub=1))
assert fairrec_cli.rank(numpy.eye(3) + 1, "exposure-fair", positions=2).record["converged"]
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", program], check=True, env=environment, stdout=subprocess.DEVNULL)


@every_market
def test_the_simple_policies_are_as_defined(kind, seed):
    r, curve = awkward_market(kind, seed)
    greedy, most, impact = *np.zeros((2, *r.shape, len(curve))), np.full(r.shape[1], 1e-9 * r.max())
    for k, user in np.argwhere(filled(r, curve).T):
        free = (r[user] >= 0) & ~greedy[user].any(axis=1)
        item = np.where(free, np.log1p(r[user].clip(min=0) * curve[k] / impact), -1).argmax()
        greedy[user, item, k] = most[user, np.argsort(-r[user], kind="stable")[k], k] = 1
        impact[item] += r[user, item] * curve[k]
    uniform = ((r >= 0) / np.maximum((r >= 0).sum(axis=1, keepdims=True), 1))[..., None] * filled(r, curve)[:, None]
    for method, expected in {"greedy": greedy, "max-relevance": most, "uniform": uniform}.items():
        np.testing.assert_allclose(solve(method, r, curve, sparse=seed == 1)[1], expected)


@every_market
def test_the_bound_is_as_defined_for_any_prices(kind, seed):
    r, curve = awkward_market(kind, seed)
    price, wanted = np.random.default_rng(seed).lognormal(size=r.shape[1]), (r > 0).any(axis=0)
    expected = np.log(most_utility(r * price, curve) / wanted.sum()) - np.log(price[wanted]).mean()
    value = nash_bound.market_value(as_market(r, curve, seed == 1), price)
    assert nash_bound.upper_bound(value, price, wanted) == pytest.approx(expected)


@pytest.mark.parametrize("method", SOLVERS)
@pytest.mark.parametrize("scale", [2.0**-300, 2.0**300])
def test_the_scale_of_relevance_changes_nothing(method, scale):
    r, curve = awkward_market("forbidden", 0)
    scaled = solve(method, np.where(r < 0, r, r * scale), curve)[1]
    np.testing.assert_allclose(impact_of(scaled, r, curve), impact_of(solve(method, r, curve)[1], r, curve), rtol=1e-3)


@pytest.mark.parametrize("options", [{"eps": 0.05}, {"eps": 1e-12}, {"eps": 1e9}, {"max_iter": 1}])
@pytest.mark.parametrize("kind", KINDS)
def test_sinkhorn_is_feasible_at_any_settings(options, kind):
    assert np.isfinite(solve("sinkhorn", *awkward_market(kind, 0), **options)[1]).all()


@pytest.mark.parametrize("method", ["sinkhorn", "block-ascent", "exposure-fair"])
def test_a_solver_out_of_iterations_says_so(method, monkeypatch):
    monkeypatch.setattr(exposure_fair, "rough_prices", lambda problem: np.zeros(len(problem.due)))
    r = synthetic_relevance(60, 50, 0)[0]
    solution, _ = solve(method, r, exposure_curve("inverse", 5), max_iter=1)
    assert (solution.converged, solution.iterations) == (False, 1)


@pytest.mark.parametrize("options", [{"keep_utility": 0.95, "max_iter": 2}, {"keep_utility": 1.0, "max_iter": 300}])
def test_utility_is_kept_even_without_convergence(options):
    r, curve = awkward_market("plain", 0)
    x = solve("block-ascent", r, curve, **options)[1]
    assert impact_of(x, r, curve).sum() >= (options["keep_utility"] - 2e-9) * most_utility(r, curve)


@pytest.mark.parametrize("method", ["sinkhorn", "block-ascent"])
def test_shards_give_one_answer_on_any_number_of_threads(method):
    r, curve = synthetic_relevance(8200, 12, 0)[0], exposure_curve("log", 3)
    assert as_market(r, curve).shard_count == 4
    (solution, one), (_, three) = (solve(method, r, curve, jobs=jobs) for jobs in (1, 3))
    assert solution.converged and (one == three).all()


@pytest.mark.parametrize("jobs", [1, 3])
def test_shards_give_each_user_their_own_most_relevant_items(jobs):
    r, curve = np.random.default_rng(0).random((8201, 12)), exposure_curve("log", 3)
    x = solve("max-relevance", r, curve, jobs=jobs)[1]
    assert (x.argmax(axis=1) == np.argsort(-r)[:, :3]).all()


@pytest.mark.parametrize("r", [np.ones((40, 300)), np.ones((1, 2000)), np.ones((3, 1))])
def test_equal_relevance_is_shared_equally(r):
    curve = exposure_curve("inverse", min(10, r.shape[1]))
    solution, x = solve("block-ascent", r, curve)
    assert solution.converged
    assert objective_of(x, r, curve) == pytest.approx(np.log(len(r) * curve.sum() / r.shape[1]), abs=1e-4)
