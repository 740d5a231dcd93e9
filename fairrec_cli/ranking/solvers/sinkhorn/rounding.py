"""From plans that are nearly feasible to a policy that is exactly so (Altschuler, Weed and Rigollet, 2017)."""

import numpy as np

from ....runtime.arrays import Floats, Ints
from ....runtime.compiled import helper, vector_kernel
from ...policy import Placements
from .plans import LEAST_PROBABILITY, Plans, plan_of

_NEGLIGIBLE = 3 * LEAST_PROBABILITY


def round_plans(plans: Plans, exposure: Floats, items: int) -> tuple[Placements, Floats]:
    """Return the policy, and its impact on each of the market's `items`."""
    policy, impact = Placements.with_room(len(plans.awake), int(plans.awake.sum()) * len(exposure)), np.zeros(items)
    scratch = np.empty(items, np.int64), np.empty(items), np.empty(len(exposure))
    _round_all(plans, exposure, policy.offsets, policy.item, policy.position, policy.probability, impact, *scratch)
    return policy.trimmed(), impact


@vector_kernel
def _round_all(
    plans: Plans,
    exposure: Floats,
    offsets: Ints,
    item: Ints,
    position: Ints,
    probability: Floats,
    impact: Floats,
    kept: Ints,
    by_item: Floats,
    by_position: Floats,
) -> None:
    for user in range(len(plans.awake)):
        items, relevance, state = plan_of(plans, user)
        start, filled = offsets[user], min(len(exposure), len(items))
        count = _keep_shown_items(state[0], plans.awake[user], filled, kept, probability[start:])
        offsets[user + 1] = start + count * filled
        x = probability[start : offsets[user + 1]].reshape(count, filled)
        fill_positions(x, by_item, by_position)
        for j in range(count):
            for k in range(filled):
                item[start + j * filled + k], position[start + j * filled + k] = items[kept[j]], k
                impact[items[kept[j]]] += relevance[kept[j]] * exposure[k] * x[j, k]


@helper
def _keep_shown_items(plan: Floats, awake: int, filled: int, kept: Ints, x: Floats) -> int:
    """Copy to `x`, as items × positions, the columns that are not negligible, scaled down to a sum of at most 1.

    Note those columns in `kept`, and return how many they are: never too few to fill the list.
    """
    count = 0
    for i in range(awake):
        mass = 0.0
        for k in range(filled):
            mass += plan[k, i]
        if count + awake - i <= filled or mass * plan.shape[1] >= _NEGLIGIBLE * filled:
            for k in range(filled):
                x[count * filled + k] = plan[k, i] / max(1.0, mass)
            kept[count] = i
            count += 1
    return count


@helper
def fill_positions(x: Floats, room: Floats, taken: Floats) -> None:
    """Make each position of `x`, items × positions, sum to 1, while no item's sum passes 1.

    Positions over 1 are scaled down. What the others lack is spread over the items in proportion to their room.
    """
    count, filled = x.shape
    for k in range(filled):
        taken[k] = 0.0
    for j in range(count):
        for k in range(filled):
            taken[k] += x[j, k]
    all_room = 1e-300
    for j in range(count):
        left = 1.0
        for k in range(filled):
            x[j, k] /= max(taken[k], 1.0)
            left -= x[j, k]
        room[j] = max(left, 0.0)
        all_room += room[j]
    for j in range(count):
        for k in range(filled):
            x[j, k] += room[j] / all_room * max(1 - taken[k], 0.0)
