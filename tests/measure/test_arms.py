"""Which lists are compared with which, on whose users, and which of them a limit is on."""

import numpy as np
import pandas as pd
import pytest

from fairrec_cli import FairrecError, evaluate
from tests.measure.logs import live_test
from tests.measure.samples import catalogue, flattened, random_lists, user_table

LOG = live_test()


@pytest.fixture
def arms():
    """Lists for the first 100 users and for the other 200, and held-out rows for all."""
    random = np.random.default_rng(0)
    lists, held_out = random_lists(random, users=300, shortest=8), random_lists(random, users=300)[["user", "item"]]
    is_first = lists.user.str[1:].astype(int) < 100
    return lists[is_first], lists[~is_first], held_out


def test_arms_with_different_users_each_have_the_figures_that_they_have_alone(arms):
    *lists, held_out = arms
    users = user_table(300).assign(visits=np.arange(300) % 4)
    around = {
        "item_attributes": catalogue(),
        "user_attributes": users,
        "sensitive": ["tier", "gender"],
        "weight": "visits",
    }
    around["rules"] = {"each_list": [{"where": {"tier": ["head", "tail"]}, "at_least": 1}]}
    records = evaluate(*lists, held_out=held_out, **around)
    keys = (
        "users",
        "ndcg",
        "map",
        "item_gini",
        "item_meaningful_share",
        "item_groups",
        "dependence",
        "ndcg_gap",
        "rules",
    )
    for record, own in zip(records, lists, strict=True):
        (alone,) = evaluate(own, held_out=held_out[held_out.user.isin(own.user)], **around)
        assert flattened([record[key] for key in keys]) == pytest.approx(flattened([alone[key] for key in keys]))
        assert [group["users"] for group in record["user_groups"]] == [record["users"] // 2] * 2
        assert record["users_without_list"] == 0
    low, high = np.log1p(records[1]["ndcg_change_interval"])
    apart = [np.ptp(record["ndcg_interval"]) / record["ndcg"] for record in records]
    assert high - low == pytest.approx(np.hypot(*apart), rel=0.05)  # independent errors add in squares
    assert (records[1]["paired"], records[1]["shared_users"]) == (False, 0)


def test_they_are_not_said_to_be_paired(fairrec, arms):
    for name, table in zip(("a.csv", "b.csv", "held.csv"), arms, strict=True):
        table.to_csv(name, index=False)
    for shown in fairrec("evaluate a.csv b.csv --held-out held.csv").stdout, fairrec("report").stdout:
        assert "independent" in shown and "paired" not in shown
    records = fairrec.json("evaluate a.csv b.csv --held-out held.csv --against b")
    assert [(record["method"], record["reference"]) for record in records] == [("b.csv", None), ("a.csv", "b.csv")]


@pytest.mark.parametrize(
    "line",
    [
        "log.csv --held-out log.csv --by arm",
        "log.csv --held-out ./log.csv",
        "log.csv --held-out copy.csv --by arm",
        "log.csv --held-out clicked.csv",
        "control.csv fair.csv --held-out clicked.csv",
        "control.csv fair.csv --held-out clicked-anywhere.csv",
        "rows.csv --held-out rows.csv",
        "without-requests.csv",
    ],
)
def test_clicks_on_the_lists_themselves_are_refused_as_held_out_rows(fairrec, line):
    clicked = LOG[LOG.click > 0][["user", "item"]]
    tables = {"log": LOG, "copy": LOG, "clicked": clicked, "rows": LOG.drop(columns="user")}
    tables |= {"clicked-anywhere": pd.concat([clicked, clicked.assign(item="other")])}
    tables |= {"without-requests": LOG.drop(columns="request"), **dict(list(LOG.groupby("arm")))}
    for name, table in tables.items():
        table.drop(columns=[] if "--by" in line else "arm", errors="ignore").to_csv(f"{name}.csv", index=False)
    assert "--click" in fairrec.error(f"evaluate {line}")


def test_judged_candidates_pass_once_the_advice_is_followed():
    candidates = LOG.drop_duplicates(["user", "item"]).assign(score=lambda rows: -rows.index)[
        ["user", "item", "score", "click"]
    ]
    with pytest.raises(FairrecError, match="judgements of candidates"):
        evaluate(candidates, held_out=candidates)
    hits = candidates[candidates.click > 0][["user", "item"]]
    assert evaluate(candidates[candidates.user.isin(hits.user)], held_out=hits)[0]["recall"] == 1


def test_a_limit_is_on_every_arm_but_the_reference_and_at_every_cut_off(fairrec):
    live_test((300,) * 3, (0.04, 0.01, 0.05), names=("a", "b", "c")).to_csv("log.csv", index=False)
    line = "evaluate log.csv --click click --by arm --require 'click_rate_change>=-20%'"
    missed = fairrec(f"{line} --positions 3 --positions 5", code=3).stderr.splitlines()
    assert [miss.split(":")[0] for miss in missed] == ["b at 3", "b at 5"]
    assert [len(record["requirements"]) for record in fairrec.json(f"{line} --against b")] == [0, 1, 1]


def test_a_gate_is_refused_if_the_control_happens_not_to_come_first():
    settings = {"click": "click", "by": "arm", "require": "click_rate_change>=-5%"}
    with pytest.raises(FairrecError, match="`against='control'`"):
        evaluate(LOG[::-1], **settings)
    assert not evaluate(LOG[::-1], against="control", **settings)[1]["requirements"][0]["met"]


def test_the_file_of_each_users_figures_never_replaces_an_input(fairrec, arms):
    arms[0].to_csv("a.csv", index=False)
    assert "destroy" in fairrec.error("evaluate a.csv --seen a.csv --per-user a.csv", code=2)
    assert fairrec("evaluate a.csv --seen a.csv --per-user -").stdout.startswith("method,positions,user,popularity,")
