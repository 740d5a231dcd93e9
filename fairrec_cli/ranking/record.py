"""The record of one method's lists, or policy, on one market."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from ..data.records import Experiment, Record
from ..measure.gate import Check
from ..measure.metrics import ListMetrics, UtilityMetrics
from ..measure.rule_check import RuleOutcome
from .problem import GENERAL_METHOD, Problem

Status: TypeAlias = Literal["optimal", "finished", "cut-short"]
"""How a method ended: within its tolerance of a proven bound, by a rule of its own, or for want of iterations."""

RULES_ONLY = "rules-only"
"""The reference of a run with rules: the most useful lists under the `each_list` rules and the pins."""


@dataclass(frozen=True, kw_only=True)
class RankExperiment(Experiment):
    """One method, with its settings, on one market."""

    kind: str = "rank"
    users: int
    items: int
    positions: int
    problem: Problem
    """What the method was asked to solve. One that keeps no constraint is only judged by the same aim."""

    @property
    def has_whole_lists(self) -> bool:
        """Whether the method solved for one list for each user."""
        return self.method == GENERAL_METHOD and self.problem.whole_lists

    @property
    def is_an_average(self) -> bool:
        """Whether the answer is a policy, whose figures are of no lists that anyone is shown."""
        return not (self.has_whole_lists or self.method in ("max-relevance", RULES_ONLY, "greedy", "evaluated"))


@dataclass(frozen=True, kw_only=True)
class Selection:
    """What a market's users and items were picked from."""

    all_users: int
    all_items: int
    model: str | None
    """The rating method that scored them, if any. The items are then the most rated, and else the highest scored."""


@dataclass(frozen=True, kw_only=True)
class GroupImpact:
    """One group of items, and its share of all impact."""

    group: str
    items: int
    impact_share: float


@dataclass(frozen=True, kw_only=True)
class ListFigures(ListMetrics, UtilityMetrics):
    """What one list for each user delivers."""

    items_shown: float
    """The share of the catalogue that appears in any list, which is `item_coverage` too."""


@dataclass(frozen=True, kw_only=True)
class SolvedFigures(ListMetrics, UtilityMetrics):
    """What lists deliver, or a policy in expectation, and how far that is from the best possible."""

    objective: float | None
    """The welfare. It is None where Nash welfare is not finite, because a policy starves a unit."""
    upper_bound: float | None
    """A welfare that nothing exceeds under the same floors. Outside the paper's problem, only a solver has one."""
    gap: float | None
    """The bound less the objective. For Nash welfare, that is about the share of it that may be missing."""
    status: Status
    converged: bool
    """Whether the status is any but `cut-short`."""
    iterations: int


@dataclass(frozen=True, kw_only=True)
class RankRecord(RankExperiment, Record, SolvedFigures):
    """One method's answer. If the problem asks for `whole_lists`, the general method's is those and not a policy."""

    selection: Selection | None = None
    """It is None for the papers' two markets, and in a record of an earlier release."""
    offset: float | None = None
    """The exposure that Nash welfare of whole lists adds to each unit's, so as to be finite."""
    history: list[tuple[int, float | None]]
    """Some of the iterations, each with its objective."""
    unwanted_items: int
    """Items with no relevance for anyone, which Nash welfare leaves out."""
    starved_items: int
    """Other items that get no impact."""
    starved_providers: int | None = None
    """Providers that could gain something and get nothing."""
    lists: ListFigures | None = None
    """The figures of the whole lists again, or of those that were drawn from a policy."""
    policy: SolvedFigures | None = None
    """Beside whole lists, those of the policy that was written or that a ranker starts from."""
    cautions: list[str] = field(default_factory=list)
    """The texts of the `notices` that warn of the inputs."""
    requirements: list[Check] = field(default_factory=list)
    rules: list[RuleOutcome] = field(default_factory=list)
    """How the lists fare against each rule. With rules, `utility_kept` and `least_kept` are shares of `rules-only`."""
    utility_of_sort: float | None = None
    """With rules, the utility as a share of that of `max-relevance`, the plain sort."""

    # The ranking paper's figures. Like `user_utility` and `utility_kept`, they are on a market's true relevance.
    mean_max_envy: float | None
    """None where the users are in buckets."""
    envy_items: int
    """How many items envy was measured on."""
    better_off: float
    worse_off: float
    per_group: list[GroupImpact]
    lorenz: list[float]
    """The share of impact held by the poorest 0%, 2%, ... 100% of the items that anyone wants."""
    excess_exposure: float | None
    """For `exposure-fair`, the share of all exposure that goes to items beyond their due."""
