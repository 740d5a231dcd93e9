"""The ranker's steps, each against a plain statement of it."""

from itertools import permutations

import numpy as np
import pytest
from scipy.optimize import isotonic_regression

from fairrec_cli.ranking.ranker.catalogue import UNKNOWN, ItemIndex
from fairrec_cli.ranking.ranker.prices import project_sorted
from fairrec_cli.ranking.ranker.serving import choose, top
from fairrec_cli.ranking.ranker.state import DecayedRates


def test_the_index_agrees_with_a_dict_as_it_grows():
    """So many ids overflow some buckets, and adding them makes the table grow several times."""
    units = {f"{number}": number % 97 for number in range(12_000)}
    index = ItemIndex(list(units)[:5], np.arange(5))
    for start in range(5, len(units), 50):
        index.add(list(units)[start : start + 50], list(units.values())[start : start + 50])
    asked = [f"{number}" for number in np.random.default_rng(0).permutation(15_000)]
    for built in index, ItemIndex(list(units), np.array(list(units.values()))):
        assert built.units_of(asked).tolist() == [units.get(item, UNKNOWN) for item in asked]
        assert built.look_up(range(12_000))[0].tolist() == list(units.values())


def test_an_integer_is_only_the_id_that_spells_it_plainly():
    index = ItemIndex(["007", "8", "-9", str(2**70), "٣"], np.arange(5))
    for number, unit in (7, UNKNOWN), (8, 1), (-9, 2), (2**70, 3), (3, UNKNOWN):
        assert index.look_up([number])[0].tolist() == [unit]


@pytest.mark.parametrize("count", [1, 10, 400, 401, 2000])
def test_top_is_the_start_of_a_full_sort(count):
    values = np.random.default_rng(count).random(count)
    assert top(values, min(10, count)).tolist() == np.argsort(-values)[:10].tolist()


@pytest.mark.parametrize("seed", range(40))
def test_a_list_under_a_floor_has_enough_and_no_other_beats_it_on_both_counts(seed):
    random, curve = np.random.default_rng(seed), np.array([1, 0.6, 0.5])
    priced, relevance = random.normal(size=7), random.random(7).round(1 + seed % 2)
    every = np.array(list(permutations(range(7), 3)))
    values, utilities = priced[every] @ curve, relevance[every] @ curve
    needed = utilities.max() * random.choice([0.7, 0.9, 1])
    chosen, utility, wanted = choose(priced, relevance, curve, needed)
    assert utility == pytest.approx(relevance[chosen] @ curve)
    assert utility >= needed - 1e-9
    assert wanted == pytest.approx(utilities[values.argmax()])
    assert values[utilities >= utility - 1e-9].max() == pytest.approx(priced[chosen] @ curve)
    on_the_frontier = utilities[[(values + weight * utilities).argmax() for weight in np.geomspace(1e-4, 1e4, 300)]]
    assert utility <= on_the_frontier[on_the_frontier >= needed - 1e-9].min() + 1e-9


@pytest.mark.parametrize(("units", "tolerance"), [(1, 1e-12), (40, 1e-12), (2000, 0.02)])
@pytest.mark.parametrize("spread", [0.1, 1, 10])
def test_the_price_map_is_the_projection(units, spread, tolerance):
    values, by_rank = np.sort(np.random.default_rng(0).normal(0, spread, units)), np.linspace(-1, 1, units)
    exact = values - isotonic_regression(values - by_rank).x
    assert np.interp(values, *project_sorted(values, by_rank)) == pytest.approx(exact, abs=tolerance)


def test_decayed_rates_are_a_mean_that_halves_as_stated():
    """It runs for so many half-lives that the weights must be scaled down on the way."""
    random, half_life, units = np.random.default_rng(0), 5.0, np.arange(3)
    rates, totals, requests = DecayedRates(np.ones(3), np.zeros(3), 3.0), np.ones(3), 3.0
    for _ in range(6000):
        gains = random.random(3)
        rates.advance(half_life)
        rates.record(units, rates.of(units), units, gains, list_total=3.0)
        totals, requests = totals * 0.5 ** (1 / half_life) + gains, requests * 0.5 ** (1 / half_life) + 1
        assert np.allclose(rates.of(units), totals / requests)
