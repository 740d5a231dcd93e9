import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp, wasserstein_distance

import fairrec_cli as fr
from fairrec_cli.rating import methods, training
from tests.samples import figures, ratings_frame


def test_the_predictions_recompute_every_figure(fairrec, prepared):
    records = fairrec.json("run --method all --predictions p.parquet")
    table = pd.read_parquet("p.parquet").assign(error=lambda rows: (rows.prediction - rows.rating).abs())
    assert list(table)[:-1] == ["task", "method", "params", "fold", "user", "item", "group", "rating", "prediction"]
    assert [record["method"] for record in records] == list(methods.METHODS)
    for record in records:
        rows = table[table.method == record["method"]]
        assert json.loads(rows.params.iloc[0]) == record["params"]
        for scored, part in [(record, rows), *((fold, rows[rows.fold == fold["fold"]]) for fold in record["per_fold"])]:
            a, b = (part.prediction[part.group == group] for group in "FM")
            expected = part.error.mean(), (part.error**2).mean() ** 0.5, ks_2samp(a, b)[0], wasserstein_distance(a, b)
            assert [scored[key] for key in ("mae", "rmse", "ks", "cdf_area")] == pytest.approx(expected)
        assert [group["mae"] for group in record["per_group"]] == pytest.approx(
            rows.groupby("group").error.mean().tolist()
        )
        if record["method"] != "baseline":
            low, high = record["mae_difference_interval"]
            assert low < record["mae_difference"] == pytest.approx(record["mae"] - records[0]["mae"]) and low < high
        assert (record["ks"] > 0.25) == (record["method"] in ("baseline", "shared"))


@pytest.mark.parametrize("flags", ["", "--clip", "--tune --factors 1 --factors 3 --epochs 8"])
def test_no_test_fold_rating_reaches_a_fit_a_map_or_a_choice(fairrec, prepared, flags):
    fairrec(f"run --method all {flags} --predictions before.csv")
    held_out = fr.folds(fr.load_task("own")).fold == 2
    prepared.assign(rating=prepared.rating.mask(held_out, 40 - 9 * prepared.rating)).to_csv("ratings.csv", index=False)
    fairrec("prepare ratings.csv --sensitive gender --name own --replace")
    fairrec(f"run --method all {flags} --predictions after.csv")
    before, after = (
        pd.read_csv(name).set_index(["method", "user", "item"]).sort_index() for name in ("before.csv", "after.csv")
    )
    same = (before.prediction == after.prediction).groupby(["method", before.fold]).all().unstack()
    assert len(same) == 7 and same[2].all() and not same.drop(columns=2).any(axis=None)


def test_folds_depend_on_the_ids_and_the_seed_alone():
    frame = ratings_frame()

    def dealt(table, sensitive, seed=0):
        return fr.folds(fr.prepare(table, sensitive), seed=seed).set_index(["user", "item"]).fold.sort_index()

    folds = dealt(frame, "gender")
    assert folds.value_counts().to_dict() == dict.fromkeys(range(1, 6), 180)
    assert folds.equals(dealt(frame.sample(frac=1, random_state=0).eval("rating = -rating"), "genre"))
    assert 0.1 < (folds == dealt(frame, "gender", seed=1)).mean() < 0.3


def test_figures_do_not_depend_on_jobs_company_or_row_order():
    frame = ratings_frame()
    together = fr.cross_validate(fr.prepare(frame, "genre"), ["shared", "quantile", "bhattacharyya"], jobs=3, epochs=9)
    task = fr.prepare(frame[::-1], "genre")
    alone = [fr.cross_validate(task, record["method"], jobs=1, epochs=9)[0] for record in together]
    assert figures(alone) == figures(together)


@pytest.fixture
def fits(monkeypatch):
    calls, factorise = [], training.factorise
    fr.cross_validate(fr.prepare(ratings_frame(), "gender"), "shared", epochs=1)  # past the warm-up
    monkeypatch.setattr(training, "factorise", lambda *arguments: calls.append(1) or factorise(*arguments))
    return calls


def test_a_grid_shares_fits_and_resumes(fairrec, prepared, fits):
    line = "run --method baseline --method ldt --method shared --method quantile --strength 0 --strength 1"
    first = fairrec.json(line)
    assert len(first) == 6 and len(fits) == 5 + 5 * (1 + training.INNER_FOLDS)
    assert (first[1]["mae"], first[4]["mae"]) == (first[0]["mae"], first[3]["mae"])
    fits.clear()
    next(Path("results").glob("run-own-baseline-*")).unlink()
    assert figures(fairrec.json(line)) == figures(first) and len(fits) == 5


def test_only_a_repeat_replaces_a_record(fairrec, prepared):
    for flags in ("", "", "--eta 5", "--reg 2", "--seed 1", "--folds 3", "--clip", "--epochs 3"):
        fairrec(f"run --method shared {flags}")
    assert len(fairrec.json("report")) == 6
    fairrec("prepare ratings.csv --sensitive genre --name own --replace")
    fairrec("run --method shared")
    assert len({line.split()[1] for line in fairrec("report").stdout.splitlines() if "folds; seed" in line}) == 2


def test_tuning_picks_the_better_candidate_and_records_it(fairrec, prepared):
    (record,) = fairrec.json("run --method shared --tune --factors 2 --reg 1000 --reg 3")
    assert [(fold["factors"], fold["reg"]) for fold in record["per_fold"]] == [(2, 3)] * 5
    assert "picked K=2 reg=3 in 5 of 5 folds" in fairrec("report").stdout


