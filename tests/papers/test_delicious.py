"""Preparing and ranking Delicious, on an invented file in its format."""

import gzip
import hashlib
import threading
from dataclasses import replace
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import fairrec_cli as fr
from fairrec_cli.papers.datasets import delicious
from fairrec_cli.papers.delicious import label_probabilities
from tests.papers.documents import invented_cells, write_arff
from tests.samples import ratings_frame


@pytest.fixture
def arff():
    return write_arff("delicious.arff")


def test_the_most_frequent_labels_and_the_documents_with_ten_of_them_are_kept():
    words, labels = invented_cells(labels=103)
    labels[:, [0, 50, 102]] = False
    labels[:5, 11:], labels[:5, 1:11], labels[:5, [0, 50, 102]] = False, True, True
    labels[:2, 1] = False
    documents = delicious.fetch_documents(Path(), write_arff("many.arff", (words, labels)))
    kept = [j for j in range(103) if j not in (0, 50, 102)]
    assert documents.label_names == [f"label{j}" for j in kept]
    assert documents.document_ids == [str(place) for place in range(2, 120)]
    assert np.array_equal(documents.labels, labels[2:, kept]) and np.array_equal(documents.words, words[2:])


def test_probabilities_are_those_of_a_ridged_logistic_regression_on_whitened_words(pool):
    words, labels = invented_cells()
    centre, spread = words[:100].mean(axis=0), np.cov(words[:100].T, bias=True)
    features = (words - centre) @ np.linalg.inv(np.linalg.cholesky(spread)).T

    def loss(weights):
        logits = features[:100] @ weights[1:] + weights[0]
        return 100 * (np.logaddexp(0, logits) - labels[:100, 3] * logits).sum() + weights[1:] @ weights[1:] / 2

    best = minimize(loss, np.zeros(9)).x
    found = label_probabilities(words[:100], labels[:100], words[100:], pool)
    assert found[:, 3] == pytest.approx(expit(features[100:] @ best[1:] + best[0]), abs=2e-3)


def test_a_file_a_packed_file_and_a_folder_give_the_same_task(fairrec, arff):
    Path("data/mulan").mkdir(parents=True)
    Path("data/mulan/delicious.arff.gz").write_bytes(gzip.compress(arff.read_bytes()))
    summaries = [
        fairrec.json(f"prepare delicious --from {at}") for at in (arff, "data/mulan/delicious.arff.gz", "data")
    ]
    assert (
        summaries == [fr.prepare("delicious", origin=arff).summary()] * 3 == [fr.load_task("delicious").summary()] * 3
    )
    assert (summaries[0]["items"], summaries[0]["words"], summaries[0]["data"]) == (14, 8, "differs")


def test_it_is_solved_on_guesses_and_measured_on_true_labels(fairrec, arff):
    fairrec("prepare delicious --from .")
    record = fairrec.json("rank --method max-relevance --positions 3 --lists lists.csv --seed 4")[0]
    lists, (_, labels) = pd.read_csv("lists.csv"), invented_cells()
    hits = labels[lists.user, lists["item"].str.removeprefix("label").astype(int)]
    assert record["users"] == lists.user.nunique() == np.ceil(0.1 * (labels.sum(axis=1) >= 10).sum())
    assert record["user_utility"] == pytest.approx((hits / lists.position).sum() / record["users"])
    same = fr.rank(fr.load_task("delicious"), "max-relevance", positions=3, seed=4, jobs=1)
    assert same.record["objective"] == record["objective"] and set(same.lists().user) == set(lists.user.astype(str))
    smaller = fairrec.json("rank delicious --method greedy --users 5 --items 4 --positions 2")[0]
    assert (smaller["task"], smaller["users"], smaller["items"]) == ("delicious", 5, 4)


def test_the_jobs_on_ratings_say_why_it_is_not_for_them(fairrec, arff):
    task = fr.prepare("delicious", origin=arff, workspace=".")
    for line in "run", "run delicious", "train delicious --method ldt --output model.npz":
        assert "`fairrec rank`" in fairrec.error(line)
    for job in fr.cross_validate, fr.folds, lambda task: fr.train(task, "ldt"), lambda task: task.ratings():
        with pytest.raises(fr.FairrecError, match="no ratings"):
            job(task)


def test_a_users_ratings_may_still_be_called_delicious(fairrec, arff):
    ratings_frame().to_csv("delicious", index=False)
    fairrec("prepare delicious --sensitive gender --name delicious")
    assert "workspace" in fairrec.error("prepare delicious --from .")
    assert len(fr.load_task("delicious").ratings()) == len(ratings_frame())
    assert fairrec.json("rank delicious --method uniform")[0]["data"] == "other"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("@data", "", "ARFF"),
        ("@data\n", "@data\n{99 1}\n", "ARFF"),
        ("@data\n", "@data\n{0 ?}\n", "a 0 or a 1"),
        ("word0 {0,1}", "word0 {1,0}", "a 0 or a 1"),
        ("TAG_", "", "10 labels"),
        ("word", "TAG_word", "words"),
    ],
)
def test_another_file_is_refused(fairrec, arff, old, new, cause):
    arff.write_text(arff.read_text().replace(old, new))
    assert cause in fairrec.error(f"prepare delicious --from {arff}")
    assert not Path("datasets").exists()


def test_what_is_missing_or_does_not_apply_is_named(fairrec):
    assert "`fairrec prepare`" in fairrec.error("rank delicious")
    assert "Delicious" in fairrec.error("prepare delicious --from .")
    for flags in "--sensitive year", "--name other", "--users 5":
        assert flags.split()[0] in fairrec.error(f"prepare delicious --from . {flags}", 2)


def test_a_download_is_checked_against_its_hash(fairrec, arff, monkeypatch):
    Path("altered.arff").write_text(arff.read_text() + "{0 1}\n")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address, digest = f"http://127.0.0.1:{server.server_port}", hashlib.sha256(arff.read_bytes()).hexdigest()
        monkeypatch.setattr(
            delicious, "DOWNLOAD", replace(delicious.DOWNLOAD, urls=(f"{address}/{arff}",), sha256=digest)
        )
        assert "hash" in fairrec.error(f"prepare delicious --url {address}/altered.arff")
        downloaded = fairrec.json("prepare delicious")
        server.shutdown()
    assert downloaded == fairrec.json(f"prepare delicious --from {arff}")
