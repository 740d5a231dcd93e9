"""The state of Algorithm 1: a transport plan for each user.

A plan has a row per position and a column per allowed item, so that items are the vectorised axis. Its last
row is the dummy position, which takes the mass of the items not shown. With no item to spare there is no dummy, and the
last position, which the others then imply, takes its role. Adding a constant to a row or a column of the costs C leaves
the Sinkhorn solution as it is. So the plan itself stands for `exp(-C/eps)`, and each solve starts warm.

Most of a user's items soon have no probability to speak of, and a gradient that keeps it so. Those *rest*
behind the columns that are awake, and cost nothing until their gradient turns.
"""

from typing import NamedTuple

import numpy as np

from ...measure.impressions import Impressions
from ...ranking.policy import PolicyBuffer
from ...ranking.relevance import Block, entries
from ...runtime.arrays import Floats, Ints, Mask, offsets_of
from ...runtime.compiled import helper, inlined, vector_kernel

LEAST_PROBABILITY = np.float32(1e-4)
"""A probability never falls below this, over the number of items, so that it can soon grow back."""
RUN = 32
"""Columns wake and rest in runs of this many, which vectorised loops take without a remainder."""

_LAYERS = 3
_NEGLIGIBLE = 3 * LEAST_PROBABILITY
_FADED = 0.1
"""An item may rest once its probability is below this, over the number of items."""


class Plans(NamedTuple):
    """User u has the columns `offsets[u]` to `offsets[u + 1]`, of which the first `awake[u]` are awake."""

    offsets: Ints
    item: Ints
    relevance: Floats
    awake: Ints
    rows: Ints
    state_offsets: Ints
    state: Floats
    """In float32, for one user after another: the plan, and Adam's means of its gradient and squared gradient."""

    @staticmethod
    def of(block: Block, positions: int) -> "Plans":
        """Return the plans of equal costs, before any scaling."""
        user, item, relevance = entries(block)
        columns = np.bincount(user, minlength=block.users)
        rows = np.minimum(columns, positions + 1)
        state = np.repeat(np.tile(np.array([1, 0, 0], np.float32), block.users), np.repeat(rows * columns, _LAYERS))
        return Plans(offsets_of(columns), item, relevance, columns, rows, offsets_of(_LAYERS * rows * columns), state)


@inlined
def plan_of(plans: Plans, user: int) -> tuple[Ints, Floats, Floats]:
    """Return one user's items, their relevance, and its state as 3 × rows × columns."""
    own = slice(plans.offsets[user], plans.offsets[user + 1])
    state = plans.state[plans.state_offsets[user] : plans.state_offsets[user + 1]]
    return plans.item[own], plans.relevance[own], state.reshape(_LAYERS, plans.rows[user], own.stop - own.start)


@helper
def regroup(state: Floats, awake: int, items: Ints, relevance: Floats, gain: Floats, waking: float, busy: Mask) -> int:
    """Move to the front the items that are shown, or whose gain reaches `waking`. Return how many are now awake."""
    rows, columns = state.shape[1:]
    needed = vacant = 0
    for i in range(columns):
        busy[i] = gain[i] >= waking or (i < awake and state[0, rows - 1, i] < 1 - _FADED / columns)
        needed += busy[i]
    needed = min(columns, (max(needed, rows) // RUN + 1) * RUN)
    for i in range(needed, columns):
        if busy[i]:
            while busy[vacant]:
                vacant += 1
            busy[vacant] = True
            items[i], items[vacant] = items[vacant], items[i]
            relevance[i], relevance[vacant] = relevance[vacant], relevance[i]
            for layer in range(_LAYERS):
                for k in range(rows):
                    state[layer, k, vacant] = state[layer, k, i]
        if busy[i] or i < awake:  # whichever item is here now starts to rest, with all its mass on the dummy
            for k in range(rows):
                state[0, k, i] = LEAST_PROBABILITY / columns if k < rows - 1 else 1
                state[1, k, i] = state[2, k, i] = 0
    return needed


def round_plans(plans: Plans, curve: Floats, items: int) -> tuple[Impressions, Floats]:
    """Return the policy, and its impact on each of the market's `items`.

    Plans are only nearly feasible. The rounding of Altschuler, Weed and Rigollet (2017) makes them exactly so.
    """
    policy, impact = PolicyBuffer.with_room(len(plans.awake), int(plans.awake.sum()) * len(curve)), np.zeros(items)
    scratch = np.empty(items, np.int64), np.empty(items), np.empty(len(curve))
    _round_all(plans, curve, *policy, impact, *scratch)
    return policy.filled(), impact


@vector_kernel
def _round_all(
    plans: Plans,
    curve: Floats,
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
        start, filled = offsets[user], min(len(curve), len(items))
        count = _keep_shown_items(state[0], plans.awake[user], filled, kept, probability[start:])
        offsets[user + 1] = start + count * filled
        x = probability[start : offsets[user + 1]].reshape(count, filled)
        fill_positions(x, by_item, by_position)
        for j in range(count):
            for k in range(filled):
                item[start + j * filled + k], position[start + j * filled + k] = items[kept[j]], k
                impact[items[kept[j]]] += relevance[kept[j]] * curve[k] * x[j, k]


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