def test_tuning_validates_the_ridge_that_the_final_fit_gets(monkeypatch):
    ridges, factorise = [], training.factorise

    def watched(events, fit, seed):
        ridges.append(fit.reg * len(events))
        return factorise(events, fit, seed)

    monkeypatch.setattr(training, "factorise", watched)
    fr.train(fr.prepare(ratings_frame(), "gender"), "shared", tune=True, factors=2, reg=3)
    assert ridges == pytest.approx([3 * 900] * 2)


def test_a_user_with_one_rating_is_predicted_from_the_biases_and_counted():
    frame = ratings_frame()
    frame.loc[len(frame)] = frame.iloc[0].replace("u0", "loner")
    (record,) = fr.cross_validate(fr.prepare(frame, "gender"), "baseline")
    assert record["unseen"] == 1 and record["mae"] < 0.6


@pytest.mark.parametrize("line", ["run --method all", "train --method ldt --output m"])
def test_divergence_stores_nothing_even_with_clipping(fairrec, prepared, line):
    assert "--learning-rate" in fairrec.error(f"{line} --learning-rate 9 --clip")
    assert not Path("results").exists() and not Path("m").exists()


def test_a_group_of_equal_ratings_gives_finite_results():
    frame = ratings_frame()
    task = fr.prepare(frame.assign(rating=frame.rating.mask(frame.gender == "F", 3)), "gender")
    records = fr.cross_validate(task, "all", factors=0, epochs=10)
    assert np.isfinite([[record["mae"], record["ks"]] for record in records]).all()


@pytest.mark.parametrize("method", ["shared", "quantile", "mean-matching"])
def test_training_without_a_fold_gives_the_model_that_was_tested_on_it(fairrec, method):
    frame = ratings_frame()
    for loner in range(8):
        frame.loc[len(frame)] = frame.iloc[0].replace("u0", f"loner {loner}")
    fr.prepare(frame, "gender", workspace=".")
    fairrec(f"run --method {method} --folds 3 --seed 4 --predictions p.csv")
    tested = pd.read_csv("p.csv").query("fold == 2")
    fairrec(f"train --method {method} --folds 3 --seed 4 --without-fold 2 --output m")
    predicted = fr.load_model("m").predict(tested[["user", "item"]])
    np.testing.assert_allclose(predicted.prediction, tested.prediction, rtol=1e-12)
    assert predicted.known.equals(~tested.user.str.startswith("loner")) and not predicted.known.all()
    for flags in "--without-fold 6", "--without-fold 0", "--folds 3":
        fairrec.error(f"train --method {method} {flags} --output m", 2)


def test_other_predictions_under_one_name_are_kept_beside_the_first(fairrec, prepared):
    for value, order in (3, 1), (4, 1), (3, -1):
        prepared[::order].assign(prediction=value).to_csv("mine.csv", index=False)
        fairrec("run --external mine.csv --name mine")
    records = fairrec.json("report")
    assert sorted(record["mae"] for record in records) == pytest.approx(
        [(prepared.rating - value).abs().mean() for value in (3, 4)]
    )
    shown = fairrec("report").stdout
    assert all(f"#{record['params']['file_fingerprint'][:7]}" in shown for record in records)


def test_an_external_method_is_scored_like_ours_and_marked(fairrec, prepared):
    (ours,) = fairrec.json("run --method ldt --predictions p.csv")
    pd.read_csv("p.csv", dtype=str).sample(frac=1, random_state=0).to_csv("mine.csv", index=False)
    (theirs,) = fairrec.json("run --external mine.csv --name mine")
    assert all(theirs[key] == ours[key] for key in ("mae", "ks", "ks_interval", "per_group"))
    assert "mine (external)" in fairrec("report").stdout
    assert "--seed" in fairrec.error("run --external mine.csv --name mine --seed 1")
    assert "--name" in fairrec.error("run --external mine.csv --name ldt", 2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows[1:], "1 of the 900"),
        (lambda rows: pd.concat([rows, rows[:1]]), "line 902"),
        (lambda rows: rows.replace("u3", "u99"), "'u99'"),
        (lambda rows: rows.assign(prediction=rows.prediction.mask(rows.index == 7, -999)), "line 9"),
    ],
)
def test_external_predictions_must_cover_the_task_exactly(fairrec, prepared, change, cause):
    change(prepared.assign(prediction=3)).to_csv("mine.csv", index=False)
    assert cause in fairrec.error("run --external mine.csv --name mine")


def test_without_a_task_synthetic_data_is_used_and_labelled(fairrec):
    result = fairrec("run --method shared --epochs 2")
    assert "Task: synthetic" in result.stderr
    assert [(record["task"], record["data"]) for record in fairrec.json("report")] == [("synthetic", "synthetic")]


@pytest.mark.parametrize(
    "flags",
    [
        "--method svd",
        "--eta -1",
        "--reg nan",
        "--strength 2",
        "--epochs 0",
        "--folds 1",
        "--name x",
        "--predictions p.xlsx",
    ],
)
def test_wrong_usage_exits_with_2(fairrec, prepared, flags):
    fairrec.error(f"run {flags}", 2)
    assert not Path("results").exists()


def test_an_unknown_task_lists_the_known(fairrec, prepared):
    assert "own" in fairrec.error("run nothing")
