"""What may not be shown, and the rows that the excluded, the calibration's and the held-out tables share."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from fairrec_cli.runtime.hashing import id_keys
from tests.samples import ratings_frame

USERS, ITEMS = 60, 25
RANDOM = np.random.default_rng(0)
FACTORS = {"user_factors": RANDOM.uniform(0.1, 1, (USERS, 3)), "item_factors": RANDOM.uniform(0.1, 1, (ITEMS, 3))}
MATRIX = FACTORS["user_factors"] @ FACTORS["item_factors"].T
SCORES = pd.DataFrame(MATRIX).rename_axis(index="user", columns="item").stack().rename("score").reset_index()
CLICKS = SCORES.sample(700, weights=SCORES.score**2, replace=True, random_state=0)[["user", "item"]].drop_duplicates()
TRAIN, VALID, TEST = CLICKS[:280], CLICKS[280:400], CLICKS[400:]
TOP = SCORES.groupby("item").score.sum().nlargest(2).index.tolist()
LINE = "rank --relevance scores.csv --method max-relevance --positions 3 --exposure log"


@pytest.fixture(autouse=True)
def files(empty_folder):
    for name, table in {"scores": SCORES, "train": TRAIN, "valid": VALID, "test": TEST}.items():
        table.to_csv(f"{name}.csv", index=False)


def sort(scores=SCORES, **keywords):
    return fr.rank(scores, "max-relevance", positions=3, exposure="log", **keywords)


def pairs(rows):
    return set(zip(rows.user.astype(int), rows["item"].astype(int), strict=True))


def best_without(*tables, items=()):
    """Each user's three best pairs, by plain pandas."""
    excluded = set().union(*map(pairs, tables))
    left = SCORES[[pair not in excluded for pair in zip(SCORES.user, SCORES["item"], strict=True)]]
    return pairs(left[~left["item"].isin(items)].sort_values("score").groupby("user").tail(3))


def market(ranking):
    return ranking._run.market


@pytest.mark.parametrize("scores", [SCORES, MATRIX, FACTORS], ids=["table", "matrix", "factors"])
def test_several_tables_are_all_excluded_and_hidden_items_stay_in_the_catalogue(scores, noticed):
    ranking = sort(scores, exclude=["train.csv", VALID, {"item": TOP}])
    assert pairs(ranking.lists()) == best_without(TRAIN, VALID, items=TOP)
    assert ranking.record["catalogue_items"] == ITEMS and noticed()["hidden-items"].count == 2


def test_hiding_items_is_excluding_them_for_each_user():
    keywords = {"positions": 3, "exposure": "log", "keep_utility": 0.9, "keep_each": 0, "calibrate_on": VALID}
    as_pairs, alone = (
        fr.rank(MATRIX, exclude=table, **keywords) for table in (SCORES[SCORES["item"].isin(TOP)], {"item": TOP})
    )
    pd.testing.assert_frame_equal(as_pairs.lists(), alone.lists())
    assert market(alone).relevance.excluded is None


@pytest.mark.parametrize("header", ["item\n", "SKU\n", ""])
def test_a_file_of_one_column_hides_every_one_of_its_items(fairrec, header):
    Path("gone.csv").write_text(header + "".join(f"{item}\n" for item in TOP))
    fairrec(f"{LINE} --exclude gone.csv --exclude train.csv --lists lists.csv")
    assert pairs(pd.read_csv("lists.csv")) == best_without(TRAIN, items=TOP)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "feather"])
def test_an_empty_list_of_items_hides_nothing_but_an_empty_table_of_pairs_is_refused(fairrec, suffix):
    for name, table in {"gone": TRAIN[["item"]][:0], "none": TRAIN[:0]}.items():
        keywords = {"index": False} if suffix == "csv" else {}
        getattr(table.reset_index(drop=True), f"to_{suffix}")(f"{name}.{suffix}", **keywords)
    plain, empty = (fairrec.json(f"{LINE} {flags}")[0] for flags in ("", f"--exclude gone.{suffix}"))
    assert (empty["user_utility"], empty["params"]) == (plain["user_utility"], plain["params"])
    fairrec.error(f"{LINE} --exclude none.{suffix}")


