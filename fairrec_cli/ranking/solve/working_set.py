"""The kernels of `nash_fast`, on the few items that each user is shown or is about to be.

Hold all other users fixed, and let an item's *level* z be their impact on it, over this user's relevance r. The item's
whole impact is then `r·(z + E)`. So the user's best exposures E maximise `Σ log(z + E)`, which `project` does exactly.

With a price t on utility, an item's price is `1/total + t` rather than `1/total`. Its level is then set so that
`log(z + E)` has that slope at the present E. That logarithm lies below the objective, so the same step still climbs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints, offsets_of
from ...runtime.compiled import bare_kernel, helper
from ..relevance import Block, row_of
from ..scan import best_entries

_NEWCOMERS = 6
"""How many items a scan usually adds to a user's set."""
_HIGHEST_LEVEL = 1e200
"""The level of an item without relevance, which only fills a list."""
_LEAST_TOTAL = 1e-300


class WorkingSet(NamedTuple):
    """User u has the entries `offsets[u]` to `offsets[u + 1]`, from the most exposed to the least."""

    offsets: Ints
    item: Ints
    relevance: Floats
    exposure: Floats
    velocity: Floats
    """How much each exposure changed at the user's last step."""

    @staticmethod
    def empty(users: int, room: int = 0) -> "WorkingSet":
        """Return a set in which no user has an item yet, with space for `room` entries."""
        amounts = (np.empty(room) for _ in range(3))
        return WorkingSet(np.zeros(users + 1, np.int64), np.empty(room, np.int32), *amounts)

    @staticmethod
    def join(parts: Sequence["WorkingSet"]) -> "WorkingSet":
        """Put runs of users end to end, without any space to spare."""
        offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
        filled = ([column[: part.offsets[-1]] for column in part[1:]] for part in parts)
        return WorkingSet(offsets, *map(np.concatenate, zip(*filled, strict=True)))

    def of_run(self, users: Ints) -> "WorkingSet":
        """Return the set of some neighbouring users, which shares its arrays with this one."""
        return self._replace(offsets=self.offsets[users[0] : users[-1] + 2])

    def block(self, values: Floats) -> Block:
        """Return the set's relevance, or its exposure, as a block."""
        return Block(self.offsets, self.item, values, False)


class Round(NamedTuple):
    """What the users of one shard share during a round. The kernels update the arrays over items."""

    curve: Floats
    utility_price: float
    momentum: float
    total: Floats
    """Each item's impact as of this moment, with the momentum of the users still to come."""
    impact: Floats
    """Each item's impact from the users that have taken their step."""


def sweep_sets(work: WorkingSet, order: Ints, round_: Round) -> None:
    """Give each user in `order` its best exposures over the items in its set."""
    widest = int((work.offsets[order + 1] - work.offsets[order]).max())
    _visit(work, work, work.block(work.relevance), np.empty(0), order, round_, *_scratch(widest))


def renew_and_sweep(old: WorkingSet, block: Block, price: Floats, round_: Round) -> WorkingSet:
    """As `sweep_sets`, but each user first swaps its idle items for the best others in `block`. Return the new set.

    `price` must be `1/total + utility_price`, and is kept so. Users who all chose at one set of prices would all
    rush to the same few items.
    """
    extra = _NEWCOMERS + len(round_.curve)
    new = WorkingSet.empty(block.users, 2 * int(old.offsets[-1] - old.offsets[0]) + block.users * extra)
    widest = 2 * int(np.diff(old.offsets).max()) + extra
    _visit(old, new, block, price, np.arange(block.users), round_, *_scratch(widest))
    return new


def _scratch(size: int) -> tuple[Floats, Floats, Ints]:
    return np.empty(size), np.empty(size), np.empty(size, np.int32)


@bare_kernel
def _visit(
    old: WorkingSet,
    new: WorkingSet,
    block: Block,
    price: Floats,
    order: Ints,
    round_: Round,
    levels: Floats,
    spare: Floats,
    spare_ints: Ints,
) -> None:
    """Take each user's step on the set `new`. Given prices, first build the user's part of it from `old` and `block`.

    One kernel serves both kinds of sweep, so that the step is compiled once.
    """
    renewing, positions = len(price) > 0, len(round_.curve)
    for turn in range(len(order)):
        user = order[turn]
        if renewing:
            floor, vacancies = _keep_busy_items(old, new, user, positions, price)
            items, row = row_of(block, user)
            found = best_entries(items, row, block.dense, price, floor, spare_ints, spare[:vacancies])
            _admit(new, user, items, row, spare_ints, found)
        own = slice(new.offsets[user], new.offsets[user + 1])
        item, relevance, exposure, velocity = new.item[own], new.relevance[own], new.exposure[own], new.velocity[own]
        _withdraw(item, relevance, exposure, velocity, round_, levels)
        project(levels, round_.curve, exposure, spare, spare_ints)
        _deposit(item, relevance, exposure, velocity, round_, price)


