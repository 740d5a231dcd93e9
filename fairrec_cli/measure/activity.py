"""Light, medium and heavy users: groups that need no attribute but a number, such as each user's visits."""

from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Categorical, Floats, Ints, Mask

_NAMES = {2: ["light", "heavy"], 3: ["light", "medium", "heavy"]}


class Activity(NamedTuple):
    """Users in groups by how active they are, from the lightest up."""

    group: Categorical
    ranges: list[tuple[float, float]]
    """The least and the most activity in each group."""


def in_thirds(activity: Floats | Ints, is_known: Mask) -> Activity | None:
    """Split the users whose activity is known into thirds, or return None if they are all equally active.

    Users who are equally active stay together, in the third that holds the middle one of them. That may leave a third
    empty, and the two other groups are then `light` and `heavy`.
    """
    levels, level_of_user, counts = np.unique(activity[is_known], return_inverse=True, return_counts=True)
    if len(levels) < 2:
        return None
    third = 3 * (2 * counts.cumsum() - counts) // (2 * counts.sum())
    _, starts, group_of_level = np.unique(third, return_index=True, return_inverse=True)
    codes = np.full(len(activity), -1, np.int32)
    codes[is_known] = group_of_level[level_of_user]
    ranges = [(float(own[0]), float(own[-1])) for own in np.split(levels, starts[1:])]
    return Activity(Categorical(codes, _NAMES[len(starts)]), ranges)
