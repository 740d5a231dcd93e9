"""A mistake in a study's file is refused with its cause, before any method runs."""

from pathlib import Path

import pytest

import fairrec_cli as fr
from tests.papers.documents import write_arff

pytestmark = pytest.mark.usefixtures("shop", "blank_figures")


@pytest.mark.parametrize(
    ("method", "keys", "cause"),
    [
        ("mmr", {"seed": 1}, "The nearest is 'seeds'"),
        ("mmr", {"seeds": 5}, "Expected `array`"),
        ("mmr", {"seeds": []}, "`seeds = []` is not valid"),
        ("mmr", {"positions": "ten"}, "`positions"),
        ("mmr", {"against": "hers"}, "'hers'"),
        ("mmr", {"folds": 3}, "'folds' does not go with 'relevance'"),
        ("mmr", {"rules": "rules.toml"}, "takes no rules"),
        ("mmr", {"relevance": "scores.csv", "task": "own"}, "exactly one"),
        ("mmr", {"provider": "maker"}, "no column 'maker'"),
        ("mmr", {"label": "a}b"}, "`label"),
        ("mrr", {}, "The nearest is 'mmr'"),
        ("ldt", {}, "no method for 'relevance' called 'ldt'"),
        ("sinkhorn", {}, "knows neither"),
        ("absent.py:rerank", {}, "no file absent.py"),
        ("first.py", {}, "a file and a function"),
        ("first.py:rerank", {}, "Two methods are called"),
        ({"name": "x"}, {}, "what to run"),
        ({"use": "mmr", "seeds": [1]}, {}, "move it above"),
        ({"use": "mmr", "gird": {}}, {}, "no 'gird'"),
        ({"use": "mmr", "grid": {"diversty": [0.1]}}, {}, "The nearest is 'diversity'"),
        ({"use": "mmr", "grid": {"diversity": []}}, {}, "no value"),
        ({"use": "mmr", "grid": {"diversity": [0.1, 2]}}, {}, "`diversity`"),
        ({"use": "mmr", "grid": {"diversity": "0.1"}}, {}, "not valid"),
        ({"use": "gini", "grid": {"keep_utility": 95}}, {}, "`keep_utility` must be from 0 to 1"),
        ({"use": "uniform", "grid": {"tol": 1}}, {}, "takes no knobs"),
        ({"use": "first.py:other", "grid": {knob: list(range(50)) for knob in "abcdefg"}}, {}, "past the limit"),
    ],
)
def test_a_mistake_is_refused_at_once(write_study, plug_in, fairrec, method, keys, cause):
    write_study(plug_in("first", "open('ran', 'w')"), method, **keys)
    assert cause in fairrec.error("study study.toml --output out")
    assert not Path("ran").exists() and not Path("out").exists()


def test_delicious_is_a_market_and_no_task(write_study, fairrec):
    fr.prepare("delicious", origin=write_arff("delicious.arff"), workspace=".")
    write_study("max-relevance", task="delicious", folds=3)
    assert "no ratings" in fairrec.error("study study.toml --output out")
    write_study("max-relevance", market="delicious", positions=3)
    fairrec("study study.toml --output out")


def test_a_knob_that_no_method_takes_is_warned_of(write_study, fairrec):
    write_study("mmr", keep_each=0)
    assert "no-effect" in fairrec("study study.toml --output out").notices


def test_an_input_is_never_overwritten(write_study, fairrec):
    Path("scores.csv").rename("figures.csv")
    write_study("mmr", relevance="figures.csv")
    assert "would destroy" in fairrec.error("study study.toml --output .", code=2)
