"""Which methods to run on a market, and with which settings. What cannot be done is refused before any solving."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ..ranking.market import Market
from ..ranking.solution import SolverSettings
from ..ranking.solvers import SOLVERS, automatic, require_room, unhonoured
from ..ranking.welfare import WELFARES
from ..runtime import progress
from ..runtime.errors import FairrecError, UsageError, look_up, require, setting
from .markets.named_market import NamedMarket
from .trial import REFERENCES

USUAL_KEEP_UTILITY = 0.95
_GENERAL_METHOD = "block-ascent"


@dataclass(frozen=True)
class RankPlan:
    """The policies that were asked for."""

    methods: list[str]
    settings: SolverSettings
    """With the floor on utility, unless there are several."""
    trade_off: list[float]
    """The floors on utility, if there are several."""


def plan_ranking(
    named: NamedMarket,
    methods: Sequence[str],
    settings: SolverSettings,
    shares: Sequence[float],
    given: Collection[str],
    is_papers_source: bool,
) -> RankPlan:
    """Spell out `auto` and `all`, and fill in the usual floor on utility where the paper's problem is left behind.

    Args:
        named: The market.
        methods: The methods asked for. None means `auto`.
        settings: The solvers' settings, apart from the floor on utility.
        shares: The floors on utility that were asked for.
        given: The names of the settings that the user gave, of those that only tune a solver.
        is_papers_source: Whether the scores come from a task or a market of the papers, and not from the user.
    """
    _require_groups(named, settings.welfare)
    methods = list(methods) or ["auto"]
    if not shares and _needs_a_floor(named, settings) and not set(methods) <= set(REFERENCES):
        shares = [USUAL_KEEP_UTILITY]
        progress.note(
            f"Keeping {shares[0]:.0%} of the utility by default. {setting('keep_utility', 0)} lifts that floor."
        )
    settings = replace(settings, keep_utility=max(shares, default=None))
    chosen = _spelled_out(methods, named.market, settings, is_papers_source and "tol" not in given, "eps" in given)
    for method in chosen:
        _require_honoured(method, chosen, named.market, settings)
    for method in (*chosen, *REFERENCES):
        require_room(method, named.market)
    for name in given:
        if not any(name in SOLVERS[method].options for method in chosen):
            progress.warn(f"{setting(name)} has no effect, as {' and '.join(chosen)} takes no such setting.")
    return RankPlan(chosen, settings, sorted(shares, reverse=True) if len(shares) > 1 else [])


def _needs_a_floor(named: NamedMarket, settings: SolverSettings) -> bool:
    return bool(named.population.provider or settings.merit or settings.welfare != "nash")


def _require_groups(named: NamedMarket, welfare: str) -> None:
    if not WELFARES[welfare].by_group:
        return
    group = named.population.user_group
    if group is None:
        raise UsageError(
            f"{setting('welfare', welfare)} needs groups of users: name a column of {setting('user_attributes')} "
            f"with {setting('sensitive')}."
        )
    if len(group.names) < 2:
        raise FairrecError(f"All users are in the group {group.names[0]!r}, and {welfare} takes at least two groups.")
    if (lacking := group.codes < 0).any():
        raise FairrecError(
            f"{lacking.sum():,} users, such as {named.user_ids[int(lacking.argmax())]!r}, have no group, and {welfare} "
            f"needs everyone's. Add them to {setting('user_attributes')}, in a group of their own if need be."
        )


def _spelled_out(
    methods: Sequence[str], market: Market, settings: SolverSettings, is_papers_source: bool, eps_given: bool
) -> list[str]:
    """`all` means every method that can aim at the welfare."""
    unfloored = replace(settings, keep_utility=None)
    meaning = {
        "auto": [automatic(market, settings, paper_source=is_papers_source, eps_given=eps_given)],
        "all": [name for name in SOLVERS if name in REFERENCES or not unhonoured(name, market, unfloored)],
    } | {name: [name] for name in SOLVERS}
    chosen = list(dict.fromkeys(method for name in methods for method in look_up(meaning, name, "ranking method")))
    if "auto" in methods:
        progress.note(f"Method: auto chose {meaning['auto'][0]}.")
    return chosen


def _require_honoured(method: str, chosen: Sequence[str], market: Market, settings: SolverSettings) -> None:
    """The references are judged by any welfare. Beside a method that keeps a floor on utility, others need not."""
    ignored = unhonoured(method, market, settings)
    has_company = _GENERAL_METHOD in chosen
    if method in REFERENCES:
        ignored = [] if has_company else [name for name in ignored if name.startswith("keep")]
    elif has_company and ignored == ["keep_utility"]:
        progress.warn(f"{method} ignores {setting('keep_utility')}, which holds for {_GENERAL_METHOD} alone.")
        return
    require(
        not ignored,
        f"{method} cannot honour {' or '.join(map(setting, ignored))}. "
        f"Use {setting('method', _GENERAL_METHOD)}, or leave {setting('method')} out.",
    )
