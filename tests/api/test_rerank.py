"""`fairrec rerank`, and the same from the library."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairrec_cli.ranking.ranker import request_tables as reading
from fairrec_cli.tables.reading import read_table
from tests.streams import CATALOGUE, as_table, fitted, serve, solved, stream, users_of

REQUESTS = stream(40, seed=1)


@pytest.fixture(autouse=True)
def files():
    fitted().save("ranker.npz")
    as_table(REQUESTS).to_csv("candidates.csv", index=False)


def lists_in(path, key="user"):
    table = pd.read_csv(path)
    assert (table.position == table.groupby(key).cumcount() + 1).all()
    return table.groupby(key, sort=False).item.agg(list).tolist()


def write_factors_and_visits():
    """Return each visit's scores, in which what that user has seen is -inf."""
    random, items = np.random.default_rng(0), CATALOGUE["item"]
    factors = {"user_factors": random.random((5, 3)) / 2, "item_factors": random.random((len(items), 3)) / 2}
    np.savez("factors.npz", **factors, user_ids=list("abcde"), item_ids=list(items))
    scores, visits = factors["user_factors"] @ factors["item_factors"].T, random.integers(5, size=30)
    seen = scores.argmax(axis=1)
    scores[range(5), seen] = -np.inf
    pd.DataFrame({"user": list("abcde"), "item": np.array(items)[seen]}).to_csv("seen.csv", index=False)
    pd.DataFrame({"time": range(30), "user": np.array(list("abcde"))[visits]}).to_csv("visits.csv", index=False)
    return scores[visits]


def test_a_log_of_visits_is_served_from_factors_as_the_library_would(fairrec):
    ranker = fitted()
    expected = [ranker.rank(list(CATALOGUE["item"]), scores) for scores in write_factors_and_visits()]
    fairrec("rerank ranker.npz visits.csv --relevance factors.npz --exclude seen.csv --lists out.csv")
    assert lists_in("out.csv", "request") == expected


@pytest.mark.parametrize("problem", ["--welfare none", "--welfare nash-exposure --keep-utility 1"])
def test_a_ranker_that_may_give_nothing_up_serves_the_plain_sort(fairrec, problem):
    """Under the second, most items are starved, so the policy's welfare is not finite."""
    expected = np.array(CATALOGUE["item"])[np.argsort(-write_factors_and_visits())[:, :10]]
    scores = "--relevance factors.npz --exclude seen.csv"
    fairrec(f"rank {scores} {problem} --ranker plain.npz")
    fairrec(f"rerank plain.npz visits.csv {scores} --lists out.csv")
    assert lists_in("out.csv", "request") == expected.tolist()


@pytest.mark.parametrize(
    ("line", "cause"),
    [("visits.csv", "--exclude"), ("seen.csv --include-rated", "has items"), ("others.csv --include-rated", "'z'")],
)
def test_a_replay_that_would_mislead_is_refused(fairrec, line, cause):
    write_factors_and_visits()
    Path("others.csv").write_text("time,user\n1,a\n2,z\n")
    assert cause in fairrec.error(f"rerank ranker.npz {line} --relevance factors.npz --lists out.csv")
    assert not Path("out.csv").exists()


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
    assert report == ranker.report() | {"notices": []} == fitted().rerank(as_table(REQUESTS), "frame.parquet")


def test_a_clean_run_says_only_what_it_wrote(fairrec):
    result = fairrec("rerank ranker.npz candidates.csv --lists lists.csv")
    assert not result.notices
    assert "lists.csv" in result.stderr.splitlines()[-1]
    assert "40" in result.stdout


def test_unknown_and_negative_candidates_are_warned_of_and_counted(fairrec):
    Path("odd.csv").write_text("user,item,score\n1,500,0.5\n1,3,0.2\n1,4,-0.2\n")
    given = fairrec("rerank ranker.npz odd.csv --lists lists.csv").notices
    assert given.keys() == {"unknown-candidates", "negative-candidates"}
    report = fairrec.json("rerank ranker.npz odd.csv --lists lists.csv")
    assert (report["unknown_items"], report["negative_scores"], report["short_lists"]) == (1, 1, 1)
    assert {notice["code"] for notice in report["notices"]} == given.keys()


