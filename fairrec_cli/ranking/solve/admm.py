"""Solve any problem, for a policy or for whole lists. `rounds.py` has the method."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from ..large.shards import BucketShards
from ..market import Market
from ..problem import Problem
from ..shard import Shards, shard_count
from .list_rounds import ListRounds
from .rounds import PolicyRounds
from .ruled_rounds import RuledRounds
from .solution import Solution, SolverSettings
from .user_side import UserSide
from .waves import WaveUserSide


def solve_each(shards: Shards, problems: Sequence[Problem], settings: SolverSettings) -> Iterator[Solution]:
    """Solve problems that differ only in floors, which never rise from one to the next.

    A policy starts from the last, as the gap closes wherever it starts. Whole lists depend on their start, so each
    begins afresh: a point of a trade-off then has the very lists that its floor gives alone.
    """
    if problems[0].whole_lists:
        batches = [[problem] for problem in problems]
    else:
        batches = [list(alike) for _, alike in groupby(problems, lambda problem: problem.keeps_all_utility)]
    for alike in batches:
        user_side = (WaveUserSide if isinstance(shards, BucketShards) else UserSide)(shards, alike[0])
        has_quotas = user_side.rules and user_side.rules.overall
        kind = RuledRounds if has_quotas else ListRounds if alike[0].whole_lists else PolicyRounds
        rounds = kind(user_side, alike[0], settings)
        for problem in alike:
            solution = rounds.solve(problem)
            if problem.welfare_function.is_utility:  # the rounds go by its share of the most
                mean = user_side.mean_best_utility
                history = tuple(mean * share for share in solution.history)
                solution = replace(solution, upper_bound=mean * solution.upper_bound, history=history)
            if problem is alike[-1]:
                user_side.release()
            yield solution


def memory_needed(market: Market, problem: Problem) -> float:
    """Return the bytes of the shortlists, and of the arrays over cells that are in use at once."""
    positions, group = market.fillable(problem), market.population.user_group
    cells = market.units.count * (len(group.names) if group else 1)
    return 64 * market.users * (positions + 8) + 8 * cells * (24 + shard_count(market, problem))
