"""The lists that a ranker has made, and of which it has yet to hear what was shown."""

from collections.abc import Callable

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.errors import FairrecError, setting
from .budget import UtilityBudget, guaranteed_share
from .request import Request

_MOST_LISTS = 256


class Uncounted:
    """Each list that is shown settles one of these, whose candidates and utility are then counted.

    That is the one most like it. Behind a load balancer it may be another user's, but each replica then settles about
    as many lists as it makes, and no figure pairs one's utility with the other's exposure.

    Meanwhile prices go by a list as if it had been shown, or each later one would make up the same shortfall again.
    That starts with the first list that is settled, so that a caller who only previews lists changes nothing.
    """

    def __init__(self, floor: float, budget: UtilityBudget, hold: Callable[[Request, int], None]) -> None:
        self._floor, self._budget, self._hold = floor, budget, hold
        self._items_of: dict[Request, set[int]] = {}
        self._are_held = False
        self.overspent = 0.0
        """The savings that these lists have used, which no other may use too."""

    def add(self, request: Request) -> None:
        self._items_of[request] = _known(request.arrays.listed[: request.length])
        self.overspent += self._spent_by(request)
        if self._are_held:
            self._hold(request, 1)
        if len(self._items_of) > _MOST_LISTS:
            self._remove(oldest := next(iter(self._items_of)))
            self._budget.surplus -= self._spent_by(oldest)  # it may yet be shown, or never: it can cost, but not earn

    def settle(self, request: Request) -> None:
        self._remove(request)
        if not self._are_held:
            self._are_held = True
            self.hold_all()

    def hold_all(self) -> None:
        for request in self._items_of if self._are_held else ():
            self._hold(request, 1)

    def _remove(self, request: Request) -> None:
        del self._items_of[request]
        self.overspent = self.overspent - self._spent_by(request) if self._items_of else 0.0
        if self._are_held:
            self._hold(request, -1)

    def most_like(self, items: Ints) -> Request | None:
        """Return the latest of the requests whose lists have most of these items, if there is any."""
        shown = _known(items)
        return max(reversed(self._items_of), key=lambda request: len(shown & self._items_of[request]), default=None)

    def _spent_by(self, request: Request) -> float:
        return max(guaranteed_share(self._floor) * request.best - request.utility, 0.0)


def relevance_in(request: Request, items: Ints) -> Floats:
    """Return the relevance of some items in the request that they come from. Without a score there, it is 0."""
    arrays, shown = request.arrays, _known(items)
    listed = dict(zip(arrays.listed[: request.length].tolist(), arrays.listed_relevance.tolist(), strict=False))
    if 2 * len(shown & listed.keys()) < len(shown):
        raise FairrecError(
            "This ranker is fair in impact, which takes the scores, and this list is like none that it has just made. "
            f"Give {setting('scores')} too."
        )
    relevance = dict(zip(arrays.found.item.tolist(), arrays.relevance.tolist(), strict=True)) | listed
    return np.array([max(relevance.get(item, 0.0), 0.0) for item in items.tolist()])


def _known(items: Ints) -> set[int]:
    return {item for item in items.tolist() if item >= 0}
