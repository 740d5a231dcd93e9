"""A ranker's report is of what was really shown, and of the items that there are."""

from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from fairrec_cli.measure.metrics import ExposureMetrics
from tests.ranking.ranker.test_list_contract import as_table
from tests.streams import CATALOGUE, SELLER_OF, WELFARE_NAMES, fitted, serve, stream, utilities
from tests.streams import as_table as as_scores


def require_as_evaluated(figures, lists, catalogue=CATALOGUE):
    (record,) = fr.evaluate(as_table(lists), item_attributes=catalogue, provider="seller", positions=5)
    for key in [one.name for one in fields(ExposureMetrics) if "item" not in one.name] + ["outside_catalogue_share"]:
        assert figures[key] == pytest.approx(record[key], abs=1e-5), key


@pytest.mark.parametrize("welfare", WELFARE_NAMES)
def test_counting_later_is_the_same_as_counting_at_once(welfare):
    ranker, twin, requests = fitted(welfare, keep_each=0.9), fitted(welfare, keep_each=0.9), stream(300, seed=1)
    for (items, scores, group), expected in zip(requests, serve(twin, requests), strict=True):
        group, before = group if welfare == "independence" else None, ranker._snapshot().books.sums
        assert ranker.rank(items, scores, group, count=False) == expected
        assert all(map(np.array_equal, before, ranker._snapshot().books.sums))
        ranker.shown(expected, group)
    assert ranker.report() == twin.report()


@pytest.mark.parametrize("ads", [[0, 1], ["ad", 1]])
def test_inserted_ads_count_as_evaluate_counts_them(ads):
    ranker, lists = fitted(), []
    for items, scores, _ in stream(200, seed=1):
        listed = [item for item in ranker.rank(items, scores, count=False) if item not in ads]
        ranker.shown(really := [*ads, *listed])
        lists.append(list(map(str, really)))
    require_as_evaluated(ranker.report(), lists)
    assert ranker.report()["requests"] == 200


def test_any_replica_may_be_told_but_impact_takes_the_scores():
    (items, scores, _), one, other, twin = *stream(1, seed=1), fitted("nash"), fitted("nash"), fitted("nash")
    listed = one.rank(items, scores, count=False)
    with pytest.raises(fr.FairrecError, match="`scores`"):
        other.shown(listed)
    other.shown(listed, scores=[scores[items == item][0] for item in listed])
    twin.rank(items, scores)
    assert other._state.rates.totals == pytest.approx(twin._state.rates.totals)
    other.shown([None, 5, None], scores=[0, 0.1, 0])
    assert (other.report()["requests"], other.report()["short_lists"]) == (2, 1)


def test_lists_that_wait_to_be_counted_do_not_share_the_savings():
    ranker, requests, shifted = fitted(), stream(1000, seed=1), stream(1500, seed=2, popularity=1)
    lists = serve(ranker, requests) + [ranker.rank(items, scores, count=False) for items, scores, _ in shifted]
    delivered, best = utilities(requests + shifted, lists)
    assert (delivered.cumsum() >= 0.9475 * best.cumsum() - 1e-9).all()


def test_the_recent_spell_is_of_the_last_requests_alone():
    ranker, requests = fitted(), stream(900, seed=1) + stream(500, seed=2, popularity=1)
    ranker.half_life = 400
    lists = serve(ranker, requests)
    ranker.save("ranker.npz")
    (fresh := fitted()).merge(fr.load_ranker("ranker.npz"))
    recent = fresh.report()["recent"]
    count = recent["requests"]
    assert recent == ranker.report()["recent"] and 200 <= count <= 400
    require_as_evaluated(recent, lists[-count:])
    delivered, best = utilities(requests[-count:], lists[-count:])
    assert recent["utility_kept"] == pytest.approx(delivered.sum() / best.sum())
    assert recent["least_kept"] == pytest.approx((delivered / best).min())


