"""One shard's users and their shortlists, during `admm`'s rounds. Only prices and totals come and go."""

from dataclasses import dataclass, replace

import numpy as np

from ...measure.impressions import Impressions
from ...runtime import progress
from ...runtime.arrays import Floats, Ints, Mask, offsets_of, places_in_runs
from ..best_list import Top
from ..policy import end_to_end, from_exposures, mix
from ..problem import ROUNDING, Problem
from ..relevance import FORBIDDEN, Block, Piece, entries
from ..scan import add_relevance, best_lists, items_reaching
from ..shard import Shard
from .best_row import scratch_for
from .list_step import sweep_lists
from .policy_step import sweep_policy
from .shortlist import Constants, PerUser, Search, Shortlists, most_earned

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
    filled: Ints
    """How many positions each user, or run, fills."""


class ShardUsers:
    """Under a floor of 1, users may only choose among equally relevant items, and so keep all their utility."""

    def __init__(self, shard: Shard, problem: Problem, usual_weight: float) -> None:
        self.shard, self.problem, self.weight = shard, problem, shard.users.weight / usual_weight
        self.constants = Constants(shard.curve, shard.units.of_item, problem.welfare_function.counts_impact, 1.0)
        self.random = np.random.default_rng(0)
        self.parts: list[_Part] = []
        self.remembered = shard.most_useful

    def start(self) -> Floats:
        """Give every user its most useful list, and return the cells' totals."""
        shard, by_group = self.shard, self.problem.welfare_function.by_group
        groups = shard.users.totals_shape[0] - 1 if by_group else 1  # such a welfare needs every user to have a group
        first_cells = shard.users.group.astype(np.int64) * (shard.units.count if by_group else 0)
        totals = np.zeros(groups * shard.units.count + 1)
        for piece in shard.pieces:
            whose, owner, first = piece.users, None, shard.most_useful.take(piece.users)
            first_position: Ints = np.zeros(len(whose), np.int64)
            if self.problem.keeps_all_utility:
                runs, owner, first_position = _split_into_ties(piece.read(), shard.items, len(shard.curve))
                piece, whose = piece._replace(block=runs), whose[owner]
                first = replace(first, offsets=np.append(first.offsets[owner] + first_position, len(first.item)))
            users = PerUser(first_cells[whose], first_position, self.weight[whose], *np.zeros((3, len(whose))))
            lists = self._shortlists_showing(first, users)
            exposure = np.repeat(users.weight, lists.length) * lists.exposure
            np.add.at(totals, lists.cell, lists.relevance * exposure if self.constants.counts_impact else exposure)
            totals[-1] += (lists.relevance * exposure).sum()
            self.parts.append(_Part(piece, lists, users, owner, first.sizes))
        return totals

    def _shortlists_showing(self, shown: Impressions, users: PerUser) -> Shortlists:
        """Return shortlists that hold these lists, and nothing else."""
        assert shown.relevance is not None
        item, sizes = shown.item.astype(np.int32), shown.sizes
        cell = (np.repeat(users.first_cell, sizes) + self.constants.unit_of_item[item]).astype(np.int32)
        order, exposure = places_in_runs(sizes).astype(np.int32), shown.weigh(self.constants.curve)
        start, same_cell = shown.offsets[:-1].copy(), np.ones_like(item)
        return Shortlists(start, sizes, item, cell, same_cell, order, shown.relevance.copy(), exposure)

    def largest_among_ties(self) -> Floats:
        """Return each item's largest relevance in any pair that some most useful list shows."""
        sums, largest = np.zeros(self.shard.items), np.full(self.shard.items, FORBIDDEN)
        for part in self.parts:
            add_relevance(part.piece.read(), part.users.weight, sums, largest)
        return largest

    def rescale(self, scale: float) -> None:
        """Multiply relevance by `scale`. Call it once, straight after `start`."""
        self.constants = self.constants._replace(scale=scale)
        for part in self.parts:
            part.lists.relevance[:] *= scale

    def set_floors(self, problem: Problem) -> None:
        """Give each user the floor of this problem. Ties need none.

        A whole list also rules out any item that would break the floor even in the last position of the most useful
        list. A mixture of lists could still show it now and then, so leaving it out makes the bound tighter.
        """
        for part in () if problem.keeps_all_utility else self.parts:
            best = self.shard.best_utility[part.piece.users]
            least = problem.least_utility(best) * (1 - ROUNDING)
            part.users.least_utility[:] = least * self.constants.scale
            if problem.whole_lists:
                most_useful, has_list = self.shard.most_useful.take(part.piece.users), part.filled > 0
                assert most_useful.relevance is not None
                last = most_useful.offsets[1:][has_list] - 1
                spare = (best - least)[has_list] / self.constants.curve[most_useful.position[last]]
                part.users.relevance_for_floor[has_list] = np.maximum(most_useful.relevance[last] - spare, 0.0)

    def showable_items(self) -> Mask:
        """Return which items some list that will be seen can hold, under its user's floor."""
        if not any(part.users.relevance_for_floor.any() for part in self.parts):
            return self.shard.item_relevance[1] >= 0
        showable = np.zeros(self.shard.items, bool)
        for part in self.parts:
            least = np.where(part.users.weight > 0, part.users.relevance_for_floor, np.inf)
            showable[items_reaching(part.piece.read(), least)] = True
        return showable

    def sweep(self, prices: Floats, root_rho: Floats, newcomers: int, exact: bool = False) -> Floats:
        """Step every user, after a scan for so many `newcomers` unless that is 0. Return the cells' totals."""
        totals, room = np.zeros(len(prices)), 2 * self._widest + newcomers + len(self.shard.curve)
        shared = self.constants, prices.copy(), root_rho.copy(), totals, self._search(room)
        for index in self.random.permutation(len(self.parts)):
            part = self.parts[index]
            old, block, wanted = part.lists, _NO_BLOCK, _NO_NEWCOMERS
            if newcomers:
                block = part.piece.read()
                part.lists, wanted = self._make_room(old, block, newcomers)
            turns = self.random.permutation(len(old.length))
            if self.problem.whole_lists:
                sweep_lists(old, part.lists, turns, block, wanted, part.users, *shared, exact)
            else:
                sweep_policy(old, part.lists, turns, block, wanted, part.users, *shared, scratch_for(room))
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

    @property
    def _widest(self) -> int:
        return max(int(part.lists.length.max(initial=0)) for part in self.parts)

    def _search(self, room: int) -> Search:
        held, same_cell = np.zeros(self.shard.items, np.bool_), np.zeros(self.shard.units.count, np.int32)
        return Search(held, same_cell, np.empty(room), np.empty(room, np.int32), Top.with_room(room))

    def most_earned(self, prices: Floats, scan: bool) -> float:
        """Return these users' part of T, over all their candidates if `scan`, and else over their shortlists."""
        value, search = 0.0, self._search(self._widest + len(self.shard.curve))
        for part in self.parts:
            value += most_earned(
                part.lists, part.piece.read() if scan else _NO_BLOCK, part.users, self.constants, prices, search
            )
            progress.advance()
        return value

    def remember_lists(self) -> None:
        """Note the users' whole lists. They fill the same positions as their most useful ones."""
        rows = [(part.lists, _most_exposed(part.lists, part.filled)) for part in self.parts]
        item = np.concatenate([lists.item[shown] for lists, shown in rows])
        relevance = np.concatenate([lists.relevance[shown] for lists, shown in rows]) / self.constants.scale
        self.remembered = replace(self.remembered, item=item, relevance=relevance)

    def remembered_lists(self) -> Impressions:
        """Return those lists. Where positions get the same attention, the more relevant item comes first."""
        lists, curve = self.remembered, self.constants.curve
        assert lists.relevance is not None
        if (np.diff(curve) < 0).all():
            return lists
        order = np.lexsort((-lists.relevance, -lists.weigh(curve), lists.row_user))
        return replace(lists, item=lists.item[order], relevance=lists.relevance[order])

    def policy(self, repair: float) -> Impressions:
        """Return the policy that has these exposures, but follows `max-relevance` with probability `repair`."""
        policy = end_to_end([self._policy_of(part) for part in self.parts])
        return mix(policy, self.shard.most_useful, repair)

    def _policy_of(self, part: _Part) -> Impressions:
        """Gather each user's entries in order, with its runs of ties end to end, and turn them into probabilities."""
        lists = part.lists
        offsets, rows = offsets_of(lists.length), _most_exposed(lists, lists.length)
        exposure = _without_slivers(lists.exposure[rows], offsets, min(_SLIVER, self.constants.curve[-1]))
        if part.owner is not None:
            offsets = offsets[np.searchsorted(part.owner, np.arange(len(part.piece.users) + 1))]
        return from_exposures(Block(offsets, lists.item[rows], exposure, False), self.constants.curve)


def _most_exposed(lists: Shortlists, counts: Ints) -> Ints:
    """Return so many of each user's entries, from the most exposed down."""
    start = np.repeat(lists.start, counts)
    return np.asarray(start + lists.order[start + places_in_runs(counts)])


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
