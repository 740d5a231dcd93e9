"""Tables of each user's candidates, as a recommender hands them over."""

from pathlib import Path

import numpy as np

_TAIL_CANDIDATES, _CATALOGUE_PER_USER = 20, 20
_TOP = 200


def write_long_tail(users: int) -> str:
    """Give each user 20 candidates, with uniform scores, from a Zipf catalogue 20 times as large as the users."""
    random = np.random.default_rng(0)
    popularity = np.cumsum(1 / np.arange(1, _CATALOGUE_PER_USER * users + 1))
    draws = popularity.searchsorted(random.random((users, 3 * _TAIL_CANDIDATES)) * popularity[-1])
    items = np.array([list(dict.fromkeys(row))[:_TAIL_CANDIDATES] for row in draws.tolist()])
    return _write(f"tail-{users}.parquet", np.arange(users), items, random.random(items.shape))


def write_top_clicks(folder: Path) -> str:
    """Give each user of the `clicks` data its 200 best unseen items by the model's scores, none below 0."""
    import pandas as pd

    model, seen = np.load(folder / "factors.npz"), pd.read_parquet(folder / "seen.parquet")
    scores = model["user_factors"] @ model["item_factors"].T
    rows, columns = (pd.Index(model[f"{side}_ids"]).get_indexer(seen[side]) for side in ("user", "item"))
    scores[rows, columns] = -np.inf
    top = np.argsort(-scores)[:, :_TOP]
    relevance = np.take_along_axis(scores, top, axis=1).clip(min=0).astype(float)
    return _write("clicks.parquet", model["user_ids"], model["item_ids"][top], relevance)


def _write(name: str, users: np.ndarray, items: np.ndarray, relevance: np.ndarray) -> str:
    import pandas as pd

    columns = {"user": users.repeat(items.shape[1]), "item": items.ravel(), "relevance": relevance.ravel()}
    pd.DataFrame(columns).to_parquet(name)
    return name
