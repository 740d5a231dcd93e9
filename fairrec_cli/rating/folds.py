"""A task dealt into folds, and the record of any held-out predictions for it."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..data.records import Params
from ..data.task import RatingTask, require_real_ratings
from ..fairness.distances import Distances, distances, errors, histogram
from ..fairness.transforms import by_group
from ..runtime.arrays import Floats, Ints
from ..runtime.errors import FairrecError, require, require_seed, setting
from ..runtime.results import as_stored
from . import bootstrap
from .events import Events, fold_rows, shuffled_events
from .record import FoldFigures, GroupFigures, RunExperiment, RunRecord, TaskFigures, normal_interval

_HISTOGRAM_BINS = 60


class _Groundwork(NamedTuple):
    """What every record of a split needs, whatever its predictions."""

    resamples: Ints
    unseen: int


class Split:
    """A task's ratings in folds. Predictions go in the order of `events`, in which each fold is one of `runs`.

    `data` says what the task's data is, as in its summary.
    """

    def __init__(self, task: RatingTask, folds: int, seed: int, data: str) -> None:
        require(folds >= 2, f"{setting('folds')} must be at least 2.")
        require_seed(seed)
        require_real_ratings(task)
        for name, size in zip(task.group_names, task.group_sizes, strict=True):
            if size < folds:
                raise FairrecError(
                    f"Group {name!r} of task {task.name!r} has {size} ratings, fewer than the {folds} folds. "
                    f"Merge it into another group, or lower {setting('folds')}."
                )
        self.task, self.folds, self.seed, self.data = task, folds, seed, data
        self.events, self.rows = shuffled_events(task, seed)
        self.runs = [fold_rows(len(task), fold, folds) for fold in range(folds)]
        self._groundwork: _Groundwork | None = None

    def in_task_order(self, values: Floats) -> Floats:
        """Put values that follow `events` into the order of the task's rows."""
        result = np.empty_like(values)
        result[self.rows] = values
        return result

    @cached_property
    def fold(self) -> Ints:
        """Each row's fold, from 1, in the task's order."""
        result = np.empty(len(self.task), np.int32)
        for number, run in enumerate(self.runs, 1):
            result[self.rows[run]] = number
        return result

    def experiment(self, method: str, params: Params) -> RunExperiment:
        """Return the experiment of running a method on this split."""
        task = self.task
        return RunExperiment(
            task=task.name, method=method, params=params, seed=self.seed, folds=self.folds, fingerprint=task.fingerprint
        )

    def groundwork(self) -> _Groundwork:
        """Return the part of scoring that needs no predictions. It is done once, and may be done ahead of time."""
        if self._groundwork is None:
            self._groundwork = _Groundwork(bootstrap.resample_users(self.events.users, self.seed), self._count_unseen())
        return self._groundwork

    def record(
        self,
        experiment: RunExperiment,
        predictions: Floats,
        per_fold: Sequence[FoldFigures],
        *,
        external: bool = False,
        default_settings: bool = False,
    ) -> RunRecord:
        """Score all folds' predictions together, and each group's."""
        task, events, residual = self.task, self.events, predictions - self.events.rating
        resamples, unseen = self.groundwork()
        samples = by_group(predictions, events.group, events.groups)
        apart, error = distances(samples), errors(residual)
        largest, draws = apart.largest(), bootstrap.mae_draws(resamples, events.user, residual)
        cdfs = bootstrap.resampled_cdfs(resamples, events, predictions, samples)
        first, second = np.unravel_index(np.nanargmax(apart.ks), apart.ks.shape)
        record = RunRecord(
            **vars(experiment),
            data=self.data,
            seconds=sum(fold.seconds or 0.0 for fold in per_fold),
            external=external,
            default_settings=default_settings,
            paper_task=f"{task.source}-{task.sensitive}" if self.data == "published" else None,
            ratings=len(task),
            task_figures=TaskFigures(users=len(task.user_ids), items=len(task.item_ids), mean=task.mean),
            unseen=unseen,
            mae=error["mae"],
            rmse=error["rmse"],
            ks=largest["ks"],
            ks_floor=largest["ks_floor"],
            cdf_area=largest["cdf_area"],
            ks_pair=(task.group_names[first], task.group_names[second]),
            mae_interval=normal_interval(error["mae"], draws),
            ks_interval=bootstrap.ks_interval(cdfs, largest["ks"]),
            per_fold=list(per_fold),
            per_group=[self._group_figures(group, sample, residual, apart) for group, sample in enumerate(samples)],
            histogram_range=self._histogram_range,
            mae_draws=draws.tolist(),
            ks_draws=bootstrap.ks_draws(cdfs).tolist(),
        )
        return as_stored(record)

    @property
    def _histogram_range(self) -> tuple[float, float]:
        """The rating scale, with room on either side for predictions beyond it."""
        low, high = self.task.scale
        margin = (high - low) / 8 or 1.0
        return low - margin, high + margin

    def _group_figures(self, group: int, sample: Floats, residual: Floats, apart: Distances) -> GroupFigures:
        edges = np.linspace(*self._histogram_range, _HISTOGRAM_BINS + 1)
        return GroupFigures(
            group=self.task.group_names[group],
            size=len(sample),
            mean=float(sample.mean()),
            std=float(sample.std()),
            **errors(residual.compress(self.events.group == group)),
            **apart.largest(group),
            histogram=histogram(sample, edges).round(5).tolist(),
        )

    def _count_unseen(self) -> int:
        """Count the ratings whose user, or whose item, has none in another fold."""
        unseen = np.zeros(len(self.task), bool)
        for index, size in (self.events.user, self.events.users), (self.events.item, self.events.items):
            counts = np.array([np.bincount(index[run], minlength=size) for run in self.runs])
            in_one_fold = counts.max(axis=0) == counts.sum(axis=0)
            unseen |= in_one_fold.take(index)
        return int(unseen.sum())


def fold_figures(events: Events, fold: int, folds: int, predictions: Floats) -> FoldFigures:
    """Score the predictions for one fold of the events, which is counted from 0."""
    held_out = events.take(fold_rows(len(events), fold, folds))
    error = errors(predictions - held_out.rating)
    largest = distances(by_group(predictions, held_out.group, events.groups)).largest()
    return FoldFigures(
        fold=fold + 1,
        mae=error["mae"],
        rmse=error["rmse"],
        ks=largest["ks"],
        ks_floor=largest["ks_floor"],
        cdf_area=largest["cdf_area"],
    )
