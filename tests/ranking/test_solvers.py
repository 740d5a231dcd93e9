"""The paper's problem by `block-ascent`, against CVXPY, and the two reference policies."""

from dataclasses import replace

import numpy as np
import pytest

from fairrec_cli.measure.population import Population
from fairrec_cli.ranking.market import Market
from fairrec_cli.ranking.problem import Problem
from fairrec_cli.ranking.relevance import Candidates
from fairrec_cli.ranking.scan import best_value
from fairrec_cli.ranking.scores import numbered
from fairrec_cli.ranking.shard import Shards
from fairrec_cli.ranking.solve import block_ascent, nash_bound
from fairrec_cli.ranking.solve.solution import SolverSettings
from tests.markets import (
    KINDS,
    Case,
    assert_floors_kept,
    awkward_case,
    best_utilities,
    filled,
    objective_of,
    optimum,
    solve,
)

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
every_market = pytest.mark.parametrize(("kind", "seed"), [(kind, seed) for kind in KINDS for seed in range(3)])


@every_market
@pytest.mark.parametrize("floor", [False, True])
def test_block_ascent_brackets_the_optimum(kind, seed, floor):
    case = awkward_case(kind, seed, sparse=seed == 1).asking(keep_utility=[0.97, 0.8, 0.97][seed] if floor else None)
    solution, x = solve(case, tol=1e-6)
    objective = objective_of(x, case)
    assert objective - 1e-6 <= optimum(case) <= solution.upper_bound + 1e-6
    assert solution.converged and 0 <= solution.upper_bound - objective <= 1.01e-6
    assert_floors_kept(x, case, rounding=1e-9)


@pytest.mark.parametrize("keep", [None, 0.95])
def test_a_market_of_several_shards_meets_the_optimum(keep, pool):
    # Copies of a user can all share one policy, so CVXPY needs only the originals, at 1/copies of the impact.
    originals, copies = awkward_case("forbidden", sparse=True).asking(keep_utility=keep), 900
    case = replace(originals, r=originals.r.repeat(copies, axis=0))
    assert len(case.on(pool)) == 4
    solution, x = solve(case, tol=1e-6)
    objective = objective_of(x, case)
    assert objective - 1e-6 <= optimum(originals) + np.log(copies) <= solution.upper_bound + 1e-6 <= objective + 2.01e-6
    assert_floors_kept(x, case, rounding=1e-9)


def test_a_long_tail_takes_no_more_rounds_with_more_users(pool):
    def rounds(users):
        random = np.random.default_rng(0)
        # One candidate from each of eight ever larger bands of popularity.
        bands = np.geomspace(1, 20 * users, 9).astype(int)
        used, items = np.unique(random.integers(bands[:-1], bands[1:], (users, 8)).ravel(), return_inverse=True)
        relevance = Candidates(8 * np.arange(users + 1), items.astype(np.int32), random.random(8 * users), len(used))
        market, problem = Market(relevance, Population(*map(numbered, relevance.shape))), Problem(positions=4)
        return block_ascent(Shards(market, problem, pool), problem, SolverSettings()).iterations

    assert rounds(32_000) <= 1.5 * rounds(4000)


@every_market
def test_the_references_are_as_defined(kind, seed):
    case = awkward_case(kind, seed, sparse=seed == 1)
    allowed, most_useful = case.r >= 0, np.zeros((*case.r.shape, len(case.curve)))
    for user, k in np.argwhere(filled(case)):
        most_useful[user, np.argsort(-case.r[user], kind="stable")[k], k] = 1
    uniform = (allowed / np.maximum(allowed.sum(axis=1, keepdims=True), 1))[..., None] * filled(case)[:, None]
    np.testing.assert_allclose(solve(case, "max-relevance")[1], most_useful)
    np.testing.assert_allclose(solve(case, "uniform")[1], uniform)


@every_market
def test_the_bound_is_as_defined_for_any_prices(kind, seed):
    case = awkward_case(kind, seed, sparse=seed == 1)
    price, wanted = np.random.default_rng(seed).lognormal(size=case.r.shape[1]), (case.r > 0).any(axis=0)
    expected = np.log(best_utilities(case.r * price, case.curve).sum() / wanted.sum()) - np.log(price[wanted]).mean()
    value = best_value(case.market.relevance.read(), price, case.curve)
    assert nash_bound.upper_bound(value, price, wanted) == pytest.approx(expected)


@pytest.mark.parametrize(("keep", "max_iter"), [(0.95, 2), (1.0, 300)])
def test_utility_is_kept_even_without_convergence(keep, max_iter):
    case = awkward_case("plain").asking(keep_utility=keep)
    assert_floors_kept(solve(case, max_iter=max_iter)[1], case, rounding=2e-9)


@pytest.mark.parametrize("r", [np.ones((40, 300)), np.ones((1, 2000)), np.ones((3, 1))])
def test_equal_relevance_is_shared_equally(r):
    case = Case.of(r, positions=min(10, r.shape[1]))
    solution, x = solve(case)
    assert solution.converged
    assert objective_of(x, case) == pytest.approx(np.log(len(r) * case.curve.sum() / r.shape[1]), abs=1e-4)
