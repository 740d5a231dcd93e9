"""Cross-validation of a grid of settings, with folds in parallel and shared fits done once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..data.records import RecordStore
from ..runtime import progress
from ..runtime.arrays import Floats
from ..runtime.pool import Pool
from .events import Events
from .folds import Split, fold_figures
from .grid import grid
from .record import FoldFigures, RunRecord, with_differences
from .settings import TrainingSettings
from .training import require_room, train, warm_up


class Result(NamedTuple):
    """One setting's record, with its held-out predictions."""

    record: RunRecord
    predictions: Floats | None
    """In the order of the split's events. None for a record that was stored already."""


@dataclass(frozen=True)
class _Job:
    """One fold of the settings that share a factorisation."""

    family: tuple[TrainingSettings, ...]
    fold: int
    folds: int
    seed: int
    scale: tuple[float, float] | None


class _FoldResult(NamedTuple):
    predictions: Floats
    figures: FoldFigures


def run_and_store(
    split: Split, settings: Sequence[TrainingSettings], pool: Pool, store: RecordStore, resume: bool
) -> Iterator[Result]:
    """Store each result as soon as all its folds are done, and yield it. With `resume`, stored ones are not redone."""
    found = {one: store.finished(split.identity(one.method, one.params), RunRecord) for one in settings if resume}
    finished = {one: record for one, record in found.items() if record}
    if finished:
        progress.note(f"{split.task.name}: {len(finished)} of {len(settings)} results are stored already.")
    yield from (Result(record, None) for record in finished.values())
    if remaining := [one for one in settings if one not in finished]:
        for record, predictions in _cross_validate(split, remaining, pool):
            yield Result(store.keep(record), predictions)


def in_order(split: Split, settings: Sequence[TrainingSettings], records: Sequence[RunRecord]) -> list[RunRecord]:
    """Put records in the order of their settings, and pair them with the baseline."""
    by_key = {record.key: record for record in records}
    return with_differences([by_key[split.identity(one.method, one.params).key] for one in settings])


def _cross_validate(split: Split, settings: Sequence[TrainingSettings], pool: Pool) -> Iterator[Result]:
    require_room(split.task, settings, min(pool.workers, split.folds * len(settings)))
    families = defaultdict(list)
    for one in settings:
        families[one.fit_key].append(one)
    jobs = [
        _Job(tuple(family), fold, split.folds, split.seed, split.task.declared_scale)
        for family in families.values()
        for fold in range(split.folds)
    ]
    done: dict[TrainingSettings, dict[int, _FoldResult]] = defaultdict(dict)
    with progress.stage(split.task.name, len(jobs)):
        for count, (job, results) in enumerate(pool.map(_predict_fold, split.events, jobs), 1):
            progress.advance(steps=1)
            if len(jobs) - count < pool.workers:  # a worker has nothing left to start, so a core is free
                split.groundwork()
            for one, result in zip(job.family, results, strict=True):
                done[one][job.fold] = result
                if len(done[one]) == split.folds:
                    yield _join_folds(split, one, done.pop(one))


def _predict_fold(events: Events, job: _Job) -> list[_FoldResult]:
    """Train each setting without the fold, then predict the fold and score it."""
    warm_up()
    training, test = events.split(job.fold, job.folds)
    results = []
    for trained in train(training, job.family, job.seed, job.scale):
        predictions = trained.predictor.predict(test.user, test.item, test.group)
        figures = fold_figures(events, job.fold, job.folds, predictions)
        figures = replace(figures, factors=trained.factors, reg=trained.reg, seconds=trained.seconds)
        results.append(_FoldResult(predictions, figures))
    return results


def _join_folds(split: Split, settings: TrainingSettings, results: dict[int, _FoldResult]) -> Result:
    folds = [results[fold] for fold in range(split.folds)]
    predictions = np.concatenate([fold.predictions for fold in folds])
    record = split.record(
        split.identity(settings.method, settings.params),
        predictions,
        [fold.figures for fold in folds],
        default_settings=[settings] == grid(split.task, [settings.method], {}),
    )
    return Result(record, predictions)
