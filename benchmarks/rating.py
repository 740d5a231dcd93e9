"""Five-fold cross-validation on MovieLens 1M with K = 7, against Cornac and Surprise."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import fairrec_cli as fr

from .measure import Row, fairrec, isolated, process, ratio, timed

TASK, FACTORS, EPOCHS = "ml1m-year", 7, 30

SURPRISE = f"""
from surprise import SVD, Dataset, Reader
from surprise.model_selection import cross_validate
data = Dataset.load_from_file("ratings.csv", Reader(sep=",", rating_scale=(1, 5)))
print(cross_validate(SVD(n_factors={FACTORS}), data, ["MAE"], cv=5, n_jobs=2)["test_mae"].mean())
"""


def suite(data: Path) -> Iterator[Row]:
    fairrec(f"prepare ml1m --sensitive year --from '{data}'")
    (seconds, mae), (peer_seconds, peer_mae) = isolated(five_folds, "shared"), isolated(cornac_folds)
    yield ratio("Five folds of `shared`: speed over Cornac's MF", peer_seconds, seconds, least=2)
    yield Row("its MAE less Cornac's", mae - peer_mae, origin=f"{mae:.4f} − {peer_mae:.4f}", most=0.003)
    yield ratio("Five folds of `quantile`: time over `shared`", isolated(five_folds, "quantile")[0], seconds, most=7)
    isolated(write_ratings)
    ours, peer = fairrec("run --method shared", repeats=3), process([sys.executable, "-c", SURPRISE])
    yield ratio("The whole `run --method shared`: speed over Surprise's SVD", peer.seconds, ours.seconds, least=10)
    mae = ours.output[0]["mae"]
    yield Row("its MAE less Surprise's", mae - peer.output, origin=f"{mae:.4f} − {peer.output:.4f}")


def five_folds(method: str) -> tuple[float, float]:
    """Our time includes dealing the folds, predicting, scoring and the bootstrap."""
    task = fr.load_task(TASK, ".")
    seconds, (record,) = timed(lambda: fr.cross_validate(task, method, factors=FACTORS, epochs=EPOCHS), repeats=5)
    return seconds, record["mae"]


def cornac_folds() -> tuple[float, float]:
    """Cornac's time is that of `fit` alone, on the same folds. It uses both cores unless it is given a seed."""
    from cornac.data import Dataset
    from cornac.models import MF

    ratings, total, errors = fr.folds(fr.load_task(TASK, ".")), 0.0, []
    for fold, test in ratings.groupby("fold"):
        training = ratings[ratings.fold != fold].sample(frac=1, random_state=0)
        data = Dataset.from_uir(list(training[["user", "item", "rating"]].itertuples(index=False)))
        seconds, model = timed(lambda data=data: MF(k=FACTORS, max_iter=EPOCHS, num_threads=2).fit(data), repeats=3)
        total += seconds
        user, item = test.user.map(data.uid_map), test.item.map(data.iid_map)
        known = user.notna() & item.notna()
        user, item = user[known].to_numpy(int), item[known].to_numpy(int)
        scores = np.full(len(test), model.global_mean)
        scores[known] += model.u_biases[user] + model.i_biases[item]
        scores[known] += (model.u_factors[user] * model.i_factors[item]).sum(axis=1)
        errors.append(np.abs(scores.clip(1, 5) - test.rating))
    return total, float(np.concatenate(errors).mean())


def write_ratings() -> None:
    fr.load_task(TASK, ".").ratings()[["user", "item", "rating"]].to_csv("ratings.csv", index=False, header=False)
