"""Users in shards and pieces add up, and are gathered, just as if they were in one."""

from dataclasses import replace

import numpy as np
import pytest

from fairrec_cli.data.pairs import Pairs
from fairrec_cli.measure.totals import add_up
from fairrec_cli.ranking.relevance import pieces_of
from fairrec_cli.ranking.solve import SOLVERS
from fairrec_cli.ranking.solve.solution import SolverSettings
from fairrec_cli.ranking.uniform import uniform_rows, uniform_totals
from tests.markets import KINDS, Case, as_relevance, awkward_case, best_utilities, dense_policy, gains_of, solve
from tests.measure.samples import assert_same_totals, numbered_population


@pytest.mark.parametrize("method", ["uniform", "block-ascent"])
@pytest.mark.parametrize("sparse", [False, True])
def test_totals_by_user_and_group_add_up_over_shards_and_pieces(method, sparse, pool):
    r = np.random.default_rng(0).uniform(-0.05, 1, (4100, 280))
    case = replace(Case.of(np.where(r < 0, -1, r), positions=2), sparse=sparse).with_groups(3)
    shards = case.on(pool)
    assert shards(lambda shard: len(shard.pieces)) == [2, 2]
    policy = SOLVERS[method].solve(shards, case.problem, SolverSettings(max_iter=3)).policy
    x, totals = dense_policy(shards, policy), shards.add_up(policy)
    member, gains = np.eye(4)[case.user_group.codes].T, gains_of(x, case)
    np.testing.assert_allclose(totals.exposure, member @ (x @ case.curve))
    np.testing.assert_allclose(totals.impact, member @ gains)
    np.testing.assert_allclose(totals.utility, member @ gains.sum(axis=1))
    kept = gains.sum(axis=1) / best_utilities(case.r, case.curve)
    np.testing.assert_allclose(np.sort(np.concatenate(totals.kept)), np.sort(kept))


@pytest.mark.parametrize("jobs", [1, 3])
def test_shards_give_each_user_their_own_most_relevant_items(jobs):
    r = np.random.default_rng(0).random((8201, 12))
    x = solve(Case.of(r, positions=3), "max-relevance", jobs)[1]
    assert (x.argmax(axis=1) == np.argsort(-r)[:, :3]).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("on_truth", [False, True])
def test_the_uniform_policys_closed_form_is_what_its_rows_add_up_to(kind, sparse, on_truth, monkeypatch):
    monkeypatch.setattr("fairrec_cli.ranking.relevance._VALUES_PER_PIECE", 16)
    case, random = awkward_case(kind), np.random.default_rng(0)
    r, curve, relevance = case.r, case.curve, as_relevance(case.r, sparse)
    truth = np.where(r < 0, -1, random.random(r.shape)) if on_truth else r
    # The last two held-out items are outside the catalogue, and the group -1 is none.
    held_out = Pairs.of(*np.nonzero(random.random((len(r), r.shape[1] + 2)) < 0.2), len(r))
    population = numbered_population(1 - np.arange(len(r)) % 3, r.shape[1])
    users, best = replace(population, held_out=held_out).users, best_utilities(r, curve)
    rows = uniform_rows(relevance.read(), len(curve))
    expected = add_up(replace(rows, relevance=truth[rows.row_user, rows.item]), users, curve, best)
    found = uniform_totals(pieces_of(relevance), users, curve, best, as_relevance(truth, sparse) if on_truth else None)
    assert_same_totals(found, replace(expected, rows=[]))
