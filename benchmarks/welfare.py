"""The solver for every welfare: against the paper's solver on real candidates, against CVXPY, and at scale."""

import math
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from .measure import Row, in_turns, isolated, peak_gb, ratio, timed

WELFARES = ("nash", "nash-exposure", "gini", "worst-off", "independence")
POSITIONS, CANDIDATES, KEEP_UTILITY = 10, 100, 0.95
TRADE_OFF = (0.99, 0.98, 0.97, 0.95, 0.93, 0.9)
PEER_SECONDS = 60


def suite(data: Path) -> Iterator[Row]:
    """Time each welfare on the 200 best unseen films of each user in the folder `clicks`, with directors as sellers."""
    yield from isolated(_on_clicks, (data if data.is_dir() else data.parent) / "clicks")


def convex_suite(welfare: str, data: Path) -> Iterator[Row]:
    """Race one welfare against CVXPY's open solvers, on the largest market that the best of them solves in a minute."""
    yield from isolated(_against_cvxpy, welfare)


def million_suite(data: Path) -> Iterator[Row]:
    """Run the whole of `rank` on a million users."""
    yield from isolated(_many_users, 1_000_000, 100_000, 10_000)


def _solve(market, pool, shares=(KEEP_UTILITY,), welfare="nash") -> float:
    """Return the objective at the last share of utility to keep."""
    from fairrec_cli.ranking.problem import Problem

    from .solving import solve

    aim = {"welfare": welfare, "provider": "seller" if market.population.provider else None}
    problems = [Problem(positions=POSITIONS, exposure="log", keep_utility=share, **aim) for share in shares]
    prices = solve(market, problems, pool).prices
    return problems[0].welfare_function.value(prices.totals, prices.weights)


def _clock(*arguments, **settings):
    return lambda: timed(partial(_solve, *arguments, **settings))[0]


def _on_clicks(folder: Path) -> list[Row]:
    from fairrec_cli.runtime.pool import Threads

    items, directors = clicks_markets(folder)
    others = WELFARES[1:]
    with Threads() as pool:
        paper, unfloored, *seconds = in_turns(
            _clock(items, pool), _clock(items, pool, (0,)), *(_clock(directors, pool, welfare=name) for name in others)
        )
        rows = []
        for name, taken in zip(others, seconds, strict=True):
            title = f"`{name}` over directors: time over item-level `nash`, both keeping {KEEP_UTILITY}"
            rows.append(ratio(title, taken, paper, most=3 if name == "nash-exposure" else 10))
            rows.append(ratio("the same, over item-level `nash` without a floor", taken, unfloored))
        for name in others:
            whole, *points = in_turns(
                *(_clock(directors, pool, shares, welfare=name) for shares in (TRADE_OFF, *zip(TRADE_OFF)))
            )
            rows.append(ratio(f"Six policies of `{name}`: time over the dearest alone", whole, max(points), most=3))
    return rows


def clicks_markets(folder: Path):
    """Return the market of films and that of directors.

    Only directors with a candidate count. The others are over a fifth of all, which would make `worst-off` trivial.
    """
    import pandas as pd

    from fairrec_cli.ranking.relevance import Candidates

    from .solving import market_of

    model, seen = np.load(folder / "factors.npz"), pd.read_parquet(folder / "seen.parquet").astype(str)
    users, films = (pd.Index(model[name].astype(str)) for name in ("user_ids", "item_ids"))
    scores = model["user_factors"] @ model["item_factors"].T
    scores[users.get_indexer(seen["user"]), films.get_indexer(seen["item"])] = -np.inf
    best = np.sort(np.argpartition(-scores, 200, axis=1)[:, :200], axis=1)
    listed, item = np.unique(best.ravel(), return_inverse=True)
    values = np.take_along_axis(scores, best, axis=1).clip(min=0).astype(float).ravel()
    relevance = Candidates(np.arange(len(users) + 1) * 200, item.astype(np.int32), values, len(listed))
    director, _ = pd.factorize(pd.read_csv(folder / "items.csv", dtype=str, index_col="item").director[films[listed]])
    gender, _ = pd.factorize(pd.read_csv(folder / "users.csv", dtype=str, index_col="user").gender[users])
    return market_of(relevance), market_of(relevance, director, gender)