def test_a_removed_item_is_never_shown_or_wanted_and_a_seller_without_items_is_in_no_figure():
    ranker, gone = fitted(), np.append(np.flatnonzero(SELLER_OF == 19), 0)
    with pytest.raises(fr.FairrecError, match="'typo'"):
        ranker.remove([5, "typo"])
    ranker.remove(gone)
    lists = [ranker.rank(items, scores, pins={1: 0}) for items, scores, _ in stream(100, seed=1)]
    assert not {*np.ravel(lists), *map(int, [*ranker.prices()["item"], *ranker.wanted(50)])} & {*gone}
    require_as_evaluated(ranker.report(), lists, CATALOGUE.drop(gone))
    ranker.add([0], ["s7"])
    assert ranker.rank([0, 5], [0.5, -np.inf]) == [0]


@pytest.mark.parametrize("welfare", ["nash", "nash-exposure", "gini", "worst-off"])
def test_wanted_items_bring_in_the_sellers_that_retrieval_never_returns(welfare):
    catalogue = pd.DataFrame({"item": range(150), "seller": [*CATALOGUE.seller, *(f"rare{n}" for n in range(30))]})
    if welfare == "worst-off":  # it is refused where a fifth of the sellers are nobody's candidates
        catalogue = catalogue[:124]
    settings = {"item_attributes": catalogue, "provider": "seller", "welfare": welfare, "positions": 10, "tol": 1e-2}
    ranker, sold_out = fr.rank(as_scores(stream(200, seed=0)), **settings).ranker(), [120, 121, 122]
    for items, scores, _ in stream(1500, seed=1):
        more = np.setdiff1d(np.array(wanted := ranker.wanted(3), int), [*items, *sold_out])
        assert len(set(catalogue.seller[map(int, wanted)])) == 3
        ranker.rank(np.append(items, more), np.append(scores, [0.1] * len(more)))
    sellers = catalogue.seller.nunique()
    assert ranker.report()["provider_coverage"] == pytest.approx((sellers - 3) / sellers)


@pytest.mark.parametrize("setting", [{"keep_each": 0.9}, {"min_relevance": 0.1}])
def test_prices_that_a_sort_could_not_keep_in_check_are_refused(setting):
    with pytest.raises(fr.FairrecError, match=f"`{next(iter(setting))}"):
        fitted(**setting).prices()


def test_prices_are_refused_once_any_replica_has_used_wanted():
    one, other = fitted(), fitted()
    other.wanted(1), one.merge(other)
    with pytest.raises(fr.FairrecError, match="`wanted"):
        one.prices()


def test_calibrated_prices_come_with_their_calibration_and_keep_about_the_floor():
    table, requests = as_scores(stream(500, seed=0)), stream(500, seed=1)
    hits = table[np.random.default_rng(0).random(len(table)) < table.score][["user", "item"]]
    settings = {"item_attributes": CATALOGUE, "provider": "seller", "welfare": "nash-exposure", "positions": 5}
    ranker = fr.rank(table.assign(score=np.log(table.score)), calibrate_on=hits, keep_each=0, **settings).ranker()
    ranker.prices().to_parquet("prices.parquet")
    prices = pd.read_parquet("prices.parquet").set_index("item")
    assert set(prices.applies_to) == {"calibrated score"}
    points, calibrated, lists = prices.attrs["calibration"], [], []
    for items, scores, _ in requests:
        relevance, own = np.interp(np.log(scores), points["score"], points["relevance"]), prices.loc[items.astype(str)]
        lists.append(items[np.argsort(-(relevance * own["multiply"] + own["add"]).to_numpy())[:5]])
        calibrated.append((items, relevance, None))
    delivered, best = utilities(calibrated, lists)
    assert delivered.sum() / best.sum() == pytest.approx(0.95, abs=0.01)


def test_lists_that_are_never_shown_earn_nothing_for_others_to_spend():
    ranker, requests, lists = fitted(), stream(2000, seed=1), []
    for items, scores, _ in requests:
        ranker.rank(range(5), [0.9] * 5, count=False)
        ranker.shown(listed := ranker.rank(items, scores, count=False))
        lists.append(listed)
    delivered, best = utilities(requests, lists)
    assert (delivered.cumsum() >= 0.9475 * best.cumsum() - 1e-9).all()


def test_a_ranker_without_items_still_reports():
    serve(ranker := fitted(), stream(5, seed=1))
    ranker.remove(CATALOGUE["item"])
    assert (ranker.report()["requests"], ranker.report()["provider_gini"]) == (5, None)
