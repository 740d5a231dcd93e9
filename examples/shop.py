"""From unequal lists to fair ones, on an invented shop. It runs offline, and writes its files to the current folder.

Small sellers complain that they are never shown. We measure today's lists, state the shop's rules, see what fairness
would cost, serve requests in a live test, and judge that test by its clicks.
"""

import sys

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds

import fairrec_cli as fairrec

USERS, ITEMS, SELLERS = 3000, 500, 100
VISITS_IN_THE_TEST = 4
MARGIN = 0.01
"""The share of quality that the shop can afford to lose."""
RULES = {
    "each_list": [{"per": "seller", "at_most": 2}],
    "overall": [{"where": {"size": "small"}, "at_least": "10%"}],
}


def invent_shop(random):
    """Return the catalogue, and each user's true chance of liking each item, which a real shop never knows."""
    seller = np.sort(random.integers(SELLERS, size=ITEMS))  # the first sellers are the best known
    items = pd.DataFrame(
        {"item": range(ITEMS), "seller": seller, "size": np.where(seller < SELLERS // 2, "large", "small")}
    )
    taste = random.normal(size=(USERS, 6)) @ random.normal(size=(6, ITEMS))
    return items, 1 / (1 + np.exp(1 + np.log1p(seller) / 2 - taste / 2))


def past_clicks(chance, random):
    """Return three parts of the clicks: to train on, to calibrate on and to measure on."""
    user, item = np.nonzero(random.random(chance.shape) < chance)
    clicks = pd.DataFrame({"user": user, "item": item})
    part = random.choice(3, len(clicks), p=[0.6, 0.2, 0.2])
    return (clicks[part == number] for number in range(3))


def train_recommender(seen):
    """Stand in for the shop's own recommender, with a truncated SVD."""
    clicks = csr_array((np.ones(len(seen)), (seen["user"], seen["item"])), shape=(USERS, ITEMS))
    users, strengths, items = svds(clicks, 8, rng=0)
    return {"user_factors": users * strengths, "item_factors": items.T}


def live_test(ranker, model, seen, chance, random):
    """Show half of the users the ranker's lists, and half the plain sort. Return a row for each item shown."""
    scores = model["user_factors"] @ model["item_factors"].T
    scores[seen["user"], seen["item"]] = -np.inf
    arms, rows = random.choice(["control", "fair"], USERS), []
    for user in random.permutation(np.repeat(np.arange(USERS), VISITS_IN_THE_TEST)):
        listed = ranker.rank(np.arange(ITEMS), scores[user]) if arms[user] == "fair" else np.argsort(-scores[user])[:10]
        rows += [(arms[user], user, position, item) for position, item in enumerate(listed, 1)]
    log = pd.DataFrame(rows, columns=["arm", "user", "position", "item"])
    return log.assign(click=random.random(len(log)) < chance[log["user"], log["item"]] / np.log2(log["position"] + 1))


def main():
    random = np.random.default_rng(0)
    items, chance = invent_shop(random)
    seen, calibration_clicks, held_out = past_clicks(chance, random)
    model = train_recommender(seen)
    shop = {"item_attributes": items, "provider": "seller", "sensitive": "size"}

    print("1. How unequal are today's lists?")
    (today,) = fairrec.evaluate(fairrec.rank(model, "max-relevance", exclude=seen).lists(), **shop)
    _, small = today["item_groups"]
    print(f"   The Gini of the sellers' exposure is {today['provider_gini']:.2f}.")
    print(f"   Small sellers have {small['catalogue_share']:.0%} of the items, but get {small['exposure_share']:.1%}.")

    print("2. What would the shop's rules and fairness cost?")
    problem = {"exclude": seen, "calibrate_on": calibration_clicks, "held_out": held_out, **shop}
    problem |= {"rules": RULES, "welfare": "nash-exposure", "keep_each": 0.8}
    floors = [0.99, 0.97, 0.9]
    points = fairrec.rank(model, keep_utility=floors, workspace=".", **problem).records[: len(floors)]
    by_floor = {point["params"]["keep_utility"]: point for point in points}
    for floor, point in by_floor.items():
        print(f"   Keeping {floor:.0%}: Gini {point['provider_gini']:.2f}, NDCG {point['ndcg_change']:+.1%}.")

    print("3. Choose the fairest point within the margin, as the page does, and save its prices.")
    if not (affordable := [floor for floor, point in by_floor.items() if point["ndcg_change"] >= -MARGIN]):
        return "No point is within the margin."
    floor = min(affordable)
    fairrec.rank(model, keep_utility=floor, **problem).ranker().save("ranker.npz")
    print(f"   Keeping {floor:.0%}. Its prices are in ranker.npz.")

    print("4. Serve half of the users, one request at a time.")
    ranker = fairrec.load_ranker("ranker.npz")
    log = live_test(ranker, model, seen, chance, random)
    served = ranker.report()
    print(f"   {served['requests']:,} requests kept {served['utility_kept']:.1%} of the expected clicks.")
    for rule in served["rules"]:
        print(f"   {rule['rule']}: {'met' if rule['met'] else 'MISSED'}.")

    print("5. Judge the test: are the lists surely fairer, and the clicks surely no more than 10% fewer?")
    limits = ["provider_gini_change_interval<=-10%", "click_rate_change_interval>=-10%"]
    _, fair = fairrec.evaluate(log, click="click", by="arm", against="control", require=limits, workspace=".", **shop)
    for check in fair["requirements"]:
        print(f"   {check['requirement']}: {check['value']:.3f}, {'met' if check['met'] else 'MISSED'}.")

    fairrec.report(output="report.html", margin=MARGIN, workspace=".")
    print("report.html has the test and the trade-off.")
    return 0 if all(check["met"] for check in fair["requirements"]) else 3


if __name__ == "__main__":
    sys.exit(main())
