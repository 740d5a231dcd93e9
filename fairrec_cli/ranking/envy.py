"""Envy: the most that an item i would gain with another's exposure, `max_j Σ_u r[u, i]·(E[u, j] - E[u, i])`."""

import operator
from collections.abc import Sequence
from functools import reduce

import numpy as np

from ..runtime.arrays import Floats, Ints
from ..runtime.compiled import bare_kernel
from .market import Market
from .relevance import Block, dense_block, row_of

MOST_CELLS = 4 * 10**6
"""The size of table, items × envious items, beyond which envy is measured on a sample."""
_MOST_WORK = 10**10
_LEAST_SAMPLE = 32


def envy_sample(market: Market, seed: int) -> Ints:
    """Return the items whose envy is measured, in rising order: all of them, unless that is too dear."""
    affordable = min(_MOST_WORK // max(market.relevance.pairs, 1), MOST_CELLS // market.items)
    size = max(affordable, _LEAST_SAMPLE)
    return np.sort(np.random.default_rng(seed).permutation(market.items)[:size])


class EnvyTable:
    """`swapped[j, s]`, the impact that item `envious[s]` would have with item j's exposure, added up over users."""

    def __init__(self, items: int, envious: Ints) -> None:
        self.envious, self.swapped = envious, np.zeros((items, len(envious)))
        self._column = np.full(items, -1, np.int32)
        self._column[envious] = np.arange(len(envious))

    def add(self, observed: Block, truth: Block, exposures: Block) -> None:
        """Count some users. Relevance is the truth's, but is 0 wherever `observed` forbids the pair."""
        if not len(self.envious):
            return
        own = self._envious_columns(truth)
        if truth is not observed:
            own = own._replace(values=np.where(self._envious_columns(observed).values < 0, 0.0, own.values))
        user = np.repeat(np.arange(exposures.users), np.diff(exposures.offsets))
        # Taking the shown pairs item by item keeps each row of the table in the processor's cache.
        counted = np.flatnonzero(np.diff(own.offsets)[user])
        order = counted[np.argsort(exposures.items[counted].astype(np.int64) << 32 | counted)]
        _add_swapped(own, user[order], exposures.items[order], exposures.values[order], self.swapped)

    def _envious_columns(self, block: Block) -> Block:
        """Return the relevance of the envious items alone, each named by its column in the table."""
        if len(self.envious) == len(self.swapped):
            return block
        if block.dense:
            return dense_block(block.values.reshape(block.users, -1).take(self.envious, axis=1))
        column = self._column.take(block.items)
        kept = np.flatnonzero(column >= 0)
        return Block(kept.searchsorted(block.offsets), column[kept], block.values[kept], False)

    @staticmethod
    def mean_max_envy(tables: Sequence["EnvyTable"]) -> float:
        """Return the mean over the envious items, from the tables of all users. The first table gets their sum."""
        envious, swapped = tables[0].envious, reduce(operator.iadd, (table.swapped for table in tables))
        envy = swapped.max(axis=0) - swapped[envious, np.arange(len(envious))]
        return float(envy.sum()) / max(len(envious), 1)


@bare_kernel
def _add_swapped(own: Block, user: Ints, item: Ints, exposure: Floats, swapped: Floats) -> None:
    """For each shown pair, add its exposure times the user's relevance for the envious items to its item's row."""
    for pair in range(len(user)):
        columns, relevance = row_of(own, user[pair])
        sums, attention = swapped[item[pair]], exposure[pair]
        for s in range(len(relevance)):
            sums[np.uint64(s if own.dense else columns[s])] += relevance[s] * attention if relevance[s] > 0 else 0.0
