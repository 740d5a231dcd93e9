import json
from pathlib import Path

import pandas as pd
import pytest

import fairrec_cli as fr
from tests.samples import ratings_frame


def sizes(summary):
    return {group["group"]: group["size"] for group in summary["groups"]}


@pytest.mark.parametrize(("column", "owner"), [("gender", "user"), ("genre", "item"), ("device", "event")])
def test_the_summary_meets_pandas(fairrec, prepared, column, owner):
    summary = fairrec.json(f"prepare ratings.csv --sensitive {column}")
    assert (summary["task"], summary["owner"], summary["ratings"]) == (f"ratings-{column}", owner, len(prepared))
    assert sizes(summary) == prepared.groupby(column).size().to_dict()
    assert [g["mean"] for g in summary["groups"]] == pytest.approx(prepared.groupby(column).rating.mean().tolist())


@pytest.mark.parametrize(("key", "column"), [("user", "gender"), ("item", "genre")])
@pytest.mark.parametrize("heading", ["{}", "{}_id", "ID"])
def test_attributes_give_the_same_task_as_a_column(fairrec, prepared, key, column, heading):
    prepared[["user", "item", "rating"]].to_csv("bare.csv", index=False)
    prepared[[key, column]].drop_duplicates().rename(columns={key: heading.format(key)}).to_csv("a.csv", index=False)
    joined = fairrec.json(f"prepare bare.csv --sensitive {column} --{key}-attributes a.csv --name t")
    assert joined == fairrec.json(f"prepare ratings.csv --sensitive {column} --name t")


@pytest.mark.parametrize(("rows", "facts"), [("u0,M\n", ["59", "'u1'"]), ("u0,M\nu0,F\n", ["line 3", "'u0'"])])
def test_incomplete_or_conflicting_attributes_are_refused(fairrec, prepared, rows, facts):
    Path("a.csv").write_text("user,sex\n" + rows)
    message = fairrec.error("prepare ratings.csv --sensitive sex --user-attributes a.csv")
    assert all(fact in message for fact in ["a.csv", *facts])


def test_a_threshold_and_popularity_make_two_groups(fairrec, prepared):
    young, top = (prepared.age <= 30).sum(), prepared.item.value_counts().max()
    assert sizes(fairrec.json("prepare ratings.csv --sensitive age --threshold 30")) == {
        "up to 30": young,
        "over 30": 900 - young,
    }
    assert sizes(fairrec.json("prepare ratings.csv --sensitive popularity")) == {"top 1%": top, "rest": 900 - top}


def test_a_pair_rated_twice_is_never_summed(fairrec):
    Path("r.csv").write_text("user,item,rating,g\na,x,2,F\nb,x,1,M\na,x,5,F\n")
    message = fairrec.error("prepare r.csv --sensitive g")
    assert all(fact in message for fact in ("line 4", "'a'", "'x'", "--duplicates"))
    for rule, mean in ("last", 5), ("mean", 3.5):
        result = fairrec(f"prepare r.csv --sensitive g --duplicates {rule} --json")
        assert json.loads(result.stdout)["groups"][0] == {"group": "F", "size": 1, "mean": mean}
        assert result.notices["merged-ratings"].count == 1


def test_zero_and_negative_values_are_ratings():
    frame = ratings_frame()
    plain, shifted = (
        fr.cross_validate(fr.prepare(frame.assign(rating=frame.rating - shift), "gender"), "ldt")[0] for shift in (0, 3)
    )
    assert shifted["ratings"] == len(frame) and shifted["mae"] == pytest.approx(plain["mae"], abs=1e-5)


def test_swapped_columns_are_caught_by_the_scale(fairrec):
    Path("r.csv").write_text("user,item,rating,g\n1,4,3,F\n2,5,242,M\n")
    message = fairrec.error("prepare r.csv --sensitive g --scale 1 5")
    assert all(fact in message for fact in ("r.csv", "line 3", "'rating'", "242", "--scale"))


def test_a_group_with_fewer_ratings_than_folds_is_named(fairrec, prepared):
    prepared.loc[:2, "device"] = "watch"
    prepared.to_csv("r.csv", index=False)
    fairrec("prepare r.csv --sensitive device")
    assert "'watch'" in fairrec.error("run")
    assert len(fairrec.json("run --folds 3 --method all --epochs 3")) == 7


@pytest.mark.parametrize("ids", [[196, 7], [196.0, 7.0], ["196", "7"], [196, "7"], pd.Categorical([196, 7])])
def test_an_id_is_the_same_in_any_type(ids):
    Path("r.csv").write_text("user,item,rating,g\n196,1,5,a\n7,1,1,b\n")
    model = fr.train(fr.prepare("r.csv", "g"), "baseline")
    result = model.predict(pd.DataFrame({"user": ids, "item": 1}))
    assert result.known.all() and result.prediction.tolist() == pytest.approx([5, 1], abs=0.01)
