"""`block-ascent` on every welfare, against CVXPY."""

import pickle
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from fairrec_cli.ranking.solvers import automatic, trade_off, unhonoured

from fairrec_cli.measure.impressions import exposure_curve
from fairrec_cli.ranking.market import Market, Units, UserGroups
from fairrec_cli.ranking.solve import SOLVERS
from fairrec_cli.ranking.solve.solution import SolverSettings
from fairrec_cli.ranking.welfare import WELFARES
from fairrec_cli.runtime.errors import FairrecError, UsageError
from fairrec_cli.runtime.pool import Threads
from tests.markets import (
    KINDS,
    as_market,
    assert_feasible,
    awkward_market,
    best_utilities,
    convex_problem,
    dense_policy,
    maximum,
    random_problem,
    welfare_expression,
)

solve = SOLVERS["block-ascent"].solve
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def checked_exposure(solution, r, market, settings):
    """Return the policy's exposures, once it is seen to be feasible and to meet its floors."""
    x = dense_policy(solution.policy, market)
    assert_feasible(x, r, market.exposure)
    exposure, best = x @ market.exposure, best_utilities(r, market.exposure)
    utility = (r.clip(min=0) * exposure).sum(axis=1)
    assert utility.sum() >= (settings.keep_utility or 0) * best.sum() * (1 - 1e-12)
    assert (utility >= (settings.keep_each or 0) * best * (1 - 1e-12)).all()
    return exposure


def assert_brackets_the_optimum(solution, r, market, settings):
    exposure = checked_exposure(solution, r, market, settings)
    objective = welfare_expression(cp.Constant(exposure), r, market, settings).value
    welfare, _, constraints = convex_problem(r, market, settings)
    assert objective - 1e-6 <= maximum(welfare, constraints) <= solution.upper_bound + 1e-6
    assert solution.converged == (solution.upper_bound - objective <= settings.tol)
    assert WELFARES[settings.welfare].value(solution.prices.totals, solution.prices.weights) == pytest.approx(objective)


@pytest.mark.parametrize("number", range(len(KINDS)))
@pytest.mark.parametrize("welfare", WELFARES)
def test_the_objective_and_the_bound_bracket_the_optimum(welfare, number, pool):
    r, market, settings = random_problem(welfare, number + 11 * len(welfare))
    settings = replace(settings, tol=1e-5)
    solution = solve(market, settings, pool)
    assert solution.converged
    assert_brackets_the_optimum(solution, r, market, settings)


@pytest.mark.parametrize("welfare", WELFARES)
def test_a_solve_that_is_cut_short_keeps_its_floors_and_its_bound(welfare, pool):
    r, market, settings = random_problem(welfare, 10)
    settings = replace(settings, keep_utility=0.99, keep_each=0.9, tol=1e-9, max_iter=3)
    solution = solve(market, settings, pool)
    assert (solution.converged, solution.iterations) == (False, 3)
    with np.errstate(divide="ignore"):
        assert_brackets_the_optimum(solution, r, market, settings)


@pytest.mark.parametrize("welfare", WELFARES)
def test_each_point_of_a_trade_off_is_certified(welfare, pool):
    r, market, settings = random_problem(welfare, 11)
    points = list(trade_off(market, settings, [0.9, 1, 0, 0.99, 0.9], pool))
    assert [share for share, _ in points] == [1, 0.99, 0.9, 0.9, 0]
    assert all(solution.converged for _, solution in points)
    for share, solution in points[1:]:
        assert_brackets_the_optimum(solution, r, market, replace(settings, keep_utility=share))


