"""The forms in which scores and their groups reach `audit` and `adjust`."""

import inspect
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr


def sizes(audit):
    return {group["group"]: group["size"] for group in audit["groups"]}


@pytest.mark.parametrize(
    ("line", "ks"),
    [
        ("other-score-name.csv --sensitive gender", 1),
        ("twice-named.csv --sensitive sex --score-column 2", 0.5),
        ("parts.parquet --sensitive gender", 1 / 9),
        ("scores.jsonl --sensitive gender", 1 / 9),
        ("scores.xlsx --sensitive gender", 1 / 9),
    ],
)
def test_awkward_files_reach_the_audit(fairrec, cases, line, ks):
    assert fairrec.json(f"audit {line}")["ks"] == pytest.approx(ks)


def test_the_column_of_scores_is_named(fairrec, cases):
    for line in ("audit", "adjust --method ldt --output o.csv"):
        assert "predicted_score" in fairrec(f"{line} other-score-name.csv --sensitive gender --quiet").stdout


def test_numbers_that_only_look_alike_are_two_groups():
    assert set(sizes(fr.audit([1, 2, 3, 4], ["10,000", "10", "10,000", "10"]))) == {"10", "10,000"}


def test_groups_come_from_user_attributes(fairrec, cases):
    audit = fairrec.json("audit surprise.csv --sensitive gender --user-attributes users.csv")
    assert (audit["ks"], audit["unit"]) == (pytest.approx(1 / 9), "uid")
    assert [group["mae"] for group in audit["groups"]] == pytest.approx([2.84, 2.86])


def test_attributes_give_what_columns_give(scores):
    users, items = scores[["user", "gender", "age"]].drop_duplicates(), scores[["item", "genre"]].drop_duplicates()
    bare, both = scores.drop(columns=["gender", "age", "genre"]).round(1), {"user_attributes": users}
    both["item_attributes"] = items
    whole = scores.round(1)
    assert fr.audit(bare, "gender", by="genre", **both) == fr.audit(whole, "gender", by="genre")
    joined = fr.adjust(bare, ["age", "genre"], threshold=30, **both)
    assert (joined == fr.adjust(whole, ["age", "genre"], threshold=30)).all()


def test_attributes_that_are_unclear_or_unused_are_pointed_out(fairrec, scores):
    scores[["user"]].drop_duplicates().assign(country="a").to_csv("u.csv", index=False)
    scores[["item"]].drop_duplicates().assign(country="b").to_csv("i.csv", index=False)
    both = "audit scores.csv --user-attributes u.csv --item-attributes i.csv --sensitive"
    assert "u.csv and i.csv" in fairrec.error(f"{both} country")
    assert "--item-attributes" in fairrec(f"{both} gender").notices["no-effect"].text


def test_the_threshold_goes_to_the_one_numeric_column(fairrec, scores):
    crossed = fairrec.json("audit scores.csv --sensitive gender --sensitive age --threshold 30")
    assert list(sizes(crossed)) == ["F, up to 30", "F, over 30", "M, up to 30", "M, over 30"]
    assert sizes(crossed)["F, over 30"] == len(scores.query("gender == 'F' and age > 30"))
    for other in "age --sensitive rating", "gender --sensitive genre":
        assert "--threshold" in fairrec.error(f"audit scores.csv --sensitive {other} --threshold 30", 2)


def test_a_missing_score_is_refused_or_skipped_and_counted(fairrec, cases):
    assert "--skip-missing" in fairrec.error("audit nan-score.csv --sensitive gender")
    audit = fairrec.json("audit nan-score.csv --sensitive gender --skip-missing")
    assert (audit["rows"], audit["skipped"]) == (17, 1) and "1 row" in audit["verdict"]


@pytest.mark.parametrize("column", ["score", "gender", "user", "genre"])
def test_skipping_gives_the_audit_of_the_other_rows(scores, column):
    scores = scores.round(1)
    gaps = scores.assign(**{column: scores[column].mask(scores.index % 7 == 0)})
    skipping, clean = (
        fr.audit(gaps, "gender", by="genre", skip_missing=True),
        fr.audit(gaps.dropna(), "gender", by="genre"),
    )
    assert skipping["skipped"] == 129
    assert skipping | {"skipped": 0, "skipped_by_group": {}, "verdict": ""} == clean | {"verdict": ""}


