"""The pool on Dask. Workers get their data over the network, and need no shared disk."""

import logging
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from .errors import FairrecError
from .pool import Data, Job, Pool, Result, Shards, Threads, cores
from .spelling import setting

if TYPE_CHECKING:
    from distributed import Client

_PATIENCE_SECONDS = 8
_LOCAL_START_SECONDS = 60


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
    try:
        import distributed
        from distributed.comm.core import CommClosedError
    except ImportError as error:
        raise FairrecError(
            f"{setting('scheduler')} needs Dask. Install the cluster extra: "
            'pip install ".[cluster]" in the folder of fairrec.'
        ) from error
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", "Sending large graph")
    with ExitStack() as stack:
        try:
            target: Any = address
            if address == "local":
                local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
                target = distributed.LocalCluster(
                    n_workers=jobs or cores(), threads_per_worker=1, memory_limit=0, **local
                )
                stack.enter_context(target)
            patience = _LOCAL_START_SECONDS if address == "local" else _PATIENCE_SECONDS
            client = stack.enter_context(distributed.Client(target, timeout=patience, set_as_default=False))
        except (OSError, RuntimeError, ValueError) as error:
            raise FairrecError(
                f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, "
                f"or use {setting('scheduler', 'local')}."
            ) from error
        try:
            yield client
        except (CancelledError, distributed.KilledWorker, CommClosedError) as error:
            raise FairrecError(
                "The cluster lost a worker or its scheduler, and with it part of this job. "
                "Finished results are kept: run the command again."
            ) from error


class Cluster:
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
        running = {self._submit(function, self._sent[1], job, priority=-place): job for place, job in enumerate(jobs)}
        while running:
            for future in self._finished(list(running), "FIRST_COMPLETED"):
                yield running.pop(future), future.result()

    def place(self, states: Sequence[object]) -> Shards:
        """Each call passes a state on to the next. Nothing can rebuild a lost one, so its loss is an error."""
        addresses = sorted(self.client.nthreads())
        homes = [[addresses[index % len(addresses)]] for index in range(len(states))]
        held = [
            self.client.scatter([_Held(state)], workers=home, hash=False)[0]
            for state, home in zip(states, homes, strict=True)
        ]

        def call(function: Callable[..., Result], /, *arguments: Any) -> list[Result]:
            step = _Constant((function, arguments))
            results = []
            for index, home in enumerate(homes):
                near = {"workers": home, "allow_other_workers": True}
                held[index] = self._submit(_advance, held[index], step, **near)
                results.append(self._submit(_last_result, held[index], **near))
            self._finished(results, "ALL_COMPLETED")
            return list(self.client.gather(results))

        return call

    def _submit(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        return self.client.submit(function, *arguments, key=f"fairrec-{uuid.uuid4().hex}", **options)

    def _finished(self, futures: list[Any], when: str) -> set[Any]:
        from distributed import wait

        while True:
            try:
                with self.client.as_current():
                    return set(wait(futures, timeout=2, return_when=when).done)
            except TimeoutError:
                self._await_workers()

    def _await_workers(self) -> None:
        try:
            self.client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
        except TimeoutError as error:
            raise FairrecError("The Dask scheduler has no workers. Start some with `dask worker ADDRESS`.") from error


class _Constant:
    """Holds a value that Dask must not look into."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> Any:
        return self.value


class _Held:
    """A state on a worker, with the result of the last call on it."""

    def __init__(self, state: object, result: object = None) -> None:
        self.state, self.result = state, result


def _advance(held: _Held, step: _Constant) -> _Held:
    function, arguments = step()
    return _Held(held.state, function(held.state, *arguments))


def _last_result(held: _Held) -> object:
    return held.result
