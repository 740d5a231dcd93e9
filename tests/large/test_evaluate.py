"""`evaluate` in buckets gives what it gives in memory, and refuses what it refuses there."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairrec_cli
from fairrec_cli.api import evaluate_large
from fairrec_cli.data import buckets
from fairrec_cli.runtime.errors import FairrecError
from tests.measure.samples import flattened

USERS, ITEMS, POSITIONS = 400, 60, 5
LEFT_OUT = "verdict|dependence_chance|gini_change_interval"
NOT_COMPARED = f"fingerprint|seconds|notices|worst$|change_interval|{LEFT_OUT}"
CATALOGUE = pd.DataFrame({"item": range(ITEMS), "seller": np.arange(ITEMS) % 9, "size": ["big", "small"] * 30})
EVERYONE = np.arange(USERS + 20)
ABOUT_USERS = pd.DataFrame({"user": EVERYONE, "visits": EVERYONE % 7, "country": np.array([*"abc"])[EVERYONE % 3]})


def lists_of(seed, users=range(USERS), each=POSITIONS):
    items = np.random.default_rng(seed).random((len(users), ITEMS)) * np.linspace(1, 4, ITEMS)
    position = np.tile(np.arange(1, each + 1), len(users))
    return pd.DataFrame(
        {"user": np.repeat(users, each), "item": items.argsort()[:, :each].ravel(), "position": position}
    )


def pairs_of(seed, users=range(10, USERS + 20)):
    return lists_of(seed, users, 3)[["user", "item"]]


def by_score(lists):
    return lists.assign(score=1 / lists.position).drop(columns="position")


def folder(name, *frames, key=None):
    """Write each frame in three parts, among which each user's rows are scattered."""
    for number, frame in enumerate(frames):
        (path := Path(name, f"{key}={'ab'[number]}" if key else "")).mkdir(parents=True, exist_ok=True)
        shuffled = frame.sample(frac=1, random_state=0)
        for part in range(3):
            shuffled[part::3].to_parquet(path / f"part-{number}-{part}.parquet", index=False)
    return name


@pytest.fixture
def evaluate_dealt(monkeypatch):
    monkeypatch.setattr(buckets, "_LEAST_ROWS", 1000)
    monkeypatch.setenv("FAIRREC_SCRATCH", str(scratch := Path("scratch").resolve()))
    scratch.mkdir()

    def evaluate(*lists, **settings):
        with monkeypatch.context() as patch:
            patch.setattr(evaluate_large, "MOST_ROWS_AT_ONCE", 10)
            return fairrec_cli.evaluate(*lists, jobs=2, **settings)

    yield evaluate
    assert not list(scratch.iterdir())


@pytest.fixture
def alike(evaluate_dealt):
    """Return the records from buckets, once their figures and their notices are found to be those from memory."""

    def compare(*lists, ignored=NOT_COMPARED, **settings):
        large, small = evaluate_dealt(*lists, **settings), fairrec_cli.evaluate(*lists, jobs=1, **settings)
        got, expected = (
            {k: v for k, v in flattened(one).items() if not re.search(ignored, k)} for one in (large, small)
        )
        assert got == {k: pytest.approx(v, rel=1e-9, abs=1e-12) if type(v) is float else v for k, v in expected.items()}
        for one, other in zip(large, small, strict=True):
            said, due = ([(note["code"], note["count"]) for note in record["notices"]] for record in (one, other))
            assert sorted(note for note in said if note[0] != "figures-left-out") == sorted(due)
            assert len(said) == len(due) + 1
        return large

    return compare


def test_the_whole_job_has_the_figures_from_memory(alike):
    pd.DataFrame({"user": [3, 4, 9999], "position": 1, "item": [7, 8, 9]}).to_csv("pins.csv", index=False)
    rules = {
        "each_list": [{"per": "seller", "at_most": 1}],
        "overall": [{"per": "seller", "at_least": "10%"}],
        "pin": [{"table": "pins.csv"}, {"item": 0, "position": 2}],
    }
    ABOUT_USERS.to_parquet("users.parquet")
    records = alike(
        folder("today", lists_of(0)),
        folder("fair", lists_of(1)[7:]),
        held_out=folder("clicks", pairs_of(2).assign(grade=lambda rows: rows.item % 3)),
        seen=folder("seen", pairs_of(3)),
        user_attributes="users.parquet",
        item_attributes=CATALOGUE,
        provider="seller",
        weight="visits",
        sensitive=["country", "size"],
        rules=rules,
        positions=[3, 5],
        require=["item_gini<=0.1", "ndcg_change>=-90%"],
    )
    last = records[-1]
    assert [check["met"] for check in last["requirements"]] == [False, True]
    assert last["ndcg_change_interval"][0] < last["ndcg_change"] < last["ndcg_change_interval"][1]
    assert {value for key, value in flattened(last).items() if re.search(LEFT_OUT, key)} == {None}


