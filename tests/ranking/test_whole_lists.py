"""Whole lists keep every floor, and their bound holds against the best lists that there are."""

import itertools
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fairrec_cli as fr
from fairrec_cli.ranking.solve import admm
from fairrec_cli.ranking.solve.solution import SolverSettings
from fairrec_cli.runtime.pool import Threads
from tests.markets import (
    STATED_WELFARES,
    assert_floors_kept,
    best_utilities,
    dense_policy,
    filled,
    random_case,
    solve,
    welfare_expression,
    welfare_of,
)
from tests.written import Written, gini

SHOPS = 4


def shop(random, users, items, kind):
    """Return scores, each item's shop, and each user's visits and group. Some users have few candidates."""
    score = random.random((users, items)) * random.random(items)
    score = {"plain": score, "ties": np.ceil(3 * score) / 10, "binary": 1.0 * (score > 0.3)}[kind]
    score[0, 0], is_candidate = 1, random.random(score.shape) < random.uniform(0.2, 1.3, (users, 1))
    is_candidate[:, 0] = is_candidate[0] = True
    user, item = np.nonzero(is_candidate)
    visits = random.integers(0, 4, users) ** 2 + (np.arange(users) < 2)
    return (
        pd.DataFrame({"user": user, "item": item, "score": score[user, item]}),
        pd.DataFrame({"item": range(items), "shop": np.arange(items) % SHOPS}),
        pd.DataFrame({"user": range(users), "visits": visits, "group": np.arange(users) % 2}),
    )


@pytest.mark.parametrize("welfare", STATED_WELFARES)
@settings(max_examples=25)
@given(
    seed=st.integers(0, 10**6),
    kind=st.sampled_from(["plain", "ties", "binary"]),
    exposure=st.sampled_from(["log", "flat", "exp"]),
    keep_utility=st.sampled_from([0.5, 0.9, 0.95, 0.999, 1]),
    keep_each=st.sampled_from([0, 0.75, 0.9, 1]),
    max_iter=st.sampled_from([None, None, 1, 3]),
    by_shop=st.booleans(),
    weighted=st.booleans(),
)
def test_the_lists_keep_their_floors_and_the_record_is_theirs(
    welfare, seed, kind, exposure, keep_utility, keep_each, max_iter, by_shop, weighted
):
    scores, items, users = shop(np.random.default_rng(seed), 14, 9, kind)
    ranking = fr.rank(
        scores,
        **{"item_attributes": items, "provider": "shop" if by_shop else None, "positions": 4, "exposure": exposure},
        **{"user_attributes": users, "weight": "visits" if weighted else None, "max_iter": max_iter},
        **{"welfare": welfare, "keep_utility": keep_utility, "keep_each": keep_each, "jobs": 1},
        sensitive="group" if welfare == "independence" else None,
        require=[f"utility_kept>={keep_utility}", *([f"least_kept>={keep_each}"] if keep_each else [])],
    )
    unit, record = items.shop if by_shop else items["item"], ranking.record
    written = Written(ranking.lists(), scores, unit, 4, exposure, users.visits if weighted else None)
    assert written.utility_kept >= keep_utility - 1e-12 and written.least_kept >= keep_each - 1e-12
    assert all(check["met"] for check in record["requirements"])
    assert (record["utility_kept"], record["least_kept"]) == pytest.approx((written.utility_kept, written.least_kept))
    assert record["provider_gini" if by_shop else "item_gini"] == pytest.approx(gini(written.totals()), abs=1e-9)
    if welfare.startswith("nash"):
        assert record["objective"] == pytest.approx(written.nash_welfare("impact" if welfare == "nash" else "exposure"))
    assert 0 <= record["gap"] == pytest.approx(record["upper_bound"] - record["objective"])
    if weighted:  # the list of a user who never comes can help no one, and so stays the most useful
        idle = written.weight.index[written.weight == 0]
        np.testing.assert_allclose(written.utility[idle], written.best[idle])


