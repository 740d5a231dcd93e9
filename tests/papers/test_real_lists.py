"""Fair lists for a real recommender, from its files to the record: MovieLens as clicks, with directors as sellers."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds

import fairrec_cli as fr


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


def dcg_kept_on_other_users(held_out, **options):
    odd = held_out.user.astype(int) % 2 == 1
    ranking = fr.rank(**options, calibrate_on=held_out[odd], held_out=held_out[~odd], keep_utility=0.95, tol=1e-3)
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
