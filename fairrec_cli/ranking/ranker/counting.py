"""Add a list that has been shown to the books and to the rates."""

from collections.abc import Callable

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.compiled import bare_kernel, bound, helper
from ..list_rules import ListRules, count_in
from . import books
from .catalogue import Catalogue
from .choosing import Chooser, StatedLimits
from .fit import Fit
from .index import UNKNOWN
from .rates import DecayedRates, record_request
from .request import ANY_ARRAYS, NOTHING, RequestArrays
from .state import State


def counting(fit: Fit, state: State, catalogue: Catalogue, chooser: Chooser) -> Callable[..., None]:
    """Return `_add_up`, for the arguments from `request` on."""
    of_fit = fit.curve, fit.welfare.counts_impact, fit.group_shares, fit.list_total
    tables = state.books.sums[books.COUNTS], state.books.sums[books.UNITS], state.rates
    room = np.empty(len(fit.curve), np.int32), np.empty(len(fit.curve))
    like = ANY_ARRAYS, 0, 0, 0, 0.0, 0.0, 0.0, 0, 0
    return bound(_add_up, *of_fit, catalogue.unit_of_item, chooser.rules, chooser.limits, *tables, *room, like=like)


@bare_kernel
def _add_up(
    curve: Floats,
    counts_impact: bool,
    group_shares: Floats,
    list_total: float,
    unit_of_item: Ints,
    rules: ListRules | None,
    limits: StatedLimits,
    counts: Floats,
    exposure: Floats,
    rates: DecayedRates,
    units: Ints,
    gains: Floats,
    request: RequestArrays,
    candidates: int,
    length: int,
    group: int,
    half_life: float,
    utility: float,
    best: float,
    unknown: int,
    negative: int,
) -> None:
    filled, row = 0, counts[group]
    for position, item in enumerate(request.listed[:length]):
        units[position], filled = unit_of_item[item] if item >= 0 else UNKNOWN, filled + (item != NOTHING)
        gains[position] = curve[position] * (request.listed_relevance[position] if counts_impact else 1.0)
        if item >= 0:
            exposure[group, units[position]] += curve[position]
        elif item == UNKNOWN:
            row[books.OUTSIDE_EXPOSURE] += curve[position]
    row[books.LISTS] += 1
    row[books.SHORT_LISTS] += filled < len(curve)
    row[books.UTILITY] += utility
    row[books.BEST_UTILITY] += best
    row[books.UNKNOWN_ITEMS] += unknown
    row[books.NEGATIVE_SCORES] += negative
    if rules is not None:
        _count_misses(rules, limits, request.listed[:length], row[books.FIRST_MISS :])
    if filled:
        of_group = max(half_life * group_shares[group], 1.0)
        record_request(rates, group, of_group, list_total, request.unit[:candidates], units[:length], gains)


@helper
def _count_misses(rules: ListRules, limits: StatedLimits, shown: Ints, misses: Floats) -> None:
    """Add 1 for each rule that a list misses."""
    strangers = 0
    for item in shown:
        strangers += item == UNKNOWN
        if item >= 0:
            count_in(rules, item, 1)
    for rule, tightest in enumerate(limits.tightest):
        is_missed = strangers > tightest
        for item in shown:
            if item >= 0:
                is_missed |= (
                    rules.in_list[rules.counter[item, rule]] + strangers > limits.most[rules.counter[item, rule]]
                )
        for minimum, counter in enumerate(rules.minimums):
            is_missed |= rules.rule_of_minimum[minimum] == rule and rules.in_list[counter] < limits.least[counter]
        misses[rule] += is_missed
    for item in shown:
        if item >= 0:
            count_in(rules, item, -1)
