"""The orders among the published figures, against the papers' text and SciPy's tests."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import ttest_rel

import fairrec_cli as fr
from fairrec_cli.papers.claims import ranking_claims, rating_claims
from fairrec_cli.papers.published import (
    PAPER_MARKETS,
    PAPER_METHODS,
    RATING_FIGURES,
    SYNTHETIC_MARKET,
    RankingComparison,
)
from fairrec_cli.report.papers import _claims_on_markets
from fairrec_cli.report.report import FORMATS, print_reproduction, sections
from tests.report.shown import parse, words
from tests.samples import ratings_frame

DELICIOUS = PAPER_MARKETS["delicious"]


@pytest.fixture(scope="module")
def runs():
    return parse(fr.cross_validate(fr.prepare(ratings_frame(), "gender"), list(PAPER_METHODS)))


def as_published(runs, task, noise=1e-5, **ks):
    """Records with the paper's figures, but for any KS that is given by method, and with draws around those."""
    random, records = np.random.default_rng(0), []
    for run in runs:
        mae, published = RATING_FIGURES[task][run.method]
        figures = {"mae": mae, "ks": ks.get(run.method.replace("-", "_"), published)}
        draws = {f"{key}_draws": random.normal(value, noise, 200).tolist() for key, value in figures.items()}
        records.append(replace(run, task=task, paper_task=task, data="published", **figures, **draws))
    return records


def claims_of(records):
    return rating_claims(records[0].task, {record.method: [record] for record in records})


def test_the_orders_are_those_of_the_papers_text(runs):
    claims = [claim for task in RATING_FIGURES for claim in claims_of(as_published(runs, task))]
    assert len(claims) == 29 and {claim.verdict for claim in claims} == {"agrees"}
    of_ks = [claim for claim in claims if claim.figure == "ks"]
    assert "baseline" not in {claim.lower for claim in of_ks}
    ldt_ahead = {claim.data_name for claim in of_ks if claim.higher == "mean-matching"}
    assert ldt_ahead == {"ml1m-year", "ml1m-gender", "sushi-gender"}


@pytest.mark.parametrize(
    ("ldt", "noise", "verdict"),
    [(0.007, 1e-4, "disagrees"), (0.007, 0.002, "within chance"), (0.003, 0.002, "within chance")],
)
def test_a_claim_agrees_or_disagrees_only_beyond_chance(runs, capsys, ldt, noise, verdict):
    records = as_published(runs, "ml1m-gender", noise, ldt=ldt)
    (claim,) = (claim for claim in claims_of(records) if claim.higher == "mean-matching" and claim.figure == "ks")
    assert (claim.verdict, claim.lead.mean) == (verdict, pytest.approx(0.005 - ldt))
    is_reversed, warning = verdict == "disagrees", "Table 2 has ldt below mean-matching in KS"
    assert [warning in alarm for alarm in sections(records)[0].alarms] == [True] * is_reversed
    assert ("**disagrees**" in FORMATS["markdown"].render(records)) == is_reversed
    print_reproduction(records)
    summary = words(capsys.readouterr().out.split("Summary\n")[1])
    assert "Table 2 3 3 0 0 0" in summary, "every cell agrees"
    assert (warning in summary) == ("orders in Table 2 4 3 0 0 1" in summary) == is_reversed


def test_a_task_keeps_its_p_values_beside_others_and_the_note_says_that_ks_is_tested_cautiously(runs):
    year, age = (as_published(runs, task, 0.003) for task in ("ml1m-year", "sushi-age"))
    alone, together = (sections(records)[0].tables[-1] for records in (year, year + age))
    assert together.rows[:6] == alone.rows and "not refitted" in alone.notes[0]


def test_a_record_without_draws_gets_no_verdict_on_ks(runs):
    baseline, matched, ldt = as_published(runs, "ml1m-year")
    claims = claims_of([baseline, matched, replace(ldt, ks_draws=[])])
    assert [claim.verdict for claim in claims] == ["agrees", "not judged", "not judged", "agrees", "agrees"]


def test_other_settings_and_other_data_are_checked_against_no_claim(runs):
    records = as_published(runs, "ml1m-year")
    for change in {}, {"default_settings": False}, {"folds": 3}, {"paper_task": None}:
        titles = [table.title for table in sections([replace(one, **change) for one in records])[0].tables]
        assert [title.startswith(("Table 1", "Orders in")) for title in titles].count(True) == (0 if change else 2)


def test_table_1_has_our_own_figures_above_the_published_ones(runs):
    frame = ratings_frame()
    ours, published = sections(as_published(runs, "sushi-age"))[0].tables[0].rows
    sizes = frame.user.nunique(), frame.item.nunique(), len(frame)
    settings = f"{runs[0].params['factors']}", f"{runs[0].params['reg']:g}", "100"
    assert ours == ["sushi", *map(str, sizes), f"{frame.rating.mean():.2f}", *settings]
    assert published[1:] == ["5,000", "100", "50,000", "1.27", "5", "10", "100"]


def ranks(seeds, noise=0.005, methods=("sinkhorn", "exposure-fair"), task="delicious"):
    """Some policies, with the published figures and some noise."""
    random, rows = np.random.default_rng(0), PAPER_MARKETS[task].rows

    def record(method, seed):
        figures = {key: value + random.normal(0, noise) for key, value in rows[method]._asdict().items()}
        return SimpleNamespace(seed=seed, **figures)

    return {method: [record(method, seed) for seed in range(seeds)] for method in methods}


def test_rankings_are_tested_over_the_seeds_and_corrected():
    records = ranks(5)
    claims = ranking_claims(DELICIOUS, records)
    assert [claim.figure for claim in claims] == ["user_utility", "better_off", "worse_off"]
    expected = [
        ttest_rel(*([getattr(one, claim.figure) for one in own] for own in records.values())).pvalue for claim in claims
    ]
    assert [claim.lead.p_value for claim in claims] == pytest.approx(expected)
    assert min(claim.lead.p_corrected for claim in claims) == pytest.approx(3 * min(expected))


def test_neither_our_own_solver_nor_one_unit_of_rounding_makes_an_order():
    claims = ranking_claims(DELICIOUS, ranks(5, methods=("sinkhorn", "greedy", "block-ascent")))
    assert [(claim.figure, claim.higher) for claim in claims] == [("better_off", "greedy")]


def test_a_market_keeps_its_p_values_beside_the_other():
    delicious, synthetic = (
        [RankingComparison(PAPER_MARKETS[task], *row) for row in ranks(5, task=task).items()]
        for task in ("delicious", SYNTHETIC_MARKET)
    )
    assert _claims_on_markets(synthetic + delicious)[-3:] == _claims_on_markets(delicious)


@pytest.mark.parametrize(("seeds", "verdict"), [(1, "not judged"), (2, "within chance")])
def test_one_seed_or_a_few_that_are_alike_settle_nothing(seeds, verdict):
    assert [claim.verdict for claim in ranking_claims(DELICIOUS, ranks(seeds, noise=0))] == [verdict] * 3
