"""Records that differ only by their seed: their means, and their spread in tables and figures."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean, stdev
from typing import Any, Literal

import numpy as np

from ..data.records import AnyRecord
from ..runtime.arrays import Json
from .charts import Canvas, add_legend, point_style
from .list_tables import label_of
from .records import RecordGroup, written_seeds
from .table import MISSING, Cell, Column, ReportTable, columns, figure


def over_seeds(
    name: str,
    conditions: Sequence[str],
    records: Sequence[AnyRecord],
    label: Callable[[list[AnyRecord]], list[str]],
    figures: Sequence[str],
) -> list[RecordGroup[AnyRecord]]:
    """Return a group for each set of seeds that some method and settings were run with, the fullest first.

    It has a row for all that were run with each of those seeds, and only those seeds count in it. A row is the first
    seed's record with the means of some `figures`, so read all else from the stored records. `label` names the rows.
    """
    rows: dict[tuple[str, int], dict[int, AnyRecord]] = defaultdict(dict)
    met = Counter[tuple[str, int]]()
    for record in records:
        what = repr((record.method, sorted(record.params.items())))
        met[what, record.seed] += 1  # two records of one seed differ by something else, so they stay apart
        rows[what, met[what, record.seed]][record.seed] = record
    groups, places = [], {id(record): place for place, record in enumerate(records)}
    for seeds in dict.fromkeys(tuple(sorted(row)) for row in rows.values()):
        averaged = [[row[seed] for seed in seeds] for row in rows.values() if row.keys() >= set(seeds)]
        averaged.sort(key=lambda stored: places[id(stored[0])])
        means = [_mean(stored, figures) if stored[1:] else stored[0] for stored in averaged]
        groups.append(RecordGroup(name, conditions, means, label(means), averaged))
    return sorted(groups, key=lambda group: (-len(group.records), -len(group.seeds)))


def _mean(values: Sequence[Any], figures: Sequence[str]) -> Any:
    """Average numbers, lists of them, or some figures of results. What any seed lacks has no mean."""
    first = values[0]
    if any(value is None for value in values):
        return None
    if isinstance(first, int | float):
        return fmean(values)
    if isinstance(first, str):  # a metric may be text
        return first if len(set(values)) == 1 else None
    if isinstance(first, list | tuple):
        return type(first)(_mean(parts, figures) for parts in zip(*values, strict=False))
    keys = [key for key in figures if hasattr(first, key)]
    return replace(first, **{key: _mean([getattr(value, key) for value in values], figures) for key in keys})


def spread_tables(group: RecordGroup[AnyRecord], *keys: str) -> list[ReportTable]:
    """Return a table of some figures' means and standard deviations over the seeds, if there are several."""
    if len(group.seeds) == 1:
        return []
    rows: list[list[Cell]] = [
        [label, *(_spread_cell([getattr(one, key) for one in group.stored(record)]) for key in keys)]
        for label, record in group.labelled
    ]
    headings = [*columns("method"), *(Column(label_of(key), ("mean", "sd")) for key in keys)]
    title = f"{group.name}: {written_seeds(group.seeds, 'the spread')}"
    return [ReportTable(title, headings, rows, ["sd: the standard deviation."])]


def _spread_cell(values: Sequence[Any]) -> tuple[str, str]:
    return (MISSING, MISSING) if None in values else (figure(fmean(values)), figure(round(stdev(values), 4)))


def spread_caption(group: RecordGroup[AnyRecord], spread: str = "bars") -> str:
    """Return the end of a figure's caption, which is empty for one seed."""
    return f" Means over seeds, with {spread} over their range." * (len(group.seeds) > 1)


def plot_mean(axes: Any, points: Sequence[Sequence[float]], style: Json, bars: Literal["range", "sd"] = "range") -> Any:
    """Draw the mean of a point for each seed, with bars if there are several, and return its entry for a legend."""
    across, up = mean = np.mean(points, axis=0)
    if len(points) > 1:
        sd = np.std(points, axis=0, ddof=1)
        low, high = (mean - sd, mean + sd) if bars == "sd" else (np.min(points, axis=0), np.max(points, axis=0))
        axes.plot([low[0], high[0]], [up, up], [across, across], [low[1], high[1]], color=style["color"], linewidth=0.6)
    return axes.plot(across, up, **style | {"linestyle": "none"})[0]


def draw_means(group: RecordGroup[AnyRecord], point: Callable[[AnyRecord], tuple[Any, Any]], canvas: Canvas) -> Any:
    """Draw each row's mean `point`, unless a seed lacks a part of it, and return the axes."""
    axes, legend = canvas.subplots(), {}
    for index, (label, record) in enumerate(group.labelled):
        points = list(map(point, group.stored(record)))
        if not any(None in one for one in points):
            legend[label] = plot_mean(axes, points, point_style(index) | {"markersize": 4.5 if index else 7})
    add_legend(canvas, legend)
    return axes
