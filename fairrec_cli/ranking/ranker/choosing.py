"""Choose one request's list with the batch's `best_list`, around its pins and the items that the catalogue lacks.

An item that the catalogue lacks, a *stranger*, has no price, so it keeps the place that its score gives it. It could be
any seller's, so it counts toward every cap and toward no minimum, as it does in `evaluate`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...measure.rules import Quota
from ...runtime.arrays import Floats, Ints
from ...runtime.compiled import bare_kernel, helper
from ...runtime.errors import FairrecError
from ..best_list import Choice, Top, best_list, insert
from ..list_rules import (
    BRANCHES_FOR_A_REFERENCE,
    BRANCHES_IN_A_ROUND,
    ListRules,
    count_in,
    fits,
    gather_offers,
    is_worth_offering,
    list_rules,
    most_useful_obedient,
    offer,
)
from ..problem import ROUNDING
from .index import UNKNOWN
from .request import Request

_NO_ITEMS: Ints = np.empty(0, np.int32)


class FixedItem(NamedTuple):
    """A pin or a stranger."""

    position: int
    item: int
    relevance: float
    id: object


class Frame(NamedTuple):
    """What is settled of a list before any price counts: its fixed items, its length and its most useful form."""

    fixed: Sequence[FixedItem]
    pinned: Ints
    """Those of them that the catalogue has."""
    curve: Floats
    """The attention of the other positions that can be filled."""
    order: Ints
    """The places of the candidates for those, starting with the most useful list."""
    need: Ints
    """Each minimum, or as much of it as these candidates can fill."""
    fixed_utility: float
    best: float


class _Limits(NamedTuple):
    """The limits of each counter as the rules state them. Those in `ListRules` are for the request in hand."""

    least: Ints
    most: Ints
    tightest: Floats
    """For each rule, the smallest cap of any unit."""


class Chooser:
    """The rules that hold in every list, with room for one request at a time."""

    def __init__(self, quotas: Sequence[Quota], curve: Floats) -> None:
        self._curve, self._top, self._chosen = curve, Top.with_room(len(curve)), np.empty(len(curve), np.int32)
        self._rules = self._hasty_rules = self._limits = None
        self._need = _NO_ITEMS
        if quotas:
            self._rules = rules = list_rules(quotas, len(quotas[0].unit.codes), len(curve), BRANCHES_FOR_A_REFERENCE)
            self._hasty_rules = rules._replace(most_branches=BRANCHES_IN_A_ROUND)
            self._limits = _Limits(rules.least.copy(), rules.most.copy(), np.array([one.most.min() for one in quotas]))
            self._need = rules.least[rules.minimums]

    def frame(self, request: Request, pins: Sequence[FixedItem], ids: Sequence[object]) -> Frame:
        """Return the frame of the most useful list. Under rules, it holds as many strangers as make it best."""
        strangers = self._strangers(request, pins, ids) if request.unknown else ()
        if self._rules is None or not strangers:
            frame = self._frame(request, [*pins, *strangers])
        else:
            frames = (self._frame(request, [*pins, *strangers[:count]]) for count in range(len(strangers) + 1))
            frame = max(filter(None, frames), key=_merit, default=None)
        if frame is None:
            advice = " An item that the catalogue lacks counts toward every cap, so add it first."
            raise FairrecError(
                f"The pins {[pin.id for pin in pins]!r:.200} pass a cap of the rules. Pin other items."
                + advice * any(pin.item == UNKNOWN for pin in pins)
            )
        return frame

    def _strangers(self, request: Request, pins: Sequence[FixedItem], ids: Sequence[object]) -> list[FixedItem]:
        """Return those among the most relevant candidates, at the free positions that a plain sort gives them."""
        free = sorted(set(range(len(self._curve))) - {pin.position for pin in pins})
        places = np.argsort(-request.relevance, kind="stable")[: len(free)].tolist()
        return [
            FixedItem(position, UNKNOWN, request.relevance.item(place), ids[place])
            for position, place in zip(free, places, strict=False)
            if request.item[place] == UNKNOWN and request.relevance[place] >= 0
        ]

    def _frame(self, request: Request, fixed: list[FixedItem]) -> Frame | None:
        """Return None if the fixed items pass a cap."""
        curve, pinned, need = self._curve, _NO_ITEMS, self._need.copy() if self._rules else _NO_ITEMS
        if fixed:
            free = sorted(set(range(len(curve))) - {one.position for one in fixed})
            curve, pinned = curve[free], np.array([one.item for one in fixed if one.item != UNKNOWN], np.int32)
        order = np.empty(len(request.item), np.int32)
        count, size, best = _most_useful(
            *(request.item, request.unit, request.relevance, pinned, len(fixed) - len(pinned), self._curve, curve),
            *(self._rules, self._limits, need, order, *self._top),
        )
        if size < 0:
            return None
        if not fixed:
            return Frame(fixed, pinned, curve[:size], order[:count], need, 0.0, best)
        # A list has no gaps. So where too few candidates come before a fixed item, it moves up.
        filled = sorted([*free[:size], *(one.position for one in fixed)])
        fixed = sorted(
            (one._replace(position=filled.index(one.position)) for one in fixed), key=lambda one: one.position
        )
        curve = self._curve[[filled.index(position) for position in free[:size]]]
        of_fixed = sum(self._curve.item(one.position) * one.relevance for one in fixed)
        best = of_fixed + float(curve.dot(request.relevance[order[:size]]))
        return Frame(fixed, pinned, curve, order[:count], need, of_fixed, best)

    def choose(self, request: Request, frame: Frame, gain: Floats, least: float) -> tuple[Ints, float]:
        """Return the places of the candidates that fill the frame best, and the utility, which is `least` or more."""
        chosen, least = self._chosen[: len(frame.curve)], least * (1 - ROUNDING) - frame.fixed_utility
        utility = _choose(
            *(request.item, gain, request.relevance, frame.order, frame.pinned, len(frame.fixed) - len(frame.pinned)),
            *(frame.curve, least, self._hasty_rules, self._limits, frame.need, chosen, *self._top),
        )
        return chosen, frame.fixed_utility + utility

    def count_misses(self, shown: Ints, misses: Floats) -> None:
        """Add 1 for each rule that a list misses, given its items. Any that are below UNKNOWN stand for none."""
        if self._rules:
            _count_misses(shown, self._rules, self._limits, misses)


def _merit(frame: Frame) -> tuple[int, int, float]:
    return int(frame.need.sum()), len(frame.fixed) + len(frame.curve), frame.best


@helper
def _lower_caps(rules: ListRules, limits: _Limits, items: Ints, strangers: int) -> None:
    for item in items:
        for rule in range(rules.counter.shape[1] if item >= 0 else 0):
            rules.most[rules.counter[item, rule]] = limits.most[rules.counter[item, rule]] - strangers


@helper
def _set_fixed(rules: ListRules, limits: _Limits, candidates: Ints, pinned: Ints, strangers: int, times: int) -> bool:
    """Put the fixed items in the list that the counters are of, or with -1 take them out. Say whether they fit."""
    if strangers:
        for items in candidates, pinned:
            _lower_caps(rules, limits, items, max(times, 0) * strangers)
    have_room = True
    for cap in limits.tightest:
        have_room &= strangers <= cap
    for item in pinned:
        have_room &= fits(rules, item)
        count_in(rules, item, times)
    return have_room


@bare_kernel
def _most_useful(
    item: Ints,
    unit: Ints,
    relevance: Floats,
    pinned: Ints,
    strangers: int,
    whole_curve: Floats,
    curve: Floats,
    rules: ListRules | None,
    limits: _Limits,
    need: Ints,
    order: Ints,
    top_places: Ints,
    top_keys: Floats,
) -> tuple[int, int, float]:
    """Fill `order` and lower `need`. Return the length of `order`, and the length and utility of the best list."""
    top, size, has_room = Top(top_places, top_keys), 0, True
    if rules is not None:
        has_room = _set_fixed(rules, limits, item, pinned, strangers, 1)
    for place in range(len(item)):
        is_open, key = unit[place] >= 0 and relevance[place] >= 0 and len(curve) > 0, relevance[place]
        if rules is None:
            if is_open and (size < len(curve) or key > top.keys[len(curve) - 1]):
                size = insert(top, size, len(curve), place, key)
        else:
            is_open = is_open and fits(rules, item[place])
            if is_open and is_worth_offering(rules, item[place], key):
                offer(rules, len(whole_curve), np.int32(place), item[place], key)
        order[place] = is_open
    if rules is not None:
        size = _fill_minimums(rules, gather_offers(rules), whole_curve, curve, need)
        for position in range(size):
            top.places[position] = rules.found.place[rules.path[1, position]]
        _set_fixed(rules, limits, item, pinned, strangers, -1)

    best, count = 0.0, 0
    for position in range(size):
        best, order[top.places[position]] = best + curve[position] * relevance[top.places[position]], 0
    for place in range(len(item)):
        order[np.uint32(count)], count = place, count + order[place]
    for at in range(count - 1, -1, -1):
        order[np.uint32(at + size)] = order[np.uint32(at)]
    for position in range(size):
        order[position] = top.places[position]
    return count + size, size if has_room else -1, best


@helper
def _fill_minimums(rules: ListRules, count: int, whole_curve: Floats, curve: Floats, need: Ints) -> int:
    """Find the best list. A request must get one, so where minimums conflict, the last of them give way."""
    last = len(need) - 1
    while True:
        size = most_useful_obedient(rules, count, whole_curve, curve, need)[0]
        while last >= 0 and not need[last]:
            last -= 1
        if size >= 0 or last < 0:
            return max(size, 0)
        need[last] -= 1


@bare_kernel
def _choose(
    item: Ints,
    gain: Floats,
    relevance: Floats,
    order: Ints,
    pinned: Ints,
    strangers: int,
    curve: Floats,
    least: float,
    rules: ListRules | None,
    limits: _Limits,
    need: Ints,
    chosen: Ints,
    top_places: Ints,
    top_keys: Floats,
) -> float:
    if not len(curve):
        return 0.0
    if rules is not None:
        _set_fixed(rules, limits, item, pinned, strangers, 1)
        for minimum, counter in enumerate(rules.minimums):
            rules.least[counter] = need[minimum]
    best_list(Choice(item, gain, relevance, order), curve, least, rules, chosen, Top(top_places, top_keys))
    if rules is not None:
        _set_fixed(rules, limits, item, pinned, strangers, -1)
    utility = most = 0.0
    for position in range(len(curve)):
        utility += curve[position] * relevance[chosen[position]]
        most += curve[position] * relevance[order[position]]
    if utility >= min(least, most):
        return utility
    for position in range(len(curve)):  # a search that was given up may have missed the most useful list
        chosen[position] = order[position]
    return most


@bare_kernel
def _count_misses(shown: Ints, rules: ListRules, limits: _Limits, misses: Floats) -> None:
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
