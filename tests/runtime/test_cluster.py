"""A real scheduler and worker processes, on loopback."""

import filecmp
import itertools
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import distributed
import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from fairrec_cli.runtime import progress
from fairrec_cli.runtime.cluster import Cluster
from tests.samples import COMMAND, figures, run_process

RUN = "run --method ldt --method quantile --method mutual-information --reg 1 --epochs 20"
RANK = "rank --market --users 8100 --items 12 --positions 3 --method block-ascent --tol 1e-9 --max-iter 10"
"""Four shards. Ten rounds show all that more would."""
RULES = {"each_list": [{"per": "shop", "at_most": 1}], "overall": [{"where": {"shop": 5}, "at_least": "30%"}]}


def kill_a_worker_at(monkeypatch, cluster, is_time):
    """Kill one worker process at the first step of progress that `is_time` accepts."""
    victims, beat = [next(iter(cluster.run(os.getpid).values()))], progress.advance

    def beat_and_kill(status="", steps=0):
        if victims and steps and is_time(status):
            os.kill(victims.pop(), signal.SIGKILL)
        beat(status, steps)

    monkeypatch.setattr(progress, "advance", beat_and_kill)
    return victims


def shop_of(users):
    """Return scores, and the keywords that say what is known of their users and items."""
    random = np.random.default_rng(0)
    scores = random.random((users, 12)) * np.linspace(0.5, 1, 12)
    user, item = np.nonzero(random.random(scores.shape) < scores / 10)
    known = {"user": range(users), "gender": ["F", "M"] * (users // 2), "visits": random.geometric(0.3, users) - 1}
    return scores, {
        "item_attributes": pd.DataFrame({"item": range(12), "shop": np.arange(12) // 2}),
        "user_attributes": pd.DataFrame(known),
        "held_out": pd.DataFrame({"user": user, "item": item}),
        "sensitive": "gender",
        "positions": 3,
    }


@pytest.mark.parametrize("policy", [None, "policy.parquet"], ids=["whole lists", "policy"])
def test_the_general_solver_gives_the_figures_of_threads_and_its_ranking_outlasts_the_cluster(policy):
    scores, options = shop_of(4100)  # two shards
    options |= {"provider": "shop", "welfare": "gini", "policy": policy}
    on_threads = fr.rank(scores, **options)
    lists = on_threads.lists()
    on_cluster = fr.rank(scores, **options, scheduler="local", jobs=1)  # it closes its cluster before it returns
    assert figures(on_cluster.records) == figures(on_threads.records) and on_cluster.record["iterations"] > 0
    assert on_cluster.record["problem"]["whole_lists"] == (policy is None)
    pd.testing.assert_frame_equal(on_cluster.lists(), lists)
    pd.testing.assert_frame_equal(on_cluster.policy(), on_threads.policy())
    assert figures(on_cluster.evaluate(lists)) == figures(on_threads.evaluate(lists))
    request = list(map(str, range(12))), scores[0]
    assert on_cluster.ranker().rank(*request) == on_threads.ranker().rank(*request)


@pytest.mark.parametrize(
    ("settings", "outputs", "whole_lists"),
    [
        ({"weight": "visits"}, ["lists"], True),
        ({"weight": "visits", "provider": "shop", "welfare": "independence"}, ["lists", "policy"], True),
        ({"weight": "visits", "provider": "shop", "welfare": "gini"}, ["policy"], False),
        ({"keep_utility": 0.99, "keep_each": 0}, ["policy"], False),
        ({"keep_utility": 0}, ["lists", "policy"], False),
        ({"weight": "visits", "provider": "shop", "welfare": "gini", "rules": RULES, "max_iter": 200}, ["lists"], True),
    ],
    ids=["weighted lists", "both", "weighted policy", "the paper's under a floor", "the paper's, drawn", "rules"],
)
def test_four_shards_on_a_cluster_write_the_files_of_threads(cluster, monkeypatch, settings, outputs, whole_lists):
    scores, options = shop_of(8100)
    options |= {"max_iter": 30} | settings
    placed, place = [], Cluster.place
    monkeypatch.setattr(Cluster, "place", lambda pool, states: placed.append(len(states)) or place(pool, states))
    on_threads, on_cluster = (
        fr.rank(scores, **options, **{name: f"{name}-{where}.csv" for name in outputs}, scheduler=scheduler)
        for where, scheduler in (("threads", None), ("cluster", cluster.scheduler.address))
    )
    record = on_cluster.record
    assert placed == [4] and record["problem"]["whole_lists"] == whole_lists and record["utility_kept"] < 1
    assert figures(on_cluster.records) == figures(on_threads.records)
    assert all(filecmp.cmp(f"{name}-cluster.csv", f"{name}-threads.csv", shallow=False) for name in outputs)


def test_an_encrypted_address_without_certificates_names_the_cause(fairrec, prepared):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert "certificates" in fairrec.error(f"run --scheduler tls://127.0.0.1:{unused.getsockname()[1]}")


def test_a_script_without_a_main_guard_is_told_so():
    Path("script.py").write_text("import fairrec_cli, numpy\nfairrec_cli.rank(numpy.eye(2), scheduler='local', jobs=1)")
    ended = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, timeout=120, check=False)
    assert "FairrecError" in ended.stderr.splitlines()[-1] and "__main__" in ended.stderr.splitlines()[-1]


def test_a_missing_scheduler_is_a_clear_error(fairrec, prepared, monkeypatch):
    monkeypatch.setattr("fairrec_cli.runtime.cluster._PATIENCE_SECONDS", 0.5)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        assert address in fairrec.error(f"run --scheduler {address}")


def test_a_scheduler_of_another_version_is_told_from_a_missing_one(fairrec, prepared, cluster, monkeypatch):
    """An older scheduler does not know the argument with which later clients ask who it is."""
    monkeypatch.setitem(cluster.cluster.scheduler.handlers, "identity", lambda: {})
    assert f"=={distributed.__version__}" in fairrec.error(f"run --scheduler {cluster.scheduler.address}")


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals")
def test_ctrl_c_under_a_local_cluster_is_one_message_and_leaves_no_process(prepared):
    """A terminal sends it to the workers too. Standard error closes only once they have all ended.

    The second setting trains for minutes. With many more factors it would diverge at once, and end the run itself.
    """
    line = "run --method shared --folds 2 --epochs 20000 --factors 1 --factors 9000 --scheduler local --jobs 1 --quiet"
    with subprocess.Popen(COMMAND + line.split(), stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            while process.poll() is None and not list(Path("results").glob("*.json")):
                time.sleep(0.05)
            os.killpg(process.pid, signal.SIGINT)
            message = process.communicate(timeout=20)[1]
        finally:
            process.kill()
    assert process.returncode == 1 and "Interrupted" in message and message.count("\n") == 1, message


def test_without_the_extra_the_message_says_what_to_install(fairrec, prepared, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "[cluster]" in fairrec.error("run --scheduler local")


def test_the_figures_equal_those_from_threads(fairrec, prepared, cluster):
    fairrec("train --method ldt --output model")
    ranks = f"{RANK} --keep-utility 0.9 --lists l.csv", f"{RANK} --welfare gini --keep-each 0.9"
    for line in (RUN, *ranks, "rank --model model --method all --positions 3 --max-iter 10"):
        expected = figures(fairrec.json(line))  # this goes first, so that the workers find the kernels compiled
        assert figures(fairrec.json(f"{line} --scheduler {cluster.scheduler.address}")) == expected
    assert all(cluster.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_the_scheduler_keeps_no_history_of_the_rounds(cluster):
    def tasks():
        return cluster.run_on_scheduler(lambda dask_scheduler: set(dask_scheduler.tasks))

    earlier, on_shards = tasks(), Cluster(cluster).place([[], []])
    for number in range(40):
        on_shards(list.append, number)
    assert on_shards(sum) == [780, 780]
    assert len(tasks() - earlier) <= 8


def test_local_starts_a_cluster_in_silence_even_beside_another(fairrec, prepared, cluster):
    result = run_process("run", "--method", "shared", "--scheduler", "local", "--jobs", "1", "--quiet")
    assert (result.returncode, result.stderr) == (0, "")
    assert figures(fairrec.json("report")) == figures(fairrec.json("run --method shared"))


def test_a_worker_retired_during_rank_changes_nothing(fairrec, cluster, monkeypatch):
    expected, rounds, beat = figures(fairrec.json(RANK)), itertools.count(), progress.advance
    workers, retired = sorted(cluster.nthreads()), {}

    def beat_and_retire(status="", steps=0):
        if steps and status.startswith("gap") and next(rounds) == 5:
            retired.update(cluster.retire_workers(workers[:1], close_workers=True))
        beat(status, steps)

    monkeypatch.setattr(progress, "advance", beat_and_retire)
    try:
        assert figures(fairrec.json(f"{RANK} --scheduler {cluster.scheduler.address}")) == expected
    finally:
        cluster.cluster.scale(len(cluster.cluster.worker_spec) + 1)
    assert list(retired) == workers[:1]


def test_a_worker_killed_during_run_changes_nothing(fairrec, prepared, cluster, monkeypatch):
    expected = figures(fairrec.json(RUN))
    victims = kill_a_worker_at(monkeypatch, cluster, lambda status: True)
    assert figures(fairrec.json(f"{RUN} --scheduler {cluster.scheduler.address}")) == expected
    assert not victims


@pytest.mark.parametrize("journal_bytes", [1 << 28, 2000], ids=["from the start", "from a checkpoint"])
@pytest.mark.parametrize("line", [RANK, f"{RANK} --keep-utility 0.95 --keep-each 0.9"], ids=["policy", "whole lists"])
def test_a_worker_killed_during_rank_changes_nothing(fairrec, cluster, monkeypatch, journal_bytes, line):
    monkeypatch.setattr("fairrec_cli.runtime.cluster_shards._JOURNAL_BYTES", journal_bytes)
    expected, rounds = figures(fairrec.json(line)), itertools.count()
    victims = kill_a_worker_at(monkeypatch, cluster, lambda status: status.startswith("gap") and next(rounds) == 5)
    assert figures(fairrec.json(f"{line} --scheduler {cluster.scheduler.address}")) == expected
    assert not victims
