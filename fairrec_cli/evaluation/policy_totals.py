"""A policy's totals in expectation, from which `delivery` works out the same figures as for any lists."""

from collections.abc import Iterator

import numpy as np

from ..measure.population import Population
from ..measure.quality import discounts
from ..measure.totals import Shown, Totals
from ..ranking.market import Market
from ..ranking.metrics import Outcome
from ..ranking.policy import Placements
from ..ranking.scores import Pairs, count_per_user
from ..runtime.arrays import Floats, Ints, offsets_of, tally
from ..runtime.pool import Pool

_USERS_PER_BLOCK = 1 << 15


def shown_rows(policy: Placements) -> Iterator[Shown]:
    """Yield a policy's entries, a block of users at a time."""
    for start in range(0, len(policy.offsets) - 1, _USERS_PER_BLOCK):
        offsets = policy.offsets[start : start + _USERS_PER_BLOCK + 1]
        user = np.repeat(np.arange(start, start + len(offsets) - 1, dtype=np.int32), np.diff(offsets))
        rows = slice(offsets[0], offsets[-1])
        yield Shown(user, policy.item[rows], policy.position[rows], policy.probability[rows])


def uniform_totals(market: Market, population: Population, outcome: Outcome, filled: Floats, pool: Pool) -> Totals:
    """Return the totals of the uniform policy, whose entries are too many to write out.

    `filled` is how many positions each user's list has, which is the same under every policy.
    """
    groups = len(population.user_group.names) + 1 if population.user_group else 1
    by_group = np.zeros((groups, len(population.item_ids)))
    by_group[: len(outcome.group_exposure), : market.items] = outcome.group_exposure
    share_held_out = _share_held_out(market, population, pool)
    discount_sums = np.append(0, discounts(market.positions).cumsum())
    return Totals(
        curve=market.exposure,
        exposure=by_group.sum(axis=0),
        group_exposure=by_group if population.user_group else by_group[:0],
        filled=filled,
        dcg=share_held_out * discount_sums[filled.round().astype(np.int64)],
        hits=share_held_out * filled,
        repeats=0,
        rows=[],
    )


def _share_held_out(market: Market, population: Population, pool: Pool) -> Floats:
    """Return the share of each user's allowed items that are held out: the chance of a hit at any position."""
    if not population.held_out:
        return np.zeros(market.users)
    user, item = np.divmod(population.held_out.pairs, 1 << 32)
    inside = item < market.items
    held_out = Pairs(offsets_of(tally(user[inside], market.users)), item[inside].astype(np.int32))
    shards = [(market.take(users), held_out.take(users)) for users in market.runs(market.shard_count)]
    allowed, hits = np.concatenate(pool.place(shards)(_count_allowed), axis=1)
    return np.asarray(hits / np.maximum(allowed, 1))


def _count_allowed(shard: tuple[Market, Pairs]) -> Ints:
    """Return each user's allowed items, and under them how many of those are among the pairs."""
    market, pairs = shard
    counts = []
    for users, piece in market.pieces():
        block = piece.relevance.read()
        places = pairs.take(users).places_in(block)
        hits = np.diff(places[block.values[places] >= 0].searchsorted(block.offsets))
        counts.append([count_per_user(block, block.values >= 0), hits])
    return np.concatenate(counts, axis=1)
