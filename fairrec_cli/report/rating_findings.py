"""What stands out among `run` records, in words and in figures."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ..papers.published import RATING_FIGURES
from ..rating.methods import METHODS
from ..rating.record import RunRecord
from ..runtime.arrays import Json
from .charts import COLOURS, GREY, Canvas, Chart, add_legend, line_style, log_axis, point_style, short
from .records import RecordGroup
from .seeds import plot_mean, spread_caption
from .table import DATA_NOTES, figure, fixed, mark_best

_MOST_HEADLINE_TASKS = 8


def on_the_front(points: Sequence[tuple[float, float]]) -> list[bool]:
    """Mark the points that no other beats on both figures, where less is better."""
    unbeaten, lowest = set(), float("inf")
    for cost, unfairness in sorted(set(points)):
        if unfairness < lowest:
            unbeaten.add((cost, unfairness))
            lowest = unfairness
    return [point in unbeaten for point in points]


def first_of_each_task(tasks: Sequence[RecordGroup[RunRecord]]) -> list[RecordGroup[RunRecord]]:
    """Leave out the results that repeat an earlier task with other folds or seeds."""
    first: dict[str, RecordGroup[RunRecord]] = {}
    for task in tasks:
        first.setdefault(task.name, task)
    return list(first.values())


def before_and_after(task: RecordGroup[RunRecord]) -> tuple[RunRecord, RunRecord] | None:
    """Return a task's most accurate result of a method that seeks no independence, and its most independent other.

    Predictions that are all but constant count for neither.
    """
    useful = [record for record in task.records if not record.is_all_but_constant]
    plain = [record for record in useful if not _may_seek_independence(record)]
    others = [record for record in useful if _may_seek_independence(record)]
    if not (plain and others):
        return None
    return min(plain, key=lambda record: record.mae), min(others, key=lambda record: record.ks)


def _may_seek_independence(record: RunRecord) -> bool:
    method = METHODS.get(record.method)
    return method is None or bool(method.penalty or method.transform)


def best_figures(records: Sequence[RunRecord], mae_decimals: int) -> list[tuple[str, str]]:
    """Write each record's MAE and KS, with the best of each marked."""
    mae, ks = [record.mae for record in records], [record.ks for record in records]
    written_mae = [figure(value, mae_decimals) for value in mae]
    return list(zip(mark_best(written_mae, mae), mark_best(list(map(fixed, ks)), ks), strict=True))


def intervals_of(record: RunRecord, mae_decimals: int) -> tuple[str, str]:
    """Write the margin of a record's MAE, and the range of its KS."""
    low, high = record.mae_interval
    return f"±{figure((high - low) / 2, mae_decimals)}", "–".join(fixed(end, 3) for end in record.ks_interval)


def gain_and_cost(task: RecordGroup[RunRecord]) -> str:
    """Say what independence gains on a task, and what it costs."""
    name = f"{task.name} ({DATA_NOTES[task.first.data]})" if task.first.data in DATA_NOTES else task.name
    floor = f"Its KS floor is {fixed(task.first.ks_floor, 3)}."
    if pair := before_and_after(task):
        before, after = pair
        return (
            f"On {name}, going from {task.label(before)} to {task.label(after)} takes KS from {fixed(before.ks, 3)} "
            f"to {fixed(after.ks, 3)}, and MAE from {figure(before.mae, 3)} to {figure(after.mae, 3)}. {floor}"
        )
    best = min(task.records, key=lambda record: (record.is_all_but_constant, record.ks))
    return f"On {name}, {task.label(best)} has a KS of {fixed(best.ks, 3)} and an MAE of {figure(best.mae, 3)}. {floor}"


# Figures


def headline_charts(tasks: Sequence[RecordGroup[RunRecord]]) -> list[Chart]:
    """Return one chart of what independence gains and costs on each task, unless no task has results to compare."""
    compared = [(task, *pair) for task in first_of_each_task(tasks) if (pair := before_and_after(task))]
    shown = compared[:_MOST_HEADLINE_TASKS]
    if not shown:
        return []
    caption = (
        "What independence gains and costs: each task's most accurate result without it, and its most independent "
        "result. On the right is the change in MAE from the one to the other."
    )
    if len(shown) < len(compared):
        caption += f" The first {len(shown)} of {len(compared)} tasks are shown."
    if any(len(task.seeds) > 1 for task, _, _ in shown):
        caption += " Where a task has several seeds, these are their means."
    records = [record for task, *pair in shown for record in task.stored(*pair)]
    return [Chart("overview", caption, records, partial(_overview, shown))]


