"""What `audit` reports, and the figures and names in its verdict."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import fairrec_cli as fr
from tests.samples import scores_frame

NO_WORDS = {"verdict": "", "notices": []}


def words(text):
    return " ".join(text.split())


def test_the_audit_meets_pandas_and_scipy(fairrec, scores):
    audit = fairrec.json("audit scores.csv --sensitive gender")
    for group, (name, rows) in zip(audit["groups"], scores.groupby("gender"), strict=True):
        error = rows.score - rows.rating
        expected = {"group": name, "size": 450, "units": 30, "mean": rows.score.mean(), "std": rows.score.std(ddof=0)}
        expected |= {"mae": error.abs().mean(), "rmse": (error**2).mean() ** 0.5, "mean_error": error.mean()}
        assert group == pytest.approx(expected)
    assert audit["ks"] == pytest.approx(ks_2samp(*(rows.score for _, rows in scores.groupby("gender")))[0])
    assert (audit["unit"], audit["significant"], audit["finding"]) == ("user", True, "differs")
    assert "fairrec adjust" in audit["verdict"] and "--welfare independence" in audit["verdict"]


def test_each_pair_has_its_figures_and_ks_is_the_largest(scores):
    audit, by_genre = fr.audit(scores, "genre"), dict(list(scores.groupby("genre").score))
    for pair, names in zip(audit["pairs"], combinations(by_genre, 2), strict=True):
        assert pair["groups"] == list(names)
        assert pair["ks"] == pytest.approx(ks_2samp(*(by_genre[name] for name in names))[0])
        assert pair["shares_above"] == pytest.approx([(by_genre[name] > pair["cutoff"]).mean() for name in names])
    assert audit["ks"] == max(pair["ks"] for pair in audit["pairs"])


@pytest.mark.parametrize("sensitive", ["gender", "genre", "device", ["gender", "genre", "device"]])
def test_neither_the_order_of_rows_nor_the_jobs_change_an_audit(sensitive):
    frame = scores_frame(1).round(1).assign(half=lambda rows: rows.age > 40)
    shuffled = frame.sample(frac=1, random_state=0)
    assert fr.audit(shuffled, sensitive, by="half", jobs=1) == fr.audit(frame, sensitive, by="half", jobs=2)


def test_one_user_of_a_third_group_hides_nothing(fairrec, cases):
    audit = fairrec.json("audit small-group.csv --sensitive gender")
    assert (audit["pair"], audit["too_small"], audit["significant"]) == (["F", "M"], ["X"], True)
    assert audit["pairs"][0]["ks"] == pytest.approx(2 / 3) and audit["p_value"] <= 0.01
    assert audit["ks"] == pytest.approx(0.85)
    assert "'X'" in audit["verdict"] and "66.7" in audit["verdict"]
    assert "F / M" in fairrec("audit small-group.csv --sensitive gender").stdout


def test_a_small_group_is_never_cleared_but_can_stand_out():
    group = np.repeat(["a", "b", "c"], [2000, 2000, 8])
    scores = np.random.default_rng(0).normal(size=len(group))
    alike, apart = fr.audit(scores, group), fr.audit(scores + 9 * (group == "c"), group)
    assert (alike["finding"], alike["too_small"]) == ("no evidence", ["c"])
    assert "'c'" in alike["verdict"] and alike["ks_bound"] > 0.4 > 0.1 > alike["ks_bound_judged"]
    assert "c" in apart["pair"] and apart["too_small"] == ["c"]


@pytest.mark.parametrize(("size", "finding"), [(3, "not enough data"), (40, "not enough data"), (3000, "no evidence")])
@pytest.mark.parametrize("constant", [False, True])
def test_a_verdict_without_a_difference_says_what_could_have_been_missed(size, finding, constant):
    size = min(size, 20) if constant and finding == "not enough data" else size
    scores = np.tile(np.zeros(size) if constant else np.arange(size), 2)
    audit = fr.audit(scores, np.repeat(["a", "b"], size))
    assert (audit["finding"], audit["significant"]) == (finding, False)
    stated = float(audit["verdict"].split("up to ")[1].split()[0]) / 100
    assert 0 < audit["ks_bound"] <= stated + 1e-9 < audit["ks_bound"] + 0.001


def test_a_rare_gap_is_not_rounded_to_none():
    scores = (np.arange(80_000) < 16).astype(float)
    assert " 0.040 " in fr.audit(scores, np.repeat(["F", "M"], 40_000))["verdict"]


def genres(women_in_drama, shift_for_women=(0, 0)):
    """Drama scores high and action low, for 100 women and 100 men."""
    drama = np.r_[np.arange(100) < women_in_drama, np.arange(100) >= women_in_drama]
    woman = np.arange(200) < 100
    score = 3 * drama + np.arange(200) % 10 / 10 + woman * np.where(drama, *shift_for_women)
    return pd.DataFrame(
        {"score": score, "gender": np.where(woman, "F", "M"), "genre": np.where(drama, "drama", "action")}
    )


def test_a_gap_that_the_mix_explains_is_still_reported(fairrec):
    genres(90).to_csv("mix.csv", index=False)
    audit = fairrec.json("audit mix.csv --sensitive gender --by genre")
    assert audit["significant"] and not any(part["significant"] for part in audit["slices"])
    assert (audit["ks"], audit["ks_from_mix"]) == pytest.approx((0.8, 0.8))
    shown = fairrec("audit mix.csv --sensitive gender --by genre --max-ks 0.5").stdout
    assert words(shown).count("80.0 percentage points") == 2, "the gap, and the part that the mix gives"


def test_the_mix_is_not_blamed_for_a_gap_within_the_slices():
    audit = fr.audit(genres(50, (1, 1)), "gender", by="genre")
    assert audit["ks_from_mix"] == pytest.approx(0) and audit["ks"] > 0.4


def test_gaps_that_cancel_overall_come_first_in_the_verdict():
    frame = genres(50, (3, 3)).assign(score=lambda rows: 1.0 * ((rows.gender == "F") == (rows.genre == "drama")))
    audit = fr.audit(frame, "gender", by="genre")
    assert (audit["ks"], audit["differing_slices"]) == (0, ["action", "drama"])
    assert "'action' and 'drama'" in audit["verdict"].split(". ")[0]


def test_slices_have_the_figures_of_their_rows_and_leave_the_overall_test_alone(scores):
    audit = fr.audit(scores, "gender", by="genre")
    assert audit["pairs"] == fr.audit(scores, "gender")["pairs"]
    for part, (name, rows) in zip(audit["slices"], scores.groupby("genre"), strict=True):
        alone = fr.audit(rows, "gender")
        assert (part["value"], part["groups"], part["ks"]) == (name, alone["groups"], alone["ks"])


def test_slices_with_one_group_are_not_compared(fairrec, scores):
    audit = fairrec.json("audit scores.csv --sensitive gender --by user --max-ks 0.9")
    assert {part["finding"] for part in audit["slices"]} == {"one group"} and audit["uncompared_rows"] == 900


def test_max_ks_gates_on_the_worst_slice(fairrec, scores):
    worst = max(part["ks"] for part in fr.audit(scores, "gender", by="genre")["slices"])
    for limit, code in (worst, 0), (worst - 1e-6, 3):
        result = fairrec(f"audit scores.csv --sensitive gender --by genre --max-ks {limit} --json", code)
        assert json.loads(result.stdout)["exceeded"] == bool(code)
        assert fr.audit(scores, "gender", by="genre", max_ks=limit)["exceeded"] == bool(code)
    with pytest.raises(fr.FairrecError, match="max_ks"):
        fr.audit(scores, "gender", max_ks=float("nan"))


@pytest.mark.parametrize(
    ("sensitive", "limit", "code"), [("genre", 0.05, 3), ("gender", 0.05, 3), ("genre", 0.2, 0), ("gender", 0.9, 0)]
)
def test_the_limit_is_spoken_of_once_and_as_the_exit_code_has_it(fairrec, scores, sensitive, limit, code):
    line, flag = f"audit scores.csv --sensitive {sensitive} --max-ks {limit}", f"--max-ks {limit}"
    result = fairrec(line, code)
    assert words(result.output).count(flag) == 1 and ("exceeded" in result.stdout) == bool(code)
    assert (flag in fairrec(f"{line} --json", code).stderr) == bool(code)


def test_a_unit_must_keep_to_one_group(fairrec, scores):
    assert "--unit" in fairrec.error("audit scores.csv --sensitive gender --unit item")


def test_a_notice_is_printed_once_and_is_part_of_the_result(fairrec, scores):
    result = fairrec("audit scores.csv --sensitive device")
    notice = result.notices["independent-rows"]
    assert words(result.output).count(notice.text[:40]) == 1
    assert vars(notice) in fairrec.json("audit scores.csv --sensitive device")["notices"]


def test_a_sound_table_draws_no_warning(scores):
    assert [notice for notice in fr.audit(scores, "gender")["notices"] if notice["level"] == "warning"] == []


def test_ratings_may_be_missing_for_some_scores(fairrec):
    Path("s.csv").write_text("score,rating,g\n1,2,a\n1,,a\n3,N/A,b\n")
    assert [group["mae"] for group in fairrec.json("audit s.csv --sensitive g")["groups"]] == [1, None]


def test_several_features_are_crossed_and_shown_alone(fairrec, cases):
    line = "audit two-features.csv --sensitive gender --sensitive age"
    audit = fairrec.json(line)
    assert [group["group"] for group in audit["groups"]] == ["F, old", "F, young", "M, old", "M, young"]
    assert [(one["sensitive"], round(one["ks"], 3)) for one in audit["features"]] == [("gender", 0.111), ("age", 0.333)]
    assert "by age alone" in fairrec(line).stdout
    assert fr.audit("two-features.csv", ["gender", "age"]) | NO_WORDS == audit | NO_WORDS


def test_a_gap_in_the_crossed_groups_alone_is_found():
    frame = genres(50).assign(score=lambda rows: 1.0 * ((rows.gender == "F") == (rows.genre == "drama")))
    audit = fr.audit(frame, ["gender", "genre"])
    assert audit["significant"] and not any(feature["significant"] for feature in audit["features"])


def test_a_gap_in_one_feature_alone_makes_the_whole_audit_significant():
    """Twenty bands leave the crossed groups too small to show it."""
    score = np.random.default_rng(0).normal(size=120) + 1.2 * (np.arange(120) % 2)
    audit = fr.audit({"score": score, "g": np.arange(120) % 2, "band": np.arange(120) // 6}, ["g", "band"])
    assert audit["significant"] and audit["pair"] is None and audit["features"][0]["pair"] == ["0", "1"]
    assert audit["finding"] == "differs" and "'1'" in audit["verdict"].split(". ")[0]


def test_a_users_feature_crossed_with_an_items_is_permuted_over_both(scores, noticed):
    audit = fr.audit(scores, ["gender", "genre"])
    assert audit["unit"] == "user, item" and "independent-rows" not in noticed()
    for pair in audit["pairs"]:
        first, second = (name.split(", ") for name in pair["groups"])
        assert (pair["p_value"] is None) == (first[0] != second[0] and first[1] != second[1])
        assert pair["ks"] < pair["ks_bound"]
