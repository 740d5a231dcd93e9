"""The users' step toward a policy: each takes the best mixture of lists on its shortlist."""

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.compiled import bare_kernel, helper
from ..relevance import Block
from .best_row import RowScratch, best_row
from .shortlist import Constants, PerUser, Search, Shortlists, add_to_totals, gain_of, renew

_LEAST_CURVATURE = 1e-10
"""As a share of the user's largest gain."""


@helper
def _step(
    lists: Shortlists,
    user: int,
    users: PerUser,
    constants: Constants,
    prices: Floats,
    root_rho: Floats,
    scratch: RowScratch,
) -> None:
    """Give one user its best row, and lower each price by its rho times what its total gained.

    The penalty costs `rho·(Σ c·d)²/2` for each cell. That is at most `Σ rho·n·c²·d²/2` over the cell's n entries,
    which gives each a curvature of its own. Rho comes as its square root, which cannot overflow where c is tiny.
    A user's gains grow with its weight, and the penalty with the square, so the weight is a factor on rho.
    """
    start, count, weight = lists.start[user], lists.length[user], users.weight[user]
    cell, same_cell = lists.cell[start : start + count], lists.same_cell[start : start + count]
    relevance, exposure = lists.relevance[start : start + count], lists.exposure[start : start + count]
    order, curve = lists.order[start : start + count], constants.curves[users.curve_start[user] :]
    largest, to_beat, settled = 1e-100, np.inf, users.reward[user] == 0
    for place in range(count):
        at = np.uint32(order[place])  # an unsigned index spares the check for a negative one
        gain = scratch.gain[at] = gain_of(relevance[at], prices[-1], prices[np.uint32(cell[at])], constants)
        settled &= (gain <= to_beat) & (exposure[at] == (curve[place] if place < len(curve) else 0.0))
        largest, to_beat = max(largest, abs(gain)), gain if place < len(curve) else to_beat
    if settled:  # most users have one list, in the order of their gains, and so nothing to change
        return
    for j in range(count):
        root = root_rho[np.uint32(cell[j])] * (relevance[j] if constants.counts_impact else 1.0)
        scratch.curvature[j] = weight * same_cell[j] * root * root + _LEAST_CURVATURE * largest
    least, rho, gained = users.least_utility[user], weight * root_rho[-1] * root_rho[-1], 0.0
    users.reward[user] = best_row(order, exposure, relevance, curve, rho, least, users.reward[user], scratch)
    for j in range(count):
        c, shown = relevance[j] if constants.counts_impact else 1.0, max(scratch.row[j], 0.0)
        root = root_rho[np.uint32(cell[j])]
        prices[np.uint32(cell[j])] -= weight * root * (root * c * (shown - exposure[j]))
        gained += relevance[j] * (shown - exposure[j])
        exposure[j] = shown
    prices[-1] -= rho * gained


@bare_kernel
def sweep_policy(
    old: Shortlists,
    new: Shortlists,
    turns: Ints,
    block: Block,
    newcomers: Ints,
    users: PerUser,
    constants: Constants,
    prices: Floats,
    root_rho: Floats,
    totals: Floats,
    search: Search,
    scratch: RowScratch,
) -> None:
    """Step the users in the order of `turns`, each at the prices of the moment, and add what they show to `totals`.

    If `newcomers` has a number for each user, its shortlist is first renewed from the block, into `new`, whose
    exposures must be 0. If it is empty, `new` is `old`, and the block is not read.
    """
    for user in turns:
        if len(newcomers):
            renew(old, new, user, block, users, constants, prices, newcomers[user], search, None, None)
        if users.weight[user]:
            _step(new, user, users, constants, prices, root_rho, scratch)
            add_to_totals(new, user, users.weight[user], constants, totals)
