"""Buckets on a real scheduler and worker processes, on loopback. No figure depends on who does the work."""

import itertools
import os
import signal
from pathlib import Path

import pandas as pd
import pytest

import fairrec_cli as fr
from fairrec_cli.runtime import progress
from fairrec_cli.tables.locations import Location
from tests.large.shops import QUICK, contents, in_buckets, sorted_lists
from tests.samples import figures

RULES = {"each_list": [{"per": "seller", "at_most": 2}], "overall": [{"where": {"tenure": "new"}, "at_least": "10%"}]}


def add_a_worker(cluster):
    wanted = len(cluster.nthreads()) + 1
    cluster.cluster.scale(len(cluster.cluster.worker_spec) + 1)
    cluster.wait_for_workers(wanted, timeout=60)


def retire_a_worker(cluster):
    cluster.retire_workers([min(cluster.nthreads())], close_workers=True)


def kill_a_worker(cluster):
    os.kill(min(cluster.run(os.getpid).values()), signal.SIGKILL)


def test_threads_and_workers_give_the_same_record_and_lists(shop, cluster):
    shop.clicks.to_parquet("clicks.parquet", index=False)
    shop.users.to_parquet("users.parquet", index=False)
    keywords = QUICK | {"rules": RULES, "weight": "visits", "sensitive": "gender", "user_attributes": "users.parquet"}
    keywords |= {"held_out": "clicks.parquet", "calibrate_on": "clicks.parquet"}
    alone = shop.rank(**keywords, lists="alone")
    for where in {"jobs": 2}, {"scheduler": cluster.scheduler.address}:
        assert figures(shop.rank(**keywords, **where)) == figures(alone)
        pd.testing.assert_frame_equal(pd.read_parquet("lists"), pd.read_parquet("alone"))


def test_workers_that_join_retire_and_die_change_no_figure(shop, cluster, monkeypatch):
    alone = shop.rank(**QUICK, lists="alone")
    events, beat, results = [add_a_worker, retire_a_worker, kill_a_worker], progress.advance, itertools.count(1)

    def beat_and_disturb(*arguments, **keywords):
        """Each result of a task is a beat, so the other tasks of its call are still under way."""
        if events and next(results) % 35 == 0:
            events.pop(0)(cluster)
        beat(*arguments, **keywords)

    monkeypatch.setattr(progress, "advance", beat_and_disturb)
    assert figures(shop.rank(**QUICK, scheduler=cluster.scheduler.address)) == figures(alone) and not events
    pd.testing.assert_frame_equal(sorted_lists(), sorted_lists("alone"))
    assert {path.name for path in Path().iterdir()} == {"alone", "lists"}


@pytest.mark.parametrize("hidden", ["country=", ".part.d", ".part.d/new"], ids=["scores", "scratch", "lists"])
def test_a_worker_that_cannot_see_the_files_is_named(shop, cluster, hidden):
    def hide(part):
        """Have a process find nothing at any path that has this part. Workers cannot import a test's module."""
        find = getattr(Location.kind, "usual", Location.kind)
        Location.kind = lambda where: "NotFound" if part and part in where.path else find(where)
        Location.kind.usual = find

    blind = min(cluster.nthreads())
    cluster.run(hide, hidden, workers=[blind])
    try:
        with pytest.raises(fr.FairrecError, match=f"{blind} cannot see"), in_buckets(must_deal=False):
            fr.rank(shop.source, lists="lists", **shop.keywords(**QUICK), scheduler=cluster.scheduler.address)
    finally:
        cluster.run(hide, None, workers=[blind])
    assert not contents()
