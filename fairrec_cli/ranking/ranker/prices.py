"""The units' prices, which follow what has been shown (Usunier, Do and Dohmatob, 2022).

A smooth welfare's prices are its gradient at the units' rates x. Ranked welfares and those by group have no one
gradient where units tie, as most do at the optimum. Their prices are `y - rho·x` projected on the welfare's set of
prices, which is the solver's own step. The anchor y is at first the fit's price: at the fitted rates the step gives it
back, and a unit that gets ahead of its like loses price. Anchors then drift toward the prices, so the fit is forgotten
as old requests are.
"""

import math
from collections.abc import Callable

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.compiled import bare_kernel, bound, helper
from .fit import Fit
from .interpolation import interpolate
from .rates import DecayedRates, HeldLists, priced_rate
from .state import PriceStep, State

_RHO_BY_RANK = 0.3
_RHO_BY_GROUP = 2.0
_KNOTS = 128
_REQUESTS_PER_REFRESH = 256
_ANCHORS_PER_REFRESH = 2048


def pricing(fit: Fit, state: State, rates: DecayedRates, held: HeldLists) -> Callable[[Ints, int, Ints, Floats], None]:
    """Return the function that prices units at these rates, until the next refresh or the next new unit.

    It takes the units as int32, how many of them to price, as much room for its own use, and groups × units to fill.
    A unit that is below 0 gets no price.
    """
    step, like = state.step, (np.empty(0, np.int32), 0, np.empty(0, np.int32), np.empty((1, 1)))
    stepping = state.anchors, float(step.anchor_scale), float(step.rho)

    def by_whole_gradient(units: Ints, count: int, _: Ints, prices: Floats) -> None:
        """Ask the welfare as the solver would: about all units, with the totals of as much weight as the fit had."""
        weight = fit.users * fit.weight_per_user
        spans, now = rates.spans()[:, None], rates.of(np.arange(state.units))
        now = (now * spans + held.totals.clip(min=0)) / (spans + held.lists[:, None])
        gradient = fit.welfare.gradient(now * weight[:, None], state.weights)
        prices[:, :count] = gradient.take(units[:count], axis=1) * weight.sum()

    match fit.pricing:
        case "own gradient":
            return bound(_by_own_gradient, rates, held, state.weights, like=like)
        case "rank":
            return bound(_by_rank, rates, held, *stepping, step.knots, step.prices, like=like)
        case "group":
            return bound(_by_group, rates, held, *stepping, fit.group_shares, fit.list_total, like=like)
        case "whole gradient":
            return by_whole_gradient
    return lambda *_: None


def unit_prices(fit: Fit, state: State, rates: DecayedRates, units: Ints) -> Floats:
    """Return the prices of some units at these rates, as groups × those units."""
    prices = np.zeros((len(rates.requests), len(units)))
    fill = pricing(fit, state, rates, HeldLists(np.zeros((1, 1)), np.zeros(len(prices))))
    fill(units.astype(np.int32), len(units), np.empty(len(units), np.int32), prices)
    return prices


@bare_kernel
def _by_own_gradient(
    rates: DecayedRates, held: HeldLists, weights: Floats, units: Ints, count: int, _: Ints, prices: Floats
) -> None:
    """`Nash.gradient`."""
    for place, unit in enumerate(units[:count]):
        prices[0, place] = weights[np.uint32(unit)] / priced_rate(rates, held, 0, unit) if unit >= 0 else 0.0


@bare_kernel
def _by_rank(
    rates: DecayedRates,
    held: HeldLists,
    anchors: Floats,
    anchor_scale: float,
    rho: float,
    knots: Floats,
    projected: Floats,
    units: Ints,
    count: int,
    room: Ints,
    prices: Floats,
) -> None:
    """The projection is one rising function of each unit's `y - rho·x`, and that function changes slowly."""
    row = prices[0, :count]
    for place, unit in enumerate(units[:count]):
        row[place] = (
            anchors[0, np.uint32(unit)] * anchor_scale - priced_rate(rates, held, 0, unit) * rho if unit >= 0 else 0.0
        )
    interpolate(row, knots, projected, room, row)


@bare_kernel
def _by_group(
    rates: DecayedRates,
    held: HeldLists,
    anchors: Floats,
    anchor_scale: float,
    rho: float,
    shares: Floats,
    list_total: float,
    units: Ints,
    count: int,
    _: Ints,
    prices: Floats,
) -> None:
    """`Independence.proximal_step`, which treats each unit by itself, and so needs only these."""
    for group, share in enumerate(shares):
        for place, unit in enumerate(units[:count]):
            prices[group, place] = 0.0
            if unit >= 0:
                stepped = anchors[group, np.uint32(unit)] * anchor_scale - rho * share * priced_rate(
                    rates, held, group, unit
                )
                prices[group, place] = stepped * share * list_total
    for place in range(count):
        shift = _balancing_shift(prices, place, shares)
        for group, share in enumerate(shares):
            prices[group, place] = min(max(prices[group, place] + share**2 * shift, -0.5), 0.5) / (share * list_total)


