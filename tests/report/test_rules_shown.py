"""Rules, and what they cost, in a terminal and in every format of a report."""

import io
from dataclasses import replace

import pytest
from matplotlib.figure import Figure
from rich.cells import cell_len

from fairrec_cli.measure.rule_check import RuleOutcome
from fairrec_cli.report import report
from fairrec_cli.report.rankings import print_ranking
from fairrec_cli.report.table import share
from tests.report.shown import parse
from tests.samples import AWKWARD_NAMES

CAP, OWED = "at most 2 of each seller in every list", f"at least 3% of all exposure for tier = {AWKWARD_NAMES[0]}"


def with_rules(records, welfare=None):
    """The records as a run with two rules makes them, of which the cap alone costs a fifth of the utility."""
    by_method = {record.method: record for record in reversed(parse(records))}
    sort, fair = by_method["max-relevance"], by_method["block-ascent"]
    if welfare:
        fair = replace(fair, params=sort.params, problem=replace(fair.problem, keep_utility=None, keep_each=None))

    def altered(record, kept, cap_misses, owed_misses, price=None):
        outcomes = [
            RuleOutcome(CAP, not cap_misses, cap_misses, False, None),
            RuleOutcome(OWED, not owed_misses, owed_misses, True, None, price),
        ]
        problem = replace(record.problem, rules=(CAP, OWED), welfare=welfare or record.problem.welfare)
        figures = {"utility_kept": kept, "utility_of_sort": 0.8 * kept, "rules": outcomes, "ndcg": None}
        return replace(record, params=record.params | {"rules": 2}, problem=problem, **figures)

    return [
        altered(fair, 0.95, 0, 1, 0.125),
        altered(replace(sort, method="rules-only"), 1.0, 0, 1),
        altered(sort, 1.25, 41, 1),
        altered(by_method["uniform"], 0.5, 0, 0),
    ]


@pytest.mark.parametrize(("welfare", "label"), [(None, "keep 99%"), ("none", "all rules")])
def test_the_sort_the_rules_alone_and_the_fair_lists_stand_in_order(shop_records, welfare, label):
    records = with_rules(shop_records, welfare)
    (section,) = report.sections(records)
    cost, rules = section.tables[0], next(table for table in section.tables if table.title == "Rules")
    assert [(row[0], *row[3:5]) for row in cost.rows] == [
        ("max-relevance", "100.0%", "125.0%"),
        ("rules-only", "80.0%", "100.0%"),
        (label, "76.0%", "95.0%"),
    ]
    assert rules.rows[0] == [CAP, ("no", "41"), ("yes", "0"), ("yes", "0", "-")]
    assert rules.rows[1][-1] == ("no", "1", "0.1250") and "2 rules" in section.title
    assert [OWED in warning for warning in section.warnings if OWED in warning or CAP in warning] == [True]
    assert all(any(share(kept) in sentence for sentence in section.findings) for kept in (0.8, 0.76))
    section.charts[0].draw(figure := Figure())
    drawn = {round(y, 6) for line in figure.axes[0].lines if line.get_marker() != "None" for y in line.get_ydata()}
    assert drawn == {0, -0.2, -0.24} and figure.axes[0].xaxis_inverted()
    print_ranking(records, text := io.StringIO())
    assert "0.1250" in text.getvalue() and max(map(cell_len, text.getvalue().splitlines())) <= 80


@pytest.mark.parametrize("form", report.FORMATS)
def test_every_format_has_the_rules_and_keeps_their_words_as_text(shop_records, blank_figures, form):
    text = report.FORMATS[form].render(with_rules(shop_records))
    assert "0.125" in text and "at most 2 of each" in text
    assert form in ("table", "csv", "json") or "<script>" not in text
