"""Whether groups of users are shown different things."""

from collections.abc import Sequence

import numpy as np

from ...runtime.arrays import Floats, Ints
from .totals import Shown

_DECIMALS = 12
"""Sums that differ only by their order must not look like a difference between groups."""


def total_variations(exposure: Floats) -> Floats:
    """Given groups × units of exposure, return `½·Σ |s[g] - s[h]|` for each pair, where s are a group's shares.

    It is the part of one group's exposure that would have to move for both to see the same. Pairs are in the order of
    `pairs_of`.
    """
    shares = exposure / exposure.sum(axis=1, keepdims=True)
    apart = [np.abs(shares[first + 1 :] - shares[first]).sum(axis=1) for first in range(len(shares) - 1)]
    return (np.concatenate(apart) / 2).round(_DECIMALS)


def dependence(exposure: Floats) -> float | None:
    """Return the largest total variation between the groups that have any exposure, or None without two of them."""
    served = exposure[exposure.sum(axis=1) > 0]
    if len(served) < 2:
        return None
    return float(total_variations(served.compress(served.any(axis=0), axis=1)).max())


class ExposureByUser:
    """Each user's exposure per item, from which dependence follows for any way of dealing the users into groups."""

    def __init__(self, rows: Sequence[Shown], curve: Floats, in_group: Ints) -> None:
        """Keep the users whose group in `in_group` is not -1 and who are shown something. They are `self.users`."""
        from scipy.sparse import csr_array

        user, item = np.concatenate([part.user for part in rows]), np.concatenate([part.item for part in rows])
        attention = np.concatenate([part.weigh(curve) for part in rows])
        matrix = csr_array((attention, (user, item)), shape=(len(in_group), int(item.max()) + 1))
        self.users = np.flatnonzero((in_group >= 0) & (matrix.sum(axis=1) > 0))
        matrix = matrix[self.users]
        totals = matrix.sum(axis=0)
        self._by_item, self._totals = matrix[:, np.flatnonzero(totals)].T, totals[totals > 0]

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
