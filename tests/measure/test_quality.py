"""NDCG and recall against an outside library, and their intervals against known answers."""

from pathlib import Path

import ir_measures
import numpy as np
import pandas as pd
import pytest
import pytrec_eval
from scipy import stats

from fairrec_cli import evaluate
from fairrec_cli.measure.intervals import change_interval, mean_interval, relative_change, stands_out
from tests.measure.samples import lists_frame, pairs_frame, random_lists, user_table


def write_qrels(random, users, items):
    """Every user has a grade above 0. Some have more than a list holds, and some items are in no list."""
    lines = [
        f"{user} 0 i{item} {random.integers(2) if place else 1}"
        for user in users
        for place, item in enumerate(random.permutation(items)[: random.integers(1, 25)])
    ]
    Path("truth.qrels").write_text("\n".join(lines) + "\n")


def outside_figures(run, positions):
    """Return the mean NDCG and recall on which ir_measures and pytrec_eval agree. A user without a list scores 0."""
    with Path("truth.qrels").open() as qrels, Path(run).open() as lists:
        truth, shown = pytrec_eval.parse_qrel(qrels), pytrec_eval.parse_run(lists)
    measures = {f"ndcg_cut.{positions}", f"recall.{positions}"}
    by_user = pytrec_eval.RelevanceEvaluator(truth, measures).evaluate(shown).values()
    direct = [sum(scores[f"{key}_{positions}"] for scores in by_user) / len(truth) for key in ("ndcg_cut", "recall")]
    wanted = [ir_measures.nDCG @ positions, ir_measures.R @ positions]
    means = ir_measures.calc_aggregate(
        wanted, ir_measures.read_trec_qrels("truth.qrels"), ir_measures.read_trec_run(run)
    )
    assert [means[measure] for measure in wanted] == pytest.approx(direct, abs=1e-12)
    return direct


