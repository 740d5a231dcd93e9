"""The welfares on real recommenders' scores: against other re-rankers' lists, and across users' groups."""

import pandas as pd
import pytest

import fairrec_cli as fr
from tests.written import Written, gini


def test_gini_is_below_every_peer_at_that_peers_utility(real_data):
    """With `-s`, this prints the table in docs/performance.md. A pair outside the candidates has no utility."""
    folder = real_data / "steam"
    scores, items = pd.read_parquet(folder / "scores.parquet"), pd.read_csv(folder / "items.csv")
    best = scores.sort_values("score").groupby("user").tail(10).score.sum()
    lists = pd.read_parquet(folder / "peer-lists.parquet")[["peer", "user", "item"]]
    lists = lists.merge(scores, how="left").merge(items)
    kept = (lists.groupby("peer").score.sum() / best).clip(upper=1).sort_values(ascending=False)
    shown = pd.crosstab(lists.peer, lists.publisher).reindex(columns=items.publisher.unique(), fill_value=0)
    options = {"item_attributes": items, "provider": "publisher", "exposure": "flat", "welfare": "gini"}
    assert len(kept) == 16
    for peer, share in kept.items():
        ours = fr.rank(scores, **options, keep_utility=share, keep_each=0, tol=1e-4).lists()
        written = Written(ours, scores, items.set_index("item").publisher, exposure="flat")
        theirs, our_gini = gini(shown.loc[peer]), gini(written.totals())
        print(f"| {peer} | {share:.4f} | {theirs:.4f} | {our_gini:.4f} | {written.utility_kept:.4f} |")
        assert written.utility_kept >= share - 1e-12 and our_gini < theirs


def test_independence_all_but_removes_the_dependence_on_gender(real_data):
    folder = real_data / "clicks"
    fair, today, _ = fr.rank(
        folder / "factors.npz",
        exclude=folder / "seen.parquet",
        user_attributes=folder / "users.csv",
        sensitive="gender",
        exposure="log",
        welfare="independence",
        keep_utility=0.99,
    ).records
    assert today["dependence"] == pytest.approx(0.2394, abs=1e-4)
    assert fair["converged"] and fair["dependence"] < 0.01 and fair["utility_kept"] >= 0.99
