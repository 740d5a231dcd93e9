"""Awkward markets, a way to solve them, and their optima by CVXPY. In a matrix, -1 marks a forbidden pair."""

from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np

from fairrec_cli.measure.population import Population
from fairrec_cli.papers.methods import RANKING_METHODS
from fairrec_cli.ranking.market import Market
from fairrec_cli.ranking.problem import Problem
from fairrec_cli.ranking.relevance import Candidates, Matrix
from fairrec_cli.ranking.scores import numbered
from fairrec_cli.ranking.shard import Shards
from fairrec_cli.ranking.solve.solution import SolverSettings
from fairrec_cli.ranking.uniform import Uniform, uniform_rows
from fairrec_cli.runtime.arrays import Categorical, offsets_of
from fairrec_cli.runtime.pool import Threads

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
STATED_WELFARES = ["nash", "nash-exposure", "gini", "worst-off", "independence"]
"""Those that `welfare_expression` states in CVXPY. Every welfare, stated or not, meets `test_welfare_contract.py`."""


@dataclass(frozen=True)
class Case:
    """A users × items matrix `r`, with what is known of its users and items, and what is asked of the lists."""

    r: np.ndarray
    problem: Problem
    sparse: bool = False
    provider: Categorical | None = None
    user_group: Categorical | None = None
    truth: np.ndarray | None = None

    @staticmethod
    def of(r, **problem):
        return Case(r, Problem(**problem))

    def asking(self, **changes):
        return replace(self, problem=replace(self.problem, **changes))

    def with_providers(self, codes, count):
        return replace(self, provider=Categorical(codes.astype(np.int32), numbered(count))).asking(provider="shop")

    def with_groups(self, count):
        """Deal the users to so many groups in turn."""
        return replace(self, user_group=Categorical(np.arange(len(self.r), dtype=np.int32) % count, numbered(count)))

    @property
    def curve(self):
        return self.problem.curve

    @property
    def owns(self):
        """Items × units, with a 1 where the item belongs to the unit."""
        return np.eye(len(self.provider.names))[self.provider.codes] if self.provider else np.eye(self.r.shape[1])

    @property
    def market(self):
        population = Population(*map(numbered, self.r.shape), provider=self.provider, user_group=self.user_group)
        truth = None if self.truth is None else Matrix.whole(self.truth)
        return Market(as_relevance(self.r, self.sparse), population, truth)

    def on(self, pool):
        return Shards(self.market, self.problem, pool)


def as_relevance(r, sparse=False):
    if not sparse:
        return Matrix.whole(r)
    items = np.nonzero(r >= 0)[1].astype(np.int32)
    return Candidates(offsets_of((r >= 0).sum(axis=1)), items, r[r >= 0], r.shape[1])


def awkward_case(kind, seed=0, sparse=False):
    """Return the paper's problem on a small market. The seed also picks the curve."""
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
    return Case(r, Problem(positions=positions, exposure=["inverse", "log", "exp"][seed % 3]), sparse)


def random_case(welfare, number):
    """Numbers 0 to 9 go through every kind of market, with random providers, groups and floors."""
    random = np.random.default_rng([number, len(welfare)])
    is_flat, is_sparse = random.random() < 0.25, random.random() < 0.5
    case = awkward_case(KINDS[number % len(KINDS)], number, is_sparse)
    if number % 2:  # the seventh provider has no items
        case = case.with_providers(random.integers(0, 6, case.r.shape[1], np.int32), int(random.integers(6, 8)))
    return case.with_groups(int(random.integers(2, 5))).asking(
        exposure="flat" if is_flat else case.problem.exposure,
        welfare=welfare,
        merit=random.choice([0, 0.5, 1, 2]) if welfare.startswith("nash") else 0,
        keep_utility=random.choice([0, 0.8, 0.95, 0.99]),
        keep_each=random.choice([0, 0, 0.7, 0.95]),
    )


# Policies, as users × items × positions


def solve(case, method="block-ascent", jobs=2, **settings):
    """Return a method's solution and its policy, once that is seen to be feasible."""
    with Threads(jobs) as pool:
        shards = case.on(pool)
        solution = RANKING_METHODS[method].solve(shards, case.problem, SolverSettings(**settings))
        x = dense_policy(shards, solution.policy)
    assert_feasible(x, case)
    return solution, x


def dense_policy(shards, policy):
    market, rows = shards.market, shards.gather(policy)
    if isinstance(rows, Uniform):
        rows = uniform_rows(market.relevance.read(), len(shards.curve))
    return dense_rows(rows, market.items, len(shards.curve))


def dense_rows(rows, items, positions):
    x = np.zeros((len(rows.user), items, positions))
    np.add.at(x, (rows.row_user, rows.item, rows.position), rows.row_probability)
    return x


