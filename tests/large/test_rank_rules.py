"""Rules in buckets, checked on the written lists."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import fairrec_cli as fr
from tests.large.shops import BY_SELLER, POSITIONS, USERS, assert_as_good, sorted_lists
from tests.written import CURVES, gini

NEW = {"tenure": "new"}
AIMS = {"none": {"welfare": "none"}, "nash": BY_SELLER, "gini": BY_SELLER | {"welfare": "gini"}}


def ranked(shop, buckets=8, **keywords):
    """Return the record, and the rows of the lists with all that is known of them."""
    record = shop.rank(buckets, **keywords)
    assert_as_good(record, shop.rank_in_memory(**keywords))
    rows = sorted_lists().astype(int).merge(shop.items).merge(shop.users).merge(shop.scores, how="left")
    assert len(rows) == USERS * POSITIONS and not rows.duplicated(["user", "item"]).any()
    assert (rows.groupby("user").position.agg(tuple) == tuple(range(1, POSITIONS + 1))).all()
    rows["exposure"] = CURVES["log"](rows.position) * (rows[keywords["weight"]] if "weight" in keywords else 1)
    assert record["item_gini"] == pytest.approx(
        gini(rows.groupby("item").exposure.sum().reindex(shop.items["item"], fill_value=0))
    )
    return record, rows


def best_utility(scores):
    best = scores.sort_values("score", ascending=False)
    return utility(best.assign(position=best.groupby("user").cumcount() + 1).query("position <= @POSITIONS"))


def utility(rows):
    return (rows.score * CURVES["log"](rows.position)).groupby(rows.user).sum()


@pytest.mark.parametrize("aim", ["none", "nash"])
def test_a_cap_holds_and_the_floors_are_shares_of_the_best_capped_lists(shop, aim):
    _, rows = ranked(shop, **AIMS[aim], rules={"each_list": [{"per": "seller", "at_most": 1}]})
    assert rows.groupby(["user", "seller"]).size().max() == 1 and rows.score.notna().all()
    best = shop.scores.merge(shop.items).sort_values("score", ascending=False).drop_duplicates(["user", "seller"])
    best = best_utility(best)
    assert (utility(rows) / best).min() >= 0.9 - 1e-9 and utility(rows).sum() / best.sum() >= 0.95


def test_a_minimum_and_a_ban_hold_in_each_list_as_far_as_its_candidates_allow(shop):
    rules = {"each_list": [{"where": NEW, "at_least": 2}, {"where": {"seller": 0}, "at_most": 0}]}
    record, rows = ranked(shop, **BY_SELLER, rules=rules)
    has, could = (one.tenure.eq("new").groupby(one.user).sum() for one in (rows, shop.scores.merge(shop.items)))
    assert (has >= could.clip(upper=2)).all() and rows.seller.min() > 0 and rows.score.notna().all()
    assert record["rules"][0]["misses"] == (could < 2).sum() > 0
    plain, banned = (
        best_utility(one).sum() for one in (shop.scores, shop.scores.merge(shop.items).query("seller > 0"))
    )
    assert record["rules"][1]["cost"] == pytest.approx(1 - banned / plain, rel=1e-4)


def test_pins_reach_their_users_unless_they_are_excluded(shop):
    pins = pd.DataFrame({"user": [*range(0, USERS, 7), USERS + 1], "position": 3}).eval("item = user % 50")
    pins.to_csv("pins.csv", index=False)
    shop = replace(shop, items=pd.concat([shop.items, pd.DataFrame([{"item": 100, "seller": 0, "tenure": "old"}])]))
    rules, seen = {"pin": [{"item": 100, "position": 1}, {"table": "pins.csv"}]}, {"user": [5, 6], "item": [100, 100]}
    record, rows = ranked(shop, **BY_SELLER, rules=rules, exclude=seen)
    assert set(rows.query("item == 100 and position == 1").user) == set(range(USERS)) - {5, 6}
    assert len(rows.merge(pins)) == len(pins) - 1
    assert [one["misses"] for one in record["rules"]] == [2, 0]


def test_a_pin_for_one_user_leaves_the_other_buckets_alone(shop):
    Path("pins.csv").write_text("user,position,item\n17,2,99\n")
    _, rows = ranked(shop, **BY_SELLER, rules={"pin": [{"table": "pins.csv"}]})
    assert rows.query("user == 17 and position == 2")["item"].tolist() == [99]


@pytest.mark.parametrize(("aim", "buckets"), [("none", 24), ("nash", 8), ("gini", 8)])
def test_shares_of_all_exposure_are_met(shop, aim, buckets):
    rules = {"overall": [{"where": NEW, "at_least": "28%"}, {"where": {"seller": [0, 1]}, "at_most": "9%"}]}
    record, rows = ranked(shop, buckets, **AIMS[aim], rules=rules)
    shop.check(record)
    share = rows.exposure / rows.exposure.sum()
    assert share[rows.tenure == "new"].sum() >= 0.28 - 1e-9 and share[rows.seller < 2].sum() <= 0.09 + 1e-9


@pytest.mark.parametrize(
    ("keywords", "least"),
    [(AIMS["none"], 150), (AIMS["nash"], 170), (AIMS["none"] | {"weight": "visits"}, 220)],
    ids=str,
)
def test_each_sellers_minimum_is_met(shop, keywords, least):
    record, rows = ranked(shop, 16, **keywords, rules={"overall": [{"per": "seller", "at_least": least}]})
    shop.check(record)
    assert rows.groupby("seller").exposure.sum().min() >= least * (1 - 1e-9)


def test_a_soft_rule_comes_as_near_as_in_memory_and_yields_to_a_hard_one(shop):
    soft, hard = {"where": NEW, "at_least": "90%", "soft": True}, {"where": {"seller": 0}, "at_least": "6%"}
    keywords = {"welfare": "none", "rules": {"overall": [soft, hard]}}
    record = shop.rank(**keywords)
    shop.check(record), shop.rank_in_memory(**keywords)
    own, in_memory = (
        totals / totals.sum() for totals in (shop.written(one).totals() for one in ("lists", "in-memory.parquet"))
    )
    assert [one["met"] for one in record["rules"]] == [False, True] and own[0] >= 0.06 - 1e-9
    assert own.loc[15:].sum() == pytest.approx(in_memory.loc[15:].sum(), abs=0.005)


@pytest.mark.parametrize(
    "rules",
    [
        {"overall": [{"where": NEW, "at_least": "90%"}]},
        {"each_list": [{"where": NEW, "at_least": 3}, {"where": {"tenure": "old"}, "at_least": 2}]},
        {"each_list": [{"per": "seller", "at_most": 1}], "pin": [{"item": n, "position": n} for n in (1, 2)]},
    ],
    ids=["overall", "minimums", "pins"],
)
@pytest.mark.parametrize("aim", ["none", "nash"])
def test_a_conflict_is_proven_and_nothing_is_written(shop, rules, aim):
    with pytest.raises(fr.FairrecError, match=r"[Tt]hat is proven"):
        shop.rank(**AIMS[aim], rules=rules)
    assert not list(Path().iterdir())
