"""A ranking problem, the settings for solving it, and what a solver returns."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..core import progress
from ..core.arrays import Floats, Ints
from ..core.errors import look_up, require
from .policy import Policy
from .relevance import Block, Relevance

CURVES: dict[str, Callable[[Floats], Floats]] = {
    "inverse": lambda position: 1 / position,
    "log": lambda position: 1 / np.log2(position + 1),
    "exp": lambda position: np.exp(1 - position),
}

_VALUES_PER_BLOCK = 1 << 18


def exposure_curve(name: str, positions: int) -> Floats:
    """Return `e`: the attention that each position gets."""
    require(positions >= 1, "--positions must be at least 1.")
    return look_up(CURVES, name, "exposure curve")(np.arange(1.0, positions + 1))


@dataclass(frozen=True)
class Market:
    relevance: Relevance
    exposure: Floats
    truth: Relevance | None = None
    """The relevance that outcomes are measured on, where solvers see only a noisy copy."""

    @property
    def users(self) -> int:
        return self.relevance.shape[0]

    @property
    def items(self) -> int:
        return self.relevance.shape[1]

    @property
    def positions(self) -> int:
        return len(self.exposure)

    def take(self, users: Ints) -> "Market":
        return replace(self, relevance=self.relevance.take(users), truth=self.truth and self.truth.take(users))

    def pieces(self) -> Iterator[tuple[Ints, "Market"]]:
        """Yield runs of users small enough to read at once, each with its part of the market."""
        for users in self.runs(self.relevance.pairs // _VALUES_PER_BLOCK):
            progress.beat()
            yield users, self.take(users)

    def blocks(self) -> Iterator[Block]:
        return (piece.relevance.read() for _, piece in self.pieces())

    def runs(self, count: int) -> list[Ints]:
        """Cut the users into `count` runs of nearly equal length, or one each if there are fewer."""
        return np.array_split(np.arange(self.users), max(1, min(count, self.users)))

    @property
    def shard_count(self) -> int:
        """How many parts run side by side. The size alone decides, so that no result depends on cores.

        A shard needs many users for its share of each item's impact to be typical, or rounds multiply.
        Past 32 shards, each call's overhead counts too, so they grow before there are more.
        """
        most = max(min(32, self.users // 2000), self.users // 50_000, 1)
        return 1 << (most.bit_length() - 1)

    def shards(self) -> list["Market"]:
        return [self.take(users) for users in self.runs(self.shard_count)]


@dataclass(frozen=True)
class Options:
    tol: float = 1e-4
    max_iter: int | None = None
    eps: float = 1.0
    keep_utility: float | None = None

    def __post_init__(self) -> None:
        require(0 < self.tol < math.inf, "--tol must be a finite number above 0.")
        require(self.max_iter is None or self.max_iter >= 1, "--max-iter must be at least 1.")
        require(0 < self.eps < math.inf, "--eps must be a finite number above 0.")
        require(self.keep_utility is None or 0 <= self.keep_utility <= 1, "--keep-utility must be from 0 to 1.")


@dataclass(frozen=True)
class Solution:
    policy: Policy
    converged: bool = True
    iterations: int = 0
    upper_bound: float = math.inf
    """A bound on the optimum that the solver proved on its way."""
    history: tuple[float, ...] = ()
    """The objective after each iteration."""
    excess_exposure: float | None = None
    """For `exposure-fair`, the share of all exposure that goes to items beyond their due."""
