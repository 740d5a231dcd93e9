import tracemalloc
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from fairrec_cli.papers.methods import RANKING_METHODS
from fairrec_cli.ranking.shard import Shard
from fairrec_cli.runtime.pool import Threads
from tests.markets import Case, assert_feasible, assert_floors_kept, awkward_case, impact_of, objective_of, optimum
from tests.samples import figures, ratings_frame

PAPERS = "--exposure inverse --keep-utility 0"


@pytest.fixture
def shop():
    """Saved as shop.csv, with forbidden pairs, a short list and an item that nobody wants."""
    r = awkward_case("forbidden").r
    r[0], r[:, 5] = -1, 0
    r[0, 1] = 0.5
    user, item = np.nonzero(r >= 0)
    pd.DataFrame({"user": user, "item": item, "relevance": r[r >= 0]}).to_csv("shop.csv", index=False)
    return Case.of(r, positions=3)


def read_policy(path, shape):
    rows, x = pd.read_csv(path), np.zeros((*shape, 3))
    x[rows.user, rows.item, rows.position - 1] = rows.get("probability", 1)
    return x


@pytest.mark.parametrize("method", RANKING_METHODS)
def test_the_record_describes_the_files_written(fairrec, shop, method):
    record, *others = fairrec.json(
        f"rank --relevance shop.csv {PAPERS} --positions 3 --method {method} --policy p.csv --lists l.csv"
    )
    assert [other["method"] for other in others] == [name for name in ("max-relevance", "uniform") if name != method]
    x, drawn = read_policy("p.csv", shop.r.shape), read_policy("l.csv", shop.r.shape)
    assert_feasible(x, shop)
    assert_feasible(drawn, shop)
    assert not drawn[x == 0].any()
    assert (record["task"], record["unwanted_items"]) == ("shop", 1)
    assert record["user_utility"] == pytest.approx(impact_of(x, shop).mean() * 2)
    assert record["lists"]["user_utility"] == pytest.approx(impact_of(drawn, shop).sum() / 9)
    assert record["lists"]["items_shown"] == pytest.approx(drawn.any(axis=(0, 2)).mean())
    assert record["upper_bound"] == pytest.approx(optimum(shop), abs=1.1e-5)
    if record["starved_items"]:
        assert record["objective"] is record["gap"] is None
    else:
        assert record["objective"] == pytest.approx(objective_of(x, shop))
        assert record["gap"] == record["upper_bound"] - record["objective"] > 0
    again = fairrec.json(f"rank --relevance shop.csv {PAPERS} --positions 3 --method uniform --evaluate p.csv")[1]
    assert all(again[key] == pytest.approx(record[key]) for key in ("user_utility", "mean_max_envy", "better_off"))


def test_by_default_the_record_describes_whole_lists_that_keep_both_floors(fairrec, shop):
    record = fairrec.json("rank --relevance shop.csv --positions 3 --policy p.csv --lists l.csv")[0]
    case = shop.asking(exposure="log", keep_utility=0.95, keep_each=0.9)
    assert record["problem"] == asdict(case.problem) | {"whole_lists": True, "rules": []}
    for name, described in ("l.csv", record), ("l.csv", record["lists"]), ("p.csv", record["policy"]):
        x = read_policy(name, shop.r.shape)
        assert_feasible(x, case)
        assert_floors_kept(x, case, rounding=1e-9)
        assert described["user_utility"] == pytest.approx(impact_of(x, case).sum() / 9)


@pytest.mark.parametrize("flags", ["", PAPERS], ids=["solved", "drawn"])
@pytest.mark.parametrize("name", ["l.csv", "l.tsv", "l.parquet", "l.trec"])
def test_lists_are_scored_the_same_in_every_format(fairrec, shop, name, flags):
    written = fairrec.json(f"rank --relevance shop.csv {flags} --lists {name}")[0]["lists"]
    evaluated = fairrec.json(f"rank --relevance shop.csv {flags} --evaluate {name}")[1]
    assert (evaluated["method"], evaluated["user_utility"]) == ("evaluated", pytest.approx(written["user_utility"]))


