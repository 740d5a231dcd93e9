"""A ranker in a server: bad requests, threads, files and replicas."""

import json
import os
import subprocess
import sys
from pathlib import Path
from threading import Thread

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from tests.samples import FIXTURES, ROOT
from tests.streams import (
    CATALOGUE,
    WELFARE_NAMES,
    as_table,
    fitted,
    gini,
    seller_totals,
    serve,
    solved,
    stream,
    utilities,
)

BAD_REQUESTS = [
    ([1, 2, 1], [0.1, 0.2, 0.3], "'1'.* 2 times"),
    (["1", "2", "1"], [0.1, 0.2, 0.3], "'1'.* 2 times"),
    (["1", 1], [0.1, 0.2], "'1'.* 2 times"),
    (["new", " new"], [0.1, 0.2], "'new'.* 2 times"),
    ([1, 2], [0.1, np.nan], "item 2, nan"),
    ([1, 2], [None, 0.1], "item 1, nan"),
    ([1, 2], [np.inf, 0.1], "item 1, inf"),
    ([1, 2], [0.1, 3e38], r"item 2, 3e\+38"),
    ([1, 2], [0.1], r"2 items.*\(1,\)"),
    ([1, 2], [[0.1, 0.2]], r"2 items.*\(1, 2\)"),
    ([1, 2], ["high", "low"], "'high'"),
    (["1", None], [0.1, 0.2], "None"),
    (["1", ["2"]], [0.1, 0.2], r"\['2'\]"),
    ([1.5, 2], [0.1, 0.2], "1.5"),
    ([True, 2], [0.1, 0.2], "True"),
    ("12", [0.1, 0.2], "str"),
    ({1, 2}, [0.1, 0.2], "set"),
]


@pytest.mark.parametrize(("items", "scores", "message"), BAD_REQUESTS)
def test_a_bad_request_is_refused_and_leaves_no_trace(items, scores, message):
    ranker, twin, requests = fitted(), fitted(), stream(20, seed=1)
    with pytest.raises(fr.FairrecError, match=message):
        ranker.rank(items, scores)
    assert serve(ranker, requests) == serve(twin, requests)
    assert ranker.report() == twin.report()


@pytest.mark.parametrize("welfare", WELFARE_NAMES)
def test_few_candidates_give_a_short_list(welfare, noticed):
    ranker, group = fitted(welfare, users=60, keep_utility=1), "a" if welfare == "independence" else None
    assert ranker.rank([], [], group) == []
    for key in "utility_kept", "least_kept", "provider_gini", "provider_coverage", "worst_off_share", "dependence":
        assert ranker.report()[key] is None
    assert ranker.rank([3, 40], [0.1, 0.5], group) == [40, 3]
    assert sorted(ranker.rank([3, 40], [0, 0], group)) == [3, 40]
    assert ranker.rank([3, 40, 7], [-0.1, 0.5, -np.inf], group) == [40]
    assert ranker.rank([3, 40], np.ma.array([0.1, 0.5], mask=[0, 1]), group) == [3]
    assert ranker.rank(["x", "y"], [0.1, 0.5], group) == ["y", "x"]
    report = ranker.report()
    assert (report["requests"], report["short_lists"], report["negative_scores"]) == (6, 6, 1)
    assert {"negative-candidates", "unknown-candidates"} <= noticed().keys()


def test_min_relevance_holds_for_each_request():
    assert sorted(fitted(min_relevance=0.1).rank([1, 2, 3], [0.09, 0.1, 0.5])) == [2, 3]


def test_ids_are_compared_as_text_and_returned_as_given():
    requests = stream(20, seed=1)
    expected = serve(fitted(), requests)
    for spell, form in (int, tuple), (str, list), (str, np.array), (str, pd.Series), (np.int32, list):
        spelled = [(form([spell(item) for item in items]), pd.Series(scores), None) for items, scores, _ in requests]
        assert serve(fitted(), spelled) == [[spell(item) for item in shown] for shown in expected]


