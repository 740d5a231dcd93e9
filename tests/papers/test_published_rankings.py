"""The ranking paper's published rows, as means of five seeds."""

import os
from statistics import fmean

import pytest

from fairrec_cli.data.records import RecordStore
from fairrec_cli.data.workspace import Workspace
from fairrec_cli.papers import reproduce
from fairrec_cli.papers.published import PAPER_MARKETS, SYNTHETIC_MARKET, RankingFigures, ranking_agrees

METHODS = ["max-relevance", "exposure-fair", "greedy", "sinkhorn", "block-ascent"]


@pytest.fixture
def work(pool):
    return reproduce.Reproduction(Workspace.at("."), RecordStore(), pool, seed=0)


def assert_rows_agree(records, market, seeds=5):
    for method in METHODS:
        own = [record for record in records if record.method == method]
        assert [record.data for record in own] == [market.data] * seeds
        assert all(getattr(record, side) == size for record in own for side, size in market.size.items())
        ours = RankingFigures(*(fmean(getattr(record, key) for record in own) for key in RankingFigures._fields))
        assert ranking_agrees(ours, market.rows[method]), method


def test_all_rows_agree_on_the_synthetic_market(work, monkeypatch):
    seeds = 5 if os.environ.get("FAIRREC_TEST_DATA") else 1  # all five are for the slower runs, which have the data
    monkeypatch.setattr(reproduce, "_UTILITY_SHARES", ())
    work.rank_synthetic_market(seeds)
    assert_rows_agree(work.results, PAPER_MARKETS[SYNTHETIC_MARKET], seeds)


def test_all_rows_agree_on_delicious(work, real_data, pool):
    work.rank_delicious(real_data, pool)
    assert_rows_agree(work.results, PAPER_MARKETS["delicious"])


@pytest.mark.parametrize(
    ("figure", "within", "beyond"),
    [
        ("user_utility", 0.039, 0.041),
        ("mean_max_envy", 0.009, 0.011),
        ("better_off", 0.029, 0.031),
        ("worse_off", 0.029, 0.031),
    ],
)
@pytest.mark.parametrize("sign", [-1, 1])
def test_agreement_has_the_stated_margins(figure, within, beyond, sign):
    published = RankingFigures(2.0, 0.03, 0.5, 0.4)
    for distance, agrees in (within, True), (beyond, False):
        ours = published._replace(**{figure: getattr(published, figure) + sign * distance})
        assert ranking_agrees(ours, published) == agrees
