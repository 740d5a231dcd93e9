"""Replicas of one ranker: merging them, and sharing a file among processes."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from fairrec_cli.ranking.ranker import books
from tests.samples import ROOT
from tests.streams import as_table, fitted, gini, seller_totals, serve, stream, utilities


def test_replicas_count_each_request_once_however_they_merge():
    random, requests = np.random.default_rng(0), stream(400, seed=1)
    replicas, lists = [fitted() for _ in range(4)], []
    for start in range(0, 400, 10):
        one, other, restarted = random.integers(4, size=3)
        lists += serve(replicas[one], requests[start : start + 10])
        replicas[other].merge(replicas[random.integers(4)])
        if start % 30 == 0:
            replicas[restarted].save("ranker.npz")
            replicas[restarted] = fr.load_ranker("ranker.npz")
    for replica in replicas:
        replicas[0].merge(replica)
    prices, (delivered, best) = replicas[0].prices(), utilities(requests, lists)
    for replica in [*replicas, fitted()]:
        replica.merge(replicas[0])
        replicas[0].merge(replica)
        report = replica.report()
        assert report["requests"] == 400
        assert report["utility_kept"] == pytest.approx(delivered.sum() / best.sum())
        assert report["least_kept"] == pytest.approx((delivered / best).min())
        assert report["provider_gini"] == pytest.approx(gini(seller_totals(requests, lists).sum(axis=0)))
    assert replicas[0].prices().equals(prices)


def test_merging_replicas_that_served_the_same_does_not_move_the_prices():
    """It would, if the fit that they share were counted twice, or their corrections were added up."""
    one, other = fitted(), fitted()
    serve(one, stream(200, seed=1, popularity=1))
    serve(other, stream(200, seed=1, popularity=1))
    one.merge(other)
    pd.testing.assert_frame_equal(one.prices(), other.prices())
    assert one.report()["requests"] == 400


def test_merging_matches_new_providers_by_name():
    one, other = fitted(), fitted()
    one.add(["x", "y"], ["first", "second"])
    other.add(["z", "w", "x"], ["third", "s2", "first"])
    one.rank(["x"], [0.5])
    other.rank(["x", "z"], [0.9, 0.1])
    one.merge(other)
    assert one.report()["provider_gini"] == pytest.approx(gini(np.array([2, 1 / np.log2(3), *[0] * 21])))
    assert set(one.prices().item[-4:]) == set("xyzw")
    with pytest.raises(fr.FairrecError, match="different fits"):
        one.merge(fitted("gini"))


def test_the_later_word_on_an_item_holds_in_every_replica():
    one, other = fitted(), fitted()
    one.remove([1, 2]), other.add(["y"], ["first"]), other.merge(one)
    other.add([2], ["s5"]), one.add(["y"], ["second"])
    one.merge(other), other.merge(one)
    for ranker in one, other:
        assert sorted(ranker.rank([1, 2, 3], [0.9, 0.8, 0.7])) == [2, 3]
        ranker.add(["y", 2], ["second", "s5"])
        assert ranker.report()["catalogue_providers"] == 21


def test_a_forked_process_counts_as_another_replica(monkeypatch):
    ranker = fitted()
    ranker.rank([1], [0.5])
    ranker.save("before.npz")
    monkeypatch.setattr(os, "getpid", lambda: -1)
    ranker.rank([2], [0.5])
    assert sorted(ranker._snapshot().books.served_by.values()) == [1, 1]
    ranker.merge(fr.load_ranker("before.npz"))
    assert ranker.report()["requests"] == 2


def test_more_workers_than_a_file_has_ledgers_for_lose_nothing(monkeypatch):
    monkeypatch.setattr(books, "MAX_LEDGERS", 2)
    fitted().save("ranker.npz")
    random, requests, lists = np.random.default_rng(0), stream(120, seed=1), []
    workers = [fr.load_ranker("ranker.npz") for _ in range(6)]
    for start in range(0, 120, 3):
        worker = random.integers(6)
        lists += serve(workers[worker], requests[start : start + 3])
        if random.random() < 0.3:
            workers[worker].save("backup.npz")
            Path("backup.npz").unlink()
        workers[worker].save("ranker.npz")
        if random.random() < 0.2:
            workers[worker] = fr.load_ranker("ranker.npz")
    report = fr.load_ranker("ranker.npz").report()
    assert report["requests"] == 120
    assert report["provider_gini"] == pytest.approx(gini(seller_totals(requests, lists).sum(axis=0)))


def test_two_histories_that_cannot_be_told_apart_are_refused(monkeypatch):
    monkeypatch.setattr(books, "MAX_LEDGERS", 2)
    for name in "one.npz", "other.npz":
        for _ in range(3):
            (worker := fitted()).rank([1], [0.5])
            worker.remove([2] if name == "other.npz" else [])
            worker.save(name)
    one = fr.load_ranker("one.npz")
    with pytest.raises(fr.FairrecError, match="2 replicas"):
        one.merge(fr.load_ranker("other.npz"))
    assert one.report()["requests"] == 3 and one.rank([2], [0.5]) == [2]


@pytest.mark.parametrize("welfare", ["nash-exposure", "gini"])
def test_many_replicas_do_not_each_spend_the_same_savings(welfare):
    ranker, requests = fitted(welfare), stream(1500, seed=1)
    lists = serve(ranker, requests)
    ranker.save("ranker.npz")
    for seed in range(32):
        replica, shifted = fr.load_ranker("ranker.npz"), stream(100, seed=2 + seed, popularity=1)
        requests, lists = requests + shifted, lists + serve(replica, shifted)
        ranker.merge(replica)
    delivered, best = utilities(requests, lists)
    assert ranker.report()["utility_kept"] == pytest.approx(delivered.sum() / best.sum())
    assert delivered[1500:].sum() >= (0.9475 - 1e-9) * best[1500:].sum()


WORKER = """
import os, signal, sys, numpy, fairrec_cli
ranker = fairrec_cli.load_ranker("ranker.npz")
for round in range(12):
    for _ in range(5):
        ranker.rank([1, 30, 90], [0.2, 0.3, 0.4])
    if round == 6 and sys.argv[1] == "dies":  # half-way through the file, and holding the lock
        numpy.savez = lambda file, **_: (file.write(b"half"), file.flush(), os.kill(os.getpid(), signal.SIGKILL))
    ranker.save("ranker.npz")
