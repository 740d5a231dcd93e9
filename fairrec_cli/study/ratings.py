"""Run rating methods, ours and plug-ins, on one seed's folds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ..data.ratings import rating_columns
from ..data.records import Params, RecordStore
from ..data.task import RatingTask
from ..papers.published import task_label
from ..rating.cross_validation import external_record, run_and_store
from ..rating.folds import Split
from ..rating.methods import Choices, TrainingSettings
from ..rating.model import FittedModel, fit_model
from ..rating.record import warn_of_constants
from ..runtime import notices
from ..runtime.arrays import Floats
from ..runtime.errors import FairrecError
from ..runtime.hashing import fingerprint
from ..runtime.pool import InTurn
from ..tables.columns import Layout
from .plug_ins import PlugIn, call_hook
from .record import Measured, StudyTerms

if TYPE_CHECKING:
    import pandas as pd

_FIGURES = ("mae", "rmse", "ks", "ks_floor", "cdf_area")
_WORSE_THAN_THE_MEAN = 1.1
_PAIR = ["user", "item"]


@dataclass(frozen=True)
class StudyFolds:
    """One seed's folds of a task. See `StudyData`."""

    task: RatingTask
    folds: int
    seed: int
    choices: Choices
    """The settings of the `shared` model that plug-ins are given."""
    public_model: Callable[[FittedModel], object]
    """Makes the library's `Model` of that."""

    @property
    def name(self) -> str:
        return self.task.name

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.task.fingerprint, repr((self.folds, sorted(self.choices.items()))))

    @property
    def terms(self) -> StudyTerms:
        task = self.task
        conditions = (
            f"Predictions of the {len(task):,} ratings of {task.name}, in {self.folds} folds, and how far they depend "
            f"on {task.sensitive}."
        )
        return StudyTerms("predictions", "mae", "ks", ("ks_floor",), None, conditions)

    def split(self) -> Split:
        """Deal the folds, or refuse to."""
        return Split(self.task, self.folds, self.seed, task_label(self.task))

    def run(self, how: TrainingSettings | PlugIn, knobs: Params) -> Measured:
        split, columns = self.split(), rating_columns(self.task)
        if isinstance(how, PlugIn):
            ratings = pa.table(columns).to_pandas()
            predictions = self._run_plug_in(how, knobs, split, ratings)
            record = external_record(split, ratings[_PAIR].assign(prediction=predictions), "its predictions", Layout())
        else:
            ((record, of_events),) = run_and_store(split, [how], InTurn(), RecordStore(), resume=False)
            assert of_events is not None
            predictions = split.in_task_order(of_events)
        warn_of_constants([record])
        if record.rmse > _WORSE_THAN_THE_MEAN * (spread := float(self.task.rating.std())):
            notices.warn(
                "worse-than-the-mean",
                f"Its RMSE is {record.rmse:.3g}, where always predicting the mean rating gives {spread:.3g}. Check "
                "that its predictions are in the order of `test`, and on the ratings' scale.",
            )
        rows = pa.table(columns | {"fold": split.fold, "prediction": predictions})
        resampled = {key: record.resampled(key) for key in self.terms.compared}
        return Measured({key: getattr(record, key) for key in _FIGURES}, resampled, rows)

    def _run_plug_in(self, plug_in: PlugIn, knobs: Params, split: Split, ratings: "pd.DataFrame") -> Floats:
        """The plug-in starts afresh for each fold, so it cannot remember a rating that it is later to predict."""
        predictions = np.empty(len(ratings))
        for fold in range(1, self.folds + 1):
            is_held_out = split.fold == fold
            train = ratings[~is_held_out].reset_index(drop=True)
            test = ratings[is_held_out].drop(columns="rating").reset_index(drop=True)
            model = fit_model(self.task, "shared", self.choices, self.seed, split.data, (fold, self.folds))
            # Every fold has a few unknown pairs, of which the model need not warn.
            with plug_in.loaded(self.seed) as function, notices.holding_back():
                arguments = train, (given := test.copy()), self.public_model(model)
                returned = call_hook(function, arguments, knobs, {"seed": lambda: self.seed})
            if np.ndim(returned) == 1 and not given.filter(_PAIR).equals(test[_PAIR]):
                raise FairrecError("It changed the rows of `test`, so its predictions could be in either order.")
            predictions[is_held_out] = _predictions_for(test, returned)
        return predictions


def _predictions_for(test: "pd.DataFrame", returned: Any) -> Floats:
    """Return a number for each of the rows. A table is matched with them by its pairs, and a Series by its index."""
    import pandas as pd

    if isinstance(returned, pd.DataFrame):
        if not {*_PAIR, "prediction"} <= set(returned.columns):
            raise FairrecError("It must return a number for each row of `test`, or a table of user, item, prediction.")
        index = pd.MultiIndex.from_frame(returned[_PAIR].astype(str))
        returned, labels = returned["prediction"].set_axis(index), pd.MultiIndex.from_frame(test[_PAIR])
    else:
        labels = test.index  # type: ignore[assignment]
    if np.shape(returned) != (len(test),):
        raise FairrecError(f"It returned the shape {np.shape(returned)}, for the {len(test):,} rows of `test`.")
    if isinstance(returned, pd.Series):
        if not labels.isin(returned.index).all():
            raise FairrecError("What it returned has other pairs than `test`, or another index.")
        returned = returned.reindex(labels)
    predictions = np.asarray(returned, float)
    if not (is_finite := np.isfinite(predictions)).all():
        user, item = test[_PAIR].iloc[int(is_finite.argmin())]
        raise FairrecError(
            f"{(~is_finite).sum():,} predictions are not finite, such as that for user {user!r} and item {item!r}."
        )
    return predictions
