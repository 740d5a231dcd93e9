"""The ranking methods."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ...runtime.errors import FairrecError, look_up, setting
from ...runtime.limits import require_memory
from ...runtime.pool import Pool
from ..market import Market
from ..solution import Solution, SolverSettings
from . import block_ascent, exposure_fair, simple, sinkhorn
from .pricing import ascent, crowd

AUTO_LIMIT = 20_000_000
"""Up to this many users × items × positions, `auto` may mean `sinkhorn`."""


@dataclass(frozen=True)
class Solver:
    """A ranking method."""

    solve: Callable[[Market, SolverSettings, Pool], Solution]
    options: tuple[str, ...] = ()
    """The settings that it honours, as fields of SolverSettings."""
    memory_needed: Callable[[Market], float] = simple.memory_needed
    max_pairs: int | None = None


def trade_off(
    market: Market, settings: SolverSettings, shares: Sequence[float], pool: Pool
) -> Iterator[tuple[float, Solution]]:
    """Solve with `block-ascent` for each share of utility to keep. Yield each with its solution, the highest first."""
    return ascent.solve_each(market, settings, shares, pool)


def _block_ascent(market: Market, settings: SolverSettings, pool: Pool) -> Solution:
    """The paper's problem has an exact step for each user, which is faster than the step that serves every welfare."""
    share = settings.keep_utility or 0.0
    if set(_aims(market, settings)) <= {"keep_utility"} and share <= ascent.ALL_UTILITY:
        return block_ascent.block_ascent(market, settings, pool)
    return next(ascent.solve_each(market, settings, [share], pool))[1]


SOLVERS = {
    "sinkhorn": Solver(sinkhorn.sinkhorn, ("eps", "max_iter"), sinkhorn.memory_needed),
    "block-ascent": Solver(
        _block_ascent, ("tol", "max_iter", "keep_utility", "keep_each", "welfare", "merit"), crowd.memory_needed
    ),
    "greedy": Solver(simple.greedy),
    "exposure-fair": Solver(
        exposure_fair.exposure_fair, ("max_iter",), exposure_fair.memory_needed, exposure_fair.MAX_PAIRS
    ),
    "max-relevance": Solver(simple.max_relevance),
    "uniform": Solver(simple.uniform),
}


def unhonoured(method: str, market: Market, settings: SolverSettings) -> list[str]:
    """Return the names of the settings in force that the method would ignore, and so solve another problem."""
    honoured = look_up(SOLVERS, method, "ranking method").options
    # Providers are the welfare's units, so a method honours both or neither.
    return [name for name in _aims(market, settings) if ("welfare" if name == "provider" else name) not in honoured]


def automatic(market: Market, settings: SolverSettings, *, paper_source: bool = True, eps_given: bool = False) -> str:
    """Return what `auto` means.

    It is the paper's `sinkhorn` only where that honours every setting, and either `eps` was given or the market is a
    small one from a task or from the paper, which is what `paper_source` says.
    """
    small = market.users * market.items * market.positions <= AUTO_LIMIT
    wanted = small and (paper_source or eps_given)
    return "sinkhorn" if wanted and not unhonoured("sinkhorn", market, settings) else "block-ascent"


def _aims(market: Market, settings: SolverSettings) -> list[str]:
    """Return the names of the settings that make this another problem than the paper's."""
    in_force = {
        "provider": not market.units.are_items,
        "welfare": settings.welfare != "nash",
        "merit": settings.merit > 0,
        "keep_utility": bool(settings.keep_utility),
        "keep_each": bool(settings.keep_each),
    }
    return [name for name, holds in in_force.items() if holds]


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
