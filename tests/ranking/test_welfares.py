"""The welfares that come with the package, against their definitions."""

import numpy as np
import pytest

from fairrec_cli.ranking.welfare import WELFARES, unit_weights
from tests.markets import STATED_WELFARES


def test_values_worked_out_on_paper():
    totals, weights = np.array([[4.0, 0, 1, 2, 1, 2]]), np.array([0.5, 0, 0, 0.5, 0, 0])
    assert WELFARES["gini"].value(totals, weights) == pytest.approx(-(-3 - 1 + 2 + 6 + 20) / 60)
    assert WELFARES["worst-off"].value(totals, weights) == pytest.approx(5 * (0 + 0.2 * 1) / 10)
    assert WELFARES["nash"].value(totals, weights) == pytest.approx(np.log(8) / 2)
    assert WELFARES["nash"].value(totals, np.full(6, 1 / 6)) == -np.inf
    by_group = np.array([[1.0, 3], [0, 0], [5, 5], [2, 0]])
    assert WELFARES["independence"].value(by_group[:3], weights) == pytest.approx(-0.25)
    assert WELFARES["independence"].value(by_group, weights) == pytest.approx(-0.75)


@pytest.mark.parametrize("name", STATED_WELFARES)
def test_the_prices_of_a_step_are_tight_at_its_target(name):
    """A target need not have the totals' sum, so this needs the welfare's definition. The contract has the rest."""
    random, welfare = np.random.default_rng(0), WELFARES[name]
    for _ in range(8):
        totals = np.ceil(random.exponential(3, (random.integers(2, 6) if welfare.by_group else 1, 13)))
        weights = unit_weights(random.random(13), 1)
        old, rho = random.normal(0, 0.01, totals.shape), np.exp(random.normal(-4, 2, totals.shape))
        prices = welfare.proximal_step(totals, old, rho, weights)
        target, sums = totals + (prices - old) / rho, totals.sum(axis=1, keepdims=True)
        if name == "independence":
            at_target = -np.abs(target / sums - np.median(target / sums, axis=0)).sum() / 2
        else:
            at_target = welfare.value(target, weights) * (1 if welfare.logarithmic else target.sum() / totals.sum())
        bound = (prices * target).sum() + welfare.conjugate(prices, totals, weights)
        assert at_target == pytest.approx(bound, abs=1e-9)
