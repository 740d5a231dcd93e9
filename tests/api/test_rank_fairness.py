"""Providers, floors, calibration and the trade-off, as `rank` puts them together."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fairrec_cli as fr
from fairrec_cli.measure.engine import metrics_of
from fairrec_cli.measure.metrics import ListMetrics
from fairrec_cli.ranking.welfare import WELFARES
from tests.measure.samples import assert_said_once, flattened

SHOP = (
    "rank --relevance scores.csv --item-attributes items.csv --user-attributes users.csv --sensitive gender "
    "--positions 4 --exposure log"
)
EVERYTHING = (
    "--provider seller --welfare nash-exposure --keep-each 0.9 --exclude seen.csv --calibrate-on sooner.csv "
    "--held-out later.csv --lists l.csv"
)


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
    clicks = scores.loc[random.random(len(scores)) < chance, ["user", "item"]].sample(frac=1, random_state=0)
    for name, rows in {"seen.csv": clicks[:100], "sooner.csv": clicks[100:400], "later.csv": clicks[400:]}.items():
        rows.to_csv(name, index=False)  # these three share no row
    pd.DataFrame({"item": range(36), "seller": np.arange(36) // 4, "tier": ["a", "b"] * 18}).to_csv(
        "items.csv", index=False
    )
    pd.DataFrame({"user": range(80), "gender": ["F", "M"] * 40}).to_csv("users.csv", index=False)
    return scores


@pytest.mark.parametrize("welfare", [name for name, welfare in WELFARES.items() if not welfare.is_utility])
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


def assert_same_metrics(ours, theirs, but=()):
    keys = [key for key in metrics_of(ListMetrics) if key not in but]
    found, expected = (flattened({key: record[key] for key in keys}) for record in (ours, theirs))
    assert found == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("method", ["block-ascent", "max-relevance", "uniform"])
@pytest.mark.parametrize("short_lists", [False, True])
def test_rank_reports_every_figure_that_evaluate_finds_in_its_files(fairrec, shop, method, short_lists):
    if short_lists:  # some users have fewer candidates than positions, some no group, and some no held-out rows
        shop[shop["item"] <= shop.user].to_csv("scores.csv", index=False)
        for name in "users.csv", "clicks.csv":
            pd.read_csv(name).query("user < 75").to_csv(name, index=False)
    around = "--provider seller --held-out clicks.csv --sensitive tier --seed 3"
    fairrec.json(f"{SHOP} --method max-relevance --lists best.csv")
    record = fairrec.json(f"{SHOP} {around} --method {method} --policy p.csv --lists l.csv")[0]
    tables = "--item-attributes items.csv --user-attributes users.csv --sensitive gender"
    best, policy, lists = fairrec.json(f"evaluate best.csv p.csv l.csv {tables} {around}")
    assert_same_metrics(record["lists"], lists)
    assert record["lists"]["items_shown"] == pd.read_csv("l.csv")["item"].nunique() / 36
    if method == "block-ascent":  # its record is of the lists, unless a policy alone is asked for
        assert_same_metrics(record, lists)
        assert_same_metrics(record["policy"], policy)
        record = fairrec.json(f"{SHOP} {around} --method {method} --policy p.csv")[0]
    # The most useful lists are the reference, and so have no change. The uniform policy has no rows to go through.
    untested = []
    if method == "uniform":
        untested = ["dependence_verdict", "dependence_chance", "ndcg_gap_verdict"]
        untested += ["item_gini_change_interval", "provider_gini_change_interval"]
        policy["item_groups"] = [
            group | {"hits": None, "hit_share": None, "recall": None} for group in policy["item_groups"]
        ]
    assert_same_metrics(record, best if method == "max-relevance" else policy, but=untested)


def test_the_trade_off_has_a_point_for_each_floor_beside_other_lists(fairrec, shop):
    fairrec(f"{SHOP} --method greedy --lists theirs.csv --workspace elsewhere")
    floors = "--keep-utility 0.9 --keep-utility 1 --keep-utility 0.97"
    line = f"{SHOP} --provider seller --welfare gini {floors} --held-out clicks.csv --evaluate theirs.csv"
    records = fairrec.json(line)
    assert [record["method"] for record in records] == [*["block-ascent"] * 3, "evaluated", "max-relevance", "uniform"]
    assert [record["utility_kept"] for record in records[:3]] == pytest.approx([1, 0.97, 0.9], abs=5e-3)
    assert records[0]["provider_gini"] > records[1]["provider_gini"] > records[2]["provider_gini"]
    assert records[2]["ndcg_change"] == pytest.approx(records[2]["ndcg"] / records[4]["ndcg"] - 1)
    assert len(fairrec.json("report")) == 6
    ranking = fr.rank(shop, keep_utility=[0.9, 0.97])
    assert len(ranking.records) == 4
    with pytest.raises(fr.FairrecError, match="`keep_utility`"):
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
    ("flags", "code", "count"),
    [
        ("--method sinkhorn --max-iter 3", "out-of-iterations", 3),
        ("--calibrate-on seen.csv", "rough-calibration", 100),
        ("--items 10", "items-left-out", 20),
    ],
)
def test_figures_that_may_mislead_are_warned_of(fairrec, shop, flags, code, count):
    result = fairrec(f"{SHOP} {flags} --quiet --json")
    notice = result.notices[code]
    assert (notice.level, notice.count) == ("warning", count)
    assert code in result.stderr and code in [kept["code"] for kept in json.loads(result.stdout)[0]["notices"]]


@pytest.mark.parametrize(
    ("flags", "idle"),
    [
        ("--method greedy --tol 1e-3", "--tol"),
        ("--method block-ascent --eps 2", "--eps"),
        ("--method greedy --method block-ascent --keep-utility 0.9", "--keep-utility"),
        ("--include-rated", "--include-rated"),
        ("--threshold 3", "--threshold"),
    ],
)
def test_an_idle_setting_is_named(fairrec, shop, flags, idle):
    assert idle in fairrec(f"rank --relevance scores.csv {flags} --json").notices["no-effect"].text


@pytest.mark.parametrize(
    ("flags", "costs"),
    [
        ("--welfare gini --keep-utility 0", {"utility_kept", "least_kept"}),
        ("--welfare gini --keep-utility 0 --keep-each 0.9", {"utility_kept"}),
        ("--welfare gini --keep-each 0", {"least_kept"}),
        ("--welfare gini", set()),
        ("", set()),
    ],
)
def test_lists_fall_below_a_usual_floor_only_where_it_is_lifted(fairrec, shop, flags, costs):
    record = fairrec.json(f"{SHOP} {flags} --lists l.csv")[0]
    assert {key for key, floor in {"utility_kept": 0.95, "least_kept": 0.9}.items() if record[key] < floor} == costs


def test_a_seed_changes_only_drawn_lists_and_the_library_says_so_by_its_keyword(shop, noticed):
    solved, drawn = (fr.rank(shop, keep_utility=floor, positions=4) for floor in (None, 0))
    assert not drawn.lists(seed=1).equals(drawn.lists()) and not noticed()
    pd.testing.assert_frame_equal(solved.lists(seed=1), solved.lists())
    text = noticed()["no-effect"].text
    assert "`seed`" in text and "--seed" not in text


@pytest.mark.parametrize("output", ["", "--json"])
def test_a_clean_run_prints_at_most_one_line_on_standard_error(fairrec, shop, output):
    result = fairrec(f"{SHOP} {EVERYTHING} {output}")
    assert not [code for code, notice in result.notices.items() if notice.level == "warning"]
    assert len(result.stderr.splitlines()) <= 1, result.stderr


def test_no_notice_is_printed_twice(fairrec, shop):
    result = fairrec(f"{SHOP} {EVERYTHING} --items 20 --eps 2 --max-iter 1 --keep-utility 0 --keep-each 0")
    assert {"items-left-out", "no-effect", "out-of-iterations", "calibrated"} <= set(result.notices)
    assert_said_once(result)


def test_notes_are_in_every_record_and_not_on_standard_error(fairrec, shop):
    result = fairrec(f"{SHOP} {EVERYTHING} --json")
    counts = {"unreachable-providers": 1}
    counts |= {"excluded-pairs": len(pd.read_csv("seen.csv")), "calibrated": len(pd.read_csv("sooner.csv"))}
    for record in json.loads(result.stdout):
        assert {notice["code"]: notice["count"] for notice in record["notices"]} == counts
        assert all(notice["level"] == "note" and notice["text"] not in result.stderr for notice in record["notices"])


def test_a_record_says_whether_it_is_of_a_sample_and_whether_its_utility_is_calibrated(fairrec, shop):
    sampled = fairrec.json(f"{SHOP} --users 10 --keep-each 0")[0]
    assert (sampled["users"], sampled["params"].get("calibrated")) == (10, None)
    assert [(notice["code"], notice["count"]) for notice in sampled["notices"]] == [("users-sampled", 70)]
    assert fairrec.json(f"{SHOP} --calibrate-on earlier.csv")[0]["params"]["calibrated"]


def test_a_file_that_a_repeated_flag_would_pass_over_is_refused(fairrec, shop):
    assert "--held-out" in fairrec.error(f"{SHOP} --held-out clicks.csv --held-out earlier.csv", 2)
    assert "no-effect" not in fairrec(f"{SHOP} --exclude earlier.csv --seed 1 --seed 2").notices


def test_a_policys_label_names_each_of_its_floors(fairrec, shop):
    assert "keep 90% each=0.5" in fairrec(f"{SHOP} --keep-utility 0.9 --keep-each 0.5").stdout


def test_calibrating_on_excluded_rows_is_refused(fairrec, shop):
    assert "--calibrate-on" in fairrec.error(f"{SHOP} --calibrate-on clicks.csv --exclude clicks.csv")


def test_a_user_without_a_group_is_refused_where_groups_are_solved_for(fairrec, shop):
    pd.read_csv("users.csv")[1:].to_csv("users.csv", index=False)
    error = fairrec.error(f"{SHOP} --welfare independence").partition("Error:")[2]
    assert "'0'" in error and "--user-attributes" in error
    assert fairrec.json(SHOP)[-1]["unmatched"]["users_without_group"] == 1


@pytest.mark.parametrize("output", ["--policy", "--lists"])
def test_require_gates_on_what_would_be_written(fairrec, shop, output):
    fairrec(f"{SHOP} --keep-utility 0.95 --require 'utility_kept>=0.94' {output} met.csv")
    assert "item_gini" in fairrec(f"{SHOP} --require 'item_gini<=0.01' {output} missed.csv", 3).stderr
    assert Path("met.csv").exists() and not Path("missed.csv").exists()


def test_a_draw_that_misses_a_limit_which_its_policy_meets_is_not_written(fairrec, shop):
    line = f"{SHOP} --method uniform --positions 1 --require item_coverage>=0.83"
    fairrec(line)
    assert fairrec(f"{line} --lists l.csv", 3).notices["nothing-written"].level == "warning"
    assert not Path("l.csv").exists()


def test_runs_that_differ_only_in_their_groups_keep_a_record_each(fairrec, shop):
    for column in "seller", "tier":
        fairrec(f"rank --relevance scores.csv --item-attributes items.csv --sensitive {column}")
    assert len(list(Path("results").glob("*block-ascent*"))) == 2


def test_a_ranker_from_a_model_takes_predicted_ratings(prepared):
    model = fr.train(fr.load_task("own"), "shared", epochs=5)
    ranker = fr.rank(
        model, keep_utility=0.95, keep_each=0, exposure="inverse", positions=3, include_rated=True
    ).ranker()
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
