"""Train a model, save it, and predict with it."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pyarrow as pa

from ..papers.published import task_label
from ..rating.methods import warn_of_idle_choices
from ..rating.model import FittedModel, fit_model
from ..rating.model_file import read_model, save_model
from ..runtime import progress
from ..runtime.errors import require, setting
from ..runtime.results import to_json
from ..tables.columns import Layout
from ..tables.files import require_outputs
from ..tables.reading import Source, read_table
from ..tables.writing import extended, require_table_path, write_extended
from .keywords import LayoutKeywords, as_frame, layout_for
from .task import Task

if TYPE_CHECKING:
    import pandas as pd


class Model:
    """A trained method. Get one from `train` or `load_model`."""

    def __init__(self, model: FittedModel) -> None:
        self._model = model

    def __repr__(self) -> str:
        return f"<Model {self._model.summary.method} of {self._model.summary.task!r}>"

    def predict(self, pairs: Source, **layout: Unpack[LayoutKeywords]) -> "pd.DataFrame":
        """Predict the rating of each pair of a user and an item.

        Args:
            pairs: A table of `user, item`. It needs a sensitive column only if that belongs to the event. Otherwise
                such a column gives the group of a user or an item that the model has not seen.
            **layout: How the table is written, where that cannot be told: `encoding`, `separator`, `decimal`, and
                the `user_column` and `item_column`.

        Returns:
            The table with `prediction` added, and as `known` whether both the user and the item were trained on.

        Example:
            >>> model.predict({"user": ["u1", "u2"], "item": ["i7", "i7"]}).prediction
        """
        import pandas as pd

        result = as_frame([predict_pairs(self._model, pairs, layout_for(self.predict, layout))])
        if isinstance(pairs, pd.DataFrame):
            return pairs.assign(prediction=result["prediction"].to_numpy(), known=result["known"].to_numpy())
        return result

    def summary(self) -> dict[str, Any]:
        """Say where the model came from.

        Returns:
            The JSON of `fairrec train`: the `task`, its `data` and `fingerprint`, the `method`, the `seed`, and
            the `params`, with the `factors` and `reg` that any tuning picked.

        Example:
            >>> model.summary()["params"]["factors"]
        """
        return dict(to_json(self._model.summary))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to a file, for `load_model` and the commands. It lists who rated what, and their groups.

        Args:
            path: The file, such as `model.npz`. Any other there is replaced, unless it holds a task.

        Example:
            >>> model.save("model.npz")
        """
        require_outputs([path])
        save_model(self._model, path)


def train(
    task: Task,
    method: str,
    *,
    factors: int | Sequence[int] | None = None,
    reg: float | Sequence[float] | None = None,
    eta: float | Sequence[float] | None = None,
    strength: float | Sequence[float] | None = None,
    epochs: int | None = None,
    learning_rate: float | None = None,
    tune: bool = False,
    clip: bool = False,
    fit_small_groups: bool = False,
    without_fold: int | None = None,
    folds: int | None = None,
    seed: int = 0,
) -> Model:
    """Train one method on a task's ratings: all of them, or all but one fold.

    Args:
        task: The ratings.
        method: `baseline`, `mean-matching`, `ldt`, `shared`, `bhattacharyya`, `mutual-information` or `quantile`.
        factors: The number of latent factors, or with `tune` several to pick from. The default suits the task.
        reg: The weight of the ridge on biases and factors, or with `tune` several. The default suits the task.
        eta: The weight of the penalty, if the method has one. The default is 100.
        strength: How much of the way `ldt` and `quantile` move each prediction, from 0 to the default of 1.
        epochs: How often training visits each rating. The default is 30, or 60 below 200,000 ratings.
        learning_rate: The size of the first epoch's steps. The default is 0.04.
        tune: Whether to pick `factors` and `reg` on validation data, from those given or else from a usual range.
        clip: Whether to keep predictions within the rating scale.
        fit_small_groups: Whether `ldt` and `quantile` may fit a map to a group with under 30 ratings, or at most ten
            users or items, which is otherwise refused.
        without_fold: A fold to leave out, from 1. The model is then the one that `cross_validate` tests on that fold.
        folds: How many folds there are, with `without_fold`. The default is 5.
        seed: Decides the folds, the order of the ratings and the starting factors.

    Returns:
        The model, which can predict, be saved, or be given to `rank`.

    Example:
        >>> model = fairrec.train(task, "quantile", tune=True)
    """
    choices = dict(locals())
    warn_of_idle_choices([method], choices)
    return Model(fit_model(task._task, method, choices, seed, task_label(task._task), _fold(without_fold, folds)))


def _fold(without_fold: int | None, folds: int | None) -> tuple[int, int] | None:
    if without_fold is None:
        require(folds is None, f"{setting('folds')} goes with {setting('without_fold')}.")
        return None
    folds = 5 if folds is None else folds
    require(folds >= 2, f"{setting('folds')} must be at least 2.")
    require(1 <= without_fold <= folds, f"{setting('without_fold')} must be from 1 to {folds}.")
    return int(without_fold), int(folds)


def load_model(path: str | PathLike[str]) -> Model:
    """Open a saved model.

    Args:
        path: A file that `Model.save` or `fairrec train` wrote, in this release or an earlier one.

    Returns:
        The model.

    Example:
        >>> model = fairrec.load_model("model.npz")
    """
    return Model(read_model(path))


def predict_pairs(model: FittedModel | Path, pairs: Source, layout: Layout, output: Path | None = None) -> pa.Table:
    """Return a table of pairs with the predictions of a model, or of its file, and write it to any output."""
    if output:
        require_table_path(output)
        require_outputs([output], [model, pairs], may_replace=pairs)
    if isinstance(model, Path):
        model = read_model(model)
        progress.say(f"Model: {model.summary.method}, trained on {model.summary.task}")
    table = read_table(pairs, layout, ("user", "item"), [feature.name for feature in model.features])
    table.require_free("prediction", "known")
    predictions = model.predict(table)
    if output:
        write_extended(output, table, predictions._asdict())
    return extended(table, predictions._asdict())
