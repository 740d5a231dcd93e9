"""Light and heavy users are shown apart, with no grouping from the user."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from fairrec_cli.measure.activity import in_thirds
from tests.measure.samples import catalogue, exposure_of, numbered_population, random_lists, user_table


@pytest.mark.parametrize(
    ("activity", "groups"),
    [
        ([9, 1, 5, 2, 6, 8], "hlmlmh"),
        ([0, 0, 0, 0, 0, 0, 0, 1, 2, 3], "lllllllhhh"),
        ([1, 2, 2, 2, 2, 2, 2, 2], "lhhhhhhh"),
        ([1, 2, 2, 2, 2, 2, 2, 3], "lmmmmmmh"),
        ([4, 4, 4], ""),
    ],
)
def test_users_are_split_into_thirds_and_equal_ones_stay_together(activity, groups):
    found = in_thirds(np.array(activity), np.ones(len(activity), bool))
    assert "".join(found.group.at(row)[0] for row in range(len(activity)) if found) == groups


def test_weights_come_before_what_users_have_seen():
    population = replace(numbered_population([0, 0], 1), seen=np.array([7, 3]))
    assert population.activity.ranges == [(3, 3), (7, 7)]
    assert replace(population, weight=np.array([1.0, 2.0])).activity.group.codes.tolist() == [0, 1]


@pytest.fixture
def users():
    """A third of them never come. `third` is each one's group, worked out by hand."""
    random, table = np.random.default_rng(0), user_table(90)
    table = table.assign(visits=np.repeat([0, 2, 3, 5, 40], [30, 15, 15, 20, 10]))
    table = table.assign(third=np.repeat(["light", "medium", "heavy"], 30))
    scores = table[["user"]].merge(catalogue()[["item"]], how="cross")
    tables = {
        "users": table,
        "scores": scores.assign(relevance=random.random(len(scores))),
        "old": random_lists(random, 90),
        "new": random_lists(random, 90),
        "clicks": random_lists(random, 90)[["user", "item"]],
    }
    for name, one in tables.items():
        one.to_csv(f"{name}.csv", index=False)
    return table


WEIGHTED = "--held-out clicks.csv --user-attributes users.csv --weight visits"


def test_the_groups_have_the_figures_of_the_same_groups_given_by_hand(fairrec, users):
    record = fairrec.json(f"evaluate old.csv new.csv {WEIGHTED} --sensitive third")[-1]
    by_hand = {group["group"]: group for group in record["user_groups"]}
    for group, ends in zip(record["activity_groups"], [(0, 0), (2, 3), (5, 40)], strict=True):
        assert (group["least_activity"], group["most_activity"], group["utility_kept"]) == (*ends, None)
        assert group["ndcg_change"] is not None
        assert all(group[key] == one for key, one in by_hand[group["group"]].items() if key in group)


def test_each_groups_utility_is_weighted_and_its_least_is_not(users):
    settings = {"user_attributes": users, "weight": "visits", "exposure": "log", "keep_utility": 0, "keep_each": 0}
    record = fr.rank("scores.csv", "uniform", positions=3, **settings).record
    scores = pd.read_csv("scores.csv")
    scores = exposure_of(scores.assign(position=scores.groupby("user").relevance.rank(ascending=False)))
    top = scores.query("position <= 3").eval("best = relevance * exposure").groupby("user")[["best", "exposure"]].sum()
    each = top.assign(utility=top.exposure * scores.groupby("user").relevance.mean()).join(users.set_index("user"))
    assert len(record["activity_groups"]) == 3
    for group in record["activity_groups"]:
        own = each[each.third == group["group"]]
        weight = own.visits if own.visits.any() else 1
        expected = (own.utility * weight).sum() / (own.best * weight).sum(), (own.utility / own.best).min()
        assert (group["utility_kept"], group["least_kept"]) == pytest.approx(expected)


def test_a_limit_can_name_the_light_users(fairrec, users):
    line = f"evaluate old.csv new.csv {WEIGHTED}"
    change = fairrec.json(line)[-1]["activity_groups"][0]["ndcg_change"]
    for margin, code in (-1, 0), (1, 3):
        fairrec(f"{line} --require 'activity_groups.light.ndcg_change>={100 * change + margin}%'", code)
    fairrec(f"{line} --require 'activity_groups.most_activity<=40'")
    fairrec(f"{line} --require 'activity_groups.light.utility_kept>=0.5'", 2)
    assert "--weight" in fairrec.error("evaluate old.csv --require 'activity_groups.light.ndcg>=0.1'", 2)


@pytest.mark.parametrize("groups", ["", "--sensitive gender"])
def test_tables_and_the_page_show_the_groups_and_what_they_go_by(fairrec, users, groups):
    shown = fairrec(f"evaluate old.csv new.csv {WEIGHTED} {groups}").stdout
    assert all(text in shown for text in ("light: new.csv", "5 to 40", "weighted by visits"))
    fairrec(f"rank --relevance scores.csv --method max-relevance --evaluate new.csv {WEIGHTED} {groups}")
    for form in "table", "html":
        shown = fairrec(f"report scores --format {form}").stdout
        assert "heavy: 5 to 40 (30 users)" in shown and ("F (45 users)" in shown) == bool(groups)
