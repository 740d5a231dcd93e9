"""Intervals cover known answers as often as they claim, in seeded simulations, or are not given."""

import numpy as np
import pytest
from scipy import stats

from fairrec_cli.measure.gini_change import PARCELS, Parcels, gini_change, gini_change_interval
from fairrec_cli.measure.inequality import gini
from fairrec_cli.measure.intervals import (
    UserRatio,
    change_interval,
    mean_interval,
    ratio_interval,
    relative_change,
    stands_out,
)


def of_users(amount, base=None, first=0):
    return UserRatio(first + np.arange(len(amount)), np.asarray(amount, float), base)


def covered(intervals, truth):
    """Return the share of the intervals that hold the truth, among those that are given."""
    return np.mean([found[0] <= truth <= found[1] for found in intervals if found])


def simulated_ndcg(random, users, hit_rate, kept, redrawn=0.4):
    """Return old and new scores for 1,000 samples. Users differ, and a new list has some positions drawn again."""
    chance = hit_rate * random.gamma(2, 0.5, (1000, users, 1)).clip(max=4)
    old = random.random((1000, users, 5)) < chance
    new = np.where(random.random(old.shape) > redrawn, old, random.random(old.shape) < kept * chance)
    mean_chance = hit_rate * stats.gamma(2, scale=0.5).expect(lambda scale: min(scale, 4))
    discounts = 1 / np.log2(np.arange(2, 7))
    weights = discounts / discounts.sum()
    return old @ weights, new @ weights, mean_chance, redrawn * (kept - 1)


@pytest.mark.parametrize(("users", "hit_rate"), [(30, 0.2), (300, 0.01), (300, 0.2)])
def test_paired_scores(users, hit_rate):
    old, new, mean, change = simulated_ndcg(np.random.default_rng(users), users, hit_rate, kept=0.7)
    changes = [change_interval(*map(of_users, pair)) for pair in zip(new, old, strict=True)]
    assert 0.92 <= covered(map(mean_interval, old), mean) <= 0.98
    assert 0.92 <= covered(changes, change) <= 0.98


@pytest.mark.parametrize(("redrawn", "most_given"), [(0.01, 0), (0.05, 0.01), (0.2, 1)])
def test_where_only_a_few_users_differ_there_is_no_interval(redrawn, most_given):
    """Of 300 users, about 1, 4 and 14 differ."""
    old, new, _, change = simulated_ndcg(np.random.default_rng(0), 300, 0.05, kept=0, redrawn=redrawn)
    given = list(filter(None, (change_interval(*map(of_users, pair)) for pair in zip(new, old, strict=True))))
    assert len(given) <= most_given * 1000
    assert most_given < 1 or (len(given) > 800 and covered(given, change) >= 0.92)


def simulated_clicks(random, users, spread, shape):
    """Return users' impressions, of 10 a visit, and their keenness, whose mean is 1."""
    return 10 * np.ceil(random.lognormal(0.5, spread, users)), random.gamma(shape, 1 / shape, users).clip(max=20)


@pytest.mark.parametrize(("spread", "shape"), [(0.5, 2), (1, 0.5), (1.5, 2)])
@pytest.mark.parametrize(("control", "shared"), [(300, 0), (3000, 0), (300, 150), (300, 300)])
def test_click_rates_of_users_who_differ_and_come_unevenly_often(spread, shape, control, shared):
    """The second arm has 300 users, and is broken: its click rate is 1.41% against 3.75%."""
    random, (before, after) = np.random.default_rng(0), (0.0375, 0.0141)
    visits = simulated_clicks(random, 2_000_000, spread, shape)[0].mean()
    found = {"rate": [], "each": [], "rate change": [], "each change": []}
    for _ in range(1000):
        shown, keenness = simulated_clicks(random, control + 300 - shared, spread, shape)
        arms = [
            of_users(random.binomial(shown[users].astype(int), rate * keenness[users]), shown[users], users.start)
            for users, rate in ((slice(control - shared, None), after), (slice(0, control), before))
        ]
        per_user = [UserRatio(arm.user, arm.amount) for arm in arms]
        intervals = (
            ratio_interval(arms[0]),
            ratio_interval(per_user[0]),
            change_interval(*arms),
            change_interval(*per_user),
        )
        for key, interval in zip(found, intervals, strict=True):
            found[key].append(interval)
    truths = after, after * visits, after / before - 1, after / before - 1
    for (key, intervals), truth in zip(found.items(), truths, strict=True):
        assert all(intervals) and 0.92 <= covered(intervals, truth) <= 0.98, key
    assert np.mean([high < 0 for _, high in found["rate change"]]) > 0.95


