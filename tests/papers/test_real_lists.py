"""Fair lists for a real recommender, from its files to the record: MovieLens as clicks, with directors as sellers."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds

import fairrec_cli as fr
from tests.written import Written, gini


@pytest.fixture(scope="module")
def clicks(real_data):
    folder = real_data / "clicks"
    return {
        "relevance": folder / "factors.npz",
        "exclude": folder / "seen.parquet",
        "held_out": folder / "held-out.parquet",
        "item_attributes": folder / "items.csv",
        "exposure": "log",
    }


def test_directors_get_fairer_exposure_for_three_percent_of_the_quality(clicks):
    ranking = fr.rank(
        **clicks, provider="director", welfare="nash-exposure", keep_utility=0.97, keep_each=0.9, tol=1e-3
    )
    fair, today, _ = ranking.records
    assert (today["provider_gini"], today["ndcg"]) == pytest.approx((0.9430, 0.3115), abs=1e-4)
    assert fair["provider_gini"] <= 0.865 and fair["ndcg_change"] >= -0.03 and fair["least_kept"] >= 0.9 - 1e-6


def best_unseen(folder, count):
    """Return each user's best items by the factors, of those that they have not seen."""
    model, seen = np.load(folder / "factors.npz"), pd.read_parquet(folder / "seen.parquet").astype(str)
    users, items = (pd.Index(model[name].astype(str)) for name in ("user_ids", "item_ids"))
    scores = (model["user_factors"] @ model["item_factors"].T).astype(float)
    scores[users.get_indexer(seen.user), items.get_indexer(seen["item"])] = -np.inf
    top = np.argpartition(-scores, count, axis=1)[:, :count]
    score = np.take_along_axis(scores, top, axis=1).clip(min=0).ravel()
    return pd.DataFrame({"user": users.repeat(count), "item": items[top.ravel()], "score": score})


@pytest.mark.parametrize(("welfare", "most_gap"), [("nash-exposure", 0.03), ("gini", 0.002)])
def test_the_written_lists_of_clicks_keep_the_default_floors(real_data, welfare, most_gap):
    """With `-s`, this prints the figures in docs/performance.md."""
    scores, items = best_unseen(real_data / "clicks", 200), pd.read_csv(real_data / "clicks" / "items.csv")
    record = fr.rank(scores, item_attributes=items, provider="director", welfare=welfare, lists="lists.csv").record
    written = Written(pd.read_csv("lists.csv"), scores, items.set_index("item").director)
    spread = gini(written.totals())
    gap = record["upper_bound"] - (-spread if welfare == "gini" else written.nash_welfare("exposure"))
    print(f"| {welfare} | {written.utility_kept:.5f} | {written.least_kept:.5f} | {spread:.4f} | {gap:.4f} |")
    assert written.least_kept >= 0.9 and written.utility_kept >= 0.95 and spread <= 0.860
    assert record["gap"] == pytest.approx(gap) and 0 <= gap <= most_gap


def test_the_grocers_lists_are_fair_by_real_visits_and_light_shoppers_are_shown_apart(real_data):
    folder = real_data / "grocer"
    scores, items, users = best_unseen(folder, 500), *(pd.read_csv(folder / f"{one}.csv") for one in ("items", "users"))
    asked = {"item_attributes": items, "provider": "seller", "welfare": "gini", "held_out": folder / "held-out.parquet"}
    weighted = fr.rank(scores, **asked, user_attributes=users, weight="visits")
    by_visits, regardless = (
        Written(one.lists(), scores, items.set_index("item").seller, weight=users.set_index("user").visits)
        for one in (weighted, fr.rank(scores, **asked))
    )
    assert by_visits.least_kept >= 0.9 and by_visits.utility_kept >= 0.95
    assert weighted.record["provider_gini"] == pytest.approx(gini(by_visits.totals()))
    assert gini(by_visits.totals()) < gini(regardless.totals())
    assert [group["group"] for group in weighted.record["activity_groups"]] == ["light", "medium", "heavy"]


def dcg_kept_on_other_users(held_out, **options):
    odd = held_out.user.astype(int) % 2 == 1
    ranking = fr.rank(**options, calibrate_on=held_out[odd], held_out=held_out[~odd], keep_utility=0.95, tol=1e-3)
    print(
        1 + np.array([ranking.record["dcg_change"], *ranking.record["dcg_change_interval"]])
    )  # for docs/performance.md
    return 1 + ranking.record["dcg_change"]


def test_calibrated_utility_is_the_dcg_that_other_users_keep(clicks):
    options = clicks | {"held_out": pd.read_parquet(clicks["held_out"])}
    kept = dcg_kept_on_other_users(**options, provider="director", welfare="nash-exposure")
    assert kept == pytest.approx(0.95, abs=0.03)


def test_calibration_holds_for_another_model_on_other_data(real_data):
    """Ratings of 4 or more in MovieLens 100K are clicks. A fifth is held out, and a truncated SVD fits the rest."""
    with zipfile.ZipFile(real_data / "ml-100k.zip") as archive:
        name = next(name for name in archive.namelist() if name.endswith("u.data"))
        ratings = pd.read_csv(io.BytesIO(archive.read(name)), sep="\t", names=["user", "item", "rating", "time"])
    liked = ratings.loc[ratings.rating >= 4, ["user", "item"]]
    held_out = liked.groupby("user").sample(frac=0.2, random_state=0)
    seen = liked.drop(held_out.index)
    left, strengths, right = svds(csr_array((np.ones(len(seen)), (seen.user, seen["item"]))), 16, rng=0)
    factors = {"user_factors": left * strengths, "item_factors": right.T}
    kept = dcg_kept_on_other_users(held_out, relevance=factors, exclude=seen, exposure="log", welfare="nash-exposure")
    assert kept == pytest.approx(0.95, abs=0.03)


def test_the_grocers_lists_hold_two_items_of_a_seller_at_most(real_data):
    folder = real_data / "grocer"
    scores, items, users = best_unseen(folder, 500), *(pd.read_csv(folder / f"{one}.csv") for one in ("items", "users"))
    asked = {"item_attributes": items, "provider": "seller", "user_attributes": users, "weight": "visits"}
    lists = fr.rank(scores, **asked, welfare="gini", rules={"each_list": [{"per": "seller", "at_most": 2}]}).lists()
    seller, visits = items.set_index("item").seller, users.set_index("user").visits
    capped = scores.sort_values("score", ascending=False)
    capped = capped[capped.groupby(["user", capped["item"].map(seller.rename(str))]).cumcount() < 2]
    top = capped.groupby("user").head(10)
    best = (top.score / np.log2(top.groupby("user").cumcount() + 2)).groupby(top.user).sum()
    written = Written(lists, scores, seller, weight=visits)
    assert written.rows.groupby(["user", written.rows["item"].map(seller.rename(str))]).size().max() == 2
    assert (written.utility >= 0.9 * best).all() and written.utility @ written.weight >= 0.95 * best @ written.weight
    assert gini(written.totals()) <= 0.916
