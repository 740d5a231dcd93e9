"""What a metric is, what it may look at, and how a table of metrics is worked out."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from ..runtime.arrays import Categorical, Floats, Ints, Mask, tally
from ..runtime.errors import setting
from .activity import Activity
from .inequality import given_to_richest
from .population import Population
from .totals import Totals
from .verdicts import GroupVerdict, Permutations, dependence_verdict


class UndefinedError(Exception):
    """A metric has no value here, so its figure is null. The message says why, as a clause."""


@dataclass(frozen=True)
class Hits:
    """Where lists found what their users went on to choose. It covers the users who have held-out rows."""

    user: Ints
    """For each hit, a place among those users."""
    position: Ints
    probability: Floats
    held_out_rows: Ints
    """For each of those users, how many hits there were to find."""
    positions: int

    def sum(self, by_position: Floats) -> Floats:
        """Return what each user's hits are worth, given what a hit at each position is."""
        return tally(self.user, len(self.held_out_rows), by_position[self.position] * self.probability)


UserScore: TypeAlias = Callable[[Hits], Floats]
"""A metric of accuracy, such as NDCG, for each user."""


class Group(NamedTuple):
    """Some of the population's users."""

    name: str
    is_member: Mask


@dataclass(frozen=True)
class MetricInputs:
    """All that a metric may look at. Asking for what these lists lack raises UndefinedError."""

    totals: Totals
    population: Population
    curve: Floats
    reference: Totals | None = None
    """The totals of the lists that changes are relative to."""
    permutations: Permutations | None = None
    """None leaves out the verdicts on groups of users, which cost far more than all the rest."""
    by_provider: bool = False
    """Whether the totals have a column for each provider and not for each item, as a ranker's may."""
    group: Group | None = None
    """The one group of users whose accuracy is wanted, if not everyone's."""
    _scores: dict[tuple[UserScore, bool], Floats] = field(default_factory=dict)
    """Each user's scores, which the inputs for one group share with those for everyone."""

    @cached_property
    def item_exposure(self) -> Floats:
        """The exposure of each item of the catalogue, zeros included."""
        if self.by_provider:
            raise UndefinedError("only the providers' totals are kept")
        return np.asarray(self.totals.exposure.sum(axis=0))

    @cached_property
    def provider_exposure(self) -> Floats:
        """The exposure of each provider, zeros included."""
        return self.per_provider(self.totals.exposure.sum(axis=0))

    @property
    def outside_exposure(self) -> float:
        """The exposure of listed ids that the catalogue lacks."""
        return float(self.totals.outside.sum())

    @property
    def outside_share(self) -> float:
        """That, as a share of all exposure."""
        outside = self.outside_exposure
        return outside and outside / (outside + float(self.totals.exposure.sum()))

    def at_worst(self, exposure: Floats) -> Floats:
        """Return the units' exposure as if all that is outside the catalogue had gone to the most shown of them."""
        return given_to_richest(exposure, self.outside_exposure)

    @property
    def has_providers(self) -> bool:
        return self.by_provider or self.population.provider is not None

    def per_provider(self, amounts: Floats) -> Floats:
        """Turn one row of the totals into a sum for each provider."""
        if self.by_provider:
            return amounts
        if self.population.provider is None:
            raise UndefinedError(f"there are no providers. Give them with {setting('provider')}")
        return sum_by(self.population.provider, amounts)

    @property
    def views(self) -> float:
        """How often lists are seen in all: the sum of the weights, or without any the number of lists."""
        return float(self.totals.lists.sum()) if self.population.weight is None else self.population.total_weight

    @property
    def on_offer(self) -> float:
        """The exposure that there would be if every list were full."""
        return self.views * float(self.curve.sum())

    @property
    def item_group(self) -> Categorical:
        if self.population.item_group is None:
            raise UndefinedError(f"items have no groups. Give them with {setting('sensitive')}")
        return self.population.item_group

    @property
    def user_group(self) -> Categorical:
        if self.population.user_group is None:
            raise UndefinedError(f"users have no groups. Give them with {setting('sensitive')}")
        return self.population.user_group

    @property
    def activity(self) -> Activity:
        if self.population.activity is not None:
            return self.population.activity
        if self.population.weight is None and self.population.seen is None:
            raise UndefinedError(f"it is not known how active each user is. Give that with {setting('weight')}")
        raise UndefinedError("all users are equally active")

    def for_each(self, group: Categorical) -> Iterator["MetricInputs"]:
        """Yield the inputs for each group's accuracy, in the order of their names."""
        return (replace(self, group=Group(name, group.codes == code)) for code, name in enumerate(group.names))

    @cached_property
    def has_held_out(self) -> Mask:
        """Which users have held-out rows."""
        if self.population.held_out is None:
            raise UndefinedError(f"there are no held-out rows. Give them with {setting('held_out')}")
        return self.population.held_out.counts > 0

    @cached_property
    def members(self) -> Ints:
        """The places, among the users who have held-out rows, of those whose accuracy is wanted."""
        if self.group is None:
            return np.arange(np.count_nonzero(self.has_held_out))
        return np.flatnonzero(self.group.is_member[self.has_held_out])

    def scores(self, score: UserScore, of_reference: bool = False) -> Floats:
        """Return the score of each of the `members`, from these lists or from those of the reference."""
        if not len(self.members):
            raise UndefinedError(f"the group {self.group and self.group.name!r} has no held-out rows")
        if (totals := self.reference if of_reference else self.totals) is None:
            raise UndefinedError("there are no earlier lists to compare with")
        if (score, of_reference) not in self._scores:
            self._scores[score, of_reference] = score(self._hits(totals))
        return self._scores[score, of_reference][self.members]

    @cached_property
    def dependence_test(self) -> tuple[GroupVerdict, float]:
        """The permutation test of what groups are shown, which is dear and gives two figures."""
        if not (self.permutations and self.totals.rows):
            raise UndefinedError("these lists have no rows to permute")
        return dependence_verdict(self.totals, self.curve, self.user_group, self.permutations)

    def _hits(self, totals: Totals) -> Hits:
        assert self.population.held_out
        user, position, probability = (
            np.concatenate([getattr(part, column) for part in totals.hits])
            for column in ("row_user", "position", "row_probability")
        )
        place, rows = self.has_held_out.cumsum() - 1, self.population.held_out.counts[self.has_held_out]
        return Hits(place[user], position, probability, rows, len(self.curve))


