"""The record of a rating method under cross-validation, and what follows from records. It loads no compiler."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..data.records import Experiment, Record
from ..measure.paired import Resampled
from ..runtime import notices
from ..runtime.arrays import Floats

Z_95 = 1.96
"""The standard deviations on either side of its mean that hold 95% of a normal distribution."""
_LEAST_SPREAD = 0.1
"""Predictions whose spread is this share of their RMSE can explain about 1% of the ratings' variance at most."""


@dataclass(frozen=True, kw_only=True)
class RunExperiment(Experiment):
    """One method, with its settings, on one task's folds."""

    kind: str = "run"
    folds: int


@dataclass(frozen=True, kw_only=True)
class FoldFigures:
    """One fold's held-out predictions. Its distances are None if it holds only one group."""

    fold: int
    mae: float
    rmse: float
    ks: float | None
    ks_floor: float | None
    cdf_area: float | None
    factors: int | None = None
    """What was fitted, after any tuning. Like `reg` and `seconds`, it is None for an external method."""
    reg: float | None = None
    seconds: float | None = None


@dataclass(frozen=True, kw_only=True)
class GroupFigures:
    """One group's held-out predictions. Its distances are the largest against any other group."""

    group: str
    size: int
    mean: float
    std: float
    mae: float
    rmse: float
    ks: float
    ks_floor: float
    cdf_area: float
    histogram: list[float]
    """The group's share of predictions in each of the equal bins over the record's `histogram_range`."""


@dataclass(frozen=True, kw_only=True)
class TaskFigures:
    """The ratings that were predicted, in the terms of the paper's Table 1."""

    users: int
    items: int
    mean: float


@dataclass(frozen=True, kw_only=True)
class RunRecord(RunExperiment, Record):
    """Figures taken once over all folds' held-out predictions. Intervals are 95%, from resampling users."""

    external: bool
    """Whether the predictions came from outside fairrec."""
    default_settings: bool
    paper_task: str | None
    """The column of the paper's Table 2 that the data is, if any."""
    ratings: int
    unseen: int
    """How many ratings had a user or an item that was absent from their training set."""
    mae: float
    rmse: float
    ks: float
    ks_floor: float
    cdf_area: float
    ks_pair: tuple[str, str] | None = None
    """The two groups that are `ks` apart. It is None in an old record in which several pairs tie."""
    mae_interval: tuple[float, float]
    ks_interval: tuple[float, float]
    mae_difference: float | None = None
    """MAE less the baseline's. It is filled in only beside a baseline on the same folds."""
    mae_difference_interval: tuple[float, float] | None = None
    per_fold: list[FoldFigures]
    per_group: list[GroupFigures]
    histogram_range: tuple[float, float]
    mae_draws: list[float]
    """The MAE of each resample, for pairing with other records."""
    ks_draws: list[float] = field(default_factory=list)
    """The KS of each of the same resamples. A record of an earlier release has none."""
    task_figures: TaskFigures | None = None
    """It is None in a record of an earlier release."""

    def resampled(self, figure: str) -> Resampled:
        """Return `mae` or `ks`, for a paired test against a record of the same folds."""
        return Resampled.by_bootstrap(getattr(self, figure), getattr(self, f"{figure}_draws"))

    @property
    def spread_within_groups(self) -> float:
        """The standard deviation of the predictions around their own group's mean."""
        return math.sqrt(sum(group.size * group.std**2 for group in self.per_group) / max(self.ratings, 1))

    @property
    def is_all_but_constant(self) -> bool:
        """Whether the predictions vary so little beside their errors that they tell no user or item from another."""
        return self.spread_within_groups <= _LEAST_SPREAD * self.rmse


def normal_interval(estimate: float, draws: Floats) -> tuple[float, float]:
    """Return the estimate less and plus 1.96 standard deviations of its resampled values."""
    margin = Z_95 * float(draws.std(ddof=1))
    return estimate - margin, estimate + margin


def _method_and_reg(record: RunRecord) -> str:
    """Name a record by its method and its ridge, which is what usually makes predictions constant."""
    return f"{record.method} reg={record.params['reg']:g}" if "reg" in record.params else record.method


def constant_warning(records: Sequence[RunRecord], label: Callable[[RunRecord], str] = _method_and_reg) -> str | None:
    """Return a warning that names those of one task's records whose predictions are all but constant, if any are."""
    constant = dict.fromkeys(label(record) for record in records if record.is_all_but_constant)
    if not constant:
        return None
    return (
        f"{records[0].task}: the predictions of {', '.join(constant)} are all but constant within each group. "
        "They recommend nothing, whatever their KS."
    )


def warn_of_constants(records: Sequence[RunRecord]) -> None:
    if warning := constant_warning(records):
        notices.warn("constant-predictions", warning, sum(record.is_all_but_constant for record in records))


def with_differences(records: Sequence[RunRecord]) -> list[RunRecord]:
    """Give each record its MAE less that of a baseline among them on the same data and folds.

    The baseline is the one with the same settings, or else the one with the defaults.
    """
    baselines = defaultdict(list)
    for record in records:
        if record.method == "baseline":
            baselines[_split_of(record)].append(record)
    return [_beside_baseline(record, baselines[_split_of(record)]) for record in records]


def _split_of(record: RunRecord) -> tuple[str, str, int, int]:
    return record.task, record.fingerprint, record.folds, record.seed


def _beside_baseline(record: RunRecord, baselines: list[RunRecord]) -> RunRecord:
    alike = [baseline for baseline in baselines if baseline.params.items() <= record.params.items()]
    baseline = next(iter(alike + [baseline for baseline in baselines if baseline.default_settings]), record)
    if baseline is record or len(baseline.mae_draws) != len(record.mae_draws):
        return record
    difference = record.mae - baseline.mae
    low, high = normal_interval(difference, np.subtract(record.mae_draws, baseline.mae_draws))
    return replace(record, mae_difference=difference, mae_difference_interval=(low, high))
