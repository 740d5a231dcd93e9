"""A shop's rules file: read it before any work, and then set it in a population. It is data, and is never run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from ..data.attributes import Attributes
from ..runtime.errors import UsageError, setting
from ..tables.columns import Layout
from ..tables.toml_files import naming, read_toml, refuse_unless, require_known
from .population import Population
from .rule_pins import StatedPin, require_no_clash, set_pin, stated_pin
from .rule_quotas import RuledItems, set_quota
from .rule_statements import ITEM, StatedQuota, spelled, stated_quota
from .rules import Pin, Rules

RuleSource: TypeAlias = str | PathLike[str] | Mapping[str, Any]
"""The path of a TOML file, or a dict of the same shape."""

_TABLES = {"each_list": "each_list rule", "overall": "overall rule", "pin": "pin"}
"""The tables of a file, and what messages call one entry of each."""


@dataclass(frozen=True)
class RuleFile:
    """The rules as they are stated, free of every mistake that can be seen without another input."""

    each_list: list[StatedQuota]
    overall: list[StatedQuota]
    pins: list[StatedPin]

    @property
    def columns(self) -> list[str]:
        """The columns of the item attributes that it names."""
        return list(dict.fromkeys(name for quota in (*self.each_list, *self.overall) for name in quota.columns))

    @property
    def pinned_items(self) -> list[str]:
        return list(dict.fromkeys(name for pin in self.pins for name in pin.item.names))

    @property
    def named_items(self) -> list[str]:
        """The ids that are pinned, or that a `where` names."""
        named = [spelled(one) for quota in (*self.each_list, *self.overall) for one in quota.where.get(ITEM, ())]
        return list(dict.fromkeys([*self.pinned_items, *named]))

    @property
    def tables(self) -> list[Path]:
        """The tables of pins that it reads."""
        return [pin.table for pin in self.pins if pin.table]


def read_rules(source: RuleSource, layout: Layout) -> RuleFile:
    """Read the rules and their tables of pins, which are sought from the file's folder, or for a dict from this one."""
    if isinstance(source, str | PathLike):
        origin, folder, content = str(source), Path(source).parent, read_toml(Path(source), "[[each_list]]")
    elif isinstance(source, Mapping):
        origin, folder, content = setting("rules"), Path(), dict(source)
    else:
        raise UsageError(f"{setting('rules')} takes the path of a TOML file, or a dict of the same shape.")
    with naming(origin):
        require_known(content, _TABLES, "table")
        entries = [entry for table in _TABLES for entry in _entries(content, table)]
        refuse_unless(entries, "It has no rules. Start each with [[each_list]], [[overall]] or [[pin]].")
    file = RuleFile([], [], [])
    for table, number, entry in entries:
        with naming(name := f"{origin}, {_TABLES[table]} {number}"):
            if table == "pin":
                file.pins.append(stated_pin(entry, name, folder, layout))
            elif table == "overall":
                file.overall.append(stated_quota(entry, name, is_overall=True))
            else:
                file.each_list.append(stated_quota(entry, name, is_overall=False))
    require_no_clash(file.pins)
    return file


def _entries(content: Mapping[str, Any], table: str) -> Iterator[tuple[str, int, Mapping[str, Any]]]:
    entries = content.get(table, [])
    refuse_unless(
        isinstance(entries, list | tuple) and all(isinstance(entry, Mapping) for entry in entries),
        f"{table} must be a list of rules. Start each with [[{table}]], in double brackets, or in Python give a list "
        "of dicts.",
    )
    return ((table, number, entry) for number, entry in enumerate(entries, 1))


def set_rules(file: RuleFile, population: Population, item_attributes: Attributes | None, positions: int) -> Rules:
    """Set the rules among a population's items and users, and refuse any that does not fit them."""
    quotas = set_quotas(file, population.item_ids, item_attributes)
    return replace(quotas, pins=set_pins(file.pins, population, positions))


def set_quotas(file: RuleFile, item_ids: list[str], item_attributes: Attributes | None) -> Rules:
    """Return the rules without their pins."""
    catalogue, rules = RuledItems(item_ids, item_attributes), Rules([], [], [])
    for quota in (*file.each_list, *file.overall):
        with naming(quota.name):
            (rules.overall if quota.is_overall else rules.each_list).append(set_quota(quota, catalogue))
    return rules


def set_pins(pins: list[StatedPin], population: Population, positions: int) -> list[Pin]:
    catalogue, found = RuledItems(population.item_ids, None), []
    for pin in pins:
        with naming(pin.name):
            found.append(set_pin(pin, population.user_ids, catalogue, positions))
    return found
