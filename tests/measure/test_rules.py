"""The rules file, and the check of anyone's lists against it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairrec_cli.data.attributes import read_attributes
from fairrec_cli.measure import rule_check
from fairrec_cli.measure.impressions import Impressions, exposure_curve
from fairrec_cli.measure.population import Population
from fairrec_cli.measure.rule_check import check_rules
from fairrec_cli.measure.rule_file import read_rules, set_rules
from fairrec_cli.measure.totals import add_up
from fairrec_cli.runtime.errors import FairrecError
from fairrec_cli.tables.columns import Layout

ITEMS = """item;seller;size;stock;fresh;price;contract;uneven;owed
a;s1;small;0;TRUE;1,50;5;1;-1
b;s1;Small ;0.0;false;2;5;;1
c;s2;large;0,0;true;1,5;;3;1
d;s3;large;10;false;3;2;3;1
e;;small;;false;;;3;1
"""
POPULATION = Population(["u", "v", "w"], list("edcba"))


def rules_of(source, population=POPULATION, positions=3):
    Path("items.csv").write_text(ITEMS)
    if isinstance(source, str):
        Path("rules.toml").write_text(source, "utf-8-sig")
        source = "rules.toml"
    return set_rules(
        read_rules(source, Layout()), population, read_attributes("items.csv", "item", Layout()), positions
    )


def one(table, /, **keys):
    return {table: [keys]}


def outcome(source, lists):
    shown = Impressions.from_lists(np.array([["edcba?".find(item) for item in row] for row in lists]))
    (only,) = check_rules(rules_of(source), shown, POPULATION, np.ones(3))
    return only


@pytest.mark.parametrize(
    ("where", "items"),
    [
        ({"stock": 0}, "abc"),
        ({"stock": "0"}, "abc"),
        ({"stock": ["", 10.0]}, "de"),
        ({"fresh": True}, "ac"),
        ({"price": 1.5}, "ac"),
        ({"size": "SMALL"}, "abe"),
        ({"size": "small", "fresh": False}, "be"),
        ({"item": np.array(["a", "d"])}, "ad"),
    ],
)
def test_values_compare_as_a_person_expects(where, items):
    (quota,) = rules_of(one("each_list", where=where, at_most=0)).each_list
    assert sorted(np.array(POPULATION.item_ids)[quota.unit.codes == 0]) == list(items)


def test_units_are_the_values_that_matching_items_have_and_a_blank_is_none():
    rules = rules_of(
        '[[overall]]\nper = "seller"\nat_most = "contract"\nat_least = "3%"\n'
        '[[overall]]\nper = "seller"\nwhere = { size = "small" }\nat_least = 2\nsoft = true'
    )
    every, small = rules.overall
    assert every.unit.codes.tolist() == [-1, 2, 1, 0, 0] and every.most.tolist() == [5, np.inf, 2]
    assert every.least.tolist() == [0.03] * 3 and every.least_is_share and not every.most_is_share
    assert small.unit.names == ["s1"] and small.soft
    assert rules.fingerprint != replace(rules, overall=[every, replace(small, soft=False)]).fingerprint


@pytest.mark.parametrize(
    ("source", "named"),
    [
        ("", "rules.toml"),
        ("at_most = 3%", "line 1"),
        ("[[each_lists]]", "'each_list'"),
        ('[each_list]\nper = "item"\nat_most = 1', "[[each_list]]"),
        ('[[each_list]]\nper = "item"\nat_most = 1\n[[each_list]]\nper = "item"\natmost = 1', "each_list rule 2"),
        *(
            (one("each_list", per="seller", **keys), "each_list rule 1")
            for keys in [{}, {"at_most": 1, "soft": True}, {"at_most": 1, "at_least": 2}]
        ),
        *((one("each_list", per="seller", at_most=n), "rule 1") for n in (1.5, "3%", "contract", -1, True, [1])),
        *(
            (one("overall", per="seller", at_most=limit), "overall rule 1")
            for limit in ("101%", "-1%", "3", "2,5%", np.nan, "size", "uneven", "owed", "absent")
        ),
        (one("overall", per="seller", at_most="contract", at_least=3), "'s3'"),
        (one("overall", at_most=1), "overall rule 1"),
        (one("overall", per="shop", at_most=1), "seller"),
        (one("overall", where={"size": ["small", "lage"]}, at_most=1), "'large'"),
        (one("overall", where={"size": "small", "stock": 10}, at_most=1), "overall rule 1"),
        (one("overall", where={"item": "A"}, at_most=1), "'a'"),
        (one("overall", where={"item": "e"}, per="seller", at_most=1), "overall rule 1"),
        *((one("pin", item="a", position=position), "pin 1") for position in (None, 0, 4, 1.5, True)),
        (one("pin", item="z", position=1), "pin 1"),
        (one("pin", position=1), "pin 1"),
        (one("pin", item="a", table="ads.csv"), "pin 1"),
        (one("pin", table="absent.csv"), "pin 1"),
        ({"pin": [{"item": "a", "position": 1}, {"item": "b", "position": 1}]}, "pin 2"),
        ({"pin": [{"item": "a", "position": 1}, {"item": "a", "position": 2}]}, "pin 2"),
    ],
)
def test_a_mistake_is_refused_by_the_rules_name(source, named):
    with pytest.raises(FairrecError) as refusal:
        rules_of(source)
    assert named in str(refusal.value)


def test_a_table_of_pins_lies_beside_the_rules(noticed):
    Path("shop").mkdir()
    Path("shop/rules.toml").write_text('[[pin]]\ntable = "ads.csv"\n[[pin]]\nitem = "e"\nposition = 3')
    Path("shop/ads.csv").write_text("user,position,item\nw,1,a\nx,1,gone\nu,2,a\n")
    file = read_rules("shop/rules.toml", Layout())
    assert (file.tables, file.pinned_items) == ([Path("shop/ads.csv")], ["a", "gone", "e"])
    ads, everyone = set_rules(file, POPULATION, None, 3).pins
    assert (ads.user.tolist(), ads.position.tolist(), ads.item.tolist()) == ([0, 2], [1, 0], [4, 4])
    assert everyone.user.tolist() == [0, 1, 2] and noticed()["pinned-users-left-out"].count == 1
    for rows in "u,3,a", "u,1,e", "u,1,a\nu,1,b", "u,1,a\nu,2,a", "u,0,a", "x,1,a":
        Path("shop/ads.csv").write_text(f"user,position,item\n{rows}\n")
        with pytest.raises(FairrecError, match=r"pin \d"):
            set_rules(read_rules("shop/rules.toml", Layout()), POPULATION, None, 3)


def test_unknown_ids_never_let_a_rule_pass_that_they_could_break():
    assert outcome(one("each_list", per="seller", at_most=2), ["ac?", "ab?", "???"]).misses == 2
    assert outcome(one("each_list", per="seller", at_most=2), ["ac?", "abc", "e??"]).met
    assert outcome(one("overall", per="seller", at_most=2), ["ac?", "bd.", "e.."]).misses == 1
    assert outcome(one("overall", per="seller", at_most=3), ["ac?", "bd.", "e.."]).met
    assert not outcome(one("overall", where={"size": "large"}, at_least="50%"), ["c??"]).met


def test_the_worst_list_is_named_and_users_without_one_miss_minimums_and_pins():
    assert "'v' has 2 " in outcome(one("each_list", where={"size": "small"}, at_most=1), ["abc", "abe"]).worst
    assert outcome(one("each_list", where={"size": "small"}, at_least=1), ["abc"]).misses == 2
    assert outcome(one("pin", item="a", position=1), ["abc", "bac"]).misses == 2


@pytest.mark.parametrize("seed", range(6))
def test_misses_are_those_that_pandas_counts(seed, monkeypatch):
    monkeypatch.setattr(rule_check, "_ROWS_AT_ONCE", 7)
    random, curve = np.random.default_rng(seed), exposure_curve("log", 3)
    weight = random.random(12) if seed % 2 else None
    population = Population([f"u{n}" for n in range(12)], list("edcba"), weight=weight)
    user = random.integers(12, size=20) if weight is None else random.permutation(12)[:10]
    lists = np.array([random.permutation(5)[:3] for _ in user])
    shown, unserved = replace(Impressions.from_lists(lists), user=user), 12 - len(set(user))
    rows = pd.DataFrame(
        {"list": np.repeat(range(len(user)), 3), "seller": np.array(["", "s3", "s2", "s1", "s1"])[lists.ravel()]}
    )
    held = pd.crosstab(rows.list, rows.seller).drop(columns="")
    exposure = add_up(shown, population.users, curve).exposure.sum(axis=0)
    of_sellers, exact = np.array([exposure[3:].sum(), exposure[2], exposure[1]]), float(exposure[2])
    source = {
        "each_list": [{"per": "seller", "at_most": 1}, {"per": "seller", "at_least": 1}],
        "overall": [
            {"per": "seller", "at_least": "20%", "at_most": "38%"},
            {"where": {"seller": "s2"}, "at_least": exact, "at_most": exact},
            {"where": {"seller": "s2"}, "at_least": exact * (1 + 1e-8)},
        ],
        "pin": [{"item": "c", "position": 2}],
    }
    shares = of_sellers / exposure.sum()
    assert [one.misses for one in check_rules(rules_of(source, population), shown, population, curve)] == [
        (held > 1).any(axis=1).sum(),
        (held < 1).any(axis=1).sum() + unserved,
        ((shares < 0.2) | (shares > 0.38)).sum(),
        0,
        1,
        (lists[:, 1] != 2).sum() + unserved,
    ]
