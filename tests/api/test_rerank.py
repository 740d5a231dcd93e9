"""`fairrec rerank`, and the same from the library."""

import json
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairrec_cli.ranking.ranker import requests as reading
from fairrec_cli.tables.reading import read_table
from tests.samples import FIXTURES
from tests.streams import CATALOGUE, as_table, fitted, serve, stream, users_of

REQUESTS = stream(40, seed=1)


@pytest.fixture(autouse=True)
def files():
    fitted().save("ranker.npz")
    as_table(REQUESTS).to_csv("candidates.csv", index=False)


def lists_in(path, key="user"):
    table = pd.read_csv(path)
    assert (table.position == table.groupby(key).cumcount() + 1).all()
    return table.groupby(key, sort=False).item.agg(list).tolist()


def read_in_batches_of(rows, monkeypatch):
    def batches(source, layout, roles):
        table = read_table(source, layout, roles)
        return (table.take(np.arange(start, min(start + rows, len(table)))) for start in range(0, len(table), rows))

    monkeypatch.setattr(reading, "read_batches", batches)


@pytest.mark.parametrize("rows", [17, 50, 10_000])
def test_the_command_serves_as_the_library_does_wherever_batches_end(fairrec, monkeypatch, rows):
    read_in_batches_of(rows, monkeypatch)
    monkeypatch.setattr(reading, "_ROWS_PER_PART", 32)
    ranker, report = fitted(), fairrec.json("rerank ranker.npz candidates.csv --lists lists.csv")
    assert lists_in("lists.csv") == serve(ranker, REQUESTS)
    assert report == pytest.approx(ranker.report())
    assert fitted().rerank(as_table(REQUESTS), "frame.parquet") == ranker.report()


def test_two_runs_with_save_are_one_stream(fairrec):
    table = as_table(REQUESTS)
    table[:1000].to_csv("first.csv", index=False)
    table[1000:].to_parquet("second.parquet")
    fairrec("rerank ranker.npz first.csv --lists a.csv --save ranker.npz")
    assert "so far: 40" in fairrec("rerank ranker.npz second.parquet --lists b.csv").stdout
    assert lists_in("a.csv") + lists_in("b.csv") == serve(fitted(), REQUESTS)


def test_a_request_column_tells_one_users_requests_apart(fairrec):
    as_table(REQUESTS).rename(columns={"user": "request"}).assign(user="u").to_csv("visits.csv", index=False)
    assert "Warning" not in fairrec("rerank ranker.npz visits.csv --lists lists.csv").stderr
    assert list(pd.read_csv("lists.csv")) == ["request", "user", "position", "item"]
    assert lists_in("lists.csv", "request") == serve(fitted(), REQUESTS)


def test_rows_that_are_not_kept_together_are_refused(fairrec):
    as_table(REQUESTS).sort_values("item").to_csv("by-item.csv", index=False)
    assert "Keep each request's rows together" in fairrec.error("rerank ranker.npz by-item.csv --lists lists.csv")


def test_a_user_who_comes_back_gets_another_list_and_a_warning(fairrec):
    pd.concat([as_table(REQUESTS)] * 2).to_csv("twice.csv", index=False)
    assert fairrec("rerank ranker.npz twice.csv --lists lists.csv").stderr.count("comes back") == 1
    assert len(pd.read_csv("lists.csv")) == 2 * 40 * 5


def test_a_bad_request_is_named_and_nothing_is_written(fairrec):
    table, before = as_table(REQUESTS), Path("ranker.npz").read_bytes()
    table.loc[101, "item"] = table.item[100]
    table.to_csv("bad.csv", index=False)
    message = fairrec.error("rerank ranker.npz bad.csv --lists lists.csv --save ranker.npz")
    assert "bad.csv, line 102, the request of user '2'" in message
    assert not Path("lists.csv").exists()
    assert Path("ranker.npz").read_bytes() == before


@pytest.mark.parametrize("flags", ["--lists candidates.csv", "--lists a.csv --save a.csv", "--lists - --json"])
def test_no_output_destroys_anything(fairrec, flags):
    fairrec.error(f"rerank ranker.npz candidates.csv {flags}", code=2)


def test_lists_can_go_to_standard_output(fairrec):
    assert len(fairrec("rerank ranker.npz candidates.csv --lists -").stdout.splitlines()) == 1 + 40 * 5


def test_item_attributes_bring_new_items(fairrec):
    Path("new.csv").write_text("user,item,score\n1,500,0.5\n1,3,0.2\n")
    pd.concat([CATALOGUE, pd.DataFrame({"item": [500], "seller": ["new"]})]).to_csv("items.csv", index=False)
    assert fairrec.json("rerank ranker.npz new.csv --lists a.csv")["unknown_items"] == 1
    report = fairrec.json("rerank ranker.npz new.csv --lists a.csv --item-attributes items.csv")
    assert (report["unknown_items"], report["provider_coverage"]) == (0, 2 / 21)


def test_a_file_that_matches_no_item_is_called_out(fairrec):
    as_table(REQUESTS).astype({"item": str}).assign(item=lambda table: "x" + table.item).to_csv("x.csv", index=False)
    assert "no list was made fairer" in fairrec("rerank ranker.npz x.csv --lists lists.csv").stderr


def test_user_attributes_give_the_groups(fairrec):
    fitted("independence").save("groups.npz")
    users, line = users_of(REQUESTS), "rerank groups.npz candidates.csv --lists lists.csv"
    users.assign(tribe=users.tribe.str.upper()).to_csv("users.csv", index=False)
    assert "by a" in fairrec(f"{line} --user-attributes users.csv").stdout
    assert lists_in("lists.csv") == serve(fitted("independence"), REQUESTS)
    assert "'tribe'. Give --user-attributes" in fairrec.error(line, code=2)
    users[1:].to_csv("users.csv", index=False)
    assert "user '0': That user is not in" in fairrec.error(f"{line} --user-attributes users.csv")


def test_memory_does_not_grow_with_the_requests(monkeypatch):
    monkeypatch.setattr(reading, "_ROWS_PER_PART", 100)
    monkeypatch.setattr(reading, "_REQUESTS_REMEMBERED", 20)
    server, peaks = fitted()._server, []
    for count in 200, 2000:
        requests = (reading.Request({"user": str(user)}, ["1", "50"], [np.ones(2)], str) for user in range(count))
        tracemalloc.start()
        assert sum(map(len, reading.ranked_tables(server, requests, None))) == 2 * count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


@pytest.mark.parametrize("name", ["ranker-gini", "ranker-independence"])
def test_a_ranker_of_format_1_goes_on_as_it_did(fairrec, name):
    """These files were written when the ranker was first released. They must never be regenerated."""
    shutil.copytree(FIXTURES / "format-1" / "rankers", ".", dirs_exist_ok=True)
    groups = "--user-attributes users.csv" if name == "ranker-independence" else ""
    report = fairrec.json(f"rerank {name}.npz requests.csv --lists now.csv {groups}")
    assert lists_in("now.csv") == lists_in(f"{name}.csv")
    for key, value in json.loads(Path(f"{name}.json").read_text()).items():
        if key != "user_groups":
            assert report[key] == pytest.approx(value)
