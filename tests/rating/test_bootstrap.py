"""The bootstrap's kernels."""

import numpy as np

from fairrec_cli.rating import bootstrap
from tests.samples import random_events


def test_the_bootstraps_kernels_count_as_numpy_does():
    events, random = random_events(groups=3, users=20, items=15), np.random.default_rng(0)
    scores, weights = events.rating.round(1), bootstrap.resample_users(events.users, 0)
    ends = np.sort(random.choice(scores, 255))
    expected = np.zeros((events.groups, 256, bootstrap.DRAWS), int)
    np.add.at(expected, (events.group, ends.searchsorted(scores, "right")), weights[events.user])
    np.testing.assert_array_equal(bootstrap.weighted_counts(weights, events, scores, ends), expected)
