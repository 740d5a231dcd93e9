"""The record of one ranking policy on one market."""

from dataclasses import dataclass, field

from ..data.records import Experiment, Record
from ..measure.gate import Check
from ..measure.metrics import ListMetrics, UtilityMetrics
from .problem import Problem


@dataclass(frozen=True, kw_only=True)
class RankExperiment(Experiment):
    """One method, with its settings, on one market."""

    kind: str = "rank"
    users: int
    items: int
    positions: int
    problem: Problem
    """What the method was asked to solve. One that keeps no constraint is only judged by the same aim."""


@dataclass(frozen=True, kw_only=True)
class GroupImpact:
    """One group of items, and its share of all impact."""

    group: str
    items: int
    impact_share: float


@dataclass(frozen=True, kw_only=True)
class DrawnLists(ListMetrics):
    """What one draw of lists from a policy delivers."""

    user_utility: float
    items_shown: float
    """The share of the catalogue that appears in any list, which is `item_coverage` too."""


@dataclass(frozen=True, kw_only=True)
class RankRecord(RankExperiment, Record, ListMetrics, UtilityMetrics):
    """What a policy delivers in expectation, and how far it is from the best possible."""

    objective: float | None
    """The welfare. It is None where Nash welfare is not finite, because a unit is starved."""
    upper_bound: float | None
    """A welfare that no policy exceeds, under the same floors. Outside the paper's problem, only a solver has one."""
    gap: float | None
    converged: bool
    iterations: int
    history: list[tuple[int, float | None]]
    """Some of the iterations, each with its objective."""
    unwanted_items: int
    """Items with no relevance for anyone, which Nash welfare leaves out."""
    starved_items: int
    """Other items that get no impact."""
    starved_providers: int | None = None
    """Providers that could gain something and get nothing."""
    lists: DrawnLists | None = None
    cautions: list[str] = field(default_factory=list)
    """The texts of the `notices` that warn of the inputs."""
    requirements: list[Check] = field(default_factory=list)

    # The ranking paper's figures. Like `user_utility` and `utility_kept`, they are on a market's true relevance.
    mean_max_envy: float
    envy_items: int
    """How many items envy was measured on."""
    better_off: float
    worse_off: float
    per_group: list[GroupImpact]
    lorenz: list[float]
    """The share of impact held by the poorest 0%, 2%, ... 100% of the items that anyone wants."""
    excess_exposure: float | None
    """For `exposure-fair`, the share of all exposure that goes to items beyond their due."""
