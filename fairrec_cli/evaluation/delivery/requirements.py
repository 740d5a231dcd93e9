"""Limits on a record's figures, such as `item_gini<=0.8`: a gate for a pipeline."""

import difflib
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, get_args, get_type_hints

from ...runtime.errors import UsageError
from ...runtime.spelling import setting

_FORM = re.compile(r"\s*([\w.]+)\s*(<=|>=)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")


@dataclass(frozen=True)
class Requirement:
    """A limit on a key. Dots lead into objects, and a key that passes through a list applies to all of it."""

    key: str
    at_most: bool
    limit: float

    def __str__(self) -> str:
        return f"{self.key}{'<=' if self.at_most else '>='}{self.limit:.12g}"


@dataclass(frozen=True)
class Check:
    """How a record fares against one requirement."""

    requirement: str
    key: str
    value: float | None
    """The worst of the key's values. None if it does not apply, which never meets a limit."""
    met: bool


def parse_requirements(texts: str | Sequence[str], record_type: type) -> list[Requirement]:
    """Read requirements, and refuse any that names no figure of this kind of record. Call it before the work."""
    requirements = []
    for text in [texts] if isinstance(texts, str) else texts:
        if not (parts := _FORM.fullmatch(text)) or not math.isfinite(float(parts[3])):
            raise UsageError(
                f"{setting('require')} takes 'KEY<=X' or 'KEY>=X', such as 'item_gini<=0.8', not {text!r}. "
                "In a shell, put it in quotes."
            )
        if parts[1] not in (known := list(_figure_keys(record_type))):
            nearest = difflib.get_close_matches(parts[1], known, 3, cutoff=0)
            raise UsageError(f"{setting('require')} knows no figure {parts[1]!r}. The nearest: {', '.join(nearest)}.")
        requirements.append(Requirement(parts[1], parts[2] == "<=", float(parts[3])))
    return requirements


def check_requirements(requirements: Sequence[Requirement], record: dict[str, Any]) -> list[Check]:
    """Hold a record, as JSON, to each requirement."""
    checks = []
    for requirement in requirements:
        values = list(_values(record, requirement.key.split(".")))
        if not values or None in values:
            worst, met = None, False
        elif requirement.at_most:
            worst, met = float(max(values)), max(values) <= requirement.limit
        else:
            worst, met = float(min(values)), min(values) >= requirement.limit
        checks.append(Check(str(requirement), requirement.key, worst, met))
    return checks


def misses(checks: Sequence[Check]) -> list[str]:
    """Return a sentence for each limit that is missed. Refuse a requirement on a figure that does not apply."""
    for check in checks:
        if check.value is None:
            raise UsageError(
                f"{check.requirement} cannot be checked, as {check.key} is null here. Quality needs "
                f"{setting('held_out')}, a change needs lists to compare with, providers need {setting('provider')}, "
                f"and groups need {setting('sensitive')} and enough users."
            )
    return [
        f"{check.key} is {check.value:.10g}, which misses {check.requirement}." for check in checks if not check.met
    ]


def _figure_keys(kind: Any, key: str = "") -> Iterator[str]:
    """Yield the dotted keys under which a type holds numbers."""
    if kind in (int, float, bool):
        yield key
    elif isinstance(kind, type) and is_dataclass(kind):
        types = get_type_hints(kind)
        for field in fields(kind):
            yield from _figure_keys(types[field.name], f"{key}.{field.name}".removeprefix("."))
    else:
        yield from dict.fromkeys(found for part in get_args(kind) for found in _figure_keys(part, key))


def _values(value: Any, path: Sequence[str]) -> Iterator[Any]:
    """Yield all that lies at the end of a path of keys, with None for what is absent."""
    if isinstance(value, list):
        for member in value:
            yield from _values(member, path)
    elif isinstance(value, dict):
        yield from _values(value.get(path[0]), path[1:]) if path else [None]
    else:
        yield value
