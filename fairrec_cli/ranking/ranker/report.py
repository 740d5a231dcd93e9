# ruff: noqa: RUF009 (`metric` declares dataclass fields, as `field` does)
"""The figures of what a ranker has shown, over its whole life and of late, by `evaluate`'s own metrics and checks."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ...measure.engine import measure, metric
from ...measure.inputs import MetricInputs
from ...measure.metrics import ExposureMetrics, dependence_by_item, least_share_of_best, share_of_best_utility
from ...measure.population import Population
from ...measure.rule_check import RuleOutcome, overall_outcome
from ...measure.rules import Quota
from ...measure.totals import Totals
from ...runtime.arrays import Categorical, Floats, Ints
from ...runtime.notices import Notice
from ..problem import Problem
from . import books
from .books import COUNTS, EXPOSURE, FIRST_MISS, FIRST_RULE, REACH, UNITS, Mark, Sums, exposure_in, requests_in
from .catalogue import Catalogue
from .fit import Fit
from .state import State


@dataclass(frozen=True)
class GroupReport:
    """What one group of users has paid."""

    group: str
    requests: int
    utility_kept: float | None


def _report_of_each_group(inputs: MetricInputs) -> list[GroupReport]:
    totals = inputs.totals
    return [
        GroupReport(name, int(requests), utility / best if best else None)
        for name, requests, utility, best in zip(
            inputs.user_group.names, totals.lists, totals.utility, totals.best_utility, strict=False
        )
    ]


@dataclass(frozen=True)
class UnitBehind:
    """A seller, say, that has had less than an overall rule's minimum for the requests so far."""

    unit: str
    exposure: float
    due: float
    lacks_candidates: bool
    """Whether it would be behind even if each of its candidates had been shown at the top."""


@dataclass(frozen=True)
class RuleCourse(RuleOutcome):
    """An overall rule is `met` while it is on course: its amounts are scaled to the number of requests."""

    behind: list[UnitBehind] = field(default_factory=list)
    """The furthest first."""


@dataclass(frozen=True, kw_only=True)
class _UseFigures:
    """What some requests gave their users."""

    requests: int = metric(lambda of: int(of.totals.lists.sum()), "Requests", "count")
    utility_kept: float | None = metric(share_of_best_utility, "Utility kept", "share")
    least_kept: float | None = metric(least_share_of_best, "Least kept by one list", "share")
    dependence: float | None = metric(dependence_by_item, "Dependence")
    """It goes by the columns of the totals, so it is per provider where the units are providers."""
    user_groups: list[GroupReport] | None = metric(_report_of_each_group)
    outside_catalogue_share: float | None = metric(lambda of: of.outside_share, form="share")
    short_lists: int = metric(lambda of: int(of.totals.short_lists.sum()), "Short lists", "count")
    """Empty ones too."""


@dataclass(frozen=True, kw_only=True)
class SpellFigures(ExposureMetrics, _UseFigures):
    """The figures of some requests."""

    unknown_items: int
    negative_scores: int
    rules: list[RuleCourse]


@dataclass(frozen=True, kw_only=True)
class StreamReport(SpellFigures):
    """A ranker's settings, and the figures of all the requests that it has served."""

    problem: Problem
    welfare: str
    exposure: str
    positions: int
    keep_utility: float | None
    keep_each: float | None
    half_life: float
    recent: SpellFigures
    """Those of the last requests: about half a half-life of them at least, and a whole one at most."""


@dataclass(frozen=True, kw_only=True)
class RerankReport(StreamReport):
    """The report after a table of requests, with the notices that it gave rise to."""

    notices: list[Notice]


class LiveCatalogue(NamedTuple):
    """What a report needs of a catalogue. A unit that has no item left is in no figure."""

    units: Ints
    quotas: list[tuple[Quota, Ints, Ints]]
    """Each overall rule, with the units that have items, and the requests that came before each unit."""

    @staticmethod
    def of(catalogue: Catalogue) -> "LiveCatalogue":
        is_live = catalogue.live_unit >= 0
        quotas = [(quota, _distinct(quota.unit.codes[is_live]), since) for quota, since in catalogue.overall()]
        return LiveCatalogue(_distinct(catalogue.live_unit), quotas)


