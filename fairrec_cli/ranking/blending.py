"""From each user's exposures to the probabilities of a policy that has them."""

import numpy as np

from ..runtime.arrays import Floats, Ints
from ..runtime.compiled import kernel
from .solvers.working_set import WorkingSet

_SLIVER = 1e-11


@kernel
def to_placements(work: WorkingSet, curve: Floats) -> tuple[Ints, Ints, Ints, Floats]:
    """Turn exposures into probabilities that are feasible by construction.

    A slot is a mixture of positions, and slots are kept in order of exposure. Each item takes the blend of
    two neighbouring slots that has its exposure, and what remains of the two becomes one slot.
    """
    users, positions = len(work.offsets) - 1, len(curve)
    offsets, room, end = np.zeros(users + 1, np.int64), len(work.item) + positions, 0
    item, position, probability = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room)
    slots, worth = np.empty((positions + 1, positions)), np.empty(positions + 1)
    for user in range(users):
        start, count = work.offsets[user], work.offsets[user + 1] - work.offsets[user]
        while count > positions and work.exposure[start + count - 1] <= 0:
            count -= 1
        # Slots first to last - 1 are live. Behind them wait blank ones, one for each item too many.
        first, last = 0, min(count, positions)
        slots[:] = 0.0
        worth[:] = 0.0
        for k in range(last):
            slots[k, k], worth[k] = 1.0, curve[k]
        for j in range(count):
            if end + positions > room:
                room *= 2
                item, position = np.concatenate((item, item)), np.concatenate((position, position))
                probability = np.concatenate((probability, probability))
            due, upper = work.exposure[start + j], first
            final = last if count - j > last - first else last - 1
            while upper + 1 < final and worth[upper + 1] > due:
                upper += 1
            lower = min(upper + 1, final)
            share = 1.0
            if worth[upper] - due > _SLIVER * worth[upper] and lower > upper:
                share = max(due - worth[lower], 0.0) / max(worth[upper] - worth[lower], 1e-300)
            for k in range(positions):
                mass = share * slots[upper, k] + (1 - share) * slots[lower, k]
                if mass > 0:
                    item[end], position[end], probability[end] = work.item[start + j], k, mass
                    end += 1
            rest = upper if lower == last else lower
            for k in range(positions):
                slots[rest, k] = (1 - share) * slots[upper, k] + share * slots[lower, k]
            worth[rest] = (1 - share) * worth[upper] + share * worth[lower]
            if lower < last:
                for slot in range(upper, first, -1):
                    worth[slot] = worth[slot - 1]
                    for k in range(positions):
                        slots[slot, k] = slots[slot - 1, k]
                first += 1
        offsets[user + 1] = end
    return offsets, item[:end].copy(), position[:end].copy(), probability[:end].copy()
