"""One rule as a rules file states it: its keys, the mistakes that it can hold by itself, and its words."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ..tables.toml_files import refuse_unless, require_known
from ..tables.values import NUMBER, looks_like_number

ITEM = "item"
"""In `per` and `where`, it stands for the items' own ids, and needs no table."""
Value: TypeAlias = str | int | float | bool
_KEYS = ("per", "where", "at_least", "at_most", "soft")
_LARGEST = 1e150
_VALUES_NAMED = 5


@dataclass(frozen=True)
class Limit:
    """An amount, a share of all exposure from 0 to 1, or a column that holds an amount for each unit."""

    amount: float = 0.0
    is_share: bool = False
    column: str | None = None

    def __str__(self) -> str:
        if self.column is not None:
            return f"the exposure in {self.column}"
        return f"{100 * self.amount:.12g}% of all exposure" if self.is_share else f"{self.amount:,.12g}"


@dataclass(frozen=True, kw_only=True)
class StatedQuota:
    """An `each_list` or `overall` rule, before it is set in a catalogue."""

    name: str
    """Where it stands, such as `rules.toml, each_list rule 2`."""
    is_overall: bool
    per: str | None
    where: dict[str, list[Value]]
    least: Limit | None
    most: Limit | None
    soft: bool

    @property
    def columns(self) -> list[str]:
        """The columns of the item attributes that it names."""
        of_limits = [limit.column for limit in (self.least, self.most) if limit and limit.column]
        return [name for name in (self.per, *self.where) if name and name != ITEM] + of_limits

    @property
    def matching(self) -> str:
        """Its `where` in words, such as `size = small or tiny and tenure = new`."""
        return " and ".join(f"{column} = {_any_of(values)}" for column, values in self.where.items())

    @property
    def text(self) -> str:
        """The whole rule in words."""
        limits = {word: limit for word, limit in (("at least", self.least), ("at most", self.most)) if limit}
        amounts = " and ".join(f"{word} {limit}" for word, limit in limits.items())
        units = " with ".join(filter(None, [self.per and f"each {self.per}", self.matching]))
        if not self.is_overall:
            return f"{amounts} {'of' if self.per else 'with'} {units} in every list"
        is_plain = not any(limit.is_share or limit.column for limit in limits.values())
        return f"{'an exposure of ' * is_plain}{amounts} for {units}"


def spelled(value: Value) -> str:
    """Write a value of `where` as a table would hold it."""
    return str(value).lower() if isinstance(value, bool) else str(value).strip()


def _any_of(values: list[Value]) -> str:
    words = [spelled(value) or "blank" for value in values]
    more = [f"{len(words) - _VALUES_NAMED:,} more"] * (len(words) > _VALUES_NAMED)
    return " or ".join(words[:_VALUES_NAMED] + more)


def from_numpy(value: Any) -> Any:
    """Return NumPy's numbers and arrays as Python's, as a dict of rules may hold either."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def stated_quota(entry: Mapping[str, Any], name: str, is_overall: bool) -> StatedQuota:
    """Check one `each_list` or `overall` rule."""
    refuse_unless(is_overall or "soft" not in entry, "Only an overall rule can be soft. Remove `soft`.")
    require_known(entry, _KEYS if is_overall else _KEYS[:-1])
    per, soft = entry.get("per"), entry.get("soft", False)
    refuse_unless(
        per is None or (isinstance(per, str) and per.strip()),
        f'`per` takes the name of one column, such as "seller", not {per!r}.',
    )
    refuse_unless(isinstance(soft, bool), f"`soft` is true or false, without quotes, not {soft!r}.")
    where = _where(entry.get("where", {}))
    refuse_unless(per or where, "It does not say which items it is about. Give it `per`, `where` or both.")
    least, most = (_limit(key, from_numpy(entry.get(key)), is_overall) for key in ("at_least", "at_most"))
    refuse_unless(least or most, "It sets no limit. Give it `at_least`, `at_most` or both.")
    if least and most and least.is_share == most.is_share and not (least.column or most.column):
        refuse_unless(least.amount <= most.amount, f"`at_least` is {least}, above `at_most`, {most}. Mend one.")
    return StatedQuota(name=name, is_overall=is_overall, per=per, where=where, least=least, most=most, soft=soft)


def _where(given: Any) -> dict[str, list[Value]]:
    refuse_unless(
        isinstance(given, Mapping) and all(isinstance(column, str) and column.strip() for column in given),
        f'`where` takes columns with their values, such as {{ size = "small" }}, not {given!r}.',
    )
    where = {}
    for column, one in given.items():
        is_several = isinstance(from_numpy(one), list | tuple)
        where[column] = [from_numpy(value) for value in (one if is_several else [one])]
        refuse_unless(where[column], f"`where` has no value for {column!r}. Give it one.")
        for value in where[column]:
            refuse_unless(
                isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)),
                f"In `where`, {column!r} takes text, a number, true or false, or a list of those, not {value!r}.",
            )
    return where


def _limit(key: str, given: Any, is_overall: bool) -> Limit | None:
    if given is None:
        return None
    is_number = isinstance(given, int | float) and not isinstance(given, bool) and abs(given) < _LARGEST
    if not is_overall:
        refuse_unless(
            is_number and given == int(given),
            f"`{key}` counts the positions of one list, so it takes a whole number without quotes, not {given!r}. "
            "Fractions, shares and columns are for overall rules.",
        )
    limit = Limit(float(given) + 0.0) if is_number else _limit_in_text(key, given)
    refuse_unless(limit.amount >= 0, f"`{key}` cannot be negative.")
    refuse_unless(not limit.is_share or limit.amount <= 1, f"`{key}` cannot be more than 100% of all exposure.")
    return limit


def _limit_in_text(key: str, given: Any) -> Limit:
    if isinstance(given, str) and (share := re.fullmatch(rf"\s*({NUMBER})\s*%\s*", given)):
        return Limit(float(share[1]) / 100, is_share=True)
    refuse_unless(
        isinstance(given, str) and given.strip() and not looks_like_number(given.strip().removesuffix("%")),
        f'`{key}` takes a finite number without quotes, a share such as "2.5%", or a column\'s name, not {given!r}.',
    )
    return Limit(column=given)
