"""Scores from a table with a row for each user and candidate item."""

import json

import numpy as np

from ...data.ratings import first_repeat, pair_keys
from ...ranking.relevance import Candidates
from ...runtime.arrays import offsets_of, tally
from ...runtime.errors import FairrecError
from ...runtime.hashing import fingerprint
from ...tables.columns import Layout
from ...tables.reading import Source, read_table
from .named_scores import NamedScores, from_candidates
from .settings import MarketSettings


def table_scores(source: Source, name: str, settings: MarketSettings, layout: Layout) -> NamedScores:
    """Read the columns `user, item, relevance`. A pair without a row is never shown."""
    table = read_table(source, layout, ("user", "item", "relevance"))
    user, item = table.ids(table.need("user")), table.ids(table.need("item"))
    score = table.numbers(table.need("relevance"))

    def pair_at(row: int) -> str:
        return f"{table.where(row)}: user {user.at(row)!r} and item {item.at(row)!r}"

    keys = pair_keys(user.codes, item.codes)
    order = np.argsort(keys)
    keys = keys[order]
    if (keys[1:] == keys[:-1]).any():
        row = first_repeat(user.codes, item.codes) or 0
        raise FairrecError(f"{pair_at(row)} appear again. Keep one row for each pair.")
    negative = f"{pair_at(int(score.argmin()))} have the score {score.min():g}" if score.min() < 0 else None
    candidates = Candidates(
        offsets_of(tally(user.codes, len(user.names))), item.codes[order], score[order], len(item.names)
    )
    digest = fingerprint(json.dumps([user.names, item.names]), user.codes[order], candidates.items, candidates.values)
    return from_candidates(name, digest, candidates, (user.names, item.names), negative, settings)
