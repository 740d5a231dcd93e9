"""The per-request ranker on a grocer's real visits. Every figure is worked out here, from the lists that come back."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .measure import Row, isolated

CURVE = 1 / np.log2(np.arange(10) + 2)
CANDIDATES, RETRIEVED, WANTED = 500, 100, 50
SMALL_SHARE, LEAST_EXPOSURE, LEAST_VISITS = 0.03, 10, 200


def suite(data: Path) -> Iterator[Row]:
    """`data` is a folder that holds `grocer/`."""
    for measure in under_rules, behind_retrieval:
        yield from isolated(measure, data / "grocer")


class Grocer:
    """The model's scores for what each household has not bought, and the visits of November and December in order."""

    def __init__(self, folder: Path) -> None:
        import pandas as pd

        model, seen = np.load(folder / "factors.npz"), pd.read_parquet(folder / "seen.parquet")
        users, items = (pd.Index(model[name].astype(int)) for name in ("user_ids", "item_ids"))
        self.scores = model["user_factors"] @ model["item_factors"].T
        self.scores[users.get_indexer(seen.user.astype(int)), items.get_indexer(seen.item.astype(int))] = -np.inf
        self.items = pd.read_csv(folder / "items.csv", index_col="item").loc[items].reset_index(drop=True)
        self.items["item"], self.seller = range(len(items)), pd.factorize(self.items.seller)[0]
        self.visits = users.get_indexer(pd.read_parquet(folder / "visits.parquet").user.astype(int))
        self.weights = {"user": range(len(users)), "visits": np.bincount(self.visits, minlength=len(users))}

    def best(self, count: int) -> np.ndarray:
        """Return each household's best items, from the best down."""
        top = np.argpartition(-self.scores, count)[:, :count]
        return np.take_along_axis(top, np.argsort(-np.take_along_axis(self.scores, top, 1)), 1)

    def ranker(self, candidates: np.ndarray, **settings):
        import fairrec_cli

        user = np.arange(len(candidates)).repeat(candidates.shape[1])
        table = {"user": user, "item": candidates.ravel(), "score": self.scores[user, candidates.ravel()]}
        tables = {"item_attributes": self.items, "user_attributes": self.weights, "weight": "visits"}
        return fairrec_cli.rank(table, provider="seller", min_relevance=0, **tables, **settings).ranker()

    def exposure(self, lists: np.ndarray) -> np.ndarray:
        """Return each seller's."""
        return np.bincount(self.seller[lists.ravel()], np.tile(CURVE, len(lists)), self.seller.max() + 1)

    def utility(self, visits: np.ndarray, lists: np.ndarray) -> float:
        return float((self.scores[visits[:, None], lists] @ CURVE).sum())


def under_rules(
    folder: Path, traffics: tuple[float, ...] = (1, 0.7, 1.3), workers: tuple[int, ...] = (1, 8)
) -> list[Row]:
    """Serve the visits under a cap, a share and many minimums. Other traffic leaves visits out, or repeats them."""
    shop, random = Grocer(folder), np.random.default_rng(0)
    candidates, sellers = shop.best(CANDIDATES), shop.seller.max() + 1
    is_small = np.bincount(shop.seller, shop.items["size"] == "small") > 0
    offered_in = sum(
        np.isin(range(sellers), shop.seller[row]) * n for row, n in zip(candidates, shop.weights["visits"], strict=True)
    )
    is_promised = is_small & (offered_in >= LEAST_VISITS)
    shop.items["promised"] = is_promised[shop.seller].astype(int)
    overall = [
        {"where": {"size": "small"}, "at_least": f"{SMALL_SHARE:%}"},
        {"per": "seller", "where": {"promised": 1}, "at_least": LEAST_EXPOSURE},
    ]
    rules = {"each_list": [{"per": "seller", "at_most": 2}], "overall": overall}
    shop.ranker(candidates, welfare="none", rules=rules).save("fitted.npz")
    capped, rows = np.array([_two_of_a_seller(row, shop.seller) for row in candidates]), []
    for traffic, count in [*((traffic, 1) for traffic in traffics), *((1, count) for count in workers[1:])]:
        repeats = int(traffic) + (random.random(len(shop.visits)) < traffic % 1)
        visits = shop.visits.repeat(repeats)
        lists = _served(shop, candidates, visits, count)
        exposure, periods = shop.exposure(lists), len(visits) / len(shop.visits)
        most_alike = (shop.seller[lists][:, :, None] == shop.seller[lists][:, None, :]).sum(axis=2).max()
        name = f"{len(visits):,} visits" + f", {count} workers" * (count > 1)
        short = np.count_nonzero(exposure[is_promised] < LEAST_EXPOSURE * periods)
        kept = shop.utility(visits, lists) / shop.utility(visits, capped[visits])
        rows += [
            Row(f"{name}: most items of one seller in a list", most_alike, most=2),
            Row(f"{name}: small sellers' share", exposure[is_small].sum() / exposure.sum(), least=SMALL_SHARE),
            Row(f"{name}: sellers short of their rate", short, origin=f"of {is_promised.sum()}", most=0),
            Row(f"{name}: utility lost, against the best lists under the cap", 100 * (1 - kept), "%", most=1),
        ]
    return rows


def _two_of_a_seller(row: np.ndarray, seller: np.ndarray) -> list[int]:
    listed: list[int] = []
    for item in row.tolist():
        if len(listed) < len(CURVE) and sum(seller[other] == seller[item] for other in listed) < 2:
            listed.append(item)
        elif len(listed) == len(CURVE):
            break
    return listed


def _served(shop: Grocer, candidates: np.ndarray, visits: np.ndarray, workers: int) -> np.ndarray:
    """Workers take the visits in turn. Where there are several, each saves to one file after every 100 of its own."""
    import fairrec_cli

    rankers, lists, shared = [fairrec_cli.load_ranker("fitted.npz") for _ in range(workers)], [], Path("shared.npz")
    shared.unlink(missing_ok=True)
    for number, user in enumerate(visits):
        lists.append(rankers[number % workers].rank(candidates[user], shop.scores[user, candidates[user]]))
        if workers > 1 and number // workers % 100 == 99:
            rankers[number % workers].save(shared)
    return np.array(lists)


def behind_retrieval(folder: Path, asked: tuple[int, ...] = (0, WANTED)) -> list[Row]:
    """The ranker is fitted on what retrieval returns, and then asks for more."""
    shop, rows = Grocer(folder), []
    retrieved = shop.best(RETRIEVED)
    for count in asked:
        ranker, lists = shop.ranker(retrieved, welfare="nash-exposure"), []
        for user in shop.visits:
            candidates = np.union1d(retrieved[user], np.array(ranker.wanted(count), int))
            lists.append(ranker.rank(candidates, shop.scores[user, candidates]))
        shown = shop.exposure(np.array(lists)) > 0
        kept = shop.utility(shop.visits, np.array(lists)) / shop.utility(shop.visits, retrieved[shop.visits, :10])
        name, origin = f"Top {RETRIEVED} and `wanted({count})`", f"{shown.sum():,} of {len(shown):,}"
        rows += [
            Row(f"{name}: sellers shown", 100 * shown.mean(), "%", origin, least=90 if count else -np.inf),
            Row(f"{name}: utility kept", 100 * kept, "%", least=94.75),
        ]
    return rows