def test_a_group_is_needed_just_where_it_counts():
    with pytest.raises(fr.FairrecError, match="'a', 'b', 'c'"):
        fitted("independence").rank([1], [0.5])
    with pytest.raises(fr.FairrecError, match="'d'"):
        fitted("independence").rank([1], [0.5], "d")
    with pytest.raises(fr.FairrecError, match="`group`"):
        fitted().rank([1], [0.5], "a")


def test_a_group_that_has_made_no_request_is_reported_without_figures():
    ranker = fitted("independence")
    ranker.rank([1], [0.5], "b")
    assert [tuple(group.values()) for group in ranker.report()["user_groups"]] == [
        ("a", 0, None),
        ("b", 1, 1),
        ("c", 0, None),
    ]
    assert ranker.report()["dependence"] is None


def test_a_refused_addition_adds_nothing():
    ranker = fitted()
    for items, providers in (["new", 0], ["x", "x"]), (["new"], None), (["new"], []), (["new", "\ud800"], ["x", "x"]):
        with pytest.raises(fr.FairrecError):
            ranker.add(items, providers)
    ranker.add(CATALOGUE.item, CATALOGUE.seller)
    assert ranker.prices().equals(fitted().prices())


@pytest.mark.parametrize(
    ("factor", "codes"),
    [
        (1, []),
        (2, ["scores-beyond-calibration"]),
        (100, ["scores-beyond-calibration"]),
        (0.01, ["scores-changed-scale"]),
    ],
)
def test_a_calibrated_ranker_notices_that_scores_have_changed_scale(factor, codes, noticed):
    table = as_table(stream(200, seed=0))
    hits = table[np.random.default_rng(0).random(len(table)) < table.score]
    ranker = fr.rank(table, item_attributes=CATALOGUE, provider="seller", calibrate_on=hits, tol=1e-2).ranker()
    noticed()
    serve(ranker, [(items, scores * factor, None) for items, scores, _ in stream(1100, seed=1)])
    assert list(noticed()) == codes


def test_what_would_mislead_is_warned_of(noticed):
    ranker = fitted(keep_each=0.9)
    noticed()
    ranker.rank([1, "1196.0"], [1e4, 0.5])
    given = noticed()
    assert given.keys() == {"outlying-request", "unknown-candidates"}
    assert "'1196.0'" in given["unknown-candidates"].text
    ranker.rank([1, "another"], [2e4, 0.5])
    assert not noticed()


@pytest.mark.parametrize("half_life", ["a", None, 0, np.nan])
def test_a_bad_half_life_is_refused(half_life):
    with pytest.raises(fr.FairrecError, match="`half_life`"):
        fitted().half_life = half_life


def test_calibrated_scores_may_be_negative_and_keep_their_order_beyond_the_fit():
    table = as_table(stream(200, seed=0))
    hits = table[np.random.default_rng(0).random(len(table)) < table.score]
    logits = table.assign(score=np.log(table.score))
    ranker = fr.rank(logits, item_attributes=CATALOGUE, provider="seller", calibrate_on=hits, tol=1e-2).ranker()
    assert ranker.rank(range(7), [-90, 7, -3, 8, -80, 6, -np.inf]) == [3, 1, 5, 2, 4, 0]  # all of one seller
    assert np.interp(np.log(0.3), *ranker.calibration().to_numpy().T) == pytest.approx(0.3, abs=0.05)
    assert fitted().calibration() is None


@pytest.mark.parametrize("welfare", WELFARE_NAMES)
@pytest.mark.parametrize("provider", ["seller", None])
def test_a_loaded_ranker_goes_on_exactly(welfare, provider):
    ranker = fitted(welfare, users=60, provider=provider, keep_each=0.8)
    requests = [(np.append([500, 501], items[2:]), scores, group) for items, scores, group in stream(300, seed=1)]
    ranker.add([500, "寿司"], ["new", "s3"] if provider else None)
    ranker.half_life = 77
    serve(ranker, requests[:100])
    ranker.save("ranker.npz")
    loaded = fr.load_ranker("ranker.npz")
    assert serve(loaded, requests[100:]) == serve(ranker, requests[100:])
    assert loaded.report() == ranker.report()


