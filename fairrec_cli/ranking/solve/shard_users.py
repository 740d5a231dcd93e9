"""One shard's users and their shortlists, during `admm`'s rounds. Only prices and totals come and go."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from ...measure.impressions import Impressions
from ...runtime import progress
from ...runtime.arrays import Floats, Ints, Mask, offsets_of, places_in_runs, tally
from ..best_list import Top
from ..list_rules import BRANCHES_IN_A_ROUND, ListRules, list_rules, number_units
from ..policy import end_to_end, from_exposures, mix
from ..problem import ROUNDING, Problem
from ..relevance import FORBIDDEN, Block, Piece, entries
from ..scan import add_relevance, best_lists, mark_items_reaching
from ..shard import Remembered, Shard, only_reads
from .best_row import scratch_for
from .integer_programme import best_by_search
from .list_step import sweep_lists
from .packing import pack, unpack
from .policy_step import sweep_policy
from .quota_step import QuotaTerms
from .shortlist import Constants, PerUser, Search, Shortlists, most_earned

Terms: TypeAlias = tuple[Floats, Floats, Floats]
"""The push, the brake and the rho of the overall rules' units."""

_SLIVER = 1e-10
_MOST_KINDS = 100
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
    """With `only_ties`, users may only choose among equally relevant items, and so keep all their utility.

    Users start with their most useful lists, under the problem's floors. Relevance is multiplied by `scale`.
    Pins are no part of the shortlists. What they add to the totals never changes.
    """

    def __init__(self, shard: Shard, problem: Problem, usual_weight: float, only_ties: bool, scale: float) -> None:
        self.shard, self.problem, self.weight = shard, problem, shard.users.weight / usual_weight
        self._usual_weight = usual_weight
        self.only_ties, self.random, self.remembered = only_ties, np.random.default_rng(0), shard.obedient.free
        curves, *self._curve_of_user = _curves(shard)
        welfare, catalogue = problem.welfare_function, len(shard.units.of_item)
        self.constants = Constants(curves, len(shard.curve), shard.units.of_item, welfare.counts_impact, scale)
        # A welfare by group needs every user to have one.
        self._cells = shard.units.count * (shard.users.totals_shape[0] - 1 if welfare.by_group else 1)
        self._first_cell = shard.users.group.astype(np.int64) * (shard.units.count if welfare.by_group else 0)
        self.rules: ListRules | None = None
        if shard.rules:
            self.rules = list_rules(shard.rules.each_list, catalogue, len(shard.curve), BRANCHES_IN_A_ROUND)
        self._quota_unit, first = number_units(shard.rules.overall if shard.rules else [], catalogue)
        self._quota_units = int(first[-1])
        self._packed: list[Any] = []
        self.parts = list(self._first_parts())
        self._of_pins, self.totals = self._totals_of(shard.obedient.pinned), self._totals_of(shard.rules_only)
        self.most_utility = float(self.totals[-1])
        self.set_floors(problem)

    def __getstate__(self) -> dict[str, Any]:
        if not self.problem.whole_lists or "parts" not in vars(self):
            return vars(self)
        packed = [(replace(part, lists=pack(part.lists))) for part in self.parts]  # type: ignore[arg-type]
        return {name: value for name, value in vars(self).items() if name != "parts"} | {"_packed": packed}

    @Remembered
    def parts(self) -> list[_Part]:
        """They are unpacked only once a call needs them."""
        return [replace(part, lists=unpack(part.lists, part.users, self.constants)) for part in self._packed]

    def _first_parts(self) -> Iterator[_Part]:
        shard, pinned = self.shard, self.shard.obedient.pinned
        pins = np.full((len(pinned.user), pinned.sizes.max(initial=0)), -1, np.int32)
        pins[pinned.row_user, places_in_runs(pinned.sizes)] = pinned.item
        for piece in shard.pieces:
            whose, owner, first = piece.users, None, shard.obedient.free.take(piece.users)
            start, stop = (ends[whose] for ends in self._curve_of_user)
            if self.only_ties:
                runs, owner, start = _split_into_ties(piece.read(), shard.items, len(shard.curve))
                piece, whose, stop = piece._replace(block=runs), whose[owner], stop[owner]
                first = replace(first, offsets=np.append(first.offsets[owner] + start, len(first.item)))
            least, lowest, reward = np.zeros((3, len(whose)))
            floors, rules = (least, lowest, reward), (shard.obedient.need[whose], pins[whose])
            users = PerUser(self._first_cell[whose], start, stop, self.weight[whose], *floors, *rules)
            yield _Part(piece, self._shortlists_showing(first, users), users, owner, first.sizes)

    def _totals_of(self, shown: Impressions) -> Floats:
        """Return the totals of the overall rules' units, then those of the cells, and then the utility."""
        assert shown.relevance is not None
        exposure = shown.weigh(self.shard.curve) * self.weight[shown.row_user]
        impact = exposure * (shown.relevance * self.constants.scale)
        cell = self._first_cell[shown.row_user] + self.constants.unit_of_item[shown.item]
        of_cells = tally(cell, self._cells, impact if self.constants.counts_impact else exposure)
        of_quotas = sum(tally(unit[shown.item], self._quota_units, exposure) for unit in self._quota_unit.T)
        return np.concatenate((np.zeros(self._quota_units) + of_quotas, of_cells, [impact.sum()]))

    @only_reads
    def exposure(self) -> float:
        """Return the exposure of all the lists, which is the same in every round."""
        lists = self.shard.rules_only
        return float(lists.sum_by_list(lists.weigh(self.shard.curve)) @ self.weight)

    def _shortlists_showing(self, shown: Impressions, users: PerUser) -> Shortlists:
        """Return shortlists that hold these lists, and nothing else."""
        assert shown.relevance is not None
        item, sizes = shown.item.astype(np.int32), shown.sizes
        cell = (np.repeat(users.first_cell, sizes) + self.constants.unit_of_item[item]).astype(np.int32)
        order, exposure = places_in_runs(sizes).astype(np.int32), shown.weigh(self.shard.curve)
        start, same_cell = shown.offsets[:-1].copy(), np.ones_like(item)
        return Shortlists(start, sizes, item, cell, same_cell, order, shown.relevance * self.constants.scale, exposure)

    @only_reads
    def largest_among_ties(self) -> Floats:
        """Return each item's largest relevance in any pair that some most useful list shows."""
        sums, largest = np.zeros(self.shard.items), np.full(self.shard.items, FORBIDDEN)
        for part in self.parts:
            add_relevance(part.piece.read(), part.users.weight, sums, largest)
        return largest

    def set_floors(self, problem: Problem) -> None:
        """Give each user the floor of this problem. Ties need none.

        A whole list also rules out any item that would break the floor even in the last position of the most useful
        list. A mixture of lists could still show it now and then, so leaving it out makes the bound tighter.
        """
        if self.only_ties:
            return
        shard, plain = self.shard, self.shard.most_useful
        least = problem.least_utility(shard.best_utility) * (1 - ROUNDING)
        of_free_positions = (least - shard.utility_of(shard.obedient.pinned)) * self.constants.scale
        lowest, has_list = np.zeros(len(least)), plain.sizes > 0
        if problem.whole_lists:
            assert plain.relevance is not None
            last, spare = plain.offsets[1:][has_list] - 1, (shard.utility_of(plain) - least)[has_list]
            lowest[has_list] = np.maximum(plain.relevance[last] - spare / shard.curve[plain.position[last]], 0.0)
        for part in self.parts:
            part.users.least_utility[:] = of_free_positions[part.piece.users]
            part.users.relevance_for_floor[:] = lowest[part.piece.users]

    @only_reads
    def showable_items(self) -> Mask:
        """Return which items some list that will be seen can hold, under its user's floor."""
        showable = np.zeros(self.shard.items, bool)
        for part in self._packed or self.parts:
            least = np.where(part.users.weight > 0, part.users.relevance_for_floor, np.inf)
            mark_items_reaching(part.piece.read(), least, showable)
        return showable

    def sweep(
        self,
        prices: Floats,
        root_rho: Floats,
        newcomers: int,
        exact: bool = False,
        of_quotas: Terms | None = None,
        stays: bool = False,
    ) -> Floats:
        """Step every user, after a scan for so many `newcomers` unless that is 0. Return the totals."""
        if stays:
            return self.totals
        newcomers = newcomers and min(newcomers, max(3 * newcomers // self._kinds, 2))  # that is of each kind
        totals, room = self._of_pins.copy(), 2 * self._widest + self._kinds * newcomers + len(self.shard.curve)
        shared = self.constants, prices.copy(), root_rho.copy(), totals[self._quota_units :], self._search(room)
        quotas = self._quotas(of_quotas, totals[: self._quota_units])
        for index in self.random.permutation(len(self.parts)):
            part = self.parts[index]
            old, block, wanted = part.lists, _NO_BLOCK, _NO_NEWCOMERS
            if newcomers:
                block = part.piece.read()
                part.lists, wanted = self._make_room(old, block, newcomers)
            turns = self.random.permutation(len(old.length))
            if self.problem.whole_lists:
                sweep_lists(old, part.lists, turns, block, wanted, part.users, *shared, self.rules, quotas, exact)
            else:
                sweep_policy(old, part.lists, turns, block, wanted, part.users, *shared, scratch_for(room))
            progress.advance()
        self.totals = totals
        return totals

    def _make_room(self, old: Shortlists, block: Block, newcomers: int) -> tuple[Shortlists, Ints]:
        """Return empty shortlists, and each user's number of newcomers. One who is shown many may need many more."""
        shown_before = offsets_of(old.exposure > 0)
        shown = shown_before[old.start + old.length] - shown_before[old.start]
        wanted = np.maximum(newcomers, shown - 2 * len(self.shard.curve))
        room = np.minimum(
            np.minimum(shown + len(self.shard.curve), old.length) + self._kinds * wanted, np.diff(block.offsets)
        )
        offsets = offsets_of(room)
        item, cell, same_cell, order = np.empty((4, offsets[-1]), np.int32)
        relevance, exposure = np.zeros((2, offsets[-1]))
        return Shortlists(offsets[:-1], np.empty_like(room), item, cell, same_cell, order, relevance, exposure), wanted

    @property
    def _kinds(self) -> int:
        """How many kinds of item get their share of newcomers."""
        return int(np.clip(np.count_nonzero(np.diff(self.rules.kinds.start)), 1, _MOST_KINDS)) if self.rules else 1

    def _quotas(self, terms: Terms | None, totals: Floats) -> QuotaTerms | None:
        """Return None if there are no overall rules."""
        push, brake, rho = np.array(terms or np.zeros((3, self._quota_units)))
        price = push.clip(min=0) - brake.clip(min=0)
        return QuotaTerms(self._quota_unit, push, brake, rho, price, totals) if self._quota_units > 1 else None

    @property
    def _widest(self) -> int:
        return max(int(part.lists.length.max(initial=0)) for part in self.parts)

    def _search(self, room: int) -> Search:
        held, same_cell = np.zeros(len(self._quota_unit), np.bool_), np.zeros(self.shard.units.count, np.int32)
        return Search(held, same_cell, np.empty(room), np.empty(room, np.int32), Top.with_room(room))

    @only_reads
    def most_earned(self, prices: Floats, scan: bool, of_quotas: Floats | None = None) -> float:
        """Return these users' part of T, over all their candidates if `scan`, and else over their shortlists."""
        of_quotas = np.zeros(self._quota_units) if of_quotas is None else of_quotas
        quotas = self._quotas((of_quotas, -of_quotas, 0 * of_quotas), np.empty(0))
        rules = self.rules._replace(most_branches=BRANCHES_IN_A_ROUND * (10 if scan else 1)) if self.rules else None
        value = float((np.append(of_quotas, prices) * self._of_pins).sum())
        shared = self.constants, prices, self._search(self._widest + len(self.shard.curve)), rules, quotas
        for part in self.parts:
            value += most_earned(part.lists, part.piece.read() if scan else _NO_BLOCK, part.users, *shared)
            progress.advance()
        return value

    def search_fully(self, problem: Problem, prices: Floats, with_soft: bool) -> tuple[bool, float]:
        """As `UserSide.search_fully`. The shard has all the users. If no lists are found, theirs stay."""
        units, scale = self.constants.unit_of_item, self.constants.scale
        of_cells = prices[:-1].reshape(-1, self.shard.units.count).mean(axis=0)[units]
        of_impact, of_exposure = (of_cells, 0 * of_cells) if self.constants.counts_impact else (0 * of_cells, of_cells)
        found = best_by_search(self.shard, problem, with_soft, (prices[-1] + of_impact) * scale, of_exposure)
        if found.lists:
            for part in self.parts:
                part.lists = self._shortlists_showing(found.lists.take(part.piece.users), part.users)
            self.totals = self._totals_of(self.shard.obedient.with_pins(found.lists))
        return bool(found.lists), found.bound / self._usual_weight + float(prices @ self._of_pins[self._quota_units :])

    def remember_lists(self) -> None:
        """Note the users' whole lists. They fill the same positions as their most useful ones."""
        rows = [(part.lists, _most_exposed(part.lists, part.filled)) for part in self.parts]
        item = np.concatenate([lists.item[shown] for lists, shown in rows])
        relevance = np.concatenate([lists.relevance[shown] for lists, shown in rows]) / self.constants.scale
        self.remembered = replace(self.remembered, item=item, relevance=relevance)

    def remembered_lists(self) -> Impressions:
        """Return those lists. Where positions get the same attention, the more relevant item comes first."""
        lists, curve = self.remembered, self.shard.curve
        assert lists.relevance is not None
        if (np.diff(curve) == 0).any():
            order = np.lexsort((-lists.relevance, -lists.weigh(curve), lists.row_user))
            lists = replace(lists, item=lists.item[order], relevance=lists.relevance[order])
        return self.shard.obedient.with_pins(lists)

    def policy(self, repair: float) -> Impressions:
        """Return the policy that has these exposures, but follows `max-relevance` with probability `repair`."""
        policy = end_to_end([self._policy_of(part) for part in self.parts])
        return mix(policy, self.shard.most_useful, repair)

    def _policy_of(self, part: _Part) -> Impressions:
        """Gather each user's entries in order, with its runs of ties end to end, and turn them into probabilities."""
        lists = part.lists
        offsets, rows = offsets_of(lists.length), _most_exposed(lists, lists.length)
        exposure = _without_slivers(lists.exposure[rows], offsets, min(_SLIVER, self.shard.curve[-1]))
        if part.owner is not None:
            offsets = offsets[np.searchsorted(part.owner, np.arange(len(part.piece.users) + 1))]
        return from_exposures(Block(offsets, lists.item[rows], exposure, False), self.shard.curve)


def _curves(shard: Shard) -> tuple[Floats, Ints, Ints]:
    """Return the curves of attention end to end, and where each user's starts and stops. A pin takes a position out."""
    users, pinned, curve = len(shard.users), shard.obedient.pinned, shard.curve
    start: Ints = np.zeros(users, np.int64)
    if not shard.rules:
        return curve, start, start + len(curve)
    if len(pinned.item):
        free = shard.obedient.free
        curve, start = free.weigh(curve), free.offsets[:-1]
    return curve, start, start + shard.obedient.free.sizes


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
