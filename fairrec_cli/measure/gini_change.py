"""How far the Gini moves between two sets of lists, and how sure that is.

A Gini is no mean over users. It is higher for fewer of them, as chance then leaves more items unshown. So users are
dealt into parcels, of which some can be left out: to compare arms at one size, and for the jackknife.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from ..runtime.arrays import Categorical, Floats, Ints, tally
from ..runtime.hashing import id_keys
from .inequality import gini
from .intervals import FEWEST_USERS, Interval, around, as_change

PARCELS = 50
"""Memory grows with them, and an arm can be set beside one of up to so many times its users."""


def parcel_of(user_ids: Iterable[str]) -> Ints:
    """Deal users into parcels as if at random. Their ids alone decide, so a user is in the same one everywhere."""
    return (id_keys(user_ids, 0, "parcel") % np.uint64(PARCELS)).astype(np.int8)


@dataclass(frozen=True)
class Parcels:
    """The exposure that each parcel of users gave to each of the items, or providers, that were shown."""

    exposure: Floats
    """Parcels × the units that were shown."""
    unit: Ints
    """The place of each of those among all the units."""
    units: int
    users: Ints
    """How many each parcel has."""

    def by_provider(self, provider: Categorical) -> "Parcels":
        """Add up items to their providers. Those that have none are left out."""
        codes = provider.codes[self.unit]
        shown, place = np.unique(codes[codes >= 0], return_inverse=True)
        exposure = np.array([tally(place, len(shown), row[codes >= 0]) for row in self.exposure])
        return replace(self, exposure=exposure, unit=shown, units=len(provider.names))

    def gini_at(self, users: int) -> float:
        """Return the Gini that so many of these users would give, or NaN if that is less than a parcel."""
        if (parcels := PARCELS * users / self.users.sum()) < 1:
            return math.nan
        fewer = int(parcels)
        if fewer == parcels:
            return self._mean_gini(fewer)
        way = math.log(parcels / fewer) / math.log((fewer + 1) / fewer)
        return (1 - way) * self._mean_gini(fewer) + way * self._mean_gini(fewer + 1)

    def _mean_gini(self, parcels: int) -> float:
        """The mean over as many separate sets of so many parcels as there are. Those that show nothing have none."""
        starts = range(0, PARCELS - parcels + 1, parcels)
        ginis = [self._gini(self.exposure[start : start + parcels].sum(axis=0)) for start in starts]
        return float(np.mean([one for one in ginis if not math.isnan(one)] or math.nan))

    @cached_property
    def falls(self) -> Floats:
        """Two rows: how far the Gini's logarithm falls without each parcel, and without it and the one before."""
        total = self.exposure.sum(axis=0)
        ginis = [
            (self._gini(rest := total - self.exposure[parcel]), self._gini(rest - self.exposure[parcel - 1]))
            for parcel in range(PARCELS)
        ]
        with np.errstate(all="ignore"):  # a Gini of 0 has no logarithm, and then there is no interval
            return np.asarray(np.log(self._gini(total) / np.transpose(ginis)))

    def _gini(self, exposure: Floats) -> float:
        found = gini(exposure, self.units - len(exposure))
        return math.nan if found is None else found


def gini_change(old: Parcels, new: Parcels) -> float | None:
    """Return `new / old - 1` for the Ginis at the smaller side's number of users."""
    users = int(min(new.users.sum(), old.users.sum()))
    after, before = new.gini_at(users), old.gini_at(users)
    return after / before - 1 if before > 0 and after >= 0 else None


def gini_change_interval(change: float, old: Parcels, new: Parcels) -> Interval | None:
    """Return an interval for a change in Gini, by leaving out each parcel in turn, on both sides at once."""
    differing = (parcel for parcel in range(PARCELS) if not _are_alike(new, old, parcel))
    if len(list(islice(differing, FEWEST_USERS))) < FEWEST_USERS or not np.isfinite([new.falls, old.falls]).all():
        return None
    alone, with_last = new.falls - old.falls
    # Parcels differ in size, which moves a Gini but is no part of the doubt: the number of users is given.
    sizes = np.column_stack([np.ones(PARCELS), new.users, old.users])
    slopes, _, fitted, _ = np.linalg.lstsq(sizes, alone)
    influence = (alone - sizes @ slopes) * math.sqrt((PARCELS - 1) ** 2 / PARCELS / (PARCELS - fitted))
    # What two parcels do only together, as by showing the same rare item, the jackknife counts once for each of them
    # (Efron and Stein, 1981). Leaving out neighbours measures that part, so that it can be counted once in all.
    jointly = float((with_last - alone - np.roll(alone, 1)).var()) * math.comb(PARCELS, 2)
    counted = 1 + min(jointly / (float((influence**2).sum()) or 1), 1)
    return as_change(around(1 + change, influence / math.sqrt(counted)))


def _are_alike(new: Parcels, old: Parcels, parcel: int) -> bool:
    after, before = (tally(side.unit, side.units, side.exposure[parcel]) for side in (new, old))
    return bool(np.allclose(after, before, rtol=1e-9, atol=0))
