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
    ("line", "cause"),
    [
        ("log.csv --held-out log.csv --by arm", "itself"),
        ("log.csv --held-out ./log.csv", "itself"),
        ("log.csv --held-out copy.csv --by arm", "'request' too"),
        ("log.csv --held-out clicked.csv", "shows 100%"),
        ("control.csv fair.csv --held-out clicked.csv", "different users"),
        ("control.csv fair.csv --held-out clicked-anywhere.csv", "different users"),
        ("rows.csv --held-out rows.csv", "itself"),
        ("without-requests.csv", "same position"),
    ],
)
def test_clicks_on_the_lists_themselves_are_refused_as_held_out_rows(fairrec, line, cause):
    clicked = LOG[LOG.click > 0][["user", "item"]]
    tables = {"log": LOG, "copy": LOG, "clicked": clicked, "rows": LOG.drop(columns="user")}
    tables |= {"clicked-anywhere": pd.concat([clicked, clicked.assign(item="other")])}
    tables |= {"without-requests": LOG.drop(columns="request"), **dict(list(LOG.groupby("arm")))}
    for name, table in tables.items():
        table.drop(columns=[] if "--by" in line else "arm", errors="ignore").to_csv(f"{name}.csv", index=False)
    message = fairrec.error(f"evaluate {line}")
    assert "--click" in message and cause in message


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


@pytest.mark.parametrize(
    "names", [("control", "fair"), ("A", "B"), ("0", "1"), ("control_v1", "fair"), ("off", "on"), ("control", "A")]
)
def test_a_gate_is_refused_if_the_control_happens_not_to_come_first(names):
    log, settings = live_test(names=names)[::-1], {"click": "click", "require": "click_rate_change>=-5%"}
    for name, rows in log.groupby("arm"):
        rows.to_csv(f"{name}.csv", index=False)
    for tables, by in ([log], "arm"), ([f"{name}.csv" for name in names[::-1]], None):
        with pytest.raises(FairrecError, match=f"`against='{names[0]}"):
            evaluate(*tables, by=by, **settings)
        assert not evaluate(*tables, by=by, against=names[0], **settings)[1]["requirements"][0]["met"]


def test_so_are_rules():
    with pytest.raises(FairrecError, match="`against='control'`"):
        evaluate(LOG[::-1], by="arm", rules={"each_list": [{"per": "item", "at_most": 1}]})


def test_with_a_file_for_each_arm_of_a_test_a_limit_is_on_them_all():
    log = live_test((300,) * 3, (0.04, 0.01, 0.05), names=("a", "b", "c"))
    records = evaluate([rows for _, rows in log.groupby("arm")], click="click", require="click_rate_change>=-20%")
    assert [[check["met"] for check in record["requirements"]] for record in records] == [[], [False], [True]]


def test_lists_for_partly_the_same_users_are_refused_until_some_cover_everyone(arms):
    everyone, held_out = pd.concat(arms[:2]), arms[2]
    number = everyone.user.str[1:].astype(int)
    lists = everyone[number < 250], everyone[number >= 150]
    with pytest.raises(FairrecError, match="share 100"):
        evaluate(*lists, held_out=held_out)
    assert [record["users_without_list"] for record in evaluate(*lists, everyone, held_out=held_out)] == [50, 150, 0]
    assert [record["users"] for record in evaluate(*lists)] == [250, 150]


@pytest.fixture
def visited():
    """Lists and held-out rows for 300 users, and a function that logs the lists of the first so many."""
    random = np.random.default_rng(0)
    lists, held_out = random_lists(random, users=300, shortest=8), random_lists(random, users=300)[["user", "item"]]
    return lists, held_out, lambda users: lists[lists.user.str[1:].astype(int) < users].assign(request=1)


def test_users_who_never_came_are_in_no_figure_of_a_log(visited):
    _, held_out, log_of = visited
    log = log_of(180)
    (record,) = evaluate(log, held_out=held_out)
    (expected,) = evaluate(log.drop(columns="request"), held_out=held_out[held_out.user.isin(log.user)])
    for key in "users", "held_out_users", "ndcg", "recall", "item_meaningful_share":
        assert record[key] == pytest.approx(expected[key])
    assert (record["users_without_list"], record["unmatched"]["held_out_users_left_out"]) == (0, 120)
    assert evaluate(log, log.copy(), held_out=held_out)[1]["paired"]