@pytest.mark.parametrize(
    ("kind", "floor"), [("ties", "keep_utility"), ("binary", "keep_each"), ("unwanted", "keep_each")]
)
@pytest.mark.parametrize("welfare", WELFARES)
def test_keeping_all_utility_gives_the_fairest_of_the_most_useful_policies(welfare, kind, floor, pool):
    r, curve = awkward_market(kind, 4)
    market = replace(as_market(r, curve), user_groups=UserGroups(np.arange(len(r)) % 2, 2))
    settings = SolverSettings(welfare=welfare, **{floor: 1})
    solution = solve(market, settings, pool)
    exposure = checked_exposure(solution, r, market, settings)
    can_be_shown = (r >= np.sort(r)[:, [-len(curve)]]) & ((r > 0) | (welfare != "nash"))
    among = can_be_shown.any(axis=0)
    objective = welfare_expression(cp.Constant(exposure), r, market, settings, among).value
    fairness, _, constraints = convex_problem(r, market, settings, among)
    starves = welfare.startswith("nash") and ((r > 0).any(axis=0) & ~among).any()
    gap = solution.gap if starves else solution.upper_bound - objective
    assert solution.converged and gap <= settings.tol and (solution.upper_bound == -np.inf) == starves
    assert -1e-5 <= maximum(fairness, constraints) - objective <= gap + 1e-5


@pytest.mark.parametrize("welfare", WELFARES)
def test_keeping_all_utility_without_ties_takes_no_rounds(welfare, pool):
    _, market, settings = random_problem(welfare, 0)
    solution = solve(market, replace(settings, keep_utility=1), pool)
    assert (solution.converged, solution.iterations) == (True, 0)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")  # few policies are as fair as one at the optimum