def test_a_failed_save_keeps_the_old_file(monkeypatch):
    fitted().save("ranker.npz")
    before = Path("ranker.npz").read_bytes()

    def fill_the_disk(file, **_):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(fr.FairrecError, match="No space"):
        fitted("gini").save("ranker.npz")
    assert Path("ranker.npz").read_bytes() == before


def test_a_damaged_or_newer_file_is_refused():
    ranker = fitted("gini")
    serve(ranker, stream(5, seed=1))
    ranker.save("ranker.npz")
    with np.load("ranker.npz") as archive:
        arrays = dict(archive)
    newer = json.dumps(json.loads(arrays["header"].tobytes()) | {"format": 99}).encode()
    damages = [({name: array[:-1]}, "is damaged") for name, array in arrays.items() if len(array)]
    for change, message in [*damages, ({"header": np.frombuffer(newer, np.uint8)}, "format 99")]:
        np.savez("bad.npz", **arrays | change)
        with pytest.raises(fr.FairrecError, match=message):
            fr.load_ranker("bad.npz")
    with pytest.raises(fr.FairrecError, match="not a ranker"):
        fr.load_ranker(FIXTURES / "format-1" / "ldt.npz")


def test_a_server_loads_no_table_library_and_no_request_compiles():
    rules = {"each_list": [{"per": "seller", "at_most": 2}], "overall": [{"per": "seller", "at_least": 1}]}
    for welfare in WELFARE_NAMES:
        fitted(welfare).save(f"{welfare}.npz")
    solved(policy=None, users=60, rules=json.dumps(rules)).ranker().save("ruled.npz")
    code = f"""
import sys, numpy, fairrec_cli
from numba.core import event
for name in {[*WELFARE_NAMES, "ruled"]}:
    ranker, group = fairrec_cli.load_ranker(name + ".npz"), "a" if name == "independence" else None
    with event.install_recorder("numba:compile") as compiled:
        print("serving")
        for items in [1, 7, 30], ["1", "7", "other"], numpy.arange(3, dtype="u1"):
            for scores in [0.1, 0.2, 1], numpy.ones(6, "f4")[::2], numpy.frombuffer(bytes(24)):
                assert len(ranker.rank(items, scores, group, pins={{2: 50}})) >= 3
                ranker.shown(ranker.rank(items, scores, group, count=False), group), ranker.wanted(3)
        print("served")
    assert not compiled.buffer
    ranker.merge(fairrec_cli.load_ranker(name + ".npz")), ranker.report(), ranker.save("saved.npz")
print(*sys.modules)"""
    environment = os.environ | {"PYTHONPATH": ROOT, "NUMBA_DEBUG_CACHE": "1"}
    shown = subprocess.check_output([sys.executable, "-c", code], text=True, env=environment)
    assert shown.count("serving\nserved\n") == 6  # nor was a kernel fetched from the cache in between
    assert not {"pandas", "pyarrow"} & set(shown.split())


def test_threads_lose_no_request():
    ranker, requests, lists = fitted("gini"), stream(800, seed=1), [None] * 4
    other = fitted("gini")

    def work(part):
        lists[part] = serve(ranker, requests[200 * part : 200 * (part + 1)])

    def upkeep(one, two):
        for number in range(30):
            one.add([f"new{number}"], ["s1"])
            one.merge(two)

    threads = [Thread(target=work, args=[part]) for part in range(4)]
    threads += [Thread(target=upkeep, args=pair) for pair in ((ranker, other), (other, ranker))]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    served, report = [shown for part in lists for shown in part], ranker.report()
    delivered, best = utilities(requests, served)
    assert report["requests"] == 800
    assert report["utility_kept"] == pytest.approx(delivered.sum() / best.sum())
    assert report["utility_kept"] >= 0.9475
    assert report["provider_gini"] == pytest.approx(gini(seller_totals(requests, served).sum(axis=0)))
