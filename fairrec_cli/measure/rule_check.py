"""Check anyone's lists against a shop's rules. It shares nothing with the solver but the rules themselves.

An id that the catalogue lacks could be any item. So it counts toward no minimum, and toward every maximum.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from ..runtime import notices
from ..runtime.arrays import Floats, Ints, Mask, tally
from ..runtime.errors import FairrecError, setting
from ..runtime.words import counted
from .impressions import Impressions
from .population import Population
from .rules import Pin, Quota, Rules

_ROWS_AT_ONCE = 1 << 16
_ROUNDING = 1e-9

_Faults: TypeAlias = tuple[Floats, Callable[[int], str]]
"""By how many positions each of some lists misses a rule, and how to say so of one of them."""


@dataclass(frozen=True)
class RuleOutcome:
    """How some lists fare against one rule."""

    rule: str
    """The rule in words."""
    met: bool
    misses: int
    """How many lists miss it, or for an overall rule how many units. Those that unknown ids put in doubt count."""
    soft: bool
    worst: str | None
    """A clause that says which list or unit misses it by most, and by how much."""
    price: float | None = None
    """The total utility that it would cost to tighten an overall rule by one unit of exposure for each of its units."""
    tightening_cost: float | None = None
    """The same as a share of all utility, if each of its limits were tighter by a tenth."""
    cost: float | None = None
    """For a rule of each list or a pin, the share of the plain sort's utility that it would take as the only rule."""


def check_rules(
    rules: Rules, shown: Impressions, population: Population, curve: Floats, arm: Mask | None = None
) -> list[RuleOutcome]:
    """Return an outcome for each rule: those of `each_list`, then the `overall` ones, and then the pins.

    The lists' users are places in the population. One who has no list counts as having an empty one, unless
    they are not in the `arm` that the lists are for.
    """
    return tally_rules(rules, shown, population, curve, arm).outcomes(rules)


class _Misses(NamedTuple):
    """How many lists miss one rule, by how much the worst does, and a clause about that."""

    lists: int = 0
    furthest: float = 0.0
    worst: str | None = None

    def joined(self, other: "_Misses") -> "_Misses":
        return (other if other.furthest > self.furthest else self)._replace(lists=self.lists + other.lists)


@dataclass(frozen=True)
class RuleTally:
    """All that the outcomes need to know of some users' lists. Those of different users can be added."""

    in_lists: list[_Misses]
    """For each rule of `each_list`, and then for each pin."""
    exposure: Floats

    def __add__(self, other: "RuleTally") -> "RuleTally":
        return RuleTally(list(map(_Misses.joined, self.in_lists, other.in_lists)), self.exposure + other.exposure)

    def outcomes(self, rules: Rules) -> list[RuleOutcome]:
        found = zip(rules.texts_of_each_list, self.in_lists, strict=True)
        in_lists = [RuleOutcome(text, not one.lists, one.lists, False, one.worst) for text, one in found]
        caps = len(rules.each_list)
        return [*in_lists[:caps], *(_overall(quota, self.exposure) for quota in rules.overall), *in_lists[caps:]]


def tally_rules(
    rules: Rules, shown: Impressions, population: Population, curve: Floats, arm: Mask | None = None
) -> RuleTally:
    """As `check_rules`, for lists that may be only some of all."""
    if shown.probability is not None:
        raise FairrecError(
            "Rules are checked on whole lists, and these rows have probabilities, as a policy does. "
            f"Give the lists that were drawn from it, or leave out {setting('rules')}."
        )
    lists_each = np.bincount(shown.user, minlength=len(population.user_ids))
    unserved = np.flatnonzero(lists_each == 0 if arm is None else arm & (lists_each == 0))
    no_rows = np.zeros(0, np.int32)
    empty = Impressions(unserved, np.zeros(len(unserved) + 1, np.int64), no_rows, no_rows)

    def in_every_list(faults_of: Callable[[Impressions], _Faults]) -> _Misses:
        misses, furthest, worst = 0, 0.0, None
        for lists in shown, empty:
            for part in lists.parts(_ROWS_AT_ONCE):
                faults, describe = faults_of(part)
                misses += int(np.count_nonzero(faults))
                if faults.max(initial=0) > furthest:
                    furthest, place = faults.max(), int(faults.argmax())
                    fault = describe(place) if part.sizes[place] else "has no list"
                    worst = f"user {population.user_ids[part.user[place]]!r} {fault}"
        return _Misses(misses, furthest, worst)

    checks = [
        *map(_quota_faults, rules.each_list),
        *(_pin_faults(pin, len(lists_each), len(curve)) for pin in rules.pins),
    ]
    exposure = _exposure(shown, population, curve) if rules.overall else np.zeros(0)
    return RuleTally(list(map(in_every_list, checks)), exposure)


def _list_of_row(lists: Impressions) -> Ints:
    return np.repeat(np.arange(len(lists.user)), lists.sizes)


