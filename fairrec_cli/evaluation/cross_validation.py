"""Cross-validation of a grid of settings, with folds in parallel and shared fits done once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..rating.events import Events
from ..rating.methods import Settings, train
from ..rating.training import Training, grid, require_room, warm_up
from ..runtime import progress
from ..runtime.arrays import Floats, Json
from ..runtime.pool import Pool
from .folds import Split
from .record_store import RecordStore
from .run_record import RunRecord, with_differences


@dataclass(frozen=True)
class Result:
    settings: Settings
    record: RunRecord
    predictions: Floats
    """In the order of the split's events."""


@dataclass(frozen=True)
class _Job:
    family: tuple[Settings, ...]
    fold: int
    folds: int
    seed: int
    scale: tuple[float, float] | None


def cross_validate(split: Split, settings: Sequence[Settings], pool: Pool) -> Iterator[Result]:
    """Yield each result as soon as all its folds are done."""
    if not settings:
        return
    require_room(split.task, settings, min(pool.workers, split.folds * len(settings)))
    families = defaultdict(list)
    for one in settings:
        families[one.fit, one.candidates].append(one)
    jobs = [
        _Job(tuple(family), fold, split.folds, split.seed, split.task.declared_scale)
        for family in families.values()
        for fold in range(split.folds)
    ]
    done: dict[Settings, dict[int, tuple[Floats, Json]]] = defaultdict(dict)
    with progress.stage(split.task.name, len(jobs)):
        for job, outcomes in pool.map(_predict_fold, split.events, jobs):
            progress.advance(steps=1)
            for one, outcome in zip(job.family, outcomes, strict=True):
                done[one][job.fold] = outcome
                if len(done[one]) == split.folds:
                    yield _result(split, one, done.pop(one))


def _predict_fold(events: Events, job: _Job) -> list[tuple[Floats, Json]]:
    """Train without the fold, and predict it. Its ratings are never read."""
    warm_up()
    training, test = events.split(job.fold, job.folds)
    return [
        (
            trained.predictor.predict(test.user, test.item, test.group),
            {"factors": trained.fit.factors, "reg": trained.fit.reg, "seconds": trained.seconds},
        )
        for trained in train(training, job.family, job.seed, job.scale)
    ]


def _result(split: Split, settings: Settings, outcomes: dict[int, tuple[Floats, Json]]) -> Result:
    predictions = np.concatenate([outcomes[fold][0] for fold in range(split.folds)])
    per_fold = [outcomes[fold][1] for fold in range(split.folds)]
    extra = {
        "seconds": sum(fold["seconds"] for fold in per_fold),
        "external": False,
        "default_settings": [settings] == grid(split.task, [settings.method], Training()),
    }
    record = split.record(split.identity(settings.method, settings.params), predictions, extra, per_fold)
    return Result(settings, record, predictions)


def run_and_store(
    split: Split, settings: Sequence[Settings], pool: Pool, store: RecordStore, resume: bool
) -> Iterator[tuple[RunRecord, Floats | None]]:
    """Store each result as it finishes, and yield it. With `resume`, stored ones come without predictions."""
    found = {one: store.finished(split.identity(one.method, one.params), RunRecord) for one in settings if resume}
    finished = {one: record for one, record in found.items() if record}
    if finished:
        progress.note(f"{split.task.name}: {len(finished)} of {len(settings)} results are stored already.")
    yield from ((record, None) for record in finished.values())
    for result in cross_validate(split, [one for one in settings if one not in finished], pool):
        yield store.keep(result.record), result.predictions


def in_order(split: Split, settings: Sequence[Settings], results: list[RunRecord]) -> list[RunRecord]:
    """Put records in the order of their settings, and pair them with the baseline."""
    keys = [split.identity(one.method, one.params).key for one in settings]
    return with_differences(sorted(results, key=lambda record: keys.index(record.key)))