def best_nash_welfare(r, weight, curve, of_impact, keep_utility, keep_each):
    """Go through every combination of the users' lists."""
    best, totals, utility = best_utilities(r, curve), np.zeros((1, r.shape[1])), np.zeros(1)
    for row, own_weight, own_best in zip(r, weight, best, strict=True):
        exposures = np.array(list(set(itertools.permutations([*curve, *np.zeros(len(row) - len(curve))]))))
        exposures = exposures[exposures @ row >= keep_each * own_best - 1e-12]
        gains = own_weight * exposures * (row if of_impact else 1)
        totals = (totals[:, None] + gains).reshape(-1, len(row))
        utility = (utility[:, None] + own_weight * exposures @ row).ravel()
    offsets = 0.1 * curve[-1] * weight.mean() * (r.max(axis=0) if of_impact else 1)
    return np.log(totals[utility >= keep_utility * weight @ best - 1e-12] + offsets).mean(axis=1).max()


@pytest.mark.parametrize("welfare", ["nash", "nash-exposure"])
def test_no_lists_pass_the_bound_on_nash_welfare_and_ours_gain_nearly_as_much_as_any(welfare):
    ours = possible = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        r, weight = random.random((4, 5)) * random.random(5), random.integers(1, 2 + 3 * (seed % 2), 4)
        floors = {"keep_utility": random.choice([0.8, 0.9]), "keep_each": random.choice([0, 0.7])}
        users = {"user_attributes": {"user": range(4), "visits": weight}, "weight": "visits"}
        record, today, _ = fr.rank(r, welfare=welfare, positions=2, exposure="1,0.5", **floors, **users).records
        best = best_nash_welfare(r, weight, np.array([1, 0.5]), welfare == "nash", **floors)
        assert record["objective"] - 1e-12 <= best <= record["upper_bound"]
        ours, possible = ours + record["objective"] - today["objective"], possible + best - today["objective"]
    assert ours >= 0.9 * possible > 0


def integer_optimum(case):
    """Return HiGHS's best whole lists' welfare, and its bound on any."""
    x = [cp.Variable(case.r.shape, boolean=True) for _ in case.curve]
    exposure = sum(e * layer for e, layer in zip(case.curve, x, strict=True))
    utility, best = cp.sum(cp.multiply(case.r.clip(min=0), exposure), axis=1), best_utilities(case.r, case.curve)
    constraints = [cp.sum(layer, axis=1) == filled(case)[:, k].astype(float) for k, layer in enumerate(x)]
    constraints += [sum(x) <= (case.r >= 0).astype(float), utility >= case.problem.keep_each * best]
    constraints += [cp.sum(utility) >= case.problem.keep_utility * best.sum()]
    problem = cp.Problem(cp.Maximize(welfare_expression(exposure, case)), constraints)
    return problem.solve(cp.HIGHS, mip_rel_gap=0, mip_feasibility_tolerance=1e-9)


@pytest.mark.parametrize("number", range(10))
@pytest.mark.parametrize("welfare", ["gini", "worst-off", "independence"])
def test_the_lists_and_the_bound_bracket_the_integer_optimum(welfare, number):
    case = random_case(welfare, number).asking(whole_lists=True)
    case = replace(case, r=case.r[:4, :7]).with_groups(2).with_providers(np.arange(min(7, case.r.shape[1])) % 5, 5)
    solution, x = solve(case)
    assert np.isin(x, (0, 1)).all()
    assert_floors_kept(x, case)
    assert welfare_of(x, case) - 1e-7 <= integer_optimum(case) <= solution.upper_bound + 1e-7


@pytest.mark.parametrize("welfare", STATED_WELFARES)
def test_shards_give_the_same_lists_on_any_pool_and_come_near_the_policy(welfare):
    random = np.random.default_rng(0)
    case = replace(random_case(welfare, 0), r=random.random((8000, 20)) * random.random(20)).with_groups(2)
    case = case.asking(exposure="log", merit=0, keep_utility=0.97, keep_each=0.9, whole_lists=True)
    (solution, x), (_, on_one_thread) = solve(case, tol=1e-3), solve(case, jobs=1, tol=1e-3)
    np.testing.assert_array_equal(x, on_one_thread)
    assert_floors_kept(x, case)
    assert solution.upper_bound - solution.history[-1] < 0.01


def test_each_point_of_a_trade_off_keeps_its_own_floors_and_is_no_less_fair_than_the_last():
    case = random_case("gini", 0).asking(whole_lists=True, exposure="log")
    case = replace(case, r=case.r * np.linspace(1, 0.3, case.r.shape[1]))
    cases = [case.asking(keep_utility=total, keep_each=each) for total, each in [(1, 0.9), (0.99, 0.9), (0.9, 0.8)]]
    with Threads(1) as pool:
        shards = case.on(pool)
        solutions = admm.solve_each(shards, [one.problem for one in cases], SolverSettings())
        lists = [dense_policy(shards, solution.policy) for solution in solutions]
    for x, one in zip(lists, cases, strict=True):
        assert_floors_kept(x, one)
    first, second, third = (welfare_of(x, case) for x in lists)
    assert first < second < third
    assert ((case.r * (lists[2] @ case.curve)).sum(axis=1) < 0.9 * best_utilities(case.r, case.curve)).any()


