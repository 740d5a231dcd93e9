"""A measured curve of attention, in place of a named one."""

import numpy as np
import pandas as pd
import pytest

import fairrec_cli as fr
from fairrec_cli.measure.impressions import curve_name, exposure_curve
from fairrec_cli.ranking.welfare import WELFARES

SCORES = np.random.default_rng(0).uniform(0.1, 1, (20, 9))
FLOORS = {"keep_utility": 0.9, "keep_each": 0}


@pytest.mark.parametrize(
    "given",
    ["1,0.62,0.45", " 1.0, .620, 45e-2", [1, 0.62, 0.45], np.float32([1, 0.62, 0.45]), pd.Series([1, 0.62, 0.45])],
)
def test_every_form_of_a_curve_has_one_name(given):
    assert curve_name(given) == "1,0.62,0.45"


def test_a_curve_is_divided_by_its_first_number_and_may_be_cut():
    assert exposure_curve(curve_name([0.04, 0.05, 0.01]), 2) == pytest.approx([1, 1.25])
    assert curve_name("Log") == "log"


@pytest.mark.parametrize(
    "given",
    [
        "",
        "lg",
        "1,,2",
        "1,0",
        "0,1",
        "-1,-2",
        "1,nan",
        "inf,1",
        "1,inf",
        "1e300,1e-300",
        [],
        [[1, 2]],
        [True],
        3,
        {1: 1},
    ],
)
def test_what_is_no_curve_is_refused(given):
    with pytest.raises(fr.FairrecError, match="exposure"):
        curve_name(given)


def test_lists_are_as_long_as_the_curve_unless_fewer_positions_are_asked_for(fairrec):
    np.save("s.npy", SCORES)
    line, best = "rank --relevance s.npy --method max-relevance --exposure", -np.sort(-SCORES)
    for flags, curve in ("", [1, 0.5, 0.25]), ("--positions 2", [1, 0.5]):
        record = fairrec.json(f"{line} 0.08,0.04,0.02 {flags}")[0]
        assert record["positions"] == len(curve)
        assert record["user_utility"] == pytest.approx((best[:, : len(curve)] @ curve).mean())
    assert fairrec.json(f"{line} log")[0]["positions"] == 10
    assert "--positions 3" in fairrec.error(f"{line} 0.08,0.04,0.02 --positions 4", 2)
    assert "position 3" in fairrec.error(f"{line} 1,0.4,0.6", 2)
    fairrec(f"{line} 1,0.5,0.5")


def test_the_numbers_of_a_named_curve_rank_as_it_does():
    named, measured = (fr.rank(SCORES, exposure=one, positions=3, **FLOORS) for one in ("inverse", [6, 3, 2]))
    pd.testing.assert_frame_equal(named.lists(), measured.lists())


@pytest.mark.parametrize("welfare", sorted(set(WELFARES) - {"independence", "none"}))
def test_a_curve_may_have_level_stretches(welfare):
    curve = np.array([1, 1, 0.5, 0.5, 0.2])
    ranking = fr.rank(SCORES, exposure=curve, welfare=welfare, **FLOORS)
    for shown in ranking.policy(), ranking.lists().assign(probability=1):
        rows = shown.astype({"user": int, "item": int})
        utility = (rows.probability * SCORES[rows.user, rows["item"]] * curve[rows.position - 1]).sum()
        assert utility >= (0.9 - 1e-6) * (-np.sort(-SCORES)[:, :5] @ curve).sum()
        assert rows.groupby(["user", "position"]).probability.sum().to_numpy() == pytest.approx(1)


def test_a_saved_ranker_keeps_its_curve():
    fr.rank(SCORES, exposure=[4, 2, 1], ranker="ranker.npz", **FLOORS)
    assert len(fr.load_ranker("ranker.npz").rank(list(range(9)), SCORES[0])) == 3
