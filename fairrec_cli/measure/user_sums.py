"""Sums over single users, from which some of the metrics follow. Those of different users can be added."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime.arrays import Categorical, Floats, Ints, tally
from .inputs import MetricInputs, sum_by, summed_over_users

_STEPS_KEPT = 10_000


def as_share(share: float) -> float:
    """Lists that lie exactly on a floor must not seem to miss it, because of the order in which a sum was taken."""
    return round(float(share), 12)


@summed_over_users(for_each_group=True)
def held_out_users(inputs: MetricInputs) -> int:
    return len(inputs.judged_members)


@dataclass(frozen=True)
class GroupSums:
    """Each array has a column for each group of users."""

    users: Floats
    weighted: Floats
    """Two rows: the utility, and the best utility."""
    alike: Floats
    """The same, with all users counted alike."""
    least_kept: Floats

    def __add__(self, other: "GroupSums") -> "GroupSums":
        least = np.minimum(self.least_kept, other.least_kept)
        return GroupSums(self.users + other.users, self.weighted + other.weighted, self.alike + other.alike, least)

    def kept(self) -> list[dict[str, Any]]:
        """Return `utility_kept` and `least_kept` for each group, or nothing for one whose utility is unknown or 0.

        In a group whose weights are all 0, users count alike, as they do at any other equal weights.
        """
        utility, best = np.where(self.weighted[1] > 0, self.weighted, self.alike)
        return [
            {"utility_kept": as_share(kept / most), "least_kept": as_share(lowest)} if most else {}
            for kept, most, lowest in zip(utility, best, self.least_kept, strict=True)
        ]


@summed_over_users()
def sums_by_group(inputs: MetricInputs) -> GroupSums:
    return _sums_by(inputs.user_group, inputs)


@summed_over_users()
def sums_by_activity(inputs: MetricInputs) -> GroupSums:
    return _sums_by(inputs.activity.group, inputs)


def _sums_by(group: Categorical, inputs: MetricInputs) -> GroupSums:
    rows, weights = len(group.names) + 1, inputs.population.weight
    (weighted, alike), least = np.zeros((2, 2, rows)), np.full(rows, np.inf)
    for part in inputs.totals.utilities:
        code, weight = group.codes[part.user], 1.0 if weights is None else weights[part.user]
        weighted += [tally(code, rows, amounts * weight) for amounts in (part.utility, part.best)]
        alike += [tally(code, rows, amounts) for amounts in (part.utility, part.best)]
        np.minimum.at(least, code, part.utility / part.best)
    return GroupSums(sum_by(group, inputs.is_member), weighted[:, :-1], alike[:, :-1], least[:-1])


def quantile_kept(level: float, inputs: MetricInputs) -> float:
    """Return a quantile of what users keep. Of users in buckets, it is rounded down to four decimals."""
    if not inputs.totals.pooled:
        return float(np.quantile(np.concatenate(inputs.totals.kept), level))
    below = _users_by_share_kept(inputs).cumsum()
    return max(int(below.searchsorted(level * below[-1])) / _STEPS_KEPT, as_share(inputs.totals.least_kept.min()))


@summed_over_users()
def _users_by_share_kept(inputs: MetricInputs) -> Ints:
    kept = np.concatenate([np.empty(0), *inputs.totals.kept]).round(12).clip(max=2)
    return np.bincount((kept * _STEPS_KEPT).astype(int), minlength=2 * _STEPS_KEPT + 1)
