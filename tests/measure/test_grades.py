"""Held-out rows that were passed over never count as hits in silence."""

import pandas as pd
import pytest

from fairrec_cli import FairrecError, evaluate
from tests.measure.samples import lists_frame, pairs_frame

LISTS, LOG = lists_frame(u="a b", v="a b", w="c b"), pairs_frame(u="a c", v="a c")


def recall(held_out, **settings):
    return evaluate(LISTS, held_out=held_out, **settings)[0]["recall"]


@pytest.mark.parametrize("values", [(0, 1), (0.0, 1.0), (False, True), ("FALSE", "True"), ("no", "yes"), ("0.0", "1")])
def test_a_column_of_yes_and_no_must_be_named_or_waved_through(values):
    log = LOG.assign(bought=values * 2)
    with pytest.raises(FairrecError, match=r"'bought'.*`grade_column`"):
        recall(log)
    assert [recall(log, grade_column=name) for name in ("bought", "3", "none")] == [0, 0, 0.5]


@pytest.mark.parametrize("values", [(0, 0), (None, 1), pd.Categorical(["no", "yes"])])
def test_so_must_one_that_is_all_no_or_has_gaps_for_no(values):
    with pytest.raises(FairrecError, match=r"'y'.*`grade_column`"):
        recall(LOG.assign(y=pd.Series(values).repeat(2).array))


def test_a_third_column_without_a_header_goes_by_its_number(fairrec):
    LISTS.to_csv("lists.csv", index=False)
    LOG.assign(y=[1, 0, 1, 0]).to_csv("log.csv", index=False, header=False)
    assert "--grade-column none" in fairrec.error("evaluate lists.csv --held-out log.csv")
    assert fairrec.json("evaluate lists.csv --held-out log.csv --grade-column 3")[0]["recall"] == 1
    assert "no-effect" not in fairrec("evaluate lists.csv --held-out log.csv --grade-column none").notices
    assert "'y'" in fairrec.error("evaluate lists.csv --held-out log.csv --grade-column y")


@pytest.mark.parametrize(
    "column", [{"rating": [1, 2, 4, 5]}, {"score": [0.9, 0.1, 0.8, 0.2]}, {"what": ["click", "impression"] * 2}]
)
def test_a_rating_or_a_kind_of_event_must_be_waved_through(column):
    with pytest.raises(FairrecError, match=f"{next(iter(column))!r}.*`grade_column='none'`"):
        recall(LOG.assign(**column))
    assert recall(LOG.assign(**column), grade_column="none") == 0.5


@pytest.mark.parametrize(("grades", "expected"), [([2, 0, 1, 0], 1), ([2, 1, 1, 1], 0.5)])
def test_a_score_that_holds_grades_needs_no_flag(grades, expected):
    assert recall(LOG.assign(score=grades)) == expected


def test_hits_may_keep_their_recommenders_score_unless_some_are_not_above_0():
    hits = pairs_frame(u="a " + " ".join(f"x{item}" for item in range(19))).assign(
        score=lambda rows: 1 / (1 + rows.index)
    )
    assert recall(hits) == 1 / 20
    with pytest.raises(FairrecError, match="'score'"):
        recall(hits.assign(score=hits.score - 0.5))


def test_columns_that_cannot_be_an_outcome_are_passed_over():
    others = {"is_click": 1, "event_time": [5, 6, 7, 8], "date": ["05-01", "05-02"] * 2, "tags": [["x"]] * 4}
    assert recall(LOG.assign(**others)) == 0.5
