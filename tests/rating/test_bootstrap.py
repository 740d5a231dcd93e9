"""The bootstrap's kernels, and the paired test that rests on its draws."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from fairrec_cli.fairness.distances import distances
from fairrec_cli.fairness.transforms import by_group
from fairrec_cli.measure.paired import Resampled, paired_test
from fairrec_cli.rating import bootstrap
from fairrec_cli.rating.events import Events
from tests.samples import random_events


def test_the_bootstraps_kernels_count_as_numpy_does():
    events, random = random_events(groups=3, users=20, items=15), np.random.default_rng(0)
    scores, weights = events.rating.round(1), bootstrap.resample_users(events.users, 0)
    ends = np.sort(random.choice(scores, 255))
    expected = np.zeros((events.groups, 256, bootstrap.DRAWS), int)
    np.add.at(expected, (events.group, ends.searchsorted(scores, "right")), weights[events.user])
    np.testing.assert_array_equal(bootstrap.weighted_counts(weights, events, scores, ends), expected)


def test_a_draw_of_ks_is_the_ks_of_that_resample_to_within_a_bin():
    events = random_events()
    scores, weights = events.rating, bootstrap.resample_users(events.users, 0)
    draws = bootstrap.ks_draws(bootstrap.resampled_cdfs(weights, events, scores, by_group(scores, events.group, 2)))
    resamples = [np.repeat(np.arange(len(scores)), column[events.user]) for column in weights.T[:20]]
    expected = [stats.ks_2samp(*by_group(scores[rows], events.group[rows], 2)).statistic for rows in resamples]
    np.testing.assert_allclose(draws[:20], expected, atol=1 / 256)
    assert np.std(expected) > 5 / 256


@pytest.mark.parametrize(
    ("shifts", "least", "most"),
    [((0, 0), 0, 0.07), ((0.1, -0.1), 0, 0.07), ((0.8, -0.8), 0.01, 0.08), ((0.5, 0.65), 0.9, 1)],
    ids=["both at the floor", "equal near the floor", "equal far from it", "unequal"],
)
def test_the_paired_test_of_ks_keeps_its_level_and_finds_a_real_difference(shifts, least, most):
    """Two methods' scores are normal and alike, half of their variance is the user's, and each shifts one group."""
    trials, users = 200, 300
    user = np.repeat(np.arange(users, dtype=np.int32), 8)
    group, weights = (user % 2).astype(np.uint8), bootstrap.resample_users(users, 0)
    random = np.random.default_rng(0)

    def noise():
        return (random.normal(size=users)[user] + random.normal(size=len(user))) / np.sqrt(2)

    def record(scores):
        samples, events = by_group(scores, group, 2), Events(user, user, group, scores, users, users, 2)
        draws = bootstrap.ks_draws(bootstrap.resampled_cdfs(weights, events, scores, samples))
        return SimpleNamespace(ks=distances(samples).largest()["ks"], ks_draws=draws)

    found = 0
    for _ in range(trials):
        common = 0.975 * noise()
        first, second = (record(common + 0.222 * noise() + shift * group) for shift in shifts)
        found += (
            paired_test(*([Resampled.by_bootstrap(one.ks, one.ks_draws)] for one in (first, second))).p_value < 0.05
        )
    assert least <= found / trials <= most
