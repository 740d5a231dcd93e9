"""What is asked: which settings are refused, which methods honour them, and what a record says of them."""

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from fairrec_cli.ranking.problem import Problem
from fairrec_cli.runtime.errors import UsageError
from fairrec_cli.runtime.results import to_json
from tests.markets import awkward_case

SCORES = awkward_case("plain").r
ITEMS = pd.DataFrame({"item": range(18), "shop": np.arange(18) // 3})
SHAPE = {"positions": 3, "exposure": "log", "min_relevance": 0.1}
AIM = {"welfare": "nash-exposure", "provider": "shop", "merit": 0.5}
FLOORS = {"keep_utility": 0.9, "keep_each": 0.7}


@pytest.mark.parametrize("policy", [None, "policy.csv"])
def test_a_record_holds_the_problem_that_was_asked_and_a_comparisons_has_no_floors(policy):
    lists = fr.rank(SCORES, "max-relevance", positions=3).lists()
    asked, *others = fr.rank(
        SCORES, item_attributes=ITEMS, evaluate=lists, policy=policy, **SHAPE, **AIM, **FLOORS
    ).records
    assert asked["problem"] == to_json(Problem(**SHAPE, **AIM, **FLOORS, whole_lists=not policy))
    assert [record["method"] for record in others] == ["evaluated", "max-relevance", "uniform"]
    assert [record["problem"] for record in others] == [to_json(Problem(**SHAPE, **AIM, whole_lists=not policy))] * 3
    assert all(record["problem"][floor] is None for record in others for floor in FLOORS)


def test_the_problem_has_the_floor_that_was_solved_for(fairrec):
    def floors(**options):
        return [record["problem"]["keep_utility"] for record in fr.rank(SCORES, workspace=".", **options).records]

    assert floors() == floors(welfare="gini") == [0.95, None, None]
    assert floors(method="greedy") == [None, None, None]
    assert floors(keep_utility=[0.9, 1, 0, 0.99, 0.9]) == [1, 0.99, 0.9, 0, None, None]
    assert floors(method=["block-ascent", "greedy"], keep_utility=0.8) == [0.8, None, None, None]
    assert {record["problem"]["keep_utility"] for record in fairrec.json("report")} == {
        None,
        0,
        0.8,
        0.9,
        0.95,
        0.99,
        1,
    }


@pytest.mark.parametrize(("keep_utility", "keep_each"), [(None, 0.9), (1, 0.9), (0.9, 0.8), (0.4, 0), (0, 0)])
def test_the_usual_floor_for_each_follows_from_the_one_on_the_total(keep_utility, keep_each):
    assert fr.rank(SCORES, keep_utility=keep_utility).record["problem"]["keep_each"] == keep_each


@pytest.mark.parametrize(("welfare", "keep_utility"), [("nash", None), ("gini", 0.95)])
def test_the_papers_market_keeps_the_papers_settings(welfare, keep_utility):
    problem = fr.rank(None, "block-ascent", market=True, users=9, items=5, welfare=welfare).record["problem"]
    assert (problem["exposure"], problem["keep_utility"], problem["keep_each"]) == ("inverse", keep_utility, None)


@pytest.mark.parametrize("setting", [*AIM, *FLOORS])
def test_only_block_ascent_honours_the_settings_beyond_the_paper(setting):
    options = {"item_attributes": ITEMS, setting: (AIM | FLOORS)[setting]}
    with pytest.raises(UsageError, match=f"`{setting}`"):
        fr.rank(SCORES, "greedy", **options)
    assert fr.rank(SCORES, eps=1, **options).record["method"] == "block-ascent"


def test_a_floor_of_0_is_no_constraint():
    assert fr.rank(SCORES, "sinkhorn", keep_each=0, max_iter=1).record["problem"]["keep_each"] is None


@pytest.mark.parametrize(
    "settings",
    [{"keep_each": 1.1}, {"keep_each": np.nan}, {"merit": -1}, {"merit": 1, "welfare": "gini"}, {"welfare": ""}],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(UsageError, match=next(iter(settings))):
        fr.rank(SCORES, **settings)


def test_a_market_without_relevance_is_refused():
    with pytest.raises(fr.FairrecError, match="any relevance"):
        fr.rank(np.zeros((2, 3)), welfare="gini")


def test_worst_off_is_refused_if_a_fifth_of_the_units_can_get_nothing():
    settings = {"item_attributes": pd.DataFrame({"item": range(25)}), "positions": 3, "keep_utility": 0.9}
    with pytest.raises(fr.FairrecError, match=r"7 of the 25 .*'gini'"):
        fr.rank(SCORES, welfare="worst-off", **settings)
    assert fr.rank(SCORES, welfare="gini", **settings).record["utility_kept"] < 1
