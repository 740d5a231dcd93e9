"""A method with all its settings."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..runtime.errors import look_up, require, setting
from .methods import METHODS, Method

Params: TypeAlias = dict[str, bool | int | float | str | list[Any] | None]


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    """All that decides what is learnt, but the data and the seed. `grid` gives the defaults that depend on the data."""

    method: str
    factors: int
    """K, the number of latent factors of each user and item."""
    reg: float
    """Lambda, the weight of the ridge on biases and factors."""
    epochs: int
    """How often training visits each rating."""
    learning_rate: float = 0.04
    """The size of the first epoch's steps."""
    eta: float = 100.0
    """The weight of the independence penalty. The default is the paper's."""
    strength: float = 1.0
    """How much of the way the transform moves each prediction."""
    clip: bool = False
    """Whether predictions are kept within the rating scale."""
    candidates: tuple[tuple[int, float], ...] = ()
    """Pairs to choose from on validation data, in place of `factors` and `reg`. With none, there is no tuning."""

    def __post_init__(self) -> None:
        look_up(METHODS, self.method, "method")
        for factors, reg in ((self.factors, self.reg), *self.candidates):
            require(factors >= 0, f"{setting('factors')} cannot be negative.")
            require(0 <= reg < math.inf, f"{setting('reg')} must be a finite number, 0 or more.")
        require(0 <= self.eta < math.inf, f"{setting('eta')} must be a finite number, 0 or more.")
        require(0 <= self.strength <= 1, f"{setting('strength')} must be from 0 to 1.")
        require(self.epochs >= 1, f"{setting('epochs')} must be at least 1.")
        require(0 < self.learning_rate < math.inf, f"{setting('learning_rate')} must be a finite number above 0.")

    @property
    def definition(self) -> Method:
        return METHODS[self.method]

    @property
    def fit_key(self) -> Hashable:
        """Settings with equal keys have the same factorisation, and differ only in what follows it."""
        method = self.definition
        penalty = (method.penalty, self.eta) if method.penalty else None
        return method.per_group, penalty, self.factors, self.reg, self.candidates, self.epochs, self.learning_rate

    @property
    def params(self) -> Params:
        """The settings that bear on the method, as records show them."""
        sizes: Params = {"factors": self.factors, "reg": self.reg}
        if self.candidates:
            sizes = {"candidates": [list(candidate) for candidate in self.candidates]}
        others = ("eta", "strength", "epochs", "learning_rate", "clip")
        used = {name: getattr(self, name) for name in others if self.definition.uses(name)}
        return {**sizes, **used, "tune": bool(self.candidates)}
