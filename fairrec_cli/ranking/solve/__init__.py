"""The methods that solve a problem on a market's shards. The papers add theirs in `papers.methods`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter

from ..market import Market
from ..problem import GENERAL_METHOD as GENERAL_METHOD
from ..problem import Problem
from ..record import RULES_ONLY
from ..shard import Shard, Shards
from ..uniform import Uniform
from . import admm, nash_fast
from .solution import MAX_ROUNDS, Solution, SolverSettings

_USUAL_ROUNDS = 500


def memory_of_lists(market: Market, problem: Problem) -> float:
    """Return the bytes that one list for each user takes."""
    return 48 * market.users * market.fillable(problem)


@dataclass(frozen=True)
class Solver:
    """A ranking method."""

    solve: Callable[[Shards, Problem, SolverSettings], Solution]
    settings: tuple[str, ...] = ()
    """The fields of `SolverSettings` that it reads."""
    memory_needed: Callable[[Market, Problem], float] = memory_of_lists
    max_pairs: int | None = None
    extra_library: str | None = None
    """A library that it needs from the `papers` extra."""
    is_general: bool = False
    """Whether it honours every aim and constraint of a problem. Any other ignores them all."""


def block_ascent(shards: Shards, problem: Problem, settings: SolverSettings) -> Solution:
    """Solve any problem, with a proven gap.

    A policy for the paper's has an exact step for each user, which is up to 9 times as fast as the step that serves
    every welfare. But it sets the price of a floor only between rounds, which may never settle if a few users hold
    nearly all the utility. The general step then takes over.
    """
    if problem.is_nearly_the_papers and not (problem.keeps_all_utility or problem.whole_lists):
        may_stall = problem.keep_utility and (settings.max_iter or MAX_ROUNDS) > _USUAL_ROUNDS
        limited = replace(settings, max_iter=_USUAL_ROUNDS) if may_stall else settings
        solution = nash_fast.solve(shards, problem, limited)
        if solution.status == "optimal" or not may_stall:
            return solution
        shards.release(solution.policy)
    (solution,) = admm.solve_each(shards, [problem], settings)
    return solution


def max_relevance(shards: Shards, problem: Problem, settings: SolverSettings) -> Solution:
    """Sort each user's items by relevance, as a recommender does."""
    return Solution(shards.store(attrgetter("most_useful")))


def rules_only(shards: Shards, problem: Problem, settings: SolverSettings) -> Solution:
    """Give each user their most useful list under the pins and the rules for each list."""
    return Solution(shards.store(attrgetter("rules_only")))


def uniform(shards: Shards, problem: Problem, settings: SolverSettings) -> Solution:
    """Rank at random."""
    return Solution(shards.store(_uniform))


def _uniform(shard: Shard) -> Uniform:
    return Uniform()


REFERENCES = {"max-relevance": Solver(max_relevance), "uniform": Solver(uniform)}
"""The policies that every other is measured beside."""
REFERENCES_OF_RULES = REFERENCES | {RULES_ONLY: Solver(rules_only)}
SOLVERS = {GENERAL_METHOD: Solver(block_ascent, ("tol", "max_iter"), admm.memory_needed, is_general=True), **REFERENCES}