def test_users_that_the_attributes_lack_are_refused_or_skipped(fairrec, cases):
    Path("users.csv").write_text("user,gender\n0,M\n1,F\n2,M\n3,F\n4,M\n")
    line = "audit surprise.csv --sensitive gender --user-attributes users.csv"
    assert "'5'" in (message := fairrec.error(line)) and "--skip-missing" in message
    Path("users.csv").write_text("user,gender\n0,M\n1,F\n2,\n3,F\n4,NA\n")
    assert sizes(fairrec.json(f"{line} --skip-missing")) == {"F": 6, "M": 3}
    Path("users.csv").write_text("user,gender\nx,M\ny,F\n")
    assert "surprise.csv" in fairrec.error(f"{line} --skip-missing")


@pytest.mark.parametrize("marker", ["NA", "null", "N/A", "?"])
def test_a_marker_of_missing_values_is_refused_unless_skipped(fairrec, marker):
    Path("s.csv").write_text(f"user,score,g\na,1,F\nb,2,M\nc,3,{marker}\n")
    message = fairrec.error("audit s.csv --sensitive g")
    assert repr(marker) in message and "--skip-missing" in message
    assert sizes(fairrec.json("audit s.csv --sensitive g --skip-missing")) == {"F": 1, "M": 1}


def test_arrays_work_as_tables_do(scores):
    assert (fr.adjust(scores.score.to_numpy(), scores.gender.to_numpy()) == fr.adjust(scores, "gender")).all()
    assert sizes(fr.audit(scores.score.tolist(), scores.age, threshold=30)) == {"up to 30": 345, "over 30": 555}
    assert sizes(fr.audit([1, 2, 3], ["a", "b", "a"])) == {"a": 2, "b": 1}
    assert (fr.adjust(scores.score, scores[["gender", "genre"]]) == fr.adjust(scores, ["gender", "genre"])).all()
    masked = np.ma.array([1.0, 2, 3, 99], mask=[0, 0, 0, 1])
    assert fr.audit(masked, ["a", "b", "a", "b"], skip_missing=True)["skipped"] == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([1, 2, 3], ["a", "b"]), r"\(3,\) and \(2,\)"),
        (([[1, 2], [3, 4]], [["a", "b"], ["a", "b"]]), r"\(2, 2\)"),
        (({"score": [1, 2]}, np.array(["a", "b"])), "`sensitive`"),
        (({"score": [1, 2]}, []), "`sensitive`"),
        ((pd.Series([1, 2]), pd.Series(["a", "b"], [5, 6])), "index"),
        ((pd.Series([1, 2], [0, 1]), pd.Series(["a", "b", "a"], [1, 0, 0])), "index"),
    ],
)
def test_scores_and_groups_that_do_not_go_together_are_refused(arguments, cause):
    for function in (fr.audit, fr.adjust):
        with pytest.raises(fr.FairrecError, match=cause):
            function(*arguments)


@pytest.mark.parametrize(("function", "returned"), [(fr.audit, "dict"), (fr.adjust, "float64")])
def test_help_shows_the_keywords_and_an_unknown_one_is_refused(scores, function, returned):
    signature = inspect.signature(function)
    assert returned in str(signature.return_annotation)
    assert [name for name in signature.parameters if f"{name}:" not in function.__doc__] == []
    with pytest.raises(TypeError, match="treshold"):
        function(scores, "age", treshold=30)


def test_two_series_are_aligned_by_their_index(scores):
    shuffled = scores.gender.sample(frac=1, random_state=0)
    assert fr.audit(scores.score, shuffled) == fr.audit(scores.score, scores.gender)
    assert (fr.adjust(scores.score, shuffled) == fr.adjust(scores, "gender")).all()


def test_bands_and_periods_are_groups(scores):
    bands = pd.cut(scores.age, [0, 30, 99])
    months = pd.Series(pd.PeriodIndex(np.where(scores.age > 30, "2024-02", "2024-01"), freq="M"))
    for groups, names in (bands, ["(0, 30]", "(30, 99]"]), (months, ["2024-01", "2024-02"]):
        expected = dict(zip(names, [345, 555], strict=True))
        assert sizes(fr.audit(scores.assign(g=groups), "g")) == expected
        assert sizes(fr.audit(scores.score, groups)) == sizes(fr.audit(scores.score, groups.array)) == expected