def test_a_trec_run_has_six_fields_and_no_spaces_in_ids(fairrec):
    Path("r.csv").write_text("user,item,relevance\nq,a,2\nq,b,4\n")
    fairrec("rank --relevance r.csv --method max-relevance --lists l.trec")
    assert Path("l.trec").read_text() == "q Q0 b 1 2 fairrec-max-relevance\nq Q0 a 2 1 fairrec-max-relevance\n"
    Path("r.csv").write_text("user,item,relevance\nq,a b,1\n")
    assert "'a b'" in fairrec.error("rank --relevance r.csv --lists l.trec")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1,1,5\n1,2,5\n", "same item"),
        ("1,1,5\n1,1,6\n", "same position"),
        ("1,-1,5\n", "line 2, column 'position'"),
        ("77,1,5\n", "--users"),
    ],
)
def test_faults_in_evaluated_lists_are_named(fairrec, shop, rows, cause):
    Path("l.csv").write_text("user,position,item\n" + rows)
    assert cause in fairrec.error("rank --relevance shop.csv --evaluate l.csv")


def test_evaluated_rows_that_cannot_count_are_counted_in_their_own_record_alone(fairrec, shop):
    Path("l.csv").write_text("user,position,item\n0,1,1\n0,2,2\n77,1,1\n78,1,1\n")
    asked, evaluated, *_ = fairrec.json("rank --relevance shop.csv --evaluate l.csv")
    counts = {notice["code"]: notice["count"] for notice in evaluated["notices"]}
    assert counts == {"rows-not-allowed": 1, "rows-outside-market": 2, "users-without-list": 8}
    assert (evaluated["user_utility"], evaluated["item_coverage"]) == pytest.approx((0.5 / 9, 2 / 18))
    assert asked["notices"] == []


def test_a_users_draw_depends_on_the_seed_and_its_id_alone(shop):
    table = pd.read_csv("shop.csv")
    everyone, some = (fr.rank(rows, "uniform") for rows in (table, table[table.user > 3][::-1]))
    assert everyone.lists(5).query("user > '3'").to_numpy().tolist() == some.lists(5).to_numpy().tolist()
    assert not everyone.lists(6).equals(everyone.lists(5))


@pytest.mark.parametrize("dtype", ["f8", ">f4", "i2"])
def test_a_matrix_ranks_as_its_table_does(fairrec, dtype):
    r = np.random.default_rng(0).integers(1, 99, (12, 14))
    np.save("m.npy", np.asfortranarray(r.astype(dtype)))
    pd.DataFrame(r).stack().rename_axis(["user", "item"]).rename("relevance").to_csv("m.csv")
    flags = "--method all --positions 3 --users 9 --items 11 --min-relevance 30"
    for a, b in zip(*(fairrec.json(f"rank --relevance m.{kind} {flags}") for kind in ("npy", "csv")), strict=True):
        assert all(a[key] == pytest.approx(b[key]) for key in ("objective", "user_utility", "users", "items"))


@pytest.mark.parametrize("value", [-0.5, np.nan, np.inf])
def test_bad_relevance_is_named_with_its_user_and_item(fairrec, value):
    np.save("m.npy", [[1, 1, 1], [1, 1, value]])
    Path("m.csv").write_text(f"user,item,relevance\nann,tea,1\nbob,jam,{value}\n")
    assert "user 1 and item 2" in fairrec.error("rank --relevance m.npy")
    if not np.isnan(value):  # which in a table is a pair without a score
        assert "user 'bob' and item 'jam'" in fairrec.error("rank --relevance m.csv")


def test_records_count_unwanted_and_starved_items_and_say_that_a_solver_stopped(fairrec):
    np.save("m.npy", np.tile(np.r_[1, np.full(8, 0.01), 0], (5, 1)))
    stopped, most_useful, _ = fairrec.json("rank --relevance m.npy --positions 1 --method sinkhorn --max-iter 1")
    assert (most_useful["unwanted_items"], most_useful["starved_items"], most_useful["objective"]) == (1, 8, None)
    assert stopped["utility_kept"] < 0.5 and not stopped["converged"]
    assert [(notice["code"], notice["count"]) for notice in stopped["notices"]] == [("out-of-iterations", 1)]
    assert "--min-relevance" in fairrec.error("rank --relevance m.npy --min-relevance 2")


def test_auto_picks_sinkhorn_only_for_the_papers_experiments(fairrec, shop):
    for flags in "--market --users 9 --items 5", "--relevance shop.csv --eps 1":
        assert fairrec.json(f"rank {flags}")[0]["method"] == "sinkhorn"
    for flags in "--market --users 9 --items 5 --tol 1e-3", "--relevance shop.csv":
        assert fairrec.json(f"rank {flags}")[0]["method"] == "block-ascent"
    kept, most, _ = fairrec.json(
        "rank --relevance shop.csv --positions 2 --keep-utility 0.99 --keep-each 0 --policy p.csv"
    )
    assert kept["method"] == "block-ascent" and kept["user_utility"] >= 0.99 * most["user_utility"]
    assert kept["upper_bound"] < most["upper_bound"] - 0.01
    large = fairrec.json("rank --market --users 4100 --items 1600 --positions 4 --tol 0.01")[0]
    assert large["method"] == "block-ascent" and 32 <= large["envy_items"] < 1600


