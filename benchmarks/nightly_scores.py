"""A nightly job's scores: a Parquet folder in which each partition, such as a country, has a taste of its own."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ITEMS, SELLERS, CANDIDATES = 100_000, 10_000, 100
_USERS_PER_FILE = 25_000
_COUNTRIES = 20


def write_catalogue(path: Path) -> None:
    """Sellers differ in size, and each has at least one item."""
    random = np.random.default_rng(0)
    size = 1 / np.arange(1, SELLERS + 1) ** 0.7
    seller = random.permutation(
        np.append(np.arange(SELLERS), random.choice(SELLERS, ITEMS - SELLERS, p=size / size.sum()))
    )
    pq.write_table(pa.table({"item": np.arange(ITEMS), "seller": seller}), path)


def write_scores(folder: Path, users: int) -> None:
    """Users are in order, country by country. An item's appeal is part worldwide and part national."""
    worldwide = 1 / np.random.default_rng(1).permutation(np.arange(20, ITEMS + 20)) ** 0.9
    for country, own in enumerate(np.array_split(np.arange(users), _COUNTRIES)):
        random = np.random.default_rng([2, country])
        appeal = worldwide * random.lognormal(0, 1.5, ITEMS)
        shares, bonus = np.cumsum(appeal / appeal.sum()), (appeal / appeal.mean()) ** 0.1
        (folder / f"country={country}").mkdir(parents=True)
        for part, start in enumerate(range(0, len(own), _USERS_PER_FILE)):
            user = own[start : start + _USERS_PER_FILE]
            item = _candidates(shares, len(user), random)
            score = (random.gamma(4, 0.25, item.shape) * bonus[item]).astype(np.float32)
            order = np.argsort(-score, axis=1)  # as a recommender gives them
            item, score = (np.take_along_axis(one, order, axis=1).ravel() for one in (item, score))
            table = pa.table({"user": np.repeat(user, CANDIDATES), "item": item, "score": score})
            pq.write_table(table, folder / f"country={country}" / f"part-{part:04}.parquet")


def _candidates(shares: np.ndarray, users: int, random: np.random.Generator) -> np.ndarray:
    """Draw one item from each of equal slices of the appeal, and replace one that comes twice by the next."""
    item = shares.searchsorted((np.arange(CANDIDATES) + random.random((users, CANDIDATES))) / CANDIDATES)
    steps = np.arange(CANDIDATES)
    return np.minimum(np.maximum.accumulate(item - steps, axis=1), ITEMS - CANDIDATES) + steps
