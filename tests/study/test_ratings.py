"""A study of a task: plug-ins meet the folds and the model of `run`, and never a rating that they are to predict."""

from pathlib import Path

import pandas as pd
import pytest

import fairrec_cli as fr

pytestmark = pytest.mark.usefixtures("prepared", "blank_figures")
FIGURES = ["mae", "rmse", "ks"]


def rater(returned):
    Path("mine.py").write_text(f"def rate(train, test, model):\n    return {returned}")
    return "mine.py:rate"


@pytest.mark.parametrize(
    "returned",
    [
        "model.predict(test)",
        "model.predict(test).prediction.tolist()",
        "model.predict(test).prediction.sort_values()",
        "model.predict(test).sort_values('prediction', ignore_index=True)",
    ],
)
def test_a_plug_in_that_does_nothing_equals_shared(write_study, returned):
    figures = fr.study(write_study(rater(returned), "shared", task="own", seeds=[0, 1], folds=3, factors=2), "out")
    assert (figures[FIGURES][:2].to_numpy() == figures[FIGURES][2:].to_numpy()).all()
    (record,) = fr.cross_validate(fr.load_task("own"), "shared", folds=3, factors=2, seed=1)
    assert figures[FIGURES].iloc[1].tolist() == [record[key] for key in FIGURES]


def test_so_it_does_where_the_group_belongs_to_the_event(write_study, prepared):
    fr.prepare(prepared.assign(hour=prepared.index % 24), "hour", threshold=12, name="hours", workspace=".")
    figures = fr.study(write_study(rater("model.predict(test)"), "shared", task="hours", folds=2), "out")
    assert figures.mae[0] == figures.mae[1]


def test_a_grid_gives_the_figures_of_run(write_study):
    figures = fr.study(write_study({"use": "ldt", "grid": {"strength": [0.5, 1]}}, "baseline", task="own"), "out")
    records = fr.cross_validate(fr.load_task("own"), ["ldt", "baseline"], strength=[0.5, 1])
    assert figures.ks.tolist() == [record["ks"] for record in records]
    rows = pd.read_parquet(Path("out", figures.predictions[0]))
    assert (rows.rating - rows.prediction).abs().mean() == pytest.approx(figures.mae[0])
    assert pd.read_csv("out/tests.csv").figure.tolist() == ["mae", "ks"]


@pytest.mark.parametrize(
    ("returned", "cause"),
    [
        ("test.rating", "no attribute 'rating'"),
        ("test.merge(train).rating", "shape (0,)"),
        ("3.0", "shape ()"),
        ("test.sort_values('item', inplace=True) or model.predict(test).prediction.to_numpy()", "either order"),
        ("model.predict(test).prediction.where(test.index > 0)", "1 predictions are not finite"),
        ("model.predict(test).assign(user='x')", "other pairs"),
    ],
)
def test_it_cannot_see_the_answers_and_must_predict_every_row(write_study, fairrec, returned, cause):
    write_study(rater(returned), task="own")
    assert cause in fairrec("study study.toml --output out", code=1).stderr


def test_predictions_in_another_order_are_warned_of(write_study, noticed):
    fr.study(write_study(rater("model.predict(test).prediction.to_numpy()[::-1]"), task="own"), "out")
    assert "worse-than-the-mean" in noticed()


def test_a_module_of_the_users_cannot_remember_an_earlier_fold(write_study):
    Path("memory.py").write_text("folds = []")
    Path("mine.py").write_text(
        "from memory import folds\ndef rate(train, test, model):\n"
        "    assert not folds\n    folds.append(train)\n    return model.predict(test)"
    )
    assert len(fr.study(write_study("mine.py:rate", task="own"), "out")) == 1


def test_constant_predictions_are_warned_of_by_name(write_study, noticed):
    fr.study(write_study({"name": "flat", "use": rater("[3.0] * len(test)")}, "shared", task="own"), "out")
    assert noticed()["constant-predictions"].text.startswith("flat: ")
