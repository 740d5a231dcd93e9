"""Figures of what lists deliver, of what fairer ones cost, and of who pays."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..data.records import Record
from ..measure.intervals import Interval
from ..ranking.record import RankRecord
from .charts import COLOURS, GREY, Canvas, Chart, add_legend, line_style, percent_axis, point_style, short
from .costs import Policies, along_one_curve, floor_label, paying
from .list_tables import Labelled, label_of

_Estimate: TypeAlias = tuple[float | None, Interval | None]

_MOST_GROUPS = 24
_MOST_POLICIES = 8
"""How many rows a figure of who pays has."""
_LABEL_SIZE = (0.22, 0.05)
"""As shares of the axes' width and height."""


def list_charts(measured: Labelled, records: Sequence[Record], curve: str) -> list[Chart]:
    """Return the Lorenz curves of exposure, and each group's quality. `records` say where the lists came from."""
    charts = []
    for unit in ("provider", "item"):
        if curves := {label: lorenz for label, one in measured if (lorenz := getattr(one, f"{unit}_lorenz"))}:
            caption = f"How exposure ({curve} curve) is spread over {unit}s. The nearer the diagonal, the more evenly."
            draw = partial(draw_lorenz, curves, f"share of {unit}s, least shown first", "share of exposure")
            charts.append(Chart(f"{unit}-exposure", caption, records, draw))
    sizes = {group.group: group.users for _, one in measured for group in one.user_groups if group.ndcg is not None}
    if sizes:
        largest = set(sorted(sizes, key=lambda name: -sizes[name])[:_MOST_GROUPS])
        which = "each group" if len(sizes) <= _MOST_GROUPS else f"the {_MOST_GROUPS} largest groups"
        caption = f"The quality of lists for {which} of users, on held-out rows, with 95% intervals."
        draw = partial(_group_quality, measured, [name for name in sizes if name in largest])
        charts.append(Chart("group-quality", caption, records, draw))
    return charts


