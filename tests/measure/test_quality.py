"""The metrics of accuracy against an outside library, and the others against their definitions."""

from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
from scipy import stats

from fairrec_cli import FairrecError, evaluate, rank
from tests.measure.samples import catalogue, exposure_of, lists_frame, pairs_frame, random_lists, user_table

TREC_NAMES = {"ndcg": "ndcg_cut", "recall": "recall", "precision": "P", "hit_rate": "success", "map": "map_cut"}


def write_qrels(random, users, items):
    """Every user has a grade above 0. Some have more than a list holds, and some items are in no list."""
    lines = [
        f"{user} 0 i{item} {random.integers(-1 if place else 1, 4)}"
        for user in users
        for place, item in enumerate(random.permutation(items)[: random.integers(1, 25)])
    ]
    Path("truth.qrels").write_text("\n".join(lines) + "\n")


def outside_scores(run, positions, qrels="truth.qrels"):
    """Return pytrec_eval's score for each user by our keys. One without a list scores 0.

    Its reciprocal rank has no cut-off, so that of a hit further down is set to 0.
    """
    with Path(qrels).open() as judged, Path(run).open() as lists:
        truth, shown = pytrec_eval.parse_qrel(judged), pytrec_eval.parse_run(lists)
    measures = {f"{name}.{positions}" for name in TREC_NAMES.values()} | {"recip_rank"}
    scores = pd.DataFrame(pytrec_eval.RelevanceEvaluator(truth, measures).evaluate(shown)).T.reindex(truth).fillna(0)
    ours = {key: scores[f"{name}_{positions}"] for key, name in TREC_NAMES.items()}
    return pd.DataFrame(ours | {"mrr": scores["recip_rank"] * ours["hit_rate"]})


def assert_as_in_pytrec_eval(record, run, qrels="truth.qrels"):
    expected = outside_scores(run, record["positions"], qrels).mean().to_dict()
    assert {key: record[key] for key in expected} == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_a_trec_run_from_elsewhere_scores_as_in_pytrec_eval(seed):
    """Rows are shuffled, ranks mislead, and every other seed has many ties."""
    random = np.random.default_rng(seed)
    lists = random_lists(random, users=50, longest=15).sample(frac=1, random_state=seed)
    scores = random.integers(-2, 3, len(lists)) if seed % 2 else random.permutation(len(lists)) / 8 - 20
    lines = [
        f"{row.user} Q0 {row.item} {row.position} {score} x"
        for row, score in zip(lists.itertuples(), scores, strict=True)
    ]
    Path("run.trec").write_text("\n".join(lines) + "\n")
    write_qrels(random, [f"u{user}" for user in range(5, 55)], 40)
    records = evaluate("run.trec", held_out="truth.qrels", positions=[20, 1, 5, 10], per_user="users.parquet")
    assert [record["positions"] for record in records] == [20, 1, 5, 10]
    for record in records:
        assert_as_in_pytrec_eval(record, "run.trec")
        assert (record["users"], record["held_out_users"], record["users_without_list"]) == (55, 50, 5)
    own, expected = (
        pd.read_parquet("users.parquet").query("positions == 5").set_index("user"),
        outside_scores("run.trec", 5),
    )
    pd.testing.assert_frame_equal(own.loc[expected.index, expected.columns], expected, check_names=False)
    assert own["ndcg"].isna().sum() == 5


def test_a_trec_run_that_we_wrote_scores_the_same_in_pytrec_eval(fairrec):
    random = np.random.default_rng(0)
    candidates = random_lists(random, longest=15)[["user", "item"]]
    candidates.assign(relevance=random.random(len(candidates))).to_csv("relevance.csv", index=False)
    write_qrels(random, candidates.user.unique(), 30)
    ranked = fairrec.json("rank --relevance relevance.csv --positions 5 --held-out truth.qrels --lists ours.trec")[0]
    for record in ranked, *evaluate("ours.trec", held_out="truth.qrels"):
        assert_as_in_pytrec_eval(record, "ours.trec")
        assert record["graded_by"] == "grade"


