"""Serve requests: make each one's list, and count what is shown."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.compiled import bare_kernel
from ...runtime.errors import FairrecError, setting
from . import books
from .books import COUNTS, FIRST_MISS, UNITS, Replica
from .catalogue import Catalogue
from .choosing import Chooser, FixedItem
from .fit import Fit
from .index import UNKNOWN, as_text
from .pacing import Pacer
from .pinning import Pinner, RulePin
from .prices import refresh_if_due, unit_prices
from .rates import record_request
from .request import screened
from .state import State
from .uncounted import MadeList, Uncounted

_NOTHING = -2
"""Among a list's items, a position that holds none."""


class Server:
    """A fit and a state, with all that follows from them. One thread at a time may use it."""

    def __init__(self, fit: Fit, state: State) -> None:
        self.fit, self.state, self.catalogue, self.pinner = fit, state, Catalogue(fit, state), Pinner(fit)
        self._floor, self._shares = fit.problem.keep_utility or 0.0, fit.group_shares.tolist()
        self._begin_replica()
        self.follow_catalogue()
        self._warm_up()

    def _begin_replica(self) -> None:
        self._replica, self._uncounted = Replica(self.state.books), Uncounted(self._floor, self.state)
        self.state.budget.give_up_savings()

    def _notice_fork(self) -> None:
        """Go on as another replica if the process has forked."""
        if self._replica.process != os.getpid():
            self._replica.update_ledger()
            self._begin_replica()

    def follow_catalogue(self) -> None:
        """Lay the rules out anew, once items or units have changed."""
        self._chooser = Chooser(self.catalogue.quotas[: len(self.fit.rules.each_list)], self.fit.curve)
        self.pacer = Pacer(self.fit, self.state, self.catalogue)

    def _warm_up(self) -> None:
        """Call every kernel on an empty request, so that no real one waits for the compiler."""
        fit, state, nothing = self.fit, self.state, self._make([], np.empty(0), 0, {})
        counts, rates = state.books.sums[COUNTS].copy(), state.rates._make(one[..., :1].copy() for one in state.rates)
        self._add_to_books(nothing.items, nothing.relevance, nothing, 0, counts)
        record_request(rates, 0, 1.0, fit.list_total, nothing.request.unit, nothing.items, nothing.relevance)
        self.pacer.warm_up()

    def serve(
        self, ids: Sequence[Any], scores: Floats, group: int, pins: Mapping[int, Any] | None, user: Any, count: bool
    ) -> MadeList:
        """Make a request's list, and count it or keep it until the caller says what was shown."""
        self._notice_fork()
        of_rules = self.pinner.of_rules(user)
        made = self._make(ids, scores, group, self.pinner.joined(of_rules, pins) if pins or of_rules else {})
        if count:
            self._count(made.items, made.relevance, made, group, of_rules, made.ids)
        else:
            self._uncounted.add(made)
        return made

    def _make(self, ids: Sequence[Any], scores: Floats, group: int, pins: Mapping[int, Any]) -> MadeList:
        fit, state, chooser = self.fit, self.state, self._chooser
        request = screened(fit, self.catalogue, ids, scores)
        frame = chooser.frame(request, self.pinner.fixed_items(pins, request, self.catalogue) if pins else (), ids)
        if len(ids):
            refresh_if_due(fit, state)
        gain = unit_prices(fit, state, state.rates, request.unit)[group]
        _add_relevance(gain, request.relevance, state.budget.price, fit.welfare.counts_impact)
        if self.pacer.rules:
            self.pacer.add_prices(request.item, gain)
        places, utility = chooser.choose(request, frame, gain, fit.problem.least_utility(frame.best))
        wanted, needed = utility, state.budget.needed(self._floor, frame.best) + self._uncounted.overspent
        if utility < needed:
            places, utility = chooser.choose(request, frame, gain, needed)
        listed = [ids[place] for place in places.tolist()], request.item[places], request.relevance[places]
        return MadeList(
            *_with_fixed(*listed, frame.fixed) if frame.fixed else listed, request, frame.best, utility, wanted
        )

    def count_shown(self, ids: Sequence[Any], scores: Floats | None, group: int, user: Any) -> None:
        """Count a list that the caller has shown, in which None is a position without an item."""
        self._notice_fork()
        of_rules, ids = self.pinner.of_rules(user), ids[: len(self.fit.curve)]
        items, filled = np.full(len(ids), _NOTHING, np.int32), [at for at, one in enumerate(ids) if one is not None]
        items[filled] = self.catalogue.index.find([ids[at] for at in filled]).item
        made, relevance = self._uncounted.most_like(items), np.zeros(len(ids))
        if scores is not None:
            relevance[filled] = [
                max(screened(self.fit, self.catalogue, [ids[at]], scores[at : at + 1]).relevance.item(), 0.0)
                for at in filled
            ]
        elif self.fit.welfare.counts_impact:
            relevance = _relevance_from(made, items)
        if made:
            self._uncounted.remove(made)
        self._count(items, relevance, made, group, of_rules, ids)

    def _count(
        self,
        items: Ints,
        relevance: Floats,
        made: MadeList | None,
        group: int,
        pins: Sequence[RulePin],
        ids: Sequence[Any],
    ) -> None:
        """Count the exposure of a list that is shown, and the candidates and the utility of one that was made."""
        fit, state, counts = self.fit, self.state, self.state.books.sums[COUNTS]
        units, gains = self._add_to_books(items, relevance, made, group, counts)
        candidates, offered = (made.request.item, made.request.unit) if made else (items[:0], items[:0])
        if len(items):
            half_life = max(state.half_life * self._shares[group], 1.0)
            record_request(state.rates, group, half_life, fit.list_total, offered, units, gains)
            state.until_refresh -= 1
        if self.pacer.rules:
            self.pacer.count(candidates, offered, items)
        if pins:
            missed = {
                rule for rule, at, item in pins if at >= len(ids) or ids[at] is None or as_text([ids[at]]) != [item]
            }
            counts[group, [FIRST_MISS + len(fit.rules.each_list) + rule for rule in missed]] += 1
        if made and made.best:
            state.budget.record(self._floor, made.best, made.wanted, made.utility, state.half_life)
            if (kept := made.utility / made.best) < state.books.marks[-1].least_kept:
                for mark in state.books.marks:
                    mark.least_kept = min(mark.least_kept, kept)

    def _add_to_books(
        self, items: Ints, relevance: Floats, made: MadeList | None, group: int, counts: Floats
    ) -> tuple[Ints, Floats]:
        """Return the unit at each position, and what that adds to its total in the welfare."""
        units, gains = np.empty_like(items), relevance.copy()
        of_request = (
            (made.utility, made.best, made.request.unknown, made.request.negative) if made else (0.0, 0.0, 0, 0)
        )
        _add_list(
            *(items, self.catalogue.unit_of_item, self.fit.curve, self.fit.welfare.counts_impact, *of_request),
            *(group, counts, self.state.books.sums[UNITS], units, gains),
        )
        if self.fit.rules.each_list:
            self._chooser.count_misses(items, counts[group, FIRST_MISS:])
        return units, gains

    def snapshot(self) -> State:
        """Return a copy of the state, which slow work can read while requests go on."""
        self._notice_fork()
        self._replica.update_ledger()
        return self.state.snapshot()

    def merge(self, other: State) -> bool:
        """Take in a replica's listings and requests, and say whether that has changed the catalogue.

        Its prices weigh as much as the requests that only it had.
        """
        self._notice_fork()
        state, has_changed = self.state, self.catalogue.merge(other)
        if has_changed:
            self.follow_catalogue()
        numbers = self.catalogue.numbers_of(other)
        ours, theirs = self._replica.merge(other.books.renumbered(numbers, state.books.sums))
        if theirs:
            state.mix(other, numbers[UNITS], theirs / (ours + theirs))
        if ours:
            state.own_requests, state.others_requests = ours, theirs
        self.pacer = Pacer(self.fit, state, self.catalogue)
        return has_changed

    def snapshot_to_save(self) -> State:
        """Return a snapshot that any number of replicas may start from, and go on just as they will."""
        self.state.budget.give_up_savings()
        self.pacer = Pacer(self.fit, self.state, self.catalogue)
        snapshot = self.snapshot()
        self._replica.note_saved(snapshot.books)
        return snapshot


