"""A study's output: its tidy figures and tests, one table, one plot, and the page."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import compress
from statistics import stdev
from typing import Any

import numpy as np

from ..measure.paired import LEVEL, WITHIN_CHANCE
from ..runtime.arrays import Json
from ..runtime.words import counted, series
from ..study.record import StudyFolder, output_file
from ..study.results import SettingRuns, StudyResults
from ..tables.files import atomic_write, write_text
from .charts import GREY, Canvas, Chart, add_legend, line_style, percent_axis, point_style
from .list_tables import label_of
from .page import Answer, Question, Section, html_page
from .rating_findings import on_the_front
from .render import latex_float, print_closing, print_tables, spreadsheet
from .seeds import plot_mean
from .table import Alarm, Cell, ReportTable, columns, figure

OUTPUTS = ("figures.csv", "tests.csv", "table.tex", "curve.pdf", "report.html")

_HIGHER_IS_BETTER = ("utility_kept", "ndcg")
_MARKS = {1: "(+) ", 0: "", -1: "(−) "}
_TEST_COLUMNS = ("method", "params", "against", "against_params", "figure", "difference", "p_value", "p_corrected")


def write_study(results: StudyResults, folder: StudyFolder) -> None:
    """Write all the `OUTPUTS`, so that none is left over from an earlier study."""
    rows, section = figure_rows(results), _section(results)
    label = results.file.keys.get("label", "tab:study")
    write_text(folder.root / "figures.csv", spreadsheet(list(rows[0] if rows else ("method", "params", "seed")), rows))
    write_text(folder.root / "tests.csv", spreadsheet(_TEST_COLUMNS, _test_rows(results)))
    write_text(folder.root / "table.tex", latex_float(_table(results), label))
    with atomic_write(folder.root / "curve.pdf") as file:
        file.write(section.charts[0].render("pdf"))
    write_text(folder.root / "report.html", html_page([section]))


def print_study(results: StudyResults) -> None:
    """Print the table, and what it shows."""
    section = _section(results)
    print_tables([_table(results)] if results.rows else [])
    said = results.method_notices
    lines = [Alarm(f"Warning: {one.text}") if one.level == "warning" else f"Note: {one.text}" for one in said]
    print_closing(section.findings, lines)


def figure_rows(results: StudyResults) -> list[Json]:
    """Return a row for each run that finished, all with the same keys. Those of the table come first."""
    finished = [(attempt.setting, attempt.record) for attempt in results.attempts if attempt.record]
    keys = dict.fromkeys([*results.terms.shown, *(key for _, run in finished for key in run.figures)])
    return [
        {"method": setting.name, "params": setting.params, "seed": run.seed}
        | {key: run.figures.get(key) for key in keys}
        | {results.terms.output: output_file(run, results.terms)}
        for setting, run in finished
    ]


def _test_rows(results: StudyResults) -> list[Json]:
    rows = []
    for (row, key), test in results.tests.items():
        own, other = row.setting, results.partners[row].setting
        rows.append(dict(zip(_TEST_COLUMNS, (own.name, own.params, other.name, other.params, key, *test), strict=True)))
    return rows


def _section(results: StudyResults) -> Section:
    terms, table, given = results.terms, _table(results), [*results.input_notices, *results.method_notices]
    runs = [run for row in results.rows for run in row.runs]
    charts = [
        Chart(key, _chart_caption(results, key), runs, partial(_draw_curves, results, key))
        for key in terms.compared
        if key != terms.fairness
    ]
    return Section(
        results.file.path.name,
        [replace(table, title=results.file.path.name, notes=[table.title, *table.notes])],
        charts=charts,
        answers=[Answer(Question.STUDY, [table.title, *_findings(results)], table=table)],
        warnings=[*results.failures, *(notice.text for notice in given if notice.level == "warning")],
        notes=[notice.text for notice in given if notice.level == "note"],
    )


# The table


def _table(results: StudyResults) -> ReportTable:
    terms, seeds = results.terms, results.file.seeds
    numbers = {row: str(number) for number, row in enumerate(results.rows, 1)}
    has_choice = sum(row.setting.name == results.file.against for row in results.rows) > 1 and bool(results.partners)
    rows: list[list[Cell]] = [
        [
            f"{numbers[row]}. {row.setting.label}" if has_choice else row.setting.label,
            *(_cell(results, row, key) for key in terms.shown),
            *([numbers[results.partners[row]] if row in results.partners else ""] if has_choice else []),
        ]
        for row in results.rows
    ]
    headings = ["method", *(label_of(key) for key in terms.shown), *(["against"] if has_choice else [])]
    notes = [f"Means ± standard deviations over {len(seeds)} seeds." if seeds[1:] else "One seed."]
    if results.frontiers:
        notes.append(
            "The frontier is proven: no lists that keep as much utility have a lower Gini. "
            "The worst list is the least that any one user keeps."
        )
    if results.tests:
        partner = f"the row of {results.file.against} that is nearest in {label_of(terms.cost)} (last column)"
        notes.append(
            f"A figure is better (+) or worse (−) than that of {partner if has_choice else results.file.against} "
            f"if a paired t-test over users and seeds gives p < {LEVEL:.2f}, with Holm's correction for "
            f"{counted(len(results.tests), 'test')}."
        )
    if failed := list(dict.fromkeys(one.setting.label for one in results.attempts if one.failure is not None)):
        notes.append(f"Left out, as they failed: {series(failed, 5)}.")
    caption = re.sub(r"(?<=\w)\Z", ".", results.file.keys.get("caption", "").strip())
    return ReportTable(
        caption or terms.conditions, columns(*headings), rows, [terms.conditions] * bool(caption) + notes
    )


def _cell(results: StudyResults, row: SettingRuns, key: str) -> str:
    text = figure(row.mean(key))
    if len(row.runs) > 1 and key in results.terms.compared:
        text += f"±{stdev(row.values(key)):.4f}"
    return _MARKS[_lead(results, row, key)] + text


def _lead(results: StudyResults, row: SettingRuns, key: str) -> int:
    """Return 1 if a figure is better than the partner's beyond chance, -1 if it is worse, and else 0."""
    test = results.tests.get((row, key))
    return _sign(key, test.mean) if test and test.is_beyond_chance else 0


