"""Exposure follows the users' weights, and what is about single users does not."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from tests.measure.samples import (
    catalogue,
    exposure_of,
    flattened,
    gini,
    lists_frame,
    pairs_frame,
    random_lists,
    user_table,
)

TABLES = {"item_attributes": catalogue(), "provider": "shop", "sensitive": ["gender", "tier"], "positions": 8}
OF_EXPOSURE = ("item_", "provider_", "worst_off_share")


def exposure_figures(record):
    return flattened({key: one for key, one in record.items() if key.startswith(OF_EXPOSURE) or key == "dependence"})


def repeated(rows, users):
    """Return some rows once for each of their user's visits, each time under another id."""
    times = rows.user.map(users.set_index("user").visits)
    copies = rows.loc[rows.index.repeat(times)]
    return copies.assign(user=copies.user + "-" + copies.groupby(level=0).cumcount().astype(str))


def visitors(random, users=40):
    return user_table(users).assign(visits=random.integers(0, 5, users))


@pytest.mark.parametrize("seed", range(3))
def test_whole_weights_give_the_exposure_of_repeated_users(seed):
    random = np.random.default_rng(seed)
    lists, users = random_lists(random), visitors(random)
    (weighted,) = fr.evaluate(lists, user_attributes=users, weight="visits", **TABLES)
    (plain,) = fr.evaluate(repeated(lists, users), user_attributes=repeated(users, users), **TABLES)
    assert exposure_figures(weighted) == pytest.approx(exposure_figures(plain), abs=2e-5)
    assert weighted["dependence_verdict"]["difference"] == pytest.approx(plain["dependence"])


@pytest.mark.parametrize("scale", [1e-9, 1000])
def test_scaling_the_weights_changes_no_share_and_no_verdict(scale):
    random = np.random.default_rng(0)
    lists, users = random_lists(random), visitors(random)
    one, other = (
        fr.evaluate(lists, user_attributes=table, weight="visits", **TABLES)[0]
        for table in (users, users.assign(visits=users.visits * scale))
    )
    assert exposure_figures(one) == pytest.approx(exposure_figures(other), abs=2e-5)
    assert flattened(one["dependence_verdict"]) == pytest.approx(flattened(other["dependence_verdict"]))
    assert one["fingerprint"] != other["fingerprint"] and one["params"]["weight"] == one["weighted_by"] == "visits"


def test_accuracy_is_not_weighted():
    random = np.random.default_rng(0)
    lists, held_out, users = random_lists(random), random_lists(random)[["user", "item"]], visitors(random)
    weighted, plain = (
        fr.evaluate(lists, held_out=held_out, user_attributes=users, weight=weight, **TABLES)[0]
        for weight in ("visits", None)
    )
    for key in "ndcg", "recall", "dcg", "user_groups", "ndcg_gap_verdict":
        assert weighted[key] == plain[key]
    assert "weight" not in plain["params"] and plain["activity_groups"] == []


def test_a_log_of_requests_is_not_weighted_again():
    rows = [("u0", 1, "i0", 1), ("u0", 2, "i0", 1), ("u1", 1, "i5", 1)]
    lists = pd.DataFrame(rows, columns=["user", "request", "item", "position"])
    with pytest.raises(fr.FairrecError, match="already counts"):
        fr.evaluate(lists, weight="visits", user_attributes=user_table(2).assign(visits=[6, 2]))


@pytest.mark.parametrize("visits", [[0, 1, 2], [0, 0, 1], [1, 1e-30, 1e-30]])
def test_groups_of_no_weight_give_no_nan(visits):
    lists, users = random_lists(np.random.default_rng(0), 6), user_table(6, "ABC").assign(visits=visits * 2)
    (record,) = fr.evaluate(lists, user_attributes=users, weight="visits", **TABLES)
    are_compared = np.count_nonzero(visits) > 1
    assert (record["dependence"] is not None) == (record["dependence_chance"] is not None) == are_compared
    assert record["item_gini"] > 0


@pytest.mark.parametrize("cell", ["-1", "", "NA", "often", "inf", "1e300", "2\nu1,3"])
def test_a_faulty_weight_is_refused_with_its_line(fairrec, cell):
    lists_frame(u0="a", u1="b").to_csv("lists.csv", index=False)
    Path("users.csv").write_text(f"user,visits\nu0,1\nu1,{cell}\n")
    message = fairrec.error("evaluate lists.csv --user-attributes users.csv --weight visits")
    assert f"users.csv, line {3 + cell.count(chr(10))}" in message


