"""Verdicts on groups of users: few false alarms, and no wrong all-clear."""

import numpy as np
import pytest
from scipy import stats

from fairrec_cli import evaluate
from fairrec_cli.measure.impressions import Impressions
from fairrec_cli.measure.totals import add_up
from fairrec_cli.measure.verdicts import ExposureByUser, Permutations, dependence_verdict, gap_verdict
from fairrec_cli.runtime.arrays import Categorical
from tests.measure.samples import list_metrics, lists_frame, numbered_population, random_lists, user_table

CURVE = np.array([1, 0.6, 0.5])


def groups_of(*sizes):
    return np.repeat(np.arange(len(sizes)), sizes)


def named(group):
    return Categorical(group, [f"g{code}" for code in range(group.max() + 1)])


def totals_of(group, lists, chosen=None):
    population = numbered_population(group, 40, chosen)
    return population, add_up(Impressions.from_lists(lists), population.users, CURVE)


def draw(random, users, taste=0):
    """Each user's three items of 40. Those with a `taste` above 0 lean to the first ten."""
    return (random.random((users, 40)) - np.outer(taste, np.arange(40) < 10)).argsort()[:, :3]


@pytest.mark.parametrize("sizes", [(25, 25), (60, 12, 3, 1)])
def test_false_alarms_stay_within_sampling_error_of_5_percent(pool, sizes):
    """All lists, and their rare hits, come from one source. Of 80 samples, 11 alarms are all but impossible."""
    random, group, alarms = np.random.default_rng(0), groups_of(*sizes), np.zeros(2)
    for seed in range(80):
        population, totals = totals_of(group, draw(random, len(group)), random.integers(40, size=len(group)))
        found = list_metrics(population, totals, CURVE, Permutations(seed, pool))
        has_hits = found.ndcg > 0  # without any, quality gets no verdict
        alarms += found.dependence_verdict.significant, has_hits and found.ndcg_gap_verdict.significant
    assert alarms.max() < 11


def test_equal_quality_with_unequal_spread_raises_no_more_alarms(pool):
    random, group = np.random.default_rng(0), groups_of(30, 300)
    samples = (0.5 + np.where(group, 0.03, 0.45) * random.uniform(-1, 1, 330) for _ in range(80))
    assert sum(gap_verdict(scores, named(group), Permutations(0, pool)).significant for scores in samples) < 11


def test_with_two_groups_p_agrees_with_scipy(pool):
    random, group = np.random.default_rng(1), groups_of(150, 250)
    for shift in (0, 0.02, 0.04):
        scores = random.beta(1, 3, 400) + shift * group
        expected = stats.ttest_ind(scores[group == 0], scores[group == 1], equal_var=False).pvalue
        error = np.sqrt(expected * (1 - expected) / 399)
        assert gap_verdict(scores, named(group), Permutations(0, pool)).p_value == pytest.approx(
            expected, abs=3 * error + 0.005
        )


def test_tiny_groups_hide_no_difference_between_large_ones(pool):
    random, group = np.random.default_rng(0), groups_of(1, 150, 2, 150, 5)
    lists = draw(random, len(group), taste=0.1 * (group == 3))
    population, totals = totals_of(
        group, lists, np.where(random.random(len(group)) < 0.25 + 0.3 * (group == 1), lists[:, 0], 39)
    )
    found = list_metrics(population, totals, CURVE, Permutations(0, pool))
    assert found.dependence_chance > 0.9
    assert (found.dependence_verdict.significant, found.dependence_verdict.pair) == (True, ("g1", "g3"))
    assert (found.ndcg_gap_verdict.significant, found.ndcg_gap_verdict.pair) == (True, ("g3", "g1"))
    assert found.ndcg_gap_verdict.too_small == ["g0", "g2", "g4"]


@pytest.mark.parametrize("sizes", [(20, 15, 10), (12, 10, 8, 7, 5, 3)])
def test_a_permutation_has_the_dependence_that_those_groups_would_have(sizes, monkeypatch):
    monkeypatch.setattr("fairrec_cli.measure.verdicts._CELLS_A_BLOCK", 42)
    random, group = np.random.default_rng(0), groups_of(*sizes)
    lists = draw(random, 45)
    lists[::4, 0] = 10**6  # outside the catalogue
    permuted = np.array([random.permutation(group) for _ in range(3)])
    apart, _ = ExposureByUser(totals_of(group, lists)[1], CURVE, group).compare(permuted, len(sizes))
    expected = [list_metrics(*totals_of(groups, lists), CURVE).dependence for groups in permuted]
    assert apart.max(axis=1) == pytest.approx(expected)


