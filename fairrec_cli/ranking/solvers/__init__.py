"""The ranking methods."""

from collections.abc import Callable
from dataclasses import dataclass

from ...runtime.errors import FairrecError, look_up
from ...runtime.limits import require_memory
from ...runtime.pool import Pool
from ...runtime.spelling import setting
from ..market import Market
from ..solution import Solution, SolverSettings
from . import block_ascent, exposure_fair, simple, sinkhorn

AUTO_LIMIT = 20_000_000
"""Up to this many users × items × positions, `auto` means `sinkhorn`."""


@dataclass(frozen=True)
class Solver:
    solve: Callable[[Market, SolverSettings, Pool], Solution]
    options: tuple[str, ...] = ()
    """The fields of SolverSettings that it reads."""
    memory_needed: Callable[[Market], float] = simple.memory_needed
    max_pairs: int | None = None


SOLVERS = {
    "sinkhorn": Solver(sinkhorn.sinkhorn, ("eps", "max_iter"), sinkhorn.memory_needed),
    "block-ascent": Solver(block_ascent.block_ascent, ("tol", "max_iter", "keep_utility"), block_ascent.memory_needed),
    "greedy": Solver(simple.greedy),
    "exposure-fair": Solver(
        exposure_fair.exposure_fair, ("max_iter",), exposure_fair.memory_needed, exposure_fair.MAX_PAIRS
    ),
    "max-relevance": Solver(simple.max_relevance),
    "uniform": Solver(simple.uniform),
}


def automatic(market: Market, options: SolverSettings) -> str:
    small = market.users * market.items * market.positions <= AUTO_LIMIT
    return "sinkhorn" if small and options.keep_utility is None else "block-ascent"


def require_room(method: str, market: Market) -> None:
    """Refuse a market that is too large for the method."""
    solver = look_up(SOLVERS, method, "ranking method")
    work = f"{method} on {market.users:,} users × {market.items:,} items × {market.positions:,} positions"
    remedy = f"Lower {setting('users')}, {setting('items')} or {setting('positions')}."
    if solver.max_pairs or method == "sinkhorn":
        remedy = f"Use {setting('method', 'block-ascent')}, or lower {setting('users')} or {setting('items')}."
    if solver.max_pairs and market.relevance.pairs > solver.max_pairs:
        raise FairrecError(f"{work} is past its limit of {solver.max_pairs:,} pairs. {remedy}")
    require_memory(solver.memory_needed(market), work, remedy)