def test_an_arm_without_any_click_is_found():
    """Were clicks as likely as the upper end says, a sample would have none about one time in forty."""
    old = of_users(np.arange(1000) < 50, np.full(1000, 10.0))
    low, high = change_interval(of_users(np.zeros(1000), np.full(1000, 10.0), first=1000), old)
    assert low == -1 and stats.poisson.pmf(0, 50 * (1 + high)) == pytest.approx(0.025)


def test_the_interval_of_two_large_proportions_is_the_textbooks():
    new, old = of_users(np.arange(50_000) < 1500), of_users(np.arange(80_000) < 3000, first=50_000)
    expected = stats.contingency.relative_risk(1500, 50_000, 3000, 80_000).confidence_interval()
    assert change_interval(new, old) == pytest.approx([end - 1 for end in expected], abs=2e-4)


def simulated_parcels(random, users, items, steepness, visits, parcel=None, like=None):
    """Return the parcels of lists of 10, and the lists. Those that are `like` others have 3 positions drawn again."""
    chances = np.cumsum(1 / np.arange(1, items + 1) ** steepness)
    lists = chances.searchsorted(random.random((users, 10)) * chances[-1])
    lists = lists if like is None else np.where(random.random(lists.shape) < 0.3, lists, like)
    worth = visits[:, None] / np.log2(np.arange(2, 12))
    exposure = np.bincount((parcel[:, None] * items + lists).ravel(), worth.ravel(), PARCELS * items)
    return Parcels(
        exposure.reshape(PARCELS, items), np.arange(items), items, np.bincount(parcel, minlength=PARCELS)
    ), lists


@pytest.mark.parametrize(
    ("items", "control", "is_paired"), [(60, 300, False), (1000, 300, False), (1000, 300, True), (1000, 2700, False)]
)
def test_a_change_in_gini(items, control, is_paired):
    """The truth is the change for 300 users an arm. With 1,000 items, most are shown once or never."""
    random = np.random.default_rng(0)

    def sample(users):
        who = np.ceil(random.lognormal(0.5, 1, users)), random.integers(PARCELS, size=users)
        old, lists = simulated_parcels(random, users, items, 1.2, *who)
        who = who if is_paired else (np.ceil(random.lognormal(0.5, 1, 300)), random.integers(PARCELS, size=300))
        return old, simulated_parcels(random, 300, items, 0.7, *who, like=lists if is_paired else None)[0]

    before, after = np.mean([[gini(side.exposure.sum(axis=0)) for side in sample(300)] for _ in range(400)], axis=0)
    intervals = [gini_change_interval(gini_change(*sides), *sides) for sides in (sample(control) for _ in range(800))]
    assert all(intervals) and 0.92 <= covered(intervals, after / before - 1) <= 0.98


def test_too_little_data_never_gives_a_sure_answer():
    assert mean_interval(np.zeros(1)) is None
    assert mean_interval(np.zeros(20))[1] > 0.1
    assert mean_interval(np.ones(20))[0] < 0.9
    ones, zeros = of_users(np.ones(50)), of_users(np.zeros(50))
    assert relative_change(ones, zeros) is change_interval(ones, zeros) is change_interval(ones, ones) is None
    assert ratio_interval(ones) is ratio_interval(of_users(np.arange(50) < 9)) is None
    assert change_interval(of_users([1, 0, 2], first=50), of_users(np.arange(50))) is None


def test_an_interval_is_refused_for_scores_that_it_does_not_hold_for():
    with pytest.raises(ValueError, match="from 0 to 1"):
        mean_interval(np.array([0.0, 2.0, 3.0]))


@pytest.mark.parametrize("groups", [2, 3, 7])
def test_the_groups_that_lie_furthest_apart_stand_out_by_chance_about_one_time_in_twenty(groups):
    spreads = np.ptp(np.random.default_rng(0).normal(size=(4000, groups)), axis=1)
    assert 0.03 < np.mean([stands_out(spread, (1.96, 1.96), groups) for spread in spreads]) < 0.06
