"""What every welfare must meet. A new file in `ranking/welfare/` is held to all of it, with no test of its own.

Lists are always filled, so a welfare may take the sum of each row of totals for a constant. Totals that are compared
here therefore have the same sums.
"""

import numpy as np
import pytest

from fairrec_cli.measure.engine import metrics_of
from fairrec_cli.measure.metrics import ListMetrics
from fairrec_cli.ranking.welfare import WELFARES, unit_weights
from tests.markets import assert_floors_kept, awkward_case, best_utilities, gains_of, solve

UNITS = 13


@pytest.fixture(params=[name for name, welfare in WELFARES.items() if not welfare.is_utility])
def name(request):
    return request.param


@pytest.fixture
def welfare(name):
    return WELFARES[name]


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def points(welfare, random):
    """Some totals, each with weights. They are whole numbers from 1, so that many tie."""
    shapes = [(2 + number % 4 if welfare.by_group else 1, UNITS) for number in range(8)]
    return [(np.ceil(random.exponential(3, shape)), unit_weights(random.random(UNITS), 1)) for shape in shapes]


def respread(totals, random):
    """Return other totals with the same sums, of which none tie."""
    return random.dirichlet(np.ones(UNITS), len(totals)) * totals.sum(axis=1, keepdims=True)


def random_rho(totals, random):
    return np.exp(random.normal(-4, 2, totals.shape))


def test_it_is_concave_favours_no_unit_and_stays_under_its_ceiling(welfare, points, random):
    for totals, weights in points:
        value, order = welfare.value(totals, weights), random.permutation(UNITS)
        assert welfare.value(totals[:, order], weights[order]) == pytest.approx(value)
        even = np.full(UNITS, 1 / UNITS) * totals.sum(axis=1, keepdims=True)
        for other in even, *(respread(totals, random) for _ in range(20)):
            share, other_value = random.random(), welfare.value(other, weights)
            between = welfare.value(share * totals + (1 - share) * other, weights)
            assert between >= share * value + (1 - share) * other_value - 1e-12
            assert other_value <= welfare.ceiling(totals, weights, weights > 0) + 1e-12


def test_the_gradient_meets_finite_differences(welfare, points, random):
    for tied, weights in points:
        totals = (tied + respread(tied, random)) / 2
        for _ in range(5):
            direction = respread(totals, random) - totals
            ahead, behind = (welfare.value(totals + step * direction, weights) for step in (1e-6, -1e-6))
            slope = (welfare.gradient(totals, weights) * direction).sum()
            assert slope == pytest.approx((ahead - behind) / 2e-6, rel=1e-5, abs=1e-7)


def test_the_conjugate_meets_fenchels_equality_at_a_gradient(welfare, points, random):
    for totals, weights in points:
        for at in totals, respread(totals, random):
            prices = welfare.gradient(at, weights)
            bound = (prices * at).sum() + welfare.conjugate(prices, totals, weights)
            assert welfare.value(at, weights) == pytest.approx(bound, abs=1e-9)


def test_the_conjugate_meets_fenchels_inequality_at_any_prices_that_the_solver_may_use(welfare, points, random):
    for totals, weights in points:
        stepped = welfare.proximal_step(
            totals, random.normal(0, 0.01, totals.shape), random_rho(totals, random), weights
        )
        gradient = welfare.gradient(totals, weights)
        for prices in stepped, gradient, (stepped + gradient) / 2:
            conjugate = welfare.conjugate(prices, totals, weights)
            for other in totals, *(respread(totals, random) for _ in range(30)):
                assert welfare.value(other, weights) <= (prices * other).sum() + conjugate + 1e-12


