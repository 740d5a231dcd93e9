"""How hot loops are compiled: cached on disk, and free of the GIL so that threads run side by side.

Every user's first run compiles the kernels that it meets. That is quickest for a `bare_kernel` made of helpers and
plain loops: each use of `np.empty`, an array expression or a slice assignment has Numba compile a function of its own.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from .kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

_REORDERED_SUMS = {"reassoc", "contract", "nsz", "arcp", "afn"}


def _compile(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    # Beside a read-only package Numba caches in the user's folder. With neither, each process compiles.
    with suppress(RuntimeError):
        dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def bare_kernel(function: Function) -> Function:
    """Compile a kernel that neither allocates nor returns an array: its caller passes the arrays to fill."""
    return _compile(function, _nrt=False)


def vector_kernel(function: Function) -> Function:
    """Compile with leave to reorder sums, so that loops vectorise. NaN and infinity keep their meaning."""
    return _compile(function, fastmath=_REORDERED_SUMS)


def helper(function: Function) -> Function:
    """Let kernels call a small function in their inner loops, with their arithmetic. From Python it runs as written.

    Its arrays are not reference-counted, which would cost more than its work. So it may neither allocate
    nor return an array.
    """
    return cast(Function, register_jitable(_nrt=False, forceinline=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """Paste a function into each caller. Unlike a helper, it may return views of arrays."""
    return _compile(function, inline="always")


def bound(kernel: Callable[..., Any], *fixed: Any, like: tuple[Any, ...]) -> Callable[..., Any]:
    """Compile a kernel now, and return it with its first arguments fixed. Later ones must have the types of `like`.

    Those are not checked, as telling the types of a tuple of arrays takes longer than a short kernel runs.
    """
    return partial(_entry_point(kernel, tuple(map(numba.typeof, (*fixed, *like)))), *fixed)


@cache
def _entry_point(kernel: Any, signature: tuple[Any, ...]) -> Any:
    """Asking Numba again would wait for whatever another thread is compiling."""
    return kernel.compile(signature)


Result = TypeVar("Result")


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    """Return what some work gives, and the seconds that it took while Numba's compiler was idle."""
    compiling: list[float] = []
    started = time.perf_counter()
    with event.install_timer("numba:compiler_lock", compiling.append):
        result = work()
    return result, max(time.perf_counter() - started - sum(compiling), 0.0)
