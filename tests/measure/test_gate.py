"""A gate never passes by accident, and says why it cannot tell."""

import json

import pandas as pd
import pytest

from tests.measure.samples import catalogue, lists_frame, pairs_frame, user_table

USERS = "--user-attributes users.csv --sensitive gender"
ITEMS = "--item-attributes items.csv --sensitive tier"


@pytest.fixture(autouse=True)
def files():
    """u0 and u2 are women. The tail, from i5, gets a quarter of old.csv's rows."""
    tables = {
        "old": lists_frame(u0="i0 i1", u1="i0 i1", u2="i0 i5", u3="i0 i6"),
        "men": lists_frame(u1="i0 i1", u3="i0 i6"),
        "junk": lists_frame(u0="i0 x0", u1="x1 x2", u2="x3 x4", u3="x5 x6"),
        "clicks": pairs_frame(u0="i0", u1="i1", u2="i5", u3="i0"),
        "mens-clicks": pairs_frame(u1="i0", u3="i0"),
        "misses": pairs_frame(u0="i9", u1="i9", u2="i9", u3="i9"),
        "items": catalogue(10),
        "users": user_table(4),
    }
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ("ndcg_change>=-2", "-2% or -0.02"),
        ("user_groups.F.recall_change_interval>=-1", "never fail"),
        ("item_gini<=80", "80% or 0.8"),
        ("short_lists>=0", "never fail"),
        ("provider_coverage>=90", "never be met"),
        ("short_lists<=5%", "count"),
        ("item_coverage>=0.9", "--item-attributes"),
        ("item_groups.tail.share>=0.1", "'item_groups.share'"),
    ],
)
def test_a_limit_whose_outcome_is_settled_beforehand_is_refused(fairrec, limit, cause):
    assert cause in fairrec.error(f"evaluate old.csv --require '{limit}'", 2)


def test_a_percentage_is_a_hundredth(fairrec):
    line = "evaluate old.csv men.csv --held-out clicks.csv --require 'dcg<=2' --require "
    fairrec(line + "'recall_change>=-51%'")
    assert "recall_change>=-0.49" in fairrec(line + "'recall_change>=-49%'", 3).stderr


@pytest.mark.parametrize("name", ["tail", "F, up to 2.5", "<=30"])
def test_a_limit_can_name_one_group(fairrec, name):
    catalogue(10).replace("tail", name).to_csv("items.csv", index=False)
    line = f"evaluate old.csv {ITEMS} --exposure flat --require 'item_groups.%s.exposure_share>=%s'"
    (record,) = fairrec.json(line % (name, 0.25))
    assert record["requirements"][0]["value"] == 0.25
    fairrec(line % (name, 0.5), 3)
    fairrec(line % ("head", 0.5))
    assert f"for the group {name!r}" in fairrec((line % ("head", 0.5)).replace("head.", ""), 3).stderr


@pytest.mark.parametrize(
    ("line", "key", "cause"),
    [
        ("old.csv", "ndcg", "--held-out"),
        (f"old.csv {ITEMS}", "provider_gini", "--provider"),
        (f"old.csv {ITEMS}", "dependence", "--sensitive"),
        (f"old.csv {ITEMS}", "item_groups.tale.coverage", "'tale', only 'head', 'tail'"),
        ("old.csv --held-out clicks.csv", "ndcg_change", "no earlier lists"),
        ("old.csv men.csv --held-out misses.csv", "ndcg_change", "too few"),
        (f"old.csv --held-out misses.csv {USERS}", "ndcg_gap", "no group's lists hold any"),
        (f"old.csv --held-out mens-clicks.csv {USERS}", "ndcg_gap", "have held-out rows"),
        (f"old.csv --held-out mens-clicks.csv {USERS}", "user_groups.ndcg", "'F'"),
        (f"old.csv men.csv {USERS}", "dependence", "have lists"),
    ],
)
def test_a_null_figure_names_its_own_cause_and_is_neither_met_nor_missed(fairrec, line, key, cause):
    result = fairrec(f"evaluate {line} --require '{key}<=0.5' --json", 2)
    (check,) = json.loads(result.stdout)[-1]["requirements"]
    assert (check["value"], check["met"]) == (None, False)
    assert cause in check["caveat"] and check["caveat"] in result.stderr


@pytest.mark.parametrize(("item", "flags"), [("I0", ""), ("other", ITEMS)])
def test_held_out_rows_that_match_no_item_are_refused(fairrec, item, flags):
    pd.DataFrame({"user": ["u0", "u1"], "item": item}).to_csv("other.csv", index=False)
    message = fairrec.error(f"evaluate old.csv --held-out other.csv {flags}")
    assert "other.csv" in message and repr(item) in message


def test_a_comparison_counts_whom_it_covers_and_says_that_it_has_no_catalogue(fairrec):
    old, men = fairrec.json(f"evaluate old.csv men.csv --held-out mens-clicks.csv {USERS}")
    assert [record["item_coverage"] * record["catalogue_items"] for record in (old, men)] == [4, 3]
    assert (men["catalogue_given"], men["reference"]) == (False, "old.csv")
    assert (men["held_out_users"], men["ndcg_change"], men["ndcg_change_interval"]) == (2, 0, None)
    assert [(group["group"], group["users_without_list"]) for group in men["user_groups"]] == [("F", 2), ("M", 0)]
