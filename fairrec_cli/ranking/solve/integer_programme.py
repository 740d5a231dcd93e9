"""A small market's lists under overall rules, as an integer programme for HiGHS.

Prices do well among many users. Among few, one list can be much of a unit's quota, and whether the rules can be met
at all is a puzzle that only a full search settles.
"""

from typing import NamedTuple

import numpy as np

from ...measure.impressions import Impressions
from ...runtime.arrays import Floats, Ints, offsets_of, tally
from ..problem import ROUNDING, Problem
from ..relevance import entries
from ..shard import Shard

MOST_CHOICES = 30_000
"""Pairs of a user and an item, times the distinct levels of attention."""
_MOST_NODES = 300


class Found(NamedTuple):
    """What the search came to."""

    lists: Impressions | None
    """The positions that are not pinned."""
    bound: float
    """On the weighted gain of any such lists. It is -inf if it is proven that there are none."""


def best_by_search(
    shard: Shard, problem: Problem, with_soft: bool, gain_of_relevance: Floats, gain_of_exposure: Floats
) -> Found:
    """Find the lists with the most `Σ weight·e·(a·relevance + b)`, where a and b are given for each item.

    The shard must hold all the users. Soft rules are held as hard ones, or else left out.
    """
    from scipy.optimize import Bounds, LinearConstraint, milp
    from scipy.sparse import csr_array

    assert shard.rules
    free, pinned, users = shard.obedient.free, shard.obedient.pinned, len(shard.users)
    user, item, relevance = entries(shard.relevance.read())
    is_free = ~np.isin(user * len(gain_of_exposure) + item, pinned.row_user * len(gain_of_exposure) + pinned.item)
    user, item, relevance = user[is_free], item[is_free], relevance[is_free]
    # Positions with the same attention are alike, and telling them apart would multiply the search.
    attention = free.weigh(shard.curve)
    starts = np.flatnonzero((np.diff(free.row_user, prepend=-1) != 0) | (np.diff(attention, prepend=-1) != 0))
    pair, level = np.nonzero(user[:, None] == free.row_user[starts])
    user, item, relevance, exposure = user[pair], item[pair], relevance[pair], attention[starts][level]
    weight, constraints = shard.users.weight, []

    def limit(row: Ints, amount: Floats | float, least: Floats | float, most: Floats | float, rows: int) -> None:
        counted = np.flatnonzero(row >= 0)
        amounts = np.broadcast_to(amount, len(row))[counted]
        constraints.append(
            LinearConstraint(csr_array((amounts, (row[counted], counted)), (rows, len(row))), least, most)
        )

    places = np.diff(starts, append=len(attention)).astype(float)
    limit(level, 1.0, places, places, len(starts))
    limit(pair, 1.0, 0.0, 1.0, int(is_free.sum()))
    best, of_pins = shard.best_utility, shard.utility_of(pinned)
    usual = float(weight @ best / weight.sum()) or 1.0
    floors = np.where(weight > 0, problem.least_utility(best), best)  # a list that no one sees can help no rule
    limit(user, exposure * relevance / usual, (floors - of_pins) / usual, np.inf, users)
    limit(
        0 * user,
        weight[user] * exposure * relevance / usual,
        (weight @ ((problem.keep_utility or 0) * best - of_pins)) / usual,
        np.inf,
        1,
    )
    needs = iter(shard.obedient.need.T)
    for quota in shard.rules.each_list:
        units, unit = len(quota.most), quota.unit.codes
        least = np.transpose([next(needs) if due else np.zeros(users) for due in quota.least]).ravel()
        held = _sums(np.where(unit[pinned.item] < 0, -1, pinned.row_user * units + unit[pinned.item]), users * units)
        row = np.where(unit[item] < 0, -1, user * units + unit[item])
        limit(row, 1.0, least - held, np.tile(quota.most, users) - held, users * units)
    pin_exposure = weight[pinned.row_user] * pinned.weigh(shard.curve)
    all_exposure = float(weight[free.row_user] @ attention + pin_exposure.sum())
    for quota in (one for one in shard.rules.overall if with_soft or not one.soft):
        held = _sums(quota.unit.codes[pinned.item], len(quota.most), pin_exposure)
        least, most = quota.limits(all_exposure)
        limit(quota.unit.codes[item], weight[user] * exposure, least - held, most - held, len(held))

    gain = weight[user] * exposure * (gain_of_relevance[item] * relevance + gain_of_exposure[item])
    scale = np.abs(gain).max(initial=0) or 1.0
    result = milp(
        -gain / scale,
        constraints=constraints,
        integrality=np.ones(len(gain), int),
        bounds=Bounds(0, 1),
        options={"node_limit": _MOST_NODES, "mip_rel_gap": 1e-4},
    )
    if result.x is None:
        return Found(None, -np.inf if result.status == 2 else np.inf)
    chosen = np.flatnonzero(result.x > 0.5)
    chosen = chosen[np.lexsort((-relevance[chosen], level[chosen]))]
    lists = Impressions(
        free.user, offsets_of(tally(user[chosen], users)), item[chosen], free.position, None, relevance[chosen]
    )
    # HiGHS lets a limit be missed by a little, which no floor may be.
    keeps_floors = (shard.utility_of(lists) + of_pins >= problem.least_utility(best) * (1 - ROUNDING)).all()
    return Found(lists if keeps_floors else None, -result.mip_dual_bound * scale)


def _sums(row: Ints, rows: int, amounts: Floats | None = None) -> Floats:
    """Add up by row, leaving out the row -1."""
    return tally(row, rows + 1, amounts)[:-1].astype(float)
