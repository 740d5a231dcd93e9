"""Awkward markets, and their optima by CVXPY. In a matrix here, -1 marks a pair that may not be shown."""

from dataclasses import replace

import cvxpy as cp
import numpy as np

from fairrec_cli.measure.impressions import exposure_curve
from fairrec_cli.ranking.market import Market, Units, UserGroups
from fairrec_cli.ranking.relevance import Candidates, Matrix
from fairrec_cli.ranking.solve.solution import SolverSettings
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


def random_problem(welfare, number):
    """Return a matrix, its market and settings. Numbers 0 to 9 go through every kind, with random extras."""
    random = np.random.default_rng([number, len(welfare)])
    r, curve = awkward_market(KINDS[number % len(KINDS)], number)
    market = as_market(r, np.ones_like(curve) if random.random() < 0.25 else curve, sparse=random.random() < 0.5)
    if number % 2:  # the seventh provider has no items
        market = replace(market, units=Units(random.integers(0, 6, market.items, np.int32), random.integers(6, 8)))
    groups = random.integers(2, 5)
    market = replace(market, user_groups=UserGroups(np.arange(market.users) % groups, groups))
    settings = SolverSettings(
        welfare=welfare,
        merit=random.choice([0, 0.5, 1, 2]) if welfare.startswith("nash") else 0,
        keep_utility=random.choice([0, 0.8, 0.95, 0.99]),
        keep_each=random.choice([0, 0, 0.7, 0.95]),
    )
    return r, market, settings


def best_utilities(r, curve):
    return -np.sort(-r.clip(min=0))[:, : len(curve)] @ curve[: r.shape[1]]


def welfare_expression(exposure, r, market, settings, among=True):
    """State a welfare of the users × items `exposure` from its definition. Nash welfare counts the units `among`."""
    count, gain = market.units.count, r.clip(min=0)
    owns = np.eye(count)[market.units.of_item]
    user_exposure = filled(r, market.exposure) @ market.exposure
    totals = cp.sum(cp.multiply(gain, exposure) if settings.welfare == "nash" else exposure, axis=0) @ owns
    if settings.welfare.startswith("nash"):
        relevance = gain.sum(axis=0) @ owns
        counted = np.flatnonzero((relevance > 0) & among)
        weights = relevance[counted] ** settings.merit / (relevance[counted] ** settings.merit).sum()
        scale = relevance[counted] if settings.welfare == "nash" else np.ones(len(counted))
        return weights @ cp.log(totals[counted] / scale) + weights @ np.log(scale)
    shares = totals / user_exposure.sum()
    if settings.welfare == "gini":
        first, second = np.triu_indices(count, 1)
        return -cp.norm1(shares[first] - shares[second]) / count
    if settings.welfare == "worst-off":
        whole, part = divmod(count / 5, 1)
        poorest = [cp.sum_smallest(shares, size) if size else 0 for size in (int(whole), int(whole) + 1)]
        return 5 * ((1 - part) * poorest[0] + part * poorest[1])
    members = np.eye(market.user_groups.count)[market.user_groups.of_user].T
    members = members[members @ user_exposure > 0]
    by_group = (members / (members @ user_exposure)[:, None]) @ exposure @ owns
    # The distances to a median add up to the upper half less the lower half.
    half = len(members) // 2
    if not half:
        return cp.Constant(0)
    return sum(cp.sum_smallest(by_group[:, p], half) - cp.sum_largest(by_group[:, p], half) for p in range(count)) / 2


def convex_problem(r, market, settings, among=True):
    """Return the welfare, the utility and the constraints, floors included, over all policies."""
    exposure, constraints = exposure_variable(r, market.exposure)
    utility, best = cp.sum(cp.multiply(r.clip(min=0), exposure), axis=1), best_utilities(r, market.exposure)
    constraints += [cp.sum(utility) >= (settings.keep_utility or 0) * best.sum()]
    constraints += [utility >= (settings.keep_each or 0) * best]
    return welfare_expression(exposure, r, market, settings, among), cp.sum(utility), constraints


def maximum(expression, constraints):
    problem = cp.Problem(cp.Maximize(expression), constraints)
    if problem.is_lp():
        return problem.solve(cp.HIGHS)
    try:
        return problem.solve(cp.CLARABEL)
    except cp.SolverError:
        return problem.solve(cp.SCS, eps=1e-9)