def test_a_request_that_gets_no_list_is_warned_of(fairrec):
    Path("odd.csv").write_text("user,item,score\n1,3,0.5\n2,4,-0.2\n")
    assert "empty-lists" in fairrec("rerank ranker.npz odd.csv --lists lists.csv").notices
    assert lists_in("lists.csv") == [[3]]


def test_two_runs_with_save_are_one_stream(fairrec):
    table = as_table(REQUESTS)
    table[:1000].to_csv("first.csv", index=False)
    table[1000:].to_parquet("second.parquet")
    fairrec("rerank ranker.npz first.csv --lists a.csv --save ranker.npz")
    assert fairrec.json("rerank ranker.npz second.parquet --lists b.csv")["requests"] == 40
    lists = serve(ranker := fitted(), REQUESTS[:20])
    ranker.save("other.npz")
    assert lists_in("a.csv") + lists_in("b.csv") == lists + serve(ranker, REQUESTS[20:])


def test_two_runs_from_one_file_that_save_to_another_both_count(fairrec):
    for _ in range(2):
        report = fairrec.json("rerank ranker.npz candidates.csv --lists a.csv --save shared.npz")
    assert report["requests"] == 80


@pytest.mark.parametrize("spelled", [str, float])
def test_what_is_excluded_is_never_shown_and_not_even_pinned(fairrec, spelled):
    rules = {"pin": [{"item": 119, "position": 1}]}
    solved(policy=None, users=60, rules=json.dumps(rules)).ranker().save("pinned.npz")
    fairrec("rerank pinned.npz candidates.csv --lists before.csv")
    before = pd.read_csv("before.csv")
    seen, sold_out = before[before.position == 1 + before.user % 2], before.item[before.position == 3].unique()[:4]
    seen[["user", "item"]].map(spelled).to_csv("seen.csv", index=False)
    pd.DataFrame({"item": sold_out}).map(spelled).to_csv("sold-out.csv", index=False)
    report = fairrec.json(
        "rerank pinned.npz candidates.csv --lists after.csv --exclude seen.csv --exclude sold-out.csv"
    )
    after = pd.read_csv("after.csv")
    assert len(after) == 200 and not len(after.merge(seen, on=["user", "item"])) and not after.item.isin(sold_out).any()
    assert report["rules"][0]["misses"] == 20 == (after.item == 119).sum()


@pytest.mark.parametrize("pairs", ["user,item\nnobody,3\n", "user,item\n1,nothing\n"])
def test_exclusions_that_match_nothing_are_refused(fairrec, pairs):
    Path("seen.csv").write_text(pairs)
    assert "seen.csv has none" in fairrec.error("rerank ranker.npz candidates.csv --lists a.csv --exclude seen.csv")
    assert not Path("a.csv").exists()


def test_a_candidate_without_a_score_is_never_shown(fairrec):
    Path("cold.csv").write_text("user,item,score\n1,2,NaN\n1,3,0.2\n1,4,-inf\n1,5,\n1,-1,-3.4e38\n1,-1,0\n2,7,NaN\n")
    report = fairrec.json("rerank ranker.npz cold.csv --lists lists.csv")
    assert lists_in("lists.csv") == [[3]] and (report["requests"], report["unknown_items"]) == (2, 0)
    assert fairrec("rerank ranker.npz cold.csv --lists lists.csv").notices["rows-without-score"].count == 6


