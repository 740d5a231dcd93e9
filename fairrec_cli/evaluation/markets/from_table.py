"""Scores from a table with a row for each user and candidate item."""

import json

import numpy as np
from scipy.sparse import csr_array

from ...data.pairs import first_repeat
from ...ranking.relevance import Candidates
from ...runtime.errors import FairrecError
from ...runtime.hashing import fingerprint
from ...tables.columns import Layout
from ...tables.reading import Source, read_table
from .named_scores import Scores, from_candidates
from .settings import MarketSettings


def table_scores(source: Source, name: str, settings: MarketSettings, layout: Layout) -> Scores:
    """Read the columns `user, item, relevance`. A pair without a row is never shown."""
    table = read_table(source, layout, ("user", "item", "relevance"))
    user, item = table.ids(table.need("user")), table.ids(table.need("item"))
    score = table.numbers(table.need("relevance"))

    def pair_at(row: int) -> str:
        return f"{table.where(row)}: user {user.at(row)!r} and item {item.at(row)!r}"

    # Transposing sorts each user's items by counting, which is faster than any sort of the pairs.
    by_item = csr_array((score, (item.codes, user.codes)), shape=(len(item.names), len(user.names)))
    by_user = by_item.T.tocsr()
    if by_user.nnz < len(score):
        row = first_repeat(user.codes, item.codes) or 0
        raise FairrecError(f"{pair_at(row)} appear again. Keep one row for each pair.")
    negative = f"{pair_at(int(score.argmin()))} have the score {score.min():g}" if score.min() < 0 else None
    items = by_user.indices.astype(np.int32, copy=False)
    candidates = Candidates(by_user.indptr.astype(np.int64), items, by_user.data, len(item.names))
    users = np.repeat(np.arange(len(user.names), dtype=np.int32), np.diff(candidates.offsets))
    digest = fingerprint(json.dumps([user.names, item.names]), users, items, candidates.values)
    return from_candidates(name, digest, candidates, (user.names, item.names), negative, settings)
