"""Rankers that release 0.2.0 stored, beside the lists and the report that it went on to give. Never regenerate them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import fairrec_cli as fr
from fairrec_cli.measure.totals import Totals
from fairrec_cli.ranking.ranker.budget import UtilityBudget
from tests.samples import FIXTURES


@pytest.fixture(autouse=True)
def as_that_release_worked(monkeypatch):
    """It spent the savings in a file, and its figures left out the items that the catalogue lacks."""
    monkeypatch.setattr(UtilityBudget, "give_up_savings", lambda _: None)
    monkeypatch.setattr(Totals, "outside", property(lambda totals: np.zeros(len(totals.lists))))


def require_as_released(name, report):
    assert Path("now.csv").read_text() == Path(f"{name}.csv").read_text()
    for key, value in json.loads(Path(f"{name}.json").read_text()).items():
        expected = [pytest.approx(one) for one in value] if isinstance(value, list) else pytest.approx(value)
        assert report[key] == expected, key


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ("format-1", "ranker-gini"),
        ("format-1", "ranker-independence"),
        ("format-2", "calibrated"),
        ("format-2", "added"),
    ],
)
def test_a_stored_ranker_goes_on_as_it_did(fairrec, folder, name, saved_again):
    """`calibrated` is `nash` of items with every floor. `added` has new items and providers."""
    shutil.copytree(FIXTURES / folder / "rankers", ".", dirs_exist_ok=True)
    if saved_again:
        fr.load_ranker(f"{name}.npz").save(f"{name}.npz")
    groups = "--user-attributes users.csv" if name == "ranker-independence" else ""
    require_as_released(name, fairrec.json(f"rerank {name}.npz requests.csv --lists now.csv {groups}"))


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize(("name", "other"), [("replica-a", "replica-b"), ("replica-b", "replica-a")])
def test_stored_replicas_merge_as_they_did(name, other, saved_again):
    """Each has new providers in an order of its own, and has merged a third replica, one earlier than the other."""
    shutil.copytree(FIXTURES / "format-2" / "rankers", ".", dirs_exist_ok=True)
    if saved_again:
        fr.load_ranker(f"{other}.npz").save(f"{other}.npz")
    ranker = fr.load_ranker(f"{name}.npz")
    for _ in range(2):
        ranker.merge(fr.load_ranker(f"{other}.npz"))
    require_as_released(name, ranker.rerank("requests.csv", "now.csv", user_attributes="users.csv"))


def test_a_damaged_ranker_of_the_old_format_is_refused():
    with np.load(FIXTURES / "format-2" / "rankers" / "replica-a.npz") as archive:
        arrays = dict(archive)
    for name, array in arrays.items():
        np.savez("bad.npz", **arrays | {name: array[:-1]})
        with pytest.raises(fr.FairrecError, match="is damaged"):
            fr.load_ranker("bad.npz")
