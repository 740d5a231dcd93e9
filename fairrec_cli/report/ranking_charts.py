"""Figures of `rank` records."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from ..papers.methods import RANKING_METHODS
from ..papers.published import FIXED_SIZE
from ..ranking.record import RankRecord
from ..runtime.arrays import Json
from .charts import GREY, Chart, add_legend, line_style, log_axis, percent_axis, point_style
from .ranking_published import PublishedRow
from .ranking_studies import is_papers_problem, is_size_study
from .ranking_tables import run_times
from .studies import Study


def charts(study: Study[RankRecord]) -> list[Chart]:
    """Return the figures of the paper's problem: impact, Nash welfare and convergence."""
    if not is_papers_problem(study.first):
        return []
    climbers = [record for record in study.records if _gaps(record)]
    figures = [
        Chart(
            "lorenz",
            "How impact is spread over items. The nearer the diagonal, the more evenly.",
            study.records,
            partial(_lorenz, study),
        ),
        Chart(
            "utility-welfare",
            "What fairness costs. Welfare is the items' geometric mean impact, and is zero if one is starved.",
            study.records,
            partial(_utility_against_welfare, study),
        ),
    ]
    if climbers:
        caption = "Each iteration's distance from the final upper bound."
        figures.append(Chart("convergence", caption, climbers, partial(_convergence, study, climbers)))
    return figures


def size_charts(records: Sequence[RankRecord]) -> list[Chart]:
    """Return the ranking paper's figure of time against size, if that experiment was run."""
    timed = list(filter(is_size_study, records))
    caption = f"Run time against size, with the other side fixed at {FIXED_SIZE}."
    return [Chart("run-time", caption, timed, partial(_run_time, timed))] if timed else []


def published_chart(rows: Sequence[PublishedRow]) -> Chart:
    """Return our results on the paper's markets, each with the published one around it."""
    caption = (
        "What each policy gives users, against the share of items that it leaves better off than random lists do. "
        "The rings are the published results."
    )
    return Chart("beside-paper", caption, [record for row in rows for record in row.records], partial(_beside, rows))


def _beside(rows: Sequence[PublishedRow], figure: Figure) -> None:
    markets, legend = list(dict.fromkeys(row.market.title for row in rows)), {}
    panels = figure.subplots(1, len(markets), sharey=True, squeeze=False)[0]
    ring: Json = {"marker": "o", "markersize": 9, "markerfacecolor": "none", "markeredgewidth": 0.6, "color": GREY}
    for row in rows:
        axes, style = panels[markets.index(row.market.title)], point_style(list(row.market.rows).index(row.method))
        legend[row.method] = axes.plot(row.ours.user_utility, row.ours.better_off, linestyle="none", **style)[0]
        published = axes.plot(row.published.user_utility, row.published.better_off, linestyle="none", **ring)[0]
        axes.set(title=row.market.title, xlabel="user utility", ylim=(-0.02, 1.08))
        axes.margins(x=0.15)
    panels[0].set_ylabel("items better off")
    percent_axis(panels[0].yaxis)
    add_legend(figure, legend | {"published": published})


def _lorenz(study: Study[RankRecord], figure: Figure) -> None:
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.5)
    lines = {}
    for index, record in enumerate(study.records):
        shares = np.linspace(0, 1, len(record.lorenz))
        lines[study.label(record)] = axes.plot(shares, record.lorenz, **line_style(index))[0]
    axes.set(xlabel="share of items, least impact first", ylabel="share of impact", xlim=(0, 1), ylim=(0, 1))
    add_legend(figure, lines)


def _utility_against_welfare(study: Study[RankRecord], figure: Figure) -> None:
    axes, points = figure.subplots(), {}
    for index, record in enumerate(study.records):
        welfare = 0 if record.objective is None else np.exp(record.objective)
        style: Json = point_style(index) | {"markersize": 7 - 2.5 * (index > 0), "linestyle": "none"}
        points[study.label(record)] = axes.plot(record.user_utility, welfare, **style)[0]
    axes.set(xlabel="user utility", ylabel="Nash welfare")
    add_legend(figure, points)


def _gaps(record: RankRecord) -> list[tuple[int, float]]:
    """Under a floor on utility the early policies are not feasible, so their distance means nothing."""
    bound = record.upper_bound
    if bound is None or record.params.get("keep_utility") or record.params.get("keep_each"):
        return []
    return [(step, bound - value) for step, value in record.history if value is not None and value < bound]


def _convergence(study: Study[RankRecord], climbers: list[RankRecord], figure: Figure) -> None:
    axes = figure.subplots()
    lines = {
        study.label(record): axes.plot(*zip(*_gaps(record), strict=True), **line_style(index), marker=".")[0]
        for index, record in enumerate(climbers)
    }
    log_axis(axes.yaxis)
    axes.set(xlabel="iteration", ylabel="gap")
    add_legend(figure, lines)


def _run_time(records: list[RankRecord], figure: Figure) -> None:
    times, lines = run_times(records), {}
    pair = figure.subplots(1, 2, sharey=True)
    for side, (axes, name) in enumerate(zip(pair, ("users", "items"), strict=True)):
        for index, method in enumerate(RANKING_METHODS):
            points = [
                (size[side], row[method])
                for size, row in times.items()
                if size[1 - side] == FIXED_SIZE and method in row
            ]
            if points:
                lines[method] = axes.plot(*zip(*points, strict=True), **line_style(index) | point_style(index))[0]
        axes.set_xlabel(name)
        log_axis(axes.xaxis)
        axes.set_xticks(sorted({size[side] for size in times} - {FIXED_SIZE})[::2])
        axes.set_xticks([], minor=True)
    log_axis(pair[0].yaxis)
    pair[0].set_ylabel("seconds")
    add_legend(figure, lines)
