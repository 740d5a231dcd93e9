"""Call a solver by itself, on arrays. Import this only in a child process, as it loads the package."""

from collections.abc import Sequence

import numpy as np

from fairrec_cli.measure.population import Population
from fairrec_cli.papers.methods import RANKING_METHODS
from fairrec_cli.ranking.market import Market
from fairrec_cli.ranking.problem import Problem
from fairrec_cli.ranking.relevance import Relevance
from fairrec_cli.ranking.scores import numbered
from fairrec_cli.ranking.shard import Shards
from fairrec_cli.ranking.solve import admm
from fairrec_cli.ranking.solve.solution import Solution, SolverSettings
from fairrec_cli.runtime.arrays import Categorical
from fairrec_cli.runtime.pool import Pool


def market_of(relevance: Relevance, provider: np.ndarray | None = None, group: np.ndarray | None = None) -> Market:
    """Make a market, given each item's provider and each user's group, both numbered from 0."""
    providers, groups = (
        None if codes is None else Categorical(codes.astype(np.int32), numbered(codes.max() + 1))
        for codes in (provider, group)
    )
    return Market(relevance, Population(*map(numbered, relevance.shape), provider=providers, user_group=groups))


def solve(
    market: Market, problems: Sequence[Problem], pool: Pool, method: str = "block-ascent", tol: float | None = None
) -> Solution:
    """Do all that it takes to have a policy in hand: place the users, solve, and fetch it. Return the last solution."""
    shards, settings = Shards(market, problems[0], pool), SolverSettings(tol)
    if len(problems) == 1:
        solutions = [RANKING_METHODS[method].solve(shards, problems[0], settings)]
    else:
        solutions = list(admm.solve_each(shards, problems, settings))
    for problem, solution in zip(problems, solutions, strict=True):
        if not solution.converged:
            raise RuntimeError(f"{method} did not converge on {problem}")
        shards.gather(solution.policy)
    return solutions[-1]
