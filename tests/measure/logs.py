"""Invented logs of a live test."""

import numpy as np
import pandas as pd


def live_test(users=(300, 300), rates=(0.0375, 0.0141), seed=0, names=("control", "fair")):
    """Return a row for each impression. Users come unevenly often and differ in keenness, and a list has 5 items."""
    random, arms, first = np.random.default_rng(seed), [], 0
    for name, count, rate in zip(names, users, rates, strict=True):
        visits, keenness = np.ceil(random.lognormal(0.7, 0.9, count)).astype(int), random.gamma(2, 0.5, count)
        user = np.arange(count).repeat(5 * visits)
        request, position = np.divmod(np.arange(len(user)), 5)
        item = ((30 * random.random(visits.sum()) ** 2).astype(int)[request] + position) % 30
        rows = {"arm": name, "user": [f"u{first + one}" for one in user], "request": request, "position": position + 1}
        rows |= {"item": [f"i{one}" for one in item], "click": (random.random(len(user)) < rate * keenness[user]) * 1}
        arms.append(pd.DataFrame(rows))
        first += count
    return pd.concat(arms, ignore_index=True)
