"""Lists that are drawn from a policy are valid, and show each item at each position as often as it says."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom

from fairrec_cli.measure.impressions import Impressions
from fairrec_cli.papers.methods import RANKING_METHODS
from fairrec_cli.ranking.drawing import draw_by_rounding
from fairrec_cli.ranking.solve.solution import SolverSettings
from tests.markets import assert_feasible, awkward_case, dense_policy, gains_of

DRAWS = 1000


def test_rounding_a_cycle_draws_each_of_its_two_rankings_with_its_probability():
    users = 4000
    item, position = (np.tile(np.int32(column), users) for column in ([0, 0, 1, 1], [0, 1, 0, 1]))
    policy = Impressions(
        np.arange(users), 4 * np.arange(users + 1), item, position, np.tile([0.7, 0.3, 0.3, 0.7], users)
    )
    keys = np.random.default_rng(0).integers(2**64, size=users, dtype=np.uint64)
    lists = draw_by_rounding(policy, 2, keys).item.reshape(users, 2)
    assert (lists.sum(axis=1) == 1).all()
    assert (lists[:, 0] == 0).mean() == pytest.approx(0.7, abs=0.03)


@pytest.mark.parametrize("method", ["block-ascent", "sinkhorn", "exposure-fair", "max-relevance", "uniform"])
@pytest.mark.parametrize("kind", ["forbidden", "short lists", "square", "ties"])
def test_drawn_lists_are_valid_and_match_the_policy(method, kind, pool):
    case = awkward_case(kind)
    copies = replace(case, r=np.tile(case.r, (DRAWS, 1)))
    few, shards = case.on(pool), copies.on(pool)
    # Stopping early leaves a policy with many fractions, which is the harder case.
    solver, settings = RANKING_METHODS[method], SolverSettings(max_iter=4)
    original = solver.solve(few, case.problem, settings).policy
    if method == "uniform":
        policy = solver.solve(shards, case.problem, settings).policy
    else:
        policy = shards.adopt(few.gather(original).take(np.tile(np.arange(len(case.r)), DRAWS)))
    x, drawn = dense_policy(few, original), dense_policy(shards, lists := shards.draw(policy, seed=0))
    assert_feasible(drawn, copies)
    assert ((drawn == 0) | (drawn == 1)).all()
    counts = drawn.reshape(DRAWS, *x.shape).sum(axis=0)
    low, high = binom.interval(1 - 1e-7, DRAWS, x.clip(0, 1))
    assert ((low <= counts) & (counts <= high)).all() and not counts[x == 0].any()
    assert shards.add_up(lists).utility.sum() == pytest.approx(gains_of(counts, case).sum())
