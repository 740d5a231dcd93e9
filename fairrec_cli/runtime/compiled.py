"""How hot loops are compiled: cached on disk, and free of the GIL so that threads run side by side."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

from .kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    # Beside a read-only package Numba caches in the user's folder. With neither, each process compiles.
    with suppress(RuntimeError):
        dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile with strict floating-point arithmetic."""
    return _compile(function)


def vector_kernel(function: Function) -> Function:
    """Compile with leave to reorder sums, so that loops vectorise. NaN and infinity keep their meaning."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz", "arcp", "afn"})


def helper(function: Function) -> Function:
    """Compile a small function for kernels to call in their inner loops.

    Its arrays are not reference-counted, which would cost more than its work. So it may neither allocate
    nor return an array.
    """
    return _compile(function, _nrt=False, forceinline=True)


def inlined(function: Function) -> Function:
    """Paste a function into each caller. Unlike a helper, it may return views of arrays."""
    return _compile(function, inline="always")
