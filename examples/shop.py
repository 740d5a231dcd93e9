"""From unequal lists to fair ones, on an invented shop. It runs offline, and writes its files to the current folder.

Small sellers complain that they are never shown. We measure today's lists, see what fairness would cost, choose how
much to spend, serve requests, and guard the result in a pipeline.
"""

import sys

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds

import fairrec_cli as fairrec

USERS, ITEMS, SELLERS = 3000, 500, 100
AFFORDABLE_LOSS = 0.05
"""The share of NDCG that the shop can afford to lose."""


def invent_shop():
    """Return the catalogue, and three lots of clicks: to train on, to calibrate on and to measure on."""
    random = np.random.default_rng(0)
    seller = np.sort(random.integers(SELLERS, size=ITEMS))
    items = pd.DataFrame({"item": np.arange(ITEMS), "seller": [f"seller {number}" for number in seller]})
    taste = random.normal(size=(USERS, 6)) @ random.normal(size=(6, ITEMS))
    appeal = taste / 2 - np.log1p(seller) / 2 - 1  # the first sellers are the best known
    user, item = np.nonzero(random.random(appeal.shape) < 1 / (1 + np.exp(-appeal)))
    clicks = pd.DataFrame({"user": user, "item": item})
    lot = random.choice(3, len(clicks), p=[0.6, 0.2, 0.2])
    return items, clicks[lot == 0], clicks[lot == 1], clicks[lot == 2]


def train_recommender(seen):
    """Stand in for the shop's own recommender, with a truncated SVD."""
    clicks = csr_array((np.ones(len(seen)), (seen["user"], seen["item"])), shape=(USERS, ITEMS))
    users, strengths, items = svds(clicks, 8, rng=0)
    return {"user_factors": users * strengths, "item_factors": items.T}


def main():
    items, seen, calibration_clicks, held_out = invent_shop()
    model = train_recommender(seen)
    measured = {"item_attributes": items, "provider": "seller", "held_out": held_out}

    print("1. How unequal are today's lists?")
    today = fairrec.rank(model, "max-relevance", exclude=seen).lists()
    (before,) = fairrec.evaluate(today, **measured)
    print(f"   The Gini of the sellers' exposure is {before['provider_gini']:.2f}.")
    print(f"   Only {before['provider_meaningful_share']:.0%} of the sellers get a meaningful amount of it.")

    print("2. What would fairness cost?")
    problem = {"exclude": seen, "calibrate_on": calibration_clicks, **measured}
    problem |= {"welfare": "nash-exposure", "keep_each": 0.8}
    floors = [0.99, 0.97, 0.95, 0.9]
    points = fairrec.rank(model, keep_utility=floors, workspace=".", **problem).records[: len(floors)]
    for floor, point in zip(floors, points, strict=True):
        print(f"   Keeping {floor:.0%} of expected clicks: Gini {point['provider_gini']:.2f},", end=" ")
        print(f"NDCG {point['ndcg_change']:+.1%}, worst-served user {point['least_kept']:.0%}.")
    fairrec.report(output="report.html", workspace=".")
    print("   report.html draws that trade-off.")

    print("3. Choose the fairest point that the shop can afford, even at the low end of its interval.")
    affordable = [point for point in points if point["ndcg_change_interval"][0] >= -AFFORDABLE_LOSS]
    floor = min(point["params"]["keep_utility"] for point in affordable)
    fairrec.rank(model, keep_utility=floor, **problem).ranker().save("ranker.npz")
    print(f"   Keeping {floor:.0%}. Its prices are in ranker.npz.")

    print("4. Serve one request at a time.")
    ranker, served = fairrec.load_ranker("ranker.npz"), []
    seen_by_user = dict(list(seen.groupby("user")["item"]))
    for user in range(USERS):
        candidates = np.setdiff1d(np.arange(ITEMS), seen_by_user.get(user, []))
        scores = model["item_factors"][candidates] @ model["user_factors"][user]
        served += [(user, position, item) for position, item in enumerate(ranker.rank(candidates, scores), 1)]
    print(f"   {USERS:,} requests kept {ranker.report()['utility_kept']:.1%} of the expected clicks.")

    print("5. Gate a pipeline on the lists that were really served.")
    limits = [f"provider_gini<={before['provider_gini'] - 0.1:.2f}", f"ndcg_change>={-AFFORDABLE_LOSS}"]
    served = pd.DataFrame(served, columns=["user", "position", "item"])
    _, after = fairrec.evaluate(today, served, require=limits, **measured)
    for check in after["requirements"]:
        print(f"   {check['requirement']}: {check['value']:.3f}, {'met' if check['met'] else 'MISSED'}.")
    return 0 if all(check["met"] for check in after["requirements"]) else 3


if __name__ == "__main__":
    sys.exit(main())