def test_weights_that_cannot_say_how_often_lists_are_seen_are_refused(fairrec):
    assert "--user-attributes" in fairrec.error("evaluate - --weight visits", 2)
    lists_frame(u0="a", u1="b").to_csv("lists.csv", index=False)
    line = "evaluate lists.csv --user-attributes users.csv --weight visits"
    for rows, cause in ("u0,1\nu2,1", "'u1'"), ("u0,0\nu1,0\nu2,5", "'visits'"):
        Path("users.csv").write_text(f"user,visits\n{rows}\n")
        assert cause in fairrec.error(line)
    Path("users.csv").write_text("user,visits\nu0,1\nu1,0\nu0,1.0\n")
    assert fairrec.json(line)[0]["item_coverage"] == 0.5


def test_a_user_with_only_held_out_rows_needs_no_weight_and_is_neither_light_nor_heavy():
    users, held_out = user_table(2).assign(visits=[1, 3]), pairs_frame(u0="a", u1="b", u2="a")
    (record,) = fr.evaluate(lists_frame(u0="a", u1="b"), held_out=held_out, user_attributes=users, weight="visits")
    assert (record["ndcg"], record["item_gini"]) == pytest.approx((2 / 3, gini([1, 3])))
    assert [(group["users"], group["ndcg"]) for group in record["activity_groups"]] == [(1, 1), (1, 1)]


@pytest.mark.parametrize("method", ["max-relevance", "uniform"])
@pytest.mark.parametrize("share_scored", [0.7, 1])
def test_ranks_figures_are_those_of_repeated_users(method, share_scored):
    random = np.random.default_rng(0)
    users = visitors(random, 12)
    scores = users[["user"]].merge(catalogue()[["item"]], how="cross").sample(frac=share_scored, random_state=0)
    scores = scores.assign(relevance=random.random(len(scores))).reset_index(drop=True)
    settings = TABLES | {"exposure": "log", "keep_utility": 0, "keep_each": 0}
    weighted = fr.rank(scores, method, user_attributes=users, weight="visits", **settings).record
    plain = fr.rank(repeated(scores, users), method, user_attributes=repeated(users, users), **settings).record
    assert exposure_figures(weighted) == pytest.approx(exposure_figures(plain), abs=2e-5)
    for key in "user_utility", "utility_kept", "mean_max_envy", "better_off", "worse_off", "lorenz", "objective":
        assert weighted[key] == pytest.approx(plain[key], abs=2e-5), key
    kept, expected = ([group["utility_kept"] for group in one["user_group_utility"]] for one in (weighted, plain))
    assert kept == pytest.approx(expected)
    alike = fr.rank(scores, method, user_attributes=users, **settings).record
    for key in "least_kept", "fifth_percentile_kept":
        assert weighted[key] == pytest.approx(alike[key])
    assert weighted["params"]["other_inputs"] != alike["params"]["other_inputs"]


def test_plain_pandas_agrees_on_real_visits(real_data):
    if not (folder := real_data / "grocer").exists():
        pytest.skip("There is no folder grocer")
    users, items = pd.read_csv(folder / "users.csv"), pd.read_csv(folder / "items.csv")
    lists = pd.read_parquet(folder / "seen.parquet")[["user", "item"]].drop_duplicates().groupby("user").head(10)
    lists = lists.assign(position=lists.groupby("user").cumcount() + 1)
    tables = {"user_attributes": users, "item_attributes": items, "provider": "seller", "sensitive": "size"}
    (record,) = fr.evaluate(lists, weight="visits", **tables)
    rows = exposure_of(lists).merge(users).merge(items).eval("seen = exposure * visits")
    by_seller = rows.groupby("seller").seen.sum().reindex(items.seller.unique(), fill_value=0)
    assert record["provider_gini"] == pytest.approx(gini(by_seller))
    shares = {group["group"]: group["exposure_share"] for group in record["item_groups"]}
    assert shares == pytest.approx((rows.groupby("size").seen.sum() / rows.seen.sum()).to_dict())
