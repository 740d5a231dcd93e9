"""A real scheduler and worker processes, on loopback."""

import itertools
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import distributed
import pytest

from fairrec_cli.runtime import progress
from fairrec_cli.runtime.cluster import Cluster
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


@pytest.mark.parametrize("journal_bytes", [1 << 28, 2000], ids=["from the start", "from a checkpoint"])
def test_a_worker_killed_during_rank_changes_nothing(fairrec, cluster, monkeypatch, journal_bytes):
    monkeypatch.setattr("fairrec_cli.runtime.cluster_shards._JOURNAL_BYTES", journal_bytes)
    expected, rounds = figures(fairrec.json(RANK)), itertools.count()
    victims = kill_a_worker_at(monkeypatch, cluster, lambda status: status.startswith("gap") and next(rounds) == 5)
    assert figures(fairrec.json(f"{RANK} --scheduler {cluster.scheduler.address}")) == expected
    assert not victims


def test_the_scheduler_keeps_no_history_of_the_rounds(cluster):
    on_shards = Cluster(cluster).place([[], []])
    for number in range(40):
        on_shards(list.append, number)
    assert on_shards(sum) == [780, 780]
    assert cluster.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)) <= 8


def test_an_encrypted_address_without_certificates_names_the_cause(fairrec, prepared):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert "certificates" in fairrec.error(f"run --scheduler tls://127.0.0.1:{unused.getsockname()[1]}")


def test_a_script_without_a_main_guard_is_told_so():
    Path("script.py").write_text("import fairrec_cli, numpy\nfairrec_cli.rank(numpy.eye(2), scheduler='local', jobs=1)")
    ended = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, timeout=120, check=False)
    assert "FairrecError" in ended.stderr.splitlines()[-1] and "__main__" in ended.stderr.splitlines()[-1]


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
