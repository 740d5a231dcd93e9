"""From the values that a user chose, and the defaults that suit a task, to the settings to train."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from ..data.task import Task
from ..runtime import progress
from ..runtime.errors import look_up, setting
from .factorisation import parameter_count
from .methods import METHODS
from .settings import TrainingSettings

Choices: TypeAlias = Mapping[str, float | Sequence[float] | None]
"""By keyword, the value or values chosen for a field of `TrainingSettings`, and `tune`. None is no choice."""

_DATA_SET_SIZES = {"ml1m": (7, 1.0), "flixster": (20, 30.0), "sushi": (5, 10.0)}
"""The default `factors` and `reg` on the independence paper's data sets, which are its authors' settings."""
_SMALL_TASK, _LARGE_TASK = 200_000, 2_000_000
_RIDGE = 15
"""`reg·ratings/P`, the pull on each parameter. At their authors' settings, ML1M has 13 and Sushi 16."""
_TUNING_FACTORS = (3, 7, 15, 31)
_TUNING_RIDGES = (7.5, 15, 22, 30)
_TYPES = {"eta": float, "strength": float, "epochs": int, "learning_rate": float, "clip": bool}


def grid(task: Task, methods: Sequence[str], choices: Choices) -> list[TrainingSettings]:
    """Return every distinct combination of the methods and the chosen values, with defaults for the rest.

    With `tune`, the values of `factors` and `reg` are each combination's candidates instead.
    """
    chosen = {name: values for name, kind in _TYPES.items() if (values := list(map(kind, _values(choices, name))))}
    chosen.setdefault("epochs", [60 if len(task) < _SMALL_TASK else 30])
    pairs = _factors_and_reg(task, choices)
    sizes: list[dict[str, Any]] = [{"factors": factors, "reg": reg} for factors, reg in pairs]
    if choices.get("tune"):
        sizes = [{"factors": 0, "reg": 0.0, "candidates": tuple(pairs)}]
    combinations = (
        TrainingSettings(method=method, **size, **dict(zip(chosen, values, strict=True)))
        for method, size, values in product(methods, sizes, product(*chosen.values()))
    )
    return list(dict.fromkeys(map(_without_unused, combinations)))


def warn_of_ignored(methods: Sequence[str], choices: Choices) -> None:
    """Warn of each chosen setting that makes no difference to any of the methods."""
    for name in choices:
        if _values(choices, name) and not any(look_up(METHODS, method, "method").uses(name) for method in methods):
            users = ", ".join(method for method, definition in METHODS.items() if definition.uses(name))
            progress.warn(f"{setting(name)} makes no difference to {', '.join(methods)}. It is for {users}.")


def _values(choices: Choices, name: str) -> list[Any]:
    chosen = choices.get(name)
    return [] if chosen is None else list(np.ravel(chosen).tolist())


def _without_unused(settings: TrainingSettings) -> TrainingSettings:
    """Give the settings that the method ignores their defaults, so that they make no second result."""
    unused = [name for name in _TYPES if not settings.definition.uses(name)]
    return replace(settings, **{name: getattr(TrainingSettings, name) for name in unused})


def _factors_and_reg(task: Task, choices: Choices) -> list[tuple[int, float]]:
    """Return the pairs to try. What was not chosen is the data set's default, or else suits the task's size."""
    tune = choices.get("tune")
    default = None if tune else _DATA_SET_SIZES.get(task.source)

    def usual_factors() -> Sequence[int]:
        if tune:
            return _TUNING_FACTORS
        if default:
            return [default[0]]
        return [5 if len(task) < _SMALL_TASK else 15 if len(task) < _LARGE_TASK else 20]

    def usual_regs(factors: int) -> Sequence[float]:
        if default:
            return [default[1]]
        count = parameter_count(len(task.user_ids), len(task.item_ids), factors)
        return [float(f"{ridge * count / len(task):.2g}") for ridge in (_TUNING_RIDGES if tune else [_RIDGE])]

    return [
        (int(factors), float(reg))
        for factors in _values(choices, "factors") or usual_factors()
        for reg in _values(choices, "reg") or usual_regs(factors)
    ]