def test_dependence_that_is_high_by_chance_alone_is_not_called_a_difference():
    lists = lists_frame(**{f"u{user}": f"i{user}" for user in range(40)})
    (record,) = evaluate(lists, user_attributes=user_table(), sensitive="gender")
    assert record["dependence"] == record["dependence_chance"] == record["dependence_verdict"]["p_value"] == 1


def test_the_same_list_for_all_is_no_dependence(pool):
    population, totals = totals_of(groups_of(700, 31, 13), np.tile([4, 2, 9], (744, 1)))
    verdict, chance = dependence_verdict(totals, CURVE, population.user_group, Permutations(0, pool))
    assert (verdict.difference, chance, verdict.p_value) == (0, 0, 1)


def test_a_handful_of_users_is_too_few_to_tell(pool):
    population, totals = totals_of(groups_of(2, 2), np.array([[0, 1, 2]] * 2 + [[3, 4, 5]] * 2), np.zeros(4, int))
    found = list_metrics(population, totals, CURVE, Permutations(0, pool))
    for verdict in found.dependence_verdict, found.ndcg_gap_verdict:
        assert (verdict.significant, verdict.could_be, verdict.too_small) == (False, None, ["g0", "g1"])


def test_a_group_without_lists_is_left_out_of_dependence_but_not_of_quality(pool):
    group, lists = groups_of(30, 30, 30), np.tile([0, 1, 2], (90, 1))
    lists[group == 1] = -1
    found = list_metrics(*totals_of(group, lists, np.zeros(90, int)), CURVE, Permutations(0, pool))
    assert (found.dependence, found.ndcg_gap, found.ndcg_gap_verdict.pair[0]) == (0, 1, "g1")
    assert [one.users_without_list for one in found.user_groups] == [0, 30, 0]


def test_neither_the_order_of_rows_nor_jobs_changes_a_record():
    random = np.random.default_rng(0)
    lists, chosen, users = random_lists(random), random_lists(random)[["user", "item"]], user_table(40, "ABC")
    records = []
    for jobs in (1, 2):
        lists, chosen, users = (table.sample(frac=1, random_state=jobs) for table in (lists, chosen, users))
        (record,) = evaluate(lists, held_out=chosen, user_attributes=users, sensitive="gender", jobs=jobs)
        records.append(record | {"seconds": None})
    assert records[0] == records[1]


def test_without_a_hit_there_is_no_gap_and_no_verdict(pool):
    population, totals = totals_of(groups_of(30, 30), np.tile([0, 1, 2], (60, 1)), np.full(60, 39))
    found = list_metrics(population, totals, CURVE, Permutations(0, pool))
    assert (found.ndcg, found.ndcg_gap, found.ndcg_gap_verdict) == (0, None, None)


def test_few_hits_leave_room_for_a_gap_that_such_a_sample_would_often_miss(pool):
    """If 5% of a group of 50 scored 1, a sample would hold none of them 8% of the time."""
    scores = np.zeros(200)
    scores[[0, 199]] = 0.01
    assert gap_verdict(scores, named(groups_of(50, 150)), Permutations(0, pool)).could_be > 0.05


@pytest.mark.parametrize("few", [8, 14])
def test_among_pairs_tied_at_the_least_p_the_surest_is_named_and_not_the_widest(pool, few):
    random, group = np.random.default_rng(0), groups_of(few, 1500, 1500)
    scores = np.array([0.9, 0.4, 0.6])[group] + random.uniform(-0.1, 0.1, len(group))
    assert gap_verdict(scores, named(group), Permutations(0, pool)).pair == ("g1", "g2")
    _, totals = totals_of(group, draw(random, len(group), np.array([-1, 0.3, 0])[group]))
    assert dependence_verdict(totals, CURVE, named(group), Permutations(0, pool))[0].pair == ("g1", "g2")
