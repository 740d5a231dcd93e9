"""What was shown, added up. Every figure of `evaluate`, `rank` and the ranker follows from these totals."""

import operator
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import reduce
from typing import Any

import numpy as np

from ..runtime import progress
from ..runtime.arrays import Floats, Ints, tally
from ..runtime.errors import require, setting
from ..runtime.limits import require_memory
from .hits import Hits
from .impressions import Impressions
from .population import Users

ROWS_IN_CACHE = 1 << 16
_BYTES_PER_CELL = 40
"""For each group and item: its totals, and the copies that dependence takes."""
_UNFILLED = 1e-3
"""The part of its positions that a list may lack and still be full, as probabilities may have been rounded."""


@dataclass(frozen=True)
class UserUtilities:
    """What some users' lists are worth to them, whatever their weights. It covers those who can gain something."""

    user: Ints
    """Places in the population."""
    utility: Floats
    best: Floats
    """The utility of each one's most useful list."""


def _add_by_key(first: dict[Hashable, Any], second: dict[Hashable, Any]) -> dict[Hashable, Any]:
    """Where either part has an error in place of a sum, so has the whole."""
    sums = dict(first)
    for key, value in second.items():
        if key not in sums or isinstance(value, Exception):
            sums[key] = value
        elif not isinstance(sums[key], Exception):
            sums[key] = sums[key] + value
    return sums


@dataclass(frozen=True, kw_only=True)
class Totals:
    """The sums of some lists, or of a policy in expectation. The totals of different users can be merged.

    Each array has a row for each group of users, and a last one for the users who have none. Without the
    recommender's scores, impact and utility are 0. Exposure, impact and utility count each user by their weight, and
    all else counts users alike.
    """

    exposure: Floats
    """Groups × items: `Σ e·x`."""
    impact: Floats
    """Groups × items: `Σ r·e·x`."""
    lists: Floats
    """How many lists there are, counting an empty one for each user who has none."""
    users_without_list: Floats
    short_lists: Floats
    """How many users have lists that fill some of the positions, but not all."""
    repeats: Floats
    """How many rows show an item that their list has shown already."""
    utility: Floats
    best_utility: Floats
    """The utility of the same users' most useful lists."""
    least_kept: Floats = field(metadata={"merge": np.minimum})
    """The smallest share of their best utility that any user keeps. It is 1 or more if none can gain anything."""
    utilities: list[UserUtilities] = field(default_factory=list)
    """Each user's own utility, in parts and in no order."""
    outside_exposure: list[Floats] = field(default_factory=list)
    """Each group's exposure to listed ids that the catalogue lacks, in parts. Without such ids there is no part."""
    hits: list[Hits] = field(default_factory=list)
    """The rows that find a held-out item, in parts."""
    rows: list[Impressions] = field(default_factory=list)
    """All the rows, for the figures that need to know who saw what, unless they were let go. They are weighted."""
    pooled: dict[Hashable, Any] = field(default_factory=dict, metadata={"merge": _add_by_key})
    """Where users are too many to keep, their sums take the place of `utilities`, `hits` and `rows`. See `pooling`."""

    @property
    def kept(self) -> list[Floats]:
        """The share of their best utility that each user keeps, in the parts of `utilities`."""
        return [part.utility / part.best for part in self.utilities]

    @property
    def outside(self) -> Floats:
        """The parts of `outside_exposure`, added up."""
        return sum(self.outside_exposure, np.zeros(len(self.lists)))

    @staticmethod
    def merge(parts: Sequence["Totals"]) -> "Totals":
        """Return the totals of all the parts' users together."""
        merged: dict[str, Any] = {
            one.name: reduce(one.metadata.get("merge", operator.add), [getattr(part, one.name) for part in parts])
            for one in fields(Totals)
        }
        return Totals(**merged)

    def __add__(self, other: "Totals") -> "Totals":
        return Totals.merge([self, other])

    @staticmethod
    def empty(groups: int, columns: int) -> "Totals":
        """Return the totals of no lists."""
        arrays: dict[str, Any] = {one.name: np.zeros(groups + 1) for one in fields(Totals) if one.type is Floats}
        exposure, impact = np.zeros((2, groups + 1, columns))
        return replace(Totals(**arrays), exposure=exposure, impact=impact, least_kept=np.ones(groups + 1))

    @staticmethod
    def of_users(
        users: Users, exposure: Floats, impact: Floats, filled: Floats, utility: Floats, best: Floats, positions: int
    ) -> "Totals":
        """Sum up one list for each user, given how many positions each fills, its utility, and its best utility.

        `exposure` and `impact` are weighted already, and the others are not.
        """

        def by_group(amounts: Any) -> Floats:
            return np.bincount(users.group, amounts, users.totals_shape[0]).astype(float)

        can_gain = best > 0
        own = UserUtilities(users.number[can_gain], utility[can_gain], best[can_gain])
        least_kept = np.full(users.totals_shape[0], np.inf)
        np.minimum.at(least_kept, users.group[can_gain], own.utility / own.best)
        return Totals(
            exposure=exposure,
            impact=impact,
            lists=by_group(None),
            users_without_list=by_group(filled == 0),
            short_lists=by_group((filled > 0) & (filled < positions - min(_UNFILLED * positions, 0.5))),
            repeats=np.zeros(users.totals_shape[0]),
            utility=by_group(utility * users.weight),
            best_utility=by_group(best * users.weight),
            least_kept=least_kept,
            utilities=[own],
        )


