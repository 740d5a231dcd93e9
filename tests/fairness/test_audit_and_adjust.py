from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ks_2samp

import fairrec_cli as fr
from tests.samples import read_text_table, scores_frame


@pytest.fixture
def scores():
    frame = scores_frame()
    frame.to_csv("scores.csv", index=False)
    return frame


def test_the_audit_meets_pandas_and_scipy(fairrec, scores):
    audit = fairrec.json("audit scores.csv --sensitive gender")
    for group, (name, rows) in zip(audit["groups"], scores.groupby("gender"), strict=True):
        error = rows.score - rows.rating
        expected = {"group": name, "size": 450, "units": 30, "mean": rows.score.mean(), "std": rows.score.std(ddof=0)}
        expected |= {"mae": error.abs().mean(), "rmse": (error**2).mean() ** 0.5, "mean_error": error.mean()}
        assert group == pytest.approx(expected)
    assert audit["ks"] == pytest.approx(ks_2samp(*(rows.score for _, rows in scores.groupby("gender")))[0])
    assert (audit["unit"], audit["significant"]) == ("user", True) and "fairrec adjust" in audit["verdict"]


@settings(max_examples=12)
@given(st.integers(0, 99), st.sampled_from(["gender", "genre", "device"]))
def test_shuffling_the_rows_changes_no_audit(seed, sensitive):
    frame = scores_frame(seed)
    shuffled = frame.sample(frac=1, random_state=seed)
    assert fr.audit(shuffled, sensitive, by="genre") == fr.audit(frame, sensitive, by="genre")


@pytest.mark.parametrize("unit", ["user", None])
def test_false_alarms_are_about_as_rare_as_claimed(unit):
    """With a user's scores correlated, KS is far above its floor although there is no bias."""
    audits = []
    for seed in range(200):
        random = np.random.default_rng(seed)
        user = np.repeat(np.arange(60), random.integers(5, 40, 60)) if unit else np.arange(300)
        frame = pd.DataFrame(
            {"score": random.normal(size=300)[user] + random.normal(size=len(user)), "g": user % 3 > 0}
        )
        audits.append(fr.audit(frame.assign(user=user) if unit else frame, "g", seed=seed))
    assert 0.015 <= np.mean([audit["significant"] for audit in audits]) <= 0.09
    assert np.mean([audit["ks"] / audit["ks_floor"] for audit in audits]) > (2 if unit else 0.9)


def test_by_audits_each_value_apart_and_max_ks_gates_on_the_worst(fairrec, scores):
    audit = fairrec.json("audit scores.csv --sensitive gender --by genre")
    for part, (name, rows) in zip(audit["slices"], scores.groupby("genre"), strict=True):
        assert part.pop("value") == name and part.items() <= fr.audit(rows, "gender").items()
    worst = max(part["ks"] for part in audit["slices"])
    for flags, code in (
        (f"--by genre --max-ks {worst}", 0),
        (f"--by genre --max-ks {worst - 1e-6}", 3),
        ("--max-ks 0.1", 3),
    ):
        assert "depend on the group" in fairrec(f"audit scores.csv --sensitive gender {flags}", code).stdout


def test_a_unit_must_keep_to_one_group(fairrec, scores):
    assert "--unit" in fairrec.error("audit scores.csv --sensitive gender --unit item")
    assert "rows count as independent" in fairrec("audit scores.csv --sensitive device").stderr


def test_too_few_users_get_no_clean_bill(scores):
    assert "too few" in fr.audit(scores[:45], "gender", unit="user")["verdict"]


def test_ratings_may_be_missing_for_some_scores(fairrec):
    Path("s.csv").write_text("score,rating,g\n1,2,a\n1,,a\n3,N/A,b\n")
    assert [group["mae"] for group in fairrec.json("audit s.csv --sensitive g")["groups"]] == [1, None]


@pytest.mark.parametrize(("method", "most"), [("ldt", 0.08), ("quantile", 0.003)])
def test_adjust_removes_the_gap_and_keeps_all_else(fairrec, scores, method, most):
    scores.assign(note='=1, "x"', zip="00100", spaced=" a ").to_csv("scores.csv", index=False)
    summary = fairrec.json(f"adjust scores.csv --sensitive gender --method {method} --output fair.csv")
    pd.testing.assert_frame_equal(read_text_table("fair.csv").iloc[:, :-1], read_text_table("scores.csv"))
    fair = pd.read_csv("fair.csv").groupby("gender")
    assert summary["ks_after"] == pytest.approx(ks_2samp(*(rows.adjusted for _, rows in fair))[0])
    assert summary["ks_after"] < most < 0.3 < summary["ks_before"]
    assert fair.adjusted.rank().equals(fair.score.rank())
    assert not fairrec.json("audit fair.csv --sensitive gender --score-column adjusted")["significant"]
    assert "already" in fairrec.error("adjust fair.csv --sensitive gender --method ldt --output again.csv")


def test_fit_on_gives_one_map_for_any_rows(fairrec, scores):
    women = scores.assign(whole=fr.adjust(scores, "gender")).query("gender == 'F'")
    women.assign(gender="f").to_csv("women.csv", index=False)
    fairrec("adjust women.csv --sensitive gender --method quantile --fit-on scores.csv --output out.csv")
    np.testing.assert_allclose(pd.read_csv("out.csv").adjusted, women.whole)
    line = "adjust scores.csv --sensitive gender --method ldt --fit-on women.csv --output out.csv"
    assert "'M' is absent from women.csv" in fairrec.error(line)


def test_arrays_work_as_tables_do(scores):
    assert (fr.adjust(scores.score.to_numpy(), scores.gender.to_numpy()) == fr.adjust(scores, "gender")).all()
    assert (
        fr.audit(scores.score.tolist(), scores.age, threshold=30)["ks"] == fr.audit(scores, "age", threshold=30)["ks"]
    )
    with pytest.raises(fr.FairrecError, match="one length"):
        fr.audit([1, 2, 3], ["a", "b"])
