"""Prices that follow what has been shown (Usunier, Do and Dohmatob, 2022), for a request's units alone.

A smooth welfare's prices are its gradient at the units' rates x. The others have no one gradient where units tie, as
most do at the optimum. Their prices are `y - rho·x` projected on the welfare's set of prices, where y is the fit's:
the solver's own step. At the fitted rates that gives y back, and a unit that gets ahead of its like loses price.
"""

import math
from collections.abc import Callable

import numpy as np

from ...runtime.arrays import Floats, Ints
from ..welfare import Welfare
from .fit import Fit
from .state import PriceMap, State

Pricing = Callable[[Fit, State, Ints, Floats, int], Floats]
"""Given some units and their rates in one group of users, return their prices for that group."""

_STEP = 0.1
_KNOTS = 128
_REQUESTS_PER_REVIEW = 128


def pricing_for(welfare: Welfare) -> Pricing:
    if welfare.weighted:
        return _by_gradient
    return _by_group if welfare.by_group else _by_standing


def _by_gradient(fit: Fit, state: State, units: Ints, rates: Floats, group: int) -> Floats:
    return fit.welfare.gradient(rates, state.weights.take(units))


def _by_group(fit: Fit, state: State, units: Ints, rates: Floats, group: int) -> Floats:
    """The projection treats each unit by itself, so it needs only these units, and one more for all the rest."""
    shares = fit.group_shares[:, None]
    totals, anchors = np.empty((2, len(shares), len(units) + 1))
    for row, memory in enumerate(state.memories):
        totals[row, :-1] = rates if row == group else memory.rates(units)
    totals[:, -1] = fit.list_total - totals[:, :-1].sum(axis=1)
    anchors[:, :-1], anchors[:, -1] = state.anchors.take(units, axis=1) * _anchoring(fit, state), 0.0
    stiffness = np.full_like(totals, _stiffness(fit, state))
    return fit.welfare.proximal_step(totals * shares, anchors, stiffness, np.ones(len(units) + 1))[group, :-1]


def _by_standing(fit: Fit, state: State, units: Ints, rates: Floats, group: int) -> Floats:
    """The projection is one rising function of each unit's standing, `y - rho·x`, and that function changes slowly."""
    known = state.price_map
    assert known is not None
    standings = state.anchors[0].take(units) * known.anchoring - rates * known.stiffness
    return np.asarray(np.interp(standings, known.standings, known.prices))


def review(fit: Fit, state: State) -> None:
    """Work out the price map again, if the welfare has one, from a sample of the units."""
    state.until_review = _REQUESTS_PER_REVIEW
    if pricing_for(fit.welfare) is not _by_standing:
        return
    sample, memory = state.sample(), state.memories[0]
    anchoring, stiffness = _anchoring(fit, state), _stiffness(fit, state)
    standings = np.sort(state.anchors[0][sample] * anchoring - memory.totals[sample] / memory.requests * stiffness)
    falling = np.arange(len(sample), 0.0, -1.0)[None]
    by_rank = fit.welfare.gradient(falling * (fit.list_total / falling.sum()), state.weights[sample])[0]
    state.price_map = PriceMap(anchoring, stiffness, *project_sorted(standings, by_rank))


def project_sorted(standings: Floats, by_rank: Floats) -> tuple[Floats, Floats]:
    """Project rising standings on the hull of the permutations of rising prices. Return knots of the map.

    The projection takes from the standings the isotonic regression of their excess over the prices. Past `_KNOTS`
    units, neighbours are averaged first. Beyond either end, the map goes on with slope 1 to the most extreme price.
    """
    starts = np.unique(np.linspace(0, len(standings), _KNOTS, endpoint=False).astype(np.intp))
    sizes = np.diff(starts, append=len(standings))
    knots = np.add.reduceat(standings, starts) / sizes
    prices = knots - _isotonic(knots - np.add.reduceat(by_rank, starts) / sizes, sizes)
    below, above = knots[0] - (prices[0] - by_rank[0]), knots[-1] + (by_rank[-1] - prices[-1])
    knots = np.maximum.accumulate(np.concatenate(([below], knots, [above])))
    return knots, np.concatenate((by_rank[:1], prices, by_rank[-1:]))


def _isotonic(values: Floats, weights: Ints) -> Floats:
    """Pool adjacent violators. SciPy has this too, but takes longer to import than a server should wait."""
    pools: list[tuple[float, int, int]] = []
    for mean, weight in zip(values.tolist(), weights.tolist(), strict=True):
        members = 1
        while pools and pools[-1][0] > mean:
            other_mean, other_weight, other_members = pools.pop()
            mean = (mean * weight + other_mean * other_weight) / (weight + other_weight)
            weight, members = weight + other_weight, members + other_members
        pools.append((mean, weight, members))
    means, _, counts = zip(*pools, strict=True)
    return np.repeat(means, counts)


def _stiffness(fit: Fit, state: State) -> float:
    """Return rho. One showing lowers a unit's price by a small share of what a listed item's relevance is worth.

    That share falls as the root of the positions that an average unit has filled, as the steps of online gradient
    methods do. Being relative to the price of utility, it costs no more where the floor is slack.
    """
    span = sum(memory.span for memory in state.memories)
    filled = max(span * len(fit.curve) / state.units, 1.0)
    return _STEP * state.steering.worth / fit.list_total * span / math.sqrt(filled)


def _anchoring(fit: Fit, state: State) -> float:
    """Return the share of the fit's prices to start from. They shrink with the price of utility, to keep their ratio."""
    return state.steering.worth / max(state.steering.worth, fit.utility_price * fit.mean_best)
