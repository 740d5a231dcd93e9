"""Which floors and which kind of answer each call of `rank` gets, and what its gate holds back."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from tests.samples import write_example_files
from tests.written import Written, gini

SHOP = "rank --relevance relevance.csv --item-attributes items.csv --provider shop"


@pytest.fixture(autouse=True)
def example_files(empty_folder):
    write_example_files()


def written(lists):
    scores = pd.read_csv("relevance.csv").set_axis(["user", "item", "score"], axis=1)
    return Written(lists, scores, pd.read_csv("items.csv", index_col="item").shop)


@pytest.mark.parametrize(
    ("flags", "exposure", "keep_utility", "keep_each", "whole_lists"),
    [
        ("--relevance relevance.csv", "log", 0.95, 0.9, True),
        ("--relevance relevance.csv --keep-utility 0.99", "log", 0.99, 0.9, True),
        ("--relevance relevance.csv --keep-utility 0.9", "log", 0.9, 0.8, True),
        ("--relevance relevance.csv --keep-utility 0.4", "log", 0.4, 0, True),
        ("--relevance relevance.csv --keep-each 0", "log", 0.95, 0, True),
        ("--relevance relevance.csv --keep-utility 0", "log", 0, 0, False),
        ("--relevance relevance.csv --keep-utility 0 --welfare gini", "log", 0, 0, True),
        ("--relevance relevance.csv --policy p.csv", "log", 0.95, 0.9, False),
        ("--relevance relevance.csv --policy p.csv --lists l.csv", "log", 0.95, 0.9, True),
        ("--relevance relevance.csv --method sinkhorn", "log", None, None, False),
        ("--market --users 30 --items 20", "inverse", None, None, False),
        ("--market --users 30 --items 20 --keep-utility 0.9", "inverse", 0.9, None, True),
    ],
)
def test_each_call_gets_its_floors_and_its_kind_of_answer(
    fairrec, flags, exposure, keep_utility, keep_each, whole_lists
):
    record = fairrec.json(f"rank {flags}")[0]
    asked = [record["problem"][key] for key in ("exposure", "keep_utility", "keep_each", "whole_lists")]
    assert asked == [exposure, keep_utility, keep_each, whole_lists]
    assert (record["lists"] is not None) == whole_lists and record["converged"]


def test_the_record_is_of_the_written_lists_and_a_policy_has_its_own_figures(fairrec):
    record = fairrec.json(f"{SHOP} --welfare gini --keep-utility 0.999 --lists l.csv --policy p.csv")[0]
    lists = written(pd.read_csv("l.csv"))
    assert record["provider_gini"] == pytest.approx(gini(lists.totals())) == -record["objective"]
    assert record["least_kept"] == pytest.approx(lists.least_kept)
    assert all(record[key] == figure for key, figure in record["lists"].items() if key != "items_shown")
    (of_policy,) = fr.evaluate("p.csv", item_attributes="items.csv", provider="shop")
    assert record["policy"]["provider_gini"] == pytest.approx(of_policy["provider_gini"]) != record["provider_gini"]
    unwritten = fairrec.json(f"{SHOP} --welfare gini --keep-utility 0.999")[0]
    assert unwritten["lists"] == record["lists"] and unwritten["policy"] is None


def test_the_library_gives_both_answers_whichever_the_record_is_of(noticed):
    asked = {"item_attributes": "items.csv", "provider": "shop", "keep_utility": 0.99, "keep_each": 0.98, "tol": 1e-3}
    of_lists, of_policy = fr.rank("relevance.csv", **asked), fr.rank("relevance.csv", **asked, policy="p.csv")
    pd.testing.assert_frame_equal(of_lists.policy(), of_policy.policy())
    pd.testing.assert_frame_equal(of_lists.lists(), of_policy.lists())
    assert written(of_policy.lists()).least_kept >= 0.98 and of_lists.policy().probability.lt(1).any()
    assert not noticed()
    pd.testing.assert_frame_equal(of_lists.lists(seed=3), of_lists.lists())
    assert set(noticed()) == {"no-effect"}


def test_a_solve_that_is_cut_short_says_so_and_keeps_its_floors(fairrec):
    result = fairrec(
        f"{SHOP} --keep-utility 0.999 --keep-each 0.99 --max-iter 2 --lists l.csv --require 'converged<=0'"
    )
    lists = written(pd.read_csv("l.csv"))
    assert lists.utility_kept >= 0.999 and lists.least_kept >= 0.99 and "out-of-iterations" in result.notices
    assert fairrec.json(f"{SHOP} --keep-utility 0.999 --max-iter 2")[0]["status"] == "cut-short"


@pytest.mark.parametrize(("limit", "code"), [("utility_kept>=0.9999", 3), ("ndcg>=0.1", 2)])
def test_a_limit_that_is_not_met_leaves_a_record_and_no_other_file(fairrec, limit, code):
    Path("l.csv").write_text("yesterday's")
    result = fairrec(f"{SHOP} --lists l.csv --policy p.csv --ranker r.npz --require '{limit}'", code)
    assert "nothing-written" in result.notices and Path("l.csv").read_text() == "yesterday's"
    assert not Path("p.csv").exists() and not Path("r.npz").exists()
    assert list(Path("results").glob("*block-ascent*"))


def test_drawn_lists_are_held_to_a_limit_that_their_policy_meets(fairrec):
    paper = "rank --relevance relevance.csv --keep-utility 0 --positions 2 --lists l.csv"
    record = fairrec.json(paper)[0]
    Path("l.csv").unlink()
    on_average, drawn = record["item_gini"], record["lists"]["item_gini"]
    assert on_average < drawn
    fairrec(f"{paper} --require 'item_gini<={(on_average + drawn) / 2}'", 3)
    assert not Path("l.csv").exists()


@pytest.mark.parametrize("asked", [{}, {"keep_each": 0}, {"keep_each": 0, "policy": "p.csv"}])
def test_a_market_in_which_one_user_has_nearly_all_the_utility_is_solved(asked):
    scores = np.array([[53, 0.5, -np.inf, 3e-6], [4e-4, -np.inf, 3e-3, 2.5e-3]])
    record = fr.rank(scores, positions=4, exposure="exp", keep_utility=0.999, **asked).record
    assert record["converged"] and record["iterations"] < 200 and record["utility_kept"] >= 0.999
    assert record["status"] == "optimal" or "policy" not in asked


def test_items_that_the_floor_bars_from_short_lists_are_counted_and_a_lower_floor_lets_them_in(noticed):
    scores = np.tile([1.0, 0.9, 0.8, 0.7, 0.2, 0.1], (50, 1))
    record = fr.rank(scores, welfare="worst-off", positions=3).record
    assert noticed()["barred-by-floor"].count == 2
    assert (record["status"], record["iterations"], record["objective"]) == ("optimal", 0, 0)
    assert fr.rank(scores, welfare="worst-off", positions=3, keep_each=0.7).record["item_coverage"] == 1
    assert not noticed()
