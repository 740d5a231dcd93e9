"""The most useful policy whose exposure follows relevance, item by item: a linear programme.

It is solved by column generation. A small master programme mixes known rankings, and its one price per
item names each user's best new ranking, until there is none.
"""

import numpy as np

from ...runtime import progress
from ...runtime.arrays import Floats, Ints, Mask, offsets_of
from ...runtime.errors import FairrecError
from ...runtime.pool import Pool
from ...runtime.spelling import setting
from ..market import Market
from ..policy import Placements
from ..relevance import Block, entries
from ..scan import best_lists
from ..solution import Solution, SolverSettings
from .nash_bound import wanted_items

MAX_PAIRS = 2_000_000
MAX_ROUNDS = 1000

_WARM_UP_STEPS = 500
_WARM_UP_KEPT = 20
_LEAST_REACH = 1e-4
_TOLERANCE = 1e-8


def exposure_fair(market: Market, options: SolverSettings, pool: Pool) -> Solution:
    """Maximise `Σ r·E`, where each item's share of exposure is its share of all relevance.

    Where no policy does that, first minimise the exposure that items get beyond their due.
    """
    rankings = _Rankings(market)
    master = _Master(rankings)
    # Exposure moves from item to item one for one, at a cost of at most 1 a hop. So no price exceeds the
    # number of items, and a fine above that puts the excess before utility.
    fine = market.items + 1.0
    price, reach = _warm_up(rankings, master), np.full(market.items, _LEAST_REACH)
    converged, rounds = False, 0
    while not converged and rounds < (options.max_iter or MAX_ROUNDS):
        # Left free, the master's prices swing wildly. So each stays in a box, which grows while it binds.
        low, high = np.maximum(price - reach, 0), np.minimum(price + reach, fine)
        weight, excess, price, worth = master.solve(low, high)
        binding = np.where(excess > 0, high < fine, low > 0) & (np.abs(excess) > _TOLERANCE)
        lists, gain = rankings.best(price)
        added = master.add(lists, gain - worth > _TOLERANCE)
        if added:
            reach = np.where(binding, 1.5 * reach, np.maximum(reach / 2, _LEAST_REACH))
        else:  # only the boxes stand in the way, and prices may have to move together
            reach = np.full_like(reach, 2 * reach.max())
        converged, rounds = not added and not binding.any(), rounds + 1
        progress.advance(f"{added} new rankings", steps=1)
    share = float(excess.clip(min=0).sum() / rankings.due.sum())
    return Solution(master.policy(weight), converged, rounds, excess_exposure=share)


def memory_needed(market: Market) -> float:
    return 64 * market.relevance.pairs


class _Rankings:
    """What rankings are worth, with relevance scaled to at most 1."""

    def __init__(self, market: Market) -> None:
        self.users, self.items, self.curve = market.users, market.items, market.exposure
        user, self.item, relevance = entries(market.relevance.read())
        merit = np.bincount(self.item, relevance, market.items).astype(float)
        wanted_items(merit)
        allowed = np.bincount(user, minlength=market.users)
        self.offsets, self.relevance = offsets_of(allowed), relevance / relevance.max()
        self.pairs = user * market.items + self.item
        self.due = merit / merit.sum() * sum(e * (allowed > k).sum() for k, e in enumerate(self.curve))

    def best(self, price: Floats) -> tuple[Ints, Floats]:
        """Return each user's best ranking by relevance less price, and its value."""
        lift = price.max()  # the scan takes no negative values
        values = self.relevance + (lift - price)[self.item]
        block = Block(self.offsets, self.item, values, len(values) == self.users * self.items)
        lists, gains = best_lists(block, np.ones(self.items), len(self.curve), np.zeros(self.users))
        return lists, ((gains - lift) * self.curve).sum(axis=1, where=lists >= 0)

    def utility(self, user: Ints, lists: Ints) -> Floats:
        relevance = self.relevance.take(self.pairs.searchsorted(user[:, None] * self.items + lists), mode="clip")
        return np.asarray((relevance * self.curve).sum(axis=1, where=lists >= 0))


