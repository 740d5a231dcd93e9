"""Figures of what lists deliver: Lorenz curves of exposure, and quality for each group of users."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from ..data.records import Record
from ..measure.metrics import ListMetrics
from .charts import GREY, Chart, add_legend, line_style, point_style, short
from .delivery_tables import Labelled

_MOST_GROUPS = 24


def delivery_charts(
    labels: Sequence[str], deliveries: Sequence[ListMetrics], records: Sequence[Record], curve: str
) -> list[Chart]:
    """Return the figures that apply to some lists on one population. `records` say where they came from."""
    measured, charts = list(zip(labels, deliveries, strict=True)), []
    for unit in ("provider", "item"):
        if curves := {label: lorenz for label, one in measured if (lorenz := getattr(one, f"{unit}_lorenz"))}:
            caption = f"How exposure ({curve} curve) is spread over {unit}s. The nearer the diagonal, the more evenly."
            charts.append(Chart(f"{unit}-exposure", caption, records, partial(_lorenz, curves, unit)))
    sizes = {group.group: group.users for one in deliveries for group in one.user_groups if group.ndcg is not None}
    if sizes:
        largest = set(sorted(sizes, key=lambda name: -sizes[name])[:_MOST_GROUPS])
        which = "each group" if len(sizes) <= _MOST_GROUPS else f"the {_MOST_GROUPS} largest groups"
        caption = f"The quality of lists for {which} of users, on held-out rows, with 95% intervals."
        draw = partial(_group_quality, measured, [name for name in sizes if name in largest])
        charts.append(Chart("group-quality", caption, records, draw))
    return charts


def _lorenz(curves: dict[str, list[float]], unit: str, figure: Figure) -> None:
    axes, lines = figure.subplots(), {}
    for index, (label, lorenz) in enumerate(curves.items()):
        lines[label] = axes.plot(np.linspace(0, 1, len(lorenz)), lorenz, clip_on=False, zorder=3, **line_style(index))[
            0
        ]
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.5)
    axes.annotate("all equal", (0.5, 0.5), (-3, 3), textcoords="offset points", color=GREY, ha="right")
    axes.set(xlabel=f"share of {unit}s, least shown first", ylabel="share of exposure", xlim=(0, 1), ylim=(0, 1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:.0%}")
    add_legend(figure, lines)


def _group_quality(measured: Labelled, names: list[str], figure: Figure) -> None:
    figure.set_figheight(0.7 + len(names) * (0.2 + 0.08 * len(measured)))
    axes, points = figure.subplots(), {}
    for index, (label, delivery) in enumerate(measured):
        style, offset = point_style(index), 0.7 * ((index + 0.5) / len(measured) - 0.5)
        for group in delivery.user_groups:
            if group.ndcg is not None and group.group in names:
                height = names.index(group.group) + offset
                if group.ndcg_interval:
                    axes.plot(group.ndcg_interval, [height, height], color=style["color"])
                points[label] = axes.plot(group.ndcg, height, linestyle="none", markersize=3, clip_on=False, **style)[0]
    axes.set_yticks(range(len(names)), [short(name, 20) for name in names])
    axes.set(xlabel="NDCG", xlim=(0, None), ylim=(len(names) - 0.5, -0.5))
    axes.grid(axis="x", linewidth=0.3)
    add_legend(figure, points)