def _quota_faults(quota: Quota) -> Callable[[Impressions], _Faults]:
    items, units, due, tightest = len(quota.unit.codes), len(quota.unit.names), quota.least.sum(), quota.most.min()

    def faults_of(lists: Impressions) -> _Faults:
        count, of_row, is_known = len(lists.user), _list_of_row(lists), (lists.item >= 0) & (lists.item < items)
        unknown = np.bincount(of_row[~is_known], minlength=count)
        row_unit = quota.unit.codes[lists.item[is_known]]
        pairs, held = np.unique((of_row[is_known] * units + row_unit)[row_unit >= 0], return_counts=True)
        owner, unit = np.divmod(pairs, units)
        short = due - np.bincount(owner, np.minimum(held, quota.least[unit]), count)
        over = np.full(count, -tightest)
        np.maximum.at(over, owner, held - quota.most[unit])

        def describe(place: int) -> str:
            has = np.bincount(unit[owner == place], held[owner == place], units)
            if short[place] > 0 and short[place] >= over[place]:
                which = int((quota.least - has).argmax())
                return f"has {quota.least[which] - has[which]:,.0f} too few of {quota.name_of(which)}"
            if over[place] > 0:
                return f"has {over[place]:,.0f} too many of {quota.name_of(int((has - quota.most).argmax()))}"
            return (
                f"could have {over[place] + unknown[place]:,.0f} too many, as the catalogue lacks "
                f"{counted(int(unknown[place]), 'id')} of that list"
            )

        # A list that is only in doubt counts for less than 1, so that a sure miss is the one to be named.
        sure, possible = np.maximum(short, over), np.maximum(over + unknown, 0)
        return np.where(sure > 0, sure, possible / (possible + 1)), describe

    return faults_of


def _pin_faults(pin: Pin, users: int, positions: int) -> Callable[[Impressions], _Faults]:
    slots = pin.user.astype(np.int64) * positions + pin.position
    order = slots.argsort()
    # A last slot that no row has gives every search somewhere to end.
    slots, items = np.append(slots[order], np.iinfo(np.int64).max), np.append(pin.item[order], -1)
    due = np.bincount(pin.user, minlength=users)

    def faults_of(lists: Impressions) -> _Faults:
        slot = lists.row_user.astype(np.int64) * positions + lists.position
        found = slots.searchsorted(slot)
        is_kept = (slots[found] == slot) & (items[found] == lists.item)
        lacking = due[lists.user] - np.bincount(_list_of_row(lists)[is_kept], minlength=len(lists.user))
        return lacking.astype(float), lambda place: f"has {counted(int(lacking[place]), 'pin')} missing or out of place"

    return faults_of


def _exposure(shown: Impressions, population: Population, curve: Floats) -> Floats:
    """Return each item's exposure, and last that of all unknown ids."""
    items = len(population.item_ids)
    weight = np.ones(len(population.user_ids)) if population.weight is None else population.weight
    exposure = np.zeros(items + 1)
    for part in shown.parts(_ROWS_AT_ONCE):
        np.add.at(exposure, np.minimum(part.item, items), curve[part.position] * weight[part.row_user])
    return exposure


def _overall(quota: Quota, exposure: Floats) -> RuleOutcome:
    has = tally(quota.unit.codes + 1, len(quota.unit.names) + 1, exposure[:-1])[1:]
    return overall_outcome(quota, has, float(exposure.sum()), float(exposure[-1]))[0]


def overall_outcome(quota: Quota, has: Floats, total: float, unknown: float) -> tuple[RuleOutcome, Floats]:
    """Judge each unit's exposure, given all there is and that of unknown ids. Return what each one lacks too."""
    least, most = quota.limits(total)
    short = np.where(has < least * (1 - _ROUNDING), least - has, 0)
    over, possible = (np.where(one > most * (1 + _ROUNDING), one - most, 0) for one in (has, has + unknown))
    if not (misses := int(np.count_nonzero(short + possible))):
        return RuleOutcome(quota.text, True, 0, quota.soft, None), short
    if short.max() > over.max():
        unit, write = int(short.argmax()), partial(_amount, total if quota.least_is_share else None)
        fault = f"which is {write(short[unit])} too little"
    else:
        unit, write = int(possible.argmax()), partial(_amount, total if quota.most_is_share else None)
        doubt = f"and with the ids that the catalogue lacks could get {write(possible[unit])} too much"
        fault = f"which is {write(over[unit])} too much" if over[unit] else doubt
    worst = f"{quota.name_of(unit)} gets {write(has[unit])}, {fault}"
    return RuleOutcome(quota.text, False, misses, quota.soft, worst), short


def _amount(total: float | None, exposure: float) -> str:
    """Write some exposure, as a share if there is a total."""
    return f"{100 * exposure / total:.4g}% of all exposure" if total else f"{exposure:,.6g}"


def missed_rules(outcomes: Sequence[RuleOutcome], soft: bool = False) -> list[str]:
    """Return a sentence for each rule that is missed. Soft ones are passed over, unless they are asked for too."""
    return [
        f'The {"soft " * one.soft}rule "{one.rule}" has {one.misses:,} {"miss" if one.misses == 1 else "misses"}'
        f"{f'. At worst, {one.worst}' if one.worst else ''}."
        for one in outcomes
        if not one.met and (soft or not one.soft)
    ]


def warn_of_missed_rules(outcomes: Sequence[RuleOutcome], whose: str = "") -> None:
    """Give the `missed_rules` as notices, for a caller that has no exit code to fail with."""
    for miss in missed_rules(outcomes):
        notices.warn("rule-missed", whose + miss)
