"""`exposure-fair` against its linear programme, and its kernels beside twins in plain NumPy."""

import os
import subprocess
import sys

import cvxpy as cp
import numpy as np
import pytest

from fairrec_cli.papers import exposure_fair
from fairrec_cli.papers.exposure_fair.auction import Programme, bid_in_turn
from fairrec_cli.papers.exposure_fair.ties import find_ties
from fairrec_cli.papers.markets import synthetic_relevance
from tests.markets import KINDS, Case, as_relevance, awkward_case, exposure_variable, filled, impact_of, solve
from tests.ranking.twins import CURVE, padded, projected


@pytest.fixture(params=range(5))
def random(request):
    return np.random.default_rng(request.param)


def assert_meets_the_linear_programme(case):
    (exposure, constraints), gain = exposure_variable(case), case.r.clip(min=0)
    due = gain.sum(axis=0) / gain.sum() * (filled(case) @ case.curve).sum()
    excess = cp.sum(cp.pos(cp.sum(exposure, axis=0) - due))
    least = cp.Problem(cp.Minimize(excess), constraints).solve(cp.SCIPY)
    utility = cp.Maximize(cp.sum(cp.multiply(gain, exposure)))
    best = cp.Problem(utility, [*constraints, excess <= least + 1e-9]).solve(cp.SCIPY)
    solution, x = solve(case, "exposure-fair")
    assert solution.converged
    assert impact_of(x, case).sum() == pytest.approx(best, rel=1e-6)
    assert ((x @ case.curve).sum(axis=0) - due).clip(min=0).sum() == pytest.approx(least, abs=1e-6)
    assert solution.excess_exposure == pytest.approx(least / due.sum(), abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_it_meets_the_linear_programme(kind, seed):
    assert_meets_the_linear_programme(awkward_case(kind, seed, sparse=seed == 1))


@pytest.mark.parametrize("kind", ["plain", "short lists", "ties", "tail"])
def test_it_does_so_from_any_starting_prices(kind, monkeypatch):
    monkeypatch.setattr(exposure_fair, "rough_prices", lambda programme: np.sin(np.arange(len(programme.due))))
    assert_meets_the_linear_programme(awkward_case(kind))


def test_it_converges_with_far_more_items_than_users():
    case = Case.of(r := synthetic_relevance(50, 1000, 0)[0])
    solution, x = solve(case, "exposure-fair")
    assert solution.converged
    np.testing.assert_allclose((x @ case.curve).sum(axis=0), r.sum(axis=0) / r.sum() * 50 * case.curve.sum(), atol=1e-7)


def test_it_runs_after_a_solve_that_set_the_threads_of_highs():
    program = """
import highspy, numpy, fairrec_cli
highs = highspy.Highs()
highs.setOptionValue("threads", 3)
highs.maximize(highs.addVariable(ub=1))
assert fairrec_cli.rank(numpy.eye(3) + 1, "exposure-fair", positions=2).record["converged"]
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", program], check=True, env=environment, stdout=subprocess.DEVNULL)


def test_each_bid_is_the_projection_at_the_prices_of_the_moment(random):
    r, price, rho = random.random((4, 7)), random.normal(0, 0.2, 7), 0.5
    programme = Programme.of(as_relevance(r), CURVE)
    expected, exposure, excess = np.zeros((4, 7)), np.zeros(28), -programme.due
    for order in random.permutation(4), random.permutation(4):
        for user in order:
            others = expected.sum(axis=0) - expected[user] - programme.due
            expected[user] = projected((price - r[user] / r.max()) / rho + others, CURVE)
        spare = np.ones(7), np.empty((4, 7)), np.empty((2, 7), np.int32)
        bid_in_turn(programme, order, price, rho, exposure, excess, *spare)
    np.testing.assert_allclose(exposure.reshape(4, 7), expected, atol=1e-9)
    np.testing.assert_allclose(excess, expected.sum(axis=0) - programme.due, atol=1e-9)


def test_no_prices_in_the_box_rank_across_ties(random):
    programme = Programme.of(as_relevance(random.random((10, 12))), CURVE)
    low = random.normal(0, 0.1, 12)
    high = low + random.uniform(0, 0.1, 12)
    ties = find_ties(programme, low, high)
    tie = np.repeat(np.arange(len(ties.sizes)), ties.sizes)
    assert ties.sizes.max() > 1 and len(ties.pair) < 120
    for _ in range(20):
        gain = programme.relevance.reshape(10, 12) - np.where(random.random(12) < 0.5, low, high)
        exposure = padded(CURVE, 12)[np.argsort(np.argsort(-gain))].ravel()
        np.testing.assert_allclose(np.bincount(tie, exposure[ties.pair]), np.bincount(tie, ties.attention))
