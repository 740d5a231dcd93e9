"""A table that can mean one thing gives the right figure in every command, and one that can mean two is refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from fairrec_cli.data.fillers import likely_filler

RANDOM = np.random.default_rng(0)
LISTS = pd.DataFrame(
    [(user, 100 + item, place) for user in range(1, 41) for place, item in enumerate(RANDOM.permutation(30)[:10], 1)],
    columns=["user", "item", "rank"],
)
SCORES = LISTS[["user", "item"]].assign(score=1 / LISTS["rank"])
THIRDS = LISTS.loc[LISTS["rank"] == 3, ["user", "item"]]
"""With these held out, NDCG is 1 / log2(4)."""
LOG = LISTS[LISTS["rank"].isin([3, 7])].drop(columns="rank").assign(is_hit=[True, False] * 40)
GROUPED = SCORES.assign(score=RANDOM.random(400), g=SCORES.user % 2)


def ndcg(lists=LISTS, held_out=THIRDS, **settings):
    return fr.evaluate(lists, held_out=held_out, **settings)[0]["ndcg"]


def best(scores, **settings):
    return fr.rank(scores, "max-relevance", positions=1, jobs=1, **settings).record["user_utility"]


def refused(match):
    return pytest.raises(fr.FairrecError, match=match)


@pytest.mark.parametrize("grade", [{"clicked": 1}, {"relevance": np.linspace(0.1, 1, 80)}])
@pytest.mark.parametrize("by_user", [False, True])
def test_a_grade_does_not_hide_a_split(grade, by_user):
    is_test = LOG.user > 20 if by_user else LOG.is_hit
    log = LOG[["user", "item"]].assign(split=np.where(is_test, "test", "train"), **grade)
    with refused("'split'.*drop that column"):
        ndcg(held_out=log)
    assert ndcg(held_out=log[LOG.is_hit].drop(columns="split")) == pytest.approx(0.5)


def test_a_column_that_only_repeats_the_grade_is_passed_over():
    log = LOG.assign(event=np.where(LOG.is_hit, "click", "view"))
    assert ndcg(held_out=log, grade_column="is_hit") == pytest.approx(0.5)


@pytest.mark.parametrize("name", ["watch_time", "revenue", "clicked_at"])
def test_an_amount_with_zeros_must_be_named(name):
    log = LOG[["user", "item"]].assign(**{name: LOG.is_hit * np.arange(1, 81)})
    with refused(f"'{name}'.*grade_column"):
        ndcg(held_out=log)
    assert ndcg(held_out=log, grade_column=name) == pytest.approx(0.5)


@pytest.mark.parametrize("highest", [4, 100])
def test_a_held_out_score_is_questioned_as_a_rating_is(highest):
    hits = THIRDS.assign(score=1 + np.arange(40) % highest)
    with refused("'score'"):
        ndcg(held_out=hits)
    assert ndcg(held_out=hits, grade_column="none") == pytest.approx(0.5)


def test_attributes_and_times_are_no_outcomes():
    hits, days = LOG[["user", "item"]], RANDOM.choice([20240101, 20240102], 80)
    joined = hits.assign(gender=hits.user % 2, rating=hits["item"] % 5, ts=days, created_at=days, transaction=range(80))
    assert ndcg(held_out=joined) == pytest.approx((1 / 2 + 1 / 3) / (1 + 1 / np.log2(3)))


def test_two_tags_of_a_run_are_not_merged():
    lines = [f"1 Q0 {tag}{place} {place} {1 / place} {tag}\n" for tag in "ab" for place in (1, 2)]
    Path("two.run").write_text("".join(lines))
    with refused("'run'"):
        fr.evaluate("two.run")


@pytest.mark.parametrize("job", [fr.evaluate, best])
def test_two_arrays_for_a_user_are_not_merged(job):
    pd.DataFrame({"user": 1, "items": [[1, 2], [3, 4]], "scores": [[0.9, 0.5], [0.8, 0.4]]}).to_parquet("t.parquet")
    with refused("one row for each user"):
        job("t.parquet")


@pytest.mark.parametrize(("name", "table"), [("model", SCORES), ("page", SCORES), ("algo", SCORES.join(LISTS["rank"]))])
def test_a_blended_list_is_one_list(name, table):
    blended = table.assign(**{name: LISTS["rank"] % 2})
    assert (ndcg(blended), best(blended)) == pytest.approx((0.5, 1))


@pytest.mark.parametrize("share_pairs", [False, True])
def test_pooled_methods_meet_no_limit_and_get_no_common_map(share_pairs):
    parts = [GROUPED.assign(algo=k, score=GROUPED.score + (GROUPED.g == k)) for k in (0, 1)]
    pooled = pd.concat([parts[0], parts[1].assign(item=GROUPED["item"] + (0 if share_pairs else 50))])
    with refused("by='algo'"):
        fr.audit(pooled, "g", max_ks=0.2)
    assert fr.audit(pooled, "g", max_ks=0.2, by="algo")["ks"] < 0.2
    with refused("sensitive='algo'"):
        fr.adjust(pooled, "g")
    means = pooled.assign(fair=fr.adjust(pooled, ["g", "algo"])).groupby(["g", "algo"]).fair.mean()
    assert np.ptp(means) < 0.01
    assert len(fr.adjust(pooled.rename(columns={"algo": "date"}), "g")) == 800


@pytest.mark.parametrize(("item", "score"), [("-1", 0), ("-1", 3.4028235e38), ("-1.0", 0.5), (-1.0, np.inf)])
def test_the_item_minus_1_only_fills_up_a_list(item, score):
    is_real = LISTS["rank"] < 9
    items = SCORES["item"].astype(type(item)).where(is_real, item)
    padded = SCORES.assign(item=items, score=SCORES.score.where(is_real, score))
    for lists in padded, padded.join(LISTS["rank"]):
        (record,) = fr.evaluate(lists, held_out=THIRDS)
        assert (record["positions"], record["ndcg"]) == (8, pytest.approx(0.5))
    assert best(padded) == pytest.approx(1)


@pytest.mark.parametrize("mark", [-np.inf, -3.4028235e38])
def test_a_score_that_rules_a_pair_out_is_missing_in_audit_and_adjust(mark):
    table = GROUPED.assign(score=GROUPED.score.mask(GROUPED.index < 20, mark))
    with refused("skip_missing"):
        fr.audit(table, "g")
    assert fr.audit(table, "g", skip_missing=True)["skipped"] == 20
    for way_out in {"skip_missing": True}, {"filler": mark}:
        np.testing.assert_allclose(fr.adjust(table, "g", **way_out), np.r_[[np.nan] * 20, fr.adjust(table[20:], "g")])


def test_minus_1_is_a_filler_below_a_scale_from_0_or_1_and_a_long_tail_is_none():
    for real in np.linspace(0, 1, 100), np.tile([1, 2, 3, 4, 5], 20):
        assert likely_filler([np.sort(np.r_[real, -1, -1])]) == -1
    assert likely_filler([np.repeat([-1.0, 0, 1], 50)]) is None
    random = np.random.default_rng(0)
    tails = [*np.floor(random.pareto(1.2, (100, 2000)) + 1), *random.lognormal(0, 2, (100, 2000)).round(2)]
    assert sum(likely_filler([np.sort(tail)]) is not None for tail in tails) <= 2


def test_rank_refuses_a_filler_until_it_is_named(fairrec):
    SCORES.assign(score=SCORES.score.mask(SCORES.index == 9, 999)).to_csv("s.csv", index=False)
    line = "rank --relevance s.csv --method max-relevance --positions 1"
    assert "--filler 999" in fairrec.error(line)
    utilities = [fairrec.json(f"{line} --filler {word}")[0]["user_utility"] for word in ("999", "none")]
    assert utilities == pytest.approx([1, (39 + 999) / 40])
    with refused("-inf"):
        best(np.eye(2), filler=999)


def test_rank_does_not_put_the_last_rank_first():
    ranks = LISTS.rename(columns={"rank": "score"})
    with refused("score_column"):
        best(ranks)
    assert best(ranks, score_column="score") == pytest.approx(10)


@pytest.mark.parametrize("probability", [1 / LISTS["rank"], np.where(LISTS["rank"] == 9, np.nan, 0.3)])
def test_plain_lists_do_not_use_their_probability(probability):
    assert ndcg(LISTS.assign(probability=probability)) == pytest.approx(0.5)


def test_distances_are_told_from_positions_by_their_values():
    pairs, rank = LISTS[["user", "item"]], LISTS["rank"]
    assert ndcg(pairs.assign(hamming=3 * rank), position_column="hamming") == pytest.approx(0.5)
    assert ndcg(pairs.assign(slot=rank + (rank > 1)), position_column="slot") == pytest.approx(1 / np.log2(5))
    with refused("'position'.*add 2"):
        ndcg(pairs.assign(x=3 * rank - 2), position_column="x")
    assert ndcg(pairs.assign(position=3 * rank - 2), position_column="position") == pytest.approx(1 / 3)


@pytest.mark.parametrize(("own", "meant"), [("rating", "similarity"), ("score", "adjusted")])
def test_two_columns_that_could_be_the_score_take_the_flag(own, meant):
    table = SCORES.rename(columns={"score": meant}).assign(**{own: RANDOM.uniform(1, 5, 400)})
    for job, figure in (ndcg, 0.5), (best, 1):
        with refused(f"'{meant}'.*score_column"):
            job(table)
        assert job(table, score_column=meant) == pytest.approx(figure)


def test_nested_ratings_that_are_the_scores_are_not_also_the_truth():
    table = {"user": [1, 2], "g": [*"ab"], "recommendations": [[{"item": 1, "rating": score}] for score in (0.5, 0.7)]}
    pd.DataFrame(table).to_parquet("t.parquet")
    assert [notice["code"] for notice in fr.audit("t.parquet", "g")["notices"]].count("column-roles") == 1


def test_ids_that_differ_in_case_excuse_no_leading_zeros():
    lists = pd.concat([LISTS.astype({"user": str}), pd.DataFrame({"user": ["bob", "Bob"], "item": 100, "rank": 1})])
    with refused("'001'"):
        ndcg(lists, THIRDS.assign(user=["001", *THIRDS.user[1:].astype(str)]))
    assert ndcg(lists, THIRDS.assign(user=["BOB", *THIRDS.user[1:].astype(str)])) == pytest.approx(0.5 * 39 / 40)


def test_7_and_7_point_0_are_not_two_users():
    with refused(r"'1' and '1\.0'"):
        ndcg(LISTS.assign(user=LISTS.user.astype(str) + np.where(LISTS["rank"] > 5, ".0", "")))


@pytest.mark.parametrize("ending", ["|101", " 32GB"])
def test_a_cell_with_two_codes_is_one_id_once_its_column_is_named(ending):
    lists, hits = (table.assign(item=table["item"].astype(str) + ending) for table in (LISTS, THIRDS))
    with refused("in one cell.*item_column"):
        ndcg(lists, hits)
    assert ndcg(lists, hits, item_column="item") == pytest.approx(0.5)


def test_numbers_with_a_space_between_them_are_never_one_id():
    with refused("in one cell"):
        ndcg(held_out={"user": [1, 2], "item": ["112 116", "112"]}, item_column="item")


def test_a_rank_of_something_else_beside_the_scores_is_refused_until_a_column_is_named():
    lists = SCORES.assign(rank=SCORES["item"])
    with pytest.raises(fr.FairrecError, match=r"`position_column`.*`score_column`"):
        ndcg(lists)
    assert ndcg(lists, score_column="score") == 0.5 > ndcg(lists, position_column="rank")


def test_dashes_under_the_header_are_no_row():
    header, *lines = THIRDS.to_csv(index=False).splitlines()
    Path("held.csv").write_text("\n".join([header, "----,-", *lines]))
    assert ndcg(held_out="held.csv") == 0.5
    Path("held.csv").write_text("\n".join([header, "----,-", ",7", *lines]))
    with pytest.raises(fr.FairrecError, match="line 3"):
        ndcg(held_out="held.csv")