"""


def test_processes_that_share_a_file_lose_nothing_that_was_saved_even_if_one_is_killed():
    fitted().save("ranker.npz")
    environment = os.environ | {"PYTHONPATH": ROOT}
    workers = [
        subprocess.Popen([sys.executable, "-c", WORKER, fate], env=environment) for fate in ("lives", "dies") * 2
    ]
    assert [worker.wait(120) for worker in workers] == [0, -9, 0, -9]
    (ranker := fr.load_ranker("ranker.npz")).save("ranker.npz")
    assert ranker.report()["requests"] == 2 * 60 + 2 * 30
    assert not list(Path().glob(".*.part"))


def test_a_worker_does_not_overwrite_a_new_fit_but_a_new_fit_replaces_the_old():
    fitted().save("ranker.npz")
    worker = fr.load_ranker("ranker.npz")
    fitted("gini").save("ranker.npz")
    with pytest.raises(fr.FairrecError, match="another fit"):
        worker.save("ranker.npz")
    worker.save("old.npz")
    assert [fr.load_ranker(name).report()["welfare"] for name in ("ranker.npz", "old.npz")] == ["gini", "nash-exposure"]


def test_adding_an_item_again_undoes_a_removal_that_this_replica_has_not_heard_of():
    one, other = fitted(), fitted()
    one.remove([3]), other.add([3], ["s0"]), one.merge(other)
    assert one.rank([3], [0.5]) == [3]


def test_an_addition_does_not_change_how_many_replicas_there_seem_to_be():
    one, other, requests = fitted(), fitted(), stream(50, seed=1)
    serve(other, requests), serve(one, requests[:45]), one.add(["new"], ["s0"]), serve(one, requests[45:])
    one.merge(other)
    assert one._state.own_requests == one._state.others_requests == 50


def test_fits_that_differ_only_in_their_calibration_are_not_replicas():
    table = as_table(stream(200, seed=0))
    hits = table[np.random.default_rng(0).random(len(table)) < table.score][["user", "item"]]
    one, other = (fr.rank(table.assign(score=table.score * by), calibrate_on=hits, tol=0.1).ranker() for by in (1, 4))
    with pytest.raises(fr.FairrecError, match="different fits"):
        one.merge(other)
