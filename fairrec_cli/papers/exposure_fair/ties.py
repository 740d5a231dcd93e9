"""The exposure-fair programme, solved exactly while each price stays in a box.

Each pair's gain, relevance less price, then lies in an interval. Items whose intervals overlap, directly or through
others, form a *tie*. A user's ties keep their order at all prices in the box, so each has its own run of positions, and
only how it shares them is open. Its exposures must add up to those positions' attention, and no m of them may exceed
that of the best m positions. Of those many limits, only the ones that a solution breaks are ever stated.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...ranking.relevance import Block
from ...ranking.scan import best_lists
from ...runtime import progress
from ...runtime.arrays import Floats, Ints, offsets_of
from ...runtime.errors import FairrecError, import_extra, setting
from .auction import Programme

TOLERANCE = 1e-8

_OPTIONS = {
    "output_flag": False,
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
    # HiGHS hears no Ctrl-C, so it runs in short spells. Only without presolve does each go on from the last.
    "simplex_iteration_limit": 1000,
    "presolve": "off",
}


@dataclass(frozen=True)
class Ties:
    """The pairs that some prices in the box would show, user by user and tie by tie, from the best gains down."""

    pair: Ints
    """Each one's entry in the programme."""
    attention: Floats
    """That of the position that each would have in this order, or 0 past the end of the list."""
    sizes: Ints
    """How many pairs each tie has."""


def find_ties(programme: Programme, low: Floats, high: Floats) -> Ties:
    """Return the ties of all users, when each item's price lies between `low` and `high`."""
    lift, positions = high.max(), len(programme.curve)  # the scan takes no negative gains
    least, most = (programme.relevance + (lift - price)[programme.item] for price in (high, low))
    assured = best_lists(Block(programme.offsets, programme.item, least, False), np.ones(len(low)), positions)[1][:, -1]
    pair = np.flatnonzero(most >= assured[programme.user])
    user = programme.user[pair]
    pair, by_least = (pair[np.lexsort((-gain[pair], user))] for gain in (most, least))
    rank = np.arange(len(pair)) - user.searchsorted(user)
    # A user's first m items are ahead for certain if the m-th best lower end is above the next best upper end.
    starts = np.flatnonzero((rank == 0) | (np.roll(least[by_least], 1) > most[pair]))
    return Ties(pair, np.append(programme.curve, 0.0).take(rank, mode="clip"), np.diff(starts, append=len(pair)))


def solve_in_box(programme: Programme, low: Floats, high: Floats) -> tuple[Block, Floats, Floats]:
    """Maximise utility, where exposure beyond an item's due costs `high`, and exposure short of it earns `low`.

    Return the exposures, each user's from the largest down, and each item's excess over its due and its price.
    """
    ties = find_ties(programme, low, high)
    user, item, exposure = programme.user[ties.pair], programme.item[ties.pair], ties.attention.copy()
    is_open = np.repeat(ties.sizes > 1, ties.sizes)
    still_due = programme.due - np.bincount(item[~is_open], exposure[~is_open], len(low))
    open_ties = Ties(ties.pair[is_open], exposure[is_open], ties.sizes[ties.sizes > 1])
    exposure[is_open], price = _Simplex(programme, open_ties, still_due, low, high).solve()
    order = np.lexsort((-exposure, user))
    offsets = user.searchsorted(np.arange(len(programme.offsets)))
    excess = np.bincount(item, exposure, len(low)) - programme.due
    return Block(offsets, item[order], exposure[order], False), excess, price


class _Simplex:
    """The open ties in HiGHS. Columns are their exposures, and then each item's excess and shortfall."""

    def __init__(self, programme: Programme, ties: Ties, due: Floats, low: Floats, high: Floats) -> None:
        highspy = import_extra("highspy", "papers", "exposure-fair")
        self.ties, self.items, self.starts = ties, len(due), offsets_of(ties.sizes)
        self.tie = np.repeat(np.arange(len(ties.sizes)), ties.sizes)
        # The option `threads` is left alone: HiGHS refuses to run if it differs from an earlier solve's in the process.
        self.highs: Any = highspy.Highs()
        for name, value in _OPTIONS.items():
            self.highs.setOptionValue(name, value)
        sums = np.concatenate((due, np.bincount(self.tie, ties.attention)), dtype=float)
        self._add(self.highs.addRows, (sums, sums), np.zeros(len(sums), int), np.arange(0))
        least, most = (ties.attention[edge][self.tie] for edge in (self.starts[1:] - 1, self.starts[:-1]))
        rows = np.column_stack((programme.item[ties.pair], self.items + self.tie)).ravel()
        self._add(self.highs.addCols, (-programme.relevance[ties.pair], least, most), np.full(len(least), 2), rows)
        bounds = np.zeros(self.items), np.full(self.items, np.inf)
        for cost, sign in (high, -1.0), (-low, 1.0):
            self._add(self.highs.addCols, (cost, *bounds), np.ones(self.items, int), np.arange(self.items), sign)

    @staticmethod
    def _add(add: Any, vectors: tuple[Floats, ...], sizes: Ints, index: Ints, value: float = 1.0) -> None:
        """Add rows or columns with these costs and bounds. Each has `value` at its run of `sizes` places in `index`."""
        starts = offsets_of(sizes)[:-1].astype(np.int32)
        add(len(sizes), *vectors, len(index), starts, index.astype(np.int32), np.full(len(index), value))

    def solve(self) -> tuple[Floats, Floats]:
        """Return the best exposures of the ties' pairs, and the items' prices."""
        while True:
            solution = self._run()
            exposure = np.array(solution.col_value[: len(self.tie)])
            if not self._state_broken_limits(exposure):
                return exposure, -np.array(solution.row_dual[: self.items])

    def _run(self) -> Any:
        """Return HiGHS's optimum under the limits stated so far."""
        status = unfinished = "Iteration limit reached"
        while status == unfinished:
            progress.advance()
            self.highs.run()
            status = self.highs.modelStatusToString(self.highs.getModelStatus())
        if status != "Optimal":
            raise FairrecError(f"exposure-fair's solver ended with status {status!r}. Use another {setting('method')}.")
        return self.highs.getSolution()

    def _state_broken_limits(self, exposure: Floats) -> int:
        """Limit the m most exposed pairs of a tie, wherever they exceed its best m positions. Count the new limits."""
        order, start = np.lexsort((-exposure, self.tie)), self.starts[self.tie]
        running = np.concatenate(([0], np.cumsum(exposure[order] - self.ties.attention)))
        ends = np.flatnonzero((running[1:] - running[start] > TOLERANCE) & (self.ties.attention > 0))
        sizes = ends + 1 - start[ends]
        limit = np.repeat(np.arange(len(ends)), sizes)
        members = np.arange(len(limit)) + (start[ends] - offsets_of(sizes)[:-1])[limit]
        most = np.bincount(limit, self.ties.attention[members]).astype(float)
        self._add(self.highs.addRows, (np.full(len(ends), -np.inf), most), sizes, order[members])
        return len(ends)