@helper
def _keep_busy_items(old: WorkingSet, new: WorkingSet, user: int, positions: int, price: Floats) -> tuple[float, int]:
    """Start the user's new set with the items that are shown or moving, and at least enough to fill a list.

    Their prices become NaN, which hides them from the scan. Return the gain that a newcomer must reach, which is the
    least in the old set, and how many to admit. A user who holds many items may need many more, so a set can double.
    """
    start = end = new.offsets[user]
    floor = np.inf
    for entry in range(old.offsets[user], old.offsets[user + 1]):
        item, relevance = old.item[entry], old.relevance[entry]
        exposure, velocity = old.exposure[entry], old.velocity[entry]
        floor = min(floor, relevance * price[item])
        if exposure > 0 or velocity != 0 or end - start < positions:
            new.item[end], new.relevance[end] = item, relevance
            new.exposure[end], new.velocity[end] = exposure, velocity
            price[item] = np.nan
            end += 1
    new.offsets[user + 1] = end
    if end == start:
        return 0.0, _NEWCOMERS + positions
    return floor, max(_NEWCOMERS, end - start - 2 * positions)


@helper
def _admit(new: WorkingSet, user: int, items: Ints, row: Floats, places: Ints, count: int) -> None:
    """Add the first `count` of these places in the user's row to its set, as yet without exposure."""
    end = new.offsets[user + 1]
    for rank in range(count):
        place = places[rank]
        new.item[end], new.relevance[end] = items[place], abs(row[place])  # -0.0 would give a level of -inf
        new.exposure[end] = new.velocity[end] = 0.0
        end += 1
    new.offsets[user + 1] = end


@helper
def _withdraw(item: Ints, relevance: Floats, exposure: Floats, velocity: Floats, round_: Round, levels: Floats) -> None:
    """Take one user's impact out of the totals, and sort its items by rising level.

    The totals count the user's exposures as carried forward by the momentum. Each velocity is left as minus the old
    exposure, for `_deposit` to add the new one to. The order changes little between steps, so the sort is by insertion.
    """
    total = round_.total
    for j in range(len(item)):
        i, r, ahead = np.uint32(item[j]), relevance[j], exposure[j] + round_.momentum * velocity[j]
        level = min(total[i] / (r * (1 + round_.utility_price * total[i])) - ahead, _HIGHEST_LEVEL)
        total[i] -= r * ahead
        slot = j
        while slot > 0 and levels[slot - 1] > level:
            levels[slot], item[slot] = levels[slot - 1], item[slot - 1]
            relevance[slot], velocity[slot] = relevance[slot - 1], velocity[slot - 1]
            slot -= 1
        levels[slot], item[slot], relevance[slot], velocity[slot] = level, i, r, -exposure[j]


@helper
def _deposit(item: Ints, relevance: Floats, exposure: Floats, velocity: Floats, round_: Round, price: Floats) -> None:
    """Add one user's new impact to the totals, and bring its items' prices up to date if there are any."""
    for j in range(len(item)):
        i, impact = np.uint32(item[j]), relevance[j] * exposure[j]
        round_.total[i] = max(round_.total[i] + impact, _LEAST_TOTAL)
        round_.impact[i] += impact
        velocity[j] += exposure[j]
        if len(price):
            price[i] = 1 / round_.total[i] + round_.utility_price


@helper
def project(levels: Floats, curve: Floats, exposure: Floats, pool_total: Floats, pool_size: Ints) -> None:
    """Write into `exposure` the projection of `-levels`, which must be sorted so that `levels` rises.

    A policy mixes rankings, so a user's exposures E range over the convex hull of the permutations of the curve, padded
    with zeros. The projection of `-z` on that hull minimises `Σ (z + E)²`: it lifts the lowest levels first, and as
    evenly as it can. The same E maximises `Σ f(z + E)` for every concave f, the logarithm included (Fujishige, 1980).

    The j-th lowest item is first given the j-th position. Wherever that lifts it above the next, the two pool their
    positions and end at one level: this is isotonic regression of `levels + curve`, by pooling adjacent violators.
    The last two arguments are space for each pool's sum of levels and its number of items.
    """
    pools = pooled = 0
    while pooled < len(exposure):
        total, size = levels[pooled], 1
        if pooled < len(curve):
            total += curve[pooled]
        elif total * pool_size[pools - 1] >= pool_total[pools - 1]:
            break  # this item and all the later ones are higher than the last pool, and get nothing
        while pools > 0 and pool_total[pools - 1] * size > total * pool_size[pools - 1]:
            pools -= 1
            total, size = total + pool_total[pools], size + pool_size[pools]
        pool_total[pools], pool_size[pools] = total, size
        pools += 1
        pooled += 1
    for j in range(len(exposure)):
        exposure[j] = 0.0
    start = 0
    for pool in range(pools):
        if pool_size[pool] == 1:  # exactly, however large its level is
            exposure[start] = curve[start]
        else:
            level = pool_total[pool] / pool_size[pool]
            for j in range(start, start + pool_size[pool]):
                exposure[j] = max(level - levels[j], 0.0)
        start += pool_size[pool]
