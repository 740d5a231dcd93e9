"""Each welfare's parts against their definitions, and the solver's kernels against plain statements of them."""

import itertools

import cvxpy as cp
import numpy as np
import pytest

from fairrec_cli.ranking.shard import Shard
from fairrec_cli.ranking.solve.best_row import best_row, scratch_for
from fairrec_cli.ranking.welfare import WELFARES, unit_weights
from tests.markets import best_utilities, dense_policy, random_problem


def random_totals(name, random, units=13):
    groups = random.integers(2, 6) if WELFARES[name].by_group else 1
    return np.ceil(random.exponential(3, (groups, units))), unit_weights(random.random(units), 1)


def test_values_worked_out_on_paper():
    totals, weights = np.array([[4.0, 0, 1, 2, 1, 2]]), np.array([0.5, 0, 0, 0.5, 0, 0])
    assert WELFARES["gini"].value(totals, weights) == pytest.approx(-(-3 - 1 + 2 + 6 + 20) / 60)
    assert WELFARES["worst-off"].value(totals, weights) == pytest.approx(5 * (0 + 0.2 * 1) / 10)
    assert WELFARES["nash"].value(totals, weights) == pytest.approx(np.log(8) / 2)
    assert WELFARES["nash"].value(totals, np.full(6, 1 / 6)) == -np.inf
    by_group = np.array([[1.0, 3], [0, 0], [5, 5], [2, 0]])
    assert WELFARES["independence"].value(by_group[:3], weights) == pytest.approx(-0.25)
    assert WELFARES["independence"].value(by_group, weights) == pytest.approx(-0.75)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("name", WELFARES)
def test_the_prices_of_a_step_bound_the_welfare_and_are_tight_at_its_target(name, seed):
    """Together these say that the new prices are a supergradient at z, which defines the proximal step."""
    random, welfare = np.random.default_rng(seed), WELFARES[name]
    totals, weights = random_totals(name, random)
    old, stiffness = random.normal(0, 0.01, totals.shape), np.exp(random.normal(-4, 2, totals.shape))
    prices = welfare.proximal_step(totals, old, stiffness, weights)
    target, conjugate = totals + (prices - old) / stiffness, welfare.conjugate(prices, weights)
    sums = totals.sum(axis=1, keepdims=True)
    if name == "independence":  # `value` would divide by the target's own sums
        at_target = -np.abs(target / sums - np.median(target / sums, axis=0)).sum() / 2
    else:
        at_target = welfare.value(target, weights) * (1 if welfare.weighted else target.sum() / totals.sum())
    assert at_target == pytest.approx((prices * target).sum() + conjugate, abs=1e-9)
    gradient = welfare.gradient(totals, weights)
    assert welfare.value(totals, weights) == pytest.approx(
        (gradient * totals).sum() + welfare.conjugate(gradient, weights)
    )
    for _ in range(30):
        other = random.dirichlet(np.full(totals.shape[1], 0.5), len(totals)) * sums
        for valid in prices, gradient:
            assert welfare.value(other, weights) <= (valid * other).sum() + welfare.conjugate(valid, weights) + 1e-12
        assert welfare.value(other, weights) <= welfare.ceiling(totals, weights, weights > 0)


@pytest.mark.parametrize("seed", range(12))
def test_a_users_step_solves_its_quadratic_programme(seed):
    random, curve = np.random.default_rng(seed), np.array([1.0, 0.6, 0.6])
    relevance, scratch = random.random(6), scratch_for(6)
    scratch.gain[:], scratch.curvature[:] = random.normal(size=6), np.exp(random.normal(0, 2, 6))
    order, old = np.argsort(-relevance), np.zeros(6)
    old[order[:3]] = curve
    least = 0.9 * relevance @ old
    with np.errstate(divide="ignore", invalid="ignore"):
        best_row(order, old, relevance, curve, 1e-9, least, seed % 2, scratch)
    lists = np.array(list(set(itertools.permutations([*curve, 0, 0, 0]))))
    mixture = cp.Variable(len(lists), nonneg=True)
    change = mixture @ lists - old
    worth = scratch.gain @ change - scratch.curvature @ change**2 / 2
    cp.Problem(cp.Maximize(worth), [cp.sum(mixture) == 1, relevance @ (old + change) >= least]).solve(cp.CLARABEL)
    np.testing.assert_allclose(scratch.row, old + change.value, atol=1e-4)
    assert (np.diff(scratch.row[order]) <= 1e-12).all()


@pytest.mark.parametrize("name", ["nash", "independence"])
def test_a_sweep_adds_up_its_policy_and_a_scan_finds_each_users_best_list(name):
    r, market, _ = random_problem(name, 11)
    welfare, random = WELFARES[name], np.random.default_rng(0)
    shard = Shard(market, welfare, most_useful=False)
    prices = random.random(len(shard.start()[0]))
    group = market.user_groups.of_user if welfare.by_group else np.zeros(len(r), int)
    cell, amount = group[:, None] * market.units.count + market.units.of_item, r if welfare.counts_impact else 1
    gains = np.where(r >= 0, prices[-1] * r + amount * prices[cell], -1)
    assert shard.best_value(prices, scan=True) == pytest.approx(best_utilities(gains, market.exposure).sum())
    totals = shard.sweep(prices, np.ones_like(prices), newcomers=2)
    exposure = dense_policy(shard.policy(0.0), market) @ market.exposure
    by_cell = np.bincount(cell.ravel(), (amount * exposure).ravel(), len(prices) - 1)
    np.testing.assert_allclose(totals, [*by_cell, (r * exposure).sum()], atol=1e-9)
