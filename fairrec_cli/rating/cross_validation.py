"""Held-out predictions and their records: from our methods, or from a table of anyone's.

Our methods' folds run in parallel, and settings that share a fit are fitted once.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..data.fillers import likely_filler
from ..data.ids import places_of_rows
from ..data.pairs import first_repeat, pair_keys
from ..data.ratings import rating_columns
from ..data.records import RecordStore
from ..runtime import notices, progress
from ..runtime.arrays import Floats, Ints
from ..runtime.errors import FairrecError, require, setting
from ..runtime.hashing import fingerprint
from ..runtime.pool import Pool
from ..tables.columns import Layout
from ..tables.reading import Source, read_table
from ..tables.table import Table
from .events import Events
from .folds import Split, fold_figures
from .methods import METHODS, TrainingSettings, grid
from .record import FoldFigures, RunRecord, with_differences
from .training import require_room, train, warm_up


class RunResult(NamedTuple):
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
) -> Iterator[RunResult]:
    """Store each result once its folds are done, and yield it. With `resume`, stored ones are not redone."""
    found = {one: store.finished(split.experiment(one.method, one.params), RunRecord) for one in settings if resume}
    # A record of an earlier release lacks what the papers' claims and Table 1 are checked by, so it is made again.
    finished = {one: record for one, record in found.items() if record and record.ks_draws and record.task_figures}
    if finished:
        text = f"{split.task.name}: {len(finished)} of {len(settings)} results are stored already."
        notices.note("resumed-grid", text, len(finished))
    yield from (RunResult(record, None) for record in finished.values())
    if remaining := [one for one in settings if one not in finished]:
        for record, predictions in _cross_validate(split, remaining, pool):
            yield RunResult(store.keep(record), predictions)


def in_order(split: Split, settings: Sequence[TrainingSettings], records: Sequence[RunRecord]) -> list[RunRecord]:
    """Put records in the order of their settings, and pair them with the baseline."""
    by_key = {record.key: record for record in records}
    return with_differences([by_key[split.experiment(one.method, one.params).key] for one in settings])


def _cross_validate(split: Split, settings: Sequence[TrainingSettings], pool: Pool) -> Iterator[RunResult]:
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


def _join_folds(split: Split, settings: TrainingSettings, results: dict[int, _FoldResult]) -> RunResult:
    folds = [results[fold] for fold in range(split.folds)]
    predictions = np.concatenate([fold.predictions for fold in folds])
    record = split.record(
        split.experiment(settings.method, settings.params),
        predictions,
        [fold.figures for fold in folds],
        default_settings=[settings] == grid(split.task, [settings.method], {}),
    )
    return RunResult(record, predictions)


def prediction_table(split: Split, record: RunRecord, predictions: Floats) -> pa.Table:
    """Return a row per rating, from which anyone can recompute the record's figures."""
    task, first = split.task, np.zeros(len(split.task), np.int8)
    params = json.dumps(record.params, separators=(",", ":"))
    about = {"task": task.name, "method": record.method, "params": params}
    constants = {name: pa.DictionaryArray.from_arrays(first, [text]) for name, text in about.items()}
    return pa.table(
        constants | {"fold": split.fold} | rating_columns(task) | {"prediction": split.in_task_order(predictions)}
    )


def external_record(split: Split, source: Source, name: str, layout: Layout) -> RunRecord:
    """Score one prediction for every rating of the task. That each was held out is taken on trust."""
    require(bool(name.strip()), f"{setting('name')} cannot be empty.")
    require(name.casefold() not in METHODS, f"{name!r} is one of fairrec's methods. Choose another {setting('name')}.")
    task, table = split.task, read_table(source, layout, ("user", "item", "prediction"))
    values, event = _read_predictions(table, task.scale), _event_of_each_row(split, table)
    predictions = np.full(len(task), np.nan)
    predictions[event] = values
    if len(missing := split.rows[np.isnan(predictions)]):
        user, item = task.user_ids[task.user[missing.min()]], task.item_ids[task.item[missing.min()]]
        raise FairrecError(
            f"{table.name} lacks {len(missing):,} of the {len(task):,} ratings of {task.name!r}, such as "
            f"user {user!r} and item {item!r}. Predict every one, each with its fold held out."
        )
    if (column := table.lookup("fold")) is not None:
        # Their folds may have any names, as long as each goes with exactly one of ours.
        pairings = np.unique(pair_keys(table.ids(column).codes, split.fold[split.rows[event]]))
        if len(pairings) != split.folds:
            raise FairrecError(
                f"{table.name} has other folds than this run. Use the same {setting('folds')} and {setting('seed')}."
            )
    folds = [fold_figures(split.events, fold, split.folds, predictions[run]) for fold, run in enumerate(split.runs)]
    experiment = split.experiment(name, {"file_fingerprint": fingerprint(predictions)})
    return split.record(experiment, predictions, folds, external=True)


def _read_predictions(table: Table, scale: tuple[float, float]) -> Floats:
    column = table.need("prediction")
    values = table.numbers(column)
    if (filler := likely_filler([np.sort(np.append(values, scale))])) is not None and filler not in scale:
        problem = f"{filler:.8g} lies far outside the ratings, as a filler does. Put a prediction in its place."
        raise table.fault(int((values == filler).argmax()), column, problem)
    return values


def _event_of_each_row(split: Split, table: Table) -> Ints:
    """Return each row's place among the split's events, refusing a pair that is repeated or is none of them."""
    task, user, item = split.task, table.ids(table.need("user")), table.ids(table.need("item"))

    def refuse(row: int, problem: str) -> FairrecError:
        return FairrecError(f"{table.where(row)}: user {user.at(row)!r} and item {item.at(row)!r} {problem}")

    if (row := first_repeat(user.codes, item.codes)) is not None:
        raise refuse(row, "are predicted again. Give one method's predictions, once each.")
    keys = pair_keys(split.events.user, split.events.item)
    given, order = pair_keys(places_of_rows(user, task.user_ids), places_of_rows(item, task.item_ids)), np.argsort(keys)
    event = order.take(keys.searchsorted(given, sorter=order), mode="clip")
    if (strangers := keys[event] != given).any():
        raise refuse(int(strangers.argmax()), f"are not a rating of task {task.name!r}. Check the task.")
    return event