@pytest.mark.parametrize("output", ["--policy", "--lists"])
def test_attributes_give_each_sellers_share(fairrec, shop, output):
    pd.DataFrame({"item": range(30), "seller": ["big", "small", "big"] * 10}).to_csv("a.csv", index=False)
    line = "rank --relevance shop.csv --positions 3 --item-attributes a.csv --sensitive seller"
    small = fairrec.json(f"{line} {output} shown.csv")[0]["per_group"][1]
    impact = impact_of(read_policy("shown.csv", shop.r.shape), shop.asking(exposure="log"))
    assert small == {"group": "small", "items": 6, "impact_share": pytest.approx(impact[1::3].sum() / impact.sum())}


def test_a_task_is_sampled_and_rated_items_are_hidden(fairrec, prepared):
    first = fairrec.json("rank --users 20 --items 12 --policy p.csv --jobs 1")
    policy, counts = pd.read_csv("p.csv"), prepared.item.value_counts()
    assert policy.user.nunique() == 20 and policy.merge(prepared).empty
    assert counts[policy.item.unique()].min() == counts.iloc[11]
    assert figures(fairrec.json("rank --users 20 --items 12 --jobs 3")) == figures(first)


@pytest.mark.parametrize(
    "flags",
    [
        "--lists new.csv --policy policy.csv",
        "--keep-utility 0 --lists new.csv --policy policy.csv",
        "--welfare gini --keep-each 0.9 --policy policy.csv",
        "--welfare gini --keep-each 0.9 --lists new.csv",
        "--welfare nash-exposure --merit 1 --keep-utility 1 --keep-utility 0.99 --keep-utility 0.9",
    ],
)
def test_a_job_places_its_users_once(fairrec, monkeypatch, flags):
    random = np.random.default_rng(0)
    np.save("m.npy", scores := random.random((4100, 12)))
    user, item = np.nonzero(random.random(scores.shape) < scores / 10)
    pd.DataFrame({"user": user, "item": item}).to_csv("clicks.csv", index=False)
    pd.DataFrame({"user": range(4100), "position": 1, "item": 0}).to_csv("old.csv", index=False)
    placed, place = [], Threads.place
    monkeypatch.setattr(Threads, "place", lambda pool, states: placed.append(states) or place(pool, states))
    line = "rank --relevance m.npy --positions 3 --method block-ascent --calibrate-on clicks.csv --evaluate old.csv"
    fairrec.json(f"{line} {flags}")
    assert [[type(state) for state in states] for states in placed] == [[Shard, Shard]]


@pytest.mark.parametrize("keep_utility", [None, 0], ids=["solved", "drawn"])
def test_ranking_from_factors_never_holds_users_by_items(keep_utility):
    users, items = 8000, 6000
    frame = ratings_frame(users, items, 6)
    model = fr.train(fr.prepare(frame, "gender"), "shared", epochs=1)
    fr.rank(model, "block-ascent", keep_utility=keep_utility, users=10, items=10).lists()
    tracemalloc.start()
    assert len(fr.rank(model, "block-ascent", keep_utility=keep_utility, max_iter=2, jobs=1).lists()) == 10 * users
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * users * items  # float32 would take 4 bytes a pair


@pytest.mark.parametrize(
    "flags",
    [
        "--method magic",
        "--method all --policy p.csv",
        "--method greedy --keep-utility 0.9",
        "--keep-utility 95",
        "--tol 0",
        "--eps nan",
        "--users 0",
        "--items many",
        "--market",
        "--attributes shop.csv",
        "--sensitive seller",
        "--lists l.doc",
        "--lists shop.csv",
        "--lists both.csv --policy both.csv",
        "--keep-utility 0.9 --keep-utility 0.95 --lists l.csv",
        "--method sinkhorn --welfare gini",
        "--method greedy --method block-ascent --keep-each 0.5",
        "--method uniform --keep-each 0.5",
        "--method greedy --ranker r.npz",
        "--welfare independence",
        "--welfare gini --merit 1",
        "--provider seller",
        "--require gini<=1",
    ],
)
def test_wrong_usage_exits_with_2(fairrec, shop, flags):
    fairrec.error(f"rank --relevance shop.csv {flags}", 2)
    assert not Path("results").exists()
