"""A real scheduler and worker processes, on loopback."""

import os
import signal
import socket
import sys

import distributed
import pytest

from fairrec_cli.runtime import progress
from tests.samples import figures, run_process

RUN = "run --method ldt --method quantile --method mutual-information --reg 1 --epochs 20"
RANK = "rank --market --users 8100 --items 12 --positions 3 --method block-ascent --tol 1e-5"


@pytest.fixture
def cluster():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 60}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


def kill_a_worker_at(monkeypatch, cluster, is_time):
    """Kill one worker process at the first step of progress that `is_time` accepts."""
    victims, beat = [next(iter(cluster.run(os.getpid).values()))], progress.advance

    def beat_and_kill(status="", steps=0):
        if victims and steps and is_time(status):
            os.kill(victims.pop(), signal.SIGKILL)
        beat(status, steps)

    monkeypatch.setattr(progress, "advance", beat_and_kill)
    return victims


def test_the_figures_equal_those_from_threads(fairrec, prepared, cluster):
    fairrec("train --method ldt --output model")
    for line in (RUN, f"{RANK} --keep-utility 0.9 --lists l.csv", "rank --model model --method all --positions 3"):
        assert figures(fairrec.json(f"{line} --scheduler {cluster.scheduler.address}")) == figures(fairrec.json(line))
    assert all(cluster.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_a_worker_killed_during_run_changes_nothing(fairrec, prepared, cluster, monkeypatch):
    expected = figures(fairrec.json(RUN))
    victims = kill_a_worker_at(monkeypatch, cluster, lambda status: True)
    assert figures(fairrec.json(f"{RUN} --scheduler {cluster.scheduler.address}")) == expected
    assert not victims


def test_a_worker_killed_during_rank_ends_clearly_and_stores_nothing(fairrec, cluster, monkeypatch):
    fairrec(f"{RANK} --workspace threads")
    kill_a_worker_at(monkeypatch, cluster, lambda status: status.startswith("gap"))
    assert "lost a worker" in fairrec.error(f"{RANK} --scheduler {cluster.scheduler.address}")
    assert fairrec.json("report") == []


def test_local_starts_a_cluster(fairrec, prepared):
    result = run_process("run", "--method", "shared", "--scheduler", "local", "--jobs", "2", "--quiet")
    assert (result.returncode, result.stderr) == (0, "")
    assert figures(fairrec.json("report")) == figures(fairrec.json("run --method shared"))


def test_a_missing_scheduler_is_a_clear_error(fairrec, prepared, monkeypatch):
    monkeypatch.setattr("fairrec_cli.runtime.cluster._PATIENCE_SECONDS", 0.5)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert "No Dask scheduler answers" in fairrec.error(f"run --scheduler 127.0.0.1:{unused.getsockname()[1]}")


def test_without_the_extra_the_message_says_what_to_install(fairrec, prepared, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "[cluster]" in fairrec.error("run --scheduler local")
