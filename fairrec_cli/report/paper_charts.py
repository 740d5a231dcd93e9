"""The ranking paper's figures."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from ..papers.published import FIXED_SIZE, RankingComparison
from ..ranking.record import RankRecord
from ..runtime.arrays import Json
from .charts import GREY, Canvas, Chart, add_legend, draw_lorenz, line_style, log_axis, percent_axis, point_style
from .records import RecordGroup
from .seeds import draw_means, plot_mean, spread_caption

Seconds: TypeAlias = Mapping[tuple[int, int], Mapping[str, float]]
"""Run times, by the numbers of users and items, and then by method."""


def impact_charts(market: RecordGroup[RankRecord]) -> list[Chart]:
    """Return the figures of the paper's aim, on any market: impact, welfare and convergence."""
    if market.first.problem.aims:
        return []
    stored = market.stored(*market.records)
    climbers = [record for record in market.records if any(map(_gaps, market.stored(record)))]
    figures = [
        Chart(
            "lorenz",
            "How impact is spread over items. The nearer the diagonal, the more evenly."
            + spread_caption(market, "bands"),
            stored,
            partial(_lorenz, market),
        ),
        Chart(
            "utility-welfare",
            "What fairness costs. Welfare is the items' geometric mean impact, and is zero if one is starved."
            + spread_caption(market),
            stored,
            partial(_utility_against_welfare, market),
        ),
    ]
    if climbers:
        caption = "Each iteration's distance from the final upper bound."
        caption += " Each seed has a line." * (len(market.seeds) > 1)
        figures.append(Chart("convergence", caption, market.stored(*climbers), partial(_convergence, market, climbers)))
    return figures


def _lorenz(market: RecordGroup[RankRecord], figure: Canvas) -> None:
    curves = {label: record.lorenz for label, record in market.labelled}
    draw_lorenz(curves, "share of items, least impact first", "share of impact", figure)
    for index, record in enumerate(market.records):
        if len(drawn := [one.lorenz for one in market.stored(record) if one.lorenz]) > 1:
            band = np.linspace(0, 1, len(drawn[0])), np.min(drawn, axis=0), np.max(drawn, axis=0)
            figure.axes[0].fill_between(*band, color=line_style(index)["color"], alpha=0.25, linewidth=0)


def _utility_against_welfare(market: RecordGroup[RankRecord], figure: Canvas) -> None:
    axes = draw_means(
        market, lambda one: (one.user_utility, 0 if one.objective is None else np.exp(one.objective)), figure
    )
    axes.set(xlabel="user utility", ylabel="Nash welfare")


def _gaps(record: RankRecord) -> list[tuple[int, float]]:
    """Under a constraint the early policies are not feasible, so their distance means nothing."""
    bound = record.upper_bound
    if bound is None or record.problem.constraints:
        return []
    return [(step, bound - value) for step, value in record.history if value is not None and value < bound]


def _convergence(market: RecordGroup[RankRecord], climbers: list[RankRecord], figure: Canvas) -> None:
    axes, lines = figure.subplots(), {}
    weight: Json = {"marker": "."} if len(market.seeds) == 1 else {"linewidth": 0.6}
    for index, record in enumerate(climbers):
        for gaps in filter(None, map(_gaps, market.stored(record))):
            lines[market.label(record)] = axes.plot(*zip(*gaps, strict=True), **line_style(index), **weight)[0]
    log_axis(axes.yaxis)
    axes.set(xlabel="iteration", ylabel="gap")
    add_legend(figure, lines)


def published_chart(rows: Sequence[RankingComparison]) -> Chart:
    """Return our results on the paper's markets, each with the published one around it."""
    caption = (
        "What each policy gives users, against the share of items that it leaves better off than random lists do. "
        "The rings are the published results. Bars span our seeds, where there are several."
    )
    return Chart("beside-paper", caption, [record for row in rows for record in row.records], partial(_beside, rows))


def _beside(rows: Sequence[RankingComparison], figure: Canvas) -> None:
    markets, legend = list(dict.fromkeys(row.source for row in rows)), {}
    panels = figure.subplots(1, len(markets), sharey=True, squeeze=False)[0]
    ring: Json = {"marker": "o", "markersize": 9, "markerfacecolor": "none", "markeredgewidth": 0.6, "color": GREY}
    for row in rows:
        axes, style = panels[markets.index(row.source)], point_style(list(row.market.rows).index(row.method))
        legend[row.method] = plot_mean(axes, [(one.user_utility, one.better_off) for one in row.records], style)
        published = axes.plot(row.published.user_utility, row.published.better_off, linestyle="none", **ring)[0]
        axes.set(title=row.source, xlabel="user utility", ylim=(-0.02, 1.08))
        axes.margins(x=0.15)
    panels[0].set_ylabel("items better off")
    percent_axis(panels[0].yaxis)
    add_legend(figure, legend | {"published": published})


def run_time_chart(timed: Sequence[RankRecord], methods: Sequence[str], seconds: Seconds) -> Chart:
    """Return the figure of time against size."""
    caption = f"Run time against size, with the other side fixed at {FIXED_SIZE}."
    return Chart("run-time", caption, timed, partial(_run_time, methods, seconds))


def _run_time(methods: Sequence[str], seconds: Seconds, figure: Canvas) -> None:
    pair, lines = figure.subplots(1, 2, sharey=True), {}
    for side, (axes, name) in enumerate(zip(pair, ("users", "items"), strict=True)):
        for index, method in enumerate(methods):
            points = [
                (size[side], row[method])
                for size, row in seconds.items()
                if size[1 - side] == FIXED_SIZE and method in row
            ]
            if points:
                lines[method] = axes.plot(*zip(*points, strict=True), **line_style(index) | point_style(index))[0]
        axes.set_xlabel(name)
        log_axis(axes.xaxis)
        axes.set_xticks(sorted({size[side] for size in seconds} - {FIXED_SIZE})[::2])
        axes.set_xticks([], minor=True)
    log_axis(pair[0].yaxis)
    pair[0].set_ylabel("seconds")
    add_legend(figure, lines)
