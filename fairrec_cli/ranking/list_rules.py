"""The rules that hold in every list, and the search for the best list that obeys them.

Each unit of each rule has a counter. The cap with the most units is the *main* one, and items that all the other rules
count alike are of one *kind*. A cap on one column is a matroid, so some best list has only items that are among the
best of their kind under the main cap. A pass over the candidates keeps those. Under one rule they are the answer. Under
several, branch and bound picks among them, and it bounds each branch by the best list under each rule alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..measure.rules import Quota
from ..runtime.arrays import Floats, Ints, offsets_of, tally
from ..runtime.compiled import helper

BRANCHES_FOR_A_REFERENCE, BRANCHES_IN_A_ROUND = 50_000, 100
"""After how many a search is given up: for the most useful list, and for one at the prices of the moment."""
_NO_CAP = _OPEN = 1 << 30
_ROUNDING = 1e-12


class Entries(NamedTuple):
    """Some of a user's candidates."""

    place: Ints
    item: Ints
    key: Floats

    @staticmethod
    def with_room(size: int) -> "Entries":
        return Entries(np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size))


class Kinds(NamedTuple):
    """The best candidates of each kind so far, from the highest key down."""

    of_item: Ints
    start: Ints
    """Where each kind's entries start. A kind that may never be shown has no room."""
    length: Ints
    floor: Floats
    """The key that a candidate must beat."""
    met: Ints
    """How many kinds have entries, and then which."""
    best: Entries


class ListRules(NamedTuple):
    """The rules, with room for one search at a time. Counter 0 stands for the items that a rule does not cover."""

    counter: Ints
    """Items × rules."""
    main_counter: Ints
    """For each item."""
    most: Ints
    """For each counter, as are the next three."""
    least: Ints
    """What the present user's list must hold."""
    in_list: Ints
    """What it holds now, pins included."""
    offered: Ints
    minimums: Ints
    """The counters that have a minimum."""
    rule_of_minimum: Ints
    kinds: Kinds
    found: Entries
    """The best of all kinds together, from the highest key down."""
    closed_at: Ints
    """For each kind, the depth of the search at which it was passed over."""
    path: Ints
    """Three rows of places among `found`: the list being built, the best so far, and one for bounds."""
    value: Floats
    """For each depth."""
    most_branches: int


def list_rules(quotas: Sequence[Quota], items: int, positions: int, most_branches: int) -> ListRules:
    """Lay out the rules for a catalogue of so many items."""
    counter, first = number_units(quotas, items)
    least, most = (np.concatenate([[0], *(getattr(one, limit) for one in quotas)]) for limit in ("least", "most"))
    most = np.append(_NO_CAP, most[1:].clip(max=_NO_CAP)).astype(np.int32)
    # A rule with a minimum cannot be the main one, as it may need items that are far from the best.
    caps = [rule for rule, one in enumerate(quotas) if not one.least.any() and one.most.min() > 0]
    main = max(caps, key=lambda rule: len(quotas[rule].most), default=None)
    kind = np.zeros(items, np.int64)
    for rule in set(range(len(quotas))) - {main}:
        kind = np.unique(kind * first[-1] + counter[:, rule], return_inverse=True)[1]
    room = tally(kind, kind.max() + 1)
    room[kind[(most[counter] == 0).any(axis=1)]] = 0
    floor, (count, met) = np.where(room > 0, -np.inf, np.inf), np.zeros((2, len(room) + 1), np.int32)
    minimums = np.flatnonzero(least)
    return ListRules(
        counter=counter,
        main_counter=np.zeros(items, np.int32) if main is None else counter[:, main].copy(),
        most=most,
        least=least.astype(np.int32),
        in_list=np.zeros_like(most),
        offered=np.zeros_like(most),
        minimums=minimums,
        rule_of_minimum=first.searchsorted(minimums, "right") - 1,
        kinds=Kinds(kind.astype(np.int32), offsets_of(room), count, floor, met, Entries.with_room(items)),
        found=Entries.with_room(items),
        closed_at=np.full(len(room), _OPEN, np.int32),
        path=np.zeros((3, positions), np.int32),
        value=np.zeros(positions + 1),
        most_branches=most_branches,
    )


def number_units(quotas: Sequence[Quota], items: int) -> tuple[Ints, Ints]:
    """Number all the rules' units from 1. Return items × rules of those, with 0 for none, and each rule's first."""
    first, numbers = (
        1 + offsets_of(np.array([len(one.most) for one in quotas], int)),
        np.zeros((items, len(quotas)), np.int32),
    )
    for rule, quota in enumerate(quotas):
        numbers[:, rule] = np.where(quota.unit.codes < 0, 0, first[rule] + quota.unit.codes)
    return numbers, first


@helper
def count_in(rules: ListRules, item: np.int32, times: int) -> None:
    """Put an item in the list that the counters are of, or with -1 take it out."""
    for rule in range(rules.counter.shape[1]):
        rules.in_list[np.uint32(rules.counter[np.uint32(item), rule])] += times


