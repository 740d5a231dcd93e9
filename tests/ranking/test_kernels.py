"""Each ranking kernel beside a twin in plain NumPy that says what it must compute."""

import itertools
from operator import attrgetter

import cvxpy as cp
import numpy as np
import pytest

from fairrec_cli.ranking.policy import from_exposures
from fairrec_cli.ranking.relevance import Block
from fairrec_cli.ranking.scan import best_lists
from fairrec_cli.ranking.solve.best_row import best_row, scratch_for
from fairrec_cli.ranking.solve.shard_users import ShardUsers
from fairrec_cli.ranking.solve.working_set import Round, WorkingSet, project, renew_and_sweep, sweep_sets
from tests.markets import as_relevance, best_utilities, dense_policy, dense_rows, random_case
from tests.ranking.twins import CURVE, padded, projected


@pytest.fixture(params=range(5))
def random(request):
    return np.random.default_rng(request.param)


def spread(work, values, items):
    """A working set's values, as users × items."""
    result = np.zeros((len(work.offsets) - 1, items))
    result[np.repeat(np.arange(len(result)), np.diff(work.offsets)), work.item] = values
    return result


@pytest.mark.parametrize("items", [40, 150])
@pytest.mark.parametrize("sparse", [False, True])
def test_the_scan_sorts_by_gain_with_ties_to_the_earlier_item(random, sparse, items):
    r, price = random.integers(-1, 9, (6, items)).astype(float), random.integers(1, 4, items).astype(float)
    r[0, 2:] = -1
    best = np.argsort(-r * price, kind="stable")[:, :5]
    gains = np.take_along_axis(r * price, best, axis=1)
    block = as_relevance(r, sparse).read()
    for floors in None, gains[:, -1].clip(min=0):
        found = best_lists(block, price, 5, floors)
        np.testing.assert_array_equal(found, (np.where(gains < 0, -1, best), gains.clip(min=0)))


@pytest.mark.parametrize("size", [1, 3, 12])
def test_the_projection_is_an_isotonic_regression(random, size):
    levels, exposure = np.sort(random.normal(0, 0.5, size)), np.empty(size)
    project(levels, CURVE, exposure, np.empty(size), np.empty(size, int))
    np.testing.assert_allclose(exposure, projected(levels, CURVE), atol=1e-12)


def stepped(r, taking_part, ahead, total, utility_price):
    """One user's exact step from the exposures `ahead`, on some of its items. It updates `total`."""
    exposure = np.zeros(len(r))
    exposure[taking_part] = projected((1 / (r * (1 / total + utility_price)) - ahead)[taking_part], CURVE)
    total += r * (exposure - ahead)
    return exposure


@pytest.mark.parametrize(("utility_price", "momentum"), [(0.0, 0.0), (0.7, 0.3)])
def test_sweeps_give_each_user_in_turn_its_exact_step(random, utility_price, momentum):
    users, items = 5, 40
    r, total = random.uniform(0.1, 1, (users, items)), random.uniform(1, 2, items)
    block, work = as_relevance(r).read(), WorkingSet.empty(users)
    (exposure, velocity), member = np.zeros((2, users, items)), np.zeros((users, items), bool)
    for renew in True, False, False, True:
        total += momentum * (r * velocity).sum(axis=0)
        round_ = Round(CURVE, utility_price, momentum, total.copy(), np.zeros(items))
        order = np.arange(users) if renew else random.permutation(users)
        for user in order:
            if renew:
                gain, busy = r[user] * (1 / total + utility_price), (exposure[user] > 0) | (velocity[user] != 0)
                floor, vacancies = (gain[member[user]].min(), max(6, busy.sum() - 6)) if busy.any() else (0, 9)
                newcomers = [item for item in np.argsort(-gain) if not busy[item] and gain[item] >= floor]
                member[user] = busy | np.isin(np.arange(items), newcomers[:vacancies])
            new = stepped(r[user], member[user], exposure[user] + momentum * velocity[user], total, utility_price)
            new[new < 1e-12] = 0
            exposure[user], velocity[user] = new, np.round(new - exposure[user], 13)
        if renew:
            price = 1 / round_.total + utility_price
            work = WorkingSet.join([renew_and_sweep(work, block, price, round_)])
            np.testing.assert_allclose(price, 1 / total + utility_price)
        else:
            sweep_sets(work, order, round_)
        np.testing.assert_array_equal(spread(work, 1, items), member)
        np.testing.assert_allclose(spread(work, work.exposure, items), exposure, atol=1e-11)
        np.testing.assert_allclose((round_.total, round_.impact), (total, (r * exposure).sum(axis=0)), atol=1e-11)


def blended(exposure, curve):
    """Items × positions. Each item takes a blend of two neighbouring slots, and their remains become one."""
    slots, x = list(np.eye(len(exposure), len(curve))), []
    for due in exposure[:-1]:
        upper = sum(slot @ curve > due for slot in slots[1:-1])
        high, low = slots[upper : upper + 2]
        share = (due - low @ curve) / ((high - low) @ curve)
        x.append(share * high + (1 - share) * low)
        slots[upper : upper + 2] = [high + low - x[-1]]
    return np.array(x + slots)


@pytest.mark.parametrize("items", [2, 6, 30])
def test_blending_gives_the_exposures_with_a_feasible_policy(random, items):
    curve = 1 / np.arange(1.0, 7)
    mixed = random.dirichlet(np.ones(200)) @ [random.permutation(padded(curve, items)) for _ in range(200)]
    exposure = -np.sort(-mixed)
    policy = from_exposures(Block(np.array([0, items]), np.arange(items, dtype=np.int32), exposure, False), curve)
    x = dense_rows(policy, items, len(curve))[0]
    np.testing.assert_allclose(x, blended(exposure, curve), atol=1e-9)
    np.testing.assert_allclose(x @ curve, exposure)
    np.testing.assert_allclose(x.sum(axis=0), np.arange(6) < items)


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
def test_a_sweep_adds_up_its_policy_and_a_scan_finds_each_users_best_list(name, pool):
    case = random_case(name, 11)
    r, welfare, shards = case.r, case.problem.welfare_function, case.on(pool)
    lists = shards.store(ShardUsers, case.problem, 1.0, False, 1.0)
    first_totals = shards.sum(attrgetter("totals"), on=lists)[1:]  # the first is for the items that no rule covers
    prices = np.random.default_rng(0).random(len(first_totals))
    group = case.user_group.codes if welfare.by_group else np.zeros(len(r), int)
    cell, amount = group[:, None] * len(case.provider.names) + case.provider.codes, r if welfare.counts_impact else 1
    gains = np.where(r >= 0, prices[-1] * r + amount * prices[cell], -1)
    earned = shards.sum(ShardUsers.most_earned, prices, True, on=lists)
    assert earned == pytest.approx(best_utilities(gains, case.curve).sum())
    totals = shards.sum(ShardUsers.sweep, prices, np.ones_like(prices), 2, on=lists)[1:]
    exposure = dense_policy(shards, shards.store(ShardUsers.policy, 0.0, on=lists)) @ case.curve
    by_cell = np.bincount(cell.ravel(), (amount * exposure).ravel(), len(prices) - 1)
    np.testing.assert_allclose(totals, [*by_cell, (r * exposure).sum()], atol=1e-9)
