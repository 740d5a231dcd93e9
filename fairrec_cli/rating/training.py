"""Training options as users give them, their defaults, and the grid of settings that they make."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np

from ..data.task import Task
from ..papers.published import PAPER_ETA, PAPER_METHODS, TABLE_1
from ..runtime.arrays import Ints
from ..runtime.errors import look_up
from ..runtime.limits import require_memory
from ..runtime.spelling import setting
from .events import Events
from .factorisation import parameter_count
from .methods import METHODS, Method, Settings, train

_LEARNING_RATE = 0.04
_SMALL, _LARGE = 200_000, 2_000_000
_RIDGE = 15
"""`reg·ratings/P`, the pull on each parameter. At their authors' settings, ML1M has 13 and Sushi 16."""
_TUNING_FACTORS = (3, 7, 15, 31)
_TUNING_RIDGES = (7.5, 15, 22, 30)


@dataclass(frozen=True)
class Training:
    """Whatever is empty takes its default. Several values make a grid or, with `tune`, the candidates."""

    factors: Sequence[int] = ()
    reg: Sequence[float] = ()
    eta: Sequence[float] = ()
    strength: Sequence[float] = ()
    epochs: int | None = None
    learning_rate: float | None = None
    tune: bool = False
    clip: bool = False


def spell_methods(asked: Sequence[str]) -> tuple[str, ...]:
    """With none, the paper's three."""
    return tuple(METHODS if "all" in asked else dict.fromkeys(asked or PAPER_METHODS))


def grid(task: Task, methods: Sequence[str], training: Training) -> list[Settings]:
    """Return every distinct combination, leaving out what makes no difference to a method."""
    epochs = (60 if len(task) < _SMALL else 30) if training.epochs is None else training.epochs
    rate = _LEARNING_RATE if training.learning_rate is None else training.learning_rate
    sizes = _sizes(task, training)
    settings = []
    for name in methods:
        method = look_up(METHODS, name, "method")
        for (factors, reg), eta, strength in product(sizes, training.eta or [PAPER_ETA], training.strength or [1]):
            one = Settings(name, factors, reg, float(eta), float(strength), epochs, float(rate), training.clip)
            settings.append(_relevant(one, method, sizes if training.tune else ()))
    return list(dict.fromkeys(settings))


def _relevant(settings: Settings, method: Method, candidates: Sequence[tuple[int, float]]) -> Settings:
    if candidates:
        settings = replace(settings, factors=0, reg=0.0, candidates=tuple(candidates))
    eta, strength = settings.eta if method.penalty else 0.0, settings.strength if method.transform else 1.0
    return replace(settings, eta=eta, strength=strength)


def _sizes(task: Task, training: Training) -> list[tuple[int, float]]:
    """Return the (factors, reg) to try: the paper's for its data sets, or else ones that suit the size."""

    def reg_for(factors: int, ridge: float) -> float:
        count = parameter_count(len(task.user_ids), len(task.item_ids), factors)
        return float(f"{ridge * count / len(task):.2g}")

    paper = None if training.tune else TABLE_1.get(task.source)
    usual = paper.factors if paper else 5 if len(task) < _SMALL else 15 if len(task) < _LARGE else 20
    ridges = _TUNING_RIDGES if training.tune else (_RIDGE,)
    return [
        (int(factors), float(reg))
        for factors in training.factors or (_TUNING_FACTORS if training.tune else [usual])
        for reg in training.reg or ([paper.reg] if paper else [reg_for(factors, ridge) for ridge in ridges])
    ]


def shuffled_events(task: Task, seed: int) -> tuple[Events, Ints]:
    """Return the task's events in the seed's order, and the row that each came from."""
    rows = task.shuffled(seed)
    sizes = len(task.user_ids), len(task.item_ids), len(task.group_names)
    return Events(task.user, task.item, task.group, task.rating, *sizes).take(rows), rows


def require_room(task: Task, settings: Sequence[Settings], at_once: int) -> None:
    """Refuse training whose tables and copies of the ratings would not fit."""

    def table_bytes(one: Settings) -> int:
        factors = max([one.factors, *(factors for factors, _ in one.candidates)])
        models = len(task.group_names) if one.fit.per_group else 2
        return 4 * (models + 1) * (factors + 10) * (len(task.user_ids) + len(task.item_ids))

    needed = at_once * (max(map(table_bytes, settings)) + 60 * len(task)) + 60 * len(task)
    require_memory(needed, f"Training on {task.name!r}", f"Lower {setting('factors')} or {setting('jobs')}.")


@cache
def warm_up() -> None:
    """Load or compile the kernels, so that no record counts that time."""
    index = np.zeros(2, np.int32)
    events = Events(index, index, np.zeros(2, np.uint8), np.zeros(2), 1, 1, 1)
    next(train(events, [Settings("shared", 1, 1, 0, 1, 1, _LEARNING_RATE)], 0))
