"""The ranker's steps, each against a plain statement of it."""

import numpy as np
import pytest
from scipy.optimize import isotonic_regression

from fairrec_cli.ranking.ranker.index import UNKNOWN, ItemIndex
from fairrec_cli.ranking.ranker.interpolation import interpolate
from fairrec_cli.ranking.ranker.prices import project_sorted, unit_prices
from fairrec_cli.ranking.ranker.rates import DecayedRates, record_request
from tests.streams import fitted, serve, stream, users_of


def test_the_index_agrees_with_a_dict_as_it_grows():
    place = {f"{number}": number for number in range(12_000)}
    index = ItemIndex(list(place)[:5])
    for start in range(5, len(place), 500):
        index.add(list(place)[start : start + 500])
    asked = [f"{number}" for number in np.random.default_rng(0).permutation(15_000)]
    for built in index, ItemIndex(list(place)):
        assert built.find(asked, distinct=True).item.tolist() == [place.get(item, UNKNOWN) for item in asked]
        assert built.find(range(12_000)).item.tolist() == list(place.values())


def test_an_integer_is_only_the_id_that_spells_it_plainly():
    index = ItemIndex(["007", "8", "-9", str(2**70), "٣", "0", str(-(2**63))])
    for number, item in (7, UNKNOWN), (8, 1), (-9, 2), (9, UNKNOWN), (2**70, 3), (3, UNKNOWN), (0, 5), (-(2**63), 6):
        assert index.find([number]).item.tolist() == [item]


def test_any_text_is_an_id_of_its_own():
    ids = ["a", "b", "a\0b", "a\0", "ab", "寿司", "\udc80"]
    assert ItemIndex(ids).find([*ids[::-1], ""]).item.tolist() == [*range(len(ids))[::-1], UNKNOWN]


@pytest.mark.parametrize("size", [1, 2, 7, 130])
def test_interpolation_is_numpys(size):
    random = np.random.default_rng(size)
    knots, heights, results = np.sort(random.normal(size=size)), random.random(size), np.empty(50 + size)
    values = np.append(random.normal(0, 2, 50), knots)
    interpolate(values, knots, heights, np.empty(len(values), np.int32), results)
    assert results == pytest.approx(np.interp(values, knots, heights))


@pytest.mark.parametrize("groups", [2, 3])
def test_the_prices_by_group_are_the_welfares_own_step(groups):
    users = users_of(stream(300, 0))
    users = tuple(zip(users.user, users.tribe.replace({"c": "abc"[groups - 1]}), strict=True))
    ranker = fitted("independence", users_and_tribes=users)
    serve(ranker, [request for request in stream(300, seed=1, popularity=1) if request[2] != "c"])
    fit, state, units = ranker._fit, ranker._state, np.arange(20)
    totals = state.rates.of(units) * fit.group_shares[:, None]
    totals = np.column_stack((totals, fit.list_total * fit.group_shares - totals.sum(axis=1)))
    anchors = np.pad(state.anchors, ((0, 0), (0, 1))) * state.step.anchor_scale
    expected = fit.welfare.proximal_step(totals, anchors, np.full_like(totals, state.step.rho), None)[:, :-1]
    assert len(expected) == groups and unit_prices(fit, state, state.rates, units) == pytest.approx(expected)


@pytest.mark.parametrize(("units", "tolerance"), [(1, 1e-12), (40, 1e-12), (2000, 0.02)])
@pytest.mark.parametrize("spread", [0.1, 1, 10])
def test_the_price_map_is_the_projection(units, spread, tolerance):
    values, by_rank = np.sort(np.random.default_rng(0).normal(0, spread, units)), np.linspace(-1, 1, units)
    exact = values - isotonic_regression(values - by_rank).x
    assert np.interp(values, *project_sorted(values, by_rank)) == pytest.approx(exact, abs=tolerance)


def test_decayed_rates_are_a_mean_that_halves_as_stated():
    """It runs for so many half-lives that the weights must be scaled down on the way."""
    random, half_life, units = np.random.default_rng(0), 5.0, np.arange(3)
    rates, totals, requests = (
        DecayedRates(np.ones((1, 3)), np.zeros((1, 3)), np.full(1, 3.0), np.ones(1)),
        np.ones(3),
        3.0,
    )
    for _ in range(2000):
        gains = random.random(3)
        record_request(rates, 0, half_life, 3.0, units, units, gains)
        totals, requests = totals * 0.5 ** (1 / half_life) + gains, requests * 0.5 ** (1 / half_life) + 1
        assert np.allclose(rates.of(units), totals / requests)
