"""The paper's algorithm against the optimum, and its kernels beside twins in plain NumPy."""

import numpy as np
import pytest

import fairrec_cli as fr
from fairrec_cli.papers.markets import synthetic_relevance
from fairrec_cli.papers.sinkhorn.plans import Plans, plan_of, regroup, round_plans
from fairrec_cli.papers.sinkhorn.step import ascend, balance, potentials, squared_gradient
from tests.markets import KINDS, Case, as_relevance, awkward_case, dense_rows, objective_of, optimum, solve
from tests.ranking.twins import CURVE, padded

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


@pytest.fixture(params=range(5))
def random(request):
    return np.random.default_rng(request.param)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_it_nears_the_optimum(kind, seed):
    case = awkward_case(kind, seed, sparse=seed == 1)
    assert -1e-6 < optimum(case) - objective_of(solve(case, "sinkhorn")[1], case) < 4e-3


def test_it_ends_within_a_thousandth_on_the_papers_market():
    case = Case.of(synthetic_relevance(1000, 500, 7)[0])
    solution, x = solve(case, "sinkhorn")
    assert solution.converged
    assert solve(case)[0].upper_bound - objective_of(x, case) < 1e-3


@pytest.mark.parametrize("settings", [{"eps": 0.05}, {"eps": 1e-12}, {"eps": 1e9}, {"max_iter": 1}])
@pytest.mark.parametrize("kind", KINDS)
def test_it_is_feasible_at_any_settings(settings, kind):
    assert np.isfinite(solve(awkward_case(kind), "sinkhorn", **settings)[1]).all()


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
def test_the_gradient_meets_finite_differences(items):
    random = np.random.default_rng(0)
    logits, gain, curve = random.normal(size=(4, items)), random.random(items), padded(CURVE, 4)
    plan, by_item, by_position = np.exp(logits, dtype=np.float32), np.ones(items, np.float32), np.ones(4, np.float32)
    balance(plan, items, 0.0, by_item, by_position)
    np.testing.assert_allclose(plan, scaled(np.exp(logits)), atol=1e-6)
    potentials(plan, items, np.float32(gain), np.float32(curve), by_item, by_position, np.empty((4, 4)))
    gradient = plan * (np.outer(curve, gain) - by_item - by_position[:, None])
    np.testing.assert_allclose(gradient, slopes(logits, gain, curve), atol=1e-5)


def test_a_step_is_adam_on_the_costs_and_then_scaling():
    r, price, curve = np.array([0.9, 0.1, 0.6, 0.3, 0.8]), np.array([1.0, 2, 3, 1, 0.5]), padded(CURVE, 4)
    plans, logits, mean, square = Plans.of(as_relevance(r[None]).read(), 3), np.zeros((4, 5)), 0, 0
    np.testing.assert_allclose(ascend(plans, CURVE, price, 0, 0.0), r * CURVE.sum() / 5, rtol=1e-6)
    for step in 1, 2, 3:
        slope = slopes(logits, r * price, curve)
        mean, square = 0.85 * mean + 0.15 * slope, 0.9 * square + 0.1 * slope**2
        logits += 0.5 * mean / (1 - 0.85**step) / np.sqrt(square / (1 - 0.9**step))
        impact = r * (curve @ scaled(np.exp(logits)))
        np.testing.assert_allclose(ascend(plans, CURVE, price, step, 0.5), impact, rtol=0.01)


def norm_of_gradient(logits, r, curve):
    """That of the sum of the logarithms of the impacts, for all users' logits, by finite differences."""
    impact = sum(row * (curve @ scaled(np.exp(own))) for own, row in zip(logits, r, strict=True))
    return np.linalg.norm([slopes(own, row / impact, curve) for own, row in zip(logits, r, strict=True)])


def test_the_gradients_norm_meets_finite_differences_along_the_ascent():
    r, curve = np.random.default_rng(0).random((3, 6)), padded(CURVE, 4)
    plans = Plans.of(as_relevance(r).read(), 3)
    impact = ascend(plans, CURVE, np.ones(6), 0, 0.0)
    for step in range(1, 6):
        impact = ascend(plans, CURVE, 1 / impact, step, 0.5)
        if step in (1, 5):
            logits = [np.log(plan_of(plans, user)[2][0], dtype=float) for user in range(3)]
            found = np.sqrt(squared_gradient(plans, CURVE, 1 / impact))
            assert found == pytest.approx(norm_of_gradient(logits, r, curve), rel=0.02)


@pytest.mark.parametrize("eps", [1, 4])
def test_tol_is_the_threshold_on_the_norm_of_the_gradient_for_the_costs(eps):
    r = np.random.default_rng(0).random((3, 6))
    at_start = norm_of_gradient(np.zeros((3, 4, 6)), r, 1 / np.array([1, 2, 3, np.inf])) / eps

    def solved(tol):
        return fr.rank(r, "sinkhorn", positions=3, exposure="inverse", eps=eps, tol=tol).record

    at_once, later, last = (solved(share * at_start) for share in (1.01, 0.99, 0.05))
    assert 0 == at_once["iterations"] < later["iterations"] < last["iterations"]
    assert last["status"] == "finished" and last["gap"] < later["gap"] / 5


def test_a_record_has_a_threshold_only_if_it_was_used_and_is_then_named_by_it(fairrec):
    rank = "rank --market --users 20 --items 12 --method sinkhorn --max-iter 40"
    usual, strict = (fairrec.json(f"{rank} {tol}")[0] for tol in ("", "--tol 1e-4"))
    assert "tol" not in usual["params"] and strict["params"]["tol"] == 1e-4
    assert (strict["status"], strict["iterations"]) == ("cut-short", 40)
    assert "tol=0.0001" in fairrec("report").stdout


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
    plans = Plans.of(as_relevance(np.ones((1, 5))).read(), 3)
    plans.state[:20] = random.uniform(0.01, 0.45, 20)
    x = plans.state[:15].reshape(3, 5).T.astype(float)
    x /= x.sum(axis=1, keepdims=True).clip(min=1)
    x /= x.sum(axis=0).clip(min=1)
    room = 1 - x.sum(axis=1)
    x += np.outer(room / room.sum(), 1 - x.sum(axis=0))
    policy, impact = round_plans(plans, CURVE, 5)
    np.testing.assert_allclose(dense_rows(policy, 5, 3)[0], x)
    np.testing.assert_allclose(impact, x @ CURVE)
