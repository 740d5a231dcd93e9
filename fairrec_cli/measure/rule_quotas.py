"""Set an `each_list` or `overall` rule in a catalogue: which items it covers, in which units, and their limits."""

from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from ..data.attributes import Attributes
from ..data.ids import places, spelling_hint
from ..runtime.arrays import Categorical, Floats, Ints, Mask, compact
from ..runtime.errors import FairrecError, setting
from ..runtime.words import listing
from ..tables.table import Table
from ..tables.toml_files import refuse_unless
from ..tables.values import group_key
from .rule_statements import ITEM, Limit, StatedQuota, Value, spelled
from .rules import Quota

_SPELLINGS_TRIED = 10_000
_EXACT_FLOATS = 2**53


@dataclass(frozen=True)
class RuledItems:
    """The items that rules are about, and what is known of them."""

    ids: list[str]
    attributes: Attributes | None
    is_whole: bool = True
    """Whether they are all that there are. A rule that names what none of them has is then a mistake."""

    def column(self, name: str) -> tuple[Table, int]:
        if self.attributes is None:
            raise FairrecError(f"{name!r} must be a column of {setting('item_attributes')}. Give that table.")
        return self.attributes.table, self.attributes.table.column(name)

    def by_item(self, codes: Ints | Mask) -> Ints:
        """Turn a code for each row of the attributes into one for each item, which is -1 if it has no row."""
        assert self.attributes
        by_id = self.attributes.per_id(Categorical(codes.astype(np.int32), [])).codes
        return np.append(by_id, np.int32(-1))[places(self.ids, self.attributes.ids)]

    def places_of(self, ids: list[str]) -> Ints:
        """Return the places of some items, all of which must be in the catalogue."""
        found = places(ids, self.ids)
        if self.is_whole and (found < 0).any():
            stranger = ids[int(found.argmin())]
            hint = spelling_hint([stranger], self.ids) or _nearest(stranger, self.ids)
            raise FairrecError(
                f"There is no item {stranger!r}.{hint} Mend it, or add the item to {setting('item_attributes')}."
            )
        return found


def set_quota(stated: StatedQuota, catalogue: RuledItems) -> Quota:
    """Return the rule with a unit for each item that it covers, and with limits for each unit."""
    covered = np.ones(len(catalogue.ids), bool)
    for column, values in stated.where.items():
        covered &= _matching(column, values, catalogue)
    is_idle = catalogue.is_whole and not covered.any()
    refuse_unless(not is_idle, f"No item has {stated.matching} at once. Mend `where`, or remove the rule.")
    unit = _units(stated, covered, catalogue)
    quota = Quota(
        text=stated.text,
        per=stated.per,
        unit=unit,
        least=_limits(stated.least, 0.0, unit, catalogue),
        most=_limits(stated.most, np.inf, unit, catalogue),
        least_is_share=bool(stated.least and stated.least.is_share),
        most_is_share=bool(stated.most and stated.most.is_share),
        soft=stated.soft,
    )
    if quota.least_is_share == quota.most_is_share and (crossed := quota.least > quota.most).any():
        raise FairrecError(f"For {quota.name_of(int(crossed.argmax()))}, `at_least` is above `at_most`. Mend one.")
    return quota


def _nearest(sought: str, names: list[str]) -> str:
    nearest = get_close_matches(sought, names[:_SPELLINGS_TRIED], 3, cutoff=0)
    return f" The nearest: {listing(nearest)}." if nearest else ""


def _cells(table: Table, column: int, as_units: bool = False) -> Categorical:
    """Read a column as text, with the code -1 for a blank. Units are told apart as providers are."""
    rows, codes = table.filled(column, np.arange(len(table))), np.full(len(table), -1, np.int32)
    if not len(rows):
        return Categorical(codes, [])
    filled = table.take(rows)
    codes[rows], names = filled.providers(column) if as_units else filled.spellings(column)
    return Categorical(codes, names)


