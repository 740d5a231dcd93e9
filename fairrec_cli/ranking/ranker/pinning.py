"""The pins of one request: those of the rules, and the caller's own."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from ...runtime.errors import FairrecError, UsageError, setting
from .catalogue import Catalogue
from .choosing import FixedItem
from .fit import Fit
from .index import UNKNOWN, as_text
from .request import EXCLUDED, Request


class RulePin(NamedTuple):
    rule: int
    """Its place among the rules' pins."""
    position: int
    """From 0."""
    item: str


class Pinner:
    """The rules' pins, by user."""

    def __init__(self, fit: Fit) -> None:
        self._positions = len(fit.curve)
        self._for_all: list[RulePin] = []
        self._by_user: dict[str, list[RulePin]] = {}
        for rule, pin in enumerate(fit.rules.pins):
            for row, (position, item) in enumerate(zip(pin.positions, pin.items, strict=True)):
                own = self._for_all if pin.users is None else self._by_user.setdefault(pin.users[row], [])
                own.append(RulePin(rule, position, item))

    def of_rules(self, user: Any) -> list[RulePin]:
        if not self._by_user:
            return self._for_all
        if user is None:
            raise UsageError(f"This ranker's rules have a table of pins for each user. Give {setting('user')}.")
        return self._for_all + self._by_user.get(as_text([user])[0], [])

    def _joined(self, of_rules: Sequence[RulePin], given: Mapping[int, Any] | None) -> dict[int, Any]:
        """Return the id that is pinned at each position, from 0. The caller's positions count from 1."""
        pins: dict[int, Any] = {pin.position: pin.item for pin in of_rules}
        if not isinstance(given, Mapping | None):
            raise UsageError(
                f"{setting('pins')} takes an item for each position, as in {setting('pins', {1: 'ad-3'})}."
            )
        for position, item in (given or {}).items():
            if isinstance(position, bool) or not isinstance(position, Integral) or not 1 <= position <= self._positions:
                raise FairrecError(f"A pin's position is a whole number from 1 to {self._positions}, not {position!r}.")
            if as_text([item]) != as_text([pins.get(position - 1, item)]):
                raise FairrecError(f"The rules pin {pins[position - 1]!r} at position {position}. Choose another.")
            pins[int(position) - 1] = item
        return pins

    def fixed_items(
        self, of_rules: Sequence[RulePin], given: Mapping[int, Any] | None, request: Request, catalogue: Catalogue
    ) -> list[FixedItem]:
        """Return the pins that may be shown, and take those out of the request's free candidates."""
        pins = self._joined(of_rules, given)
        found, fixed = catalogue.index.find(list(pins.values()), distinct=True), []
        keys, of_candidates = request.arrays.found.key[: request.candidates], request.arrays.relevance
        for (position, name), item, key in zip(pins.items(), found.item.tolist(), found.key.tolist(), strict=True):
            relevance = 0.0
            for place in (keys == key).nonzero()[0].tolist():
                name, relevance, of_candidates[place] = request.ids[place], of_candidates.item(place), EXCLUDED
            if relevance != EXCLUDED and (item == UNKNOWN or catalogue.live_unit[item] >= 0):
                fixed.append(FixedItem(position, item, max(relevance, 0.0), name, position + 1 in (given or ())))
        return fixed


def missed_pins(pins: Sequence[RulePin], ids: Sequence[Any]) -> set[int]:
    """Return the rules that have a pin which a list lacks, or has elsewhere."""
    there = [ids[pin.position] if pin.position < len(ids) else None for pin in pins]
    return {pin.rule for pin, item in zip(pins, there, strict=True) if item is None or as_text([item]) != [pin.item]}
