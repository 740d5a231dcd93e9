"""However the scores and the other tables are stored, each user is ranked once, on all their rows."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from tests.large.shops import BY_SELLER, ITEMS, QUICK, USERS, assert_as_good, in_buckets, sorted_lists


def one_file(shop):
    shop.scores.sample(frac=1, random_state=0).to_parquet("scores.parquet", index=False, row_group_size=3000)
    return "scores.parquet"


def arrays(shop):
    table = shop.scores.groupby("user").agg(item_ids=("item", list), scores=("score", list))
    table.reset_index().to_parquet("scores.parquet", row_group_size=300)
    return "scores.parquet"


def structs(shop):
    rows = pd.Series(shop.scores[["item", "score"]].to_dict("records"), name="recommendations")
    rows.groupby(shop.scores.user).agg(list).reset_index().to_parquet("scores.parquet", row_group_size=300)
    return "scores.parquet"


def users_across_partitions(shop):
    return shop.stored(scores=shop.scores.eval("shelf = item % 3"), by=["shelf"]).source


@pytest.mark.parametrize("store", [one_file, arrays, structs, users_across_partitions])
def test_the_lists_do_not_depend_on_how_the_scores_are_stored(shop, store):
    usual = shop.rank(**QUICK, lists="usual")
    shop.check(record := replace(shop, source=store(shop)).rank(**QUICK))
    pd.testing.assert_frame_equal(sorted_lists(), sorted_lists("usual"))
    assert record["fingerprint"] == usual["fingerprint"]


def test_without_a_catalogue_the_items_are_those_of_the_scores(shop):
    shop.check(record := shop.rank(item_attributes=None))
    assert_as_good(record, shop.rank_in_memory(item_attributes=None))


def test_text_ids_come_back_as_they_were(shop):
    user, item = (lambda n: f"{n:05}" if n % 2 else f"Zoë {n}"), "sku-{}".format
    scores = shop.scores.assign(user=shop.scores.user.map(user), item=shop.scores["item"].map(item))
    shop = replace(shop, items=shop.items.assign(item=shop.items["item"].map(item))[::-1]).stored(scores=scores)
    shop.check(shop.rank(**QUICK))


def test_a_catalogue_may_have_more_items_but_not_fewer(shop):
    more = replace(shop, items=pd.concat([pd.DataFrame({"item": [500, 501], "seller": [3, 77]}), shop.items]))
    more.check(more.rank(provider="seller", welfare="gini"))
    with pytest.raises(fr.FairrecError, match="'99'"):
        replace(shop, items=shop.items[:-1]).rank(**BY_SELLER)


def test_factors_are_ranked_as_their_products(shop):
    random = np.random.default_rng(0)
    of_users, of_items = random.random((USERS, 3)) ** 3, random.random((ITEMS, 3))
    np.savez("factors.npz", user_factors=of_users, item_factors=of_items, user_ids=np.arange(USERS)[::-1])
    user, item = np.indices((USERS, ITEMS)).reshape(2, -1)
    scores = pd.DataFrame({"user": USERS - 1 - user, "item": item, "score": (of_users @ of_items.T).ravel()})
    factors, keywords = replace(shop, source="factors.npz"), BY_SELLER | {"exclude": shop.clicks}
    with pytest.raises(fr.FairrecError, match="for a table of pairs"), in_buckets(must_deal=False):
        fr.rank("factors.npz", filler=999, lists="lists")
    record = factors.rank(**keywords)
    replace(shop, scores=without(scores, shop.clicks)).check(record)
    assert_as_good(record, factors.rank_in_memory(**keywords))


def without(scores, pairs):
    return scores.merge(pairs, how="left", indicator=True).query("_merge == 'left_only'").drop(columns="_merge")


def test_pairs_and_items_are_excluded_from_folders_and_from_text(shop):
    best = shop.scores.sort_values("score").groupby("user").tail(2)[["user", "item"]]
    best.eval("bin = item % 3").to_parquet("seen", partition_cols=["bin"], index=False)
    shop.clicks.to_csv("bought.csv", index=False)
    pd.DataFrame({"item": [0, 1]}).to_parquet("gone.parquet")
    pd.DataFrame({"item": [7]}).to_csv("gone.csv", index=False)
    shop.clicks[["item"]][:0].to_parquet("nothing.parquet", index=False)
    keywords = BY_SELLER | {"exclude": ["seen", "bought.csv", "gone.parquet", "gone.csv", "nothing.parquet"]}
    record = shop.rank(**keywords)
    left = without(without(shop.scores, best), shop.clicks).query("item not in (0, 1, 7)")
    replace(shop, scores=left).check(record)
    assert_as_good(record, shop.rank_in_memory(**keywords))


def test_a_least_relevance_drops_negative_scores_which_are_otherwise_refused(shop):
    shop = shop.stored(scores=shop.scores.eval("score = score - 0.3"))
    with pytest.raises(fr.FairrecError, match="min_relevance"):
        shop.rank(**BY_SELLER)
    replace(shop, scores=shop.scores.query("score >= 0.2")).check(shop.rank(**QUICK, min_relevance=0.2))


@pytest.mark.parametrize("filler", [999, -999])
def test_a_filler_is_refused_unless_it_is_named_and_is_then_never_shown(shop, filler):
    is_missing = np.arange(len(shop.scores)) % 9 == 0
    filled = shop.stored(scores=shop.scores.assign(score=shop.scores.score.mask(is_missing, filler)))
    with pytest.raises(fr.FairrecError, match="999"):
        filled.rank(**BY_SELLER)
    replace(shop, scores=shop.scores[~is_missing]).check(filled.rank(**QUICK, filler=filler))


def test_users_with_few_candidates_get_short_lists(shop):
    shop = shop.stored(scores=shop.scores[shop.scores.groupby("user").cumcount() <= shop.scores.user % 10])
    shop.check(record := shop.rank(**BY_SELLER))
    assert record["short_lists"] == 0.3 * USERS
    assert_as_good(record, shop.rank_in_memory(**BY_SELLER))


@pytest.mark.parametrize(
    ("users", "rules"), [(10, None), (1, {"overall": [{"where": {"tenure": "old"}, "at_least": "10%"}]})], ids=bool
)
def test_buckets_may_be_empty(shop, users, rules):
    shop = shop.stored(scores=shop.scores.query("user < @users"))
    record = shop.rank(20, **BY_SELLER, held_out=shop.clicks, rules=rules)
    shop.check(record)
    assert record["objective"] <= shop.rank_in_memory(**BY_SELLER, rules=rules)["upper_bound"] + 1e-9


def test_a_bucket_may_lose_all_its_candidates(shop):
    shop = shop.stored(scores=shop.scores.query("user < 12"))
    seen = shop.scores.query("user > 1")[["user", "item"]]
    record = shop.rank(12, **BY_SELLER, exclude=seen)
    replace(shop, scores=shop.scores.query("user <= 1")).written()
    assert record["users_without_list"] == shop.rank_in_memory(**BY_SELLER, exclude=seen)["users_without_list"]


def test_a_pair_that_two_partitions_have_is_refused(shop):
    again = shop.scores[:1].assign(country=3)
    with pytest.raises(fr.FairrecError, match=f"user '0' and item '{again['item'][0]}' appear again"):
        shop.stored(scores=pd.concat([shop.scores, again])).rank(**BY_SELLER)


def test_a_part_that_was_copied_is_refused(shop):
    shop = shop.stored()
    shutil.copy("scores/country=1/part-0.parquet", "scores/country=1/part-1.parquet")
    with pytest.raises(fr.FairrecError, match="appear again"):
        replace(shop, scores=pd.read_parquet("scores")).rank(**BY_SELLER)


@pytest.mark.parametrize("overlap", [True, False], ids=["the same pairs", "other pairs"])
def test_two_dates_of_the_same_users_are_refused_as_in_memory(shop, overlap):
    first, second = (shop.scores, shop.scores) if overlap else (shop.scores[::2], shop.scores[1::2])
    shop = shop.stored(
        scores=pd.concat([first.assign(date="2026-01-01"), second.assign(date="2026-01-02")]), by=["date"]
    )
    for rank in shop.rank, shop.rank_in_memory:
        with pytest.raises(fr.FairrecError, match="The column 'date' of scores"):
            rank(**BY_SELLER)


def test_two_dates_of_other_users_are_one_market(shop):
    shop = shop.stored(scores=shop.scores.assign(date=shop.scores.user % 2), by=["date"])
    shop.check(shop.rank(**QUICK))


@pytest.mark.parametrize("table", ["scores", "seen"])
def test_parts_with_other_columns_are_refused(shop, table):
    shop = shop.stored()
    shop.clicks.assign(bin=0).to_parquet("seen", partition_cols=["bin"], index=False)
    shop.scores[:1].rename(columns={"score": "rating"}).to_parquet(f"{table}/more.parquet", index=False)
    with pytest.raises(fr.FairrecError, match=f"The parts of {table} differ in their columns.*rating"):
        shop.rank(12, **QUICK, exclude="seen")


def test_a_users_column_that_no_table_has_is_refused(shop):
    seen = shop.clicks.rename(columns={"user": "account"})
    shop.rank(**QUICK, exclude=seen, user_column="account")
    with pytest.raises(fr.FairrecError, match="'acount'"):
        shop.rank(**QUICK, exclude=shop.clicks, user_column="acount")
