import time
from types import SimpleNamespace

import numpy as np
import proclimits
import pyarrow as pa
import pytest

from fairrec_cli.runtime import limits, progress
from fairrec_cli.runtime.hashing import scramble
from fairrec_cli.runtime.pool import Threads


def test_scramble_is_splitmix64():
    """The generator's first output for the seed 0."""
    assert scramble(np.array([0x9E3779B97F4A7C15], np.uint64))[0] == 0xE220A8397B1DCDAF


def test_a_failure_stops_the_other_threads():
    ended = []

    def work(_, job):
        if job == "fail":
            time.sleep(0.05)
            raise ValueError(job)
        try:
            for _ in range(3000):
                progress.advance()
                time.sleep(0.01)
        except progress.CancelledError:
            ended.append(job)

    with pytest.raises(ValueError, match="fail"), Threads(2) as pool:
        list(pool.map(work, None, ["slow", "fail"]))
    pool._executor.shutdown()
    assert ended == ["slow"]


def test_a_containers_quota_limits_the_threads(monkeypatch):
    monkeypatch.setattr(proclimits, "get_cpu_limit", lambda: 0.5)
    assert Threads().workers == 1


def test_a_containers_memory_limit_refuses_larger_work(fairrec, monkeypatch):
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: SimpleNamespace(limit=10**8))
    monkeypatch.setattr(limits, "machine_memory", limits.machine_memory.__wrapped__)
    assert "0.1 GB" in fairrec.error("rank --market --users 20000")


def test_arrows_threads_obey_the_jobs_while_the_pool_is_open():
    before = pa.cpu_count()
    with Threads(1):
        assert pa.cpu_count() == 1
    assert pa.cpu_count() == before
