"""What the paper's methods and ours have in common, and the greedy one."""

from dataclasses import replace

import numpy as np
import pytest

from fairrec_cli.papers import exposure_fair
from fairrec_cli.papers.markets import synthetic_relevance
from fairrec_cli.papers.methods import RANKING_METHODS
from tests.markets import KINDS, Case, awkward_case, best_utilities, filled, impact_of, objective_of, solve


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_greedy_fills_each_position_with_the_item_that_adds_most_welfare(kind, seed):
    case = awkward_case(kind, seed, sparse=seed == 1)
    r, curve = case.r, case.curve
    expected, impact = np.zeros((*r.shape, len(curve))), np.full(r.shape[1], 1e-9 * r.max())
    for k, user in np.argwhere(filled(case).T):
        free = (r[user] >= 0) & ~expected[user].any(axis=1)
        item = np.where(free, np.log1p(r[user].clip(min=0) * curve[k] / impact), -1).argmax()
        expected[user, item, k] = 1
        impact[item] += r[user, item] * curve[k]
    np.testing.assert_allclose(solve(case, "greedy")[1], expected)


@pytest.mark.parametrize(("method", "keep"), [("block-ascent", None), ("block-ascent", 0.95), ("sinkhorn", None)])
@pytest.mark.parametrize("kind", ["forbidden", "unwanted"])
def test_a_solution_carries_its_totals_and_prices_that_bound_it(method, keep, kind):
    case = awkward_case(kind).asking(keep_utility=keep)
    solution, x = solve(case, method)
    prices, wanted = solution.prices, (case.r > 0).any(axis=0)
    np.testing.assert_allclose(prices.totals, [impact_of(x, case)], atol=1e-9)
    np.testing.assert_allclose(prices.weights, wanted / wanted.sum())
    price, weight = prices.of_unit[0], prices.weights[wanted]
    earned = best_utilities(case.r * (price + prices.of_utility), case.curve).sum()
    owed = prices.of_utility * (keep or 0) * best_utilities(case.r, case.curve).sum()
    bound = earned - owed + weight @ (np.log(weight / price[wanted]) - 1)
    assert 0 <= bound - objective_of(x, case) < (2e-4 if method == "block-ascent" else 0.05)


@pytest.mark.parametrize("method", RANKING_METHODS)
@pytest.mark.parametrize("scale", [2.0**-300, 2.0**300])
def test_the_scale_of_relevance_changes_nothing(method, scale):
    case = awkward_case("forbidden")
    scaled = solve(replace(case, r=np.where(case.r < 0, case.r, case.r * scale)), method)[1]
    np.testing.assert_allclose(impact_of(scaled, case), impact_of(solve(case, method)[1], case), rtol=1e-3)


@pytest.mark.parametrize("method", ["sinkhorn", "block-ascent", "exposure-fair"])
def test_a_solver_out_of_iterations_says_so(method, monkeypatch):
    monkeypatch.setattr(exposure_fair, "rough_prices", lambda programme: np.zeros(len(programme.due)))
    solution, _ = solve(Case.of(synthetic_relevance(60, 50, 0)[0], positions=5), method, max_iter=1)
    assert (solution.converged, solution.iterations) == (False, 1)


@pytest.mark.parametrize("method", ["sinkhorn", "block-ascent"])
def test_shards_give_one_answer_on_any_number_of_threads(method, pool):
    case = Case.of(synthetic_relevance(8200, 12, 0)[0], exposure="log", positions=3)
    assert len(case.on(pool)) == 4
    (solution, one), (_, three) = (solve(case, method, jobs) for jobs in (1, 3))
    assert solution.converged and (one == three).all()
