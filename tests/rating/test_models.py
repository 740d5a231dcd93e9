from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fairrec_cli as fr
from fairrec_cli.rating.methods import METHODS
from fairrec_cli.rating.model_file import read_model, save_model
from tests.samples import ratings_frame, run_process


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=6)
@given(st.integers(0, 99), st.sampled_from(["gender", "genre", "device"]), st.integers(0, 9), st.booleans())
def test_a_model_survives_a_round_trip(method, seed, sensitive, factors, clip):
    model = fr.train(fr.prepare(ratings_frame(seed=seed), sensitive), method, factors=factors, clip=clip, epochs=4)
    pairs = ratings_frame(70, 50, seed=seed + 1)
    model.save("model")
    pd.testing.assert_frame_equal(fr.load_model("model").predict(pairs), model.predict(pairs), check_exact=True)


def test_a_new_process_predicts_exactly_as_memory_did(prepared):
    model = fr.train(fr.load_task("own"), "quantile")
    model.save("model")
    assert run_process("predict", "model", "ratings.csv", "--output", "p.parquet").returncode == 0
    assert pd.read_parquet("p.parquet").prediction.tolist() == model.predict(prepared).prediction.tolist()


def test_a_stored_model_whose_ratings_were_all_alike_cannot_rank(fairrec, prepared):
    fr.train(fr.load_task("own"), "shared").save("model.npz")
    save_model(replace(read_model("model.npz"), scale=(1.0, 1.0)), "clicks.npz")
    fairrec("rank --model model.npz")
    assert "nothing to rank by" in fairrec.error("rank --model clicks.npz")


def test_strangers_are_predicted_from_the_biases_and_counted(fairrec, prepared):
    fairrec("train --method baseline --output model")
    Path("pairs.csv").write_text("user,item,gender\nu1,i1,\nu1,new,\nnew,new,f\nnew,new,M\nnew,new,\n")
    assert fairrec("predict model pairs.csv").notices["unknown-pairs"].count == 4
    rows = fairrec.json("predict model pairs.csv")
    assert [row["known"] for row in rows] == [True, False, False, False, False]
    means = [*prepared.groupby("gender").rating.mean(), prepared.rating.mean()]
    assert [row["prediction"] for row in rows[2:]] == pytest.approx(means, abs=0.1)


def test_a_group_of_the_event_is_needed_to_predict_and_bars_ranking(fairrec, prepared):
    fairrec("prepare ratings.csv --sensitive device")
    fairrec("train --method ldt --output model")
    Path("bare.csv").write_text("user,item\nu1,i1\n")
    Path("odd.csv").write_text("user,item,device\nu1,i1,PHONE\nu1,i1,watch\n")
    assert "'device'" in fairrec.error("predict model bare.csv")
    assert "line 3, column 'device': 'watch'" in fairrec.error("predict model odd.csv")
    assert "'device'" in fairrec.error("rank --model model")


@pytest.mark.parametrize("method", ["shared", "mean-matching", "ldt", "quantile"])
@pytest.mark.parametrize("sensitive", ["gender", "genre"])
def test_a_model_ranks_as_its_rescaled_predictions_do(method, sensitive):
    frame = ratings_frame()
    model = fr.train(fr.prepare(frame, sensitive), method)
    pairs = pd.MultiIndex.from_product([frame.user.unique(), frame.item.unique()], names=["user", "item"])
    unrated = model.predict(pairs.difference(pd.MultiIndex.from_frame(frame[["user", "item"]])).to_frame(index=False))
    table = unrated[["user", "item"]].assign(relevance=0.001 + 0.999 * ((unrated.prediction - 1) / 4).clip(0, 1))
    settings = {"keep_utility": 0, "tol": 1e-6, "min_relevance": 0.2}  # only a policy comes within `tol` of the best
    direct, by_hand = (fr.rank(source, "block-ascent", **settings) for source in (model, table))
    assert direct.record["objective"] == pytest.approx(by_hand.record["objective"], abs=3e-6)
    assert direct.policy().merge(frame).empty and fr.rank(model).lists().merge(frame).empty
    assert not fr.rank(model, include_rated=True).policy().merge(frame).empty
    shares = [group["impact_share"] for group in direct.record["per_group"]]
    assert sum(shares) == pytest.approx(1 if sensitive == "genre" else 0)


def test_one_model_takes_no_grid(fairrec, prepared):
    assert "--tune" in fairrec.error("train --method ldt --reg 1 --reg 2 --output m", 2)
