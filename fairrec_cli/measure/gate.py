"""Limits on a record's figures, such as `item_gini<=0.8`: a gate for a pipeline."""

import difflib
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, get_args, get_type_hints

import numpy as np

from ..runtime import notices
from ..runtime.arrays import Categorical, Json
from ..runtime.errors import UsageError, require, setting
from .engine import FROM_0, Span, metrics_of
from .inputs import MetricInputs, UndefinedError
from .metrics import METRICS, ExposureMetrics, UserGroup

_NOT_FIGURES = ("notices", "problem", "requirements", "history")
_FORM = re.compile(r"\s*(\S.*?)\s*(<=|>=)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(%?)\s*")
_WITH_GROUP = re.compile(r"(.*?(?:item|user|activity)_groups)\.(.+)\.(\w+)")
_OF_EXPOSURE = (
    *metrics_of(ExposureMetrics),
    *("dependence", "provider_dependence", "dependence_verdict", "dependence_chance"),
    *("popularity", "long_tail_share"),
)
_AT_THEIR_HIGHEST = ("item_gini", "provider_gini", "dependence", "provider_dependence", "popularity")
"""Listed ids that the catalogue lacks can only raise these figures of exposure, and only lower most others."""
_OF_INEQUALITY = (
    *("provider_gini", "provider_gini_change", "provider_gini_change_interval"),
    *("provider_entropy", "provider_worst_off_share", "worst_off_share"),
)
_SHARES_OF_ALL = ("exposure_share", "hit_share", "click_share")
_EITHER_WAY = ("dependence_verdict", "dependence_chance")
_OF_CATALOGUE = ("catalogue_items", "catalogue_providers", "items", "catalogue_share")
"""No list moves these."""


@dataclass(frozen=True)
class Requirement:
    """A limit on a key. Dots lead into objects, and a key that passes through a list applies to all of it."""

    key: str
    at_most: bool
    limit: float
    figure: str
    """The key without any group's name."""
    group: str | None
    """The one group that it applies to, as in `item_groups.tail.exposure_share`."""

    def is_met_by(self, value: float) -> bool:
        return value <= self.limit if self.at_most else value >= self.limit

    def __str__(self) -> str:
        return f"{self.key}{'<=' if self.at_most else '>='}{self.limit:.12g}"


@dataclass(frozen=True)
class Check:
    """How a record fares against one requirement."""

    requirement: str
    key: str
    value: float | None
    """The worst of the key's values. None if it does not apply or cannot be known, which never meets a limit."""
    met: bool
    caveat: str | None = None
    """Why there is no value."""
    group: str | None = None
    """Whose that value is, if the key is about groups."""


def parse_requirements(texts: str | Sequence[str], record_type: type) -> list[Requirement]:
    """Read requirements, and refuse any that names no figure of this kind of record. Call it before the work."""
    return [_parse(text, dict(_figures(record_type))) for text in ([texts] if isinstance(texts, str) else texts)]


def _parse(text: str, known: dict[str, tuple[type, Span]]) -> Requirement:
    if not (parts := _FORM.fullmatch(text)) or not math.isfinite(float(parts[3])):
        raise UsageError(
            f"{setting('require')} takes 'KEY<=X' or 'KEY>=X', such as 'item_gini<=0.8', not {text!r}. "
            "In a shell, put it in quotes."
        )
    key, sign, number, percent = parts.groups()
    named = _WITH_GROUP.fullmatch(key)
    figure, group = (f"{named[1]}.{named[3]}", named[2]) if named else (key, None)
    if figure not in known:
        nearest = difflib.get_close_matches(figure, known, 3, cutoff=0)
        raise UsageError(f"{setting('require')} knows no figure {figure!r}. The nearest: {', '.join(nearest)}.")
    kind, span = known[figure]
    require(not percent or kind is float, f"{figure} is a count, so its limit cannot be a percentage.")
    requirement = Requirement(key, sign == "<=", float(number) / (100 if percent else 1), figure, group)
    _require_open_outcome(requirement, *span)
    return requirement


def _figures(kind: Any, key: str = "", span: Span | None = None) -> Iterator[tuple[str, tuple[type, Span]]]:
    """Yield the dotted keys under which a type holds numbers, each with their type, and the least and most they can be.

    That is known for a metric, and for the shares and counts inside one.
    """
    if kind in (int, float, bool):
        yield key, (kind, (-math.inf, math.inf) if span is None else FROM_0 if kind is int else span)
    elif isinstance(kind, type) and is_dataclass(kind):
        types, metrics = get_type_hints(kind), metrics_of(kind)
        for name in (field.name for field in fields(kind) if field.name not in _NOT_FIGURES):
            inner = metrics[name].span if name in metrics else span
            yield from _figures(types[name], f"{key}.{name}".removeprefix("."), inner)
    else:
        for part in get_args(kind):
            yield from _figures(part, key, span)


def _require_open_outcome(requirement: Requirement, least: float, most: float) -> None:
    """Refuse a limit that every value meets, or none does. It is most likely a percentage without its sign."""
    limit = requirement.limit
    always, never = (limit >= most, limit < least) if requirement.at_most else (limit <= least, limit > most)
    if always or never:
        span = f"lies from {least:g} to {most:g}" if math.isfinite(most) else f"is at least {least:g}"
        is_fraction = least < 0 or math.isfinite(most)
        hint = f"For a percentage, write {limit:g}% or {limit / 100:g}." if limit and is_fraction else "Mend the limit."
        outcome = "fail" if always else "be met"
        raise UsageError(f"{requirement} can never {outcome}, as {requirement.figure} {span}. {hint}")


