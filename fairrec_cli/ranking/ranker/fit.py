"""What a ranker starts from, and never changes: the problem, the catalogue and a solution's prices."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import msgspec
import numpy as np

from ...measure.rules import Quota
from ...runtime.arrays import Categorical, Floats, Ints, Json, padded
from ...runtime.errors import FairrecError, UsageError, setting
from ...runtime.hashing import fingerprint
from ..calibration import Calibration
from ..problem import Problem
from ..welfare._base import RankedWelfare, Welfare
from ..welfare.independence import Independence
from ..welfare.nash import Nash

if TYPE_CHECKING:
    from ..market import Market
    from ..solve.solution import Prices

_CALIBRATION_POINTS = 4096
_FAR = 1e6
_TIE_BREAK = 1e-3


@dataclass(frozen=True)
class PinRows:
    """A pin of the rules, by ids, as it may concern users whom the fit never saw."""

    text: str
    users: list[str] | None
    """None if its one row is for every user."""
    positions: list[int]
    items: list[str]


@dataclass(frozen=True)
class FittedRules:
    """A shop's rules, set among the fit's items."""

    each_list: list[Quota] = field(default_factory=list)
    overall: list[Quota] = field(default_factory=list)
    pins: list[PinRows] = field(default_factory=list)
    stated: list[Json] = field(default_factory=list)
    """The `StatedQuota` of each of the quotas, by which later items are classed."""
    columns: list[str] = field(default_factory=list)
    """The columns of the item attributes that those name."""

    @property
    def quotas(self) -> list[Quota]:
        return self.each_list + self.overall


@dataclass(frozen=True, kw_only=True)
class Fit:
    """A solved market, per request: totals are divided by the sum of the users' weights, and prices multiplied."""

    identity: str = ""
    """A digest of the other fields. Rankers that share it are replicas."""
    problem: Problem
    items: list[str]
    unit_of_item: Ints
    appeal: Floats
    """Each item's relevance, summed over the users of the fit."""
    rules: FittedRules = field(default_factory=FittedRules)
    period: float = 1.0
    """The sum of the users' weights. An overall rule's amount is for so many requests."""
    providers: list[str] | None
    """None if each item is a unit of its own."""
    groups: list[str] | None
    """The groups of users, if the welfare is by group."""
    sensitive: tuple[str, ...]
    """The columns of the user attributes that gave those groups, so that newer tables can be read."""
    threshold: float | None
    """Splits the one of those columns that holds numbers."""
    calibration: Calibration | None
    """From the scores that requests bring to relevance."""
    users: Floats
    """How many users of equal weight would be as good a sample as those it was fitted on, in each group or in all.

    Groups share that number as they do the weights, and scaling all weights leaves it as it is.
    """
    weight_per_user: float = 1.0
    """What turns `users` into sums of the weights. It is `Σ w² / Σ w`, after Kish's effective sample size."""
    mean_best: float
    """The utility of a user's most useful list, on average."""
    utility_price: float
    unit_prices: Floats
    """As groups × units."""
    rates: Floats
    """What each unit got per request of each group, as groups × units."""
    weights: Floats
    """Each unit's weight in Nash welfare. It is 0 for a unit that the fit could not show."""

    @cached_property
    def welfare(self) -> Welfare:
        return self.problem.welfare_function

    @cached_property
    def pricing(self) -> Literal["none", "own gradient", "group", "rank", "whole gradient"]:
        """The quickest way of `prices` that is right for the welfare. Only the last looks beyond a request's units."""
        if self.welfare.is_utility:
            return "none"
        if type(self.welfare) is Nash:
            return "own gradient"
        if type(self.welfare) is Independence:
            return "group"
        return "rank" if isinstance(self.welfare, RankedWelfare) else "whole gradient"

    @cached_property
    def curve(self) -> Floats:
        """The problem's, which is too slow to work out again for each request."""
        return self.problem.curve

    @property
    def units(self) -> int:
        return len(self.weights)

    def place_of_group(self, group: object) -> int:
        """Return the row of the prices that applies to a request, given the group that it names, or None."""
        if self.groups is None:
            if group is not None:
                raise UsageError(f"This ranker treats all users alike. Leave out {setting('group')}.")
            return 0
        if group is None or (name := str(group).strip()) not in self.groups:
            fault = "This ranker needs the user's group" if group is None else f"There is no group {group!r}"
            raise FairrecError(f"{fault}. Give one of: {', '.join(map(repr, self.groups))}.")
        return self.groups.index(name)

    @cached_property
    def group_shares(self) -> Floats:
        """Each group's share of the requests."""
        return np.asarray(self.users / self.users.sum())

    @cached_property
    def list_total(self) -> float:
        """What an average list adds to all the units' totals together."""
        return float((self.group_shares * self.rates.sum(axis=1)).sum())

    @cached_property
    def calibration_points(self) -> tuple[Floats, Floats]:
        """Any calibration, tilted very slightly beyond its ends so that scores out there keep their order."""
        if self.calibration is None:
            return np.empty(0), np.empty(0)
        scores, rates = self.calibration.scores, self.calibration.rates
        reach = _FAR * (scores[-1] - scores[0] or 1.0)
        return (
            np.concatenate(([scores[0] - reach], scores, [scores[-1] + reach])),
            np.concatenate(([rates[0] * (1 - _TIE_BREAK)], rates, [rates[-1] * (1 + _TIE_BREAK)])),
        )


