"""Rules over all lists, as rates. Each is checked on the lists that came back."""

import json

import numpy as np
import pytest

import fairrec_cli as fr
from tests.streams import CURVE, SELLER_OF, seller_totals, serve, solved, stream, utilities

PERIOD = 1000
FLOOR, CEILING = {"per": "seller", "at_least": 60}, {"per": "seller", "at_most": 350}
SHARE = {"where": {"seller": ["s18", "s19"]}, "at_least": "12%", "at_most": "13%"}


def ruled(*overall, welfare="none", **settings):
    settings = {"policy": None, "keep_each": None, "keep_utility": None, "tol": None} | settings
    return solved(welfare, users=PERIOD, rules=json.dumps({"overall": overall}), **settings)


def courses(ranker):
    return [rule["met"] for rule in ranker.report()["rules"]]


@pytest.mark.parametrize("welfare", ["none", "nash", "nash-exposure", "gini", "worst-off", "independence"])
def test_new_users_get_the_rates_whatever_the_traffic(welfare):
    ranker = ruled(FLOOR, CEILING, SHARE, welfare=welfare, keep_each=0.7, keep_utility=0.85).ranker()
    requests = stream(3000, seed=1)
    lists = serve(ranker, requests)
    for count in 700, 1000, 1300, 3000:
        totals = seller_totals(requests[:count], lists[:count]).sum(axis=0)
        assert totals.min() * PERIOD / count >= 60 and totals.max() * PERIOD / count <= 350
        assert 0.12 <= totals[18:].sum() / totals.sum() <= 0.13
    delivered, best = utilities(requests, lists)
    assert courses(ranker) == [True] * 3 and delivered.sum() >= 0.8425 * best.sum()


@pytest.mark.parametrize("rule", [FLOOR, CEILING, SHARE])
def test_once_it_has_its_lead_a_rule_costs_little_more_than_in_hindsight(rule):
    ranking, requests = ruled(rule, keep_each=0.7), stream(PERIOD, seed=0)
    serve(ranker := ranking.ranker(), stream(2 * PERIOD, seed=1))
    delivered, best = utilities(requests, serve(ranker, requests))
    assert delivered.sum() / best.sum() == pytest.approx(ranking.record["utility_kept"], abs=0.005)


def test_a_maximum_of_less_than_one_showing_so_far_still_spreads_the_exposure():
    ranker = ruled({"per": "item", "at_most": 40}, keep_each=0).ranker()
    assert np.bincount(np.ravel(serve(ranker, stream(20, seed=1)))).max() <= 2


@pytest.mark.parametrize("every", [10, 200])
def test_many_workers_together_keep_the_rates(every):
    ruled(FLOOR, CEILING, keep_each=0.7).ranker().save("ranker.npz")
    workers, requests, lists = [fr.load_ranker("ranker.npz") for _ in range(6)], stream(6000, seed=1), []
    for number, (items, scores, _) in enumerate(requests):
        lists.append(workers[number % 6].rank(items, scores))
        if number % (6 * every) == 6 * every - 1:
            for one, other in [*((workers[0], other) for other in workers), *((one, workers[0]) for one in workers)]:
                one.merge(other)
            totals = seller_totals(requests[: number + 1], lists).sum(axis=0) if number % 1200 == 1199 else None
            assert totals is None or 60 <= totals.min() * PERIOD / number <= totals.max() * PERIOD / number <= 350
    delivered, best = utilities(requests[3000:], lists[3000:])
    assert delivered.sum() / best.sum() >= ruled(FLOOR, CEILING, keep_each=0.7).record["utility_kept"] - 0.02


@pytest.mark.parametrize("welfare", ["none", "nash-exposure", "gini"])
def test_hearing_late_of_what_was_shown_costs_neither_the_rates_nor_much_utility(welfare):
    ranking = ruled(FLOOR, CEILING, welfare=welfare, keep_each=0.7, keep_utility=0.85)
    ranker, requests, lists = ranking.ranker(), stream(3000, seed=1), []
    for number, (items, scores, _) in enumerate(requests):
        lists.append(ranker.rank(items, scores, count=False))
        if number == 0 or number > 100:
            ranker.shown(lists[max(number - 100, 0)])
        if number == 1500:
            ranker.add(["new"], ["s0"])
    totals, (delivered, best) = seller_totals(requests, lists).sum(axis=0), utilities(requests, lists)
    assert totals.min() >= 3 * 60 and totals.max() <= 3 * 350
    at_once, _ = utilities(requests, serve(ranking.ranker(), requests))
    assert delivered.sum() / best.sum() == pytest.approx(at_once.sum() / best.sum(), abs=0.003)


def test_the_report_names_who_is_behind_for_want_of_being_a_candidate_and_wanted_mends_that():
    ranker = ruled(FLOOR).ranker()
    lacking = [(items[kept := SELLER_OF[items] != 19], scores[kept], None) for items, scores, _ in stream(600, seed=1)]
    serve(ranker, lacking[:300])
    (rule,) = ranker.report()["rules"]
    assert not rule["met"] and rule["behind"] == [{"unit": "s19", "exposure": 0, "due": 18, "lacks_candidates": True}]
    assert SELLER_OF[int(ranker.wanted(1)[0])] == 19
    for items, scores, _ in lacking[300:]:
        more = np.setdiff1d(np.array(ranker.wanted(2), int), items)
        ranker.rank(np.append(items, more), np.append(scores, [0.1] * len(more)))
    assert courses(ranker) == [True]


def test_a_seller_that_the_floor_keeps_out_is_behind_but_not_for_want_of_candidates():
    ranker = ruled(FLOOR).ranker()
    for _ in range(50):
        assert ranker.rank([0, 1, 2, 3, 4, 119], [0.9] * 5 + [0.0], pins={5: 4}) != []
    behind = {one["unit"]: one["lacks_candidates"] for one in ranker.report()["rules"][0]["behind"]}
    assert behind.pop("s19") is False and all(behind.values())


def test_a_new_seller_is_owed_only_from_when_it_came_and_one_that_left_is_owed_nothing():
    ranker, new = ruled(FLOOR).ranker(), [500, 501]
    serve(ranker, stream(1000, seed=1))
    ranker.add(new, ["newcomer"] * 2)
    ranker.remove(np.flatnonzero(SELLER_OF == 19))
    requests = [(np.append(items, new), np.append(scores, [0.05] * 2), None) for items, scores, _ in stream(500, 2)]
    assert 30 <= (np.isin(serve(ranker, requests), new) @ CURVE).sum() <= 45
    assert courses(ranker) == [True] and ranker.report()["catalogue_providers"] == 20