def _sign(key: str, difference: float) -> int:
    return int(np.sign(difference)) * (1 if key in _HIGHER_IS_BETTER else -1)


# What it shows


def _findings(results: StudyResults) -> list[str]:
    """Say how each method fares against the chosen one, by cost and fairness together."""
    if not results.rows:
        return ["No method finished."]
    against, terms = results.file.against, results.terms
    cost, fairness = label_of(terms.cost), label_of(terms.fairness)
    if not results.partners:
        return [f"Nothing is tested, as that takes {against} and another method.", *results.notes_on_equal_figures]
    verdicts: dict[str, Counter[str]] = {}
    for row in results.partners:
        tests = {key: results.tests[row, key] for key in (terms.cost, terms.fairness)}
        leads = {_sign(key, test.mean) for key, test in tests.items()} - {0}
        verdict = "a trade" if len(leads) == 2 else "ahead" if 1 in leads else "behind"
        is_sure = any(test.is_beyond_chance for test in tests.values())
        verdicts.setdefault(row.setting.name, Counter())[verdict if is_sure else WITHIN_CHANCE] += 1
    return [
        f"Each method is set beside {against}, by {cost} and {fairness}. Where one of those differs beyond chance, it "
        "is ahead if neither mean is worse, behind if neither is better, and else a trade.",
        *(f"{name}: {_counts(count)}." for name, count in verdicts.items()),
        *results.notes_on_equal_figures,
    ]


def _counts(verdicts: Counter[str]) -> str:
    if verdicts.total() == 1:
        return next(iter(verdicts))
    return f"of {verdicts.total()} settings, " + series([f"{n} {verdict}" for verdict, n in verdicts.items()], 4)


# The plot


def _chart_caption(results: StudyResults, across: str) -> str:
    caption = f"Each method's {label_of(results.terms.fairness)} against its {label_of(across)}."
    caption += " Bars are standard deviations over the seeds." if results.file.seeds[1:] else ""
    return caption + (" No lists can lie in the grey." if results.frontiers and across == results.terms.cost else "")


def _draw_curves(results: StudyResults, across: str, canvas: Canvas) -> None:
    axes, cost, up, legend = canvas.subplots(), results.terms.cost, results.terms.fairness, {}
    for index, method in enumerate(results.file.methods):
        if not (own := [row for row in results.rows if row.setting.name == method.name]):
            continue
        for row in own:
            plot_mean(axes, list(zip(row.values(across), row.values(up), strict=True)), point_style(index), "sd")
        own.sort(key=lambda row: row.mean(cost))
        curve = list(compress(own, on_the_front([(-_sign(cost, 1) * row.mean(cost), row.mean(up)) for row in own])))
        x, y = ([row.mean(key) for row in curve] for key in (across, up))
        (legend[method.name],) = axes.plot(x, y, **line_style(index) | point_style(index))
    axes.set(xlabel=label_of(across), ylabel=label_of(up))
    if across == "utility_kept":
        percent_axis(axes.xaxis)
    if results.frontiers and results.rows and across == cost:
        legend["proven frontier"] = _draw_frontier(results, axes)
    add_legend(canvas, legend)


def _draw_frontier(results: StudyResults, axes: Any) -> Any:
    """Draw the mean of the seeds' frontiers, shade what lies beyond it, and return the line."""
    least, most = axes.get_xlim()
    kept = np.linspace(least, min(most, max(1, *(row.mean("utility_kept") for row in results.rows))), 400)
    bound = np.mean([frontier.at(kept) for frontier in results.frontiers], axis=0)
    (line,) = axes.plot(kept, bound, color=GREY, linewidth=0.8, zorder=1)
    bottom, top = axes.get_ylim()
    axes.fill_between(kept, bottom, bound, color=GREY, alpha=0.15, linewidth=0)
    axes.set(xlim=(least, most), ylim=(bottom, top))
    return line