@pytest.mark.parametrize("is_judged", [False, True])
def test_more_visits_are_not_taken_for_a_fairer_ranker(visited, is_judged):
    lists, held_out, log_of = visited
    twice = pd.concat([log_of(300), log_of(300).assign(request=2)])
    for files in (lists, log_of(180)), (log_of(300), twice), (twice, lists):
        with pytest.raises(FairrecError, match="More visits"):
            evaluate(*files, held_out=held_out if is_judged else None)
    assert [record["users"] for record in evaluate(log_of(100), twice[~twice.user.isin(log_of(100).user)])] == [
        100,
        200,
    ]


def test_a_log_cannot_gain_by_failing_some_visits(visited):
    lists, held_out, log_of = visited
    whole, failing = log_of(300), log_of(280)
    with pytest.raises(FairrecError, match="For 20 users"):
        evaluate(whole, failing, held_out=held_out)
    assert evaluate(whole, failing)[1]["users_without_list"] == 20
    marked = pd.concat([failing, whole[~whole.user.isin(failing.user)].groupby("user").head(1).assign(item="-1")])
    expected = evaluate(lists, failing.drop(columns="request"), held_out=held_out)[1]["ndcg_change"]
    assert evaluate(whole, marked, held_out=held_out)[1]["ndcg_change"] == pytest.approx(expected) != 0


@pytest.mark.parametrize("table", ["held_out", "seen", "user_attributes"])
def test_users_are_not_taken_for_requests_of_the_same_number(table):
    lists = pd.DataFrame({"request": [1, 2], "user": [2, 1], "rank": 1, "item": ["a", "b"]})
    other = pd.DataFrame({"user": [1, 2], "visits" if table == "user_attributes" else "item": ["a", "b"]})
    groups = {"sensitive": "visits"} if table == "user_attributes" else {}
    with pytest.raises(FairrecError, match="taken for the requests"):
        evaluate(lists, user_column="request", **{table: other}, **groups)


def test_requests_that_stand_for_users_are_owed_a_list(visited):
    lists, held_out, _ = visited
    tables = [table.rename(columns={"user": "request"}) for table in (lists[lists.user != "u7"], held_out)]
    assert evaluate(tables[0], held_out=tables[1], user_column="request")[0]["users_without_list"] == 1


def test_held_out_rows_for_single_requests_are_never_pooled():
    """Each list shows what its user chose in the other request."""
    lists = pd.DataFrame({"user": list("uuvv"), "request": range(4), "rank": 1, "item": list("badc")})
    held_out = lists.assign(item=list("abcd")).drop(columns="rank")
    with pytest.raises(FairrecError, match="`user_column='request'`"):
        evaluate(lists, held_out=held_out, grade_column="none")
    assert evaluate(lists, held_out=held_out, grade_column="none", user_column="request")[0]["ndcg"] == 0
    folds = [table.drop(columns="request").assign(fold=[1, 2, 1, 2]) for table in (lists, held_out)]
    with pytest.raises(FairrecError, match="'fold' too"):
        evaluate(folds[0], held_out=folds[1], grade_column="none", by="fold")


def test_a_third_arm_changes_nothing_between_the_other_two():
    log = live_test((300, 100, 200), (0.04,) * 3, names=("a", "b", "c")).drop(columns="click")
    two, three = (
        evaluate(rows, by="arm", item_attributes=catalogue())[1]
        for rows in (log[log.arm != "c"], log.assign(user=log.user.where(log.arm != "c", "0" + log.user)))
    )
    assert two["item_gini_change_interval"] == pytest.approx(three["item_gini_change_interval"])


def test_the_file_of_each_users_figures_never_replaces_an_input(fairrec, arms):
    arms[0].to_csv("a.csv", index=False)
    assert "destroy" in fairrec.error("evaluate a.csv --seen a.csv --per-user a.csv", code=2)
    assert fairrec("evaluate a.csv --seen a.csv --per-user -").stdout.startswith("method,positions,user,popularity,")
