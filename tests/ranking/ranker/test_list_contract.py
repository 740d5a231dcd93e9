"""What holds of every list holds alike for the batch and for a ranker. HiGHS says what the best list is."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from tests.markets import STATED_WELFARES
from tests.ranking.test_rules import EACH_LIST, ONE_A_SELLER
from tests.ruled_markets import RuledMarket

MARKET = RuledMarket.random(0, users=30, items=16, positions=4, density=1)


def as_table(lists):
    rows = [(user, position, item) for user, one in enumerate(lists) for position, item in enumerate(one, 1)]
    return pd.DataFrame(rows, columns=["user", "position", "item"])


def by_batch(ranking, market):
    return ranking.lists()


def by_ranker(ranking, market):
    ranking.ranker().save("ranker.npz")
    ranker, by_group = fr.load_ranker("ranker.npz"), ranking.record["problem"]["welfare"] == "independence"
    items = (np.flatnonzero(row > -np.inf) for row in market.r)
    return as_table(
        ranker.rank(own, market.r[user, own], user % 2 if by_group else None) for user, own in enumerate(items)
    )


@pytest.mark.parametrize("lists_of", [by_batch, by_ranker])
@pytest.mark.parametrize("seed", range(18))
def test_every_list_obeys_the_rules_and_keeps_its_floor_of_the_best_that_does(seed, lists_of):
    market = RuledMarket.random(seed, users=6, items=16, positions=4, density=0.95, weighted=seed % 2)
    pins = [{"item": int(np.flatnonzero(market.items.shelf)[0]), "position": 2}] * (seed % 4 == 0)
    rules, welfare = {"each_list": EACH_LIST[seed % 5], "pin": pins}, [*STATED_WELFARES, "none"][seed % 6]
    best, floor = market.utilities(market.best(rules)), 1 if welfare == "none" else 0.9
    x = market.as_array(lists_of(market.rank(rules, welfare, keep_utility=0.8, keep_each=0.9), market))
    assert market.obeys(x, rules, floor * best)


@pytest.mark.parametrize("each_list", [[{"per": "seller", "at_most": 2}], *EACH_LIST])
def test_the_caps_hold_whoever_sells_the_items_that_the_catalogue_lacks(each_list):
    rules, random = {"each_list": each_list}, np.random.default_rng(1)
    ranker = MARKET.rank(rules, "gini", keep_utility=0.8).ranker()
    lists = [ranker.rank(range(20), random.random(20) * np.repeat([1, 3], [16, 4])) for _ in range(60)]
    (record,) = fr.evaluate(as_table(lists), item_attributes=MARKET.items, rules=rules)
    assert {len(one) for one in lists} == {4} and ranker.report()["least_kept"] >= 0.6
    assert all(rule["met"] for rule in record["rules"] + ranker.report()["rules"])
    assert (np.max(lists) >= 16) == (each_list[0]["at_most"] == 2)  # no other cap leaves room for one


def test_minimums_that_the_candidates_cannot_all_fill_give_way_and_are_counted():
    rules = [ONE_A_SELLER, {"where": {"new": 1}, "at_least": 3}, {"where": {"organic": 1}, "at_least": 3}]
    ranker, items = MARKET.rank({"each_list": rules}).ranker(), MARKET.items
    either = items[items.new != items.organic]
    listed = items.loc[ranker.rank(either["item"], np.ones(len(either)))]
    assert (listed.new.sum(), listed.organic.sum(), listed.seller.nunique()) == (3, 1, 4)
    assert [rule["misses"] for rule in ranker.report()["rules"]] == [0, 0, 1]


def test_a_requests_pins_keep_their_positions_and_count_toward_caps_and_exposure():
    ranker, seller = MARKET.rank({"each_list": [ONE_A_SELLER]}, "nash-exposure").ranker(), MARKET.items.seller
    lists = [ranker.rank(range(1, 16), row[1:], pins={1: 0, np.int64(4): "5"}) for row in MARKET.r]
    assert all(one[0] == 0 and one[3] == 5 and seller[one].nunique() == 4 for one in lists)
    (record,) = fr.evaluate(as_table(lists), item_attributes=MARKET.items, provider="seller")
    assert ranker.report()["provider_gini"] == pytest.approx(record["provider_gini"])
    assert ranker.rank([1], [0.5], pins={4: 0}) == [1, 0]
    assert ranker.rank([0, 1], [-np.inf, 0.5], pins={1: 0}) == [1]
    assert ranker.rank([0, 1], [-0.1, 0.5], pins={1: 0}) == [0, 1]


@pytest.mark.parametrize(
    ("pins", "message"),
    [
        ({0: 1}, "1 to 4"),
        ({5: 1}, "1 to 4"),
        ({"1": 1}, "'1'"),
        ([1], "`pins`"),
        ({2: 1}, "position 2"),
        ({1: 0}, "'0'.* 2 times"),
        ({1: int(np.flatnonzero(MARKET.items.seller == MARKET.items.seller[0])[1])}, "pass a cap"),
        ({1: "ad"}, "add it first"),
    ],
)
def test_pins_that_break_a_rule_are_refused_and_leave_no_trace(pins, message):
    ranking = MARKET.rank({"each_list": [ONE_A_SELLER], "pin": [{"item": 0, "position": 2}]})
    ranker, twin = ranking.ranker(), ranking.ranker()
    with pytest.raises(fr.FairrecError, match=message):
        ranker.rank(range(16), MARKET.r[0], pins=pins)
    assert [ranker.rank(range(16), row) for row in MARKET.r] == [twin.rank(range(16), row) for row in MARKET.r]
    assert ranker.report() == twin.report()


def test_a_table_of_pins_goes_by_the_user_even_one_whom_the_fit_never_saw():
    Path("ads.csv").write_text("user,position,item\n0,1,3\nlater,2,4\n")
    ranker, scores = MARKET.rank({"pin": [{"table": "ads.csv"}]}).ranker(), [0.9, 0.8]
    assert [ranker.rank([7, 8], scores, user=user) for user in (0, "later", 1)] == [["3", 7, 8], [7, "4", 8], [7, 8]]
    with pytest.raises(fr.FairrecError, match="`user`"):
        ranker.rank([7, 8], scores)
    ranker.shown([7, 3], user=0)
    assert ranker.report()["rules"][0]["misses"] == 1


def test_a_rules_pin_that_sells_out_gives_way_and_an_update_needs_only_the_columns_that_change():
    items = MARKET.items.assign(stock=[0] + [5] * 15)
    rules = [{"where": {"stock": 0}, "at_most": 0}, {"where": {"new": int(items.new[1])}, "at_most": 1}]
    ranker = replace(MARKET, items=items).rank({"each_list": rules, "pin": [{"item": 5, "position": 1}]}).ranker()
    alike = int(np.flatnonzero(items.new == items.new[1])[-1])
    ranker.add([5, 1], items.seller[[5, 1]], {"stock": [0, 2]})
    assert ranker.rank([1, 5, alike], [0.9, 0.8, 0.7]) == [1]
    assert [rule["misses"] for rule in ranker.report()["rules"]] == [0, 0, 1]


def test_added_items_come_under_the_rules_by_their_attributes():
    items = MARKET.items.assign(stock=[0] + [5] * 15)
    rules = {"each_list": [ONE_A_SELLER, {"where": {"stock": 0}, "at_most": 0}]}
    ranker = replace(MARKET, items=items).rank(rules).ranker()
    with pytest.raises(fr.FairrecError, match=r"'stock'.*`attributes"):
        ranker.add(["a"], ["fresh"])
    ranker.add(["a", "b", "c"], ["fresh", "fresh", "other"], {"stock": [3, 1, 0]})
    ranker.add([0, 1], items.seller[:2], pd.DataFrame({"stock": [9, 0]}))
    ranker.save("ranker.npz")
    for one in ranker, fr.load_ranker("ranker.npz"):
        assert one.rank(["a", "b", "c", 0, 1], [0.5, 0.6, 0.7, 0.4, 0.9]) == ["b", 0]
