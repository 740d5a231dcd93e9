"""Training a method on events: tune it, factorise, and fit its transform."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ..data.task import RatingTask
from ..fairness import transforms
from ..fairness.transforms import ScoreMap
from ..runtime.arrays import Floats, Ints
from ..runtime.errors import setting
from ..runtime.limits import require_memory
from .events import Events
from .factorisation import Factors, factorise, predict
from .methods import TrainingSettings

INNER_FOLDS = 5
_BYTES_PER_RATING = 60


@dataclass(frozen=True)
class Predictor:
    """What training learns."""

    models: tuple[Factors, ...]
    """One for everyone, or one per group."""
    maps: tuple[ScoreMap, ...]
    """The transform, as a map per group. Without one, there are none."""
    bounds: tuple[float, float] | None
    """What predictions are clipped to, if they are."""

    def predict(self, user: Ints, item: Ints, group: Ints) -> Floats:
        """Predict each event. A user or an item of -1 is a stranger."""
        scores = transforms.apply(self.maps, predict(self.models, user, item, group), group)
        return scores.clip(*self.bounds) if self.bounds else scores


@dataclass(frozen=True)
class Trained:
    """A predictor, with the `factors` and `reg` that it was given or that tuning picked."""

    predictor: Predictor
    factors: int
    reg: float
    seconds: float
    """What this method alone would have taken, counting the work that it shared."""


def train(
    events: Events, family: Sequence[TrainingSettings], seed: int, scale: tuple[float, float] | None = None
) -> Iterator[Trained]:
    """Train each of some settings that have the same `fit_key`, doing shared work once.

    Clipping is to `scale`, or else to the range of these events, so that no other rating has any say.
    """
    started = time.perf_counter()
    tuned = _tune(events, family[0], seed)
    models = factorise(events, tuned, seed)
    bounds = scale or (float(events.rating.min()), float(events.rating.max()))
    fit_seconds = time.perf_counter() - started
    fitted: dict[str, tuple[tuple[ScoreMap, ...], float]] = {}
    for settings in family:
        if settings.method not in fitted:
            started = time.perf_counter()
            maps = _fit_transform(events, replace(tuned, method=settings.method), models, seed)
            fitted[settings.method] = maps, time.perf_counter() - started
        maps, seconds = fitted[settings.method]
        predictor = Predictor(models, transforms.weaken(maps, settings.strength), bounds if settings.clip else None)
        yield Trained(predictor, tuned.factors, tuned.reg, fit_seconds + seconds)


def _fit_transform(
    events: Events, settings: TrainingSettings, models: tuple[Factors, ...], seed: int
) -> tuple[ScoreMap, ...]:
    """Return each group's map at full strength, or none if the method has no transform."""
    method = settings.definition
    if not method.transform:
        return ()
    if method.cross_fitted:
        # Predictions on a model's own training events are spread differently from those on new ones.
        folds = min(INNER_FOLDS, len(events))
        scores = np.concatenate([_held_out(events, fold, folds, settings, seed)[0] for fold in range(folds)])
    else:
        scores = predict(models, events.user, events.item, events.group)
    return method.transform(transforms.by_group(scores, events.group, events.groups))


def _held_out(events: Events, fold: int, folds: int, settings: TrainingSettings, seed: int) -> tuple[Floats, Floats]:
    """Return the predictions and the ratings of one inner fold."""
    training, test = events.split(fold, folds)
    return predict(factorise(training, settings, seed), test.user, test.item, test.group), test.rating


def _tune(events: Events, settings: TrainingSettings, seed: int) -> TrainingSettings:
    """Return the settings with the candidate, if they have any, whose MAE is lowest on a validation fold."""

    def error(candidate: TrainingSettings) -> float:
        # The ridge is reg times the number of events. Without a fold, reg must rise to try the final fit's ridge.
        candidate = replace(candidate, reg=candidate.reg * INNER_FOLDS / (INNER_FOLDS - 1))
        scores, rating = _held_out(events, INNER_FOLDS - 1, INNER_FOLDS, candidate, seed)
        return float(np.abs(scores - rating).mean())

    candidates = [replace(settings, factors=factors, reg=reg, candidates=()) for factors, reg in settings.candidates]
    return min(candidates, key=error, default=settings)


def require_room(task: RatingTask, settings: Sequence[TrainingSettings], at_once: int) -> None:
    """Refuse training whose tables and copies of the ratings would not fit, with `at_once` fits side by side."""

    def table_bytes(one: TrainingSettings) -> int:
        factors = max([one.factors, *(factors for factors, _ in one.candidates)])
        models = len(task.group_names) if one.definition.per_group else 2
        return 4 * (models + 1) * (factors + 10) * (len(task.user_ids) + len(task.item_ids))

    rating_bytes = _BYTES_PER_RATING * len(task)
    needed = at_once * (max(map(table_bytes, settings)) + rating_bytes) + rating_bytes
    require_memory(needed, f"Training on {task.name!r}", f"Lower {setting('factors')} or {setting('jobs')}.")


@cache
def warm_up() -> None:
    """Load or compile the kernels, so that no record counts that time."""
    index = np.zeros(2, np.int32)
    events = Events(index, index, np.zeros(2, np.uint8), np.zeros(2), 1, 1, 1)
    factorise(events, TrainingSettings(method="shared", factors=1, reg=1.0, epochs=1), 0)