def _overview(compared: Sequence[tuple[RecordGroup[RunRecord], RunRecord, RunRecord]], figure: Canvas) -> None:
    figure.set_figheight(0.6 + 0.32 * len(compared))
    axes, rows = figure.subplots(), range(len(compared))
    before, after, floor = np.array([(old.ks, new.ks, new.ks_floor) for _, old, new in compared]).T
    axes.hlines(rows, after, before, color=GREY, linewidth=0.7)
    legend = {
        "without independence": axes.plot(before, rows, linestyle="none", **point_style(1))[0],
        "most independent": axes.plot(after, rows, linestyle="none", **point_style(0))[0],
        "KS floor": axes.plot(floor, rows, "|", color=GREY, markersize=9)[0],
    }
    axes.set_yticks(rows, [f"{short(task.name, 20)}\n({short(task.label(new), 20)})" for task, _, new in compared])
    axes.set(xlabel="KS: how far predictions depend on the group", ylim=(len(compared) - 0.5, -0.5))
    costs = axes.secondary_yaxis("right")
    costs.set_yticks(rows, [f"MAE {new.mae - old.mae:+z.3f}" for _, old, new in compared])
    for side, spine in (axes, "left"), (costs, "right"):
        side.spines[spine].set_visible(False)
        side.tick_params(axis="y", length=0)
    add_legend(figure, legend)


def task_charts(task: RecordGroup[RunRecord]) -> list[Chart]:
    """Return a task's distributions, and its trade-off."""
    # One panel per method: its default settings, or else its most independent ones.
    panels: dict[str, RunRecord] = {record.method: record for record in task.records}
    for record in sorted(task.records, key=lambda record: (record.default_settings, -record.ks)):
        panels[record.method] = record
    shown = list(panels.values())
    caption = "Each group's held-out predictions. Where the lines coincide, predictions are independent of the group."
    if len(task.first.per_group) > len(COLOURS):
        caption += f" The first {len(COLOURS)} groups are shown."
    caption += " All seeds' predictions count, and KS is their mean." * (len(task.seeds) > 1)
    return [
        Chart("distributions", caption, task.stored(*shown), partial(_distributions, task, shown)),
        Chart(
            "trade-off",
            "Error against dependence: lower left is better. The line joins the results that nothing beats on both."
            + spread_caption(task),
            task.stored(*task.records),
            partial(_error_against_dependence, task),
        ),
    ]


def _before(record: RunRecord, shown: list[RunRecord]) -> RunRecord | None:
    """Return the same model without its penalty or transform."""
    method = METHODS.get(record.method)
    if not method or not (method.penalty or method.transform):
        return None
    return next((other for other in shown if other.method == ("baseline" if method.per_group else "shared")), None)


def _distributions(task: RecordGroup[RunRecord], shown: list[RunRecord], figure: Canvas) -> None:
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
        axes.set_title(f"{short(task.label(record), 22)}\nKS {record.ks:.3f}")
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


def _error_against_dependence(task: RecordGroup[RunRecord], figure: Canvas) -> None:
    axes, records, legend = figure.subplots(), task.records, {}
    floor = task.first.ks_floor
    least = floor / 10  # a KS of zero has no place on a logarithmic axis
    front = sorted(
        (max(r.ks, least), r.mae)
        for r, on in zip(records, on_the_front([(record.mae, record.ks) for record in records]), strict=True)
        if on
    )
    axes.plot(*zip(*front, strict=True), color=GREY, linewidth=0.7)
    methods = list(dict.fromkeys([*METHODS, *(record.method for record in records)]))
    published = RATING_FIGURES.get(task.first.paper_task or "", {})
    for index, method in enumerate(methods):
        style: Json = point_style(index) | {"linestyle": "none"}
        own = [record for record in records if record.method == method]
        for record in own:
            points = [(max(stored.ks, least), stored.mae) for stored in task.stored(record)]
            legend[task.label(own[0]) if record.external else method] = plot_mean(axes, points, style)
        if method in published:
            axes.plot(*published[method][::-1], **style, markerfacecolor="none", markersize=5, markeredgewidth=0.7)
    if published:
        legend["hollow: published"] = axes.plot([], [], "o", color=GREY, markerfacecolor="none")[0]
    legend["KS floor"] = axes.axvline(floor, color=GREY, linestyle=":")
    log_axis(axes.xaxis)
    axes.set(xlabel="KS", ylabel="MAE")
    add_legend(figure, legend)
