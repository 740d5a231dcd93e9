"""`Impressions` and `Pairs` against plain Python. Lists may be empty, and there may be no rows at all."""

from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fairrec_cli.data.pairs import Pairs
from fairrec_cli.measure.impressions import Impressions
from fairrec_cli.runtime.arrays import offsets_of

USERS, ITEMS, CURVE = 4, 6, np.array([1, 0.5, 0.25])
users, items, positions = (st.integers(0, count - 1) for count in (USERS, ITEMS, len(CURVE)))
shares = st.sampled_from([0.0, 0.25, 1.0])
rows = st.tuples(items, positions, shares, shares, st.booleans())
"""The item, position, probability, relevance and whether it is a repeat."""
some_lists = st.lists(st.tuples(users, st.lists(rows, max_size=4)), max_size=6)
some_pairs = st.lists(st.tuples(users, items), max_size=15)
some_places = st.lists(st.integers(0, 5), max_size=6)
NO_ROWS = [(0, []), (2, [])]


def columns_of(table, *types):
    return [np.array([row[place] for row in table], kind) for place, kind in enumerate(types)]


def impressions(lists):
    user, sizes = np.array([user for user, _ in lists], int), np.array([len(own) for _, own in lists], int)
    table = [row for _, own in lists for row in own]
    return Impressions(user, offsets_of(sizes), *columns_of(table, np.int32, np.int32, float, float, bool))


def plain(shown):
    """Return each list's user and rows, with whichever columns there are."""
    columns = shown.item, shown.position, shown.probability, shown.relevance, shown.repeat
    table = list(zip(*(column.tolist() for column in columns if column is not None), strict=True))
    assert (shown.offsets[0], shown.offsets[-1]) == (0, len(table))
    return [(user, table[slice(*ends)]) for user, ends in zip(shown.user, pairwise(shown.offsets), strict=True)]


@given(st.lists(st.lists(st.integers(-1, ITEMS), min_size=3, max_size=3), max_size=5))
@example([[-1, -1, -1]])
def test_padded_lists_lose_their_padding_and_keep_their_gaps(padded):
    shown = Impressions.from_lists(np.array(padded, int).reshape(-1, 3))
    assert plain(shown) == [
        (user, [(item, place) for place, item in enumerate(own) if item >= 0]) for user, own in enumerate(padded)
    ]
    assert shown.row_probability.tolist() == [1] * len(shown.item)
    assert shown.weigh(CURVE).tolist() == [CURVE[place] for place in shown.position]


@given(st.lists(st.tuples(users, items, positions, shares), max_size=30))
@example([])
@example([(1, 1, 1, 0.0)])
@example([(1, 1, 1, 0.25), (0, 0, 0, 1.0), (1, 1, 1, 0.25)])
def test_a_policy_sorts_its_rows_adds_up_repeats_and_drops_zeros(table):
    sums = [defaultdict(float) for _ in range(USERS)]
    for user, item, position, probability in table:
        sums[user][item, position] += probability
    expected = [(user, [(*key, own[key]) for key in sorted(own) if own[key]]) for user, own in enumerate(sums)]
    assert plain(Impressions.policy_of(USERS, *columns_of(table, int, int, int, float))) == expected


@given(st.lists(some_lists, min_size=1, max_size=3))
@example([NO_ROWS, []])
def test_joining_puts_lists_end_to_end(parts):
    lists, given_parts = [one for part in parts for one in part], [impressions(part) for part in parts]
    assert plain(Impressions.join(given_parts)) == lists
    assert plain(Impressions.join(given_parts, np.arange(len(lists)))) == list(enumerate(own for _, own in lists))


@given(some_lists, some_places)
@example(NO_ROWS, [1, 0, 1])
@example([], [])
def test_any_lists_can_be_taken_in_any_order(lists, places):
    for picked in [place for place in places if place < len(lists)], range(1, len(lists)):
        assert plain(impressions(lists).take(np.array(picked, int))) == [lists[place] for place in picked]


@given(some_lists, st.integers(0, ITEMS))
@example(NO_ROWS, 0)
def test_dropping_rows_keeps_every_list(lists, least):
    shown = impressions(lists)
    expected = [(user, [row for row in own if row[0] >= least]) for user, own in lists]
    assert plain(shown.where(shown.item >= least)) == expected


@given(some_lists, st.integers(1, 8))
@example(NO_ROWS, 1)
@example([], 1)
def test_parts_hold_whole_lists_and_are_at_most_one_list_too_long(lists, size):
    parts = [plain(part) for part in impressions(lists).parts(size)]
    assert [one for part in parts for one in part] == lists
    assert all(parts) or parts == [[]]
    assert all(sum([len(own) for _, own in part if own][:-1]) < size for part in parts)


@given(some_lists)
@example(NO_ROWS)
@example([])
def test_rows_are_counted_weighed_and_summed_by_list(lists):
    shown = impressions(lists)
    assert shown.sizes.tolist() == [len(own) for _, own in lists]
    assert shown.row_user.tolist() == [user for user, own in lists for _ in own]
    worth = [sum(CURVE[position] * probability for _, position, probability, *_ in own) for _, own in lists]
    assert shown.sum_by_list(shown.weigh(CURVE)).tolist() == pytest.approx(worth)


def as_pairs(table):
    return Pairs.of(*columns_of(table, np.int32, np.int32), USERS)


def plain_pairs(pairs):
    return list(zip(pairs.users.tolist(), pairs.items.tolist(), strict=True))


@given(some_pairs, st.lists(users, max_size=5))
@example([], [2, 0])
@example([(1, 1)], [])
def test_pairs_are_a_sorted_set_of_which_any_users_can_be_taken(table, picked):
    pairs, distinct = as_pairs(table), sorted(set(table))
    assert plain_pairs(pairs) == distinct
    assert pairs.counts.tolist() == [sum(owner == user for owner, _ in distinct) for user in range(USERS)]
    expected = [(place, item) for place, user in enumerate(picked) for owner, item in distinct if owner == user]
    assert plain_pairs(pairs.take(np.array(picked, int))) == expected


@given(some_pairs, some_pairs)
@example([], [(1, 1)])
@example([(1, 1)], [])
def test_pairs_are_found_where_they_stand(table, others):
    pairs, distinct = as_pairs(table), sorted(set(table))
    for asked in others, others + table:
        columns = columns_of(asked, np.int32, np.int32)
        assert pairs.find(*columns).tolist() == [distinct.index(pair) if pair in table else -1 for pair in asked]
        assert pairs.holds(*columns).tolist() == [pair in table for pair in asked]
