"""The per-request ranker on real clicks, against the optimum in hindsight."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .measure import Row, isolated
from .serving import WELFARES

VISITS = 10


def suite(data: Path) -> Iterator[Row]:
    """`data` is a folder that holds `clicks/`: an ALS model's factors, what it was trained on, and attributes."""
    for welfare in WELFARES:
        yield from isolated(against_hindsight, data / "clicks", welfare)


def against_hindsight(folder: Path, welfare: str) -> list[Row]:
    """Fit on a random half of the users, and serve the other half from all their unseen items."""
    import fairrec_cli
    from fairrec_cli.ranking.welfare import WELFARES as MEASURES

    logging.disable()
    scores, director, gender = read_clicks(folder)
    measure, items, curve = MEASURES[welfare], np.arange(len(director)), 1 / np.log2(np.arange(10) + 2)
    earlier, later = np.array_split(np.random.default_rng(0).permutation(len(scores)), 2)

    def solve(users: np.ndarray, **settings):
        if measure.by_group:
            settings |= {"user_attributes": {"user": range(len(users)), "gender": gender[users]}, "sensitive": "gender"}
        settings |= {"item_attributes": {"item": items, "director": director}, "provider": "director"}
        # A stream is measured against the best policy, which asking for one makes the subject of the record.
        return fairrec_cli.rank(scores[users], welfare=welfare, keep_each=0, policy="policy.parquet", **settings)

    ranker, optimum = solve(earlier, tol=1e-3).ranker(), solve(later).record
    totals = np.zeros((2 if measure.by_group else 1, director.max() + 1))
    for visit in range(VISITS):
        for user in np.random.default_rng(visit).permutation(later) if visit else later:
            row, group = (int(gender[user] == "F"), gender[user]) if measure.by_group else (0, None)
            shown = ranker.rank(items, scores[user], group)
            np.add.at(totals[row], director[shown], curve * scores[user, shown] if measure.counts_impact else curve)
        if not visit:
            once = ranker.report()
    short = optimum["objective"] - measure.value(totals / VISITS, np.full(totals.shape[1], 1 / totals.shape[1]))
    gini, best_gini = once["provider_gini"], optimum["provider_gini"]
    unshown = round(totals.shape[1] * (1 - once["provider_coverage"]))
    name, limits = f"`{welfare}`", (0.015, 0, 0.01) if welfare == "nash-exposure" else (np.inf,) * 3
    return [
        Row(f"{name}, one visit each: utility kept", once["utility_kept"], least=0.945),
        Row(f"{name}: Gini less the optimum's", gini - best_gini, "", f"{gini:.3f} − {best_gini:.3f}", most=limits[0]),
        Row(f"{name}: directors never shown", unshown, most=limits[1]),
        Row(f"{name}, ten visits each: objective short of the optimum", short, most=limits[2]),
    ]


def read_clicks(folder: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the scores, with -inf for what is seen or negative, each item's director and each user's gender."""
    import pandas as pd

    model, seen = np.load(folder / "factors.npz"), pd.read_parquet(folder / "seen.parquet").astype(int)
    users, items = (pd.Index(model[name].astype(int)) for name in ("user_ids", "item_ids"))
    scores = (model["user_factors"] @ model["item_factors"].T).astype(float)
    scores[users.get_indexer(seen.user), items.get_indexer(seen.item)] = -1
    scores[scores < 0] = -np.inf
    director = pd.factorize(pd.read_csv(folder / "items.csv", index_col="item").director[items])[0]
    return scores, director, pd.read_csv(folder / "users.csv", index_col="user").gender[users].to_numpy(str)
