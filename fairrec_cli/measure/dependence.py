"""Whether groups of users are shown different things."""

import numpy as np

from ..runtime.arrays import Floats, Ints
from .totals import Totals

_DECIMALS = 12
"""Sums that differ only by their order must not look like a difference between groups."""


def total_variations(exposure: Floats) -> Floats:
    """Given groups × units of exposure, return `½·Σ |s[g] - s[h]|` for each pair, where s are a group's shares.

    It is the part of one group's exposure that would have to move for both to see the same. Pairs are in the order of
    `pairs_of`.
    """
    shares = exposure / exposure.sum(axis=1, keepdims=True)
    apart = [np.abs(shares[first + 1 :] - shares[first]).sum(axis=1) for first in range(len(shares) - 1)]
    return np.asarray(np.concatenate(apart) / 2).round(_DECIMALS)


def dependence(exposure: Floats) -> float | None:
    """Return the largest total variation between the groups that have any exposure, or None without two of them."""
    served = exposure[exposure.sum(axis=1) > 0]
    if len(served) < 2:
        return None
    return float(total_variations(served.compress(served.any(axis=0), axis=1)).max())


class ExposureByUser:
    """Each user's exposure per item, from which dependence follows for any way of dealing the users into groups."""

    def __init__(self, totals: Totals, in_group: Ints) -> None:
        """Keep the users whose group in `in_group` is not -1 and who are shown something. They are `self.users`."""
        from scipy.sparse import csc_array

        takes_part, all_groups = (in_group >= 0) & (totals.filled > 0), totals.group_exposure[:-1].sum(axis=0)
        self.users, self._totals = np.flatnonzero(takes_part), all_groups[all_groups > 0]
        user_place, item_place = (np.cumsum(kept, dtype=np.int32) - 1 for kept in (takes_part, all_groups > 0))
        attention, item, user = [], [], []
        for rows in totals.rows:
            worth = rows.weigh(totals.curve)
            kept = takes_part[rows.user] & (worth > 0)
            attention.append(worth[kept])
            item.append(item_place[rows.item[kept]])
            user.append(user_place[rows.user[kept]])
        entries = np.concatenate(attention), (np.concatenate(item), np.concatenate(user))
        del attention, item, user
        self._by_item = csc_array(entries, shape=(len(self._totals), len(self.users)))

    def cells(self, groups: int) -> int:
        """Return about how many numbers one dealing takes in memory."""
        return max(len(self.users), groups * len(self._totals))

    def compare(self, dealings: Ints, groups: int) -> tuple[Floats, Floats]:
        """Given dealings × users of groups, return dealings × pairs of total variations, to judge and to report."""
        by_user = np.ascontiguousarray(dealings.T)
        exposure = np.empty((len(dealings), groups, len(self._totals)))
        for group in range(groups - 1):
            exposure[:, group] = (self._by_item @ (by_user == group).astype(float)).T
        exposure[:, -1] = self._totals - exposure[:, :-1].sum(axis=1)
        apart = np.array([total_variations(dealt) for dealt in exposure])
        return apart, apart
