"""Awkward markets, and their optima by CVXPY. In a matrix here, -1 marks a pair that may not be shown."""

import cvxpy as cp
import numpy as np

from fairrec_cli.ranking.market import Market, Units, exposure_curve
from fairrec_cli.ranking.relevance import Candidates, Matrix
from fairrec_cli.runtime.arrays import offsets_of

KINDS = [
    "plain",
    "forbidden",
    "short lists",
    "unwanted",
    "ties",
    "binary",
    "square",
    "one user",
    "one position",
    "tail",
]


def awkward_market(kind, seed):
    """Return a matrix and an exposure curve."""
    random = np.random.default_rng(seed)
    users, items, positions = {"square": (6, 4, 4), "one user": (1, 19, 3), "one position": (7, 9, 1)}.get(
        kind, (9, 18, 3)
    )
    r = random.uniform(0.05, 1, (users, items))
    if kind == "forbidden":
        r[random.random(r.shape) < 0.5] = -1
    elif kind == "short lists":
        r[np.arange(items) >= np.arange(users)[:, None]] = -1
    elif kind == "unwanted":
        r[:, ::3] = 0
        r[0], r[1, 2:] = 0, 0
    elif kind == "ties":
        r = np.ceil(2 * r)
    elif kind == "binary":
        r = (r > 0.7).astype(float)
    elif kind == "tail":
        r = r**3 / np.arange(1, items + 1) ** 2
    return r, exposure_curve(["inverse", "log", "exp"][seed % 3], positions)


def as_market(r, curve, sparse=False):
    if not sparse:
        return Market(Matrix.whole(r), curve, Units.items(r.shape[1]))
    items = np.nonzero(r >= 0)[1].astype(np.int32)
    return Market(
        Candidates(offsets_of((r >= 0).sum(axis=1)), items, r[r >= 0], r.shape[1]), curve, Units.items(r.shape[1])
    )


def dense_policy(policy, market):
    x = np.zeros((market.users, market.items, market.positions))
    found = policy.placements(market.relevance.read(), market.positions)
    np.add.at(x, (found.user, found.item, found.position), found.probability)
    return x


def filled(r, curve):
    return np.arange(len(curve)) < (r >= 0).sum(axis=1)[:, None]


def assert_feasible(x, r, curve):
    assert x.min() >= 0
    assert not x[r < 0].any()
    assert x.sum(axis=2).max() <= 1 + 1e-9
    np.testing.assert_allclose(x.sum(axis=1), filled(r, curve), atol=1e-9)


def impact_of(x, r, curve):
    return (r.clip(min=0) * (x @ curve)).sum(axis=0)


def objective_of(x, r, curve):
    return np.log(impact_of(x, r, curve)[(r > 0).any(axis=0)]).mean()


def most_utility(r, curve):
    return (-np.sort(-r.clip(min=0))[:, : len(curve)] @ curve).sum()


def exposure_variable(r, curve):
    x = [cp.Variable(r.shape, nonneg=True) for _ in curve]
    positions = [cp.sum(layer, axis=1) == filled(r, curve)[:, k].astype(float) for k, layer in enumerate(x)]
    return sum(e * layer for e, layer in zip(curve, x, strict=True)), [sum(x) <= (r >= 0).astype(float), *positions]


def nash_optimum(r, curve, keep=0.0):
    exposure, constraints = exposure_variable(r, curve)
    wanted = np.flatnonzero((r > 0).any(axis=0))
    impact, scale = cp.sum(cp.multiply(r.clip(min=0), exposure), axis=0), r.max(axis=0)[wanted]
    constraints.append(cp.sum(impact) >= keep * most_utility(r, curve))
    problem = cp.Problem(cp.Maximize(cp.mean(cp.log(impact[wanted] / scale))), constraints)
    try:
        value = problem.solve(cp.CLARABEL)
    except cp.SolverError:
        value = problem.solve(cp.SCS, eps=1e-9)
    return value + np.log(scale).mean()
