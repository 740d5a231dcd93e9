"""Any recommender's output, as it is: every form of the same scores gives the same market."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fairrec_cli as fr
from tests.samples import FIXTURES

CASES = FIXTURES / "cases"
FIGURES = ("objective", "user_utility", "item_gini", "users", "items")


def figures(ranking):
    return pytest.approx([ranking.record[key] for key in FIGURES], rel=1e-5)


def as_table(scores):
    """The pairs of a matrix that are not NaN."""
    user, item = np.nonzero(~np.isnan(scores))
    return pd.DataFrame({"user": user, "item": item, "score": scores[user, item]})


def shown_pairs(ranking):
    shown = pd.concat([ranking.lists(), ranking.policy()])
    return {(int(user), int(item)) for user, item in shown[["user", "item"]].to_numpy()}


@pytest.fixture
def scores():
    """Twelve users and nine items, with NaN for a third of the pairs."""
    random = np.random.default_rng(0)
    return np.where(random.random((12, 9)) < 0.33, np.nan, random.uniform(0.1, 1, (12, 9)))


@pytest.fixture
def factors():
    random = np.random.default_rng(1)
    return {"user_factors": random.normal(0.4, 1, (14, 3)), "item_factors": random.normal(0.4, 1, (11, 3))}


def saved(name, save, *arguments, **arrays):
    save(name, *arguments, **arrays)
    return name


FORMS = {
    "masked": np.ma.masked_invalid,
    "-inf": lambda scores: np.nan_to_num(scores, nan=-np.inf),
    "npy": lambda scores: saved("s.npy", np.save, np.nan_to_num(scores, nan=-np.inf)),
    "csr": lambda scores: sparse.csr_matrix(np.nan_to_num(scores)),
    "coo": lambda scores: sparse.coo_array(np.nan_to_num(scores)),
    "npz": lambda scores: saved("s.npz", sparse.save_npz, sparse.csc_array(np.nan_to_num(scores))),
    "wide": pd.DataFrame,
    "pivot": lambda scores: as_table(scores).pivot(index="user", columns="item", values="score"),
    "indexed": lambda scores: as_table(scores).set_index("user"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_ranks_as_the_table_does_and_never_shows_a_missing_pair(scores, form):
    ranking = fr.rank(FORMS[form](scores), positions=3)
    assert [ranking.record[key] for key in FIGURES] == figures(fr.rank(as_table(scores), positions=3))
    assert not any(np.isnan(scores[pair]) for pair in shown_pairs(ranking))


def test_a_wide_frame_keeps_its_labels_and_a_long_one_is_not_taken_for_it(scores):
    frame = pd.DataFrame(scores, [f"u{k}" for k in range(12)], list("abcdefghi"))
    lists = fr.rank(frame, "max-relevance", positions=1).lists()
    assert dict(zip(lists.user, lists["item"], strict=True)) == frame.idxmax(axis=1).to_dict()
    with pytest.raises(fr.FairrecError, match="user_column"):
        fr.rank(as_table(scores).set_axis(["who", "what", "much"], axis=1))


def test_factors_rank_as_their_products_without_the_negative_ones(fairrec, factors):
    products = factors["user_factors"] @ factors["item_factors"].T
    expected = figures(fr.rank(as_table(np.where(products < 0, np.nan, products)), positions=3))
    np.savez("als.npz", **factors, regularization=0.1)
    for source in factors, SimpleNamespace(**factors), "als.npz":
        assert [fr.rank(source, positions=3, include_rated=True).record[key] for key in FIGURES] == expected
    assert fairrec("rank --relevance als.npz --include-rated").notices["negative-scores"].count == (products < 0).sum()


def test_factors_keep_their_ids(factors):
    ids = {"user_ids": np.arange(14.0)[::-1] + 100, "item_ids": np.array(list("kjihgfedcba"))}
    lists = fr.rank(factors | ids, "max-relevance", positions=1, include_rated=True).lists()
    best = (factors["user_factors"] @ factors["item_factors"].T).argmax(axis=1)
    assert all(
        item == ids["item_ids"][best[113 - int(user)]] for user, item in zip(lists.user, lists["item"], strict=True)
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"item_factors": np.ones((11, 4))}, "3 factors for a user and 4"),
        ({"item_factors": np.full((11, 3), np.nan)}, "not finite"),
        ({"user_ids": np.arange(13)}, "as many user_ids"),
        ({"item_ids": np.zeros(11, int)}, "the item '0' more than once"),
        ({"item_ids": np.array([None] * 11)}, "not of objects"),
    ],
)
def test_faulty_factors_are_named(fairrec, factors, change, cause):
    np.savez("als.npz", **factors | change)
    assert cause in fairrec.error("rank --relevance als.npz")


def test_a_sparse_matrix_that_stores_a_pair_twice_is_refused():
    with pytest.raises(fr.FairrecError, match="more than once"):
        fr.rank(sparse.coo_array(([1.0, 2.0, 3.0], ([0, 0, 1], [0, 0, 1]))))


@pytest.mark.parametrize("form", [as_table, np.ma.masked_invalid])
def test_excluded_pairs_are_as_if_they_had_no_score(scores, form):
    seen = as_table(scores).sample(20, random_state=0)
    left = scores.copy()
    left[seen.user, seen["item"]] = np.nan
    ranking = fr.rank(form(scores), positions=3, exclude=pd.concat([seen, seen]).assign(clicked=0))
    assert [ranking.record[key] for key in FIGURES] == figures(fr.rank(np.ma.masked_invalid(left), positions=3))
    assert not any(np.isnan(left[pair]) for pair in shown_pairs(ranking))


@pytest.mark.parametrize("flags", ["--exclude seen.csv", "--min-relevance 0.5"])
def test_lists_cut_short_are_counted(fairrec, flags):
    Path("r.csv").write_text("user,item,score\na,x,1\na,y,1\nb,x,1\nb,y,0.1\nc,x,0.1\nc,y,0.1\nd,x,1\n")
    Path("seen.csv").write_text("user,item\nb,y\nc,x\nc,y\n")
    line = f"rank --relevance r.csv --positions 2 {flags}"
    notice, record = fairrec(line).notices["lists-cut-short"], fairrec.json(line)[0]
    assert (notice.level, notice.count) == ("warning", 2) and flags.split()[0] in notice.text
    assert (record["short_lists"], record["users_without_list"]) == (2, 1)  # d had only one score to begin with


def test_exclusions_whose_ids_are_spelled_otherwise_are_refused(fairrec):
    Path("r.csv").write_text("user,item,score\n1,x,1\n1,y,1\n2,x,1\n")
    Path("seen.csv").write_text("user,item\n001,x\n2,y\n")
    message = fairrec.error("rank --relevance r.csv --exclude seen.csv")
    assert "'001'" in message and "'1'" in message


def test_negative_scores_are_calibrated_or_dropped_but_never_shifted(fairrec):
    assert "--calibrate-on" in fairrec.error(f"rank --relevance {CASES}/negative.csv")
    Path("clicks.csv").write_text("user,item\n0,2\n5,2\n")
    assert fairrec.json(f"rank --relevance {CASES}/negative.csv --calibrate-on clicks.csv")[0]["item_coverage"] == 1
    mixed = np.array([[1, -1, 2], [-3, 1, 1]])
    assert shown_pairs(fr.rank(mixed, min_relevance=0)) == {(0, 0), (0, 2), (1, 1), (1, 2)}


@pytest.mark.parametrize("output", ["--policy", "--lists"])
def test_minus_infinity_in_a_file_is_never_shown(fairrec, output):
    fairrec(f"rank --relevance {CASES}/masked.npy {output} shown.csv")
    shown = pd.read_csv("shown.csv")
    assert np.isfinite(np.load(CASES / "masked.npy")[shown.user, shown["item"]]).all()


@pytest.mark.parametrize("name", ["rank-against-score.trec", "run.txt", "rank-from-0.csv", "lists-by-score.csv"])
def test_lists_are_ordered_as_their_makers_meant(fairrec, name):
    line = f"rank --relevance {CASES}/rel.csv --positions 2 --exposure inverse"
    evaluated = fairrec.json(f"{line} --evaluate {CASES}/{name}")[1]
    assert evaluated["user_utility"] == pytest.approx(0.325)


def test_a_column_flag_holds_only_for_the_files_that_have_the_column(fairrec):
    line = f"rank --relevance {CASES}/rel-shopper.csv --user-column shopper --evaluate {CASES}/lists.csv --positions 1"
    assert fairrec.json(line)[1]["user_utility"] == pytest.approx(0.25)


def test_exclusions_in_other_ids_than_the_factors_are_refused(fairrec, factors):
    np.savez("als.npz", **factors)
    Path("seen.csv").write_text("user,item\n1,01\n2,03\n")
    assert "'01'" in fairrec.error("rank --relevance als.npz --exclude seen.csv")
    Path("seen.csv").write_text("user,item\n1,1\n2,11\n")
    message = fairrec.error("rank --relevance als.npz --exclude seen.csv")
    assert "'11'" in message and "--item-attributes" in message
    pd.DataFrame({"item": range(12)}).to_csv("items.csv", index=False)
    notice = fairrec("rank --relevance als.npz --exclude seen.csv --item-attributes items.csv").notices
    assert notice["ids-outside-market"].count == 1


def test_exclusions_may_be_a_sparse_matrix(factors):
    assert not {(k, k) for k in range(11)} & shown_pairs(fr.rank(factors, exclude=sparse.eye_array(14, 11).tocsr()))


def test_ids_among_the_columns_of_a_matrix_are_not_ranked_in_silence(scores):
    with pytest.raises(fr.FairrecError, match="Unnamed: 0"):
        fr.rank(pd.DataFrame(scores).reset_index(names="Unnamed: 0"))
    with pytest.raises(fr.FairrecError, match="user, item, score"):
        fr.rank(rows := as_table(scores).to_numpy())
    assert fr.rank(pd.DataFrame(rows, columns=["user", "item", "score"])).record["users"] == len(scores)
