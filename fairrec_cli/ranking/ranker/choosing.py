"""Choose one request's list with the batch's `best_list`, around its pins and the items that the catalogue lacks.

An item that the catalogue lacks, a *stranger*, has no price, so it keeps the place that its score gives it. It could be
any seller's, so it counts toward every cap and toward no minimum, as it does in `evaluate`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...measure.rules import Quota
from ...runtime.arrays import Floats, Ints
from ...runtime.compiled import bare_kernel, bound, helper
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
from .fit import Fit
from .index import UNKNOWN
from .request import ANY_ARRAYS, Request, RequestArrays


class FixedItem(NamedTuple):
    """A pin or a stranger."""

    position: int
    item: int
    relevance: float
    id: object
    is_callers: bool = False
    """Whether it is a pin that came with the request."""


class StatedLimits(NamedTuple):
    """The limits of each counter as the rules state them. Those in `ListRules` are for the request in hand."""

    least: Ints
    most: Ints
    tightest: Floats
    """For each rule, the smallest cap of any unit."""


class _Frame(NamedTuple):
    """What a list is built around."""

    pinned: Ints
    """The fixed items that the catalogue has."""
    strangers: int
    """How many others there are."""
    curve: Floats
    """The attention of the other positions."""


class _Room(NamedTuple):
    need: Ints
    """Each minimum, or as much of it as the request's candidates can fill."""
    chosen: Ints
    top: Top


