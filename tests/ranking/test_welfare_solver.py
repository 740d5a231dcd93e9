"""`block-ascent` on every welfare that is stated in CVXPY, against that statement."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from fairrec_cli.ranking.solve import admm, block_ascent
from fairrec_cli.ranking.solve.solution import SolverSettings
from tests.markets import (
    KINDS,
    STATED_WELFARES,
    Case,
    assert_feasible,
    assert_floors_kept,
    awkward_case,
    best_utilities,
    convex_problem,
    dense_policy,
    gains_of,
    maximum,
    optimum,
    random_case,
    solve,
    welfare_of,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
every_welfare = pytest.mark.parametrize("welfare", STATED_WELFARES)


def assert_brackets_the_optimum(solution, x, case, tol=None):
    assert_floors_kept(x, case)
    objective, welfare = welfare_of(x, case), case.problem.welfare_function
    assert objective - 1e-6 <= optimum(case) <= solution.upper_bound + 1e-6
    assert solution.converged == (solution.upper_bound - objective <= (tol or welfare.tol))
    assert welfare.value(solution.prices.totals, solution.prices.weights) == pytest.approx(objective)


@pytest.mark.parametrize("number", range(len(KINDS)))
@every_welfare
def test_the_objective_and_the_bound_bracket_the_optimum(welfare, number):
    case = random_case(welfare, number + 11 * len(welfare))
    solution, x = solve(case, tol=1e-5)
    assert solution.converged
    assert_brackets_the_optimum(solution, x, case, tol=1e-5)


@every_welfare
def test_a_solve_that_is_cut_short_keeps_its_floors_and_its_bound(welfare):
    case = random_case(welfare, 10).asking(keep_utility=0.99, keep_each=0.9)
    solution, x = solve(case, tol=1e-9, max_iter=3)
    assert (solution.converged, solution.iterations) == (False, 3)
    with np.errstate(divide="ignore"):
        assert_brackets_the_optimum(solution, x, case, tol=1e-9)


@every_welfare
def test_each_point_of_a_trade_off_is_certified(welfare, pool):
    cases = [random_case(welfare, 11).asking(keep_utility=share) for share in (1, 0.99, 0.9, 0)]
    shards = cases[0].on(pool)
    solutions = list(admm.solve_each(shards, [case.problem for case in cases], SolverSettings()))
    assert all(solution.converged for solution in solutions)
    for case, solution in zip(cases[1:], solutions[1:], strict=True):
        assert_feasible(x := dense_policy(shards, solution.policy), case)
        assert_brackets_the_optimum(solution, x, case)


@pytest.mark.parametrize(
    ("kind", "floor"), [("ties", "keep_utility"), ("binary", "keep_each"), ("unwanted", "keep_each")]
)
@every_welfare
def test_keeping_all_utility_gives_the_fairest_of_the_most_useful_policies(welfare, kind, floor):
    case = awkward_case(kind, 4).with_groups(2).asking(welfare=welfare, **{floor: 1})
    (solution, x), r = solve(case), case.r
    assert_floors_kept(x, case)
    can_be_shown = (r >= np.sort(r)[:, [-len(case.curve)]]) & ((r > 0) | (welfare != "nash"))
    among = can_be_shown.any(axis=0)
    objective = welfare_of(x, case, among)
    starves = welfare.startswith("nash") and ((r > 0).any(axis=0) & ~among).any()
    gap = solution.gap if starves else solution.upper_bound - objective
    assert solution.converged and gap <= case.problem.welfare_function.tol
    assert (solution.upper_bound == -np.inf) == starves
    assert -1e-5 <= optimum(case, among) - objective <= gap + 1e-5


@every_welfare
def test_keeping_all_utility_without_ties_takes_no_rounds(welfare):
    solution, _ = solve(random_case(welfare, 0).asking(keep_utility=1))
    assert (solution.converged, solution.iterations) == (True, 0)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")  # few policies are as fair as one at the optimum
@pytest.mark.parametrize("keep_utility", [0, 0.5])
@pytest.mark.parametrize("welfare", ["nash-exposure", "gini", "worst-off", "independence"])
def test_no_utility_is_spent_for_nothing(welfare, keep_utility):
    r = np.random.default_rng(0).random((30, 12)) * np.linspace(0.4, 1, 12)
    case = Case.of(r, exposure="log", positions=3, welfare=welfare, keep_utility=keep_utility)
    case = case.with_providers(np.arange(12) // 2, 6).with_groups(2)
    _, x = solve(case)
    assert_floors_kept(x, case)
    fairness, utility, constraints = convex_problem(case)
    assert gains_of(x, case).sum() >= 0.995 * maximum(utility, [*constraints, fairness >= welfare_of(x, case) - 1e-8])


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("welfare", ["nash", "gini"])
def test_the_scale_of_relevance_does_not_matter(welfare, scale):
    case = awkward_case("plain").asking(welfare=welfare, keep_utility=0.95, keep_each=0.9)
    (plain, _), (scaled, x) = solve(case), solve(replace(case, r=case.r * scale))
    assert scaled.converged
    assert_floors_kept(x, case)
    shift = np.log(scale) if welfare == "nash" else 0
    assert scaled.upper_bound - shift == pytest.approx(plain.upper_bound, abs=case.problem.welfare_function.tol)


@pytest.mark.parametrize("welfare", ["nash", "nash-exposure"])
def test_a_seller_of_worthless_listings_gains_next_to_nothing_under_merit(welfare):
    r = np.hstack((np.random.default_rng(0).random((200, 60)) ** 3, np.full((200, 200), 1e-6)))
    case = Case.of(r, exposure="log", welfare=welfare, keep_utility=0.95)
    case = case.with_providers(np.append(np.arange(60) // 3, np.full(200, 20)), 21)

    def spam_share(merit):
        solution, x = solve(case.asking(merit=merit))
        exposure = x @ case.curve
        assert solution.converged
        return exposure[:, 60:].sum() / exposure.sum()

    assert spam_share(1) < 1e-4 < spam_share(0)


def test_the_prices_sort_each_user_into_its_list():
    case = Case.of(1000 * awkward_case("plain", 10).r, positions=3, welfare="nash-exposure", keep_utility=0.995)
    solution, x = solve(case, tol=1e-6)
    assert_floors_kept(x, case)
    gains = solution.prices.of_utility * case.r + solution.prices.of_unit
    assert (gains * (x @ case.curve)).sum() == pytest.approx(best_utilities(gains, case.curve).sum(), abs=1e-6)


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
def test_shards_reach_the_optimum_and_give_the_same_policy_on_any_pool(welfare, monkeypatch):
    monkeypatch.setattr("fairrec_cli.ranking.shard.shard_count", lambda market, positions: 2)
    monkeypatch.setattr("fairrec_cli.ranking.relevance._VALUES_PER_PIECE", 32)
    case = random_case(welfare, 21).asking(keep_utility=0.95, keep_each=0.9)
    solution, x = solve(case, jobs=2)
    assert solution.converged
    assert_brackets_the_optimum(solution, x, case)
    np.testing.assert_array_equal(solve(case, jobs=1)[1], x)
    shards = case.on(Travelling())
    assert len(shards) == 2
    np.testing.assert_array_equal(dense_policy(shards, block_ascent(shards, case.problem, SolverSettings()).policy), x)


@pytest.mark.parametrize("welfare", ["gini", "worst-off"])
def test_one_user_can_share_a_list_among_hundreds_of_items(welfare):
    case = Case.of(np.ones((1, 200)), exposure="log", positions=40, welfare=welfare, keep_utility=1)
    assert solve(case, max_iter=300)[0].converged


@pytest.mark.parametrize(("welfare", "merit"), [("nash", 0), ("nash", 4), ("nash-exposure", 1)])
def test_faint_items_are_not_starved(welfare, merit):
    random = np.random.default_rng(0)
    r = random.random((20, 60)) * 10 ** -random.uniform(0, 200, 60)
    case = Case.of(r, positions=3, welfare=welfare, merit=merit, keep_utility=0.95, keep_each=0.5)
    solution, x = solve(case, max_iter=300)
    assert_floors_kept(x, case)
    assert solution.converged and x.sum(axis=(0, 2)).min() > 0
