"""Seeded streams of requests, rankers fitted on them, and plain measures of the lists that come back."""

import json
import tempfile
from functools import cache

import numpy as np
import pandas as pd

import fairrec_cli as fr

WELFARE_NAMES = ["nash", "nash-exposure", "gini", "worst-off", "independence"]
ITEMS, POSITIONS = 120, 5
CURVE = 1 / np.log2(np.arange(POSITIONS) + 2)
SELLER_OF = (np.linspace(0, 0.999, ITEMS) ** 1.5 * 20).astype(int)
CATALOGUE = pd.DataFrame({"item": np.arange(ITEMS), "seller": [f"s{seller}" for seller in SELLER_OF]})


def stream(count, seed, popularity=0):
    """Return requests as (items, scores, group). Another `popularity` makes other items popular."""
    tastes, random = np.random.default_rng([1, popularity]), np.random.default_rng([2, seed])
    appeal = tastes.normal(0, 0.7, ITEMS) + tastes.normal(0, 0.5, 20)[SELLER_OF] + tastes.normal(0, 0.4, (3, ITEMS))
    groups = random.choice(3, count, p=[0.5, 0.3, 0.2])
    items = random.random((count, ITEMS)).argsort(axis=1)[:, :50]
    scores = 1 / (1 + np.exp(2 - appeal[groups[:, None], items] - random.normal(0, 0.7, items.shape)))
    return list(zip(items, scores, np.array(["a", "b", "c"])[groups].tolist(), strict=True))


def as_table(requests):
    items, scores, _ = zip(*requests, strict=True)
    user = np.repeat(np.arange(len(requests)), [len(each) for each in items])
    return pd.DataFrame({"user": user, "item": np.concatenate(items), "score": np.concatenate(scores)})


def users_of(requests):
    return pd.DataFrame({"user": range(len(requests)), "tribe": [group for *_, group in requests]})


@cache
def solved(welfare="nash-exposure", users=300, seed=0, popularity=0, users_and_tribes=None, **settings):
    """Solve for a policy, which is the optimum that a stream may reach, with no floor for each list unless asked.

    The arguments are cached, so rules come as JSON.
    """
    requests = stream(users, seed, popularity)
    defaults = {"provider": "seller", "keep_utility": 0.95, "tol": 1e-3, "positions": POSITIONS, "exposure": "log"}
    if welfare == "independence":
        tribes = pd.DataFrame(users_and_tribes, columns=["user", "tribe"]) if users_and_tribes else users_of(requests)
        defaults |= {"user_attributes": tribes, "sensitive": "tribe"}
    if "rules" in settings:
        settings["rules"] = json.loads(settings["rules"])
    with tempfile.TemporaryDirectory() as folder:
        defaults |= {"keep_each": 0, "policy": f"{folder}/policy.parquet"}
        return fr.rank(as_table(requests), item_attributes=CATALOGUE, welfare=welfare, jobs=1, **defaults | settings)


def fitted(welfare="nash-exposure", **settings):
    return solved(welfare, **settings).ranker()


def serve(ranker, requests):
    by_group = ranker.report()["user_groups"] is not None
    return [ranker.rank(items, scores, group if by_group else None) for items, scores, group in requests]


def utilities(requests, lists):
    """Return each list's utility, and the most that it could have been."""
    delivered, best = [], []
    for (items, scores, _), shown in zip(requests, lists, strict=True):
        score_of = dict(zip(items, scores, strict=True))
        delivered.append(sum(score_of[item] * weight for item, weight in zip(shown, CURVE, strict=False)))
        best.append(sum(score * weight for score, weight in zip(sorted(scores)[::-1], CURVE, strict=False)))
    return np.array(delivered), np.array(best)


def seller_totals(requests, lists, impact=False):
    """Return each seller's exposure, or impact, in each of the three groups."""
    totals = np.zeros((3, 20))
    for (items, scores, group), shown in zip(requests, lists, strict=True):
        for item, weight in zip(shown, CURVE, strict=False):
            totals["abc".index(group), SELLER_OF[item]] += weight * (scores[items == item][0] if impact else 1)
    return totals


def gini(totals):
    return np.abs(totals[:, None] - totals).mean() / (2 * totals.mean())


def objective(welfare, requests, lists):
    by_group = seller_totals(requests, lists, impact=welfare == "nash")
    totals, shares = by_group.sum(axis=0), by_group / by_group.sum(axis=1, keepdims=True)
    if welfare == "independence":
        return -np.abs(shares - np.median(shares, axis=0)).sum() / 2
    if welfare == "worst-off":
        return 5 * np.sort(totals)[:4].sum() / totals.sum()
    return -gini(totals) if welfare == "gini" else np.log(totals).mean()
