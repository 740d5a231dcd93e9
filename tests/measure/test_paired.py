"""The paired test keeps its level whether the noise is the users' or the seeds', and Holm's correction is Holm's."""

import numpy as np
import pytest
from scipy.stats import ttest_rel

from fairrec_cli.measure.paired import Difference, Resampled, correct_together, paired_test


def mean_of(values, parts=50):
    by_part = values.reshape(parts, -1).sum(axis=1)
    return Resampled.by_jackknife(values.mean(), (by_part.sum() - by_part) / (len(values) - len(values) / parts))


def test_with_one_seed_it_is_the_t_test_over_users():
    first, second = np.random.default_rng(0).normal(size=(2, 200))
    found = paired_test([mean_of(first + 0.15, 200)], [mean_of(second, 200)])
    assert found.p_value == pytest.approx(ttest_rel(first + 0.15, second).pvalue, rel=0.05)


def test_seeds_that_change_nothing_add_no_certainty():
    first, second = map(mean_of, np.random.default_rng(0).normal(size=(2, 200)))
    assert paired_test([first] * 9, [second] * 9) == pytest.approx(paired_test([first], [second]))


@pytest.mark.parametrize("of_seeds", [0, 0.05, 1])
def test_no_difference_is_found_at_most_one_time_in_twenty(of_seeds):
    random = np.random.default_rng(1)

    def method():
        users = random.exponential(size=500)
        return [mean_of(users + of_seeds * random.normal()) for _ in range(3)]

    found = np.mean([paired_test(method(), method()).p_value < 0.05 for _ in range(600)])
    assert 0.02 < found < 0.075


def test_holm_on_a_case_worked_out_on_paper():
    found = correct_together({key: Difference(1, p) for key, p in enumerate([0.04, 0.01, None, 0.03, 0.6])})
    assert [one.p_corrected for one in found.values()] == pytest.approx([0.09, 0.04, None, 0.09, 0.6])
    assert [one.is_beyond_chance for one in found.values()] == [False, True, False, False, False]
    assert correct_together({}) == {}
