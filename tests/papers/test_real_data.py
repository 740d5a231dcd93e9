"""The independence paper's figures, on the real data sets."""

import pytest

import fairrec_cli as fr
from fairrec_cli.papers.published import (
    GROUP_SIZES,
    RATING_FIGURES,
    rating_verdict,
)

TASKS = [task for task in GROUP_SIZES if not task.startswith("flixster")]


@pytest.fixture(scope="module")
def tasks(real_data):
    return {name: fr.prepare(*name.split("-"), origin=real_data) for name in TASKS}


@pytest.fixture(scope="module")
def results(tasks):
    return {name: {r["method"]: r for r in fr.cross_validate(task, "all")} for name, task in tasks.items()}


def test_the_groups_have_the_published_sizes(results):
    for task in TASKS:
        assert sorted(group["size"] for group in results[task]["ldt"]["per_group"]) == sorted(GROUP_SIZES[task])
        assert results[task]["ldt"]["paper_task"] == task


def test_table_2_and_the_follow_up_are_reproduced(results):
    """Every cell agrees but these three, which the manual names."""
    verdicts = {
        (task, method): rating_verdict(results[task][method]["mae"], results[task][method]["ks"], published)
        for task in TASKS
        for method, published in RATING_FIGURES[task].items()
    }
    assert len(verdicts) == 30
    assert {cell: verdict for cell, verdict in verdicts.items() if verdict != "agrees"} == {
        ("sushi-age", "mean-matching"): "disagrees",
        ("sushi-age", "bhattacharyya"): "better",
        ("sushi-age", "mutual-information"): "better",
    }


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("seed", [0, 1])
def test_quantile_beats_every_published_ks(tasks, results, task, seed):
    record = fr.cross_validate(tasks[task], "quantile", seed=seed)[0] if seed else results[task]["quantile"]
    assert record["ks"] <= 2.5 * record["ks_floor"]
    assert record["ks"] < min(ks for _, ks in RATING_FIGURES[task].values())
    assert record["mae"] <= RATING_FIGURES[task]["ldt"][0] + 0.003


def test_the_other_features_and_sets_are_read(fairrec, real_data):
    expected = {
        "ml1m --sensitive age": 7,
        "ml1m --sensitive occupation": 21,
        "ml100k --sensitive year": 2,
        "flixster": 2,
    }
    for source, groups in expected.items():
        summary = fairrec.json(f"prepare {source} --from '{real_data}'")
        assert len(summary["groups"]) == groups
        assert (summary["data"] == "published") == (summary["ratings"] == sum(GROUP_SIZES["flixster-popularity"]))


@pytest.mark.parametrize(
    ("mae", "ks", "verdict"),
    [
        (0.709, 0.129, "agrees"),
        (0.676, 0.071, "agrees"),
        (0.711, 0.1, "disagrees"),
        (0.6, 0.131, "disagrees"),
        (0.7, 0.069, "better"),
    ],
)
def test_agreement_has_the_stated_margins(mae, ks, verdict):
    assert rating_verdict(mae, ks, (0.7, 0.1)) == verdict