def make_fit(problem: Problem, prices: "Prices", market: "Market", best_utility: float, appeal: Floats) -> Fit:
    """Restate a problem's solution per request.

    `best_utility` is the weighted sum over the most useful lists, and `appeal` the relevance of each scored item.
    """
    if not (np.isfinite(prices.of_utility) and best_utility > 0):
        raise FairrecError("This solution has no finite prices to start a ranker from. Check the relevance.")
    population, inputs = market.population, market.side_tables
    provider = population.provider
    group = population.user_group if problem.welfare_function.by_group else None
    total, weight_per_user = population.total_weight, population.headcount.squared_weight / population.total_weight
    sizes = population.headcount.weight_by_group[:-1] if group else np.array([total])
    served = np.flatnonzero(prices.totals.sum(axis=1) > 0)  # a group that was shown nothing has no prices
    user_tables = [table for table in inputs.attributes if table.owner == "user"]
    fit = Fit(
        problem=problem,
        items=list(population.item_ids),
        unit_of_item=provider.codes.astype(np.intp) if provider else np.arange(len(population.item_ids)),
        appeal=padded(appeal, len(population.item_ids)),
        rules=_fitted_rules(market),
        period=total,
        providers=list(provider.names) if provider else None,
        groups=[group.names[row] for row in served] if group else None,
        sensitive=tuple(name for name in inputs.sensitive if any(table.has(name) for table in user_tables)),
        threshold=inputs.threshold,
        calibration=_scores_to_relevance(market),
        users=sizes[served] / weight_per_user,
        weight_per_user=weight_per_user,
        mean_best=float(best_utility / total),
        utility_price=float(prices.of_utility * total),
        unit_prices=np.nan_to_num(prices.of_unit[served] * total, posinf=0.0),
        rates=prices.totals[served] / sizes[served, None],
        weights=prices.weights.astype(float),
    )
    rules = market.rules and market.rules.fingerprint
    plain = repr((problem.changed, fit.mean_best, fit.items, fit.providers, fit.groups, rules, fit.rules.pins, total))
    return replace(
        fit,
        identity=fingerprint(plain, fit.unit_of_item, fit.unit_prices, fit.rates, fit.weights, *fit.calibration_points),
    )


def _fitted_rules(market: "Market") -> FittedRules:
    if not (market.rules and (file := market.rule_file)):
        return FittedRules()
    pins = [
        PinRows(pin.text, pin.user and _spelled_out(pin.user), pin.position.tolist(), _spelled_out(pin.item))
        for pin in file.pins
    ]
    stated = msgspec.to_builtins([replace(one, name=one.text) for one in (*file.each_list, *file.overall)])
    return FittedRules(market.rules.each_list, market.rules.overall, pins, stated, file.columns)


def _spelled_out(column: Categorical) -> list[str]:
    return [column.names[code] for code in column.codes.tolist()]


def _scores_to_relevance(market: "Market") -> Calibration | None:
    """Requests bring the recommender's own scores, which for a model of ratings are its predicted ratings."""
    from ..model_scores import LEAST_RELEVANCE  # it loads Arrow, which serving does without

    calibration = market.calibration and market.calibration.thinned(_CALIBRATION_POINTS)
    if market.rating_scale is None:
        return calibration
    ratings, relevance = np.array(market.rating_scale), np.array([LEAST_RELEVANCE, 1.0])
    if calibration is None:
        return Calibration(ratings, relevance)
    return Calibration(np.interp(calibration.scores, relevance, ratings), calibration.rates)
