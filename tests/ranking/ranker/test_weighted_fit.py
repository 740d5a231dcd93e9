"""A fit is per request, so it goes by the sum of the users' weights, whatever their scale."""

from dataclasses import replace

import numpy as np
import pytest

from fairrec_cli.api.rerank import Ranker
from fairrec_cli.ranking.ranker.fit import make_fit
from fairrec_cli.ranking.ranker.state import starting_state
from fairrec_cli.ranking.solve.solution import Prices
from tests.markets import awkward_case

WEIGHT = np.array([0, 1, 0, 2, 5, 0, 1, 3, 0.0])
"""Of three groups that take the users in turn, the last has no weight."""


def weighted_fit(welfare, weight):
    """Return the fit of some invented exposure, whose totals are weighted sums and whose prices are the gradient."""
    case = awkward_case("plain").with_groups(3).asking(welfare=welfare, exposure="log", keep_utility=0.9, keep_each=0)
    market, function = case.market, case.problem.welfare_function
    market = replace(market, population=replace(market.population, weight=weight))
    shown = np.random.default_rng(0).dirichlet(np.ones(market.items), market.users) * case.curve.sum()
    rows = np.eye(3)[case.user_group.codes].T if function.by_group else np.ones((1, market.users))
    totals, unit_weights = rows @ (weight[:, None] * shown), np.full(market.items, 1 / market.items)
    prices = Prices(function.gradient(totals, unit_weights), 0.3 / weight.sum(), totals, unit_weights)
    return make_fit(case.problem, prices, market, 1.5 * weight.sum(), np.ones(market.items))


def served(fit):
    ranker, random = Ranker(fit, starting_state(fit)), np.random.default_rng(1)
    groups = fit.groups or [None]
    return [
        list(ranker.rank(fit.items, random.random(len(fit.items)), group=groups[request % len(groups)]))
        for request in range(300)
    ]


@pytest.mark.parametrize("welfare", ["nash", "nash-exposure", "gini", "worst-off", "independence"])
def test_the_scale_of_the_weights_changes_no_list(welfare):
    fit = weighted_fit(welfare, WEIGHT)
    assert served(fit) == served(weighted_fit(welfare, WEIGHT * 1024)) == served(weighted_fit(welfare, WEIGHT / 1024))
    assert fit.rates.sum(axis=1) == pytest.approx(fit.curve.sum())
    assert (fit.mean_best, fit.utility_price) == pytest.approx((1.5, 0.3))


def test_the_fit_counts_as_its_effective_number_of_users_and_groups_go_by_weight():
    fit = weighted_fit("independence", WEIGHT)
    assert fit.users.sum() == pytest.approx(12**2 / 40)
    assert (fit.groups, fit.group_shares.tolist()) == (["0", "1"], pytest.approx([3 / 12, 9 / 12]))
    assert weighted_fit("gini", np.full(9, 7.0)).users == pytest.approx([9])
