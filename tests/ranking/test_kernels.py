"""Each ranking kernel beside a twin in plain NumPy that says what it must compute."""

import numpy as np
import pytest
from fairrec_cli.ranking.blending import to_placements
from scipy.optimize import isotonic_regression

from fairrec_cli.papers.exposure_fair.auction import bid_in_turn
from fairrec_cli.papers.exposure_fair.ties import find_ties
from fairrec_cli.papers.sinkhorn.plans import Plans, regroup, round_plans
from fairrec_cli.papers.sinkhorn.step import ascend, balance, potentials
from fairrec_cli.ranking.drawing import draw_by_rounding
from fairrec_cli.ranking.policy import Placements
from fairrec_cli.ranking.problem import Problem
from fairrec_cli.ranking.relevance import Block
from fairrec_cli.ranking.scan import add_uniform_impact, best_lists
from fairrec_cli.ranking.solve.user_step import sweep
from fairrec_cli.ranking.solve.working_set import Round, WorkingSet, project, renew_and_sweep
from tests.markets import as_market, dense_policy

CURVE = 1 / np.arange(1.0, 4)


@pytest.fixture(params=range(5))
def random(request):
    return np.random.default_rng(request.param)


def padded(curve, size):
    return np.append(curve, np.zeros(size))[:size]


def projected(levels, curve):
    """The exposures that minimise `Σ (levels + E)²`, for levels in any order."""
    order, exposure = np.argsort(levels), np.empty(len(levels))
    exposure[order] = isotonic_regression(levels[order] + padded(curve, len(levels))).x - levels[order]
    return exposure


def spread(work, values, items):
    """A working set's values, as users × items."""
    result = np.zeros((len(work.offsets) - 1, items))
    result[np.repeat(np.arange(len(result)), np.diff(work.offsets)), work.item] = values
    return result


@pytest.mark.parametrize("sparse", [False, True])
def test_the_scan_sorts_by_gain_with_ties_to_the_earlier_item(random, sparse):
    r, price = random.integers(-1, 9, (6, 150)).astype(float), random.integers(1, 4, 150).astype(float)
    r[0, 2:] = -1
    best = np.argsort(-r * price, kind="stable")[:, :5]
    gains = np.take_along_axis(r * price, best, axis=1)
    block = as_market(r, CURVE, sparse).relevance.read()
    for floors in None, gains[:, -1].clip(min=0):
        found = best_lists(block, price, 5, floors)
        np.testing.assert_array_equal(found, (np.where(gains < 0, -1, best), gains.clip(min=0)))


@pytest.mark.parametrize("sparse", [False, True])
def test_uniform_impact_shares_each_users_attention_equally(random, sparse):
    r = np.where(random.random((20, 5)) < 0.5, -1, random.random((20, 5)))
    share = np.array([CURVE[:allowed].sum() / max(allowed, 1) for allowed in (r >= 0).sum(axis=1)])
    add_uniform_impact(as_market(r, CURVE, sparse).relevance.read(), CURVE, impact := np.zeros(5))
    np.testing.assert_allclose(impact, share @ r.clip(min=0))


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
    block, work = as_market(r, CURVE).relevance.read(), WorkingSet.empty(users)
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
            sweep(work, order, round_)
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
    policy = to_placements(Block(np.array([0, items]), np.arange(items, dtype=np.int32), exposure, False), curve)
    x = dense_policy(policy, as_market(np.ones((1, items)), curve))[0]
    np.testing.assert_allclose(x, blended(exposure, curve), atol=1e-9)
    np.testing.assert_allclose(x @ curve, exposure)
    np.testing.assert_allclose(x.sum(axis=0), np.arange(6) < items)


def test_rounding_a_cycle_draws_each_of_its_two_rankings_with_its_probability():
    users = 4000
    item, position = (np.tile(np.int32(column), users) for column in ([0, 0, 1, 1], [0, 1, 0, 1]))
    keys = np.random.default_rng(0).integers(2**64, size=users, dtype=np.uint64)
    lists = draw_by_rounding(4 * np.arange(users + 1), item, position, np.tile([0.7, 0.3, 0.3, 0.7], users), 2, keys)
    assert (lists.sum(axis=1) == 1).all()
    assert (lists[:, 0] == 0).mean() == pytest.approx(0.7, abs=0.03)


def test_placements_are_taken_and_interleaved_user_by_user(random):
    lists = np.array([padded(random.permutation(9)[: random.integers(4)] + 1, 3) - 1 for _ in range(12)], int)
    users = np.array_split(random.permutation(12), 3)
    whole = Placements.from_lists(lists)
    for part in *users, np.arange(3, 7):
        np.testing.assert_equal(vars(whole.take(part)), vars(Placements.from_lists(lists[part])))
    np.testing.assert_equal(vars(Placements.interleave([whole.take(part) for part in users], users)), vars(whole))


def scaled(plan):
    """The Sinkhorn solution, with the last row as the dummy position."""
    plan, sums = plan.copy(), np.append(np.ones(len(plan) - 1), plan.shape[1] - len(plan) + 1)
    for _ in range(300):
        plan *= (sums / plan.sum(axis=1))[:, None]
        plan /= plan.sum(axis=0)
    return plan


def slopes(logits, gain, curve):
    """The gradient of `Σ gain·curve·x` for the logits, by finite differences."""
    nudges = 1e-5 * np.eye(logits.size).reshape(-1, *logits.shape)
    changes = [curve @ (scaled(np.exp(logits + nudge)) - scaled(np.exp(logits - nudge))) @ gain for nudge in nudges]
    return np.reshape(changes, logits.shape) / 2e-5


