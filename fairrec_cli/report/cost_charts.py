"""Figures of what fairness costs, and who pays. Each takes the study that `policies_to_serve` returns."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from ..ranking.record import RankRecord
from .charts import COLOURS, GREY, Chart, add_legend, percent_axis, point_style, short
from .cost_tables import alternatives, unfairness
from .ranking_studies import floor_of, other_settings
from .studies import Study

_MOST_POLICIES = 8
"""How many rows a figure of who pays has."""
_LABEL_SIZE = (0.22, 0.05)
"""As shares of the axes' width and height."""
_MOST_GROUPS = len(COLOURS)


def cost_charts(study: Study[RankRecord]) -> list[Chart]:
    """Return the trade-off, and then who pays: by group if there are groups, and among all users."""
    if not (others := spread_out(alternatives(study))):
        return []
    charts = []
    if len(records := [record for record in study.records if unfairness(record).of(record) is not None]) > 1:
        if study.first.ndcg is None:
            caption = "Each policy's fairness, against the utility that the scores promise."
        else:
            caption = "Each policy's fairness, against its change in quality on held-out rows, with 95% intervals."
        charts.append(Chart("trade-off", caption, records, partial(_trade_off, study, records)))
    if len(groups := others[0].user_group_utility) > 1:
        largest = [group.group for group in sorted(groups, key=lambda group: -group.users)[:_MOST_GROUPS]]
        which = "each group of users" if len(groups) == len(largest) else f"the {len(largest)} largest groups of users"
        if others[0].ndcg_change is None:
            caption = f"The change in utility for {which}."
        else:
            caption = f"The change in quality on held-out rows for {which}, with 95% intervals."
        charts.append(Chart("groups-pay", caption, others, partial(_groups_pay, study, others, largest)))
    caption = "How much of their own best utility users keep under each policy."
    return [*charts, Chart("users-pay", caption, others, partial(_users_pay, study, others))]


def spread_out(records: Sequence[RankRecord], most: int = _MOST_POLICIES) -> list[RankRecord]:
    """Return as many records as a figure has room for, at even steps from the first to the last."""
    if len(records) <= most:
        return list(records)
    return [records[round(step * (len(records) - 1) / (most - 1))] for step in range(most)]


def _trade_off(study: Study[RankRecord], records: list[RankRecord], figure: Figure) -> None:
    axes, unfair, has_quality = figure.subplots(), unfairness(study.first), study.first.ndcg is not None

    def place(record: RankRecord) -> tuple[float, float]:
        return unfair.of(record) or 0, (record.ndcg_change or 0) if has_quality else record.utility_kept - 1

    # The line runs from sorting by score through the policies that differ in their floor on utility alone.
    settings = next((other_settings(record) for record in records if floor_of(record) is not None), None)
    on_line: list[RankRecord] = []
    apart: list[RankRecord] = []
    for record in records:
        is_floored = floor_of(record) is not None and other_settings(record) == settings
        (on_line if is_floored or record.method == "max-relevance" else apart).append(record)
        if record.ndcg_change_interval:
            axes.plot([place(record)[0]] * 2, record.ndcg_change_interval, color=GREY, linewidth=0.6, zorder=1)
    axes.plot(*zip(*map(place, on_line), strict=True), marker="o", color=COLOURS[0])
    legend = {
        study.label(record): axes.plot(*place(record), linestyle="none", **point_style(index))[0]
        for index, record in enumerate(apart, 1)
    }
    axes.margins(0.12)
    left, right = axes.get_xlim()
    if unfair.key != "worst_off_share":
        left, right = right, left  # so that fairer is always to the right
    axes.set_xlim(left + 0.05 * (right - left), right + 0.12 * (right - left))
    axes.set(xlabel=f"{unfair.name} (fairer →)", ylabel=f"change in {'quality (NDCG)' if has_quality else 'utility'}")
    percent_axis(axes.yaxis)
    _label_points(axes, [(floor_of(record), place(record)) for record in on_line])
    if legend:
        add_legend(figure, legend)


def _label_points(axes: Any, points: list[tuple[float | None, tuple[float, float]]]) -> None:
    """Write each point's floor on utility beside it, unless that would cover the last label."""
    last = None
    for floor, point in points:
        spot = axes.transLimits.transform(point)
        if floor is None:
            axes.annotate("by score", point, (-4, 5), textcoords="offset points", color=COLOURS[0])
        elif last is None or (abs(spot - last) > _LABEL_SIZE).any():
            axes.annotate(f"keep {100 * floor:g}%", point, (5, -1), textcoords="offset points", color=COLOURS[0])
            last = spot


def _groups_pay(study: Study[RankRecord], records: list[RankRecord], names: list[str], figure: Figure) -> None:
    has_quality, legend = records[0].ndcg_change is not None, {}
    axes = _row_for_each(study, records, figure, 0.2 + 0.07 * len(names))
    for row, record in enumerate(records):
        if has_quality:
            changes = {group.group: (group.ndcg_change, group.ndcg_change_interval) for group in record.user_groups}
        else:
            changes = {group.group: (group.utility_kept - 1, None) for group in record.user_group_utility}
        for index, name in enumerate(names):
            moved, interval = changes.get(name, (None, None))
            style, height = point_style(index), row + 0.6 * ((index + 0.5) / len(names) - 0.5)
            if interval:
                axes.plot(interval, [height, height], color=style["color"], linewidth=0.8)
            if moved is not None:
                legend[name] = axes.plot(moved, height, linestyle="none", **style)[0]
    axes.axvline(0, color=GREY, linewidth=0.6)
    axes.set_xlabel(f"change in {'quality (NDCG)' if has_quality else 'utility'}")
    add_legend(figure, legend)


def _users_pay(study: Study[RankRecord], records: list[RankRecord], figure: Figure) -> None:
    axes, rows = _row_for_each(study, records, figure, 0.3), range(len(records))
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
    add_legend(figure, legend)


def _row_for_each(study: Study[RankRecord], records: list[RankRecord], figure: Figure, inches: float) -> Any:
    """Return axes with a row of some height for each policy, and shares along the bottom."""
    figure.set_figheight(0.7 + inches * len(records))
    axes = figure.subplots()
    axes.set_yticks(range(len(records)), [short(study.label(record), 16) for record in records])
    axes.set_ylim(len(records) - 0.5, -0.5)
    axes.grid(axis="x", linewidth=0.3)
    percent_axis(axes.xaxis)
    return axes
