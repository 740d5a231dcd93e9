"""Whole lists under the default floors: against the policy for the same problem, and as the users grow tenfold."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from .measure import Row, in_turns, isolated, ratio, timed
from .welfare import WELFARES, clicks_markets, synthetic

FEW_USERS, ITEMS, PROVIDERS = 20_000, 20_000, 2000


def suite(data: Path) -> Iterator[Row]:
    yield from isolated(_against_the_policy, data / "clicks")
    yield from isolated(_tenfold)


def _solve(market, pool, welfare: str, whole_lists: bool = True):
    from fairrec_cli.ranking.problem import Problem

    from .solving import solve

    floors = {"keep_utility": 0.95, "keep_each": 0.9, "whole_lists": whole_lists}
    return solve(market, [Problem(exposure="log", welfare=welfare, provider="seller", **floors)], pool)


def _clock(*arguments):
    return lambda: timed(partial(_solve, *arguments))[0]


def _against_the_policy(folder: Path) -> list[Row]:
    from fairrec_cli.runtime.pool import Threads

    _, directors = clicks_markets(folder)
    rows = []
    with Threads() as pool:
        for name in WELFARES:
            lists, policy = in_turns(_clock(directors, pool, name, True), _clock(directors, pool, name, False))
            rows.append(ratio(f"`{name}` on `clicks`: the time for lists over a policy's", lists, policy, most=5))
    return rows


def _tenfold() -> list[Row]:
    from fairrec_cli.ranking.relevance import Candidates
    from fairrec_cli.runtime.pool import Threads

    from .solving import market_of

    def market(users: int):
        matrix, provider, _ = synthetic(users, ITEMS, PROVIDERS)
        offsets = matrix.indptr.astype(np.int64)
        return market_of(Candidates(offsets, matrix.indices, matrix.data.astype(float), ITEMS), provider)

    markets, rows = [market(10 * FEW_USERS), market(FEW_USERS)], []
    with Threads() as pool:
        for name in ("nash-exposure", "gini"):
            title = f"`{name}`: the time for {10 * FEW_USERS:,} users' lists over {FEW_USERS:,}"
            rows.append(ratio(title, *in_turns(*(_clock(one, pool, name) for one in markets)), most=13))
            rows.append(
                ratio("its rounds, likewise", *(_solve(one, pool, name).iterations for one in markets), "rounds")
            )
    return rows
