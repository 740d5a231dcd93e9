"""A task dealt into folds, and the record of any held-out predictions for it."""

from functools import cached_property

import numpy as np

from ..data.task import Task
from ..fairness.distances import distances, errors, histogram
from ..fairness.transforms import by_group
from ..papers.published import data_label
from ..rating import bootstrap
from ..rating.events import fold_rows
from ..rating.training import shuffled_events
from ..runtime.arrays import Floats, Ints, Json
from ..runtime.errors import require
from ..runtime.results import from_json, to_json
from ..runtime.spelling import setting
from .records import Params
from .run_record import RunExperiment, RunRecord

_HISTOGRAM_BINS = 60


class Split:
    """Predictions go in the order of `events`, in which each fold is one run."""

    def __init__(self, task: Task, folds: int, seed: int) -> None:
        require(folds >= 2, f"{setting('folds')} must be at least 2.")
        require(seed >= 0, f"{setting('seed')} cannot be negative.")
        task.require_group_sizes(folds)
        self.task, self.folds, self.seed = task, folds, seed
        self.events, self.rows = shuffled_events(task, seed)
        self.runs = [fold_rows(len(task), fold, folds) for fold in range(folds)]

    def in_task_order(self, values: Floats) -> Floats:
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

    def identity(self, method: str, params: Params) -> RunExperiment:
        task = self.task
        return RunExperiment(
            task=task.name, method=method, params=params, seed=self.seed, folds=self.folds, fingerprint=task.fingerprint
        )

    def record(self, identity: RunExperiment, predictions: Floats, extra: Json, fold_extras: list[Json]) -> RunRecord:
        """Score all folds' predictions together, then each fold and each group."""
        events, residual = self.events, predictions - self.events.rating
        fold_samples = (by_group(predictions[run], events.group[run], events.groups) for run in self.runs)
        samples = by_group(predictions, events.group, events.groups)
        apart = distances(samples)
        overall = errors(residual) | apart.largest()
        draws = bootstrap.mae_draws(self._resamples, events.user, residual)
        low, high = self.task.scale
        margin = (high - low) / 8 or 1.0
        edges = np.linspace(low - margin, high + margin, _HISTOGRAM_BINS + 1)
        per_fold = [
            {"fold": number} | errors(residual[run]) | distances(parts).largest() | more
            for number, (run, parts, more) in enumerate(zip(self.runs, fold_samples, fold_extras, strict=True), 1)
        ]
        per_group = [
            {"group": name, "size": len(sample), "mean": sample.mean(), "std": sample.std()}
            | errors(residual.compress(events.group == group))
            | apart.largest(group)
            | {"histogram": histogram(sample, edges).round(5)}
            for group, (name, sample) in enumerate(zip(self.task.group_names, samples, strict=True))
        ]
        uncertainty = {
            "mae_interval": bootstrap.normal_interval(overall["mae"], draws),
            "ks_interval": bootstrap.ks_interval(self._resamples, events, predictions, samples, overall["ks"]),
            "mae_difference": None,
            "mae_difference_interval": None,
        }
        details = {"per_fold": per_fold, "per_group": per_group, "histogram_range": edges[[0, -1]]}
        figures = extra | overall | uncertainty | self._about | details | {"mae_draws": draws}
        return from_json(RunRecord, to_json(vars(identity) | figures))

    @cached_property
    def _resamples(self) -> Ints:
        return bootstrap.resample_users(self.events.users, self.seed)

    @cached_property
    def _about(self) -> Json:
        task, unseen = self.task, np.zeros(len(self.task), bool)
        for index, size in (self.events.user, self.events.users), (self.events.item, self.events.items):
            counts = np.array([np.bincount(index[run], minlength=size) for run in self.runs])
            in_one_fold = counts.max(axis=0) == counts.sum(axis=0)
            unseen |= in_one_fold.take(index)
        label = data_label(task.source, task.sensitive, task.summary())
        paper_task = f"{task.source}-{task.sensitive}" if label == "published" else None
        return {"data": label, "paper_task": paper_task, "ratings": len(task), "unseen": int(unseen.sum())}