@pytest.mark.parametrize("keep_utility", [0, 0.5])
@pytest.mark.parametrize("welfare", ["nash-exposure", "gini", "worst-off", "independence"])
def test_no_utility_is_spent_for_nothing(welfare, keep_utility, pool):
    r = np.random.default_rng(0).random((30, 12)) * np.linspace(0.4, 1, 12)
    market = replace(
        as_market(r, exposure_curve("log", 3)),
        units=Units(np.arange(12, dtype=np.int32) // 2, 6),
        user_groups=UserGroups(np.arange(30) % 2, 2),
    )
    settings = SolverSettings(welfare=welfare, keep_utility=keep_utility)
    exposure = checked_exposure(solve(market, settings, pool), r, market, settings)
    objective = welfare_expression(cp.Constant(exposure), r, market, settings).value
    fairness, utility, constraints = convex_problem(r, market, settings)
    assert (r * exposure).sum() >= 0.995 * maximum(utility, [*constraints, fairness >= objective - 1e-8])


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("welfare", ["nash", "gini"])
def test_the_scale_of_relevance_does_not_matter(welfare, scale, pool):
    r, curve = awkward_market("plain", 0)
    settings = SolverSettings(welfare=welfare, keep_utility=0.95, keep_each=0.9)
    plain, scaled = (solve(as_market(values, curve), settings, pool) for values in (r, r * scale))
    assert scaled.converged
    checked_exposure(scaled, r, as_market(r, curve), settings)
    shift = np.log(scale) if welfare == "nash" else 0
    assert scaled.upper_bound - shift == pytest.approx(plain.upper_bound, abs=settings.tol)


def test_a_seller_of_worthless_listings_gains_next_to_nothing_under_merit(pool):
    random = np.random.default_rng(0)
    r = np.hstack((random.random((200, 60)) ** 3, np.full((200, 200), 1e-6)))
    sellers = Units(np.append(np.arange(60) // 3, np.full(200, 20)).astype(np.int32), 21)
    market = replace(as_market(r, exposure_curve("log", 10)), units=sellers)

    def spam_share(welfare, merit):
        solution = solve(market, SolverSettings(welfare=welfare, merit=merit, keep_utility=0.95), pool)
        exposure = dense_policy(solution.policy, market) @ market.exposure
        assert solution.converged
        return exposure[:, 60:].sum() / exposure.sum()

    assert spam_share("nash", 1) < 1e-4 < spam_share("nash", 0)
    assert spam_share("nash-exposure", 1) < 1e-4 < spam_share("nash-exposure", 0)


def test_the_prices_sort_each_user_into_its_list(pool):
    r, market, _ = random_problem("nash-exposure", 10)
    r, settings = 1000 * r, SolverSettings(1e-6, welfare="nash-exposure", keep_utility=0.995)
    market = as_market(r, market.exposure)
    solution = solve(market, settings, pool)
    gains = solution.prices.of_utility * r + solution.prices.of_unit
    earned = (gains * checked_exposure(solution, r, market, settings)).sum()
    assert earned == pytest.approx(best_utilities(gains, market.exposure).sum(), abs=1e-6)


class Travelling:
    """A pool whose shards and arguments are pickled at every call, as if each ran on another worker."""

    workers = 1

    def place(self, states):
        held = [pickle.dumps(state) for state in states]

        def call(function, *arguments):
            results = []
            for index in range(len(held)):
                state = pickle.loads(held[index])
                results.append(function(state, *pickle.loads(pickle.dumps(arguments))))
                held[index] = pickle.dumps(state)
            return results

        return call


@pytest.mark.parametrize("welfare", ["nash-exposure", "independence"])
def test_shards_reach_the_optimum_and_give_the_same_policy_on_any_pool(welfare, monkeypatch, pool):
    monkeypatch.setattr(Market, "shard_count", 2)
    monkeypatch.setattr("fairrec_cli.ranking.market._VALUES_PER_BLOCK", 32)
    r, market, settings = random_problem(welfare, 21)
    settings = replace(settings, keep_utility=0.95, keep_each=0.9)
    with Threads(1) as thread:
        first, *others = (solve(market, settings, where) for where in (pool, thread, Travelling()))
    assert first.converged
    assert_brackets_the_optimum(first, r, market, settings)
    for other in others:
        np.testing.assert_array_equal(dense_policy(other.policy, market), dense_policy(first.policy, market))


def test_worst_off_says_so_if_a_fifth_of_the_units_can_get_nothing(pool, caplog):
    r, curve = awkward_market("plain", 0)
    market = replace(as_market(r, curve), units=Units(np.arange(18, dtype=np.int32), 25))
    settings = SolverSettings(welfare="worst-off", keep_utility=0.9)
    solution = solve(market, settings, pool)
    checked_exposure(solution, r, market, replace(settings, keep_each=1))
    assert solution.converged and "7 of the 25" in caplog.text


def test_a_market_without_relevance_is_refused(pool):
    with pytest.raises(FairrecError, match="any relevance"):
        solve(as_market(np.zeros((2, 3)), np.ones(1)), SolverSettings(welfare="gini"), pool)


def test_only_block_ascent_honours_the_settings_beyond_the_paper():
    market = as_market(np.ones((2, 3)), np.ones(1))
    sold = replace(market, units=Units(np.zeros(3, np.int32), 1))
    settings = SolverSettings(welfare="nash-exposure", merit=1, keep_utility=0.9, keep_each=0.5)
    assert unhonoured("greedy", sold, settings) == ["provider", "welfare", "merit", "keep_utility", "keep_each"]
    assert (
        unhonoured("block-ascent", sold, settings) == unhonoured("sinkhorn", market, SolverSettings(keep_each=0)) == []
    )
    assert automatic(market, SolverSettings()) == "sinkhorn"
    assert automatic(market, SolverSettings(), paper_source=False, eps_given=True) == "sinkhorn"
    assert (
        automatic(market, SolverSettings(), paper_source=False) == automatic(sold, SolverSettings()) == "block-ascent"
    )


@pytest.mark.parametrize(
    "settings",
    [{"keep_each": 1.1}, {"keep_each": np.nan}, {"merit": -1}, {"merit": 1, "welfare": "gini"}, {"welfare": ""}],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(UsageError):
        SolverSettings(**settings)


@pytest.mark.parametrize("welfare", ["gini", "worst-off"])
def test_one_user_can_share_a_list_among_hundreds_of_items(welfare, pool):
    market = as_market(np.ones((1, 200)), exposure_curve("log", 40))
    assert solve(market, SolverSettings(welfare=welfare, keep_utility=1, max_iter=300), pool).converged


@pytest.mark.parametrize(("welfare", "merit"), [("nash", 0), ("nash", 4), ("nash-exposure", 1)])
def test_faint_items_are_not_starved(welfare, merit, pool):
    random = np.random.default_rng(0)
    r = random.random((20, 60)) * 10 ** -random.uniform(0, 200, 60)
    market, settings = as_market(r, exposure_curve("inverse", 3)), SolverSettings(welfare=welfare, merit=merit)
    solution = solve(market, replace(settings, keep_utility=0.95, keep_each=0.5, max_iter=300), pool)
    assert solution.converged and checked_exposure(solution, r, market, settings).sum(axis=0).min() > 0
