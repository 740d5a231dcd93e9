"""Stored evaluations in a report, and sentences that say no more than is known."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fairrec_cli.api.evaluate import evaluate
from fairrec_cli.data.workspace import Workspace
from fairrec_cli.measure.metrics import ListMetrics
from fairrec_cli.report.list_findings import comparison
from fairrec_cli.report.list_tables import NO_CATALOGUE, list_tables
from fairrec_cli.report.report import read_records, sections
from fairrec_cli.report.table import share
from tests.measure.samples import catalogue, random_lists, user_table
from tests.report.shown import words
from tests.samples import AWKWARD_NAMES


def store(*seeds, groups="FM", **settings):
    """Evaluate today.csv, and new.csv as drawn with each seed."""
    today, chosen = (random_lists(np.random.default_rng(seed)) for seed in (100, 101))
    today.to_csv("today.csv", index=False)
    settings |= {"held_out": chosen[["user", "item"]], "provider": "shop", "sensitive": "gender", "workspace": "."}
    for seed in seeds:
        random_lists(np.random.default_rng(seed)).to_csv("new.csv", index=False)
        evaluate(
            "today.csv", "new.csv", user_attributes=user_table(40, groups), item_attributes=catalogue(), **settings
        )
    return sections(read_records(Workspace.at(".")))


def test_lists_on_the_same_tables_share_a_section_and_others_do_not():
    (section,) = store(0, 1, 0)
    labels = [row[0] for row in section.tables[0].rows if "items" in row[1]]
    assert [label.split(" #")[0] for label in labels] == ["today.csv", "new.csv", "new.csv"]
    assert len(set(labels)) == 3
    assert sum("against today.csv" in sentence for sentence in section.findings) == 2
    stored = {notice.text for record in read_records(Workspace.at(".")) for notice in record.notices}
    assert stored and all(sum(text in said for said in [*section.warnings, *section.notes]) == 1 for text in stored)
    assert len({section.title for section in store(0, exposure="flat")}) == 2


def test_the_page_has_lorenz_curves_and_quality_per_group_and_names_stay_text(fairrec):
    (section,) = store(0, groups=AWKWARD_NAMES)
    assert [chart.name for chart in section.charts] == ["provider-exposure", "item-exposure", "group-quality"]
    page = fairrec("report --format html").stdout
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert page.count("<img") >= 3


def test_a_record_from_before_these_figures_gives_no_tables():
    assert list_tables([("old", ListMetrics())], "log", 10, None) == []


@pytest.mark.parametrize(
    ("interval", "words"),
    [((-0.05, 0.01), "may be chance"), ((-0.03, -0.01), "-2.0%, likely between"), (None, "too few users")],
)
def test_a_change_in_quality_is_as_sure_as_its_interval(interval, words):
    delivery = replace(ListMetrics(), ndcg_change=-0.02, ndcg_change_interval=interval)
    assert words in comparison("new", delivery, "old", None)


def test_some_is_never_written_as_none_nor_most_as_all():
    assert [share(value) for value in (0, 1e-5, 0.5, 0.99999, 1)] == ["0.0%", "<0.1%", "50.0%", ">99.9%", "100.0%"]


def test_each_notice_is_printed_once_and_a_report_keeps_it_with_the_missed_limit(fairrec, blank_figures):
    Path("lists.csv").write_text("user,item,score\na,x,2\na,y,2\nb,x,1\n")
    result = fairrec("evaluate lists.csv --require 'short_lists<=0'", 3)
    assert set(result.notices) == {"short-lists", "tied-scores"}
    once = [*(notice.text for notice in result.notices.values()), NO_CATALOGUE, "short_lists<=0"]
    assert [words(result.output).count(text) for text in once] == [1] * 4
    assert result.output.count("catalogue") == 1
    assert [words(fairrec("report").stdout).count(text) for text in once] == [1] * 4
    for form in "markdown", "latex", "csv", "html":
        assert "has short lists" in fairrec(f"report --format {form}").stdout
