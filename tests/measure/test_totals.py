"""Totals are the same however the users are split, and so is every figure that follows from them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairrec_cli.data.pairs import Pairs
from fairrec_cli.measure.engine import measure
from fairrec_cli.measure.impressions import Impressions
from fairrec_cli.measure.inputs import MetricInputs
from fairrec_cli.measure.metrics import ListMetrics, UtilityMetrics
from fairrec_cli.measure.totals import ROWS_IN_CACHE, Totals, add_up
from fairrec_cli.runtime.results import to_json
from tests.measure.samples import assert_same_totals, flattened, list_metrics, numbered_population

ITEMS, CURVE = 6, np.array([1, 0.6, 0.5])


def random_log(random, users, is_policy):
    """Return a population, its lists and each user's best utility.

    A user may have no group, no held-out rows and nothing to gain, and several lists or none. Lists may have gaps and
    repeats, and may be empty.
    """
    population = numbered_population(np.append([0, 1], random.integers(-1, 2, users - 2)), ITEMS)
    held_out = Pairs.of(*np.nonzero(random.random((users, ITEMS + 1)) < 0.2), users)
    padded = random.integers(-3, ITEMS, (random.integers(1, 2 * users), len(CURVE)))
    shown = Impressions.from_lists(padded)
    earlier = np.tril(padded[:, :, None] == padded[:, None, :], -1).any(axis=2)
    shown = replace(
        shown,
        user=random.integers(users, size=len(padded)),
        probability=random.random(len(shown.item)) if is_policy else None,
        relevance=random.random(len(shown.item)),
        repeat=earlier[padded >= 0],
    )
    return replace(population, held_out=held_out), shown, random.integers(3, size=users) * CURVE.sum()


def totals_of_some(members, population, shown, best):
    """Add up only these users, numbered from 0 as a shard's are."""
    place = np.full(len(best), -1)
    place[members] = np.arange(len(members))
    own = shown.take(np.flatnonzero(place[shown.user] >= 0))
    return add_up(replace(own, user=place[own.user]), population.users.take(members), CURVE, best[members])


def figures_of(totals, population):
    inputs = MetricInputs(totals, population, CURVE)
    return flattened(to_json(measure(ListMetrics, inputs) | measure(UtilityMetrics, inputs)))


@given(st.lists(st.integers(0, 3), min_size=2, max_size=12), st.integers(0, 1000), st.booleans())
def test_merging_the_totals_of_any_split_of_the_users_equals_adding_up_all_at_once(part_of_user, seed, is_policy):
    random = np.random.default_rng(seed)
    population, shown, best = random_log(random, len(part_of_user), is_policy)
    best[0] = CURVE.sum()
    split = [random.permutation(np.flatnonzero(np.equal(part_of_user, part))) for part in sorted(set(part_of_user))]
    merged = Totals.merge([totals_of_some(members, population, shown, best) for members in split])
    whole = add_up(shown, population.users, CURVE, best)
    assert_same_totals(merged, whole)
    assert figures_of(merged, population) == pytest.approx(figures_of(whole, population), abs=2e-5)


def test_users_of_whom_none_has_a_list_score_0():
    population = numbered_population([0, 1], ITEMS, np.array([0, 1]))
    totals = add_up(Impressions.from_lists(np.empty((0, len(CURVE)), int)), population.users, CURVE)
    found = list_metrics(population, totals, CURVE)
    assert (found.users_without_list, found.ndcg, found.item_gini) == (2, 0, None)


@pytest.mark.parametrize("rows_at_once", [4, ROWS_IN_CACHE])
@pytest.mark.parametrize("is_policy", [False, True])
def test_totals_are_the_plain_sums(is_policy, rows_at_once, monkeypatch):
    monkeypatch.setattr("fairrec_cli.measure.totals.ROWS_IN_CACHE", rows_at_once)
    population, shown, best = random_log(np.random.default_rng(0), 40, is_policy)
    group, lists = population.user_group.codes, np.bincount(shown.user, minlength=40).clip(min=1)
    (exposure, impact), (utility, repeats) = np.zeros((2, 3, ITEMS)), np.zeros((2, 3))
    for row, user in enumerate(shown.row_user):
        attention = CURVE[shown.position[row]] * shown.row_probability[row]
        exposure[group[user], shown.item[row]] += attention
        impact[group[user], shown.item[row]] += attention * shown.relevance[row]
        utility[group[user]] += attention * shown.relevance[row] / lists[user]
        repeats[group[user]] += shown.repeat[row]
    totals = add_up(shown, population.users, CURVE, best)
    assert repeats.any() and lists.max() > 1
    for name, expected in {"exposure": exposure, "impact": impact, "utility": utility, "repeats": repeats}.items():
        np.testing.assert_allclose(getattr(totals, name), expected, err_msg=name)
    assert totals.lists.tolist() == [lists[group == code].sum() for code in (0, 1, -1)]
    assert totals.users_without_list.sum() == 40 - len(set(shown.row_user))
