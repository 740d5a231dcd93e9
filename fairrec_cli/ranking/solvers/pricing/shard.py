"""Some users with their shortlists. A shard stays on one worker, and only prices and totals come and go."""

from dataclasses import dataclass

import numpy as np

from ....runtime import progress
from ....runtime.arrays import Floats, Ints, offsets_of
from ...blending import to_placements
from ...market import Market
from ...policy import Placements
from ...relevance import FORBIDDEN, Block
from ...scan import best_lists
from ...totals import add_relevance
from ...welfare import Welfare
from ..simple import most_relevant
from .best_row import scratch_for
from .shortlists import Rules, Search, Shortlists, Users, best_value, sweep
from .ties import split_into_ties

_SLIVER = 1e-10
_NO_BLOCK = Block(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0), False)
_NO_NEWCOMERS: Ints = np.empty(0, np.int64)


@dataclass
class _Piece:
    """Users few enough for their relevance to be read at once."""

    market: Market
    lists: Shortlists
    users: Users
    block: Block | None
    """Their relevance, if it is kept rather than read at every scan."""
    owner: Ints | None
    """Where lists are cut into runs of ties, the user of each run."""

    def read(self) -> Block:
        return self.block or self.market.relevance.read()


class Shard:
    """Every method is deterministic, so that a shard that is lost can be had again by repeating the calls."""

    def __init__(self, market: Market, welfare: Welfare, most_useful: bool) -> None:
        """With `most_useful`, users may only choose among equally relevant items."""
        self.market, self.by_group, self.most_useful = market, welfare.by_group, most_useful
        self.rules = Rules(market.exposure, market.units.of_item, welfare.counts_impact, 1.0)
        self.groups = market.user_groups.count if welfare.by_group and market.user_groups else 1
        self.random = np.random.default_rng(0)
        self.pieces: list[_Piece] = []

    def start(self) -> tuple[Floats, Floats, Floats]:
        """Give every user its most relevant list.

        Return the cells' totals, each item's summed relevance, and its largest in any pair that a policy may use.
        """
        totals = np.zeros(self.groups * self.market.units.count + 1)
        relevance, largest = np.zeros(self.market.items), np.full(self.market.items, FORBIDDEN)
        markets = [market for _, market in self.market.pieces()]
        for market in markets:
            block, owner = market.relevance.read(), None
            add_relevance(block, relevance, np.empty_like(largest) if self.most_useful else largest)
            first_position: Ints = np.zeros(block.users, np.int64)
            if self.most_useful:
                block, owner, first_position = split_into_ties(block, market.items, market.positions)
                add_relevance(block, np.zeros_like(relevance), largest)
            first_cell = np.zeros(market.users, np.int64)
            if self.by_group and market.user_groups:
                first_cell += market.user_groups.of_user * np.int64(market.units.count)
            first_cell = first_cell if owner is None else first_cell[owner]
            users = Users(first_cell, first_position, np.zeros(block.users), np.zeros(block.users))
            lists = self._most_relevant(block, users)
            impact = lists.relevance * lists.exposure
            np.add.at(totals, lists.cell, impact if self.rules.counts_impact else lists.exposure)
            totals[-1] += impact.sum()
            kept = self.most_useful or len(markets) == 1
            self.pieces.append(_Piece(market, lists, users, block if kept else None, owner))
            progress.advance()
        return totals, relevance, largest

    def _most_relevant(self, block: Block, users: Users) -> Shortlists:
        """Return shortlists that hold each user's most relevant list, and show it."""
        curve = self.rules.curve
        items, relevance = best_lists(block, np.ones(self.market.items), len(curve))
        shown = (items >= 0) & (np.arange(len(curve)) < len(curve) - users.first_position[:, None])
        user, place = np.nonzero(shown)
        count, item = shown.sum(axis=1), items[shown]
        cell = (users.first_cell[user] + self.rules.unit_of_item[item]).astype(np.int32)
        exposure = curve[users.first_position[user] + place]
        crowd, order = np.ones_like(item), place.astype(np.int32)
        return Shortlists(offsets_of(count)[:-1], count, item, cell, crowd, order, relevance[shown], exposure)

    def set_terms(self, scale: float, keep_each: float) -> None:
        """Multiply relevance by `scale`, and set each user's floor. Call it once, straight after `start`."""
        self.rules = self.rules._replace(scale=scale)
        for piece in self.pieces:
            lists = piece.lists
            lists.relevance[:] *= scale
            if keep_each:
                user = np.repeat(np.arange(len(lists.length)), lists.length)
                np.add.at(piece.users.least_utility, user, keep_each * lists.relevance * lists.exposure)

    def sweep(self, prices: Floats, root_stiffness: Floats, newcomers: int) -> Floats:
        """Step every user, after a scan for so many `newcomers` unless that is 0. Return the cells' totals."""
        prices, totals = prices.copy(), np.zeros(len(prices))
        widest = max(int(piece.lists.length.max(initial=0)) for piece in self.pieces)
        room = 2 * widest + newcomers + self.market.positions
        shared = self.rules, prices, root_stiffness, totals, scratch_for(room), self._search(room)
        for index in self.random.permutation(len(self.pieces)):
            piece = self.pieces[index]
            old, block, wanted = piece.lists, _NO_BLOCK, _NO_NEWCOMERS
            if newcomers:
                block = piece.read()
                piece.lists, wanted = self._make_room(old, block, newcomers)
            sweep(old, piece.lists, self.random.permutation(len(old.length)), block, wanted, piece.users, *shared)
            progress.advance()
        return totals

    def _make_room(self, old: Shortlists, block: Block, newcomers: int) -> tuple[Shortlists, Ints]:
        """Return empty shortlists, and each user's number of newcomers. One who is shown many may need many more."""
        shown_before = offsets_of(old.exposure > 0)
        shown = shown_before[old.start + old.length] - shown_before[old.start]
        wanted = np.maximum(newcomers, shown - 2 * self.market.positions)
        room = np.minimum(np.minimum(shown + self.market.positions, old.length) + wanted, np.diff(block.offsets))
        offsets = offsets_of(room)
        item, cell, crowd, order = np.empty((4, offsets[-1]), np.int32)
        relevance, exposure = np.zeros((2, offsets[-1]))
        return Shortlists(offsets[:-1], np.empty_like(room), item, cell, crowd, order, relevance, exposure), wanted

    def _search(self, room: int) -> Search:
        held, crowd = np.zeros(self.market.items, np.bool_), np.zeros(self.market.units.count, np.int32)
        return Search(held, crowd, np.empty(room, np.int64), np.empty(room))

    def best_value(self, prices: Floats, scan: bool) -> float:
        """Return these users' part of T, over all their candidates if `scan`, and else over their shortlists."""
        value, search = 0.0, self._search(self.market.positions)
        for piece in self.pieces:
            value += best_value(
                piece.lists, piece.read() if scan else _NO_BLOCK, piece.users, self.rules, prices, search
            )
            progress.advance()
        return value

    def policy(self, most_relevant_share: float) -> Placements:
        """Return the policy that has these exposures, mixed with a share of `max-relevance`."""
        policy = Placements.join([self._placements(piece) for piece in self.pieces])
        return policy.mix(most_relevant(self.market), most_relevant_share) if most_relevant_share else policy

    def _placements(self, piece: _Piece) -> Placements:
        """Gather each user's entries in order, with its runs of ties end to end, and turn them into probabilities."""
        lists = piece.lists
        offsets, start = offsets_of(lists.length), np.repeat(lists.start, lists.length)
        entries = start + lists.order[start + np.arange(offsets[-1]) - np.repeat(offsets[:-1], lists.length)]
        exposure = _without_slivers(lists.exposure[entries], offsets, min(_SLIVER, self.rules.curve[-1]))
        if piece.owner is not None:
            offsets = offsets[np.searchsorted(piece.owner, np.arange(piece.market.users + 1))]
        return to_placements(Block(offsets, lists.item[entries], exposure, False), self.rules.curve)


def _without_slivers(exposure: Floats, offsets: Ints, least: float) -> Floats:
    """Raise exposures that rounding could take for 0, and so starve a unit, at the cost of each user's largest."""
    slivers = np.flatnonzero((exposure > 0) & (exposure < least))
    largest = offsets[np.searchsorted(offsets, slivers, "right") - 1]
    np.subtract.at(exposure, largest, least - exposure[slivers])
    exposure[slivers] = least
    return exposure
