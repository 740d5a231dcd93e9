"""What a ranker delivers over a stream, measured from its lists alone."""

import numpy as np
import pytest

from tests.streams import (
    ITEMS,
    SELLER_OF,
    WELFARE_NAMES,
    fitted,
    gini,
    objective,
    seller_totals,
    serve,
    solved,
    stream,
    utilities,
)


def codes_logged(caplog):
    return [record.notice.code for record in caplog.records if hasattr(record, "notice")]


@pytest.mark.parametrize("welfare", WELFARE_NAMES)
@pytest.mark.parametrize("keep_each", [0, 0.9])
def test_new_users_get_the_floor_and_nearly_the_optimum(request, welfare, keep_each):
    requests, ranker = stream(2000, seed=1), fitted(welfare, keep_each=keep_each)
    lists = serve(ranker, requests)
    delivered, best = utilities(requests, lists)
    assert (delivered.cumsum() >= 0.9475 * best.cumsum() - 1e-9).all()
    assert delivered.sum() >= 0.949 * best.sum()
    hindsight = solved(welfare, users=2000, seed=1, keep_each=keep_each).record
    assert objective(welfare, requests, lists) <= hindsight["upper_bound"] + 1e-6

    report, totals = ranker.report(), seller_totals(requests, lists)
    assert report["requests"] == 2000
    assert report["utility_kept"] == pytest.approx(delivered.sum() / best.sum())
    assert report["least_kept"] == pytest.approx((delivered / best).min())
    assert report["provider_gini"] == pytest.approx(gini(totals.sum(axis=0)))
    assert report["worst_off_share"] == pytest.approx(objective("worst-off", requests, lists) / 5)
    if welfare == "independence":
        shares = totals / totals.sum(axis=1, keepdims=True)
        assert report["dependence"] == pytest.approx(np.abs(shares[:, None] - shares).sum(axis=2).max() / 2)
        first = np.array([group == "a" for *_, group in requests])
        assert report["user_groups"][0]["utility_kept"] == pytest.approx(delivered[first].sum() / best[first].sum())

    # Rounding differs by processor and takes a stream another way. Over six streams, these fell short by at most 0.023
    # and 0.014, and the others by 0.007.
    shortfall = {"worst-off": 0.03, "independence": 0.02}.get(welfare, 0.01)
    assert objective(welfare, requests, lists) >= hindsight["objective"] - shortfall


@pytest.mark.parametrize("welfare", WELFARE_NAMES)
@pytest.mark.parametrize(
    ("settings", "least"), [({"keep_utility": 0, "keep_each": 0.98}, 0.98), ({"keep_utility": 1}, 1)]
)
def test_every_single_list_keeps_its_floor(welfare, settings, least):
    requests = stream(150, seed=1)
    delivered, best = utilities(requests, serve(fitted(welfare, users=60, **settings), requests))
    assert least - 1e-9 <= (delivered / best).min() < least + 0.005


@pytest.mark.parametrize("welfare", WELFARE_NAMES)
def test_by_default_a_ranker_starts_from_the_policy_and_keeps_the_usual_floor_on_every_list(welfare):
    ranking, requests = solved(welfare, users=60, keep_utility=None, keep_each=None, policy=None), stream(150, seed=1)
    lists = serve(ranking.ranker(), requests)
    delivered, best = utilities(requests, lists)
    assert ranking.record["problem"]["whole_lists"] and (delivered / best).min() >= 0.9 - 1e-9
    assert lists == serve(fitted(welfare, users=60, keep_each=0.9), requests)


def test_a_slack_floor_is_not_spent_for_nothing():
    ranker = fitted("independence", keep_utility=0.5)
    serve(ranker, stream(1500, seed=1))
    assert ranker.report()["utility_kept"] > 0.93
    assert ranker.report()["dependence"] < 0.04


@pytest.mark.parametrize("welfare", WELFARE_NAMES)
def test_it_regains_its_fairness_after_popularity_shifts(welfare):
    ranker, after = fitted(welfare), stream(3500, seed=2, popularity=1)
    ranker.half_life = 500
    serve(ranker, stream(500, seed=1))
    lists = serve(ranker, after)
    delivered, best = utilities(after[:300], lists[:300])
    assert delivered.sum() >= 0.945 * best.sum()
    refitted = serve(fitted(welfare, popularity=1), after[2000:])
    assert objective(welfare, after[2000:], lists[2000:]) >= objective(welfare, after[2000:], refitted) - 0.03


