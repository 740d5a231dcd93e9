"""Tables about users or items, and crossed groups."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fairrec_cli as fr
from fairrec_cli.data import groups
from fairrec_cli.data.attributes import read_attributes, read_either_attributes
from fairrec_cli.runtime.arrays import Categorical
from fairrec_cli.tables.columns import Layout
from tests.samples import FIXTURES


def categorical(values):
    names, codes = np.unique(values, return_inverse=True)
    return Categorical(codes, names.tolist())


def owner_of(ids, users, items):
    members = {"user": categorical(list(map(str, users))), "item": categorical(list(map(str, items)))}
    return read_either_attributes({"id": list(ids), "kind": "a"}, members, Layout(), ["kind"]).owner


def test_a_table_of_items_is_not_joined_to_users(fairrec):
    cases = FIXTURES / "cases"
    line = f"prepare {cases}/attr-ratings.csv --sensitive genre --attributes {cases}/attr-items.csv"
    assert "--item-attributes" in fairrec.error(line)


@pytest.mark.parametrize(
    ("ids", "users", "items", "owner"),
    [
        (range(94), range(94), range(168), "user"),
        (range(388), range(604), range(370), "item"),
        (range(1000, 1500), range(1000, 1100), range(50), "user"),
        (range(10), range(1000, 1100), range(12), "item"),
    ],
)
def test_ids_that_fit_only_users_or_only_items_decide(ids, users, items, owner):
    assert owner_of(ids, users, items) == owner


@pytest.mark.parametrize(("users", "items"), [(4, 8), (8, 4), (7, 7), (5, 7), (9, 12)])
def test_ids_that_fit_both_are_refused(users, items):
    with pytest.raises(fr.FairrecError, match="could describe users or items"):
        owner_of(range(7), range(users), range(items))


def test_providers_are_unlimited_and_ids_that_are_lacking_are_marked():
    table = pd.DataFrame({"item": np.arange(500), "seller": [f"s{number}" for number in range(500)]})
    attributes = read_attributes(table, "item", Layout())
    sellers, places = attributes.providers("seller"), attributes.places(["499", "x", "7"])
    assert (sellers.at(places[0]), places[1], sellers.at(places[2])) == ("s499", -1, "s7")
    with pytest.raises(fr.FairrecError, match="past the limit"):
        attributes.groups(["seller"])


@given(st.lists(st.tuples(*[st.sampled_from(["a", "b", "a, b", "b, a"])] * 3), min_size=1))
def test_crossed_groups_are_the_distinct_combinations_each_under_its_own_name(rows):
    features = [categorical(column) for column in zip(*rows, strict=True)]
    codes, combinations = groups.cross_parts(features)
    assert [combinations[code] for code in codes] == rows and combinations == sorted(set(rows))
    assert len(set(groups.cross(features).names)) == len(combinations)
