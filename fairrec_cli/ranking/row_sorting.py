"""From a table's rows, in any order, to each user's items in rising order."""

import numpy as np
from scipy.sparse import csr_array

from ..runtime.arrays import Floats, Ints, offsets_of
from ..runtime.compiled import bare_kernel
from .relevance import Candidates

_LONGEST_TO_COUNT = 400


def sort_rows(user: Ints, item: Ints, score: Floats, shape: tuple[int, int]) -> Candidates | None:
    """Return each user's candidates, or None if some pair comes twice."""
    sizes = np.zeros(shape[0], np.int64)
    _count_rows(user, sizes)
    offsets, items, values = offsets_of(sizes), np.empty(len(item), np.int32), np.empty_like(score)
    if sizes.max(initial=0) <= _LONGEST_TO_COUNT:
        _group_by_user(user, item, score, offsets[:-1].copy(), items, values)
        room = np.empty(_LONGEST_TO_COUNT, np.int32), np.empty(_LONGEST_TO_COUNT, score.dtype)
        return Candidates(offsets, items, values, shape[1]) if _sort_each(offsets, items, values, *room) else None
    # Transposing sorts each user's items by counting too, in a time that does not grow with their number.
    by_user = csr_array((score, (item, user)), shape=shape[::-1]).T.tocsr()
    is_unique = by_user.nnz == len(score)
    return (
        Candidates(offsets, by_user.indices.astype(np.int32, copy=False), by_user.data, shape[1]) if is_unique else None
    )


@bare_kernel
def _count_rows(user: Ints, sizes: Ints) -> None:
    for one in user:
        sizes[np.uint32(one)] += 1


@bare_kernel
def _group_by_user(user: Ints, item: Ints, score: Floats, free: Ints, items: Ints, values: Floats) -> None:
    for row in range(len(user)):
        place = np.uint64(free[np.uint32(user[row])])
        items[place], values[place] = item[row], score[row]
        free[np.uint32(user[row])] += 1


@bare_kernel
def _sort_each(offsets: Ints, items: Ints, values: Floats, own_items: Ints, own_values: Floats) -> bool:
    """Put each item in the place that the number of lower ones gives it, which takes no branch and so vectorises.

    Two equal items would get one place, and the places would then add up to too little. Say whether none did.
    """
    for user in range(len(offsets) - 1):
        start, count, places = offsets[user], offsets[user + 1] - offsets[user], 0
        for entry in range(count):
            own_items[entry], own_values[entry] = items[np.uint64(start + entry)], values[np.uint64(start + entry)]
        padded = min(-(-count // 16) * 16, len(own_items))  # which spares the vector loop a slow end
        own_items[count:padded] = np.iinfo(np.int32).max
        for entry in range(count):
            lower, own = np.int32(0), own_items[entry]
            for other in range(padded):
                lower = np.int32(lower + (own_items[other] < own))
            place = np.uint64(start + lower)
            items[place], values[place], places = own, own_values[entry], places + int(lower)
        if 2 * places != count * (count - 1):
            return False
    return True
