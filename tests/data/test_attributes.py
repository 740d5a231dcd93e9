"""Tables about users or items, and crossed groups."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fairrec_cli as fr
from fairrec_cli.data import groups
from fairrec_cli.data.attributes import read_attributes
from fairrec_cli.data.ids import places
from fairrec_cli.runtime.arrays import Categorical
from fairrec_cli.tables.columns import Layout
from tests.samples import FIXTURES


def categorical(values):
    names, codes = np.unique(values, return_inverse=True)
    return Categorical(codes, names.tolist())


def test_a_table_of_items_is_not_joined_to_users_though_it_lists_all_of_them(fairrec):
    cases = FIXTURES / "cases"
    line = f"prepare {cases}/attr-ratings.csv --sensitive genre --item-attributes {cases}/attr-items.csv"
    assert "items, such as '8'" in fairrec.error(line)


def test_a_feature_in_both_tables_is_taken_from_the_attributes(noticed):
    ratings = {"user": ["a", "b"], "item": ["x", "x"], "rating": [1, 2], "kind": ["p", "q"]}
    task = fr.prepare(ratings, "kind", user_attributes={"user": ["b", "a"], "kind": ["old", "new"]})
    assert task.ratings().group.tolist() == ["new", "old"] and "column-from-attributes" in noticed()


def test_providers_are_unlimited_though_groups_are_not():
    table = pd.DataFrame({"item": np.arange(500), "seller": [f"s{number}" for number in range(500)]})
    attributes = read_attributes(table, "item", Layout())
    sellers = attributes.providers("seller")
    assert [sellers.at(place) for place in places(["499", "7"], attributes.ids)] == ["s499", "s7"]
    with pytest.raises(fr.FairrecError, match="500 groups"):
        attributes.groups(["seller"])


@given(st.lists(st.tuples(*[st.sampled_from(["a", "b", "a, b", "b, a"])] * 3), min_size=1))
def test_crossed_groups_are_the_distinct_combinations_each_under_its_own_name(rows):
    features = [categorical(column) for column in zip(*rows, strict=True)]
    codes, combinations = groups.cross_parts(features)
    assert [combinations[code] for code in codes] == rows and combinations == sorted(set(rows))
    assert len(set(groups.cross(features).names)) == len(combinations)


def test_a_group_that_first_occurs_late_in_a_long_table_keeps_its_values():
    user = np.arange(30_000)
    ratings = {"user": user, "item": user % 2, "rating": user % 5, "size": np.where(user < 29_990, "small", "large")}
    task = fr.prepare(ratings | {"side": np.where(user % 2, "odd", "even")}, ["size", "side"])._task
    values = [[feature.values[value] for value in feature.value_of_group] for feature in task.features]
    assert [", ".join(parts) for parts in zip(*values, strict=True)] == task.group_names and len(task.group_names) == 4
