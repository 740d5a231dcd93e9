"""A new welfare, setting or metric reaches the ranker with no change to it."""

from dataclasses import dataclass, fields

import numpy as np
import pytest

import fairrec_cli as fr
from fairrec_cli.measure.metrics import ExposureMetrics
from fairrec_cli.ranking.problem import Problem
from fairrec_cli.ranking.welfare import WELFARES, Welfare
from fairrec_cli.ranking.welfare._base import RankedWelfare
from tests.streams import CATALOGUE, CURVE, ITEMS, fitted, seller_totals, serve, solved, stream, utilities


@dataclass(frozen=True)
class Herfindahl(Welfare):
    """Minus the sum of the squared shares, times a constant. It is smooth, and no unit's price is its own alone."""

    size: float = 1.0

    def value(self, totals, weights):
        return -self.size * float(((totals / totals.sum()) ** 2).sum())

    def gradient(self, totals, weights):
        return -self._curvature(totals) * totals

    def proximal_step(self, totals, prices, rho, weights):
        return (prices - rho * totals) / (1 + rho / self._curvature(totals))

    def conjugate(self, prices, totals, weights):
        return float((prices**2).sum() / (2 * self._curvature(totals)))

    def _curvature(self, totals):
        return 2 * self.size / totals.sum() ** 2


@dataclass(frozen=True)
class PoorerHalf(RankedWelfare):
    """Twice the poorer half's share."""

    def rank_prices(self, units, exposure):
        return np.clip(units / 2 - np.arange(units), 0, 1) * 2 / exposure


@pytest.mark.parametrize(
    ("name", "welfare", "provider", "shortfall"),
    [
        ("herfindahl", Herfindahl(tol=1e-5), "seller", 0.005),
        ("herfindahl", Herfindahl(tol=1e-5), None, 0.01),
        ("tiny-herfindahl", Herfindahl(tol=1e-8, size=1e-3), "seller", 0.005),
        ("poorer-half", PoorerHalf(), "seller", 0.02),
    ],
)
def test_a_new_welfare_nearly_reaches_the_batch_optimum(monkeypatch, name, welfare, provider, shortfall):
    monkeypatch.setitem(WELFARES, name, welfare)
    requests, ranker = stream(2000, seed=1), fitted(name, provider=provider, tol=welfare.tol)
    lists = serve(ranker, requests[:1000])
    ranker.save("ranker.npz")
    lists += serve(fr.load_ranker("ranker.npz"), requests[1000:])
    delivered, best = utilities(requests, lists)
    assert delivered.sum() / best.sum() == pytest.approx(0.95, abs=0.001)
    by_item = np.bincount(np.ravel(lists), np.tile(CURVE, len(lists)), ITEMS)
    totals = seller_totals(requests, lists).sum(axis=0) if provider else by_item
    optimum = solved(name, users=2000, seed=1, provider=provider, tol=welfare.tol).record["objective"]
    assert welfare.value(totals[None], None) == pytest.approx(optimum, rel=shortfall)


def test_a_smooth_welfare_prices_added_providers_too(monkeypatch):
    monkeypatch.setitem(WELFARES, "herfindahl", Herfindahl())
    ranker = fitted("herfindahl")
    ranker.add(["new"], ["newcomer"])
    prices = ranker.prices().set_index("item")["add"]
    assert prices["new"] in prices.drop("new").tolist()
    assert ranker.rank(["new", 0], [0.5, 0.1]) == ["new", 0]


def test_the_file_keeps_the_whole_problem():
    ranking = solved("nash-exposure", users=60, merit=0.5, keep_each=0.8, min_relevance=0.01)
    ranking.ranker().save("ranker.npz")
    assert fr.load_ranker("ranker.npz")._fit.problem == Problem(**ranking.record["problem"] | {"rules": ()})


def test_a_lists_floor_is_the_problems(monkeypatch):
    ranker, requests = fitted(keep_utility=0.9), stream(100, seed=1)
    monkeypatch.setattr(Problem, "least_utility", lambda _, best: best - 0.01)
    delivered, best = utilities(requests, serve(ranker, requests))
    assert (best - delivered).max() == pytest.approx(0.01, abs=0.001)


@pytest.mark.parametrize(("provider", "unit"), [("seller", "provider"), (None, "item")])
def test_the_report_has_every_metric_of_exposure_as_evaluate_gives_it(provider, unit):
    ranker = fitted(users=60, provider=provider)
    lists = np.array(serve(ranker, stream(50, seed=1)))
    user, position = np.indices(lists.shape).reshape(2, -1)
    table = {"user": user, "position": position + 1, "item": lists.ravel()}
    report, (record,) = ranker.report(), fr.evaluate(table, item_attributes=CATALOGUE, provider=provider)
    for key in (one.name for one in fields(ExposureMetrics)):
        if unit == "provider" and "item" in key:
            assert report[key] in (None, [])
        else:
            assert report[key] == pytest.approx(record[key], abs=1e-5), key
