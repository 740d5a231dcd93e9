"""Figures of `run` records."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from ..papers.published import RATING_FIGURES
from ..rating.methods import METHODS
from ..rating.record import RunRecord
from ..runtime.arrays import Json
from .charts import COLOURS, GREY, Chart, add_legend, line_style, log_axis, point_style, short
from .rating_studies import before_and_after, first_of_each_task, on_the_front
from .studies import Study

_MOST_HEADLINE_TASKS = 8


def headline_charts(studies: Sequence[Study[RunRecord]]) -> list[Chart]:
    """Return one chart of what independence gains and costs on each task, unless no task has results to compare."""
    compared = [(study, *pair) for study in first_of_each_task(studies) if (pair := before_and_after(study))]
    shown = compared[:_MOST_HEADLINE_TASKS]
    if not shown:
        return []
    caption = (
        "What independence gains and costs: each task's most accurate result without it, and its most independent "
        "result. On the right is the change in MAE from the one to the other."
    )
    if len(shown) < len(compared):
        caption += f" The first {len(shown)} of {len(compared)} tasks are shown."
    records = [record for _, *pair in shown for record in pair]
    return [Chart("overview", caption, records, partial(_overview, shown))]


def _overview(compared: Sequence[tuple[Study[RunRecord], RunRecord, RunRecord]], figure: Figure) -> None:
    figure.set_figheight(0.6 + 0.32 * len(compared))
    axes, rows = figure.subplots(), range(len(compared))
    before, after, floor = np.array([(old.ks, new.ks, new.ks_floor) for _, old, new in compared]).T
    axes.hlines(rows, after, before, color=GREY, linewidth=0.7)
    legend = {
        "without independence": axes.plot(before, rows, linestyle="none", **point_style(1))[0],
        "most independent": axes.plot(after, rows, linestyle="none", **point_style(0))[0],
        "KS floor": axes.plot(floor, rows, "|", color=GREY, markersize=9)[0],
    }
    axes.set_yticks(rows, [f"{short(study.name, 20)}\n({short(study.label(new), 20)})" for study, _, new in compared])
    axes.set(xlabel="KS: how far predictions depend on the group", ylim=(len(compared) - 0.5, -0.5))
    costs = axes.secondary_yaxis("right")
    costs.set_yticks(rows, [f"MAE {new.mae - old.mae:+z.3f}" for _, old, new in compared])
    for side, spine in (axes, "left"), (costs, "right"):
        side.spines[spine].set_visible(False)
        side.tick_params(axis="y", length=0)
    add_legend(figure, legend)


def charts(study: Study[RunRecord]) -> list[Chart]:
    """Return a task's distributions, and its trade-off."""
    # One panel per method: its default settings, or else its most independent ones.
    panels: dict[str, RunRecord] = {record.method: record for record in study.records}
    for record in sorted(study.records, key=lambda record: (record.default_settings, -record.ks)):
        panels[record.method] = record
    shown = list(panels.values())
    caption = "Each group's held-out predictions. Where the lines coincide, predictions are independent of the group."
    if len(study.first.per_group) > len(COLOURS):
        caption += f" The first {len(COLOURS)} groups are shown."
    return [
        Chart("distributions", caption, shown, partial(_distributions, study, shown)),
        Chart(
            "trade-off",
            "Error against dependence: lower left is better. The line joins the results that nothing beats on both.",
            study.records,
            partial(_trade_off, study),
        ),
    ]


def _before(record: RunRecord, shown: list[RunRecord]) -> RunRecord | None:
    """Return the same model without its penalty or transform."""
    method = METHODS.get(record.method)
    if not method or not (method.penalty or method.transform):
        return None
    return next((other for other in shown if other.method == ("baseline" if method.per_group else "shared")), None)


def _distributions(study: Study[RunRecord], shown: list[RunRecord], figure: Figure) -> None:
    across = min(2, len(shown))
    down = math.ceil(len(shown) / across)
    figure.set_figheight(0.55 + 0.95 * down)
    grid = figure.subplots(down, across, sharex=True, sharey=True, squeeze=False).ravel()
    legend = {}
    for axes, record in zip(grid, shown, strict=False):
        for source in filter(None, (_before(record, shown), record)):
            for index, group in enumerate(source.per_group[: len(COLOURS)]):
                edges = np.linspace(*source.histogram_range, len(group.histogram) + 1)
                outline = (edges[1:] + edges[:-1]) / 2, group.histogram
                if source is record:
                    legend[group.group] = axes.plot(*outline, **line_style(index))[0]
                else:
                    axes.fill_between(*outline, color=COLOURS[index], alpha=0.16, linewidth=0)
        axes.set_title(f"{short(study.label(record), 22)}\nKS {record.ks:.3f}")
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
    for axes in grid[len(shown) :]:
        axes.remove()
    for axes in grid[len(shown) - across : len(shown)]:
        axes.set_xlabel("prediction")
        axes.tick_params(labelbottom=True)
    if any(_before(record, shown) for record in shown):
        legend["shaded: before the method"] = grid[0].fill_between([], [], color=GREY, alpha=0.25, linewidth=0)
    add_legend(figure, legend)


def _trade_off(study: Study[RunRecord], figure: Figure) -> None:
    axes, records, legend = figure.subplots(), study.records, {}
    floor = study.first.ks_floor
    least = floor / 10  # a KS of zero has no place on a logarithmic axis
    front = sorted(
        (max(r.ks, least), r.mae)
        for r, on in zip(records, on_the_front([(record.mae, record.ks) for record in records]), strict=True)
        if on
    )
    axes.plot(*zip(*front, strict=True), color=GREY, linewidth=0.7)
    methods = list(dict.fromkeys([*METHODS, *(record.method for record in records)]))
    published = RATING_FIGURES.get(study.first.paper_task or "", {})
    for index, method in enumerate(methods):
        style: Json = point_style(index) | {"linestyle": "none"}
        if own := [record for record in records if record.method == method]:
            points = [max(record.ks, least) for record in own], [record.mae for record in own]
            legend[study.label(own[0]) if own[0].external else method] = axes.plot(*points, **style)[0]
        if method in published:
            axes.plot(*published[method][::-1], **style, markerfacecolor="none", markersize=5, markeredgewidth=0.7)
    if published:
        legend["hollow: published"] = axes.plot([], [], "o", color=GREY, markerfacecolor="none")[0]
    legend["KS floor"] = axes.axvline(floor, color=GREY, linestyle=":")
    log_axis(axes.xaxis)
    axes.set(xlabel="KS", ylabel="MAE")
    add_legend(figure, legend)
