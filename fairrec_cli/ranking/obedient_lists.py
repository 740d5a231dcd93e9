"""Each user's most useful list under the pins and the rules that hold in every list. Floors are shares of these."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..measure.impressions import Impressions
from ..measure.rules import Quota
from ..runtime.arrays import Floats, Ints, Mask, offsets_of
from ..runtime.compiled import bare_kernel
from .best_list import Top, best_of_each_kind
from .list_rules import (
    BRANCHES_FOR_A_REFERENCE,
    ListRules,
    count_in,
    fits,
    list_rules,
    most_useful_obedient,
)
from .relevance import Block, Piece, row_of

PINS_PASS_A_CAP, NO_LIST, NO_LIST_FOUND = 1, 2, 3


@dataclass(frozen=True)
class ObedientLists:
    """Some users' lists, in two parts. Every later list of a user has the same positions and needs."""

    free: Impressions
    pinned: Impressions
    need: Ints
    """Users × the counters that have a minimum: that minimum, or as much of it as the user's candidates can fill."""
    fault: Ints
    """For each user, 0 or why they have no such list: PINS_PASS_A_CAP, NO_LIST or NO_LIST_FOUND."""

    @staticmethod
    def without_rules(lists: Impressions) -> "ObedientLists":
        users = len(lists.user)
        return ObedientLists(
            lists, lists.where(np.zeros(0, bool)), np.zeros((users, 0), np.int32), np.zeros(users, np.int8)
        )

    def with_pins(self, free: Impressions) -> Impressions:
        """Return whole lists, given the part that is not pinned."""
        if not len(self.pinned.item):
            return free
        user, item, position, relevance = (
            np.concatenate([getattr(part, column) for part in (free, self.pinned)])
            for column in ("row_user", "item", "position", "relevance")
        )
        order = np.argsort(user * (int(position.max()) + 1) + position, kind="stable")
        offsets = offsets_of(free.sizes + self.pinned.sizes)
        return Impressions(free.user, offsets, item[order], position[order], relevance=relevance[order])


def obedient_lists(
    pieces: Sequence[Piece], quotas: Sequence[Quota], pinned: Impressions, curve: Floats, catalogue: int
) -> ObedientLists:
    """Find the lists for the users of these pieces, who are those of `pinned` too."""
    rules, users = list_rules(quotas, catalogue, len(curve), BRANCHES_FOR_A_REFERENCE), len(pinned.user)
    is_free = np.ones((users, len(curve)), bool)
    is_free[pinned.row_user, pinned.position] = False
    lists, relevance = np.full(is_free.shape, -1, np.int32), np.zeros(is_free.shape)
    need, fault = np.tile(rules.least[rules.minimums], (users, 1)), np.zeros(users, np.int8)
    room = Top.with_room(len(curve)), np.empty_like(curve), np.zeros(catalogue, bool)
    for piece in pieces:
        run = slice(piece.users[0], piece.users[-1] + 1)
        pins = pinned.offsets[run.start :], pinned.item, is_free[run]
        _fill_lists(piece.read(), rules, curve, *room, *pins, need[run], lists[run], relevance[run], fault[run])
    return ObedientLists(replace(Impressions.from_lists(lists), relevance=relevance[lists >= 0]), pinned, need, fault)


@bare_kernel
def _fill_lists(
    block: Block,
    rules: ListRules,
    curve: Floats,
    top: Top,
    free_curve: Floats,
    is_pinned: Mask,
    pin_offsets: Ints,
    pin_items: Ints,
    is_free: Mask,
    need: Ints,
    lists: Ints,
    relevance: Floats,
    fault: Ints,
) -> None:
    for user in range(len(lists)):
        pins = pin_items[pin_offsets[user] : pin_offsets[user + 1]]
        for item in pins:
            fault[user] = fault[user] if fits(rules, item) else PINS_PASS_A_CAP
            count_in(rules, item, 1)
            is_pinned[item] = True
        items, row = row_of(block, user)
        count = 0
        for place in range(len(row)):
            rules.found.place[np.uint64(count)], rules.found.key[np.uint64(count)] = place, row[place]
            count += row[place] >= 0
        count, size = best_of_each_kind(rules, items, is_pinned, top, count, len(curve)), 0
        for position in range(len(curve)):
            free_curve[size] = curve[position]
            size += is_free[user, position]
        size, is_proven = most_useful_obedient(rules, count, curve, free_curve[:size], need[user])
        if size < 0 and not fault[user]:
            fault[user] = NO_LIST if is_proven else NO_LIST_FOUND
        filled = 0
        for position in range(len(curve)):
            if is_free[user, position] and filled < size:
                at, filled = rules.path[1, filled], filled + 1
                lists[user, position], relevance[user, position] = rules.found.item[at], rules.found.key[at]
        for item in pins:
            count_in(rules, item, -1)
            is_pinned[item] = False
