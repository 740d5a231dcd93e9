"""Ranking in buckets: what the written lists deliver, beside what ranking in memory finds."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from tests.large.shops import BY_SELLER, POSITIONS, TOL, USERS, assert_as_good, in_buckets, sorted_lists
from tests.measure.samples import flattened
from tests.samples import figures
from tests.written import gini

PROBLEMS = {
    "nash of items": {},
    "nash of sellers": {"provider": "seller"},
    "exposure of sellers": BY_SELLER,
    "gini of sellers": BY_SELLER | {"welfare": "gini"},
    "worst-off": BY_SELLER | {"welfare": "worst-off"},
    "independence": BY_SELLER | {"welfare": "independence", "sensitive": "gender"},
    "merit": {"provider": "seller", "merit": 1},
    "no floor": BY_SELLER | {"keep_utility": 0},
    "a floor on each list alone": BY_SELLER | {"keep_utility": 0, "keep_each": 0.97},
    "a floor on the total alone": BY_SELLER | {"keep_utility": 0.98, "keep_each": 0},
    "weights with zeros": BY_SELLER | {"weight": "visits"},
    "a few heavy users": BY_SELLER | {"weight": "whales", "welfare": "gini"},
}


@pytest.mark.parametrize("keywords", PROBLEMS.values(), ids=PROBLEMS)
def test_lists_keep_their_floors_and_are_as_fair_as_in_memory(shop, keywords):
    shop.check(record := shop.rank(**keywords))
    assert_as_good(record, shop.rank_in_memory(**keywords))


@pytest.mark.parametrize("welfare", ["nash-exposure", "gini"])
def test_many_waves_do_as_well(shop, welfare):
    shop.check(record := shop.rank(24, provider="seller", welfare=welfare))
    assert_as_good(record, shop.rank_in_memory(provider="seller", welfare=welfare))


@pytest.mark.parametrize("keywords", [{"welfare": "gini"}, {"welfare": "independence", "sensitive": "gender"}], ids=str)
def test_no_utility_is_spent_for_nothing_under_a_slack_floor(shop, keywords):
    keywords = keywords | {"provider": "seller", "keep_utility": 0.7, "keep_each": 0.5}
    assert shop.rank(**keywords)["utility_kept"] >= shop.rank_in_memory(**keywords)["utility_kept"] - 0.003


def test_weight_that_lies_in_few_buckets_is_served(shop):
    shop = replace(shop, users=shop.users.assign(visits=(shop.users.user % 700 == 3) * 1.0))
    shop.check(record := shop.rank(24, **BY_SELLER, weight="visits"))
    assert record["objective"] <= shop.rank_in_memory(**BY_SELLER, weight="visits")["upper_bound"]


def test_all_the_utility_leaves_ties_to_choose_among(shop):
    shop = shop.stored(scores=shop.scores.assign(score=np.ceil(shop.scores.score * 4)))
    shop.check(record := shop.rank(**BY_SELLER, keep_utility=1))
    assert_as_good(record, shop.rank_in_memory(**BY_SELLER, keep_utility=1))


def test_the_command_gives_a_trade_off(shop, fairrec):
    shop.items.to_csv("items.csv", index=False)
    line = f"rank --relevance {shop.source} --item-attributes items.csv --provider seller --welfare gini --positions 4"
    line += " --keep-utility 1 --keep-utility 0.99 --keep-utility 0.96 --keep-utility 0"
    with in_buckets():
        records = fairrec.json(line)[:4]
    for record, in_memory in zip(records, fairrec.json(f"{line} --tol {TOL}"), strict=False):
        assert record["params"]["tol"] == TOL and record["utility_kept"] >= record["problem"]["keep_utility"] - 1e-9
        assert_as_good(record, in_memory)


def test_one_round_gives_lists_that_keep_their_floors_and_a_true_bound(shop):
    shop.check(record := shop.rank(**BY_SELLER, max_iter=1))
    assert record["iterations"] == 1
    assert record["upper_bound"] >= shop.rank_in_memory(**BY_SELLER)["objective"]


def test_held_out_figures_are_those_of_the_written_lists(shop):
    record = shop.rank(**BY_SELLER, held_out=shop.clicks, sensitive="gender")
    rows, clicks = shop.check(record).rows, shop.clicks.astype(str)
    best = np.cumsum(1 / np.log2(np.arange(POSITIONS) + 2))
    ideal = clicks.groupby("user").size().map(lambda hits: best[min(hits, POSITIONS) - 1])
    ndcg = (rows.merge(clicks).groupby("user").exposure.sum() / ideal).fillna(0)
    assert (record["ndcg"], record["held_out_users"]) == (pytest.approx(ndcg.mean()), len(ndcg))
    by_gender = ndcg.groupby(shop.users.set_index("user").gender.rename(str)).mean()
    assert {one["group"]: one["ndcg"] for one in record["user_groups"]} == pytest.approx(by_gender.to_dict())
    assert record["ndcg_gap_verdict"] is record["provider_gini_change_interval"] is None


@pytest.mark.parametrize("keywords", [{"sensitive": "gender", "weight": "visits"}, {"sensitive": "tenure"}], ids=str)
def test_the_same_lists_have_the_same_figures_as_in_memory(shop, keywords):
    seen = shop.scores.sample(frac=0.1, random_state=0)[["user", "item"]]
    keywords = keywords | BY_SELLER | {"keep_utility": 1, "held_out": shop.clicks, "exclude": seen}
    own, in_memory = (flattened(figures(rank(**keywords))) for rank in (shop.rank, shop.rank_in_memory))
    pd.testing.assert_frame_equal(sorted_lists(), sorted_lists("in-memory.parquet"))
    left_out = (
        "verdict",
        "chance",
        "gini_change_interval",
        "envy",
        "fingerprint",
        "other_inputs",
        "fifth_percentile",
        "median_kept",
    )
    own, in_memory = ({k: v for k, v in one.items() if not any(map(k.count, left_out))} for one in (own, in_memory))
    assert own.keys() == in_memory.keys()
    assert not {k: (v, in_memory[k]) for k, v in own.items() if v != pytest.approx(in_memory[k], abs=1e-6)}


def test_calibration_gives_about_the_lists_that_it_does_in_memory(shop):
    shop = shop.stored(scores=shop.scores.assign(score=np.log(shop.scores.score)))
    record, in_memory = (rank(**BY_SELLER, calibrate_on=shop.clicks) for rank in (shop.rank, shop.rank_in_memory))
    assert record["provider_gini"] == pytest.approx(gini(shop.written().totals()))
    assert record["provider_gini"] == pytest.approx(in_memory["provider_gini"], abs=0.02)
    assert record["user_utility"] == pytest.approx(in_memory["user_utility"], rel=0.02)


@pytest.mark.parametrize(
    "keywords",
    [BY_SELLER, BY_SELLER | {"welfare": "gini", "weight": "visits"}, {"keep_utility": 0}],
    ids=["sellers", "weighted gini", "the paper's"],
)
def test_a_policy_fills_each_position_and_keeps_the_floor_on_average(shop, keywords):
    record = shop.rank(**keywords, policy="policy.parquet")
    shop.check(record)
    solved, policy = record["policy"] or record, pd.read_parquet("policy.parquet").astype({"user": int, "item": int})
    filled = policy.groupby(["user", "position"]).probability.sum()
    assert len(filled) == USERS * POSITIONS and np.allclose(filled, 1)
    assert policy.groupby(["user", "item"]).probability.sum().max() <= 1 + 1e-6
    written, rows = shop.written(weight=keywords.get("weight")), policy.merge(shop.scores, how="left")
    utility = rows.probability * rows.score / np.log2(rows.position + 1) * rows.user.astype(str).map(written.weight)
    kept = utility.sum(skipna=False) / (written.best * written.weight).sum()
    assert kept == pytest.approx(solved["utility_kept"]) and kept >= record["problem"]["keep_utility"] - 1e-6
    in_memory = shop.rank_in_memory(**keywords, policy="in-memory.csv")
    assert_as_good(solved, in_memory["policy"] or in_memory)


@pytest.mark.parametrize("rules", [None, {"overall": [{"where": {"tenure": "new"}, "at_least": "22%"}]}], ids=bool)
def test_a_ranker_serves_lists_about_as_fair_as_those_written(shop, rules):
    record = shop.rank(**BY_SELLER, rules=rules, ranker="ranker.npz")
    ranker, scores = fr.load_ranker("ranker.npz"), shop.scores.astype({"item": str})
    requests = zip(*(scores[name].to_numpy().reshape(USERS, -1) for name in ("item", "score")), strict=True)
    requests = list(requests)
    served = {user: ranker.rank(*requests[user]) for user in np.random.default_rng(0).permutation(USERS)}
    rows = [(user, position, item) for user, items in served.items() for position, item in enumerate(items, 1)]
    pd.DataFrame(rows, columns=["user", "position", "item"]).to_parquet("served.parquet")
    written = shop.written("served.parquet")
    assert gini(written.totals()) == pytest.approx(record["provider_gini"], abs=0.03)
    assert written.least_kept >= 0.9 - 1e-9 and written.utility_kept >= 0.945


def test_a_missed_limit_writes_nothing(shop):
    record = shop.rank(**BY_SELLER, require="provider_gini<=0.001", policy="policy.csv", ranker="ranker.npz")
    assert not record["requirements"][0]["met"] and not list(Path().iterdir())
    assert shop.rank(**BY_SELLER, require="utility_kept>=0.95")["requirements"][0]["met"] and shop.written()
