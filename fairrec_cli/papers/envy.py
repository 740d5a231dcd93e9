"""Envy: the most that an item i would gain with another's exposure, `max_j Σ_u r[u, i]·(E[u, j] - E[u, i])`.

E is weighted: it is what a user's list gives an item, times how often that list is seen.

The work is the table `Σ_u r[u, envious[s]]·E[u, j]`, with a row for each item j and a column for each envious item s:
the impact that s would have in j's place.
"""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..measure.impressions import Impressions
from ..ranking.market import Market
from ..ranking.relevance import Block, dense_block, row_of
from ..ranking.shard import Handle, Shard, Shards
from ..ranking.uniform import Uniform
from ..runtime.arrays import Floats, Ints, offsets_of
from ..runtime.compiled import bare_kernel
from ..runtime.pool import map_in_order

_MOST_CELLS = 4 * 10**6
"""The size of table beyond which envy is measured on a sample of the items."""
_MOST_WORK = 10**10
_LEAST_SAMPLE = 32
_MOST_PARTS = 4
"""Each part of a sparse table needs all the envious items' relevance, which a cluster would have to send."""
_CELLS_IN_CACHE = 1 << 15


def envy_sample(market: Market) -> Ints:
    """Return the items whose envy is measured, in rising order: all of them, unless that is too dear."""
    if market.population.counted:  # each bucket would have to send a table of items × items
        return np.empty(0, np.int64)
    affordable = min(_MOST_WORK // max(market.relevance.pairs, 1), _MOST_CELLS // market.items)
    size = max(affordable, _LEAST_SAMPLE)
    return np.sort(np.random.default_rng(market.seed).permutation(market.items)[:size])


def mean_max_envy(shards: Shards, policy: Handle, envious: Ints, impact: Floats) -> float:
    """Return the mean envy of some items for each list seen, given all the items' true impact under the policy."""
    parts = shards(_shards_part, policy, envious)
    if tables := [part.table for part in parts if part.table is not None]:
        most = reduce(operator.iadd, tables).max(axis=0)
    elif kept := [terms for part in parts for terms in part.terms]:
        jobs = _Terms.join(kept).split(min(len(shards), _MOST_PARTS))
        most = np.max(map_in_order(shards.pool, _column_maxima, len(envious), jobs), axis=0)
    else:
        return 0.0
    envy = most - impact[envious]
    beyond_rounding = envy > 1e-12 * most  # the two sums are rounded differently
    return float(np.where(beyond_rounding, envy, 0.0).mean()) / shards.market.population.total_weight


def _shards_part(shard: Shard, policy: Handle, envious: Ints) -> "_Envy":
    envy, shown = _Envy(shard.items, envious), shard.stored[policy]
    # Under the uniform policy, whoever may see an item shows it as much as any other, so it envies none.
    for piece in [] if isinstance(shown, Uniform) else shard.pieces:
        observed = piece.read()
        truth = shard.truth.take(piece.users).read() if shard.truth else observed
        own = shown.take(piece.users)
        scored = own.where(own.item < shard.items) if shard.rules else own  # a pin may be of any item of the catalogue
        envy.add(observed, truth, _exposures(scored, shard.curve, shard.users.weight[piece.users]))
    return envy


def _exposures(policy: Impressions, curve: Floats, weight: Floats) -> Block:
    """Return `E[u, i] = w[u]·Σ_k e[k]·x[u, i, k]`."""
    starts_pair = np.ones(len(policy.item) + 1, bool)
    starts_pair[1:-1] = policy.item[1:] != policy.item[:-1]
    starts_pair[policy.offsets] = True
    pair = offsets_of(starts_pair[:-1])
    sums = np.bincount(pair[1:], policy.weigh(curve), 1)[1:].astype(float, copy=False)
    offsets = pair[policy.offsets]
    return Block(offsets, policy.item[starts_pair[:-1]], sums * np.repeat(weight, np.diff(offsets)), False)


class _Terms(NamedTuple):
    """What some users add to the table: their relevance for the envious items, and the pairs that they are shown."""

    relevance: Block
    user: Ints
    item: Ints
    exposure: Floats

    @staticmethod
    def join(parts: Sequence["_Terms"]) -> "_Terms":
        """Put runs of users with sparse relevance end to end."""
        blocks = [part.relevance for part in parts]
        first_users = offsets_of(np.array([block.users for block in blocks]))
        offsets = offsets_of(np.concatenate([np.diff(block.offsets) for block in blocks]))
        columns, values = np.concatenate([b.items for b in blocks]), np.concatenate([b.values for b in blocks])
        return _Terms(
            Block(offsets, columns, values, False),
            np.concatenate([part.user + first for part, first in zip(parts, first_users, strict=False)]),
            np.concatenate([part.item for part in parts]),
            np.concatenate([part.exposure for part in parts]),
        )

    def split(self, count: int) -> list["_Terms"]:
        """Deal the table's rows to `count` parts."""
        dealt = (np.flatnonzero(self.item % count == part) for part in range(count))
        return [_Terms(self.relevance, self.user[pairs], self.item[pairs], self.exposure[pairs]) for pairs in dealt]


class _Envy:
    """The part of the table that one shard of users accounts for.

    Dense relevance is added to a table at once, as it may be too large to keep. Sparse relevance is in memory anyway,
    and its table would be mostly empty. So its terms are kept, and the table is only ever made a few rows at a time.
    """

    def __init__(self, items: int, envious: Ints) -> None:
        self._items, self._envious = items, envious
        self._column = np.full(items, -1, np.int32)
        self._column[envious] = np.arange(len(envious))
        self.table: Floats | None = None
        self.terms: list[_Terms] = []

    def add(self, observed: Block, truth: Block, exposures: Block) -> None:
        """Count some users. Relevance is the truth's, but is 0 wherever `observed` forbids the pair."""
        own = self._envious_columns(truth)
        if truth is not observed:
            own = own._replace(values=np.where(self._envious_columns(observed).values < 0, 0.0, own.values))
        user = np.repeat(np.arange(exposures.users), np.diff(exposures.offsets))
        if own.dense:
            self.table = np.zeros((self._items, len(self._envious))) if self.table is None else self.table
            _add_terms(own, user, exposures.items, exposures.values, self.table)
        else:
            counted = np.flatnonzero(np.diff(own.offsets)[user])
            self.terms.append(_Terms(own, user[counted], exposures.items[counted], exposures.values[counted]))

    def _envious_columns(self, block: Block) -> Block:
        """Return the relevance of the envious items alone, each named by its column in the table."""
        if len(self._envious) == self._items:
            return block
        if block.dense:
            return dense_block(block.values.reshape(block.users, -1).take(self._envious, axis=1))
        column = self._column.take(block.items)
        kept = np.flatnonzero(column >= 0)
        return Block(kept.searchsorted(block.offsets), column[kept], block.values[kept], False)


def _column_maxima(columns: int, terms: _Terms) -> Floats:
    """Return the largest value in each column of the table, making only as many rows at once as fit the cache."""
    # Sorting keys that end in their own place is a stable sort by item, and several times as fast as `argsort`.
    order = np.sort(terms.item.astype(np.int64) << 32 | np.arange(len(terms.item))) & 0xFFFFFFFF
    user, exposure = terms.user[order], terms.exposure[order]
    row = np.cumsum(np.diff(terms.item[order], prepend=-1) > 0, dtype=np.int32) - 1  # among the items that are shown
    most, rows = np.zeros(columns), max(_CELLS_IN_CACHE // columns, 1)
    for top in range(0, row.max(initial=-1) + 1, rows):
        pairs, table = slice(*row.searchsorted(np.array([top, top + rows], np.int32))), np.zeros((rows, columns))
        _add_terms(terms.relevance, user[pairs], row[pairs] - top, exposure[pairs], table)
        most = np.maximum(most, table.max(axis=0))
    return most


@bare_kernel
def _add_terms(own: Block, user: Ints, row: Ints, exposure: Floats, table: Floats) -> None:
    """For each shown pair, add its exposure times the user's relevance for the envious items to its row."""
    for pair in range(len(user)):
        columns, relevance = row_of(own, user[pair])
        sums, attention = table[row[pair]], exposure[pair]
        if own.dense:
            for s in range(len(relevance)):
                sums[s] += max(relevance[s], 0.0) * attention
        else:
            for s in range(len(relevance)):
                sums[np.uint32(columns[s])] += max(relevance[s], 0.0) * attention
