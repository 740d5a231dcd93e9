"""Lists are read in the order that their makers meant, or refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairrec_cli.measure.list_files import read_lists
from fairrec_cli.runtime.errors import FairrecError
from fairrec_cli.tables.columns import Layout
from tests.measure.samples import random_lists
from tests.samples import FIXTURES


def rows(source, **settings):
    lists = read_lists(source, Layout(), **settings)
    return [(lists.user.at(row), int(lists.position[row]), lists.item.at(row)) for row in range(len(lists.position))]


def written(text):
    Path("lists.csv").write_text(text.replace(" ", "\n") + "\n")
    return "lists.csv"


@pytest.mark.parametrize("name", ["rank-against-score.trec", "run.txt", "rank-from-0.csv", "lists-by-score.csv"])
def test_each_usual_layout_gives_the_same_lists(name):
    expected = [(str(user), place, item) for user in range(6) for place, item in enumerate("210")]
    assert rows(FIXTURES / "cases" / name) == expected


def test_shuffled_positions_and_shuffled_scores_give_the_same_lists():
    lists = random_lists(np.random.default_rng(0))
    shuffled = lists.sample(frac=1, random_state=0)
    expected = [(row.user, row.position - 1, row.item) for row in lists.itertuples()]
    assert rows(shuffled) == rows(shuffled[["user", "item"]].assign(score=-shuffled.position / 7)) == expected


def test_a_position_outranks_a_score_and_keeps_its_gaps():
    assert rows(written("user,item,score,rank u,a,9,4 u,b,1,2")) == [("u", 1, "b"), ("u", 3, "a")]


def test_tied_scores_go_by_falling_id_whatever_the_order_of_rows(caplog):
    tied = pd.DataFrame({"user": list("uuuuvv"), "item": ["9", "10", "b", "x", "a", "c"], "score": [1, 1, 1, 0, 0, 0]})
    for seed in range(4):
        assert [item for *_, item in rows(tied.sample(frac=1, random_state=seed))] == ["b", "9", "10", "x", "c", "a"]
    assert "2 lists of The DataFrame have items with equal scores" in caplog.text


def test_repeats_are_marked_where_they_are_allowed(caplog):
    lists = read_lists(written("user,item,position u,a,3 u,a,1 u,b,2 u,b,2 v,a,1"), Layout(), allow_repeats=True)
    assert lists.repeat.tolist() == [False, False, True, False]
    assert "1 rows of lists.csv repeat an item at the same position" in caplog.text


def test_a_predicted_probability_is_not_taken_for_a_policy_in_silence(caplog):
    rows(written("user,item,rank,probability u,a,1,0.5 u,b,1,0.5"))
    assert not caplog.text
    rows(written("user,item,rank,probability u,a,1,0.3 u,b,2,0.1"))
    assert "is read as a policy" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("user,item u,a", "no position column, nor a rank or score"),
        ("user,item,position u,a,1 u,b,1.5", "line 3, column 'position': positions are whole numbers"),
        ("user,item,position u,a,-1", "positions are whole numbers"),
        ("user,item,position u,a,1e30", "positions are whole numbers"),
        ("user,item,position u,a,1 v,a,1 u,b,1", "line 4: user 'u' has the same position more than once"),
        ("user,item,position u,a,2 u,a,1", "line 2: user 'u' has the same item more than once"),
        ("user,item,score u,a,2 u,a,1", "line 3: user 'u' has the same item more than once"),
        ("user,item,position,probability u,a,1,0.6 u,b,1,0.6", "the same position .* add up to more than 1"),
        ("user,item,position,probability u,a,1,0.6 u,a,2,0.6", "the same item .* add up to more than 1"),
        ("user,item,position,probability u,a,1,-0.1", "cannot be negative"),
    ],
)
def test_faults_are_named(text, cause):
    with pytest.raises(FairrecError, match=cause):
        rows(written(text))


def reranked(name, start=1):
    """The column `name` has the opposite order to the scores'."""
    lists = random_lists(np.random.default_rng(0), shortest=2)
    return lists[["user", "item"]].assign(score=lists.position / 7, **{name: lists.position - 1 + start})


@pytest.mark.parametrize(("name", "start"), [("final_rank", 1), ("slot", 0)])
def test_a_rank_under_another_name_is_not_passed_over_for_a_score(name, start, caplog):
    lists = reranked(name, start)
    with pytest.raises(FairrecError, match=f"'{name}' .* name it with `position_column`"):
        rows(lists)
    assert read_lists(lists, Layout(position_column=name)).item.at(0) == lists.item[0]
    rows(lists.assign(score=-lists.score))
    rows(lists.assign(**{name: lists.index % 2}))
    assert "another order" not in caplog.text
    read_lists(lists, Layout(score_column="score"))
    assert "another order" in caplog.text


def test_a_second_rank_that_disagrees_with_the_position_is_warned_of(caplog):
    rows(written("user,item,position,score u,a,1,2 u,b,2,1"))
    assert not caplog.text
    rows(written("user,item,position,final_rank u,a,1,2 u,b,2,1"))
    assert "'final_rank' of lists.csv runs 1, 2, 3" in caplog.text


def test_without_a_header_the_third_column_is_named_as_a_position_or_as_a_score(caplog):
    source = written("7,30,1 7,40,2 8,30,1 8,40,2")
    with pytest.raises(FairrecError, match=r"`position_column` if the lowest goes first, or with `score_column`"):
        rows(source)
    assert read_lists(source, Layout(position_column="3")).item.at(0) == "30"
    assert "reverses" not in caplog.text
    assert read_lists(source, Layout(score_column="3")).item.at(0) == "40"
    assert "that reverses every list" in caplog.text


def test_a_stray_position_0_does_not_shift_every_list(caplog):
    with pytest.raises(FairrecError, match=r"line 3, .* only 1 of the 3 lists have a position 0"):
        rows(written("user,item,position u,a,1 v,a,0 w,a,1"))
    rows(written("user,item,position u,a,0 v,a,0 w,a,1"))
    assert "1 lists that have no 0 start with an empty position" in caplog.text
