"""A ranker's items as they stand now: each one's unit, what the rules make of it, and whether it has been removed."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ...measure.rules import Quota
from ...runtime.arrays import Categorical, Ints, padded
from ...runtime.errors import FairrecError
from .books import COUNTS, requests_in
from .fit import Fit
from .index import UNKNOWN, ItemIndex
from .listings import NewListings
from .state import Listing, RuleUnit, State, shapes_of_sums


class Catalogue:
    """The fit's items, with a state's listings. An item's owner is its provider, or else itself."""

    def __init__(self, fit: Fit, state: State) -> None:
        self._fit, self._state = fit, state
        self.ids, self.index = list(fit.items), ItemIndex(fit.items)
        self.unit_of_item: Ints = fit.unit_of_item.astype(np.int32)
        self.live_unit: Ints = self.unit_of_item.copy()
        """The same, but negative for an item that has been removed."""
        self._quotas: list[Quota] = [_with_units(quota, []) for quota in fit.rules.quotas]
        """The fit's, for all the items and units that there are now."""
        self._unit_of_owner = _numbered(fit.providers or ()) | _numbered(state.new_owners, fit.units)
        self._unit_of_name = [_numbered(quota.unit.names) for quota in self._quotas]
        self._enter_rule_units(state.new_rule_units)
        self._enter(state.listings)

    def _listing_of(self, item: int) -> Listing:
        unit, fit = self.unit_of_item[item], self._fit
        owner = (fit.providers or fit.items)[unit] if unit < fit.units else self._state.new_owners[unit - fit.units]
        rule_units = tuple(None if quota.unit.codes[item] < 0 else quota.unit.at(item) for quota in self._quotas)
        return Listing(owner, rule_units, bool(self.live_unit[item] < 0))

    def add(self, new: NewListings, restores: bool) -> bool:
        """Enter listings, or none at all if one contradicts the catalogue. Say whether any of them is news.

        One that `restores` is dated even so, as another replica may have removed or changed its item.
        """
        listings, rule_units = new.by_item, new.rule_units
        changes, has_news = {}, False
        for (name, listing), item in zip(listings.items(), self.index.find(list(listings)).item.tolist(), strict=True):
            present = None if item == UNKNOWN else self._listing_of(item)
            if present and not present.is_removed and present.owner != listing.owner:
                raise FairrecError(
                    f"Item {name!r} has the provider {present.owner!r}, and not {listing.owner!r}. "
                    "To move it, remove it first."
                )
            if new.open_quotas:
                if present is None:
                    raise new.lack_of_columns()
                units = (
                    (present if at in new.open_quotas else listing).rule_units[at] for at in range(len(self._quotas))
                )
                listing = listing._replace(rule_units=tuple(units))
            if restores or (listing != present and not (present and present.is_removed)):
                changes[name], has_news = listing, has_news or listing != present
        for unit in rule_units:
            quota, place = self._quotas[unit.quota], self._unit_of_name[unit.quota].get(unit.name)
            if place is not None and (quota.least[place], quota.most[place]) != (unit.least, unit.most):
                raise FairrecError(
                    f"For {quota.name_of(place)}, the rule {quota.text!r} has another limit in the fit. "
                    "Give the same one, or fit again to change it."
                )
        since = requests_in(self._state.books.sums)
        new_units = [unit for unit in rule_units if unit.name not in self._unit_of_name[unit.quota]]
        self._change(self._dated(changes), [], [unit._replace(since=since) for unit in new_units])
        return has_news or bool(new_units)

    def remove(self, ids: list[str]) -> None:
        """Remove these items, or none at all if the catalogue lacks one."""
        found = self.index.find(ids)
        if UNKNOWN in found.item:
            raise FairrecError(
                f"There is no item {ids[found.item.argmin()]!r} to remove. Spell it as in the fit, such as "
                f"{self.ids[0]!r}. An item that the catalogue lacks is shown only if it is among the candidates."
            )
        removed = {self.ids[item]: self._listing_of(item)._replace(is_removed=True) for item in found.item.tolist()}
        self._change(self._dated(removed), [], [])

    def merge(self, replica: State) -> bool:
        """Take in a replica's later listings, and say whether there were any."""
        ours, before = self._state.listings, (self._state.units, len(self._state.new_rule_units))
        later = {name: one for name, one in replica.listings.items() if name not in ours or one.time > ours[name].time}
        self._change(later, replica.new_owners, replica.new_rule_units)
        return bool(later) or before != (self._state.units, len(self._state.new_rule_units))

    def numbers_of(self, replica: State) -> list[Ints]:
        """Return our column for each of a merged replica's, in each table of the books."""
        fit = self._fit
        of_rules = [list(range(len(quota.most))) for quota in fit.rules.quotas]
        for unit in replica.new_rule_units:
            of_rules[unit.quota].append(self._unit_of_name[unit.quota][unit.name])
        units = np.append(np.arange(fit.units), np.array([self._unit_of_owner[one] for one in replica.new_owners], int))
        counts = np.arange(replica.books.sums[COUNTS].shape[1])
        return [counts, units, *map(np.array, of_rules[len(fit.rules.each_list) :])]

    def _dated(self, listings: dict[str, Listing]) -> dict[str, Listing]:
        """A listing comes after the one that it replaces, even where that was dated by a clock that is ahead."""
        now, earlier, never = time.time_ns(), self._state.listings, Listing("")
        return {name: one._replace(time=max(now, earlier.get(name, never).time + 1)) for name, one in listings.items()}

    def _change(self, listings: dict[str, Listing], owners: Sequence[str], rule_units: Sequence[RuleUnit]) -> None:
        """Put listings in the state, with those of the owners and of the rules' units that are new."""
        state, fit = self._state, self._fit
        if fit.providers is None:  # an item that the index has is a unit already
            owners = [*owners, *self.index.unknown_among(list(listings))]
        else:
            owners = [*owners, *(listing.owner for listing in listings.values())]
        if owners := [owner for owner in dict.fromkeys(owners) if owner not in self._unit_of_owner]:
            self._unit_of_owner |= _numbered(owners, state.units)
            state.add_owners(owners, fit)
        if rule_units := [unit for unit in rule_units if unit.name not in self._unit_of_name[unit.quota]]:
            state.new_rule_units += rule_units
            self._enter_rule_units(rule_units)
            shapes = shapes_of_sums(fit, state.units, state.new_rule_units)
            state.books.sums = [padded(sums, shape[1]) for sums, shape in zip(state.books.sums, shapes, strict=True)]
        state.listings |= listings
        self._enter(listings)

    def _enter_rule_units(self, units: Sequence[RuleUnit]) -> None:
        for number in {unit.quota for unit in units}:
            own = [unit for unit in units if unit.quota == number]
            self._unit_of_name[number] |= _numbered((unit.name for unit in own), len(self._quotas[number].most))
            self._quotas[number] = _with_units(self._quotas[number], own)

    def _enter(self, listings: dict[str, Listing]) -> None:
        """Bring the index and the arrays up to date with some listings, whose owners and units have numbers."""
        names = list(listings)
        if new := self.index.unknown_among(names):
            self.ids += new
            self.index.add(new)
            self.unit_of_item, self.live_unit = (
                np.pad(one, (0, len(new))) for one in (self.unit_of_item, self.live_unit)
            )
            self._quotas = [
                replace(one, unit=one.unit._replace(codes=np.pad(one.unit.codes, (0, len(new)))))
                for one in self._quotas
            ]
        for item, listing in zip(self.index.find(names).item.tolist(), listings.values(), strict=True):
            self.unit_of_item[item] = unit = self._unit_of_owner.get(listing.owner, item)
            self.live_unit[item] = UNKNOWN if listing.is_removed else unit
            for quota, numbers, name in zip(self._quotas, self._unit_of_name, listing.rule_units, strict=True):
                quota.unit.codes[item] = -1 if name is None else numbers[name]

    def each_list(self) -> list[Quota]:
        return self._quotas[: len(self._fit.rules.each_list)]

    def overall(self) -> list[tuple[Quota, Ints]]:
        """Return each overall rule, and for each of its units how many requests came before the rule covered it."""
        since = [[0] * len(quota.most) for quota in self._fit.rules.quotas]
        for unit in self._state.new_rule_units:
            since[unit.quota].append(unit.since)
        return list(zip(self._quotas, map(np.array, since), strict=True))[len(self._fit.rules.each_list) :]


def _numbered(names: Iterable[str], first: int = 0) -> dict[str, int]:
    return {name: number for number, name in enumerate(names, first)}


def _with_units(quota: Quota, units: Sequence[RuleUnit]) -> Quota:
    """Return a copy of a quota that has some more units."""
    return replace(
        quota,
        unit=Categorical(quota.unit.codes.astype(np.int32), [*quota.unit.names, *(unit.name for unit in units)]),
        least=np.append(quota.least, [unit.least for unit in units]),
        most=np.append(quota.most, [unit.most for unit in units]),
    )
