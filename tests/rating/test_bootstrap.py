"""The bootstrap's kernels, and the paired test that rests on its draws."""

import numpy as np
from scipy import stats

from fairrec_cli.fairness.transforms import by_group
from fairrec_cli.rating import bootstrap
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
