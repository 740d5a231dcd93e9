"""The per-request ranker: a request's time, how soon it follows a shift, and its lists on real data."""

import logging
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .measure import Row, isolated, process, ratio

WELFARES = ("nash", "nash-exposure", "gini", "worst-off", "independence")
CANDIDATES, REQUESTS = 200, 3000
SMALL, LARGE = 1000, 1_000_000
RULES = {"each_list": [{"per": "seller", "at_most": 2}], "overall": [{"where": {"new": 1}, "at_least": "12%"}]}
SHIFT_AT, WINDOW = 10_000, 1000


def suite(data: Path) -> Iterator[Row]:
    """What a request costs, and how a seeded stream recovers from a shift."""
    for welfare in (*WELFARES, "none"):
        yield from isolated(request_times, welfare)
    yield from isolated(request_times, "none", RULES)
    yield load_time()
    for welfare in "nash-exposure", "gini":
        yield from isolated(shift, welfare)


def request_times(welfare: str, rules: dict | None = None) -> list[Row]:
    """Each item is a unit of its own. The rankers and the plain top ten take turns, so a slow spell falls on all."""
    logging.disable()
    rankers = {items: fitted(welfare, items, rules=rules) for items in (SMALL, LARGE)}
    random, times = np.random.default_rng(1), {name: [] for name in ("plain", SMALL, LARGE, "integers")}
    for _ in range(REQUESTS // 100):
        for name, spent in times.items():
            items = LARGE if name == LARGE else SMALL
            for ids, scores in zip(*requests(random, 100, items), strict=True):
                ids = ids if name == "integers" else [str(item) for item in ids.tolist()]  # new text, as from a parser
                group = "ab"[len(spent) % 2] if welfare == "independence" else None
                started = time.perf_counter()
                top_ten(scores) if name == "plain" else rankers[items].rank(ids, scores, group)
                spent.append(1e6 * (time.perf_counter() - started))
    median, tail = ({name: np.percentile(spent, rank) for name, spent in times.items()} for rank in (50, 99))
    name, most = f"`{welfare}`" + " under rules" * bool(rules), 4 if welfare in ("nash", "nash-exposure", "none") else 6
    return [
        ratio(f"{name}: median time over NumPy's top ten", median[SMALL], median["plain"], "µs", most=most),
        ratio(f"{name}: the same with integer ids", median["integers"], median["plain"], "µs", most=most),
        ratio(f"{name}: median with a million items over a thousand", median[LARGE], median[SMALL], "µs", most=2),
        ratio(f"{name}: 99th percentile with a million items over a thousand", tail[LARGE], tail[SMALL], "µs"),
    ]


def load_time() -> Row:
    """In a new process, with the imports, once the kernels have been compiled."""
    isolated(_save_ranker)
    code = "import time; t = time.perf_counter(); import fairrec_cli as f; f.load_ranker('ranker.npz'); "
    seconds = [process([sys.executable, "-c", code + "print(time.perf_counter() - t)"]).output for _ in range(3)]
    return Row("`load_ranker` of a ranker with rules, with its imports", min(seconds), " s", most=2)


def _save_ranker() -> None:
    logging.disable()
    fitted("gini", SMALL, rules=RULES).save("ranker.npz")


def top_ten(scores: np.ndarray) -> np.ndarray:
    top = np.argpartition(-scores, 10)[:10]
    return top[np.argsort(-scores[top])]


def requests(random: np.random.Generator, count: int, items: int, era: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return candidates from all over the catalogue, and scores. Each era has other popular items."""
    ids = np.array([random.choice(items, CANDIDATES, replace=False) for _ in range(count)])
    appeal = np.sin(ids * (12.9898 + era)) + 0.5 * np.sin(ids // 10 * (78.233 + era))
    return ids, 1 / (1 + np.exp(2 - appeal - random.normal(0, 0.7, ids.shape)))


def fitted(welfare: str, items: int, era: int = 0, users: int = 500, **settings):
    import fairrec_cli

    ids, scores = requests(np.random.default_rng(0), max(users, items // 100), items, era)  # most items are candidates
    users = len(ids)
    if welfare == "independence":
        settings |= {"user_attributes": {"user": range(users), "side": list("ab") * (users // 2)}, "sensitive": "side"}
    return fairrec_cli.rank(
        {"user": np.repeat(np.arange(users), CANDIDATES), "item": ids.ravel(), "score": scores.ravel()},
        item_attributes={"item": np.arange(items), "seller": np.arange(items) // 10, "new": np.arange(items) % 10},
        welfare=welfare,
        tol=1e-3,
        max_iter=8 if items == LARGE and not settings.get("rules") else None,  # only its speed is measured
        **settings,
    ).ranker()


def shift(welfare: str) -> list[Row]:
    """Popularity changes wholly half-way. The yardstick is a ranker that was fitted on the new popularity."""
    logging.disable()
    ranker, refitted = (fitted(welfare, SMALL, era, users=2000, provider="seller", keep_each=0) for era in (0, 1))
    random = np.random.default_rng(1)
    windows(ranker, *requests(random, SHIFT_AT, SMALL))
    after = requests(random, SHIFT_AT, SMALL, era=1)
    (kept, gini), (_, fresh_gini) = windows(ranker, *after), windows(refitted, *after)
    name, origin = f"`{welfare}` after a shift", f"half-life {ranker.half_life:,.0f}"
    return [
        Row(f"{name}: least utility kept in any {WINDOW:,} requests", kept.min(), least=0.945),
        Row(f"{name}: Gini of the first {WINDOW:,}", gini[0], origin=f"{fresh_gini[0]:.3f} if refitted"),
        Row(f"{name}: requests until Gini stays within 0.02 of that", _settled(gini - fresh_gini > 0.02), "", origin),
    ]


def _settled(off: np.ndarray) -> float:
    return np.inf if off[-1] else WINDOW * (np.flatnonzero(off).max(initial=-1) + 1)


def windows(ranker, ids: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Serve requests. Return the utility kept and the sellers' Gini in each window of them."""
    curve = 1 / np.log2(np.arange(10) + 2)
    lists = np.array([ranker.rank(*request) for request in zip(ids, scores, strict=True)])
    shown = np.take_along_axis(scores, (ids[:, None, :] == lists[:, :, None]).argmax(axis=2), axis=1)
    utility, best = ((each @ curve).reshape(-1, WINDOW).sum(axis=1) for each in (shown, np.sort(scores)[:, :-11:-1]))
    exposures = [
        np.bincount(sellers, np.tile(curve, WINDOW), SMALL // 10) for sellers in lists.reshape(-1, 10 * WINDOW) // 10
    ]
    return utility / best, np.array([gini_of(exposure) for exposure in exposures])


def gini_of(exposure: np.ndarray) -> float:
    count = len(exposure)
    return float(np.arange(1 - count, count, 2) @ np.sort(exposure) / (count * exposure.sum()))