def test_pairs_under_an_unknown_name_are_never_taken_for_items_alone(fairrec):
    TRAIN.rename(columns={"user": "shopper"}).to_csv("odd.csv", index=False)
    assert "--user-column" in fairrec.error(f"{LINE} --exclude odd.csv")
    fairrec(f"{LINE} --exclude odd.csv --user-column shopper --lists lists.csv")
    assert pairs(pd.read_csv("lists.csv")) == best_without(TRAIN)
    fairrec.error(f"{LINE} --exclude train.csv --user-column shopper")
    indexed = pd.read_csv("odd.csv").set_index("shopper")
    for table in indexed, indexed["item"]:
        with pytest.raises(fr.FairrecError, match="user_column"):
            sort(exclude=table)
        assert pairs(sort(exclude=table, user_column="shopper").lists()) == best_without(TRAIN)


@pytest.mark.parametrize("text", ["user\n1\n2\n", "blocked\n1\n2\n", "item\nx\ny\n", "item,stock\n1,0\n2,5\n"])
def test_a_file_that_may_not_list_items_to_hide_is_refused(fairrec, text):
    Path("gone.csv").write_text(text)
    fairrec.error(f"{LINE} --exclude gone.csv")


def test_hiding_every_item_is_refused():
    with pytest.raises(fr.FairrecError, match="all 25"):
        sort(exclude=SCORES[["item"]])


@pytest.mark.parametrize("ids", [[1, 2], ["1", "2"], {1, 2}, np.array([1, 2]), [(0, 1), (0, 2)]])
def test_bare_ids_are_refused_with_the_form_that_works(ids):
    with pytest.raises(fr.FairrecError, match='"item": ids'):
        sort(exclude=ids)


def test_no_table_of_exclusions_is_overwritten(fairrec):
    fairrec.error(f"{LINE} --exclude train.csv --exclude valid.csv --lists valid.csv", 2)


def test_seen_counts_each_users_distinct_items_also_outside_the_market():
    seen = [TRAIN, pd.concat([TRAIN[:50], TRAIN[:9].assign(item=99), TRAIN[:9].assign(user=999)])]
    expected = pd.concat(seen).drop_duplicates().groupby("user").size().reindex(range(USERS), fill_value=0)
    assert market(sort(exclude=[*seen, {"item": TOP}])).population.seen.tolist() == expected.tolist()
    assert market(sort(exclude={"item": TOP})).population.seen is None


def test_the_fingerprint_goes_by_what_is_excluded():
    given = TRAIN, [TRAIN[:100], TRAIN[100:]], [TRAIN, {"item": [1]}], [TRAIN, {"item": [2]}], {"item": [1]}
    digests = [sort(exclude=one).record["params"]["other_inputs"] for one in given]
    assert digests[0] == digests[1] and len(set(digests)) == 4


def test_factors_need_what_was_seen_or_leave_to_show_it(fairrec):
    np.savez("als.npz", **FACTORS)
    Path("gone.csv").write_text("item\n1\n")
    line = LINE.replace("scores.csv", "als.npz")
    for flags in "", "--exclude gone.csv":
        error = fairrec.error(f"{line} {flags}")
        assert "--exclude" in error and "--include-rated" in error
        assert "no-effect" not in fairrec(f"{line} {flags} --include-rated").notices
    assert "no-effect" not in fairrec(f"{line} --exclude train.csv").notices
    assert "no-effect" in fairrec(f"{line} --exclude train.csv --include-rated").notices


def assert_calibrated_alike(first, second):
    for part in "scores", "rates":
        np.testing.assert_array_equal(*(getattr(market(one).calibration, part) for one in (first, second)))


@pytest.mark.parametrize("scores", [SCORES, FACTORS], ids=["table", "factors"])
@pytest.mark.parametrize("join", [list, pd.concat])
@pytest.mark.parametrize(
    "valid",
    [VALID, pd.concat([VALID, TRAIN[:30]]), pd.concat([VALID.assign(click=1), TEST.assign(click=0)])],
    ids=["new", "with-returns", "graded"],
)
def test_validation_rows_are_calibrated_on_and_then_hidden(scores, join, valid, noticed):
    expected = sort(scores, exclude=TRAIN, calibrate_on=valid)
    assert noticed()["calibrated"].count == len(VALID)
    ranking = sort(scores, exclude=join([TRAIN, valid]), calibrate_on=valid)
    assert_calibrated_alike(ranking, expected)
    assert "calibrated-then-hidden" in noticed() and not pairs(ranking.lists()) & (pairs(TRAIN) | pairs(valid))


def test_calibrating_on_all_that_is_excluded_is_refused_until_the_training_rows_are_added(fairrec):
    assert "--calibrate-on" in fairrec.error(f"{LINE} --exclude valid.csv --calibrate-on valid.csv")
    fairrec(f"{LINE} --exclude valid.csv --exclude train.csv --calibrate-on valid.csv")


