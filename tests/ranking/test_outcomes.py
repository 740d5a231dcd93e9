from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom

from fairrec_cli.papers.envy import envy_sample
from fairrec_cli.ranking import metrics
from fairrec_cli.ranking.market import Market, Units, UserGroups
from fairrec_cli.ranking.relevance import Matrix
from fairrec_cli.ranking.solve import SOLVERS
from fairrec_cli.ranking.solve.solution import SolverSettings
from fairrec_cli.runtime.hashing import id_keys
from tests.markets import as_market, awkward_market, dense_policy, filled

every_case = pytest.mark.parametrize(
    ("method", "kind"),
    [(method, kind) for method in SOLVERS for kind in ("forbidden", "short lists", "square", "ties")],
)


@every_case
@pytest.mark.parametrize("sparse", [False, True])
def test_impact_and_envy_are_as_defined(method, kind, sparse, pool):
    r, curve = awkward_market(kind, 0)
    market = as_market(r, curve, sparse)
    policy = SOLVERS[method].solve(market, SolverSettings(), pool).policy
    swapped = r.clip(min=0).T @ (dense_policy(policy, market) @ curve)
    envy = (swapped.max(axis=1) - swapped.diagonal()) / len(r)
    for envious in (envy_sample(market, 0), np.array([1, 3])):
        outcome = metrics.measure(market, policy, envious, pool)
        np.testing.assert_allclose(outcome.impact, swapped.diagonal())
        assert outcome.mean_max_envy == pytest.approx(envy[envious].mean())


@pytest.mark.parametrize("method", ["uniform", "block-ascent"])
@pytest.mark.parametrize("sparse", [False, True])
def test_totals_by_user_and_group_add_up_over_shards_and_pieces(method, sparse, pool):
    random = np.random.default_rng(0)
    r, curve, group = random.uniform(-0.1, 1, (4100, 150)), np.array([1, 0.5]), random.integers(3, size=4100)
    r[r < 0] = -1
    market = as_market(r, curve, sparse)
    policy = SOLVERS[method].solve(market, SolverSettings(max_iter=3), pool).policy
    exposure, member = dense_policy(policy, market) @ curve, np.eye(3)[group].T
    envious = np.array([0, 7, 149])
    outcome = metrics.measure(replace(market, user_groups=UserGroups(group, 3)), policy, envious, pool)
    np.testing.assert_allclose(outcome.group_exposure, member @ exposure)
    np.testing.assert_allclose(outcome.group_impact, member @ (r * exposure))
    np.testing.assert_allclose(outcome.utility, (r * exposure).sum(axis=1))
    np.testing.assert_allclose(outcome.exposure, exposure.sum(axis=0))
    swapped = r.clip(min=0).T @ exposure
    assert outcome.mean_max_envy == pytest.approx((swapped.max(axis=1) - swapped.diagonal())[envious].mean() / 4100)


def test_a_forbidden_pair_has_no_true_relevance_to_envy_with(pool):
    observed, truth = np.array([[-1.0, 2.0]]), np.array([[5.0, 3.0]])
    market = Market(Matrix.whole(observed), np.ones(1), Units.items(2), Matrix.whole(truth))
    policy = SOLVERS["max-relevance"].solve(market, SolverSettings(), pool).policy
    assert metrics.measure(market, policy, np.arange(2), pool).mean_max_envy == 0


def test_outcomes_are_measured_on_the_truth(pool):
    observed, truth = np.array([[1.0, 2.0]]), np.array([[5.0, 3.0]])
    market = Market(Matrix.whole(observed), np.ones(1), Units.items(truth.shape[1]), Matrix.whole(truth))
    policy = SOLVERS["max-relevance"].solve(market, SolverSettings(), pool).policy
    outcome = metrics.measure(market, policy, np.arange(2), pool)
    assert (outcome.impact.tolist(), outcome.true_impact.tolist(), outcome.mean_max_envy) == ([0, 2], [0, 3], 2.5)


def test_shares_and_the_lorenz_curve_on_paper():
    assert metrics.better_and_worse_off(np.array([1.2, 1.05, 0.8, 0.0]), np.ones(4)) == (0.25, 0.5)
    np.testing.assert_allclose(metrics.lorenz(np.array([3.0, 1.0]), 4), [0, 0.125, 0.25, 0.625, 1])


@every_case
def test_drawn_lists_are_valid_and_match_the_policy(method, kind, pool):
    r, curve = awkward_market(kind, 0)
    market, draws = as_market(r, curve), 2000
    # Stopping early leaves a policy with many fractions, which is the harder case.
    policy = SOLVERS[method].solve(market, SolverSettings(max_iter=4), pool).policy
    x, user = dense_policy(policy, market), np.tile(np.arange(len(r)), draws)
    keys = id_keys(map(str, range(len(user))), 0, "list")
    lists, utility = metrics.draw(market.take(user), policy.take(user), keys, pool)
    assert ((lists >= 0) == filled(r, curve)[user]).all()
    assert all(len(set(row[row >= 0])) == (row >= 0).sum() for row in lists)
    row, position = np.nonzero(lists >= 0)
    counts = np.zeros_like(x)
    np.add.at(counts, (user[row], lists[row, position], position), 1)
    low, high = binom.interval(1 - 1e-7, draws, x.clip(0, 1))
    assert ((low <= counts) & (counts <= high)).all() and not counts[x == 0].any()
    assert utility == pytest.approx((r.clip(min=0) * (counts @ curve)).sum() / len(user))
