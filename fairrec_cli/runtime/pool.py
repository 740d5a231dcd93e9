"""The seam between work and where it runs. Threads implement it here, and Dask in `cluster`."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial, reduce
from itertools import islice
from threading import Event
from typing import Any, Protocol, TypeVar, cast

import proclimits
import psutil

from . import progress
from .errors import require, setting

Data = TypeVar("Data")
Job = TypeVar("Job")
Result = TypeVar("Result")
Sums = TypeVar("Sums", bound=tuple[Any, ...])


@dataclass(frozen=True)
class Each:
    """An argument of which every placed state gets its own value, and is sent no other."""

    values: Sequence[Any]


def arguments_for(state: int, arguments: Sequence[Any]) -> list[Any]:
    """Return the arguments of a call as the state at this place gets them."""
    return [one.values[state] if isinstance(one, Each) else one for one in arguments]


class Placed(Protocol):
    """States that stay where they were placed."""

    def __call__(self, function: Callable[..., Result], /, *arguments: Any) -> list[Result]:
        """Return `function(state, *arguments)` for every state, in order.

        It may change the state, but in the same way each time, as a lost state is rebuilt by repeating the calls.
        """


class Pool(Protocol):
    """Somewhere to run work. No result may depend on which pool it is."""

    workers: int

    def map(
        self, function: Callable[[Data, Job], Result], data: Data, jobs: Sequence[Job]
    ) -> Iterator[tuple[Job, Result]]:
        """Yield each job with `function(data, job)` as it finishes. `data` goes to each worker once."""

    def place(self, states: Sequence[object]) -> Placed:
        """Place the states on the workers."""

    def ask_each(self, question: Callable[[], Result]) -> dict[str, Result]:
        """Return the answer of each worker that is in another process, by its address."""
        return {}


class Threads(Pool):
    """A pool of threads in this process. Use it as a context manager."""

    def __init__(self, jobs: int | None = None) -> None:
        require(jobs is None or jobs >= 1, f"{setting('jobs')} must be at least 1.")
        self.workers = jobs or cores()
        self._executor = ThreadPoolExecutor(self.workers)
        self._stop = Event()
        self._undo = ExitStack()

    def __enter__(self) -> "Threads":
        import pyarrow as pa

        # Arrow reads tables on threads of its own, which must not outnumber the jobs either.
        self._undo.callback(pa.set_cpu_count, pa.cpu_count())
        pa.set_cpu_count(min(self.workers, pa.cpu_count()))
        return self

    def __exit__(self, *error: object) -> None:
        self._stop.set()
        self._undo.close()
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        context = copy_context()
        context.run(progress.stop_signal.set, self._stop)
        return self._executor.submit(context.run, partial(function, *arguments))

    def map(
        self, function: Callable[[Data, Job], Result], data: Data, jobs: Sequence[Job]
    ) -> Iterator[tuple[Job, Result]]:
        # A job starts only once the last result is dealt with, so the caller's work counts as a thread.
        waiting = iter(jobs)
        running = {self._submit(function, data, job): job for job in islice(waiting, self.workers)}
        while running:
            future = next(as_completed(running))
            yield running.pop(future), future.result()
            running |= {self._submit(function, data, job): job for job in islice(waiting, 1)}

    def place(self, states: Sequence[object]) -> Placed:
        def call(function: Callable[..., Result], /, *arguments: Any) -> list[Result]:
            if len(states) == 1:
                return [function(states[0], *arguments_for(0, arguments))]
            futures = [self._submit(function, state, *arguments_for(n, arguments)) for n, state in enumerate(states)]
            return [future.result() for future in futures]

        return call


class InTurn(Pool):
    """Does all the work in the calling thread. It is the pool of a job that itself runs on a pool."""

    workers = 1

    def map(
        self, function: Callable[[Data, Job], Result], data: Data, jobs: Sequence[Job]
    ) -> Iterator[tuple[Job, Result]]:
        return ((job, function(data, job)) for job in jobs)

    def place(self, states: Sequence[object]) -> Placed:
        def call(function: Callable[..., Result], /, *arguments: Any) -> list[Result]:
            return [function(state, *arguments_for(n, arguments)) for n, state in enumerate(states)]

        return call


def map_in_order(pool: Pool, function: Callable[[Data, Job], Result], data: Data, jobs: Sequence[Job]) -> list[Result]:
    """Return `function(data, job)` for every job, in the jobs' order."""
    results = {}
    for (place, _), result in pool.map(partial(_numbered, function), data, list(enumerate(jobs))):
        results[place] = result
        progress.advance()
    return [results[place] for place in range(len(jobs))]


def fold_in_order(
    pool: Pool,
    combine: Callable[[Result, Result], Result],
    function: Callable[[Data, Job], Result],
    data: Data,
    jobs: Sequence[Job],
) -> Result:
    """As `map_in_order`, but combine each result with those before it as soon as they are there, so few are held."""

    def in_order() -> Iterator[Result]:
        early, due = {}, 0
        for (place, _), result in pool.map(partial(_numbered, function), data, list(enumerate(jobs))):
            early[place] = result
            progress.advance()
            while due in early:
                yield early.pop(due)
                due += 1

    return reduce(combine, in_order())


def add_each(first: Sums, second: Sums) -> Sums:
    """Add up two tuples of results, entry by entry, as a fold may. None counts as nothing."""
    pairs = zip(first, second, strict=True)
    sums = [other if one is None else one if other is None else one + other for one, other in pairs]
    return cast(Sums, getattr(first, "_make", tuple)(sums))


def _numbered(function: Callable[[Data, Job], Result], data: Data, job: tuple[int, Job]) -> Result:
    return function(data, job[1])


def all_at_once(pool: Pool, calls: Sequence[Callable[[], Result]]) -> list[Result]:
    """Make some unrelated calls at once, and return their results in order. The first one's error is raised first."""
    return pool.place(calls)(operator.call)


def cores() -> int:
    """Return the number of cores that this process may use, which its container's quota may lower."""
    process = psutil.Process()
    allowed = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1
    return min(allowed, math.ceil(proclimits.get_cpu_limit() or allowed))
