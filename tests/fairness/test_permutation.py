"""The test behind the verdict: its level, its power, and its agreement with SciPy."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats

import fairrec_cli as fr
from benchmarks.verdicts import GROUPS, SHIFTS, alarm_rate, power_without_and_with_tiny_groups, simulated_scores
from fairrec_cli.fairness import permutation
from fairrec_cli.fairness.significance import PERMUTATIONS, judge_pairs, single_test, together


def plausible(rate, trials, truth=0.05):
    """Whether a rate is within three standard errors of the truth."""
    return abs(rate - truth) <= 3 * np.sqrt(truth * (1 - truth) / trials)


@pytest.mark.parametrize(("units", "groups"), [(40, 3), (10_000, 2), (10_000, 6), (10_000, 7)])
def test_each_permutation_counts_whole_units_both_busy_and_quiet(units, groups):
    random = np.random.default_rng(0)
    sizes, labels = random.integers(1, 9, units), random.integers(groups, size=(21, units), dtype=np.uint8)
    bins = random.integers(32, size=sizes.sum(), dtype=np.uint16)
    counts, squares = permutation.count_permuted(labels, np.r_[0, sizes.cumsum()], bins, (groups, 32))
    for group, own_counts, own_squares in zip(labels, counts, squares, strict=True):
        assert (own_counts.ravel() == np.bincount(32 * group.repeat(sizes).astype(int) + bins, None, 32 * groups)).all()
        assert (own_squares == np.bincount(group, sizes**2)).all()


def test_ks_from_counts_meets_scipy():
    counts = np.random.default_rng(0).integers(1, 9, size=(1, 4, 6))
    samples = [np.repeat(np.arange(6), own) for own in counts[0]]
    expected = [stats.ks_2samp(a, b).statistic for a, b in combinations(samples, 2)]
    np.testing.assert_allclose(permutation.ks_and_error(counts, counts.sum(axis=2), 0)[0][0], expected)


@pytest.mark.parametrize("middle", [-9, 0, 9])
def test_a_heap_of_ties_leaves_cutoffs_for_the_rare_scores(middle):
    rare = np.random.default_rng(0).normal(middle, size=1000)
    cuts = permutation.cutoffs([np.sort(np.r_[np.zeros(200_000), rare])], 256)
    assert len(cuts) < 256 and np.bincount(cuts.searchsorted(rare)).max() <= 10
    assert (np.diff(cuts) > 0).all() and cuts.searchsorted(0) not in cuts.searchsorted(rare)


def test_whichever_draw_is_the_observed_one_at_most_5_percent_raise_an_alarm():
    """That is what makes the level exact. The figures have ties, unlike scales, and one that never varies."""
    random = np.random.default_rng(0)
    figures = np.c_[random.random(100), 50 * random.random(100), random.poisson(0.1, 100), np.ones(100)]
    small = np.array([False, False, True, True])
    p_values = [judge_pairs(np.roll(figures, -first, axis=0), small).p_value for first in range(100)]
    assert 3 <= np.sum(np.array(p_values) <= 0.05) <= 5


def test_a_real_difference_stands_out_among_more_tests_than_there_are_draws():
    figures = np.abs(np.random.default_rng(0).normal(size=(100, 10, 1 + PERMUTATIONS)))
    figures[7, 3, 0] = 7
    p_values = together([together([single_test(one) for one in family]) for family in figures]).p_values
    assert np.flatnonzero(p_values <= 0.05).tolist() == [73]


@pytest.mark.parametrize("kind", SHIFTS)
def test_false_alarms_are_as_rare_as_claimed(kind):
    """Coarse scores leave few p-values to be had, so there the rate may be lower."""
    rates = [alarm_rate(kind, users, [0] * len(users), 60, most_rows=3) for users in GROUPS.values()]
    assert all(plausible(rate, 60) for rate in rates)
    assert plausible(np.mean(rates), 180) or (kind != "continuous" and np.mean(rates) < 0.05)


@pytest.mark.parametrize("kind", SHIFTS)
def test_tiny_groups_cost_little_power(kind):
    alone, joined = power_without_and_with_tiny_groups(kind, 50)
    assert 0.25 < alone < 0.85 and alone - joined <= 0.1


def test_false_alarms_stay_rare_where_one_groups_users_have_far_more_rows():
    alarms = []
    user = np.repeat(np.arange(60), np.where(np.arange(60) < 20, 2, 30))
    for seed in range(80):
        random = np.random.default_rng(seed)
        score = (0.3 * random.normal(size=60)[user] + random.normal(size=len(user))).round(1)
        alarms.append(fr.audit({"user": user, "g": user < 20, "score": score}, "g", seed=seed)["significant"])
    assert plausible(np.mean(alarms), 80)


def test_false_alarms_stay_rare_over_crossed_features_and_over_slices():
    """Users and items both have effects of their own, so that rows are far from independent."""
    user, item = np.divmod(np.arange(24 * 24), 24)
    table = {"user": user, "item": item, "gender": user % 2, "genre": item % 2, "shelf": item % 8}
    crossed, sliced = [], []
    for seed in range(50):
        random = np.random.default_rng(seed)
        table["score"] = (random.normal(size=24)[user] + random.normal(size=24)[item]).round()
        crossed.append(fr.audit(table, ["gender", "genre"], seed=seed)["significant"])
        table["score"] = random.normal(size=len(user)).round(1)
        sliced.append(any(part["significant"] for part in fr.audit(table, "gender", by="shelf", seed=seed)["slices"]))
    assert plausible(np.mean(crossed), 50) and plausible(np.mean(sliced), 50)


def test_two_alike_groups_are_not_told_apart_because_a_third_is_unlike_both():
    audits = [fr.audit(simulated_scores("binary", (40, 40, 400), (0, 0, -3), seed), "group") for seed in range(40)]
    assert all(audit["significant"] for audit in audits)
    assert sum(audit["pairs"][0]["significant"] for audit in audits) <= 4


@pytest.mark.parametrize(
    ("kind", "users", "shift", "true_ks"),
    [
        ("continuous", (40, 40), 0.4, 2 * stats.norm.cdf(0.2) - 1),
        ("rare", (15, 100), 1.0, stats.norm.sf(1) - stats.norm.sf(2)),
    ],
)
def test_the_gap_that_could_have_been_missed_covers_the_true_one(kind, users, shift, true_ks):
    tables = (simulated_scores(kind, users, (shift, 0), seed, 3) for seed in range(40))
    bounds = np.array([fr.audit(table, "group")["ks_bound"] for table in tables])
    assert np.mean(bounds >= true_ks) >= 0.95 and np.median(bounds) < true_ks + 0.4


@pytest.mark.parametrize("sizes", [(6, 9), (60, 45), (900, 300), (9000, 7000)])
def test_p_meets_scipys_exact_test(sizes):
    for seed in range(3):
        random = np.random.default_rng(seed)
        a, b = random.normal(2 / np.sqrt(sizes[1]), size=sizes[0]), random.normal(size=sizes[1])
        expected = stats.ks_2samp(a, b, method="exact").pvalue
        found = fr.audit(np.r_[a, b], np.repeat(["a", "b"], sizes), seed=seed)["p_value"]
        assert abs(found - expected) <= 3 * np.sqrt(expected * (1 - expected) / PERMUTATIONS) + 1 / PERMUTATIONS


@pytest.mark.parametrize(("size", "ones"), [(50, (20, 29)), (20_000, (9, 3))])
def test_p_meets_fishers_test_on_binary_scores(size, ones):
    expected = stats.fisher_exact([ones, [size - count for count in ones]]).pvalue
    scores = np.concatenate([np.arange(size) < count for count in ones]).astype(float)
    assert plausible(fr.audit(scores, np.repeat(["a", "b"], size))["p_value"], PERMUTATIONS, expected)


@pytest.mark.parametrize("rare", [np.ones(140), np.linspace(1, 2, 140), np.linspace(-2, -1, 400)])
@pytest.mark.parametrize("rows_each", [1, 4])
def test_rare_scores_in_one_group_are_seen(rare, rows_each):
    score = np.r_[rare, np.zeros(40_000 - len(rare))]
    audit = fr.audit({"score": score, "g": np.repeat(["F", "M"], 20_000), "user": np.arange(40_000) // rows_each}, "g")
    assert audit["p_value"] <= 0.01 and audit["ks"] == pytest.approx(len(rare) / 20_000)


def test_a_gap_between_two_cutoffs_is_seen():
    """Each group has the same scores, but for a narrow run that lies a hair higher in one."""
    plain = np.linspace(0, 1, 200_000)
    run = np.abs(plain - 0.5059) < 0.0018
    scores = np.r_[np.where(run, 0.505 + plain / 1e6, plain), np.where(run, 0.506 + plain / 1e6, plain)]
    user = np.r_[np.arange(200_000) % 500, 500 + np.arange(200_000) % 500]
    assert fr.audit({"score": scores, "user": user, "g": user < 500}, "g")["significant"]
