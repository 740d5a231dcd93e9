# ruff: noqa: RUF009 (`metric` declares dataclass fields, as `field` does)
"""What a ranker has really served, without the fit and without forgetting: totals, ledgers and the report."""

import copy
import os
import uuid
from dataclasses import dataclass, field, replace

import numpy as np

from ...measure.engine import MetricInputs, measure, metric, metrics_of
from ...measure.metrics import ExposureMetrics, dependence_by_item, least_share_of_best, share_of_best_utility
from ...measure.population import Population
from ...measure.totals import Totals
from ...runtime.arrays import Ints
from ...runtime.errors import FairrecError
from ..problem import Problem
from .fit import Fit

MAX_LEDGERS = 64


@dataclass(frozen=True)
class Ledger:
    """What one replica has served itself: the units that it has shown, and totals with a column for each of those."""

    units: Ints
    totals: Totals


@dataclass
class Books:
    """Totals that only grow, and enough about where they came from to add another replica's just once.

    Rankers that have merged, or that were loaded from one file, both hold some replicas' requests. For each replica,
    the one that knows of more wins.
    """

    totals: Totals
    """With a column for each unit. Each request counts as a user. Impact stays 0, as no figure of a ranker needs it."""
    served_by: dict[str, int] = field(default_factory=dict)
    """How many of each replica's requests are in the totals."""
    ledgers: dict[str, Ledger] = field(default_factory=dict)
    """The parts of the replicas that were heard from last, with the latest last."""

    def enter(self, replica: str, ledger: Ledger) -> None:
        """Note which part of the totals is a replica's."""
        self.served_by[replica] = int(ledger.totals.lists.sum())
        self.ledgers.pop(replica, None)
        self.ledgers[replica] = ledger
        if len(self.ledgers) > MAX_LEDGERS:
            del self.ledgers[next(iter(self.ledgers))]

    def news(self, other: "Books") -> dict[str, int]:
        """Return how many more of each replica's requests the other has."""
        more = {replica: count - self.served_by.get(replica, 0) for replica, count in other.served_by.items()}
        return {replica: count for replica, count in more.items() if count > 0}

    def require_mergeable(self, other: "Books") -> None:
        for replica in self.news(other):
            if replica not in other.ledgers or (replica in self.served_by and replica not in self.ledgers):
                raise FairrecError(
                    f"These rankers are more than {MAX_LEDGERS} replicas apart, so their requests cannot be told "
                    "apart any more. Load the replicas from one merged file, and merge often in both directions."
                )

    def merge(self, other: "Books", units: Ints) -> None:
        """Add the requests that only the other has. Its units are these of ours."""
        news, earlier = self.news(other), dict(self.ledgers)
        for replica in (replica for replica in other.ledgers if replica in news):
            new = replace(other.ledgers[replica], units=units[other.ledgers[replica].units])
            self._put(new.units, Totals.merge([self.totals.take(new.units), new.totals]))
            if old := earlier.get(replica):
                self._put(old.units, self.totals.take(old.units).without(old.totals))
            self.enter(replica, new)

    def _put(self, units: Ints, part: Totals) -> None:
        """Undo `Totals.take`. The other units' columns are not copied, as there may be millions."""
        exposure, impact = self.totals.exposure, self.totals.impact
        exposure[:, units], impact[:, units] = part.exposure, part.impact
        self.totals = replace(part, exposure=exposure, impact=impact)


class Replica:
    """One ranker in one process, from when it is made or loaded. Other processes may go on from the same books.

    Its own part of the totals is all that is not the others', so that a request is counted only once.
    """

    def __init__(self, books: Books) -> None:
        self._books = books
        self._begin()

    def _begin(self) -> None:
        self._name, self._process, self._others = uuid.uuid4().hex, os.getpid(), copy.deepcopy(self._books.totals)

    def notice_fork(self) -> None:
        """Go on under a new name if the process has forked."""
        if self._process != os.getpid():
            self.update_ledger()
            self._begin()

    def update_ledger(self) -> Totals:
        """Enter in the books all that this replica has served so far, and return it."""
        totals = self._books.totals
        own = totals.without(self._others.resized(totals.exposure.shape[1]))
        if own.lists.any():
            shown = np.flatnonzero(own.exposure.any(axis=0))
            self._books.enter(self._name, Ledger(shown, own.take(shown)))
        return own

    def merge(self, other: Books, units: Ints) -> None:
        """As `Books.merge`, without taking the other's requests for its own."""
        own = self.update_ledger()
        self._books.merge(other, units)
        self._others = self._books.totals.without(own)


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


@dataclass(frozen=True, kw_only=True)
class StreamReport(ExposureMetrics):
    """A ranker's settings, and the figures of all the requests that it has served."""

    problem: Problem
    welfare: str
    exposure: str
    positions: int
    keep_utility: float | None
    keep_each: float | None
    half_life: float

    requests: int = metric(lambda of: int(of.totals.lists.sum()), form="count")
    utility_kept: float | None = metric(share_of_best_utility, "Utility kept", "share")
    least_kept: float | None = metric(least_share_of_best, "Least kept by one list", "share")
    dependence: float | None = metric(dependence_by_item, "Dependence")
    """It goes by the columns of the totals, so it is per provider where the units are providers."""
    user_groups: list[GroupReport] | None = metric(_report_of_each_group)
    short_lists: int = metric(
        lambda of: int((of.totals.short_lists + of.totals.users_without_list).sum()), "Short lists", "count"
    )
    """Empty ones too."""
    unknown_items: int = metric(
        lambda of: int(of.totals.unknown_items.sum()), "Candidates not in the catalogue", "count"
    )
    negative_scores: int = metric(lambda of: int(of.totals.negative_scores.sum()), "Negative scores left out", "count")


def stream_report(fit: Fit, totals: Totals, population: Population, half_life: float) -> StreamReport:
    """Work out the table of metrics on a ranker's totals."""
    problem = fit.problem
    figures = measure(StreamReport, MetricInputs(totals, population, fit.curve, by_provider=bool(population.provider)))
    if not totals.exposure.any():  # a ranker that has yet to show anything has not left anyone out
        figures = {key: figure for key, figure in figures.items() if key not in metrics_of(ExposureMetrics)}
    return StreamReport(
        problem=problem,
        welfare=problem.welfare,
        exposure=problem.exposure,
        positions=problem.positions,
        keep_utility=problem.keep_utility or None,
        keep_each=problem.keep_each or None,
        half_life=half_life,
        **figures,
    )