@helper
def fits(rules: ListRules, item: np.int32) -> bool:
    """Say whether every cap has room for an item."""
    has_room = True
    for rule in range(rules.counter.shape[1]):
        counter = np.uint32(rules.counter[np.uint32(item), rule])
        has_room &= rules.in_list[counter] < rules.most[counter]
    return has_room


@helper
def obeys(rules: ListRules, items: Ints, places: Ints, size: int) -> bool:
    """Say whether the items at the first `size` places make a list that obeys the rules."""
    is_allowed = True
    for rule in range(rules.counter.shape[1]):
        for position in range(size):
            counter = np.uint32(rules.counter[np.uint32(items[np.uint32(places[position])]), rule])
            is_allowed &= rules.in_list[counter] < rules.most[counter]
            rules.in_list[counter] += 1
    for counter in rules.minimums:
        is_allowed &= rules.in_list[counter] >= rules.least[counter]
    for rule in range(rules.counter.shape[1]):
        for position in range(size):
            rules.in_list[np.uint32(rules.counter[np.uint32(items[np.uint32(places[position])]), rule])] -= 1
    return is_allowed


@helper
def may_replace(rules: ListRules, old: np.int32, new: np.int32) -> bool:
    """Say whether the list would still obey the rules with one item in another's place."""
    for rule in range(rules.counter.shape[1]):
        down, up = rules.counter[old, rule], rules.counter[new, rule]
        if down != up and (rules.in_list[up] >= rules.most[up] or rules.in_list[down] <= rules.least[down]):
            return False
    return True


@helper
def _lacking(rules: ListRules, rule: int) -> int:
    """Return how many more items one rule's minimums need."""
    lacking = 0
    for minimum in range(len(rules.minimums)):
        if rules.rule_of_minimum[minimum] == rule:
            lacking += max(rules.least[rules.minimums[minimum]] - rules.in_list[rules.minimums[minimum]], 0)
    return lacking


@helper
def _insert(entries: Entries, start: int, slot: int, place: np.int32, item: np.int32, key: float) -> None:
    """Put an entry in order among those from `start` on, at the cost of the one in `slot`, whose key is no higher."""
    while slot > start and entries.key[np.uint32(slot - 1)] < key:
        to, source = np.uint32(slot), np.uint32(slot - 1)
        entries.place[to], entries.item[to], entries.key[to] = (
            entries.place[source],
            entries.item[source],
            entries.key[source],
        )
        slot -= 1
    entries.place[np.uint32(slot)], entries.item[np.uint32(slot)], entries.key[np.uint32(slot)] = place, item, key


@helper
def is_worth_offering(rules: ListRules, item: np.int32, key: float) -> bool:
    return bool(key > rules.kinds.floor[np.uint32(rules.kinds.of_item[np.uint32(item)])])


@helper
def offer(rules: ListRules, size: int, place: np.int32, item: np.int32, key: float) -> None:
    """Keep a candidate if it is among the best `size` of its kind that the main cap allows together."""
    kinds, kind, counter = rules.kinds, rules.kinds.of_item[item], rules.main_counter[item]
    start, count = kinds.start[kind], kinds.length[kind]
    slot, is_full = start + min(count, size - 1), False
    alike = 0
    for other in range(start, start + count if counter else start):
        alike += rules.main_counter[np.uint32(kinds.best.item[np.uint32(other)])] == counter
    if alike >= rules.most[counter]:  # it can only take the place of the worst of those
        slot, is_full = start + count - 1, True
        while rules.main_counter[kinds.best.item[slot]] != counter:
            slot -= 1
        if key <= kinds.best.key[slot]:
            return
    _insert(kinds.best, start, slot, place, item, key)
    kinds.length[kind] = min(count + (not is_full), size)
    if count == 0:
        kinds.met[0] += 1
        kinds.met[kinds.met[0]] = kind
    if kinds.length[kind] == size:
        kinds.floor[kind] = kinds.best.key[start + size - 1]


@helper
def gather_offers(rules: ListRules) -> int:
    """Move the candidates that were kept to `found`, and count them."""
    kinds, best, count = rules.kinds, rules.kinds.best, 0
    for kind in kinds.met[1 : 1 + kinds.met[0]]:
        for slot in range(kinds.start[kind], kinds.start[kind] + kinds.length[kind]):
            _insert(rules.found, 0, count, best.place[slot], best.item[slot], best.key[slot])
            count += 1
        kinds.length[kind], kinds.floor[kind] = 0, -np.inf
    kinds.met[0] = 0
    return count


@helper
def _is_open(rules: ListRules, at: int) -> bool:
    item = rules.found.item[at]
    return bool(rules.closed_at[rules.kinds.of_item[item]] == _OPEN and fits(rules, item))