def add_up(shown: Impressions, users: Users, curve: Floats, best: Floats | None = None) -> Totals:
    """Return the totals of all that some users were shown.

    Args:
        shown: The lists, whose `user` is a place among `users`. All count toward exposure. What a user gets from
            them is the mean over their own. An item that is numbered past the catalogue's end is outside it.
        users: Those with a list, and any who should have had one.
        curve: The exposure of each position. Its length is the cut-off of the figures of accuracy.
        best: Each user's best utility, if the rows have their relevance.
    """
    groups, items = users.totals_shape
    work = f"Comparing {groups - 1:,} groups of users over {items:,} items"
    require_memory(_BYTES_PER_CELL * (groups - 1) * items, work, "Merge some groups.")
    lists = np.maximum(tally(shown.user, len(users)), 1)
    require(
        not users.is_weighted or lists.max(initial=1) == 1,
        f"A log of requests already counts each user as often as they came. Leave out {setting('weight')}.",
    )
    list_weight = users.weight if users.is_weighted else None
    has_outside = int(shown.item.max(initial=-1)) >= items
    columns = items + has_outside  # one more takes all that is outside the catalogue
    exposure, impact = np.zeros((2, groups * columns))
    filled, utility = np.zeros((2, len(users)))
    repeats, hits = np.zeros(groups), []
    for part in shown.parts(ROWS_IN_CACHE):
        progress.advance()
        attention, group = _weighted(part, list_weight).weigh(curve), users.group[part.user].astype(np.int64)
        column = np.minimum(part.item, items) if has_outside else part.item
        cell = np.repeat(group * columns, part.sizes) + column if groups > 1 else column
        np.add.at(exposure, cell, attention)
        np.add.at(filled, part.user, part.sum_by_list(part.row_probability))
        if part.relevance is not None:
            np.add.at(impact, cell, gain := attention * part.relevance)
            own_gain = gain if list_weight is None else part.weigh(curve) * part.relevance
            np.add.at(utility, part.user, part.sum_by_list(own_gain))
        if part.repeat is not None:
            np.add.at(repeats, group, part.sum_by_list(part.repeat.astype(float)))
        if users.held_out:
            hits.append(Hits.among(part, users.held_out, users.number, lists))
    best = np.zeros(len(users)) if best is None else best
    exposure, impact = exposure.reshape(groups, columns), impact.reshape(groups, columns)
    by_item = exposure[:, :items], impact[:, :items]
    return replace(
        Totals.of_users(users, *by_item, filled / lists, utility / lists, best, len(curve)),
        lists=tally(users.group, groups, lists.astype(float)),
        repeats=repeats,
        outside_exposure=[exposure[:, items]] if has_outside else [],
        hits=hits,
        rows=[replace(_weighted(shown, list_weight), user=users.number[shown.user], relevance=None)],
    )


def _weighted(shown: Impressions, list_weight: Floats | None) -> Impressions:
    """Return the rows with how often each is seen in place of its probability, given the weight of a user's list."""
    if list_weight is None:
        return shown
    return replace(shown, probability=shown.row_probability * np.repeat(list_weight[shown.user], shown.sizes))
