"""The lists that a ranker has made, and of which it has yet to hear what was shown."""

from typing import Any, NamedTuple

from ...runtime.arrays import Floats, Ints
from .budget import guaranteed_share
from .request import Request
from .state import State

_MOST_LISTS = 256


class MadeList(NamedTuple):
    """A request's list. The first three fields have an entry for each position."""

    ids: list[Any]
    """As the caller gave them."""
    items: Ints
    relevance: Floats
    request: Request
    best: float
    """The utility of the request's most useful list."""
    utility: float
    wanted: float
    """The utility that it would have had, but for the floor on the whole stream."""


class Uncounted:
    """Each list that is shown settles one of these, whose candidates and utility are then counted.

    That is the one most like it. Behind a load balancer it may be another user's, but each replica then settles about
    as many lists as it makes, and no figure pairs one's utility with the other's exposure.
    """

    def __init__(self, floor: float, state: State) -> None:
        self._floor, self._state = floor, state
        self._lists: dict[int, tuple[MadeList, set[int]]] = {}
        self.overspent = 0.0
        """The savings that these lists have used, which no other may use too."""

    def add(self, made: MadeList) -> None:
        self._lists[id(made)] = made, {item for item in made.items.tolist() if item >= 0}
        self.overspent += self._spent_by(made)
        if len(self._lists) > _MOST_LISTS:
            self.remove(oldest := next(iter(self._lists.values()))[0])
            if oldest.best:  # it may yet be shown
                self._state.budget.record(
                    self._floor, oldest.best, oldest.wanted, oldest.utility, self._state.half_life
                )

    def remove(self, made: MadeList) -> None:
        del self._lists[id(made)]
        self.overspent = self.overspent - self._spent_by(made) if self._lists else 0.0

    def most_like(self, items: Ints) -> MadeList | None:
        """Return the latest of the lists that have most of these items, if there is any list."""
        shown, most, found = set(items.tolist()), -1, None
        for made, own in reversed(self._lists.values()):
            if (shared := len(shown & own)) > most:
                most, found = shared, made
        return found

    def _spent_by(self, made: MadeList) -> float:
        return max(guaranteed_share(self._floor) * made.best - made.utility, 0.0)