def synthetic(users: int, items: int, providers: int):
    """Return relevance as a sparse matrix, and each item's provider and each user's group.

    Early items are candidates more often, score higher, and do so most in the first group. Providers differ in size.
    """
    from scipy.sparse import csr_array

    random = np.random.default_rng(0)
    group = random.integers(0, 2, users)
    item, value = np.empty((users, CANDIDATES), np.int32), np.empty((users, CANDIDATES), np.float32)
    for rows in np.array_split(np.arange(users), 1 + users // 10_000):
        depth = np.sort(random.random((len(rows), CANDIDATES)), axis=1) ** 3
        item[rows] = (depth * (items - CANDIDATES)).astype(np.int32) + np.arange(CANDIDATES)
        value[rows] = random.random(depth.shape) ** 3 / (1 + np.where(group[rows, None], 1, 9) * depth)
    provider = (providers * random.random(items) ** 2).astype(np.int32)
    provider[random.permutation(items)[:providers]] = np.arange(providers)
    offsets = np.arange(users + 1, dtype=np.int32) * CANDIDATES
    return csr_array((value.ravel(), item.ravel(), offsets), (users, items)), provider, group


def _against_cvxpy(welfare: str) -> list[Row]:
    """Double the users while the best solver can be expected to finish. Drop any that is wrong or far behind."""
    from fairrec_cli.ranking.relevance import Candidates
    from fairrec_cli.ranking.welfare import WELFARES as welfares
    from fairrec_cli.runtime.pool import Threads

    from .solving import market_of

    tol, row, users, last = welfares[welfare].tol, None, 25, math.inf
    peers = {
        "CLARABEL": {"tol_gap_abs": tol, "tol_gap_rel": tol / 10, "tol_feas": tol / 10, "time_limit": PEER_SECONDS},
        **{f"SCS at {eps:g}": {"eps": eps, "time_limit_secs": PEER_SECONDS} for eps in (tol, tol / 10)},
    }
    if not welfare.startswith("nash"):
        peers["HIGHS"] = {"time_limit": PEER_SECONDS}
    with Threads() as pool:
        while True:
            matrix, provider, group = synthetic(users, 1000, 100)
            relevance = Candidates(matrix.indptr.astype(np.int64), matrix.indices, matrix.data.astype(float), 1000)
            market = market_of(relevance, provider, group)
            ours, objective = timed(partial(_solve, market, pool, welfare=welfare), repeats=7)
            results = {name: _convex_programme(market, welfare, name, options) for name, options in peers.items()}
            right = {name: seconds for name, (seconds, value) in results.items() if abs(value - objective) <= 10 * tol}
            if not right or min(right.values()) > PEER_SECONDS:
                break
            best = min(right, key=right.get)
            title = f"`{welfare}` on {users:,} users × {CANDIDATES} candidates: speed over CVXPY with {best}"
            row = ratio(title, right[best], ours, least=100)
            if right[best] * max(2, right[best] / last) > PEER_SECONDS:
                break
            peers = {name: peers[name] for name in right if right[name] <= max(1.5 * right[best], 1)}
            users, last = 2 * users, right[best]
    if row is None:
        raise RuntimeError(f"No solver of CVXPY agrees on {welfare}")
    return [row]


def _convex_programme(market, welfare: str, solver: str, options: dict) -> tuple[float, float]:
    """Return the solver's own seconds, without CVXPY's in stating the problem, and its objective."""
    import cvxpy as cp
    from scipy.sparse import csr_array

    curve, r, count = 1 / np.log2(np.arange(POSITIONS) + 2), market.relevance.values, market.units.count
    pair, unit = np.arange(len(r)), market.units.of_item[market.relevance.items]
    x = [cp.Variable((market.users, CANDIDATES), nonneg=True) for _ in curve]
    exposure = cp.vec(sum(e * layer for e, layer in zip(curve, x, strict=True)), order="C")
    amounts, log_scale = np.ones(len(r)), 0.0
    if welfare == "nash":  # each provider's impact in its own mean relevance, which shifts the objective by a constant
        mean = np.bincount(unit, r) / np.bincount(unit).clip(min=1)
        amounts, log_scale = r / mean[unit], np.log(mean[np.unique(unit)]).mean()
    if welfare == "independence":
        group = market.population.user_group.codes
        amounts = np.repeat((2 * group - 1) * market.users / np.bincount(group)[group], CANDIDATES)
    usual, totals = market.users * curve.sum() / count, cp.Variable(count)  # solvers do best with totals near 1
    most = (-np.sort(-r.reshape(market.users, -1))[:, :POSITIONS] @ curve).sum()
    constraints = [sum(x) <= 1, *(cp.sum(layer, axis=1) == 1 for layer in x), r @ exposure >= KEEP_UTILITY * most]
    constraints.append(usual * totals == csr_array((amounts, (unit, pair)), (count, len(r))) @ exposure)
    first, second = np.triu_indices(count, 1)
    objective = {
        "gini": -cp.norm1(totals[first] - totals[second]) / count**2,
        "worst-off": 5 * cp.sum_smallest(totals, count // 5) / count,
        "independence": -cp.norm1(totals) / (2 * count),
    }.get(welfare, cp.mean(cp.log(totals[np.unique(unit)])) + math.log(usual) + log_scale)
    problem = cp.Problem(cp.Maximize(usual * count * objective), constraints)
    try:
        with warnings.catch_warnings(action="ignore"):
            problem.solve(solver.split()[0], **options)
    except cp.SolverError:
        return math.inf, math.nan
    seconds = (problem.solver_stats.setup_time or 0) + problem.solver_stats.solve_time
    return seconds, float(objective.value) if problem.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE) else math.nan


def _many_users(users: int, items: int, providers: int) -> list[Row]:
    import pandas as pd

    import fairrec_cli

    matrix, provider, _ = synthetic(users, items, providers)
    sellers, started = pd.DataFrame({"item": np.arange(items), "seller": provider}), time.perf_counter()
    record = fairrec_cli.rank(
        matrix, item_attributes=sellers, provider="seller", welfare="nash-exposure", tol=1e-3
    ).record
    title = f"`rank` on {users:,} users × {CANDIDATES} candidates, `nash-exposure` over {providers:,} providers"
    return [
        Row(f"{title}: its lists' proven gap", record["gap"], most=1e-3),
        Row("its peak memory, with its input", peak_gb(), " GB", most=6),
        Row("its time", time.perf_counter() - started, " s", f"{record['seconds']:.1f} s of it solving"),
    ]
