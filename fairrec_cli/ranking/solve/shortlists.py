"""The shortlists of one shard's users, during `admm`'s rounds. Only prices and totals come and go."""

from dataclasses import dataclass

import numpy as np

from ...measure.impressions import Impressions
from ...runtime import progress
from ...runtime.arrays import Floats, Ints, offsets_of, tally
from ..policy import end_to_end, from_exposures, mix
from ..problem import Problem
from ..relevance import FORBIDDEN, Block, Piece, entries
from ..scan import add_relevance, best_lists
from ..shard import Shard
from .best_row import scratch_for
from .user_step import Constants, PerUser, Search, Shortlists, most_earned, sweep

_SLIVER = 1e-10
_NO_BLOCK = Block(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0), False)
_NO_NEWCOMERS: Ints = np.empty(0, np.int64)


@dataclass
class _Part:
    """The shortlists of one piece of the shard."""

    piece: Piece
    lists: Shortlists
    users: PerUser
    owner: Ints | None
    """Where lists are cut into runs of ties, the user of each run."""


class ShardShortlists:
    """With `only_ties`, users may only choose among equally relevant items, and so keep all their utility."""

    def __init__(self, shard: Shard, problem: Problem, only_ties: bool) -> None:
        self.shard, self.problem, self.only_ties = shard, problem, only_ties
        self.constants = Constants(shard.curve, shard.units.of_item, problem.welfare_function.counts_impact, 1.0)
        self.random = np.random.default_rng(0)
        self.parts: list[_Part] = []

    def start(self) -> tuple[Floats, Floats, Floats]:
        """Give every user its most relevant list.

        Return the cells' totals, each item's summed relevance, and its largest in any pair that a policy may use.
        """
        shard, by_group = self.shard, self.problem.welfare_function.by_group
        groups = shard.users.totals_shape[0] - 1 if by_group else 1  # such a welfare needs every user to have a group
        first_cells = shard.users.group.astype(np.int64) * (shard.units.count if by_group else 0)
        totals = np.zeros(groups * shard.units.count + 1)
        relevance, largest = np.zeros(shard.items), np.full(shard.items, FORBIDDEN)
        for piece in shard.pieces:
            block, first_cell, owner = piece.read(), first_cells[piece.users], None
            add_relevance(block, relevance, np.empty_like(largest) if self.only_ties else largest)
            first_position: Ints = np.zeros(block.users, np.int64)
            if self.only_ties:
                block, owner, first_position = _split_into_ties(block, shard.items, len(shard.curve))
                add_relevance(block, np.zeros_like(relevance), largest)
                piece, first_cell = piece._replace(block=block), first_cell[owner]
            users = PerUser(first_cell, first_position, np.zeros(block.users), np.zeros(block.users))
            lists = self._most_relevant(block, users)
            impact = lists.relevance * lists.exposure
            np.add.at(totals, lists.cell, impact if self.constants.counts_impact else lists.exposure)
            totals[-1] += impact.sum()
            self.parts.append(_Part(piece, lists, users, owner))
        return totals, relevance, largest

    def _most_relevant(self, block: Block, users: PerUser) -> Shortlists:
        """Return shortlists that hold each user's most relevant list, and show it."""
        curve = self.constants.curve
        items, relevance = best_lists(block, np.ones(self.shard.items), len(curve))
        shown = (items >= 0) & (np.arange(len(curve)) < len(curve) - users.first_position[:, None])
        user, place = np.nonzero(shown)
        count, item = shown.sum(axis=1), items[shown]
        cell = (users.first_cell[user] + self.constants.unit_of_item[item]).astype(np.int32)
        exposure = curve[users.first_position[user] + place]
        same_cell, order = np.ones_like(item), place.astype(np.int32)
        return Shortlists(offsets_of(count)[:-1], count, item, cell, same_cell, order, relevance[shown], exposure)

    def rescale(self, scale: float) -> None:
        """Multiply relevance by `scale`, and set each user's floor. Call it once, straight after `start`."""
        self.constants = self.constants._replace(scale=scale)
        for part in self.parts:
            lists = part.lists
            lists.relevance[:] *= scale
            if not self.only_ties:
                user = np.repeat(np.arange(len(lists.length)), lists.length)
                best = tally(user, len(lists.length), lists.relevance * lists.exposure)
                part.users.least_utility[:] = self.problem.least_utility(best)

    def sweep(self, prices: Floats, root_rho: Floats, newcomers: int) -> Floats:
        """Step every user, after a scan for so many `newcomers` unless that is 0. Return the cells' totals."""
        prices, totals = prices.copy(), np.zeros(len(prices))
        widest = max(int(part.lists.length.max(initial=0)) for part in self.parts)
        room = 2 * widest + newcomers + len(self.shard.curve)
        shared = self.constants, prices, root_rho, totals, scratch_for(room), self._search(room)
        for index in self.random.permutation(len(self.parts)):
            part = self.parts[index]
            old, block, wanted = part.lists, _NO_BLOCK, _NO_NEWCOMERS
            if newcomers:
                block = part.piece.read()
                part.lists, wanted = self._make_room(old, block, newcomers)
            sweep(old, part.lists, self.random.permutation(len(old.length)), block, wanted, part.users, *shared)
            progress.advance()
        return totals

    def _make_room(self, old: Shortlists, block: Block, newcomers: int) -> tuple[Shortlists, Ints]:
        """Return empty shortlists, and each user's number of newcomers. One who is shown many may need many more."""
        shown_before = offsets_of(old.exposure > 0)
        shown = shown_before[old.start + old.length] - shown_before[old.start]
        wanted = np.maximum(newcomers, shown - 2 * len(self.shard.curve))
        room = np.minimum(np.minimum(shown + len(self.shard.curve), old.length) + wanted, np.diff(block.offsets))
        offsets = offsets_of(room)
        item, cell, same_cell, order = np.empty((4, offsets[-1]), np.int32)
        relevance, exposure = np.zeros((2, offsets[-1]))
        return Shortlists(offsets[:-1], np.empty_like(room), item, cell, same_cell, order, relevance, exposure), wanted

    def _search(self, room: int) -> Search:
        held, same_cell = np.zeros(self.shard.items, np.bool_), np.zeros(self.shard.units.count, np.int32)
        return Search(held, same_cell, np.empty(room, np.int64), np.empty(room))

    def most_earned(self, prices: Floats, scan: bool) -> float:
        """Return these users' part of T, over all their candidates if `scan`, and else over their shortlists."""
        value, search = 0.0, self._search(len(self.shard.curve))
        for part in self.parts:
            value += most_earned(
                part.lists, part.piece.read() if scan else _NO_BLOCK, part.users, self.constants, prices, search
            )
            progress.advance()
        return value

    def policy(self, repair: float) -> Impressions:
        """Return the policy that has these exposures, but follows `max-relevance` with probability `repair`."""
        policy = end_to_end([self._policy_of(part) for part in self.parts])
        return mix(policy, self.shard.most_useful, repair)

    def _policy_of(self, part: _Part) -> Impressions:
        """Gather each user's entries in order, with its runs of ties end to end, and turn them into probabilities."""
        lists = part.lists
        offsets, start = offsets_of(lists.length), np.repeat(lists.start, lists.length)
        rows = start + lists.order[start + np.arange(offsets[-1]) - np.repeat(offsets[:-1], lists.length)]
        exposure = _without_slivers(lists.exposure[rows], offsets, min(_SLIVER, self.constants.curve[-1]))
        if part.owner is not None:
            offsets = offsets[np.searchsorted(part.owner, np.arange(len(part.piece.users) + 1))]
        return from_exposures(Block(offsets, lists.item[rows], exposure, False), self.constants.curve)


