"""The ranking paper's figures against their definitions: envy, who is better or worse off, and the truth."""

from dataclasses import replace

import numpy as np
import pytest

from fairrec_cli.papers.envy import mean_max_envy
from fairrec_cli.papers.figures import PaperFigures
from fairrec_cli.papers.methods import RANKING_METHODS
from fairrec_cli.ranking.run import RankRun
from fairrec_cli.ranking.solve.solution import SolverSettings
from tests.markets import Case, awkward_case, dense_policy, impact_of, solve


def ranked(shards, case, method):
    run = RankRun(shards, case.problem, PaperFigures)
    return run.solve(method, RANKING_METHODS[method], case.problem, SolverSettings())


def envy_of_each_item(x, case):
    """What each item would gain for each user, with the exposure of whichever other suits it best."""
    swapped = case.r.clip(min=0).T @ (x @ case.curve)
    return (swapped.max(axis=1) - swapped.diagonal()) / len(x)


@pytest.mark.parametrize("method", RANKING_METHODS)
@pytest.mark.parametrize("kind", ["forbidden", "short lists", "square", "ties"])
@pytest.mark.parametrize("sparse", [False, True])
def test_impact_envy_and_the_shares_better_and_worse_off_are_as_defined(method, kind, sparse, pool):
    case = awkward_case(kind, 0, sparse)
    result = ranked(shards := case.on(pool), case, method)
    record, x = result.record, dense_policy(shards, result.solution.policy)
    impact, uniform = impact_of(x, case), impact_of(solve(case, "uniform")[1], case)
    envy = envy_of_each_item(x, case)
    np.testing.assert_allclose(result.measured.totals.impact, [impact])
    assert (record.mean_max_envy, record.envy_items) == (pytest.approx(envy.mean()), len(envy))
    assert (record.better_off, record.worse_off) == ((impact > 1.1 * uniform).mean(), (impact < 0.9 * uniform).mean())
    assert mean_max_envy(shards, result.solution.policy, np.array([1, 3]), impact) == pytest.approx(envy[[1, 3]].mean())


@pytest.mark.parametrize("method", ["uniform", "block-ascent"])
@pytest.mark.parametrize("sparse", [False, True])
def test_envy_adds_up_over_shards_and_pieces(method, sparse, pool):
    r = np.random.default_rng(0).uniform(-0.1, 1, (4100, 150))
    case = replace(Case.of(np.where(r < 0, -1, r), positions=2), sparse=sparse)
    shards, envious = case.on(pool), np.array([0, 7, 149])
    policy = RANKING_METHODS[method].solve(shards, case.problem, SolverSettings(max_iter=3)).policy
    x = dense_policy(shards, policy)
    assert len(shards) == 2
    assert mean_max_envy(shards, policy, envious, impact_of(x, case)) == pytest.approx(
        envy_of_each_item(x, case)[envious].mean()
    )


def most_relevant_of_two(observed, pool):
    """One user and one position. In truth the two items are worth 5 and 3."""
    case = replace(Case.of(np.array([observed]), positions=1), truth=np.array([[5.0, 3.0]]))
    return ranked(case.on(pool), case, "max-relevance")


def test_a_forbidden_pair_has_no_true_relevance_to_envy_with(pool):
    assert most_relevant_of_two([-1.0, 2.0], pool).record.mean_max_envy == 0


def test_outcomes_are_measured_on_the_truth(pool):
    result = most_relevant_of_two([1.0, 2.0], pool)
    assert result.measured.totals.impact.tolist() == [[0, 2]]
    assert (result.record.user_utility, result.record.mean_max_envy) == (3, 2.5)
