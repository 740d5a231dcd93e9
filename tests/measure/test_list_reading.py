"""Lists are read in the order that their makers meant, or refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairrec_cli.measure.list_files import lists_in, read_list_table, read_lists
from fairrec_cli.runtime.errors import FairrecError
from fairrec_cli.tables.columns import Layout
from tests.measure.samples import random_lists
from tests.samples import FIXTURES


def rows(source, **layout):
    lists = read_lists(source, Layout(**layout))
    shown = zip(lists.shown.row_user, lists.shown.position, lists.shown.item, strict=True)
    return [(lists.user_ids[user], int(position), lists.item_ids[item]) for user, position, item in shown]


def first_item(source, **layout):
    return rows(source, **layout)[0][2]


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


def test_tied_scores_go_by_falling_id_whatever_the_order_of_rows(noticed):
    tied = pd.DataFrame({"user": list("uuuuvv"), "item": ["9", "10", "b", "x", "a", "c"], "score": [1, 1, 1, 0, 0, 0]})
    for seed in range(4):
        assert [item for *_, item in rows(tied.sample(frac=1, random_state=seed))] == ["b", "9", "10", "x", "c", "a"]
    assert noticed()["tied-scores"].count == 2


def test_repeats_are_marked_in_a_log(noticed, pool):
    table = read_list_table(written("user,item,position u,a,3 u,a,1 u,b,2 u,b,2 v,a,1"), Layout())
    assert lists_in([table], pool)[0].shown.repeat.tolist() == [False, False, True, False]
    assert noticed()["copied-rows"].count == 1


@pytest.mark.parametrize(
    ("text", "is_policy"),
    [
        ("u,a,1,0.5 u,b,1,0.5", True),
        ("u,a,1,1 u,b,2,0.4", False),
        ("u,a,1,0.33 u,b,1,0.66 u,a,2,0.66 u,b,2,0.33", True),
        ("u,a,1,0.3 u,b,2,0.1", False),
        ("u,a,1,1 u,b,2,0.1 v,a,1,0.9", False),
    ],
)
def test_a_predicted_probability_is_told_from_a_policy(text, is_policy):
    lists = read_lists(written(f"user,item,rank,probability {text}"), Layout())
    assert (lists.shown.probability is not None) == is_policy


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("user,item u,a", "`position_column`.*`score_column`"),
        ("user,item,position u,a,1 u,b,1.5", "line 3, column 'position'"),
        ("user,item,position u,a,-1", "line 2, column 'position'"),
        ("user,item,position u,a,1e30", "line 2, column 'position'"),
        ("user,item,position u,a,1 v,a,1 u,b,1", "line 4.*'u'.*same position"),
        ("user,item,position u,a,2 u,a,1", "line 2.*'u'.*same item"),
        ("user,item,score u,a,0.2 u,a,0.1", "line 3.*'u'.*same item"),
        ("user,item,position,probability u,a,1,0.6 u,b,1,0.6", "line 3.*'u'.*same position"),
        ("user,item,position,probability u,a,1,0.6 u,a,2,0.6", "line 3.*'u'.*same item"),
        ("user,item,rank,probability u,a,1,0.03 u,b,1,0.03", "same position.*`score_column`"),
        ("user,item,score u,a,NaN u,b,-inf", "No row"),
        ("user,item,score u,a,NaN u,b,high", "line 3, column 'score'"),
        ("user,item,score u,a,0.5 u,b,inf", "line 3, column 'score'"),
        ("user,item,position,probability u,a,1,-0.1 u,b,1,0.5", "line 2, column 'probability'"),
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
def test_a_rank_under_another_name_is_not_passed_over_for_a_score(name, start, noticed):
    lists = reranked(name, start)
    with pytest.raises(FairrecError, match=f"'{name}'.*`position_column`"):
        rows(lists)
    assert first_item(lists, position_column=name) == first_item(lists.assign(score=-lists.score)) == lists.item[0]
    last = lists[lists.user == "u0"].item.iloc[-1]
    assert first_item(lists, score_column="score") == first_item(lists.assign(**{name: lists.index % 2})) == last
    assert not noticed()


def test_a_position_decides_in_silence_beside_a_second_rank(noticed):
    assert first_item(written("user,item,position,final_rank u,a,1,2 u,b,2,1")) == "a"
    assert not noticed()


def test_a_column_flag_decides_the_order_or_is_said_to_have_no_effect(noticed):
    source = written("user,item,position,guess u,a,1,1 u,b,2,2")
    assert first_item(source, score_column="guess") == "b"
    assert not noticed()
    assert first_item(source, score_column="guess", position_column="position") == "a"
    assert "`score_column`" in noticed()["no-effect"].text
    assert first_item(FIXTURES / "cases" / "rank-against-score.trec", position_column="rank") == "2"
    assert "`position_column`" in noticed()["no-effect"].text


def test_without_a_header_the_third_column_is_named_as_a_position_or_as_a_score():
    source = written("7,30,1 7,40,2 8,30,1 8,40,2")
    with pytest.raises(FairrecError, match=r"`position_column`.*`score_column`"):
        rows(source)
    assert first_item(source, position_column="3") == "30"
    assert first_item(source, score_column="3") == "40"


def test_scores_that_look_like_positions_must_be_named_as_one_or_the_other():
    source = written("user,item,score u,a,1 u,b,2 v,a,1 v,b,2")
    with pytest.raises(FairrecError, match=r"`position_column`.*`score_column`"):
        rows(source)
    assert (first_item(source, position_column="score"), first_item(source, score_column="score")) == ("a", "b")


@pytest.mark.parametrize(
    "text", ["rank u,b,2.5 u,c,2.5 u,a,1", "distance u,c,7 u,a,3 u,b,12", "l2 u,c,0.1 u,-1,3.4e38 u,a,-0.3 u,b,2"]
)
def test_a_named_column_that_holds_no_positions_gives_only_the_order(text):
    found = rows(written(f"user,item,{text}"), position_column=text.split()[0])
    assert found == [("u", place, item) for place, item in enumerate("acb")]


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("rank u,5,1 u,-1,2 u,-1,3", ["5"]),
        ("rank u,-5,1 u,-1,2", ["-5", "-1"]),
        ("rank,score u,5,1,0.9 u,-1,2,0.5", ["5"]),
        ("rank,score u,ad,1, u,5,2,0.5 u,6,3,-inf", ["ad", "5"]),
        ("rank,score u,5,1,high u,6,2,low", ["5", "6"]),
    ],
)
def test_only_a_filler_loses_its_position(text, items):
    assert [item for *_, item in rows(written(f"user,item,{text}"))] == items


def test_a_stray_position_0_does_not_shift_every_list(noticed):
    with pytest.raises(FairrecError, match=r"line 3, .* 1 of the 3 "):
        rows(written("user,item,position u,a,1 v,a,0 w,a,1"))
    rows(written("user,item,position u,a,0 v,a,0 w,a,1"))
    assert noticed()["empty-first-position"].count == 1
