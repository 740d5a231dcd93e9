"""A log of impressions as sums: for each user, each item and each position."""

from dataclasses import dataclass, replace

import numpy as np

from ..data.ids import places
from ..runtime.arrays import Floats, Ints, tally
from ..runtime.hashing import fingerprint
from .gini_change import PARCELS, Parcels
from .population import Population
from .totals import Totals

STAND_INS = 65_521
"""Without users, rows are dealt to so many stand-ins. It is prime, so that none gets the same position every time."""


@dataclass(frozen=True)
class Clicks:
    """The sums of one log, or of one arm of it."""

    name: str
    user_ids: list[str]
    """Those of all the arms, or none if the log names no users."""
    item_ids: list[str]
    user: Ints
    """The arm's own, as places among `user_ids`, which are the population's. Without users, the rows' stand-ins."""
    impressions: Floats
    clicks: Floats
    parcel: Ints
    """Like the two above, it has a value for each user."""
    item: Ints
    """Places among `item_ids`, which `among` turns into places in a population."""
    clicks_by_item: Floats
    exposure: Floats
    """Items × parcels of users."""
    impressions_by_position: Floats
    clicks_by_position: Floats
    """Both are empty if the log has no positions."""
    has_unclicked_rows: bool
    are_amounts: bool
    """Whether any row of the whole log has clicks other than 0 or 1."""

    @property
    def has_users(self) -> bool:
        return bool(self.user_ids)

    @property
    def fingerprint(self) -> str:
        """A digest of the sums."""
        of_users = self.user, self.impressions, self.clicks.round(6)
        return fingerprint(*of_users, "\0".join(self.item_ids), self.exposure.sum(axis=1).round(6))

    def among(self, population: Population, place: int) -> "Clicks":
        """Return the sums with the population's numbers. By its `place` among the logs, it has stand-ins of its own."""
        user = self.user if self.has_users else self.user + place * STAND_INS
        return replace(self, user=user, item=places(self.item_ids, population.item_ids + population.outside_ids))

    def totals(self, population: Population) -> Totals:
        """Return totals that have only the exposure, all of it as that of users without a group."""
        groups, items = len(population.user_group.names) if population.user_group else 0, len(population.item_ids)
        totals, outside = Totals.empty(groups, items), np.zeros(groups + 1)
        by_item = tally(np.minimum(self.item, items), items + 1, self.exposure.sum(axis=1))
        totals.exposure[-1], outside[-1] = by_item[:-1], by_item[-1]
        return replace(totals, outside_exposure=[outside])

    def parcels(self, items: int) -> Parcels:
        """Return the exposure by parcels, in a catalogue of so many items."""
        users = tally(self.parcel, PARCELS, None if self.has_users else self.impressions)
        return Parcels(self.exposure.T, self.item, items, users)
