"""Turn the totals of one bucket's users into sums whose size does not grow with the users.

The metrics then work on the sums of all the buckets as they would on single users. A figure is exact. An interval of a
change is the jackknife's over parcels of users, and what needs all the lists at once, as a permutation does, is null.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..runtime.arrays import Floats, tally
from .engine import metrics_of
from .inputs import SUMS_OVER_USERS, MetricInputs, NoUsersError, UndefinedError
from .intervals import UserRatio
from .metrics import METRICS, UserGroup
from .totals import Totals

_PARCELS = 256
_OF_GROUPS = metrics_of(UserGroup)


@dataclass(frozen=True)
class PooledRatio:
    """A `UserRatio`, added up by parcels of users."""

    amount: Floats
    base: Floats
    squares: float

    def __add__(self, other: "PooledRatio") -> "PooledRatio":
        return PooledRatio(self.amount + other.amount, self.base + other.base, self.squares + other.squares)

    def as_ratio(self) -> UserRatio:
        parcel = np.flatnonzero(self.base)
        return UserRatio(parcel, self.amount[parcel], self.base[parcel], self.squares)


def pooled(inputs: MetricInputs) -> Totals:
    """Return the inputs' totals, with sums in place of all that is about single users."""
    groupings = [inputs.population.user_group, inputs.population.activity and inputs.population.activity.group]
    groups = [one for grouping in groupings if grouping for one in inputs.for_each(grouping)]
    sums: dict[Hashable, Any] = {}

    def keep(function: Callable[[MetricInputs], Any], of: MetricInputs, then: Callable[[Any], Any]) -> None:
        try:
            sums[of.key_of(function)] = then(function(of))
        except NoUsersError:  # other buckets may have some
            pass
        except UndefinedError as error:
            sums[of.key_of(function)] = UndefinedError(str(error))

    for function, for_each_group in SUMS_OVER_USERS:
        for of in [inputs, *groups] if for_each_group else [inputs]:
            keep(function, of, lambda value: value)
    for key, metric in METRICS.items():
        for of in [inputs, *groups] if key in _OF_GROUPS else [inputs]:
            if metric.of_users:
                keep(metric.of_users, of, _by_parcel)
    outside = [inputs.totals.outside] if inputs.totals.outside_exposure else []
    return replace(inputs.totals, utilities=[], hits=[], rows=[], outside_exposure=outside, pooled=sums)


def _by_parcel(ratio: UserRatio) -> PooledRatio:
    """A user's place in their bucket decides the parcel, and is the same for all the lists that are compared."""
    parcel = ratio.user % _PARCELS
    amount, base = (tally(parcel, _PARCELS, one) for one in (ratio.amount, ratio.bases))
    return PooledRatio(amount, base, float(ratio.amount @ ratio.amount))
