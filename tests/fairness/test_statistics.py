from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fairrec_cli.fairness import distances as metrics
from fairrec_cli.fairness.transforms import by_group
from fairrec_cli.rating import bootstrap
from fairrec_cli.rating.events import Events
from fairrec_cli.rating.record import normal_interval


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(st.lists(st.lists(st.integers(0, 9) | st.floats(0, 9), min_size=1), min_size=2, max_size=4))
def test_ks_and_area_meet_scipy(groups):
    samples = [np.sort(np.array(group, float)) for group in groups]
    pairs, (small, second) = list(combinations(samples, 2)), sorted(map(len, samples))[:2]
    assert metrics.distances(samples).largest() == pytest.approx(
        {
            "ks": max(stats.ks_2samp(a, b, method="asymp").statistic for a, b in pairs),
            "cdf_area": max(stats.wasserstein_distance(a, b) for a, b in pairs),
            "ks_floor": 0.87 * np.sqrt(1 / small + 1 / second),
        }
    )


@given(st.lists(st.integers(0, 9), min_size=1), st.lists(st.integers(0, 9), min_size=1))
def test_the_cutoff_is_where_the_gap_is_widest(a, b):
    a, b = np.sort(a).astype(float), np.sort(b).astype(float)
    apart = metrics.distances([a, b])
    assert abs(np.mean(a > apart.cutoff[0, 1]) - np.mean(b > apart.cutoff[0, 1])) == pytest.approx(apart.ks[0, 1])


def test_resampling_weighs_whole_users():
    random = np.random.default_rng(0)
    user, residual = random.integers(30, size=400, dtype=np.int32), random.normal(size=400)
    weights = bootstrap.resample_users(30, 0)
    assert (weights.sum(axis=0) == 30).all()
    expected = [np.abs(np.repeat(residual, column[user])).mean() for column in weights.T]
    np.testing.assert_allclose(bootstrap.mae_draws(weights, user, residual), expected)


@pytest.mark.parametrize("shift", [0, 0.15, 0.8])
def test_intervals_cover_the_truth_about_as_often_as_they_claim(shift):
    """Scores are standard normal, half of their variance is the user's, and one group is shifted."""
    trials, users, each = 300, 300, 8
    user = np.repeat(np.arange(users, dtype=np.int32), each)
    group, covered = (user % 2).astype(np.uint8), np.zeros(3)
    for seed in range(trials):
        random = np.random.default_rng([1, seed])
        noise = (random.normal(size=users)[user] + random.normal(size=len(user))) / np.sqrt(2)
        scores, worse = noise + shift * group, noise + random.normal(0, 0.5, len(user))
        weights, samples = bootstrap.resample_users(users, seed), by_group(scores, group, 2)
        ks = metrics.distances(samples).largest()["ks"]
        draws, worse_draws = (bootstrap.mae_draws(weights, user, residual) for residual in (noise, worse))
        cdfs = bootstrap.resampled_cdfs(weights, Events(user, user, group, scores, users, users, 2), scores, samples)
        intervals = [
            bootstrap.ks_interval(cdfs, ks),
            normal_interval(np.abs(noise).mean(), draws),
            normal_interval(np.abs(worse).mean() - np.abs(noise).mean(), worse_draws - draws),
        ]
        mae = np.sqrt(2 / np.pi)
        truths = [2 * stats.norm.cdf(shift / 2) - 1, mae, mae * (np.sqrt(1.25) - 1)]
        covered += [low <= truth <= high for (low, high), truth in zip(intervals, truths, strict=True)]
    assert ((covered / trials > 0.915) & (covered / trials < 0.995)).all()
