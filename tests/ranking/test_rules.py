"""Lists under rules, against HiGHS on a statement of the same rules that shares nothing with the package."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from fairrec_cli.runtime.errors import RulesConflictError
from tests.markets import STATED_WELFARES
from tests.ruled_markets import RuledMarket
from tests.samples import write_example_files

ONE_A_SELLER = {"per": "seller", "at_most": 1}
EACH_LIST = [
    [ONE_A_SELLER],
    [ONE_A_SELLER, {"per": "shelf", "at_most": 2}],
    [ONE_A_SELLER, {"where": {"new": 1}, "at_least": 2}, {"where": {"organic": 1}, "at_least": 2}],
    [ONE_A_SELLER, {"per": "shelf", "at_least": 1, "at_most": 2}],
    [{"where": {"shelf": 0}, "at_most": 0}, {"where": {"new": 1}, "at_least": 1, "at_most": 2}],
]


@pytest.fixture
def prices_alone(monkeypatch):
    """Do without the exact search, as a large market must."""
    monkeypatch.setattr("fairrec_cli.ranking.solve.user_side.MOST_CHOICES", 0)


@pytest.mark.parametrize("seed", range(25))
def test_the_rules_alone_give_the_best_lists_and_every_welfare_keeps_its_floors_of_those(seed):
    market = RuledMarket.random(seed, users=6, items=16, positions=4, density=0.95, weighted=seed % 2)
    pins = [{"item": int(np.flatnonzero(market.items.shelf)[0]), "position": 2}] * (seed % 3 == 0)
    rules = {"each_list": EACH_LIST[seed % 5], "pin": pins}
    best = market.utilities(market.best(rules))
    np.testing.assert_allclose(market.utilities(market.as_array(market.rank(rules).lists())), best)

    ranking = market.rank(rules, STATED_WELFARES[seed // 5], keep_utility=0.9, keep_each=0.8)
    x, record = market.as_array(ranking.lists()), ranking.record
    assert market.obeys(x, rules, 0.8 * best) and all(rule["met"] for rule in record["rules"])
    utility, of_sort = market.weight @ market.utilities(x), market.weight @ market.utilities(market.best({}))
    assert 0.9 <= record["utility_kept"] == pytest.approx(utility / (market.weight @ best))
    assert record["utility_of_sort"] == pytest.approx(utility / of_sort)
    assert ranking.records[-1]["method"] == "rules-only" and record["gap"] >= 0


def quotas(kind, market, level):
    visits = int(market.weight.sum())
    return [
        [{"per": "seller", "at_least": level}],
        [{"per": "seller", "at_most": max(visits - level, 0)}],
        [{"per": "item", "at_least": level // 2}, {"where": {"new": 1}, "at_least": 4 * level}],
        [{"per": "seller", "at_least": level}, {"per": "shelf", "at_most": visits + 1}],
    ][kind]


@pytest.mark.parametrize("seed", range(12))
def test_quotas_from_slack_to_impossible_get_the_verdict_and_the_utility_of_highs(seed):
    market = RuledMarket.random(seed, users=12, items=12, exposure="flat", density=0.9, weighted=seed % 5 == 4)
    floor = 0.8 * (seed % 3 == 2)
    least = floor * market.utilities(market.best({"each_list": [ONE_A_SELLER]}))
    levels = ({"each_list": [ONE_A_SELLER], "overall": quotas(seed % 4, market, level)} for level in range(1, 99))
    possible = []
    while (best := market.best(rules := next(levels), least)) is not None:
        possible.append((rules, market.weight @ market.utilities(best)))
    for impossible in rules, next(levels):
        with pytest.raises(RulesConflictError):
            market.rank(impossible, keep_each=floor)
    for rules, most in possible[:1] + possible[-2:]:
        ranking = market.rank(rules, keep_each=floor)
        x = market.as_array(ranking.lists())
        assert market.obeys(x, rules, least) and market.weight @ market.utilities(x) >= 0.998 * most
        assert ranking.record["upper_bound"] >= most / market.weight.sum() - 1e-7


@pytest.mark.parametrize("seed", range(4))
def test_prices_alone_come_near_the_optimum_and_prove_a_bound_on_it(prices_alone, seed):
    market = RuledMarket.random(seed, users=40, weighted=seed % 2, density=0.9)
    overall = [{"per": "seller", "at_least": "9%", "at_most": "30%"}, {"where": {"new": 1}, "at_least": "55%"}]
    rules = {"each_list": EACH_LIST[seed % 2], "overall": overall, "pin": [{"item": 0, "position": 3}] * (seed == 2)}
    ranking, most = market.rank(rules, keep_each=0), market.weight @ market.utilities(market.best(rules, gap=1e-3))
    x = market.as_array(ranking.lists())
    assert market.obeys(x, rules)
    assert (
        0.99 * most <= market.weight @ market.utilities(x)
        and most <= ranking.record["upper_bound"] * market.weight.sum()
    )


@pytest.mark.parametrize("welfare", STATED_WELFARES)
def test_every_welfare_meets_the_rules_on_several_shards_and_any_number_of_threads(welfare):
    market = RuledMarket.random(0, users=4000, items=20, weighted=True, density=1)
    rules = {"each_list": EACH_LIST[1], "overall": [{"where": {"new": 1}, "at_least": "70%"}]}
    first, second = (market.rank(rules, welfare, keep_utility=0.8, tol=3e-3, jobs=jobs) for jobs in (1, 2))
    pd.testing.assert_frame_equal(first.lists(), second.lists())
    x = market.as_array(first.lists())
    exposure = market.weight @ (x @ market.curve)
    assert exposure @ market.items.new >= 0.7 * exposure.sum() * (1 - 1e-9)
    assert (x.sum(axis=2) @ market.units(ONE_A_SELLER).T).max() == 1
    assert first.record["utility_kept"] >= 0.8 and 0 <= first.record["gap"] < 0.05
    assert first.record["objective"] > first.records[-1]["objective"]


def test_a_rules_price_is_the_utility_that_one_more_unit_costs():
    market = RuledMarket.random(0, users=1500, density=1)
    low, middle, high = (
        market.rank({"overall": [{"where": {"new": 1}, "at_least": least}]}, keep_each=0, tol=1e-5).record
        for least in (2350, 2400, 2450)
    )
    assert middle["rules"][0]["price"] == pytest.approx(1500 * (low["objective"] - high["objective"]) / 100, rel=0.05)
    lost = (low["objective"] - high["objective"]) / middle["objective"] * middle["utility_kept"]
    assert middle["rules"][0]["tightening_cost"] == pytest.approx(lost * 240 / 100, rel=0.05)


def test_each_rule_costs_what_it_would_take_alone():
    market = RuledMarket.random(3, positions=4, weighted=True, density=1)
    each_list = [ONE_A_SELLER, {"where": {"new": 1}, "at_least": 2}]
    pins = [{"item": 0, "position": 1}, {"item": 5, "position": 3}]
    overall = [{"where": {"organic": 1}, "at_least": "10%"}]
    record = market.rank({"each_list": each_list, "overall": overall, "pin": pins}).record
    alone = [{}, *({"each_list": [rule]} for rule in each_list), *({"pin": [pin]} for pin in pins)]
    plain, *utilities = (market.weight @ market.utilities(market.best(rules)) for rules in alone)
    costs = [rule["cost"] for rule in record["rules"]]
    assert costs.pop(2) is None and costs == pytest.approx([1 - one / plain for one in utilities], abs=1e-6)
    assert min(costs) > 0


def test_a_soft_rule_comes_as_near_as_the_candidates_allow(noticed):
    market = RuledMarket.random(0, users=30, exposure="flat", density=1)
    market.r[4:, market.items.seller == 0] = -np.inf
    rule = {"per": "seller", "at_least": 9, "soft": True}
    ranking = market.rank({"each_list": [ONE_A_SELLER], "overall": [rule]}, keep_each=0)
    totals = market.units(rule) @ market.as_array(ranking.lists()).sum(axis=(0, 2))
    assert totals[0] == 4 and totals[1:].min() >= 9
    assert ranking.record["rules"][1]["misses"] == noticed()["rule-out-of-reach"].count == 1
    assert ranking.record["gap"] >= 0


def test_a_cap_wins_over_a_full_list_and_a_minimum_takes_the_candidates_that_there_are():
    market = RuledMarket.random(0, users=3, density=1)
    market.r[0, market.items.seller != 0] = market.r[1, market.items.new == 1] = -np.inf
    ranking = market.rank({"each_list": [ONE_A_SELLER, {"where": {"new": 1}, "at_least": 1}]}, "gini")
    assert ranking.lists().groupby("user").size().tolist() == [1, 3, 3] and ranking.record["short_lists"] == 1
    lacking = 1 + (not market.items.new[market.items.seller == 0].any())
    assert [rule["misses"] for rule in ranking.record["rules"]] == [0, lacking]


@pytest.mark.parametrize("has_catalogue", [True, False])
def test_a_pin_needs_no_score_counts_toward_exposure_and_yields_to_an_exclusion(has_catalogue):
    scores = pd.DataFrame({"user": list("aaabbb"), "item": list("xyzxyz"), "score": [3, 2, 0.5, 1, 2, 3]})
    catalogue = {"item_attributes": {"item": ["x", "y", "z", "ad"]}} if has_catalogue else {}
    rules, seen = {"pin": [{"item": "ad", "position": 1}]}, {"user": ["b", "a"], "item": ["ad", "z"]}
    ranking = fr.rank(scores, rules=rules, exclude=seen, positions=2, exposure="flat", **catalogue)
    assert ranking.lists()["item"].tolist() == ["ad", "x", "z", "y"]
    assert (ranking.record["item_gini"], ranking.record["user_utility"], ranking.record["rules"][0]["misses"]) == (
        0,
        4,
        1,
    )


@pytest.mark.parametrize(
    ("rules", "floors", "named", "not_named"),
    [
        (
            {"overall": [{"per": "seller", "at_least": "20%"}, {"where": {"new": 1}, "at_least": 1}]},
            {},
            ["20%", "seller '"],
            ["new", "keep_"],
        ),
        (
            {"overall": [{"where": {"new": 1}, "at_least": "60%"}, {"where": {"new": 0}, "at_least": "60%"}]},
            {},
            ["new = 1", "new = 0"],
            ["keep_"],
        ),
        (
            {"overall": [{"where": {"seller": 0}, "at_least": "60%"}]},
            {"keep_each": 0.99},
            ["keep_each"],
            ["keep_utility"],
        ),
        (
            {"overall": [{"where": {"seller": 0}, "at_least": "60%"}]},
            {"keep_utility": 0.99, "keep_each": 0},
            ["keep_utility"],
            ["keep_each"],
        ),
        (
            {"each_list": [{"where": {"new": 1}, "at_least": 2}, {"where": {"new": 0}, "at_least": 2}]},
            {},
            ["new = 1", "new = 0", "30 users"],
            [],
        ),
        ({"each_list": [{"per": "seller", "at_least": 1}]}, {}, ["4 more"], []),
        (
            {"each_list": [{"per": "item", "where": {"item": [0]}, "at_most": 0}], "pin": [{"item": 0, "position": 1}]},
            {},
            ["pins", "30 users"],
            [],
        ),
    ],
)
@pytest.mark.parametrize("welfare", ["none", "gini"])
def test_a_proven_conflict_names_its_rules_and_floors_and_no_others(
    prices_alone, welfare, rules, floors, named, not_named
):
    with pytest.raises(RulesConflictError) as refusal:
        RuledMarket.random(0, users=30, density=1).rank(rules, welfare, **floors)
    message = str(refusal.value)
    assert "is proven" in message and "not proven" not in message
    assert all(text in message for text in named) and not any(text in message for text in not_named)


def test_a_search_that_is_cut_short_before_any_lists_meet_the_rules_claims_no_proof():
    market = replace(RuledMarket.random(0, users=300, density=1), exposure="flat")
    with pytest.raises(RulesConflictError, match=r"not proven.*max_iter"):
        market.rank({"overall": [{"per": "seller", "at_least": 128}]}, keep_each=0, max_iter=1)


def test_the_command_writes_lists_that_evaluate_passes_or_exits_with_3_and_writes_none(fairrec):
    write_example_files()
    shop = "--item-attributes items.csv --rules rules.toml"
    fairrec(f"rank --relevance relevance.csv {shop} --provider shop --lists fair.csv")
    fairrec(f"evaluate fair.csv {shop}")
    for flags in "--policy p.csv", "--method greedy":
        assert "--rules" in fairrec.error(f"rank --relevance relevance.csv {shop} {flags}", 2)
    Path("rules.toml").write_text('[[overall]]\nper = "shop"\nat_least = "60%"')
    fairrec.error(f"rank --relevance relevance.csv {shop} --lists none.csv", 3)
    assert not Path("none.csv").exists()


@pytest.mark.parametrize("welfare", ["none", "gini", "nash"])
def test_a_soft_rule_spends_all_that_the_floor_allows_and_never_causes_a_refusal(prices_alone, welfare):
    market = RuledMarket.random(0, users=200, density=1)
    hard, soft = {"where": {"organic": 1}, "at_least": "40%"}, {"where": {"seller": 0}, "at_least": "90%", "soft": True}
    record = market.rank({"overall": [hard, soft]}, welfare, keep_utility=0.95, keep_each=0).record
    assert [rule["met"] for rule in record["rules"]] == [True, False] and 0.95 <= record["utility_kept"] < 0.952


@pytest.mark.parametrize("seed", [0, 6])
def test_a_soft_rule_is_met_wherever_it_could_be_as_a_hard_one(seed):
    market = RuledMarket.random(seed, users=8, items=12, density=1, weighted=True)
    overall = [{"per": "seller", "at_least": "14%", "at_most": "19%"}, {"where": {"new": 1}, "at_least": "65%"}]
    can_be_met = market.best({"overall": overall}, gap=0.5) is not None
    record = market.rank({"overall": [overall[0], overall[1] | {"soft": True}]}, keep_each=0).record
    assert record["rules"][1]["met"] == can_be_met


def test_soft_minimums_within_reach_are_not_missed_by_a_hair(prices_alone):
    market = RuledMarket.random(0, users=300, items=200, positions=5, density=0.3)
    record = market.rank({"overall": [{"per": "seller", "at_least": 6, "soft": True}]}, keep_each=0).record
    assert record["rules"][0]["met"]


def test_many_soft_minimums_are_approached_under_a_tight_floor(prices_alone):
    market = RuledMarket.random(0, users=300, items=200, positions=5, density=0.3)
    rule = {"per": "seller", "at_least": 1000, "soft": True, "where": {"new": 1}}
    floors = {"keep_utility": 0.99, "keep_each": 0}
    free, ruled = (market.rank(rules, "gini", **floors) for rules in (None, {"overall": [rule]}))
    before, after = (
        (market.units(rule) @ market.as_array(one.lists()).sum(axis=(0, 2))).sum() for one in (free, ruled)
    )
    assert after > 1.1 * before and ruled.record["utility_kept"] >= 0.99


def test_a_floor_of_1_is_named_where_it_is_the_cause():
    with pytest.raises(RulesConflictError, match="keep_utility=1"):
        RuledMarket.random(0, density=1).rank({"overall": [{"where": {"shelf": 0}, "at_least": "45%"}]}, keep_utility=1)


def test_rules_that_leave_no_utility_are_refused():
    with pytest.raises(fr.FairrecError, match="no list has room"):
        RuledMarket.random(0).rank({"each_list": [{"per": "seller", "at_most": 0}]}, "gini")


def test_a_table_of_exclusions_may_name_a_pinned_item_alone():
    scores = {"user": list("aabb"), "item": list("xyxy"), "score": [4, 2, 4, 2]}
    asked = {"rules": {"pin": [{"item": "ad", "position": 1}]}, "welfare": "none", "positions": 2}
    assert fr.rank(scores, exclude={"user": ["b"], "item": ["ad"]}, **asked).lists()["item"].tolist() == [
        "ad",
        "x",
        "x",
        "y",
    ]


def test_hundreds_of_weighted_minimums_that_some_lists_meet_are_met():
    random, users, items = np.random.default_rng(0), 4000, 400
    item = np.argsort(random.gumbel(size=(users, items)) + np.linspace(3, 0, items))[:, -20:].ravel()
    score = random.random(len(item)) * (2 - item / items)
    scores = pd.DataFrame({"user": np.repeat(np.arange(users), 20), "item": item, "score": score})
    visits = random.geometric(0.15, users)
    settings = {"user_attributes": {"user": np.arange(users), "visits": visits}, "weight": "visits", "positions": 5}

    def exposure(**asked):
        lists = fr.rank(scores, **settings, **asked).lists().astype(int)
        return np.bincount(lists["item"], visits[lists.user] / np.log2(lists.position + 1), items)

    contracts = pd.DataFrame({"item": range(items), "least": 0.9 * exposure(welfare="nash-exposure")})
    rules = {"overall": [{"per": "item", "at_least": "least"}]}
    assert (exposure(welfare="none", item_attributes=contracts, rules=rules) >= contracts.least - 1e-9).all()
