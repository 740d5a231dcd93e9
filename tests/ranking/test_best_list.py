"""`best_list` against every list that there is."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from fairrec_cli.ranking.best_list import Choice, Top, best_list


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
    reward, bound = best_list(choice, curve, least, None, chosen, Top.with_room(3))

    own = lists.tolist().index(chosen[:candidates].tolist())
    assert utilities[own] >= least - 1e-12
    assert bound == pytest.approx(-linprog(-gains, [-utilities], [-least], [np.ones(len(lists))], [1]).fun, abs=1e-9)
    assert gains[own] + reward * (utilities[own] - least) == pytest.approx(bound, abs=1e-9)


def test_a_floor_that_no_list_keeps_gives_the_most_useful_list():
    chosen, relevance = np.empty(2, np.int64), np.array([1.0, 3.0, 2.0])
    best_list(
        Choice(np.arange(3), -relevance, relevance, np.arange(3)),
        np.array([1.0, 0.5]),
        5.0,
        None,
        chosen,
        Top.with_room(2),
    )
    assert chosen.tolist() == [1, 2]
