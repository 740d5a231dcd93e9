"""A shop whose countries have tastes of their own, and ways to rank it in buckets and in memory."""

import math
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from fairrec_cli.data import buckets
from fairrec_cli.ranking.large import scores as large_scores
from tests.written import Written, gini

USERS, ITEMS, SELLERS, COUNTRIES, CANDIDATES, POSITIONS = 2000, 100, 20, 4, 20, 4
TOL = 2e-3
BY_SELLER = {"provider": "seller", "welfare": "nash-exposure"}
QUICK = BY_SELLER | {"max_iter": 2}


@dataclass(frozen=True)
class Shop:
    scores: pd.DataFrame
    items: pd.DataFrame
    users: pd.DataFrame
    clicks: pd.DataFrame
    source: Path | str | None = None
    """Where the scores are stored."""

    def stored(self, folder="scores", scores=None, by=("country",)):
        """Return the shop with its scores, or with others, in a folder of partitions."""
        scores = self.scores if scores is None else scores
        scores.to_parquet(folder, partition_cols=list(by), index=False, basename_template="part-{i}.parquet")
        return replace(self, scores=scores, source=folder)

    def keywords(self, **given):
        of_users = {"user_attributes": self.users} if {"weight", "sensitive"} & set(given) else {}
        return {"item_attributes": self.items, "positions": POSITIONS, "tol": TOL, "jobs": 1} | of_users | given

    def rank(self, buckets=8, lists="lists", **given):
        """Return the record of ranking it in so many buckets."""
        with in_buckets(buckets, len(self.scores)):
            record = fr.rank(self.source, lists=lists, **self.keywords(**given)).record
        assert record["mean_max_envy"] is None
        return record

    def rank_in_memory(self, **given):
        record = fr.rank(self.source, lists="in-memory.parquet", **self.keywords(**given)).record
        assert record["mean_max_envy"] is not None
        return record

    def written(self, lists="lists", provider="seller", weight=None):
        """Read the lists, which must be one for each user, full, of candidates alone and without repeats."""
        unit = self.items.set_index("item", drop=False)[provider or "item"]
        weights = self.users.set_index("user")[weight].astype(float) if weight else None
        return Written(pd.read_parquet(lists), self.scores, unit, POSITIONS, weight=weights)

    def check(self, record, lists="lists"):
        """Hold the written lists to their floors, and the record to those lists."""
        problem = record["problem"]
        written = self.written(lists, problem["provider"], problem["weight"])
        assert record["users"] == self.scores.user.nunique()
        assert written.utility_kept >= (problem["keep_utility"] or 0) - 1e-9
        assert written.least_kept >= (problem["keep_each"] or 0) - 1e-9
        assert record["lists"]["utility_kept"] == pytest.approx(written.utility_kept)
        key = "provider_gini" if problem["provider"] else "item_gini"
        assert record["lists"][key] == pytest.approx(gini(written.totals()), abs=1e-9)
        if problem["whole_lists"] and not problem["merit"]:
            assert record["objective"] == pytest.approx(self._objective(written, problem["welfare"]), abs=1e-9)
        return written

    def _objective(self, written, welfare):
        totals = np.sort(written.totals())
        if welfare == "independence":
            rows = written.rows
            group = rows.user.map(self.users.set_index("user").gender.rename(str))
            shares = pd.crosstab(
                rows["item"].map(written.unit), group, rows.exposure, aggfunc="sum", normalize="columns"
            )
            return -(shares.F - shares.M).abs().sum() / 2
        if welfare.startswith("nash"):
            return written.nash_welfare("impact" if welfare == "nash" else "exposure")
        return {
            "gini": -gini(totals),
            "worst-off": 5 * totals[: len(totals) // 5].sum() / totals.sum(),
            "none": np.average(written.utility[written.weight.index], weights=written.weight),
        }[welfare]


def new_shop():
    random = np.random.default_rng(0)
    country = np.arange(USERS) * COUNTRIES // USERS
    taste = (random.normal(size=(COUNTRIES, ITEMS)) + np.linspace(1, -1, ITEMS))[country]
    item = np.argsort(random.gumbel(size=taste.shape) + taste / 2)[:, -CANDIDATES:].ravel()
    user = np.repeat(np.arange(USERS), CANDIDATES)
    score = 1 / (1 + np.exp(-taste[user, item] / 2 - random.normal(size=len(user))))
    scores = pd.DataFrame({"user": user, "item": item, "score": score, "country": country[user]})
    seller = np.arange(ITEMS) * SELLERS // ITEMS
    items = pd.DataFrame({"item": range(ITEMS), "seller": seller, "tenure": np.where(seller < 15, "old", "new")})
    visits = random.geometric(0.4, USERS) - 1
    users = pd.DataFrame(
        {"user": range(USERS), "visits": visits, "whales": np.where(np.arange(USERS) % 700, visits, 400)}
    )
    users["gender"] = np.where(random.random(USERS) < (country + 1) / (COUNTRIES + 1), "F", "M")
    return Shop(scores, items, users, scores.loc[random.random(len(scores)) < score**2 / 3, ["user", "item"]])


@contextmanager
def in_buckets(count=8, rows=USERS * CANDIDATES, must_deal=True):
    """Have so many rows count as large and make so many buckets. The block must deal some table into those."""
    counts, usual = set(), buckets.Buckets.for_rows

    def for_rows(*arguments):
        counts.add((made := usual(*arguments)).count)
        return made

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(large_scores, "MOST_ROWS_IN_MEMORY", 0)
        patch.setattr(large_scores, "_ROWS_FOR_AN_ITEM", 0)
        patch.setattr(large_scores, "_ROWS_FOR_A_USER", CANDIDATES)
        patch.setattr(buckets, "_LEAST_ROWS", math.ceil(rows / count))
        patch.setattr(buckets.Buckets, "for_rows", staticmethod(for_rows))
        try:
            yield
        finally:
            assert counts == {count} or not must_deal


def assert_as_good(record, in_memory, within=3 * TOL):
    """Each answer is under the other's bound, and that of the buckets is near the other."""
    told = [{key: one[key] for key in ("status", "objective", "gap")} for one in (record, in_memory)]
    assert record["converged"], told
    assert record["objective"] <= in_memory["upper_bound"] + 1e-9, told
    assert in_memory["objective"] <= record["upper_bound"] + 1e-9, told
    assert record["objective"] >= in_memory["objective"] - within, told
    assert record["gap"] <= in_memory["gap"] + 2 * within, told


def sorted_lists(lists="lists"):
    return (
        pd.read_parquet(lists).astype({"user": str, "item": str}).sort_values(["user", "position"], ignore_index=True)
    )


def contents(folder="."):
    """Everything in a folder, even what is hidden, with the bytes of each file."""
    return {str(path): path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}