def filled(case):
    """Users × positions, true where the user has enough allowed items to fill the position."""
    return np.arange(len(case.curve)) < (case.r >= 0).sum(axis=1)[:, None]


def assert_feasible(x, case):
    assert x.min() >= 0
    assert not x[case.r < 0].any()
    assert x.sum(axis=2).max() <= 1 + 1e-9
    np.testing.assert_allclose(x.sum(axis=1), filled(case), atol=1e-9)


def assert_floors_kept(x, case, rounding=1e-12):
    utility, best = gains_of(x, case).sum(axis=1), best_utilities(case.r, case.curve)
    assert utility.sum() >= (case.problem.keep_utility or 0) * best.sum() * (1 - rounding)
    assert (utility >= (case.problem.keep_each or 0) * best * (1 - rounding)).all()


def gains_of(x, case):
    return case.r.clip(min=0) * (x @ case.curve)


def impact_of(x, case):
    return gains_of(x, case).sum(axis=0)


def objective_of(x, case):
    """The paper's objective."""
    return np.log(impact_of(x, case)[(case.r > 0).any(axis=0)]).mean()


def best_utilities(r, curve):
    return -np.sort(-r.clip(min=0))[:, : len(curve)] @ curve[: r.shape[1]]


# The same problems in CVXPY


def exposure_variable(case):
    """Return users × items of exposure, and the constraints under which some policy gives it."""
    x = [cp.Variable(case.r.shape, nonneg=True) for _ in case.curve]
    positions = [cp.sum(layer, axis=1) == filled(case)[:, k].astype(float) for k, layer in enumerate(x)]
    exposure = sum(e * layer for e, layer in zip(case.curve, x, strict=True))
    return exposure, [sum(x) <= (case.r >= 0).astype(float), *positions]


def welfare_expression(exposure, case, among=True):
    """State a welfare of the users × items `exposure` from its definition. Nash welfare counts the units `among`."""
    welfare, merit, owns, gain = case.problem.welfare, case.problem.merit, case.owns, case.r.clip(min=0)
    count, user_exposure = owns.shape[1], filled(case) @ case.curve
    totals = cp.sum(cp.multiply(gain, exposure) if welfare == "nash" else exposure, axis=0) @ owns
    if welfare in ("nash", "nash-exposure"):
        relevance = gain.sum(axis=0) @ owns
        counted = np.flatnonzero((relevance > 0) & among)
        weights = relevance[counted] ** merit / (relevance[counted] ** merit).sum()
        scale = relevance[counted] if welfare == "nash" else np.ones(len(counted))
        return weights @ cp.log(totals[counted] / scale) + weights @ np.log(scale)
    shares = totals / user_exposure.sum()
    if welfare == "gini":
        first, second = np.triu_indices(count, 1)
        return -cp.norm1(shares[first] - shares[second]) / count
    if welfare == "worst-off":
        whole, part = divmod(count / 5, 1)
        poorest = [cp.sum_smallest(shares, size) if size else 0 for size in (int(whole), int(whole) + 1)]
        return 5 * ((1 - part) * poorest[0] + part * poorest[1])
    assert welfare == "independence"
    members = np.eye(len(case.user_group.names))[case.user_group.codes].T
    members = members[members @ user_exposure > 0]
    by_group = (members / (members @ user_exposure)[:, None]) @ exposure @ owns
    # The distances to a median add up to the upper half less the lower half.
    half = len(members) // 2
    if not half:
        return cp.Constant(0)
    return sum(cp.sum_smallest(by_group[:, p], half) - cp.sum_largest(by_group[:, p], half) for p in range(count)) / 2


def welfare_of(x, case, among=True):
    return welfare_expression(cp.Constant(x @ case.curve), case, among).value


def convex_problem(case, among=True):
    """Return the welfare, the utility and the constraints, floors included, over all policies."""
    exposure, constraints = exposure_variable(case)
    utility, best = cp.sum(cp.multiply(case.r.clip(min=0), exposure), axis=1), best_utilities(case.r, case.curve)
    if share := case.problem.keep_utility:
        constraints.append(cp.sum(utility) >= share * best.sum())
    if share := case.problem.keep_each:
        constraints.append(utility >= share * best)
    return welfare_expression(exposure, case, among), cp.sum(utility), constraints


def optimum(case, among=True):
    welfare, _, constraints = convex_problem(case, among)
    return maximum(welfare, constraints)


def maximum(expression, constraints):
    problem = cp.Problem(cp.Maximize(expression), constraints)
    if problem.is_lp():
        return problem.solve(cp.HIGHS)
    try:
        return problem.solve(cp.CLARABEL)
    except cp.SolverError:
        return problem.solve(cp.SCS, eps=1e-9)
