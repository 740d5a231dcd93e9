"""Light, medium and heavy users: groups that need no attribute but a number, such as each user's visits."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..runtime.arrays import Categorical, Floats, Ints, Mask

_NAMES = {2: ["light", "heavy"], 3: ["light", "medium", "heavy"]}
_STEPS = 1 << 14

Ranges = list[tuple[float, float]]
"""The least and the most activity in each group."""


class Activity(NamedTuple):
    """Users in groups by how active they are, from the lightest up."""

    group: Categorical
    ranges: Ranges


def in_thirds(activity: Floats | Ints, is_known: Mask) -> Activity | None:
    """Split the users whose activity is known into thirds, or return None if they are all equally active.

    Users who are equally active stay together, in the third that holds the middle one of them. That may leave a third
    empty, and the two other groups are then `light` and `heavy`.
    """
    levels, counts = np.unique(activity[is_known], return_counts=True)
    return within(ranges_of_thirds(levels, counts), activity, is_known)


def ranges_of_thirds(levels: NDArray[Any], counts: Ints) -> Ranges:
    """Return the groups' ranges, given the distinct levels of activity in rising order and how many users have each."""
    if len(levels) < 2:
        return []
    third = 3 * (2 * counts.cumsum() - counts) // (2 * counts.sum())
    return [(float(own[0]), float(own[-1])) for own in np.split(levels, np.unique(third, return_index=True)[1][1:])]


def within(ranges: Ranges, activity: Floats | Ints, is_known: Mask) -> Activity | None:
    """Put users in the groups that have these ranges, if there are any."""
    if not ranges:
        return None
    codes = np.searchsorted([least for least, _ in ranges[1:]], activity, "right")
    return Activity(Categorical(np.where(is_known, codes, -1).astype(np.int32), _NAMES[len(ranges)]), ranges)


def coarse(activity: Floats | Ints) -> Floats:
    """Round to about four digits, so that any number of users have few levels among them."""
    fraction, exponent = np.frexp(activity)
    return np.asarray(np.ldexp(np.round(fraction * _STEPS) / _STEPS, exponent))