def check_requirements(requirements: Sequence[Requirement], record: Json, inputs: MetricInputs) -> list[Check]:
    """Hold a record, as JSON, to each requirement. `inputs` are those that its metrics were worked out from."""
    return [_check(requirement, record, inputs) for requirement in requirements]


def _check(requirement: Requirement, record: Json, inputs: MetricInputs) -> Check:
    path = requirement.figure.split(".")
    found = list(_values(record, path, requirement.group))
    values = [value for value, _ in found]
    if path[0] == "lists" and record.get("lists"):  # the drawn lists have the same metrics, of the same population
        path = path[1:]
    if not values or None in values:
        return Check(str(requirement), requirement.key, None, False, _why_null(path, requirement.group, inputs))
    worst = float(max(values) if requirement.at_most else min(values))
    met = requirement.is_met_by(worst)
    if met and _could_be_flattered(requirement, path, worst, inputs.outside_share):
        doubt = (
            f"{100 * inputs.outside_share:.3g}% of the exposure goes to ids that the catalogue lacks, and the limit "
            f"could be missed if they were known. Add them to {setting('item_attributes')}"
        )
        return Check(str(requirement), requirement.key, None, False, doubt)
    if met and (unowned := _missed_if_owned(requirement, path, worst, inputs)):
        doubt = (
            f"some of the exposure goes to items that have no {unowned}, and the limit could be missed if they had "
            f"one. Fill that in, in {setting('item_attributes')}, with a name of their own if need be"
        )
        return Check(str(requirement), requirement.key, None, False, doubt)
    return Check(str(requirement), requirement.key, worst, met, group=found[values.index(worst)][1])


def _could_be_flattered(requirement: Requirement, path: Sequence[str], value: float, outside_share: float) -> bool:
    """Whether a limit that is met might not be, if the listed ids that the catalogue lacks were some of its items."""
    if not outside_share or path[0] not in _OF_EXPOSURE or path[-1] in _OF_CATALOGUE:
        return False
    if path[0] in _EITHER_WAY:
        return True
    if path[-1] == "exposure_share" and requirement.at_most:
        return value + outside_share > requirement.limit
    return requirement.at_most != (path[0] in _AT_THEIR_HIGHEST)


def _missed_if_owned(requirement: Requirement, path: Sequence[str], value: float, inputs: MetricInputs) -> str | None:
    """Return `group` or `provider` if a limit that is met could be missed, if the items that lack one had one."""
    group, provider = inputs.population.item_group, inputs.population.provider
    if group and (group.codes < 0).any() and path[-1] in _SHARES_OF_ALL and requirement.at_most:
        unowned = 1 - sum(getattr(one, path[-1]) for one in METRICS["item_groups"].compute(inputs))
        return None if requirement.is_met_by(round(value + unowned, 12)) else "group"
    if provider and path[0] in _OF_INEQUALITY and (provider.codes < 0).any():
        codes = np.where(provider.codes < 0, inputs.provider_exposure.argmax(), provider.codes)
        population = replace(inputs.population, provider=Categorical(codes, provider.names))
        at_worst = METRICS[path[0]].compute(replace(inputs, population=population))
        return None if at_worst is not None and all(map(requirement.is_met_by, np.ravel(at_worst))) else "provider"
    return None


def _why_null(path: Sequence[str], group: str | None, inputs: MetricInputs) -> str:
    """Ask the metric itself what it lacks, and return that as a clause."""
    if path[0] not in METRICS:
        return "it does not apply to these lists"
    try:
        figure = METRICS[path[0]].compute(inputs)
        if group is not None and group not in (names := [one.group for one in figure]):
            return f"there is no group {group!r}, only {', '.join(map(repr, names))}"
        if path[0] in ("user_groups", "activity_groups") and (of_users := metrics_of(UserGroup).get(path[1])):
            groups = inputs.user_group if path[0] == "user_groups" else inputs.activity.group
            for name, of_group in zip(groups.names, inputs.for_each(groups), strict=True):
                if group in (None, name):
                    of_users.compute(of_group)
        elif path[0] == "activity_groups":
            return "no utility is known for these users"
        elif path[0] == "item_groups":
            METRICS["clicks" if path[1] == "click_share" else "recall"].compute(inputs)
    except UndefinedError as error:
        return str(error)
    return "too few users have hits or clicks for it, or differ from the reference"


def misses(checks: Sequence[Check]) -> list[str]:
    """Return a sentence for each limit that is missed. Refuse a requirement that cannot be checked."""
    for check in checks:
        require(check.value is not None, f"{check.requirement} cannot be checked, as {check.caveat}.")
    return [_miss(check) for check in checks if not check.met]


def _miss(check: Check) -> str:
    whose = "" if check.group is None else f" for the group {check.group!r}"
    return f"{check.key} is {check.value:.10g}{whose}, which misses {check.requirement}."


def warn_of_misses(checks: Sequence[Check], whose: str = "") -> None:
    """Give the `misses` as notices, for a caller that has no exit code to fail with."""
    for miss in misses(checks):
        notices.warn("limit-missed", whose + miss)


def _values(
    value: Any, path: Sequence[str], only: str | None, group: str | None = None
) -> Iterator[tuple[Any, str | None]]:
    """Yield all that lies at the end of a path of keys, or None for what is absent, each with the group that it is of.

    Where `only` names a group, the others are passed over.
    """
    if isinstance(value, list):
        for member in value:
            own = member.get("group") if isinstance(member, dict) else group
            if only is None or own == only:
                yield from _values(member, path, only, own)
    elif isinstance(value, dict):
        yield from _values(value.get(path[0]), path[1:], only, group) if path else [(None, group)]
    else:
        yield value, group