def _matching(name: str, values: list[Value], catalogue: RuledItems) -> Mask:
    """Return which items have any of the values. Each value must be some item's."""
    if name == ITEM:
        return np.isin(np.arange(len(catalogue.ids)), catalogue.places_of(list(map(spelled, values))))
    table, column = catalogue.column(name)
    cells = _cells(table, column)
    spellings = [*cells.names, ""]  # the code -1 takes the last
    by_key: dict[str | float, list[int]] = {}
    for code, spelling in enumerate(spellings):
        by_key.setdefault(group_key(spelling), []).append(code)
    if any(map(_is_number, values)):
        for code, number in enumerate(_numbers(table, column, cells).tolist()):
            by_key.setdefault(number, []).append(code)
    is_held, is_wanted = np.zeros((2, len(spellings)), bool)
    is_held[cells.codes] = True
    for value in values:
        codes = by_key.get(group_key(spelled(value)), []) + (by_key.get(value, []) if _is_number(value) else [])
        if catalogue.is_whole and not is_held[codes].any():
            raise FairrecError(
                f"No item of {table.name} has {name} = {spelled(value)!r}.{_nearest(spelled(value), cells.names)} "
                "Mend the value, or remove it."
            )
        is_wanted[codes] = True
    return catalogue.by_item(is_wanted[cells.codes]) > 0


def _is_number(value: Value) -> bool:
    """Long whole numbers are ids, and are compared as text."""
    return not isinstance(value, str | bool) and abs(value) < _EXACT_FLOATS


def _numbers(table: Table, column: int, cells: Categorical) -> Floats:
    """Return the number that each of a column's spellings stands for, or NaN."""
    numbers = np.full(len(cells.names) + 1, np.nan)
    try:
        numbers[cells.codes] = table.numbers(column, allow_empty=True)
    except FairrecError:  # there are words among the numbers, or both decimal marks
        for code, name in enumerate(cells.names):
            if len(name.partition(",")[2]) != 3:  # such a comma may stand between thousands
                with suppress(ValueError):
                    numbers[code] = float(name.replace(",", "."))
    return numbers[:-1]


def _units(stated: StatedQuota, covered: Mask, catalogue: RuledItems) -> Categorical:
    codes: Ints
    if stated.per is None:
        codes, names = np.zeros(len(covered), np.int32), [stated.matching]
    elif stated.per == ITEM:
        codes, names = np.arange(len(covered), dtype=np.int32), catalogue.ids
    else:
        of_rows, names = _cells(*catalogue.column(stated.per), as_units=True)
        codes = catalogue.by_item(of_rows)
    members = np.flatnonzero(covered & (codes >= 0))
    is_idle = catalogue.is_whole and not len(members)
    refuse_unless(not is_idle, f"{stated.per!r} is blank for every item that the rule is about. Fill it in.")
    unit = np.full(len(covered), -1, np.int32)
    unit[members], names = compact(Categorical(codes[members], names))
    return Categorical(unit, names)


def _limits(limit: Limit | None, no_limit: float, unit: Categorical, catalogue: RuledItems) -> Floats:
    """Return a limit for each unit. In a column, all the items of a unit must have the same one."""
    if limit is None or limit.column is None:
        return np.full(len(unit.names), limit.amount if limit else no_limit)
    table, column = catalogue.column(limit.column)
    of_rows = table.numbers(column, allow_empty=True)
    if (negative := of_rows < 0).any():
        raise table.fault(int(negative.argmax()), column, "a limit cannot be negative. Leave it blank to set none.")
    amounts, codes = np.unique(np.nan_to_num(of_rows, nan=no_limit), return_inverse=True)
    members = np.flatnonzero(unit.codes >= 0)
    of_members, owner = np.append(amounts, no_limit)[catalogue.by_item(codes)[members]], unit.codes[members]
    limits = np.empty(len(unit.names))
    limits[owner] = of_members
    if (differs := limits[owner] != of_members).any():
        item = int(members[differs.argmax()])
        raise FairrecError(
            f"In {table.name}, {limit.column!r} differs among the items of {unit.at(item)!r}, such as "
            f"{catalogue.ids[item]!r}. They share one limit, so give all of them that number, or leave all blank."
        )
    return limits