class Chooser:
    """The rules that hold in every list. For each request, call `frame`, then `choose` once or more, then `listed`."""

    def __init__(self, fit: Fit, quotas: Sequence[Quota]) -> None:
        self._curve, size, rules, hasty_rules = fit.curve, len(fit.curve), None, None
        nothing = np.empty(0, np.int32)
        limits = StatedLimits(nothing, nothing, np.empty(0))
        if quotas:
            rules = list_rules(quotas, len(quotas[0].unit.codes), size, BRANCHES_FOR_A_REFERENCE)
            hasty_rules = rules._replace(most_branches=BRANCHES_IN_A_ROUND)
            limits = StatedLimits(rules.least.copy(), rules.most.copy(), np.array([one.most.min() for one in quotas]))
        self.rules, self.limits = rules, limits
        self._room = _Room(
            np.zeros(len(rules.minimums) if rules else 0, np.int32), np.empty(size, np.int32), Top.with_room(size)
        )
        self._frame = self._plain = _Frame(nothing, 0, fit.curve)
        self._fixed: Sequence[FixedItem] = ()
        self._open = self._free = 0
        """How many candidates may be chosen, and how many positions they can fill."""
        self._fixed_utility = 0.0
        like = self._plain, ANY_ARRAYS, 0
        self._most_useful = bound(_most_useful, rules, limits, self._room, fit.curve, like=like)
        self._choose = bound(
            _choose, hasty_rules, limits, self._room, fit.welfare.counts_impact, like=(*like, 0, 0, 0, 0.0, 0.0)
        )

    def frame(self, request: Request, pins: Sequence[FixedItem]) -> float:
        """Settle all that no price can change, and return the utility of the most useful list."""
        if not (pins or request.unknown):
            self._frame, self._fixed, self._fixed_utility = self._plain, (), 0.0
            self._open, self._free, best = self._most_useful(self._plain, request.arrays, request.candidates)
            return best  # type: ignore[no-any-return]
        if self.rules and pins and not self._have_room(request, pins):
            pins = self._pins_that_fit(request, pins)
        strangers = self._strangers(request, pins)
        if self.rules and strangers:  # each one tightens every cap, so fewer may make a better list
            options = [strangers[:count] for count in range(len(strangers) + 1)]
            strangers = max(options, key=lambda some: self._around(request, [*pins, *some]))
        return self._around(request, [*pins, *strangers])[-1]

    def _have_room(self, request: Request, pins: Sequence[FixedItem]) -> bool:
        """Say whether some pins together pass no cap. That does not depend on any candidate."""
        return bool(self._most_useful(self._frame_around(pins), request.arrays, 0)[1] >= 0)

    def _pins_that_fit(self, request: Request, pins: Sequence[FixedItem]) -> list[FixedItem]:
        """A rule's pin gives way to a cap, as when its item has sold out. One of the caller's is refused."""
        kept: list[FixedItem] = []
        for pin in sorted(pins, key=lambda pin: pin.is_callers):
            if self._have_room(request, [*kept, pin]):
                kept.append(pin)
            elif pin.is_callers:
                advice = "It is not in the catalogue, and so counts toward every cap: add it first."
                raise FairrecError(
                    f"The pin {pin.id!r:.60} would pass a cap of the rules. "
                    + (advice if pin.item == UNKNOWN else "Pin another item.")
                )
        return kept

    def _frame_around(self, fixed: Sequence[FixedItem]) -> _Frame:
        pinned = np.array([one.item for one in fixed if one.item >= 0], np.int32)
        return _Frame(pinned, len(fixed) - len(pinned), self._curve.take(self._free_positions(fixed)))

    def _strangers(self, request: Request, pins: Sequence[FixedItem]) -> list[FixedItem]:
        """Return those among the most relevant candidates, at the free positions that a plain sort gives them."""
        if not request.unknown:
            return []
        free, relevance = self._free_positions(pins), request.arrays.relevance[: request.candidates]
        return [
            FixedItem(position, UNKNOWN, relevance.item(place), request.ids[place])
            for position, place in zip(free, np.argsort(-relevance, kind="stable")[: len(free)].tolist(), strict=False)
            if request.arrays.found.item[place] == UNKNOWN and relevance[place] >= 0
        ]

    def _free_positions(self, fixed: Sequence[FixedItem]) -> list[int]:
        return sorted(set(range(len(self._curve))) - {one.position for one in fixed})

    def _around(self, request: Request, fixed: list[FixedItem]) -> tuple[int, int, float]:
        """Frame the list around some items. Return how much of the minimums it can fill, its length and its utility."""
        free, frame = self._free_positions(fixed), self._frame_around(fixed)
        self._open, self._free, _ = self._most_useful(frame, request.arrays, request.candidates)
        if self._free < 0:
            return -1, 0, 0.0
        # A list has no gaps. So where too few candidates come before a fixed item, it moves up.
        filled = sorted([*free[: self._free], *(one.position for one in fixed)])
        self._fixed = sorted(FixedItem(filled.index(one.position), *one[1:]) for one in fixed)
        self._frame = frame._replace(curve=self._curve[[filled.index(position) for position in free[: self._free]]])
        self._fixed_utility = sum(self._curve.item(one.position) * one.relevance for one in self._fixed)
        of_free = self._frame.curve.dot(request.arrays.relevance.take(request.arrays.order[: self._free]))
        return int(self._room.need.sum()), len(filled), self._fixed_utility + float(of_free)

    def choose(self, request: Request, group: int, utility_price: float, least: float) -> float:
        """Fill the frame at the request's prices, and return the list's utility, which is `least` or more."""
        fixed = self._fixed_utility
        return fixed + self._choose(  # type: ignore[no-any-return]
            self._frame,
            request.arrays,
            request.candidates,
            self._open,
            self._free,
            group,
            utility_price,
            least * (1 - ROUNDING) - fixed,
        )

    def listed(self, request: Request) -> list[Any]:
        """Complete the request's list with the fixed items, and return the ids."""
        given, request.length = request.ids, self._free + len(self._fixed)
        ids = [given[place] for place in self._room.chosen[: self._free].tolist()]
        for one in self._fixed:
            ids.insert(one.position, one.id)
            for column, value in (request.arrays.listed, one.item), (request.arrays.listed_relevance, one.relevance):
                column[one.position + 1 :], column[one.position] = column[one.position : -1], value
        return ids


@helper
def _lower_caps(rules: ListRules, limits: StatedLimits, items: Ints, strangers: int) -> None:
    for item in items:
        for rule in range(rules.counter.shape[1] if item >= 0 else 0):
            rules.most[rules.counter[item, rule]] = limits.most[rules.counter[item, rule]] - strangers


@helper
def _set_fixed(rules: ListRules, limits: StatedLimits, frame: _Frame, candidates: Ints, times: int) -> bool:
    """Put the fixed items in the list that the counters are of, or with -1 take them out. Say whether they fit."""
    if frame.strangers:
        _lower_caps(rules, limits, candidates, max(times, 0) * frame.strangers)
        _lower_caps(rules, limits, frame.pinned, max(times, 0) * frame.strangers)
    have_room = True
    for cap in limits.tightest:
        have_room &= frame.strangers <= cap
    for item in frame.pinned:
        have_room &= fits(rules, item)
        count_in(rules, item, times)
    return have_room


