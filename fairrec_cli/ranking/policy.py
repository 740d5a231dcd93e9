"""Make a policy: the probability `x[u, i, k]` that user u sees item i at position k, as `Impressions`.

Solvers find each user's exposures, and `from_exposures` turns those into probabilities. A *slot* is a mixture of
positions, and its worth is the exposure that it gives. At first each position is a slot, in order of worth, and behind
them lies a blank one for every item too many. The items choose in turn, the most exposed first. Each takes the blend of
two neighbouring slots that is worth its exposure, and what remains of the two becomes one slot. The other items'
exposures stay within reach of the remaining slots, as in Hardy, Littlewood and Pólya's proof that a majorised vector is
a mixture of permutations. Whatever the rounding, every position is given out exactly once.
"""

from typing import NamedTuple

import numpy as np

from ..measure.impressions import Impressions
from ..runtime.arrays import Floats, Ints
from ..runtime.compiled import bare_kernel, helper
from .relevance import Block, row_of

_SLIVER = 1e-11
"""A slot that is worth no more than this share over an exposure is taken whole."""


class PolicyBuffer(NamedTuple):
    """The columns of a policy, with room to spare, for a kernel to fill."""

    offsets: Ints
    item: Ints
    position: Ints
    probability: Floats

    @staticmethod
    def with_room(users: int, rows: int) -> "PolicyBuffer":
        item, position = np.empty(rows, np.int32), np.empty(rows, np.int32)
        return PolicyBuffer(np.zeros(users + 1, np.int64), item, position, np.empty(rows))

    def filled(self) -> Impressions:
        """Return a copy of the rows that are used."""
        used = slice(self.offsets[-1])
        columns = self.item[used].copy(), self.position[used].copy(), self.probability[used].copy()
        return Impressions(np.arange(len(self.offsets) - 1), self.offsets, *columns)


def end_to_end(parts: list[Impressions]) -> Impressions:
    """Join the policies of runs of users, each of which numbers its own from 0."""
    return Impressions.join(parts, np.arange(sum(len(part.user) for part in parts)))


def share_to_repair(utility: float, required: float, most: float) -> float:
    """Return how often a policy must follow the most useful lists, to reach a floor whatever the rounding."""
    short = required * (1 + 1e-11) - utility
    return short / (most - utility) if short > 0 else 0.0


def mix(policy: Impressions, other: Impressions, share: float) -> Impressions:
    """Return the policy that follows `other` with probability `share`. Both are for the same users."""
    if not share:
        return policy
    user, item, position = (
        np.concatenate([getattr(one, column) for one in (policy, other)]) for column in ("row_user", "item", "position")
    )
    probability = np.concatenate([(1 - share) * policy.row_probability, share * other.row_probability])
    return Impressions.policy_of(len(policy.user), user, item, position, probability)


def from_exposures(exposures: Block, curve: Floats) -> Impressions:
    """Return a policy that gives these exposures. Each user's items must run from the most exposed to the least."""
    slots, room = np.empty((len(curve) + 1, len(curve) + 1)), 2 * len(exposures.values) + len(curve)
    while True:
        buffer = PolicyBuffer.with_room(exposures.users, room)
        if _blend(exposures, curve, slots, *buffer):
            return buffer.filled()
        room *= 4


@bare_kernel
def _blend(
    exposures: Block, curve: Floats, slots: Floats, offsets: Ints, item: Ints, position: Ints, probability: Floats
) -> bool:
    """Fill the columns of the policy, and say whether they had room.

    A row of `slots` holds the share of each position, and then the worth. Rows `top` to `blank - 1` are still to give.
    """
    positions, end = len(curve), 0
    for user in range(len(offsets) - 1):
        items, exposure = row_of(exposures, user)
        count = len(items)
        while count > positions and exposure[count - 1] <= 0:
            count -= 1
        top, blank = 0, min(count, positions)
        _lay_out_slots(slots, curve, blank)
        for j in range(count):
            if end + positions > len(item):
                return False
            bottom = blank if count - j > blank - top else blank - 1
            upper, lower, share = _choose_blend(slots, top, bottom, exposure[j])
            for k in range(positions):
                chance = share * slots[upper, k] + (1 - share) * slots[lower, k]
                if chance > 0:
                    item[end], position[end], probability[end] = items[j], k, chance
                    end += 1
            top = _merge_remains(slots, top, blank, upper, lower, share)
        offsets[user + 1] = end
    return True


@helper
def _lay_out_slots(slots: Floats, curve: Floats, filled: int) -> None:
    """Make a slot of each of the first `filled` positions, and one blank slot behind them."""
    for slot in range(filled + 1):
        for k in range(len(curve) + 1):
            slots[slot, k] = 0.0
        if slot < filled:
            slots[slot, slot], slots[slot, -1] = 1.0, curve[slot]


@helper
def _choose_blend(slots: Floats, top: int, bottom: int, exposure: float) -> tuple[int, int, float]:
    """Return the two neighbouring slots whose worths lie around `exposure`, and the share to take of the upper one."""
    upper = top
    while upper + 1 < bottom and slots[upper + 1, -1] > exposure:
        upper += 1
    lower = min(upper + 1, bottom)
    high, low = slots[upper, -1], slots[lower, -1]
    if lower == upper or high - exposure <= _SLIVER * high:
        return upper, lower, 1.0
    return upper, lower, max(exposure - low, 0.0) / max(high - low, 1e-300)


@helper
def _merge_remains(slots: Floats, top: int, blank: int, upper: int, lower: int, share: float) -> int:
    """Make one slot of what an item left of two, and close the gap from above. Return the new top."""
    merged = upper if lower == blank else lower  # the blank row stands for all blank slots, and stays as it is
    for k in range(slots.shape[1]):
        slots[merged, k] = (1 - share) * slots[upper, k] + share * slots[lower, k]
    if lower == blank:
        return top
    while upper > top:
        for k in range(slots.shape[1]):
            slots[upper, k] = slots[upper - 1, k]
        upper -= 1
    return top + 1