@pytest.mark.parametrize("scale", [0.01, 100])
def test_scores_on_another_scale_keep_the_floor_and_are_warned_of(scale, caplog):
    requests = [(items, scores * scale, group) for items, scores, group in stream(3500, seed=1)]
    lists = serve(fitted(), requests)
    delivered, best = utilities(requests, lists)
    assert (delivered.cumsum() >= 0.9475 * best.cumsum() - 1e-9).all()
    assert 0.94 < delivered[-500:].sum() / best[-500:].sum() < 0.96
    assert codes_logged(caplog).count("scores-changed-scale") == 1


def test_a_long_spell_without_choice_does_not_wind_the_price_of_utility_up():
    ranker, requests = fitted(), stream(600, seed=2)
    serve(ranker, [(items[:1], scores[:1] * 5, group) for items, scores, group in stream(3000, seed=1)])
    delivered, best = utilities(requests, serve(ranker, requests))
    assert delivered.sum() >= 0.94 * best.sum()
    assert delivered[300:].sum() >= 0.945 * best[300:].sum()


@pytest.mark.parametrize("welfare", WELFARE_NAMES)
def test_a_provider_that_was_absent_for_long_does_not_flood_the_lists(welfare):
    ranker, back = fitted(welfare), stream(100, seed=3)
    ranker.half_life = 300
    usual = seller_totals(back, serve(fitted(welfare), back))[:, 0].sum()
    away = [(items[kept := SELLER_OF[items] != 0], scores[kept], group) for items, scores, group in stream(2000, 2)]
    serve(ranker, away)
    assert seller_totals(back, serve(ranker, back))[:, 0].sum() <= 1.5 * usual


@pytest.mark.parametrize("welfare", ["nash", "nash-exposure", "gini", "worst-off"])
def test_a_new_provider_is_shown_and_does_not_flood_the_lists(welfare):
    """It has as many listings among the candidates as an average seller, and of the same quality."""
    ranker, new = fitted(welfare), np.arange(ITEMS, ITEMS + 3)
    ranker.add(new, ["newcomer"] * 3)
    serve(ranker, stream(1000, seed=1))
    lists = serve(ranker, [(np.append(new, items[3:]), scores, group) for items, scores, group in stream(200, 2)])
    assert 0.02 < np.isin(lists, new).mean() < 0.1
    assert ranker.report()["unknown_items"] == 0


def test_an_unknown_item_keeps_the_place_that_its_score_gives_it(caplog):
    ranker, moved = fitted(keep_utility=0.8, keep_each=0.7), 0
    requests = [(np.append([900, 901], items[2:]), scores, group) for items, scores, group in stream(200, seed=1)]
    lists = serve(ranker, requests)
    for (items, scores, _), shown in zip(requests, lists, strict=True):
        plain = items[np.argsort(-scores)[:5]]
        assert np.where(plain >= 900, plain, 0).tolist() == [item if item >= 900 else 0 for item in shown]
        moved += shown != plain.tolist()
    delivered, best = utilities(requests, lists)
    assert moved > 150
    assert (delivered / best).min() >= 0.7 - 1e-9
    assert ranker.report()["unknown_items"] == 400
    assert codes_logged(caplog).count("unknown-candidates") == 1


@pytest.mark.parametrize("welfare", WELFARE_NAMES)
def test_the_table_of_prices_gives_the_next_list(welfare):
    ranker, requests = fitted(welfare), stream(330, seed=1)
    serve(ranker, requests[:300])
    same = 0
    for items, scores, group in requests[300:]:
        table = ranker.prices()
        table = (table[table.group == group] if "group" in table else table).set_index("item").loc[items.astype(str)]
        by_table = items[np.argsort(-(scores * table["multiply"] + table["add"]).to_numpy())[:5]].tolist()
        same += serve(ranker, [(items, scores, group)]) == [by_table]
    assert same >= 29  # the floor may overrule the prices