def _distinct(codes: Ints) -> Ints:
    return np.flatnonzero(np.bincount(codes[codes >= 0]))


def stream_report(fit: Fit, state: State, live: LiveCatalogue) -> StreamReport:
    """Report on a snapshot of the state."""
    problem, (whole, recent) = fit.problem, (_figures(fit, state, mark, live) for mark in state.books.marks[:2])
    return StreamReport(
        problem=problem,
        welfare=problem.welfare,
        exposure=problem.exposure,
        positions=problem.positions,
        keep_utility=problem.keep_utility or None,
        keep_each=problem.keep_each or None,
        half_life=state.half_life,
        recent=SpellFigures(**recent),
        **whole,
    )


def _figures(fit: Fit, state: State, mark: Mark, live: LiveCatalogue) -> dict[str, Any]:
    sums = state.books.since(mark)
    counts, exposure = sums[COUNTS], sums[UNITS][:, live.units].clip(min=0)
    totals = replace(
        Totals.empty(len(counts) - 1, 0),
        exposure=exposure,
        lists=counts[:, books.LISTS],
        short_lists=counts[:, books.SHORT_LISTS],
        utility=counts[:, books.UTILITY],
        best_utility=counts[:, books.BEST_UTILITY],
        least_kept=np.array([mark.least_kept]),
        outside_exposure=[counts[:, books.OUTSIDE_EXPOSURE]],
    )
    population = Population([], [], user_group=Categorical(np.zeros(0, np.intp), fit.groups) if fit.groups else None)
    inputs = MetricInputs(totals, population, fit.curve, by_provider=bool(fit.providers))
    figures = measure(_UseFigures, inputs)
    if exposure.any():  # a ranker that has yet to show anything has not left anyone out
        figures |= measure(ExposureMetrics, inputs)
    unknown, negative = counts[:, [books.UNKNOWN_ITEMS, books.NEGATIVE_SCORES]].sum(axis=0).round().astype(int).tolist()
    return figures | {"unknown_items": unknown, "negative_scores": negative, "rules": _courses(fit, sums, mark, live)}


def _courses(fit: Fit, sums: Sums, mark: Mark, live: LiveCatalogue) -> list[RuleCourse]:
    """Return an entry for each rule, in the order of a record's."""
    misses = sums[COUNTS][:, FIRST_MISS:].sum(axis=0).round().astype(int).tolist()
    texts = [rule.text for rule in fit.rules.each_list] + [pin.text for pin in fit.rules.pins]
    of_lists = [RuleCourse(text, not count, count, False, None) for text, count in zip(texts, misses, strict=True)]
    requests, overall = requests_in(sums), []
    for (quota, units, since), of_units in zip(live.quotas, sums[FIRST_RULE:], strict=True):
        covered = np.minimum(mark.requests + requests - since[units], requests).clip(min=0) / max(requests, 1)
        overall.append(_course(_so_far(quota, units, covered, requests / fit.period), of_units[:, units], sums))
    first_pin = len(fit.rules.each_list)
    return [*of_lists[:first_pin], *overall, *of_lists[first_pin:]]


def _so_far(quota: Quota, units: Ints, covered: Floats, periods: float) -> Quota:
    """Return the limits of some units for so many periods, given the share of the requests that each was there for."""
    least, most = quota.least[units], quota.most[units]
    has_most = np.isfinite(most)
    most[has_most] *= (covered * (1 if quota.most_is_share else periods))[has_most]
    names = Categorical(units, [quota.unit.names[unit] for unit in units])
    return replace(quota, unit=names, least=least * covered * (1 if quota.least_is_share else periods), most=most)


def _course(quota: Quota, of_units: Floats, sums: Sums) -> RuleCourse:
    has, total, outside = of_units[EXPOSURE], exposure_in(sums), float(sums[COUNTS][:, books.OUTSIDE_EXPOSURE].sum())
    outcome, short = overall_outcome(quota, has, total, outside)
    due = has + short
    behind = [
        UnitBehind(quota.unit.names[unit], has[unit], due[unit], bool(of_units[REACH, unit] < due[unit]))
        for unit in np.argsort(-short, kind="stable")[: np.count_nonzero(short)]
    ]
    return RuleCourse(**vars(outcome), behind=behind)