def _with_fixed(
    ids: list[Any], items: Ints, relevance: Floats, fixed: Sequence[FixedItem]
) -> tuple[list[Any], Ints, Floats]:
    numbers, values = items.tolist(), relevance.tolist()
    for one in fixed:
        ids.insert(one.position, one.id)
        numbers.insert(one.position, one.item)
        values.insert(one.position, one.relevance)
    return ids, np.array(numbers, np.int32), np.array(values)


def _relevance_from(made: MadeList | None, items: Ints) -> Floats:
    """Return the relevance of some items in the request that they seem to come from, which is 0 without a score."""
    shown = items[items >= 0].tolist()
    if 2 * len(set(shown).intersection(made.items.tolist() if made else ())) < len(set(shown)):
        raise FairrecError(
            "This ranker is fair in impact, which takes the scores, and this list is like none that it has just made. "
            f"Give {setting('scores')} too."
        )
    if made is None:
        return np.zeros(len(items))
    request = made.request
    known = dict(
        zip([*request.item.tolist(), *made.items.tolist()], [*request.relevance, *made.relevance], strict=True)
    )
    return np.array([max(known.get(item, 0.0), 0.0) for item in items.tolist()])


@bare_kernel
def _add_relevance(gain: Floats, relevance: Floats, utility_price: float, counts_impact: bool) -> None:
    """Turn prices y into `t·r + c·y`, where c is r if the welfare counts impact and 1 if it counts exposure."""
    for place, value in enumerate(relevance):
        gain[place] = value * (gain[place] + utility_price) if counts_impact else value * utility_price + gain[place]


@bare_kernel
def _add_list(
    items: Ints,
    unit_of_item: Ints,
    curve: Floats,
    counts_impact: bool,
    utility: float,
    best: float,
    unknown: int,
    negative: int,
    group: int,
    counts: Floats,
    exposure: Floats,
    units: Ints,
    gains: Floats,
) -> None:
    """`gains` comes with each position's relevance."""
    filled = 0
    for position, item in enumerate(items):
        units[position], filled = unit_of_item[item] if item >= 0 else UNKNOWN, filled + (item != _NOTHING)
        gains[position] = curve[position] * (gains[position] if counts_impact else 1.0)
        if item >= 0:
            exposure[group, units[position]] += curve[position]
        elif item == UNKNOWN:
            counts[group, books.OUTSIDE_EXPOSURE] += curve[position]
    counts[group, books.LISTS] += 1
    counts[group, books.SHORT_LISTS] += filled < len(curve)
    counts[group, books.UTILITY] += utility
    counts[group, books.BEST_UTILITY] += best
    counts[group, books.UNKNOWN_ITEMS] += unknown
    counts[group, books.NEGATIVE_SCORES] += negative
