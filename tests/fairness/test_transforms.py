import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp

from fairrec_cli.fairness.transforms import TRANSFORMS, ScoreMap, apply, by_group, weaken


def adjusted(method, scores, group, strength=1.0):
    return apply(weaken(TRANSFORMS[method](by_group(scores, group, group.max() + 1)), strength), scores, group)


def test_ldt_is_equation_6():
    random = np.random.default_rng(0)
    group = random.integers(3, size=500)
    scores = random.normal(group, 1 + group)
    expected = np.empty(500)
    for own in (group == index for index in range(3)):
        expected[own] = scores.std() / scores[own].std() * (scores[own] - scores[own].mean()) + scores.mean()
    np.testing.assert_allclose(adjusted("ldt", scores, group), expected)


def test_quantile_maps_equal_groups_onto_the_average_of_their_sorted_scores():
    scores, group = np.array([3.0, 1, 2, 10, 30, 20]), np.array([0, 0, 0, 1, 1, 1])
    np.testing.assert_allclose(adjusted("quantile", scores, group), [16.5, 5.5, 11, 5.5, 16.5, 11])
    np.testing.assert_allclose(adjusted("quantile", scores, group, 0.5), [9.75, 3.25, 6.5, 7.75, 23.25, 15.5])


def test_quantile_matches_shapes_that_ldt_cannot():
    random = np.random.default_rng(0)
    scores, group = np.r_[random.exponential(size=30_000), random.normal(size=9000)], np.repeat([0, 1], [30_000, 9000])
    ks = {name: ks_2samp(*np.split(adjusted(name, scores, group), [30_000])).statistic for name in TRANSFORMS}
    assert ks["quantile"] < 0.001 < 0.1 < ks["ldt"]


@pytest.mark.parametrize("method", TRANSFORMS)
@given(st.lists(st.tuples(st.integers(-20, 20), st.integers(0, 3)), min_size=2), st.sampled_from([0, 0.3, 1]))
def test_order_and_ties_within_a_group_are_kept(method, rows, strength):
    scores, group = np.array([row[0] / 10 for row in rows]), np.array([row[1] for row in rows])
    result = adjusted(method, scores, group, strength)
    assert np.isfinite(result).all()
    same = group[:, None] == group
    assert (np.sign(result[:, None] - result) == np.sign(scores[:, None] - scores))[same].all()
    assert strength or (result == scores).all()


@pytest.mark.parametrize("method", TRANSFORMS)
def test_a_group_without_spread_is_only_moved(method):
    maps = TRANSFORMS[method]([np.full(7, 0.1), np.arange(7.0)])
    np.testing.assert_allclose(maps[0](np.array([0.1, 1.1])), [1.55, 2.55])


def test_maps_meet_numpys_interpolation():
    random = np.random.default_rng(0)
    maps = [ScoreMap(*np.sort(random.normal(size=(2, size))), slope=size / 2) for size in (1, 2, 3, 64, 1000)]
    scores = np.concatenate([random.normal(0, 2, 5000), *(one.knots for one in maps)])
    group = random.integers(len(maps), size=len(scores))
    for index, one in enumerate(maps):
        inside = scores.clip(one.knots[0], one.knots[-1])
        expected = np.interp(inside, one.knots, one.values) + one.slope * (scores - inside)
        np.testing.assert_allclose(apply(maps, scores, group)[group == index], expected[group == index], atol=1e-12)
