"""Providers, floors, calibration and the trade-off, as `rank` puts them together."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fairrec_cli as fr
from fairrec_cli.ranking.welfare import WELFARES

SHOP = (
    "rank --relevance scores.csv --item-attributes items.csv --user-attributes users.csv --sensitive gender "
    "--positions 4 --exposure log"
)
DELIVERY = ("item_gini", "item_coverage", "provider_gini", "worst_off_share", "ndcg", "recall", "dependence")


@pytest.fixture
def shop():
    """Eighty users click on thirty items by their scores. The catalogue has six more that nobody is offered."""
    random = np.random.default_rng(0)
    user, item = np.divmod(np.arange(80 * 30), 30)
    chance = expit(-item / 8 + random.normal(0, 1, len(user)) + (user % 2) * (item % 2))
    scores = pd.DataFrame({"user": user, "item": item, "score": chance})
    scores.to_csv("scores.csv", index=False)
    for name in "clicks.csv", "earlier.csv":
        scores[random.random(len(scores)) < chance / 2][["user", "item"]].to_csv(name, index=False)
    pd.DataFrame({"item": range(36), "seller": np.arange(36) // 4, "tier": ["a", "b"] * 18}).to_csv(
        "items.csv", index=False
    )
    pd.DataFrame({"user": range(80), "gender": ["F", "M"] * 40}).to_csv("users.csv", index=False)
    return scores


@pytest.mark.parametrize("welfare", WELFARES)
def test_each_welfare_keeps_its_floors_and_proves_its_gap(fairrec, shop, welfare):
    line = f"{SHOP} --provider seller --welfare {welfare} --keep-each 0.85 --policy p.csv"
    record, most_useful, _ = fairrec.json(line)
    shown = pd.read_csv("p.csv").merge(shop)
    utility = (shown.probability * shown.score / np.log2(shown.position + 1)).groupby(shown.user).sum()
    best = shop.groupby("user").score.apply(lambda own: own.nlargest(4) @ (1 / np.log2(np.arange(2, 6))))
    assert record["params"]["keep_utility"] == 0.95 and record["utility_kept"] == pytest.approx(
        utility.sum() / best.sum()
    )
    assert record["utility_kept"] >= 0.95 - 1e-6
    assert record["least_kept"] == pytest.approx((utility / best).min()) and record["least_kept"] >= 0.85 - 1e-6
    women = utility[::2].sum() / best[::2].sum()
    assert record["user_group_utility"][0]["utility_kept"] == pytest.approx(women)
    assert -1e-9 <= record["gap"] <= WELFARES[welfare].tol
    assert most_useful["objective"] is None or most_useful["objective"] < record["objective"]


@pytest.mark.parametrize("method", ["block-ascent", "max-relevance", "uniform"])
def test_rank_reports_what_evaluate_finds_in_its_files(fairrec, shop, method):
    around = "--provider seller --held-out clicks.csv --sensitive tier"
    record = fairrec.json(f"{SHOP} {around} --method {method} --policy p.csv --lists l.csv")[0]
    files = "p.csv l.csv --item-attributes items.csv --user-attributes users.csv --sensitive gender"
    for ours, theirs in zip((record, record["lists"]), fairrec.json(f"evaluate {files} {around}"), strict=True):
        assert [ours[key] for key in DELIVERY] == pytest.approx([theirs[key] for key in DELIVERY])
    assert record["lists"]["items_shown"] == pd.read_csv("l.csv")["item"].nunique() / 36


def test_the_trade_off_has_a_point_for_each_floor_beside_other_lists(fairrec, shop):
    fairrec(f"{SHOP} --method greedy --lists theirs.csv --workspace elsewhere")
    floors = "--keep-utility 0.9 --keep-utility 1 --keep-utility 0.97"
    line = f"{SHOP} --provider seller --welfare gini {floors} --held-out clicks.csv --evaluate theirs.csv"
    records = fairrec.json(line)
    assert [record["method"] for record in records] == [*["block-ascent"] * 3, "evaluated", "max-relevance", "uniform"]
    assert [record["utility_kept"] for record in records[:3]] == pytest.approx([1, 0.97, 0.9], abs=5e-3)
    assert records[0]["provider_gini"] > records[1]["provider_gini"] > records[2]["provider_gini"]
    assert records[2]["ndcg_change"] == pytest.approx(records[2]["ndcg"] / records[4]["ndcg"] - 1)
    assert "What fairness costs" in fairrec("report").stdout and len(fairrec.json("report")) == 6
    ranking = fr.rank(shop, keep_utility=[0.9, 0.97])
    assert len(ranking.records) == 4
    with pytest.raises(fr.FairrecError, match="`keep_utility` alone"):
        ranking.lists()


@pytest.mark.parametrize(
    "form", [lambda rows: rows, lambda rows: rows.pivot(index="user", columns="item", values="score")]
)
def test_calibrated_lists_are_the_same_under_any_rising_transform(shop, form):
    def lists(scores):
        options = {"item_attributes": "items.csv", "provider": "seller", "welfare": "nash-exposure", "positions": 4}
        return fr.rank(form(shop.assign(score=scores)), calibrate_on="earlier.csv", **options).lists()

    expected = lists(shop.score)
    for transformed in np.log(shop.score), 1000 * shop.score**3 - 7, expit(9 * shop.score):
        pd.testing.assert_frame_equal(lists(transformed), expected)


def test_calibration_keeps_each_users_order(shop):
    plain, calibrated = (fr.rank(shop, "max-relevance", calibrate_on=hits).lists() for hits in (None, "earlier.csv"))
    pd.testing.assert_frame_equal(plain, calibrated)


@pytest.mark.parametrize(
    ("flags", "warning"),
    [
        ("--calibrate-on clicks.csv --held-out clicks.csv", "--calibrate-on is the same data as 100% of --held-out"),
        ("--exclude clicks.csv --held-out clicks.csv", "can never be shown"),
        ("--welfare gini --keep-utility 0 --lists l.csv", "keep only"),
        ("--method sinkhorn --tol 1e-3", "--tol has no effect"),
        ("--method block-ascent --eps 2", "--eps has no effect"),
        ("--method greedy --method block-ascent --keep-utility 0.9", "greedy ignores --keep-utility"),
        ("--method sinkhorn --max-iter 3", "short of the best welfare"),
        ("--items 10", "leave out what --items itself costs"),
        ("--users 10", "a sample of 10 of the 80 users"),
        ("--provider seller", "1 of the 9 providers are no one's candidate"),
        ("--method uniform --lists l.csv --positions 1 --require item_coverage>=0.83", "require lists.item_coverage"),
        ("--include-rated", "--include-rated has no effect"),
    ],
)
def test_no_harm_is_done_in_silence(fairrec, shop, flags, warning):
    assert warning in fairrec(f"{SHOP} {flags} --quiet").stderr


def test_the_library_warns_too_and_names_its_keywords(shop, caplog):
    with caplog.at_level(logging.WARNING, "fairrec"):
        fr.rank(shop, welfare="gini", keep_utility=0, positions=4).lists()
    assert "`keep_utility=0.95`" in caplog.text and "--keep" not in caplog.text


def test_uncalibrated_utility_is_said_once_to_be_in_the_scores_units(fairrec, shop):
    assert fairrec(SHOP).output.count("own units") == 1
    assert "own units" not in fairrec(f"{SHOP} --calibrate-on earlier.csv").output


def test_calibrating_on_excluded_rows_is_refused(fairrec, shop):
    assert "nothing to calibrate on" in fairrec.error(f"{SHOP} --calibrate-on clicks.csv --exclude clicks.csv")


def test_an_item_without_a_provider_or_a_user_without_a_group_is_refused_where_it_is_solved_for(fairrec, shop):
    for name in "items.csv", "users.csv":
        pd.read_csv(name)[1:].to_csv(name, index=False)
    assert "'0', have no provider" in fairrec.error(f"{SHOP} --provider seller")
    assert "'0', have no group" in fairrec.error(f"{SHOP} --welfare independence")
    assert fairrec.json(SHOP)[-1]["unmatched"]["users_without_group"] == 1


def test_require_gates_on_the_policy(fairrec, shop):
    fairrec(f"{SHOP} --keep-utility 0.95 --require 'utility_kept>=0.94'")
    assert "item_gini" in fairrec(f"{SHOP} --require 'item_gini<=0.01'", 3).stderr


def test_runs_that_differ_only_in_their_groups_keep_a_record_each(fairrec, shop):
    for column in "seller", "tier":
        fairrec(f"rank --relevance scores.csv --attributes items.csv --sensitive {column}")
    assert len(list(Path("results").glob("*block-ascent*"))) == 2


def test_a_ranker_from_a_model_takes_predicted_ratings(prepared):
    model = fr.train(fr.load_task("own"), "shared", epochs=5)
    ranker = fr.rank(model, keep_utility=0.95, positions=3, include_rated=True).ranker()
    pairs = model.predict(
        pd.MultiIndex.from_product(
            [prepared.user.unique(), prepared["item"].unique()], names=["user", "item"]
        ).to_frame(index=False)
    )
    relevance, kept, best = (pairs.set_index(["user", "item"]).prediction.clip(1, 5) - 1) / 4, 0, 0
    for user, rows in pairs.groupby("user"):
        kept += relevance[user][ranker.rank(rows["item"].tolist(), rows.prediction)] @ [1, 1 / 2, 1 / 3]
        best += relevance[user].nlargest(3) @ [1, 1 / 2, 1 / 3]
    assert kept / best == pytest.approx(0.95, abs=0.015)