@helper
def _balancing_shift(start: Floats, column: int, shares: Floats) -> float:
    """Return the c at which a column of `clip(start + share²·c, -½, ½)` adds up to 0, as `clip_to_sum` does."""
    if len(shares) == 2:  # what one clips, so does the other
        return float(-(start[0, column] + start[1, column]) / (shares[0] ** 2 + shares[1] ** 2))
    low, high, at_low, at_high = -np.inf, np.inf, 0.0, 0.0
    for side in range(2 * len(shares)):
        corner = (side % 2 - 0.5 - start[side // 2, column]) / shares[side // 2] ** 2
        if low < corner < high:
            total = 0.0
            for group, share in enumerate(shares):
                total += min(max(start[group, column] + share**2 * corner, -0.5), 0.5)
            if total < 0:
                low, at_low = corner, total
            else:
                high, at_high = corner, total
    return low - (high - low) * at_low / (at_high - at_low)


def refresh(fit: Fit, state: State) -> None:
    """Bring up to date what changes slowly, looking at no more than a fixed number of units."""
    state.until_refresh = min(_REQUESTS_PER_REFRESH, math.ceil(state.half_life / 4))
    state.books.mark_if_due(state.half_life)
    if fit.pricing == "group":
        rho = _RHO_BY_GROUP * _rho_at(fit.list_total / state.units, fit, state)
        state.step = PriceStep(_anchor_scale(fit, state), rho)
    elif fit.pricing == "rank":
        state.step = _ranked_step(fit, state)
    else:
        return  # a gradient has neither a step nor anchors
    _move_anchors(fit, state)


def _ranked_step(fit: Fit, state: State) -> PriceStep:
    """Estimate the projection from a sample of the units."""
    sample, anchor_scale = state.sample(), _anchor_scale(fit, state)
    rates = state.rates.totals[0, sample] / state.rates.requests[0]
    rho = _RHO_BY_RANK * _rho_at(float(np.sort(rates)[len(rates) // 4]), fit, state)  # it is the poor who tie
    falling = np.arange(len(sample), 0.0, -1.0)[None]
    by_rank = fit.welfare.gradient(falling * (fit.list_total / falling.sum()), state.weights[sample])[0]
    unprojected = np.sort(state.anchors[0][sample] * anchor_scale - rates * rho)
    return PriceStep(anchor_scale, rho, *project_sorted(unprojected, by_rank))


def _rho_at(rate: float, fit: Fit, state: State) -> float:
    """Return the scale of rho: one showing lowers a price by a share of the price of a listed item's relevance.

    That share falls as the root of the positions that a unit of this rate has filled, as the steps of online gradient
    methods do. Being relative to the price of utility, it costs no more where the floor is slack.
    """
    span = float(state.rates.spans().sum())
    filled = max(span * len(fit.curve) * rate / fit.list_total, 1.0)
    return state.budget.list_price / fit.list_total * span / math.sqrt(filled)


def _anchor_scale(fit: Fit, state: State) -> float:
    """Return the factor on the anchors. They shrink with the price of utility, to keep their ratio to it."""
    return state.budget.list_price / max(state.budget.list_price, fit.utility_price * fit.mean_best)


def _move_anchors(fit: Fit, state: State) -> None:
    """Move the next units' anchors toward their prices, at the pace of forgetting. An absent unit's stays as it is."""
    count = min(_ANCHORS_PER_REFRESH, state.units)
    units = (state.next_anchor + np.arange(count)) % state.units
    state.next_anchor = (state.next_anchor + count) % state.units
    share = 1 - 0.5 ** (state.until_refresh * state.units / count / state.half_life)
    change = unit_prices(fit, state, state.rates, units) / state.step.anchor_scale - state.anchors[:, units]
    state.anchors[:, units] += np.where(state.rates.is_present(units), share * change, 0.0)


def project_sorted(values: Floats, by_rank: Floats) -> tuple[Floats, Floats]:
    """Project rising values on the hull of the permutations of rising prices. Return knots of the map.

    The projection takes from the values the isotonic regression of their excess over the prices. Past `_KNOTS`
    units, neighbours are averaged first. Beyond either end, the map goes on with slope 1 to the most extreme price.
    """
    starts = np.unique(np.linspace(0, len(values), _KNOTS, endpoint=False).astype(np.intp))
    sizes = np.diff(starts, append=len(values))
    knots = np.add.reduceat(values, starts) / sizes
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