def _without_slivers(exposure: Floats, offsets: Ints, least: float) -> Floats:
    """Raise exposures that rounding could take for 0, and so starve a unit, at the cost of each user's largest."""
    slivers = np.flatnonzero((exposure > 0) & (exposure < least))
    largest = offsets[np.searchsorted(offsets, slivers, "right") - 1]
    np.subtract.at(exposure, largest, least - exposure[slivers])
    exposure[slivers] = least
    return exposure


def _split_into_ties(block: Block, items: int, positions: int) -> tuple[Block, Ints, Ints]:
    """Keep the pairs that some most useful list shows, and cut each user's into runs of equal relevance.

    The most useful policies differ only in how the items of a run share their positions. So each run stands in for a
    user with a list of its own. Return the runs as a block, the user that each belongs to, and its first position.
    """
    lists, best = best_lists(block, np.ones(items), positions)
    user, item, relevance = entries(block)
    kept = relevance >= best[user, -1]  # a short list ends in zeros, so it keeps all
    user, item, relevance = user[kept], item[kept], relevance[kept]
    order = np.lexsort((-relevance, user))
    user, item, relevance = user[order], item[order], relevance[order]
    starts = np.flatnonzero((np.diff(user, prepend=-1) != 0) | (np.diff(relevance, prepend=-1) != 0))
    first_of_user = offsets_of(np.bincount(user, minlength=len(lists)))
    runs = Block(np.append(starts, len(user)), item, relevance, False)
    return runs, user[starts], starts - first_of_user[user[starts]]