def test_a_users_sessions_are_not_served_as_one_request(fairrec):
    table = as_table(REQUESTS).assign(session_id=lambda rows: rows.index // 25)
    table.to_csv("sessions.csv", index=False)
    assert "'session_id'" in fairrec.error("rerank ranker.npz sessions.csv --lists lists.csv")
    table.rename(columns={"session_id": "request"}).to_csv("sessions.csv", index=False)
    assert fairrec.json("rerank ranker.npz sessions.csv --lists lists.csv")["requests"] == 80


def test_scores_that_may_be_ranks_are_refused_until_they_are_named(fairrec):
    as_table(REQUESTS).assign(score=lambda rows: rows.index % 50 + 1).to_csv("ranks.csv", index=False)
    assert "--score-column" in fairrec.error("rerank ranker.npz ranks.csv --lists lists.csv")
    fairrec("rerank ranker.npz ranks.csv --lists lists.csv --score-column score")


@pytest.mark.parametrize("spelling", ["7.0", "007"])
def test_a_known_item_in_another_spelling_is_refused(fairrec, spelling):
    Path("odd.csv").write_text(f"user,item,score\n1,{spelling},0.5\n1,3,0.2\n")
    assert repr(spelling) in fairrec.error("rerank ranker.npz odd.csv --lists lists.csv")


def test_a_request_column_tells_one_users_requests_apart(fairrec):
    as_table(REQUESTS).rename(columns={"user": "request"}).assign(user="u").to_csv("visits.csv", index=False)
    assert not fairrec("rerank ranker.npz visits.csv --lists lists.csv").notices
    assert list(pd.read_csv("lists.csv")) == ["request", "user", "position", "item"]
    assert lists_in("lists.csv", "request") == serve(fitted(), REQUESTS)


def test_rows_that_are_not_kept_together_are_refused(fairrec):
    as_table(REQUESTS).sort_values("item").to_csv("by-item.csv", index=False)
    assert "by-item.csv, line" in fairrec.error("rerank ranker.npz by-item.csv --lists lists.csv")


def test_a_user_who_comes_back_gets_another_list_and_a_warning(fairrec):
    pd.concat([as_table(REQUESTS)] * 2).to_csv("twice.csv", index=False)
    result = fairrec("rerank ranker.npz twice.csv --lists lists.csv")
    assert list(result.notices) == ["returning-user"]
    assert result.stderr.count("Warning") == 1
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


def test_a_file_that_matches_no_item_is_refused(fairrec):
    as_table(REQUESTS).astype({"item": str}).assign(item=lambda table: "x" + table.item).to_csv("x.csv", index=False)
    assert "--item-attributes" in fairrec.error("rerank ranker.npz x.csv --lists lists.csv")
    assert not Path("lists.csv").exists()


def test_user_attributes_give_the_groups(fairrec):
    fitted("independence").save("groups.npz")
    users, line = users_of(REQUESTS), "rerank groups.npz candidates.csv --lists lists.csv"
    users.assign(tribe=users.tribe.str.upper()).to_csv("users.csv", index=False)
    assert [one["group"] for one in fairrec.json(f"{line} --user-attributes users.csv")["user_groups"]] == list("abc")
    assert lists_in("lists.csv") == serve(fitted("independence"), REQUESTS)
    assert all(name in fairrec.error(line, code=2) for name in ("'tribe'", "--user-attributes"))
    users[1:].to_csv("users.csv", index=False)
    assert "user '0'" in fairrec.error(f"{line} --user-attributes users.csv")


def test_memory_does_not_grow_with_the_requests(monkeypatch):
    monkeypatch.setattr(reading, "_ROWS_PER_PART", 100)
    monkeypatch.setattr(reading, "_REQUESTS_REMEMBERED", 20)
    ranker, peaks = fitted(), []
    for count in 300, 3000:
        requests = (reading.RequestRows({"user": str(user)}, ["1", "50"], [np.ones(2)], str) for user in range(count))
        tracemalloc.start()
        assert (
            sum(map(len, reading.ranked_tables(ranker.rank, reading.watching_for_returns(requests, 5), None)))
            == 2 * count
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 15 * 2700  # less than two numbers a request
