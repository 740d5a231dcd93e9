"""Who gets the exposure: items, providers and groups of items."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from fairrec_cli import evaluate
from fairrec_cli.measure import inequality
from fairrec_cli.measure.impressions import Impressions
from fairrec_cli.measure.totals import add_up
from tests.measure.samples import (
    catalogue,
    exposure_of,
    gini,
    list_metrics,
    lists_frame,
    numbered_population,
    random_lists,
    user_table,
)


def test_todays_lists_of_the_real_clicks_have_their_known_figures(real_data):
    folder = real_data / "clicks"
    (record,) = evaluate(
        folder / "served.csv.gz",
        held_out=folder / "held-out.parquet",
        user_attributes=folder / "users.csv",
        item_attributes=folder / "items.csv",
        provider="director",
        sensitive="gender",
    )
    known = {"ndcg": 0.3115, "recall": 0.1899, "item_gini": 0.9455, "item_coverage": 0.2039}
    known |= {"provider_gini": 0.9430, "provider_coverage": 0.2192, "dependence": 0.2394}
    assert {key: round(record[key], 4) for key in known} == known
    assert {group["group"]: round(group["ndcg"], 4) for group in record["user_groups"]} == {"F": 0.2684, "M": 0.3285}
    assert record["dependence_verdict"]["significant"]
    assert record["ndcg_gap_verdict"]["significant"]
    assert record["ndcg_gap_verdict"]["pair"] == ["F", "M"]


@pytest.mark.parametrize("seed", range(3))
def test_the_figures_are_those_of_their_plain_definitions(seed):
    lists, items, users = random_lists(np.random.default_rng(seed), items=60), catalogue(80, 25), user_table(40, "ABC")
    (record,) = evaluate(
        lists, item_attributes=items, user_attributes=users, provider="shop", sensitive=["tier", "gender"]
    )
    rows = exposure_of(lists).merge(users).merge(items)
    items["exposure"] = items.item.map(rows.groupby("item").exposure.sum()).fillna(0)
    on_offer = 40 * (1 / np.log2(np.arange(2, lists.position.max() + 2))).sum()
    for unit, column in ("item", "item"), ("provider", "shop"):
        amounts = np.sort(items.groupby(column).exposure.sum())
        assert record[f"{unit}_gini"] == pytest.approx(gini(amounts))
        assert record[f"{unit}_coverage"] == (amounts > 0).mean()
        assert record[f"{unit}_meaningful_share"] == (amounts >= on_offer / len(amounts) / 10).mean()
        assert record[f"{unit}_worst_off_share"] == pytest.approx(amounts[: len(amounts) // 5].sum() / amounts.sum())
        by_group = rows.pivot_table("exposure", "gender", column, "sum", fill_value=0)
        furthest = pdist(by_group.div(by_group.sum(axis=1), axis=0), "cityblock").max() / 2
        assert record["dependence" if unit == "item" else "provider_dependence"] == pytest.approx(furthest)
    assert record["worst_off_share"] == record["provider_worst_off_share"]
    head = items[items.tier == "head"].exposure
    shares = {"catalogue_share": 5 / 80, "exposure_share": pytest.approx(head.sum() / items.exposure.sum())}
    unknown = dict.fromkeys(("hits", "hit_share", "recall", "click_share"))
    assert record["item_groups"][0] == {"group": "head", "items": 5, "coverage": (head > 0).mean()} | shares | unknown


def test_the_unit_on_the_edge_of_the_poorest_fifth_counts_in_part():
    assert inequality.worst_off_share(np.array([3.0, 1.0, 6.0])) == pytest.approx(0.6 * 1 / 10)
    equal = np.full(7, 0.1)
    assert (inequality.gini(equal), inequality.worst_off_share(equal)) == pytest.approx((0, 0.2))
    assert inequality.lorenz(equal)[25] == 0.5


def test_the_lorenz_curve_on_paper():
    assert inequality.lorenz(np.array([3.0, 1.0]))[::10] == [0, 0.1, 0.2, 0.4, 0.7, 1]


def test_token_coverage_is_not_meaningful():
    lists = lists_frame(**{f"u{user}": "i0 " + ("i1" if user > 8 else f"i{user + 1}") for user in range(500)})
    (record,) = evaluate(lists, item_attributes=catalogue(10))
    assert (record["item_coverage"], record["item_meaningful_share"]) == (1, 0.2)


@pytest.mark.parametrize("listed", [None, 12, 30])
@pytest.mark.parametrize("positions", [None, 3])
def test_taking_items_out_never_raises_coverage(listed, positions):
    """With no catalogue, with one that lacks some of the items, and with a whole one."""
    random = np.random.default_rng(0)
    lists, settings = random_lists(random, users=12), {"positions": positions}
    if listed:
        settings |= {"item_attributes": catalogue(listed), "provider": "shop"}
    (before,) = evaluate(lists, **settings)
    for _ in range(3):
        fewer = lists[(lists.item != random.choice(lists.item)) & (random.random(len(lists)) < 0.9)]
        (alone,), (whole, beside) = evaluate(fewer, **settings), evaluate(lists, fewer, **settings)
        for unit in ("item", "provider") if listed else ("item",):
            assert alone[f"{unit}_coverage"] <= before[f"{unit}_coverage"]
            assert beside[f"{unit}_coverage"] <= whole[f"{unit}_coverage"]
            assert beside[f"{unit}_meaningful_share"] <= whole[f"{unit}_meaningful_share"]
        lists, before = fewer, alone


def test_compared_files_share_one_catalogue_and_one_length():
    narrow, wide = evaluate(lists_frame(u1="a", u2="a"), lists_frame(u1="a b", u2="c d"), exposure="flat")
    assert [(one["catalogue_items"], one["positions"]) for one in (narrow, wide)] == [(4, 2), (4, 2)]
    assert (narrow["item_coverage"], narrow["item_gini"], narrow["short_lists"]) == (0.25, 0.75, 2)
    assert (wide["item_coverage"], wide["item_gini"], wide["catalogue_given"]) == (1, 0, False)


def test_an_item_far_down_a_list_is_shown_whatever_the_curve():
    lists = pd.DataFrame({"user": "u", "item": range(800), "position": range(1, 801)})
    assert evaluate(lists, exposure="exp")[0]["item_coverage"] == 1


def test_a_policy_delivers_the_mean_of_its_lists():
    random = np.random.default_rng(0)
    population, curve = numbered_population(np.arange(50) % 2, 9, random.integers(9, size=50)), np.array([1, 0.5, 0.2])
    draws = [Impressions.from_lists(random.random((50, 9)).argsort()[:, :3]) for _ in range(4)]
    rows = Impressions.join(draws)
    policy = Impressions.policy_of(50, rows.row_user, rows.item, rows.position, np.full(600, 0.25))
    mixed, *each = (add_up(shown, population.users, curve) for shown in (policy, *draws))
    assert mixed.exposure == pytest.approx(np.mean([totals.exposure for totals in each], axis=0))
    of_policy, *of_draws = (list_metrics(population, totals, curve) for totals in (mixed, *each))
    for key in ("ndcg", "recall", "dcg"):
        assert getattr(of_policy, key) == pytest.approx(np.mean([getattr(one, key) for one in of_draws]))
    assert (of_policy.short_lists, of_policy.dependence_verdict) == (0, None)
    assert of_policy.dependence > 0


def test_showing_nothing_has_no_gini():
    population, curve = numbered_population([0, 1], 3, np.array([0, 1])), np.ones(2)
    found = list_metrics(
        population, add_up(Impressions.from_lists(np.full((2, 2), -1)), population.users, curve), curve
    )
    assert (found.item_gini, found.item_coverage, found.dependence, found.ndcg) == (None, 0, None, 0)
