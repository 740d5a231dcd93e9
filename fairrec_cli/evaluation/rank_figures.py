"""The parts of a rank record that say who gains and who pays."""

from collections.abc import Sequence

import numpy as np

from ..ranking.record import GroupImpact, GroupUtility
from ..runtime.arrays import Categorical, Floats

_HISTORY_POINTS = 60


def kept_by_each(utility: Floats, best_utility: Floats) -> Floats:
    """Return the share of their own best utility that each user keeps, leaving out users whose best is nothing."""
    can_gain = best_utility > 0
    return np.asarray(utility[can_gain] / best_utility[can_gain])


def group_utilities(group: Categorical | None, utility: Floats, best_utility: Floats) -> list[GroupUtility]:
    """Return what each group of users keeps, given each user's utility and their best."""
    if not group:
        return []
    found = []
    for code, name in enumerate(group.names):
        members = np.flatnonzero(group.codes == code)
        own, best = utility[members], best_utility[members]
        if best.any():
            least = float(kept_by_each(own, best).min())
            found.append(
                GroupUtility(group=name, users=len(own), utility_kept=own.sum() / best.sum(), least_kept=least)
            )
    return found


def group_impacts(group: Categorical | None, impact: Floats) -> list[GroupImpact]:
    """Return each group's share of the impact. The groups cover the catalogue, whose first items are the market's."""
    if not group:
        return []
    codes = group.codes[: len(impact)]
    sizes, sums = (np.bincount(codes + 1, amounts, len(group.names) + 1)[1:] for amounts in (None, impact))
    return [
        GroupImpact(group=name, items=int(size), impact_share=total / (impact.sum() or 1))
        for name, size, total in zip(group.names, sizes, sums, strict=True)
        if size
    ]


def thinned_history(objectives: Sequence[float]) -> list[tuple[int, float | None]]:
    """Return some iterations, from 1 and ever further apart, each with its objective."""
    if not objectives:
        return []
    iterations = np.unique(np.geomspace(1, len(objectives), _HISTORY_POINTS).round().astype(int))
    return [(iteration, objectives[iteration - 1]) for iteration in iterations.tolist()]
