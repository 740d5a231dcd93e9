"""Invented lists, and the figures of lists stated plainly."""

import numpy as np
import pandas as pd
from fairrec_cli.measure.held_out import HeldOut

from fairrec_cli.measure.population import Population
from fairrec_cli.runtime.arrays import Categorical


def lists_frame(**lists):
    """`u1="a b"` shows the user u1 the item a, and then b."""
    rows = [(user, item, place) for user, items in lists.items() for place, item in enumerate(items.split(), 1)]
    return pd.DataFrame(rows, columns=["user", "item", "position"])


def pairs_frame(**chosen):
    return lists_frame(**chosen)[["user", "item"]]


def random_lists(random, users=40, items=30, longest=8, shortest=1):
    chances = 1 / np.arange(1, items + 1)
    drawn = (
        random.choice(items, random.integers(shortest, longest + 1), replace=False, p=chances / chances.sum())
        for _ in range(users)
    )
    return lists_frame(**{f"u{user}": " ".join(f"i{item}" for item in row) for user, row in enumerate(drawn)})


def catalogue(items=30, providers=7):
    every = np.arange(items)
    ids = [f"i{item}" for item in every]
    return pd.DataFrame({"item": ids, "shop": every % providers, "tier": np.where(every < 5, "head", "tail")})


def user_table(users=40, groups="FM"):
    return pd.DataFrame({"user": [f"u{user}" for user in range(users)], "gender": np.resize(list(groups), users)})


def numbered_population(group, items, chosen=None):
    """Users with these groups, and perhaps one held-out item each."""
    users, names = len(group), [f"g{code}" for code in range(max(group) + 1)]
    held_out = None if chosen is None else HeldOut.of_pairs(np.arange(users), chosen, users)
    ids = [list(map(str, range(count))) for count in (users, items)]
    return Population(*ids, user_group=Categorical(np.asarray(group, np.int32), names), held_out=held_out)


def gini(amounts):
    """Half the mean difference between two units, over the mean."""
    amounts = np.asarray(amounts, float)
    return np.abs(amounts[:, None] - amounts).mean() / (2 * amounts.mean())


def exposure_of(lists):
    return lists.assign(exposure=lists.get("probability", 1) / np.log2(lists.position + 1))