def test_a_real_run_with_real_grades_scores_as_in_pytrec_eval(real_data):
    """The lists are a trained model's, and the grades are 1 and 2 for the four and five stars that users gave."""
    with ZipFile(real_data / "ml-1m.zip") as archive:
        text = archive.read(next(name for name in archive.namelist() if name.endswith("ratings.dat")))
    ratings = pd.read_csv(BytesIO(text.replace(b"::", b",")), names=["user", "item", "stars", "time"])
    held_out = pd.read_parquet(real_data / "clicks" / "held-out.parquet").astype(int).merge(ratings)
    held_out.assign(turn=0, grade=held_out.stars - 3).to_csv(
        "truth.qrels", sep=" ", header=False, index=False, columns=["user", "turn", "item", "grade"]
    )
    served = pd.read_csv(real_data / "clicks" / "served.csv.gz").assign(q="Q0", tag="als")
    served.assign(score=1 / served.position).to_csv(
        "run.trec", sep=" ", header=False, index=False, columns=["user", "q", "item", "position", "score", "tag"]
    )
    for record in evaluate("run.trec", held_out="truth.qrels", positions=[3, 10]):
        assert_as_in_pytrec_eval(record, "run.trec")


def test_a_pair_that_is_held_out_twice_has_its_highest_grade():
    held_out = pairs_frame(u="a b b").assign(grade=[1, 3, 2])
    (record,) = evaluate(lists_frame(u="a b"), held_out=held_out)
    assert record["dcg"] == pytest.approx(1 + 3 / np.log2(3)) and record["recall"] == 1


def test_the_uniform_policy_has_the_graded_figures_of_its_rows(fairrec):
    random = np.random.default_rng(0)
    candidates = random_lists(random, longest=15)[["user", "item"]]
    candidates.assign(relevance=random.random(len(candidates))).to_csv("relevance.csv", index=False)
    write_qrels(random, candidates.user.unique(), 30)
    line = "rank --relevance relevance.csv --method uniform --positions 5 --held-out truth.qrels --policy policy.csv"
    ours, (of_rows,) = fairrec.json(line)[0], evaluate("policy.csv", held_out="truth.qrels")
    assert all(ours[key] == pytest.approx(of_rows[key]) for key in ("ndcg", "dcg", "precision"))
    assert [record[key] for record in (ours, of_rows) for key in ("map", "mrr", "hit_rate")] == [None] * 6


def test_groups_of_items_have_their_share_of_the_hits_and_their_own_recall():
    held_out = pairs_frame(u1="i0 i1 i6 i7", u2="i2 i6 stranger")
    lists = lists_frame(u1="i0 i6", u2="i2 i0")
    (record,) = evaluate(lists, held_out=held_out, item_attributes=catalogue(), sensitive="tier")
    found = [(group["group"], group["hit_share"], group["recall"]) for group in record["item_groups"]]
    assert found == [("head", pytest.approx(2 / 3), pytest.approx(2 / 3)), ("tail", pytest.approx(1 / 3), 1 / 3)]


