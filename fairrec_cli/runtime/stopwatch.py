"""Time work without the time that its kernels take to load or to compile, which only a first call pays."""

import time
from collections.abc import Callable
from typing import TypeVar

from numba.core import event

Result = TypeVar("Result")


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    """Return what some work gives, and the seconds that it took while Numba's compiler was idle."""
    compiling: list[float] = []
    started = time.perf_counter()
    with event.install_timer("numba:compiler_lock", compiling.append):
        result = work()
    return result, max(time.perf_counter() - started - sum(compiling), 0.0)