def test_a_list_may_lie_exactly_on_its_floor():
    """Under flat exposure, nine relevant items of ten are 0.9, however their sum is rounded."""
    r = np.tile(np.append(np.full(10, 0.1), 0.0), (30, 1))
    record = fr.rank(r, welfare="gini", exposure="flat", keep_utility=0.9, keep_each=0.9).record
    assert record["least_kept"] == 0.9 and record["item_gini"] < 0.01


def test_where_positions_get_the_same_attention_the_more_relevant_item_comes_first():
    scores, items, _ = shop(np.random.default_rng(0), 40, 12, "plain")
    lists = fr.rank(scores, item_attributes=items, provider="shop", exposure="flat", positions=4).lists()
    rows = Written(lists, scores, items.shop, 4, "flat").rows.sort_values("position")
    assert rows.groupby("user").score.is_monotonic_decreasing.all()


@pytest.mark.parametrize("welfare", STATED_WELFARES)
def test_a_policys_weights_are_as_many_copies_of_its_users(welfare):
    scores, items, users = shop(np.random.default_rng(1), 12, 9, "plain")
    copies = users.loc[users.index.repeat(users.visits)].rename(columns={"user": "original"})
    copies = copies.assign(user=range(len(copies)))
    copied = copies.merge(scores.rename(columns={"user": "original"}))[["user", "item", "score"]]
    asked = {"item_attributes": items, "provider": "shop", "welfare": welfare, "sensitive": "group", "positions": 3}
    asked |= {"policy": "policy.csv", "tol": 1e-6, "merit": 0.5 * welfare.startswith("nash")}
    weighted = fr.rank(scores, user_attributes=users, weight="visits", **asked).record
    repeated = fr.rank(copied, user_attributes=copies, **asked).record
    assert weighted["status"] == "optimal"
    assert weighted["objective"] == pytest.approx(repeated["objective"], abs=3e-6)


@pytest.mark.parametrize("welfare", ["nash", "nash-exposure", "gini"])
def test_small_sellers_are_not_left_swinging_between_one_position_and_none(welfare):
    """Most sellers are due about one showing, and users' weights differ widely. Any user could show any seller."""
    random = np.random.default_rng(0)
    seller = np.append(np.arange(250), random.integers(0, 10, 250))
    scores = random.random((300, 500)) ** 4 * np.where(seller < 10, 1, 0.05)
    users = {"user": range(300), "visits": np.ceil(np.exp(random.normal(2, 1, 300)))}
    items = {"item": range(500), "seller": seller}
    asked = {"item_attributes": items, "provider": "seller", "user_attributes": users, "weight": "visits"}
    assert fr.rank(scores, welfare=welfare, keep_utility=0.93, keep_each=0.8, **asked).record["starved_providers"] == 0


def test_a_trade_off_ends_although_one_user_outweighs_all_that_may_be_given_up():
    for seed in range(20):
        asked = {"user_attributes": {"user": range(3), "visits": [1000, 1, 1]}, "weight": "visits", "positions": 1}
        scores = np.random.default_rng(seed).random((3, 2))
        records = fr.rank(scores, welfare="worst-off", keep_utility=[0.8, 0.1], **asked).records[:2]
        assert all(record["converged"] and record["iterations"] < 500 for record in records)


def test_the_points_of_a_trade_off_are_on_one_scale_down_to_no_floor():
    floored, free = fr.rank(np.random.default_rng(0).random((6, 9)), positions=2, keep_utility=[0.8, 0]).records[:2]
    assert floored["offset"] == free["offset"] and floored["objective"] <= free["upper_bound"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("curve", [{"exposure": "1,1e-200"}, {"exposure": "exp", "positions": 800}])
def test_a_curve_that_all_but_vanishes_leaves_every_figure_finite(curve):
    record = fr.rank(np.random.default_rng(0).random((3, 800)), **curve).record
    assert record["least_kept"] >= 0.9 and record["gap"] >= 0