def test_the_proximal_step_finds_a_target_that_is_known_beforehand(welfare, points, random):
    """From the old prices `g + rho·(x - z)`, where g is a supergradient at z, the step aims at z and gives g."""
    for target, weights in points:
        totals, rho = respread(target, random), random_rho(target, random)
        # Where units tie, the mean of the gradients around the target lies inside the set of supergradients.
        around = [target + 1e-10 * (respread(target, random) - target) for _ in range(4)]
        expected = np.mean([welfare.gradient(near, weights) for near in around], axis=0)
        stepped = welfare.proximal_step(totals, expected + rho * (totals - target), rho, weights)
        np.testing.assert_allclose(stepped, expected, rtol=1e-6, atol=1e-8)


def test_the_proximal_step_is_optimal_from_any_old_prices(welfare, points, random):
    """By duality its prices p minimise `conjugate(p) + p·x + Σ (p - y)² / (2·rho)`, so no move away lowers that."""
    for totals, weights in points:
        old, rho = random.normal(0, 0.01, totals.shape), random_rho(totals, random)
        stepped = welfare.proximal_step(totals, old, rho, weights)
        others = [welfare.gradient(respread(totals, random), weights) for _ in range(10)]
        moved = [stepped + share * (other - stepped) for other in others for share in (1e-4, 0.1, 1)]
        least, *rest = (
            welfare.conjugate(prices, totals, weights) + (prices * totals + (prices - old) ** 2 / (2 * rho)).sum()
            for prices in (stepped, *moved)
        )
        assert least <= min(rest) + 1e-9


def test_the_headline_is_a_metric(welfare):
    assert {welfare.headline(by_provider) for by_provider in (False, True)} <= set(metrics_of(ListMetrics))


def welfare_under(x, case):
    welfare = case.problem.welfare_function
    amounts = gains_of(x, case) if welfare.counts_impact else x @ case.curve
    members = np.eye(len(case.user_group.names))[case.user_group.codes].T
    totals = (members @ amounts if welfare.by_group else amounts.sum(axis=0, keepdims=True)) @ case.owns
    return welfare.value(totals, unit_weights(case.r.sum(axis=0) @ case.owns))


def sorting_by(keys, case):
    """Return the policy that gives each user the items with the highest keys."""
    return np.eye(case.r.shape[1])[np.argsort(-keys)[:, : len(case.curve)]].transpose(0, 2, 1)


def random_policy(case, random):
    """Mix some random lists, and then add as much of the most useful ones as the floor needs."""
    x = np.mean([sorting_by(case.r + random.normal(0, 0.1, case.r.shape), case) for _ in range(10)], axis=0)
    kept = gains_of(x, case).sum() / best_utilities(case.r, case.curve).sum()
    share = max(case.problem.keep_utility - kept, 0) / (1 - kept)
    return (1 - share) * x + share * sorting_by(case.r, case)


@pytest.mark.parametrize("by_provider", [False, True])
@pytest.mark.parametrize("keep_utility", [0.9, 0.99])
def test_a_solve_closes_its_gap_and_no_feasible_policy_passes_its_bound(name, by_provider, keep_utility, random):
    case = awkward_case("plain", 1).with_groups(2).asking(welfare=name, keep_utility=keep_utility)
    case = case.with_providers(np.arange(18) // 3, 6) if by_provider else case
    solution, x = solve(case)
    assert_floors_kept(x, case)
    assert solution.converged
    assert -1e-9 <= solution.upper_bound - welfare_under(x, case) <= WELFARES[name].tol + 1e-9
    for _ in range(20):
        other = random_policy(case, random)
        for share in 0.01, 0.2, 1:  # a bound that is too low shows first near the solution
            assert welfare_under((1 - share) * x + share * other, case) <= solution.upper_bound + 1e-9


def test_the_default_gap_is_small_beside_what_there_is_to_gain(welfare, random):
    totals, weights = random.exponential(3, (2 if welfare.by_group else 1, 1000)), unit_weights(np.ones(1000))
    assert welfare.ceiling(totals, weights, weights > 0) - welfare.value(totals, weights) > 100 * welfare.tol
