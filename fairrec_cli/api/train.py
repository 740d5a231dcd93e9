"""Train a model, save it, and predict with it."""

from os import PathLike
from typing import Unpack

import pandas as pd

from ..rating.model import FittedModel, fit_model, read_model, save_model
from ..tables.columns import Layout
from ..tables.reading import Source
from .keywords import LayoutKeywords, TrainingKeywords, as_frame, training_from
from .prepare import Task


class Model:
    """A trained method. Get one from `train` or `load_model`."""

    def __init__(self, model: FittedModel) -> None:
        self._model = model

    def __repr__(self) -> str:
        return f"<Model {self._model.about['method']} of {self._model.about['task']!r}>"

    def predict(self, pairs: Source, **layout: Unpack[LayoutKeywords]) -> pd.DataFrame:
        """Return the table of pairs with `prediction` and `known` added."""
        result = as_frame([self._model.predict(pairs, Layout(**layout))])
        if isinstance(pairs, pd.DataFrame):
            return pairs.assign(prediction=result["prediction"].to_numpy(), known=result["known"].to_numpy())
        return result

    def save(self, path: str | PathLike[str]) -> None:
        save_model(self._model, path)


def train(task: Task, method: str, *, seed: int = 0, **training: Unpack[TrainingKeywords]) -> Model:
    """Train one method on all of the task's ratings."""
    return Model(fit_model(task._task, method, training_from(training), seed))


def load_model(path: str | PathLike[str]) -> Model:
    """Open a model that `Model.save` or `fairrec train` wrote."""
    return Model(read_model(path))