def test_the_figures_are_those_of_pandas(evaluate_dealt):
    lists, clicks = lists_of(0), pairs_of(1)
    (record,) = evaluate_dealt(folder("lists", lists), held_out=folder("clicks", clicks), item_attributes=CATALOGUE)
    lists["gain"] = 1 / np.log2(lists.position + 1)
    exposure = lists.groupby("item").gain.sum().reindex(range(ITEMS), fill_value=0).to_numpy()
    hits, users = lists.merge(clicks), clicks.user.nunique()
    assert record["item_gini"] == pytest.approx(abs(exposure - exposure[:, None]).mean() / 2 / exposure.mean())
    assert record["recall"] == pytest.approx(len(hits) / 3 / users)
    assert record["ndcg"] == pytest.approx(hits.gain.sum() / lists.gain[:3].sum() / users)
    assert (record["users"], record["users_without_list"]) == (USERS + 20, 20)


LISTS = lists_of(0)
SWAPPED = LISTS.assign(position=POSITIONS + 1 - LISTS.position)
KINDS = {
    "from 0": [LISTS.assign(position=LISTS.position - 1)[1:]],
    "one long list": [LISTS, pd.DataFrame({"user": [5], "item": [ITEMS + 1], "position": [9]})],
    "tied scores": [by_score(LISTS).round(0).assign(score=lambda rows: rows.score + 0.5)],
    "fillers": [by_score(LISTS).assign(item=lambda rows: rows.item.where(rows.index % 11 > 0, -1))],
    "a policy": [pd.concat([LISTS, SWAPPED[LISTS.position != 3]]).assign(probability=0.5)],
    "requests": [LISTS.assign(request=1), lists_of(1, range(50)).assign(request=2)],
    "a part twice": [LISTS, LISTS[:100]],
    "arrays": [LISTS.groupby("user").item.agg(list).reset_index()],
    "categories": [LISTS.astype({"user": str, "item": str}).astype({"user": "category", "item": "category"})],
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_lists_is_read_as_in_memory(alike, kind):
    alike(folder("lists", *KINDS[kind]), held_out=pairs_of(1))


def test_items_outside_the_catalogue_count_as_in_memory(alike):
    alike(folder("lists", LISTS), held_out=pairs_of(1), item_attributes=CATALOGUE[3:], provider="seller")


def test_rules_may_name_an_item_that_is_in_no_list(alike):
    alike(folder("lists", LISTS), held_out=pairs_of(1), rules={"pin": [{"item": "new", "position": 1}]})


def test_a_small_file_may_leave_buckets_empty(alike):
    by_score(lists_of(1, [20, 21, 22])).assign(item=lambda rows: rows.item.where(rows.user > 20, -1)).to_csv(
        "few.csv", index=False
    )
    alike(folder("lists", LISTS), "few.csv", held_out=pairs_of(1, [21, 30]))
    alike("few.csv", seen=folder("seen", pairs_of(2)), held_out=pairs_of(1, [21, 30]))


def test_users_who_never_came_are_left_out_as_in_memory(alike):
    lists_of(1, [20, 21, 22]).assign(request=1).to_csv("few.csv", index=False)
    (record,) = alike("few.csv", seen=folder("seen", pairs_of(2)), held_out=pairs_of(1, EVERYONE))
    assert record["users"] == 3
    files = folder("lists", LISTS), folder("log", lists_of(1, range(USERS - 10)).assign(request=1))
    assert alike(*files)[1]["users_without_list"] == 10
    with pytest.raises(FairrecError, match="For 10 users"):
        alike(*files, held_out=pairs_of(1, EVERYONE))


def test_a_partition_key_splits_algorithms(alike):
    lists = folder("lists", LISTS, lists_of(1).assign(position=LISTS.position - 1), key="algorithm")
    records = alike(lists, by="algorithm", against="b", held_out=pairs_of(2))
    assert [(record["method"], record["paired"]) for record in records] == [("b", None), ("a", True)]


def test_arms_have_their_own_users(alike):
    lists = folder("lists", lists_of(0, range(150)), lists_of(1, range(150, USERS)), key="arm")
    settings = {"user_attributes": ABOUT_USERS, "weight": "visits", "sensitive": "country"}
    records = alike(lists, by="arm", held_out=pairs_of(2, EVERYONE), ignored=f"{NOT_COMPARED}|gini_change", **settings)
    assert [record["users"] for record in records] == [150, 250] and records[1]["item_gini_change"] is None


def test_every_held_out_row_can_be_said_to_count(alike):
    clicks = folder("clicks", pairs_of(1), pairs_of(2), key="event")
    alike(folder("lists", LISTS), held_out=clicks, grade_column="none")


REFUSED = {
    "counting from 0 would move": lambda: {"lists": folder("a", LISTS, LISTS[:1].assign(position=0))},
    "'day'.* tell a user's lists apart": lambda: {"lists": folder("a", LISTS, lists_of(1), key="day")},
    "'algo'.* tell a user's lists apart": lambda: {"lists": folder("a", *map(by_score, (LISTS, SWAPPED)), key="algo")},
    "several rows for a user": lambda: {
        "lists": folder("a", *(by_score(lists_of(n)).groupby("user").agg(list).reset_index() for n in (0, 1)))
    },
    "may be two samples": lambda: {
        "lists": [folder("a", LISTS[:1500]), folder("b", LISTS[500:])],
        "held_out": pairs_of(1),
    },
    "has none of the users": lambda: {"lists": folder("a", LISTS), "held_out": pairs_of(1, range(900, 950))},
    "Clicks on the lists": lambda: {"lists": folder("a", LISTS), "held_out": LISTS[::10][["user", "item"]]},
    "'event'.* which rows are hits": lambda: {
        "lists": folder("a", LISTS),
        "held_out": folder("b", *(pairs_of(n, range(1000)) for n in (1, 2)), key="event"),
    },
    "shows nothing within": lambda: {"lists": folder("a", LISTS[LISTS.position > 1]), "positions": 1},
}


@pytest.mark.parametrize("why", REFUSED)
def test_what_is_refused_in_memory_is_refused_in_buckets(evaluate_dealt, why):
    settings = REFUSED[why]()
    lists = settings.pop("lists")
    for evaluate in fairrec_cli.evaluate, evaluate_dealt:
        with pytest.raises(FairrecError, match=why):
            evaluate(lists, **settings)


def test_buckets_that_would_be_read_in_different_ways_are_refused(evaluate_dealt):
    lists = folder("lists", LISTS.assign(position=LISTS.position.where(LISTS.index > 0, 0.5)))
    with pytest.raises(FairrecError, match="differ in whether it holds distances"):
        evaluate_dealt(lists, position_column="position")


def test_parts_with_different_columns_are_refused(evaluate_dealt):
    with pytest.raises(FairrecError, match="differ in their columns"):
        evaluate_dealt(folder("lists", LISTS, lists_of(1, range(500, 900)).assign(score=0.5)))


@pytest.mark.parametrize("limit", ["item_gini_change_interval<=0.5", "dependence_chance<=0.9"])
def test_a_limit_on_a_figure_that_is_left_out_is_refused(evaluate_dealt, limit):
    tables = {"item_attributes": CATALOGUE, "user_attributes": ABOUT_USERS, "sensitive": "country"}
    with pytest.raises(FairrecError, match="needs all the lists at once"):
        evaluate_dealt(folder("a", LISTS), folder("b", lists_of(1)), require=limit, **tables)


def test_each_users_figures_are_written(evaluate_dealt):
    lists, settings = [folder("a", LISTS), folder("b", lists_of(1))], {"held_out": pairs_of(2), "seen": pairs_of(3)}
    evaluate_dealt(*lists, per_user="large.parquet", positions=[2, 5], **settings)
    fairrec_cli.evaluate(*lists, per_user="small.parquet", positions=[2, 5], **settings)
    large, small = (
        pd.read_parquet(f"{name}.parquet").sort_values(["method", "positions", "user"], ignore_index=True)
        for name in ("large", "small")
    )
    pd.testing.assert_frame_equal(large, small)


def test_the_command_takes_a_uri_and_gates(fairrec, monkeypatch):
    monkeypatch.setattr(evaluate_large, "MOST_ROWS_AT_ONCE", 10)
    LISTS.to_parquet("lists.parquet", row_group_size=300)
    CATALOGUE.to_csv("items.csv", index=False)
    uri = Path("lists.parquet").resolve().as_uri()
    result = fairrec(f"evaluate {uri} --item-attributes items.csv --require 'item_gini<=0.1'", code=3)
    assert result.notices["figures-left-out"].count == len(LISTS)
