"""Figures of `run` records."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from ..evaluation.run_record import RunRecord
from ..papers.published import RATING_FIGURES
from ..rating.methods import METHODS
from ..runtime.arrays import Json
from .charts import COLOURS, GREY, Chart, add_legend, line_style, log_axis, point_style, short
from .rating_studies import on_the_front
from .studies import Study


def charts(study: Study[RunRecord]) -> list[Chart]:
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
    down = -(-len(shown) // across)
    figure.set_figheight(0.55 + 0.95 * down)
    grid = figure.subplots(down, across, sharex=True, sharey=True, squeeze=False).ravel()
    legend = {}
    for axes, record in zip(grid, shown, strict=False):
        for source in filter(None, (_before(record, shown), record)):
            for index, group in enumerate(source.per_group[: len(COLOURS)]):
                edges = np.linspace(*source.histogram_range, len(group.histogram) + 1)
                curve = (edges[1:] + edges[:-1]) / 2, group.histogram
                if source is record:
                    legend[group.group] = axes.plot(*curve, **line_style(index))[0]
                else:
                    axes.fill_between(*curve, color=COLOURS[index], alpha=0.16, linewidth=0)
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
