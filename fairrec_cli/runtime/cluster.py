"""The pool on Dask. Workers get their data over the network, and need no shared disk."""

import logging
import signal
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing import resource_tracker
from typing import TYPE_CHECKING, Any

from . import errors
from .cluster_shards import PlacedOnCluster
from .errors import FairrecError, import_extra, setting
from .pool import Data, Job, Placed, Pool, Result, Threads, cores

if TYPE_CHECKING:
    from distributed import Client

_PATIENCE_SECONDS = 8
_LOCAL_START_SECONDS = 60
_SECONDS_BETWEEN_CHECKS = 1
_LEAST_TASKS_EACH, _MOST_JOBS_IN_A_TASK = 6, 4
"""A task costs Dask more than many a job takes, so where each worker has plenty, a few go together."""
_LOCAL_SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 1 << 29,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_MAX_": 0,
    "distributed.nanny.pre-spawn-environ.MALLOC_ARENA_MAX": 1,
}
"""By default, workers give every array's memory back to the system at once, and spend half their time getting more."""


@contextmanager
def open_pool(jobs: int | None = None, scheduler: str | None = None) -> Iterator[Pool]:
    """Yield threads, or the Dask cluster at `scheduler`, which may be `local`."""
    with Threads(jobs) as threads:
        if scheduler is None:
            yield threads
        else:
            with _connect(scheduler, jobs) as client:
                yield Cluster(client)


@contextmanager
def _connect(address: str, jobs: int | None) -> Iterator["Client"]:
    distributed = import_extra("distributed", "cluster", setting("scheduler"))
    from distributed.comm.core import CommClosedError

    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", "Sending large graph|Port 8787 is already in use")
    with ExitStack() as stack:
        try:
            target: Any = address
            if address == "local":
                with ThreadPoolExecutor(1) as apart:  # Ctrl-C must not break off the start, which Dask cannot undo
                    target = apart.submit(_start_local, stack, jobs).result()
            patience = _LOCAL_START_SECONDS if address == "local" else _PATIENCE_SECONDS
            client = stack.enter_context(distributed.Client(target, timeout=patience, set_as_default=False))
        except (ImportError, OSError, RuntimeError, TypeError, ValueError) as error:
            raise FairrecError(_why_unreachable(address, error, distributed.__version__)) from error
        try:
            yield client
        except (CancelledError, distributed.KilledWorker, CommClosedError) as error:
            raise FairrecError(
                "The cluster lost its scheduler, or worker after worker, and with it part of this job. "
                "Finished results are kept: run the command again."
            ) from error


def _start_local(stack: ExitStack, jobs: int | None) -> Any:
    """Start a cluster that `stack` will close. Its workers inherit this thread's deafness to Ctrl-C."""
    import dask
    from distributed import LocalCluster

    stack.enter_context(dask.config.set(_LOCAL_SETTINGS))
    if hasattr(signal, "pthread_sigmask"):
        resource_tracker.ensure_running()  # if it started later, it would unblock the signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    quiet: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    return stack.enter_context(LocalCluster(n_workers=jobs or cores(), threads_per_worker=1, memory_limit=0, **quiet))


def _why_unreachable(address: str, error: Exception, version: str) -> str:
    if address == "local":
        return (
            f"The local cluster did not start ({error}). Its workers import the calling script, "
            'so a script must do its work under `if __name__ == "__main__":`.'
        )
    if address.lower().startswith(("tls://", "wss://")):
        return (
            f"Cannot connect to {address} ({error}). An encrypted connection needs its certificates "
            "in Dask's configuration, under distributed.comm.tls."
        )
    if isinstance(error, ImportError | TypeError):
        return (
            f"The Dask scheduler at {address} answers, but seems to be of another version ({error}). "
            f"Install distributed=={version}, as here, on it and on its workers."
        )
    return (
        f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, "
        f"or use {setting('scheduler', 'local')}."
    )


class Cluster:
    """A pool of Dask's workers. See `pool.Pool` for what its methods do."""

    def __init__(self, client: "Client") -> None:
        self.client = client
        self._sent: tuple[object, Any] | None = None
        self._await_workers()
        self.workers = sum(client.nthreads().values())

    def map(
        self, function: Callable[[Data, Job], Result], data: Data, jobs: Sequence[Job]
    ) -> Iterator[tuple[Job, Result]]:
        if self._sent is None or self._sent[0] is not data:
            # As a task's result rather than scattered, the data can be had again if every copy is lost.
            self._sent = data, self._submit(_Constant(data))
        spelled = partial(_call_with_spelling, errors.spelling.get(), function)
        size = min(max(len(jobs) // (_LEAST_TASKS_EACH * self.workers), 1), _MOST_JOBS_IN_A_TASK)
        batches = {start: jobs[start : start + size] for start in range(0, len(jobs), size)}
        running = {self._submit(spelled, self._sent[1], one, priority=-start): one for start, one in batches.items()}
        while running:
            for future in self._finished(list(running), "FIRST_COMPLETED"):
                yield from zip(running.pop(future), future.result(), strict=True)

    def place(self, states: Sequence[object]) -> Placed:
        return PlacedOnCluster(self.client, states, self._submit, self._all_finished)

    def ask_each(self, question: Callable[[], Result]) -> dict[str, Result]:
        return dict(self.client.run(question, on_error="ignore"))

    def _all_finished(self, worker_of: Mapping[Any, str]) -> None:
        """Wait until some futures, each tied to a worker, have finished or are lost. Without any, wait for a worker."""
        if not worker_of:
            self._await_workers()
        for future, worker in worker_of.items():
            with suppress(CancelledError):
                self._finished([future], "ALL_COMPLETED", worker)

    def _submit(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        return self.client.submit(function, *arguments, key=f"fairrec-{uuid.uuid4().hex}", **options)

    def _finished(self, futures: list[Any], when: str, worker: str | None = None) -> set[Any]:
        from distributed import wait

        while True:
            try:
                with self.client.as_current():
                    return set(wait(futures, timeout=_SECONDS_BETWEEN_CHECKS, return_when=when).done)
            except TimeoutError:
                self._await_workers()
                if worker is not None and worker not in self.client.nthreads():
                    self.client.cancel(futures)  # a retired worker hands its data on, so Dask would wait for its return

    def _await_workers(self) -> None:
        try:
            self.client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
        except TimeoutError as error:
            raise FairrecError("The Dask scheduler has no workers. Start some with `dask worker ADDRESS`.") from error


def _call_with_spelling(
    spelling: errors.Spelling, function: Callable[[Data, Job], Result], data: Data, jobs: Sequence[Job]
) -> list[Result]:
    """Do some jobs on a worker, whose messages must name settings as the client's do."""
    errors.spelling.set(spelling)
    return [function(data, job) for job in jobs]


class _Constant:
    """Holds a value that Dask must not look into."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> Any:
        return self.value
