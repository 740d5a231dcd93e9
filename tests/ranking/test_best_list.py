"""`best_list` against every list that there is, and its selections against plain sorting."""

import itertools

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from fairrec_cli.measure.rules import Quota
from fairrec_cli.ranking.best_list import Choice, Top, best_list, best_of_each_kind, sort_leaders
from fairrec_cli.ranking.list_rules import list_rules
from fairrec_cli.runtime.arrays import Categorical

compiled_best_list, compiled_best_of_each_kind = numba.njit(best_list), numba.njit(best_of_each_kind)
compiled_sort_leaders = numba.njit(sort_leaders)


@given(st.integers(0, 10**6), st.integers(1, 6), st.sampled_from([0, 0.5, 0.9, 0.999]), st.booleans())
def test_the_list_keeps_its_floor_and_the_bound_is_the_best_mixtures_gain(seed, candidates, share, has_ties):
    random, curve = np.random.default_rng(seed), np.array([1.0, 0.6, 0.6])
    gain, relevance = random.normal(size=candidates), random.random(candidates)
    if has_ties:
        gain, relevance = gain.round(), np.ceil(2 * relevance)
    lists = np.array(list(itertools.permutations(range(candidates), min(candidates, 3))))
    gains, utilities = (values[lists] @ curve[:candidates] for values in (gain, relevance))
    least, chosen = share * utilities.max(), np.empty(3, np.int32)

    choice = Choice(np.arange(candidates), gain, relevance, random.permutation(candidates))
    reward, bound = compiled_best_list(choice, curve, least, None, chosen, Top.with_room(3))

    own = lists.tolist().index(chosen[:candidates].tolist())
    assert utilities[own] >= least - 1e-12
    assert bound == pytest.approx(-linprog(-gains, [-utilities], [-least], [np.ones(len(lists))], [1]).fun, abs=1e-9)
    assert gains[own] + reward * (utilities[own] - least) == pytest.approx(bound, abs=1e-9)


def test_a_floor_that_no_list_keeps_gives_the_most_useful_list():
    chosen, relevance = np.empty(2, np.int64), np.array([1.0, 3.0, 2.0])
    compiled_best_list(
        Choice(np.arange(3), -relevance, relevance, np.arange(3)),
        np.array([1.0, 0.5]),
        5.0,
        None,
        chosen,
        Top.with_room(2),
    )
    assert chosen.tolist() == [1, 2]


@pytest.mark.parametrize("count", [0, 7, 16, 33, 128])
def test_the_leaders_are_the_first_sixteen_of_a_stable_sort(count):
    keys, top = np.random.default_rng(count).integers(-5, 9, count).astype(float), Top.with_room(1)
    top.places[:count], top.keys[:count] = np.arange(count), keys
    best = np.argsort(-keys, kind="stable")[:16]
    compiled_sort_leaders(top, count)
    np.testing.assert_array_equal((top.places[: len(best)], top.keys[: len(best)]), (best, keys[best]))


@pytest.mark.parametrize("candidates", [3, 20, 33])
def test_without_a_floor_ties_go_to_the_earlier_and_hopeless_items_still_fill_the_list(candidates):
    random, chosen = np.random.default_rng(candidates), np.empty(3, np.int32)
    gain, order = random.integers(0, 3, candidates).astype(float), random.permutation(candidates)
    gain[order[:2]] = -np.inf
    choice = Choice(np.arange(candidates), gain, np.ones(candidates), order)
    compiled_best_list(choice, np.array([1.0, 0.6, 0.5]), 0.0, None, chosen, Top.with_room(3))
    np.testing.assert_array_equal(chosen, order[np.argsort(-gain[order], kind="stable")[:3]])


@pytest.mark.parametrize("size", [3, 10, 20])
@pytest.mark.parametrize("sellers", [2, 6, 50])
@pytest.mark.parametrize("count", [0, 12, 100, 200])
def test_the_best_under_a_cap_are_taken_greedily(count, sellers, size):
    random = np.random.default_rng(count + sellers)
    seller, barred = random.integers(0, sellers, 300), random.random(300) < 0.2
    items, keys = random.permutation(300)[:count].astype(np.int32), random.integers(0, 30, count).astype(float)
    units = Categorical(codes=seller, names=tuple(map(str, range(sellers))))
    cap = Quota(text="", unit=units, least=np.zeros(sellers), most=np.full(sellers, 2.0))
    rules = list_rules([cap], 300, size, 100)
    rules.found.place[:count], rules.found.key[:count] = np.arange(count), keys
    best = []
    for place in np.argsort(-keys, kind="stable"):
        if not barred[items[place]] and (seller[items[best]] == seller[items[place]]).sum() < 2 and len(best) < size:
            best.append(place)

    kept = compiled_best_of_each_kind(rules, items, barred, Top.with_room(size), count, size)

    np.testing.assert_array_equal([column[:kept] for column in rules.found], (best, items[best], keys[best]))
    assert not rules.offered.any()