def test_popularity_is_that_of_its_plain_definition_in_evaluate_and_in_rank():
    random = np.random.default_rng(0)
    seen, held_out = (random_lists(random, users=60, items=28)[["user", "item"]] for _ in range(2))
    scores = pd.DataFrame(random.random((40, 30)), [f"u{user}" for user in range(40)], catalogue()["item"])
    ranking = rank(scores, "max-relevance", exclude=seen, held_out=held_out, positions=4)
    lists = ranking.lists()
    (record,) = evaluate(lists, seen=pd.concat([seen, seen[:9]]))
    counts = seen["item"].value_counts()
    head = counts[counts > counts.iloc[len(counts) // 5]].index
    rows = lists.assign(popularity=lists["item"].map(counts).fillna(0), long_tail_share=~lists["item"].isin(head))
    expected = rows.groupby("user")[["popularity", "long_tail_share"]].mean().mean().to_dict()
    for found in record, ranking.record:
        assert {key: found[key] for key in expected} == pytest.approx(expected)
    assert record["item_entropy"] == pytest.approx(
        stats.entropy(exposure_of(lists).groupby("item").exposure.sum(), base=2)
    )
    with pytest.raises(FairrecError, match="none of the items"):
        evaluate(lists, seen=seen.assign(item="x" + seen["item"]))


def test_ids_that_the_catalogue_lacks_do_not_pass_for_the_long_tail():
    seen, around = pairs_frame(u="i0 i1 i2 i3 i4", v="i0"), {"item_attributes": catalogue()}
    (record,) = evaluate(lists_frame(u="i0 padding"), seen=seen, **around)
    assert (record["popularity"], record["long_tail_share"]) == (2, 0)
    with pytest.raises(FairrecError, match="none of the items of DataFrame 2"):
        evaluate(lists_frame(u="i0"), lists_frame(u="x"), seen=seen)


def test_a_case_worked_out_on_paper():
    """u1's repeat is no second hit, u2 has no list, u3 no held-out row, and z is in no list."""
    held_out = pairs_frame(u1="b b z", u2="a")
    (record,) = evaluate(lists_frame(u1="a b b", u3="a b c"), held_out=held_out, exposure="flat")
    hit = 1 / np.log2(3)
    assert [record[key] for key in ("dcg", "ndcg", "recall")] == pytest.approx([hit / 2, hit / (1 + hit) / 2, 1 / 4])
    assert (record["held_out_users"], record["repeated_items"], record["ndcg_change"]) == (2, 1, None)


def test_changes_are_relative_and_paired_by_user_in_every_group():
    random = np.random.default_rng(0)
    old, new, chosen = (random_lists(random) for _ in range(3))
    settings = {"held_out": chosen[["user", "item"]], "user_attributes": user_table(), "sensitive": "gender"}
    first, second, again = evaluate(old, new[new.user != "u3"], old.sample(frac=1, random_state=0), **settings)
    for before, after in zip([first, *first["user_groups"]], [second, *second["user_groups"]], strict=True):
        for key in ("ndcg", "recall", "dcg"):
            assert after[f"{key}_change"] == pytest.approx(after[key] / before[key] - 1)
            assert after[f"{key}_change_interval"][0] < after[f"{key}_change"] < after[f"{key}_change_interval"][1]
    assert (again["ndcg_change"], again["ndcg_change_interval"], again["reference"]) == (0, None, "DataFrame 1")
    women = chosen[chosen.user.isin(user_table().query("gender == 'F'").user)]
    assert first["user_groups"][0]["ndcg"] == pytest.approx(evaluate(old, held_out=women[["user", "item"]])[0]["ndcg"])


@pytest.mark.parametrize(
    "grades", [{"relevance": [0, 2]}, {"clicked": [False, True]}, {"label": [-1, 1]}, {"grade": [0.0, 0.5]}]
)
def test_only_held_out_rows_with_a_grade_above_0_count(grades):
    pd.DataFrame({"user": "u", "item": ["a", "b"]} | grades).to_csv("held.csv", index=False)
    assert evaluate(lists_frame(u="a b"), held_out="held.csv")[0]["ndcg"] == pytest.approx(1 / np.log2(3))


@pytest.mark.parametrize("order", ["position", "score"])
def test_a_users_requests_all_count_toward_exposure_and_are_averaged_for_quality(order):
    log = pd.concat([lists_frame(u1="a b", u2="b c").assign(request=1), lists_frame(u1="c a").assign(request=2)])
    log = log if order == "position" else log.assign(score=-log.position).drop(columns="position")
    (record,) = evaluate(log, held_out=pairs_frame(u1="a", u2="z"), exposure="flat")
    assert (record["item_gini"], record["positions"], record["repeated_items"], record["short_lists"]) == (0, 2, 0, 0)
    assert (record["recall"], record["ndcg"]) == pytest.approx((1 / 2, (1 + 1 / np.log2(3)) / 4))
    assert [record[key] for key in ("hit_rate", "mrr", "map", "precision")] == pytest.approx(
        [1 / 2, 3 / 8, 3 / 8, 1 / 4]
    )