class _Master:
    """The programme over known rankings. It has a row per item and per user, and restarts from its basis."""

    def __init__(self, rankings: _Rankings) -> None:
        import highspy

        self.rankings, items = rankings, rankings.items
        self.columns: dict[tuple[int, bytes], Ints] = {}
        self.solver = solver = highspy.Highs()
        solver.setOptionValue("output_flag", False)
        solver.setOptionValue("threads", 1)
        solver.setOptionValue("simplex_strategy", 4)  # primal, as new columns leave the basis feasible
        sums, nothing = np.concatenate((rankings.due, np.ones(rankings.users))), np.empty(0, np.int32)
        solver.addRows(len(sums), sums, sums, 0, nothing, nothing, np.empty(0))
        for sign in (-1.0, 1.0):  # exposure over, then under, what is due
            self._add_columns(np.zeros(items), np.ones(items, int), np.arange(items), np.full(items, sign))

    def _add_columns(self, cost: Floats, sizes: Ints, rows: Ints, values: Floats) -> None:
        bounds = np.zeros(len(cost)), np.full(len(cost), np.inf)
        starts = offsets_of(sizes)[:-1].astype(np.int32)
        self.solver.addCols(len(cost), cost, *bounds, len(rows), starts, rows.astype(np.int32), values)

    def add(self, lists: Ints, chosen: Mask) -> int:
        """Add the chosen users' rankings, and count the new ones."""
        keys = ((user, lists[user].tobytes()) for user in np.flatnonzero(chosen).tolist())
        new = {key: lists[key[0]].copy() for key in keys if key not in self.columns}
        self.columns |= new
        user = np.array([user for user, _ in new], int)
        rows = np.column_stack((lists[user], self.rankings.items + user))
        values = np.broadcast_to(np.append(self.rankings.curve, 1.0), rows.shape)
        used = rows >= 0
        self._add_columns(-self.rankings.utility(user, lists[user]), used.sum(axis=1), rows[used], values[used])
        return len(new)

    def solve(self, low: Floats, high: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """With prices in a box, return the rankings' weights, the items' excess and price, and users' worth."""
        items = self.rankings.items
        self.solver.changeColsCost(2 * items, np.arange(2 * items, dtype=np.int32), np.concatenate((high, -low)))
        self.solver.run()
        solution = self.solver.getSolution()
        if (status := self.solver.modelStatusToString(self.solver.getModelStatus())) != "Optimal":
            raise FairrecError(f"exposure-fair's solver ended with status {status!r}. Use another {setting('method')}.")
        over, under, weight = np.split(np.array(solution.col_value), [items, 2 * items])
        price, worth = np.split(-np.array(solution.row_dual), [items])
        return weight.clip(min=0), over - under, price, worth

    def policy(self, weight: Floats) -> Placements:
        """Return the mixture. Rankings added since `weight` was found have no part in it."""
        user = np.array([user for user, _ in self.columns])[: len(weight)]
        lists = np.array(list(self.columns.values()))[: len(weight)]
        column, position = np.nonzero(lists >= 0)
        chance = (weight / np.bincount(user, weight)[user])[column]
        return Placements.from_entries(self.rankings.users, user[column], lists[column, position], position, chance)


def _warm_up(rankings: _Rankings, master: _Master) -> Floats:
    """Find nearly right prices by subgradient steps, and give the master the rankings met near them."""
    price, drift = np.zeros(rankings.items), np.zeros(rankings.items)
    for left, step in enumerate(np.geomspace(0.03, 2e-4, _WARM_UP_STEPS), -_WARM_UP_STEPS):
        lists, _ = rankings.best(price)
        if left >= -_WARM_UP_KEPT:
            master.add(lists, np.ones(rankings.users, bool))
        user, position = np.nonzero(lists >= 0)
        exposure = np.bincount(lists[user, position], rankings.curve[position], rankings.items)
        drift = 0.7 * drift + 0.3 * (exposure - rankings.due) / np.maximum(exposure + rankings.due, 1.0)
        price += step * drift
        progress.advance()
    return np.asarray(price - price.min())
