"""Held-out predictions as tables: ours out, and a researcher's own in."""

import json

import numpy as np
import pyarrow as pa

from ..data.pairs import first_repeat, pair_keys
from ..data.task import Task
from ..runtime.arrays import Floats
from ..runtime.errors import FairrecError, require, setting
from ..tables.columns import Layout
from ..tables.reading import Source, read_table
from ..tables.writing import id_column
from .folds import Split, fold_figures
from .methods import METHODS
from .record import RunRecord


def prediction_table(split: Split, record: RunRecord, predictions: Floats) -> pa.Table:
    """Return a row per rating, from which anyone can recompute the record's figures."""
    task, first = split.task, np.zeros(len(split.task), np.int8)
    params = json.dumps(record.params, separators=(",", ":"))
    about = {"task": task.name, "method": record.method, "params": params}
    constants = {name: pa.DictionaryArray.from_arrays(first, [text]) for name, text in about.items()}
    return pa.table(
        constants | {"fold": split.fold} | rating_columns(task) | {"prediction": split.in_task_order(predictions)}
    )


def rating_columns(task: Task) -> dict[str, pa.Array]:
    """Return the columns `user, item, group, rating`, in the task's order."""
    return {
        "user": id_column(task.user_ids, task.user),
        "item": id_column(task.item_ids, task.item),
        "group": id_column(task.group_names, task.group),
        "rating": task.rating,
    }


def external_record(split: Split, source: Source, name: str, layout: Layout) -> RunRecord:
    """Score one prediction for every rating of the task. That each was held out is taken on trust."""
    require(bool(name.strip()), f"{setting('name')} cannot be empty.")
    require(name.casefold() not in METHODS, f"{name!r} is one of fairrec's methods. Choose another {setting('name')}.")
    task, table = split.task, read_table(source, layout, ("user", "item", "prediction"))
    user, item = table.ids(table.need("user")), table.ids(table.need("item"))
    values = table.numbers(table.need("prediction"))

    def refuse(row: int, problem: str) -> FairrecError:
        return FairrecError(f"{table.where(row)}: user {user.at(row)!r} and item {item.at(row)!r} {problem}")

    if (row := first_repeat(user.codes, item.codes)) is not None:
        raise refuse(row, "are predicted again. Give one method's predictions, once each.")
    keys = pair_keys(split.events.user, split.events.item)
    given, order = pair_keys(user.index_in(task.user_ids), item.index_in(task.item_ids)), np.argsort(keys)
    place = order.take(keys.searchsorted(given, sorter=order), mode="clip")
    if (strangers := keys[place] != given).any():
        raise refuse(int(strangers.argmax()), f"are not a rating of task {task.name!r}. Check the task.")
    predictions = np.full(len(task), np.nan)
    predictions[place] = values
    if len(missing := split.rows[np.isnan(predictions)]):
        who, what = task.user_ids[task.user[missing.min()]], task.item_ids[task.item[missing.min()]]
        raise FairrecError(
            f"{table.name} lacks {len(missing):,} of the {len(task):,} ratings of {task.name!r}, such as "
            f"user {who!r} and item {what!r}. Predict every one, each with its fold held out."
        )
    if (column := table.lookup("fold")) is not None:
        dealt = np.unique(pair_keys(table.ids(column).codes, split.fold[split.rows[place]]))
        if len(dealt) != split.folds:
            raise FairrecError(
                f"{table.name} has other folds than this run. Use the same {setting('folds')} and {setting('seed')}."
            )
    folds = [fold_figures(split.events, fold, split.folds, predictions[run]) for fold, run in enumerate(split.runs)]
    return split.record(split.identity(name, {}), predictions, folds, external=True)