def sum_by(owner: Categorical, amounts: Floats | Mask) -> Floats:
    """Add up amounts for each name, leaving out those whose code is -1."""
    return tally(owner.codes, len(owner.names) + 1, amounts.astype(float, copy=False))[:-1]


Span: TypeAlias = tuple[float, float]
FROM_0_TO_1: Span = (0, 1)
FROM_0: Span = (0, math.inf)
FROM_MINUS_1: Span = (-1, math.inf)


@dataclass(frozen=True)
class Metric:
    """One line of the table of metrics."""

    compute: Callable[[MetricInputs], Any]
    """Works out the figure. For no figure, it returns None or raises UndefinedError."""
    label: str | None
    """What tables call it. One without a label is in no table by itself."""
    form: Literal["number", "share", "count", "change"]
    """How it is written: as 0.8431, 84.3%, 1,820 or +2.1%."""
    span: Span
    """The least and the most that it can be. A gate refuses a limit outside them, which is most likely a slip."""


def metric(
    compute: Callable[[MetricInputs], Any],
    label: str | None = None,
    form: Literal["number", "share", "count", "change"] = "number",
    span: Span | None = None,
    many: bool = False,
) -> Any:
    """Declare a field of a result as a metric. With no figure it is None or, if it holds `many`, an empty list.

    Unless `span` says otherwise, a count is at least 0, a change at least -1, and anything else from 0 to 1.
    """
    span = span or {"count": FROM_0, "change": FROM_MINUS_1}.get(form, FROM_0_TO_1)
    about = {"metric": Metric(compute, label, form, span)}
    return field(default_factory=list, metadata=about) if many else field(default=None, metadata=about)


def metrics_of(table: type[Any]) -> dict[str, Metric]:
    """Return the metrics among a result's fields, by their keys."""
    return {one.name: one.metadata["metric"] for one in fields(table) if "metric" in one.metadata}


def measure(table: type[Any], inputs: MetricInputs) -> dict[str, Any]:
    """Work out the metrics among a result's fields, and return those that have a figure, by their keys."""
    figures = {}
    for key, one in metrics_of(table).items():
        try:
            figures[key] = one.compute(inputs)
        except UndefinedError:
            continue
    return figures
