"""Invented lists, and the figures of lists stated plainly."""

from collections import defaultdict
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

from fairrec_cli.data.pairs import Pairs
from fairrec_cli.measure.engine import measure
from fairrec_cli.measure.inputs import MetricInputs
from fairrec_cli.measure.metrics import ListMetrics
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
    held_out = None if chosen is None else Pairs.of(np.arange(users), chosen, users)
    ids = [list(map(str, range(count))) for count in (users, items)]
    return Population(*ids, user_group=Categorical(np.asarray(group, np.int32), names), held_out=held_out)


def list_metrics(population, totals, curve, permutations=None):
    return ListMetrics(**measure(ListMetrics, MetricInputs(totals, population, curve, permutations=permutations)))


def flattened(value, path=""):
    """Return all that some JSON holds by its dotted keys, as `pytest.approx` does not look into nested objects."""
    if not value or not isinstance(value, dict | list):
        return {path: str(value) if isinstance(value, dict | list) else value}
    members = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: one for name, member in members for key, one in flattened(member, f"{path}.{name}").items()}


def summed_rows(parts, *columns):
    """Return the last of some columns, added up for each distinct value of the others."""
    sums = defaultdict(float)
    for part in parts:
        for *key, amount in zip(*(getattr(part, name) for name in columns), strict=True):
            sums[tuple(map(int, key))] += amount
    return dict(sums)


def assert_same_totals(found, expected):
    """Totals are the same whatever the order of their parts. Of a hit, only the user and the position count."""
    columns = {"hits": ("user", "position", "share"), "rows": ("row_user", "position", "item", "row_probability")}
    for name in (field.name for field in fields(expected) if field.name != "pooled"):
        ours, theirs = getattr(found, name), getattr(expected, name)
        if name in columns:
            assert summed_rows(ours, *columns[name]) == pytest.approx(summed_rows(theirs, *columns[name])), name
        else:
            if name == "utilities":
                ours, theirs = (
                    sorted(row for part in parts for row in zip(part.user, part.utility, part.best, strict=True))
                    for parts in (ours, theirs)
                )
            np.testing.assert_allclose(ours, theirs, atol=1e-12, err_msg=name)


def assert_said_once(result):
    """A command gave each warning once on standard error and no note there, and printed no notice's text twice."""
    for notice in result.notices.values():
        # Tables wrap their lines, so spaces are left out of the comparison.
        text, stderr, stdout = ("".join(one.split()) for one in (notice.text, result.stderr, result.stdout))
        assert stderr.count(text) == (notice.level == "warning"), notice
        assert stderr.count(text) + stdout.count(text) <= 1, notice


def gini(amounts):
    """Half the mean difference between two units, over the mean."""
    amounts = np.asarray(amounts, float)
    return np.abs(amounts[:, None] - amounts).mean() / (2 * amounts.mean())


def exposure_of(lists):
    return lists.assign(exposure=lists.get("probability", 1) / np.log2(lists.position + 1))
