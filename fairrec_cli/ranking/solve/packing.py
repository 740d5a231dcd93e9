"""The shortlists of whole lists, in a quarter of the bytes. Users in buckets are stored after every step."""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints, offsets_of
from ...runtime.compiled import bare_kernel
from .shortlist import Constants, PerUser, Shortlists


class Packed(NamedTuple):
    """Each user's entries, from the most exposed to the least. All else follows from that order."""

    length: Ints
    item: Ints
    relevance: Floats


def pack(lists: Shortlists) -> Packed:
    entries = int(lists.length.sum())
    packed = Packed(lists.length, np.empty(entries, np.int32), np.empty(entries))
    _pack(lists, packed)
    with np.errstate(over="ignore", under="ignore"):
        single = packed.relevance.astype(np.float32)
    return packed._replace(relevance=single) if np.array_equal(single, packed.relevance) else packed


def unpack(packed: Packed, users: PerUser, constants: Constants) -> Shortlists:
    cell, unused, order = np.empty((3, len(packed.item)), np.int32)
    relevance, exposure = packed.relevance.astype(np.float64), np.zeros(len(cell))
    start = offsets_of(packed.length)[:-1]
    lists = Shortlists(start, packed.length, packed.item, cell, unused, order, relevance, exposure)
    _fill_in(lists, users, constants)
    return lists


@bare_kernel
def _pack(lists: Shortlists, packed: Packed) -> None:
    end = 0
    for user in range(len(lists.start)):
        start = lists.start[user]
        for place in range(start, start + lists.length[user]):
            entry = np.uint64(start + lists.order[np.uint64(place)])
            packed.item[end], packed.relevance[end] = lists.item[entry], lists.relevance[entry]
            end += 1


@bare_kernel
def _fill_in(lists: Shortlists, users: PerUser, constants: Constants) -> None:
    for user in range(len(lists.start)):
        start, first_cell, curve_start = lists.start[user], users.first_cell[user], users.curve_start[user]
        for place in range(lists.length[user]):
            entry = np.uint64(start + place)
            lists.cell[entry] = first_cell + constants.unit_of_item[np.uint32(lists.item[entry])]
            lists.order[entry] = place
        for place in range(min(lists.length[user], users.curve_stop[user] - curve_start)):
            lists.exposure[start + place] = constants.curves[curve_start + place]