@helper
def _most_to_add(rules: ListRules, first: int, count: int, curve: Floats, depth: int) -> float:
    """Return a bound on what the positions from `depth` on can add, with the entries from `first` on.

    Under one rule alone it is best to take the entries in order, as long as room is left for the minimums.
    """
    bound, taken = np.inf, rules.path[2]
    for rule in range(max(rules.counter.shape[1], 1)):
        value, position, lacking = 0.0, depth, _lacking(rules, rule)
        for at in range(first, count):
            if position == len(curve):
                break
            counter = rules.counter[rules.found.item[at], rule] if rules.counter.shape[1] else 0
            is_needed = rules.in_list[counter] < rules.least[counter]
            if (is_needed or lacking < len(curve) - position) and _is_open(rules, at):
                value, lacking, taken[position] = (
                    value + curve[position] * rules.found.key[at],
                    lacking - is_needed,
                    counter,
                )
                rules.in_list[counter] += 1
                position += 1
        for counter in taken[depth:position]:
            rules.in_list[counter] -= 1
        bound = min(bound, value if position == len(curve) and lacking == 0 else -np.inf)
    return bound


@helper
def best_obedient(rules: ListRules, count: int, curve: Floats) -> tuple[bool, float]:
    """Put in `path[1]` the best list of the `count` entries of `found` that fills the curve and obeys the rules.

    Return whether one was found, and a bound on any such list's value. That is the list's own, unless the search was
    given up after `most_branches`.
    """
    path, found, size = rules.path[0], rules.found, len(curve)
    value = 0.0
    for position in range(min(size, count)):
        rules.path[1, position], value = position, value + curve[position] * found.key[position]
    if size <= count and obeys(rules, found.item, rules.path[1], size):
        return True, value
    ceiling = _most_to_add(rules, 0, count, curve, 0)
    if ceiling == -np.inf:
        return False, ceiling
    for at in range(count):
        rules.offered[rules.main_counter[found.item[at]]] += 1
    best, depth, at, branches, rounding = -np.inf, 0, 0, 0, _ROUNDING * abs(ceiling)
    while depth >= 0:
        while at < count and not _is_open(rules, at):
            at += 1
        is_over = best + rounding >= ceiling or branches > rules.most_branches
        # The first way down is the greedy one, which needs no bounds.
        if (
            is_over
            or at == count
            or (branches and rules.value[depth] + _most_to_add(rules, at, count, curve, depth) <= best + rounding)
        ):
            for passed in range(0 if branches else count, count):
                kind = rules.kinds.of_item[found.item[passed]]
                rules.closed_at[kind] = _OPEN if rules.closed_at[kind] >= depth else rules.closed_at[kind]
            depth -= 1
            if depth < 0:
                break
        else:
            path[depth], rules.value[depth + 1] = at, rules.value[depth] + curve[depth] * found.key[at]
            count_in(rules, found.item[at], 1)
            has_room = True
            for rule in rules.rule_of_minimum:
                has_room &= _lacking(rules, rule) < size - depth
            if has_room and depth + 1 < size:
                depth, at = depth + 1, at + 1
                continue
            if has_room and rules.value[size] > best:
                best = rules.value[size]
                for position in range(size):
                    rules.path[1, position] = path[position]
        item, at = found.item[path[depth]], path[depth] + 1
        count_in(rules, item, -1)
        if best + rounding < ceiling:
            branches += 1
            # A list that passes over this item has no use for a worse one of its kind, unless the main cap bars it.
            counter = rules.main_counter[item]
            if rules.offered[counter] + rules.in_list[counter] <= rules.most[counter] or counter == 0:
                rules.closed_at[rules.kinds.of_item[item]] = depth
    for at in range(count):
        rules.offered[rules.main_counter[found.item[at]]] = 0
    return best > -np.inf, ceiling if branches > rules.most_branches else best + rounding


@helper
def most_useful_obedient(
    rules: ListRules, count: int, curve: Floats, free_curve: Floats, need: Ints
) -> tuple[int, bool]:
    """Put in `path[1]` the best of the longest lists for the free positions, as a cap wins over a full list.

    `need` has each minimum, and is lowered to what the entries can fill. Return the list's length, which is -1 if the
    minimums conflict, and whether it is proven that no longer list exists.
    """
    _lower_needs(rules, count, curve, need)
    size, is_proven = min(len(free_curve), count), True
    while size >= 0:
        is_found, bound = best_obedient(rules, count, free_curve[:size])
        if is_found:
            break
        size, is_proven = size - 1, is_proven and bound == -np.inf
    return size, is_proven


@helper
def _lower_needs(rules: ListRules, count: int, curve: Floats, need: Ints) -> None:
    """Lower each minimum to what the candidates could fill under the caps, were it the only one. Then set them."""
    for counter in rules.minimums:
        rules.least[counter] = 0
    for minimum, counter in enumerate(rules.minimums):
        while need[minimum] > rules.in_list[counter]:
            rules.least[counter] = need[minimum]
            if best_obedient(rules, count, curve[: need[minimum] - rules.in_list[counter]])[0]:
                break
            need[minimum] -= 1
        rules.least[counter] = 0
    for minimum, counter in enumerate(rules.minimums):
        rules.least[counter] = need[minimum]
