"""What the tables and the report say about rating results."""

from dataclasses import replace
from itertools import combinations

import pandas as pd
import pytest
from scipy.stats import ks_2samp

import fairrec_cli as fr
from fairrec_cli.report.report import sections
from tests.report.shown import parse
from tests.samples import ratings_frame


@pytest.fixture
def records():
    return parse(fr.cross_validate(fr.prepare(ratings_frame(), "gender"), ["baseline", "ldt"]))


def test_the_pair_behind_a_ks_is_named_among_more_than_two_groups(fairrec, prepared):
    assert "is between" not in fairrec("run --method shared").stdout
    fairrec("prepare ratings.csv --sensitive gender --sensitive genre --name both")
    shown = " ".join(fairrec("run --method shared --predictions p.csv").stdout.split())
    samples = dict(list(pd.read_csv("p.csv").groupby("group").prediction))
    first, second = max(combinations(samples, 2), key=lambda pair: ks_2samp(*map(samples.get, pair))[0])
    assert f"KS of shared is between {first!r} ({len(samples[first])} ratings) and {second!r}" in shown
    (record,) = parse(fairrec.json("report both"))
    assert record.ks_pair == (first, second)


def test_all_but_constant_predictions_are_called_so(fairrec, prepared):
    assert "constant-predictions" not in fairrec("run --method all").notices
    result = fairrec("run --method shared --method baseline --reg 1e6")
    assert result.notices["constant-predictions"].count == 2 and "constant" not in result.stdout
    _, task = sections(parse(fairrec.json("report")))
    (warning,) = task.warnings
    assert warning.count("reg=1e+06") == 2 and "ldt" not in warning


def test_the_findings_give_the_gain_and_the_cost(records):
    baseline, ldt = records
    headline, task = sections(records)
    (finding,) = headline.findings
    assert f"baseline to ldt takes KS from {baseline.ks:.3f} to {ldt.ks:.3f}" in finding and f"{ldt.mae:.3f}" in finding
    assert not headline.alarms and not task.alarms
    (chart,) = headline.charts
    assert f"MAE {ldt.mae - baseline.mae:+.3f}" in chart.render("svg").decode()
    assert sections([ldt])[0].charts == []


def test_a_disagreement_with_the_paper_is_a_warning(records):
    baseline, ldt = (replace(record, task="ml1m-year", paper_task="ml1m-year", data="published") for record in records)
    headline, _ = sections([replace(baseline, mae=0.68, ks=0.16), replace(ldt, mae=0.75, ks=0.02)])
    assert headline.findings[0].startswith("1 of the 2 results compared with the independence paper agree")
    (warning,) = headline.alarms
    assert warning.startswith("ldt on ml1m-year disagrees") and "0.696" in warning
