"""A running ranker: it answers requests, takes new items, and merges with its replicas."""

import copy
import math
import os
import threading
import uuid
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.errors import FairrecError, UsageError, require, setting
from . import counts, pricing
from .catalogue import UNKNOWN, ItemIndex, as_list, as_text, require_distinct, require_storable
from .cautions import Cautions
from .choosing import choose, choose_around_unknown
from .fit import Fit
from .scores import Candidates, showable
from .state import State, resized


class Server:
    """Every method is safe under threads, and checks its input before it changes anything."""

    def __init__(self, fit: Fit, state: State) -> None:
        self.fit, self._state, self._lock = fit, state, threading.Lock()
        self._pricing = pricing.pricing_for(fit.welfare)
        self._group_places = {name: place for place, name in enumerate(fit.groups or ())}
        self._group_shares: list[float] = fit.group_shares.tolist()
        self._index = ItemIndex(fit.items, fit.unit_of_item)
        self._provider_units = {name: unit for unit, name in enumerate(fit.providers or ())}
        self._enter(state.added, fit.rates.shape[1])
        self._cautions = Cautions(fit)
        self._become_replica()

    def _become_replica(self) -> None:
        """Count requests under a new name, as other processes may go on from the same state."""
        self._replica, self._process = uuid.uuid4().hex, os.getpid()
        self._others_sums = self._state.counts.sums.copy()

    def rank(self, items: Any, scores: Any, group: object = None) -> list[Any]:
        """Return one request's list, best first, and count it."""
        items, row = as_list(items, "items"), self._row_of(group)
        candidates = showable(self.fit, scores, items)
        with self._lock:
            units, unknown = self._index.look_up(items)
            if self._process != os.getpid():
                self._note_own_requests()
                self._become_replica()
            if candidates.places is None:
                chosen = self._serve(candidates, units, unknown, row)
            else:
                chosen = candidates.places[self._serve(candidates, units[candidates.places], unknown, row)]
        if unknown:
            self._cautions.note_unknown(items[int((units == UNKNOWN).argmax())])
        self._cautions.check_request(candidates)
        return [items[place] for place in chosen.tolist()]

    def _row_of(self, group: object) -> int:
        if self.fit.groups is None:
            if group is not None:
                raise UsageError(f"This ranker treats all users alike. Leave out {setting('group')}.")
            return 0
        if (row := self._group_places.get(str(group).strip())) is None or group is None:
            problem = "This ranker needs the user's group" if group is None else f"There is no group {group!r}"
            raise FairrecError(f"{problem}. Give one of: {', '.join(map(repr, self.fit.groups))}.")
        return row

    def _serve(self, candidates: Candidates, units: Ints, unknown: int, row: int) -> Ints:
        """Choose among the candidates that may be shown, and bring the state up to date."""
        fit, state, memory = self.fit, self._state, self._state.memories[row]
        relevance, curve, best = candidates.relevance, candidates.curve, candidates.best
        if not len(units):
            self._count(candidates, units, curve, 0.0, unknown, row)
            return units
        if state.until_review <= 0:
            pricing.review(fit, state)
            self._cautions.check_scale(state.steering.mean_best)
        state.until_review -= 1
        memory.advance(max(state.half_life * self._group_shares[row], 1.0))
        needed = max(fit.keep_each * best, state.steering.needed(fit.keep_utility, best))
        if unknown:
            known = units != UNKNOWN
            offered = units[known]
            rates = memory.rates(offered)
            priced = self._priced(offered, rates, relevance[known], row)
            chosen, utility, wanted = choose_around_unknown(priced, relevance, curve, needed, known)
            shown, exposure = chosen[known[chosen]], curve[known[chosen]]
        else:
            offered, rates = units, memory.rates(units)
            chosen, utility, wanted = choose(self._priced(units, rates, relevance, row), relevance, curve, needed)
            shown, exposure = chosen, curve
        gains, shown_units = exposure * relevance[shown] if fit.welfare.counts_impact else exposure, units[shown]
        memory.record(offered, rates, shown_units, gains, fit.list_total)
        if best:
            wanted = utility if needed == fit.keep_each * best else max(wanted, fit.keep_each * best)
            state.steering.record(fit.keep_utility, best, wanted, utility, state.half_life)
        self._count(candidates, shown_units, exposure, utility, unknown, row)
        return chosen

    def _priced(self, units: Ints, rates: Floats, relevance: Floats, row: int) -> Floats:
        """Return `t·r + c·y`, where c is r if the welfare counts impact and 1 if it counts exposure."""
        fit, state, utility_price = self.fit, self._state, self._state.steering.price
        if fit.groups is None:
            prices = self._pricing(fit, state, units, rates)
        else:
            each = [rates if group == row else memory.rates(units) for group, memory in enumerate(state.memories)]
            prices = self._pricing(fit, state, units, np.array(each))[row]
        if fit.welfare.counts_impact:
            return relevance * (prices + utility_price)
        return relevance * utility_price + prices

    def _count(
        self, candidates: Candidates, shown: Ints, exposure: Floats, utility: float, unknown: int, row: int
    ) -> None:
        books = self._state.counts
        sums = books.sums[:, row]
        short = len(candidates.curve) < len(self.fit.curve)
        sums[: counts.FIRST_UNIT] += (1.0, utility, candidates.best, short, unknown, candidates.negative)
        np.add.at(sums[counts.FIRST_UNIT :], shown, exposure)
        if utility < books.least_kept * candidates.best:
            books.least_kept = utility / candidates.best

    def knows_any(self, items: Sequence[str]) -> bool:
        """Tell whether the catalogue has at least one of these ids."""
        with self._lock:
            return bool((self._index.units_of(items) != UNKNOWN).any())

    def add(self, items: Any, providers: Any = None) -> None:
        """Enter items in the catalogue, each with its provider if the units are providers."""
        has_providers = self.fit.providers is not None
        require(providers is not None or not has_providers, "This ranker is fair to providers. Give each item's.")
        require(providers is None or has_providers, "This ranker is fair to items. Give no providers.")
        ids = as_text(as_list(items, "items"))
        owners = as_text(as_list(providers, "providers")) if has_providers else ids
        if len(owners) != len(ids):
            raise FairrecError(f"There are {len(ids):,} items and {len(owners):,} providers. Give one for each item.")
        require_storable([*ids, *owners])
        require_distinct(ids)
        with self._lock:
            self._add(ids, owners)

    def _add(self, ids: Sequence[str], owners: Sequence[str]) -> None:
        new = {}
        for item, owner, unit in zip(ids, owners, self._index.units_of(ids).tolist(), strict=True):
            if unit == UNKNOWN:
                new[item] = owner
            elif self.fit.providers is not None and self._provider_units.get(owner) != unit:
                raise FairrecError(f"Item {item!r} has another provider than {owner!r}. To move it, fit again.")
        state = self._state
        state.added |= new
        if count := self._enter(new, state.units) - state.units:
            state.add_units(count, self.fit)

    def _enter(self, added: dict[str, str], units: int) -> int:
        """Index new items, numbering new owners from `units` on. Return how many units there are then."""
        for owner in added.values():
            if owner not in self._provider_units:
                self._provider_units[owner], units = units, units + 1
        self._index.add(list(added), [self._provider_units[owner] for owner in added.values()])
        return units

    def set_half_life(self, requests: float) -> None:
        valid = isinstance(requests, Real) and 1 <= requests < math.inf
        require(valid, f"{setting('half_life')} must be a finite number of requests, 1 or more.")
        with self._lock:
            self._state.half_life = float(requests)

    @property
    def half_life(self) -> float:
        return self._state.half_life

    def catalogue(self, state: State) -> tuple[list[str], Ints]:
        """Return the items that there were at a snapshot, and the unit of each."""
        added = np.array([self._provider_units[owner] for owner in state.added.values()], np.intp)
        return [*self.fit.items, *state.added], np.append(self.fit.unit_of_item, added)

    def snapshot(self) -> State:
        """Return a copy of the state, between two requests, with no spare room in its arrays."""
        with self._lock:
            self._note_own_requests()
            added, ledgers = self._state.added, self._state.counts.ledgers  # their entries never change
            state = copy.deepcopy(self._state, {id(added): dict(added), id(ledgers): dict(ledgers)})
        state.set_room(state.units)
        return state

    def _note_own_requests(self) -> Floats:
        """Bring this replica's ledger up to date, and return its part of the sums."""
        books = self._state.counts
        own_sums = books.sums - resized(self._others_sums, len(books.sums))
        books.note(self._replica, own_sums)
        return own_sums

    def merge(self, other: "Server") -> None:
        """Take in what another replica has served and added, except for what this one has of it already.

        The books add up. The memories are averaged, weighing each by the requests that the other has not seen.
        Added up, they would overshoot: every replica pays a unit's arrears by itself, so the sum pays them many times.
        """
        if other.fit.identity != self.fit.identity:
            raise FairrecError("These rankers come from different fits. Merge only replicas of one ranker.")
        theirs = other.snapshot()
        with self._lock:
            state = self._state
            self._note_own_requests()
            state.counts.require_mergeable(theirs.counts)
            self._add(list(theirs.added), list(theirs.added.values()))
            if not (new_to_us := sum(state.counts.news(theirs.counts).values())):
                return
            share = new_to_us / (new_to_us + sum(theirs.counts.news(state.counts).values()))
            fitted = self.fit.rates.shape[1]
            added = [
                unit
                for owner in dict.fromkeys(theirs.added.values())
                if (unit := self._provider_units[owner]) >= fitted
            ]
            units = np.append(np.arange(fitted), np.array(added, np.intp))
            for memory, their_memory in zip(state.memories, theirs.memories, strict=True):
                memory.mix(their_memory, units, share)
            state.anchors[:, units] += share * (theirs.anchors - state.anchors[:, units])
            state.steering.mix(theirs.steering, share)
            own_sums = self._note_own_requests()
            state.counts.merge(theirs.counts, units)
            self._others_sums = state.counts.sums - own_sums
