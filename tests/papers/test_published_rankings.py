"""The ranking paper's published rows, as means of five seeds."""

import pytest

from fairrec_cli.data.records import RecordStore
from fairrec_cli.data.workspace import Workspace
from fairrec_cli.papers import reproduce
from fairrec_cli.papers.published import RankingFigures, ranking_agrees
from fairrec_cli.report.ranking_published import published_rows
from fairrec_cli.report.ranking_studies import ranking_studies

METHODS = ["max-relevance", "exposure-fair", "greedy", "sinkhorn", "block-ascent"]


@pytest.fixture
def work(pool):
    return reproduce.Reproduction(Workspace.at("."), RecordStore(), pool, seed=0)


def verdicts(work):
    return {row.method: (len(row.records), row.verdict) for row in published_rows(ranking_studies(work.results))}


def test_all_rows_agree_on_the_synthetic_market(work, monkeypatch):
    monkeypatch.setattr(reproduce, "_UTILITY_SHARES", ())
    work.rank_synthetic_market(seeds=5)
    assert verdicts(work) == dict.fromkeys(METHODS, (5, "agrees"))


def test_all_rows_agree_on_delicious(work, real_data, pool):
    work.rank_delicious(real_data, pool)
    assert verdicts(work) == dict.fromkeys(METHODS, (5, "agrees"))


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
