"""Serve requests: make each one's list, and count what is shown."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...runtime.arrays import Floats
from .books import COUNTS, FIRST_MISS, UNITS, Replica
from .catalogue import Catalogue
from .choosing import Chooser
from .counting import counting
from .fit import Fit
from .listings import NewListings
from .monitor import Monitor
from .pacing import Pacer
from .pinning import Pinner, RulePin, missed_pins
from .prices import pricing, refresh
from .rates import HeldLists
from .request import NOTHING, Request, Screen
from .state import State
from .uncounted import Uncounted, relevance_in
from .wanted import WantedItems


class Stream:
    """A fit and a state, with all that follows from them. One thread at a time may use it."""

    def __init__(self, fit: Fit, state: State) -> None:
        self.fit, self.state, self.catalogue, self.pinner = fit, state, Catalogue(fit, state), Pinner(fit)
        self._floor = fit.problem.keep_utility or 0.0
        self._monitor = Monitor(fit)
        self._request = Request.with_room(0, fit)
        self._begin_replica()

    def _begin_replica(self) -> None:
        self._replica = Replica(self.state.books)
        self._uncounted = Uncounted(self._floor, self.state.budget, self._hold)
        self._since_merge = 0
        self.state.budget.give_up_savings()
        self._follow_catalogue()

    def _notice_fork(self) -> None:
        """Go on as another replica if the process has forked."""
        if self._replica.process != os.getpid():
            self._replica.update_ledger()
            self._begin_replica()

    def _follow_catalogue(self) -> None:
        """Tie each step to the arrays that there are now. That compiles it too, so that no request has to."""
        fit, state, catalogue = self.fit, self.state, self.catalogue
        self._screen, self._chooser = Screen(fit, catalogue), Chooser(fit, catalogue.each_list())
        self._held, self._pacer = HeldLists.none_beside(state.rates), Pacer(fit, state, catalogue)
        self._price = pricing(fit, state, state.rates, self._held)
        self._add_up = counting(fit, state, catalogue, self._chooser)
        self._wanted: WantedItems | None = None
        self._uncounted.hold_all()

    def _hold(self, request: Request, times: int) -> None:
        """Price as if a list had been shown or, with -1, stop doing so."""
        known = np.flatnonzero(request.arrays.listed[: request.length] >= 0)
        items, exposure = request.arrays.listed[known], self.fit.curve[known]
        gains = exposure * request.arrays.listed_relevance[known] if self.fit.welfare.counts_impact else exposure
        np.add.at(self._held.totals[request.group], self.catalogue.unit_of_item[items], times * gains)
        self._held.lists[request.group] += times
        self._pacer.hold(items, exposure, times)

    def add(self, listings: NewListings, restores: bool) -> None:
        if self.catalogue.add(listings, restores):
            self._follow_catalogue()

    def remove(self, ids: list[str]) -> None:
        self.catalogue.remove(ids)
        self._wanted = None

    def wanted(self, count: int) -> list[str]:
        self._refresh_if_due()
        self.state.has_wanted = True
        self._wanted = self._wanted or WantedItems(self.fit, self.state, self.catalogue, self._pacer)
        return self._wanted.first(count)

    def _refresh_if_due(self) -> None:
        if self.state.until_refresh <= 0:
            refresh(self.fit, self.state)
            self._price = pricing(self.fit, self.state, self.state.rates, self._held)

    def serve(
        self, ids: Sequence[Any], scores: Floats, group: int, pins: Mapping[int, Any] | None, user: Any, count: bool
    ) -> list[Any]:
        """Make a request's list, and count it or keep it until the caller says what was shown."""
        self._notice_fork()
        if len(ids) > len(self._request.arrays.unit):
            self._request = Request.with_room(2 * len(ids), self.fit)
        request, chooser, budget = self._request, self._chooser, self.state.budget
        self._screen.read(request, ids, scores)
        of_rules, fixed = self.pinner.of_rules(user), None
        if of_rules or pins is not None:
            fixed = self.pinner.fixed_items(of_rules, pins, request, self.catalogue)
        best = request.best = chooser.frame(request, fixed or ())

        self._refresh_if_due()
        arrays, utility_price = request.arrays, budget.price
        self._price(arrays.unit, request.candidates, arrays.found.met, arrays.prices)
        if self._pacer.quotas:
            self._pacer.add_prices(arrays.found.item, request.candidates, arrays.rule_prices)
        least = self.fit.problem.least_utility(best)
        needed = budget.needed(self._floor, best) + self._uncounted.overspent
        request.utility = request.unrepaired_utility = chooser.choose(request, group, utility_price, least)
        if request.utility < needed:
            request.utility = chooser.choose(request, group, utility_price, needed)

        listed = chooser.listed(request)
        if count:
            self._count(request, group, of_rules, listed)
        else:
            request.group = group
            self._uncounted.add(request.copy())
        self._monitor.check(request, budget.mean_best)
        return listed

    def count_shown(self, ids: Sequence[Any], scores: Floats | None, group: int, user: Any) -> None:
        """Count a list that the caller has shown, in which None is a position without an item."""
        self._notice_fork()
        of_rules, ids = self.pinner.of_rules(user), ids[: len(self.fit.curve)]
        filled = [position for position, item in enumerate(ids) if item is not None]
        items, relevance = np.full(len(ids), NOTHING, np.int32), np.zeros(len(ids))
        items[filled] = self.catalogue.index.find([ids[position] for position in filled]).item
        made = self._uncounted.most_like(items)
        request = made or Request.with_room(0, self.fit)
        if scores is not None:
            scored = Request.with_room(len(filled), self.fit)
            self._screen.read(scored, [ids[position] for position in filled], scores[filled], distinct=False)
            relevance[filled] = scored.arrays.relevance.clip(min=0)
        elif self.fit.welfare.counts_impact:
            relevance[:] = relevance_in(request, items)
        if made:
            self._uncounted.settle(made)
        request.length = len(ids)
        request.arrays.listed[: len(ids)], request.arrays.listed_relevance[: len(ids)] = items, relevance
        self._count(request, group, of_rules, ids)

    def _count(self, request: Request, group: int, pins: Sequence[RulePin], ids: Sequence[Any]) -> None:
        state, best, utility = self.state, request.best, request.utility
        self._add_up(
            request.arrays,
            request.candidates,
            request.length,
            group,
            state.half_life,
            utility,
            best,
            request.unknown,
            request.negative,
        )
        state.until_refresh -= request.length > 0
        self._since_merge += 1
        if self._pacer.quotas:
            self._pacer.count(request)
        for rule in missed_pins(pins, ids) if pins else ():
            state.books.sums[COUNTS][group, FIRST_MISS + len(self.fit.rules.each_list) + rule] += 1
        if best:
            state.budget.record(self._floor, best, request.unrepaired_utility, utility, state.half_life)
            if utility / best < state.books.marks[-1].least_kept:
                for mark in state.books.marks:
                    mark.least_kept = min(mark.least_kept, utility / best)

    def snapshot(self) -> State:
        """Return a copy of the state, which slow work can read while requests go on."""
        self._notice_fork()
        self._replica.update_ledger()
        return self.state.snapshot()

    def merge(self, other: State) -> None:
        """Take in a replica's listings and requests. Its prices weigh as much as the requests that only it had."""
        self._notice_fork()
        self._replica.require_mergeable(other.books)
        if self.catalogue.merge(other):
            self._follow_catalogue()
        state, numbers = self.state, self.catalogue.numbers_of(other)
        ours, theirs = self._replica.merge(other.books.renumbered(numbers, state.books.sums))
        if theirs:
            state.mix(other, numbers[UNITS], theirs / (ours + theirs))
        if self._since_merge:
            state.own_requests, state.others_requests, self._since_merge = self._since_merge, 0, 0
        state.others_requests += theirs
        state.has_wanted |= other.has_wanted
        self._pacer.start_over()

    def snapshot_to_save(self) -> State:
        """Return a snapshot that any number of replicas may start from, and go on just as they will."""
        self.state.budget.give_up_savings()
        self._pacer.start_over()
        snapshot = self.snapshot()
        self._replica.note_saved(snapshot.books)
        return snapshot