def draw_lorenz(curves: dict[str, list[float]], across: str, up: str, figure: Canvas) -> None:
    """Draw Lorenz curves by their labels. `across` and `up` name the axes."""
    axes, lines = figure.subplots(), {}
    for index, (label, lorenz) in enumerate(curves.items()):
        (lines[label],) = axes.plot(
            np.linspace(0, 1, len(lorenz)), lorenz, clip_on=False, zorder=3, **line_style(index)
        )
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.5)
    axes.annotate("all equal", (0.5, 0.5), (-3, 3), textcoords="offset points", color=GREY, ha="right")
    axes.set(xlabel=across, ylabel=up, xlim=(0, 1), ylim=(0, 1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:.0%}")
    add_legend(figure, lines)


def _group_quality(measured: Labelled, names: list[str], figure: Canvas) -> None:
    series = {
        label: {group.group: (group.ndcg, group.ndcg_interval) for group in lists.user_groups}
        for label, lists in measured
    }
    estimates = {label: [own.get(name, (None, None)) for name in names] for label, own in series.items()}
    _draw_estimates(figure, names, estimates).set(xlabel="NDCG", xlim=(0, None))


def _draw_estimates(figure: Canvas, rows: Sequence[str], series: Mapping[str, Sequence[_Estimate]]) -> Any:
    """Draw in each row a point for each series, with its interval, and return the axes."""
    axes, legend = _named_rows(figure, rows, 0.2 + 0.075 * len(series)), {}
    for index, (name, estimates) in enumerate(series.items()):
        style, offset = point_style(index), 0.65 * ((index + 0.5) / len(series) - 0.5)
        for row, (value, interval) in enumerate(estimates):
            if interval:
                axes.plot(interval, [row + offset] * 2, color=style["color"], linewidth=0.8)
            if value is not None:
                (legend[name],) = axes.plot(value, row + offset, linestyle="none", clip_on=False, **style)
    add_legend(figure, legend)
    return axes


def _named_rows(figure: Canvas, names: Sequence[str], inches: float) -> Any:
    """Return axes with a row of some height for each name."""
    figure.set_figheight(0.7 + inches * len(names))
    axes = figure.subplots()
    axes.set_yticks(range(len(names)), [short(name, 18) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="x", linewidth=0.3)
    return axes


def cost_charts(policies: Policies) -> list[Chart]:
    """Return the trade-off, and then who pays: by group if there are groups, and among all users."""
    if not (others := spread_out(paying(policies))):
        return []
    charts = []
    if len(records := [record for record in policies.records if getattr(record, policies.headline) is not None]) > 1:
        if policies.first.ndcg is None:
            caption = "Each policy's fairness, against the utility that the scores promise."
        else:
            caption = "Each policy's fairness, against its change in quality on held-out rows, with 95% intervals."
        charts.append(Chart("trade-off", caption, records, partial(_fairness_against_cost, policies, records)))
    if len(groups := others[0].user_group_utility) > 1:
        largest = [group.group for group in sorted(groups, key=lambda group: -group.users)[: len(COLOURS)]]
        which = "each group of users" if len(groups) == len(largest) else f"the {len(largest)} largest groups of users"
        if others[0].ndcg_change is None:
            caption = f"The change in utility for {which}."
        else:
            caption = f"The change in quality on held-out rows for {which}, with 95% intervals."
        charts.append(Chart("groups-pay", caption, others, partial(_groups_pay, policies, others, largest)))
    caption = "How much of their own best utility users keep under each policy."
    return [*charts, Chart("users-pay", caption, others, partial(_users_pay, policies, others))]


def spread_out(records: Sequence[RankRecord], most: int = _MOST_POLICIES) -> list[RankRecord]:
    """Return as many records as a figure has room for, at even steps from the first to the last."""
    if len(records) <= most:
        return list(records)
    return [records[round(step * (len(records) - 1) / (most - 1))] for step in range(most)]


def _fairness_against_cost(policies: Policies, records: list[RankRecord], figure: Canvas) -> None:
    axes, has_quality = figure.subplots(), policies.first.ndcg is not None

    def place(record: RankRecord) -> tuple[float, float]:
        return getattr(record, policies.headline), (record.ndcg_change or 0) if has_quality else record.utility_kept - 1

    on_curve = set(map(id, [policies.sorted_by_score, *along_one_curve(records)]))
    on_line = [record for record in records if id(record) in on_curve]
    apart = [record for record in records if id(record) not in on_curve]
    for record in records:
        if record.ndcg_change_interval:
            axes.plot([place(record)[0]] * 2, record.ndcg_change_interval, color=GREY, linewidth=0.6, zorder=1)
    axes.plot(*zip(*map(place, on_line), strict=True), marker="o", color=COLOURS[0])
    legend = {
        policies.label(record): axes.plot(*place(record), linestyle="none", **point_style(index))[0]
        for index, record in enumerate(apart, 1)
    }
    axes.margins(0.12)
    left, right = axes.get_xlim()
    by_welfare = sorted(records, key=lambda record: (record.objective is not None, record.objective or 0))
    if place(by_welfare[-1])[0] < place(by_welfare[0])[0]:
        left, right = right, left  # so that fairer is always to the right
    axes.set_xlim(left + 0.05 * (right - left), right + 0.12 * (right - left))
    axes.set_xlabel(f"{label_of(policies.headline)} (fairer →)")
    axes.set_ylabel(f"change in {'quality (NDCG)' if has_quality else 'utility'}")
    percent_axis(axes.yaxis)
    _label_points(axes, [(floor_label(record), place(record)) for record in on_line])
    if legend:
        add_legend(figure, legend)


def _label_points(axes: Any, points: list[tuple[str | None, tuple[float, float]]]) -> None:
    """Write each point's floor on utility beside it, unless that would cover the last label."""
    last = None
    for floor, point in points:
        spot = axes.transLimits.transform(point)
        if floor is None:
            axes.annotate("by score", point, (-4, 5), textcoords="offset points", color=COLOURS[0])
        elif last is None or (abs(spot - last) > _LABEL_SIZE).any():
            axes.annotate(floor, point, (5, -1), textcoords="offset points", color=COLOURS[0])
            last = spot


def _groups_pay(policies: Policies, records: list[RankRecord], names: list[str], figure: Canvas) -> None:
    has_quality = records[0].ndcg_change is not None

    def changes(record: RankRecord) -> dict[str, _Estimate]:
        if has_quality:
            return {group.group: (group.ndcg_change, group.ndcg_change_interval) for group in record.user_groups}
        return {group.group: (group.utility_kept - 1, None) for group in record.user_group_utility}

    estimates = {name: [changes(record).get(name, (None, None)) for record in records] for name in names}
    axes = _draw_estimates(figure, list(map(policies.label, records)), estimates)
    axes.axvline(0, color=GREY, linewidth=0.6)
    axes.set_xlabel(f"change in {'quality (NDCG)' if has_quality else 'utility'}")
    percent_axis(axes.xaxis)


def _users_pay(policies: Policies, records: list[RankRecord], figure: Canvas) -> None:
    axes, rows = _named_rows(figure, list(map(policies.label, records)), 0.3), range(len(records))
    kept = {
        "all users together": [record.utility_kept for record in records],
        "the worst 5%, at most": [record.fifth_percentile_kept for record in records],
        "the worst-served user": [record.least_kept for record in records],
    }
    axes.hlines(rows, kept["the worst-served user"], kept["all users together"], color=GREY, linewidth=0.6, zorder=1)
    legend = {
        name: axes.plot(shares, rows, linestyle="none", clip_on=False, **point_style(index))[0]
        for index, (name, shares) in enumerate(kept.items())
    }
    axes.set(xlabel="utility kept", xlim=(0, max(1, *(record.utility_kept for record in records))))
    percent_axis(axes.xaxis)
    add_legend(figure, legend)
