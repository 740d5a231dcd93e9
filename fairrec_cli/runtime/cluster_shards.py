"""Shards that stay on Dask's workers, and are rebuilt if a worker is lost or retired.

A shard is changed in place, so Dask cannot rebuild it, and the scheduler keeps no history of it. The client does: it
holds each shard's last checkpoint and the calls since. Calls are deterministic, so making them again on another worker
gives the same shard.
"""

import pickle
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from . import errors, notices
from .pool import Each, arguments_for

if TYPE_CHECKING:
    from distributed import Client

Result = TypeVar("Result")

_JOURNAL_BYTES = 1 << 28
"""Once the calls since the last checkpoint take this much of the client's memory, it fetches a new checkpoint."""
_ATTEMPTS = 4


class OutOfStepError(Exception):
    """A worker's copy of a shard has missed a call, as when Dask moved it to disk in the middle of one."""


@dataclass
class _Copy:
    """A shard on a worker, with the number of calls that it has had since the checkpoint."""

    state: object
    calls_made: int | None = 0


@dataclass
class _Home:
    """Where the client last put a shard, and how many calls it has had there."""

    worker: str
    copy: Any
    calls_made: int = 0


class PlacedOnCluster:
    """Dask's implementation of `pool.Placed`.

    Args:
        client: The connection to the scheduler.
        states: The shards as they start.
        submit: Starts a task, as `Client.submit` does.
        wait: Returns once all of some futures, each given with its worker, have finished or have been lost.
    """

    def __init__(
        self,
        client: "Client",
        states: Sequence[object],
        submit: Callable[..., Any],
        wait: Callable[[Mapping[Any, str]], object],
    ) -> None:
        self._client, self._submit, self._wait = client, submit, wait
        self._checkpoints = list(states)
        self._journal: list[list[bytes]] = []
        """Each call since the checkpoint, pickled: once for each shard, or just once if it is the same for all."""
        self._homes: dict[int, _Home] = {}

    def __call__(self, function: Callable[..., Result], /, *arguments: Any) -> list[Result]:
        if sum(len(form) for call in self._journal for form in call) > _JOURNAL_BYTES:
            self._checkpoints = [pickle.loads(state) for state in self._call_all(pickle.dumps)]
            self._journal, self._homes = [], {}
        return self._call_all(function, *arguments)

    def _call_all(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        import cloudpickle
        from distributed import KilledWorker

        forms = len(self._checkpoints) if any(isinstance(one, Each) for one in arguments) else 1
        self._journal.append([cloudpickle.dumps((function, arguments_for(shard, arguments))) for shard in range(forms)])
        results: dict[int, Result] = {}
        for attempt in range(_ATTEMPTS):
            running = {shard: self._catch_up(shard) for shard in range(len(self._checkpoints)) if shard not in results}
            self._wait({future: self._homes[shard].worker for shard, future in running.items()})
            for shard, future in running.items():
                try:
                    results[shard] = future.result()
                except (CancelledError, KilledWorker, OutOfStepError):
                    del self._homes[shard]
            if len(results) == len(self._checkpoints):
                return [results[shard] for shard in sorted(results)]
            if not attempt:
                notices.warn("worker-lost", "The cluster lost part of this job, which is being worked out again.")
        raise CancelledError

    def _catch_up(self, shard: int) -> Any:
        """Start the calls that a shard has not had yet, placing it first if it has no home."""
        if shard not in self._homes:
            self._homes[shard] = self._place(shard)
        home = self._homes[shard]
        missed = [call[shard % len(call)] for call in self._journal[home.calls_made :]]
        calls = _Calls(home.calls_made, missed, errors.spelling.get())
        home.calls_made = len(self._journal)
        return self._submit(calls, home.copy, workers=[home.worker])

    def _place(self, shard: int) -> _Home:
        """Send a shard's checkpoint to its worker, or to the next if that one is on its way out."""
        for attempt in range(_ATTEMPTS):
            self._wait({})
            workers = sorted(self._client.nthreads())
            worker = workers[(shard + attempt) % len(workers)]
            with suppress(KeyError, OSError):
                (copy,) = self._client.scatter([_Copy(self._checkpoints[shard])], workers=[worker], hash=False)
                return _Home(worker, copy)
        raise CancelledError


class _Calls:
    """Some calls to make on a worker's copy of a shard. Calling this makes them, and returns the last one's result."""

    def __init__(self, calls_before: int, calls: list[bytes], spelling: errors.Spelling) -> None:
        self.calls_before, self.calls, self.spelling = calls_before, calls, spelling

    def __call__(self, copy: _Copy) -> object:
        if copy.calls_made != self.calls_before:
            raise OutOfStepError
        errors.spelling.set(self.spelling)
        copy.calls_made, result = None, None
        for call in self.calls:
            function, arguments = pickle.loads(call)
            result = function(copy.state, *arguments)
        copy.calls_made = self.calls_before + len(self.calls)
        return result