@bare_kernel
def _most_useful(
    rules: ListRules | None,
    limits: StatedLimits,
    room: _Room,
    whole_curve: Floats,
    frame: _Frame,
    request: RequestArrays,
    candidates: int,
) -> tuple[int, int, float]:
    """Put in `order` the places of the candidates that may be chosen, starting with the most useful list.

    Return how many there are, and that list's length and utility. The length is -1 if the fixed items pass a cap.
    """
    item, relevance, order, curve = request.found.item[:candidates], request.relevance, request.order, frame.curve
    top, size, has_room = room.top, 0, True
    if rules is not None:
        has_room = _set_fixed(rules, limits, frame, item, 1)
    for place in range(candidates):
        key = relevance[place]
        is_open = request.unit[place] >= 0 and key >= 0 and len(curve) > 0
        if rules is None:
            if is_open and (size < len(curve) or key > top.keys[len(curve) - 1]):
                size = insert(top, size, len(curve), place, key)
        else:
            is_open = is_open and fits(rules, item[place])
            if is_open and is_worth_offering(rules, item[place], key):
                offer(rules, len(whole_curve), np.int32(place), item[place], key)
        order[place] = is_open
    if rules is not None:
        for minimum, counter in enumerate(rules.minimums):
            room.need[minimum] = limits.least[counter]
        size = _fill_minimums(rules, gather_offers(rules), whole_curve, curve, room.need)
        for position in range(size):
            top.places[position] = rules.found.place[rules.path[1, position]]
        _set_fixed(rules, limits, frame, item, -1)

    best, others = 0.0, 0
    for position in range(size):
        best, order[top.places[position]] = best + curve[position] * relevance[top.places[position]], 0
    for place in range(candidates):
        order[np.uint32(others)], others = place, others + order[place]
    for at in range(others - 1, -1, -1):
        order[np.uint32(at + size)] = order[np.uint32(at)]
    for position in range(size):
        order[position] = top.places[position]
    return others + size, size if has_room else -1, best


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
    rules: ListRules | None,
    limits: StatedLimits,
    room: _Room,
    counts_impact: bool,
    frame: _Frame,
    request: RequestArrays,
    candidates: int,
    open_ones: int,
    size: int,
    group: int,
    utility_price: float,
    least: float,
) -> float:
    """Fill `chosen` and `listed` for the free positions, after `_most_useful`, and return their utility.

    A gain is `t·r + c·y`, and the rules' prices. Here c is r if the welfare counts impact, and else 1.
    """
    if not size:
        return 0.0
    item, relevance, order, curve = (
        request.found.item[:candidates],
        request.relevance,
        request.order,
        frame.curve[:size],
    )
    most = 0.0
    for position in range(size):
        most += curve[position] * relevance[order[position]]
    # An item that breaks the floor even in the last position is left out, or a high price would stand in others' way.
    lowest, count = relevance[order[size - 1]] - max(most - least, 0.0) / curve[size - 1], size
    for at in range(size, open_ones):
        place = order[np.uint32(at)]
        order[np.uint32(at)], order[np.uint32(count)] = order[np.uint32(count)], place
        count += not relevance[np.uint32(place)] < lowest
    for place in range(candidates):
        price = request.prices[group, place] * (relevance[place] if counts_impact else 1.0)
        request.gain[place] = relevance[place] * utility_price + price + request.rule_prices[place]

    if rules is not None:
        _set_fixed(rules, limits, frame, item, 1)
    best_list(Choice(item, request.gain, relevance, order[:count]), curve, least, rules, room.chosen, room.top)
    if rules is not None:
        _set_fixed(rules, limits, frame, item, -1)
    utility = 0.0
    for position in range(size):
        utility += curve[position] * relevance[room.chosen[position]]
    is_enough = utility >= min(least, most)  # a search that was given up may have missed the most useful list
    for position in range(size):
        place = room.chosen[position] = room.chosen[position] if is_enough else order[position]
        request.listed[position], request.listed_relevance[position] = item[place], relevance[place]
    return utility if is_enough else most
