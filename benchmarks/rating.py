"""Five-fold cross-validation on MovieLens 1M with K = 7, against Cornac and Surprise."""

import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import fairrec_cli as fr

from .measure import Row, fairrec, isolated, process, ratio, timed

TASK, FACTORS, EPOCHS = "ml1m-year", 7, 30
TURNS = 5

SURPRISE = f"""
from surprise import SVD, Dataset, Reader
from surprise.model_selection import cross_validate
data = Dataset.load_from_file("ratings.csv", Reader(sep=",", rating_scale=(1, 5)))
print(cross_validate(SVD(n_factors={FACTORS}), data, ["MAE"], cv=5, n_jobs=2)["test_mae"].mean())
"""


def suite(data: Path) -> Iterator[Row]:
    fairrec(f"prepare ml1m --sensitive year --from '{data}'")
    (seconds, mae), (peer_seconds, peer_mae), (quantile_seconds, _) = isolated(five_folds_in_turns)
    yield ratio("Five folds of `shared`, by the clock: speed over Cornac's MF", peer_seconds, seconds, least=4)
    yield Row("its MAE less Cornac's", mae - peer_mae, origin=f"{mae:.4f} − {peer_mae:.4f}", most=0.003)
    yield ratio("Five folds of `quantile`: time over `shared`", quantile_seconds, seconds, most=7)
    isolated(write_ratings)
    ours, peer = fairrec("run --method shared", repeats=3), process([sys.executable, "-c", SURPRISE])
    yield ratio("The whole `run --method shared`: speed over Surprise's SVD", peer.seconds, ours.seconds, least=10)
    mae = ours.output[0]["mae"]
    yield Row("its MAE less Surprise's", mae - peer.output, origin=f"{mae:.4f} − {peer.output:.4f}")


def five_folds_in_turns() -> list[tuple[float, float]]:
    """Return the median elapsed time and the MAE of `shared`, Cornac and `quantile`, which take turns on two cores."""
    task = fr.load_task(TASK, ".")
    contenders = [partial(our_folds, task, "shared"), cornac_folds(task), partial(our_folds, task, "quantile")]
    turns = [[contender() for contender in contenders] for _ in range(TURNS)]
    return [tuple(map(statistics.median, zip(*results, strict=True))) for results in zip(*turns, strict=True)]


def our_folds(task: fr.Task, method: str) -> tuple[float, float]:
    """Time the whole call: dealing the folds, training, predicting, scoring and the bootstrap."""
    seconds, (record,) = timed(lambda: fr.cross_validate(task, method, factors=FACTORS, epochs=EPOCHS, jobs=2))
    return seconds, record["mae"]


def cornac_folds(task: fr.Task) -> Callable[[], tuple[float, float]]:
    """Load the same folds into Cornac, and return a call that times its five `fit`s alone.

    It uses both cores only because it is given no seed.
    """
    from cornac.data import Dataset
    from cornac.models import MF

    ratings, folds = fr.folds(task), []
    for fold, test in ratings.groupby("fold"):
        training = ratings[ratings.fold != fold].sample(frac=1, random_state=0)
        data = Dataset.from_uir(list(training[["user", "item", "rating"]].itertuples(index=False)))
        folds.append((data, test.assign(user=test.user.map(data.uid_map), item=test.item.map(data.iid_map))))

    def run() -> tuple[float, float]:
        total, errors = 0.0, []
        for data, test in folds:
            seconds, model = timed(partial(MF(k=FACTORS, max_iter=EPOCHS, num_threads=2).fit, data))
            total += seconds
            known = test.user.notna() & test.item.notna()
            user, item = test.user[known].to_numpy(int), test.item[known].to_numpy(int)
            scores = np.full(len(test), model.global_mean)
            scores[known] += model.u_biases[user] + model.i_biases[item]
            scores[known] += (model.u_factors[user] * model.i_factors[item]).sum(axis=1)
            errors.append(np.abs(scores.clip(1, 5) - test.rating))
        return total, float(np.concatenate(errors).mean())

    return run


def write_ratings() -> None:
    fr.load_task(TASK, ".").ratings()[["user", "item", "rating"]].to_csv("ratings.csv", index=False, header=False)
