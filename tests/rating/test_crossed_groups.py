"""Several sensitive features at once, from the task to the ranking."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from fairrec_cli.rating.block_scores import block_scorer
from tests.samples import FIXTURES, larger_movielens_files, ratings_frame, write_zip


def stored_format(path):
    with np.load(path) as archive:
        return json.loads(archive["header"].tobytes())["format"]


def sizes(task):
    return {group["group"]: group["size"] for group in task.summary()["groups"]}


def every_pair(task):
    users, items = task._task.user_ids, task._task.item_ids
    return pd.MultiIndex.from_product([users, items], names=["user", "item"]).to_frame(index=False)


@pytest.fixture
def no_women_rate_horror():
    return ratings_frame().query("not (gender == 'F' and genre == 'horror')")


@pytest.mark.parametrize(
    ("features", "owner"), [(["gender", "genre"], "pair"), (["gender", "band"], "user"), (["genre", "device"], "event")]
)
def test_crossed_groups_meet_pandas(features, owner):
    frame = ratings_frame().assign(band=lambda rows: np.where(rows.age > 40, "old", "young"))
    task = fr.prepare(frame, features)
    assert task.ratings().group.tolist() == (frame[features[0]] + ", " + frame[features[1]]).tolist()
    assert (task.name, task.summary()["owner"]) == ("-".join(["ratings", *features]), owner)


def test_features_come_from_either_table_of_attributes_or_from_popularity(fairrec, prepared):
    prepared[["user", "item", "rating"]].to_csv("bare.csv", index=False)
    prepared[["user", "age"]].drop_duplicates().to_csv("users.csv", index=False)
    prepared[["item", "genre"]].drop_duplicates().to_csv("items.csv", index=False)
    tables, crossed = "--user-attributes users.csv --item-attributes items.csv", "--sensitive genre --sensitive age"
    joined = fairrec.json(f"prepare bare.csv {tables} {crossed} --threshold 30 --name t")
    assert joined == fairrec.json(f"prepare ratings.csv {crossed} --threshold 30 --name t")
    assert {"group": "drama, over 30", "size": len(prepared.query("genre == 'drama' and age > 30"))}.items() <= next(
        group for group in joined["groups"] if group["group"] == "drama, over 30"
    ).items()
    unused = fairrec(f"prepare bare.csv {tables} --sensitive popularity --sensitive age --threshold 30")
    assert "items.csv" in unused.notices["no-effect"].text and "top 1%, over 30" in unused.stdout


def test_a_merged_repeat_keeps_its_last_rows_groups():
    frame = ratings_frame()
    repeated = pd.concat([frame[:50].assign(device="watch"), frame])
    users = frame[["user", "gender"]].drop_duplicates()
    task = fr.prepare(repeated.drop(columns="gender"), ["gender", "device"], user_attributes=users, duplicates="last")
    pd.testing.assert_frame_equal(task.ratings(), fr.prepare(frame, ["gender", "device"]).ratings())


def test_a_data_sets_features_cross_though_one_leaves_ratings_out():
    files = larger_movielens_files()
    files["ml-1m/movies.dat"] = files["ml-1m/movies.dat"].replace("(1974)", "")
    origin = write_zip("ml-1m.zip", files)
    gender, year, both = (fr.prepare("ml1m", one, origin=origin) for one in ("gender", "year", ["gender", "year"]))
    expected = gender.ratings().merge(year.ratings(), on=["user", "item", "rating"])
    assert both.name == "ml1m-gender-year" and len(expected) < len(gender.ratings())
    assert sizes(both) == (expected.group_x + ", " + expected.group_y).value_counts().to_dict()


@pytest.mark.parametrize("method", ["shared", "baseline", "ldt", "quantile"])
def test_blocks_of_users_score_as_pairs_are_predicted(no_women_rate_horror, method):
    task = fr.prepare(no_women_rate_horror, ["gender", "genre"])
    model = fr.train(task, method, epochs=8)
    predicted = model.predict(every_pair(task)).prediction.to_numpy().reshape(60, 40)
    users, items = np.array([7, 2, 31, 4]), np.array([1, 2, 5, 6, 30])
    scores = block_scorer(model._model, items).take(users).scores()
    np.testing.assert_allclose(scores, predicted[np.ix_(users, items)], atol=1e-5)


def test_a_pair_is_predicted_by_its_own_group_or_else_by_those_most_like_it(no_women_rate_horror, noticed):
    level = {"F, comedy": 1, "F, drama": 2, "M, comedy": 3, "M, drama": 4, "M, horror": 5}
    group = no_women_rate_horror.gender + ", " + no_women_rate_horror.genre
    frame = no_women_rate_horror.assign(rating=group.map(level))
    model = fr.train(fr.prepare(frame, ["gender", "genre"]), "baseline", factors=0)
    assert model.predict(frame[["user", "item"]]).prediction.tolist() == pytest.approx(frame.rating.tolist())
    assert not {"unknown-pairs", "unrated-group"} & set(noticed())
    pairs = {"user": ["u1", "new", "new"], "item": ["i2", "i0", "i0"], "gender": ["", "", "M"]}
    alike = [frame.query(rows).rating.mean() for rows in ("gender == 'F' or genre == 'horror'", "genre == 'drama'")]
    assert model.predict(pairs).prediction.tolist() == pytest.approx([*alike, 4])
    assert noticed()["unrated-group"].count == 1


def test_one_feature_and_several_are_stored_in_the_same_format(fairrec, prepared):
    fairrec("train --method ldt --epochs 2 --output one.npz")
    fairrec("prepare ratings.csv --sensitive gender --sensitive genre --name both")
    fairrec("train --method ldt --epochs 2 --output both.npz")
    assert list(map(stored_format, ["datasets/own.npz", "one.npz", "datasets/both.npz", "both.npz"])) == [2] * 4


def test_format_2_opens_whole_and_ranks(fairrec):
    """These files were written by release 0.2.0. They must never be regenerated."""
    shutil.copytree(FIXTURES / "format-2", ".", dirs_exist_ok=True)
    source = pd.read_csv("ratings.csv")
    expected = source.assign(group=np.where(source.age > 20, "over 20, ", "up to 20, ") + source.genre)
    stored = fr.load_task("crossed").ratings()
    pd.testing.assert_frame_equal(stored, expected[list(stored)], check_dtype=False)
    fairrec("predict crossed.npz pairs.csv --output now.csv")
    pd.testing.assert_frame_equal(pd.read_csv("now.csv"), pd.read_csv("predicted.csv"), rtol=1e-5)
    fairrec("rank --model crossed.npz --positions 2 --lists lists.csv")
    assert len(Path("lists.csv").read_text().splitlines()) == 1 + 2 * source.user.nunique()
