"""Serve one request: price its candidates, choose the best list that has enough utility, and count that list.

Here a list is an array of places among the candidates.
"""

import numpy as np

from ...measure.totals import Totals
from ...runtime.arrays import Floats, Ints, Mask
from .catalogue import UNKNOWN
from .fit import Fit
from .prices import refresh_if_due, unit_prices
from .request import Request
from .state import State

_SORTED_WHOLE = 400
_MOST_STEPS = 40
_ROUNDING = 1e-12


def serve(fit: Fit, state: State, request: Request, units: Ints, unknown: int, group: int) -> Ints:
    """Return a request's list, and bring the state up to date.

    Args:
        units: The unit of each of the request's candidates, including those that may not be shown.
        unknown: How many of those are UNKNOWN.
        group: The place of the user's group among the fit's, or 0 if it has none.
    """
    if request.places is not None:
        units = units[request.places]
    if not len(units):
        _count(state.books.totals, group, request, 0.0, unknown, fit.problem.positions)
        return units
    refresh_if_due(fit, state)
    state.until_refresh -= 1
    state.rates[group].advance(max(state.half_life * fit.group_shares.item(group), 1.0))

    relevance, curve, best = request.relevance, request.curve, request.best
    stream_floor, least = fit.problem.keep_utility or 0.0, fit.problem.least_utility(best)
    needed = max(least, state.budget.needed(stream_floor, best))
    known = units != UNKNOWN if unknown else None
    offered = units if known is None else units[known]
    rates = state.rates_of(offered)
    if known is None:
        chosen, utility, wanted = choose(_priced(fit, state, units, rates, relevance, group), relevance, curve, needed)
        shown, exposure = chosen, curve
    else:
        priced = _priced(fit, state, offered, rates, relevance[known], group)
        chosen, utility, wanted = _choose_around_unknown(priced, relevance, curve, needed, known)
        shown, exposure = chosen[known[chosen]], curve[known[chosen]]

    shown_units, totals = units[shown], state.books.totals
    gains = exposure * relevance[shown] if fit.welfare.counts_impact else exposure
    state.rates[group].record(offered, rates[group], shown_units, gains, fit.list_total)
    if best:
        wanted = utility if needed == least else max(wanted, least)
        state.budget.record(stream_floor, best, wanted, utility, state.half_life)
    np.add.at(totals.exposure[group], shown_units, exposure)
    _count(totals, group, request, utility, unknown, fit.problem.positions)
    return chosen if request.places is None else request.places[chosen]


def _priced(fit: Fit, state: State, units: Ints, rates: Floats, relevance: Floats, group: int) -> Floats:
    """Return `t·r + c·y`, where c is r if the welfare counts impact and 1 if it counts exposure."""
    prices: Floats = unit_prices(fit, state, units, rates)[group]
    if fit.welfare.counts_impact:
        return relevance * (prices + state.budget.price)
    return relevance * state.budget.price + prices


def _count(totals: Totals, group: int, request: Request, utility: float, unknown: int, positions: int) -> None:
    """Add a list to those of the totals that are not by unit."""
    totals.lists[group] += 1
    totals.utility[group] += utility
    totals.best_utility[group] += request.best
    if request.best and utility / request.best < totals.least_kept[group]:
        totals.least_kept[group] = utility / request.best
    if len(request.curve) < positions:
        (totals.short_lists if len(request.curve) else totals.users_without_list)[group] += 1
    if unknown or request.negative:
        totals.unknown_items[group] += unknown
        totals.negative_scores[group] += request.negative


def top(values: Floats, count: int) -> Ints:
    """Return the places of the highest values, from the highest down."""
    if len(values) <= max(_SORTED_WHOLE, count):
        return values.argsort()[: -count - 1 : -1]
    highest = values.argpartition(-count)[-count:]
    return highest[values[highest].argsort()[::-1]]


def choose(priced: Floats, relevance: Floats, curve: Floats, needed: float) -> tuple[Ints, float, float]:
    """Return the top list by `priced + λ·relevance`, for the least λ ≥ 0 that gives the needed utility.

    Also return that list's utility, and the utility at λ = 0. The curve is no longer than the candidates.
    """
    chosen = top(priced, len(curve))
    wanted = float(relevance[chosen].dot(curve))
    if wanted >= needed * (1 - _ROUNDING):
        return chosen, wanted, wanted
    most_useful = top(relevance, len(curve))
    # A candidate that a whole list beats on both counts is in no top list, whatever λ is.
    near = ((priced >= priced[most_useful].min()) & (relevance >= relevance[chosen].min())).nonzero()[0]
    found = _search(np.array((priced[near], relevance[near])), curve, needed)
    return near[found], float(relevance[near[found]].dot(curve)), wanted


def _search(values: Floats, curve: Floats, needed: float) -> Ints:
    """Find the least λ by cutting planes, given the priced relevance and the relevance as two rows.

    A list's value is a line in λ. Keep one list that falls short and one that has enough. Where their lines cross,
    either a better list replaces one of them, or none is better and the one with enough is the answer.
    """
    short, enough = top(values[0], len(curve)), top(values[1], len(curve))
    short_value, short_utility = values.take(short, axis=1).dot(curve).tolist()
    enough_value, enough_utility = values.take(enough, axis=1).dot(curve).tolist()
    for _ in range(_MOST_STEPS):
        if enough_utility <= short_utility:
            break
        crossing = max(short_value - enough_value, 0.0) / (enough_utility - short_utility)
        between = top(values[0] + crossing * values[1], len(curve))
        value, utility = values.take(between, axis=1).dot(curve).tolist()
        if value - enough_value + crossing * (utility - enough_utility) <= _ROUNDING * (
            abs(value) + crossing * utility
        ):
            break
        if utility >= needed * (1 - _ROUNDING):
            enough, enough_value, enough_utility = between, value, utility
        else:
            short_value, short_utility = value, utility
    return enough


def _choose_around_unknown(
    priced: Floats, relevance: Floats, curve: Floats, needed: float, known: Mask
) -> tuple[Ints, float, float]:
    """As `choose`, with prices for the known candidates alone. The others keep their places by relevance."""
    chosen = top(relevance, len(curve)).copy()
    free = known[chosen]
    fixed = float(relevance[chosen[~free]].dot(curve[~free]))
    if not free.any():
        return chosen, fixed, fixed
    places = known.nonzero()[0]
    found, utility, wanted = choose(priced, relevance[places], curve[free], needed - fixed)
    chosen[free] = places[found]
    return chosen, fixed + utility, fixed + wanted
