import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from fairrec_cli.data.workspace import Workspace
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
        result = fairrec(f"prepare r.csv --sensitive g --duplicates {rule} --name {rule} --json")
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


def test_a_number_names_a_column_of_the_attributes_where_neither_table_has_a_header(fairrec, prepared):
    prepared[["user", "item", "rating"]].to_csv("r.csv", index=False, header=False)
    prepared[["item", "item", "genre"]].drop_duplicates().to_csv("i.csv", index=False, header=False)
    flags, expected = "r.csv --item-attributes i.csv --sensitive 3", prepared.groupby("genre").rating
    for command in "prepare", "audit":
        groups = fairrec.json(f"{command} {flags}")["groups"]
        assert {group["group"]: group["mean"] for group in groups} == pytest.approx(expected.mean().to_dict())
    fairrec(f"adjust {flags} --output o.csv")
    np.testing.assert_allclose(pd.read_csv("o.csv").adjusted, fr.adjust(prepared, "genre"))


@pytest.mark.parametrize(("rows", "value"), [(slice(None), 1), (slice(5), -999)], ids=["all alike", "a filler"])
def test_what_is_no_rating_is_refused_even_in_a_task_that_is_stored_already(fairrec, prepared, rows, value):
    prepared.loc[rows, "rating"] = value
    prepared.to_csv("r.csv", index=False)
    assert f" {value}," in fairrec.error("prepare r.csv --sensitive gender")
    Workspace(Path()).save_task(replace(fr.load_task("own")._task, name="old", rating=prepared.rating.to_numpy()))
    for line in "run old", "train old --method shared --output m", "rank old":
        assert f" {value}," in fairrec.error(line)
    assert not Path("results").exists()


def test_a_declared_scale_says_that_a_far_rating_is_real(prepared):
    prepared.loc[0, "rating"] = 99
    assert fr.prepare(prepared, "gender", scale=(1, 99)).summary()["mean"] == pytest.approx(prepared.rating.mean())


def test_no_map_is_trained_for_a_group_of_a_few_users_unless_it_is_asked_for(fairrec, prepared):
    few = prepared.gender.mask(prepared.user.isin(["u1", "u2", "u3"]), "X")
    fr.prepare(prepared.assign(gender=few), "gender", workspace=".")
    assert "'X'" in fairrec.error("train --method ldt --output m")
    fairrec("train --method ldt --output m --fit-small-groups")
    fairrec("train --method shared --output m")
