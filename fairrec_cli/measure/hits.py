"""Where lists found what their users went on to choose, and what that is worth to each user."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from ..data.pairs import Pairs, pair_keys
from ..runtime.arrays import Floats, Ints, places_in_runs, tally
from .impressions import Impressions, exposure_curve


@dataclass(frozen=True)
class Hits:
    """The rows of some lists that show a held-out item."""

    user: Ints
    """Places in the population."""
    position: Ints
    share: Floats
    """The row's probability, over the number of lists that its user has."""
    grade: Floats
    item: Ints | None = None
    """None where only the chance of some hit is known, and not of which."""
    number: Ints | None = None
    """1 for the first hit of its list, 2 for the second. None for a policy, which does not say what comes together."""

    @staticmethod
    def among(shown: Impressions, held_out: Pairs, user_number: Ints, lists_each: Ints) -> "Hits":
        """Find the hits in some lists. An item that a list repeats is one only at its first position."""
        place = held_out.find(shown.row_user, shown.item)
        is_hit = place >= 0 if shown.repeat is None else (place >= 0) & ~shown.repeat
        found, number = shown.where(is_hit), None
        if (found.row_probability == 1).all():
            in_list, number = np.repeat(np.arange(len(found.user)), found.sizes), np.empty(len(found.item), np.int32)
            number[pair_keys(in_list, found.position).argsort(kind="stable")] = places_in_runs(found.sizes) + 1
        grade = np.ones(len(found.item)) if held_out.grades is None else held_out.grades[place[is_hit]]
        user = found.row_user
        share = found.row_probability / lists_each[user]
        return Hits(user_number[user], found.position, share, grade, found.item, number)

    @staticmethod
    def join(parts: Sequence["Hits"]) -> "Hits":
        """Put parts end to end. A column that one of them lacks is lacking."""
        columns: dict[str, Any] = {one.name: [getattr(part, one.name) for part in parts] for one in fields(Hits)}
        known = {name: values for name, values in columns.items() if all(value is not None for value in values)}
        return Hits(**{name: np.concatenate(values) for name, values in known.items()})


@dataclass(frozen=True)
class Judged:
    """Hits beside all that there was to find. Its arrays have a value for each user who has held-out rows."""

    hits: Hits
    held_out: Pairs
    positions: int
    _scores: dict[object, Floats] = field(default_factory=dict)

    def scores(self, score: Callable[["Judged"], Floats]) -> Floats:
        """Return each user's score by some metric, which is worked out only once."""
        if score not in self._scores:
            self._scores[score] = score(self)
        return self._scores[score]

    @cached_property
    def user(self) -> Ints:
        """Their places in the population."""
        return np.flatnonzero(self.held_out.counts)

    @property
    def held_out_rows(self) -> Ints:
        return self.held_out.counts[self.user]

    def sum(self, worth: Floats | float) -> Floats:
        """Return what each user's hits add up to, given what each is worth. With several lists, it is their mean."""
        return tally(self.hits.user, len(self.held_out.counts), worth * self.hits.share)[self.user]

    @cached_property
    def discount(self) -> Floats:
        """What DCG gives a hit at each position, whatever curve exposure goes by."""
        return exposure_curve("log", self.positions)

    @property
    def best_dcg(self) -> Floats:
        """That of the list which starts with as many of the user's held-out items as fit, highest grade first."""
        if (grades := self.held_out.grades) is None:
            return self.discount.cumsum().take(np.minimum(self.held_out_rows, self.positions) - 1)
        owner, position = self.held_out.users, places_in_runs(self.held_out.counts)
        worth = grades[np.lexsort((-grades, owner))] * np.append(self.discount, 0).take(position, mode="clip")
        return tally(owner, len(self.held_out.counts), worth)[self.user]
