"""Prices that follow what has been shown (Usunier, Do and Dohmatob, 2022), for a request's units alone.

A smooth welfare's prices are its gradient at the units' rates x. The others have no one gradient where units tie, as
most do at the optimum. Their prices are `y - rho·x` projected on the welfare's set of prices, which is the solver's
own step. The anchor y is at first the fit's price: at the fitted rates the step gives it back, and a unit that gets
ahead of its like loses price. Anchors then drift toward the prices, so the fit is forgotten as old requests are.
"""

import math
from collections.abc import Callable

import numpy as np

from ...runtime.arrays import Floats, Ints
from ..welfare import Welfare
from .fit import Fit
from .state import PriceRule, State

Pricing = Callable[[Fit, State, Ints, Floats], Floats]
"""Given some units, return their prices. Rates and prices are groups × units if the welfare is by group."""

_STEP = 0.3
_STEP_BY_GROUP = 2.0
_KNOTS = 128
_REQUESTS_PER_REVIEW = 256
_ANCHORS_PER_REVIEW = 2048


def pricing_for(welfare: Welfare) -> Pricing:
    if welfare.logarithmic:
        return _by_gradient
    return _by_group if welfare.by_group else _by_standing


def _by_gradient(fit: Fit, state: State, units: Ints, rates: Floats) -> Floats:
    return fit.welfare.gradient(rates, state.weights.take(units))


def _by_group(fit: Fit, state: State, units: Ints, rates: Floats) -> Floats:
    """The projection treats each unit by itself, so it needs only these units, and one more for all the rest."""
    totals, anchors, stiffness = np.zeros((3, len(rates), len(units) + 1))
    totals[:, :-1], totals[:, -1] = rates, fit.list_total - rates.sum(axis=1)
    totals *= fit.group_shares[:, None]
    anchors[:, :-1] = state.anchors.take(units, axis=1) * state.rule.anchoring
    stiffness += state.rule.stiffness
    return fit.welfare.proximal_step(totals, anchors, stiffness, stiffness[0])[:, :-1]


def _by_standing(fit: Fit, state: State, units: Ints, rates: Floats) -> Floats:
    """The projection is one rising function of each unit's standing, `y - rho·x`, and that function changes slowly."""
    rule = state.rule
    standings = state.anchors[0].take(units) * rule.anchoring - rates * rule.stiffness
    return np.asarray(np.interp(standings, rule.standings, rule.prices))


def all_prices(fit: Fit, state: State, units: Ints) -> Floats:
    """Return the prices of some units for every group, as groups × units."""
    rates = np.array([memory.rates(units) for memory in state.memories])
    return np.atleast_2d(pricing_for(fit.welfare)(fit, state, units, rates if fit.welfare.by_group else rates[0]))


def review(fit: Fit, state: State) -> None:
    """Bring up to date what changes slowly, looking at no more than a fixed number of units."""
    state.until_review = min(_REQUESTS_PER_REVIEW, math.ceil(state.half_life / 4))
    if fit.welfare.logarithmic:
        return
    anchoring = _anchoring(fit, state)
    if fit.welfare.by_group:
        state.rule = PriceRule(anchoring, _STEP_BY_GROUP * _stiffness(fit, state, fit.list_total / state.units))
    else:
        sample, memory = state.sample(), state.memories[0]
        rates = memory.totals[sample] / memory.requests
        stiffness = _STEP * _stiffness(fit, state, float(np.sort(rates)[len(rates) // 4]))  # it is the poor who tie
        falling = np.arange(len(sample), 0.0, -1.0)[None]
        by_rank = fit.welfare.gradient(falling * (fit.list_total / falling.sum()), state.weights[sample])[0]
        standings = np.sort(state.anchors[0][sample] * anchoring - rates * stiffness)
        state.rule = PriceRule(anchoring, stiffness, *project_sorted(standings, by_rank))
    _move_anchors(fit, state)


def _move_anchors(fit: Fit, state: State) -> None:
    """Move the next units' anchors toward their prices, at the pace of forgetting. An absent unit's stays as it is."""
    count = min(_ANCHORS_PER_REVIEW, state.units)
    units = (state.next_anchor + np.arange(count)) % state.units
    state.next_anchor = (state.next_anchor + count) % state.units
    share = 1 - 0.5 ** (state.until_review * state.units / count / state.half_life)
    present = np.any([memory.is_present(units) for memory in state.memories], axis=0)
    change = all_prices(fit, state, units) / state.rule.anchoring - state.anchors[:, units]
    state.anchors[:, units] += np.where(present, share * change, 0.0)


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


def _stiffness(fit: Fit, state: State, rate: float) -> float:
    """Return the scale of rho: one showing lowers a price by a share of what a listed item's relevance is worth.

    That share falls as the root of the positions that a unit of this rate has filled, as the steps of online gradient
    methods do. Being relative to the price of utility, it costs no more where the floor is slack.
    """
    span = sum(memory.span for memory in state.memories)
    filled = max(span * len(fit.curve) * rate / fit.list_total, 1.0)
    return state.steering.worth / fit.list_total * span / math.sqrt(filled)


def _anchoring(fit: Fit, state: State) -> float:
    """Return the factor on the anchors. They shrink with the price of utility, to keep their ratio to it."""
    return state.steering.worth / max(state.steering.worth, fit.utility_price * fit.mean_best)
