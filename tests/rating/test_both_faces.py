"""The library does what the rating commands do, and both say what they ignore and spare what they read."""

import datetime
import json
from pathlib import Path

import pandas as pd
import pytest

import fairrec_cli as fr
from tests.samples import figures, ratings_frame


def test_the_library_prepares_runs_and_trains_as_the_commands_do(fairrec):
    task = fr.prepare("synthetic", users=50, items=20, ratings=400, seed=3, workspace="library", jobs=1)
    assert task.summary() == fairrec.json("prepare synthetic --users 50 --items 20 --ratings 400 --seed 3")
    records = fr.cross_validate(task, "ldt", epochs=3, predictions="ours.csv", workspace="library")
    assert figures(records) == figures(fairrec.json("run --method ldt --epochs 3 --predictions theirs.csv"))
    assert Path("ours.csv").read_bytes() == Path("theirs.csv").read_bytes()
    fr.score_external(fr.load_task("synthetic", "library"), "ours.csv", "mine", workspace="library")
    assert sorted(record["method"] for record in fairrec.json("report --workspace library")) == ["ldt", "mine"]
    assert fr.train(task, "ldt", epochs=3).summary() == fairrec.json("train --method ldt --epochs 3 --output model")


def test_the_library_stores_and_resumes_only_in_a_workspace(noticed):
    task = fr.prepare(ratings_frame(), "gender")
    first = fr.cross_validate(task, "shared", reg=[1, 2], epochs=2)
    assert not list(Path().iterdir())
    fr.cross_validate(task, "shared", reg=1, epochs=2, workspace="space")
    assert "resumed-grid" not in noticed()
    assert figures(fr.cross_validate(task, "shared", reg=[1, 2], epochs=2, workspace="space")) == figures(first)
    assert noticed()["resumed-grid"].count == 1


def test_the_library_downloads_from_another_address(server):
    address, asked, _ = server
    assert fr.prepare("ml1m", "gender", url=f"{address}/copy", workspace=".").summary()["ratings"] == 900
    assert asked == ["/copy"]


@pytest.mark.parametrize(
    ("line", "ignored"),
    [
        ("run --method ldt --epochs 1 --eta 3", "--eta"),
        ("run --method ldt --method mean-matching --epochs 1 --eta 3 --strength 0", None),
        ("train --method shared --epochs 1 --strength 0 --output model", "--strength"),
        ("run --method shared --epochs 1 --user-column who", "--user-column"),
        ("run --external held-out.csv --name mine --jobs 1", "--jobs"),
        ("prepare ratings.csv --sensitive gender --seed 0", "--seed"),
        ("prepare synthetic --users 20 --seed 1 --duplicates mean", "--duplicates"),
    ],
)
def test_an_ignored_setting_is_named(fairrec, prepared, line, ignored):
    prepared.assign(prediction=prepared.rating).to_csv("held-out.csv", index=False)
    notice = fairrec(line).notices.get("no-effect")
    assert (notice and notice.text.split()[0]) == ignored


@pytest.mark.parametrize("line", ["prepare ratings.csv --sensitive gender", "run", "train --method ldt --output model"])
def test_a_clean_run_gives_no_warning(fairrec, prepared, line):
    assert [notice for notice in fairrec(line).notices.values() if notice.level == "warning"] == []


def test_the_librarys_messages_name_keywords(noticed):
    fr.train(fr.prepare(ratings_frame(), "gender"), "ldt", eta=3, epochs=1)
    assert "`eta`" in noticed()["no-effect"].text
    with pytest.raises(fr.FairrecError, match=r"`prepare\(\)`"):
        fr.load_task("absent")


def test_no_output_destroys_a_task_a_model_or_an_input(fairrec, prepared):
    fairrec("train --method shared --epochs 1 --output model.csv")
    Path("link.csv").symlink_to("datasets/own.npz")
    before = {name: Path(name).read_bytes() for name in ("datasets/own.npz", "model.csv")}
    for line in (
        "train --method shared --output datasets/own.npz",
        "run --predictions link.csv",
        "predict model.csv ratings.csv --output model.csv",
    ):
        assert "would destroy" in fairrec.error(line, 2)
    with pytest.raises(fr.FairrecError, match="would destroy"):
        fr.load_model("model.csv").save("datasets/own.npz")
    assert before == {name: Path(name).read_bytes() for name in before}
    fairrec("predict model.csv ratings.csv --output ratings.csv")
    assert list(pd.read_csv("ratings.csv")) == [*prepared, "prediction", "known"]


def test_predict_writes_lists_structs_and_times(fairrec, prepared):
    fairrec("train --method shared --epochs 1 --output model")
    extra = {"tags": [["a", "b"]], "place": [{"x": 1}], "when": [datetime.datetime(2020, 1, 2, 3)]}
    pd.DataFrame({"user": ["u1"], "item": ["i1"]} | extra).to_parquet("pairs.parquet")
    (row,) = fairrec.json("predict model pairs.parquet")
    assert (row["tags"], row["place"], row["when"]) == (["a", "b"], {"x": 1}, "2020-01-02T03:00:00")
    Path("out.csv").write_text(fairrec("predict model pairs.parquet").stdout)
    written = pd.read_csv("out.csv").iloc[0]
    assert json.loads(written.tags) == ["a", "b"] and written.prediction == pytest.approx(row["prediction"])


def test_standard_output_holds_the_predictions_alone(fairrec, prepared):
    result = fairrec("run --method shared --epochs 1 --predictions -")
    assert len(result.stdout.splitlines()) == 1 + len(prepared) and "KS floor" in result.stderr
    fairrec.error("run --predictions - --json", 2)
