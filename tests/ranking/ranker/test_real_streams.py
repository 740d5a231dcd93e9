"""The ranker on real scores, against the optimum in hindsight and against other online re-rankers."""

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from benchmarks.serving_grocer import behind_retrieval, under_rules
from tests.streams import gini


def test_it_is_fairer_than_the_online_peers_at_their_utility_on_steam(real_data):
    folder = real_data / "steam"
    scores, items = pd.read_parquet(folder / "scores.parquet"), pd.read_csv(folder / "items.csv")
    best = scores.sort_values("score").groupby("user").tail(10).score.sum()

    def measure(lists):
        shown = lists[["user", "item"]].astype(int).merge(scores, how="left").merge(items)
        counts = shown.publisher.value_counts().reindex(items.publisher.unique(), fill_value=0)
        return shown.score.sum() / best, gini(counts.to_numpy())

    peers = pd.read_parquet(folder / "peer-lists.parquet")
    settings = {"item_attributes": items, "provider": "publisher", "welfare": "gini", "exposure": "flat", "jobs": 1}
    for peer, lists in peers[peers.peer.str.match("ManifoldRank|FairSync|PMMF")].groupby("peer"):
        their_kept, their_gini = measure(lists)
        floor = float(their_kept) + 1e-4  # a stream ends within a hair of the floor, on either side
        ranker = fr.rank(scores[scores.user < 329], keep_utility=floor, **settings).ranker()
        ranker.rerank(scores, "lists.parquet")
        kept, our_gini = measure(pd.read_parquet("lists.parquet"))
        print(f"{peer}: kept {their_kept:.5f} and {kept:.5f}, Gini {their_gini:.4f} and {our_gini:.4f}")
        assert kept >= their_kept, peer
        assert our_gini < their_gini, peer


@pytest.mark.parametrize("keep_each", [0, 0.9])
def test_new_users_of_clicks_get_nearly_the_optimum_in_hindsight(real_data, keep_each):
    folder = real_data / "clicks"
    model, seen = np.load(folder / "factors.npz"), pd.read_parquet(folder / "seen.parquet")
    users, items = (pd.Index(model[name].astype(int)) for name in ("user_ids", "item_ids"))
    scores = (model["user_factors"] @ model["item_factors"].T).astype(float)
    scores[users.get_indexer(seen.user.astype(int)), items.get_indexer(seen.item.astype(int))] = -1
    scores[scores < 0] = -np.inf
    catalogue = pd.read_csv(folder / "items.csv").set_index("item").loc[items].assign(item=range(len(items)))
    settings = {"provider": "director", "welfare": "nash-exposure", "exposure": "log", "tol": 1e-3, "jobs": 1}
    settings |= {"keep_each": keep_each, "policy": "policy.parquet"}  # the optimum is a policy
    earlier, later = scores[::2], scores[1::2]
    fit, hindsight = (
        fr.rank(half, item_attributes=catalogue.reset_index(drop=True), **settings) for half in (earlier, later)
    )
    ranker = fit.ranker()
    for row in later:
        ranker.rank(range(len(items)), row)
    report = ranker.report()
    assert report["utility_kept"] >= 0.9475
    assert report["provider_gini"] <= hindsight.record["provider_gini"] + 0.015
    assert report["provider_coverage"] >= hindsight.record["provider_coverage"]


def test_a_grocers_visits_meet_the_rules_and_wanted_items_reach_its_sellers(real_data):
    """The benchmark works out its figures from the lists alone."""
    rows = under_rules(real_data / "grocer", traffics=(1,), workers=(1,)) + behind_retrieval(
        real_data / "grocer", (50,)
    )
    assert len(rows) == 6 and [row for row in rows if not row.least <= row.value <= row.most] == []