@pytest.mark.parametrize("items", [4, 7])
def test_the_sinkhorn_gradient_meets_finite_differences(items):
    random = np.random.default_rng(0)
    logits, gain, curve = random.normal(size=(4, items)), random.random(items), padded(CURVE, 4)
    plan, by_item, by_position = np.exp(logits, dtype=np.float32), np.ones(items, np.float32), np.ones(4, np.float32)
    balance(plan, items, 0.0, by_item, by_position)
    np.testing.assert_allclose(plan, scaled(np.exp(logits)), atol=1e-6)
    potentials(plan, items, np.float32(gain), np.float32(curve), by_item, by_position, np.empty((4, 4)))
    gradient = plan * (np.outer(curve, gain) - by_item - by_position[:, None])
    np.testing.assert_allclose(gradient, slopes(logits, gain, curve), atol=1e-5)


def test_a_sinkhorn_step_is_adam_on_the_costs_and_then_scaling():
    r, price, curve = np.array([0.9, 0.1, 0.6, 0.3, 0.8]), np.array([1.0, 2, 3, 1, 0.5]), padded(CURVE, 4)
    plans, logits, mean, square = Plans.of(as_market(r[None], CURVE)), np.zeros((4, 5)), 0, 0
    np.testing.assert_allclose(ascend(plans, CURVE, price, 0, 0.0), r * CURVE.sum() / 5, rtol=1e-6)
    for step in 1, 2, 3:
        slope = slopes(logits, r * price, curve)
        mean, square = 0.85 * mean + 0.15 * slope, 0.9 * square + 0.1 * slope**2
        logits += 0.5 * mean / (1 - 0.85**step) / np.sqrt(square / (1 - 0.9**step))
        impact = r * (curve @ scaled(np.exp(logits)))
        np.testing.assert_allclose(ascend(plans, CURVE, price, step, 0.5), impact, rtol=0.01)


def test_items_that_are_shown_or_gain_enough_stay_awake_with_their_state(random):
    state, items, gain = random.random((3, 4, 100)), np.arange(100), random.random(100)
    state[0, -1] = np.where(random.random(100) < 0.2, 0.5, 1)
    before, relevance, busy = state.copy(), items / 100, (gain >= 0.9) | (state[0, -1] < 1)
    awake = regroup(state, 100, items, relevance, gain, 0.9, np.empty(100, bool))
    assert awake == 32 * (busy.sum() // 32 + 1) and not busy[items[awake:]].any()
    np.testing.assert_array_equal(state[..., :awake], before[..., items[:awake]])
    np.testing.assert_array_equal((np.sort(items), relevance), (np.arange(100), items / 100))
    assert (state[0, -1, awake:] == 1).all() and not state[1:, :, awake:].any()


def test_rounding_a_plan_scales_down_what_is_over_and_spreads_what_is_short(random):
    market = as_market(np.ones((1, 5)), CURVE)
    plans = Plans.of(market)
    plans.state[:20] = random.uniform(0.01, 0.45, 20)
    x = plans.state[:15].reshape(3, 5).T.astype(float)
    x /= x.sum(axis=1, keepdims=True).clip(min=1)
    x /= x.sum(axis=0).clip(min=1)
    room = 1 - x.sum(axis=1)
    x += np.outer(room / room.sum(), 1 - x.sum(axis=0))
    policy, impact = round_plans(plans, CURVE, 5)
    np.testing.assert_allclose(dense_policy(policy, market)[0], x)
    np.testing.assert_allclose(impact, x @ CURVE)


def test_each_bid_is_the_projection_at_the_prices_of_the_moment(random):
    r, price, stiffness = random.random((4, 7)), random.normal(0, 0.2, 7), 0.5
    problem = Problem.of(as_market(r, CURVE))
    expected, exposure, excess = np.zeros((4, 7)), np.zeros(28), -problem.due
    for order in random.permutation(4), random.permutation(4):
        for user in order:
            others = expected.sum(axis=0) - expected[user] - problem.due
            expected[user] = projected((price - r[user] / r.max()) / stiffness + others, CURVE)
        spare = np.ones(7), np.empty((4, 7)), np.empty((2, 7), np.int32)
        bid_in_turn(problem, order, price, stiffness, exposure, excess, *spare)
    np.testing.assert_allclose(exposure.reshape(4, 7), expected, atol=1e-9)
    np.testing.assert_allclose(excess, expected.sum(axis=0) - problem.due, atol=1e-9)


def test_no_prices_in_the_box_rank_across_ties(random):
    problem = Problem.of(as_market(random.random((10, 12)), CURVE))
    low = random.normal(0, 0.1, 12)
    high = low + random.uniform(0, 0.1, 12)
    ties = find_ties(problem, low, high)
    tie = np.repeat(np.arange(len(ties.sizes)), ties.sizes)
    assert ties.sizes.max() > 1 and len(ties.pair) < 120
    for _ in range(20):
        gain = problem.relevance.reshape(10, 12) - np.where(random.random(12) < 0.5, low, high)
        exposure = padded(CURVE, 12)[np.argsort(np.argsort(-gain))].ravel()
        np.testing.assert_allclose(np.bincount(tie, exposure[ties.pair]), np.bincount(tie, ties.attention))