def test_candidates_need_scores_for_the_validation_rows_but_not_for_the_training_rows(noticed):
    def without(rows):
        return SCORES.drop(rows.index)

    with pytest.raises(fr.FairrecError, match="candidates"):
        sort(without(CLICKS[:400]), exclude=[TRAIN, VALID], calibrate_on=VALID)
    sort(without(TRAIN), exclude=[TRAIN, VALID], calibrate_on=VALID)
    assert noticed()["calibrated"].count == len(VALID)


def test_a_model_hides_its_training_rows_itself():
    ratings = ratings_frame()
    later = ratings.sample(frac=0.2, random_state=0)
    model = fr.train(fr.prepare(ratings.drop(later.index), "gender"), "shared", epochs=1)
    later, earlier = later[["user", "item"]], ratings.drop(later.index)[["user", "item"]]
    ranking = sort(model, exclude=later, calibrate_on=later)
    assert_calibrated_alike(ranking, sort(model, calibrate_on=later))
    assert ranking.lists().merge(later.astype(str)).empty
    for include_rated in False, True:
        with pytest.raises(fr.FairrecError, match="calibrate_on"):
            sort(model, exclude=earlier, calibrate_on=earlier, include_rated=include_rated)


@pytest.mark.parametrize("seed", [0, 1])
def test_rows_that_are_both_calibrated_on_and_held_out_are_split_by_user(noticed, seed):
    users = np.sort(TEST.user.unique())
    first = TEST.user.isin(users[np.argsort(id_keys(map(str, users), seed, "calibration"))[: len(users) // 2]])
    expected = sort(calibrate_on=TEST[first], held_out=TEST[~first], seed=seed)
    assert "users-split" not in noticed()
    ranking = sort(calibrate_on=TEST, held_out=TEST, seed=seed)
    assert_calibrated_alike(ranking, expected)
    assert ranking.record["ndcg"] == expected.record["ndcg"] and noticed()["users-split"].count == len(users) // 2
    with pytest.raises(fr.FairrecError, match="too few users"):
        sort(calibrate_on=TEST[:1], held_out=TEST[:1])


def test_excluded_rows_leave_the_held_out_rows_but_those_of_hidden_items_stay(noticed):
    unscored = TRAIN[:1].assign(item=99)
    ranking = sort(
        exclude=[pd.concat([TRAIN, unscored]), {"item": TOP}], held_out=pd.concat([TEST, TRAIN[:40], unscored])
    )
    shown = best_without(TRAIN, items=TOP)
    hit = pd.Series([pair in shown for pair in zip(TEST.user, TEST["item"], strict=True)], TEST.user)
    assert TEST["item"].isin(TOP).any() and noticed()["held-out-rows-dropped"].count == 41
    assert ranking.record["recall"] == pytest.approx(hit.groupby("user").mean().mean())
    with pytest.raises(fr.FairrecError, match="held_out"):
        sort(exclude=[TRAIN, TEST], held_out=TEST)


def test_evaluate_agrees_with_rank_where_the_tables_share_no_row(fairrec):
    Path("gone.csv").write_text(f"item\n{TOP[0]}\n")
    excluded = "--exclude train.csv --exclude valid.csv --exclude gone.csv --calibrate-on valid.csv"
    ranked = fairrec.json(f"{LINE} {excluded} --held-out test.csv --lists lists.csv")[0]
    evaluated = fairrec.json("evaluate lists.csv --held-out test.csv")[0]
    for key in "ndcg", "recall", "held_out_users":
        assert evaluated[key] == pytest.approx(ranked[key])


@pytest.mark.parametrize("flags", ["", "--provider seller"])
def test_scored_items_that_the_catalogue_lacks_are_refused(fairrec, flags):
    catalogue = pd.DataFrame({"item": ["007" if k == 7 else k for k in range(ITEMS)], "seller": np.arange(ITEMS) % 4})
    catalogue.to_csv("items.csv", index=False)
    line = f"{LINE} --item-attributes items.csv {flags}"
    result = fairrec(line, 1)
    assert "'7'" in result.stderr and "'007'" in result.stderr and not result.notices
    SCORES[SCORES["item"] != 7].to_csv("fewer.csv", index=False)
    fairrec(line.replace("scores.csv", "fewer.csv"))
    pd.concat([catalogue, pd.DataFrame({"item": [7], "seller": [0]})]).to_csv("items.csv", index=False)
    fairrec(line)