@pytest.mark.parametrize("seed", range(8))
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
    positions = [1, 5, 10, 20][seed // 2]
    (record,) = evaluate("run.trec", held_out="truth.qrels", positions=positions)
    assert [record["ndcg"], record["recall"]] == pytest.approx(outside_figures("run.trec", positions), abs=1e-12)
    assert (record["users"], record["held_out_users"], record["users_without_list"]) == (55, 50, 5)


def test_a_trec_run_that_we_wrote_scores_the_same_in_pytrec_eval(fairrec):
    random = np.random.default_rng(0)
    candidates = random_lists(random, longest=15)[["user", "item"]]
    candidates.assign(relevance=random.random(len(candidates))).to_csv("relevance.csv", index=False)
    write_qrels(random, candidates.user.unique(), 30)
    fairrec("rank --relevance relevance.csv --method max-relevance --positions 5 --lists ours.trec")
    (record,) = evaluate("ours.trec", held_out="truth.qrels")
    assert [record["ndcg"], record["recall"]] == pytest.approx(outside_figures("ours.trec", 5), abs=1e-12)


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
    assert (again["ndcg_change"], again["ndcg_change_interval"], again["reference"]) == (0, [0, 0], "DataFrame 1")
    women = chosen[chosen.user.isin(user_table().query("gender == 'F'").user)]
    assert first["user_groups"][0]["ndcg"] == pytest.approx(evaluate(old, held_out=women[["user", "item"]])[0]["ndcg"])


@pytest.mark.parametrize(
    "grades", [{"relevance": [0, 2]}, {"clicked": [False, True]}, {"label": [-1, 1]}, {"grade": [0.0, 0.5]}]
)
def test_only_held_out_rows_with_a_grade_above_0_count(grades):
    pd.DataFrame({"user": "u", "item": ["a", "b"]} | grades).to_csv("held.csv", index=False)
    assert evaluate(lists_frame(u="a b"), held_out="held.csv")[0]["ndcg"] == pytest.approx(1 / np.log2(3))


def simulated_ndcg(random, users, hit_rate, kept, redrawn=0.4):
    """Return old and new scores for 1,000 samples. Users differ, and a new list has some positions drawn again."""
    chance = hit_rate * random.gamma(2, 0.5, (1000, users, 1)).clip(max=4)
    old = random.random((1000, users, 5)) < chance
    new = np.where(random.random(old.shape) > redrawn, old, random.random(old.shape) < kept * chance)
    mean_chance = hit_rate * stats.gamma(2, scale=0.5).expect(lambda scale: min(scale, 4))
    discounts = 1 / np.log2(np.arange(2, 7))
    weights = discounts / discounts.sum()
    return old @ weights, new @ weights, mean_chance, redrawn * (kept - 1)


@pytest.mark.parametrize(("users", "hit_rate"), [(15, 0.2), (40, 0.02), (300, 0.01), (300, 0.2)])
def test_intervals_cover_the_known_answer_as_often_as_they_claim(users, hit_rate):
    """Of 1,000 samples, sampling error alone allows 95% ± 2. With very few hits, erring wide is allowed."""
    old, new, mean, change = simulated_ndcg(np.random.default_rng(users), users, hit_rate, kept=0.7)
    means = [low <= mean <= high for low, high in map(mean_interval, old)]
    changes = [
        found[0] <= change <= found[1] for pair in zip(new, old, strict=True) if (found := change_interval(*pair))
    ]
    most = 0.97 if users * hit_rate > 10 else 0.995
    assert 0.93 <= np.mean(means) <= most
    assert 0.93 <= np.mean(changes) <= most


def test_a_changes_interval_holds_where_only_a_few_users_differ():
    """About four of 300 do. With the usual degrees of freedom it covers 88% of the time."""
    old, new, _, change = simulated_ndcg(np.random.default_rng(0), 300, 0.05, kept=0, redrawn=0.05)
    intervals = [change_interval(*pair) for pair in zip(new, old, strict=True)]
    assert 0.93 <= np.mean([low <= change <= high for low, high in intervals]) <= 0.99


def test_the_ends_of_a_changes_interval_are_where_a_paired_t_test_turns():
    random = np.random.default_rng(0)
    old = random.uniform(0.2, 0.6, 60)
    new = old + random.uniform(-0.2, 0.1, 60)
    for end in change_interval(new, old):
        assert stats.ttest_rel(new, (1 + end) * old).pvalue == pytest.approx(0.05)


def test_too_little_data_never_gives_a_sure_answer():
    assert mean_interval(np.zeros(1)) is None
    assert mean_interval(np.zeros(20))[1] > 0.1
    assert mean_interval(np.ones(20))[0] < 0.9
    assert relative_change(np.ones(5), np.zeros(5)) is change_interval(np.ones(5), np.zeros(5)) is None
    new, old = np.array([1.0, 1, 0, 0]), np.array([1.0, 0, 0, 0])
    assert (relative_change(new, old), change_interval(new, old)) == (1, None)


@pytest.mark.parametrize("order", ["position", "score"])
def test_a_users_requests_all_count_toward_exposure_and_are_averaged_for_quality(order):
    log = pd.concat([lists_frame(u1="a b", u2="b c").assign(request=1), lists_frame(u1="c a").assign(request=2)])
    log = log if order == "position" else log.assign(score=-log.position).drop(columns="position")
    (record,) = evaluate(log, held_out=pairs_frame(u1="a", u2="z"), exposure="flat")
    assert (record["item_gini"], record["positions"], record["repeated_items"], record["short_lists"]) == (0, 2, 0, 0)
    assert (record["recall"], record["ndcg"]) == pytest.approx((1 / 2, (1 + 1 / np.log2(3)) / 4))


def test_an_interval_is_refused_for_scores_that_it_does_not_hold_for():
    with pytest.raises(ValueError, match="from 0 to 1"):
        mean_interval(np.array([0.0, 2.0, 3.0]))


@pytest.mark.parametrize("groups", [2, 3, 7])
def test_the_groups_that_lie_furthest_apart_stand_out_by_chance_about_one_time_in_twenty(groups):
    spreads = np.ptp(np.random.default_rng(0).normal(size=(4000, groups)), axis=1)
    assert 0.03 < np.mean([stands_out(spread, (1.96, 1.96), groups) for spread in spreads]) < 0.06
